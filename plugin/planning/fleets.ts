/** The size of each source's fleet, for the budget: instances that stay, instances on their way, and vacancies. */
import { hasTagsOf } from '../declarations/candidate.js';
import { type Member, scopeKey } from '../model/cloud.js';
import type { Need } from '../model/evidence.js';
import { liftTagFilters } from '../model/filters.js';
import { evacuatedZoneOf, follow, hasDrainHook } from './admission.js';
import { type Context, type Group, identityOf, lastCheck, type Node, type Verdict } from './model.js';
import type { SourceVerdict } from './placement.js';
import type { Resolution } from './source.js';

export interface Fleet extends Pick<Group, 'peak' | 'shrankAt'> {
  readonly resolution: Resolution;
  /** These include the nodes that are draining or evacuated. */
  readonly nodes: readonly Node[];
  /** How many instances are on their way. */
  readonly coming: number;
  readonly size: number;
  /** How many instances its listing still shows, though they have stopped or AWS is taking them. */
  readonly lost: number;
  /** One of its draining instances is only getting a new root volume, and will come back. */
  readonly returns: boolean;
  readonly needs: readonly Need[];
}

/** `merged` has the verdicts of all sources. An instance that two sources select counts in one of them. */
export function fleetsOf(
  resolutions: readonly Resolution[],
  merged: readonly SourceVerdict[],
  context: Context,
): Fleet[] {
  const tallies = resolutions.map(() => ({ nodes: [] as Node[], coming: 0, resting: 0 }));
  for (const { source, verdict } of merged) {
    const tally = tallies[source];
    if (verdict.node) tally?.nodes.push(verdict.node);
    // An instance that an operator has drained is meant to come back, so it keeps its place.
    else if (tally && verdict.reason === 'Ejected' && context.flags.drained.has(verdict.instanceId ?? ''))
      tally.resting += 1;
  }
  const waiting = merged.filter(({ verdict }) => verdict.waiting);
  const counted = new Set(waiting.length > 0 ? merged.map(({ verdict }) => verdict.node?.instanceId) : []);
  for (const { source, verdict } of waiting) {
    const tally = tallies[source];
    if (tally && !counted.has(verdict.instanceId)) tally.coming += 1;
    counted.add(verdict.instanceId);
  }
  return resolutions.map((resolution, index) => {
    const { nodes = [], coming = 0, resting = 0 } = tallies[index] ?? {};
    return fleetOf(resolution, nodes, coming, resting, context);
  });
}

function fleetOf(
  resolution: Resolution,
  nodes: readonly Node[],
  coming: number,
  resting: number,
  context: Context,
): Fleet {
  const { now, declaredAt, maxWaitMs, serving } = context;
  const draining = nodes.filter((node) => hasDrainHook(node, context));
  const hasLeft = (node: Node): boolean =>
    evacuatedZoneOf(node, context) !== undefined && !serving.has(identityOf(node));
  const present = nodes.filter((node) => !hasDrainHook(node, context) && !hasLeft(node)).length + coming + resting;
  // A source counts no more vacancies than it has lost nodes, and none once `max_wait` has passed since the last drain.
  const shrankAt = draining.length > 0 ? now : (resolution.before?.shrankAt ?? now);
  const remembered = now < shrankAt + maxWaitMs ? (resolution.before?.peak ?? 0) : 0;
  const peak = Math.max(remembered, present + draining.length);
  // A source that has just been declared has no past of its own, so its listing has to tell what it has lost.
  const lost = resolution.verdicts.filter(isLost).length;
  const isNew = now < declaredAt + maxWaitMs;
  const most = Math.max(peak, isNew ? present + draining.length + lost : 0);
  const fleet = { resolution, nodes, coming, lost, peak, shrankAt: peak > present ? shrankAt : undefined };
  if (most === present) return { ...fleet, size: present, returns: false, needs: [] };
  const { vacancies, returns, needs } = vacanciesOf(resolution, draining, context);
  if (vacancies > 0 && draining.length === 0)
    needs.push({ kind: 'wake', at: (most > peak ? declaredAt : shrankAt) + maxWaitMs });
  return { ...fleet, size: Math.min(most, present + vacancies), returns, needs };
}

function isLost({ reason, waiting }: Verdict): boolean {
  return !waiting && (reason === 'Retired' || reason === 'NotRunning');
}

/**
 * The vacancies in the groups of a source's instances. A read of a group can be older or newer than the listing and the
 * events. So a place also counts if the read shows it filled by an instance that is going, or that is not listed yet.
 */
function vacanciesOf(
  { source, state, verdicts }: Resolution,
  draining: readonly Node[],
  context: Context,
): { vacancies: number; returns: boolean; needs: Need[] } {
  const { lifecycles, lookups } = context.evidence;
  const { members, groups } = lifecycles.get(scopeKey(source)) ?? {};
  const memberOf = (node: Node): Member | null | undefined => members?.get(identityOf(node));
  const returns = draining.some((node) => memberOf(node)?.action === 'root-volume');
  // Following a draining instance has its group read, even for a source that otherwise ignores Auto Scaling.
  const needs = draining.map((node) => follow(identityOf(node), source, false));
  // Unknown is not zero: until Auto Scaling answers, a drain assumes that successors are coming.
  if (!state.members?.complete || draining.some((node) => memberOf(node) === undefined)) {
    return { vacancies: draining.length > 0 ? Infinity : 0, returns, needs };
  }
  const byId = new Map<string | undefined, Verdict>(verdicts.map((verdict) => [verdict.instanceId, verdict]));
  const isUnfilled = ({ instanceId, phase }: Member): boolean => {
    const verdict = byId.get(instanceId);
    if (verdict?.node) return hasDrainHook(verdict.node, context);
    if (verdict?.waiting) return false;
    if (verdict && !verdict.doubtful) return isLost(verdict);
    if (draining.length === 0) return false;
    // The selector may take only a part of the group, and then this member is no successor.
    needs.push({ kind: 'lookup', scope: source, instanceId, at: lastCheck(context) });
    const found = lookups.get(instanceId)?.instance;
    if (liftTagFilters(source).filters.length > 0 && phase !== 'pending') return false;
    return !found?.tags.size || hasTagsOf(found, source);
  };
  // A read that lacks a draining member is older than that member. Only a warm pool's members are always left out.
  const isUnread = (member: Member): boolean =>
    member.phase !== 'warm' && !groups?.get(member.group)?.has(member.instanceId);
  let vacancies = draining.flatMap((node) => memberOf(node) ?? []).filter(isUnread).length;
  for (const name of new Set(verdicts.map(({ instanceId = '' }) => members?.get(instanceId)?.group ?? ''))) {
    const read = [...(groups?.get(name)?.values() ?? [])];
    vacancies += (read[0]?.vacancies ?? 0) + read.filter((member) => member.fillsPlace && isUnfilled(member)).length;
  }
  return { vacancies, returns, needs };
}
