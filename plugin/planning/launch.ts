/** Judges the instances that wait for a launch hook, by the readiness probe of one declaration. */

import { candidateOf } from '../declarations/candidate.js';
import type { Need } from '../model/evidence.js';
import { probeKey } from '../model/probe.js';
import { isFixedId } from '../model/selector.js';
import { derive, unfit } from './admission.js';
import type { Placed } from './document.js';
import { targetOf, watchNodes } from './health.js';
import type { Context } from './model.js';
import { healthOfVersion } from './outliers.js';
import type { Resolution } from './source.js';

/** How many serving nodes are probed beside a launch, to tell a bad instance from a controller that is cut off. */
const PEERS = 5;
const PEER_WATCH = { intervalMs: 2000, failures: 1 };

export interface Launch {
  /**
   * `cut-off` means that the serving nodes fail the probe too, so the controller may be unable to reach any of them.
   */
  readonly outcome: 'passed' | 'failed' | 'cut-off' | 'unknown';
  readonly message: string;
  /** Set if the nodes that already run its version are outliers. */
  readonly version?: ReturnType<typeof healthOfVersion>;
}

export function judgeLaunches(
  resolutions: readonly Resolution[],
  serving: readonly Placed[],
  context: Context,
): { launches: ReadonlyMap<string, Launch>; needs: Need[] } {
  const { launching, declaration, evidence } = context;
  const launches = new Map<string, Launch>();
  const needs: Need[] = [];
  if (launching.size === 0) return { launches, needs };
  for (const [index, { source, state }] of resolutions.entries()) {
    const { probe } = source;
    const check = probe && { ...probe, successes: 1, watch: PEER_WATCH, key: `${probe.key} peer` };
    const others = serving.filter((node) => node.instanceId && !isFixedId(node.instanceId));
    const own = others.filter((node) => node.source === index);
    const peers = watchNodes(
      (own.length > 0 ? own : others).slice(0, PEERS).map((node) => [node, check]),
      evidence,
    );
    const states = [...peers.health.values()];
    const isCutOff = states.length > 0 && !states.some((peer) => peer?.health === 'healthy');
    for (const instance of state.listing?.instances.filter(({ id }) => launching.has(id)) ?? []) {
      const candidate = candidateOf(instance, source, declaration);
      const { node, reason, message } = unfit(candidate) ?? derive(candidate);
      if (probe === undefined || reason === 'Excluded' || reason === 'ZeroWeight') {
        if (!launches.has(instance.id)) launches.set(instance.id, { outcome: 'passed', message: 'needs no probe' });
      } else if (node === undefined) {
        launches.set(instance.id, { outcome: 'unknown', message });
      } else {
        const target = targetOf(node, probe);
        const { health, problem } = evidence.probes.get(probeKey(target)) ?? {};
        const failure = problem === undefined ? 'unknown' : isCutOff ? 'cut-off' : 'failed';
        const outcome = health === 'healthy' ? 'passed' : failure;
        launches.set(instance.id, { outcome, message: problem ? `failed its probe: ${problem}` : 'is being probed' });
        needs.push({ kind: 'probe', target, urgent: true }, ...peers.needs);
      }
      const [launch, version] = [launches.get(instance.id), healthOfVersion(instance, serving, context)];
      if (launch && version && node) launches.set(instance.id, { ...launch, version });
    }
  }
  return { launches, needs };
}
