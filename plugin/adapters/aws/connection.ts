/**
 * Calls to AWS in one region as one identity, with keys and sockets that no other scope shares (G11). A call ends
 * by its deadline, whatever hangs, and frees its socket.
 *
 * The SDK signs, retries and reads errors. We stand between it and the socket, where every attempt passes, to pace
 * and count the attempts and to read the good replies ourselves: the SDK takes any 200 for an answer.
 */
import type { Clock } from '../../lib/clock.js';
import { getOrInsert } from '../../lib/collections.js';
import { type CallOptions, CloudError, type Scope } from '../../model/cloud.js';
import type { Observer } from '../../model/events.js';
import type { AwsSettings, CredentialSettings } from '../../model/settings.js';
import type { Deadline, Deadlines } from './deadlines.js';
import { BadReply, callError, credentialError } from './errors.js';
import { Identity } from './identity.js';
import { inspectCall, loadKeys, profileOf } from './keys.js';
import type { Limiter } from './limiter.js';
import { Clients, type Handler, type Keys } from './sdk.js';
import { type Head, Sockets } from './sockets.js';

export interface Limits {
  readonly replyBytes: number;
  readonly listingBytes: number;
  readonly listingPages: number;
}

/** What all connections share. */
export interface Surroundings {
  readonly clock: Clock;
  readonly observe: Observer;
  readonly deadlines: Deadlines;
  readonly limiter: Limiter;
  /**
   * For each account, the first identity that was found to be in it. All identities of the account share that one's
   * rate limits.
   */
  readonly payers: Map<string, string>;
  readonly limits: Limits;
  settings(): AwsSettings;
}

export interface Request<Result> {
  /** As IAM names it, such as `ec2:DescribeInstances`. */
  readonly action: string;
  /** How long AWS may take on top of the timeout, as for a long poll. */
  readonly waitMs?: number;
  /** The statuses other than 2xx that are an answer to the request, and not an error. */
  readonly answers?: readonly number[];
  send(clients: Clients, options: { abortSignal: AbortSignal }): Promise<unknown>;
  /** Reads the body of an answer to its end, or throws. A retry calls it again. */
  read(body: AsyncIterable<Buffer>, head: Head): Promise<Result>;
}

/** What ends a call sooner than `aws.timeout` does. */
export interface CallLimits {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

export class Connection {
  readonly scope: Scope;
  readonly entry: CredentialSettings;
  /** Such as "in us-east-1 with credentials payments", for messages. */
  readonly where: string;
  /** The account's id, from the role's ARN, the keys or the last listing, whichever shows it. */
  account: string | undefined;
  readonly #around: Surroundings;
  readonly #who: string;
  readonly #sockets: Sockets;
  readonly #identity: Identity;
  /** The clients are replaced along with the keys, so they never sign with old ones. */
  #clients: Clients | undefined;
  /** Calls share a client, and are told apart by their signals. */
  readonly #handlers = new WeakMap<object, Handler['handle']>();
  #calls = 0;
  #retired = false;

  constructor({ region, credentials }: Scope, entry: CredentialSettings, around: Surroundings) {
    this.scope = { region, credentials };
    this.entry = entry;
    this.#who = credentials === undefined ? 'the default credentials' : `credentials ${credentials}`;
    this.where = `in ${region} with ${this.#who}`;
    this.account = entry.roleArn?.split(':')[4];
    this.#around = around;
    this.#sockets = new Sockets(profileOf(entry));
    this.#identity = new Identity(around.clock, () => this.#loadKeys());
  }

  keys(): Promise<Keys> {
    return this.#identity.keys();
  }

