/**
 * What an operator can see: the JSON of the status API, so fields are only ever added. The types, the OpenAPI document
 * and the commands' checks of replies all come from these schemas. A field that an older controller lacks has a
 * default.
 */
import { z } from 'zod';
import type { ConditionReason, Severity } from './conditions.js';
import type { DemotionCause, Reason, TargetState, VerdictReason } from './reasons.js';

export const list = <Item extends z.ZodType>(item: Item) => z.array(item).readonly();

/** The compiler sees a union, but any text is accepted, so that an older command can read a newer controller. */
export function openSet<Value extends string>(description: string): z.ZodType<Value> {
  return z.string().describe(description) as z.ZodType as z.ZodType<Value>;
}

export const timestamp = z.string().describe('RFC 3339, in UTC.');
const reason = openSet<Reason>('An open set, such as Discovered, NoMatchingInstances, Throttled or Frozen.');
const health = openSet<'healthy' | 'unhealthy' | 'unknown'>('healthy, unhealthy or unknown, by our own probes.');
export const json = z.record(z.string(), z.unknown()).readonly();

export function timestampOf(wallMs: number): string;
export function timestampOf(wallMs: number | undefined): string | null;
export function timestampOf(wallMs: number | undefined): string | null {
  return wallMs === undefined ? null : new Date(wallMs).toISOString();
}

export const conditionSchema = z.object({
  reason: openSet<ConditionReason>('An open set, such as Unhealthy, EmptySource, Frozen or HookFailing.'),
  severity: openSet<Severity>('critical, warning or info.'),
  message: z.string(),
  since: timestamp.describe('When it began. It stays the same for as long as the condition lasts.'),
  subject: z
    .string()
    .nullable()
    .default(null)
    .describe('The source, instance, zone, hook or gateway that it is about.'),
});
const conditions = list(conditionSchema).default([]).describe('All that is wrong, under way or unknown, worst first.');

export const figuresSchema = z.object({
  requests_per_second: z.number().describe('A request that is retried counts once for each try.'),
  error_ratio: z.number().nullable().describe('From 0 to 1. This and the times are null when there were no requests.'),
  p50_ms: z.number().nullable(),
  p99_ms: z.number().nullable(),
});
const traffic = figuresSchema.optional().describe('Over the last minute. Absent while no gateway reports.');
export const cohortKind = openSet<CohortKind>('node, zone, source or version.');

const suspectSchema = z.object({
  kind: cohortKind,
  id: z.string().describe("An instance's id, a zone's name, a source's name or index, or a version."),
  error_ratio: z.number(),
  peers_error_ratio: z.number().describe('Of the rest of the upstream, over the same time.'),
  message: z.string(),
});

const cohortSchema = suspectSchema.pick({ kind: true, id: true }).extend({
  nodes: z.number(),
  active_nodes: z.number().describe('Those that are meant to get requests: all but the fallbacks of a lower priority.'),
  traffic: figuresSchema,
  tries: z.number().describe('This and errors only grow, until counted_since changes.'),
  errors: z.number(),
  counted_since: timestamp,
});

const reportingGatewaySchema = z.object({
  id: z.string(),
  zone: z.string().nullable(),
  workers: z.number().describe('Those that report. With 0, the gateway has fallen silent.'),
  reported_at: timestamp,
});
const demoted = z
  .object({
    cause: openSet<DemotionCause>('An open set, such as probe, timeout, unreachable or outlier.'),
    message: z.string(),
    until: timestamp.optional().describe('When an outlier is tried again.'),
  })
  .nullish()
  .describe('Set while the node has a lowered priority, and so gets no requests while another node works.');

const nodeSchema = z.object({
  host: z.string(),
  port: z.number(),
  weight: z.number(),
  priority: z.number(),
  instance_id: z.string().nullable().describe('Null for a fixed node, and for one that someone else wrote.'),
  availability_zone: z.string().nullable(),
  source: z.number().default(0).describe('The index of its source. One past the sources is of an earlier declaration.'),
  health: health.default('unknown'),
  health_since: timestamp.nullable().default(null),
  last_answer: z.string().nullable().default(null).describe("The latest health probe's outcome, in words."),
  traffic,
  demoted,
});

