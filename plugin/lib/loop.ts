import { Alarm, backoffMs, type Clock } from './clock.js';

/** Runs one task again and again, never twice at once, so that an older result cannot replace a newer one. */
export class Loop {
  readonly #clock: Clock;
  readonly #task: () => Promise<number>;
  readonly #alarm: Alarm;
  #state: 'idle' | 'running' | 'stopped' = 'idle';
  /** The earliest time asked for while the task was running. */
  #requestedAt = Infinity;
  #waiting: (() => void)[] = [];
  #crashes = 0;

  /** `task` gives the time of its next run. If it throws, the clock's guard hears of it, and it is run again. */
  constructor(clock: Clock, task: () => Promise<number>) {
    this.#clock = clock;
    this.#task = task;
    this.#alarm = new Alarm(clock, () => this.#run());
  }

  /** Asks for a run no later than `at`. Requests coalesce. */
  request(at = this.#clock.now()): void {
    if (this.#state === 'idle') this.#alarm.advance(at);
    else this.#requestedAt = Math.min(this.#requestedAt, at);
  }

  /** Resolves at the end of a run that began after this call, or when the loop stops. */
  runAgain(): Promise<void> {
    if (this.#state === 'stopped') return Promise.resolve();
    this.request();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  stop(): void {
    this.#state = 'stopped';
    this.#alarm.set(Infinity);
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  async #run(): Promise<void> {
    this.#state = 'running';
    this.#requestedAt = Infinity;
    const waiting = this.#waiting.splice(0);
    let nextAt: number;
    try {
      nextAt = await this.#task();
      this.#crashes = 0;
    } catch (error) {
      this.#requestedAt = Infinity;
      this.#rest(this.#clock.now() + backoffMs(this.#clock, ++this.#crashes, 1000, 30_000));
      throw error;
    } finally {
      for (const resolve of waiting) resolve();
    }
    this.#rest(nextAt);
  }

  #rest(nextAt: number): void {
    if (this.#state !== 'running') return;
    this.#state = 'idle';
    this.#alarm.set(Math.min(nextAt, this.#requestedAt));
  }
}
