import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { generatedFiles } from '../../../scripts/generate.js';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');
const validator = (name) =>
  new Ajv({ strict: false }).compile(JSON.parse(read(`../../../schemas/${name}.schema.json`)));

it('the generated schemas and reference pages are current; if not, run `npm run generate`', () => {
  for (const [path, text] of generatedFiles()) expect(readFileSync(path, 'utf8'), path).toBe(text);
});

describe('the published schemas', () => {
  it('let an editor accept what the controller accepts, and flag what it refuses', () => {
    const valid = validator('config');
    valid(parse(read('everything.yaml'), { merge: true }));
    expect(valid.errors).toBeNull();
    expect(valid({ region: `\${REGION}`, upstreams: [{ name: 'a', port: '8080', tags: { a: true } }] })).toBe(true);
    const wrong = [
      { ownr: 'a' },
      { refresh_interval: 30 },
      { log_level: 1 },
      { upstreams: [{ name: 'a', port: 'x' }] },
    ];
    expect(wrong.filter((config) => valid(config))).toEqual([]);
  });

  it('are as strict as the gateway about a declaration on a route', () => {
    const valid = validator('declaration');
    expect(valid({ name: 'a', tags: { a: 'b' }, _meta: { disable: false } })).toBe(true);
    expect(valid({ name: 'a', tags: { a: 1 } })).toBe(false);
  });
});
