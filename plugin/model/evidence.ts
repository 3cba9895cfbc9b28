/**
 * What discovery tells the planner, and what the planner asks of discovery. Evidence is immutable data. Times are by
 * the steady clock unless a comment says otherwise.
 */
import type { Failure, Instance, Member, Scope } from './cloud.js';
import type { ProbeFailure, ProbeTarget } from './probe.js';
import type { Source } from './selector.js';

/** A complete answer to one selector: its instances, in any state, before `exclude_tags`. */
export interface Listing {
  readonly instances: readonly Instance[];
  readonly startedAt: number;
}

/**
 * A source that is unknown (it has neither field), one that failed (`failure`) and one that is empty (a `listing`
 * without instances) must never be confused, or an outage of AWS would clear the nodes.
 */
export interface SourceEvidence {
  /**
   * The last successful listing, unless it was evicted from the cache. While listings fail, lookups still add to it.
   */
  readonly listing: Listing | undefined;
  /**
   * While there is no `listing`, these are the instances that lookups have shown to match. They may join, but they tell
   * us nothing about other instances.
   */
  readonly found?: readonly Instance[];
  /** Why the latest listing failed, if it did. */
  readonly failure: Failure | undefined;
  /** When the latest listing began. The planner uses it to recognise a failure from before an edit. */
  readonly attemptedAt?: number;
  readonly listedAt: number | undefined;
  /** When the listing in progress sent its latest call. It is `undefined` while that waits for our own rate limit. */
  readonly calledAt: number | undefined;
  readonly account: string | undefined;
  /** `undefined` while this source's groups are not being read. */
  readonly members:
    | {
        /** Auto Scaling has answered for each of the source's groups. */
        readonly complete: boolean;
        readonly failure: Failure | undefined;
      }
    | undefined;
}

/** What Auto Scaling last said in one scope. */
export interface Membership {
  /**
   * The members of the upstream's groups, and the instances that it asked about, by id. `null` means that Auto Scaling
   * does not know the instance.
   */
  readonly members: ReadonlyMap<string, Member | null>;
  /**
   * The last read of each whole group, by group name and then instance id. A group's members and vacancies come from
   * the same read.
   */
  readonly groups: ReadonlyMap<string, ReadonlyMap<string, Member>>;
}

/** The result of a lookup by id. A failed lookup leaves the previous result in place. */
export interface Lookup {
  /** This is `undefined` if AWS knows no such instance. */
  readonly instance: Instance | undefined;
}

export interface ProbeState {
  /**
   * This is `unknown` until `successes` probes in a row have passed, or `watch.failures` have failed. Without a
   * `watch`, one failure is enough.
   */
  readonly health: 'healthy' | 'unhealthy' | 'unknown';
  /** When `health` last changed. `since` is by the wall clock, and `at` is by the steady clock. */
  readonly since: number;
  readonly at: number;
  readonly hasPassed: boolean;
  /** How conclusive the latest failure was, and when the latest run of failures began. */
  readonly evidence?: ProbeFailure['evidence'];
  readonly failingSince?: number;
  /** Why the latest probe failed. It is `undefined` if that passed, or if no probe has finished yet. */
  readonly problem: string | undefined;
}

export interface Evidence {
  /** This changes whenever anything below does, except for the times of a listing that found nothing new. */
  readonly version: number;
  /** The sources are in the order in which they were subscribed to. */
  readonly sources: readonly SourceEvidence[];
  /** The key is the `scopeKey`. */
  readonly lifecycles: ReadonlyMap<string, Membership>;
  /** The lookups that the last plan asked for, by instance id. */
  readonly lookups: ReadonlyMap<string, Lookup>;
  /** The probes that the last plan asked for, by `probeKey`. */
  readonly probes: ReadonlyMap<string, ProbeState>;
}

export type Need =
  /**
   * Asks for a listing that starts at `at` or later, and a read of its groups. The planner runs again even if nothing
   * changed.
   */
  | { readonly kind: 'listing'; readonly source: Source; readonly at: number }
  /** Asks for a read of the source's groups that starts at `at` or later. */
  | { readonly kind: 'groups'; readonly source: Source; readonly at: number }
  /** Asks for a lookup by id that starts at `at` or later. */
  | { readonly kind: 'lookup'; readonly scope: Scope; readonly instanceId: string; readonly at: number }
  /**
   * Asks for the instance's Auto Scaling state, whatever its group: every few seconds if `urgent`, and otherwise at
   * each refresh. A failure is not reported.
   */
  | { readonly kind: 'lifecycle'; readonly scope: Scope; readonly instanceId: string; readonly urgent: boolean }
  /**
   * Asks for probes. `urgent` means that the instance is waiting to join, so it is probed each second until it is
   * healthy.
   */
  | { readonly kind: 'probe'; readonly target: ProbeTarget; readonly urgent: boolean }
  /** Asks for another plan at this time. */
  | { readonly kind: 'wake'; readonly at: number };
