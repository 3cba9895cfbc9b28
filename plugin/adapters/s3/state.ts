/**
 * The upstreams as one object in S3, and this replica's last copy of it. They share an object so that one conditional
 * write replaces them all: after it, no earlier write can land on any upstream, not even one that creates or deletes.
 *
 * The object is `{"format": "apisix-ec2/v1", "write": ID, "upstreams": [{"id", "write", "document"}]}`, with the
 * documents that state_dir would hold.
 */
import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { printable } from '../../../admin-client/replies.js';
import type { JsonObject } from '../../../admin-client/wire.js';
import type { Listed, StoredUpstream, UpstreamStore } from '../../model/ports.js';
import type { CallLimits } from '../aws/connection.js';
import { objectionToStored } from '../files/document.js';
import type { StateBucket } from './bucket.js';

const STATE_NAME = 'upstreams.json';
const FORMAT = 'apisix-ec2/v1';

const headSchema = z.object({ format: z.string().startsWith('apisix-ec2/') });
const stateSchema = headSchema.extend({ upstreams: z.array(z.looseObject({ id: z.string() })) });

/** One upstream. A damaged one has a `flaw` in place of `stored`, and is kept as it is. */
export type Entry = { readonly json: string } & (
  | { readonly stored: StoredUpstream; readonly flaw?: undefined }
  | { readonly stored?: undefined; readonly flaw: string }
);

export interface Snapshot {
  /** `undefined` if the object does not exist. */
  readonly etag: string | undefined;
  /** By upstream id. */
  readonly entries: ReadonlyMap<string, Entry>;
  /** The object's text, if it is not a list of upstreams at all. */
  readonly damaged?: string;
}

export class S3State {
  readonly url: string;
  readonly #bucket: StateBucket;
  #seed: Pick<UpstreamStore, 'list'> | undefined;
  #copy: Snapshot = { etag: undefined, entries: new Map() };

  /**
   * Until the object has first been seen, the upstreams are read from `seed`. That is how they move from state_dir to
   * S3.
   */
  constructor(bucket: StateBucket, seed?: Pick<UpstreamStore, 'list'>) {
    this.url = bucket.urlOf(STATE_NAME);
    this.#bucket = bucket;
    this.#seed = seed;
  }

  /** What was last read or written. It stays while S3 is down. */
  get copy(): Snapshot {
    return this.#copy;
  }

  async read(limits?: CallLimits): Promise<Snapshot> {
    const before = this.#copy;
    const object = await this.#bucket.read(STATE_NAME, before.etag, limits);
    if (object === 'unchanged') return before;
    if (object !== undefined) return this.#keep({ etag: object.etag, ...this.#parse(object.text) });
    const { items = [] } = (await this.#seed?.list()) ?? {};
    return this.#keep({
      etag: undefined,
      entries: new Map(items.map(({ id, value }) => [id, this.entryOf(id, value)])),
    });
  }

  /** Gives `undefined` if S3 no longer holds the object with `etag`. */
  async write(
    entries: Snapshot['entries'],
    etag: string | undefined,
    limits?: CallLimits,
  ): Promise<Snapshot | undefined> {
    const lines = [...entries.values()].map(({ json }) => json).join(',\n');
    const text = `{"format":"${FORMAT}","write":"${randomUUID()}","upstreams":[\n${lines}\n]}\n`;
    const written = await this.#bucket.write(STATE_NAME, text, etag, limits);
    return written === undefined ? undefined : this.#keep({ etag: written, entries });
  }

  /** Keeps a damaged text for the operator, and gives its place. */
  async setAside(text: string, limits?: CallLimits): Promise<string> {
    const name = `damaged/${digestOf(text)}.json`;
    await this.#bucket.write(name, text, undefined, limits);
    return this.#bucket.urlOf(name);
  }

  /** Gives the entry for a new write. It has a random id, so that the version changes even if the document does not. */
  entryOf(id: string, document: JsonObject): Entry {
    return this.#check({ id, write: randomUUID(), document });
  }

  listOf({ entries, damaged }: Snapshot): Listed<StoredUpstream> {
    const all = [...entries.values()];
    const gaps = all.flatMap(({ flaw }) => flaw ?? []);
    if (damaged !== undefined) gaps.push(`${this.url} is damaged: it is not a list of upstreams`);
    return { items: all.flatMap(({ stored }) => stored ?? []), gaps };
  }

  #keep(snapshot: Snapshot): Snapshot {
    if (snapshot.etag !== undefined) this.#seed = undefined;
    this.#copy = snapshot;
    return snapshot;
  }

  #parse(text: string): Omit<Snapshot, 'etag'> {
    let value: unknown;
    try {
      value = JSON.parse(text.trimStart());
    } catch {
      // The parser's own message would quote the text, which may hold a secret.
    }
    const format = headSchema.safeParse(value).data?.format ?? FORMAT;
    if (format !== FORMAT) throw new Error(`${this.url} has the format ${printable(format)}, of a later release`);
    const upstreams = stateSchema.safeParse(value).data?.upstreams;
    if (upstreams === undefined) return { entries: new Map(), damaged: text };
    return { entries: new Map(upstreams.map((item) => [item.id, this.#check(item)])) };
  }

  #check(item: { readonly id: string; readonly [field: string]: unknown }): Entry {
    const { id } = item;
    const json = JSON.stringify(item);
    const known = this.#copy.entries.get(id);
    if (known?.json === json) return known;
    const value: JsonObject = JSON.parse(json).document;
    const objection = objectionToStored(id, value);
    if (objection !== undefined) return { json, flaw: printable(`${id} in ${this.url} is damaged: ${objection}`) };
    return { json, stored: { id, value, version: digestOf(json) } };
  }
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
