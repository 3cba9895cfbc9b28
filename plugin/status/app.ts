/**
 * What the status API answers. Nothing under /v1 is looked at before the key is, every call is bounded in size and
 * time, and /healthz depends on nothing outside this process.
 */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { OpenAPIHono } from '@hono/zod-openapi';
import type { Context, Hono, MiddlewareHandler } from 'hono';
import type { OnBug } from '../lib/guard.js';
import type { Log } from '../lib/log.js';
import { checkSchema, formatProblem } from '../lib/problems.js';
import type { HistoryReader } from '../model/history.js';
import { CommandError } from '../model/operations.js';
import { REVISION_HEADER } from './current.js';
import { feedRoute } from './feed-route.js';
import type { Metrics } from './metrics.js';
import { describeApi, OPENAPI_PATH } from './openapi.js';
import { OPERATOR_HEADER, readOperator } from './operator.js';
import { servePage } from './page.js';
import { fail, json, send, standby, text, wrongMethod } from './replies.js';
import { type Call, KEY_NAMES, type Route, steers } from './route.js';
import { routes } from './routes.js';
import type { Env, View } from './view.js';

export interface AppOptions {
  /** It is called for each request, so that a reloaded key applies at once. */
  readonly keys: () => { readonly apiKey?: string; readonly readKey?: string; readonly gatewayKey?: string };
  readonly view: View;
  /** What a standby gives a gateway that holds nothing and has found no leader. */
  readonly lastKnown?: () => Buffer | undefined;
  readonly metrics: Metrics;
  readonly history: HistoryReader;
  readonly reloaded: Call['reloaded'];
  readonly refusals?: Call['refusals'];
  /** It is the same on all replicas, and lets a gateway stay with one installation whatever addresses it is given. */
  readonly installation?: string;
  readonly pageDirectory: string;
  readonly log: Log;
  readonly onBug: OnBug;
  /** How long a caller waits for the controller. The work itself goes on. */
  readonly answerTimeoutMs?: number;
}

const MAX_BODY_BYTES = 4096;
const ANSWER_TIMEOUT_MS = 60_000;
const FEED_PATH = '/v1/feed';
const INSTALLATION = 'x-installation';

export function createApp(options: AppOptions): Hono<Env> {
  const { view, metrics } = options;
  const app = new OpenAPIHono<Env>({
    getPath: (_request, { env = {} } = {}) => ('path' in env ? String(env.path) : '/'),
  });
  const allow = (methods: string, path: string): void =>
    void app.use(path, async (c, next) =>
      methods.split(', ').includes(c.req.method) ? next() : wrongMethod(c, methods),
    );

  for (const path of ['/healthz', '/readyz', '/metrics']) allow('GET, HEAD', path);
  app.get('/healthz', (c) => text(c, 200, 'ok'));
  app.get('/readyz', (c) => readiness(c, view()));
  app.get('/metrics', async (c) => send(c, 200, metrics.contentType, await metrics.render()));
  servePage(app, options.pageDirectory);

  app.use('/v1/*', authorise(options));
  app.use('/v1/*', async (c, next) => {
    const { installation } = options;
    if (installation === undefined) return next();
    c.env.outgoing.setHeader(INSTALLATION, installation);
    if ((c.req.header(INSTALLATION) ?? installation) === installation) return next();
    return fail(c, 'other-installation', 'it is another installation than the one that this gateway follows');
  });
  let document: object | undefined;
  allow('GET', OPENAPI_PATH);
  app.get(OPENAPI_PATH, (c) => {
    document ??= describeApi(app);
    return json(c, document);
  });
  allow('GET', FEED_PATH);
  app.use(FEED_PATH, async (c, next) => {
    const now = view();
    if (now.role === 'leader') return next();
    const page = c.req.query('standby') === 'true' ? options.lastKnown?.() : undefined;
    return page ? send(c, 200, 'application/json', page.toString()) : standby(c, now.leaderUrl);
  });
  app.route(
    FEED_PATH,
    feedRoute(() => {
      const now = view();
      return now.role === 'leader' ? now.feed : undefined;
    }),
  );
  for (const route of routes) {
    const path = route.path.replace(/\{\w+\}/, ':name');
    allow(route.method, path);
    app.on(route.method, path, (c) => answer(c, route, options));
  }

  app.notFound((c) => {
    const hint = /^\/v1(\/|$)/.test(c.req.path) ? `${OPENAPI_PATH} lists them` : 'try /ui/, /metrics or /v1/upstreams';
    return fail(c, 'no-such-path', `no such path; ${hint}`);
  });
  app.onError((error, c) => {
    if (error instanceof CommandError) return fail(c, error.kind, error.message);
    if (error === c.env.incoming.errored) return fail(c, 'bad-request', 'the body was cut short');
    options.onBug(error);
    return fail(c, 'internal', "the request failed; the controller's log has the cause");
  });
  return app;
}

