/**
 * The status API as methods, each of which gives the reply's JSON or rejects with a `ControllerError`. The key goes to
 * the controller that the caller named and, if that is a standby, once to the leader that it names. It never goes
 * further, and never from https to http.
 */
import type { z } from 'zod';
import {
  type Found,
  foundSchema,
  type HistoryPage,
  historySchema,
  type Series,
  type Story,
  seriesSchema,
  storySchema,
} from '../model/history.js';
import { explanationSchema, type UpstreamStatus, upstreamSchema } from '../model/status.js';
import * as wire from '../status/wire.js';
import { type DrainOptions, drainNode } from './drain.js';
import { ControllerError } from './error.js';
import { type Call, isControllerUrl, send, type Target } from './transport.js';
import { type WaitOptions, waitFor } from './wait.js';

export interface ClientOptions extends Target {
  /** Called when a standby has sent the client on to another leader than before. */
  readonly onLeader?: (url: string) => void;
}

interface CallOptions {
  /** Ends the call, in place of the default limit of 70 s. */
  readonly signal?: AbortSignal;
}

interface OrderOptions extends CallOptions {
  /** Why, for the history. */
  readonly reason?: string;
}

interface ExplainOptions extends CallOptions {
  readonly instance?: string;
  /** AWS is not asked about instances that the listings lack. */
  readonly cached?: boolean;
}

export interface HistoryOptions extends CallOptions {
  readonly name?: string;
  readonly instance?: string;
  /** Every instance that has or had this address. */
  readonly address?: string;
  readonly kinds?: readonly string[];
  /** Text that an event must contain, in any case. */
  readonly text?: string;
  /** This and `until` are RFC 3339 times. */
  readonly since?: string;
  readonly until?: string;
  /** The `next` of an earlier reply, for the events before those. */
  readonly before?: number;
  readonly limit?: number;
}

interface SeriesOptions extends CallOptions {
  /** Such as `15m` or `168h`. The default is `1h`. */
  readonly range?: string;
  /** An RFC 3339 time. The default is now. */
  readonly until?: string;
}

interface EvacuateOptions extends OrderOptions {
  /** Such as `2h`. Without it, the evacuation lasts until it is cancelled. */
  readonly duration?: string;
  readonly cancel?: boolean;
}

type Fields = Readonly<Record<string, string | number | boolean | undefined>>;

/** A `name` may also be an upstream's id. An `instance` is an instance's id or its address. */
export class ControllerClient {
  readonly #options: ClientOptions;
  readonly #sent = new WeakMap<object, object>();
  #url: string;

  constructor(options: ClientOptions) {
    if (!isControllerUrl(options.url)) {
      throw new TypeError('url: expected an address such as http://127.0.0.1:9280, with no user, password or query');
    }
    const key = options.key?.trim();
    if (!/^[ -~]+$/.test(key ?? '')) throw new TypeError('key: expected one line of printable ASCII characters');
    this.#options = { ...options, key };
    this.#url = options.url;
  }

  /** The replica that the last call went to. */
  get url(): string {
    return this.#url;
  }

  /** A reply as the controller sent it: with a newer controller's fields, and without the defaults for an older one. */
  asSent(reply: object): object {
    return this.#sent.get(reply) ?? reply;
  }

  status({ signal }: CallOptions = {}): Promise<wire.StatusReply> {
    return this.#get('/v1/status', wire.statusSchema, signal);
  }

  /** The controller's status, and every upstream without its nodes. */
  overview({ signal }: CallOptions = {}): Promise<z.infer<typeof wire.overviewsSchema>> {
    return this.#get('/v1/overview', wire.overviewsSchema, signal);
  }

  upstreams({ signal }: CallOptions = {}): Promise<z.infer<typeof wire.upstreamsSchema>> {
    return this.#get('/v1/upstreams', wire.upstreamsSchema, signal);
  }

  upstream(name: string, { signal }: CallOptions = {}): Promise<UpstreamStatus> {
    return this.#get(pathOf(name), upstreamSchema, signal);
  }

  explain(name: string, { instance, cached, signal }: ExplainOptions = {}): Promise<z.infer<typeof explanationSchema>> {
    return this.#get(`${pathOf(name)}/explain`, explanationSchema, signal, { instance_id: instance, cached });
  }

  history({ instance, kinds, text, signal, ...query }: HistoryOptions = {}): Promise<HistoryPage> {
    const fields = { ...query, instance_id: instance, kind: kinds?.join(), q: text };
    return this.#get('/v1/history', historySchema, signal, fields);
  }

  /** Finds upstreams, zones and instances, including those that have gone. */
  search(text: string, { limit, signal }: CallOptions & { readonly limit?: number } = {}): Promise<Found> {
    return this.#get('/v1/search', foundSchema, signal, { q: text, limit });
  }

