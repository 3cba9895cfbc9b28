/**
 * The three places where a replica can keep its upstreams: the gateway, state_dir and state_url. Each comes with its
 * own way to let only one replica write.
 */
import { AwsCloud } from '../adapters/aws/index.js';
import type { LeaderRecord } from '../adapters/election/election.js';
import { fenceGateway } from '../adapters/election/fence.js';
import type { Lease } from '../adapters/election/lease.js';
import { EtcdClient } from '../adapters/etcd/client.js';
import { watchGateway } from '../adapters/etcd/watch.js';
import { NO_DECLARATIONS, openFileStore, readFileStore } from '../adapters/files/store.js';
import { openGateway } from '../adapters/gateway/connection.js';
import { gatewayPorts } from '../adapters/gateway/ports.js';
import { EtcdHistory, WatchedLeaderRecord } from '../adapters/history/etcd.js';
import { S3History } from '../adapters/history/s3.js';
import type { HistoryStore } from '../adapters/history/store.js';
import { StateBucket } from '../adapters/s3/bucket.js';
import { S3LeaderRecord } from '../adapters/s3/leader.js';
import { S3State } from '../adapters/s3/state.js';
import { openS3Store, readS3Store, STATE_TIMEOUT_MS } from '../adapters/s3/store.js';
import { ConfigError } from '../config/load.js';
import type { Settings } from '../config/settings.js';
import type { Controller } from '../controller/controller.js';
import type { Clock } from '../lib/clock.js';
import { type Log, messageOf } from '../lib/log.js';
import { loop } from '../lib/schedule.js';
import type { Observer } from '../model/events.js';
import type { DeclarationSource, UpstreamStore } from '../model/ports.js';
import type { GatewaySettings, StateLocation } from '../model/settings.js';
import { standbyPage } from '../status/feed-format.js';
import { publicationsOf } from '../sync/routing.js';

/** A standby reads the upstreams in S3 this often. */
const COPY_MS = 2000;

export interface Storage {
  /** The ports of one term. With a lease, writes are refused once the lease is lost. */
  portsOf(lease: Lease | undefined): { readonly declarations: DeclarationSource; readonly store: UpstreamStore };
  /** Without it there is no election, and this replica always leads. */
  readonly record?: LeaderRecord;
  /** Where the leader keeps the history for its successors. */
  historyOf?(lease: Lease): HistoryStore;
  /** Tells the controller of changes until `signal` aborts. */
  watch?(controller: Controller, signal: AbortSignal): Promise<void>;
  /** The page of the feed that a standby can give, from the upstreams as it last saw them. */
  lastKnown?(): Buffer | undefined;
}

export interface Host {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  isLeading(): boolean;
  onStop(close: () => unknown): void;
  onChange<Key extends keyof Settings>(key: Key, apply: (value: NonNullable<Settings[Key]>) => void): void;
}

export async function openStorage(settings: Settings, host: Host): Promise<Storage> {
  if (settings.gateway) return inGateway(settings.gateway, settings, host);
  if (settings.stateLocation) return inS3(settings.stateLocation, settings, host);
  const store = await openFileStore(settings.stateDir ?? '', host).catch((error: unknown) => {
    throw new ConfigError([{ file: undefined, line: undefined, field: '', message: messageOf(error) }]);
  });
  host.onStop(store.close);
  return { portsOf: () => ({ declarations: NO_DECLARATIONS, store }) };
}

/** The store of discovery mode, for a command that only reads it. */
export function readStorage({ stateLocation, stateDir }: Settings, cloud: AwsCloud): UpstreamStore {
  if (stateLocation === undefined) return readFileStore(stateDir ?? '');
  return readS3Store(stateIn(new StateBucket(cloud, stateLocation), stateDir));
}

function inGateway(gatewaySettings: GatewaySettings, settings: Settings, host: Host): Storage {
  const { clock, log } = host;
  const gateway = openGateway(gatewaySettings);
  host.onStop(gateway.close);
  host.onChange('gateway', gateway.configure);
  const portsOf: Storage['portsOf'] = (lease) => gatewayPorts(lease ? fenceGateway(gateway, lease) : gateway);
  if (settings.etcd === undefined) return { portsOf };

  const { prefix, electionPrefix } = settings.etcd;
  const etcd = new EtcdClient(settings.etcd, clock);
  host.onStop(() => etcd.close());
  host.onChange('etcd', (next) => etcd.configure(next));
  // Gateways that share an etcd differ in their prefix, and each needs a leader.
  const path = prefix.replace(/^\//, '');
  const record = new WatchedLeaderRecord(etcd, `${electionPrefix}/leader/${settings.owner}/${path}`, clock);
  const historyPrefix = `${electionPrefix}/log/${settings.owner}/${encodeURIComponent(path)}`;
  return {
    portsOf,
    record,
    historyOf: (lease) => new EtcdHistory(etcd, historyPrefix, record, lease),
    watch: (hints, signal) => watchGateway({ etcd, prefix, hints, clock, log }, signal),
  };
}

function inS3(location: StateLocation, settings: Settings, host: Host): Storage {
  const { clock, log } = host;
  // A term's own connection to AWS ends with the term, and a standby needs S3 too.
  const cloud = new AwsCloud(settings.aws, host);
  host.onStop(() => cloud.close());
  host.onChange('aws', (next) => cloud.configure(next));
  const bucket = new StateBucket(cloud, location);
  const state = stateIn(bucket, settings.stateDir);

  const copying = loop(clock, async () => {
    // After a failure the last copy stays. The election is what reports that S3 is down.
    if (!host.isLeading()) await state.read({ timeoutMs: STATE_TIMEOUT_MS }).catch(() => {});
    return clock.now() + COPY_MS;
  });
  copying.request();
  host.onStop(copying.stop);
  let page: { readonly etag: string; readonly json: Buffer } | undefined;
  return {
    portsOf(lease) {
      if (lease === undefined) throw new Error('state_url can be written only under a lease');
      return { declarations: NO_DECLARATIONS, store: openS3Store(state, { lease, clock, log }) };
    },
    record: new S3LeaderRecord(bucket, clock),
    historyOf: (lease) => new S3History(bucket, lease),
    lastKnown() {
      const { copy } = state;
      if (copy.etag === undefined || copy.damaged !== undefined) return undefined;
      if (page?.etag !== copy.etag) {
        page = { etag: copy.etag, json: standbyPage(publicationsOf(state.listOf(copy).items, settings.owner)) };
      }
      return page.json;
    },
  };
}

function stateIn(bucket: StateBucket, stateDir: string | undefined): S3State {
  return new S3State(bucket, stateDir === undefined ? undefined : readFileStore(stateDir));
}
