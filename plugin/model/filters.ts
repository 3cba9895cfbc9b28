/** Which raw filters we can judge ourselves, from an instance's tags. */
import type { Filter } from './cloud.js';
import { type Condition, parsePattern, type Selector } from './selector.js';

/** Without `?` and escapes, a filter on a tag means what the same text means under `tags`. */
function isPlainTag({ name, values }: Filter): boolean {
  return name.startsWith('tag:') && !values.some((value) => /[?\\]/.test(value));
}

/** The same selection, with every filter that can be a tag condition made one. Only AWS can judge the others. */
export function liftTagFilters({
  tags,
  filters,
}: Pick<Selector, 'tags' | 'filters'>): Pick<Selector, 'tags' | 'filters'> {
  const lifted = filters
    .filter(isPlainTag)
    .map(({ name, values }): Condition => ({ key: name.slice('tag:'.length), patterns: values.map(parsePattern) }));
  return { tags: [...tags, ...lifted], filters: filters.filter((filter) => !isPlainTag(filter)) };
}
