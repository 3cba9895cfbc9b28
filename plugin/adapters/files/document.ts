/**
 * The stores of discovery mode have no Admin API, so this does what that would: it validates a document, and adds its
 * id and timestamps.
 */
import { z } from 'zod';
import { printable } from '../../../admin-client/replies.js';
import type { JsonObject } from '../../../admin-client/wire.js';
import type { Clock } from '../../lib/clock.js';
import { type StoredUpstream, WriteRefused } from '../../model/ports.js';
import { flawOf } from '../gateway/flaws.js';

export const MAX_DOCUMENT_BYTES = 16 * 1024 * 1024;
export const ID = /^[a-zA-Z0-9._-]{1,64}$/;

/** What a gateway needs of a document. */
const documentSchema = z.looseObject({
  nodes: z.array(
    z.looseObject({
      host: z.string().min(1),
      port: z.int().min(1).max(65535),
      weight: z.int().min(0),
      priority: z.int().optional(),
      metadata: z.looseObject({}).optional(),
    }),
  ),
});

/** Gives the document as it is to be stored in place of `before`, or throws a `WriteRefused`. */
export function stamped(
  id: string,
  document: JsonObject,
  before: StoredUpstream | undefined,
  clock: Clock,
): JsonObject {
  const objection = ID.test(id) ? objectionTo(document) : `"${printable(id)}" cannot be its id`;
  if (objection !== undefined) throw new WriteRefused(`no gateway could use this upstream: ${objection}`);
  const time = Math.floor(clock.wall() / 1000);
  const value = { ...document, id, create_time: before?.value.create_time ?? time, update_time: time };
  if (Buffer.byteLength(JSON.stringify(value)) >= MAX_DOCUMENT_BYTES) {
    throw new WriteRefused(`${id} is too large: the limit is 16 MiB`);
  }
  return value;
}

/** If the value stored under this id is not a usable upstream, gives the reason. */
export function objectionToStored(id: string, value: JsonObject): string | undefined {
  return objectionTo(value) ?? (value.id === id ? undefined : `its id is not ${id}`);
}

function objectionTo(document: unknown): string | undefined {
  const parsed = documentSchema.safeParse(document);
  if (parsed.success) return flawOf(parsed.data);
  const [issue] = parsed.error.issues;
  return [issue?.path.join('.'), issue?.message].filter(Boolean).join(': ');
}
