/**
 * The labels on our upstreams, which are all that survives a restart. Every later release must read them, and
 * docs/formats.md lists them. What cannot be read is treated as absent.
 */
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { type Declaration, upstreamIdOf } from '../declarations/declaration.js';
import type { Announcement, Cause, Evacuations, Flags, Group } from './model.js';

export type Labels = Readonly<Record<string, unknown>>;

const MANAGER = 'apisix-ec2';
const PREFIX = 'apisix-ec2/';
const MAX_VALUE_LENGTH = 256;
const CAUSES: readonly Cause[] = ['spot', 'terminate', 'root-volume', 'warm-pool'];
/** A difference in any other label of ours is a change of status alone, and causes no write (G8). */
const SIGNIFICANT =
  /^apisix-ec2\/(owner|name|declaration|served|adopted|frozen|(source|handover|ejected|evacuated)\..+)$/;

/** An operator's orders. These labels are updated even in a document that is otherwise left as stored. */
const ORDER = /^apisix-ec2\/(frozen$|ejected\.|evacuated\.)/;

export function isOurs(key: string): boolean {
  return key === 'managed-by' || key.startsWith(PREFIX);
}

export function labelsOf({ labels }: JsonObject): Labels {
  return isJsonObject(labels) ? labels : {};
}

export function sameSignificance(a: Labels, b: Labels): boolean {
  return Object.keys({ ...a, ...b }).every((key) => isInformational(key) || a[key] === b[key]);
}

/** If this upstream is a copy of one of ours, gives the original's id. Only the controller's file can choose an id. */
export function originalOf(labels: Labels, id: string): string | undefined {
  const { name, places } = readHeading(labels);
  const isOnRoutes = name && places.length > 0 && !places.some((place) => place.startsWith('file:'));
  const original = read(labels, 'id') ?? (isOnRoutes ? upstreamIdOf(name) : id);
  return original === id ? undefined : original;
}

export function withoutOurs(labels: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !isOurs(key)));
}

/** Our other labels only repeat what the nodes and the fields show. */
export function isShownInDifferences(key: string): boolean {
  return !isOurs(key) || (ORDER.test(key) && !isInformational(key)) || key === `${PREFIX}adopted`;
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
  /** The hash of the declaration in effect. */
  readonly hash: string | undefined;
  readonly places: readonly string[];
}

