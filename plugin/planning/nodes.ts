/** Which nodes an upstream has: those of its sources, and of earlier declarations while the floor needs them. */
import type { Need } from '../model/evidence.js';
import type { VerdictReason } from '../model/reasons.js';
import type { Placed } from './document.js';
import { applyFloor, mainSources, type Ruling } from './floor.js';
import { outgoingOf } from './handover.js';
import { type Health, watchNodes } from './health.js';
import { addressOf, type Context, type Group, identityOf, type Node, out, type Verdict } from './model.js';
import { merge, place, type Slot, type SourceVerdict } from './placement.js';
import { type Resolution, resolveSources } from './source.js';

const OUT: readonly VerdictReason[] = ['ZeroShare', 'Evacuated', 'Retired', 'Duplicate'];

export interface Selection extends Pick<Ruling, 'floor' | 'waiting'> {
  readonly resolutions: readonly Resolution[];
  readonly groups: readonly Group[];
  /** The outgoing nodes that the floor can do without. They are in none of `groups`. */
  readonly released: readonly Group[];
  readonly nodes: readonly Placed[];
  readonly verdicts: readonly SourceVerdict[];
  readonly health: Health;
  readonly needs: readonly Need[];
  /** An edit takes nodes out, now or after a hand-over. */
  readonly replaces: boolean;
}

/** `last` are the nodes of the last document. */
export function selectNodes(earlier: readonly Group[], last: readonly Placed[], context: Context): Selection {
  const { sources, health: check } = context.declaration;
  const resolutions = resolveSources(earlier, context);
  const merged = merge(resolutions);
  const wanted = merged.flatMap(({ verdict }) => verdict.node ?? []);
  const mains = [...mainSources(sources)].flatMap((index) => resolutions[index] ?? []);
  const main = mains.find(({ group }) => group.nodes.length === 0) ?? mains[0];

  const leaving = outgoingOf(earlier, resolutions, merged, last, main, context);
  const taken = new Set(leaving.length > 0 ? wanted.map(addressOf) : []);
  const outgoing = leaving.flatMap(({ group }) => group.nodes).filter((node) => !taken.has(addressOf(node)));
  const watched = watchNodes([...wanted, ...outgoing], check, context.evidence);
  const ruling = applyFloor({ earlier, resolutions, verdicts: merged, outgoing, health: watched.health }, context);

  const staying = new Set(ruling.handsOver ? outgoing : []);
  const ruled = (verdict: Verdict): Verdict =>
    (verdict.node && ruling.verdicts.get(identityOf(verdict.node))) ?? verdict;
  const old = leaving.map(({ group, verdicts }) => {
    const final = verdicts.map((verdict) =>
      verdict.node && !staying.has(verdict.node)
        ? out(verdict.instanceId, 'Outdated', 'was of an earlier declaration')
        : ruled(verdict),
    );
    return { verdicts: final, group: { ...group, nodes: final.flatMap(({ node }) => node ?? []) } };
  });
  const stayingIds = new Set(old.flatMap(({ group }) => group.nodes.map(({ instanceId }) => instanceId)));
  const judgedNow =
    ruling.verdicts.size > 0 ? merged.map(({ source, verdict }) => ({ source, verdict: ruled(verdict) })) : merged;
  const verdicts = judgedNow.filter(({ verdict }) => verdict.node || !stayingIds.has(verdict.instanceId));

  // A node that another source overlaps stays in its group too, since it takes traffic.
  const placed = new Set(verdicts.map(({ verdict: { node } }) => node && identityOf(node)));
  const outIds = new Set(judgedNow.flatMap(({ verdict }) => (OUT.includes(verdict.reason) ? verdict.instanceId : [])));
  const remains = (node: Node): boolean =>
    placed.has(identityOf(node)) || (node.instanceId !== undefined && !outIds.has(node.instanceId));
  const groups: Group[] = resolutions.map(({ group }) => ({ ...group, nodes: group.nodes.filter(remains) }));
  const slots: Slot[] = [...sources];
  const judged = new Set(old.length > 0 ? verdicts.map(({ verdict }) => verdict.instanceId) : []);
  const mainIndex = main ? resolutions.indexOf(main) : -1;
  for (const { group, verdicts: own } of old) {
    const { priority } = group.handover ?? {};
    // Until the main source has a node, outgoing ones take its place in the document, as format 1 has it.
    const standsIn = priority === undefined && groups[mainIndex]?.nodes.length === 0;
    const index = standsIn ? mainIndex : groups.length;
    const shown = own.filter(({ node, instanceId }) => node || !judged.has(instanceId));
    verdicts.push(...shown.map((verdict) => ({ source: group.nodes.length > 0 ? index : 0, verdict })));
    if (group.nodes.length === 0) continue;
    const top = main?.source ?? { priority: 0, share: undefined };
    groups[index] = group;
    slots[index] = priority === undefined ? top : { priority: Math.min(priority, top.priority - 1), share: undefined };
  }

  return {
    resolutions,
    groups,
    released: (ruling.handsOver || wanted.length >= ruling.floor ? leaving : []).map(({ group }) => ({
      ...group,
      nodes: group.nodes.filter((node) => !taken.has(addressOf(node)) && !stayingIds.has(node.instanceId)),
    })),
    verdicts,
    nodes: place(verdicts, slots, sources),
    floor: ruling.floor,
    waiting: ruling.waiting,
    health: watched.health,
    replaces: leaving.length > 0,
    needs: [
      ...watched.needs,
      ...resolutions.flatMap(({ needs }) => needs),
      ...(ruling.handsOver ? leaving.flatMap(({ needs }) => needs) : []),
      ...ruling.needs,
    ],
  };
}
