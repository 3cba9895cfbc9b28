/** An upstream's history as lines and marks. */
import type { HistoryEvent } from '../../model/history.js';
import type { Counts } from '../../model/status.js';

type Moment = Pick<HistoryEvent, 'at'> & Partial<HistoryEvent>;

export type MarkKind = 'Edit' | 'Deploy' | 'Command';

export interface Mark {
  readonly seconds: number;
  readonly kind: MarkKind;
}

export interface Timeline {
  /** Unix seconds, rising; then stored, healthy and unhealthy nodes at each. */
  readonly lines: [number[], number[], number[], number[]];
  readonly marks: readonly Mark[];
}

/** A deploy shows as a hand-over, or as a lifecycle hook when Auto Scaling replaces the instances. */
export function markOf({ kind, reason }: Moment): MarkKind | undefined {
  if (kind === 'declaration') return 'Edit';
  if (kind === 'command') return 'Command';
  return kind === 'hook' || (kind === 'reason' && reason === 'HandingOver') ? 'Deploy' : undefined;
}

/** The lines end at `nowMs`, with the `present` counts. */
export function timelineOf(events: readonly Moment[], present: Counts, nowMs: number): Timeline {
  const points = new Map<number, Counts>();
  const marks: Mark[] = [];
  for (const event of events) {
    const seconds = Math.min(Date.parse(event.at), nowMs) / 1000;
    const kind = markOf(event);
    if (event.counts) points.set(seconds, event.counts);
    if (kind) marks.push({ seconds, kind });
  }
  points.set(nowMs / 1000, present);
  // Sorted, since the controller's clock may have been set back between two events.
  const sorted = [...points].sort(([a], [b]) => a - b);
  const line = (field: keyof Counts): number[] => sorted.map(([, counts]) => counts[field]);
  return { lines: [sorted.map(([seconds]) => seconds), line('stored'), line('healthy'), line('unhealthy')], marks };
}
