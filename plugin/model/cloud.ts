/** AWS, narrowed to what we ask of it. Every call has a deadline, and is complete or throws a `CloudError`. */

/** Where to ask, and as whom. */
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
  /** The last start, in milliseconds since the epoch. */
  readonly launchedAt: number | undefined;
  readonly tags: ReadonlyMap<string, string>;
  /** The primary addresses of each interface, by device index. */
  readonly interfaces: readonly (Addresses | undefined)[];
}

/** An instance's place in an Auto Scaling group. */
export interface Member {
  readonly instanceId: string;
  readonly group: string;
  /** InService, Pending:Wait, Terminating:Wait, Standby, Warmed:Running, ... */
  readonly lifecycle: string;
}

export interface HookAction {
  readonly group: string;
  readonly hook: string;
  readonly instanceId: string;
}

export interface Message {
  readonly body: string;
  readonly receipt: string;
}

export interface Queue extends Scope {
  readonly url: string;
}

export interface Cloud {
  /** Every page, each instance once, in any state. */
  describeInstances(
    scope: Scope,
    filters: readonly Filter[],
    onPage?: (instances: number) => void,
  ): Promise<Instance[]>;
  /** The members of every group in the scope, or only those among `instanceIds`. */
  describeMembers(scope: Scope, instanceIds?: readonly string[]): Promise<Member[]>;
  /** These two give `false` when the hook is not waiting for that instance. */
  heartbeat(scope: Scope, action: HookAction): Promise<boolean>;
  completeHook(scope: Scope, action: HookAction): Promise<boolean>;
  /** One long poll, which `signal` ends early. */
  receive(queue: Queue, signal: AbortSignal): Promise<Message[]>;
  acknowledge(queue: Queue, receipts: readonly string[]): Promise<void>;
}

export type CloudReason = 'CredentialError' | 'AuthorizationError' | 'Throttled' | 'DiscoveryError';

export class CloudError extends Error {
  override readonly name = 'CloudError';
  readonly reason: CloudReason;

  constructor(reason: CloudReason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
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
