/**
 * The labels on our upstreams, which are all that survives a restart. Every later release must read them, and
 * docs/guarantees.md lists them. What cannot be read is treated as absent.
 */
import type { Retirement } from '../model/evidence.js';
import type { Flags, Group } from './model.js';

export type Labels = Readonly<Record<string, unknown>>;

const MANAGER = 'apisix-ec2';
const PREFIX = 'apisix-ec2/';
const MAX_VALUE_LENGTH = 256;
/** A difference in any other label of ours is a change of status alone, and causes no write (G8). */
const SIGNIFICANT = /^apisix-ec2\/(owner|name|declaration|served|adopted|frozen|(source|handover|ejected)\..+)$/;

export function isOurs(key: string): boolean {
  return key === 'managed-by' || key.startsWith(PREFIX);
}

export function isInformational(key: string): boolean {
  return key.startsWith(PREFIX) && !SIGNIFICANT.test(key);
}

export function ownership(labels: Labels, owner: string): 'ours' | 'unowned' | 'foreign' {
  const [manager, storedOwner] = [labels['managed-by'], labels[`${PREFIX}owner`]];
  if (manager === MANAGER && storedOwner === owner) return 'ours';
  return manager === undefined && storedOwner === undefined ? 'unowned' : 'foreign';
}

export interface Heading {
  readonly name: string | undefined;
  /** Of the declaration in effect. */
  readonly hash: string | undefined;
  readonly places: readonly string[];
}

export function headingLabels(owner: string, { name, hash, places }: Heading, reason: string): Labels {
  const declaredBy = places.slice(0, 20).map((place) => place.replace(/[^!-~]|,/g, '_').slice(0, MAX_VALUE_LENGTH));
  while (declaredBy.join().length > MAX_VALUE_LENGTH) declaredBy.pop();
  return {
    'managed-by': MANAGER,
    [`${PREFIX}owner`]: owner,
    [`${PREFIX}name`]: name,
    [`${PREFIX}declaration`]: hash,
    [`${PREFIX}declared-by`]: declaredBy.join(),
    [`${PREFIX}reason`]: reason,
  };
}

export function readHeading(labels: Labels): Heading {
  const places = read(labels, 'declared-by')?.split(',') ?? [];
  return { name: read(labels, 'name'), hash: read(labels, 'declaration'), places };
}

export function flagLabels(flags: Flags): Labels {
  const set = (['served', 'adopted', 'frozen'] as const).filter((flag) => flags[flag]);
  const keys = [...set, ...[...flags.ejected].map((instanceId) => `ejected.${instanceId}`)];
  return Object.fromEntries(keys.map((key) => [PREFIX + key, 'true']));
}

/** The same labels with other flags, and the reason for writing them. */
export function remarked(labels: Labels, flags: Flags, reason: string): Labels {
  const before = flagLabels(readFlags(labels));
  const others = Object.entries(labels).filter(([key]) => !(key in before));
  return { ...Object.fromEntries(others), ...flagLabels(flags), [`${PREFIX}reason`]: reason };
}

export function readFlags(labels: Labels): Flags {
  return {
    served: read(labels, 'served') === 'true',
    adopted: read(labels, 'adopted') === 'true',
    frozen: read(labels, 'frozen') === 'true',
    ejected: new Set(readAll(labels, 'ejected').keys()),
  };
}

export function groupLabels({ meaning, scope, account = '', handover }: Group, index: number): Labels {
  const labels: Record<string, string> = {};
  if (meaning) labels[`${PREFIX}source.${index}`] = `v1:${meaning.selector}:${meaning.address}:${meaning.port}`;
  if (scope) labels[`${PREFIX}scope.${index}`] = `${scope.region}:${scope.credentials ?? ''}:${account}`;
  if (handover) labels[`${PREFIX}handover.${index}`] = `${handover.selector}:${handover.until / 1000}`;
  return labels;
}

export function countGroups(labels: Labels): number {
  return readAll(labels, 'source').size;
}

export function readGroup(labels: Labels, index: number): Pick<Group, 'meaning' | 'scope' | 'account' | 'handover'> {
  const [version, selector, address, port] = read(labels, `source.${index}`)?.split(':') ?? [];
  const [region, credentials, account] = read(labels, `scope.${index}`)?.split(':') ?? [];
  const [successor, seconds] = read(labels, `handover.${index}`)?.split(':') ?? [];
  const until = Number(seconds) * 1000;
  return {
    meaning: version === 'v1' && selector && address && port ? { selector, address, port } : undefined,
    scope: region ? { region, credentials: credentials || undefined } : undefined,
    account: account || undefined,
    handover: successor && Number.isSafeInteger(until) ? { selector: successor, until } : undefined,
  };
}

export function retirementLabels(retired: Iterable<readonly [string, Retirement]>): Labels {
  const labels: Record<string, string> = {};
  for (const [instanceId, { cause, announcedAt }] of retired) {
    labels[`${PREFIX}retired.${instanceId}`] = `${cause}:${Math.floor(announcedAt / 1000)}`;
  }
  return labels;
}

export function readRetirements(labels: Labels): Map<string, Retirement> {
  const retired = new Map<string, Retirement>();
  for (const [instanceId, value] of readAll(labels, 'retired')) {
    const [cause, seconds] = value.split(':');
    const announcedAt = Number(seconds) * 1000;
    const known = cause === 'spot' || cause === 'terminate' || cause === 'warm-pool';
    if (known && Number.isSafeInteger(announcedAt)) retired.set(instanceId, { cause, announcedAt });
  }
  return retired;
}

function read(labels: Labels, key: string): string | undefined {
  const value = labels[PREFIX + key];
  return typeof value === 'string' ? value : undefined;
}

/** The labels `apisix-ec2/FAMILY.*`, by what follows the dot. */
function readAll(labels: Labels, family: string): Map<string, string> {
  const start = `${PREFIX}${family}.`;
  const found = new Map<string, string>();
  for (const [key, value] of Object.entries(labels)) {
    if (key.startsWith(start) && typeof value === 'string') found.set(key.slice(start.length), value);
  }
  return found;
}
