/**
 * Sends the SDK's requests, on sockets that nothing else uses. So a proxy applies to AWS's services alone: the
 * metadata service, a container's credentials, probes and the gateway never come this way.
 */
import { unescape as percentDecoded } from 'node:querystring';
import { PassThrough, pipeline, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { HttpRequest, HttpResponse } from '@smithy/core/protocols';
import { buildConnector, type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';
import { getOrInsert } from '../../lib/collections.js';
import { noteGarbage } from '../../lib/heap.js';
import { BadReply, NetworkError } from './errors.js';
import { type HttpProxy, noProxy, proxyFor, trustedAuthorities } from './route.js';
import { sdk } from './sdk.js';

/** Three attempts fit in the default deadline, so a host or proxy that says nothing is named in the error. */
const CONNECT_MS = 8000;
/** The limit on replies that the SDK parses itself, which are errors and credentials. */
const MAX_BUFFERED_BYTES = 2 ** 20;

export type Head = Pick<Dispatcher.ResponseData, 'statusCode' | 'headers'>;

/** Reads the body of a 2xx reply, or of one with a status in `answers`, in place of the SDK. */
export interface Reader {
  readonly maxBytes: number;
  readonly answers: readonly number[] | undefined;
  read(body: AsyncIterable<Buffer>, head: Head): Promise<unknown>;
}

/** Gives the chunks as they came. Iterating over the stream itself would copy them together, and double the garbage. */
async function* bounded(body: Readable, maxBytes: number): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of pipeline(body, new PassThrough({ objectMode: true, highWaterMark: 2 }), () => {})) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new BadReply(`is over the limit of ${maxBytes} bytes`);
    yield chunk;
    noteGarbage(chunk.length);
  }
}

interface Route {
  readonly dispatcher: Dispatcher;
  /** The proxy's name, for error messages. It is `undefined` when the connections are direct. */
  via: string | undefined;
}

async function routeTo(target: URL, proxy: HttpProxy | undefined, profile: string | undefined): Promise<Route> {
  const secure = [target, proxy?.url].some((url) => url?.protocol === 'https:');
  const tls = { timeout: CONNECT_MS, secureContext: secure ? await trustedAuthorities(profile) : undefined };
  const { origin = '', username, password } = proxy?.url ?? {};
  const connector = buildConnector(tls);
  // undici would send a proxy's IP address as its TLS name, which Node does not allow.
  const toProxy: typeof connector = (options, done) => connector({ ...options, servername: undefined }, done);
  const directly: typeof connector = (options, done) => {
    route.via = undefined;
    return connector(options, done);
  };
  const dispatcher = new EnvHttpProxyAgent({
    // Each call has a deadline of its own.
    ...{ headersTimeout: 0, bodyTimeout: 0 },
    ...{ httpProxy: origin, httpsProxy: '', noProxy: noProxy(), connect: directly },
    ...{ requestTls: tls, proxyTls: tls, proxyTunnel: false },
    token: username ? `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString('base64')}` : undefined,
    clientFactory: (url) => new Pool(url, { connect: toProxy, headersTimeout: CONNECT_MS }),
  });
  const route: Route = { dispatcher, via: proxy?.name };
  return route;
}

export class Sockets {
  readonly #profile: string | undefined;
  /** By endpoint and proxy. */
  readonly #routes = new Map<string, Promise<Route>>();

  constructor(profile: string | undefined) {
    this.#profile = profile;
  }

  /** Sends one attempt of a call, and reads its reply to the end. */
  async send(request: HttpRequest, signal: AbortSignal, reader?: Reader): Promise<{ response: HttpResponse }> {
    const { protocol, hostname, port, method, headers, body } = request;
    const { buildQueryString, HttpResponse } = sdk.protocols();
    const target = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}`);
    const proxy = proxyFor(target);
    const key = `${target.origin} ${proxy?.url}`;
    const making = getOrInsert(this.#routes, key, () => routeTo(target, proxy, this.#profile));
    // Forgetting the route makes the next attempt read the CA bundle again, which may have been fixed.
    const forget = (): boolean => this.#routes.get(key) === making && this.#routes.delete(key);
    making.catch(forget);
    const route = await making;
    const { dispatcher } = route;
    try {
      const path = [request.path, buildQueryString(request.query)].filter(Boolean).join('?');
      const reply = await dispatcher.request({ origin: target.origin, path, method, headers, body, signal });
      const isAnswer = reader && (reply.statusCode < 300 || reader.answers?.includes(reply.statusCode));
      const statusCode = isAnswer ? 200 : reply.statusCode;
      if (isAnswer) await reader.read(bounded(reply.body, reader.maxBytes), reply);
      const rest = isAnswer ? Readable.from([]) : new Uint8Array(await buffer(bounded(reply.body, MAX_BUFFERED_BYTES)));
      const texts = Object.entries(reply.headers).map(([name, value]) => [name, String(value)]);
      return { response: new HttpResponse({ statusCode, headers: Object.fromEntries(texts), body: rest }) };
    } catch (thrown) {
      if (thrown instanceof BadReply) throw thrown;
      signal.throwIfAborted();
      const error = new NetworkError(thrown, target.host, route.via);
      if (error.setting === 'authority' && forget()) dispatcher.close().catch(() => {});
      throw error;
    }
  }

  destroy(): void {
    for (const making of this.#routes.values()) making.then(({ dispatcher }) => dispatcher.destroy()).catch(() => {});
    this.#routes.clear();
  }
}
