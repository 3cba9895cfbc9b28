import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { matcherOf } from '../../../examples/sandbox/aws/inventory.js';
import { deriveQueries, TagIndex } from '../../../plugin/discovery/queries.js';
import { instanceOf, sourceOf } from './stage.js';

const list = (machines, filters) => machines.filter((machine) => filters.every((filter) => matcherOf(filter)(machine)));
const ids = (instances) => instances.map(({ id }) => id).sort();

const key = fc.constantFrom('app', 'App', 'env', 'tier');
const text = fc.string({ unit: fc.constantFrom('a', 'A', 'b', '*', '?'), minLength: 1, maxLength: 2 });
const pattern = fc.string({ unit: fc.constantFrom('a', 'A', 'b', '*', '\\*', '?'), minLength: 1, maxLength: 3 });
const type = fc.constantFrom('small', 'large');
const selector = fc.record(
  {
    tags: fc.dictionary(key, fc.array(pattern, { minLength: 1, maxLength: 3 }), { minKeys: 1, maxKeys: 2 }),
    filters: type.map((value) => [{ name: 'instance-type', values: [value] }]),
  },
  { requiredKeys: ['tags'] },
);
const fleet = fc
  .array(fc.record({ type, tags: fc.dictionary(key, text, { minKeys: 2 }) }), { minLength: 20, maxLength: 40 })
  .map((machines) => machines.map((machine, n) => ({ ...machine, id: `i-${n}`, moreInterfaces: [] })));

describe('shared listings', () => {
  it('give each selector what a listing of its own would', () => {
    let matches = 0;
    const property = fc.property(fc.array(selector, { minLength: 1, maxLength: 12 }), fleet, (selectors, machines) => {
      const sources = selectors.map(sourceOf);
      const results = new Map();
      for (const { filters, covers } of deriveQueries(sources)) {
        const index = new TagIndex(list(machines, filters).map(instanceOf));
        for (const source of covers) results.set(source, ids(index.select(source.tags)));
      }
      for (const [n, { tags, filters = [] }] of selectors.entries()) {
        // To AWS `?` is a wildcard too, and to us it is not.
        const own = Object.entries(tags).map(([name, values]) => ({
          name: `tag:${name}`,
          values: values.map((value) => value.replaceAll('?', '\\?')),
        }));
        expect(results.get(sources[n])).toEqual(ids(list(machines, [...filters, ...own])));
        matches += results.get(sources[n]).length;
      }
    });
    fc.assert(property, { seed: 6, numRuns: 200 });
    expect(matches).toBeGreaterThan(1000);
  });

  it("cover 1,000 selectors with a few calls within AWS's limits, each narrowed to their tags", () => {
    const sources = Array.from({ length: 1000 }, (_, n) => sourceOf({ tags: { app: `app-${n}`, env: 'prod' } }));
    const queries = deriveQueries(sources);
    expect(queries).toHaveLength(6);
    expect(new Set(queries.flatMap(({ covers }) => covers)).size).toBe(1000);
    for (const { filters } of queries) {
      expect(filters.map(({ name }) => name)).toEqual(['tag:app', 'tag:env']);
      expect(filters.flatMap(({ values }) => values).length).toBeLessThanOrEqual(200);
    }
  });

  it('share one call between identical raw filters, and none between different ones', () => {
    const raw = (...values) => sourceOf({ filters: [{ name: 'vpc-id', values }] });
    const queries = deriveQueries([raw('a', 'b'), raw('b', 'a'), raw('c')]);
    expect(queries.map(({ covers }) => covers.length)).toEqual([2, 1]);
  });
});
