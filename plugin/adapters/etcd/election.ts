/**
 * Leader election: whoever creates the key, on a lease, leads. A replica's terms never overlap, and it gives the key
 * up only after its term's work has ended. An election cannot recall a write that was already sent; G2 repairs that.
 */
import { z } from 'zod';
import { backoffMs, type Clock, sleep } from '../../lib/clock.js';
import { type Log, messageOf } from '../../lib/log.js';
import type { EtcdClient } from './client.js';
import { kindOf } from './errors.js';
import { Lease, momentOf } from './lease.js';
import { encode, grantReply, keepAliveReply, rangeReply, revokeReply, txnReply } from './wire.js';

export interface ElectionOptions {
  readonly etcd: Pick<EtcdClient, 'call' | 'watch'>;
  readonly key: string;
  /** This replica's status API. */
  readonly url: string;
  /** Begins a term's work, and gives the function that ends it. */
  readonly lead: (lease: Lease) => () => Promise<void>;
  readonly clock: Clock;
  readonly log: Log;
}

/** A dead leader is replaced after this, plus up to half a second for etcd to notice. */
const LEASE_SECONDS = 7;
const RENEW_MS = 1000;
const RENEW_RETRY_MS = 200;
/** A standby reads the key again this often, whatever its watch says. */
const RECHECK_MS = 2000;

const leaderSchema = z.object({ url: z.url({ protocol: /^https?$/ }) });

export class Election {
  readonly #options: ElectionOptions;
  readonly #key: { readonly key: string };
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  /** Granted, and not known to be gone. */
  #leaseId: string | undefined;
  #standby: { readonly ready: boolean; readonly leaderUrl: string | undefined } = UNINFORMED;
  #complaint: string | undefined;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#key = { key: encode(options.key) };
    this.#running = this.#run();
  }

  /** `ready` while etcd answers, so that this replica could take over. */
  get standby(): { readonly ready: boolean; readonly leaderUrl: string | undefined } {
    return this.#standby;
  }

  /** Ends the term, if there is one, and then frees the key so that a standby takes over at once. */
  stop(): Promise<void> {
    this.#stop.abort();
    return this.#running;
  }

  async #run(): Promise<void> {
    const { clock } = this.#options;
    const { signal } = this.#stop;
    for (let failures = 0; !signal.aborted; ) {
      try {
        await this.#release(signal);
        await this.#round(signal);
        failures = 0;
      } catch (error) {
        this.#standby = UNINFORMED;
        if (!signal.aborted) this.#complain(error, 'cannot take part in the election');
        await sleep(clock, backoffMs(clock, ++failures, 100, 1000), signal);
      }
    }
    await this.#release().catch((error: unknown) => this.#complain(error, 'cannot free the lease; it will expire'));
  }

  /** Campaigns if the key is free, and otherwise waits for it to change. */
  async #round(signal: AbortSignal): Promise<void> {
    const { etcd, log } = this.#options;
    const { header, kvs } = await etcd.call('kv/range', this.#key, rangeReply, signal);
    if (kvs[0] === undefined) return this.#campaign(signal);
    const leaderUrl = urlOf(kvs[0].value);
    if (!this.#standby.ready || this.#standby.leaderUrl !== leaderUrl) log.info({ leader: leaderUrl }, 'standing by');
    this.#standby = { ready: true, leaderUrl };
    this.#complaint = undefined;
    for await (const changes of etcd.watch(this.#key, header.revision, RECHECK_MS, signal)) {
      if (changes.length > 0) return;
    }
  }

  async #campaign(signal: AbortSignal): Promise<void> {
    const { etcd, clock, url } = this.#options;
    const sentAt = momentOf(clock);
    const { ID: id, TTL } = await etcd.call('lease/grant', { TTL: LEASE_SECONDS }, grantReply, signal);
    this.#leaseId = id;
    const claim = {
      compare: [{ ...this.#key, target: 'CREATE', result: 'EQUAL', create_revision: '0' }],
      success: [{ request_put: { ...this.#key, value: encode(JSON.stringify({ url })), lease: id } }],
    };
    const { succeeded } = await etcd.call('kv/txn', claim, txnReply, signal);
    if (succeeded && !signal.aborted) await this.#serve(id, new Lease(clock, TTL * 1000, sentAt));
  }

  async #serve(id: string, lease: Lease): Promise<void> {
    const { lead, log, key } = this.#options;
    if (!lease.holds()) return;
    this.#standby = UNINFORMED;
    this.#complaint = undefined;
    log.info({ key }, 'leading');
    // Renewal goes on through a clean stop, so that no successor starts while a write is in flight.
    const renewing = this.#renew(id, lease);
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

  async #renew(id: string, lease: Lease): Promise<void> {
    const { etcd, clock } = this.#options;
    const { ended } = lease;
    for (let waitMs = RENEW_MS; lease.holds(); ) {
      await sleep(clock, waitMs, ended);
      const sentAt = momentOf(clock);
      try {
        const { result } = await etcd.call('lease/keepalive', { ID: id }, keepAliveReply, ended);
        if (result.TTL <= 0) return lease.end('the lease expired or was revoked');
        // A keep-alive needs no quorum, and succeeds even if the key was deleted. This read shows both.
        const { kvs } = await etcd.call('kv/range', this.#key, rangeReply, ended);
        if (kvs[0]?.lease !== id) return lease.end("the leader's key was deleted or replaced");
        lease.extend(sentAt);
        this.#complaint = undefined;
        waitMs = RENEW_MS;
      } catch (error) {
        if (!ended.aborted) this.#complain(error, 'cannot renew the lease');
        waitMs = RENEW_RETRY_MS;
      }
    }
  }

  /** Also after an outage: a restarted etcd gives every lease a new life, and ours would keep everyone waiting. */
  async #release(signal?: AbortSignal): Promise<void> {
    if (this.#leaseId === undefined) return;
    try {
      await this.#options.etcd.call('lease/revoke', { ID: this.#leaseId }, revokeReply, signal);
    } catch (error) {
      if (kindOf(error) !== 'no-lease') throw error;
    }
    this.#leaseId = undefined;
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
