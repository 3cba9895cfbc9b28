/** Keeps callers that ask much, or read nothing, from taking the controller's memory or its event loop. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';

const MAX_PIPELINED = 1000;
const MAX_UNSENT_BYTES = 32 * 1024 * 1024;
/** Any reply may take this long, so that large ones that are being read do not push each other out. */
const GRACE_MS = 1000;
const STALLED_MS = 30_000;

export class Traffic {
  readonly #pipelined = new WeakMap<Socket, number>();
  /** Oldest first. */
  readonly #unsent = new Map<ServerResponse, { readonly bytes: number; readonly since: number }>();
  #unsentBytes = 0;
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** Starts a request when its connection has taken the reply before it, and only one in a turn of the event loop. */
  admit({ socket }: IncomingMessage, response: ServerResponse, start: () => void): void {
    const queue = (): void => {
      this.#lastTurn = this.#lastTurn.then(() => nextTurn());
      void this.#lastTurn.then(() => socket.destroyed || start());
    };
    // Node gives a response its socket when the one before it has been sent.
    if (response.socket !== null) {
      queue();
      return;
    }
    const count = (more: number): number => {
      this.#pipelined.set(socket, (this.#pipelined.get(socket) ?? 0) + more);
      return this.#pipelined.get(socket) ?? 0;
    };
    if (count(1) > MAX_PIPELINED) socket.destroy();
    response.once('socket', () => {
      count(-1);
      queue();
    });
  }

  /** Counts a reply until it is sent. Over the limit, the connections that have had longest to read are closed. */
  sending(response: ServerResponse, bytes: number): void {
    if (response.destroyed || response.writableFinished) return;
    const now = performance.now();
    this.#unsent.set(response, { bytes, since: now });
    this.#unsentBytes += bytes;
    response.once('close', () => this.#forget(response));
    response.setTimeout(STALLED_MS, () => response.destroy());
    // The timeout is the socket's, and must not cut short the next request on it.
    response.prependOnceListener('finish', () => response.socket?.setTimeout(0));
    for (const [oldest, { since }] of this.#unsent) {
      if (this.#unsentBytes <= MAX_UNSENT_BYTES || now - since < GRACE_MS) break;
      this.#forget(oldest);
      oldest.destroy();
    }
  }

  #forget(response: ServerResponse): void {
    this.#unsentBytes -= this.#unsent.get(response)?.bytes ?? 0;
    this.#unsent.delete(response);
  }
}