export function headingLabels(owner: string, id: string, { name, hash, places }: Heading, reason: string): Labels {
  const declaredBy = places.slice(0, 20).map((place) => place.replace(/[^!-~]|,/g, '_').slice(0, MAX_VALUE_LENGTH));
  while (declaredBy.join().length > MAX_VALUE_LENGTH) declaredBy.pop();
  return {
    'managed-by': MANAGER,
    [`${PREFIX}owner`]: owner,
    [`${PREFIX}id`]: id,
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
  const ejections = [...flags.ejected].map((id) => [
    `${PREFIX}ejected.${id}`,
    flags.drained.has(id) ? 'drain' : 'true',
  ]);
  return Object.fromEntries([...set.map((flag) => [PREFIX + flag, 'true']), ...ejections]);
}

/** The same labels with an operator's present orders, and the reason for writing them. */
export function withOrders(labels: Labels, flags: Flags, evacuations: Evacuations, reason: string): Labels {
  const orders = Object.entries({ ...flagLabels(flags), ...evacuationLabels(evacuations) });
  return Object.fromEntries([
    ...Object.entries(labels).filter(([key]) => !ORDER.test(key)),
    ...orders.filter(([key]) => ORDER.test(key)),
    [`${PREFIX}reason`, reason],
  ]);
}

/** In discovery mode each write is stamped, so that of two copies of a document the newer one can be told. */
export function withStamp(labels: Labels, wall: number): Labels {
  return { ...labels, [`${PREFIX}written-at`]: String(wall) };
}

export function readStamp(labels: Labels): number | undefined {
  const text = read(labels, 'written-at') ?? '';
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

export function readFlags(labels: Labels): Flags {
  const ejections = readAll(labels, 'ejected');
  return {
    served: read(labels, 'served') === 'true',
    adopted: read(labels, 'adopted') === 'true',
    frozen: read(labels, 'frozen') === 'true',
    ejected: new Set(ejections.keys()),
    drained: new Set([...ejections].flatMap(([id, how]) => (how === 'drain' ? id : []))),
  };
}

export function groupLabels({ hashes, scope, account = '', handover, nodes, peak }: Group, index: number): Labels {
  const labels: Record<string, unknown> = peak === nodes.length ? {} : peakLabel(peak, index);
  if (hashes) labels[`${PREFIX}source.${index}`] = `v1:${hashes.selector}:${hashes.address}:${hashes.port}`;
  if (scope?.region) labels[`${PREFIX}scope.${index}`] = `${scope.region}:${scope.credentials ?? ''}:${account}`;
  if (handover) labels[`${PREFIX}handover.${index}`] = `${handover.successor ?? '-'}:${handover.stallsAt / 1000}`;
  for (const { zone, zoneId } of nodes) if (zone && zoneId) labels[`${PREFIX}zone.${index}.${zone}`] = zoneId;
  return labels;
}

export function peakLabel(peak: number, index: number): Record<string, string> {
  return { [`${PREFIX}size.${index}`]: String(peak) };
}

export function readPeak(labels: Labels, index: number): number | undefined {
  const text = read(labels, `size.${index}`) ?? '';
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function minReadyLabel(minReady: Declaration['minReady']): Labels {
  return minReady ? { [`${PREFIX}min-ready`]: `${minReady.count}:${minReady.percent}` } : {};
}

export function readMinReady(labels: Labels): Declaration['minReady'] {
  const [, count, percent] = /^(\d{1,9}):(\d{1,3}(?:\.\d+)?)$/.exec(read(labels, 'min-ready') ?? '') ?? [];
  return count ? { count: Number(count), percent: Number(percent) } : undefined;
}

export function hasHandover(labels: Labels): boolean {
  return readAll(labels, 'handover').size > 0;
}

export function countGroups(labels: Labels): number {
  return readAll(labels, 'source').size;
}

export function readGroup(labels: Labels, index: number): Pick<Group, 'hashes' | 'scope' | 'account' | 'handover'> {
  const [version, selector, address, port] = read(labels, `source.${index}`)?.split(':') ?? [];
  const [region, credentials, account] = read(labels, `scope.${index}`)?.split(':') ?? [];
  const [successor, seconds] = read(labels, `handover.${index}`)?.split(':') ?? [];
  const stallsAt = Number(seconds) * 1000;
  return {
    hashes: version === 'v1' && selector && address && port ? { selector, address, port } : undefined,
    scope: region ? { region, credentials: credentials || undefined } : undefined,
    account: account || undefined,
    handover:
      successor && Number.isSafeInteger(stallsAt)
        ? { successor: successor === '-' ? undefined : successor, stallsAt }
        : undefined,
  };
}

/** The id of a zone, as the account of that group knows it. */
export function readZoneId(labels: Labels, index: number, zone: string): string | undefined {
  return read(labels, `zone.${index}.${zone}`);
}

export function evacuationLabels(evacuations: Evacuations): Labels {
  const seconds = (at: number | undefined): number | string => (at === undefined ? '-' : at / 1000);
  return Object.fromEntries(
    [...evacuations].map(([zone, { since, until }]) => [
      `${PREFIX}evacuated.${zone}`,
      `${seconds(since)}:${seconds(until)}`,
    ]),
  );
}

export function readEvacuations(labels: Labels): Evacuations {
  return new Map(
    [...readAll(labels, 'evacuated')].flatMap(([zone, value]) => {
      const [, since, until] = /^(\d{1,11}(?:\.\d+)?):(?:-|(\d{1,11}(?:\.\d+)?))$/.exec(value) ?? [];
      const at = (seconds: string): number => Math.round(Number(seconds) * 1000);
      return since ? [[zone, { since: at(since), until: until ? at(until) : undefined }]] : [];
    }),
  );
}

export function retirementLabels(retired: Iterable<readonly [string, Announcement]>): Labels {
  const labels: Record<string, string> = {};
  for (const [instanceId, { cause, announcedAt }] of retired) {
    labels[`${PREFIX}retired.${instanceId}`] = `${cause}:${Math.floor(announcedAt / 1000)}`;
  }
  return labels;
}

export function readRetirements(labels: Labels): Map<string, Announcement> {
  const retired = new Map<string, Announcement>();
  for (const [instanceId, value] of readAll(labels, 'retired')) {
    const [text, seconds] = value.split(':');
    const announcedAt = Number(seconds) * 1000;
    const cause = CAUSES.find((each) => each === text);
    if (cause && Number.isSafeInteger(announcedAt)) retired.set(instanceId, { cause, announcedAt });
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
