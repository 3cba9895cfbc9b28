/** The last minute's tries, errors and response times, in a fixed amount of memory. */
import { BUCKETS, BUCKETS_PER_DOUBLING, FIRST_TIME, type Row } from '../model/report.js';
import type { TrafficFigures } from '../model/status.js';

/** The minute moves on in steps, so it is between 50 and 60 seconds long. */
export const SLOT_SECONDS = 10;
const SLOTS = 6;
/** A slot has the tries in each bucket, and then the errors. */
const WIDTH = BUCKETS + 1;

export const slotOf = (second: number): number => Math.floor(second / SLOT_SECONDS);

export class Window {
  #counts: Uint32Array | undefined;
  /** The latest slot that has any tries. */
  #slot = -Infinity;

  add(row: Row, second: number): void {
    this.#counts ??= new Uint32Array(SLOTS * WIDTH);
    const counts = this.#counts;
    const slot = slotOf(second);
    for (let stale = Math.max(this.#slot + 1, slot - SLOTS + 1, 0); stale <= slot; stale++) {
      counts.fill(0, (stale % SLOTS) * WIDTH, ((stale % SLOTS) + 1) * WIDTH);
    }
    this.#slot = slot;
    const start = (slot % SLOTS) * WIDTH;
    for (let at = FIRST_TIME; at < row.length; at += 2) {
      const place = start + Number(row[at]);
      counts[place] = (counts[place] ?? 0) + Number(row[at + 1]);
    }
    counts[start + BUCKETS] = (counts[start + BUCKETS] ?? 0) + row[1];
  }

  isEmptyAt(second: number): boolean {
    return this.#slot <= slotOf(second) - SLOTS;
  }

  /**
   * Gives the figures of several windows together, in the minute that ends at the second `to` and begins no earlier
   * than `from`.
   */
  static figures(windows: Iterable<Window>, from: number, to: number): TrafficFigures {
    const start = Math.max(from, (slotOf(to) - SLOTS + 1) * SLOT_SECONDS);
    const sum = Window.#sum(windows, start);
    const tries = triesIn(sum);
    return {
      requests_per_second: rounded(tries / Math.max(1, to - start)),
      error_ratio: tries === 0 ? null : rounded((sum[BUCKETS] ?? 0) / tries),
      p50_ms: percentileOf(sum, 0.5),
      p99_ms: percentileOf(sum, 0.99),
    };
  }

  /** The tries, errors, p50 and p99 of several windows together, in the one slot that has `second`. */
  static slot(windows: Iterable<Window>, second: number): [number, number, number, number] {
    const sum = Window.#sum(windows, second, second);
    return [triesIn(sum), sum[BUCKETS] ?? 0, percentileOf(sum, 0.5) ?? 0, percentileOf(sum, 0.99) ?? 0];
  }

  /** The bucket that has the 90th percentile of the minute that ends at `second`, if there were tries. */
  p90BucketAt(second: number): number | undefined {
    return bucketOf(Window.#sum([this], (slotOf(second) - SLOTS + 1) * SLOT_SECONDS), 0.9);
  }

  static #sum(windows: Iterable<Window>, start: number, end = Infinity): number[] {
    const sum = new Array<number>(WIDTH).fill(0);
    for (const window of windows) {
      const counts = window.#counts;
      const last = Math.min(window.#slot, slotOf(end));
      for (let slot = Math.max(0, slotOf(start), window.#slot - SLOTS + 1); counts && slot <= last; slot++) {
        for (let at = 0; at < WIDTH; at++) sum[at] = (sum[at] ?? 0) + (counts[(slot % SLOTS) * WIDTH + at] ?? 0);
      }
    }
    return sum;
  }
}

export function rounded(value: number): number {
  return Number(value.toPrecision(4));
}

function triesIn(sum: readonly number[]): number {
  return sum.reduce((tries, count, at) => (at < BUCKETS ? tries + count : tries), 0);
}

/** The upper bound of its bucket, which is at most 19% over the true time. */
function percentileOf(sum: readonly number[], part: number): number | null {
  const bucket = bucketOf(sum, part);
  return bucket === undefined ? null : rounded(2 ** (bucket / BUCKETS_PER_DOUBLING));
}

function bucketOf(sum: readonly number[], part: number): number | undefined {
  let left = part * triesIn(sum);
  if (left === 0) return undefined;
  return sum.findIndex((count) => {
    left -= count;
    return left <= 0;
  });
}
