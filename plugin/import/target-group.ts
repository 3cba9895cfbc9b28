/** Turns one target group into the parts of a declaration: its sources, its probe and its settings. */
import { isIPv6 } from 'node:net';
import type { DeclarationInput, SourceInput } from '../declarations/schema.js';
import { groupBy } from '../lib/collections.js';
import { count } from '../lib/words.js';
import { attributeOf, type Group, isAttached, type LoadBalancer, type TargetGroup } from '../model/load-balancer.js';

/** Its message says why a rule cannot be carried over. */
export class Untranslatable extends Error {}

export interface Part {
  readonly source: SourceInput;
  /** How many targets it has now. */
  readonly size: number;
}

export interface Backend {
  readonly name: string;
  readonly scheme: string;
  readonly parts: readonly Part[];
  readonly groups: readonly Group[];
  readonly instanceIds: readonly string[];
  readonly health: DeclarationInput['health'];
  /** The fields that a declaration has only once, whatever its sources. */
  readonly settings: Partial<DeclarationInput>;
  readonly notes: readonly string[];
}

/** A selector takes at most this many values. A source of `nodes` could take more. */
const IDS_PER_SOURCE = 150;

export function backendOf(targetGroup: TargetGroup, balancer: LoadBalancer): Backend {
  const { TargetGroupName: name, TargetType: type = 'instance', Port: port } = targetGroup;
  const refuse = (why: string): Untranslatable => new Untranslatable(`the target group ${name} ${why}`);
  if (type !== 'instance' && type !== 'ip') throw refuse(`has targets of the type ${type}`);
  if (attributeOf(targetGroup.attributes, 'proxy_protocol_v2.enabled') === 'true') {
    throw refuse('sends version 2 of the PROXY protocol, which the gateway does not');
  }
  const groups = balancer.groups?.filter((group) => isAttached(group, targetGroup)) ?? [];
  if (targetGroup.targets === undefined && groups.length === 0) {
    throw refuse('has no known targets; add the output of describe-target-health or describe-auto-scaling-groups');
  }

  const members = groups.flatMap(({ Instances = [] }) => Instances.map(({ InstanceId }) => InstanceId));
  const byHand = (targetGroup.targets ?? [])
    .filter(({ TargetHealth: health }) => health?.State !== 'draining' && health?.Reason !== 'Target.NotInUse')
    .map(({ Target }) => ({ id: Target.Id, port: Target.Port ?? port }))
    .filter(({ id }) => !members.includes(id));
  const names = groups.map(({ AutoScalingGroupName }) => AutoScalingGroupName.replaceAll('*', '\\*'));
  const attached = {
    source: { auto_scaling_group: names.length === 1 ? names[0] : names, port },
    size: members.length,
  };
  const instanceIds = type === 'instance' ? [...members, ...byHand.map(({ id }) => id)] : [];
  const notes = [
    ...targetNotes(
      targetGroup,
      balancer,
      byHand.map(({ id }) => id),
    ),
    ...settingNotes(targetGroup),
  ];
  return {
    name,
    scheme: schemeOf(targetGroup),
    parts: [
      ...(groups.length > 0 ? [attached] : []),
      ...(type === 'ip' ? addressParts(byHand) : instanceParts(byHand)),
    ],
    groups,
    instanceIds,
    health: healthOf(targetGroup),
    settings: settingsOf(targetGroup, balancer),
    notes: notes.map((note) => `the target group ${name} ${note}`),
  };
}

interface Target {
  readonly id: string;
  readonly port: number | undefined;
}

function addressParts(targets: readonly Target[]): Part[] {
  const nodes = targets.map(({ id, port }) => `${isIPv6(id) ? `[${id}]` : id}:${port}`).sort();
  return nodes.length > 0 ? [{ source: { nodes }, size: nodes.length }] : [];
}

function instanceParts(targets: readonly Target[]): Part[] {
  const parts: Part[] = [];
  const ordered = targets.toSorted((a, b) => (a.port ?? 0) - (b.port ?? 0));
  for (const [port, alike] of groupBy(ordered, (target) => target.port)) {
    const ids = alike.map(({ id }) => id).sort();
    while (ids.length > 0) {
      const values = ids.splice(0, IDS_PER_SOURCE);
      parts.push({ source: { filters: [{ name: 'instance-id', values }], port }, size: values.length });
    }
  }
  return parts;
}

function schemeOf({ Protocol = 'HTTP', ProtocolVersion }: TargetGroup): string {
  if (ProtocolVersion === 'GRPC') return Protocol === 'HTTPS' ? 'grpcs' : 'grpc';
  return Protocol.toLowerCase();
}

