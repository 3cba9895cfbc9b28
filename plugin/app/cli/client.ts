/**
 * The commands' side of the status API. The key goes to the controller that the operator named and, when that is a
 * standby, once to the leader that it names; never further, and never from https to http.
 */
import { X509Certificate } from 'node:crypto';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import { Client } from 'undici';
import type { z } from 'zod';
import { messageOf } from '../../lib/log.js';
import { type FailureReply, failureSchema } from '../../status/wire.js';
import { CliError, EXIT, type ExitCode } from './exit.js';

export interface Target {
  readonly url: string;
  readonly key: string;
  /** The authorities to trust, in place of Node's. */
  readonly ca?: string;
  /** The controller's certificate, when it is reached by its `listen`, which the certificate need not name. */
  readonly ownCertificate?: string;
}

export interface Call<Reply> {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  readonly body?: object;
  readonly reply: z.ZodType<Reply>;
  readonly signal?: AbortSignal;
}

/** A little over the server's own limit, so that its answer is the one that is seen. */
const DEADLINE_MS = 70_000;
const MAX_REPLY_BYTES = 256 * 1024 * 1024;

const EXIT_OF = new Map<string, ExitCode>([
  ['bad-request', EXIT.usage],
  ['unauthorized', EXIT.unavailable],
  ['forbidden', EXIT.unavailable],
  ['not-ready', EXIT.unavailable],
  ['standby', EXIT.unavailable],
  ['not-found', EXIT.notFound],
  ['unconfirmed', EXIT.unconfirmed],
  ['timeout', EXIT.unconfirmed],
]);

export function upstreamPath(name: string, action?: string): string {
  return `/v1/upstreams/${encodeURIComponent(name)}${action === undefined ? '' : `/${action}`}`;
}

/** With its question mark, unless it is empty. */
export function queryOf(fields: Readonly<Record<string, string | number | undefined>>): string {
  const given = Object.entries(fields).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  return given.length === 0 ? '' : `?${given.join('&')}`;
}

export function isControllerUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url !== undefined && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search;
}

export class ControllerClient {
  readonly #target: Target;
  readonly #note: (text: string) => void;
  readonly #sent = new WeakMap<object, object>();
  #url: string;

  constructor(target: Target, note: (text: string) => void) {
    this.#target = target;
    this.#note = note;
    this.#url = target.url;
  }

  /** The replica that the last call went to. */
  get url(): string {
    return this.#url;
  }

  /** For --json: a reply with the fields of a newer controller, and without the defaults for an older one. */
  asSent(reply: object): object {
    return this.#sent.get(reply) ?? reply;
  }

  async call<Reply extends object>(call: Call<Reply>): Promise<Reply> {
    const named = this.#target.url;
    let answer = await send(this.#target, call);
    const leader = 'failure' in answer && answer.failure.error === 'standby' ? answer.failure.leader_url : undefined;
    if (leader !== undefined && mayFollow(named, leader)) {
      if (this.#url !== leader) this.#note(`${named} is a standby; asking the leader at ${leader}`);
      this.#url = leader;
      answer = await send({ ...this.#target, url: leader }, call);
    } else {
      this.#url = named;
    }
    if ('failure' in answer) throw errorOf(this.#url, answer.failure);
    this.#sent.set(answer.reply, answer.sent);
    return answer.reply;
  }
}

function mayFollow(from: string, to: string): boolean {
  return isControllerUrl(to) && (new URL(from).protocol === 'http:' || new URL(to).protocol === 'https:');
}

function errorOf(url: string, { error, message }: FailureReply): CliError {
  const exitCode = EXIT_OF.get(error) ?? EXIT.failed;
  if (error === 'standby') return new CliError(error, exitCode, `${url}: ${message}. Name the leader with --url.`);
  if (error !== 'unauthorized') return new CliError(error, exitCode, message);
  return new CliError(
    error,
    exitCode,
    `${url} refused the key. Give the controller's own --config, or set APISIX_EC2_API_KEY.`,
  );
}

type Answer<Reply> = { readonly reply: Reply; readonly sent: object } | { readonly failure: FailureReply };

async function send<Reply>(target: Target, call: Call<Reply>): Promise<Answer<Reply>> {
  const { status, text } = await exchange(target, call);
  const sent = objectOf(text);
  const reply = status === 200 ? call.reply.safeParse(sent).data : undefined;
  const failure = status === 200 ? undefined : failureSchema.safeParse(sent).data;
  if (reply) return { reply, sent };
  if (failure) return { failure };
  const message = `${target.url} answered ${status}, but not as an apisix-ec2 controller does. Is that its listen address?`;
  throw new CliError('not-a-controller', EXIT.unavailable, message);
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
      headers: { 'x-api-key': key, 'content-type': call.body && 'application/json' },
      body: call.body && JSON.stringify(call.body),
      signal,
    });
    return { status: response.statusCode, text: await response.body.text() };
  } catch (cause) {
    if (signal.aborted) throw new CliError('timeout', EXIT.unconfirmed, `${url} did not answer in time`, { cause });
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

function unreachable(url: string, cause: unknown): CliError {
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    const cure = 'Name its authority in listen_tls.ca_file or NODE_EXTRA_CA_CERTS, and its host in --url.';
    return new CliError(
      'untrusted',
      EXIT.unavailable,
      `the certificate of ${url} is refused (${messageOf(cause)}). ${cure}`,
      { cause },
    );
  }
  const why = code === 'ERR_SSL_WRONG_VERSION_NUMBER' ? 'it does not speak TLS' : messageOf(cause);
  const hungUp = code === 'UND_ERR_SOCKET' && url.startsWith('http:');
  const cure = hungUp ? 'With listen_tls, it needs https.' : '--url or --config names another.';
  return new CliError(
    'unreachable',
    EXIT.unavailable,
    `cannot reach the controller at ${url} (${why}). Is it running? ${cure}`,
    { cause },
  );
}

/** Empty for what is not JSON. */
function objectOf(text: string): object {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}
