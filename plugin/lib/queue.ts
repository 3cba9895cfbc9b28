/**
 * A queue of names, never of documents (G1). A name runs once at a time, which is the per-upstream mutex. One that is
 * added while it runs, runs again afterwards, and one that is added twice runs once.
 */
import type { Clock } from './clock.js';

const SLOTS = 16;
/** A run that takes longer gives up its slot, so that it delays no other (G11). It keeps its name. */
const SLOW_MS = 1000;

export class WorkQueue {
  readonly #clock: Clock;
  readonly #run: (name: string) => Promise<void>;
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  /** Those of `#running` that hold a slot. */
  readonly #slots = new Set<string>();

  /** `run` handles its own failures. */
  constructor(clock: Clock, run: (name: string) => Promise<void>) {
    this.#clock = clock;
    this.#run = run;
  }

  add(name: string): void {
    this.#waiting.add(name);
    this.#fill();
  }

  clear(): void {
    this.#waiting.clear();
  }

  #fill(): void {
    for (const name of this.#waiting) {
      if (this.#slots.size >= SLOTS) return;
      if (!this.#running.has(name)) void this.#start(name);
    }
  }

  async #start(name: string): Promise<void> {
    this.#waiting.delete(name);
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
