/** For `explain` and `plan`: what a source that matches nothing may have meant. Nothing here affects routing. */
import { distance } from 'fastest-levenshtein';
import { compareText } from '../lib/collections.js';
import { didYouMean } from '../lib/problems.js';
import type { Cloud, Instance } from '../model/cloud.js';
import { liftTagFilters } from '../model/filters.js';
import { type Condition, describeCondition, GROUP_TAG, meets, meetsAll, type Source } from '../model/selector.js';

/** Each suggestion costs a listing of every instance that has the tag. */
const MAX_KEYS = 5;

/** A sentence for each tag or group that no running instance has, naming the nearest real one. */
export async function suggestionsFor(cloud: Pick<Cloud, 'describeInstances'>, source: Source): Promise<string[]> {
  const { region, credentials } = source;
  const conditions = liftTagFilters(source).tags.slice(0, MAX_KEYS);
  const replies = await Promise.all(
    conditions.map(({ key }) =>
      cloud.describeInstances({ region, credentials }, [{ name: `tag:${key}`, values: ['*'] }]),
    ),
  );
  const running = replies.flat().filter(({ state }) => state === 'running');
  return conditions.flatMap((condition) => {
    const others = conditions.filter((other) => other !== condition);
    const fitting = running.filter(({ tags }) => meetsAll(tags, others));
    // If another condition is wrong too, no instance meets the rest, so we consider the values of all instances.
    const candidates = fitting.length > 0 ? fitting : running;
    if (candidates.some(({ tags }) => meets(tags, condition))) return [];
    const among = fitting.length > 0 && others.length > 0 ? ` with ${others.map(describeCondition).join(' ')}` : '';
    return `no running instance${among} ${suggest(condition, candidates)}`;
  });
}

function suggest(condition: Condition, instances: readonly Instance[]): string {
  const { key, patterns } = condition;
  const [nearest] = [...new Set(instances.flatMap(({ tags }) => tags.get(key) ?? []))]
    .map((value) => ({ value, far: Math.min(...patterns.map((pattern) => remoteness(pattern.join(''), value))) }))
    .sort((a, b) => a.far - b.far || compareText(a.value, b.value));
  const hint = (noun: string): string => (nearest ? `; the nearest ${noun} is ${JSON.stringify(nearest.value)}` : '');
  if (key === GROUP_TAG) return `is in the group ${describeCondition(condition).slice(key.length + 1)}${hint('group')}`;
  if (nearest) return `has ${describeCondition(condition)}${hint('value')}`;
  return `has a tag ${key}${didYouMean(key, [...new Set(instances.flatMap(({ tags }) => [...tags.keys()]))])}`;
}

/** Tools often add a suffix to a group's name, so a whole suffix counts for little more than one wrong character. */
function remoteness(wanted: string, value: string): number {
  const [a, b] = [wanted.toLowerCase(), value.toLowerCase()];
  return Math.min(distance(a, b), distance(a, b.slice(0, a.length)) + 1.5);
}
