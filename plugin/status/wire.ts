/** The status API's inputs and envelopes. What they carry is in model/status.ts. */
import { z } from 'zod';
import { parseAddress } from '../lib/address.js';
import { durationMs, durationSchema } from '../lib/duration.js';
import { conditionSchema, controllerSchema, overviewSchema, upstreamSchema } from '../model/status.js';

export const statusSchema = controllerSchema.extend({
  history_error: z.string().nullable().default(null).describe('Why the stored history is incomplete.'),
});

export const overviewsSchema = z.object({ controller: statusSchema, upstreams: z.array(overviewSchema).readonly() });

export const upstreamsSchema = z.object({
  upstreams: z.array(upstreamSchema).readonly(),
  controller_conditions: z.array(conditionSchema).readonly().optional().describe("The controller's own, worst first."),
});

export const outcomeSchema = z.object({
  upstream: upstreamSchema.nullable().describe('Null when it is gone, as after an approved deletion.'),
  instance_id: z.string().optional().describe('The instance that the order was about.'),
});

export const evacuatedSchema = z.object({
  evacuations: controllerSchema.shape.evacuations.describe('All that are now in effect.'),
  warnings: z.array(z.string()).readonly(),
});

export const failureSchema = z.object({
  error: z.string().describe('An open set, such as unauthorized, not-found, refused, unconfirmed or standby.'),
  message: z.string(),
  leader_url: z.string().optional().describe("From a standby that knows it: the leader's status API."),
});

export const MAX_HISTORY_LIMIT = 50_000;
const MAX_SPAN_MS = 365 * 86_400_000;

export const INSTANCE_WORDS = 'an id such as i-0123456789abcdef0, or an address such as 10.0.3.7:8080';
export const instanceSchema = z
  .string()
  .refine((text) => /^i-[0-9a-z]{1,32}$/.test(text) || parseAddress(text) !== undefined, `expected ${INSTANCE_WORDS}`)
  .describe("An instance's id, or its address with or without the port.");
export const zoneSchema = z
  .string()
  .regex(/^[a-z][a-z0-9-]{1,61}[a-z0-9]$/, "expected a zone's id or name, such as use1-az1 or us-east-1a");
export const reasonSchema = z.string().max(500, 'expected 500 characters at most').describe('Why, for the history.');

export const timeSchema = z.iso.datetime({ offset: true, error: 'expected a time such as 2026-01-31T09:00:00Z' });
export const limitSchema = z.coerce.number('expected a number').int().min(1).max(MAX_HISTORY_LIMIT);
export const spanSchema = durationSchema.refine(
  (text) => !(durationMs(text) === 0 || durationMs(text) > MAX_SPAN_MS),
  'must be over 0, and at most 8760h',
);

export const declaredSchema = z.object({
  known: z.boolean().describe('If it is false, the gateway sends its resources.'),
});
export const recoveredSchema = z.object({ verified: z.number().describe('How many had a good signature.') });

export type StatusReply = z.infer<typeof statusSchema>;
export type Outcome = z.infer<typeof outcomeSchema>;
export type FailureReply = z.infer<typeof failureSchema>;
