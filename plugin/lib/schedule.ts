/**
 * The one timer loop. It runs a task for each of its items, again and again, at the times that are requested. Items
 * that are due together can share a run. An item is never in two runs at once, so an older answer cannot replace a
 * newer one, and a slow item does not delay the others.
 */
import { Alarm, type Clock } from './clock.js';
import { getOrInsert } from './collections.js';
import { reportBug } from './guard.js';

/** A task that threw has not requested its next run, so it gets one after this long. */
const AFTER_BUG_MS = 5000;

interface Entry {
  dueAt: number;
  running: boolean;
  /** Callers of `runAgain` who wait for the end of the next run. */
  waiting?: (() => void)[];
}

export class Schedule<Item> {
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  readonly #run: (items: [Item, ...Item[]]) => Promise<void>;
  readonly #jobs: (due: Item[]) => readonly (readonly Item[])[];
  readonly #entries = new Map<Item, Entry>();
  /**
   * The items that are not running, by when they are due. Thousands of items share a few times, so this is quick to
   * search.
   */
  readonly #byTime = new Map<number, Set<Item>>();

  /**
   * `run` must request the next run of its items. `jobs` groups the items that run together; by default each runs
   * alone.
   */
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
    this.#unlist(item);
    this.#entries.set(item, { dueAt: Infinity, running: false });
    this.request(item, at);
  }

  /** Asks for a run no later than `at`, or as soon as the current run ends. Several requests lead to one run. */
  request(item: Item, at = this.#clock.now()): void {
    const entry = this.#entries.get(item);
    if (entry === undefined) return;
    if (at < entry.dueAt) this.#unlist(item);
    entry.dueAt = Math.min(entry.dueAt, at);
    if (entry.running || entry.dueAt === Infinity) return;
    getOrInsert(this.#byTime, entry.dueAt, () => new Set()).add(item);
    this.#alarm.advance(entry.dueAt);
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
    this.#unlist(item);
    this.#entries.delete(item);
    if (this.#entries.size === 0) this.#alarm.set(Infinity);
  }

  #unlist(item: Item): void {
    const dueAt = this.#entries.get(item)?.dueAt ?? Infinity;
    const items = this.#byTime.get(dueAt);
    if (items?.delete(item) && items.size === 0) this.#byTime.delete(dueAt);
  }

  #startDue(): void {
    const now = this.#clock.now();
    const due: Item[] = [];
    let nextAt = Infinity;
    for (const [dueAt, items] of this.#byTime) {
      if (dueAt > now) nextAt = Math.min(nextAt, dueAt);
      else for (const item of items) due.push(item);
    }
    this.#alarm.set(nextAt);
    for (const [first, ...others] of this.#jobs(due)) if (first !== undefined) void this.#start([first, ...others]);
  }

  async #start(items: [Item, ...Item[]]): Promise<void> {
    const entries: Entry[] = [];
    const waiting: (() => void)[] = [];
    for (const item of items) {
      const entry = this.#entries.get(item);
      if (entry === undefined) continue;
      this.#unlist(item);
      entries.push(entry);
      if (entry.waiting) waiting.push(...entry.waiting.splice(0));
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

/** A schedule for a single task, which returns the time of its next run. It does not run until it is asked to. */
export function loop(clock: Clock, task: () => Promise<number>) {
  const schedule: Schedule<typeof task> = new Schedule(clock, async () => schedule.request(task, await task()));
  schedule.add(task, Infinity);
  return {
    request: (at?: number): void => schedule.request(task, at),
    runAgain: (): Promise<void> => schedule.runAgain(task),
    stop: (): void => schedule.delete(task),
  };
}

export type Loop = ReturnType<typeof loop>;
