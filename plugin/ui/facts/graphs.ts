/** Turns an upstream's series into the lines of its charts. All times are in milliseconds since the epoch. */
import type { Series } from '../../model/history.js';
import type { Counts, Overview } from '../../model/status.js';
import { nameOf } from './groups.js';
import { compareNames, latency, percent, rate, whole } from './words.js';

/** How many colours the style sheet has for lines. */
const COLOURS = 6;

export interface Line {
  readonly label: string;
  /** The name of a variable in the style sheet. */
  readonly colour: string;
  readonly values: readonly (number | null)[];
  /** Areas come first among the lines, and are stacked. */
  readonly isArea?: boolean;
}

export interface Graph {
  readonly title: string;
  readonly times: readonly number[];
  readonly lines: readonly Line[];
  format(value: number): string;
  /** The scale reaches at least this high, so that noise does not look like a peak. */
  readonly leastTop: number;
}

/** The value that held at a time, which is the last one before it, however near the next one is. */
export function valueAt<Value>(times: readonly number[], values: readonly Value[], at: number): Value | null {
  return values[times.findLastIndex((time) => time <= at)] ?? null;
}

export function nodesGraph({ states, to }: Series): Graph {
  const points = [...states, ...states.slice(-1).map(({ counts }) => ({ at: to, counts }))];
  const line = (label: string, colour: string, pick: (counts: Counts) => number, isArea = true): Line => ({
    label,
    colour,
    isArea,
    values: points.map(({ counts }) => counts && pick(counts)),
  });
  const lines = [
    line('Healthy', 'good', ({ healthy }) => healthy),
    line('Not probed', 'plain', ({ stored, healthy, unhealthy }) => stored - healthy - unhealthy),
    line('Unhealthy', 'critical', ({ unhealthy }) => unhealthy),
    line('Demoted', 'warning', ({ demoted }) => demoted, false),
  ];
  return {
    title: 'Nodes',
    times: points.map(({ at }) => Date.parse(at)),
    lines: lines.filter(({ isArea, values }) => isArea || values.some(Boolean)),
    format: whole,
    leastTop: 1,
  };
}

/** `by` is `upstream`, or the kind of group that gets a line each. There are no graphs if nothing was measured. */
export function trafficGraphs(series: Series, upstream: Overview, by: string): Graph[] {
  const groups = series.traffic.filter(({ kind }) => kind === by).sort((a, b) => compareNames(a.id, b.id));
  const [all] = series.traffic;
  if (all === undefined) return [];
  // The last step is still being measured. Until it has a value, the one before it holds.
  const steps = all.requests_per_second.length - Number(all.requests_per_second.at(-1) === null);
  const starts = Array.from({ length: steps }, (_, step) => Date.parse(series.from) + step * series.step_ms);
  const times = [...starts, Date.parse(series.to)];
  const suspects = new Set(series.suspects.flatMap(({ kind, id }) => (kind === by ? id : [])));

  function lines(field: 'requests_per_second' | 'error_ratio' | 'p50_ms' | 'p99_ms', alone: string, shift = 0): Line[] {
    return groups.map(({ id, [field]: values }, index) => ({
      label: by === 'upstream' ? alone : `${nameOf(upstream, by, id)}${suspects.has(id) ? ' (suspect)' : ''}`,
      colour: `line-${(index + shift) % COLOURS}`,
      values: [...values.slice(0, steps), values[steps - 1] ?? null],
    }));
  }
  const isWhole = by === 'upstream';
  return [
    { title: 'Requests', times, lines: lines('requests_per_second', 'All'), format: rate, leastTop: 1 },
    { title: 'Errors', times, lines: lines('error_ratio', 'All'), format: percent, leastTop: 0.01 },
    {
      title: isWhole ? 'Response time' : 'Response time, p99',
      times,
      lines: [...(isWhole ? lines('p50_ms', 'p50', 1) : []), ...lines('p99_ms', 'p99')],
      format: latency,
      leastTop: 10,
    },
  ];
}
