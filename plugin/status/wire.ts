/**
 * The JSON of the status API as schemas: the source of the OpenAPI document, and what the commands check replies
 * against. The compiler holds each to its shape in model.ts. Open sets are plain text here, so that an older command
 * can read a newer controller.
 */
import { z } from 'zod';
import type * as model from '../model/status.js';

type Fields<Shape> = Record<keyof Shape, z.ZodType>;

const list = <Item extends z.ZodType>(item: Item) => z.array(item).readonly();
const timestamp = z.string().describe('RFC 3339, in UTC.');
const reason = z.string().describe('An open set, such as Discovered, NoMatchingInstances, Throttled or Frozen.');

const node = z.object({
  host: z.string(),
  port: z.number(),
  weight: z.number(),
  priority: z.number(),
  instance_id: z.string().nullable().describe('Null for a node that someone else wrote.'),
  availability_zone: z.string().nullable(),
} satisfies Fields<model.NodeStatus>);

const source = z.object({
  region: z.string(),
  credentials: z.string().nullable(),
  selector: z.string(),
  priority: z.number(),
  share: z.number().nullable(),
  fresh: z.boolean(),
  listed_at: timestamp.nullable(),
  instances: z.number().nullable().describe('Running instances that match; null when there is no listing.'),
  nodes: z.number(),
  error: z.object({ reason, message: z.string() }).nullable(),
} satisfies Fields<model.SourceStatus>);

const nodeChanges = list(
  z.object({ instance: z.string(), address: z.string(), why: z.string() } satisfies Fields<model.NodeChange>),
);

const change = z.object({
  at: timestamp,
  cause: z.string().describe('create, update or repair.'),
  added: nodeChanges,
  removed: nodeChanges,
  changed: nodeChanges,
  fields: list(z.object({ path: z.string(), from: z.unknown(), to: z.unknown() })),
} satisfies Fields<model.Change>);

export const upstreamSchema = z.object({
  name: z.string(),
  upstream_id: z.string(),
  synced: z.boolean().describe('The gateway was read back, and holds the desired document.'),
  fresh: z.boolean().describe("Every source's latest listing succeeded, and is recent."),
  serving: z.boolean().describe('Synced, and has nodes that all come from the declaration as it now stands.'),
  listed_at: timestamp.nullable(),
  reason,
  message: z.string(),
  nodes: list(node).describe('What the gateway held when last read.'),
  desired_nodes: list(node),
  read_at: timestamp.nullable(),
  written_at: timestamp.nullable(),
  declared_by: list(z.string()),
  sources: list(source),
  frozen: z.boolean(),
  ejected: list(z.string()),
  held: z
    .object({ kind: z.string().describe('removal or deletion.'), instances: list(z.string()) })
    .nullable()
    .describe('What approve would let go.'),
  waiting: z.number().describe('Instances that match but are not ready or in service yet.'),
  changes: list(change).describe('The latest ten, newest first.'),
} satisfies Fields<model.UpstreamStatus>);

export const upstreamsSchema = z.object({ upstreams: list(upstreamSchema) });

export const outcomeSchema = z.object({
  upstream: upstreamSchema.nullable().describe('Null when it is gone, as after an approved deletion.'),
});

const drain = z.object({
  instance_id: z.string(),
  group: z.string(),
  hook: z.string(),
  phase: z.string().describe('removing, draining or completing.'),
  since: timestamp,
  error: z.string().nullable(),
} satisfies Fields<model.DrainStatus>);

export const controllerSchema = z.object({
  owner: z.string(),
  scanned_at: timestamp.nullable(),
  scan_interval_ms: z.number(),
  gateway_error: z.string().nullable(),
  watching: z.boolean().describe("The watch on the gateway's etcd is live."),
  queue: z.object({ healthy: z.boolean(), polled_at: timestamp.nullable(), error: z.string().nullable() }).nullable(),
  drains: list(drain),
  problems: list(z.string()).describe('Declarations too broken to have a name.'),
} satisfies Fields<model.ControllerStatus>);

const verdict = z.object({
  instance_id: z.string(),
  included: z.boolean(),
  reason: z.string().describe('An open set, such as Admitted, NotRunning, NotReady or NearMiss.'),
  message: z.string(),
  address: z.string().nullable(),
  source: z.number().describe('The index of its source.'),
} satisfies Fields<model.InstanceVerdict>);

export const explanationSchema = z.object({
  name: z.string(),
  reason,
  message: z.string(),
  instances: list(verdict),
  notes: list(z.string()),
} satisfies Fields<model.Explanation>);

export const failureSchema = z.object({
  error: z.string().describe('An open set, such as unauthorized, not-found, refused, unconfirmed or standby.'),
  message: z.string(),
  leader_url: z.string().optional().describe("From a standby that knows it: the leader's status API."),
});

export const instanceIdSchema = z.string().regex(/^i-[0-9a-z]{1,32}$/, 'expected an id such as i-0123456789abcdef0');
export const instanceSchema = z.strictObject({ instance_id: instanceIdSchema });

export type UpstreamReply = z.infer<typeof upstreamSchema>;
export type ControllerReply = z.infer<typeof controllerSchema>;
export type ExplanationReply = z.infer<typeof explanationSchema>;
export type FailureReply = z.infer<typeof failureSchema>;
