/** An upstream's state, in the shapes of the status API. */

import type { Summary } from '../model/reasons.js';
import { describeSelector } from '../model/selector.js';
import type { NodeStatus, SourceStatus, UpstreamStatus } from '../model/status.js';
import type { Placed } from '../planning/document.js';
import type { Resolution } from '../planning/source.js';
import type { Upstream } from '../sync/upstream.js';

/** A listing is fresh for two refresh intervals, plus this for the call itself. */
const LISTING_SLACK_MS = 10_000;

export function timestamp(at: number | undefined): string | null {
  return at === undefined ? null : new Date(at).toISOString();
}

export function reportOf(upstream: Upstream, now: number, refreshIntervalMs: number): UpstreamStatus {
  const { plan, mirror, flags, choice } = upstream;
  const resolutions = plan?.resolutions ?? [];
  const desired = plan?.desired?.nodes ?? [];
  const freshSince = now - 2 * refreshIntervalMs - LISTING_SLACK_MS;
  const sources = resolutions.map((resolution, index) => {
    const nodes = desired.filter(({ source }) => source === index).length;
    return sourceStatus(resolution, nodes, freshSince);
  });
  const listedAt = Math.min(...resolutions.map(({ state }) => state.listedAt ?? -Infinity));
  const built = plan?.built ?? false;
  const synced = upstream.isSettled && upstream.isOurs && (built || flags.frozen || upstream.orphan !== undefined);
  const unrivalled = built && choice.objections.length === 0 && !resolutions.some(({ group }) => group.handover);
  return {
    name: upstream.name,
    upstream_id: upstream.id,
    synced,
    fresh: sources.length > 0 && sources.every(({ fresh }) => fresh),
    serving: synced && unrivalled && desired.length > 0,
    listed_at: timestamp(Number.isFinite(listedAt) ? listedAt : undefined),
    ...summaryOf(upstream),
    nodes: mirror.stored?.nodes.map(nodeStatus) ?? [],
    desired_nodes: desired.map(nodeStatus),
    read_at: timestamp(mirror.readAt),
    written_at: timestamp(upstream.writtenAt),
    declared_by: choice.declaration ? choice.places : upstream.claims.map(({ place }) => place),
    sources,
    frozen: flags.frozen,
    ejected: [...flags.ejected].sort(),
    held: heldOf(upstream),
    waiting: plan?.verdicts.filter(({ verdict }) => verdict.waiting).length ?? 0,
    changes: upstream.changes,
  };
}

/** The plan's reason, unless the gateway has a more pressing one. */
export function summaryOf({ plan, pacing, mirror, deletion, flags }: Upstream): Summary {
  const unreadable: Summary | undefined =
    mirror.readError === undefined ? undefined : { reason: 'GatewayError', message: mirror.readError };
  const trouble = pacing.trouble ?? unreadable;
  if (plan === undefined) return trouble ?? { reason: 'Pending', message: 'the gateway has not been read yet' };
  const { reason, message } = plan;
  if (reason === 'NotOwned' || reason === 'Frozen' || reason === 'Invalid') return { reason, message };
  if (trouble) return trouble;
  if (pacing.hasRival) {
    return { reason: 'Conflict', message: 'our writes do not stand: someone else changes it again and again' };
  }
  const fate = flags.adopted ? 'released' : 'deleted';
  switch (deletion?.kind) {
    case 'in-use':
      return { reason: 'InUse', message: `${message}, but ${deletion.place} uses it; its nodes are no longer updated` };
    case 'held':
      return { reason: 'RemovalHeld', message: `${message}, like many others at once; it is ${fate} on approval` };
    case 'waiting':
    case 'due':
      return { reason, message: `${message}; it is ${fate} after 60 s of complete scans` };
    default:
      return { reason, message };
  }
}

export function heldOf({ plan, deletion }: Upstream): UpstreamStatus['held'] {
  if (deletion?.kind === 'held') return { kind: 'deletion', instances: [] };
  const instances = plan?.groups?.flatMap(({ holds }) => [...holds.keys()]) ?? [];
  return instances.length > 0 ? { kind: 'removal', instances: instances.sort() } : null;
}

function sourceStatus({ source, state, failure, verdicts }: Resolution, nodes: number, since: number): SourceStatus {
  const excluded = verdicts.filter(({ reason }) => reason === 'Excluded').map(({ instanceId }) => instanceId);
  const running = state.listing?.instances.filter(({ id, state }) => state === 'running' && !excluded.includes(id));
  return {
    region: source.region,
    credentials: source.credentials ?? null,
    selector: describeSelector(source),
    priority: source.priority,
    share: source.share ?? null,
    fresh: failure === undefined && (state.listedAt ?? -Infinity) >= since,
    listed_at: timestamp(state.listedAt),
    instances: running?.length ?? null,
    nodes,
    error: failure ?? null,
  };
}

function nodeStatus({ host, port, scaledWeight, priority, instanceId, zone }: Placed): NodeStatus {
  return {
    host,
    port,
    weight: scaledWeight,
    priority,
    instance_id: instanceId ?? null,
    availability_zone: zone ?? null,
  };
}
