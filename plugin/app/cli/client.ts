/**
 * The commands' side of the status API. The key goes to the controller that the operator named and, when that is a
 * standby, once to the leader that it names; never further, and never from https to http.
 */
import { Client } from 'undici';
import type { z } from 'zod';
import { messageOf } from '../../lib/log.js';
import { type FailureReply, failureSchema } from '../../status/wire.js';
import { CliError, EXIT, type ExitCode } from './exit.js';

export interface Target {
  readonly url: string;
  readonly key: string;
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
  ['not-ready', EXIT.unavailable],
  ['standby', EXIT.unavailable],
  ['not-found', EXIT.notFound],
  ['unconfirmed', EXIT.unconfirmed],
  ['timeout', EXIT.unconfirmed],
]);

export function upstreamPath(name: string, action?: string): string {
  return `/v1/upstreams/${encodeURIComponent(name)}${action === undefined ? '' : `/${action}`}`;
}

export function isControllerUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url !== undefined && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search;
}

export class ControllerClient {
  readonly #target: Target;
  readonly #note: (text: string) => void;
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

  async call<Reply>(call: Call<Reply>): Promise<Reply> {
    const { url: named, key } = this.#target;
    let answer = await send({ url: named, key }, call);
    const leader = 'failure' in answer && answer.failure.error === 'standby' ? answer.failure.leader_url : undefined;
    if (leader !== undefined && mayFollow(named, leader)) {
      if (this.#url !== leader) this.#note(`${named} is a standby; asking the leader at ${leader}`);
      this.#url = leader;
      answer = await send({ url: leader, key }, call);
    } else {
      this.#url = named;
    }
    if ('reply' in answer) return answer.reply;
    throw errorOf(this.#url, answer.failure);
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

async function send<Reply>(target: Target, call: Call<Reply>): Promise<{ reply: Reply } | { failure: FailureReply }> {
  const { status, text } = await exchange(target, call);
  const value = jsonOf(text);
  if (status === 200 && fits(call.reply, value)) return { reply: value };
  if (status !== 200 && fits(failureSchema, value)) return { failure: value };
  const message = `${target.url} answered ${status}, but not as an apisix-ec2 controller does. Is that its listen address?`;
  throw new CliError('not-a-controller', EXIT.unavailable, message);
}

async function exchange({ url, key }: Target, call: Call<unknown>): Promise<{ status: number; text: string }> {
  const { origin, pathname } = new URL(url);
  const client = new Client(origin, { maxResponseSize: MAX_REPLY_BYTES });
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
    const why = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    const message = `cannot reach the controller at ${url} (${why}). Is it running? --url or --config names another.`;
    throw new CliError('unreachable', EXIT.unavailable, message, { cause });
  } finally {
    signal.removeEventListener('abort', abandon);
    await client.destroy();
  }
}

/** A check and not a parse, so that --json keeps the fields of a newer controller. */
function fits<T>(schema: z.ZodType<T>, value: unknown): value is T {
  return schema.safeParse(value).success;
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
