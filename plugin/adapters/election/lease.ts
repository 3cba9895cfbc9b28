/**
 * Tracks a leader's lease by its own clocks. Other replicas count from after a renewal has arrived, and we count from
 * before it was sent, so `holds` turns false before another replica can lead. It never turns true again.
 */
import { Alarm, type Clock } from '../../lib/clock.js';

/** This covers clock drift, and the time that a call takes to reach the gateway after the check. */
const MARGIN_MS = 1000;

export interface Moment {
  readonly steady: number;
  /** The wall clock is needed too, because the steady clock stops while the machine is suspended. */
  readonly wall: number;
}

export function momentOf(clock: Clock): Moment {
  return { steady: clock.now(), wall: clock.wall() };
}

export class Lease {
  readonly #clock: Clock;
  readonly #lifeMs: number;
  readonly #alarm: Alarm;
  readonly #end = new AbortController();
  #since: Moment;

  constructor(clock: Clock, ttlMs: number, sentAt: Moment) {
    this.#clock = clock;
    this.#lifeMs = ttlMs - MARGIN_MS;
    this.#since = sentAt;
    this.#alarm = new Alarm(clock, () => this.end('the lease was not renewed in time'));
    this.extend(sentAt);
  }

  /** This signal aborts when the lease ends, with the reason as text. */
  get ended(): AbortSignal {
    return this.#end.signal;
  }

  /**
   * Whether the lease is still valid. It reads the clocks itself, since after a pause other callbacks can run before
   * the timer.
   */
  holds(): boolean {
    const now = momentOf(this.#clock);
    const ageMs = Math.max(now.steady - this.#since.steady, now.wall - this.#since.wall);
    if (ageMs >= this.#lifeMs) this.end('the lease was not renewed in time');
    return !this.ended.aborted;
  }

  /** Call this when a renewal is confirmed. `sentAt` is the moment before that renewal was sent. */
  extend(sentAt: Moment): void {
    if (!this.holds()) return;
    this.#since = sentAt;
    this.#alarm.set(sentAt.steady + this.#lifeMs);
  }

  end(reason: string): void {
    this.#alarm.set(Infinity);
    this.#end.abort(reason);
  }
}