const sourceSchema = z.object({
  name: z.string().nullable().default(null),
  region: z.string().describe('Empty for fixed nodes.'),
  credentials: z.string().nullable(),
  selector: z.string().describe('In words, such as app=orders env=prod|canary.'),
  priority: z.number(),
  share: z.number().nullable(),
  fresh: z.boolean(),
  listed_at: timestamp.nullable(),
  instances: z.number().nullable().describe('Running instances that match; null when there is no listing.'),
  nodes: z.number(),
  error: z.object({ reason, message: z.string() }).nullable(),
  traffic,
});

const nodeChangeSchema = z.object({
  instance: z.string().describe('The instance id, or host:port for a node without one.'),
  address: z.string(),
  why: z.string(),
});

const differenceSchema = z.object({
  added: list(nodeChangeSchema),
  removed: list(nodeChangeSchema),
  changed: list(nodeChangeSchema).describe('The same instance with another address, port, weight or priority.'),
  fields: list(z.object({ path: z.string(), from: z.unknown(), to: z.unknown() })),
});

const changeSchema = differenceSchema.extend({
  at: timestamp,
  cause: openSet<'create' | 'update' | 'repair'>('create, update, or repair of an outside edit or a late write.'),
});

export const countsSchema = z.object({
  desired: z.number(),
  stored: z.number(),
  healthy: z.number().describe('Of the stored nodes. Without a health block, all are neither healthy nor unhealthy.'),
  unhealthy: z.number(),
  demoted: z.number().default(0),
});
const NO_COUNTS = { desired: 0, stored: 0, healthy: 0, unhealthy: 0, demoted: 0 };

/** An upstream without its lists of nodes and changes, which is cheap whatever its size. */
export const overviewSchema = z.object({
  name: z.string(),
  upstream_id: z.string(),
  synced: z.boolean().describe('The gateway was read back, and holds the desired document.'),
  fresh: z.boolean().describe("Every source's latest listing succeeded, and is recent."),
  serving: z.boolean().describe('Synced, and has nodes, not all unhealthy, that come from the present declaration.'),
  listed_at: timestamp.nullable().describe("The oldest of the sources' last good listings."),
  reason,
  message: z.string(),
  conditions,
  read_at: timestamp.nullable(),
  written_at: timestamp.nullable().describe('The last write that a read-back confirmed, by this process.'),
  declared_by: list(z.string()),
  sources: list(sourceSchema),
  frozen: z.boolean(),
  ejected: list(z.string()).describe('The instances that an operator has ejected or drained.'),
  drain_time_ms: z.number().default(0).describe('How long a node that has left gets to finish its requests.'),
  held: z
    .object({
      kind: openSet<'removal' | 'deletion' | 'handover'>('removal, deletion, or a stalled handover.'),
      instances: list(z.string()),
    })
    .nullable()
    .describe('What approve would let go.'),
  waiting: z.number().describe('Instances that match and are on their way: not ready or in service yet.'),
  counts: countsSchema.default(NO_COUNTS),
  floor: z.number().default(1).describe('How many nodes min_ready asks for now.'),
  handover: z
    .object({
      since: timestamp,
      nodes: z.number(),
      ready: z.number().optional().describe('The successors that serve already.'),
      needed: z.number().optional().describe('How many successors the floor asks for.'),
    })
    .nullable()
    .default(null)
    .describe('The old nodes that serve until their successors can.'),
  unmet: list(z.string()).default([]).describe('What wait --strict waits for, beyond serving.'),
  warnings: list(z.string()).default([]),
  traffic,
  suspects: list(suspectSchema).default([]).describe('What fails far more requests than the rest of the upstream.'),
});

export const upstreamSchema = overviewSchema.extend({
  nodes: list(nodeSchema).describe('What the gateway held when last read.'),
  desired_nodes: list(nodeSchema),
  cohorts: list(cohortSchema).default([]).describe('The traffic of each source, zone and version.'),
  changes: list(changeSchema).describe('The latest ten, newest first.'),
  declaration: json.nullable().default(null).describe('The one in effect, with what may be secret hidden.'),
});

const hookFields = {
  instance_id: z.string(),
  group: z.string(),
  hook: z.string(),
  since: timestamp,
  error: z.string().nullable(),
};

const drainSchema = z.object({
  ...hookFields,
  phase: openSet<'waiting' | 'removing' | 'draining' | 'completing'>(
    'waiting (for a successor), removing, draining or completing.',
  ),
});

