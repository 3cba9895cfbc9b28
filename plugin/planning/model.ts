/** The planner's own words. */
import type { Choice } from '../declarations/choice.js';
import type { Declaration } from '../declarations/declaration.js';
import type { Instance, Scope } from '../model/cloud.js';
import type { Evidence, Need } from '../model/evidence.js';
import type { VerdictReason } from '../model/reasons.js';

export interface Node {
  readonly host: string;
  readonly port: number;
  /** As declared or tagged, before any share scales it. */
  readonly weight: number;
  /** `undefined` for a node that someone else wrote. */
  readonly instanceId: string | undefined;
  readonly zone: string | undefined;
  readonly zoneId: string | undefined;
  /** What it was derived from; `undefined` for a node that was only read from the gateway. */
  readonly instance?: Instance;
}

/** The hashes of the fields that decided a group's endpoints (G4). */
export interface SourceHashes {
  readonly selector: string;
  readonly address: string;
  readonly port: string;
}

/** The nodes of one source, with what they mean. Each plan starts from the groups that the last one left. */
export interface Group {
  readonly nodes: readonly Node[];
  /** `undefined` when it was stored in an unknown format, which counts as matching. */
  readonly hashes: SourceHashes | undefined;
  readonly scope: Scope | undefined;
  readonly account: string | undefined;
  /** The start of the listing that the nodes came from. */
  readonly listedAt: number;
  /** G6: for each instance that has gone missing and whose removal is held, since when. */
  readonly holds: ReadonlyMap<string, number>;
  /** G12: an edit has taken these nodes out, and they serve until their successors can. */
  readonly handover: Handover | undefined;
}

export interface Handover {
  /** The selector hash of the main source, once that has been listed. */
  readonly successor: string | undefined;
  /** By the wall clock. */
  readonly stallsAt: number;
  /** Of nodes that were a fallback. The others stand in for the main source. */
  readonly priority?: number;
}

/** What is true of an upstream whatever its declaration says. It is kept in labels, to survive a restart. */
export interface Flags {
  readonly frozen: boolean;
  readonly ejected: ReadonlySet<string>;
  /** It has had nodes, so the gateway plugin no longer falls back to a route's own upstream. */
  readonly served: boolean;
  readonly adopted: boolean;
  /** It was made from nothing, and since then some source has not answered, or it has waited to meet its floor. */
  readonly partial: boolean;
}

/** By zone id or name. The times are of the wall clock. */
export type Evacuations = ReadonlyMap<string, { readonly since: number; readonly until: number | undefined }>;

/** Why an instance is in (it has a `node`) or out. */
export interface Verdict {
  readonly instanceId: string | undefined;
  readonly reason: VerdictReason;
  readonly message: string;
  readonly node?: Node;
  readonly need?: Need;
  /** It is on its way in. */
  readonly waiting?: boolean;
  /** The first answer about it is still on its way. */
  readonly undecided?: boolean;
  /** It may be out only because AWS's reads lag. */
  readonly doubtful?: boolean;
}

/** AWS has announced that an instance is going away, though EC2 still says `running`. */
export interface Retirement {
  readonly cause: 'spot' | 'terminate' | 'warm-pool';
  /** By AWS's clock. */
  readonly announcedAt: number;
  /** Read from a label after a restart. It may have ended since, so it keeps an instance out but removes none. */
  readonly recalled?: boolean;
  /** Auto Scaling is giving it back, or may have, so it counts as on its way. */
  readonly returning?: boolean;
  /**
   * A hook of ours holds the instance, so its node may serve on while a successor is on its way. Only a listing from
   * `knownAt` on can show that none is.
   */
  readonly hold?: { readonly knownAt: number };
}

/** What holds for all upstreams alike. */
export interface Orders {
  readonly retirements: ReadonlyMap<string, Retirement>;
  readonly evacuations: Evacuations;
  /** Instances that a launch hook of ours holds. */
  readonly launching: ReadonlySet<string>;
}

/** What is known, apart from the upstream's nodes. */
export interface Facts extends Orders {
  /** By the steady clock. */
  readonly now: number;
  readonly wall: number;
  readonly owner: string;
  readonly choice: Choice;
  readonly flags: Flags;
  readonly evidence: Evidence;
}

export interface Context extends Facts {
  readonly declaration: Declaration;
  readonly declaredAt: number;
  /** The `identityOf` each node that already takes traffic. */
  readonly serving: ReadonlySet<string>;
  /** By instance id, the address of each of those that was resolved under other port or address fields. */
  readonly outdated: ReadonlyMap<string | undefined, string>;
  /** Those that the stored document has already taken in. Its nodes in these zones were kept for the floor. */
  readonly evacuated: Evacuations;
}

export function addressOf({ host, port }: Pick<Node, 'host' | 'port'>): string {
  return `${host}:${port}`;
}

export function identityOf(node: Node): string {
  return node.instanceId ?? addressOf(node);
}

export function isOutdated({ hashes }: Group, { addressHash, portHash }: Declaration): boolean {
  return hashes !== undefined && (hashes.address !== addressHash || hashes.port !== portHash);
}

export function out(instanceId: string | undefined, reason: VerdictReason, message: string): Verdict {
  return { instanceId, reason, message };
}

/** The wall clock can step, so a wait for one of its times is checked again now and then. */
export function wakeAtWall(wallAt: number, { now, wall }: Pick<Facts, 'now' | 'wall'>): Need {
  return { kind: 'wake', at: now + Math.min(Math.max(1, wallAt - wall), 10_000) };
}
