/** Which gateways report, and when each of their workers is to report next. */
import { type Clock, wallTime } from '../lib/clock.js';
import { compareText, groupBy } from '../lib/collections.js';
import type { Report } from '../model/report.js';
import { type ReportingGateway, timestampOf } from '../model/status.js';

const MAX_WORKERS = 10_000;
/** An idle worker reports every 5 s. A worker is silent once it is this late, which allows for one lost report. */
const SILENT_MS = 12_000;
/** A silent gateway stays on the list for this long, since it may still be serving requests that nobody counts. */
const FORGET_MS = 300_000;
/** Workers report this long before the controller's second ends, so that all their counts are of the same second. */
const LEAD_MS = 150;
/** The work that we take on each second, in rows, and what a report and an upstream cost beside their rows. */
const ROWS_PER_SECOND = 50_000;
const ROWS_PER_REPORT = 300;
const ROWS_PER_UPSTREAM = 2;
const MAX_INTERVAL_S = 30;

interface Worker {
  readonly gateway: string;
  readonly zone: string | undefined;
  readonly reportedAt: number;
  readonly silentAt: number;
  /** What its last report cost. */
  readonly rows: number;
}

export class Reporters {
  readonly #clock: Clock;
  readonly #workers = new Map<string, Worker>();
  /** The cost of the latest reports of all workers that are not silent. */
  #rows = 0;
  #since = 0;
  #silentAt = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isEmpty(): boolean {
    return this.#workers.size === 0;
  }

  /** Since when reports have come without a break. `undefined` while none come. */
  get since(): number | undefined {
    return this.#clock.now() < this.#silentAt ? this.#since : undefined;
  }

  /** Gives the wait until the worker's next report, or `undefined` if there is no room for another worker. */
  take({ gateway, worker, zone, traffic }: Report): number | undefined {
    const key = `${gateway} ${worker}`;
    const before = this.#workers.get(key);
    if (before === undefined && this.#workers.size >= MAX_WORKERS) return undefined;
    const now = this.#clock.now();
    const rows = traffic.reduce((sum, { nodes }) => sum + ROWS_PER_UPSTREAM + nodes.length, ROWS_PER_REPORT);
    this.#rows += rows - (before && now < before.silentAt ? before.rows : 0);
    const seconds = Math.min(MAX_INTERVAL_S, Math.max(1, this.#rows / ROWS_PER_SECOND));
    // Rounding by chance keeps the mean, and spreads the workers over the seconds of a long interval.
    const dueAt = (Math.round((now + LEAD_MS) / 1000) + Math.floor(seconds + this.#clock.random())) * 1000 - LEAD_MS;
    this.#workers.set(key, { gateway, zone, reportedAt: now, silentAt: dueAt + SILENT_MS, rows });
    this.#since = this.since ?? now;
    this.#silentAt = Math.max(this.#silentAt, dueAt + SILENT_MS);
    return Math.round(dueAt - now);
  }

  /** Forgets workers that have long been silent. It must be called every second. */
  sweep(): void {
    const now = this.#clock.now();
    this.#rows = 0;
    for (const [key, { silentAt, rows }] of this.#workers) {
      if (now < silentAt) this.#rows += rows;
      else if (now >= silentAt + FORGET_MS) this.#workers.delete(key);
    }
  }

  gateways(): ReportingGateway[] {
    const now = this.#clock.now();
    const gateways = [...groupBy(this.#workers.values(), ({ gateway }) => gateway)].map(([id, workers]) => {
      const latest = workers.reduce((a, b) => (b.reportedAt > a.reportedAt ? b : a));
      return {
        id,
        zone: latest.zone ?? null,
        workers: workers.filter(({ silentAt }) => now < silentAt).length,
        reported_at: timestampOf(wallTime(this.#clock, latest.reportedAt) ?? 0),
      };
    });
    return gateways.sort((a, b) => compareText(a.id, b.id));
  }
}
