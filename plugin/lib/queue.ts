/**
 * A queue of names, never of documents (G1). A name runs once at a time, which is the per-upstream mutex. One that is
 * added while it runs, runs again afterwards, and one that is added twice runs once.
 */
import type { Clock } from './clock.js';
import { FairQueue } from './fair.js';

/** Enough for etcd to sync many writes at once. */
export const SLOTS = 48;
/** A run that takes longer gives up its slot, so that it delays no other (G11). It keeps its name. */
const SLOW_MS = 1000;

export class WorkQueue {
  readonly #clock: Clock;
  readonly #run: (name: string) => Promise<void>;
  readonly #waiting = new FairQueue<string>();
  readonly #running = new Set<string>();
  /** Those of `#running` that hold a slot. */
  readonly #slots = new Set<string>();

  /** `run` handles its own failures. */
  constructor(clock: Clock, run: (name: string) => Promise<void>) {
    this.#clock = clock;
    this.#run = run;
  }

  /** Whether a name waits for a slot, and not only for its own run to end. */
  get hasBacklog(): boolean {
    return this.#waiting.size > this.#running.size;
  }

  add(name: string, urgent = false): void {
    this.#waiting.add(name, { owner: name, urgent });
    this.#fill();
  }

  clear(): void {
    this.#waiting.clear();
  }

  #fill(): void {
    while (this.#slots.size < SLOTS) {
      const name = this.#waiting.take(({ owner }) => !this.#running.has(owner));
      if (name === undefined) return;
      void this.#start(name);
    }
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
