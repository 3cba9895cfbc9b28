/** What an operator can ask of the running controller. */
import type { Address } from '../lib/address.js';
import type { Configuration } from './configuration.js';
import type { Roster } from './history.js';
import type { Copy } from './ports.js';
import type { Receipt, Report } from './report.js';
import type { ControllerStatus, Explanation, Overview, UpstreamStatus } from './status.js';

/** Who gave an order and why, which the history records. */
export interface Attribution {
  readonly reason?: string;
  readonly from?: string;
  /** Who the caller claims to be. */
  readonly by?: string;
}

export type Command = Attribution &
  (
    | { readonly kind: 'freeze' | 'unfreeze' | 'approve' }
    | { readonly kind: 'eject' | 'drain' | 'restore'; readonly instanceId: string }
  );

export interface EvacuationOrder extends Attribution {
  /** The zone's id or name. */
  readonly zone: string;
  /** Without a duration, the evacuation lasts until it is cancelled. */
  readonly durationMs?: number;
  readonly cancel?: boolean;
}

export class CommandError extends Error {
  override readonly name = 'CommandError';
  /** An `unconfirmed` order is remembered and will be retried, but the gateway does not have its result yet. */
  readonly kind: 'not-found' | 'refused' | 'unconfirmed' | 'not-ready';

  constructor(kind: CommandError['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

/** A name may also be an upstream's id. A read never plans or writes. */
export interface Operations {
  status(): ControllerStatus;
  overviews(): readonly Overview[];
  upstreams(): readonly UpstreamStatus[];
  /** The ids of the instances at an address, in the upstream of exactly this name, or in all. */
  instancesAt(address: Address, name?: string): readonly string[];
  /** Returns each upstream's instances, for a search. */
  rosters(): readonly Roster[];
  /** This method and those below it throw `CommandError`. */
  upstream(name: string): UpstreamStatus;
  /** With `cached`, AWS is not asked about instances that the listings lack. */
  explain(name: string, instanceId?: string, options?: { readonly cached?: boolean }): Promise<Explanation>;
  /** Resolves when a scan of declarations that began after the call has been applied. */
  scan(): Promise<void>;
  /** Waits briefly until the gateway's declarations as of this revision are planned. If they are not, it says why. */
  catchUp(revision: string): Promise<string | undefined>;
  /** Scans, lists one upstream or all, and resolves when the outcome has reached the gateway or failed to. */
  refresh(name?: string): Promise<void>;
  /** This and the next resolve when the gateway holds the outcome. */
  command(name: string, command: Command): Promise<void>;
  /** Returns warnings, such as that no instance is in the zone, or that an upstream keeps its nodes there. */
  evacuate(order: EvacuationOrder): Promise<readonly string[]>;
  /** Takes in the requests that a gateway's worker has counted. */
  report(report: Report): Receipt;
  /**
   * Takes what a standalone gateway declares. Tells whether its version is known, so that it need not be sent again.
   */
  declare(configuration: Configuration): boolean;
  /** Plans from a gateway's copies of upstreams where they are newer than the store's, and publishes them. */
  recover(copies: readonly Copy[]): Promise<void>;
}
