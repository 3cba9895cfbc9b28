/** The keys of one credentials entry in one region: renewed ahead of time, and never used once expired or refused. */
import type { Clock } from '../../lib/clock.js';
import type { Keys } from './sdk.js';

const RENEW_AHEAD_MS = 5 * 60_000;
/** How often keys without an expiry are loaded again, since they may come from a file that someone rotates. */
const REREAD_MS = 5 * 60_000;
const RETRY_MS = 15_000;
const EXPIRY_MARGIN_MS = 10_000;

export class Identity {
  readonly #clock: Clock;
  readonly #load: () => Promise<Keys>;
  /** AWS sets the expiry, so both times here are by the wall clock, which also runs while the host is suspended. */
  #held: { readonly keys: Keys; readonly renewFrom: number; readonly usableUntil: number } | undefined;
  #rereadAt = 0;
  #retryAt = 0;
  #renewal: Promise<Keys> | undefined;

  /** `load` must have a deadline. */
  constructor(clock: Clock, load: () => Promise<Keys>) {
    this.#clock = clock;
    this.#load = load;
  }

  async keys(): Promise<Keys> {
    const now = this.#clock.now();
    const wall = this.#clock.wall();
    const held = this.#held;
    if (held === undefined || wall >= held.usableUntil) return this.#renew();
    if ((wall >= held.renewFrom || now >= this.#rereadAt) && now >= this.#retryAt) {
      this.#retryAt = now + RETRY_MS;
      // Nobody waits for this. If it goes on failing, the caller who finds the keys expired gets the error.
      this.#renew().catch(() => {});
    }
    return held.keys;
  }

  /** Call this when AWS has refused these keys. */
  forget(keys: Keys): void {
    if (this.#held?.keys === keys) this.#held = undefined;
  }

  /**
   * Call this when AWS has denied an action. It gives the same answer for a revoked session, so the keys are loaded
   * again soon.
   */
  doubt(): void {
    this.#rereadAt = Math.min(this.#rereadAt, this.#clock.now() + RETRY_MS);
  }

  #renew(): Promise<Keys> {
    this.#renewal ??= this.#load()
      .then((keys) => {
        const expiry = keys.expiration?.getTime() ?? Infinity;
        const aheadMs = Math.min(RENEW_AHEAD_MS, (expiry - this.#clock.wall()) / 2);
        this.#held = { keys, renewFrom: expiry - aheadMs, usableUntil: expiry - EXPIRY_MARGIN_MS };
        this.#rereadAt = keys.expiration ? Infinity : this.#clock.now() + REREAD_MS;
        return keys;
      })
      .finally(() => {
        this.#renewal = undefined;
      });
    return this.#renewal;
  }
}
