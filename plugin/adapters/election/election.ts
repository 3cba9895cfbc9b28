/**
 * Leader election, through etcd or S3. A replica's terms never overlap, and it gives up its lease only after its term's
 * work has ended. An election cannot cancel a write that was already sent, so each store must cope with late writes
 * from an earlier leader.
 */
import { z } from 'zod';
import { backoffMs, type Clock, sleep } from '../../lib/clock.js';
import { type Log, messageOf } from '../../lib/log.js';
import { Lease, momentOf } from './lease.js';

/** The record of who leads. At most one replica holds it at a time, and it expires unless it is renewed. */
export interface LeaderRecord {
  /** Where the record is kept, for the log. */
  readonly key: string;
  /** Gives `undefined` if the record is free to claim. */
  read(signal: AbortSignal): Promise<Holder | undefined>;
  /** Gives how long the claim and each renewal last, or `undefined` if another replica was first. */
  claim(url: string, signal: AbortSignal): Promise<number | undefined>;
  /** Gives the reason if the record is no longer ours, and throws if that is not known. */
  renew(signal: AbortSignal): Promise<string | undefined>;
  /** Frees the record if it may still be ours. */
  release(signal?: AbortSignal): Promise<void>;
}

export interface Holder {
  /** JSON with the `url` that the leader gave in its claim. */
  readonly text: string;
  /** Resolves when the record should be read again. */
  wait(): Promise<void>;
}

export interface ElectionOptions {
  readonly record: LeaderRecord;
  /** The URL of this replica's status API. */
  readonly url: string;
  /** Begins a term's work, and gives the function that ends it. */
  readonly lead: (lease: Lease) => () => Promise<void>;
  readonly clock: Clock;
  readonly log: Log;
}

/** A dead leader is replaced after this, plus up to a second to notice. */
export const LEASE_MS = 7000;
const RENEW_MS = 1000;
const RENEW_RETRY_MS = 200;

const leaderSchema = z.object({ url: z.url({ protocol: /^https?$/ }) });

export class Election {
  readonly #options: ElectionOptions;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  #standby: { readonly ready: boolean; readonly leaderUrl: string | undefined } = UNINFORMED;
  #complaint: string | undefined;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#running = this.#run();
  }

  /** A standby is `ready` while it can read the record, since it could then take over. */
  get standby(): { readonly ready: boolean; readonly leaderUrl: string | undefined } {
    return this.#standby;
  }

  /** Ends the term, if there is one, and then frees the record so that a standby need not wait for it to expire. */
  stop(): Promise<void> {
    this.#stop.abort();
    return this.#running;
  }

  async #run(): Promise<void> {
    const { clock, record } = this.#options;
    const { signal } = this.#stop;
    for (let failures = 0; !signal.aborted; ) {
      try {
        // After an outage, the record of our last term would otherwise keep every replica waiting.
        await record.release(signal);
        await this.#round(signal);
        failures = 0;
      } catch (error) {
        this.#standby = UNINFORMED;
        if (!signal.aborted) this.#complain(error, 'cannot take part in the election');
        await sleep(clock, backoffMs(clock, ++failures, 100, 1000), signal);
      }
    }
    await record.release().catch((error: unknown) => this.#complain(error, 'cannot free the lease; it will expire'));
  }

  /** Claims the record if it is free, and otherwise waits for it to change. */
  async #round(signal: AbortSignal): Promise<void> {
    const { record, log } = this.#options;
    const holder = await record.read(signal);
    if (holder === undefined) return this.#campaign(signal);
    const leaderUrl = urlOf(holder.text);
    if (!this.#standby.ready || this.#standby.leaderUrl !== leaderUrl) log.info({ leader: leaderUrl }, 'standing by');
    this.#standby = { ready: true, leaderUrl };
    this.#complaint = undefined;
    await holder.wait();
  }

  async #campaign(signal: AbortSignal): Promise<void> {
    const { record, clock, url } = this.#options;
    const sentAt = momentOf(clock);
    const ttlMs = await record.claim(url, signal);
    if (ttlMs !== undefined && !signal.aborted) await this.#serve(new Lease(clock, ttlMs, sentAt));
  }

  async #serve(lease: Lease): Promise<void> {
    const { lead, log, record } = this.#options;
    if (!lease.holds()) return;
    this.#standby = UNINFORMED;
    this.#complaint = undefined;
    log.info({ key: record.key }, 'leading');
    // Renewal goes on through a clean stop, so that no successor starts while a write is in flight.
    const renewing = this.#renew(lease);
    try {
      const finish = lead(lease);
      await firstOf([lease.ended, this.#stop.signal]);
      if (lease.ended.aborted) log.warn({ reason: lease.ended.reason }, 'no longer leading');
      await finish();
    } finally {
      lease.end('the term is over');
      await renewing;
    }
  }

  async #renew(lease: Lease): Promise<void> {
    const { record, clock } = this.#options;
    const { ended } = lease;
    for (let waitMs = RENEW_MS; lease.holds(); ) {
      await sleep(clock, waitMs, ended);
      const sentAt = momentOf(clock);
      try {
        const whyLost = await record.renew(ended);
        if (whyLost !== undefined) return lease.end(whyLost);
        lease.extend(sentAt);
        this.#complaint = undefined;
        waitMs = RENEW_MS;
      } catch (error) {
        if (!ended.aborted) this.#complain(error, 'cannot renew the lease');
        waitMs = RENEW_RETRY_MS;
      }
    }
  }

  #complain(error: unknown, message: string): void {
    const complaint = messageOf(error);
    if (complaint !== this.#complaint) this.#options.log.warn({ error: complaint }, message);
    this.#complaint = complaint;
  }
}

const UNINFORMED = { ready: false, leaderUrl: undefined };

function urlOf(value: string): string | undefined {
  try {
    return leaderSchema.parse(JSON.parse(value)).url;
  } catch {
    return undefined;
  }
}

function firstOf(signals: readonly AbortSignal[]): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      for (const signal of signals) signal.removeEventListener('abort', finish);
      resolve();
    };
    for (const signal of signals) signal.addEventListener('abort', finish);
    if (signals.some((signal) => signal.aborted)) finish();
  });
}
