/**
 * The one test for nodes, zones, sources and versions: does a cohort have more of its upstream's errors than its part
 * of the tries explains? Only the errors' distribution counts, never their number, so a fault that hits all nodes alike
 * is no evidence. It is a sequential test, after Lindon and Malek (2022), so it may be run every second without false
 * alarms adding up.
 *
 * In one second, let `n` be the cohort's tries, `p` its part of all tries, `c` its errors, and `e` all errors. For each
 * factor `r`, `L[r]` is the evidence that the cohort fails `r` times as often as its peers:
 *
 *   step = c * ln(r) - e * ln(1 - p + p * r) - n / 100
 *   L[r] = L[r] + min(step, 14), kept between 0 and 42
 *
 * A cohort is suspect once any `L[r]` passes 21, which takes at least two seconds, if its error ratio is also a
 * percentage point above its peers'. The suspicion ends when that gap is gone, or when the evidence is back at zero.
 *
 * The test needs about ten errors from one node in twelve, and more from a cohort that has most of the traffic. So a
 * node with only a few requests a minute may never be named.
 */
import type { Count } from './fleet.js';

/** How many times as often as its peers a faulty cohort might fail. */
const FACTORS = [4, 10, 30, 100];

/** A cohort is suspect once its evidence passes this. */
export const LIMIT = 21;
/** One second never suffices, since a node may hiccup, and one gateway may report a shared fault before another. */
const MAX_STEP = 14;
/** A long fault is forgotten as quickly as a short one. */
const MAX_EVIDENCE = 2 * LIMIT;
/** Without this, a stray error would stay on record for as long as no peer fails. */
const FORGIVEN_PER_TRY = 0.01;

/** A log-likelihood ratio for each of the factors. */
export type Evidence = readonly number[];

export const NO_EVIDENCE: Evidence = FACTORS.map(() => 0);
/** A cohort that returns from a demotion starts with this evidence. */
export const HALF_EVIDENCE: Evidence = FACTORS.map(() => LIMIT / 2);

/** Takes in one second. `all` includes `own`. The result is `NO_EVIDENCE` itself when nothing is left. */
export function weigh(evidence: Evidence, own: Count, all: Count): Evidence {
  if (own.tries === 0 || (own.errors === 0 && evidence === NO_EVIDENCE)) return evidence;
  const part = own.tries / all.tries;
  const next: number[] = [];
  for (const factor of FACTORS) {
    const step = own.errors * Math.log(factor) - all.errors * Math.log(1 - part + part * factor);
    const sum = (evidence[next.length] ?? 0) + Math.min(MAX_STEP, step - FORGIVEN_PER_TRY * own.tries);
    next.push(Math.max(0, Math.min(MAX_EVIDENCE, sum)));
  }
  return strengthOf(next) > 0 ? next : NO_EVIDENCE;
}

export function strengthOf(evidence: Evidence): number {
  let strength = 0;
  for (const each of evidence) strength = Math.max(strength, each);
  return strength;
}