function readiness(c: Context, now: ReturnType<View>): Response {
  if (now.role === 'standby') return now.ready ? text(c, 200, 'ok: standby') : text(c, 503, 'standby, not ready');
  const scanned = now.operations.status().scanned_at !== null;
  return scanned ? text(c, 200, 'ok: leader') : text(c, 503, 'no complete scan yet');
}

function authorise({ keys, view }: AppOptions): MiddlewareHandler<Env> {
  return async (c, next) => {
    const { apiKey, readKey, gatewayKey } = keys();
    const given = c.req.header('x-api-key');
    const rank = [readKey, gatewayKey, apiKey].findLastIndex((key) => sameKey(given, key));
    if (rank < 0) {
      const now = view();
      const isPoll = c.req.path === FEED_PATH && c.req.query('gateway') !== undefined;
      if (isPoll && now.role === 'leader') now.feed.refuse(c.env.incoming.socket.remoteAddress ?? 'an unknown address');
      return fail(c, 'unauthorized', 'the X-API-KEY header is missing or wrong');
    }
    const { method, path } = c.req;
    if (method === 'GET' || method === 'HEAD') return next();
    const needed = routes.find((route) => route.method === method && route.path === path)?.key ?? 'api_key';
    if (needed === 'gateway_key' && gatewayKey === undefined) {
      return fail(
        c,
        'forbidden',
        'the controller has no gateway_key, so gateways can neither report traffic nor declare',
      );
    }
    if (rank >= KEY_NAMES.indexOf(needed)) return next();
    return fail(
      c,
      'forbidden',
      `this is the ${KEY_NAMES[rank]?.replace('_', ' ')}, and this call needs the controller's ${needed}`,
    );
  };
}

/** Digests are compared, so that the time taken shows neither the key nor its length. */
function sameKey(given: string | undefined, key: string | undefined): boolean {
  const digest = (value: string): Buffer => createHash('sha256').update(value).digest();
  return !!given && !!key && timingSafeEqual(digest(given), digest(key));
}

async function answer(c: Context<Env>, route: Route, options: AppOptions): Promise<Response> {
  // Hono's validator is not used, since it wants a Content-Type that `curl -d` does not send.
  const { maxBodyBytes = MAX_BODY_BYTES } = route;
  const body = await readBody(c.env.incoming, maxBodyBytes);
  if (body === undefined) {
    c.header('connection', 'close');
    return fail(c, 'too-large', `the body is over ${maxBodyBytes} bytes`);
  }
  const given = route.method === 'GET' ? c.req.query() : parseJson(body);
  if (given === undefined) return fail(c, 'bad-request', 'the body is not JSON');
  const now = options.view();
  if (now.role === 'standby') return standby(c, now.leaderUrl);
  if (!isWellEncoded(c.req.path)) return fail(c, 'bad-request', 'the name is not validly percent-encoded');
  const input = checkSchema(route.input, given);
  if (!input.ok) return fail(c, 'bad-request', input.problems.map(formatProblem).join('; '));

  const name = c.req.param('name');
  const from = c.env.incoming.socket.remoteAddress;
  const by = readOperator(c.req.header(OPERATOR_HEADER));
  if (steers(route)) options.log.info({ command: route.id, name, input: given, from, by }, 'operator command');
  const call = {
    operations: now.operations,
    feed: now.feed,
    refusals: options.refusals,
    history: options.history,
    reloaded: options.reloaded,
    name: name ?? '',
    from,
    by,
    revision: c.req.header(REVISION_HEADER),
  };
  const limitMs = options.answerTimeoutMs ?? ANSWER_TIMEOUT_MS;
  const value = await within(limitMs, route.answer(call, input.value));
  // An order that has been acknowledged must be in the next leader's history, even if this one is killed now.
  if (steers(route)) await options.history.settled();
  if (value !== undefined) return json(c, value);
  return fail(
    c,
    'timeout',
    `no outcome after ${limitMs / 1000}s; the controller is still at it, so look at the status`,
  );
}

/** Returns `undefined` as soon as the body is too large. Hono's own limit fails on a POST that states no length. */
async function readBody(request: IncomingMessage, maxBytes: number): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
  }
  return Buffer.concat(chunks).toString();
}

function isWellEncoded(path: string): boolean {
  try {
    return decodeURIComponent(path) !== '';
  } catch {
    return false;
  }
}

function parseJson(body: string): unknown {
  try {
    return body.trim() === '' ? {} : JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** Resolves with the work's result, or with `undefined` when time runs out. */
function within(limitMs: number, work: unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, limitMs).unref();
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
