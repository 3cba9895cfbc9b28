/**
 * Items that are read again and again, each at its own times. Those that fall due together can share a job. An item is
 * in one job at most, so an older answer cannot replace a newer one, and a slow item delays no other.
 */
import { Alarm, type Clock } from '../lib/clock.js';
import { reportBug } from './context.js';

const AFTER_BUG_MS = 5000;

interface Entry {
  dueAt: number;
  running: boolean;
  /** For the end of the next job. */
  waiting?: (() => void)[];
}

export class Schedule<Item> {
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  readonly #run: (items: [Item, ...Item[]]) => Promise<void>;
  readonly #jobs: (due: Item[]) => readonly (readonly Item[])[];
  readonly #entries = new Map<Item, Entry>();

  /** `run` requests its items' next times. `jobs` says which items run together; without it, each runs alone. */
  constructor(
    clock: Clock,
    run: (items: [Item, ...Item[]]) => Promise<void>,
    jobs = (due: Item[]): readonly (readonly Item[])[] => due.map((item) => [item]),
  ) {
    this.#clock = clock;
    this.#run = run;
    this.#jobs = jobs;
    this.#alarm = new Alarm(clock, () => this.#startDue());
  }

  has(item: Item): boolean {
    return this.#entries.has(item);
  }

  add(item: Item, at = this.#clock.now()): void {
    this.#entries.set(item, { dueAt: Infinity, running: false });
    this.request(item, at);
  }

  /** Asks for a run no later than `at`, or after the one under way. Requests coalesce. */
  request(item: Item, at = this.#clock.now()): void {
    const entry = this.#entries.get(item);
    if (entry === undefined) return;
    entry.dueAt = Math.min(entry.dueAt, at);
    if (!entry.running) this.#alarm.advance(entry.dueAt);
  }

  /** Resolves at the end of a run that begins after this call, or when the item is deleted before that run. */
  runAgain(item: Item, at?: number): Promise<void> {
    const entry = this.#entries.get(item);
    if (entry === undefined) return Promise.resolve();
    this.request(item, at);
    return new Promise((resolve) => {
      entry.waiting ??= [];
      entry.waiting.push(resolve);
    });
  }

  delete(item: Item): void {
    for (const resolve of this.#entries.get(item)?.waiting ?? []) resolve();
    this.#entries.delete(item);
    if (this.#entries.size === 0) this.#alarm.set(Infinity);
  }

  #startDue(): void {
    const now = this.#clock.now();
    const due: Item[] = [];
    let nextAt = Infinity;
    this.#entries.forEach(({ dueAt, running }, item) => {
      if (running) return;
      if (dueAt <= now) due.push(item);
      else nextAt = Math.min(nextAt, dueAt);
    });
    this.#alarm.set(nextAt);
    for (const [first, ...others] of this.#jobs(due)) if (first !== undefined) void this.#start([first, ...others]);
  }

  async #start(items: [Item, ...Item[]]): Promise<void> {
    const entries = items.flatMap((item) => this.#entries.get(item) ?? []);
    const waiting = entries.flatMap((entry) => entry.waiting?.splice(0) ?? []);
    for (const entry of entries) {
      entry.running = true;
      entry.dueAt = Infinity;
    }
    let retryAt = Infinity;
    try {
      await this.#run(items);
    } catch (error) {
      reportBug(this.#clock, error);
      retryAt = this.#clock.now() + AFTER_BUG_MS;
    }
    for (const entry of entries) entry.running = false;
    for (const item of items) this.request(item, retryAt);
    for (const resolve of waiting) resolve();
  }
}
