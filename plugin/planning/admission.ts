/** Decides whether one instance may take traffic, and with which address and weight. */
import { type Candidate, candidateOf } from '../declarations/candidate.js';
import type { Declaration } from '../declarations/declaration.js';
import { type Instance, type Member, type Scope, scopeKey } from '../model/cloud.js';
import type { Need, SourceEvidence } from '../model/evidence.js';
import { probeKey } from '../model/probe.js';
import type { Source } from '../model/selector.js';
import { targetOf } from './health.js';
import type { Cause, Context, Facts, Node, Orders, Retirement, SourceHashes, Verdict } from './model.js';
import { addressOf, hasRestarted, identityOf, out, wakeAtWall } from './model.js';

export const RETIRED: Record<Cause, string> = {
  spot: 'AWS is reclaiming this Spot instance',
  terminate: 'Auto Scaling is terminating it',
  'root-volume': 'Auto Scaling is replacing its root volume',
  'warm-pool': 'Auto Scaling is moving it to a warm pool',
};
export const DRAINED = 'an operator drained it';

/** The verdict on a candidate in the source's listing. */
export function judge(candidate: Candidate, source: Source, { members }: SourceEvidence, context: Context): Verdict {
  const { id, launchedAt } = candidate;
  const refusal = unfit(candidate) ?? barred(id, launchedAt, source, context) ?? unshared(id, source);
  if (refusal) return refusal;
  const inService = source.checksService ? outOfService(id, source, context) : undefined;
  if (candidate.isPending) return inService ?? { ...out(id, 'NotRunning', 'is pending'), waiting: true };
  const verdict = derive(candidate);
  if (verdict.node === undefined) return verdict;
  if (inService) return inService;
  const serving = context.serving.has(id) || context.serving.has(addressOf(verdict.node));
  const member = memberOf(id, source, context);
  const isUnreported = source.checksService && members !== undefined && candidate.isInGroup && !member;
  // Unless `require_in_service` asks for more, an instance waits only until Auto Scaling has been asked about it.
  const waits = source.requireInService
    ? members?.complete || !serving
    : !serving && member === undefined && !members?.failure;
  if (isUnreported && waits) {
    return {
      ...out(id, 'NotInService', 'Auto Scaling has not reported its state'),
      waiting: true,
      doubtful: true,
      undecided: (!members.complete || member === undefined) && members.failure === undefined,
      needs: [follow(id, source, true)],
    };
  }
  const admitted = serving
    ? (checkMove(verdict.node, source, context) ?? verdict)
    : checkReadiness(candidate, verdict.node, source, context);
  // A read of groups leaves a warm pool out, so such an instance is asked about by id.
  const asksById = isUnreported && members.complete;
  return asksById ? { ...admitted, needs: [...(admitted.needs ?? []), follow(id, source, false)] } : admitted;
}

/**
 * The verdict on a node while there is no listing to judge it by. It stays, since a failure removes nothing (G5), and
 * it takes the port and address that are now declared (G4).
 */
export function carry(node: Node, hashes: SourceHashes | undefined, source: Source, context: Context): Verdict {
  const { instanceId: id, instance } = node;
  const { declaration } = context;
  const refusal =
    (id && barred(id, instance?.launchedAt, source, context)) ||
    (id && source.checksService && outOfService(id, source, context)) ||
    unshared(id, source);
  if (refusal) return refusal;
  const known = instance ? derive(candidateIn(instance, source, context)) : rederive(node, hashes, source, declaration);
  // After a restart, only a lookup can tell the node's address under edited fields. Without such an edit the stored
  // address is kept, because AWS sometimes answers without one.
  const found = known.reason === 'Outdated' ? lookedUp(node, context) : undefined;
  const verdict = found ? derive(candidateIn(found, source, context)) : known;
  if (verdict.node === undefined) return verdict;
  return (
    checkMove(verdict.node, source, context) ?? {
      ...verdict,
      reason: 'Kept',
      message: 'stays until a listing says otherwise',
    }
  );
}

/**
 * The node's instance as a lookup by id has shown it. AWS sometimes leaves out all tags, and that answer is ignored.
 */
export function lookedUp({ instanceId = '' }: Node, { evidence }: Context): Instance | undefined {
  const instance = evidence.lookups.get(instanceId)?.instance;
  return instance?.tags.size ? instance : undefined;
}

export function candidateIn(instance: Instance, source: Source, context: Context): Candidate {
  const { declaration, weights } = context;
  if (source.weightBy !== 'capacity') return candidateOf(instance, source, declaration);
  // Until Auto Scaling has answered, as after a restart, a node keeps its weight.
  const member = memberOf(instance.id, source, context);
  const earlier = (weights.get(instance.id) ?? 0) / declaration.weight || undefined;
  return candidateOf(instance, source, declaration, member ? member.weight : earlier);
}

export function unfit({ id, refusal }: Candidate): Verdict | undefined {
  return refusal && out(id, refusal.reason, refusal.message);
}

/**
 * Says why an operator or AWS keeps the instance out, if one does. A draining node is not barred, since the budget
 * decides when it goes.
 */
