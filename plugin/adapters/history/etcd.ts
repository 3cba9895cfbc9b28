/**
 * The history in the gateway's etcd, beside the election. Without compaction etcd keeps every value that was ever
 * written, so each write adds a key with only the new lines, compressed, and heartbeats and traffic are written rarely.
 * Each write is conditional on this term's leader key, so etcd refuses those of a deposed leader.
 */
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import type { Clock } from '../../lib/clock.js';
import { timestampOf } from '../../model/status.js';
import { type Holder, LEASE_MS } from '../election/election.js';
import type { Lease } from '../election/lease.js';
import type { EtcdClient } from '../etcd/client.js';
import { EtcdLeaderRecord } from '../etcd/leader.js';
import { below, encode, txnReply } from '../etcd/wire.js';
import { MAX_STORED_BYTES } from './retention.js';
import type { HistoryStore } from './store.js';

/** A key holds whole lines of about this length in all, since etcd takes at most 1.5 MiB in one request. */
const PART_LENGTH = 256 * 1024;
/**
 * Short parts are merged into one when they reach this length together. APISIX reads every key that begins with
 * `/apisix` in one request whenever it starts, and that includes ours, so they must be few and well compressed.
 */
const MERGED_LENGTH = 64 * 1024;
const KEYS_PER_READ = 1000;
const DEPOSED = 'this replica is no longer the leader';

const bytes = z.string().transform((base64) => Buffer.from(base64, 'base64'));
const rangeReply = z.object({
  more: z.boolean().default(false),
  kvs: z.array(z.object({ key: bytes, value: bytes.optional(), create_revision: z.string() })).default([]),
});

/** The election already shows when a leader last ran, so the stored heartbeat is needed only if no replica saw that. */
export class WatchedLeaderRecord extends EtcdLeaderRecord {
  ledAt = 0;
  readonly #clock: Clock;

  constructor(etcd: EtcdClient, key: string, clock: Clock) {
    super(etcd, key);
    this.#clock = clock;
  }

  override async read(signal: AbortSignal): Promise<Holder | undefined> {
    const askedAt = this.#clock.wall();
    const holder = await super.read(signal);
    if (holder) this.ledAt = Math.max(this.ledAt, askedAt - LEASE_MS);
    return holder;
  }

  override async renew(signal: AbortSignal): Promise<string | undefined> {
    const askedAt = this.#clock.wall();
    const whyLost = await super.renew(signal);
    if (whyLost === undefined) this.ledAt = askedAt;
    return whyLost;
  }
}

export class EtcdHistory implements HistoryStore {
  readonly isLocal = false;
  readonly restMs = 250;
  readonly beatMs = 300_000;
  readonly trafficBytesPerDay = 2e6;
  readonly place: string;
  readonly #etcd: Pick<EtcdClient, 'call'>;
  readonly #lease: Pick<Lease, 'holds' | 'ended'>;
  readonly #leaderKey: string;
  readonly #ledAt: number;
  /** The revision at which this term's leader key was created. */
  #term: string | undefined;
  #lastPart = 0;
  /** The short parts at the end: the number of the first, and the lines of all. */
  #tail = { from: 1, text: '' };

  constructor(
    etcd: Pick<EtcdClient, 'call'>,
    prefix: string,
    record: Pick<WatchedLeaderRecord, 'key' | 'ledAt'>,
    lease: Pick<Lease, 'holds' | 'ended'>,
  ) {
    this.place = prefix;
    this.#etcd = etcd;
    this.#lease = lease;
    this.#leaderKey = encode(record.key);
    this.#ledAt = record.ledAt;
  }

  async load(): ReturnType<HistoryStore['load']> {
    const [leader, beat] = await Promise.all([
      this.#range({ key: this.#leaderKey }),
      this.#range({ key: encode(`${this.place}/heartbeat`) }),
    ]);
    this.#term = leader.kvs[0]?.create_revision;
    if (this.#term === undefined || !this.#lease.holds()) throw new Error(DEPOSED);
    const stored = Date.parse(beat.kvs[0]?.value?.toString() ?? '');
    return { lines: this.#lines(), beat: stored ? timestampOf(Math.max(stored, this.#ledAt)) : undefined };
  }

  async append(text: string): Promise<boolean> {
    const merged = this.#tail.text + text;
    if (merged.length >= MERGED_LENGTH) {
      await this.#replaceFrom(this.#tail.from, merged);
    } else {
      await this.#put(text);
      this.#tail.text = merged;
    }
    return true;
  }

  replace(text: string): Promise<void> {
    return this.#replaceFrom(0, text);
  }

  beat(text: string): Promise<void> {
    return this.#write({ request_put: { key: encode(`${this.place}/heartbeat`), value: encode(text) } });
  }

  /** Until the old parts are deleted some lines are stored twice, which readers allow for. */
  async #replaceFrom(part: number, text: string): Promise<void> {
    const old = { key: this.#keyOf(part), range_end: this.#keyOf(this.#lastPart + 1) };
    try {
      await this.#put(text);
      await this.#write({ request_delete_range: old });
    } finally {
      // A deletion that failed may still have happened, so a later merge must not delete the parts just written.
      this.#beginTail();
    }
  }

  async #put(text: string): Promise<void> {
    for (let start = 0; start < text.length; ) {
      const end = text.indexOf('\n', start + PART_LENGTH) + 1 || text.length;
      const value = gzipSync(text.slice(start, end)).toString('base64');
      await this.#write({ request_put: { key: this.#keyOf(++this.#lastPart), value } });
      start = end;
    }
  }

  #beginTail(): void {
    this.#tail = { from: this.#lastPart + 1, text: '' };
  }

  async *#lines(): AsyncGenerator<string> {
    const { range_end } = below(`${this.place}/parts`);
    this.#lastPart = 0;
    this.#beginTail();
    for (let more = true; more; ) {
      const reply = await this.#range({ key: this.#keyOf(this.#lastPart + 1), range_end, limit: KEYS_PER_READ });
      const before = this.#lastPart;
      for (const { key, value } of reply.kvs) {
        this.#lastPart = Number(/\/(\d{12})$/.exec(key.toString())?.[1] ?? this.#lastPart);
        const text = unpacked(value);
        if (text.length >= MERGED_LENGTH) this.#beginTail();
        else this.#tail.text += text;
        yield* text.split('\n');
      }
      more = reply.more && this.#lastPart > before;
    }
  }

  #keyOf(part: number): string {
    return encode(`${this.place}/parts/${String(part).padStart(12, '0')}`);
  }

  #range(request: object): Promise<z.infer<typeof rangeReply>> {
    return this.#etcd.call('kv/range', request, rangeReply, this.#lease.ended);
  }

  async #write(request: object): Promise<void> {
    const compare = [{ key: this.#leaderKey, target: 'CREATE', result: 'EQUAL', create_revision: this.#term }];
    const { succeeded } = await this.#etcd.call('kv/txn', { compare, success: [request] }, txnReply, this.#lease.ended);
    if (!succeeded) throw new Error(DEPOSED);
  }
}

/** A part that cannot be unpacked counts as one damaged line. */
function unpacked(value: Buffer | undefined): string {
  try {
    return gunzipSync(value ?? '', { maxOutputLength: MAX_STORED_BYTES }).toString();
  } catch {
    return 'damaged\n';
  }
}
