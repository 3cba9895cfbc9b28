/**
 * What the feed has to tell: for each name, only its newest entry, in order of change. So a reader at any position gets
 * whole node lists and no delta, and memory follows the number of upstreams, not the number of changes.
 */
import { createHash, randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { isJsonObject } from '../../admin-client/wire.js';
import { compareText, getOrInsert } from '../lib/collections.js';
import type { Publication } from '../model/ports.js';

/** A page ends with the entry that takes it past this. */
const PAGE_BYTES = 1024 * 1024;
const MAX_CACHED_PAGES = 16;
const MAX_TOMBSTONES = 10_000;

export interface Entry {
  readonly position: number;
  /** `undefined` for a deletion. */
  readonly publication: Publication | undefined;
  readonly json: string;
}

export class FeedLog {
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
    if (before && before.name !== publication?.name) this.#claim(before.name, upstreamId, undefined);
    if (publication) this.#claim(publication.name, upstreamId, publication);
    return this.#head > head;
  }

  /** From now on, the last page says that there is nothing more. */
  complete(): void {
    if (!this.#isComplete) this.#advance();
    this.#isComplete = true;
  }

  /** 0 for a cursor that this log did not give, so that its reader gets everything. */
  positionOf(cursor: string | undefined): number {
    const [epoch, digits] = cursor?.split('.') ?? [];
    const position = Number(digits);
    return epoch === this.#epoch && Number.isInteger(position) && position >= 0 && position <= this.#head
      ? position
      : 0;
  }

  /** The JSON of a reply. */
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
    const heading = `"feed":"apisix-ec2/v1","cursor":"${this.#epoch}.${end}","complete":${complete}`;
    const reply = Buffer.from(`{${heading},"upstreams":[${page.map(({ json }) => json).join()}]}`);
    this.#pages.set(position, reply);
    return reply;
  }

  /** After an edit of `upstream_id`, two upstreams have one name until the old one is deleted. */
  #claim(name: string, upstreamId: string, publication: Publication | undefined): void {
    const claimants = getOrInsert(this.#claimants, name, () => new Map());
    for (const map of [claimants, this.#publications]) {
      if (publication) map.set(upstreamId, publication);
      else map.delete(upstreamId);
    }
    const all = [...claimants.values()];
    if (all.length === 0) this.#claimants.delete(name);
    this.#append(name, all.findLast(({ orphan }) => !orphan) ?? all.at(-1));
  }

  #append(name: string, publication: Publication | undefined): void {
    const json = publication ? jsonOf(publication) : JSON.stringify({ name, deleted: true });
    if (this.#entries.get(name)?.json === json) return;
    this.#entries.delete(name);
    this.#entries.set(name, { position: this.#advance(), publication, json });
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

/** By the version, a gateway keeps its balancer and health checker when a restarted controller sends the same nodes. */
function jsonOf({ name, nodes, partial }: Publication): string {
  const list = JSON.stringify(nodes.map(canonical));
  const version = createHash('sha256').update(list).digest('hex').slice(0, 16);
  return `{"name":${JSON.stringify(name)},"version":"${version}","partial":${partial},"nodes":${list}}`;
}

/** The Admin API gives keys in any order, and only some releases give the default priority. */
function canonical({ host, port, weight, priority = 0, metadata }: Publication['nodes'][number]): object {
  const fields = isJsonObject(metadata) ? Object.entries(metadata).sort(([a], [b]) => compareText(a, b)) : undefined;
  return { host, port, weight, priority, metadata: fields && Object.fromEntries(fields) };
}
