/** An upstream's history as lines and periods for a chart. What is not known is a gap, and never a zero. */
import { groupBy } from '../lib/collections.js';
import type { HistoryEvent, Series } from '../model/history.js';
import { timestampOf } from '../model/status.js';
import type { Call } from './route.js';

const MAX_STEPS = 360;
/** Traffic is sampled this often. */
const MIN_STEP_MS = 10_000;

type State = Series['states'][number];
type Downtime = Series['downtime'];

export function seriesOf(call: Pick<Call, 'operations' | 'history'>, name: string, start: number, end: number): Series {
  const { history, operations } = call;
  const stepMs = Math.ceil((end - start) / MAX_STEPS / MIN_STEP_MS) * MIN_STEP_MS;
  const first = Math.floor(start / stepMs) * stepMs;
  const [from, to] = [timestampOf(first), timestampOf(end)];
  const isShown = (period: { from: string; to: string | null }): boolean =>
    period.from <= to && (period.to ?? to) >= from;
  const marks = history.read({ name, kinds: ['downtime', 'traffic', 'deploy'], limit: Infinity });
  const downtime = marks.flatMap(({ at, down_since: since }) => (since ? { from: since, to: at } : [])).filter(isShown);

  const counted = { name, hasCounts: true, until: end } as const;
  const states = [
    ...history.read({ ...counted, until: first - 1, limit: 1 }).map((event) => ({ ...event, at: from })),
    ...history.read({ ...counted, since: first, limit: Infinity }),
  ].map(({ at, counts = null }): State => ({ at, counts }));
  // An upstream that has not changed for as long as the history reaches has no events left.
  if (history.read({ name, hasCounts: true, limit: 1 }).length === 0) {
    const counts = operations.overviews().find((each) => each.name === name)?.counts;
    if (counts) states.push({ at: to, counts });
  }

  // Samples that were merged across a downtime would otherwise paint over it.
  const isDown = (step: number): boolean =>
    downtime.some(
      (each) => Date.parse(each.from) <= first + step * stepMs && first + (step + 1) * stepMs <= Date.parse(each.to),
    );
  const steps = Array.from({ length: Math.ceil((end - first) / stepMs) }, (_, step) => isDown(step));
  const masked = (values: readonly (number | null)[]) => values.map((value, step) => (steps[step] ? null : value));
  return {
    name,
    from,
    to,
    step_ms: stepMs,
    states: withGaps(thinned(states, stepMs), downtime, from, to),
    downtime,
    traffic: history.traffic(name, first, stepMs, steps.length).map((line) => ({
      ...line,
      requests_per_second: masked(line.requests_per_second),
      error_ratio: masked(line.error_ratio),
      p50_ms: masked(line.p50_ms),
      p99_ms: masked(line.p99_ms),
    })),
    suspects: suspectsIn(marks).filter(isShown),
    deploys: deploysIn(marks).filter(isShown),
  };
}

/** Of each step's states it keeps the worst, so that a short incident shows at any range, and the last. */
function thinned(states: readonly State[], stepMs: number): State[] {
  const distinct = [...new Map(states.map((state) => [state.at, state])).values()].sort(byTime);
  const serving = ({ counts }: State): number =>
    counts ? counts.stored - Math.max(counts.unhealthy, counts.demoted) : 0;
  return [...groupBy(distinct, ({ at }) => Math.floor(Date.parse(at) / stepMs)).values()].flatMap((inStep) => {
    if (distinct.length <= MAX_STEPS) return inStep;
    const worst = inStep.reduce((a, b) => (serving(b) < serving(a) ? b : a));
    return inStep.filter((state) => state === worst || state === inStep.at(-1));
  });
}

/** After a downtime the counts are as they were before it, unless an event says otherwise. */
function withGaps(states: readonly State[], downtime: Downtime, from: string, to: string): State[] {
  const edges = downtime.flatMap((gap): State[] => [
    { at: gap.from < from ? from : gap.from, counts: null },
    { at: gap.to, counts: states.findLast(({ at }) => at <= gap.to)?.counts ?? null },
  ]);
  const byMoment = new Map([...states, ...edges].map((state) => [state.at, state]));
  return [...byMoment.values()].filter(({ at }) => at <= to).sort(byTime);
}

function byTime(a: State, b: State): number {
  return Date.parse(a.at) - Date.parse(b.at);
}

/** A new leader judges traffic afresh, so a downtime ends every suspicion. */
function suspectsIn(events: readonly HistoryEvent[]): Series['suspects'] {
  const periods: Series['suspects'][number][] = [];
  const open = new Map<string, (typeof periods)[number]>();
  for (const { at, suspect, ended, message, down_since: downSince } of events) {
    const key = `${suspect?.kind} ${suspect?.id}`;
    for (const [each, period] of open) {
      if (downSince === undefined && each !== key) continue;
      period.to = downSince ?? at;
      open.delete(each);
    }
    if (suspect === undefined || ended) continue;
    const period = { ...suspect, from: at, to: null, message };
    periods.push(period);
    open.set(key, period);
  }
  return periods;
}

/** A deploy's latest event has all that there is to say of it. */
function deploysIn(events: readonly HistoryEvent[]): Series['deploys'] {
  const deploys = new Map<string, Series['deploys'][number]>();
  for (const { at, deploy, ended, message } of events) {
    if (deploy === undefined) continue;
    const { kind, began_at: from, done, total } = deploy;
    deploys.set(`${kind} ${from}`, { kind, from, to: ended ? at : null, done, total, message });
  }
  return [...deploys.values()];
}
