/** Sends one call to one controller, on a connection of its own, and checks the reply against its schema. */
import { X509Certificate } from 'node:crypto';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import { Client } from 'undici';
import type { z } from 'zod';
import { messageOf } from '../lib/log.js';
import { OPERATOR_HEADER, writeOperator } from '../status/operator.js';
import { type FailureReply, failureSchema } from '../status/wire.js';
import { ControllerError } from './error.js';

export interface Target {
  /** The controller's status API, such as `http://127.0.0.1:9280`. */
  readonly url: string;
  /** Its `api_key`, or a weaker key for calls that only read. */
  readonly key: string;
  /** The authorities to trust, as PEM, in place of Node's. */
  readonly ca?: string;
  /** The controller's certificate, when it is reached by its `listen`, which the certificate need not name. */
  readonly ownCertificate?: string;
  /** Who gives the orders, for the history. The controller shows it as claimed. */
  readonly by?: string;
}

export interface Call<Reply> {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  readonly body?: object;
  readonly reply: z.ZodType<Reply>;
  readonly signal?: AbortSignal;
}

/** This is a little over the server's own limit, so that the caller sees the server's answer to a timeout. */
const DEADLINE_MS = 70_000;
const MAX_REPLY_BYTES = 256 * 1024 * 1024;

export function isControllerUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url !== undefined && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search;
}

type Answer<Reply> = { readonly reply: Reply; readonly sent: object } | { readonly failure: FailureReply };

export async function send<Reply>(target: Target, call: Call<Reply>): Promise<Answer<Reply>> {
  const { status, text } = await exchange(target, call);
  const sent = objectOf(text);
  const reply = status === 200 ? call.reply.safeParse(sent).data : undefined;
  const failure = status === 200 ? undefined : failureSchema.safeParse(sent).data;
  if (reply) return { reply, sent };
  if (failure) return { failure };
  const message = `${target.url} answered ${status}, but not as an apisix-ec2 controller does. Is that its listen address?`;
  throw new ControllerError('not-a-controller', message);
}

async function exchange(target: Target, call: Call<unknown>): Promise<{ status: number; text: string }> {
  const { url, key } = target;
  const { origin, pathname } = new URL(url);
  const client = new Client(origin, { maxResponseSize: MAX_REPLY_BYTES, connect: trustOf(target) });
  const signal = call.signal ?? AbortSignal.timeout(DEADLINE_MS);
  // A request that is still connecting does not heed its signal.
  const abandon = (): Promise<void> => client.destroy();
  signal.addEventListener('abort', abandon);
  try {
    const response = await client.request({
      method: call.method,
      path: pathname.replace(/\/+$/, '') + call.path,
      headers: {
        'x-api-key': key,
        'content-type': call.body && 'application/json',
        [OPERATOR_HEADER]: writeOperator(target.by),
      },
      body: call.body && JSON.stringify(call.body),
      signal,
    });
    return { status: response.statusCode, text: await response.body.text() };
  } catch (cause) {
    if (signal.aborted) throw new ControllerError('timeout', `${url} did not answer in time`, { cause });
    throw unreachable(url, cause instanceof AggregateError ? cause.errors[0] : cause);
  } finally {
    signal.removeEventListener('abort', abandon);
    await client.destroy();
  }
}

function trustOf({ ca, ownCertificate }: Target): Pick<ConnectionOptions, 'ca' | 'checkServerIdentity'> {
  const own = ownCertificate === undefined ? undefined : new X509Certificate(ownCertificate).fingerprint256;
  return {
    ca,
    checkServerIdentity: (host, shown) => (shown.fingerprint256 === own ? undefined : checkServerIdentity(host, shown)),
  };
}

function unreachable(url: string, cause: unknown): ControllerError {
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    return new ControllerError('untrusted', `the certificate of ${url} is refused (${messageOf(cause)})`, { cause });
  }
  const why = code === 'ERR_SSL_WRONG_VERSION_NUMBER' ? 'it does not speak TLS' : messageOf(cause);
  const hint = code === 'UND_ERR_SOCKET' && url.startsWith('http:') ? '. With listen_tls, it needs https' : '';
  return new ControllerError('unreachable', `cannot reach the controller at ${url} (${why})${hint}`, { cause });
}

/** Returns an empty object if the text is not JSON. */
function objectOf(text: string): object {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}
