/** An upstream's nodes and traffic over time. The charts share one range, one pointed time and the same marks. */
import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { HistoryEvent, Series } from '../../model/history.js';
import type { Overview } from '../../model/status.js';
import { nodesGraph, trafficGraphs, valueAt } from '../facts/graphs.js';
import { GROUP_KINDS } from '../facts/groups.js';
import { type Mark, marksOf } from '../facts/marks.js';
import { moment, shown } from '../facts/words.js';
import { adjust, usePlace } from '../place.js';
import type { Polled } from '../poll.js';
import { historyUpTo } from './history.js';
import { Card, Choice, Moment, Unread } from './parts.js';
import { Plot } from './plot.js';

/** "Auto" is the last hour, or as much of it as has been recorded. */
export const RANGES = [
  ['', 'Auto'],
  ['15m', '15 min'],
  ['1h', '1 h'],
  ['6h', '6 h'],
  ['24h', '24 h'],
  ['168h', '7 days'],
] as const;
const SPLITS = [['upstream', 'All traffic'] as const, ...GROUP_KINDS.map((kind) => [kind, `By ${kind}`] as const)];
const KEY = { edit: 'Edit', order: 'Order', deploy: 'Deploy', suspect: 'Suspect', downtime: 'Controller down' };
const SLIDER_STEPS = 200;

interface Props {
  readonly upstream: Overview;
  readonly polled: Polled<Series>;
  readonly range: string;
  /** The edits and orders to mark. */
  readonly events: readonly HistoryEvent[];
}

export function Charts({ polled, ...props }: Props): JSX.Element {
  const { by = 'upstream' } = usePlace();
  const series = polled.reading?.data;
  const choices = (
    <div class="line wide">
      {series?.traffic[0] && (
        <Choice label="Lines" options={SPLITS} value={by} onChoose={(value) => adjust({ by: value })} />
      )}
      <Choice label="Range" options={RANGES} value={props.range} onChoose={(value) => adjust({ range: value })} />
    </div>
  );
  return (
    <Card title="Over time" aside={choices}>
      <Unread {...polled} />
      {series && <Plots {...props} series={series} by={by} />}
    </Card>
  );
}

function Plots({
  upstream,
  series,
  range,
  events,
  by,
}: Omit<Props, 'polled'> & { series: Series; by: string }): JSX.Element {
  const [hovered, setHovered] = useState<number>();
  const [pinned, setPinned] = useState<number>();
  const graphs = useMemo(() => [nodesGraph(series), ...trafficGraphs(series, upstream, by)], [series, by]);
  const to = Date.parse(series.to);
  const firstKnown = Date.parse(series.states.find(({ counts }) => counts)?.at ?? series.to);
  const from = Math.max(Date.parse(series.from), range ? 0 : to - Math.max(60_000, 1.05 * (to - firstKnown)));
  const marks = marksOf(series, events).filter((mark) => mark.to >= from && mark.from <= to);
  const pointed = hovered ?? (pinned !== undefined && pinned >= from ? pinned : undefined);
  const stepMs = (to - from) / SLIDER_STEPS;
  const percentAt = (at: number): number => (100 * (Math.min(to, Math.max(from, at)) - from)) / (to - from);

  const at = pointed ?? to;
  const time = pointed === undefined ? 'Now' : moment(pointed);
  const isHere = (mark: Mark): boolean => {
    const reach = mark.from === mark.to ? 2 * stepMs : 0;
    return pointed !== undefined && mark.from - reach <= pointed && pointed <= mark.to + reach;
  };
  const notes = marks.filter(isHere).map(({ kind, words }) => `${KEY[kind]}: ${words}.`);
  const spoken = graphs.flatMap(({ title, times, lines, format }) => [
    title,
    ...lines.map(({ label, values }) => `${label} ${shown(valueAt(times, values, at), format)}`),
  ]);

  return (
    <>
      <div class="plots">
        {graphs.map((graph) => (
          <Plot key={graph.title} {...{ graph, from, to, pointed }} onHover={setHovered} onPress={setPinned}>
            {marks.map((mark, index) => (
              <i
                key={index}
                class={`mark ${mark.kind}`}
                style={{ left: `${percentAt(mark.from)}%`, right: `${100 - percentAt(mark.to)}%` }}
              />
            ))}
            {pointed !== undefined && <i class="cursor" style={{ left: `${percentAt(pointed)}%` }} />}
          </Plot>
        ))}
      </div>
      <div class="readout note">
        <input
          id="time"
          type="range"
          aria-label="Time in the charts"
          aria-valuetext={[time, ...notes, ...spoken].join(', ')}
          max={SLIDER_STEPS}
          value={Math.round((at - from) / stepMs)}
          onInput={({ currentTarget: { valueAsNumber: step } }) => {
            setHovered(undefined);
            setPinned(step === SLIDER_STEPS ? undefined : from + step * stepMs);
          }}
        />
        <div class="line">
          <b>{pointed === undefined ? time : <Moment at={new Date(pointed).toISOString()} />}</b>
          {pinned !== undefined && (
            <>
              <a href={historyUpTo(pinned, upstream.name)}>What happened before</a>
              <button type="button" onClick={() => setPinned(undefined)}>
                Back to now
              </button>
            </>
          )}
          <ul class="legend end muted">
            {Object.entries(KEY).map(
              ([kind, label]) =>
                marks.some((mark) => mark.kind === kind) && (
                  <li key={kind}>
                    <i class={`mark ${kind}`} />
                    {label}
                  </li>
                ),
            )}
          </ul>
        </div>
        <p class="muted">
          {notes.slice(0, 3).join(' ') ||
            (pointed === undefined && 'Point at a chart, or move the slider, to read another time.')}
        </p>
      </div>
    </>
  );
}
