/**
 * Decides which suspects are demoted, and for how long. It has no clock: it is told the suspects once a second.
 *
 *   suspect ──5 points worse──▶ demoted ──its time is up──▶ on trial ──300 tries or a minute──▶ cleared
 *                                │   ▲                          │
 *      the errors move or rise ──┤   └──── suspect again: ──────┘
 *                                ▼         for twice as long
 *                    undone, and no demotion for 5 minutes
 */
import { OUTLIER_SECONDS } from '../model/traffic.js';
import { type Counts, type Finding, gapOf } from './blame.js';
import { type Cohort, type Count, ratioOf, sumOf } from './fleet.js';

/** A smaller gap is reported, but is not worth the capacity that a demotion costs. */
const MIN_GAP = 0.05;
/** A demotion must be seen to help for this long before another cohort is demoted. */
const CHECK_SECONDS = 10;
/** A demotion that has not taken effect after this long has been refused, and holds up no other. */
const WRITE_SECONDS = 3;
/** No outlier is demoted for this long after a demotion that did not help. */
const PAUSE_SECONDS = 300;
const TRIAL = { tries: 300, seconds: 60 };
/** A cohort that fails again within this long of its return has relapsed. */
const RELAPSE_SECONDS = 600;
/** The other nodes' errors have risen only if they pass the mark by this many standard deviations, and this ratio. */
const RISE = { deviations: 3, ratio: 0.002 };

/** `slow` counts slow responses as errors too. */
export type Measure = 'errors' | 'slow';

export interface Suspicion extends Finding {
  readonly measure: Measure;
}

export interface Standing {
  readonly suspicion: Suspicion;
  /** What `outliers` does about it. `paused` means nothing for now, since a demotion has not helped. */
  readonly action: 'demoted' | 'refused' | 'on-trial' | 'paused' | undefined;
}

export interface Case {
  /** The suspect as it was at the demotion, but with the cohort's present nodes. */
  suspicion: Suspicion;
  readonly demotedAt: number;
  readonly until: number;
  /** Its demotions in a row, this one included. */
  readonly times: number;
  /** What the other nodes have had in the first seconds without it. */
  readonly after: { tries: number; errors: number; seconds: number };
  trialTries: number;
}

export interface Second {
  readonly now: number;
  readonly suspicions: readonly Suspicion[];
  /** The suspects, by their cohort's key. */
  readonly cohorts: ReadonlyMap<string, Cohort>;
  /** Whether the gateway has the node demoted. */
  isDemoted(node: string): boolean;
  /** This second's counts of the nodes that are not demoted. */
  counts(measure: Measure): Counts;
}

export class Outliers {
  readonly #cases = new Map<string, Case>();
  /** The cases that were cleared lately. */
  readonly #cleared = new Map<string, Case>();
  #undone: { readonly at: number; readonly cohort: Cohort } | undefined;

