/**
 * The Admin API of one APISIX cluster. Every call ends by its deadline, and every failure is an `AdminError`.
 * A read may try each URL in turn. A write is sent once, to one URL: its failure only moves later calls on.
 */
import { AdminError, type AdminErrorKind } from './errors.js';
import {
  failureOf,
  jsonOf,
  printable,
  type Reply,
  readDelete,
  readEntry,
  readList,
  readPluginNames,
  readPut,
  readSchema,
  readVerdict,
  versionOfList,
} from './replies.js';
import { type AdminTls, type Request, Transport } from './transport.js';
import { type AdminApi, type Collection, type Entry, isJsonObject, isResourceId, type JsonObject } from './wire.js';

export interface AdminClientOptions {
  /** Admin API addresses of one cluster, such as `http://127.0.0.1:9180`. */
  readonly urls: readonly string[];
  readonly key: string;
  readonly tls?: AdminTls;
  /** The time limit for a whole read, over all the URLs that it tries. Default: 10 s. */
  readonly readTimeoutMs?: number;
  /** Default: 150 s, which outlasts the gateway's own wait for etcd. An abandoned write can still land. */
  readonly writeTimeoutMs?: number;
  /** Default: 256 MiB. */
  readonly maxReplyBytes?: number;
}

/** The gateway's own limit on a request body. */
const MAX_DOCUMENT_BYTES = 1.5 * 1024 * 1024;

/** These errors are about the request itself, so another node of the cluster would give the same answer. */
const SAME_ON_EVERY_NODE: ReadonlySet<AdminErrorKind> = new Set([
  'refused',
  'in-use',
  'stream-disabled',
  'document-too-large',
  'reply-too-large',
]);

type Interpret<T> = (reply: Reply, key: string) => T;

export class AdminClient implements AdminApi {
  readonly #urls: readonly string[];
  readonly #key: string;
  readonly #readTimeoutMs: number;
  readonly #writeTimeoutMs: number;
  readonly #transport: Transport;
  readonly #reads = new Set<AbortController>();
  readonly #writes = new Set<Promise<unknown>>();
  /** The last list of each collection. */
  readonly #lists = new Map<Collection, { readonly version: string; readonly entries: readonly Entry[] }>();
  /** The index of the URL that the next call starts with. */
  #current = 0;
  #closed = false;

  constructor(options: AdminClientOptions) {
    if (options.urls.length === 0) throw new TypeError('urls: expected at least one URL');
    this.#urls = options.urls.map(baseOf);
    this.#key = options.key;
    this.#readTimeoutMs = positive('readTimeoutMs', options.readTimeoutMs ?? 10_000);
    this.#writeTimeoutMs = positive('writeTimeoutMs', options.writeTimeoutMs ?? 150_000);
    const maxReplyBytes = positive('maxReplyBytes', options.maxReplyBytes ?? 256 * 1024 * 1024);
    this.#transport = new Transport(options.key, options.tls ?? {}, maxReplyBytes);
  }

