/** An upstream in words: its troubles, what `wait --strict` still waits for, and what looks unintended. */
import type { Choice } from '../declarations/choice.js';
import { groupBy } from '../lib/collections.js';
import { count } from '../lib/words.js';
import type { Finding } from '../model/conditions.js';
import { MISSING_MS, STALL_MS } from '../model/delays.js';
import type { Summary } from '../model/reasons.js';
import { describeSource } from '../model/selector.js';
import { evacuatedZoneOf } from './admission.js';
import { type Health, healthOf } from './health.js';
import { type Context, identityOf, type Node, type Orders } from './model.js';
import type { Table } from './table.js';

/** A finding that can be an upstream's `reason`. */
export type Trouble = Finding & Summary;

/** The most pressing comes first, and is the upstream's reason. */
export function troublesOf(table: Table, { choice, wall }: Context): Trouble[] {
  const { resolutions, nodes, floor, health } = table;
  const failures = failuresOf(table);
  const handover = handoverOf(table, failures[0], wall);
  const isUnlisted = resolutions.some(({ state, failure }) => state.listedAt === undefined && !failure);
  const troubles: (Trouble | undefined | false)[] = [
    objectionOf(choice),
    handover?.reason === 'Stalled' && handover,
    sickUnderFloor(nodes, health, floor),
    ...failures,
    heldRemovalOf(table),
    handover?.reason === 'HandingOver' && handover,
    isUnlisted && { reason: 'Pending', message: 'the first listing has not come back yet' },
    nodes.length === 0 && failures.length === 0 && !isUnlisted && emptinessOf(table),
  ];
  return troubles.flatMap((trouble) => trouble || []);
}

export function summarise({ nodes, health }: Table, [first]: readonly Trouble[]): Summary {
  if (first) return { reason: first.reason, message: first.message };
  const tell = (amount: number, what: string): string => (amount > 0 ? `, ${amount} ${what}` : '');
  const sick = nodes.filter((node) => healthOf(node, health) === 'unhealthy').length;
  const demoted = nodes.filter(({ demotion }) => demotion).length;
  const message = count(nodes.length, 'node') + tell(sick, 'unhealthy') + tell(demoted, 'demoted');
  return { reason: 'Discovered', message };
}

export function objectionOf({ objections, isInvalid, declaration }: Choice): Trouble | undefined {
  if (objections.length === 0) return undefined;
  const problems = objections.slice(0, 5).join('; ');
  if (!isInvalid) return { reason: 'Conflict', message: `the declaration in effect stays; ${problems}` };
  return {
    reason: 'Invalid',
    message: declaration ? `${problems}; the last valid declaration stays in effect` : problems,
  };
}

export function failuresOf({ resolutions }: Pick<Table, 'resolutions'>): Trouble[] {
  return resolutions.flatMap(({ source, failure }) => {
    if (failure === undefined) return [];
    const where = resolutions.length > 1 ? `${describeSource(source)}: ` : '';
    return { reason: failure.reason, message: where + failure.message };
  });
}

/** Says how many of the nodes are sick, and what the first of them answered. */
export function describeSick(sick: readonly Node[], nodes: readonly Node[], health: Health): string {
  const problem = sick.map((node) => health.get(identityOf(node))?.problem).find(Boolean) ?? 'recovering';
  return `${sick.length} of ${count(nodes.length, 'node')} fail the health check (${problem})`;
}

export function sickUnderFloor(nodes: readonly Node[], health: Health, floor: number): Trouble | undefined {
  const sick = health.size > 0 ? nodes.filter((node) => healthOf(node, health) === 'unhealthy') : [];
  if (sick.length === 0 || nodes.length - sick.length >= floor) return undefined;
  const since = Math.max(...sick.map((node) => health.get(identityOf(node))?.since ?? 0));
  return { reason: 'Unhealthy', message: `${describeSick(sick, nodes, health)}, and the floor is ${floor}`, since };
}

