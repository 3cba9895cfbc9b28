import { setImmediate } from 'node:timers/promises';

/** A clock that moves only when told to. Promises settle between one timer and the next. */
export class VirtualClock {
  #now = Date.UTC(2026, 0, 1);
  /** Soonest first, and in the order that they were set. */
  #timers = [];

  get pending() {
    return this.#timers.length;
  }

  now() {
    return this.#now;
  }

  wall() {
    return this.#now;
  }

  random() {
    return 0;
  }

  after(delayMs, action) {
    const timer = { at: this.#now + Math.max(0, delayMs), action };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      this.#timers = this.#timers.filter((other) => other !== timer);
    };
  }

  async run(ms) {
    const end = this.#now + ms;
    await setImmediate();
    while (this.#timers[0]?.at <= end) {
      const { at, action } = this.#timers.shift();
      this.#now = at;
      action();
      await setImmediate();
    }
    this.#now = end;
  }
}
