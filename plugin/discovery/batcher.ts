/**
 * Turns questions about single instances into a few calls. Ids that are asked about while a call is under way share the
 * next call, and their owners take turns to fill it. Calls that turn out to be about other people's instances slow the
 * next ones down.
 */

import { Alarm, type Clock } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { FairQueue } from '../lib/fair.js';
import { reportBug } from '../lib/guard.js';
import { SLOW_CALL_MS } from '../model/delays.js';

const MAX_CALLS_OUT = 4;
/** After this many wasted calls at once, further ones are spaced out. */
const WASTE_BURST = 4;

export interface Reply<Answer> {
  readonly answers: ReadonlyMap<string, Answer>;
  /** How many of the calls found nothing of ours. */
  readonly wasted: number;
}

export class Batcher<Answer> {
  readonly #clock: Clock;
  readonly #size: number;
  readonly #send: (ids: string[]) => Promise<Reply<Answer>>;
  readonly #alarm: Alarm;
  readonly #queue = new FairQueue<string>();
  readonly #waiting = new Map<string, ((answer: Answer | undefined) => void)[]>();
  #dueAt = Infinity;
  #out = 0;
  #sentAt = -Infinity;
  #wastePaidAt = -Infinity;
  #stopped = false;

  constructor(clock: Clock, size: number, send: (ids: string[]) => Promise<Reply<Answer>>) {
    this.#clock = clock;
    this.#size = size;
    this.#send = send;
    this.#alarm = new Alarm(clock, () => void this.#sendNext());
  }

  /**
   * Gives the answer of a call that starts from now on, or `undefined` if that call fails. The id may wait for up to
   * `patienceMs` in order to share a call.
   */
  ask(id: string, owner: string, patienceMs = 0): Promise<Answer | undefined> {
    if (this.#stopped) return Promise.resolve(undefined);
    this.#queue.add(id, { owner, urgent: patienceMs === 0 });
    this.#dueAt = Math.min(this.#dueAt, this.#clock.now() + patienceMs);
    this.#setAlarm();
    return new Promise((resolve) => getOrInsert(this.#waiting, id, () => []).push(resolve));
  }

  stop(): void {
    this.#stopped = true;
    this.#dueAt = Infinity;
    this.#setAlarm();
    for (const resolve of [...this.#waiting.values()].flat()) resolve(undefined);
  }

  #setAlarm(): void {
    const freeAt = this.#out === 0 ? -Infinity : this.#out < MAX_CALLS_OUT ? this.#sentAt + SLOW_CALL_MS : Infinity;
    this.#alarm.set(Math.max(this.#dueAt, freeAt, this.#wastePaidAt - WASTE_BURST * SLOW_CALL_MS));
  }

  async #sendNext(): Promise<void> {
    const batch = new Map<string, ((answer: Answer | undefined) => void)[]>();
    while (batch.size < this.#size) {
      const id = this.#queue.take();
      if (id === undefined) break;
      batch.set(id, this.#waiting.get(id) ?? []);
      this.#waiting.delete(id);
    }
    if (this.#queue.size === 0) this.#dueAt = Infinity;
    this.#out += 1;
    this.#sentAt = this.#clock.now();
    this.#setAlarm();
    const reply = await this.#send([...batch.keys()]).catch((error: unknown) => reportBug(this.#clock, error));
    this.#out -= 1;
    if (reply?.wasted) this.#wastePaidAt = Math.max(this.#wastePaidAt, this.#clock.now()) + reply.wasted * SLOW_CALL_MS;
    this.#setAlarm();
    for (const [id, waiting] of batch) for (const resolve of waiting) resolve(reply?.answers.get(id));
  }
}
