/**
 * The status API on node:http. Nothing under /v1 is looked at before the key is, every request is bounded in size and
 * time, and /healthz depends on nothing outside this process.
 */
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { isIPv6 } from 'node:net';
import { type Log, messageOf } from '../lib/log.js';
import { CommandError } from '../model/operations.js';
import type { Metrics } from './metrics.js';
import { OPENAPI_PATH, openApiDocument } from './openapi.js';
import { BadInput, routes } from './routes.js';
import type { View } from './view.js';
import type { FailureReply } from './wire.js';

export type { View };

export interface StatusServerOptions {
  readonly listen: { readonly host: string; readonly port: number };
  /** Asked for each request, so that a reloaded key applies at once. */
  readonly apiKey: () => string;
  readonly view: View;
  readonly metrics: Metrics;
  readonly log: Log;
  /** How long a caller waits for the controller. The work itself goes on. */
  readonly answerTimeoutMs?: number;
}

export interface StatusServer {
  readonly url: string;
  close(): Promise<void>;
}

interface Reply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

const MAX_BODY_BYTES = 4096;
const RECEIVE_TIMEOUT_MS = 10_000;
const ANSWER_TIMEOUT_MS = 60_000;

const STATUS_OF = {
  'bad-request': 400,
  unauthorized: 401,
  'not-found': 404,
  'no-such-path': 404,
  'wrong-method': 405,
  refused: 409,
  'too-large': 413,
  internal: 500,
  unconfirmed: 502,
  'not-ready': 503,
  standby: 503,
  timeout: 504,
};

export async function startStatusServer(options: StatusServerOptions): Promise<StatusServer> {
  const limits = { requestTimeout: RECEIVE_TIMEOUT_MS, connectionsCheckingInterval: 1000 };
  const server = createServer(limits, async (request, response) => {
    const { status, headers, body } = await answer(request, options).catch((error) => failureFrom(error, options.log));
    response.writeHead(status, {
      ...headers,
      'content-length': Buffer.byteLength(body),
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
    });
    response.end(body);
  });
  const url = await listen(server, options.listen);
  server.on('error', (error) => options.log.error({ error: error.message }, 'status API cannot accept a connection'));
  return {
    url,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

async function listen(server: Server, { host, port }: StatusServerOptions['listen']): Promise<string> {
  const authority = isIPv6(host) ? `[${host}]` : host;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw new Error(`listen: cannot serve the status API on ${authority}:${port} (${messageOf(error)})`, {
      cause: error,
    });
  }
  const address = server.address();
  return `http://${authority}:${typeof address === 'object' && address ? address.port : port}`;
}

async function answer(request: IncomingMessage, options: StatusServerOptions): Promise<Reply> {
  // Not `new URL`, which would resolve away the valid names "." and "..".
  const [path = '', query = ''] = (request.url ?? '').split(/\?(.*)/);
  if (path !== '/v1' && !path.startsWith('/v1/')) return answerKeyless(request.method, path, options);
  if (!sameKey(request.headers['x-api-key'], options.apiKey())) {
    return failure('unauthorized', 'the X-API-KEY header is missing or wrong');
  }
  if (path === OPENAPI_PATH) return request.method === 'GET' ? json(200, openApiDocument()) : wrongMethod('GET');

  const segments = path.split('/');
  const name = segments[2] === 'upstreams' ? segments[3] : undefined;
  const route = routes.find((candidate) => candidate.path === (name ? segments.with(3, '{name}').join('/') : path));
  if (route === undefined) return failure('no-such-path', `no such path; ${OPENAPI_PATH} lists them`);
  if (route.method !== request.method) return wrongMethod(route.method);

  const body = await readBody(request);
  if (body === undefined) {
    return failure('too-large', `the body is over ${MAX_BODY_BYTES} bytes`, { connection: 'close' });
  }
  const input = route.method === 'GET' ? Object.fromEntries(new URLSearchParams(query)) : parseJson(body);
  const view = options.view();
  if (view.role === 'standby') return standby(view.leaderUrl);

  const work = route.answer(view.operations, decodeName(name ?? ''), input).then((value) => json(200, value));
  if (route.method === 'POST' && route.id !== 'scan') {
    options.log.info({ command: route.id, name, input, from: request.socket.remoteAddress }, 'operator command');
  }
  return within(options.answerTimeoutMs ?? ANSWER_TIMEOUT_MS, work);
}

async function answerKeyless(
  method: string | undefined,
  path: string,
  { view, metrics }: StatusServerOptions,
): Promise<Reply> {
  if (!['/healthz', '/readyz', '/metrics'].includes(path)) {
    return failure('no-such-path', 'no such path; try /healthz, /readyz, /metrics or /v1/upstreams');
  }
  if (method !== 'GET' && method !== 'HEAD') return wrongMethod('GET, HEAD');
  if (path === '/healthz') return text(200, 'ok');
  if (path === '/metrics') {
    return { status: 200, headers: { 'content-type': metrics.contentType }, body: await metrics.render() };
  }
  const now = view();
  if (now.role === 'standby') return now.ready ? text(200, 'ok: standby') : text(503, 'standby, not ready');
  return now.operations.status().scanned_at === null ? text(503, 'no complete scan yet') : text(200, 'ok: leader');
}

/** Digests are compared, so that the time taken shows neither the key nor its length. */
function sameKey(given: unknown, key: string): boolean {
  const digest = (value: string): Buffer => createHash('sha256').update(value).digest();
  return typeof given === 'string' && given !== '' && timingSafeEqual(digest(given), digest(key));
}

/** `undefined` as soon as it is too large. */
function readBody(request: IncomingMessage): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks).toString()));
    request.on('error', () => reject(new BadInput('the body was cut short')));
  });
}

function parseJson(body: string): unknown {
  try {
    return body.trim() === '' ? {} : JSON.parse(body);
  } catch {
    throw new BadInput('the body is not JSON');
  }
}

function decodeName(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new BadInput('the name is not validly percent-encoded');
  }
}

function within(limitMs: number, work: Promise<Reply>): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const late = `no outcome after ${limitMs / 1000}s; the controller is still at it, so look at the status`;
    const timer = setTimeout(() => resolve(failure('timeout', late)), limitMs).unref();
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Not a redirect, which some clients would follow by themselves with the key. */
function standby(leaderUrl: string | undefined): Reply {
  const where = leaderUrl === undefined ? "the leader's address is not known" : `the leader is at ${leaderUrl}`;
  const reply: FailureReply = { error: 'standby', message: `this is a standby; ${where}`, leader_url: leaderUrl };
  return json(STATUS_OF.standby, reply);
}

function failureFrom(error: unknown, log: Log): Reply {
  if (error instanceof BadInput) return failure('bad-request', error.message);
  if (error instanceof CommandError) return failure(error.kind, error.message);
  log.error({ err: error }, 'status request failed');
  return failure('internal', "the request failed; the controller's log has the cause");
}

function wrongMethod(allow: string): Reply {
  return failure('wrong-method', `this path takes ${allow}`, { allow });
}

function failure(error: keyof typeof STATUS_OF, message: string, headers: Reply['headers'] = {}): Reply {
  return json(STATUS_OF[error], { error, message } satisfies FailureReply, headers);
}

function json(status: number, value: unknown, headers: Reply['headers'] = {}): Reply {
  return { status, headers: { ...headers, 'content-type': 'application/json' }, body: `${JSON.stringify(value)}\n` };
}

function text(status: number, line: string): Reply {
  return { status, headers: { 'content-type': 'text/plain; charset=utf-8' }, body: `${line}\n` };
}
