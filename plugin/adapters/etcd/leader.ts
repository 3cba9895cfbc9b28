/**
 * The record of who leads, in etcd. The replica that creates the key leads, until the etcd lease on that key expires.
 */
import { type Holder, LEASE_MS, type LeaderRecord } from '../election/election.js';
import type { EtcdClient } from './client.js';
import { kindOf } from './errors.js';
import { encode, grantReply, keepAliveReply, rangeReply, revokeReply, txnReply } from './wire.js';

/** A standby reads the key again this often, whatever its watch says. */
const RECHECK_MS = 2000;

export class EtcdLeaderRecord implements LeaderRecord {
  readonly key: string;
  readonly #etcd: Pick<EtcdClient, 'call' | 'watch'>;
  readonly #range: { readonly key: string };
  /** The lease that etcd granted us, until we know that it is gone. */
  #leaseId: string | undefined;

  constructor(etcd: Pick<EtcdClient, 'call' | 'watch'>, key: string) {
    this.key = key;
    this.#etcd = etcd;
    this.#range = { key: encode(key) };
  }

  async read(signal: AbortSignal): Promise<Holder | undefined> {
    const { header, kvs } = await this.#etcd.call('kv/range', this.#range, rangeReply, signal);
    const wait = async (): Promise<void> => {
      for await (const changes of this.#etcd.watch(this.#range, header.revision, RECHECK_MS, signal)) {
        if (changes.length > 0) return;
      }
    };
    return kvs[0] && { text: kvs[0].value, wait };
  }

  async claim(url: string, signal: AbortSignal): Promise<number | undefined> {
    const { ID: id, TTL } = await this.#etcd.call('lease/grant', { TTL: LEASE_MS / 1000 }, grantReply, signal);
    this.#leaseId = id;
    const claim = {
      compare: [{ ...this.#range, target: 'CREATE', result: 'EQUAL', create_revision: '0' }],
      success: [{ request_put: { ...this.#range, value: encode(JSON.stringify({ url })), lease: id } }],
    };
    const { succeeded } = await this.#etcd.call('kv/txn', claim, txnReply, signal);
    return succeeded ? TTL * 1000 : undefined;
  }

  async renew(signal: AbortSignal): Promise<string | undefined> {
    const { result } = await this.#etcd.call('lease/keepalive', { ID: this.#leaseId }, keepAliveReply, signal);
    if (result.TTL <= 0) return 'the lease expired or was revoked';
    // A keep-alive needs no quorum, and succeeds even if the key was deleted. This read detects both cases.
    const { kvs } = await this.#etcd.call('kv/range', this.#range, rangeReply, signal);
    return kvs[0]?.lease === this.#leaseId ? undefined : "the leader's key was deleted or replaced";
  }

  async release(signal?: AbortSignal): Promise<void> {
    if (this.#leaseId === undefined) return;
    try {
      await this.#etcd.call('lease/revoke', { ID: this.#leaseId }, revokeReply, signal);
    } catch (error) {
      if (kindOf(error) !== 'no-lease') throw error;
    }
    this.#leaseId = undefined;
  }
}
