/** What an operator can see and do. These shapes are the JSON of the status API, so fields are only ever added. */

/** An open set: clients must accept others. */
export type Reason =
  | 'Discovered'
  | 'NoMatchingInstances'
  /** Instances match, but none is ready or in service yet. */
  | 'NotReady'
  /** The same after a change of selector, while the old nodes still serve. */
  | 'HandingOver'
  /** The first listing has not come back yet. */
  | 'Pending'
  | 'CredentialError'
  | 'AuthorizationError'
  | 'Throttled'
  | 'DiscoveryError'
  | 'GatewayError'
  | 'Invalid'
  | 'Conflict'
  | 'NotOwned'
  /** Its declaration is gone, and it will be deleted. */
  | 'Undeclared'
  | 'InUse'
  | 'WriteRefused'
  | 'RemovalHeld'
  | 'Frozen';

/** RFC 3339, in UTC. */
export type Timestamp = string;

export interface NodeStatus {
  readonly host: string;
  readonly port: number;
  readonly weight: number;
  readonly priority: number;
  /** `null` for a node that someone else wrote. */
  readonly instance_id: string | null;
  readonly availability_zone: string | null;
}

export interface SourceStatus {
  readonly region: string;
  readonly credentials: string | null;
  /** The selector in words, such as `app=orders env=prod|canary`. */
  readonly selector: string;
  readonly priority: number;
  readonly share: number | null;
  readonly fresh: boolean;
  readonly listed_at: Timestamp | null;
  /** Running instances that match the selector; `null` when there is no listing. */
  readonly instances: number | null;
  readonly nodes: number;
  readonly error: { readonly reason: Reason; readonly message: string } | null;
}

export interface NodeChange {
  /** The instance id, or host:port for a node without one. */
  readonly instance: string;
  readonly address: string;
  readonly why: string;
}

export interface Difference {
  readonly added: readonly NodeChange[];
  readonly removed: readonly NodeChange[];
  /** The same instance with another address, port, weight or priority. */
  readonly changed: readonly NodeChange[];
  /** Other fields that differ, as dotted paths with their JSON values; `null` where absent. */
  readonly fields: readonly { readonly path: string; readonly from: unknown; readonly to: unknown }[];
}

export interface Change extends Difference {
  readonly at: Timestamp;
  /** `repair`: it undid a write by someone else, or one that landed late. */
  readonly cause: 'create' | 'update' | 'repair';
}

export interface UpstreamStatus {
  readonly name: string;
  readonly upstream_id: string;
  /** The gateway was read back, and holds the desired document. */
  readonly synced: boolean;
  /** Every source's latest listing succeeded, and is recent. */
  readonly fresh: boolean;
  /** Synced and has nodes, all of them resolved from the declaration as it now stands, which nothing rivals. */
  readonly serving: boolean;
  /** The oldest of the sources' last good listings. */
  readonly listed_at: Timestamp | null;
  readonly reason: Reason;
  readonly message: string;
  /** What the gateway held when last read. */
  readonly nodes: readonly NodeStatus[];
  readonly desired_nodes: readonly NodeStatus[];
  readonly read_at: Timestamp | null;
  /** The last write that a read-back confirmed, by this process. */
  readonly written_at: Timestamp | null;
  /** Such as `routes/orders` or `file:controller.yaml`. */
  readonly declared_by: readonly string[];
  readonly sources: readonly SourceStatus[];
  readonly frozen: boolean;
  readonly ejected: readonly string[];
  /** What `approve` would let go. */
  readonly held: { readonly kind: 'removal' | 'deletion'; readonly instances: readonly string[] } | null;
  /** Instances that match but are not ready or in service yet. */
  readonly waiting: number;
  /** The latest ten, newest first. */
  readonly changes: readonly Change[];
}

export interface DrainStatus {
  readonly instance_id: string;
  readonly group: string;
  readonly hook: string;
  readonly phase: 'removing' | 'draining' | 'completing';
  readonly since: Timestamp;
  readonly error: string | null;
}

export interface ControllerStatus {
  readonly owner: string;
  /** The start of the last complete scan; `null` before the first. */
  readonly scanned_at: Timestamp | null;
  readonly scan_interval_ms: number;
  readonly gateway_error: string | null;
  readonly watching: boolean;
  /** `null` without a queue. */
  readonly queue: {
    readonly healthy: boolean;
    readonly polled_at: Timestamp | null;
    readonly error: string | null;
  } | null;
  readonly drains: readonly DrainStatus[];
  /** Declarations too broken to have a name. */
  readonly problems: readonly string[];
}

export interface InstanceVerdict {
  readonly instance_id: string;
  readonly included: boolean;
  /** An open set: Admitted, Kept, Held, NotRunning, NoAddress, BadPortTag, NotInService, NotReady, NearMiss, ... */
  readonly reason: string;
  readonly message: string;
  readonly address: string | null;
  /** The index of its source. */
  readonly source: number;
}

export interface Explanation {
  readonly name: string;
  readonly reason: Reason;
  readonly message: string;
  readonly instances: readonly InstanceVerdict[];
  /** Such as a search for near misses that failed. */
  readonly notes: readonly string[];
}

/** What `run` would do to one upstream. */
export interface Preview extends Difference {
  readonly name: string;
  readonly upstream_id: string;
  readonly action: 'create' | 'update' | 'delete' | 'release' | 'none';
  readonly reason: Reason;
  readonly message: string;
  readonly warnings: readonly string[];
}

export type Command =
  | { readonly kind: 'freeze' | 'unfreeze' | 'approve' }
  | { readonly kind: 'eject' | 'restore'; readonly instanceId: string };

export class CommandError extends Error {
  override readonly name = 'CommandError';
  /** `unconfirmed`: it is remembered and will be retried, but the gateway does not hold it yet. */
  readonly kind: 'not-found' | 'refused' | 'unconfirmed' | 'not-ready';

  constructor(kind: CommandError['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

/** The running controller, as the status API sees it. A name may also be an upstream's id. */
export interface Operations {
  status(): ControllerStatus;
  upstreams(): readonly UpstreamStatus[];
  /** This and those below throw `CommandError`. */
  upstream(name: string): UpstreamStatus;
  explain(name: string, instanceId?: string): Promise<Explanation>;
  /** Resolves when a scan of declarations that began after the call has been applied. */
  scan(): Promise<void>;
  /** Scans, lists one upstream or all, and resolves when the outcome has reached the gateway or failed to. */
  refresh(name?: string): Promise<void>;
  /** Resolves when the gateway holds the outcome. */
  command(name: string, command: Command): Promise<void>;
}

/** Things that happen, for metrics to count. */
export type MetricEvent =
  | {
      readonly kind: 'listing';
      readonly region: string;
      readonly failure: Reason | undefined;
      readonly durationMs: number;
    }
  | { readonly kind: 'aws-call'; readonly region: string; readonly action: string; readonly ok: boolean }
  | { readonly kind: 'scan'; readonly ok: boolean; readonly durationMs: number }
  | { readonly kind: 'write'; readonly upstreamId: string; readonly result: 'confirmed' | 'refused' | 'failed' }
  | { readonly kind: 'repair'; readonly upstreamId: string }
  | { readonly kind: 'probe'; readonly ok: boolean }
  | { readonly kind: 'event'; readonly type: 'state' | 'tags' | 'spot' | 'lifecycle' | 'foreign' | 'malformed' }
  | { readonly kind: 'drain'; readonly result: 'completed' | 'gone' | 'abandoned' }
  | { readonly kind: 'reload'; readonly ok: boolean };

export type Observer = (occurrence: MetricEvent) => void;
