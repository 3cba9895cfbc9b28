/**
 * Calls and watches on one etcd cluster. Every wait has a deadline, a failure moves on to the next endpoint, and an
 * expired token is replaced automatically. A call may reach etcd twice, so it must be safe to repeat.
 */
import { Agent } from 'undici';
import type { z } from 'zod';
import { Alarm, type Clock } from '../../lib/clock.js';
import { messageOf } from '../../lib/log.js';
import type { EtcdSettings } from '../../model/settings.js';
import { combined, EtcdError, kindOf, refusal } from './errors.js';
import { authenticateReply, errorReply, type KeyRange, watchReply } from './wire.js';

export type Connection = Pick<EtcdSettings, 'endpoints' | 'auth' | 'tls'>;

export interface KeyChange {
  readonly key: string;
  readonly revision: number;
}

/** This is short, so that a leader can try several endpoints within its lease. */
const ANSWER_MS = 1500;
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
const FOREIGN = "the reply is not from etcd's v3 JSON gateway";

export class EtcdClient {
  readonly #clock: Clock;
  #connection: Connection;
  #agent: Agent;
  /** This goes up by one at each failure. The endpoint in use is this number modulo the number of endpoints. */
  #turn = 0;
  #token: string | undefined;

  constructor(connection: Connection, clock: Clock) {
    this.#clock = clock;
    this.#connection = connection;
    this.#agent = agentFor(connection);
  }

  /** Exchanges under way finish on their old connections. */
  configure(connection: Connection): void {
    void this.#agent.close().catch(() => {});
    this.#connection = connection;
    this.#agent = agentFor(connection);
    this.#token = undefined;
  }

