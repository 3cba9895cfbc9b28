/**
 * Covers many selectors with a few DescribeInstances calls. A query may return more instances than its selectors match,
 * but never fewer. It keeps a filter on each of their tag keys, so it never lists the whole account to find a few
 * instances.
 */
import { MAX_FILTER_VALUES } from '../declarations/rules.js';
import { compareText, getOrInsert, groupBy } from '../lib/collections.js';
import type { Filter, Instance } from '../model/cloud.js';
import { type Condition, meetsAll, type Pattern, type Selector } from '../model/selector.js';

type Wanted = Pick<Selector, 'tags' | 'filters'>;

export interface Query<T> {
  readonly filters: readonly Filter[];
  readonly covers: readonly T[];
}

/** All of `selectors` must be of one scope. */
export function deriveQueries<T extends Wanted>(selectors: readonly T[]): Query<T>[] {
  const narrowed = selectors.map((selector) => ({ selector, ...narrow(selector) }));
  const shapes = groupBy(narrowed, ({ shape }) => shape);
  return [...shapes.values()].flatMap((alike) => pack(alike.sort((a, b) => compareText(a.order, b.order))));
}

interface Narrowed {
  readonly filters: readonly Filter[];
  readonly order: string;
  /** Only selectors on the same keys merge. `app=*` stays apart from `app=a`, whose values it would swallow. */
  readonly shape: string;
}

/** Cached, because a selector never changes and its query is worked out again at each refresh. */
const narrowings = new WeakMap<Wanted, Narrowed>();

function narrow(selector: Wanted): Narrowed {
  const known = narrowings.get(selector);
  if (known) return known;
  const filters = tagFilters(selector);
  const shape = JSON.stringify([selector.filters, filters.map(({ name, values }) => [name, values.includes('*')])]);
  const narrowed = { filters, shape, order: JSON.stringify(filters) };
  narrowings.set(selector, narrowed);
  return narrowed;
}

function pack<T extends Wanted>(alike: readonly { selector: T; filters: readonly Filter[] }[]): Query<T>[] {
  const raw = alike[0]?.selector.filters ?? [];
  const batches: { covers: T[]; values: Map<string, Set<string>>; room: number }[] = [];
  for (const { selector, filters } of alike) {
    let batch = batches.at(-1);
    const fresh = filters.flatMap(({ name, values }) => values.filter((value) => !batch?.values.get(name)?.has(value)));
    if (batch === undefined || fresh.length > batch.room) {
      batch = { covers: [], values: new Map(), room: roomBeside(raw) };
      batches.push(batch);
    }
    batch.covers.push(selector);
    for (const { name, values } of filters) {
      const union = getOrInsert(batch.values, name, () => new Set());
      batch.room += union.size;
      for (const value of values) union.add(value);
      batch.room -= union.size;
    }
  }
  return batches.map(({ covers, values }) => ({
    covers,
    filters: [...raw, ...[...values].map(([name, union]) => ({ name, values: [...union] }))],
  }));
}

/** How many more filter values one call can take. */
export function roomBeside(filters: readonly Filter[]): number {
  return filters.reduce((room, { values }) => room - values.length, MAX_FILTER_VALUES);
}

/** AWS does not say what a repeated filter name means, so a repeat is left to the local match. */
function tagFilters({ tags, filters }: Wanted): Filter[] {
  return tags
    .map(({ key, patterns }) => ({ name: `tag:${key}`, values: [...new Set(patterns.map(awsPattern))] }))
    .filter(({ name }, index, all) => ![...filters, ...all.slice(0, index)].some((other) => other.name === name));
}

/** Characters that are special to AWS become wildcards. That can only match more, however AWS treats escapes. */
export function awsPattern(pattern: Pattern): string {
  return pattern.join('*').replace(/[*?\\]+/g, '*');
}

/** Finds a selector's instances without trying each instance against each selector. */
export class TagIndex {
  readonly #instances: readonly Instance[];
  readonly #byKey = new Map<string, Map<string | undefined, Instance[]>>();

  constructor(instances: readonly Instance[]) {
    this.#instances = instances;
  }

  select(conditions: readonly Condition[]): Instance[] {
    let fewest = [this.#instances];
    for (const { key, patterns } of conditions) {
      if (patterns.some((pattern) => pattern.length > 1)) continue;
      const byValue = getOrInsert(this.#byKey, key, () => groupBy(this.#instances, ({ tags }) => tags.get(key)));
      const candidates = patterns.map(([value]) => byValue.get(value) ?? []);
      if (count(candidates) < count(fewest)) fewest = candidates;
    }
    return fewest.flatMap((instances) => instances.filter(({ tags }) => meetsAll(tags, conditions)));
  }
}

function count(lists: readonly (readonly Instance[])[]): number {
  return lists.reduce((sum, list) => sum + list.length, 0);
}
