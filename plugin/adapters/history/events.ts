/** The history's events in memory, in the order of their ids, and the ways to look them up. */
import { getOrInsert } from '../../lib/collections.js';
import { COUNTS_TOPIC, type HistoryEvent, type HistoryQuery, type HistoryReader } from '../../model/history.js';
import { type Entry, entryOf, eventOf, idAfter } from './lines.js';
import { bytesOf, MAX_AGE_MS, MAX_BYTES, retain } from './retention.js';

const SEARCHED_FIELDS = 'kind name instance_id message address zone version reason subject by from old new'.split(' ');

export class Events {
  #entries: Entry[] = [];
  #bytes = 0;
  /** By the upstream's name, the latest entry on each topic. */
  readonly #latest = new Map<string | null, Map<string, Entry>>();

  get entries(): readonly Entry[] {
    return this.#entries;
  }

  get bytes(): number {
    return this.#bytes;
  }

  add(event: HistoryEvent, wall: number): void {
    const entry = entryOf(event, idAfter(this.#entries.at(-1)?.id ?? 0, wall), true);
    this.#entries.push(entry);
    this.#index(entry);
    this.#bytes += entry.bytes;
    if (this.#bytes > MAX_BYTES) this.#keep(this.#entries);
  }

  /** Takes in all that one store holds. `bit` is that store's bit of `storedIn`. */
  merge(stored: readonly Entry[], bit: number): void {
    const byId = new Map(this.#entries.map((entry) => [entry.id, entry]));
    for (const entry of this.#entries) entry.storedIn &= ~bit;
    for (const entry of stored) getOrInsert(byId, entry.id, () => entry).storedIn |= bit;
    this.#keep([...byId.values()].sort((a, b) => a.id - b.id));
  }

  /** Tells whether any were too old. */
  expire(wall: number): boolean {
    const young = this.#entries.filter(({ at }) => at >= wall - MAX_AGE_MS);
    if (young.length === this.#entries.length) return false;
    this.#keep(young);
    return true;
  }

  names(): string[] {
    return [...this.#latest.keys()].filter((name) => name !== null);
  }

  read(query: HistoryQuery, wall: number): HistoryEvent[] {
    const { name, instanceIds, kinds, text, hasCounts, since = 0, until = Infinity, before = Infinity, limit } = query;
    const oldest = Math.max(since, wall - MAX_AGE_MS);
    const concernsAll = ({ kind }: Entry): boolean => kind === 'command' || kind === 'downtime' || !!instanceIds;
    const matches = (entry: Entry): boolean =>
      entry.id < before &&
      entry.at >= oldest &&
      entry.at <= until &&
      (name === undefined || entry.name === name || (entry.name === null && concernsAll(entry))) &&
      (instanceIds?.has(entry.instanceId ?? '') ?? true) &&
      (kinds?.includes(entry.kind) ?? true) &&
      (!hasCounts || entry.hasCounts);
    const hasText = textTest(text);
    const found: HistoryEvent[] = [];
    for (const entry of this.#entries.filter(matches).reverse()) {
      if (found.length >= limit) break;
      const event = hasText(entry.line) ? eventOf(entry) : undefined;
      if (event === undefined || (name !== undefined && event.upstreams?.includes(name) === false)) continue;
      // The line also has the names of the fields, and times and counts, which nobody means to search.
      if (text === undefined || hasText(searchedTextOf(event))) found.push(event);
    }
    return found.reverse();
  }

  latest(name: string | null, topic: string): HistoryEvent | undefined {
    const entry = this.#latest.get(name)?.get(topic);
    return entry && eventOf(entry);
  }

  states({ name, kinds, text }: Parameters<HistoryReader['states']>[0]): HistoryEvent[] {
    const hasText = textTest(text);
    const found: HistoryEvent[] = [];
    for (const topics of name === undefined ? this.#latest.values() : [this.#latest.get(name) ?? []]) {
      for (const [topic, entry] of topics) {
        if (topic !== COUNTS_TOPIC && kinds.includes(entry.kind) && hasText(entry.line)) found.push(eventOf(entry));
      }
    }
    return found;
  }

  #index(entry: Entry): void {
    const topics = getOrInsert(this.#latest, entry.name, () => new Map());
    if (entry.topic !== undefined) topics.set(entry.topic, entry);
    if (entry.hasCounts) topics.set(COUNTS_TOPIC, entry);
  }

  /** Trims to well under the limit, so that the cost of trimming is spread over many events. */
  #keep(entries: Entry[]): void {
    this.#entries = bytesOf(entries) > MAX_BYTES ? retain(entries, 0.8 * MAX_BYTES) : entries;
    this.#bytes = bytesOf(this.#entries);
    this.#latest.clear();
    for (const entry of this.#entries) this.#index(entry);
  }
}

/** Gives a test of whether some JSON has the text, in any case. */
function textTest(text: string | undefined): (json: string) => boolean {
  const wanted = text && JSON.stringify(text).slice(1, -1).toLowerCase();
  return (json) => !wanted || json.toLowerCase().includes(wanted);
}

function searchedTextOf(event: Readonly<Record<string, unknown>>): string {
  return JSON.stringify(SEARCHED_FIELDS.map((field) => event[field] ?? ''));
}
