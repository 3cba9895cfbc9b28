/** Whether one instance may take traffic, and as which node. */
import type { Declaration } from '../declarations/declaration.js';
import { type Instance, type Scope, scopeKey } from '../model/cloud.js';
import type { SourceEvidence } from '../model/evidence.js';
import { probeKey } from '../model/probe.js';
import { describeCondition, GROUP_TAG, meets, type Source } from '../model/selector.js';
import { targetOf } from './health.js';
import type { Retirement } from './model.js';
import {
  addressOf,
  type Context,
  type Facts,
  type Node,
  out,
  type SourceHashes,
  type Verdict,
  wakeAtWall,
} from './model.js';

const MAX_WEIGHT = 1_000_000;
export const RETIRED: Record<Retirement['cause'], string> = {
  spot: 'AWS is reclaiming this Spot instance',
  terminate: 'Auto Scaling is terminating it',
  'warm-pool': 'Auto Scaling is moving it to a warm pool',
};
/** The states that lead to InService by themselves. Standby and a warm pool can last for ever. */
export const ON_ITS_WAY = /^(Pending|ReplacingRootVolume(?!:Wait)|RootVolumeReplaced)/;

/** Of an instance in the source's listing. */
export function judge(instance: Instance, source: Source, { members }: SourceEvidence, context: Context): Verdict {
  const { id } = instance;
  const refusal = unfit(instance, source) ?? barred(id, instance, source, context) ?? unshared(id, source);
  if (refusal) return refusal;
  const inService = source.requireInService ? outOfService(id, source, context) : undefined;
  if (instance.state === 'pending') return inService ?? { ...out(id, 'NotRunning', 'is pending'), waiting: true };
  const verdict = derive(instance, context.declaration);
  if (verdict.node === undefined) return verdict;
  if (inService) return inService;
  const serving = context.serving.has(id) || context.serving.has(addressOf(verdict.node));
  const isUnreported = members && instance.tags.has(GROUP_TAG) && lifecycleOf(id, source, context) === undefined;
  if (isUnreported && (members.complete || !serving)) {
    return {
      ...out(id, 'NotInService', 'Auto Scaling has not reported its state'),
      waiting: true,
      doubtful: true,
      undecided: !members.complete && members.failure === undefined,
      need: { kind: 'lifecycle', scope: source, instanceId: id, urgent: true },
    };
  }
  return serving ? (checkMove(verdict.node, context) ?? verdict) : checkReadiness(instance, verdict.node, context);
}

/** Of a node that no listing speaks for. It stays (G5), under the declaration's port and address (G4). */
export function carry(node: Node, hashes: SourceHashes | undefined, source: Source, context: Context): Verdict {
  const { instanceId: id, instance } = node;
  const refusal =
    (id && barred(id, instance, source, context)) ||
    (id && source.requireInService && outOfService(id, source, context)) ||
    unshared(id, source);
  if (refusal) return refusal;
  const verdict = instance ? derive(instance, context.declaration) : rederive(node, hashes, context.declaration);
  if (verdict.node === undefined) return verdict;
  return (
    checkMove(verdict.node, context) ?? { ...verdict, reason: 'Kept', message: 'stays until a listing says otherwise' }
  );
}

export function unfit({ id, state, tags }: Instance, source: Pick<Source, 'exclude'>): Verdict | undefined {
  if (state !== 'running' && state !== 'pending') return out(id, 'NotRunning', `is ${state}`);
  const exclusion = source.exclude.find((condition) => meets(tags, condition));
  return exclusion && out(id, 'Excluded', `matches exclude_tags ${describeCondition(exclusion)}`);
}

/** A node that a drain holds is not barred: the floor decides when it goes. */
export function barred(
  id: string,
  instance: Instance | undefined,
  scope: Scope,
  context: Context,
): Verdict | undefined {
  if (context.flags.ejected.has(id)) return out(id, 'Ejected', 'an operator ejected it');
  const retirement = retirementOf(id, instance, context);
  if (retirement === undefined || (context.serving.has(id) && (retirement.hold || retirement.recalled))) {
    return undefined;
  }
  const verdict = out(id, 'Retired', RETIRED[retirement.cause]);
  // Auto Scaling may give it back, and only Auto Scaling will tell.
  const waiting = retirement.returning === true;
  const need = { kind: 'lifecycle', scope, instanceId: id, urgent: waiting || retirement.recalled === true } as const;
  return retirement.cause === 'spot' ? verdict : { ...verdict, need, waiting };
}

export function retirementOf(id: string, instance: Instance | undefined, facts: Facts): Retirement | undefined {
  const retirement = facts.retirements.get(id);
  return retirement && !hasRestarted(retirement, instance) ? retirement : undefined;
}

/** A stopped Spot or warm-pool instance can start again, under the same id. An event's time is in whole seconds. */
export function hasRestarted({ cause, announcedAt }: Retirement, instance: Instance | undefined): boolean {
  return cause !== 'terminate' && (instance?.launchedAt ?? 0) >= announcedAt + 1000;
}

