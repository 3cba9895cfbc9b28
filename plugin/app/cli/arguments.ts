/** Checks of the command line's values. Commander puts the name of the argument before each message. */
import { InvalidArgumentError } from 'commander';
import { z } from 'zod';
import { MAX_WAIT_MS } from '../../client/wait.js';
import { durationMs, durationSchema } from '../../lib/duration.js';
import * as wire from '../../status/wire.js';
import { MAX_MARGIN } from '../../traffic/gate.js';

function parserOf<Value>(schema: z.ZodType<Value>, expected: string): (text: string) => Value {
  return (text) => {
    const result = schema.safeParse(text);
    if (result.success) return result.data;
    throw new InvalidArgumentError(`Expected ${expected}.`);
  };
}

/** An unset shell variable gives an empty name, which `wait` would otherwise wait for. */
export function parseName(text: string): string {
  if (text === '') throw new InvalidArgumentError('It is empty.');
  return text;
}

export const parseInstance = parserOf(wire.instanceSchema, wire.INSTANCE_WORDS);
export const parseZone = parserOf(wire.zoneSchema, "a zone's id or name, such as use1-az1 or us-east-1a");
export const parseReason = parserOf(wire.reasonSchema, '500 characters at most');
export const parseLimit = parserOf(wire.limitSchema, `a whole number from 1 to ${wire.MAX_HISTORY_LIMIT}`);
export const parseEventId = parserOf(z.coerce.number().int().positive(), 'the id that an earlier call printed');
export const parseSpan = parserOf(wire.spanSchema, 'a duration with a unit, such as 30m or 2h, up to 8760h');

export const parseTimeout = parserOf(
  durationSchema.transform(durationMs).refine((ms) => ms > 0 && ms <= MAX_WAIT_MS),
  'a duration with a unit, such as 90s or 10m, up to 24h',
);

/** The sign is required, since 0.5 could mean half a percent or half of all requests. */
export const parseMargin = parserOf(
  z
    .string()
    .regex(/^\d*\.?\d+%$/)
    .transform((text) => Number.parseFloat(text) / 100)
    .refine((ratio) => ratio > 0 && ratio <= MAX_MARGIN),
  `a percentage such as 1% or 0.5%, over 0% and up to ${100 * MAX_MARGIN}%`,
);

export const parseSince = parserOf(
  wire.timeSchema.or(wire.spanSchema.transform((span) => new Date(Date.now() - durationMs(span)).toISOString())),
  'a duration such as 2h, or a time such as 2026-01-31T09:00:00Z',
);
