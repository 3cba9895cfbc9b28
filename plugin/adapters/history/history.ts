/**
 * The history: kept in memory, and copied to a file in the background. Recording never waits for the disk, and a
 * failure of the disk is only reported. What was recorded meanwhile is written once the disk works again.
 */
import { join } from 'node:path';
import { backoffMs, type Clock, sleep } from '../../lib/clock.js';
import { type Log, messageOf } from '../../lib/log.js';
import { type Loop, loop } from '../../lib/schedule.js';
import { count } from '../../lib/words.js';
import type { Recorder } from '../../model/events.js';
import type { HistoryEvent, HistoryQuery, HistoryReader } from '../../model/history.js';
import { appendEntries, MAX_FILE_BYTES, readEntries, writeEntries } from './file.js';
import { bytesOf, type Entry, entryOf, MAX_AGE_MS, MAX_BYTES, retain } from './retention.js';

/** How often old events are dropped, and how long a damaged line stays in status. */
const HOUR_MS = 3_600_000;
/** A disk that hangs must not hold up a stop. */
const CLOSE_TIMEOUT_MS = 2000;

export class History implements HistoryReader {
  readonly #path: string | undefined;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #saver: Loop;
  /** In the order of recording. */
  #entries: Entry[] = [];
  #bytes = 0;
  #serial = 0;
  #loaded = false;
  /** The last event in the file, and the file's size. It is `undefined` when the file must be rewritten. */
  #saved: { readonly serial: number; readonly bytes: number } | undefined;
  #expireAt = 0;
  #failure: { readonly message: string; readonly count: number; readonly retryAt: number } | undefined;
  #damage: { readonly message: string; readonly until: number } | undefined;
  #closed = false;
  #followers: (() => void)[] = [];

  /** Without a folder, the history is kept only in memory. */
  constructor(folder: string | undefined, clock: Clock, log: Log) {
    this.#path = folder === undefined ? undefined : join(folder, 'history.jsonl');
    this.#clock = clock;
    this.#log = log;
    this.#saver = loop(clock, () => this.#maintain());
  }

  /** Resolves when the file has been read, or has failed to be. Events may be recorded before that. */
  open(): Promise<void> {
    return this.#saver.runAgain();
  }

  async close(): Promise<void> {
    const saved = new AbortController();
    void this.#saver.runAgain().then(() => saved.abort());
    await sleep(this.#clock, CLOSE_TIMEOUT_MS, saved.signal);
    this.#saver.stop();
    this.#closed = true;
    this.#wakeFollowers();
  }

  readonly record: Recorder = (event) => {
    const entry = entryOf(event, ++this.#serial);
    this.#entries.push(entry);
    this.#bytes += entry.bytes;
    if (this.#bytes > MAX_BYTES) this.#keep(this.#entries);
    this.#saver.request(this.#failure?.retryAt);
    this.#wakeFollowers();
  };

  /** Whether events fail to reach the disk. */
  get isFailing(): boolean {
    return this.#failure !== undefined;
  }

  get error(): string | undefined {
    const damage = this.#damage && this.#clock.now() < this.#damage.until ? this.#damage : undefined;
    return (this.#failure ?? damage)?.message;
  }

  has(name: string): boolean {
    return this.#entries.some((entry) => entry.name === name);
  }

  read({ name, instanceId, since = -Infinity, limit }: HistoryQuery): HistoryEvent[] {
    const oldest = Math.max(since, this.#clock.wall() - MAX_AGE_MS);
    const concernsAny = ({ kind }: Entry): boolean => kind === 'command' || instanceId !== undefined;
    const matches = (entry: Entry): boolean =>
      entry.at >= oldest &&
      (name === undefined || entry.name === name || (entry.name === null && concernsAny(entry))) &&
      (instanceId === undefined || entry.instanceId === instanceId);
    return this.#entries.filter(matches).slice(-limit).map(eventOf);
  }

  /** Every event of this process, until `close`. A slow reader delays nothing, but misses dropped events. */
  async *follow(): AsyncGenerator<HistoryEvent> {
    for (let serial = 0; serial < this.#serial || !this.#closed; ) {
      if (serial === this.#serial) await new Promise<void>((resolve) => this.#followers.push(resolve));
      const entries = this.#after(serial);
      serial = this.#serial;
      for (const entry of entries) yield eventOf(entry);
    }
  }

  #wakeFollowers(): void {
    for (const wake of this.#followers.splice(0)) wake();
  }

  #after(serial: number): Entry[] {
    return this.#entries.slice(this.#entries.findLastIndex((entry) => entry.serial <= serial) + 1);
  }

  /** Trims to well under the limit, so that the cost of trimming is spread over many events. */
  #keep(entries: Entry[]): void {
    this.#entries = bytesOf(entries) > MAX_BYTES ? retain(entries, 0.8 * MAX_BYTES) : entries;
    this.#bytes = bytesOf(this.#entries);
  }

  async #maintain(): Promise<number> {
    const path = this.#path;
    try {
      if (path !== undefined && !this.#loaded) await this.#load(path);
      this.#expire();
      if (path !== undefined) await this.#save(path);
      if (this.#failure) this.#log.info({ file: path }, 'history is on disk again');
      this.#failure = undefined;
      return this.#expireAt;
    } catch (error) {
      const message = `cannot ${this.#loaded ? 'write' : 'read'} ${path}: ${messageOf(error)}`;
      if (!this.#failure) this.#log.error({ error: message }, 'history is kept in memory only');
      const failures = (this.#failure?.count ?? 0) + 1;
      const retryAt = this.#clock.now() + backoffMs(this.#clock, failures, 1000, 30_000);
      this.#failure = { message, count: failures, retryAt };
      return retryAt;
    }
  }

  async #load(path: string): Promise<void> {
    const { entries, damaged } = await readEntries(path);
    this.#keep([...entries, ...this.#entries]);
    this.#loaded = true;
    this.#expireAt = 0;
    if (damaged === 0) return;
    const message = `passed over ${count(damaged, 'damaged line')} of ${path}`;
    this.#damage = { message, until: this.#clock.now() + HOUR_MS };
    this.#log.warn({ file: path, lines: damaged }, 'history has damaged lines, which are passed over');
  }

  #expire(): void {
    if (this.#clock.now() < this.#expireAt) return;
    this.#expireAt = this.#clock.now() + HOUR_MS;
    const oldest = this.#clock.wall() - MAX_AGE_MS;
    const young = this.#entries.filter(({ at }) => at >= oldest);
    if (young.length < this.#entries.length) this.#saved = undefined;
    this.#keep(young);
  }

  async #save(path: string): Promise<void> {
    const saved = this.#saved;
    const serial = this.#serial;
    const fresh = saved ? this.#after(saved.serial) : [];
    const appended = (saved?.bytes ?? Infinity) + bytesOf(fresh);
    const bytes = appended > MAX_FILE_BYTES ? this.#bytes : appended;
    // A write that fails may leave half a line.
    this.#saved = undefined;
    if (appended > MAX_FILE_BYTES) await writeEntries(path, [...this.#entries]);
    else if (fresh.length > 0) await appendEntries(path, fresh);
    this.#saved = { serial, bytes };
  }
}

function eventOf({ line }: Entry): HistoryEvent {
  return JSON.parse(line);
}
