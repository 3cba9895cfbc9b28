/** Whether one instance may take traffic, and as which node. */
import { type Declaration, usesTls } from '../declarations/declaration.js';
import type { Instance } from '../model/cloud.js';
import type { Need, Retirement } from '../model/evidence.js';
import { describeCondition, GROUP_TAG, meets, type Source } from '../model/selector.js';
import { addressOf, type Context, type Node, type SourceHashes, type Verdict } from './model.js';

const MAX_WEIGHT = 1_000_000;
const RETIRED: Record<Retirement['cause'], string> = {
  spot: 'AWS is reclaiming this Spot instance',
  terminate: 'Auto Scaling is terminating it',
  'warm-pool': 'Auto Scaling is moving it to a warm pool',
};

/** Of an instance in the source's listing. */
export function judge(instance: Instance, source: Source, context: Context): Verdict {
  const refusal = unfit(instance, source) ?? barred(instance.id, instance, context);
  if (refusal) return refusal;
  if (instance.state === 'pending') return { ...out(instance.id, 'NotRunning', 'is pending'), waiting: true };
  const verdict = derive(instance, context.declaration);
  if (verdict.node === undefined) return verdict;
  const serving = context.serving.has(instance.id) || context.serving.has(addressOf(verdict.node));
  return (
    outOfService(instance.id, source, context) ??
    unaccountedFor(instance, source, serving, context) ??
    (serving ? verdict : checkReadiness(instance, verdict.node, context))
  );
}

/** Of a node that no listing speaks for. It stays (G5), under the declaration's port and address (G4). */
export function carry(node: Node, meaning: SourceHashes | undefined, source: Source, context: Context): Verdict {
  const { instanceId, instance } = node;
  const verdict = instance ? derive(instance, context.declaration) : rederive(node, meaning, context.declaration);
  const refusal = instanceId && (barred(instanceId, instance, context) ?? outOfService(instanceId, source, context));
  if (refusal) return refusal;
  return verdict.node ? { ...verdict, reason: 'Kept', message: 'stays until a listing says otherwise' } : verdict;
}

export function unfit({ id, state, tags }: Instance, source: Pick<Source, 'exclude'>): Verdict | undefined {
  if (state !== 'running' && state !== 'pending') return out(id, 'NotRunning', `is ${state}`);
  const exclusion = source.exclude.find((condition) => meets(tags, condition));
  return exclusion && out(id, 'Excluded', `matches exclude_tags ${describeCondition(exclusion)}`);
}

export function barred(
  id: string,
  instance: Instance | undefined,
  { ejected, evidence }: Pick<Context, 'ejected' | 'evidence'>,
): Verdict | undefined {
  if (ejected.has(id)) return out(id, 'Ejected', 'an operator ejected it');
  const retirement = evidence.retirement(id);
  if (retirement === undefined) return undefined;
  // A stopped Spot or warm-pool instance can start again, under the same id. An event's time is in whole seconds.
  const restarted = retirement.cause !== 'terminate' && (instance?.launchedAt ?? 0) >= retirement.announcedAt + 1000;
  return restarted ? undefined : out(id, 'Retired', RETIRED[retirement.cause]);
}

export function out(instanceId: string | undefined, reason: string, message: string): Verdict {
  return { instanceId, reason, message };
}

function derive(instance: Instance, declaration: Declaration): Verdict {
  const { id, zone } = instance;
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
  return admit({ host, port, weight, instanceId: id, zone, instance });
}

/** Without the instance, only what does not depend on its tags and interfaces can be changed. */
function rederive(node: Node, meaning: SourceHashes | undefined, declaration: Declaration): Verdict {
  const samePort = meaning === undefined || meaning.port === declaration.portHash;
  const sameAddress = meaning === undefined || meaning.address === declaration.addressHash;
  if (!sameAddress || (!samePort && declaration.portTag !== undefined)) {
    return out(node.instanceId, 'Outdated', 'was resolved under other port or address fields');
  }
  const port = samePort ? node.port : declaration.port;
  const weight = declaration.weightTag === undefined && node.instanceId ? declaration.weight : node.weight;
  return admit({ host: node.host, port, weight, instanceId: node.instanceId, zone: node.zone });
}

/** In APISIX weight 0 does not drain a node, so such a node is left out. */
function admit(node: Node): Verdict {
  if (node.weight === 0) return out(node.instanceId, 'ZeroWeight', 'has weight 0');
  return { instanceId: node.instanceId, reason: 'Admitted', message: 'matches and is running', node };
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

function outOfService(instanceId: string, source: Source, { evidence }: Context): Verdict | undefined {
  const lifecycle = source.requireInService ? evidence.lifecycles(source).states.get(instanceId) : undefined;
  if (lifecycle === undefined || lifecycle === 'InService') return undefined;
  return {
    ...out(instanceId, 'NotInService', `is ${lifecycle} in its Auto Scaling group`),
    waiting: !/Terminat|Detach/.test(lifecycle),
    need: lifecycle.startsWith('Pending') ? { kind: 'lifecycle', scope: source, instanceId } : undefined,
  };
}

/** A member of a group, by its tag, of which Auto Scaling has said nothing. */
function unaccountedFor(instance: Instance, source: Source, serving: boolean, context: Context): Verdict | undefined {
  if (!source.requireInService || !instance.tags.has(GROUP_TAG)) return undefined;
  const { states, complete, failure } = context.evidence.lifecycles(source);
  if (states.has(instance.id) || (serving && !complete)) return undefined;
  return {
    ...out(instance.id, 'NotInService', 'Auto Scaling has not reported its state'),
    waiting: true,
    doubtful: true,
    undecided: !complete && failure === undefined,
    need: { kind: 'lifecycle', scope: source, instanceId: instance.id },
  };
}

function checkReadiness(instance: Instance, node: Node, { now, declaration, evidence }: Context): Verdict {
  const { minAgeMs, probe, upstream } = declaration;
  const notReady = (message: string, need: Need): Verdict => ({
    ...out(instance.id, 'NotReady', message),
    waiting: true,
    need,
  });
  const oldEnoughAt = (instance.launchedAt ?? -Infinity) + minAgeMs;
  if (minAgeMs > 0 && now < oldEnoughAt) {
    return notReady(`reaches min_age at ${new Date(oldEnoughAt).toISOString()}`, { kind: 'wake', at: oldEnoughAt });
  }
  if (probe === undefined) return admit(node);
  const { upstream_host: host, pass_host: passHost } = upstream;
  const hostHeader = passHost === 'rewrite' && typeof host === 'string' ? host : undefined;
  const target = { host: node.host, port: node.port, tls: usesTls(upstream), path: probe.path, hostHeader };
  const need = { kind: 'probe', candidate: { instanceId: instance.id, ...target } } as const;
  const result = evidence.readiness(need.candidate);
  if (result === true) return { ...admit(node), message: 'matches, is running and passed its probe', need };
  if (result === undefined) return { ...notReady('is being probed', need), undecided: true };
  return notReady(`failed its probe: ${result}`, need);
}
