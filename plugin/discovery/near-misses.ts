/** For `explain`: asks AWS about instances that a selector almost matches. Nothing here affects routing. */

import type { Cloud, Filter, Instance } from '../model/cloud.js';
import type { Source } from '../model/selector.js';
import { type Condition, canonicalSet, describeCondition, meets, meetsAll } from '../model/selector.js';
import { awsPattern } from './queries.js';

/** Each query is a listing, so this limits what one `explain` costs for each source. */
const MAX_QUERIES = 12;
const CASINGS: readonly ((key: string) => string)[] = [
  (key) => key.toLowerCase(),
  (key) => key.charAt(0).toUpperCase() + key.slice(1).toLowerCase(),
  (key) => key.toUpperCase(),
];

/** Running instances that would match but for the case of a tag, or a space around its value. */
export async function findNearMisses(cloud: Cloud, source: Source): Promise<Instance[]> {
  if (source.tags.length === 0) return [];
  const { region, credentials } = source;
  const replies = await Promise.all(
    looseQueries(source.tags).map((loose) => {
      const raw = source.filters.filter(({ name }) => !loose.some((filter) => filter.name === name));
      return cloud.describeInstances({ region, credentials }, [...raw, ...loose]);
    }),
  );
  const found = new Map(replies.flat().map((instance) => [instance.id, instance]));
  return [...found.values()].filter((instance) => instance.state === 'running' && isNearMiss(instance, source));
}

export function isNearMiss({ tags }: Instance, source: Source): boolean {
  return !meetsAll(tags, source.tags) && source.tags.every((condition) => lookalike(tags, condition) !== undefined);
}

/** Why an instance is not in the selector's listing. */
export function describeMismatch({ tags }: Instance, source: Source): string {
  const unmet = source.tags.filter((condition) => !meets(tags, condition));
  if (unmet.length === 0) {
    return source.filters.length > 0
      ? 'its tags match, but AWS did not list it under the filters'
      : 'it matches, but the last listing did not show it';
  }
  const sentences = unmet.map((condition) => {
    const similar = lookalike(tags, condition);
    const key = similar ?? condition.key;
    const has = tags.has(key) ? `has ${key}=${JSON.stringify(tags.get(key))}` : `has no tag ${key}`;
    return `${has}, wanted ${describeCondition(condition)}${similar ? ' (differs only in case or spaces)' : ''}`;
  });
  return sentences.join('; ');
}

/** The key of a tag that meets the condition once case and spaces are set aside. */
function lookalike(tags: Instance['tags'], { key, patterns }: Condition): string | undefined {
  const fold = (text: string): string => text.toLowerCase().trim();
  const folded = { key: fold(key), patterns: patterns.map((parts) => parts.map(fold)) };
  return [...tags].find(([name, value]) => meets(new Map([[fold(name), fold(value)]]), folded))?.[0];
}

/** AWS's filters are case-sensitive. So letters in values become `?`, and keys are tried in the usual casings. */
function looseQueries(conditions: readonly Condition[]): Filter[][] {
  const keys = conditions.map(({ key }) => key);
  const spellings = [
    keys,
    ...CASINGS.map((casing) => keys.map(casing)),
    ...keys.flatMap((key, index) => CASINGS.map((casing) => keys.with(index, casing(key)))),
  ];
  const values = conditions.map(({ patterns }) =>
    canonicalSet(patterns.map((pattern) => `*${awsPattern(pattern).replace(/\p{L}/gu, '?')}*`.slice(0, 255))),
  );
  const distinct = new Map(spellings.map((spelling) => [JSON.stringify(spelling), spelling]));
  return [...distinct.values()]
    .slice(0, MAX_QUERIES)
    .map((spelling) => spelling.map((key, index) => ({ name: `tag:${key}`, values: values[index] ?? [] })));
}
