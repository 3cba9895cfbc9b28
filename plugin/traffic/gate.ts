/**
 * The gate of `wait --traffic`. It is shown an upstream's status again and again, and judges each source and version by
 * the requests since the first look. Earlier ones may have gone to the release before.
 */
import { count, percent } from '../lib/words.js';
import type { CohortStatus, UpstreamStatus } from '../model/status.js';
import { type Count, ratioOf, sumOf } from './fleet.js';
import { verdictOf } from './verdict.js';

export const MAX_MARGIN = 0.5;

/** A sentence for each cohort that is shown to be worse, and for each thing that is still unknown. */
export interface Judgement {
  readonly worse: readonly string[];
  readonly undecided: readonly string[];
}

type Status = Pick<UpstreamStatus, 'serving' | 'cohorts' | 'suspects' | 'sources'>;

const isRelease = ({ kind }: Pick<CohortStatus, 'kind'>): boolean => kind === 'source' || kind === 'version';

export class Gate {
  readonly #margin: number;
  #first: readonly CohortStatus[] = [];

  constructor(margin: number) {
    this.#margin = margin;
  }

  look(status: Status): Judgement {
    // Until the upstream serves, its requests may go to the nodes of an earlier declaration.
    const cohorts = status.serving ? this.#sinceFirst(status.cohorts) : [];
    // A suspect fails the gate at once. The controller's test needs more evidence than the gate's, and a cohort that it
    // demotes gets no more requests to be judged by.
    const blamed = status.suspects.filter(
      (suspect) => isRelease(suspect) && suspect.error_ratio - suspect.peers_error_ratio > this.#margin,
    );
    const worse = blamed.map((suspect) => `${suspect.message}${selectorOf(suspect, status)}`);
    if (!status.serving) return { worse: [], undecided: [] };
    if (worse.length > 0) return { worse, undecided: [] };
    if (cohorts.length === 0) return { worse, undecided: ['no gateway reports its traffic'] };

    const sources = cohorts.filter(({ kind }) => kind === 'source');
    const [all, active] = [sumOf(sources), sources.reduce((sum, { active_nodes }) => sum + active_nodes, 0)];
    const parts = cohorts.filter(({ active_nodes }) => active_nodes < active);
    const undecided: string[] = [];
    // A source or version that has every node has no peers. It is compared with zero only if nothing else has any.
    for (const own of parts.length > 0 ? parts : sources) {
      const peers = parts.length > 0 ? less(all, own) : undefined;
      const verdict = verdictOf(own, peers, this.#margin);
      const words = `${figuresOf(own, peers)}${selectorOf(own, status)}`;
      const margin = `${Number((100 * this.#margin).toPrecision(6))}%`;
      if (verdict === 'worse') worse.push(`${words}, which is beyond the margin of ${margin}`);
      if (verdict === 'undecided') undecided.push(`${words}, which does not yet show that it is within ${margin}`);
    }
    return { worse, undecided };
  }

  /**
   * All cohorts must be counted over the same time, so counting starts again when a cohort comes or goes, or the leader
   * changes.
   */
  #sinceFirst(all: readonly CohortStatus[]): CohortStatus[] {
    const cohorts = all.filter((cohort) => isRelease(cohort) && cohort.active_nodes > 0);
    const keyOf = ({ kind, id, counted_since }: CohortStatus): string => `${kind} ${id} ${counted_since}`;
    if (
      cohorts.length !== this.#first.length ||
      !cohorts.every((each) => this.#first.map(keyOf).includes(keyOf(each)))
    ) {
      this.#first = cohorts;
    }
    const first = new Map(this.#first.map((cohort) => [keyOf(cohort), cohort]));
    return cohorts.map((cohort) => ({ ...cohort, ...less(cohort, first.get(keyOf(cohort)) ?? cohort) }));
  }
}

/** A version may also have had retries in a fallback source, which the upstream's total leaves out. */
function less(whole: Count, part: Count): Count {
  const tries = Math.max(0, whole.tries - part.tries);
  return { tries, errors: Math.min(tries, Math.max(0, whole.errors - part.errors)) };
}

function figuresOf({ kind, id, tries, errors }: CohortStatus, peers: Count | undefined): string {
  const own = `${kind} ${id} failed ${errors} of ${count(tries, 'request')}`;
  return peers && peers.tries > 0 ? `${own}, and the other nodes ${percent(ratioOf(peers))}` : own;
}

/** A source's index alone tells an operator little. */
function selectorOf({ kind, id }: Pick<CohortStatus, 'kind' | 'id'>, { sources }: Status): string {
  const source = kind === 'source' ? sources.find(({ name }, index) => (name ?? `${index}`) === id) : undefined;
  return source ? ` (source ${id} is ${source.selector})` : '';
}
