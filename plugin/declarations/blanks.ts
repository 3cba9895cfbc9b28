/**
 * Generators such as Terraform write `null`, `[]` or `{}` for a field that was left out, so these count as absent.
 * There are two exceptions. Dropping a blank tag value would widen the selector, and the author of a block such as
 * `health: {}` expects it to do something.
 */
import { z } from 'zod';
import { isJsonObject } from '../../admin-client/wire.js';

export function withoutBlanks(schema: unknown, value: unknown): unknown {
  if (schema instanceof z.ZodOptional) return withoutBlanks(schema.unwrap(), value);
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    return value.map((item) => withoutBlanks(schema.element, item));
  }
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, written]) => {
    const field = fieldOf(blockOf(schema), key);
    const inner = withoutBlanks(field, written);
    return isBlank(field, written, inner) ? [] : [[key, inner] as const];
  });
  return Object.fromEntries(entries);
}

/** A field such as `sticky` is either a plain value or a block of fields. Gives the block's schema in that case. */
function blockOf(schema: unknown): unknown {
  return (schema instanceof z.ZodUnion && schema.options.find((option) => option instanceof z.ZodObject)) || schema;
}

function fieldOf(schema: unknown, key: string): unknown {
  if (schema instanceof z.ZodRecord) return schema.valueType;
  if (schema instanceof z.ZodObject) return Object.hasOwn(schema.shape, key) ? schema.shape[key] : undefined;
  return schema instanceof z.ZodUnknown ? schema : undefined;
}

function isBlank(field: unknown, written: unknown, cleaned: unknown): boolean {
  // Under `upstream`, an empty block means something to the gateway.
  if (field instanceof z.ZodUnknown) return written === null || written === undefined;
  if (!(field instanceof z.ZodOptional)) return false;
  if (written === null || written === undefined) return true;
  const inner = blockOf(field.unwrap());
  if (inner instanceof z.ZodObject) return isEmpty(cleaned) && !isEmpty(written);
  return (
    isEmpty(cleaned) && (inner instanceof z.ZodArray || inner instanceof z.ZodRecord || inner instanceof z.ZodUnion)
  );
}

function isEmpty(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Object.keys(value).length === 0;
}
