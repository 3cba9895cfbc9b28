/** One chart over time. Each value holds until the next one, and `null` leaves a gap. */
import type { ComponentChildren, JSX, TargetedPointerEvent } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { type Graph, type Line, valueAt } from '../facts/graphs.js';
import { shown } from '../facts/words.js';

const HEIGHT = 170;
/** The space around the plotted area, in pixels. */
const INSET = { top: 18, right: 18, bottom: 38, left: 52 };
const WHOLE_STEPS = [1, 10, 100, 1000, 10_000].flatMap((power) => [power, 2 * power, 5 * power]);
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

interface Props {
  readonly graph: Graph;
  /** This and the other times are in milliseconds since the epoch. */
  readonly from: number;
  readonly to: number;
  /** The time whose values the legend gives. Without one, it gives the latest. */
  readonly pointed: number | undefined;
  onHover(at: number | undefined): void;
  onPress(at: number): void;
  /** These are laid over the plotted area. */
  readonly children: ComponentChildren;
}

export function Plot({ graph, from, to, pointed, onHover, onPress, children }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const shape = JSON.stringify(graph.lines.map(({ colour, isArea }) => [colour, isArea]));

  useEffect(() => {
    const element = box.current;
    if (element === null) return;
    const made = new uPlot(optionsFor(graph, element), undefined, element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    plot.current = made;
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [shape]);

  useEffect(() => {
    plot.current?.batch(() => {
      plot.current?.setData(stepsOf(graph), false);
      plot.current?.setScale('x', { min: from, max: to });
    });
  }, [graph, from, to]);

  function timeAt({ clientX, currentTarget }: TargetedPointerEvent<HTMLElement>): number {
    const { left, width } = currentTarget.getBoundingClientRect();
    return from + Math.min(1, Math.max(0, (clientX - left) / width)) * (to - from);
  }

  return (
    <figure class="plot" aria-label={graph.title}>
      <figcaption>{graph.title}</figcaption>
      <div class="canvas">
        <div ref={box} />
        <div
          class="overlay"
          aria-hidden="true"
          style={{ inset: `${INSET.top}px ${INSET.right}px ${INSET.bottom}px ${INSET.left}px` }}
          onPointerMove={(event) => onHover(timeAt(event))}
          onPointerUp={(event) => onPress(timeAt(event))}
          onPointerLeave={() => onHover(undefined)}
        >
          {children}
        </div>
      </div>
      <ul class="legend">
        {graph.lines.map((line, index) => (
          <li key={index}>
            <i style={{ background: `var(--${line.colour})` }} />
            {line.label} <b>{shown(valueAt(graph.times, line.values, pointed ?? to), graph.format)}</b>
          </li>
        ))}
      </ul>
    </figure>
  );
}

/** Gives each value a second point where it ends. uPlot's own steps would drop the last value before a gap. */
function stepsOf({ times, lines }: Graph): uPlot.AlignedData {
  const twice = <Value,>(values: readonly Value[]): Value[] => values.flatMap((value) => [value, value]);
  return [twice(times).slice(1), ...stacked(lines).map((values) => twice(values).slice(0, -1))];
}

/** Each area lies on top of the areas before it. */
function stacked(lines: readonly Line[]): (number | null)[][] {
  const areas = lines.filter(({ isArea }) => isArea);
  return lines.map((line) => {
    const below = areas.slice(0, Math.max(0, areas.indexOf(line)));
    return line.values.map((value, at) =>
      value === null ? null : below.reduce((sum, { values }) => sum + (values[at] ?? 0), value),
    );
  });
}

function optionsFor({ lines, format, leastTop }: Graph, element: HTMLElement): uPlot.Options {
  const ink =
    (name: string, opacity = '') =>
    (): string =>
      getComputedStyle(element).getPropertyValue(`--${name}`) + opacity;
  const axis = {
    stroke: ink('muted'),
    font: '11px system-ui',
    grid: { stroke: ink('rule'), width: 1 },
    ticks: { show: false },
  };
  const areas = lines.filter(({ isArea }) => isArea);
  return {
    width: element.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [INSET.top, INSET.right, 0, 0],
    cursor: { show: false },
    legend: { show: false },
    scales: { y: { range: (_plot, _min, max) => [0, Math.max(leastTop, max) * 1.1] } },
    axes: [
      { ...axis, size: INSET.bottom, space: 72, values: (_plot, times, _axis, _space, step) => ticks(times, step) },
      {
        ...axis,
        size: INSET.left,
        values: (_plot, values) => values.map(format),
        ...(areas.length > 0 && { incrs: WHOLE_STEPS }),
      },
    ],
    series: [
      {},
      ...lines.map(({ colour, isArea }, index) => ({
        points: { show: false },
        width: isArea ? 0 : 1.5,
        stroke: ink(colour),
        ...(isArea && index === 0 && { fill: ink(colour, '77') }),
      })),
    ],
    bands: areas.slice(1).map(({ colour }, index) => ({ series: [index + 2, index + 1], fill: ink(colour, '77') })),
  };
}

/** The date stands under the first tick, and under the first of each later day. */
function ticks(times: readonly number[], stepMs: number): string[] {
  return times.map((at, index) => {
    const clock = new Date(at).toTimeString().slice(0, stepMs < 60_000 ? 8 : 5);
    return index > 0 && DAY.format(times[index - 1]) === DAY.format(at) ? clock : `${clock}\n${DAY.format(at)}`;
  });
}
