/** What our probes say of the nodes. Demotion and the budget act on it. */
import type { Evidence, Need, ProbeState } from '../model/evidence.js';
import { type Check, type ProbeTarget, probeKey } from '../model/probe.js';
import type { TargetState } from '../model/reasons.js';
import { isFixedId, type Source } from '../model/selector.js';
import { type Demotion, identityOf, type Node } from './model.js';

/** By `identityOf`. Without a check it is empty, and otherwise has every node that was asked about. */
export type Health = ReadonlyMap<string, ProbeState | undefined>;

export function targetOf(node: Node, check: Check): ProbeTarget {
  return { instanceId: identityOf(node), host: node.host, port: check.port ?? node.port, check };
}

/**
 * The health check for a node of this source. An address that someone else wrote is never probed, and a fixed node only
 * under its own source's check.
 */
export function checkOf({ instanceId: id }: Node, source: Source | undefined): Check | undefined {
  const isOwn = id !== undefined && (source?.nodes ? source.nodes.includes(id) : !isFixedId(id));
  return isOwn ? source?.health : undefined;
}

export function watchNodes(
  watched: Iterable<readonly [Node, Check | undefined]>,
  { probes }: Evidence,
): { health: Health; needs: Need[] } {
  const health = new Map<string, ProbeState | undefined>();
  const needs: Need[] = [];
  for (const [node, check] of watched) {
    if (check === undefined || health.has(identityOf(node))) continue;
    const target = targetOf(node, check);
    health.set(identityOf(node), probes.get(probeKey(target)));
    needs.push({ kind: 'probe', target, urgent: false });
  }
  return { health, needs };
}

/**
 * A node that a plan drops serves until the gateway has taken the write, which may be never. So the probes that such
 * nodes already have go on. `health` is that of the nodes that stay.
 */
export function watchDeparting(
  stored: readonly Node[],
  health: Health,
  sources: readonly Source[],
  evidence: Evidence,
): { health: Health; needs: Need[] } {
  const departing = evidence.probes.size > 0 ? stored.filter((node) => !health.has(identityOf(node))) : [];
  const runningCheckOf = (node: Node): Check | undefined =>
    sources
      .map((source) => checkOf(node, source))
      .find((check) => check && evidence.probes.has(probeKey(targetOf(node, check))));
  return watchNodes(
    departing.map((node) => [node, runningCheckOf(node)]),
    evidence,
  );
}

export function stateOf(node: Node, health: Health, demotion: Demotion | undefined): TargetState {
  const probed = demotion ? 'unhealthy' : healthOf(node, health);
  return probed === 'unknown' ? 'initial' : probed;
}

/** A node that no one checks is taken to be healthy. */
export function healthOf(node: Node, health: Health): ProbeState['health'] {
  const identity = identityOf(node);
  return health.has(identity) ? (health.get(identity)?.health ?? 'unknown') : 'healthy';
}
