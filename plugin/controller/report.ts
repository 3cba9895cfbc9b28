/** An upstream's view, in the shapes of the status API. Freshness comes from discovery, and needs no plan. */

import { type Clock, wallTime } from '../lib/clock.js';
import { ANSWER_MS, STALL_MS } from '../model/delays.js';
import type { Evidence, SourceEvidence } from '../model/evidence.js';
import { withoutSecrets } from '../model/secrets.js';
import { describeSelector, isFixedId } from '../model/selector.js';
import {
  type Condition,
  type Counts,
  type NodeStatus,
  type Overview,
  type SourceStatus,
  timestampOf,
  type UpstreamStatus,
} from '../model/status.js';
import { demotedOf, type Placed, priorityOf } from '../planning/document.js';
import { type Demotion, type Evacuations, identityOf } from '../planning/model.js';
import type { Plan } from '../planning/plan.js';
import { failureOf } from '../planning/source.js';
import type { View } from '../sync/view.js';
import type { Span, UpstreamTraffic } from '../traffic/upstream.js';

export const UNHEARD =
  'only gateways that have fallen silent declare it; if they are gone for good, approve deletes it';

export interface Surroundings {
  readonly clock: Clock;
  readonly refreshIntervalMs: number;
  /** The drain time of a declaration that has no `drain_time`. */
  readonly drainMs: number;
  /** What discovery knows of each source now, which may be newer than the plan. */
  readonly sources: readonly SourceEvidence[];
  readonly probes: Evidence['probes'];
  readonly evacuations: Evacuations;
  /** What gateways have reported of its requests, and over which seconds. */
  readonly traffic: UpstreamTraffic | undefined;
  readonly span: Span | undefined;
  /** When the controller started, by the steady clock. */
  readonly startedAt: number;
  /** Every gateway that follows the feed has the stored nodes. */
  readonly isApplied: boolean;
  /** Only silent gateways declare it, so the declaration may have been edited since. */
  readonly isUnheard: boolean;
  /** Set while gateways' polls are being refused for their key. */
  readonly refusal: string | undefined;
  /** Why figures do not reach CloudWatch. */
  readonly warnings: readonly string[];
}

export function isSynced(view: View, { isApplied }: Surroundings): boolean {
  const { plan, flags, choice, claims } = view;
  const isFollowed = (plan?.built === true && !choice.isInvalid) || flags.frozen || claims.length === 0;
  return view.isSettled && view.isOurs && isApplied && isFollowed;
}

/** A listing is fresh for two refresh intervals, plus time for the calls themselves. */
export function isFresh({ listedAt = -Infinity }: SourceEvidence, { clock, refreshIntervalMs }: Surroundings): boolean {
  return listedAt >= clock.now() - 2 * refreshIntervalMs - 2 * ANSWER_MS;
}

export function overviewOf(view: View, around: Surroundings, conditions: readonly Condition[]): Overview {
  const { plan, flags, choice, claims } = view;
  const shown = (at: number | undefined): string | null => timestampOf(wallTime(around.clock, at));
  const sources = sourcesOf(view, around);
  const listedAt = Math.min(...around.sources.map(({ listedAt = -Infinity }) => listedAt));
  const built = plan?.built === true && !choice.isInvalid;
  const synced = isSynced(view, around);
  const counts = countsOf(view);
  const outgoing = plan?.groups?.filter(({ handover }) => handover) ?? [];
  const stallsAt = outgoing[0]?.handover?.stallsAt;
  const old = outgoing.reduce((sum, { nodes }) => sum + nodes.length, 0);
  const unrivalled = built && choice.objections.length === 0 && outgoing.length === 0;
  return {
    name: view.name,
    upstream_id: view.id,
    synced,
    fresh: sources.length > 0 && sources.every(({ fresh }) => fresh),
    serving: synced && unrivalled && !around.isUnheard && counts.desired > counts.unhealthy,
    listed_at: shown(Number.isFinite(listedAt) ? listedAt : undefined),
    ...view.summary,
    conditions,
    read_at: shown(view.readAt),
    written_at: shown(view.writtenAt),
    declared_by: choice.declaration ? choice.places : claims.map(({ place }) => place),
    sources,
    frozen: flags.frozen,
    ejected: [...flags.ejected].sort(),
    drain_time_ms: choice.declaration?.drainMs ?? around.drainMs,
    held: heldOf(view),
    waiting: plan?.waiting ?? 0,
    counts,
    floor: plan?.floor ?? 1,
    handover:
      stallsAt === undefined
        ? null
        : {
            since: timestampOf(stallsAt - STALL_MS),
            nodes: old,
            ready: Math.max(0, counts.desired - old),
            needed: plan?.needed,
          },
    unmet: [plan?.unmet ?? [], around.refusal ?? [], around.isUnheard ? UNHEARD : []].flat(),
    warnings: [...(plan?.warnings ?? []), ...around.warnings],
    suspects: [],
  };
}

