/** What a gateway's worker tells the controller about once a second, and what the controller answers. */
import { z } from 'zod';

/** Response times are counted in buckets. Bucket `n` holds the times up to `2 ** (n / 4)` ms, and the last the rest. */
export const BUCKETS = 69;
export const BUCKETS_PER_DOUBLING = 4;
export const MAX_REPORT_BYTES = 8 * 1024 * 1024;
const MAX_COUNT = 10_000_000;

/**
 * The tries of one node since the last report. `unanswered` are the errors for which the node sent no response.
 * `times` is a bucket and its number of tries, for each bucket that has any, so all tries are in it.
 */
export type Row = readonly [address: string, errors: number, unanswered: number, totalMs: number, ...times: number[]];
export const FIRST_TIME = 4;

/** A gateway knows an upstream by its id if it has it from etcd, and by its name if it has it from the feed. */
export interface UpstreamRows {
  readonly id?: string;
  readonly name?: string;
  readonly nodes: readonly Row[];
}

/** Only those that took longer than the bucket `above`, if it is given. */
export function triesOf(row: Row, above = -1): number {
  let tries = 0;
  for (let at = FIRST_TIME; at < row.length; at += 2) if (Number(row[at]) > above) tries += Number(row[at + 1]);
  return tries;
}

function isRow(row: unknown): row is Row {
  if (!Array.isArray(row) || typeof row[0] !== 'string' || row.length % 2 !== 0) return false;
  if (row.length <= FIRST_TIME || row.length > FIRST_TIME + 2 * BUCKETS) return false;
  for (let at = 1; at < row.length; at++) if (!Number.isSafeInteger(row[at]) || row[at] < 0) return false;
  let tries = 0;
  for (let at = FIRST_TIME; at < row.length; at += 2) {
    if (row[at] >= BUCKETS) return false;
    tries += row[at + 1];
  }
  return row[2] <= row[1] && row[1] <= tries && tries <= MAX_COUNT;
}

/** Not a schema of its own: there are up to 100,000 rows a second, and the first fault is enough to refuse them. */
function checkUpstreams(upstreams: unknown, context: z.RefinementCtx): void {
  const refuse = (message: string, ...path: (string | number)[]): void =>
    context.addIssue({ code: 'custom', message, path });
  if (!Array.isArray(upstreams)) return void refuse('expected a list');
  for (const [index, upstream] of upstreams.entries()) {
    if (typeof (upstream?.id ?? upstream?.name) !== 'string' || !Array.isArray(upstream.nodes)) {
      return void refuse('expected an id or a name, and a list of nodes', index);
    }
    const at = upstream.nodes.findIndex((row: unknown) => !isRow(row));
    if (at >= 0) return void refuse('expected an address, and counts that add up', index, 'nodes', at);
  }
}

export const gatewayNameSchema = z
  .string()
  .regex(/^[!-~]{1,300}$/, 'expected 1 to 300 printable characters, with no space');

const digest = z.string().max(64).optional();

/** See digest.ts. A worker leaves out a collection that it does not follow, or has not loaded yet. */
export const digestsSchema = z.object({
  routes: digest,
  services: digest,
  plugin_configs: digest,
  stream_routes: digest,
  upstreams: digest,
});

/** Unknown fields are ignored, so that a gateway can be upgraded before the controller. */
export const reportSchema = z.object({
  gateway: gatewayNameSchema,
  worker: gatewayNameSchema,
  zone: gatewayNameSchema.optional().describe("The gateway's own zone, by id or name."),
  traffic: z
    .custom<readonly UpstreamRows[]>()
    .superRefine(checkUpstreams)
    .meta({
      type: 'array',
      items: { type: 'object' },
      description: 'Of {id or name, nodes}. A node is [address, errors, unanswered, total_ms, bucket, tries, ...].',
    }),
  digests: digestsSchema
    .optional()
    .describe(
      'What the gateway holds from etcd. Each is COUNT/SUM, where the sum is of modifiedIndex and update_time.',
    ),
  newest: z
    .record(z.string(), z.string())
    .optional()
    .describe('For each collection in digests, the id of the resource that was written last.'),
});

export const receiptSchema = z.object({
  next_ms: z.number().describe('How long the worker is to wait before its next report.'),
});

export type Report = z.infer<typeof reportSchema>;
export type Receipt = z.infer<typeof receiptSchema>;
