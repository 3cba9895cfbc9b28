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
  kind: openSet<'handover' | 'shares' | 'version'>('handover, shares or version.'),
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
  upstreams: list(z.string()).optional().describe('Those that had an instance in the zone of an evacuation.'),
  severity: z.string().optional().describe('This, subject and since are those of a condition.'),
  subject: z.string().nullish(),
  since: timestamp.optional(),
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

/** What an instance is found by. */
export interface Sighting {
  readonly instance_id: string;
  readonly address?: string | undefined;
  readonly zone?: string | undefined;
  readonly zoneId?: string | undefined;
  readonly gone: boolean;
}

/** The instances that an upstream lists or serves now. It is cheap to make, since most are never asked about. */
export interface Roster {
  readonly name: string;
  readonly upstreamId: string;
  readonly sightings: readonly Sighting[];
  /** Gives what else is known of those among `ids`, by id. */
  describe(ids: ReadonlySet<string>): ReadonlyMap<string, InstanceFacts & Record<'state' | 'message', string>>;
}

/** The kinds of event that say where an instance stands in an upstream. */
export const PLACE_KINDS: readonly EventKind[] = ['join', 'leave', 'out', 'gone'];

/**
 * Among an upstream's events, the latest one on a topic tells the present state. The events that say where an instance
 * stands have its id as their topic.
 */
export function topicOf({ kind, instance_id: instanceId, reason, subject }: HistoryEvent): string | undefined {
  if (PLACE_KINDS.includes(kind)) return instanceId ?? undefined;
  if (kind === 'health') return instanceId === null ? undefined : `health ${instanceId}`;
  if (kind === 'condition') return `condition ${reason} ${subject}`;
  return kind === 'reason' || kind === 'deploy' ? kind : undefined;
}

/** Every event that has counts is on this topic too. */
export const COUNTS_TOPIC = 'counts';

/** The requests of all upstreams in one period, during which gateways reported. Its times are of the wall clock. */
export interface Sample {
  readonly from: number;
  readonly to: number;
  /** Less than the whole period only if samples on both sides of a gap were merged. */
  readonly measuredMs: number;
  /** `NAME KIND ID` for each source, version and zone, and `NAME upstream NAME`. An idle upstream has none. */
  readonly keys: readonly string[];
  /** For each key in turn: its tries, its errors, and its p50 and p99 in milliseconds. */
  readonly values: Float32Array;
}

/** Its times are of the wall clock, and inclusive. */
export interface HistoryQuery {
  /** An upstream's events include downtime, evacuations of its zones, and the hooks of the instances asked for. */
  readonly name?: string;
  readonly instanceIds?: ReadonlySet<string>;
  readonly kinds?: readonly string[];
  readonly text?: string;
  readonly hasCounts?: true;
  readonly since?: number;
  readonly until?: number;
  /** Only events with a lower id. */
  readonly before?: number;
  readonly limit: number;
}

export interface HistoryReader {
  /** Why the stored history is incomplete. */
  readonly error: string | undefined;
  /** The time by the clock that dates the events. */
  now(): number;
  /** The upstreams that have events. */
  names(): string[];
  /** The latest events that match, oldest first. */
  read(query: HistoryQuery): HistoryEvent[];
  latest(name: string | null, topic: string): HistoryEvent | undefined;
  /** The latest event on each topic, if it is of these kinds and its JSON has the text. */
  states(query: { name?: string | null; kinds: readonly string[]; text?: string }): HistoryEvent[];
  /** An upstream's traffic in `steps` steps. */
  traffic(name: string, from: number, stepMs: number, steps: number): Series['traffic'];
  /** Waits briefly until the stored history has been read, and holds all that has been recorded. */
  settled(): Promise<void>;
}

/** What the controller needs in order to carry on the history of those that ran before it. */
export interface Past extends Pick<HistoryReader, 'latest' | 'states'> {
  /**
   * Resolves once the read of the stored history has succeeded or failed. It gives the time at which a controller was
   * last known to run.
   */
  readonly opened: Promise<number | undefined>;
  addSample(sample: Sample): void;
}
