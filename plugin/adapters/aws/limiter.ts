/**
 * Token buckets that keep us to a part of AWS's rate limits, which an account shares among all its tools. A call
 * that finds no token waits for its turn (G11): urgent ones first, and within each kind one owner after another.
 */
import { Alarm, type Clock } from '../../lib/clock.js';
import { getOrInsert } from '../../lib/collections.js';
import { FairQueue, type Turn } from '../../lib/fair.js';
import { CloudError } from '../../model/cloud.js';

/** AWS's own bucket for DescribeInstances. Auto Scaling does not publish the size of its own. */
const BURST = 100;
const PER_SECOND = 20;
/** The part of a bucket that routine calls leave, so that an urgent one seldom waits at all. */
const RESERVE = 0.2;
/** After this many urgent calls from the queue a routine one goes, or many drains would stop all other reads. */
const MAX_URGENT_RUN = 19;
export const MAX_WAITING = 10_000;

export class Limiter {
  readonly #clock: Clock;
  readonly #share: () => number;
  readonly #buckets = new Map<string, Bucket>();

  /** `share` gives our part of each limit, in (0, 1]. */
  constructor(clock: Clock, share: () => number) {
    this.#clock = clock;
    this.#share = share;
  }

  /** Takes a token. Gives `undefined` if that needed no wait, and else a promise for when it is taken. */
  take(bucket: string, turn: Turn): Promise<void> | undefined {
    return getOrInsert(this.#buckets, bucket, () => new Bucket(this.#clock, this.#share)).take(turn);
  }

  /** Ends every wait at once, and leaves no timer. */
  release(): void {
    for (const bucket of this.#buckets.values()) bucket.release();
    this.#buckets.clear();
  }
}

class Bucket {
  readonly #clock: Clock;
  readonly #share: () => number;
  readonly #alarm: Alarm;
  readonly #urgent = new FairQueue<() => void>();
  readonly #routine = new FairQueue<() => void>();
  /**
   * When the bucket will be full again. Each token that is given out moves this later by the time that one takes to
   * refill.
   */
  #fullAt = -Infinity;
  /** How many urgent calls in a row have left the queue while a routine one waited. */
  #urgentRun = 0;

  constructor(clock: Clock, share: () => number) {
    this.#clock = clock;
    this.#share = share;
    this.#alarm = new Alarm(clock, () => this.#serve());
  }

  take(turn: Turn): Promise<void> | undefined {
    const queue = turn.urgent ? this.#urgent : this.#routine;
    if (queue.size + this.#urgent.size === 0 && this.#tokenAt(turn.urgent) <= this.#clock.now()) {
      this.#spend();
      return undefined;
    }
    if (queue.size >= MAX_WAITING) {
      const message = `${MAX_WAITING} calls wait for our own rate limit: raise aws.rate_share or refresh_interval`;
      throw new CloudError('Throttled', message);
    }
    return new Promise((resolve) => {
      queue.add(resolve, turn);
      this.#serve();
    });
  }

  release(): void {
    this.#alarm.set(Infinity);
    for (const queue of [this.#urgent, this.#routine]) while (queue.size > 0) queue.take()?.();
  }

  #serve(): void {
    while (this.#urgent.size + this.#routine.size > 0) {
      const at = this.#tokenAt(this.#urgent.size > 0);
      if (at > this.#clock.now()) {
        this.#alarm.set(at);
        return;
      }
      const urgent = this.#urgent.size > 0 && this.#urgentRun < MAX_URGENT_RUN;
      this.#urgentRun = urgent && this.#routine.size > 0 ? this.#urgentRun + 1 : 0;
      this.#spend();
      (urgent ? this.#urgent : this.#routine).take()?.();
    }
  }

  #tokenAt(mayUseReserve: boolean): number {
    const size = BURST * this.#share() * (mayUseReserve ? 1 : 1 - RESERVE);
    return this.#fullAt - Math.max(0, size - 1) * this.#refillMs();
  }

  #spend(): void {
    this.#fullAt = Math.max(this.#fullAt, this.#clock.now()) + this.#refillMs();
  }

  #refillMs(): number {
    return 1000 / (PER_SECOND * this.#share());
  }
}
