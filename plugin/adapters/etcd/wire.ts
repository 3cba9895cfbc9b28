/**
 * The messages of etcd's JSON gateway. Bytes are base64, 64-bit numbers are strings, and a field with its zero value is
 * left out.
 */
import { z } from 'zod';

export function encode(text: string): string {
  return Buffer.from(text).toString('base64');
}

const text = z.string().transform((base64) => Buffer.from(base64, 'base64').toString());
const integer = z.coerce.number().int();
const header = z.object({ revision: integer });

/** Lease ids stay strings: they do not fit a double. */
const keyValue = z.object({ key: text, mod_revision: integer, lease: z.string().optional() });

export const authenticateReply = z.object({ token: z.string() });
export const rangeReply = z.object({
  header,
  count: integer.default(0),
  kvs: z.array(keyValue.extend({ value: text.default('') })).default([]),
});
export const txnReply = z.object({ header, succeeded: z.boolean().default(false) });
export const grantReply = z.object({ ID: z.string(), TTL: integer });
/** The keep-alive of an expired lease succeeds, with no TTL. */
export const keepAliveReply = z.object({ result: z.object({ TTL: integer.default(0) }) });
export const revokeReply = z.object({ header });

/** Values are never decoded: the gateway's keys include secrets. */
export const watchReply = z.object({
  result: z.object({
    canceled: z.boolean().default(false),
    cancel_reason: z.string().optional(),
    compact_revision: integer.optional(),
    events: z.array(z.object({ kv: keyValue })).default([]),
  }),
});

/** The message is at the top level for a single call, and under `error` for a streaming one. */
export const errorReply = z.union([
  z.object({ message: z.string() }),
  z.object({ error: z.object({ message: z.string() }) }).transform(({ error }) => error),
]);

export interface KeyRange {
  readonly key: string;
  readonly range_end?: string;
}

/** Gives the range of all keys below `prefix/`. "0" is the byte after "/". */
export function below(prefix: string): KeyRange {
  return { key: encode(`${prefix}/`), range_end: encode(`${prefix}0`) };
}