function healthOf(group: TargetGroup): DeclarationInput['health'] {
  if (group.HealthCheckEnabled === false) return undefined;
  const { HealthCheckProtocol: protocol = group.Protocol, HealthCheckPath: path, Matcher: matcher } = group;
  const isTls = protocol === 'HTTPS';
  const seconds = (amount: number | undefined): string | undefined => (amount ? `${amount}s` : undefined);
  // If the path is not a method, we call AWS's default method. A gRPC server knows neither, so it answers both alike.
  const method = path !== undefined && /^\/[\w.]+\/\w+$/.test(path) ? path : '/AWS.ALB/healthcheck';
  const question =
    protocol === 'TCP'
      ? { tcp: true }
      : group.ProtocolVersion === 'GRPC'
        ? { grpc: true, grpc_method: method, statuses: matcher?.GrpcCode ?? '12' }
        : { http_path: path || '/', statuses: matcher?.HttpCode ?? (group.Protocol === 'TCP' ? '200-399' : '200') };
  return {
    ...question,
    port: typeof group.HealthCheckPort === 'number' ? group.HealthCheckPort : undefined,
    tls: isTls === (group.Protocol === 'HTTPS') ? undefined : isTls,
    interval: seconds(group.HealthCheckIntervalSeconds),
    timeout: seconds(group.HealthCheckTimeoutSeconds),
    successes: group.HealthyThresholdCount,
    failures: group.UnhealthyThresholdCount,
  };
}

function settingsOf(group: TargetGroup, balancer: LoadBalancer): Partial<DeclarationInput> {
  const attribute = (key: string): string | undefined => attributeOf(group.attributes, key);
  const scheme = schemeOf(group);
  const stickiness =
    attribute('stickiness.enabled') === 'true' ? (attribute('stickiness.type') ?? 'lb_cookie') : undefined;
  const ramp = Number(attribute('slow_start.duration_seconds') ?? 0);
  const idle = Number(attributeOf(balancer.attributes, 'idle_timeout.timeout_seconds') ?? 60);
  const upstream = {
    ...(scheme !== 'http' && { scheme }),
    ...(attribute('load_balancing.algorithm.type') === 'least_outstanding_requests' && { type: 'least_conn' }),
    ...(stickiness === 'source_ip' && { type: 'chash', key: 'remote_addr' }),
    // The gateway's own time-outs are 60 s, like a load balancer's, which gives up on connecting after 10 s.
    ...(idle !== 60 && { timeout: { connect: 10, send: idle, read: idle } }),
  };
  const duration = `${attribute(`stickiness.${stickiness}.duration_seconds`) ?? 86_400}s`;
  const cookie = attribute('stickiness.app_cookie.cookie_name');
  return {
    ...(group.IpAddressType === 'ipv6' && group.TargetType !== 'ip' && { address_type: 'ipv6' }),
    drain_time: `${attribute('deregistration_delay.timeout_seconds') ?? 300}s`,
    ...(attribute('load_balancing.algorithm.anomaly_mitigation') === 'on' && { outliers: true }),
    ...(ramp > 0 && { slow_start: `${ramp}s` }),
    ...(stickiness?.endsWith('_cookie') && {
      // The name * stands for any cookie of the application's.
      sticky: stickiness === 'app_cookie' && cookie && cookie !== '*' ? { follow: cookie } : { duration },
    }),
    ...(scheme !== 'tcp' && attribute('load_balancing.cross_zone.enabled') === 'false' && { zone_affinity: true }),
    ...(Object.keys(upstream).length > 0 && { upstream }),
  };
}

function* targetNotes(group: TargetGroup, { groups }: LoadBalancer, byHand: readonly string[]): Iterable<string> {
  if (group.targets === undefined) yield 'may have targets that were registered by hand; add describe-target-health';
  if (byHand.length === 0) return;
  yield `has ${count(byHand.length, 'target')} of no attached group, listed as they are now; later ones will not be found`;
  if (group.TargetType === 'ip') return;
  if (new Set(byHand).size < byHand.length) yield 'has an instance on several ports, which will serve on only one';
  if (groups === undefined) yield 'may have Auto Scaling groups; add the output of describe-auto-scaling-groups';
  for (const { AutoScalingGroupName: name, Instances = [] } of groups ?? []) {
    if (!Instances.some(({ InstanceId }) => byHand.includes(InstanceId))) continue;
    yield `has members of ${name}, which is not attached to it; select them with auto_scaling_group (see docs/deploys.md)`;
  }
}

function* settingNotes({ attributes, ProtocolVersion }: TargetGroup): Iterable<string> {
  const routing = 'target_group_health.unhealthy_state_routing.minimum_healthy_targets';
  const differs = (key: string, usual: string): boolean => (attributeOf(attributes, key) ?? usual) !== usual;
  if (attributes === undefined) yield "has AWS's defaults here, so no stickiness; add describe-target-group-attributes";
  if (ProtocolVersion === 'HTTP2') yield 'is sent HTTP/2, and the gateway will send it HTTP/1.1';
  if (differs('preserve_client_ip.enabled', 'false')) yield "sees each client's address, and will see the gateway's";
  if (differs(`${routing}.count`, '1') || differs(`${routing}.percentage`, 'off')) {
    yield 'has a minimum of healthy targets; here sick nodes get requests only when all nodes are sick';
  }
}