function handoverOf(table: Table, failure: Trouble | undefined, wall: number): Trouble | undefined {
  const { groups, nodes, floor, waiting } = table;
  const outgoing = groups.filter(({ handover }) => handover);
  const old = outgoing.reduce((total, group) => total + group.nodes.length, 0);
  if (old === 0) return undefined;
  const progress = `${nodes.length - old} of the ${table.handover?.floor ?? floor} needed are in, and ${waiting} on their way`;
  const message = `${count(old, 'old node')} will serve until successors can: ${failure?.message ?? progress}`;
  const stallsAt = Math.min(...outgoing.map(({ handover }) => handover?.stallsAt ?? Infinity));
  return wall < stallsAt
    ? { reason: 'HandingOver', message, since: stallsAt - STALL_MS }
    : { reason: 'Stalled', message: `${message}; fix or undo the edit, or approve`, since: stallsAt };
}

function heldRemovalOf({ groups }: Table): Trouble | undefined {
  const held = groups.reduce((total, { missing, handover }) => total + (handover ? 0 : missing.size), 0);
  if (held === 0) return undefined;
  const wait = `they leave at the first listing ${MISSING_MS / 1000} s later, or on approval`;
  return {
    reason: 'RemovalHeld',
    message: `${count(held, 'node')} went missing from the listing, and no lookup confirms that; ${wait}`,
  };
}

function emptinessOf({ resolutions, waiting }: Table): Trouble {
  const verdicts = resolutions.flatMap((resolution) => resolution.verdicts);
  const tally = [...groupBy(verdicts, ({ reason }) => reason)].map(([reason, { length }]) => `${length} ${reason}`);
  const selectors = resolutions.map(({ source }) => describeSource(source)).join(', or ');
  return {
    reason: waiting > 0 ? 'NotReady' : 'NoMatchingInstances',
    message: `no instance ${tally.length > 0 ? `can serve (${tally.join(', ')}) for` : 'matches'} ${selectors}`,
  };
}

/** What `wait --strict` waits for. */
export function unmetOf({ resolutions, groups, nodes, floor, waiting, health }: Table): string[] {
  const filled = new Set(nodes.map(({ source }) => (groups[source]?.handover ? undefined : source)));
  const empty = resolutions.filter(({ source }, index) => source.share !== 0 && !filled.has(index));
  const standing = groupBy(health.size > 0 ? nodes : [], (node) => healthOf(node, health));
  const [sick, unknown] = [standing.get('unhealthy')?.length, standing.get('unknown')?.length];
  return [
    ...empty.map(({ source }) => `no node comes from ${describeSource(source)}`),
    waiting > 0 && `${count(waiting, 'instance')} still on the way`,
    groups.some(({ handover }) => handover) && 'old nodes are still handing over',
    sick && `${count(sick, 'node')} unhealthy`,
    nodes.some((node) => node.demotion && healthOf(node, health) === 'healthy') && 'a node is still demoted',
    unknown && `the health of ${count(unknown, 'node')} is not known yet`,
    nodes.length > 0 && nodes.length < floor && `${count(nodes.length, 'node')}, where min_ready asks for ${floor}`,
  ].filter((each) => typeof each === 'string');
}

/** One finding for each evacuated zone that some of these nodes are in. `why` ends its message. */
export function keptInZones(nodes: readonly Node[], orders: Pick<Orders, 'evacuations'>, why: string): Finding[] {
  const byZone = groupBy(orders.evacuations.size > 0 ? nodes : [], (node) => evacuatedZoneOf(node, orders));
  byZone.delete(undefined);
  return [...byZone].map(([zone = '', kept]) => ({
    reason: 'EvacuationIncomplete',
    subject: zone,
    message: `keeps ${count(kept.length, 'node')} in the evacuated ${zone}, ${why}`,
    since: orders.evacuations.get(zone)?.since,
  }));
}

export function advisoriesOf({ handover }: Table, { declaration, traffic }: Context): string[] {
  const advisories = [...declaration.warnings];
  if (handover && handover.size < handover.floor) {
    const shortfall = `the edit selects ${count(handover.size, 'instance')}, and the floor is ${handover.floor}`;
    advisories.push(`${shortfall}, so the old nodes stay until more are launched or an operator runs approve`);
  }
  if (declaration.outliers && !traffic)
    advisories.push('outliers does nothing, since the controller has no gateway_key');
  return advisories;
}
