/**
 * Looks instances up by id, and corrects the listings with what it finds. One call serves every selector of a scope,
 * except that raw filters are checked by further calls afterwards. Ids that are in no listing mostly belong to other
 * people, so they go in separate batches, and cannot delay a lookup of one of our instances (G11).
 */

import { getOrInsert, groupBy } from '../lib/collections.js';
import type { Turn } from '../lib/fair.js';
import { failureOf, type Instance, type Scope, scopeKey } from '../model/cloud.js';
import { LOOKUP_MEMORY_MS } from '../model/delays.js';
import type { Lookup } from '../model/evidence.js';
import { Batcher, type Reply } from './batcher.js';
import type { Context } from './context.js';
import { TagIndex } from './queries.js';
import { type Call, screen } from './screening.js';
import type { Seen, Subscription } from './subscription.js';

const MAX_IDS = 200;
/** A batch that fails is tried again in at most this many smaller calls. */
const MAX_PARTS = 16;

export interface Request extends Turn {
  readonly scope: Scope;
  readonly instanceId: string;
  /** Whether the answer corrects the listings. */
  readonly corrects: boolean;
  /** Whether the id is known to concern an upstream. */
  readonly ours: boolean;
  readonly zone?: string;
  /** How long it can wait for others to share its call. */
  readonly patienceMs?: number;
}

interface Answer extends Lookup {
  /** The instance may match a selector with raw filters, and AWS has not been asked about that yet. */
  readonly unscreened: boolean;
}

export class Lookups {
  readonly #context: Context;
  readonly #in: (scope: Scope) => Subscription[];
  readonly #batchers = new Map<string, Batcher<Answer>>();
  /** By `scopeKey`, then by instance id, oldest first. */
  readonly #recent = new Map<string, Map<string, Seen>>();
  /** The zones of the instances that are being looked up, where we know them. */
  readonly #zones = new Map<string, string>();
  #stopped = false;

  constructor(context: Context, subscriptionsIn: (scope: Scope) => Subscription[]) {
    this.#context = context;
    this.#in = subscriptionsIn;
  }

