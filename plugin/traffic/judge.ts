/** Turns one upstream's counts into its suspects, and into what the planner is to do about them. It has no clock. */
import { isDeepStrictEqual } from 'node:util';
import { NO_TRAFFIC, type Outlier, type TrafficEvidence } from '../model/traffic.js';
import { Detector, MEMORY } from './detector.js';
import { type Cohort, type Count, cohortsOf, type Fleet, type Member, sumOf } from './fleet.js';
import { type Case, type Measure, Outliers, type Standing, type Suspicion } from './outliers.js';
import { failureOf } from './words.js';

/** A node is unreachable if half of its recent tries have failed, and more than one. Counts decay each second. */
const UNREACHABLE = { errors: 1.5, decay: 0.9, forgotten: 0.5 };

export interface JudgedCount extends Count {
  readonly member: Member;
  readonly slow: number;
}

export function hasFaults({ errors, slow }: JudgedCount): boolean {
  return errors + slow > 0;
}

export class Judge {
  readonly #detectors: Record<Measure, Detector> = { errors: new Detector(), slow: new Detector() };
  #outliers = new Outliers();
  #fleet: Fleet | undefined;
  #cohorts: ReadonlyMap<string, Cohort> | undefined;
  #demoted: ReadonlySet<string> = new Set();
  #leaving: ReadonlySet<string> = new Set();
  /** The counts of the nodes that have lately failed most of a second's tries. */
  readonly #recent = new Map<string, Count>();
  /** The end of each demotion by the wall clock, worked out once so that it does not waver. */
  readonly #ends = new WeakMap<Case, number>();
  #standings: readonly Standing[] = [];
  #evidence = NO_TRAFFIC;
  /** How many seconds in a row have had no error and no slow response. */
  #calmSeconds = 0;

  /** A demoted cohort gets no requests, so it stays a suspect until it has passed its trial. */
  get standings(): readonly Standing[] {
    return this.#standings;
  }

  /** The same object until something in it changes. */
  get evidence(): TrafficEvidence {
    return this.#evidence;
  }