export function barred(
  id: string,
  launchedAt: number | undefined,
  scope: Scope,
  context: Context,
): Verdict | undefined {
  const { ejected, drained } = context.flags;
  if (ejected.has(id) && !(drained.has(id) && context.serving.has(id))) {
    return out(id, 'Ejected', drained.has(id) ? DRAINED : 'an operator ejected it');
  }
  const retirement = retirementOf(id, launchedAt, context);
  if (retirement === undefined) return undefined;
  const { cause, servesUntil, isDoubted, isReturning: waiting } = retirement;
  if (context.serving.has(id) && (servesUntil !== undefined || isDoubted)) return undefined;
  const verdict = out(id, 'Retired', RETIRED[cause]);
  // Auto Scaling may give the instance back, and sends no event that is sure to say so.
  return cause === 'spot' ? verdict : { ...verdict, waiting, needs: [follow(id, scope, waiting || isDoubted)] };
}

export function retirementOf(id: string, launchedAt: number | undefined, orders: Orders): Retirement | undefined {
  const retirement = orders.retirements.get(id);
  return retirement && !hasRestarted(retirement, launchedAt) ? retirement : undefined;
}

/** The instance is waiting for one of our drain hooks. */
export function hasDrainHook(node: Node, orders: Orders): boolean {
  const retirement = retirementOf(identityOf(node), node.instance?.launchedAt, orders);
  return retirement?.servesUntil !== undefined && !retirement.isDoubted;
}

/** A hook or an operator is draining the node, which may serve for as long as the budget needs it. */
export function isDraining(node: Node, facts: Facts): boolean {
  return facts.flags.drained.has(identityOf(node)) || hasDrainHook(node, facts);
}

export function evacuatedZoneOf(
  { zone, zoneId }: Node,
  { evacuations }: Pick<Orders, 'evacuations'>,
): string | undefined {
  return evacuations.size === 0 ? undefined : [zone, zoneId].find((each) => each && evacuations.has(each));
}

/** The node is draining or evacuated, and goes only if the budget allows. */
export function isLeaving(node: Node, facts: Facts): boolean {
  return isDraining(node, facts) || evacuatedZoneOf(node, facts) !== undefined;
}

export function outOfService(instanceId: string, scope: Scope, context: Context): Verdict | undefined {
  const member = memberOf(instanceId, scope, context);
  if (!member || member.phase === 'in-service') return undefined;
  if (context.retirements.get(instanceId)?.servesUntil !== undefined && context.serving.has(instanceId))
    return undefined;
  const verdict = out(instanceId, 'NotInService', `is ${member.lifecycle} in its Auto Scaling group`);
  return member.phase === 'pending' ? { ...verdict, waiting: true, needs: [follow(instanceId, scope, true)] } : verdict;
}

export function follow(instanceId: string, scope: Scope, urgent: boolean): Need {
  return { kind: 'lifecycle', scope, instanceId, urgent };
}

export function derive({ id, zone, zoneId, instance, endpoint }: Candidate): Verdict {
  // AWS sometimes lists an instance without its address.
  if ('reason' in endpoint) return { instanceId: id, doubtful: endpoint.reason === 'NoAddress', ...endpoint };
  const { host, port, weight } = endpoint;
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

function memberOf(instanceId: string, scope: Scope, { evidence }: Context): Member | null | undefined {
  return evidence.lifecycles.get(scopeKey(scope))?.members.get(instanceId);
}

/** Applies an edit to a stored node whose instance is unknown. That fails if the edit needs its tags or interfaces. */
function rederive(node: Node, hashes: SourceHashes | undefined, source: Source, declaration: Declaration): Verdict {
  const { host, instanceId, zone, zoneId } = node;
  const samePort = hashes === undefined || hashes.port === source.portHash;
  const sameAddress = hashes === undefined || hashes.address === declaration.addressHash;
  if (!sameAddress || (!samePort && declaration.portTag !== undefined)) {
    return out(instanceId, 'Outdated', 'was resolved under other port or address fields');
  }
  const port = samePort ? node.port : source.port;
  const weight =
    declaration.weightTag === undefined && !source.weightBy && instanceId ? declaration.weight : node.weight;
  return admit({ host, port, weight, instanceId, zone, zoneId });
}

function checkReadiness(
  { id: instanceId, launchedAt }: Candidate,
  node: Node,
  source: Source,
  context: Context,
): Verdict {
  const { minAgeMs } = source;
  const oldEnoughAt = (launchedAt ?? -Infinity) + minAgeMs;
  if (minAgeMs > 0 && context.wall < oldEnoughAt) {
    const message = `reaches min_age at ${new Date(oldEnoughAt).toISOString()}`;
    return { instanceId, reason: 'NotReady', message, waiting: true, needs: [wakeAtWall(oldEnoughAt, context)] };
  }
  return checkProbe(node, source, context) ?? admit(node);
}

/** When an edit moves a node to another port or address, it must pass the probe there too. */
function checkMove(node: Node, source: Source, context: Context): Verdict | undefined {
  const before = node.instanceId && context.outdated.get(node.instanceId);
  return before && before !== addressOf(node) ? checkProbe(node, source, context) : undefined;
}

function checkProbe(node: Node, source: Source, context: Context): Verdict | undefined {
  const { instanceId } = node;
  const { probe } = source;
  if (probe === undefined) return undefined;
  const target = targetOf(node, probe);
  const needs = [{ kind: 'probe', target, urgent: true } as const];
  const { health, problem } = context.evidence.probes.get(probeKey(target)) ?? {};
  if (health === 'healthy') {
    return { instanceId, reason: 'Admitted', message: 'matches, is running and passed its probe', node, needs };
  }
  const message = problem === undefined ? 'is being probed' : `failed its probe: ${problem}`;
  const undecided = problem === undefined && health !== 'unhealthy';
  return { instanceId, reason: 'NotReady', message, waiting: true, undecided, needs };
}
