/** The status API's envelopes. What they carry is in model/status.ts. */
import { z } from 'zod';
import { upstreamSchema } from '../model/status.js';

export const upstreamsSchema = z.object({ upstreams: z.array(upstreamSchema).readonly() });

export const outcomeSchema = z.object({
  upstream: upstreamSchema.nullable().describe('Null when it is gone, as after an approved deletion.'),
});

export const failureSchema = z.object({
  error: z.string().describe('An open set, such as unauthorized, not-found, refused, unconfirmed or standby.'),
  message: z.string(),
  leader_url: z.string().optional().describe("From a standby that knows it: the leader's status API."),
});

export const instanceIdSchema = z.string().regex(/^i-[0-9a-z]{1,32}$/, 'expected an id such as i-0123456789abcdef0');
export const instanceSchema = z.strictObject({ instance_id: instanceIdSchema });

export type FailureReply = z.infer<typeof failureSchema>;
