/** What discovery tells the planner, and what the planner asks of discovery. */

import type { Failure, Instance, Scope } from './cloud.js';
import type { ProbeTarget } from './probe.js';
import type { Source } from './selector.js';

/** A complete answer to one selector: its instances, in any state, before `exclude_tags`. */
export interface Listing {
  readonly instances: readonly Instance[];
  readonly startedAt: number;
}

/** Unknown (neither), failed (`failure`) and empty (a `listing` without instances) are three states (G5). */
export interface ListingState {
  /** The last good one, unless it was evicted. */
  readonly listing: Listing | undefined;
  /** Of the latest attempt. */
  readonly failure: Failure | undefined;
  readonly listedAt: number | undefined;
  readonly wantedAt: number;
  readonly account: string | undefined;
}

export interface LifecycleState {
  /** By instance id, as last known. */
  readonly states: ReadonlyMap<string, string>;
  /** Whether all groups have ever been read. */
  readonly complete: boolean;
  readonly failure: Failure | undefined;
}

/** AWS has announced that an instance is going away, though EC2 still says `running`. */
export interface Retirement {
  readonly cause: 'spot' | 'terminate' | 'warm-pool';
  readonly announcedAt: number;
}

export interface Candidate extends ProbeTarget {
  readonly instanceId: string;
}

export interface Evidence {
  listing(source: Source): ListingState;
  lifecycles(scope: Scope): LifecycleState;
  /** What the latest look-up that the planner asked for found of this instance. */
  lookup(instanceId: string): Instance | undefined;
  /** `true`, why not, or `undefined` before the first answer. */
  readiness(candidate: Candidate): true | string | undefined;
  retirement(instanceId: string): Retirement | undefined;
}

export type Need =
  /** A listing that starts at this time or later. */
  | { readonly kind: 'listing'; readonly source: Source; readonly at: number }
  /** A look-up by id that starts at this time or later. */
  | { readonly kind: 'lookup'; readonly scope: Scope; readonly instanceId: string; readonly at: number }
  | { readonly kind: 'lifecycle'; readonly scope: Scope; readonly instanceId: string }
  | { readonly kind: 'probe'; readonly candidate: Candidate }
  /** Another plan at this time. */
  | { readonly kind: 'wake'; readonly at: number };
