/** The history, as its readers see it. It is a record only: no decision depends on it. */
import { z } from 'zod';
import { cohortKind, countsSchema, json, list, openSet, timestamp } from './status.js';

export const EVENT_KINDS = [
  ...(['join', 'leave', 'out', 'gone', 'health', 'demote', 'return', 'hook'] as const),
  ...(['reason', 'condition', 'traffic', 'declaration', 'deploy', 'command', 'downtime'] as const),
] as const;
/** `launch` is never recorded. An instance's story begins with it. */
export type EventKind = (typeof EVENT_KINDS)[number] | 'launch';

const instanceFields = {
  address: z.string().optional().describe('As HOST:PORT.'),
  zone: z.string().optional(),
  version: z.string().optional(),
  launched_at: timestamp.optional().describe("EC2's launch time, which is the instance's latest start."),
};

const progressSchema = z.object({
  kind: openSet<'handover' | 'shares' | 'version' | 'refresh'>('handover, shares, version or refresh.'),
  began_at: timestamp,
  done: z.number().describe('How many of the nodes that the deploy is about are new.'),
  total: z.number(),
});

export const historyEventSchema = z.object({
  id: z.number().optional().describe('It rises with each event, and never changes. An older controller gives none.'),
  at: timestamp,
  kind: openSet<EventKind>(`An open set: ${EVENT_KINDS.join(', ')}.`),
  name: z.string().nullable().describe("The upstream's name, or null if the event is not about one upstream."),
  instance_id: z.string().nullable(),
  message: z.string(),
  ...instanceFields,
  counts: countsSchema.optional().describe("The upstream's nodes after the event."),
  old: json.nullish().describe('The declaration before an edit.'),
  new: json.nullish(),
  command: z.string().optional(),
  reason: z.string().optional().describe("An operator's --reason, or that of the upstream, instance or condition."),
  from: z.string().optional().describe('The address that a command came from.'),
  by: z.string().optional().describe('Who the caller claimed to be. Nothing has checked it.'),
  severity: z.string().optional().describe('Of a condition.'),
  suspect: z.object({ kind: cohortKind, id: z.string() }).optional(),
  deploy: progressSchema.optional(),
  ended: z.boolean().optional().describe('The condition, the suspicion or the deploy is over.'),
  down_since: timestamp.optional().describe('When a controller was last known to run, before a downtime.'),
});

export const historySchema = z.object({
  events: list(historyEventSchema).describe('Oldest first.'),
  next: z.number().nullable().default(null).describe('Give it as `before` for older events. Null if there are none.'),
});

const sightingSchema = z.object({
  name: z.string(),
  state: z.string().describe('initial, healthy, unhealthy, draining, unused, or gone from this upstream.'),
  message: z.string(),
});

const instanceSchema = z.object({
  instance_id: z.string(),
  ...instanceFields,
  upstreams: list(sightingSchema).describe('Those that select it, or once did.'),
  gone: z.boolean().describe('It is terminated, or no upstream selects it any more.'),
  last_seen_at: timestamp.optional().describe('Set if it is gone, to the time of the last event about its place.'),
});

export const storySchema = instanceSchema.extend({
  events: list(historyEventSchema).describe('Its launch, and then its latest 1,000 events, oldest first.'),
});

export const foundSchema = z.object({
  upstreams: list(z.object({ name: z.string(), gone: z.boolean() })),
  zones: list(z.object({ zone: z.string(), instances: z.number(), upstreams: list(z.string()) })),
  instances: list(instanceSchema).describe('Exact matches come first, and those that are gone come last.'),
  total: z.object({ upstreams: z.number(), zones: z.number(), instances: z.number() }).describe('Before the limit.'),
});

const values = list(z.number().nullable());
const period = { from: timestamp, to: timestamp.nullable().describe('Null while it lasts.'), message: z.string() };

export const seriesSchema = z.object({
  name: z.string(),
  from: timestamp,
  to: timestamp,
  step_ms: z.number(),
  states: list(z.object({ at: timestamp, counts: countsSchema.nullable() })).describe(
    'Each lasts until the next, and null is unknown. Of many within one step, the worst and the last are given.',
  ),
  downtime: list(z.object({ from: timestamp, to: timestamp })),
  traffic: list(
    z.object({
      kind: openSet<'upstream' | 'source' | 'version' | 'zone'>('upstream, source, version or zone.'),
      id: z.string(),
      requests_per_second: values.describe(
        'Value n is of the step that begins at from + n * step_ms. Null is unknown.',
      ),
      error_ratio: values,
      p50_ms: values,
      p99_ms: values.describe('The highest of any ten seconds in the step.'),
    }),
  ),
  suspects: list(z.object({ kind: cohortKind, id: z.string(), ...period })),
  deploys: list(progressSchema.omit({ began_at: true }).extend(period)),
});

export type HistoryEvent = z.infer<typeof historyEventSchema>;
export type HistoryPage = z.infer<typeof historySchema>;
export type Progress = z.infer<typeof progressSchema>;
export type InstanceFacts = Pick<HistoryEvent, keyof typeof instanceFields>;
export type FoundInstance = z.infer<typeof instanceSchema>;
export type Story = z.infer<typeof storySchema>;
export type Found = z.infer<typeof foundSchema>;
export type Series = z.infer<typeof seriesSchema>;

export interface HistoryQuery {
  /** Of the events without a name, it lets through evacuations, and the hooks of the instance that is asked for. */
  readonly name?: string;
  readonly instanceId?: string;
  /** Wall time, inclusive. */
  readonly since?: number;
  readonly limit: number;
}

export interface HistoryReader {
  /** Why the history on disk is incomplete. */
  readonly error: string | undefined;
  has(name: string): boolean;
  /** The latest events that match, oldest first. */
  read(query: HistoryQuery): HistoryEvent[];
}
