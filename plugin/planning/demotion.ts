/**
 * Decides which nodes are demoted. A demoted node stays in the upstream at a much lower priority. So it gets no
 * requests while another node works, and it is still there for retries and for a total failure.
 */
import { compareText, groupBy } from '../lib/collections.js';
import { GATHER_MS, SELDOM_MS } from '../model/delays.js';
import type { Need, ProbeState } from '../model/evidence.js';
import type { Placed } from './document.js';
import { type Health, healthOf } from './health.js';
import { type Context, type Demotion, identityOf, type Relapses, wakeAtWall } from './model.js';
import { outliersAmong } from './outliers.js';

export const NO_RELAPSES: Relapses = { returns: new Map(), sharedFaultUntil: -Infinity };

/** A reason to demote these nodes. Either all of them are demoted, or none is. */
interface Proposal {
  readonly nodes: readonly Placed[];
  readonly demotion: Demotion;
  /** Strong evidence always demotes. Weak evidence does so only while half of the priority's weight remains. */
  readonly isStrong: boolean;
  /** If accepting every proposal would demote too much weight, those of lower rank are accepted first. */
  readonly rank: number;
}

export interface Demotions {
  /** The key is the node's identity. */
  readonly demotions: ReadonlyMap<string, Demotion>;
  readonly relapses: Relapses;
  readonly needs: readonly Need[];
}

/** `isOld` tells whether a node is one of the old nodes of a hand-over. */
export function decideDemotions(
  nodes: readonly Placed[],
  health: Health,
  isOld: (node: Placed) => boolean,
  context: Context,
): Demotions {
  const { now, declaration, demoted, relapses } = context;
  const intervalMs = Math.max(...declaration.sources.map((source) => source.health?.watch?.intervalMs ?? 0));
  const stateOf = (node: Placed): ProbeState | undefined => health.get(identityOf(node));
  const probed = (node: Placed): Demotion | undefined => {
    const was = demoted.get(identityOf(node));
    return was?.cause === 'outlier' ? undefined : was;
  };
  const sick = new Map<Placed, Demotion>();
  for (const node of health.size > 0 ? nodes.filter((each) => health.has(identityOf(each))) : []) {
    const isUnreachable = context.traffic?.unreachable.has(identityOf(node)) ?? false;
    const demotion = sicknessOf(stateOf(node), probed(node), isOld(node), isUnreachable);
    if (demotion) sick.set(node, demotion);
  }
  // If all nodes are sick, the probe is more likely wrong than they are, and there is nowhere better to send requests.
  if (sick.size > 0 && sick.size === nodes.length) {
    const sharedFaultUntil = nodes.length > 1 ? Infinity : relapses.sharedFaultUntil;
    return { demotions: new Map(), relapses: { ...relapses, sharedFaultUntil }, needs: [] };
  }
  const sharedFaultUntil = Math.min(relapses.sharedFaultUntil, now + SELDOM_MS);
  const needs: Need[] = [];
  const hasCome = (at: number): boolean => {
    if (now < at && at < Infinity) needs.push({ kind: 'wake', at });
    return now >= at;
  };

  // A new demotion needs a healthy node to take the traffic. Nodes are probed at different moments, so a fault that
  // they all share makes some look sick while others still look healthy. After such a fault, a node is therefore
  // demoted only once it has been sick, and another has been healthy, for a whole round of probes.
  const healthy = sick.size + demoted.size > 0 ? nodes.filter((node) => healthOf(node, health) === 'healthy') : [];
  const healthySince = healthy.reduce((first, node) => Math.min(first, stateOf(node)?.at ?? -Infinity), Infinity);
  const roundMs = now < sharedFaultUntil ? intervalMs + GATHER_MS : 0;
  const proposals: Proposal[] = [];
  for (const [node, demotion] of sick) {
    const isNew = !demoted.has(identityOf(node));
    if (isNew && !hasCome(Math.max(healthySince, stateOf(node)?.at ?? now) + roundMs)) continue;
    proposals.push({ nodes: [node], demotion, isStrong: demotion.cause !== 'timeout', rank: isNew ? 1 : 0 });
  }
  // A node that has relapsed must stay healthy for longer each time, so that a flapping node costs few writes.
  const returns = new Map([...relapses.returns].filter(([id, { at }]) => demoted.has(id) || now < at + SELDOM_MS));
  const recovered = healthy.filter((node) => stateOf(node) && probed(node));
  for (const node of recovered) {
    const [was, times] = [demoted.get(identityOf(node)), returns.get(identityOf(node))?.times ?? 0];
    const waitMs = times === 0 ? 0 : Math.min(SELDOM_MS, Math.max(intervalMs, GATHER_MS) * 2 ** times);
    if (was === undefined || hasCome((stateOf(node)?.at ?? now) + waitMs)) continue;
    const message = `has relapsed, and returns once it has passed its health check for ${Math.ceil(waitMs / 1000)} s`;
    proposals.push({ nodes: [node], demotion: { cause: was.cause, message }, isStrong: false, rank: 2 });
  }
  for (const outlier of outliersAmong(nodes, context)) {
    const isNew = !outlier.nodes.some((node) => demoted.has(identityOf(node)));
    proposals.push({ ...outlier, isStrong: false, rank: isNew ? 1 : 0 });
    needs.push(wakeAtWall(outlier.demotion.until, context));
  }

  const demotions = accept(proposals, nodes);
  for (const id of recovered.map(identityOf)) {
    if (!demotions.has(id)) returns.set(id, { at: now, times: (returns.get(id)?.times ?? 0) + 1 });
  }
  return { demotions, relapses: { returns, sharedFaultUntil }, needs };
}

