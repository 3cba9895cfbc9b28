/**
 * Watches the gateway's prefix in etcd. It only tells us what to read, and values still come from the Admin API. It
 * reports itself as live only while it is sure to see every change.
 */
import type { Collection } from '../../../admin-client/wire.js';
import { backoffMs, type Clock, sleep } from '../../lib/clock.js';
import { type Log, messageOf } from '../../lib/log.js';
import type { EtcdClient, KeyChange } from './client.js';
import { below, rangeReply } from './wire.js';

export interface Hints {
  notice(hint: { readonly collection: Collection; readonly id: string; readonly revision: number }): void;
  setWatching(live: boolean): void;
}

export interface WatchOptions {
  readonly etcd: Pick<EtcdClient, 'call' | 'watch'>;
  readonly prefix: string;
  readonly hints: Hints;
  readonly clock: Clock;
  readonly log: Log;
  /** A stream that is quiet for this long is replaced, which shows whether etcd is still there. */
  readonly quietMs?: number;
}

const COLLECTIONS: readonly Collection[] = ['routes', 'services', 'plugin_configs', 'stream_routes', 'upstreams'];

/** Runs until `signal` aborts, and never rejects. */
export async function watchGateway(options: WatchOptions, signal: AbortSignal): Promise<void> {
  const { prefix, hints, clock, log } = options;
  let live = false;
  let failures = 0;
  let complaint: string | undefined;

  function report(problem: string | undefined): void {
    if (problem === undefined && !live) log.info({ prefix }, 'etcd watch is live');
    if (problem !== undefined && problem !== complaint) log.warn({ prefix, error: problem }, 'etcd watch is down');
    if (live !== (problem === undefined)) hints.setWatching(!live);
    live = problem === undefined;
    complaint = problem;
  }

  while (!signal.aborted) {
    try {
      for await (const { changes, populated } of follow(options, signal)) {
        failures = 0;
        // A gateway always has keys. Trusting a watch on the wrong prefix would slow the scans for nothing.
        report(populated ? undefined : "no key lies under etcd.prefix; is it the gateway's?");
        for (const { key, revision } of changes) {
          const [folder, id, ...deeper] = key.slice(prefix.length + 1).split('/');
          const collection = COLLECTIONS.find((name) => name === folder);
          if (collection && id && deeper.length === 0) hints.notice({ collection, id, revision });
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      report(messageOf(error));
      await sleep(clock, backoffMs(clock, ++failures, 100, 2000), signal);
    }
  }
}

/** Yields every change from now on, opening new streams as needed. It ends only by throwing. */
async function* follow(
  { etcd, prefix, quietMs = 5000 }: WatchOptions,
  signal: AbortSignal,
): AsyncGenerator<{ changes: readonly KeyChange[]; populated: boolean }> {
  const keys = below(prefix);
  let reported: number | undefined;
  for (;;) {
    const { header, count } = await etcd.call('kv/range', { ...keys, count_only: true }, rangeReply, signal);
    reported ??= header.revision;
    // A watch from a future revision would say nothing at all.
    if (header.revision < reported) throw new Error("etcd's revision went back, as after a restore");
    let populated = count > 0;
    for await (const changes of etcd.watch(keys, reported, quietMs, signal)) {
      reported = changes.at(-1)?.revision ?? reported;
      populated ||= changes.length > 0;
      yield { changes, populated };
    }
    // The stream had time to replay its backlog. Advancing the revision keeps us ahead of compaction when only other
    // keys change.
    reported = Math.max(reported, header.revision);
  }
}