export function reportOf(view: View, around: Surroundings, conditions: readonly Condition[]): UpstreamStatus {
  const { plan, stored, choice, changes } = view;
  const demoted = demotedOf(plan?.desired?.nodes ?? []);
  return {
    ...overviewOf(view, around, conditions),
    nodes: stored?.nodes.map((node) => nodeStatus(node, plan, demoted)) ?? [],
    desired_nodes: plan?.desired?.nodes.map((node) => nodeStatus(node, plan, demoted)) ?? [],
    cohorts: [],
    changes,
    declaration: choice.declaration ? withoutSecrets(choice.declaration.input) : null,
  };
}

export function countsOf({ plan, stored }: View): Counts {
  const counts = {
    desired: plan?.desired?.nodes.length ?? 0,
    stored: stored?.nodes.length ?? 0,
    healthy: 0,
    unhealthy: 0,
    demoted: stored?.nodes.filter(({ demotion }) => demotion).length ?? 0,
  };
  for (const node of (plan?.health.size && stored?.nodes) || []) {
    const health = plan?.health.get(identityOf(node))?.health ?? 'unknown';
    if (health !== 'unknown') counts[health] += 1;
  }
  return counts;
}

export function heldOf({ plan, deletion }: View): Overview['held'] {
  if (deletion?.kind === 'held') return { kind: 'deletion', instances: [] };
  const groups = plan?.groups ?? [];
  const instances = groups.flatMap(({ missing, handover }) => (handover ? [] : [...missing.keys()])).sort();
  if (plan?.reason !== 'Stalled') return instances.length > 0 ? { kind: 'removal', instances } : null;
  const outgoing = groups.flatMap(({ nodes, handover }) => (handover ? nodes.map(identityOf) : []));
  return { kind: 'handover', instances: [...instances, ...outgoing].sort() };
}

/** Each source's numbers of matching instances and of nodes. A plan never changes, so they are counted once. */
const tallies = new WeakMap<Plan, { instances: number | null; nodes: number }[]>();

function talliesOf(plan: Plan): { instances: number | null; nodes: number }[] {
  const known =
    tallies.get(plan) ??
    plan.resolutions.map(({ state, verdicts }, index) => {
      const excluded = new Set(verdicts.flatMap(({ reason, instanceId }) => (reason === 'Excluded' ? instanceId : [])));
      const running = state.listing?.instances.filter(({ id, state }) => state === 'running' && !excluded.has(id));
      const nodes = plan.desired?.nodes.filter(({ source }) => source === index).length ?? 0;
      return { instances: running?.length ?? null, nodes };
    });
  tallies.set(plan, known);
  return known;
}

function sourcesOf({ choice, plan }: View, around: Surroundings): SourceStatus[] {
  const { clock, sources } = around;
  const declared = plan?.resolutions.length ? choice.declaration?.sources : undefined;
  return (declared ?? []).map((source, index) => {
    const state = sources[index];
    const [listedAt, failure] = [state?.listedAt, state && failureOf(source, state)];
    return {
      name: source.name ?? null,
      region: source.region,
      credentials: source.credentials ?? null,
      selector: describeSelector(source),
      priority: source.priority,
      share: source.share ?? null,
      fresh: failure === undefined && state !== undefined && isFresh(state, around),
      listed_at: timestampOf(wallTime(clock, listedAt)),
      ...((plan && talliesOf(plan)[index]) ?? { instances: null, nodes: 0 }),
      error: failure ? { reason: failure.reason, message: failure.message } : null,
    };
  });
}

export function shownDemotion({ cause, message, until }: Demotion): NonNullable<NodeStatus['demoted']> {
  return { cause, message, ...(until !== undefined && { until: timestampOf(until) }) };
}

/** `demoted` has the plan's demotions, since a stored one lacks its message. */
function nodeStatus(node: Placed, plan: Plan | undefined, demoted: ReadonlyMap<string, Demotion>): NodeStatus {
  const state = plan?.health.get(identityOf(node));
  const isKnown = state !== undefined && state.health !== 'unknown';
  return {
    host: node.host,
    port: node.port,
    weight: node.scaledWeight,
    priority: priorityOf(node),
    instance_id: node.instanceId && !isFixedId(node.instanceId) ? node.instanceId : null,
    availability_zone: node.zone ?? null,
    source: node.source,
    health: state?.health ?? 'unknown',
    health_since: timestampOf(state?.since),
    last_answer: state?.problem ?? (isKnown ? 'passed' : null),
    demoted: node.demotion ? shownDemotion(demoted.get(identityOf(node)) ?? node.demotion) : null,
  };
}
