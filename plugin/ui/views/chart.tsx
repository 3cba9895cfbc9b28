/** Nodes and their health over time, with a mark at each edit, deploy and command. */
import type { JSX } from 'preact';
import { useContext, useEffect, useMemo, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { count } from '../../lib/words.js';
import type { HistoryEvent } from '../../model/history.js';
import type { Counts } from '../../model/status.js';
import { type Mark, timelineOf } from '../facts/timeline.js';
import { adjust } from '../place.js';
import { Card, Now } from './parts.js';

const RANGES = new Map([
  ['15m', 900],
  ['1h', 3600],
  ['24h', 86_400],
  ['all', Infinity],
]);
const HEIGHT = 200;
const MARK_PX = 16;

interface Props {
  readonly events: readonly HistoryEvent[];
  readonly counts: Counts;
  readonly range: string | undefined;
}

export function Chart({ events, counts, range = '1h' }: Props): JSX.Element {
  const now = useContext(Now);
  const box = useRef<HTMLDivElement>(null);
  const marks = useRef<readonly Mark[]>([]);
  // The last change that the page saw. It carries the lines on where the history lags, or has aged out.
  const seen = useMemo(() => ({ at: new Date(now).toISOString(), counts }), [JSON.stringify(counts)]);
  const [plot, setPlot] = useState<uPlot>();

  useEffect(() => {
    const element = box.current;
    if (element === null) return;
    const made = new uPlot(
      optionsFor(element, () => marks.current),
      [[], [], [], []],
      element,
    );
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    setPlot(made);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, []);

  // After every drawing of the page, so that it also follows the theme and turns grey with the rest.
  useEffect(() => {
    const timeline = timelineOf([...events, seen], counts, now);
    const [times, stored, healthy, unhealthy] = timeline.lines;
    // Sick nodes hang from the line of stored ones, so that red never lies over green.
    const notSick = stored.map((nodes, index) => nodes - (unhealthy[index] ?? 0));
    const max = now / 1000;
    const known = Math.max(60, 1.02 * (max - Math.min(times[0] ?? max, timeline.marks[0]?.seconds ?? max)));
    marks.current = timeline.marks;
    plot?.batch(() => {
      plot.setData([times, stored, healthy, notSick], false);
      plot.setSeries(2, { show: healthy.some(Boolean) });
      plot.setScale('x', { min: max - Math.min(known, RANGES.get(range) ?? Infinity), max });
    });
  });

  const ranges = (
    <div class="line tight">
      {[...RANGES.keys()].map((name) => (
        <button key={name} type="button" aria-pressed={name === range} onClick={() => adjust({ range: name })}>
          {name}
        </button>
      ))}
    </div>
  );
  const words = `${count(counts.stored, 'node')} now, ${counts.unhealthy} unhealthy. The history lists each change.`;
  return (
    <Card title="Nodes and health" aside={ranges}>
      <div ref={box} class="chart" role="img" aria-label={words} />
      <p class="line muted note">
        {['Edit', 'Deploy or hook', 'Command'].map((label) => (
          <span key={label}>
            <i class="mark">{label[0]}</i>
            {label}
          </span>
        ))}
      </p>
    </Card>
  );
}

function optionsFor(element: HTMLElement, marks: () => readonly Mark[]): uPlot.Options {
  const colour = (name: string) => (): string => getComputedStyle(element).getPropertyValue(`--${name}`);
  const paths = uPlot.paths.stepped?.({ align: 1 });
  const tint = (name: string) => (): string => `${colour(name)()}44`;
  const line = { paths, width: 0, points: { show: false }, value: (_plot: uPlot, value: number | null) => value ?? '' };
  const sickAt = (plot: uPlot, notSick: number | null, _series: number, index: number | null): number | string =>
    notSick === null || index === null ? '' : (plot.data[1]?.[index] ?? 0) - notSick;
  const axis = { stroke: colour('muted'), grid: { stroke: colour('rule'), width: 1 }, ticks: { show: false } };
  const wholeSteps = [1, 10, 100, 1000, 10_000].flatMap((power) => [power, 2 * power, 5 * power]);
  const clock = (seconds: number): string => new Date(seconds * 1000).toTimeString().slice(0, 8);

  function drawMarks(plot: uPlot): void {
    const { ctx, bbox } = plot;
    const size = MARK_PX * devicePixelRatio;
    ctx.save();
    ctx.font = `600 ${0.65 * size}px system-ui`;
    ctx.textAlign = 'center';
    ctx.textBaseline = 'middle';
    for (const { seconds, kind } of marks()) {
      // An edit and its hand-over come together, so deploys have a row of their own.
      const y = bbox.top + (kind === 'Deploy' ? size : -size) / 2;
      const x = plot.valToPos(seconds, 'x', true);
      if (x < bbox.left) continue;
      ctx.fillStyle = `${colour('busy')()}55`;
      ctx.fillRect(x - devicePixelRatio / 2, bbox.top, devicePixelRatio, bbox.height);
      ctx.fillStyle = colour('busy')();
      ctx.strokeStyle = colour('card')();
      ctx.beginPath();
      ctx.arc(x, y, size / 2, 0, 2 * Math.PI);
      ctx.fill();
      ctx.stroke();
      ctx.fillStyle = colour('card')();
      ctx.fillText(kind.charAt(0), x, y + devicePixelRatio / 2);
    }
    ctx.restore();
  }

  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [MARK_PX + 4, 20, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { y: { range: (_plot, _min, max) => [0, Math.max(1, max) * 1.2] } },
    axes: [
      {
        ...axis,
        size: 30,
        space: 90,
        values: (_plot, splits, _axis, _space, step) => splits.map((at) => tick(at, step)),
      },
      { ...axis, incrs: wholeSteps },
    ],
    series: [
      { label: 'At', value: (_plot, seconds) => (seconds ? clock(seconds) : 'the pointer') },
      { ...line, label: 'Stored', width: 2, stroke: colour('plain') },
      { ...line, label: 'Healthy', fill: tint('good') },
      { ...line, label: 'Unhealthy', value: sickAt },
    ],
    bands: [{ series: [1, 3], fill: tint('bad') }],
    legend: { markers: { width: 0, fill: (_plot, series) => `var(--${['', 'plain', 'good', 'bad'][series]})` } },
    hooks: { draw: [drawMarks] },
  };

  function tick(seconds: number, step: number): string {
    const day = new Date(seconds * 1000).toLocaleDateString(undefined, { month: 'short', day: 'numeric' });
    return step >= 86_400 ? day : clock(seconds).slice(0, step < 60 ? 8 : 5);
  }
}
