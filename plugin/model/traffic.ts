/** What the gateways' traffic tells the planner about one upstream. */
import type { CohortKind } from './status.js';

/** A node, zone, source or version whose nodes should be demoted, either all of them or none. */
export interface Outlier {
  readonly kind: CohortKind;
  readonly id: string;
  /** The ids of its nodes. A node that joins the zone or the version later is added. */
  readonly nodes: ReadonlySet<string>;
  /** The rest of a sentence that begins with "it". */
  readonly message: string;
  /** When the demotion ends, by the wall clock. */
  readonly until: number;
}

export interface TrafficEvidence {
  /** The oldest outlier comes first. */
  readonly outliers: readonly Outlier[];
  /** Nodes whose demotion did not help, and so ends early. */
  readonly acquitted: ReadonlySet<string>;
  /** Nodes that have returned from such a demotion, and have not shown yet that they work. */
  readonly onTrial: ReadonlySet<string>;
  /** The nodes whose probe times out and whose requests from the gateways fail too. */
  readonly unreachable: ReadonlySet<string>;
  /**
   * The fraction of requests that each zone's gateways receive, by zone id or else name. It is unset while the stored
   * fractions are close enough.
   */
  readonly zoneParts: ReadonlyMap<string, number> | undefined;
}

export const NO_TRAFFIC: TrafficEvidence = {
  outliers: [],
  acquitted: new Set(),
  onTrial: new Set(),
  unreachable: new Set(),
  zoneParts: undefined,
};

/** An outlier's first demotion lasts this long. Each relapse doubles it, up to the longest. */
export const OUTLIER_SECONDS = { first: 30, longest: 300 };
