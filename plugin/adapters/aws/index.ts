/** The real AWS, behind the `Cloud` port. Importing this loads no SDK package; making an `AwsCloud` does. */
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../../lib/clock.js';
import {
  type CallOptions,
  type Cloud,
  CloudError,
  type Filter,
  type HookAction,
  type HookResult,
  type Instance,
  type Member,
  type MemberQuery,
  type Message,
  type Metric,
  type Queue,
  type Scope,
  scopeKey,
} from '../../model/cloud.js';
import type { Observer } from '../../model/events.js';
import type { LoadBalancer } from '../../model/load-balancer.js';
import type { AwsSettings, CredentialSettings } from '../../model/settings.js';
import { type Access, checkAccess, type Need } from './access.js';
import {
  completeAction,
  describeGroupInstances,
  describeGroupNames,
  describeGroups,
  describeHooks,
  describeLatestRefresh,
  type Hook,
  isNotWaiting,
  MAX_GROUP_NAMES,
  MAX_INSTANCE_IDS,
  recordHeartbeat,
} from './auto-scaling.js';
import { MAX_METRICS, putMetrics } from './cloudwatch.js';
import { type CallLimits, Connection, type Limits, type Request, type Surroundings } from './connection.js';
import { Deadlines } from './deadlines.js';
import { describeInstances, MAX_NAMED_INSTANCES } from './ec2.js';
import { UnknownInstances } from './errors.js';
import { Limiter } from './limiter.js';
import { describeLoadBalancer } from './load-balancing.js';
import { allPages } from './pages.js';
import { sdk } from './sdk.js';
import { deleteMessages, MAX_MESSAGES, receiveMessages } from './sqs.js';

export { RouteError } from './errors.js';
export type { Access, Hook, Need };

/** 100,000 instances are 100 pages of 6 MB each. */
const LIMITS: Limits = { replyBytes: 128 * 2 ** 20, listingBytes: 4 * 2 ** 30, listingPages: 1000 };

export interface AwsCloudOptions {
  readonly clock: Clock;
  readonly observe: Observer;
  readonly limits?: Partial<Limits>;
}

/** Asks about each key once. With no keys it makes no call, since AWS would take an empty list to mean everything. */
async function inBatches<Key, Item>(
  keys: readonly Key[],
  size: number,
  ask: (batch: Key[]) => Promise<Item[]>,
): Promise<Item[]> {
  const unique = [...new Set(keys)];
  const answers: Item[][] = [];
  for (let first = 0; first < unique.length; first += size) answers.push(await ask(unique.slice(first, first + size)));
  return answers.flat();
}

export class AwsCloud implements Cloud {
  readonly #around: Surroundings;
  readonly #connections = new Map<string, Connection>();
  #settings: AwsSettings;

  constructor(settings: AwsSettings, { clock, observe, limits }: AwsCloudOptions) {
    this.#settings = settings;
    this.#around = {
      clock,
      observe,
      deadlines: new Deadlines(clock),
      limiter: new Limiter(clock, () => this.#settings.rateShare),
      payers: new Map(),
      limits: { ...LIMITS, ...limits },
      settings: () => this.#settings,
    };
    // Loading blocks for some 300 ms, which is better spent before anything is being served or timed.
    sdk.ec2();
    sdk.credentials();
  }

