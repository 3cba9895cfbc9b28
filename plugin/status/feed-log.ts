/**
 * What the feed has to tell: for each name, only its newest entry, in order of change. So a reader at any position gets
 * whole node lists and no delta, and memory follows the number of upstreams, not the number of changes.
 */
import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import type { Publication } from '../model/ports.js';
import { entryOf, pageOf } from './feed-format.js';

/** A page ends with the entry that takes it past this. */
const PAGE_BYTES = 1024 * 1024;
const MAX_CACHED_PAGES = 16;
const MAX_TOMBSTONES = 10_000;

export interface Entry {
  readonly position: number;
  /** When it was published. */
  readonly at: number;
  readonly json: string;
}

export class FeedLog {
  readonly #clock: Clock;
  /** Positions mean nothing to another process, or to another term of this one. */
  readonly #epoch = randomUUID();
  /** By upstream id. */
  readonly #publications = new Map<string, Publication>();
  /** By name, and then by upstream id. */
  readonly #claimants = new Map<string, Map<string, Publication>>();
  /** By name, in order of position. */
  readonly #entries = new Map<string, Entry>();
  readonly #tombstones = new Set<string>();
  /** Most readers stand at the same position, and share one buffer. */
  readonly #pages = new LRUCache<number, Buffer>({ max: MAX_CACHED_PAGES });
  #head = 0;
  #isComplete = false;
  #secret: Buffer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get secret(): Buffer | undefined {
    return this.#secret;
  }

  /** Signs every copy anew. */
  set secret(secret: Buffer | undefined) {
    this.#secret = secret;
    for (const [upstreamId, publication] of this.#publications) this.publish(upstreamId, publication);
  }

  get head(): number {
    return this.#head;
  }

  upstreamIds(): Iterable<string> {
    return this.#publications.keys();
  }

  entryOf(upstreamId: string): Entry | undefined {
    const name = this.#publications.get(upstreamId)?.name;
    return name === undefined ? undefined : this.#entries.get(name);
  }

  /** Tells whether readers have something new. */
  publish(upstreamId: string, publication: Publication | undefined): boolean {
    const head = this.#head;
    const before = this.#publications.get(upstreamId);
    const namesOf = (each?: Publication): string[] => (each ? [...(each.formerNames ?? []), each.name] : []);
    const names = namesOf(publication);
    for (const name of namesOf(before)) if (!names.includes(name)) this.#claim(name, upstreamId, undefined);
    for (const name of names) {
      this.#claim(
        name,
        upstreamId,
        name === publication?.name ? publication : publication && { ...publication, name, orphan: true },
      );
    }
    if (publication) this.#publications.set(upstreamId, publication);
    else this.#publications.delete(upstreamId);
    return this.#head > head;
  }

  /** From now on, the last page says that there is nothing more. */
  complete(): void {
    if (!this.#isComplete) this.#advance();
    this.#isComplete = true;
  }

  /** Gives 0 for a cursor that this log did not give, so that its reader gets everything. */
  positionOf(cursor: string | undefined): number {
    const [epoch, digits] = cursor?.split('.') ?? [];
    const position = Number(digits);
    return epoch === this.#epoch && Number.isInteger(position) && position >= 0 && position <= this.#head
      ? position
      : 0;
  }

  /** Gives the JSON of a reply. */
  pageAfter(position: number): Buffer {
    const cached = this.#pages.get(position);
    if (cached) return cached;
    const page: Entry[] = [];
    let bytes = 0;
    for (const entry of this.#entries.values()) {
      if (entry.position <= position) continue;
      page.push(entry);
      bytes += entry.json.length;
      if (bytes > PAGE_BYTES) break;
    }
    const end = bytes > PAGE_BYTES ? (page.at(-1)?.position ?? this.#head) : this.#head;
    const complete = this.#isComplete && end === this.#head;
    const reply = pageOf(
      { cursor: `${this.#epoch}.${end}`, complete },
      page.map(({ json }) => json),
    );
    this.#pages.set(position, reply);
    return reply;
  }

  /** After an edit of `upstream_id`, two upstreams have one name until the old one is deleted. */
  #claim(name: string, upstreamId: string, publication: Publication | undefined): void {
    const claimants = getOrInsert(this.#claimants, name, () => new Map());
    if (publication) claimants.set(upstreamId, publication);
    else claimants.delete(upstreamId);
    const all = [...claimants.values()];
    if (all.length === 0) this.#claimants.delete(name);
    this.#append(name, all.findLast(({ orphan }) => !orphan) ?? all.at(-1));
  }

  #append(name: string, publication: Publication | undefined): void {
    const json = publication ? entryOf(publication, this.#secret) : JSON.stringify({ name, deleted: true });
    if (this.#entries.get(name)?.json === json) return;
    this.#entries.delete(name);
    this.#entries.set(name, { position: this.#advance(), at: this.#clock.now(), json });
    if (publication) this.#tombstones.delete(name);
    else this.#tombstones.add(name);
    for (const oldest of this.#tombstones) {
      if (this.#tombstones.size <= MAX_TOMBSTONES) break;
      this.#tombstones.delete(oldest);
      this.#entries.delete(oldest);
    }
  }

  #advance(): number {
    this.#pages.clear();
    this.#head += 1;
    return this.#head;
  }
}
