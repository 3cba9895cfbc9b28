/**
 * The history under state_url. S3 cannot append, so new lines go to a small object that is replaced each time, until
 * they are moved into the large one. Every write is conditional on the version that this leader has read. A deposed
 * leader's late write therefore either fails, or makes the new leader read again and merge.
 */
import type { Lease } from '../election/lease.js';
import type { StateBucket } from '../s3/bucket.js';
import { HEADER } from './lines.js';
import { type HistoryStore, StoreChanged } from './store.js';

const [OLDER, LATEST, HEARTBEAT] = ['history.jsonl', 'history-latest.jsonl', 'heartbeat'];
const MAX_LATEST_LENGTH = 256 * 1024;
const TIMEOUT_MS = 20_000;

export class S3History implements HistoryStore {
  readonly isLocal = false;
  readonly restMs = 250;
  readonly beatMs = 10_000;
  readonly trafficBytesPerDay = 30e6;
  readonly place: string;
  readonly #bucket: StateBucket;
  readonly #lease: Pick<Lease, 'holds' | 'ended'>;
  readonly #etags = new Map<string, string | undefined>();
  #latest = '';

  constructor(bucket: StateBucket, lease: Pick<Lease, 'holds' | 'ended'>) {
    this.#bucket = bucket;
    this.#lease = lease;
    this.place = bucket.urlOf(OLDER);
  }

  /** Lines move from the latest to the older ones, so reading in that order misses none. */
  async load(): ReturnType<HistoryStore['load']> {
    this.#latest = await this.#read(LATEST);
    const [older, beat] = await Promise.all([this.#read(OLDER), this.#read(HEARTBEAT)]);
    return { lines: `${older}\n${this.#latest}`.split('\n'), beat };
  }

  async append(text: string): Promise<boolean> {
    if (this.#latest.length + text.length > MAX_LATEST_LENGTH) return false;
    await this.#write(LATEST, this.#latest + text);
    this.#latest += text;
    return true;
  }

  async replace(text: string): Promise<void> {
    await this.#write(OLDER, text);
    await this.#write(LATEST, HEADER);
    this.#latest = HEADER;
  }

  beat(text: string): Promise<void> {
    return this.#write(HEARTBEAT, text);
  }

  async #read(name: string): Promise<string> {
    const object = await this.#bucket.read(name, undefined, { timeoutMs: TIMEOUT_MS, signal: this.#lease.ended });
    const { etag, text } = typeof object === 'object' ? object : { etag: undefined, text: '' };
    this.#etags.set(name, etag);
    return text;
  }

  async #write(name: string, text: string): Promise<void> {
    if (!this.#lease.holds()) throw new Error('this replica is no longer the leader');
    const limits = { timeoutMs: TIMEOUT_MS, signal: this.#lease.ended };
    const etag = await this.#bucket.write(name, text, this.#etags.get(name), limits);
    if (etag === undefined) throw new StoreChanged(`${name} has changed since it was read`);
    this.#etags.set(name, etag);
  }
}