  /**
   * Unchanged credentials keep their keys and sockets. A listing under way finishes with the credentials that it began
   * with.
   */
  configure(settings: AwsSettings): void {
    this.#settings = settings;
    for (const [key, connection] of this.#connections) {
      if (isDeepStrictEqual(connection.entry, this.#entryFor(connection.scope))) continue;
      this.#connections.delete(key);
      connection.retire();
    }
  }

  /** Fails every call under way, and every later one. */
  close(): void {
    this.#around.deadlines.close();
    this.#around.limiter.release();
    for (const connection of this.#connections.values()) connection.retire();
    this.#connections.clear();
  }

  async describeInstances(
    scope: Scope,
    filters: readonly Filter[],
    { instanceIds, ...options }: Parameters<Cloud['describeInstances']>[2] = {},
  ): Promise<Instance[]> {
    const connection = this.#connect(scope);
    const list = async (ids?: readonly string[]): Promise<Instance[]> => {
      try {
        return await allPages(
          connection,
          this.#around.limits,
          (token) => describeInstances(filters, token, ids),
          options,
        );
      } catch (error) {
        const unknown = error instanceof UnknownInstances ? error.ids : new Set();
        if (!ids?.some((id) => unknown.has(id))) throw error;
        return inBatches(
          ids.filter((id) => !unknown.has(id)),
          MAX_NAMED_INSTANCES,
          list,
        );
      }
    };
    const instances = await (instanceIds ? inBatches(instanceIds, MAX_NAMED_INSTANCES, list) : list());
    connection.account = instances[0]?.account ?? connection.account;
    return instances;
  }

  async describeMembers(
    scope: Scope,
    { groups, instanceIds }: MemberQuery = {},
    options?: CallOptions,
  ): Promise<Member[]> {
    const connection = this.#connect(scope);
    const { limits } = this.#around;
    const ofGroups = (names?: string[]) =>
      allPages(connection, limits, (token) => describeGroups(token, names), options);
    const ofIds = (ids: string[]) =>
      allPages(connection, limits, (token) => describeGroupInstances(token, ids), options);
    if (!groups && !instanceIds) return ofGroups();
    const members = await inBatches(groups ?? [], MAX_GROUP_NAMES, ofGroups);
    const found = new Set(members.map(({ instanceId }) => instanceId));
    return members.concat(await inBatches(instanceIds?.filter((id) => !found.has(id)) ?? [], MAX_INSTANCE_IDS, ofIds));
  }

  async isRefreshing(scope: Scope, group: string): Promise<boolean> {
    const { items } = await this.#connect(scope).call(describeLatestRefresh(group), { urgent: true });
    return items.get(group) === 'InProgress';
  }

  /** Heartbeats and completions take turns at the rate limit, so neither waits behind the other's backlog. */
  heartbeat(scope: Scope, action: HookAction): Promise<boolean> {
    return this.#answerHook(scope, recordHeartbeat(action));
  }

  completeHook(scope: Scope, action: HookAction, result: HookResult): Promise<boolean> {
    return this.#answerHook(scope, completeAction(action, result));
  }

  /** Gives no messages if `signal` ends the poll. */
  async receive(queue: Queue, signal: AbortSignal): Promise<Message[]> {
    try {
      return await this.#connect(queue).call(receiveMessages(queue.url, 'poll'), { signal });
    } catch (error) {
      if (signal.aborted) return [];
      throw error;
    }
  }

  async acknowledge(queue: Queue, receipts: readonly string[]): Promise<void> {
    const connection = this.#connect(queue);
    const codes = await inBatches(receipts, MAX_MESSAGES, (batch) => connection.call(deleteMessages(queue.url, batch)));
    if (codes.length === 0) return;
    const why = `${codes.length} of ${receipts.length} messages were not deleted (${[...new Set(codes)].join(', ')})`;
    throw new CloudError('DiscoveryError', `sqs:DeleteMessage failed ${connection.where}: ${why}`);
  }

  async putMetrics(scope: Scope, metrics: readonly Metric[]): Promise<void> {
    await inBatches(metrics, MAX_METRICS, async (batch) => [await this.#connect(scope).call(putMetrics(batch))]);
  }

  /** For an adapter with requests of its own. */
  async call<Result>(scope: Scope, request: Request<Result>, limits?: CallLimits): Promise<Result> {
    return this.#connect(scope).call(request, limits);
  }

  /** Gets the scope's keys, assuming its role if it has one, or throws. Whether AWS takes them, `checkAccess` shows. */
  async checkCredentials(scope: Scope): Promise<{ readonly account: string | undefined }> {
    const connection = this.#connect(scope);
    await connection.keys();
    return { account: connection.account };
  }

  /** One verdict for each IAM action that the feature uses. */
  async checkAccess(scope: Scope, need: Need): Promise<Access[]> {
    return checkAccess(this.#connect(scope), need);
  }

  async groupNames(scope: Scope): Promise<string[]> {
    return allPages(this.#connect(scope), this.#around.limits, describeGroupNames);
  }

  async hooksOf(scope: Scope, group: string): Promise<Hook[]> {
    return allPages(this.#connect(scope), this.#around.limits, () => describeHooks(group));
  }

  async describeLoadBalancer(scope: Scope, nameOrArn: string): Promise<LoadBalancer> {
    const connection = this.#connect(scope);
    return describeLoadBalancer((requestFor) => allPages(connection, this.#around.limits, requestFor), nameOrArn);
  }

  async #answerHook(scope: Scope, request: Request<unknown>): Promise<boolean> {
    try {
      await this.#connect(scope).call(request, { owner: request.action, urgent: true });
      return true;
    } catch (error) {
      if (isNotWaiting(error)) return false;
      throw error;
    }
  }

  #entryFor({ credentials }: Scope): CredentialSettings | undefined {
    return credentials === undefined ? {} : this.#settings.credentials.get(credentials);
  }

  #connect(scope: Scope): Connection {
    const entry = this.#entryFor(scope);
    if (entry === undefined) {
      throw new CloudError('CredentialError', `the controller's file has no credentials named ${scope.credentials}`);
    }
    const connection = this.#connections.get(scopeKey(scope)) ?? new Connection(scope, entry, this.#around);
    this.#connections.set(scopeKey(scope), connection);
    return connection;
  }
}
