/** The types that the parts of the planner share. */
import type { Choice } from '../declarations/choice.js';
import type { Declaration } from '../declarations/declaration.js';
import type { Action, Filter, Instance, Scope } from '../model/cloud.js';
import { WAITING_MS } from '../model/delays.js';
import type { Evidence, Need } from '../model/evidence.js';
import type { DemotionCause, TargetState, VerdictReason } from '../model/reasons.js';
import type { Source } from '../model/selector.js';
import type { TrafficEvidence } from '../model/traffic.js';

export interface Node {
  readonly host: string;
  readonly port: number;
  /** The weight that is declared or tagged, before any share scales it. */
  readonly weight: number;
  /** `undefined` for a node that someone else wrote. */
  readonly instanceId: string | undefined;
  readonly zone: string | undefined;
  readonly zoneId: string | undefined;
  /** The instance behind the node; `undefined` for a node that was only read from the gateway. */
  readonly instance?: Instance;
}

/** The hashes of the fields that decided a group's addresses. They tell whether an edit has outdated its nodes (G4). */
export interface SourceHashes {
  readonly selector: string;
  readonly address: string;
  readonly port: string;
}

/** The nodes of one source, with the selector and account that they came from. A plan starts from the last one's. */
export interface Group {
  readonly nodes: readonly Node[];
  /** `undefined` when it was stored in an unknown format, which counts as matching. */
  readonly hashes: SourceHashes | undefined;
  readonly scope: Scope | undefined;
  readonly account: string | undefined;
  /** The selector's raw filters. They are not stored, so they are unknown after a restart. */
  readonly filters?: readonly Filter[];
  /** The start of the listing that the nodes came from. */
  readonly listedAt: number;
  /** For each node that a listing has lost and whose removal is deferred, since when (G6). */
  readonly missing: ReadonlyMap<string, number>;
  /** How large the source has recently been. In a hand-over, how many nodes it had when the edit was made. */
  readonly peak: number;
  /** The time since which it has been smaller than `peak` with no drain under way. */
  readonly shrankAt?: number;
  /** An edit has taken these nodes out, and they serve until their successors can (G12). */
  readonly handover: Handover | undefined;
}

export interface Handover {
  /** The selector hash of the main source, once that has been listed. */
  readonly successor: string | undefined;
  /** When the hand-over counts as stalled, by the wall clock. */
  readonly stallsAt: number;
  /** Set if the old nodes were a fallback. Otherwise they serve in the main source's place. */
  readonly priority?: number;
}

/** What is true of an upstream whatever its declaration says. It is kept in labels, to survive a restart. */
export interface Flags {
  readonly frozen: boolean;
  readonly ejected: ReadonlySet<string>;
  /** The ejected instances whose order was `drain`. Their nodes leave only when the budget allows. */
  readonly drained: ReadonlySet<string>;
  /** It has had nodes, so the gateway plugin no longer falls back to a route's own upstream. */
  readonly served: boolean;
  readonly adopted: boolean;
}

/** The evacuated zones, by id or name. The times are of the wall clock. */
export type Evacuations = ReadonlyMap<string, { readonly since: number; readonly until: number | undefined }>;

/** Says why an instance is in the upstream or out of it. It is in if it has a `node`. */
export interface Verdict {
  readonly instanceId: string | undefined;
  readonly reason: VerdictReason;
  readonly message: string;
  readonly node?: Node;
  readonly needs?: readonly Need[];
  /** It is on its way in. */
  readonly waiting?: boolean;
  /** The first answer about it is still on its way. */
  readonly undecided?: boolean;
  /** It may be out only because AWS's reads lag. */
  readonly doubtful?: boolean;
}

export interface Demotion {
  readonly cause: DemotionCause;
  /** The message is not stored. */
  readonly message: string;
  /** By the wall clock: when an outlier is tried again. */
  readonly until?: number;
}

/**
 * One row of an upstream's target table. The document, status, `explain` and the hooks are all read from that table.
 */
export interface Target extends Pick<Verdict, 'instanceId' | 'reason' | 'message' | 'node' | 'undecided'> {
  /** The index of its group, which is that of its source. The groups of a hand-over follow those. */
  readonly source: number;
  readonly state: TargetState;
  /** By the wall clock: when a draining or missing node leaves at the latest. */
  readonly deadline: number | undefined;
  readonly demotion: Demotion | undefined;
}

export type Cause = 'spot' | Exclude<Action, 'launch'>;

