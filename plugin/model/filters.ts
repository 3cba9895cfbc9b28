/** Finds the raw filters that we can evaluate ourselves, from an instance's tags. */
import type { Filter } from './cloud.js';
import { type Condition, parsePattern, type Selector } from './selector.js';

/** Without `?` and escapes, a filter on a tag means what the same text means under `tags`. */
function isPlainTag({ name, values }: Filter): boolean {
  return name.startsWith('tag:') && !values.some((value) => /[?\\]/.test(value));
}

/**
 * Gives the same selector, with its plain tag filters turned into tag conditions. Only AWS can evaluate the other
 * filters.
 */
export function liftTagFilters({
  tags,
  filters,
}: Pick<Selector, 'tags' | 'filters'>): Pick<Selector, 'tags' | 'filters'> {
  const lifted = filters
    .filter(isPlainTag)
    .map(({ name, values }): Condition => ({ key: name.slice('tag:'.length), patterns: values.map(parsePattern) }));
  return { tags: [...tags, ...lifted], filters: filters.filter((filter) => !isPlainTag(filter)) };
}