const launchSchema = z.object({
  ...hookFields,
  phase: openSet<'probing' | 'completing' | 'abandoning'>('probing, completing or abandoning.'),
  message: z.string().describe('What it waits for.'),
});

const evacuationSchema = z.object({
  zone: z.string(),
  since: timestamp,
  until: timestamp.nullable(),
  kept: list(z.string()).describe('Upstreams that keep their nodes there: under their floor, or left as they are.'),
});

export const controllerSchema = z.object({
  owner: z.string(),
  conditions,
  scanned_at: timestamp.nullable().describe('The start of the last complete scan.'),
  scan_interval_ms: z.number(),
  gateway_error: z.string().nullable(),
  watching: z.boolean().describe("The watch on the gateway's etcd is live."),
  queue: z.object({ healthy: z.boolean(), polled_at: timestamp.nullable(), error: z.string().nullable() }).nullable(),
  drains: list(drainSchema),
  problems: list(z.string()).describe('Declarations too broken to have a name, unreadable keys, copies of upstreams.'),
  launches: list(launchSchema).default([]),
  evacuations: list(evacuationSchema).default([]),
  gateways: list(
    z.object({
      id: z.string(),
      pollers: z.number(),
      polled_at: timestamp,
      lag_ms: z.number().describe('The age of the oldest change that it has not applied; 0 when it has all.'),
    }),
  )
    .default([])
    .describe('Those that have polled the feed lately.'),
  traffic: z
    .object({
      enabled: z.boolean().describe('There is a gateway_key. Without one, traffic is not measured.'),
      gateways: list(reportingGatewaySchema).describe('Those that have reported in the last five minutes.'),
    })
    .default({ enabled: false, gateways: [] }),
});

const verdictSchema = z.object({
  instance_id: z.string(),
  included: z.boolean(),
  reason: openSet<VerdictReason | Reason>('An open set, such as Admitted, NotRunning, NotReady or NearMiss.'),
  message: z.string(),
  address: z.string().nullable(),
  source: z.number().describe('The index of its source.'),
  availability_zone: z.string().nullish(),
  version: z.string().optional().describe('As in the cohorts of its upstream.'),
  health: health.optional(),
  traffic,
  state: openSet<TargetState>('initial, healthy, unhealthy, draining or unused.').default('unused'),
  demoted,
  deadline: timestamp.nullish().describe('When a draining or missing node leaves at the latest.'),
  since: timestamp.nullish().describe('Since when it has had this reason, as far as this process has seen.'),
});

export const explanationSchema = z.object({
  name: z.string(),
  reason,
  message: z.string(),
  instances: list(verdictSchema),
  notes: list(z.string()).describe('Such as the nearest real tag value, or a search for it that failed.'),
});

export type CohortKind = 'node' | 'zone' | 'source' | 'version';
export type Condition = z.infer<typeof conditionSchema>;
export type TrafficFigures = z.infer<typeof figuresSchema>;
export type Suspect = z.infer<typeof suspectSchema>;
export type CohortStatus = z.infer<typeof cohortSchema>;
export type ReportingGateway = z.infer<typeof reportingGatewaySchema>;
export type NodeStatus = z.infer<typeof nodeSchema>;
export type SourceStatus = z.infer<typeof sourceSchema>;
export type NodeChange = z.infer<typeof nodeChangeSchema>;
export type Difference = z.infer<typeof differenceSchema>;
export type Change = z.infer<typeof changeSchema>;
export type Counts = z.infer<typeof countsSchema>;
export type Overview = z.infer<typeof overviewSchema>;
export type UpstreamStatus = z.infer<typeof upstreamSchema>;
export type DrainStatus = z.infer<typeof drainSchema>;
export type EvacuationStatus = z.infer<typeof evacuationSchema>;
export type ControllerStatus = z.infer<typeof controllerSchema>;
export type InstanceVerdict = z.infer<typeof verdictSchema>;
export type Explanation = z.infer<typeof explanationSchema>;

/** What `run` would do to one upstream. */
export interface Preview extends Difference {
  readonly name: string;
  readonly upstream_id: string;
  readonly action: 'create' | 'update' | 'delete' | 'release' | 'none';
  readonly reason: Reason;
  readonly message: string;
  readonly warnings: readonly string[];
}
