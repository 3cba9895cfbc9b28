/**
 * Keeps one store in step with the history in memory, in the background. A failure is only reported, and what was
 * recorded meanwhile is written once the store works again. Nothing is written to a store that has not been read.
 */
import { backoffMs, type Clock, sleep } from '../../lib/clock.js';
import { type Log, messageOf } from '../../lib/log.js';
import { type Loop, loop } from '../../lib/schedule.js';
import { count } from '../../lib/words.js';
import type { Sample } from '../../model/history.js';
import { timestampOf } from '../../model/status.js';
import type { Events } from './events.js';
import { HEADER, parseLines, textOf } from './lines.js';
import { MAX_STORED_BYTES } from './retention.js';
import { queued, type Samples } from './samples.js';
import { type HistoryStore, StoreChanged } from './store.js';

/** How often old events are dropped, and how long a damaged line stays in status. */
const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
/** Traffic is stored this often, or with each heartbeat if that is sooner, unless the store's allowance is used up. */
const TRAFFIC_MS = 60_000;
/** A store is written anew once it holds twice what is needed, and this much more. */
const SPARE_BYTES = 1024 * 1024;
/** The samples take about this much at most, just after a store has been written anew. */
const SAMPLE_BYTES = 2 * 1024 * 1024;
/** Reading a full history takes seconds, just when a new leader must renew its lease and plan every upstream. */
const SLICE_MS = 20;
/**
 * A takeover often follows trouble with the election's store, so the first failed reads are not taken to mean that the
 * history is empty.
 */
const OPENING_TRIES = 5;

export interface Memory {
  readonly clock: Clock;
  readonly log: Log;
  readonly events: Events;
  readonly samples: Samples;
}

export class Keeper {
  /** Resolves when the store has been read, or when that is not worth waiting for any longer. */
  readonly opened: Promise<void>;
  #onOpened = (): void => {};
  readonly #store: HistoryStore;
  readonly #memory: Memory;
  readonly #bit: number;
  readonly #loop: Loop;
  #hasBeenRead = false;
  /** This is false again when someone else has written to the store. */
  #isLoaded = false;
  #mustReplace = false;
  #bytes = 0;
  #maxBytes = 0;
  #waiting: Sample[] = [];
  #aliveAt: number | undefined;
  /** When the next write is allowed, and when the heartbeat, the traffic and the expiry of old events are next due. */
  readonly #due = { write: 0, beat: 0, traffic: 0, expiry: 0 };
  #failure: { readonly message: string; readonly count: number } | undefined;
  #damage: { readonly message: string; readonly until: number } | undefined;

  constructor(store: HistoryStore, memory: Memory) {
    this.opened = new Promise((resolve) => {
      this.#onOpened = resolve;
    });
    this.#store = store;
    this.#memory = memory;
    this.#bit = store.isLocal ? 1 : 2;
    this.#loop = loop(memory.clock, () => this.#maintain());
  }

  /** When the controller before this one was last known to run. A store without a heartbeat cannot tell. */
  get aliveAt(): number | undefined {
    return this.#aliveAt;
  }

  get hasBeenRead(): boolean {
    return this.#hasBeenRead;
  }

  get isFailing(): boolean {
    return this.#failure !== undefined;
  }

