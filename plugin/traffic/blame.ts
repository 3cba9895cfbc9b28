/**
 * Chooses among cohorts that overlap. A bad node makes its zone look bad, and a bad zone makes its nodes look bad, so
 * the blame goes to the cohort that explains the errors best, without including healthy nodes.
 */
import { LIMIT } from './evidence.js';
import { type Cohort, type Count, KINDS, ratioOf, sumOf } from './fleet.js';

/** Real nodes are never quite equal, so a suspect's error ratio must be this far above its peers'. */
export const MIN_GAP = 0.01;
/** With this much evidence a cohort is not suspect yet, but may turn out to be the better explanation. */
export const PLAUSIBLE = LIMIT / 3;
/** A node is healthy if its peers' error ratio fits it this much better than its cohort's, as a log-likelihood. */
const HEALTHY_FIT = 3;
/** A cohort is not to blame if at least this fraction of its tries went to healthy nodes. */
const HEALTHY_PART = 0.2;
/** This bounds the work when hundreds of unrelated nodes fail. */
const MAX_ROUNDS = 20;

export interface Candidate {
  readonly cohort: Cohort;
  /** Whether the cohort's evidence has passed the limit. */
  readonly isProven: boolean;
  /** For how long it has had any evidence, up to a minute. */
  readonly seconds: number;
}

export interface Finding extends Candidate {
  readonly own: Count;
  readonly peers: Count;
  /** The counts of every node, over the same seconds. The peers leave out the nodes of other suspects. */
  readonly counts: Counts;
}

export type Counts = ReadonlyMap<string, Count>;

/** `countsOver` gives each node's count over the last so many seconds. No node is blamed twice. */
export function blame(candidates: readonly Candidate[], countsOver: (seconds: number) => Counts): Finding[] {
  const findings: Finding[] = [];
  const explained = new Set<string>();
  const unexplained = (seconds: number): Counts =>
    new Map([...countsOver(seconds)].filter(([node]) => !explained.has(node)));
  const queue = candidates.filter(({ isProven }) => isProven).sort((a, b) => sizeOf(b) - sizeOf(a));

  for (let round = 0; round < MAX_ROUNDS; round++) {
    while (queue[0]?.cohort.nodes.every((node) => explained.has(node))) queue.shift();
    if (queue[0] === undefined) break;
    const nodes = new Set(queue[0].cohort.nodes);
    const rivals = candidates.filter(({ cohort }) => cohort.nodes.some((node) => nodes.has(node)));
    const best = bestOf(rivals, unexplained(queue[0].seconds));
    if (best === undefined) {
      queue.shift();
      continue;
    }
    if (best.isProven) findings.push({ ...compare(best, unexplained(best.seconds)), counts: countsOver(best.seconds) });
    for (const node of best.cohort.nodes) explained.add(node);
  }
  return findings.filter((finding) => gapOf(finding) >= MIN_GAP);
}

export function compare(candidate: Candidate, counts: Counts, all = sumOf(counts.values())): Finding {
  const own = sumOf(candidate.cohort.nodes.map((node) => counts.get(node)));
  return { ...candidate, own, peers: { tries: all.tries - own.tries, errors: all.errors - own.errors }, counts };
}

/** A cohort without peers has no gap. */
export function gapOf({ own, peers }: Pick<Finding, 'own' | 'peers'>): number {
  return peers.tries === 0 ? 0 : ratioOf(own) - ratioOf(peers);
}

function sizeOf({ cohort }: Candidate): number {
  return cohort.nodes.length;
}

function bestOf(rivals: readonly Candidate[], counts: Counts): Finding | undefined {
  const all = sumOf(counts.values());
  const rank = ({ cohort }: Finding): number => KINDS.indexOf(cohort.kind);
  return rivals
    .map((rival) => compare(rival, counts, all))
    .filter((rival) => gapOf(rival) >= MIN_GAP && gainOf(rival) >= PLAUSIBLE && failsAsOne(rival))
    .sort((a, b) => gainOf(b) - gainOf(a) || rank(a) - rank(b))[0];
}

/** How much better two error ratios explain the counts than one does. */
function gainOf({ own, peers }: Finding): number {
  const shared = ratioOf(sumOf([own, peers]));
  return (
    likelihood(own, ratioOf(own)) -
    likelihood(own, shared) +
    likelihood(peers, ratioOf(peers)) -
    likelihood(peers, shared)
  );
}

function failsAsOne({ cohort, own, peers, counts }: Finding): boolean {
  const isHealthy = (count: Count | undefined): boolean =>
    count !== undefined && likelihood(count, ratioOf(peers)) - likelihood(count, ratioOf(own)) > HEALTHY_FIT;
  return sumOf(cohort.nodes.map((node) => counts.get(node)).filter(isHealthy)).tries < HEALTHY_PART * own.tries;
}

/**
 * The log-likelihood of a count at an error ratio. The ratio is kept away from 0 and 1, where the logarithm is
 * infinite.
 */
function likelihood({ tries, errors }: Count, ratio: number): number {
  const bounded = Math.min(0.999, Math.max(0.001, ratio));
  return errors * Math.log(bounded) + (tries - errors) * Math.log(1 - bounded);
}