  /** Tries each endpoint once, and then throws an `EtcdError`. */
  async call<T>(path: string, body: object, schema: z.ZodType<T>, signal?: AbortSignal): Promise<T> {
    const failures: EtcdError[] = [];
    for (const _ of this.#connection.endpoints) {
      const turn = this.#turn;
      try {
        return await this.#authorized(turn, path, body, schema, signal);
      } catch (error) {
        signal?.throwIfAborted();
        failures.push(this.#failed(turn, error));
      }
    }
    throw combined(failures);
  }

  /**
   * Yields an empty batch once established, then each batch of changes after `revision`. Returns after `quietMs`
   * without any, since a quiet stream cannot be told from a dead one. Throws when it breaks or is compacted.
   * It uses the token of the latest call, so make one first.
   */
  async *watch(keys: KeyRange, revision: number, quietMs: number, signal: AbortSignal): AsyncGenerator<KeyChange[]> {
    const turn = this.#turn;
    const body = { create_request: { ...keys, start_revision: String(revision + 1) } };
    let established = false;
    try {
      for await (const line of this.#exchange(turn, 'watch', body, this.#token, quietMs, signal)) {
        const { canceled, cancel_reason, compact_revision, events } = parse(line, watchReply).result;
        // etcd leaves the stream of a cancelled watch open.
        if (canceled) throw refusal(compact_revision ? 'the history was compacted' : `cancelled: ${cancel_reason}`);
        established = true;
        yield events.map(({ kv }) => ({ key: kv.key, revision: kv.mod_revision }));
      }
      throw new Error('the watch was closed');
    } catch (error) {
      signal.throwIfAborted();
      if (!(established && kindOf(error) === 'silent')) throw this.#failed(turn, error);
    }
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  async #authorized<T>(
    turn: number,
    path: string,
    body: object,
    schema: z.ZodType<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const { auth } = this.#connection;
    if (auth === undefined || this.#token !== undefined) {
      try {
        return parse(await this.#single(turn, path, body, this.#token, signal), schema);
      } catch (error) {
        if (kindOf(error) !== 'stale-token') throw error;
      }
    }
    if (auth === undefined) throw new EtcdError('bad-login', 'it asks for a password; set etcd.user and etcd.password');
    const login = { name: auth.user, password: auth.password };
    let token = '';
    try {
      token = parse(await this.#single(turn, 'auth/authenticate', login, undefined, signal), authenticateReply).token;
    } catch (error) {
      // This lets an operator configure the password before authentication is switched on in etcd.
      if (kindOf(error) !== 'auth-disabled') throw error;
    }
    this.#token = token;
    return parse(await this.#single(turn, path, body, token, signal), schema);
  }

  async #single(turn: number, path: string, body: object, token?: string, signal?: AbortSignal): Promise<string> {
    const lines: string[] = [];
    for await (const line of this.#exchange(turn, path, body, token, undefined, signal)) lines.push(line);
    return lines.join('\n');
  }

  /**
   * Yields the reply's lines. The first must come within `ANSWER_MS`. If `quietMs` is given, each chunk extends the
   * deadline by it.
   */
  async *#exchange(
    turn: number,
    path: string,
    body: object,
    token: string | undefined,
    quietMs: number | undefined,
    signal: AbortSignal | undefined,
  ): AsyncGenerator<string> {
    signal?.throwIfAborted();
    const abort = new AbortController();
    const end = (): void => abort.abort();
    const deadline = new Alarm(this.#clock, () =>
      abort.abort(new EtcdError('silent', `no answer in ${ANSWER_MS / 1000} s`)),
    );
    deadline.set(this.#clock.now() + ANSWER_MS);
    // We avoid AbortSignal.any, which on Node 20 leaks a reference for each use of a long-lived signal.
    signal?.addEventListener('abort', end);
    try {
      const url = new URL(`${this.#endpoint(turn)}/v3/${path}`);
      const reply = await this.#agent.request({
        origin: url.origin,
        path: url.pathname,
        method: 'POST',
        // Without `hasleader`, a member that is cut off from the rest keeps a watch open and silent.
        headers: { authorization: token || undefined, 'grpc-metadata-hasleader': 'true' },
        body: JSON.stringify(body),
        signal: abort.signal,
      });
      // A message can span several chunks.
      let pending = '';
      let bytes = 0;
      for await (const chunk of reply.body) {
        if (quietMs !== undefined) deadline.set(this.#clock.now() + quietMs);
        const [first = '', ...rest] = chunk.toString().split('\n');
        pending += first;
        bytes += chunk.length;
        if (bytes > MAX_MESSAGE_BYTES)
          throw new EtcdError('foreign', `a message is larger than ${MAX_MESSAGE_BYTES} bytes`);
        for (const next of rest) {
          if (pending !== '') yield pending;
          pending = next;
          if (quietMs !== undefined) bytes = next.length;
        }
      }
      if (pending !== '') yield pending;
    } finally {
      deadline.set(Infinity);
      signal?.removeEventListener('abort', end);
    }
  }

  #endpoint(turn: number): string {
    const { endpoints } = this.#connection;
    return endpoints[turn % endpoints.length] ?? '';
  }

  /**
   * Moves on to the next endpoint. Calls that fail together move on only once, so they cannot skip a healthy member.
   */
  #failed(turn: number, error: unknown): EtcdError {
    if (this.#turn === turn) this.#turn++;
    const message = `etcd at ${this.#endpoint(turn)}: ${messageOf(error).trim() || 'no connection'}`;
    return new EtcdError(kindOf(error), message, { cause: error });
  }
}

/** undici ignores a signal until it is connected, so connecting has a time limit of its own. */
function agentFor({ tls }: Connection): Agent {
  return new Agent({ connect: { ...tls, timeout: ANSWER_MS }, headersTimeout: 0, bodyTimeout: 0 });
}

function parse<T>(text: string, schema: z.ZodType<T>): T {
  let message: unknown;
  try {
    message = JSON.parse(text);
  } catch {
    // The first line is quoted because etcd refuses some client certificates in plain text.
    throw new EtcdError('foreign', `${FOREIGN}: ${JSON.stringify(text.split('\n')[0]?.slice(0, 120))}`);
  }
  const reply = schema.safeParse(message);
  if (reply.success) return reply.data;
  const failure = errorReply.safeParse(message);
  throw failure.success ? refusal(failure.data.message) : new EtcdError('foreign', FOREIGN);
}