  /** Those that are demoted or on trial, oldest first. */
  get cases(): readonly Case[] {
    return [...this.#cases.values()];
  }

  /** Set during the pause after a demotion that did not help. */
  get undone(): Cohort | undefined {
    return this.#undone?.cohort;
  }

  /** Whether any cohort is demoted or on trial, or was lately. */
  get isEmpty(): boolean {
    return this.#cases.size + this.#cleared.size === 0 && this.#undone === undefined;
  }

  step(second: Second): void {
    const { now, suspicions, cohorts } = second;
    if (this.#undone && now >= this.#undone.at + PAUSE_SECONDS) this.#undone = undefined;
    for (const [key, { until }] of this.#cleared) if (now >= until + RELAPSE_SECONDS) this.#cleared.delete(key);
    for (const [key, each] of this.#cases) {
      const cohort = cohorts.get(key);
      if (cohort) each.suspicion = { ...each.suspicion, cohort };
      if (!cohort || this.#isOver(each, second)) this.#cases.delete(key);
    }
    for (const suspicion of this.#undone ? [] : suspicions.filter(isFarWorse)) {
      const { key } = suspicion.cohort;
      const last = this.#cases.get(key) ?? this.#cleared.get(key);
      // A cohort that relapses need not wait its turn, since demoting it has helped before.
      if (last ? now <= last.until : this.cases.some((each) => isBeingChecked(each, second))) continue;
      const times = (last?.times ?? 0) + 1;
      const until = now + Math.min(OUTLIER_SECONDS.longest, OUTLIER_SECONDS.first * 2 ** (times - 1));
      const after = { tries: 0, errors: 0, seconds: 0 };
      this.#cases.set(key, { suspicion, demotedAt: now, until, times, after, trialTries: 0 });
    }
  }

  #isOver(each: Case, second: Second): boolean {
    const { now, suspicions, isDemoted } = second;
    const { cohort } = each.suspicion;
    const isSuspect = suspicions.some((suspicion) => suspicion.cohort.key === cohort.key);
    if (now >= each.until) {
      each.trialTries += countOf(cohort, second.counts('errors')).tries;
      if (isSuspect || (each.trialTries < TRIAL.tries && now < each.until + TRIAL.seconds)) return false;
      this.#cleared.set(cohort.key, each);
      return true;
    }
    // The planner refuses to demote most of an upstream. Such a cohort goes on being measured, and may recover.
    if (!cohort.nodes.some(isDemoted)) return !isSuspect && now >= each.demotedAt + WRITE_SECONDS;
    if (!(haveRisen(each, second) || suspicions.some((other) => haveMoved(each, other, now)))) return false;
    this.#undone = { at: now, cohort };
    return true;
  }
}

/** The gap must be there beyond two standard deviations of its own measurement. */
function isFarWorse(suspicion: Suspicion): boolean {
  const ratio = ratioOf(suspicion.own);
  return gapOf(suspicion) - 2 * Math.sqrt((ratio * (1 - ratio)) / suspicion.own.tries) >= MIN_GAP;
}

function isBeingChecked({ suspicion, demotedAt, after }: Case, { now, isDemoted }: Second): boolean {
  return suspicion.cohort.nodes.some(isDemoted) ? after.seconds < CHECK_SECONDS : now < demotedAt + WRITE_SECONDS;
}

function countOf({ nodes }: Cohort, counts: Counts): Count {
  return sumOf(nodes.map((node) => counts.get(node)));
}

/** Whether the other nodes now have over half of the errors that the demotion was to save, as under overload. */
function haveRisen({ suspicion, after }: Case, second: Second): boolean {
  if (after.seconds >= CHECK_SECONDS) return false;
  const counts = second.counts(suspicion.measure);
  const [all, own] = [sumOf(counts.values()), countOf(suspicion.cohort, counts)];
  after.tries += all.tries - own.tries;
  after.errors += all.errors - own.errors;
  after.seconds += 1;
  const before = sumOf(suspicion.counts.values());
  const others = { tries: before.tries - suspicion.own.tries, errors: before.errors - suspicion.own.errors };
  const mark = (ratioOf(before) + ratioOf(others)) / 2;
  const deviation = Math.sqrt(mark * (1 / after.tries + 1 / before.tries));
  return ratioOf(after) > mark + RISE.deviations * deviation + RISE.ratio;
}

/** Whether nodes that were well have begun to fail with the demotion, as when a hash sends a bad client to them. */
function haveMoved({ suspicion, demotedAt }: Case, other: Suspicion, now: number): boolean {
  const isApart = !other.cohort.nodes.some((node) => suspicion.cohort.nodes.includes(node));
  const before = countOf(other.cohort, suspicion.counts);
  const wasWell = before.tries > 0 && ratioOf(before) < ratioOf(other.own) / 3;
  const isComparable = other.measure === suspicion.measure && isFarWorse(other);
  return isApart && isComparable && wasWell && now - other.seconds <= demotedAt + CHECK_SECONDS;
}
