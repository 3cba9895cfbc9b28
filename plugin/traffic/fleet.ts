/** An upstream as this folder sees it: its nodes, and the cohorts that they form. */
import { getOrInsert } from '../lib/collections.js';
import type { CohortKind } from '../model/status.js';

export interface Member {
  /** The instance's id, or the address of a node that has none. */
  readonly id: string;
  /** As `host:port`, which is how gateways name it. */
  readonly address: string;
  readonly source: string;
  readonly zone: string | undefined;
  readonly zoneId?: string;
  readonly version: string | undefined;
  /** Its Auto Scaling group. */
  readonly group: string | undefined;
  /** Its declared priority is lower than another node's, so it gets requests only when those fail. */
  readonly isFallback: boolean;
  /** It is about to be terminated, so it may close its connections, and that is no fault. */
  readonly isLeaving: boolean;
  /** The cause, while the gateway has it demoted. */
  readonly demotion?: string;
  /** Our probe of it times out. */
  readonly isTimingOut?: boolean;
  /** The wall-clock time at which its ramp under `slow_start` ends. */
  readonly warmAt?: number;
  /** The fraction of the requests that the gateways of its zone receive, as the node's metadata has it. */
  readonly zonePart?: number;
}

export interface Fleet {
  readonly id: string;
  readonly name: string;
  /** It changes when the sources do, after which a source's id may stand for other instances. */
  readonly sourcesKey: string;
  readonly members: readonly Member[];
  /** These two are as declared. */
  readonly outliers?: { readonly slow: number | undefined };
  readonly zoneAffinity?: boolean;
}

export interface Cohort {
  readonly kind: CohortKind;
  readonly id: string;
  /** Unique within the upstream. */
  readonly key: string;
  /** The ids of its members. */
  readonly nodes: readonly string[];
}

export interface Count {
  readonly tries: number;
  readonly errors: number;
}

/** Of cohorts that have the same nodes, the one whose kind comes first here gets the blame. */
export const KINDS: readonly CohortKind[] = ['source', 'version', 'node', 'zone'];

export function cohortsOf(members: readonly Member[], kinds = KINDS): Cohort[] {
  const cohorts = new Map<string, Cohort & { nodes: string[] }>();
  for (const kind of kinds) {
    for (const member of members) {
      const id = kind === 'node' ? member.id : member[kind];
      const key = `${kind} ${id}`;
      if (id !== undefined) getOrInsert(cohorts, key, () => ({ kind, id, key, nodes: [] })).nodes.push(member.id);
    }
  }
  return [...cohorts.values()];
}

export function sumOf(counts: Iterable<Count | undefined>): Count {
  const sum = { tries: 0, errors: 0 };
  for (const count of counts) {
    sum.tries += count?.tries ?? 0;
    sum.errors += count?.errors ?? 0;
  }
  return sum;
}

export function ratioOf({ tries, errors }: Count): number {
  return tries === 0 ? 0 : errors / tries;
}
