/** Parses tag conditions into a canonical form, and matches them against tags. */

import { compareText } from '../lib/collections.js';
import type { Filter, Scope } from './cloud.js';
import type { Check } from './probe.js';

/** The tag that Auto Scaling puts on each member of a group. */
export const GROUP_TAG = 'aws:autoscaling:groupName';

/** The literal texts between a pattern's wildcards: `web-*` is `['web-', '']`, and `web` is `['web']`. */
export type Pattern = readonly string[];

/** The tag must be there, and match one of the patterns. */
export interface Condition {
  readonly key: string;
  readonly patterns: readonly Pattern[];
}

export interface Selector {
  readonly tags: readonly Condition[];
  readonly filters: readonly Filter[];
  readonly exclude: readonly Condition[];
  /** Fixed addresses as `HOST:PORT`, in place of all of the above. Their source has no region. */
  readonly nodes?: readonly string[];
}

/** How the instances of a source serve. */
export interface Serving {
  readonly port: number;
  readonly portHash: string;
  readonly weightBy: 'vcpus' | 'capacity' | undefined;
  readonly minAgeMs: number;
  /** The probe that an instance must pass to join: that of `ready`, or else `health`. */
  readonly probe: Check | undefined;
  /** The probe that is repeated while an instance serves. */
  readonly health: Check | undefined;
}

export interface Source extends Scope, Selector, Serving {
  readonly name: string | undefined;
  readonly priority: number;
  readonly share: number | undefined;
  /** A member serves only once Auto Scaling has said that it is in service. */
  readonly requireInService: boolean;
  /** A member that is known to be out of service does not serve. Only `require_in_service: false` turns this off. */
  readonly checksService: boolean;
  /**
   * A hash of the region and the selector. Credentials are left out, so that changing them does not count as a new
   * selector.
   */
  readonly selectorHash: string;
}

/** `*` is the only wildcard, and `\*` is a star. */
export function parsePattern(text: string): Pattern {
  return text
    .split(/(?<!\\)\*/)
    .filter((part, index, parts) => part !== '' || index === 0 || index === parts.length - 1)
    .map((part) => part.replaceAll('\\*', '*'));
}

/** Sorts the items and removes repeats, so that their order never changes a hash. */
export function canonicalSet<T>(items: readonly T[]): T[] {
  const byText = new Map(items.map((item) => [JSON.stringify(item), item]));
  return [...byText].sort(([a], [b]) => compareText(a, b)).map(([, item]) => item);
}

/** This uses no regular expression, so that no pattern can make it slow. */
export function matchesPattern(pattern: Pattern, value: string): boolean {
  const first = pattern[0] ?? '';
  if (pattern.length === 1) return value === first;
  if (!value.startsWith(first)) return false;
  let position = first.length;
  for (const part of pattern.slice(1, -1)) {
    const found = value.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  const last = pattern.at(-1) ?? '';
  return value.length - last.length >= position && value.endsWith(last);
}

/** Whether a group's name matches one of these names, where `*` is any text. An empty list stands for every group. */
export function inGroups(patterns: readonly string[], group: string): boolean {
  return patterns.length === 0 || patterns.some((text) => matchesPattern(parsePattern(text), group));
}

export function meets(tags: ReadonlyMap<string, string>, { key, patterns }: Condition): boolean {
  const value = tags.get(key);
  return value !== undefined && patterns.some((pattern) => matchesPattern(pattern, value));
}

export function meetsAll(tags: ReadonlyMap<string, string>, conditions: readonly Condition[]): boolean {
  return conditions.every((condition) => meets(tags, condition));
}

export function describeCondition({ key, patterns }: Condition): string {
  return `${key}=${patterns.map((parts) => parts.map((part) => part.replaceAll('*', '\\*')).join('*')).join('|')}`;
}

export function describeSelector({ tags, filters, exclude, nodes }: Selector): string {
  if (nodes) return `nodes ${nodes.slice(0, 5).join(', ')}${nodes.length > 5 ? ` and ${nodes.length - 5} more` : ''}`;
  return [
    ...tags.map(describeCondition),
    ...filters.map(({ name, values }) => `filter ${name}=${values.join('|')}`),
    ...exclude.map((condition) => `not ${describeCondition(condition)}`),
  ].join(' ');
}

export function describeSource(source: Source): string {
  const selection = source.nodes ? describeSelector(source) : `${describeSelector(source)} in ${source.region}`;
  return source.name === undefined ? selection : `${source.name} (${selection})`;
}

/** A fixed node has no instance, so its address serves as its id. No instance id has a colon. */
export function isFixedId(id: string): boolean {
  return id.includes(':');
}
