/** Turns an EC2 instance into a candidate for an upstream. The planner decides on candidates, and reads no tag. */
import type { Instance } from '../model/cloud.js';
import { liftTagFilters } from '../model/filters.js';
import type { VerdictReason } from '../model/reasons.js';
import { describeCondition, GROUP_TAG, meets, meetsAll, type Selector, type Source } from '../model/selector.js';
import type { Declaration } from './declaration.js';

const MAX_WEIGHT = 1_000_000;

export interface Refusal {
  readonly reason: VerdictReason;
  readonly message: string;
}

export interface Endpoint {
  readonly host: string;
  readonly port: number;
  /** The weight from the declaration or the tag, before any share scales it. */
  readonly weight: number;
}

export interface Candidate {
  readonly id: string;
  readonly zone: string | undefined;
  readonly zoneId: string | undefined;
  /** The launch time, by the wall clock. */
  readonly launchedAt: number | undefined;
  /** The instance has been launched, but is not running yet. */
  readonly isPending: boolean;
  readonly isInGroup: boolean;
  /** Why the instance cannot serve, apart from problems with its address. */
  readonly refusal: Refusal | undefined;
  /** The address at which it would serve, or why it has none. */
  readonly endpoint: Endpoint | Refusal;
  /** The planner stores this without reading it, so that an edit can be applied without a new listing. */
  readonly instance: Instance;
}

/** `capacity` is the instance's weight in its group, for `weight_by`. */
export function candidateOf(instance: Instance, source: Source, declaration: Declaration, capacity = 1): Candidate {
  const { id, zone, zoneId, launchedAt, state, tags } = instance;
  const [isPending, isInGroup] = [state === 'pending', tags.has(GROUP_TAG)];
  const [refusal, endpoint] = [refusalOf(instance, source), endpointOf(instance, source, declaration, capacity)];
  return { id, zone, zoneId, launchedAt, isPending, isInGroup, refusal, endpoint, instance };
}

/** Whether the instance has the selector's tags. Only AWS can judge the selector's other filters. */
export function hasTagsOf({ tags }: Instance, source: Selector): boolean {
  return meetsAll(tags, liftTagFilters(source).tags);
}

/**
 * Gives the reason if this instance certainly no longer matches the selector. A missing tag proves nothing, since AWS
 * sometimes leaves tags out.
 */
export function disproofOf(instance: Instance, source: Selector): Refusal | undefined {
  const { state, tags } = instance;
  if (state !== 'running') return { reason: 'NotRunning', message: `is ${state}` };
  const other = liftTagFilters(source).tags.find((condition) => tags.has(condition.key) && !meets(tags, condition));
  if (other === undefined) return refusalOf(instance, source);
  const has = `${other.key}=${JSON.stringify(tags.get(other.key))}`;
  return { reason: 'Retagged', message: `now has ${has}, wanted ${describeCondition(other)}` };
}

function refusalOf({ state, tags }: Instance, { exclude }: Selector): Refusal | undefined {
  if (state !== 'running' && state !== 'pending') return { reason: 'NotRunning', message: `is ${state}` };
  const exclusion = exclude.find((condition) => meets(tags, condition));
  return exclusion && { reason: 'Excluded', message: `matches exclude_tags ${describeCondition(exclusion)}` };
}

export function endpointOf(
  instance: Instance,
  source: Source,
  declaration: Declaration,
  capacity = 1,
): Endpoint | Refusal {
  const [, fixedHost, fixedPort] = (source.nodes && /^(.+):(\d+)$/.exec(instance.id)) || [];
  if (fixedHost) return { host: fixedHost, port: Number(fixedPort), weight: declaration.weight };
  const { addressType, deviceIndex, portTag, weightTag } = declaration;
  const address = instance.interfaces[deviceIndex]?.[addressType];
  if (address === undefined) {
    return { reason: 'NoAddress', message: `has no ${addressType} address on interface ${deviceIndex}` };
  }
  const port = tagged(instance, portTag, source.port, 1, 65535);
  if (typeof port === 'string') return { reason: 'BadPortTag', message: port };
  const size = source.weightBy === 'vcpus' ? (instance.vcpus ?? 1) : source.weightBy ? capacity : 1;
  const weight = tagged(
    instance,
    weightTag,
    Math.min(MAX_WEIGHT, Math.round(declaration.weight * size)),
    0,
    MAX_WEIGHT,
  );
  if (typeof weight === 'string') return { reason: 'BadWeightTag', message: weight };
  return { host: addressType === 'ipv6' ? `[${address}]` : address, port, weight };
}

/** Gives the number in a tag, or `usual` if the tag is absent, or a message if its value is malformed. */
function tagged(instance: Instance, key: string | undefined, usual: number, min: number, max: number): number | string {
  const text = key === undefined ? undefined : instance.tags.get(key);
  if (text === undefined) return usual;
  const value = /^\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
  return value >= min && value <= max
    ? value
    : `has ${key}=${JSON.stringify(text)}, which is not a whole number from ${min} to ${max}`;
}
