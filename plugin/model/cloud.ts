/**
 * The calls that we make to AWS. Every call has a deadline, and either gives a complete answer or throws a
 * `CloudError`.
 */

import type { Turn } from '../lib/fair.js';
import type { CloudReason } from './reasons.js';

/** The region and the identity that a call uses. */
export interface Scope {
  readonly region: string;
  /** An entry of the controller's file; `undefined` is the default chain. */
  readonly credentials: string | undefined;
}

export interface Filter {
  readonly name: string;
  readonly values: readonly string[];
}

export interface Addresses {
  readonly private: string | undefined;
  readonly public: string | undefined;
  readonly ipv6: string | undefined;
}

export interface Instance {
  readonly id: string;
  /** pending, running, shutting-down, terminated, stopping or stopped. */
  readonly state: string;
  readonly account: string | undefined;
  readonly zone: string | undefined;
  /** A zone's id is the same in every account, unlike its name. */
  readonly zoneId?: string;
  readonly imageId?: string;
  /** The last start, in milliseconds since the epoch. */
  readonly launchedAt: number | undefined;
  readonly vcpus?: number;
  readonly tags: ReadonlyMap<string, string>;
  /** The primary addresses of each interface, by device index. */
  readonly interfaces: readonly (Addresses | undefined)[];
}

/** Which release an instance runs: the value of `versionTag`, or else its image and its launch template's version. */
export function versionOf({ imageId, tags }: Instance, versionTag: string | undefined): string | undefined {
  const parts =
    versionTag === undefined ? [imageId, tags.get('aws:ec2launchtemplate:version')] : [tags.get(versionTag)];
  return parts.filter(Boolean).join('/') || undefined;
}

/** What Auto Scaling is doing to a member when it fires a lifecycle hook. `warm-pool` is any move into a warm pool. */
export type Action = 'launch' | 'terminate' | 'root-volume' | 'warm-pool';

/** A member's lifecycle state, as the adapter has decoded it. */
export interface Lifecycle {
  /** The state as AWS names it, such as `Pending:Wait`. It is only displayed, and nothing is decided from it. */
  readonly lifecycle: string;
  /** A `pending` member enters service by itself. Standby and a warm pool can last for ever. */
  readonly phase: 'in-service' | 'pending' | 'standby' | 'warm' | 'out';
  /** Set while the member may be waiting for a hook. */
  readonly action: Action | undefined;
  /** It counts toward the group's desired capacity, so the group launches nothing in its place. */
  readonly fillsPlace: boolean;
}

/** An instance's membership of an Auto Scaling group. */
export interface Member extends Lifecycle {
  readonly instanceId: string;
  readonly group: string;
  readonly zone?: string;
  /** Its `WeightedCapacity`. */
  readonly weight?: number;
  /** How many instances its group has yet to launch. Only a read of whole groups tells this. */
  readonly vacancies?: number;
}

export interface HookAction {
  readonly group: string;
  readonly hook: string;
  readonly instanceId: string;
}

export type HookResult = 'CONTINUE' | 'ABANDON';

export interface Message {
  readonly body: string;
  readonly receipt: string;
}

export interface Queue extends Scope {
  readonly url: string;
}

/** A call may have to wait for our own rate limit. That wait does not count toward its deadline. */
export interface CallOptions extends Partial<Turn> {
  /** Called with `true` when a request is sent, and with `false` when the next one has to wait for the rate limit. */
  onSent?(sent: boolean): void;
  /** Called after each page, with the number of instances so far. */
  onPage?(instances: number): void;
}

/** With neither field, the query asks for the members of every group in the scope. */
export interface MemberQuery {
  /** These are exact names, without wildcards. */
  readonly groups?: readonly string[];
  readonly instanceIds?: readonly string[];
}

/** One value for CloudWatch. */
export interface Metric {
  readonly name: string;
  readonly dimensions: Readonly<Record<string, string>>;
  readonly unit: 'Count' | 'Seconds';
  readonly value: number;
  /** By the wall clock. */
  readonly at: number;
}

export interface Cloud {
  /** Reads every page, and gives each instance once, whatever its state. */
  describeInstances(
    scope: Scope,
    filters: readonly Filter[],
    /**
     * A call by `instanceIds` works during a zone's outage, unless one of them is in that zone. Unknown ids are left
     * out.
     */
    options?: CallOptions & { readonly instanceIds?: readonly string[] },
  ): Promise<Instance[]>;
  describeMembers(scope: Scope, query?: MemberQuery, options?: CallOptions): Promise<Member[]>;
  /** Whether the group has an instance refresh in progress. */
  isRefreshing(scope: Scope, group: string): Promise<boolean>;
  /** These two give `false` when the hook is not waiting for that instance. */
  heartbeat(scope: Scope, action: HookAction): Promise<boolean>;
  completeHook(scope: Scope, action: HookAction, result: HookResult): Promise<boolean>;
  /** Makes one long poll, which `signal` can end early. */
  receive(queue: Queue, signal: AbortSignal): Promise<Message[]>;
  acknowledge(queue: Queue, receipts: readonly string[]): Promise<void>;
  putMetrics(scope: Scope, metrics: readonly Metric[]): Promise<void>;
}

export class CloudError extends Error {
  override readonly name = 'CloudError';
  readonly reason: CloudReason;
  /** AWS refused something in this request, such as a filter. Other requests may well succeed. */
  readonly invalid: boolean;

  constructor(reason: CloudReason, message: string, options?: ErrorOptions & { readonly invalid?: boolean }) {
    super(message, options);
    this.reason = reason;
    this.invalid = options?.invalid ?? false;
  }
}

export interface Failure {
  readonly reason: CloudReason;
  readonly message: string;
}

export function failureOf(error: unknown): Failure {
  if (error instanceof CloudError) return { reason: error.reason, message: error.message };
  return { reason: 'DiscoveryError', message: String(error) };
}

export function scopeKey({ region, credentials = '' }: Scope): string {
  return `${region}/${credentials}`;
}
