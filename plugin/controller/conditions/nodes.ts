/** The conditions of the nodes that get an upstream's requests: sick ones, too few, and ones that should have left. */
import { count } from '../../lib/words.js';
import type { Finding } from '../../model/conditions.js';
import type { VerdictReason } from '../../model/reasons.js';
import { timestampOf } from '../../model/status.js';
import type { Placed } from '../../planning/document.js';
import { healthOf } from '../../planning/health.js';
import { identityOf } from '../../planning/model.js';
import type { Plan } from '../../planning/plan.js';
import { describeSick, keptInZones, sickUnderFloor } from '../../planning/reason.js';
import type { View } from '../../sync/view.js';
import type { Surroundings } from '../report.js';
import { some } from './words.js';

/** An instance that is out for one of these reasons cannot be trusted with a request. */
const UNFIT: readonly VerdictReason[] = ['NotRunning', 'NotListed', 'Retired', 'Ejected'];

/** The store fails or refuses, or someone else's writes have replaced ours and the repair has to wait. */
export function cannotBeWritten({ trouble, summary, isSettled, isBusy }: View): boolean {
  return trouble !== undefined || (summary.reason === 'Conflict' && !isSettled && !isBusy);
}

/** The nodes that the gateway holds, or will hold in a moment. So a write that is under way raises no alarm. */
export function servingNodes(view: View): readonly Placed[] {
  return (cannotBeWritten(view) ? view.stored : view.plan?.desired)?.nodes ?? [];
}

export function nodeFindings(view: View, plan: Plan, around: Surroundings): Finding[] {
  const nodes = servingNodes(view);
  const isStuck = cannotBeWritten(view) || (!plan.built && plan.reason !== 'Pending');
  const underFloor = sickUnderFloor(nodes, plan.health, plan.floor);
  return [
    ...(underFloor
      ? [underFloor]
      : [...healthFindings(nodes, plan, isStuck), ...floorFindings(nodes, view, plan, isStuck)]),
    ...(isStuck ? strayFindings(nodes, view, plan) : []),
    ...ejectionFindings(nodes, view, plan),
    ...evacuationFindings(nodes, plan, around, isStuck),
  ];
}

function healthFindings(nodes: readonly Placed[], { health }: Plan, isStuck: boolean): Finding[] {
  const findings: Finding[] = [];
  // A node stays demoted until it has passed its probe, also after a restart.
  const isSick = (node: Placed): boolean =>
    healthOf(node, health) === 'unhealthy' || (node.demotion !== undefined && node.demotion.cause !== 'outlier');
  const sick = nodes.filter(isSick);
  if (sick.length > 0) {
    const since = Math.min(...sick.map((node) => health.get(identityOf(node))?.since ?? Infinity));
    const message = `${describeSick(sick, nodes, health)}: ${some(sick.map(identityOf))}`;
    const undemoted = isStuck ? sick.filter(({ demotion }) => !demotion).length : 0;
    const stuck = `${message}; requests still go to ${undemoted} of them, since the upstream cannot be changed`;
    findings.push(
      undemoted > 0 ? { reason: 'Unhealthy', message: stuck, since } : { reason: 'UnhealthyNodes', message, since },
    );
  }
  const unprobed = health.size > 0 ? nodes.filter((node) => healthOf(node, health) === 'unknown').length : 0;
  if (unprobed > 0)
    findings.push({ reason: 'Starting', message: `the health of ${count(unprobed, 'node')} is not known yet` });
  return findings;
}

function floorFindings(nodes: readonly Placed[], { choice }: View, plan: Plan, isStuck: boolean): Finding[] {
  const { floor, waiting } = plan;
  if (nodes.length === 0 || nodes.length >= floor) return [];
  // A percent also counts the instances that are on their way, so a scale-out raises the floor before they can serve.
  const isGrowing =
    !isStuck && nodes.length >= (choice.declaration?.minReady?.count ?? 1) && nodes.length + waiting >= floor;
  const message = `${count(nodes.length, 'node')}, where min_ready asks for ${floor}`;
  return [{ reason: 'UnderFloor', message, severity: isGrowing ? 'info' : undefined }];
}

function strayFindings(nodes: readonly Placed[], { flags }: View, { targets }: Plan): Finding[] {
  const unfit = new Set(targets.flatMap(({ instanceId, reason }) => (UNFIT.includes(reason) ? instanceId : [])));
  const isStray = (id: string): boolean => unfit.has(id) || (flags.ejected.has(id) && !flags.drained.has(id));
  const ids = nodes.flatMap((node) => (node.demotion ? [] : identityOf(node))).filter(isStray);
  if (ids.length === 0) return [];
  const message = `requests still go to ${count(ids.length, 'instance')} that should have left: ${some(ids)}`;
  return [{ reason: 'StrayNodes', message }];
}

function ejectionFindings(nodes: readonly Placed[], { flags }: View, { gone }: Plan): Finding[] {
  const held = new Set(flags.ejected.size > 0 ? nodes.map(identityOf) : []);
  return [...flags.ejected].sort().map((id) => {
    const order = `an operator ${flags.drained.has(id) ? 'drained' : 'ejected'} ${id}`;
    if (gone.includes(id)) return { reason: 'EjectedGone', subject: id, message: `${order}, which no longer exists` };
    return { reason: 'Ejected', subject: id, message: held.has(id) ? `${order}, but it is still a node` : order };
  });
}

/** An evacuation concerns only the upstreams that have a node in its zone, or would have one without it. */
function evacuationFindings(nodes: readonly Placed[], plan: Plan, around: Surroundings, isStuck: boolean): Finding[] {
  if (around.evacuations.size === 0) return [];
  const kept = keptInZones(nodes, around, isStuck ? 'since it cannot be changed' : 'for its floor');
  const ids = new Set(plan.targets.flatMap(({ instanceId, reason }) => (reason === 'Evacuated' ? instanceId : [])));
  const out = plan.resolutions.flatMap(({ state }) => state.listing?.instances ?? []);
  const done = [...around.evacuations].flatMap(([subject, { since, until }]): Finding | [] => {
    const there = out.filter(({ id, zone, zoneId }) => ids.has(id) && (zone === subject || zoneId === subject));
    if (there.length === 0 || kept.some((finding) => finding.subject === subject)) return [];
    const instances = count(new Set(there.map(({ id }) => id)).size, 'instance');
    const message = `${subject} is evacuated until ${timestampOf(until) ?? 'that is cancelled'}, which keeps ${instances} out`;
    return { reason: 'Evacuated', subject, message, since };
  });
  return [...kept, ...done];
}
