/** The conditions of an upstream's sources: instances that match and do not get in, and sources without a node. */
import { count } from '../../lib/words.js';
import type { Finding } from '../../model/conditions.js';
import type { ProbeState } from '../../model/evidence.js';
import { probeKey } from '../../model/probe.js';
import type { VerdictReason } from '../../model/reasons.js';
import { describeSource } from '../../model/selector.js';
import type { Verdict } from '../../planning/model.js';
import type { Plan } from '../../planning/plan.js';
import type { Resolution } from '../../planning/source.js';
import type { View } from '../../sync/view.js';
import type { Surroundings } from '../report.js';
import { servingNodes } from './nodes.js';
import { some } from './words.js';

/** An instance may fail its probe for this long after its launch, as every one does while it boots. */
const BOOT_MS = 300_000;
/** An ordinary scale-out adds up to this many instances for each node that has long been running. */
const MAX_GROWTH = 3;
const UNUSABLE: readonly VerdictReason[] = ['NoAddress', 'BadPortTag', 'BadWeightTag'];

export function sourceFindings(view: View, plan: Plan, around: Surroundings): Finding[] {
  const out = plan.resolutions.flatMap(({ verdicts }) => verdicts.filter(({ node }) => !node));
  return [
    ...admissionFindings(out, view, plan, around),
    ...unusableFindings(out),
    ...(plan.resolutions.length > 1 ? emptySourceFindings(plan, around) : []),
  ];
}

/** The state of the probe that keeps an instance out, if that has failed. */
function failedProbeOf({ reason, needs }: Verdict, { probes }: Surroundings): ProbeState | undefined {
  const probe = reason === 'NotReady' ? needs?.find((need) => need.kind === 'probe') : undefined;
  const state = probe && probes.get(probeKey(probe.target));
  return state?.problem === undefined ? undefined : state;
}

function admissionFindings(out: readonly Verdict[], view: View, plan: Plan, around: Surroundings): Finding[] {
  if (plan.waiting === 0) return [];
  const failing = new Map(
    out.flatMap((verdict) => {
      const state = failedProbeOf(verdict, around);
      return state ? [[verdict.instanceId ?? '', state]] : [];
    }),
  );
  const states = [...failing.values()];
  const failure = `${count(failing.size, 'instance')} failed the first probe (${states[0]?.problem}): ${some([...failing.keys()])}`;
  const since = Math.min(...states.map((state) => (state.health === 'unhealthy' ? state.since : Infinity)));
  const bootedBy = around.clock.wall() - BOOT_MS;
  const hasBooted = ({ state }: Resolution): boolean =>
    state.listing?.instances.some(({ id, launchedAt = 0 }) => failing.has(id) && launchedAt <= bootedBy) ?? false;
  const nodes = servingNodes(view);
  const established = nodes.filter(({ instance }) => (instance?.launchedAt ?? 0) <= bootedBy).length;
  if (failing.size > Math.max(nodes.length, MAX_GROWTH * established) || plan.resolutions.some(hasBooted)) {
    return [{ reason: 'ProbesFailing', message: failure, since }];
  }
  const coming = `${count(plan.waiting, 'instance')} still on the way`;
  return [{ reason: 'Starting', message: failing.size > 0 ? `${coming}; ${failure}` : coming }];
}

function unusableFindings(out: readonly Verdict[]): Finding[] {
  const unusable = out.filter(({ reason }) => UNUSABLE.includes(reason));
  if (unusable.length === 0) return [];
  const named = some(unusable.map(({ instanceId, message }) => `${instanceId} ${message}`));
  return [{ reason: 'UnusableInstances', message: `${count(unusable.length, 'instance')} cannot be used: ${named}` }];
}

function emptySourceFindings({ resolutions, targets }: Plan, around: Surroundings): Finding[] {
  const filled = new Set(targets.map(({ node, source }) => node && source));
  const serving = resolutions.filter((_, index) => filled.has(index));
  // An upstream with no node at all has a condition of its own.
  if (serving.length === 0) return [];
  const top = Math.max(...serving.map(({ source }) => source.priority));
  const hasShares = resolutions.some(({ source }) => source.priority === top && source.share !== undefined);
  return resolutions.flatMap(({ source, state, verdicts, undecided }, index): Finding | [] => {
    if (filled.has(index) || source.share === 0 || !state.listing || undecided) return [];
    const isMissed = source.priority > top || (source.priority === top && hasShares);
    const isIdle = verdicts.every(({ reason }) => reason === 'NotRunning' || reason === 'Overlap');
    const isComing = verdicts.some((verdict) => verdict.waiting && !failedProbeOf(verdict, around));
    const subject = source.name ?? `${index}`;
    const effect = source.priority > top ? ', so a fallback gets the requests' : '';
    const message = `no node comes from source ${subject} (${describeSource(source)})${effect}`;
    const isHarmless = (isIdle && !isMissed) || (isComing && source.priority <= top);
    return { reason: 'EmptySource', subject, message, severity: isHarmless ? 'info' : undefined };
  });
}
