/** The moments and periods that are marked on every chart. Times are in milliseconds since the epoch. */
import type { HistoryEvent, Series } from '../../model/history.js';
import { span } from './words.js';

export interface Mark {
  readonly kind: 'edit' | 'order' | 'deploy' | 'suspect' | 'downtime';
  readonly from: number;
  /** For a moment, it is the same as `from`. */
  readonly to: number;
  readonly words: string;
}

export function marksOf(series: Series, events: readonly HistoryEvent[]): Mark[] {
  const mark = (kind: Mark['kind'], from: string, to: string | null, words: string): Mark => ({
    kind,
    from: Date.parse(from),
    to: Date.parse(to ?? series.to),
    words,
  });
  return [
    ...series.downtime.map(({ from, to }) =>
      mark('downtime', from, to, `nothing is known of these ${span(Date.parse(to) - Date.parse(from))}`),
    ),
    ...series.suspects.map(({ from, to, message }) => mark('suspect', from, to, message)),
    ...series.deploys.map(({ from, to, message }) => mark('deploy', from, to, message)),
    ...events.map(({ at, kind, message }) => mark(kind === 'command' ? 'order' : 'edit', at, at, message)),
  ];
}
