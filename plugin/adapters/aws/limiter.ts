/** Token buckets that keep us to a part of AWS's rate limit, which an account shares among all its tools. */
import type { Clock } from '../../lib/clock.js';

/** AWS's own bucket for DescribeInstances, in each account and region. */
const BURST = 100;
const PER_SECOND = 20;

export class Limiter {
  readonly #clock: Clock;
  /** When each bucket will be full again. Every token given out moves that later by the time that one takes to refill. */
  readonly #fullAt = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Takes the bucket's next token and says how long to wait for it; or takes none, if that would be too long. */
  reserve(bucket: string, share: number, longestMs: number): number | undefined {
    const now = this.#clock.now();
    const refillMs = 1000 / (PER_SECOND * share);
    const owedMs = Math.max(0, (this.#fullAt.get(bucket) ?? now) - now) + refillMs;
    const waitMs = Math.max(0, owedMs - Math.max(1, BURST * share) * refillMs);
    if (waitMs > longestMs) return undefined;
    this.#fullAt.set(bucket, now + owedMs);
    return waitMs;
  }
}
