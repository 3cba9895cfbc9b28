/** What the gateway must hold once all is calm, worked out from the truth. It imports nothing of the planner. */
import { isDeepStrictEqual } from 'node:util';
import type { JsonObject } from '../../../admin-client/wire.js';
import type { Instance } from '../../../plugin/model/cloud.js';
import { type Machine, matches } from '../world/fleet.js';
import { defaultedFields, idsOf, isOurs, labelsOf, nodesOf, type WireNode } from '../world/gateway.js';
import { accountOf, GROUP_TAG, keyOf, MIN_AGE_MS, type SourceSpec, type Spec } from '../world/specs.js';
import type { World } from '../world/world.js';

export interface Marks {
  readonly frozen: boolean;
  readonly ejected: readonly string[];
}

export function marksOf(document: JsonObject | undefined): Marks {
  const keys = Object.keys(labelsOf(document));
  const ejected = keys.flatMap((key) => (key.startsWith('apisix-ec2/ejected.') ? key.split('.')[1] : []));
  return { frozen: keys.includes('apisix-ec2/frozen'), ejected: ejected.sort() };
}

export function handoverEndsOf(document: JsonObject | undefined): number[] {
  const labels = labelsOf(document);
  const keys = Object.keys(labels).filter((key) => key.startsWith('apisix-ec2/handover.'));
  return keys.map((key) => Number(labels[key].split(':')[1]) * 1000);
}

/** The selector alone, whatever the instance's state and account. */
export function selects(source: SourceSpec, { zone, tags }: Instance): boolean {
  for (const key in source.tags) if (!matches(source.tags[key], tags.get(key))) return false;
  if (source.excludesCanaries && tags.get('env') === 'canary') return false;
  return zone?.startsWith(source.region + (source.zone ?? '')) ?? false;
}

/** `undefined` if it lacks the address, or a tag leaves it out. */
export function endpointOf(spec: Spec, { interfaces, tags }: Instance): WireNode | undefined {
  const host = interfaces[0]?.[spec.address];
  const port = Number((spec.tagged && tags.get('port')) || spec.port);
  const weight = Number((spec.tagged && tags.get('weight')) || spec.weight);
  return host !== undefined && port <= 65535 && weight > 0 ? { host, port, weight } : undefined;
}

const fieldsCache = new WeakMap<JsonObject, string>();

/** All but the nodes and our labels, with the gateway's defaults filled in. */
function fieldsOf(document: JsonObject): string {
  const known = fieldsCache.get(document);
  if (known) return known;
  const labels = labelsOf(document);
  const theirs = Object.keys(labels).filter((key) => key !== 'managed-by' && !key.startsWith('apisix-ec2/'));
  const fields = JSON.stringify(defaultedFields(document)) + theirs.sort().map((key) => `${key}=${labels[key]}`);
  fieldsCache.set(document, fields);
  return fields;
}

export function sameFields(a: JsonObject, b: JsonObject): boolean {
  return fieldsOf(a) === fieldsOf(b);
}

/** The first thing that is not as it must be, if any. */
export function mismatch(world: World): string | undefined {
  const ids = new Set(world.gateway.list('upstreams').map(({ id }) => id));
  for (const { name } of world.claims.values()) ids.add(`ec2-${name}`);
  for (const id of ids) {
    const problem = mismatchOf(world, id);
    if (problem) return `${id} ${problem}`;
  }
  const pinned = world.gateway.list('upstreams').flatMap(({ value }) => (marksOf(value).frozen ? idsOf(value) : []));
  const waiting = [...world.fleet.machines.values()].find(({ id, hook }) => hook && !pinned.includes(id));
  return waiting && `${waiting.id} still waits for its hook`;
}

export function mismatchOf(world: World, id: string): string | undefined {
  const { replica, gateway } = world;
  if (replica === undefined) return 'has no controller';
  const record = replica.witness.record(id);
  const stored = gateway.get('upstreams', id)?.value;
  const claims = [...world.claims.values()].filter(({ name }) => `ec2-${name}` === id);
  const specs = claims.flatMap(({ spec }) => spec ?? []);
  const adoptable = !('managed-by' in labelsOf(stored)) && specs.length > 0 && specs.every(({ adopt }) => adopt);
  if (stored && !isOurs(stored) && !adoptable) return undefined;

  const marks = record.marks ?? marksOf(stored);
  if (isOurs(stored) && !isDeepStrictEqual(marksOf(stored), marks)) return `lacks the marks ${JSON.stringify(marks)}`;
  if (isOurs(stored) && idsOf(stored).some((each) => marks.ejected.includes(each))) return 'holds an ejected node';
  if (marks.frozen) return undefined;
  if (claims.length === 0) return stored && !isKept(world, id) ? 'is undeclared, and still there' : undefined;
  if (specs.length === 0) return undefined;

  // Which of several rivals is in effect depends on their past, and the witness has followed that.
  const inEffect = specs.filter((spec) => record.inEffect.some((other) => keyOf(other) === keyOf(spec)));
  const problems = inEffect.map((spec) => differenceFrom(world, spec, stored, marks));
  return problems.includes(undefined) ? undefined : (problems[0] ?? 'has a declaration that was not read');
}