  /** Whether it knows nothing that a new judge would not, and has had nothing to do for a minute. */
  get isIdle(): boolean {
    if (this.#calmSeconds < MEMORY || this.#evidence !== NO_TRAFFIC || !this.#outliers.isEmpty) return false;
    const { errors, slow } = this.#detectors;
    return this.#demoted.size + this.#recent.size === 0 && !errors.hasEvidence && !slow.hasEvidence;
  }

  follow(fleet: Fleet): void {
    const returning = new Set(this.#fleet?.members.flatMap(({ id, demotion }) => (demotion === 'outlier' ? id : [])));
    // A demoted node gets only retries, which are unlike other requests.
    const compared = fleet.members.filter(({ demotion }) => !demotion);
    this.#detectors.errors.follow(compared, returning);
    this.#detectors.slow.follow(fleet.outliers?.slow ? compared : [], returning);
    this.#demoted = new Set(fleet.members.flatMap(({ id, demotion }) => (demotion ? id : [])));
    this.#leaving = new Set(fleet.members.flatMap(({ id, isLeaving }) => (isLeaving ? id : [])));
    if (!fleet.outliers) this.#outliers = new Outliers();
    [this.#fleet, this.#cohorts] = [fleet, undefined];
  }

  /** Ends the second `now`, at which the wall clock shows `wall`. */
  step(counts: readonly JudgedCount[], now: number, wall: number, zoneParts: TrafficEvidence['zoneParts']): void {
    this.#calmSeconds = counts.some(hasFaults) ? 0 : this.#calmSeconds + 1;
    for (const { member, tries, errors, slow } of counts) {
      this.#detectors.errors.count(member.id, tries, errors);
      // A node under slow_start is expected to be slow.
      if (wall >= (member.warmAt ?? 0)) this.#detectors.slow.count(member.id, tries, Math.min(tries, errors + slow));
    }
    const failing = this.#detectors.errors.step().map((finding): Suspicion => ({ ...finding, measure: 'errors' }));
    const blamed = new Set(failing.flatMap(({ cohort }) => cohort.nodes));
    const slow = this.#detectors.slow.step().filter(({ cohort }) => !cohort.nodes.some((node) => blamed.has(node)));
    const found = [...failing, ...slow.map((finding): Suspicion => ({ ...finding, measure: 'slow' }))];
    // A node that is leaving may close its connections, which is no fault. It still counts as a peer of the others.
    const suspicions = found.filter(({ cohort }) => !cohort.nodes.every((node) => this.#leaving.has(node)));
    if (this.#fleet?.outliers) {
      this.#cohorts ??= new Map(cohortsOf(this.#fleet.members).map((cohort) => [cohort.key, cohort]));
      this.#outliers.step({
        ...{ now, suspicions, cohorts: this.#cohorts },
        isDemoted: (node) => this.#demoted.has(node),
        counts: (measure) => this.#detectors[measure].countsOver(1),
      });
    }
    this.#standings = this.#standingsOf(suspicions, now);
    const { cases, undone } = this.#outliers;
    const evidence = {
      outliers: cases.filter(({ until }) => now < until).map((each) => this.#outlierOf(each, now, wall)),
      acquitted: new Set(undone?.nodes),
      onTrial: new Set(cases.flatMap(({ until, suspicion }) => (now < until ? [] : suspicion.cohort.nodes))),
      unreachable: this.#unreachable(counts),
      zoneParts,
    };
    const isQuiet = cases.length + evidence.unreachable.size === 0 && !undone && !zoneParts;
    if (isQuiet) this.#evidence = NO_TRAFFIC;
    else if (!isDeepStrictEqual(evidence, this.#evidence)) this.#evidence = evidence;
  }

  #standingsOf(suspicions: readonly Suspicion[], now: number): Standing[] {
    const action = this.#outliers.undone && 'paused';
    const standings = new Map<string, Standing>(
      suspicions.map((each) => [each.cohort.key, { suspicion: each, action }]),
    );
    for (const { suspicion, demotedAt, until } of this.#outliers.cases) {
      const { key, nodes } = suspicion.cohort;
      const isOut = now === demotedAt || nodes.some((node) => this.#demoted.has(node));
      const action = now >= until ? 'on-trial' : isOut ? 'demoted' : 'refused';
      standings.set(key, { suspicion: standings.get(key)?.suspicion ?? suspicion, action });
    }
    return [...standings.values()];
  }

  #outlierOf(each: Case, now: number, wall: number): Outlier {
    const { kind, id, nodes } = each.suspicion.cohort;
    const until = this.#ends.get(each) ?? Math.round(wall + 1000 * (each.until - now));
    this.#ends.set(each, until);
    const message = `${kind === 'node' ? '' : `is of the ${kind} ${id}, which `}${failureOf(each.suspicion)}`;
    return { kind, id, nodes: new Set(nodes), message, until };
  }

  /** This does not use the detector, which forgets a node as soon as it is demoted for failing its probe. */
  #unreachable(counts: readonly JudgedCount[]): Set<string> {
    for (const [id, { tries, errors }] of this.#recent) {
      if (errors < UNREACHABLE.forgotten) this.#recent.delete(id);
      else this.#recent.set(id, { tries: tries * UNREACHABLE.decay, errors: errors * UNREACHABLE.decay });
    }
    for (const count of counts) {
      const before = this.#recent.get(count.member.id);
      if (before || count.errors >= count.tries / 2) this.#recent.set(count.member.id, sumOf([before, count]));
    }
    const fails = ({ id, isTimingOut }: Member): boolean => {
      const recent = isTimingOut ? this.#recent.get(id) : undefined;
      return recent !== undefined && recent.errors >= Math.max(UNREACHABLE.errors, recent.tries / 2);
    };
    return new Set(this.#recent.size > 0 ? this.#fleet?.members.filter(fails).map(({ id }) => id) : []);
  }
}