/** AWS has announced that it is taking an instance, though EC2 still says `running`. */
export interface Announcement {
  readonly cause: Cause;
  /** By AWS's clock. */
  readonly announcedAt: number;
}

/** What the planner needs of the record of such an instance. */
export interface Retirement extends Announcement {
  /** When we heard of it. */
  readonly heardAt: number;
  /** While this is set, the instance waits for one of our drain hooks, and serves if the budget needs it. */
  readonly servesUntil: number | undefined;
  /**
   * We know of it from a label or an old message, so it may have ended. It keeps an instance out, but removes no node.
   */
  readonly isDoubted: boolean;
  /** Auto Scaling is giving the instance back, or may be, so it counts as on its way. */
  readonly isReturning: boolean;
  /** Its node is gone, and it no longer waits for a hook of ours. */
  readonly isReleased: boolean;
}

/** The orders of AWS and of operators that apply to all upstreams alike. */
export interface Orders {
  readonly retirements: ReadonlyMap<string, Retirement>;
  readonly evacuations: Evacuations;
  /** The instances that wait for one of our launch hooks. */
  readonly launching: ReadonlySet<string>;
  /** The longest `max_wait` of the drain hooks. */
  readonly maxWaitMs: number;
  /** Unlike the other fields, this is about one upstream. It is unset where traffic is not measured. */
  readonly traffic?: TrafficEvidence;
}

/** What is known, apart from the upstream's nodes. */
export interface Facts extends Orders {
  /** `now` is the time by the steady clock, and `wall` by the wall clock. */
  readonly now: number;
  readonly wall: number;
  readonly owner: string;
  readonly choice: Choice;
  readonly flags: Flags;
  readonly evidence: Evidence;
}

/** What earlier plans have seen of demotions. It is not stored, so its waits start over after a restart. */
export interface Relapses {
  /** For each node that has lately returned from a demotion: when, and how often in a row. */
  readonly returns: ReadonlyMap<string, { readonly at: number; readonly times: number }>;
  /** After all nodes have been sick at once, new demotions are made more cautiously until this time. */
  readonly sharedFaultUntil: number;
}

export interface Context extends Facts {
  /** The nodes that the last document demotes, by identity. */
  readonly demoted: ReadonlyMap<string, Demotion>;
  readonly relapses: Relapses;
  /** The last document's weights, by identity. It is empty unless a source weighs by capacity. */
  readonly weights: ReadonlyMap<string, number>;
  readonly declaration: Declaration;
  readonly declaredAt: number;
  /** The identities of the nodes that already take traffic. */
  readonly serving: ReadonlySet<string>;
  /** The present address of each node whose port or address fields have been edited, by instance id. */
  readonly outdated: ReadonlyMap<string | undefined, string>;
  /** The evacuations that the stored document already has. Its nodes in these zones were kept for the floor. */
  readonly evacuated: Evacuations;
  /** The stored document has old nodes that wait for their successors. */
  readonly isHandingOver: boolean;
}

export function addressOf({ host, port }: Pick<Node, 'host' | 'port'>): string {
  return `${host}:${port}`;
}

export function identityOf(node: Node): string {
  return node.instanceId ?? addressOf(node);
}

/** Whether the group's nodes were resolved under other port or address fields than this source now has. */
export function isOutdated({ hashes }: Group, { portHash }: Source, { addressHash }: Declaration): boolean {
  return hashes !== undefined && (hashes.address !== addressHash || hashes.port !== portHash);
}

export function out(instanceId: string | undefined, reason: VerdictReason, message: string): Verdict {
  return { instanceId, reason, message };
}

/** The wall clock can step, so a wait for one of its times is checked again now and then. */
export function wakeAtWall(wallAt: number, { now, wall }: Pick<Facts, 'now' | 'wall'>): Need {
  return { kind: 'wake', at: now + Math.min(Math.max(1, wallAt - wall), WAITING_MS) };
}

/**
 * Anything that waits is checked at regular times, which all upstreams share so that their calls can be merged. This
 * gives the latest of those times.
 */
export function lastCheck({ now }: Pick<Facts, 'now'>): number {
  return now - (now % WAITING_MS);
}

/** A stopped Spot or warm-pool instance can start again under the same id. An event's time is in whole seconds. */
export function hasRestarted({ cause, announcedAt }: Announcement, launchedAt = 0): boolean {
  return (cause === 'spot' || cause === 'warm-pool') && launchedAt >= announcedAt + 1000;
}
