/**
 * A queue of names, never of documents (G1). A name runs once at a time, which is the per-upstream mutex. One that is
 * added while it runs, runs again afterwards, and one that is added twice runs once.
 */
import type { Clock } from './clock.js';

/** This many names run at once, which lets etcd sync many writes to disk together. */
export const SLOTS = 48;
/** A run that takes longer gives up its slot, so that it delays no other (G11). Its name stays locked. */
const SLOW_MS = 1000;

/** A free slot goes to the first of these that has a name waiting. */
const PRIORITIES = ['urgent', 'routine', 'background'] as const;
export type Priority = (typeof PRIORITIES)[number];

export class WorkQueue {
  readonly #clock: Clock;
  readonly #run: (name: string) => Promise<void>;
  /** A name is in at most one of these sets, and each set is in the order of arrival. */
  readonly #waiting: Record<Priority, Set<string>> = { urgent: new Set(), routine: new Set(), background: new Set() };
  readonly #running = new Set<string>();
  /** Those of `#running` that hold a slot. */
  readonly #slots = new Set<string>();

  /** `run` handles its own failures. */
  constructor(clock: Clock, run: (name: string) => Promise<void>) {
    this.#clock = clock;
    this.#run = run;
  }

  /** Whether a name waits for a slot, and not only for its own run to end. Background work does not count. */
  get hasBacklog(): boolean {
    return this.#next(['urgent', 'routine']) !== undefined;
  }

  /** A name that is already waiting keeps its place, unless its priority has changed. */
  add(name: string, priority: Priority = 'routine'): void {
    if (!this.#waiting[priority].has(name)) this.#withdraw(name);
    this.#waiting[priority].add(name);
    this.#fill();
  }

  clear(): void {
    for (const priority of PRIORITIES) this.#waiting[priority].clear();
  }

  #fill(): void {
    while (this.#slots.size < SLOTS) {
      const name = this.#next(PRIORITIES);
      if (name === undefined) return;
      this.#withdraw(name);
      void this.#start(name);
    }
  }

  #next(priorities: readonly Priority[]): string | undefined {
    for (const priority of priorities) {
      for (const name of this.#waiting[priority]) if (!this.#running.has(name)) return name;
    }
    return undefined;
  }

  #withdraw(name: string): void {
    for (const priority of PRIORITIES) this.#waiting[priority].delete(name);
  }

  async #start(name: string): Promise<void> {
    this.#running.add(name);
    this.#slots.add(name);
    const freeSlot = (): void => {
      this.#slots.delete(name);
      this.#fill();
    };
    const cancel = this.#clock.after(SLOW_MS, freeSlot);
    await this.#run(name);
    cancel();
    this.#running.delete(name);
    freeSlot();
  }
}
