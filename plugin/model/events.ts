/** The controller reports its work to two listeners, the metrics and the history. Neither can change a decision. */

import type { HistoryEvent } from './history.js';
import type { Reason } from './reasons.js';

/** Something that has happened, and that a metric counts. */
export type MetricEvent =
  | {
      readonly kind: 'listing';
      readonly region: string;
      readonly failure: Reason | undefined;
      readonly durationMs: number;
    }
  | { readonly kind: 'aws-call'; readonly region: string; readonly action: string; readonly ok: boolean }
  | { readonly kind: 'scan'; readonly ok: boolean; readonly durationMs: number }
  | { readonly kind: 'write'; readonly upstreamId: string; readonly result: 'confirmed' | 'refused' | 'failed' }
  | { readonly kind: 'repair'; readonly upstreamId: string }
  | { readonly kind: 'probe'; readonly ok: boolean }
  | {
      readonly kind: 'event';
      readonly type: 'state' | 'tags' | 'spot' | 'lifecycle' | 'group' | 'foreign' | 'malformed';
    }
  | { readonly kind: 'drain'; readonly result: 'completed' | 'gone' | 'abandoned' }
  | { readonly kind: 'launch'; readonly result: 'continued' | 'abandoned' | 'left' | 'gone' }
  | { readonly kind: 'bug' }
  | { readonly kind: 'reload'; readonly ok: boolean };

export type Observer = (event: MetricEvent) => void;

export type Recorder = (event: HistoryEvent) => void;
