/** Work that ends on time even if it ignores its signal, and that can all be ended at once. */
import type { Clock } from '../../lib/clock.js';
import { CloudError } from '../../model/cloud.js';

const stopped = (): CloudError => new CloudError('DiscoveryError', 'the call to AWS was stopped');

export class Deadlines {
  readonly #clock: Clock;
  readonly #running = new Set<() => void>();
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** When time is up, or `early` aborts, this aborts the work's signal and rejects without waiting for it. */
  run<Result>(timeoutMs: number, work: (signal: AbortSignal) => Promise<Result>, early?: AbortSignal): Promise<Result> {
    if (this.#closed || early?.aborted) return Promise.reject(stopped());
    const controller = new AbortController();
    const ended = new Promise<never>((_, reject) => {
      controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
    });
    const stop = (): void => controller.abort(stopped());
    const cancel = this.#clock.after(timeoutMs, () => {
      controller.abort(new Error(`no complete answer within ${timeoutMs / 1000}s`));
    });
    this.#running.add(stop);
    early?.addEventListener('abort', stop);
    return Promise.race([ended, work(controller.signal)]).finally(() => {
      cancel();
      this.#running.delete(stop);
      early?.removeEventListener('abort', stop);
    });
  }

  close(): void {
    this.#closed = true;
    for (const stop of this.#running) stop();
  }
}
