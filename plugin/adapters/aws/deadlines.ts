/**
 * Runs work under a deadline that holds even if the work ignores its signal. All running work can also be ended at
 * once.
 */
import { Alarm, type Clock } from '../../lib/clock.js';
import { CloudError } from '../../model/cloud.js';

export interface Deadline {
  readonly signal: AbortSignal;
  /**
   * Waits for a delay that we cause ourselves, such as the rate limit. That time does not count toward the deadline.
   */
  pauseFor(wait: Promise<void>): Promise<void>;
}

const stopped = (): CloudError => new CloudError('DiscoveryError', 'the call to AWS was stopped');

export class Deadlines {
  readonly #clock: Clock;
  readonly #running = new Set<() => void>();
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** When time is up, or `early` aborts, this aborts the work's signal and rejects without waiting for it. */
  run<Result>(timeoutMs: number, work: (deadline: Deadline) => Promise<Result>, early?: AbortSignal): Promise<Result> {
    if (this.#closed || early?.aborted) return Promise.reject(stopped());
    const clock = this.#clock;
    const controller = new AbortController();
    const { signal } = controller;
    const ended = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    const stop = (): void => controller.abort(stopped());
    const alarm = new Alarm(clock, () => controller.abort(new Error(`no complete answer within ${timeoutMs / 1000}s`)));
    let endsAt = clock.now() + timeoutMs;
    const pauseFor = async (wait: Promise<void>): Promise<void> => {
      const leftMs = endsAt - clock.now();
      alarm.set(Infinity);
      await wait;
      signal.throwIfAborted();
      endsAt = clock.now() + leftMs;
      alarm.set(endsAt);
    };
    alarm.set(endsAt);
    this.#running.add(stop);
    early?.addEventListener('abort', stop);
    return Promise.race([ended, work({ signal, pauseFor })]).finally(() => {
      alarm.set(Infinity);
      this.#running.delete(stop);
      early?.removeEventListener('abort', stop);
    });
  }

  close(): void {
    this.#closed = true;
    for (const stop of this.#running) stop();
  }
}
