/** The planner's own words. */
import type { Declaration } from '../declarations/declaration.js';
import type { Instance, Scope } from '../model/cloud.js';
import type { Evidence, Need } from '../model/evidence.js';

export interface Node {
  readonly host: string;
  readonly port: number;
  /** As declared or tagged, before any share scales it. */
  readonly weight: number;
  /** `undefined` for a node that someone else wrote. */
  readonly instanceId: string | undefined;
  readonly zone: string | undefined;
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
  readonly meaning: SourceHashes | undefined;
  readonly scope: Scope | undefined;
  readonly account: string | undefined;
  /** The start of the listing that the nodes came from. */
  readonly listedAt: number;
  /** G6: for each instance whose removal is held, since when. */
  readonly holds: ReadonlyMap<string, number>;
  /** G9: these nodes are of an earlier selector, and stay while the one with this hash gets ready. */
  readonly handover: { readonly selector: string; readonly until: number } | undefined;
}

/** What is true of an upstream whatever its declaration says. It is kept in labels, to survive a restart. */
export interface Flags {
  readonly frozen: boolean;
  readonly ejected: ReadonlySet<string>;
  /** It has had nodes, so the gateway plugin no longer falls back to a route's own upstream. */
  readonly served: boolean;
  readonly adopted: boolean;
}

/** Why an instance is in (it has a `node`) or out. */
export interface Verdict {
  readonly instanceId: string | undefined;
  readonly reason: string;
  readonly message: string;
  readonly node?: Node;
  readonly need?: Need;
  /** It is expected to come in. */
  readonly waiting?: boolean;
  /** The first answer about it is still on its way. */
  readonly undecided?: boolean;
  /** It may be out only because AWS's reads lag. */
  readonly doubtful?: boolean;
}

export interface Context {
  readonly now: number;
  readonly declaration: Declaration;
  readonly evidence: Evidence;
  readonly ejected: ReadonlySet<string>;
  /** The `identityOf` each node that already takes traffic. */
  readonly serving: ReadonlySet<string>;
}

export function addressOf({ host, port }: Pick<Node, 'host' | 'port'>): string {
  return `${host}:${port}`;
}

export function identityOf(node: Node): string {
  return node.instanceId ?? addressOf(node);
}
