/** Builds the status API's replies. Each states its length, so that the server can limit how much waits unsent. */
import { createHash } from 'node:crypto';
import type { Context } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { FailureReply } from './wire.js';

const STATUS_OF = {
  'bad-request': 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  'no-such-path': 404,
  'wrong-method': 405,
  refused: 409,
  'other-installation': 409,
  'too-large': 413,
  internal: 500,
  unconfirmed: 502,
  'not-ready': 503,
  standby: 503,
  timeout: 504,
} as const;

export function send(c: Context, status: ContentfulStatusCode, type: string, body: string): Response {
  return c.body(body, status, { 'content-type': type, 'content-length': `${Buffer.byteLength(body)}` });
}

export function text(c: Context, status: ContentfulStatusCode, line: string): Response {
  return send(c, status, 'text/plain; charset=utf-8', `${line}\n`);
}

/** Hono's own ETag middleware would copy the body twice. */
export function json(c: Context, value: unknown): Response {
  const body = `${JSON.stringify(value)}\n`;
  if (c.req.method !== 'POST') {
    const tag = `"${createHash('sha1').update(body).digest('base64url')}"`;
    c.header('etag', tag);
    if (c.req.header('if-none-match')?.includes(tag)) return c.body(null, 304);
  }
  return send(c, 200, 'application/json', body);
}

export function fail(c: Context, error: keyof typeof STATUS_OF, message: string, leaderUrl?: string): Response {
  const reply: FailureReply = { error, message, leader_url: leaderUrl };
  return send(c, STATUS_OF[error], 'application/json', `${JSON.stringify(reply)}\n`);
}

export function wrongMethod(c: Context, allow: string): Response {
  c.header('allow', allow);
  return fail(c, 'wrong-method', `this path takes ${allow}`);
}

/** This is not a redirect, since some clients would follow one by themselves and send the key there. */
export function standby(c: Context, leaderUrl: string | undefined): Response {
  const where = leaderUrl === undefined ? "the leader's address is not known" : `the leader is at ${leaderUrl}`;
  return fail(c, 'standby', `this is a standby; ${where}`, leaderUrl);
}
