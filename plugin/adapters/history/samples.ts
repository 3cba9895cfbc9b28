/**
 * Measured traffic over time, in a fixed amount of memory. When that is full, neighbouring samples are merged, the
 * older ones sooner. So a few upstreams keep fine detail for hours, and a thousand keep it only for the last minutes.
 */
import { getOrInsert } from '../../lib/collections.js';
import type { Sample, Series } from '../../model/history.js';

const MAX_AGE_MS = 7 * 86_400_000;
/** A row is one key of one sample. It takes up to 24 bytes in memory, and about 45 as text. */
const MAX_ROWS = 200_000;
const MAX_STORED_ROWS = 50_000;
/** A sample counts as this many rows more, which also bounds the number of samples. */
const ROWS_PER_SAMPLE = 100;
/** Of a larger sample, only the whole upstreams are stored, and not their sources, versions and zones. */
const MAX_DETAILED_ROWS = 1200;
/** Samples of up to about this age are treated as equally new. */
const RECENT_MS = 600_000;
/** Times that are closer than this differ only by rounding, or by a slight step of the clock. */
const SLACK_MS = 500;
/** Merging two samples hides a gap between them, so that is done this much less readily. */
const GAP_PENALTY = 20;

type Row = [tries: number, errors: number, p50: number, p99: number];

export class Samples {
  /** Oldest first. No two overlap. */
  #samples: Sample[] = [];

  /** Of two samples of the same time, as from two stores, the one that came first stays. */
  add(sample: Sample): void {
    const at = this.#samples.findLastIndex(({ from }) => from < sample.to - SLACK_MS);
    const previous = this.#samples[at];
    if (previous && previous.to > sample.from + SLACK_MS) return;
    // Samples share the text of their keys, which would otherwise take more room than the values.
    const known = new Map(previous?.keys.map((key) => [key, key]));
    this.#samples.splice(at + 1, 0, { ...sample, keys: sample.keys.map((key) => known.get(key) ?? key) });
    while ((this.#samples[0]?.to ?? Infinity) < sample.to - MAX_AGE_MS) this.#samples.shift();
    thin(this.#samples, MAX_ROWS);
  }

  /** All the samples, as coarsely as they are stored. */
  toStore(): Sample[] {
    return thin(this.#samples.map(toStore), MAX_STORED_ROWS);
  }

  /** A sample's requests are spread evenly over its period. A step that no sample touches is unknown. */
  read(name: string, from: number, stepMs: number, steps: number): Series['traffic'] {
    const lines = new Map<string, { ms: number; row: Row }[]>();
    const whole = `${name} upstream ${name}`;
    const prefix = `${name} `;
    for (const sample of this.#samples) {
      const first = Math.max(0, Math.floor((sample.from - from) / stepMs));
      const end = Math.min(steps, Math.ceil((sample.to - from) / stepMs));
      if (first >= end) continue;
      const rows = new Map<string, Row>([[whole, [0, 0, 0, 0]]]);
      for (const [index, key] of sample.keys.entries()) if (key.startsWith(prefix)) rows.set(key, rowOf(sample, index));
      for (const [key, [tries, errors, p50, p99]] of rows) {
        const line = getOrInsert(lines, key, () => Array.from({ length: steps }, () => ({ ms: 0, row: [0, 0, 0, 0] })));
        for (const [index, step] of line.slice(first, end).entries()) {
          const start = from + (first + index) * stepMs;
          const part = (Math.min(sample.to, start + stepMs) - Math.max(sample.from, start)) / (sample.to - sample.from);
          step.ms += part * sample.measuredMs;
          step.row = sumOf(step.row, [part * tries, part * errors, p50, p99]);
        }
      }
    }
    return [...lines].map(([key, line]) => {
      const [kind, ...id] = key.slice(prefix.length).split(' ');
      const ofTries = (figure: (row: Row) => number) => line.map(({ row }) => (row[0] > 0 ? brief(figure(row)) : null));
      return {
        kind: kind as Series['traffic'][number]['kind'],
        id: id.join(' '),
        requests_per_second: line.map(({ ms, row: [tries] }) => (ms > 0 ? brief((1000 * tries) / ms) : null)),
        error_ratio: ofTries(([tries, errors]) => errors / tries),
        p50_ms: ofTries(([, , p50]) => p50),
        p99_ms: ofTries(([, , , p99]) => p99),
      };
    });
  }
}

/** Adds a sample to those that wait to be stored. They are merged, except across a gap. */
export function queued(waiting: readonly Sample[], sample: Sample): Sample[] {
  const [last, next] = [waiting.at(-1), toStore(sample)];
  const samples = last && areAdjacent(last, next) ? waiting.with(-1, merged(last, next)) : [...waiting, next];
  return thin(samples, MAX_STORED_ROWS);
}

function toStore(sample: Sample): Sample {
  if (sample.keys.length <= MAX_DETAILED_ROWS) return sample;
  const rows = sample.keys.flatMap((key, index) => (key.split(' ', 2)[1] === 'upstream' ? { key, index } : []));
  const values = Float32Array.from(rows.flatMap(({ index }) => rowOf(sample, index)));
  return { ...sample, keys: rows.map(({ key }) => key), values };
}

/** Changes the list in place. Each time it merges the two neighbours that are the shortest for their age. */
function thin(samples: Sample[], maxRows: number): Sample[] {
  const now = samples.at(-1)?.to ?? 0;
  while (samples.reduce((rows, { keys }) => rows + keys.length + ROWS_PER_SAMPLE, 0) > maxRows) {
    let best: { cost: number; at: number; a: Sample; b: Sample } | undefined;
    samples.forEach((b, at) => {
      const a = samples[at - 1];
      if (a === undefined) return;
      const cost = ((areAdjacent(a, b) ? 1 : GAP_PENALTY) * (b.to - a.from)) / (now - b.to + RECENT_MS);
      if (cost < (best?.cost ?? Infinity)) best = { cost, at, a, b };
    });
    if (best === undefined) break;
    samples.splice(best.at - 1, 2, merged(best.a, best.b));
  }
  return samples;
}

function areAdjacent(a: Sample, b: Sample): boolean {
  return Math.abs(b.from - a.to) < SLACK_MS;
}

function merged(a: Sample, b: Sample): Sample {
  const rows = new Map(a.keys.map((key, index) => [key, rowOf(a, index)]));
  for (const [index, key] of b.keys.entries()) rows.set(key, sumOf(rows.get(key) ?? [0, 0, 0, 0], rowOf(b, index)));
  const values = new Float32Array(4 * rows.size);
  for (const [index, row] of [...rows.values()].entries()) values.set(row, 4 * index);
  return { from: a.from, to: b.to, measuredMs: a.measuredMs + b.measuredMs, keys: [...rows.keys()], values };
}

function rowOf({ values }: Sample, index: number): Row {
  const at = 4 * index;
  return [values[at] ?? 0, values[at + 1] ?? 0, values[at + 2] ?? 0, values[at + 3] ?? 0];
}

/**
 * Percentiles cannot be added. The p50s are averaged by their tries, and the higher p99 is kept so that a spike shows.
 */
function sumOf(a: Row, b: Row): Row {
  const tries = a[0] + b[0];
  return [tries, a[1] + b[1], tries && (a[0] * a[2] + b[0] * b[2]) / tries, Math.max(a[3], b[3])];
}

function brief(value: number): number {
  return Number(value.toPrecision(4));
}
