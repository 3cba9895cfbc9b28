import { z } from 'zod';

const UNITS_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const EXPECTED = 'expected a duration with a unit, such as 500ms, 30s, 5m or 1h';

export const durationSchema = z.string(EXPECTED).regex(/^[0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h)$/, EXPECTED);

/** Takes text that `durationSchema` accepts. */
export function durationMs(text: string): number {
  const unitMs = Object.entries(UNITS_MS).find(([unit]) => text.endsWith(unit))?.[1] ?? Number.NaN;
  return Math.round(Number.parseFloat(text) * unitMs);
}
