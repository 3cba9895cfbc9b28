/** What a release offered keeps working. Its record never changes: a line that is missed here is a break. */
import { beforeAll, describe, expect, it } from 'vitest';
import { ROOT } from '../support/process.js';
import released from './0.1.0.json' with { type: 'json' };
import { surfaceOf } from './surface.js';

describe('against the release 0.1.0, this build', () => {
  let present = {};
  beforeAll(async () => {
    present = await surfaceOf(ROOT);
  }, 240_000);

  it.each(Object.entries(released))('keeps the %s', (kind, lines) => {
    expect(lines.filter((line) => !present[kind].includes(line))).toEqual([]);
  });
});