  /** An instance's story, from its launch on. */
  instance(instance: string, { signal }: CallOptions = {}): Promise<Story> {
    return this.#get(`/v1/instances/${encodeURIComponent(instance)}`, storySchema, signal);
  }

  /** An upstream's node counts, traffic, suspects and deploys over time. */
  series(name: string, { signal, ...query }: SeriesOptions = {}): Promise<Series> {
    return this.#get(`${pathOf(name)}/series`, seriesSchema, signal, query);
  }

  /** Resolves when the upstream serves from the declaration as it now stands. It outlasts a controller's restart. */
  wait(name: string, options: WaitOptions = {}): Promise<UpstreamStatus> {
    return waitFor(this, name, options);
  }

  /** Has the controller read the declarations now. */
  scan({ signal }: CallOptions = {}): Promise<wire.StatusReply> {
    return this.#post('/v1/scan', wire.statusSchema, { signal });
  }

  refresh(name: string, { signal }: CallOptions = {}): Promise<UpstreamStatus> {
    return this.#post(`${pathOf(name)}/refresh`, upstreamSchema, { signal });
  }

  refreshAll({ signal }: CallOptions = {}): Promise<z.infer<typeof wire.upstreamsSchema>> {
    return this.#post('/v1/refresh', wire.upstreamsSchema, { signal });
  }

  freeze(name: string, options?: OrderOptions): Promise<wire.Outcome> {
    return this.#order(name, 'freeze', options);
  }

  unfreeze(name: string, options?: OrderOptions): Promise<wire.Outcome> {
    return this.#order(name, 'unfreeze', options);
  }

  approve(name: string, options?: OrderOptions): Promise<wire.Outcome> {
    return this.#order(name, 'approve', options);
  }

  eject(name: string, instance: string, options?: OrderOptions): Promise<wire.Outcome> {
    return this.#order(name, 'eject', options, instance);
  }

  /** Resolves when the floor has let the node go and the drain time is over. `restore` puts it back. */
  async drain(name: string, instance: string, options: DrainOptions = {}): Promise<UpstreamStatus> {
    const { instances } = await this.explain(name, { instance, cached: true });
    const id = instances[0]?.instance_id ?? instance;
    const order = (kind: string): Promise<unknown> => this.#order(name, kind, { reason: options.reason }, id);
    return drainNode({ order, upstream: () => this.upstream(name) }, id, options);
  }

  restore(name: string, instance: string, options?: OrderOptions): Promise<wire.Outcome> {
    return this.#order(name, 'restore', options, instance);
  }

  evacuate(zone: string, options: EvacuateOptions = {}): Promise<z.infer<typeof wire.evacuatedSchema>> {
    return this.#post('/v1/evacuate', wire.evacuatedSchema, { ...options, zone });
  }

  #order(name: string, kind: string, options: OrderOptions = {}, instance?: string): Promise<wire.Outcome> {
    return this.#post(`${pathOf(name)}/${kind}`, wire.outcomeSchema, { ...options, instance_id: instance });
  }

  #get<Reply extends object>(path: string, reply: z.ZodType<Reply>, signal?: AbortSignal, query: Fields = {}) {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, `${value}`]));
    return this.#call({ method: 'GET', path: given.length > 0 ? `${path}?${search}` : path, reply, signal });
  }

  #post<Reply extends object, Body extends CallOptions>(path: string, reply: z.ZodType<Reply>, input: Body) {
    const { signal, ...body } = input;
    return this.#call({ method: 'POST', path, body, reply, signal });
  }

  async #call<Reply extends object>(call: Call<Reply>): Promise<Reply> {
    let { url } = this.#options;
    let answer = await send(this.#options, call);
    const leader = 'failure' in answer && answer.failure.error === 'standby' ? answer.failure.leader_url : undefined;
    if (leader !== undefined && mayFollow(url, leader)) {
      if (this.#url !== leader) this.#options.onLeader?.(leader);
      url = leader;
      answer = await send({ ...this.#options, url }, call);
    }
    this.#url = url;
    if ('failure' in answer) throw errorOf(url, answer.failure);
    this.#sent.set(answer.reply, answer.sent);
    return answer.reply;
  }
}

function pathOf(name: string): string {
  return `/v1/upstreams/${encodeURIComponent(name)}`;
}

function mayFollow(from: string, to: string): boolean {
  return isControllerUrl(to) && (new URL(from).protocol === 'http:' || new URL(to).protocol === 'https:');
}

function errorOf(url: string, { error, message }: wire.FailureReply): ControllerError {
  if (error === 'unauthorized') return new ControllerError(error, `${url} refused the key`);
  return new ControllerError(error, error === 'standby' ? `${url}: ${message}` : message);
}
