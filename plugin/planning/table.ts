/**
 * Builds an upstream's target table: the instances of its sources, and the old nodes of an edit while they are needed.
 */
import { MISSING_MS } from '../model/delays.js';
import type { Need } from '../model/evidence.js';
import type { VerdictReason } from '../model/reasons.js';
import { follow } from './admission.js';
import { decideDemotions } from './demotion.js';
import type { Placed } from './document.js';
import { type Fleet, fleetsOf } from './fleets.js';
import { outgoingOf } from './handover.js';
import { checkOf, type Health, stateOf, watchNodes } from './health.js';
import {
  addressOf,
  type Context,
  type Demotion,
  type Group,
  identityOf,
  type Node,
  out,
  type Relapses,
  type Target,
  type Verdict,
} from './model.js';
import { merge, place, type Slot, type SourceVerdict } from './placement.js';
import { type Decision, decideRemovals, mainSources } from './removals.js';
import { type Resolution, resolveSources } from './source.js';

const OUT: readonly VerdictReason[] = ['ZeroShare', 'Evacuated', 'Retired', 'Ejected', 'Duplicate'];

export interface Table extends Pick<Decision, 'floor' | 'handover'> {
  readonly targets: readonly Target[];
  /** How many instances are on their way. */
  readonly waiting: number;
  readonly resolutions: readonly Resolution[];
  readonly groups: readonly Group[];
  /** The outgoing nodes that the budget has let go. They are in none of `groups`. */
  readonly released: readonly Group[];
  readonly nodes: readonly Placed[];
  readonly health: Health;
  readonly relapses: Relapses;
  /** The budget has to be asked again, because it counted the last document's demotions and those have changed. */
  readonly asksAgain: boolean;
  readonly needs: readonly Need[];
  /** An edit takes nodes out, now or after a hand-over. */
  readonly replaces: boolean;
}

/** `last` are the nodes of the last document. */
export function buildTable(earlier: readonly Group[], last: readonly Placed[], context: Context): Table {
  const { sources } = context.declaration;
  const resolutions = resolveSources(earlier, context);
  const merged = merge(resolutions);
  const wanted = merged.flatMap(({ verdict }) => verdict.node ?? []);
  const mains = [...mainSources(sources)].flatMap((index) => resolutions[index] ?? []);
  const main = mains.find(({ group }) => group.nodes.length === 0) ?? mains[0];

  const leaving = outgoingOf(earlier, resolutions, merged, last, main, context);
  const taken = new Set(leaving.length > 0 ? wanted.map(addressOf) : []);
  const outgoing = leaving
    .map(({ group }) => ({ ...group, nodes: group.nodes.filter((node) => !taken.has(addressOf(node))) }))
    .filter(({ nodes }) => nodes.length > 0);
  const outgoingNodes = outgoing.flatMap(({ nodes }) => nodes);
  // The old nodes of a hand-over no longer have a check of their own, so they get the main source's.
  const watched = sources.some(({ health }) => health)
    ? [
        ...merged.flatMap(({ source, verdict: { node } }) =>
          node ? [[node, checkOf(node, sources[source])] as const] : [],
        ),
        ...outgoingNodes.map((node) => [node, checkOf(node, main?.source)] as const),
      ]
    : [];
  const { health, needs: probes } = watchNodes(watched, context.evidence);
  const fleets = fleetsOf(resolutions, merged, context);
  const decision = decideRemovals({ earlier, fleets, outgoing, health }, context);
  const { floor, handover } = decision;

  const staying = new Set(handover ? outgoingNodes : []);
  const decided = (verdict: Verdict): Verdict =>
    (verdict.node && decision.verdicts.get(identityOf(verdict.node))) ?? verdict;
  const old = leaving.map(({ group, verdicts }) => {
    const final = verdicts.map((verdict) =>
      verdict.node && !staying.has(verdict.node)
        ? out(verdict.instanceId, 'Outdated', 'was of an earlier declaration')
        : decided(verdict),
    );
    return { verdicts: final, group: { ...group, nodes: final.flatMap(({ node }) => node ?? []) } };
  });
  const stayingIds = new Set(old.flatMap(({ group }) => group.nodes.map(({ instanceId }) => instanceId)));
  const judgedNow =
    decision.verdicts.size > 0 ? merged.map(({ source, verdict }) => ({ source, verdict: decided(verdict) })) : merged;
  const verdicts = judgedNow.filter(({ verdict }) => verdict.node || !stayingIds.has(verdict.instanceId));

  // A node that two sources select stays in the groups of both.
  const placed = new Set(verdicts.map(({ verdict: { node } }) => node && identityOf(node)));
  const outIds = new Set(judgedNow.flatMap(({ verdict }) => (OUT.includes(verdict.reason) ? verdict.instanceId : [])));
  const remains = (node: Node): boolean =>
    placed.has(identityOf(node)) || (node.instanceId !== undefined && !outIds.has(node.instanceId));
  const groups: Group[] = fleets.map(({ resolution: { group }, peak, shrankAt }) => {
    return { ...group, nodes: group.nodes.filter(remains), peak, shrankAt };
  });
  const slots: Slot[] = [...sources];
  const judged = new Set(old.length > 0 ? verdicts.map(({ verdict }) => verdict.instanceId) : []);
  const mainIndex = main ? resolutions.indexOf(main) : -1;
  for (const { group, verdicts: own } of old) {
    const { priority } = group.handover ?? {};
    // Until the main source has a node, the outgoing nodes are stored under its index. The stored format requires that.
    const standsIn = priority === undefined && groups[mainIndex]?.nodes.length === 0;
    const index = standsIn ? mainIndex : groups.length;
    const shown = own.filter(({ node, instanceId }) => node || !judged.has(instanceId));
    verdicts.push(...shown.map((verdict) => ({ source: group.nodes.length > 0 ? index : 0, verdict })));
    if (group.nodes.length === 0) continue;
    const top = main?.source ?? { priority: 0, share: undefined };
    groups[index] = group;
    slots[index] = priority === undefined ? top : { priority: Math.min(priority, top.priority - 1), share: undefined };
  }

  const nodes = place(verdicts, slots, sources);
  const isOld = ({ source }: Placed): boolean => groups[source]?.handover !== undefined;
  const { demotions, relapses, needs: waits } = decideDemotions(nodes, health, isOld, context);
  const isNews = (node: Placed): boolean => demotions.has(identityOf(node)) !== context.demoted.has(identityOf(node));
  const targets = verdicts.map((each) => targetOf(each, groups, health, demotions, context));
  return {
    resolutions,
    groups,
    released: (handover || wanted.length >= floor ? outgoing : []).map((group) => ({
      ...group,
      nodes: group.nodes.filter((node) => !stayingIds.has(node.instanceId)),
    })),
    targets,
    nodes: nodes.map((node) =>
      demotions.has(identityOf(node)) ? { ...node, demotion: demotions.get(identityOf(node)) } : node,
    ),
    relapses,
    asksAgain: (handover !== undefined || decision.verdicts.size > 0) && nodes.some(isNews),
    floor,
    handover,
    waiting: fleets.reduce((total, { coming }) => total + coming, 0),
    health,
    replaces: leaving.length > 0,
    needs: [
      ...probes,
      ...waits,
      ...fleets.flatMap((fleet) => explainFailures(fleet, health)),
      ...fleets.flatMap(({ resolution, needs }) => [...resolution.needs, ...needs]),
      ...(handover ? leaving.flatMap(({ needs }) => needs) : []),
      ...decision.needs,
      ...(context.retirements.size > 0 ? targets.flatMap((target) => followRetired(target, groups, context)) : []),
    ],
  };
}

