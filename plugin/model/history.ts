/** The history, as its readers see it. It is a record only: no decision depends on it. */
import { z } from 'zod';
import { countsSchema, json, openSet, timestamp } from './status.js';

export const historyEventSchema = z.object({
  at: timestamp,
  kind: openSet<
    'join' | 'leave' | 'reason' | 'health' | 'demote' | 'return' | 'declaration' | 'traffic' | 'hook' | 'command'
  >('join, leave, reason, health, demote, return, traffic, declaration, hook or command.'),
  name: z.string().nullable().describe("The upstream's; null for an event of no one upstream."),
  instance_id: z.string().nullable(),
  message: z.string(),
  counts: countsSchema.optional().describe("The upstream's nodes after it."),
  old: json.nullish().describe('The declaration before an edit.'),
  new: json.nullish(),
  command: z.string().optional(),
  reason: z.string().optional().describe("An operator's --reason, or the upstream's new reason."),
  from: z.string().optional().describe('The address that a command came from.'),
});

export type HistoryEvent = z.infer<typeof historyEventSchema>;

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