  async call<Result>(request: Request<Result>, options: CallOptions & CallLimits = {}): Promise<Result> {
    const { deadlines, settings } = this.#around;
    let keys: Keys | undefined;
    this.#calls++;
    try {
      const work = async (deadline: Deadline): Promise<Result> => {
        const pace = () => this.#pace(request.action, options, deadline);
        // Wait for the rate limit first, since the keys and the signature could expire during a long wait.
        await pace();
        keys = await this.keys();
        deadline.signal.throwIfAborted();
        return this.#send(request, keys, deadline.signal, pace);
      };
      const timeoutMs = Math.min(settings().timeoutMs, options.timeoutMs ?? Infinity) + (request.waitMs ?? 0);
      return await deadlines.run(timeoutMs, work, options.signal);
    } catch (thrown) {
      if (keys === undefined) throw this.#credentialError(thrown);
      const error = callError(thrown, request.action, this.where, this.#secrets(keys));
      if (error.reason === 'CredentialError') this.#identity.forget(keys);
      if (error.reason === 'AuthorizationError') this.#identity.doubt();
      throw error;
    } finally {
      this.#calls--;
      if (this.#retired) this.retire();
    }
  }

  /** Lets calls under way finish, and keeps no socket after them. */
  retire(): void {
    this.#retired = true;
    if (this.#calls === 0) this.#sockets.destroy();
  }

  async #send<Result>(
    request: Request<Result>,
    credentials: Keys,
    abortSignal: AbortSignal,
    pace: () => Promise<void>,
  ): Promise<Result> {
    const results: { readonly value: Result }[] = [];
    const read = async (body: AsyncIterable<Buffer>, head: Head) =>
      results.push({ value: await request.read(body, head) });
    const reader = { read, answers: request.answers, maxBytes: this.#around.limits.replyBytes };
    let attempts = 0;
    this.#handlers.set(abortSignal, async (signed) => {
      abortSignal.throwIfAborted();
      if (attempts++ > 0) await pace();
      try {
        return await this.#sockets.send(signed, abortSignal, reader);
      } finally {
        // A call that we stopped ourselves, unlike one that timed out, says nothing about AWS.
        if (!(abortSignal.reason instanceof CloudError)) this.#count(request.action, results.length > 0);
      }
    });
    await request.send(this.#clientsWith(credentials), { abortSignal });
    const [result] = results;
    if (result === undefined) throw new BadReply('was never read');
    return result.value;
  }

  #clientsWith(credentials: Keys): Clients {
    if (this.#clients?.config.credentials === credentials) return this.#clients;
    const handle: Handler['handle'] = (signed, options?: { abortSignal?: object }) =>
      this.#handlers.get(options?.abortSignal ?? {})?.(signed) ?? Promise.reject(new Error('a request of no call'));
    const config = { region: this.scope.region, profile: profileOf(this.entry) };
    this.#clients = new Clients({ ...config, credentials, requestHandler: { handle } });
    return this.#clients;
  }

  /**
   * EC2 has a limit for DescribeInstances, and Auto Scaling one for all its actions. SQS and S3 have none that matters.
   */
  async #pace(action: string, { owner = '', urgent = false, onSent }: CallOptions, deadline: Deadline): Promise<void> {
    const { limiter, payers } = this.#around;
    const [service] = action.split(':');
    const payer = this.account === undefined ? this.#who : getOrInsert(payers, this.account, () => this.#who);
    const wait =
      service === 'sqs' || service === 's3'
        ? undefined
        : limiter.take(`${payer}/${this.scope.region}/${service}`, { owner, urgent });
    if (wait !== undefined) {
      onSent?.(false);
      await deadline.pauseFor(wait);
    }
    onSent?.(true);
  }

  async #loadKeys(): Promise<Keys> {
    const { deadlines, settings } = this.#around;
    const sentSecrets: unknown[] = [];
    try {
      const keys = await deadlines.run(settings().timeoutMs, ({ signal }) => {
        const handle: Handler['handle'] = async (signed) => {
          const { action, secrets } = inspectCall(signed);
          sentSecrets.push(...secrets);
          let ok = false;
          try {
            const reply = await this.#sockets.send(signed, signal);
            ok = reply.response.statusCode < 300;
            return reply;
          } finally {
            if (action !== null) this.#count(`sts:${action}`, ok);
          }
        };
        return loadKeys(this.entry, this.scope.region, { handle });
      });
      this.account = this.entry.roleArn?.split(':')[4] ?? keys.accountId ?? this.account;
      return keys;
    } catch (error) {
      throw this.#credentialError(error, sentSecrets);
    }
  }

  #credentialError(error: unknown, moreSecrets: readonly unknown[] = []): CloudError {
    const { roleArn } = this.entry;
    const what = roleArn === undefined ? `load ${this.#who}` : `assume ${roleArn} for ${this.#who}`;
    return credentialError(error, what, this.#secrets(this.entry.keys, moreSecrets));
  }

  #secrets(keys: Keys | undefined, more: readonly unknown[] = []): string[] {
    // Hiding a very short secret would garble the message, and the gaps would give it away.
    return [keys?.secretAccessKey, keys?.sessionToken, this.entry.externalId, ...more].filter(
      (secret): secret is string => typeof secret === 'string' && secret.length >= 8,
    );
  }

  #count(action: string, ok: boolean): void {
    this.#around.observe({ kind: 'aws-call', region: this.scope.region, action: action.replace(/.*:/, ''), ok });
  }
}
