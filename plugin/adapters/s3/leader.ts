/**
 * The record of who leads, in S3. The leader renews it by replacing the object. S3 lets nothing expire, so a standby
 * times how long the object stays the same, by its own clock, and then replaces that very version. Of several replicas
 * that try, S3 lets one succeed, and none if a renewal came first.
 */
import { randomUUID } from 'node:crypto';
import { type Clock, sleep } from '../../lib/clock.js';
import { type Holder, LEASE_MS, type LeaderRecord } from '../election/election.js';
import type { StateBucket } from './bucket.js';

const NAME = 'leader.json';
const POLL_MS = 500;
/** A call that hangs must leave time for another one within the lease. */
const TIMEOUT_MS = 2000;
const RELEASED = '{"released":true,';

export class S3LeaderRecord implements LeaderRecord {
  readonly key: string;
  readonly #bucket: StateBucket;
  readonly #clock: Clock;
  /** Tells our own writes from those of another process, even one with the same address. */
  readonly #holder = randomUUID();
  /** The object as we last read or wrote it, and when we first saw that version. An absent object has no ETag. */
  #seen: { readonly etag: string | undefined; readonly text: string; readonly at: number } | undefined;
  /** The URL in our claim. It is set from when we send the claim until we know that the record is not ours. */
  #url: string | undefined;

  constructor(bucket: StateBucket, clock: Clock) {
    this.key = bucket.urlOf(NAME);
    this.#bucket = bucket;
    this.#clock = clock;
  }

  async read(signal: AbortSignal): Promise<Holder | undefined> {
    const { text, at } = await this.#readObject(signal);
    const leftMs = at + LEASE_MS - this.#clock.now();
    if (leftMs <= 0 || text === '' || text.startsWith(RELEASED) || this.#isOurs) return undefined;
    return { text, wait: () => sleep(this.#clock, Math.min(POLL_MS, leftMs), signal) };
  }

  async claim(url: string, signal: AbortSignal): Promise<number | undefined> {
    this.#url = url;
    if (await this.#replace({ url, holder: this.#holder }, signal)) return LEASE_MS;
    // Two claims that race can both fail. Without this wait they could meet again at once.
    await sleep(this.#clock, POLL_MS * this.#clock.random(), signal);
    return undefined;
  }

  async renew(signal: AbortSignal): Promise<string | undefined> {
    const isRenewed = await this.#replaceOurs({ url: this.#url, holder: this.#holder }, signal);
    return isRenewed ? undefined : `${this.key} was deleted or replaced`;
  }

  async release(signal?: AbortSignal): Promise<void> {
    if (this.#url === undefined) return;
    await this.#readObject(signal);
    await this.#replaceOurs({ released: true }, signal);
    this.#url = undefined;
  }

  get #isOurs(): boolean {
    return this.#seen?.etag !== undefined && this.#seen.text.includes(this.#holder);
  }

  async #readObject(signal: AbortSignal | undefined): Promise<{ readonly text: string; readonly at: number }> {
    const object = await this.#bucket.read(NAME, undefined, { timeoutMs: TIMEOUT_MS, signal });
    // If someone deletes the object, the leader that it named goes on for a moment, so its lease is still waited out.
    const { etag, text } = typeof object === 'object' ? object : { etag: undefined, text: this.#seen?.text ?? '' };
    if (this.#seen === undefined || this.#seen.etag !== etag) this.#seen = { etag, text, at: this.#clock.now() };
    return this.#seen;
  }

  /** An earlier write of ours may have landed without an answer, so a failed condition leads to a read. */
  async #replaceOurs(fields: object, signal: AbortSignal | undefined): Promise<boolean> {
    while (this.#isOurs) {
      const before = this.#seen;
      if (await this.#replace(fields, signal)) return true;
      if ((await this.#readObject(signal)) === before) throw new Error(`another write to ${this.key} is under way`);
    }
    return false;
  }

  async #replace(fields: object, signal: AbortSignal | undefined): Promise<boolean> {
    const text = JSON.stringify({ ...fields, write: randomUUID() });
    const etag = await this.#bucket.write(NAME, text, this.#seen?.etag, { timeoutMs: TIMEOUT_MS, signal });
    if (etag !== undefined) this.#seen = { etag, text, at: this.#clock.now() };
    return etag !== undefined;
  }
}