function sicknessOf(
  state: ProbeState | undefined,
  was: Demotion | undefined,
  isOld: boolean,
  isUnreachable: boolean,
): Demotion | undefined {
  // After a restart, a stored demotion stands until the node has been probed.
  if (state === undefined || state.health === 'unknown') return was;
  // An edit can bring a health check that only the new instances understand, so an old node must first have passed it.
  if (state.health === 'healthy' || (isOld && !state.hasPassed && !was)) return undefined;
  const message = `fails its health check: ${state.problem ?? 'it has not passed often enough yet'}`;
  if (state.evidence !== 'weak') return { cause: 'probe', message };
  // A demoted node gets no more requests. So if the last ones failed, it counts as unreachable while its probe times
  // out.
  if (!isUnreachable && was?.cause !== 'unreachable') return { cause: 'timeout', message };
  return { cause: 'unreachable', message: `${message}, and the gateways' requests to it fail too` };
}

function accept(proposals: readonly Proposal[], nodes: readonly Placed[]): Map<string, Demotion> {
  const demotions = new Map<string, Demotion>();
  const weightOf = (some: readonly Placed[]): number => some.reduce((sum, node) => sum + node.scaledWeight, 0);
  const tiersOf = (some: readonly Placed[]) => [...groupBy(some, ({ priority }) => priority)];
  // This is how much more weight each priority can lose before less than half of it remains.
  const room = new Map(
    proposals.length > 0 ? tiersOf(nodes).map(([priority, tier]) => [priority, weightOf(tier) / 2]) : [],
  );
  const nameOf = ({ nodes: [first] }: Proposal): string => (first ? identityOf(first) : '');
  const inOrder = proposals.toSorted(
    (a, b) => Number(b.isStrong) - Number(a.isStrong) || a.rank - b.rank || compareText(nameOf(a), nameOf(b)),
  );
  for (const { nodes: proposed, demotion, isStrong } of inOrder) {
    const further = proposed.filter((node) => !demotions.has(identityOf(node)));
    const left = tiersOf(further).map(
      ([priority, tier]) => [priority, (room.get(priority) ?? 0) - weightOf(tier)] as const,
    );
    if (!isStrong && left.some(([, weight]) => weight < 0)) continue;
    for (const [priority, weight] of left) room.set(priority, weight);
    for (const node of further) demotions.set(identityOf(node), demotion);
  }
  return demotions;
}
