/** Divides an upstream's nodes and requests among the sets of CloudWatch dimensions that it is published under. */
import { getOrInsert } from '../lib/collections.js';
import type { Metric, Scope } from '../model/cloud.js';
import { GROUP_TAG } from '../model/selector.js';
import { healthOf } from '../planning/health.js';
import type { Resolution } from '../planning/source.js';
import type { View } from '../sync/view.js';
import type { Fleet } from '../traffic/fleet.js';
import type { Usage } from '../traffic/minutes.js';

/** The whole upstream, or one Auto Scaling group of it, in one account and region. */
export interface Series extends Pick<Usage, 'tries' | 'answeredErrors' | 'totalMs'> {
  readonly scope: Scope;
  readonly dimensions: Metric['dimensions'];
  /** Identifies the series from one minute to the next. */
  readonly key: string;
  healthy: number;
  unhealthy: number;
  /** The healthy nodes that get requests. Fallback nodes are not counted. */
  active: number;
}

const ZEROS = { tries: 0, answeredErrors: 0, totalMs: 0, healthy: 0, unhealthy: 0, active: 0 };

export function seriesOf({ name, plan, stored }: View, { members }: Fleet, usages: readonly Usage[]): Series[] {
  const all = new Map<string, Series>();
  const resolutions = plan?.resolutions ?? [];
  const inAws = resolutions.filter(({ source }) => !source.nodes);

  function seriesFor(index: number, group: string | undefined): Series[] {
    // The old nodes of a hand-over no longer have a source, so they are counted under the first one.
    const resolution = resolutions[index] ?? inAws[0];
    if (resolution === undefined || resolution.source.nodes) return [];
    // Two credentials for one account would otherwise each send a part of its host count.
    const { source } = inAws.find((other) => isSamePlace(other, resolution)) ?? resolution;
    const scope = { region: source.region, credentials: source.credentials };
    const sets: Metric['dimensions'][] = [{ Upstream: name }];
    if (group !== undefined) sets.push({ Upstream: name, AutoScalingGroupName: group });
    return sets.map((dimensions) => {
      const key = JSON.stringify([scope, dimensions]);
      return getOrInsert(all, key, () => ({ scope, dimensions, key, ...ZEROS }));
    });
  }

  // A source or group without nodes is sent as zero, so that an alarm on it fires.
  for (const [index, resolution] of resolutions.entries()) {
    for (const group of [undefined, ...groupsOf(resolution)]) seriesFor(index, group);
  }
  for (const [at, node] of (stored?.nodes ?? []).entries()) {
    const isHealthy = !node.demotion && (!plan || healthOf(node, plan.health) !== 'unhealthy');
    for (const series of seriesFor(node.source, members[at]?.group)) {
      series[isHealthy ? 'healthy' : 'unhealthy'] += 1;
      if (isHealthy && !members[at]?.isFallback) series.active += 1;
    }
  }
  for (const usage of usages) {
    for (const series of seriesFor(Number(usage.source), usage.group)) {
      series.tries += usage.tries;
      series.answeredErrors += usage.answeredErrors;
      series.totalMs += usage.totalMs;
    }
  }
  return [...all.values()];
}

function isSamePlace(a: Resolution, b: Resolution): boolean {
  const isSameAccount = a.state.account !== undefined && a.state.account === b.state.account;
  return a.source.region === b.source.region && (isSameAccount || a.source.credentials === b.source.credentials);
}

/** The groups that a source names or lists. Without a listing there are none, since no node's group is known. */
function groupsOf({ source, state: { listing } }: Resolution): Set<string> {
  if (listing === undefined) return new Set();
  const patterns = source.tags.flatMap(({ key, patterns }) => (key === GROUP_TAG ? patterns : []));
  const running = listing.instances.filter(({ state }) => state === 'running');
  return new Set([
    ...patterns.filter((parts) => parts.length === 1).flat(),
    ...running.flatMap(({ tags }) => tags.get(GROUP_TAG) ?? []),
  ]);
}
