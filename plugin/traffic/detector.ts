/** Runs the test over every cohort of one upstream, second by second, and names the suspects. It has no clock. */
import { getOrInsert } from '../lib/collections.js';
import { blame, type Candidate, type Counts, compare, type Finding, gapOf, MIN_GAP, PLAUSIBLE } from './blame.js';
import { type Evidence, HALF_EVIDENCE, LIMIT, NO_EVIDENCE, strengthOf, weigh } from './evidence.js';
import { type Cohort, type Count, cohortsOf, type Member, sumOf } from './fleet.js';

/** Error ratios are taken over this many seconds at most. */
export const MEMORY = 60;

/** One node's count in the present second, and its running totals at the end of each earlier one. */
class Track {
  tries = 0;
  errors = 0;
  readonly #totals = new Uint32Array(2 * (MEMORY + 1));

  close(second: number): void {
    const before = placeOf(second - 1);
    const at = placeOf(second);
    this.#totals[at] = (this.#totals[before] ?? 0) + this.tries;
    this.#totals[at + 1] = (this.#totals[before + 1] ?? 0) + this.errors;
    this.tries = this.errors = 0;
  }

  /** The totals may overflow and wrap round, which does not change their differences. */
  between(from: number, to: number): Count {
    const growth = (field: number): number =>
      ((this.#totals[placeOf(to) + field] ?? 0) - (this.#totals[placeOf(from) + field] ?? 0)) >>> 0;
    return { tries: growth(0), errors: growth(1) };
  }
}

function placeOf(second: number): number {
  return 2 * (second % (MEMORY + 1));
}

interface Watch {
  readonly cohort: Cohort;
  readonly tracks: readonly Track[];
  evidence: Evidence;
  /** The last second in which it had no evidence. */
  clearAt: number;
  isProven: boolean;
}

export class Detector {
  #tracks = new Map<string, Track>();
  #watches: Watch[] = [];
  #second = MEMORY;

  get hasEvidence(): boolean {
    return this.#watches.some(({ evidence }) => evidence !== NO_EVIDENCE);
  }

  /** Sets the nodes to compare. A cohort that is new to them starts at half the limit if its nodes are `returning`. */
  follow(members: readonly Member[], returning: ReadonlySet<string> = new Set()): void {
    const known = new Map(this.#watches.map((watch) => [watch.cohort.key, watch]));
    this.#tracks = new Map(members.map(({ id }) => [id, this.#tracks.get(id) ?? new Track()]));
    this.#watches = cohortsOf(members).map((cohort) => {
      const fresh = {
        evidence: cohort.nodes.some((id) => returning.has(id)) ? HALF_EVIDENCE : NO_EVIDENCE,
        clearAt: this.#second,
      };
      const { evidence, clearAt, isProven } = known.get(cohort.key) ?? { ...fresh, isProven: false };
      const tracks = cohort.nodes.flatMap((id) => this.#tracks.get(id) ?? []);
      return { cohort, tracks, evidence, clearAt, isProven };
    });
  }

  /** Adds to the present second. A node that is not being compared is ignored. */
  count(id: string, tries: number, errors: number): void {
    const track = this.#tracks.get(id);
    if (track === undefined) return;
    track.tries += tries;
    track.errors += errors;
  }

  /** Ends the present second, and gives the suspects. */
  step(): Finding[] {
    this.#second += 1;
    const all = sumOf([...this.#tracks.values()]);
    for (const watch of this.#watches) {
      watch.evidence = weigh(watch.evidence, sumOf(watch.tracks), all);
      if (watch.evidence === NO_EVIDENCE) this.#clear(watch);
      else watch.isProven ||= strengthOf(watch.evidence) > LIMIT;
    }
    for (const track of this.#tracks.values()) track.close(this.#second);
    return this.#watches.some(({ isProven }) => isProven) ? this.#judge() : [];
  }

  /** Each node's count over the last so many seconds. */
  countsOver(seconds: number): Counts {
    return new Map([...this.#tracks].map(([id, track]) => [id, track.between(this.#second - seconds, this.#second)]));
  }

  #judge(): Finding[] {
    const spans = new Map<number, { counts: Counts; all: Count }>();
    const spanOf = (seconds: number) =>
      getOrInsert(spans, seconds, () => {
        const counts = this.countsOver(seconds);
        return { counts, all: sumOf(counts.values()) };
      });
    const candidates = this.#watches.flatMap((watch): Candidate | [] => {
      const { cohort, isProven, evidence, clearAt } = watch;
      const candidate = { cohort, isProven, seconds: Math.min(MEMORY, this.#second - clearAt) };
      if (!isProven) return strengthOf(evidence) > PLAUSIBLE ? candidate : [];
      const { counts, all } = spanOf(candidate.seconds);
      if (gapOf(compare(candidate, counts, all)) >= MIN_GAP) return candidate;
      this.#clear(watch);
      return [];
    });
    return blame(candidates, (seconds) => spanOf(seconds).counts);
  }

  #clear(watch: Watch): void {
    watch.evidence = NO_EVIDENCE;
    watch.clearAt = this.#second;
    watch.isProven = false;
  }
}