  /** Resolves once the listings are corrected, to `undefined` if the call failed. It never rejects. */
  async find(request: Request): Promise<Lookup | undefined> {
    const { scope, instanceId, owner, urgent, corrects, ours, zone, patienceMs } = request;
    const kind = `${ours ? 'our' : 'unknown'} ${urgent ? 'urgent' : 'routine'} ${corrects ? 'corrections' : 'lookups'}`;
    const turn = { owner: kind, urgent };
    const ask = (step: string, send: (ids: string[]) => Promise<Reply<Answer>>, waitMs?: number) => {
      if (this.#stopped) return undefined;
      const create = () => new Batcher(this.#context.clock, MAX_IDS, send);
      return getOrInsert(this.#batchers, `${scopeKey(scope)} ${kind} ${step}`, create).ask(instanceId, owner, waitMs);
    };
    if (zone) this.#zones.set(instanceId, zone);
    const answer = await ask('by id', (ids) => this.#lookUp(scope, ids, turn, { corrects, ours }), patienceMs);
    this.#zones.delete(instanceId);
    if (answer?.unscreened) await ask('by filters', (ids) => this.#screen(scope, ids, turn));
    return answer && { instance: answer.instance };
  }

  /** The latest lookups of a scope, by instance id. */
  recent(key: string): Map<string, Seen> {
    const recent = getOrInsert(this.#recent, key, () => new Map());
    const oldestAt = this.#context.clock.now() - LOOKUP_MEMORY_MS;
    for (const [id, { at }] of recent) {
      if (at >= oldestAt) break;
      recent.delete(id);
    }
    return recent;
  }

  stop(): void {
    this.#stopped = true;
    for (const batcher of this.#batchers.values()) batcher.stop();
  }

  async #lookUp(
    scope: Scope,
    ids: readonly string[],
    turn: Turn,
    { corrects, ours }: { corrects: boolean; ours: boolean },
  ): Promise<Reply<Answer>> {
    const call = this.#caller(scope, turn);
    const whole = await call(ids, []);
    // One id in a disrupted zone fails the whole call.
    const parts = whole === 'DiscoveryError' ? this.#parts(ids) : [];
    const replies = await Promise.all(parts.map(async (part) => ({ part, reply: await call(part, []) })));
    const found = new Map<string, Seen | undefined>();
    for (const { part, reply } of [{ part: ids, reply: whole }, ...replies]) {
      if (typeof reply === 'string') continue;
      for (const id of part) {
        const instance = reply.found.get(id);
        found.set(id, instance && { instance, at: reply.at });
      }
    }
    const seen = [...found.values()].flatMap((each) => each ?? []);
    const { unscreened, concerned } = this.#correct(scope, corrects ? seen : []);
    const answerOf = (id: string): Answer => ({ instance: found.get(id)?.instance, unscreened: unscreened.has(id) });
    return {
      answers: new Map([...found.keys()].map((id) => [id, answerOf(id)])),
      wasted: ours || concerned ? 0 : 1 + parts.length,
    };
  }

  /**
   * Splits ids by zone. An id whose zone is unknown goes alone. If that makes too many parts, some are picked at
   * random.
   */
  #parts(ids: readonly string[]): string[][] {
    const parts = [...groupBy(ids, (id) => this.#zones.get(id) ?? id).values()];
    const first = Math.floor(this.#context.clock.random() * parts.length);
    return parts.length < 2 ? [] : [...parts.slice(first), ...parts.slice(0, first)].slice(0, MAX_PARTS);
  }

  #correct(scope: Scope, lookups: readonly Seen[]): { unscreened: Set<string>; concerned: boolean } {
    const unscreened = new Set<string>();
    let concerned = false;
    if (lookups.length === 0) return { unscreened, concerned };
    const byId = new Map(lookups.map((seen) => [seen.instance.id, seen]));
    const recent = this.recent(scopeKey(scope));
    for (const [id, seen] of byId) {
      if (seen.at < (recent.get(id)?.at ?? -Infinity)) continue;
      recent.delete(id);
      recent.set(id, seen);
    }
    const index = new TagIndex(lookups.map(({ instance }) => instance));
    for (const subscription of this.#in(scope)) {
      const held = subscription.instances;
      const matching = index.select(subscription.tags);
      const ids = new Set(matching.map(({ id }) => id));
      for (const id of (held.size < byId.size ? held : byId).keys()) if (held.has(id) && byId.has(id)) ids.add(id);
      if (ids.size === 0) continue;
      if (subscription.filters.length === 0) concerned = true;
      else for (const instance of matching) if (isAlive(instance)) unscreened.add(instance.id);
      subscription.correct([...ids].flatMap((id) => byId.get(id) ?? []));
    }
    return { unscreened, concerned };
  }

  async #screen(scope: Scope, ids: readonly string[], turn: Turn): Promise<Reply<Answer>> {
    const recent = this.recent(scopeKey(scope));
    const instances = ids.flatMap((id) => recent.get(id)?.instance ?? []);
    return { answers: new Map(), wasted: await screen(this.#in(scope), instances, this.#caller(scope, turn)) };
  }

  #caller(scope: Scope, turn: Turn): Call {
    const { clock, cloud, log } = this.#context;
    return async (instanceIds, filters) => {
      const queuedAt = clock.now();
      let sentAt: number | undefined;
      const onSent = (sent: boolean): void => {
        if (sent) sentAt ??= clock.now();
      };
      const fields = { ...scope, ids: instanceIds.length, first: instanceIds[0], filters: filters.length };
      try {
        const instances = await cloud.describeInstances(scope, filters, { ...turn, instanceIds, onSent });
        log.debug(
          { ...fields, found: instances.length, durationMs: Math.round(clock.now() - queuedAt) },
          'lookup ended',
        );
        return { found: new Map(instances.map((instance) => [instance.id, instance])), at: sentAt ?? queuedAt };
      } catch (error) {
        const failure = failureOf(error);
        log.debug({ ...fields, ...failure }, 'lookup failed');
        return failure.reason;
      }
    };
  }
}

function isAlive({ state }: Instance): boolean {
  return state === 'running' || state === 'pending';
}
