/** One HTTP exchange: sent at most once, bounded in size, and ended by its signal in whatever phase it is. */
import { Agent, type Dispatcher } from 'undici';
import { AdminError } from './errors.js';
import { printable, type Reply } from './replies.js';

/** PEM text. */
export interface AdminTls {
  /** Trusted in place of the system's authorities. */
  readonly ca?: string;
  /** With `key`, the client certificate for mTLS. */
  readonly cert?: string;
  readonly key?: string;
}

export interface Request {
  readonly method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  /** Below /apisix/admin. */
  readonly path: string;
  readonly body?: string;
}

/** Short, so that a host that drops packets leaves a read the time to try the next one. */
const CONNECT_TIMEOUT_MS = 4000;
const TLS_ERROR_CODE = /SSL|TLS|CERT|CRL|SIGNATURE|INVALID_CA|INVALID_PURPOSE|EPROTO/;

export class Transport {
  readonly #agent: Agent;
  readonly #key: string;
  readonly #maxReplyBytes: number;

  constructor(key: string, tls: AdminTls, maxReplyBytes: number) {
    this.#key = key;
    this.#maxReplyBytes = maxReplyBytes;
    // Connections are neither limited nor pipelined, so no call ever waits behind one that hangs.
    this.#agent = new Agent({
      connect: { ca: tls.ca, cert: tls.cert, key: tls.key, timeout: CONNECT_TIMEOUT_MS },
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  /** Rejects with an `AdminError`, or with the signal's reason. */
  send(base: string, { method, path, body }: Request, signal: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (!/^[ -~]*$/.test(this.#key)) {
        throw new AdminError(
          'unauthorized',
          'the key holds a line break or another character that no header can carry',
        );
      }
      let exchange: Dispatcher.DispatchController | undefined;
      // There is no exchange to end until undici has connected, and we must not wait for that.
      const giveUp = (): void => {
        reject(signal.reason);
        exchange?.abort(signal.reason);
      };
      signal.addEventListener('abort', giveUp);
      const url = new URL(`${base}/apisix/admin/${path}`);
      const request = {
        origin: url.origin,
        path: url.pathname,
        method,
        headers: { 'x-api-key': this.#key, 'content-type': body === undefined ? undefined : 'application/json' },
        body,
        // undici takes PUT and DELETE for repeatable. Here a repeat could overwrite a newer write.
        idempotent: method === 'GET',
      };
      const chunks: Buffer[] = [];
      let [status, bytes] = [0, 0];
      let headers: Reply['headers'] = {};
      // A stream for each reply would cost as much as all the rest of a call.
      this.#agent.dispatch(request, {
        onRequestStart: (started) => {
          exchange = started;
          if (signal.aborted) giveUp();
        },
        onResponseStart: (_, code, fields) => {
          [status, headers] = [code, fields];
        },
        onResponseData: (started, chunk) => {
          chunks.push(chunk);
          bytes += chunk.length;
          if (bytes <= this.#maxReplyBytes) return;
          const message = `the reply is larger than the limit of ${this.#maxReplyBytes} bytes`;
          started.abort(new AdminError('reply-too-large', message, { status }));
        },
        onResponseEnd: () => {
          signal.removeEventListener('abort', giveUp);
          resolve({ status, headers, body: Buffer.concat(chunks).toString() });
        },
        onResponseError: (_, error) => {
          signal.removeEventListener('abort', giveUp);
          reject(asAdminError(error));
        },
      });
    });
  }

  destroy(): Promise<void> {
    return this.#agent.destroy();
  }
}

function asAdminError(cause: unknown): AdminError {
  if (cause instanceof AdminError) return cause;
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  // OpenSSL's `reason` is the readable part of its message. A name with several addresses fails with a code alone.
  const words = cause instanceof Error ? ('reason' in cause ? String(cause.reason) : cause.message) : String(cause);
  const detail = printable(words || code);
  return TLS_ERROR_CODE.test(code)
    ? new AdminError('tls', `TLS failed: ${detail}`, { cause })
    : new AdminError('unreachable', `the connection failed: ${detail}`, { cause });
}
