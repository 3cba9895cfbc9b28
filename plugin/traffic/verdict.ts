/**
 * Decides whether a cohort's error ratio is within a margin of its peers'. Every step is a likelihood ratio, and the
 * chance that one ever reaches k by luck is at most 1/k, however often it is looked at (Ville's inequality).
 */
import type { Count } from './fleet.js';

/** The evidence that each conclusion needs. So "within" is wrong at most 1 time in 20, and "worse" 1 in 1,000. */
const WITHIN = 20;
const WORSE = 1000;
/** The peers' own ratio is uncertain too, so each conclusion assumes the bound on it that is least favourable. */
const LOWER_BOUND = 100;
const UPPER_BOUND = 1000;
/** The peers' error ratio counts as this at most, so that a cohort cannot pass just because all nodes fail. */
const MAX_PEERS_RATIO = 0.1;

/** To show that a ratio is not some value, we try these multiples of that value's odds. */
const HIGHER = [1.1, 1.25, 1.5, 2, 4, 10, 100];
const LOWER = HIGHER.map((factor) => 1 / factor);
/** Most cohorts are just like their peers. With this much weight on that, 299 good requests show a ratio under 1%. */
const ALIKE = 0.992;

export type Verdict = 'within' | 'worse' | 'undecided';

/** Without `peers`, the cohort is compared with zero. */
export function verdictOf(own: Count, peers: Count | undefined, margin: number): Verdict {
  const most = peers ? 1 - lowerBound({ ...peers, errors: peers.tries - peers.errors }, UPPER_BOUND) : 0;
  if (most + margin < 1 && evidence(own, most + margin, HIGHER) >= WORSE) return 'worse';
  const least = peers ? Math.min(lowerBound(peers, LOWER_BOUND), MAX_PEERS_RATIO) : 0;
  const limit = least + margin;
  const forWithin = ALIKE * likelihoodRatio(own, least, limit) + (1 - ALIKE) * evidence(own, limit, LOWER);
  return forWithin >= WITHIN ? 'within' : 'undecided';
}

/** The highest ratio that the count is shown to be above. */
function lowerBound(count: Count, needed: number): number {
  let [shown, notShown] = [0, 1];
  for (let step = 0; step < 20; step++) {
    const middle = (shown + notShown) / 2;
    if (evidence(count, middle, HIGHER) >= needed) shown = middle;
    else notShown = middle;
  }
  return shown;
}

/** The evidence that the true odds are not those of `ratio`, but one of these multiples of them. */
function evidence(count: Count, ratio: number, factors: readonly number[]): number {
  const each = factors.map((factor) => likelihoodRatio(count, (ratio * factor) / (1 - ratio + ratio * factor), ratio));
  return each.reduce((sum, value) => sum + value) / factors.length;
}

/** How many times as likely the count is under one error ratio as under another. */
function likelihoodRatio({ tries, errors }: Count, ratio: number, other: number): number {
  const ofErrors = errors === 0 ? 0 : errors * Math.log(ratio / other);
  return Math.exp(ofErrors + (tries - errors) * Math.log((1 - ratio) / (1 - other)));
}
