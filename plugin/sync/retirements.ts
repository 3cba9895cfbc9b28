/** Instances that AWS has said are going away. They stay out while a listing may still call them `running`. */
import { LRUCache } from 'lru-cache';
import type { Clock } from '../lib/clock.js';
import type { Retirement } from '../model/evidence.js';

const MAX_REMEMBERED = 100_000;
const LASTS_MS: Record<Retirement['cause'], number> = {
  spot: 15 * 60_000,
  // A lifecycle hook can hold an instance for 48 hours.
  terminate: 49 * 3_600_000,
  'warm-pool': 5 * 60_000,
};

export class Retirements {
  readonly #clock: Clock;
  readonly #known = new LRUCache<string, Retirement & { readonly until: number }>({
    maxSize: MAX_REMEMBERED,
    sizeCalculation: () => 1,
  });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get(instanceId: string): Retirement | undefined {
    const known = this.#known.peek(instanceId);
    return known && this.#clock.now() < known.until ? known : undefined;
  }

  /** Tells whether this was news. It lasts from `heardAt`, since a message may have waited in the queue. */
  add(instanceId: string, retirement: Retirement, heardAt: number): boolean {
    const known = this.#known.peek(instanceId);
    if (known?.cause === 'terminate') return false;
    if (known && retirement.cause !== 'terminate' && known.announcedAt >= retirement.announcedAt) return false;
    this.#known.set(instanceId, { ...retirement, until: heardAt + LASTS_MS[retirement.cause] });
    return true;
  }

  /** Those that an earlier process stored. They last from when they were announced. */
  recall(stored: ReadonlyMap<string, Retirement>): void {
    for (const [instanceId, retirement] of stored) this.add(instanceId, retirement, retirement.announcedAt);
  }

  /** The instance has left its warm pool. This is remembered, so that a repeat of the older message is no news. */
  reinstate(instanceId: string, announcedAt: number): void {
    const known = this.#known.peek(instanceId);
    if (known && (known.cause !== 'warm-pool' || known.announcedAt > announcedAt)) return;
    this.#known.set(instanceId, { cause: 'warm-pool', announcedAt, until: 0 });
  }
}
