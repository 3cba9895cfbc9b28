/** The clock of every test: it moves only when told to. Timers due at the same time run in the order they were set. */
import { setImmediate } from 'node:timers/promises';
import type { Cancel, Clock } from '../../plugin/lib/clock.js';

interface Timer {
  readonly at: number;
  readonly order: number;
  /** `undefined` once it has run or been cancelled. */
  action: (() => void) | undefined;
}

export class TestClock implements Clock {
  /** How many timers have run, and how many wait. */
  steps = 0;
  pending = 0;
  /** The steady clock starts at 0, as a process's does, so code that takes it for a date fails. */
  #now = 0;
  #wallOffset = Date.UTC(2026, 0, 1);
  readonly #heap: Timer[] = [];
  #order = 0;

  now(): number {
    return this.#now;
  }

  wall(): number {
    return this.#now + this.#wallOffset;
  }

  random(): number {
    return 0;
  }

  after(delayMs: number, action: () => void): Cancel {
    const timer: Timer = { at: this.#now + Math.max(0, Math.ceil(delayMs)), order: this.#order++, action };
    const heap = this.#heap;
    let index = heap.length;
    for (; index > 0 && isBefore(timer, heap[(index - 1) >> 1]); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1];
    }
    heap[index] = timer;
    this.pending += 1;
    return () => void this.#take(timer);
  }

  /** Runs the next timer, or moves to the steady time `limit` and gives `false` if none is due by then. */
  step(limit: number): boolean {
    while (this.#heap.length > 0 && this.#heap[0].at <= limit) {
      const timer = this.#pop();
      const action = this.#take(timer);
      if (action === undefined) continue;
      this.#now = Math.max(this.#now, timer.at);
      this.steps += 1;
      action();
      return true;
    }
    this.#now = Math.max(this.#now, limit);
    return false;
  }

  /** Runs the timers that fall due on the way. No promise settles meanwhile. */
  advance(ms: number): void {
    const end = this.#now + ms;
    while (this.step(end));
  }

  /** The same, but promises settle between one timer and the next. */
  async run(ms: number): Promise<void> {
    const end = this.#now + ms;
    do await setImmediate();
    while (this.step(end));
  }

  /** As when the process is paused: time passes, and no timer has run yet. */
  jump(ms: number): void {
    this.#now += ms;
  }

  /** As when the host's clock is corrected, either way. The steady clock and the timers take no notice. */
  stepWall(ms: number): void {
    this.#wallOffset += ms;
  }

  #take(timer: Timer): Timer['action'] {
    const { action } = timer;
    if (action) this.pending -= 1;
    timer.action = undefined;
    return action;
  }

  #pop(): Timer {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop() as Timer;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child += 1;
      if (isBefore(last, heap[child])) break;
      heap[index] = heap[child];
      index = child;
    }
    if (heap.length > 0) heap[index] = last;
    return first;
  }
}

function isBefore(a: Timer, b: Timer): boolean {
  return a.at < b.at || (a.at === b.at && a.order < b.order);
}
