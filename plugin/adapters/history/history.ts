/**
 * The history: events and measured traffic, kept in memory. While this replica leads, they are copied to state_dir and
 * to the election's store, and what those hold is merged in. Recording never waits for a store.
 */
import { type Clock, sleep } from '../../lib/clock.js';
import type { Log } from '../../lib/log.js';
import type { Recorder } from '../../model/events.js';
import type { HistoryEvent, HistoryQuery, HistoryReader, Past } from '../../model/history.js';
import { Events } from './events.js';
import { FileHistory } from './file.js';
import { Keeper, type Memory } from './keeper.js';
import { eventOf } from './lines.js';
import { Samples } from './samples.js';
import type { HistoryStore } from './store.js';

/** A store that hangs must not hold up a stop or a reply. */
const PATIENCE_MS = 2000;

export class History implements HistoryReader {
  readonly #folder: string | undefined;
  readonly #memory: Memory;
  readonly #events = new Events();
  readonly #samples = new Samples();
  /** One for each store of the latest term. The shared store's comes last. */
  #keepers: Keeper[] = [];
  #isLeading = false;
  #isClosed = false;
  #followers: (() => void)[] = [];

  /** Without a folder or a shared store, the history is kept only in memory. */
  constructor(folder: string | undefined, clock: Clock, log: Log) {
    this.#folder = folder;
    this.#memory = { clock, log, events: this.#events, samples: this.#samples };
  }

  /** Begins a term as the leader. Resolves as `Past.opened` does. Events may be recorded before that. */
  async open(shared?: HistoryStore): Promise<number | undefined> {
    const stores = [this.#folder === undefined ? [] : new FileHistory(this.#folder), shared ?? []].flat();
    if (!this.#isLeading) this.#keepers = stores.map((store) => new Keeper(store, this.#memory));
    this.#isLeading = true;
    const keepers = this.#keepers;
    await Promise.all(keepers.flatMap((keeper) => [keeper.flush(), keeper.opened]));
    // Each store gets the events that only the other one had.
    for (const keeper of keepers) if (keeper.isBehind) keeper.onEvent();
    // Only the shared store knows of other leaders. If only state_dir were used, the time that this replica spent as a
    // standby would count as downtime.
    if (shared && !keepers.at(-1)?.hasBeenRead) return undefined;
    const times = keepers.flatMap(({ aliveAt }) => aliveAt ?? []);
    return times.length > 0 ? Math.max(...times) : undefined;
  }

  /** Ends the term. A leader that was deposed has no more to write. */
  async release(isDeposed = false): Promise<void> {
    const keepers = this.#keepers;
    this.#isLeading = false;
    if (!isDeposed) await this.#briefly(keepers.map((keeper) => keeper.finish()));
    for (const keeper of keepers) keeper.stop();
  }

  async close(): Promise<void> {
    await this.release();
    this.#isClosed = true;
    this.#wakeFollowers();
  }

  readonly record: Recorder = (event) => {
    this.#events.add(event, this.#memory.clock.wall());
    for (const keeper of this.#keepers) keeper.onEvent();
    this.#wakeFollowers();
  };

  readonly addSample: Past['addSample'] = (sample) => {
    this.#samples.add(sample);
    for (const keeper of this.#keepers) keeper.onSample(sample);
  };

  /** Whether events fail to reach a store. */
  get isFailing(): boolean {
    return this.#isLeading && this.#keepers.some(({ isFailing }) => isFailing);
  }

  get error(): string | undefined {
    return this.#keepers.flatMap(({ error }) => error ?? []).join('; ') || undefined;
  }

  now(): number {
    return this.#memory.clock.wall();
  }

  names(): string[] {
    return this.#events.names();
  }

  read(query: HistoryQuery): HistoryEvent[] {
    return this.#events.read(query, this.#memory.clock.wall());
  }

  readonly latest: HistoryReader['latest'] = (name, topic) => this.#events.latest(name, topic);
  readonly states: HistoryReader['states'] = (query) => this.#events.states(query);
  readonly traffic: HistoryReader['traffic'] = (...range) => this.#samples.read(...range);

  settled(): Promise<void> {
    const behind = this.#keepers.filter(({ isBehind, isFailing }) => isBehind && !isFailing);
    return this.#briefly(behind.map((keeper) => keeper.flush()));
  }

  /** Every event of this process, until `close`. A slow reader delays nothing, but misses dropped events. */
  async *follow(): AsyncGenerator<HistoryEvent> {
    for (let lastId = 0; ; ) {
      const entries = this.#events.entries.filter(({ id, isOwn }) => isOwn && id > lastId);
      if (entries.length === 0 && this.#isClosed) return;
      if (entries.length === 0) await new Promise<void>((resolve) => this.#followers.push(resolve));
      lastId = entries.at(-1)?.id ?? lastId;
      for (const entry of entries) yield eventOf(entry);
    }
  }

  #wakeFollowers(): void {
    for (const wake of this.#followers.splice(0)) wake();
  }

  async #briefly(work: readonly Promise<void>[]): Promise<void> {
    const done = new AbortController();
    void Promise.all(work).then(() => done.abort());
    await sleep(this.#memory.clock, PATIENCE_MS, done.signal);
  }
}
