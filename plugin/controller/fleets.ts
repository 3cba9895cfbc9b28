/** Turns an upstream's view into the fleet whose traffic is measured. */
import { versionOf } from '../model/cloud.js';
import { GROUP_TAG } from '../model/selector.js';
import { addressOf, identityOf } from '../planning/model.js';
import type { View } from '../sync/view.js';
import type { Fleet, Member } from '../traffic/fleet.js';

/** By an upstream's choice of declaration, the last fleet and what it was made from. */
const fleets = new WeakMap<View['choice'], { view: View; readonly fleet: Fleet }>();

/** A fleet consists of the stored nodes, since those get the requests. Their other details come from the plan. */
export function fleetOf(view: View, isLeaving: (instanceId: string) => boolean): Fleet {
  const known = fleets.get(view.choice);
  if (known && (known.view === view || isSameFleet(known.view, view))) {
    known.view = view;
    return known.fleet;
  }
  const { declaration } = view.choice;
  const desired = new Map(view.plan?.desired?.nodes.map((node) => [identityOf(node), node]));
  const nodes = view.stored?.nodes ?? [];
  const top = nodes.reduce((highest, { priority }) => Math.max(highest, priority), -Infinity);
  const members = nodes.map((node): Member => {
    const id = identityOf(node);
    const planned = desired.get(id);
    const probe = view.plan?.health.get(id);
    return {
      id,
      address: addressOf(node),
      source: declaration?.sources[node.source]?.name ?? `${node.source}`,
      zone: node.zone,
      zoneId: node.zoneId,
      zonePart: node.zonePart,
      version: planned?.instance && versionOf(planned.instance, declaration?.versionTag),
      group: planned?.instance?.tags.get(GROUP_TAG),
      isFallback: node.priority < top,
      isLeaving: planned === undefined || isLeaving(id),
      demotion: node.demotion?.cause,
      isTimingOut: probe?.health === 'unhealthy' && probe.evidence === 'weak',
      warmAt: node.joinedAt && node.joinedAt + (declaration?.slowStartMs ?? 0),
    };
  });
  const sourcesKey = declaration?.sources.map(({ selectorHash }) => selectorHash).join() ?? '';
  const { outliers, zoneAffinity } = declaration ?? {};
  const fleet = { id: view.id, name: view.name, sourcesKey, members, outliers, zoneAffinity };
  fleets.set(view.choice, { view, fleet });
  return fleet;
}

/** Each audit makes a new view of every upstream, which at rest has the same plan and the same stored document. */
function isSameFleet(before: View, { id, name, plan, stored, isDirty }: View): boolean {
  return !isDirty && id === before.id && name === before.name && plan === before.plan && stored === before.stored;
}