  get error(): string | undefined {
    const damage = this.#damage && this.#memory.clock.now() < this.#damage.until ? this.#damage : undefined;
    return (this.#failure ?? damage)?.message;
  }

  get isBehind(): boolean {
    return !this.#isLoaded || this.#memory.events.entries.some(({ storedIn }) => !(storedIn & this.#bit));
  }

  onEvent(): void {
    this.#loop.request(this.#due.write);
  }

  onSample(sample: Sample): void {
    this.#waiting = queued(this.#waiting, sample);
    this.#loop.request(Math.max(this.#due.write, this.#due.traffic));
  }

  /** Resolves when the store has been read and has every event, or has failed. */
  flush(): Promise<void> {
    return this.#loop.runAgain();
  }

  /** Also writes what would otherwise wait, for the end of a term. */
  finish(): Promise<void> {
    this.#due.beat = this.#due.traffic = 0;
    return this.flush();
  }

  stop(): void {
    this.#loop.stop();
    this.#onOpened();
  }

  async #maintain(): Promise<number> {
    const { clock, log } = this.#memory;
    const { place } = this.#store;
    let verb = 'read';
    try {
      if (!this.#isLoaded) await this.#load();
      this.#onOpened();
      verb = 'write';
      await this.#save();
      if (this.#failure) log.info({ place }, 'history is stored again');
      this.#failure = undefined;
      return Math.min(this.#due.beat, this.#waiting.length > 0 ? this.#due.traffic : Infinity);
    } catch (error) {
      if (error instanceof StoreChanged) this.#isLoaded = false;
      const message = `cannot ${verb} ${place}: ${messageOf(error)}`;
      if (!this.#failure) log.error({ error: message }, 'history is kept in memory only');
      this.#failure = { message, count: (this.#failure?.count ?? 0) + 1 };
      if (this.#store.isLocal || this.#failure.count >= OPENING_TRIES) this.#onOpened();
      this.#due.write = clock.now() + backoffMs(clock, this.#failure.count, 1000, 30_000);
      return this.#due.write;
    }
  }

  async #load(): Promise<void> {
    const { clock, log, events, samples } = this.#memory;
    const { place, isLocal } = this.#store;
    const { lines, beat } = await this.#store.load();
    const found = await parseLines(inSlices(lines, clock));
    for await (const sample of inSlices(found.samples, clock)) samples.add(sample);
    events.merge(found.entries, this.#bit);
    const beatAt = Date.parse(beat ?? '');
    if (beatAt) this.#aliveAt = Math.max(beatAt, found.entries.at(-1)?.at ?? 0, found.samples.at(-1)?.to ?? 0);
    this.#bytes = found.bytes;
    this.#maxBytes = limitFor(Math.min(found.bytes, events.bytes + SAMPLE_BYTES));
    this.#mustReplace = isLocal || !found.hasHeader || found.damaged > 0;
    this.#isLoaded = this.#hasBeenRead = true;
    if (found.damaged === 0) return;
    const message = `passed over ${count(found.damaged, 'damaged line')} of ${place}`;
    this.#damage = { message, until: clock.now() + HOUR_MS };
    log.warn({ place, lines: found.damaged }, 'history has damaged lines, which are passed over');
  }

  async #save(): Promise<void> {
    const { clock, events } = this.#memory;
    const [store, due, now] = [this.#store, this.#due, clock.now()];
    if (now >= due.expiry) {
      due.expiry = now + HOUR_MS;
      if (events.expire(clock.wall()) && store.isLocal) this.#mustReplace = true;
    }
    const entries = events.entries.filter(({ storedIn }) => !(storedIn & this.#bit));
    const samples = now >= due.traffic ? this.#waiting.splice(0) : [];
    const traffic = textOf([], samples);
    if (samples.length > 0) {
      const allowedMs = (DAY_MS * traffic.length) / store.trafficBytesPerDay;
      due.traffic = now + Math.max(Math.min(TRAFFIC_MS, store.beatMs), allowedMs);
    }
    const text = textOf(entries, []) + traffic;
    if (text !== '' || this.#mustReplace) {
      due.write = now + store.restMs;
      await this.#write(text).catch((error: unknown) => {
        this.#waiting = [...samples, ...this.#waiting];
        throw error;
      });
      for (const entry of entries) entry.storedIn |= this.#bit;
    }
    if (now < due.beat) return;
    due.beat = now + store.beatMs;
    await store.beat(timestampOf(clock.wall()));
  }

  async #write(text: string): Promise<void> {
    const { events, samples } = this.#memory;
    const bytes = this.#bytes + Buffer.byteLength(text);
    if (!this.#mustReplace && bytes <= this.#maxBytes && (await this.#store.append(text))) {
      this.#bytes = bytes;
      return;
    }
    const entries = [...events.entries];
    const whole = HEADER + textOf(entries, samples.toStore());
    this.#waiting = [];
    await this.#store.replace(whole);
    for (const entry of entries) entry.storedIn |= this.#bit;
    this.#bytes = Buffer.byteLength(whole);
    this.#maxBytes = limitFor(this.#bytes);
    this.#mustReplace = false;
  }
}

/** Gives the items one by one, and lets other work run whenever they have taken up a slice of time. */
async function* inSlices<Item>(items: AsyncIterable<Item> | Iterable<Item>, clock: Clock): AsyncGenerator<Item> {
  let pauseAt = clock.now() + SLICE_MS;
  for await (const item of items) {
    yield item;
    if (clock.now() < pauseAt) continue;
    await sleep(clock, 0);
    pauseAt = clock.now() + SLICE_MS;
  }
}

function limitFor(neededBytes: number): number {
  return Math.min(MAX_STORED_BYTES, 2 * neededBytes + SPARE_BYTES);
}