  /** While the collection stays the same, the reply is not parsed again, and the result is the very same array. */
  list(collection: Collection, onUnreadable?: (id: string) => void): Promise<readonly Entry[]> {
    return this.#read({ method: 'GET', path: collection }, (reply, key) => {
      const [last, version] = [this.#lists.get(collection), versionOfList(reply)];
      if (last?.version === version) return last.entries;
      const unreadable: string[] = [];
      const entries = readList(reply, key, onUnreadable && ((id) => unreadable.push(id)));
      for (const id of unreadable) onUnreadable?.(id);
      if (unreadable.length === 0) this.#lists.set(collection, { version, entries });
      return entries;
    });
  }

  async get(collection: Collection, id: string): Promise<Entry | undefined> {
    return this.#read({ method: 'GET', path: pathOf(collection, id) }, (reply, key) => readEntry(reply, id, key));
  }

  async put(collection: Collection, id: string, document: JsonObject): Promise<void> {
    const path = pathOf(collection, id);
    const body = JSON.stringify(document);
    const bytes = Buffer.byteLength(body);
    if (bytes > MAX_DOCUMENT_BYTES) {
      const message = `${path} is ${bytes} bytes, and the gateway takes at most ${MAX_DOCUMENT_BYTES} (1.5 MiB)`;
      throw new AdminError('document-too-large', message);
    }
    return this.#write({ method: 'PUT', path, body }, readPut);
  }

  async delete(collection: Collection, id: string): Promise<void> {
    return this.#write({ method: 'DELETE', path: pathOf(collection, id) }, readDelete);
  }

  /**
   * Gives the gateway's reason for finding a document invalid, if it does. Nothing is stored, and a PUT checks a little
   * more. On 3.18 a viewer may not ask.
   */
  validate(collection: Collection, document: JsonObject): Promise<string | undefined> {
    const body = JSON.stringify(document);
    return this.#read({ method: 'POST', path: `schema/validate/${collection}`, body }, readVerdict);
  }

  /** The JSON Schema that `validate` judges by. A viewer may read it. */
  schema(kind: 'route' | 'service' | 'plugin_config' | 'stream_route' | 'upstream'): Promise<JsonObject> {
    return this.#read({ method: 'GET', path: `schema/${kind}` }, readSchema);
  }

  /** Such as `3.18.0`; `undefined` when the gateway hides it (`enable_server_tokens: false`). */
  version(): Promise<string | undefined> {
    return this.#read({ method: 'GET', path: 'plugins/list' }, (reply, key) => {
      readPluginNames(reply, key);
      return /^APISIX\/(\d+(?:\.\d+){1,2})/.exec(String(reply.headers.server))?.[1];
    });
  }

  /** Whether the node that answers has loaded this HTTP plugin. */
  async hasPlugin(name: string): Promise<boolean> {
    return (await this.#read({ method: 'GET', path: 'plugins/list' }, readPluginNames)).includes(name);
  }

  /** False for a viewer's key. A key that may not even read is an error. Nothing stored changes. */
  async mayWrite(): Promise<boolean> {
    // Older gateways give a viewer the same 401 as a wrong key, so first show that the key is known.
    await this.version();
    // Schemas are read-only, and the gateway checks the key's role before it finds that out.
    return this.#read({ method: 'POST', path: 'schema/upstream' }, (reply, key) => {
      if (reply.status === 401) return false;
      if (reply.status === 404 && isJsonObject(jsonOf(reply))) return true;
      throw failureOf(reply, key);
    });
  }

  /** Ends reads, waits for writes in flight, and frees the connections. Later calls fail. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const read of this.#reads) read.abort(closed());
    await Promise.allSettled(this.#writes);
    await this.#transport.destroy();
  }

  async #read<T>(request: Request, interpret: Interpret<T>): Promise<T> {
    const deadline = new AbortController();
    this.#reads.add(deadline);
    try {
      return await this.#call(request, interpret, this.#urls.length, deadline, this.#readTimeoutMs);
    } finally {
      this.#reads.delete(deadline);
    }
  }

  async #write(request: Request, interpret: Interpret<void>): Promise<void> {
    const write = this.#call(request, interpret, 1, new AbortController(), this.#writeTimeoutMs);
    this.#writes.add(write);
    try {
      await write;
    } finally {
      this.#writes.delete(write);
    }
  }

  async #call<T>(
    request: Request,
    interpret: Interpret<T>,
    attempts: number,
    deadline: AbortController,
    timeoutMs: number,
  ): Promise<T> {
    if (this.#closed) throw closed();
    const expire = (): void => deadline.abort(new AdminError('timeout', `no whole answer in ${timeoutMs / 1000} s`));
    const timer = setTimeout(expire, timeoutMs);
    const candidates = [...this.#urls.entries()];
    candidates.push(...candidates.splice(0, this.#current));
    const messages: string[] = [];
    let telling: AdminError | undefined;
    try {
      for (const [index, url] of candidates.slice(0, attempts)) {
        try {
          return await this.#attempt(url, request, interpret, deadline.signal);
        } catch (error) {
          if (!(error instanceof AdminError)) throw error;
          messages.push(`${request.method} ${url}/apisix/admin/${request.path}: ${error.message}`);
          const final = SAME_ON_EVERY_NODE.has(error.kind);
          // A node that answered says more about the cause than one that did not.
          if (final || telling?.status === undefined) telling = error;
          if (final) break;
          // Calls that fail together move on once, and so cannot skip the healthy node.
          if (this.#current === index) this.#current = (index + 1) % this.#urls.length;
          if (deadline.signal.aborted) break;
        }
      }
    } finally {
      clearTimeout(timer);
    }
    const options = { status: telling?.status, cause: telling?.cause };
    throw new AdminError(telling?.kind ?? 'unexpected', messages.join('; '), options);
  }

  async #attempt<T>(url: string, request: Request, interpret: Interpret<T>, signal: AbortSignal): Promise<T> {
    const reply = await this.#transport.send(url, request, signal);
    // In standalone mode the usual paths give the same 404 page as any web server would.
    if (reply.status === 404 && jsonOf(reply) === undefined) {
      const configs = await this.#transport.send(url, { method: 'GET', path: 'configs' }, signal);
      if (configs.status === 200 && isJsonObject(jsonOf(configs))) {
        const message = 'the gateway is in standalone mode, which has no API for single resources (404)';
        throw new AdminError('standalone', message, { status: 404 });
      }
    }
    return interpret(reply, this.#key);
  }
}

export function baseOf(text: string, index: number): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The value is left out of the message: a password or `?api_key=` may be what is wrong with it.
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new TypeError(`urls[${index}]: expected an http or https URL with no user, password or query`);
  }
  return url.origin + url.pathname.replace(/(\/apisix\/admin)?\/*$/, '');
}

function positive(name: string, value: number): number {
  if (value > 0 && value < 2 ** 31) return value;
  throw new TypeError(`${name}: expected a number above 0 and below 2^31, got ${value}`);
}

/** Escaping an id would not be safe, since nginx decodes `%2F` and resolves `..` before APISIX reads the path. */
function pathOf(collection: Collection, id: string): string {
  if (isResourceId(id)) return `${collection}/${id}`;
  const expected = 'expected 1 to 64 letters, digits, dots, dashes or underscores, other than "." and ".."';
  throw new AdminError('refused', `${collection}: "${printable(id)}" cannot be an id: ${expected}`);
}

function closed(): AdminError {
  return new AdminError('unreachable', 'the client is closed');
}