export function outOfService(instanceId: string, scope: Scope, context: Context): Verdict | undefined {
  const lifecycle = lifecycleOf(instanceId, scope, context);
  if (lifecycle === undefined || lifecycle === 'InService') return undefined;
  if (context.retirements.get(instanceId)?.hold && context.serving.has(instanceId)) return undefined;
  const verdict = out(instanceId, 'NotInService', `is ${lifecycle} in its Auto Scaling group`);
  if (!ON_ITS_WAY.test(lifecycle)) return verdict;
  return { ...verdict, waiting: true, need: { kind: 'lifecycle', scope, instanceId, urgent: true } };
}

export function derive(instance: Instance, declaration: Declaration): Verdict {
  const { id, zone, zoneId } = instance;
  const { addressType, deviceIndex, portTag, weightTag } = declaration;
  const address = instance.interfaces[deviceIndex]?.[addressType];
  if (address === undefined) {
    return { ...out(id, 'NoAddress', `has no ${addressType} address on interface ${deviceIndex}`), doubtful: true };
  }
  const port = tagged(instance, portTag, declaration.port, 1, 65535);
  if (typeof port === 'string') return out(id, 'BadPortTag', port);
  const weight = tagged(instance, weightTag, declaration.weight, 0, MAX_WEIGHT);
  if (typeof weight === 'string') return out(id, 'BadWeightTag', weight);
  const host = addressType === 'ipv6' ? `[${address}]` : address;
  return admit({ host, port, weight, instanceId: id, zone, zoneId, instance });
}

/** In APISIX weight 0 does not drain a node, so such a node is left out. */
export function admit(node: Node): Verdict {
  if (node.weight <= 0) return out(node.instanceId, 'ZeroWeight', 'has weight 0');
  return { instanceId: node.instanceId, reason: 'Admitted', message: 'matches and is running', node };
}

function unshared(instanceId: string | undefined, { share }: Source): Verdict | undefined {
  return share === 0 ? out(instanceId, 'ZeroShare', 'its source has share 0') : undefined;
}

function lifecycleOf(instanceId: string, scope: Scope, { evidence }: Context): string | undefined {
  return evidence.lifecycles.get(scopeKey(scope))?.get(instanceId);
}

/** Without the instance, only what does not depend on its tags and interfaces can be changed. */
function rederive(node: Node, hashes: SourceHashes | undefined, declaration: Declaration): Verdict {
  const { host, instanceId, zone, zoneId } = node;
  const samePort = hashes === undefined || hashes.port === declaration.portHash;
  const sameAddress = hashes === undefined || hashes.address === declaration.addressHash;
  if (!sameAddress || (!samePort && declaration.portTag !== undefined)) {
    return out(instanceId, 'Outdated', 'was resolved under other port or address fields');
  }
  const port = samePort ? node.port : declaration.port;
  const weight = declaration.weightTag === undefined && instanceId ? declaration.weight : node.weight;
  return admit({ host, port, weight, instanceId, zone, zoneId });
}

/** The number in a tag, or what is wrong with it. */
function tagged(instance: Instance, key: string | undefined, usual: number, min: number, max: number): number | string {
  const text = key === undefined ? undefined : instance.tags.get(key);
  if (text === undefined) return usual;
  const value = /^\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
  return value >= min && value <= max
    ? value
    : `has ${key}=${JSON.stringify(text)}, which is not a whole number from ${min} to ${max}`;
}

function checkReadiness({ id: instanceId, launchedAt }: Instance, node: Node, context: Context): Verdict {
  const { minAgeMs } = context.declaration;
  const oldEnoughAt = (launchedAt ?? -Infinity) + minAgeMs;
  if (minAgeMs > 0 && context.wall < oldEnoughAt) {
    const message = `reaches min_age at ${new Date(oldEnoughAt).toISOString()}`;
    return { instanceId, reason: 'NotReady', message, waiting: true, need: wakeAtWall(oldEnoughAt, context) };
  }
  return checkProbe(node, context) ?? admit(node);
}

/** That an instance serves says nothing of another port or address, to which an edit moves it. */
function checkMove(node: Node, context: Context): Verdict | undefined {
  const before = node.instanceId && context.outdated.get(node.instanceId);
  return before && before !== addressOf(node) ? checkProbe(node, context) : undefined;
}

function checkProbe(node: Node, context: Context): Verdict | undefined {
  const { instanceId } = node;
  const { probe } = context.declaration;
  if (probe === undefined) return undefined;
  const need = { kind: 'probe', target: targetOf(node, probe), urgent: true } as const;
  const { health, problem } = context.evidence.probes.get(probeKey(need.target)) ?? {};
  if (health === 'healthy') {
    return { instanceId, reason: 'Admitted', message: 'matches, is running and passed its probe', node, need };
  }
  const message = problem === undefined ? 'is being probed' : `failed its probe: ${problem}`;
  const undecided = problem === undefined && health !== 'unhealthy';
  return { instanceId, reason: 'NotReady', message, waiting: true, undecided, need };
}