/** Those that status may give for an upstream that matches the model. */
export function reasonsAtRest(world: World, id: string): string[] {
  const stored = world.gateway.get('upstreams', id)?.value;
  const claims = [...world.claims.values()].filter(({ name }) => `ec2-${name}` === id);
  const keys = new Set(claims.map(({ spec }) => spec && keyOf(spec)));
  // The memory of a rival writer, and a hold on a node that another source has too, outlast their causes.
  const followed = ['Discovered', 'NoMatchingInstances', 'NotReady', 'RemovalHeld', 'Conflict'];
  if (stored && !isOurs(stored))
    return ['NotOwned', ...(claims.some(({ spec }) => spec?.adopt) ? ['Frozen', ...followed] : [])];
  if (world.replica?.witness.record(id).marks?.frozen) return ['Frozen'];
  if (claims.length === 0) return ['InUse', 'RemovalHeld', 'Conflict'];
  if (claims.every(({ spec }) => spec === undefined)) return ['Invalid'];
  return keys.size > 1 ? ['Conflict'] : followed;
}

function isKept({ gateway, replica }: World, id: string): boolean {
  const routes = [...gateway.list('routes'), ...gateway.list('stream_routes')];
  if (routes.some(({ value }) => value.upstream_id === id)) return true;
  const isHeld = replica?.controller
    .upstreams()
    .some((each) => each.upstream_id === id && each.held?.kind === 'deletion');
  return isHeld === true && new Set(gateway.history.map((stored) => stored.id)).size > 5;
}

function differenceFrom(world: World, spec: Spec, stored: JsonObject | undefined, marks: Marks): string | undefined {
  if (stored === undefined) return 'is absent';
  const nodes = new Map(nodesOf(stored).map((node) => [node.metadata?.instance_id, node]));
  const placed: { node: WireNode; weight: number; sources: SourceSpec[] }[] = [];
  for (const machine of world.fleet.machines.values()) {
    const { id, current, account } = machine;
    const sources = spec.sources.filter((s) => accountOf(s.credentials) === account && selects(s, current));
    const wanted =
      sources.length > 0 && !marks.ejected.includes(id) && admits(spec, machine) && endpointOf(spec, current);
    const node = nodes.get(id);
    if (!wanted) continue;
    if (node === undefined) {
      if (isOptional(world, spec, machine)) continue;
      return `lacks ${id}`;
    }
    const priorities = sources.map(({ priority = 0 }) => priority);
    if (node.host !== wanted.host || node.port !== wanted.port) return `has ${id} at ${node.host}:${node.port}`;
    if (!priorities.includes(node.priority ?? 0)) return `has ${id} at the wrong priority`;
    if (node.metadata?.availability_zone !== current.zone) return `has ${id} in the wrong zone`;
    placed.push({ node, weight: wanted.weight, sources });
  }
  // An upstream is adopted only once it has nodes.
  if (!isOurs(stored)) return undefined;
  const stray = nodesOf(stored).find((node) => !placed.some((each) => each.node === node));
  if (stray) return `still has ${stray.metadata?.instance_id ?? stray.host}`;
  if (handoverEndsOf(stored).length > 0) return 'is still handing over';
  if (!sameFields(stored, spec.upstream)) return 'has other fields than are declared';
  if (placed.length > 0 && labelsOf(stored)['apisix-ec2/served'] !== 'true')
    return 'does not record that it has served';

  const share = spec.sources.find((source) => source.share !== undefined);
  const canaries = placed.filter(({ sources }) => sources.includes(share as SourceSpec));
  if (canaries.some(({ sources }) => sources.length > 1)) return undefined;
  if (share?.share === undefined || canaries.length === 0 || canaries.length === placed.length) {
    return placed.some(({ node, weight }) => node.weight !== weight) ? 'has a wrong weight' : undefined;
  }
  const total = (some: typeof placed): number => some.reduce((sum, { node }) => sum + node.weight, 0);
  const percent = (100 * total(canaries)) / total(placed);
  return Math.abs(percent - share.share) < 0.2 ? undefined : `gives its canaries ${percent}%`;
}

function admits(spec: Spec, { current: { state, lifecycle, tags } }: Machine): boolean {
  return state === 'running' && !(spec.inService && tags.has(GROUP_TAG) && lifecycle !== 'InService');
}

/** Readiness is asked only before the first admission, and AWS's notices can be lost. The witness checks both. */
function isOptional({ now }: World, { ready }: Spec, { readyAt, doomed, current }: Machine): boolean {
  if (ready === 'age' && now < (current.launchedAt ?? 0) + MIN_AGE_MS) return true;
  return doomed || (ready === 'probe' && now < readyAt);
}
