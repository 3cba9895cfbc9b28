/** Time and randomness are passed in as a value, so that a simulation can supply its own. */

import { setMaxListeners } from 'node:events';

export type Cancel = () => void;

export interface Clock {
  /**
   * The steady (monotonic) clock in milliseconds, for intervals. It never jumps, whatever happens to the system's
   * clock.
   */
  now(): number;
  /** Milliseconds since the epoch, for AWS's times and for what is stored or shown. It can jump in either direction. */
  wall(): number;
  /**
   * Calls `action` once, in a later turn of the event loop. If `action` returns a promise, a guarded clock catches its
   * rejection.
   */
  after(delayMs: number, action: () => unknown): Cancel;
  /** Gives a random number from 0 up to, but not including, 1. */
  random(): number;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

let wallOffset = performance.timeOrigin;

export const systemClock: Clock = {
  now: () => performance.now(),
  wall() {
    // The offset is kept until the system's clock jumps, so that one steady time is always shown as the same date.
    const now = performance.now();
    if (Math.abs(Date.now() - now - wallOffset) > 20) wallOffset = Date.now() - now;
    return now + wallOffset;
  },
  after(delayMs, action) {
    if (delayMs <= 0) {
      const immediate = setImmediate(action);
      return () => clearImmediate(immediate);
    }
    const timeout = setTimeout(action, Math.min(Math.ceil(delayMs), LONGEST_TIMER_MS));
    return () => clearTimeout(timeout);
  },
  random: Math.random,
};

/** Converts a steady time into a wall-clock time, using the wall clock's present setting. */
export function wallTime(clock: Clock, at: number | undefined): number | undefined {
  return at === undefined ? undefined : Math.round(clock.wall() - (clock.now() - at));
}

/** Resolves after the delay, or at once when `signal` aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cancel();
      signal?.removeEventListener('abort', finish);
      resolve();
    };
    const cancel = clock.after(delayMs, finish);
    // Many sleepers may share a signal. Each removes its own listener, so Node's warning of a leak would be wrong.
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener('abort', finish);
  });
}

/**
 * Gives the wait after this many failures in a row. It doubles from `firstMs`, has jitter, and never exceeds `capMs`.
 */
export function backoffMs(clock: Clock, failures: number, firstMs: number, capMs: number): number {
  return Math.min(capMs, firstMs * 2 ** (failures - 1)) * (1 - clock.random() / 4);
}

/** A timer that has at most one time set. */
export class Alarm {
  readonly #clock: Clock;
  readonly #action: () => unknown;
  #at = Infinity;
  #cancel: Cancel | undefined;

  constructor(clock: Clock, action: () => unknown) {
    this.#clock = clock;
    this.#action = action;
  }

  /** Replaces the time. `Infinity` clears it. */
  set(at: number): void {
    if (at === this.#at) return;
    this.#cancel?.();
    this.#cancel = undefined;
    this.#at = at;
    if (at === Infinity) return;
    this.#cancel = this.#clock.after(at - this.#clock.now(), () => {
      this.#at = Infinity;
      // Node's timers can fire a fraction of a millisecond early.
      return this.#clock.now() < at ? this.set(at) : this.#action();
    });
  }

  /** Moves the time earlier, never later. */
  advance(at: number): void {
    if (at < this.#at) this.set(at);
  }
}