function targetOf(
  { source, verdict }: SourceVerdict,
  groups: readonly Group[],
  health: Health,
  demotions: ReadonlyMap<string, Demotion>,
  context: Context,
): Target {
  const { instanceId, reason, message, node, undecided, waiting } = verdict;
  const retirement = context.retirements.get(instanceId ?? '');
  const isDraining = reason === 'Retired' && !retirement?.isReleased;
  const demotion = node && demotions.get(identityOf(node));
  const state = node ? stateOf(node, health, demotion) : waiting ? 'initial' : isDraining ? 'draining' : 'unused';
  const missingSince = groups[source]?.missing.get(instanceId ?? '');
  const until =
    node && (retirement?.servesUntil ?? (missingSince === undefined ? undefined : missingSince + MISSING_MS));
  const deadline = until === undefined ? undefined : Math.round(context.wall + until - context.now);
  return { source, instanceId, node, state, reason, message, deadline, demotion, undecided };
}

/** A node that starts to fail its probe may have been put on Standby, which sends no event. So its groups are read. */
function explainFailures({ nodes, resolution: { source } }: Fleet, health: Health): Need[] {
  const latest = (at: number, node: Node): number => Math.max(at, health.get(identityOf(node))?.failingSince ?? at);
  const at = health.size > 0 ? nodes.reduce(latest, -Infinity) : -Infinity;
  return at > -Infinity ? [{ kind: 'groups', source, at }] : [];
}

/** A retired instance that still serves is read by id, to learn whether it is really leaving and in which group. */
function followRetired({ instanceId, node, source }: Target, groups: readonly Group[], context: Context): Need[] {
  const [retirement, scope] = [context.retirements.get(instanceId ?? ''), groups[source]?.scope];
  if (!instanceId || !node || !scope || !retirement || retirement.cause === 'spot') return [];
  return [follow(instanceId, scope, retirement.isDoubted)];
}
