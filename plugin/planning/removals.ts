/**
 * Asks the budget about the three kinds of removal that we cause ourselves: edits, evacuations and drains (G12).
 * They differ in which nodes count, and in how long they will wait.
 */
import { WAITING_MS } from '../model/delays.js';
import type { Need } from '../model/evidence.js';
import type { Source } from '../model/selector.js';
import { DRAINED, evacuatedZoneOf, hasDrainHook, isDraining, RETIRED } from './admission.js';
import { type Budget, budgetOf, type Capacity, neededOf } from './budget.js';
import type { Fleet } from './fleets.js';
import { isEstablished } from './handover.js';
import { type Health, healthOf } from './health.js';
import { type Context, type Group, identityOf, lastCheck, type Node, out, type Verdict } from './model.js';

export interface RemovalInput {
  readonly earlier: readonly Group[];
  readonly fleets: readonly Fleet[];
  /** The nodes that an edit takes out. */
  readonly outgoing: readonly Group[];
  readonly health: Health;
}

export interface Decision {
  /** How many healthy nodes `min_ready` asks for now. */
  readonly floor: number;
  /** This is set while the outgoing nodes stay. They wait for `floor` successors, out of `size` that there can be. */
  readonly handover: { readonly floor: number; readonly size: number } | undefined;
  /** The verdicts on evacuated and draining nodes, by identity. A verdict can be to keep the node. */
  readonly verdicts: ReadonlyMap<string, Verdict>;
  readonly needs: readonly Need[];
}

/** What the three decisions share. */
interface Scene extends RemovalInput {
  readonly context: Context;
  /** The fleets of the sources whose share is not 0. */
  readonly live: readonly Fleet[];
  /** The live fleets of the highest priority that has instances. */
  readonly top: readonly Fleet[];
  readonly needs: Need[];
  readonly verdicts: Map<string, Verdict>;
  isHealthy(node: Node): boolean;
}

export function decideRemovals(input: RemovalInput, context: Context): Decision {
  const { earlier, fleets, outgoing, health } = input;
  const live = fleets.filter(({ resolution }) => resolution.source.share !== 0);
  const hasInstances = (fleet: Fleet): boolean => fleet.size + fleet.nodes.length > 0 || isUnlisted(fleet, earlier);
  const { priority } = live.find(hasInstances)?.resolution.source ?? {};
  const top = live.filter(({ resolution }) => resolution.source.priority === priority);
  // An outlier that is being tried again will most likely be demoted within seconds, so it does not count as healthy.
  const isOut = (node: Node): boolean => isDemoted(node, context) || !!context.traffic?.onTrial.has(identityOf(node));
  const isHealthy = (node: Node): boolean => healthOf(node, health) === 'healthy' && !isOut(node);
  const scene: Scene = { context, live, top, needs: [], verdicts: new Map(), isHealthy, ...input };

  // A demoted node takes no traffic, so it may leave without asking the budget.
  const handover = nodesOf(outgoing).some((node) => !isDemoted(node, context)) ? decideEdit(scene) : undefined;
  const staying = handover ? outgoing : [];
  if (context.evacuations.size > 0) decideEvacuation(scene, staying);
  const isWaiting = context.retirements.size + context.flags.drained.size > 0 && decideDrains(scene, staying);
  const { needs, verdicts } = scene;
  if (handover || isWaiting) {
    const at = lastCheck(context);
    needs.push(...live.map((fleet) => need('listing', fleet, at)), { kind: 'wake', at: at + WAITING_MS });
  }
  const capacity = { size: sizeOf(top), healthy: 0, replaced: replacedBy(staying) };
  return { floor: budgetOf('evacuation', capacity, context.declaration.minReady).floor, handover, verdicts, needs };
}

/** The indexes of the sources that are meant to carry most of the traffic. Sources without a share count as one. */
export function mainSources(sources: readonly Source[]): ReadonlySet<number> {
  const live = sources.filter(({ share }) => share !== 0);
  const tier = live.filter(({ priority }) => priority === live[0]?.priority);
  const rest = tier.reduce((left, { share = 0 }) => left - share, 100);
  const largest = tier.toSorted((a, b) => (b.share ?? rest) - (a.share ?? rest))[0];
  return new Set(tier.filter(({ share }) => share === largest?.share).map((source) => sources.indexOf(source)));
}

/** An edit has no time limit. If its successors never meet the floor, it waits until an operator approves it. */
function decideEdit(scene: Scene): Decision['handover'] {
  const { context, earlier, live, top, outgoing, health, isHealthy } = scene;
  const { declaration, declaredAt, isHandingOver } = context;
  const hasPercent = (declaration.minReady?.percent ?? 0) > 0;
  // An edit moves no traffic from a good zone into an evacuated one.
  const leavesGoodZone = nodesOf(outgoing).some(
    (node) => !evacuatedZoneOf(node, context) && healthOf(node, health) !== 'unhealthy',
  );
  const succeeds = (node: Node): boolean =>
    isHealthy(node) && !isDraining(node, context) && !(leavesGoodZone && evacuatedZoneOf(node, context));
  // A source that cannot be listed for now is not empty (G5). Nor is one whose instances have all been stopped or
  // terminated, which is what a group does with a release that fails at boot.
  const mayHaveAny = top.some((fleet) => isUnlisted(fleet, earlier)) || live.some(({ lost }) => lost > 0);
  const size = Math.max(sizeOf(top), Number(mayHaveAny));
  const capacity = { size, healthy: nodesOf(top).filter(succeeds).length, replaced: replacedBy(outgoing) };
  const { floor, budget } = budgetOf('edit', capacity, declaration.minReady);

  // A percent needs the size, and a listing from before the edit may lack the fleet that came with it.
  const isUncounted = (fleet: Fleet): boolean => {
    const { listing, failure, attemptedAt = Infinity } = fleet.resolution.state;
    if (listing === undefined)
      return hasPercent || (isHandingOver && !declaration.minReady && isUnlisted(fleet, earlier));
    if (listing.startedAt >= declaredAt) return false;
    scene.needs.push(need('listing', fleet, declaredAt));
    return hasPercent || !(failure && attemptedAt >= declaredAt);
  };
  const isUnknown = live.filter(isUncounted).length > 0 || live.some(({ resolution }) => resolution.undecided);
  return isUnknown || budget < 0 || lacksMain(scene, succeeds) ? { floor, size } : undefined;
}

/** An evacuation takes all of its nodes or none, and waits for as long as it lasts. */
function decideEvacuation(scene: Scene, outgoing: readonly Group[]): void {
  const { context, fleets, live, top, verdicts, isHealthy } = scene;
  const { minReady } = context.declaration;
  const stays = (node: Node): boolean => !evacuatedZoneOf(node, context) && !isDraining(node, context);
  const leading = nodesOf(outgoing.filter(({ handover }) => handover?.priority === undefined));
  const elsewhere = [...nodesOf(top), ...leading].filter(stays);
  const lacks = (size: number, counts: (node: Node) => boolean): boolean =>
    budgetOf('evacuation', { size, healthy: elsewhere.filter(counts).length }, minReady).budget < 0 ||
    (!leading.some(counts) && lacksMain(scene, counts));
  // Nodes that have left come back only if too few others exist, so that a change of health does not bring them back.
  const needsAll = lacks(0, stays);
  const needsServing = lacks(Math.max(sizeOf(top), leading.length), (node) => stays(node) && isHealthy(node));
  const isUncounted = (minReady?.percent ?? 0) > 0 && live.some(({ resolution }) => !resolution.state.listing);
  for (const node of [...nodesOf(fleets), ...nodesOf(outgoing)]) {
    const zone = evacuatedZoneOf(node, context);
    if (zone === undefined) continue;
    // An evacuation can begin while AWS is down. But nodes that the floor has kept stay until the size is known again.
    const isNeeded = needsServing || (isUncounted && context.evacuated.has(zone));
    const keeps = needsAll || (isNeeded && context.serving.has(identityOf(node)) && !isDemoted(node, context));
    const why = `its zone ${zone} is evacuated`;
    verdicts.set(
      identityOf(node),
      keeps ? kept(node, `${why}, but the floor needs it`) : out(node.instanceId, 'Evacuated', why),
    );
  }
}

/**
 * Decides which draining nodes go on serving, and returns whether any does. The instance's record ends a hook's wait at
 * `max_wait`. An operator's drain has no time limit.
 */
function decideDrains(scene: Scene, outgoing: readonly Group[]): boolean {
  const { context, fleets, top, verdicts, isHealthy } = scene;
  const { retirements, declaration } = context;
  const remains = (node: Node): boolean => verdicts.get(identityOf(node))?.reason !== 'Evacuated';
  const all = [...nodesOf(fleets), ...nodesOf(outgoing)].filter(remains);
  const retirementOf = (node: Node) => retirements.get(identityOf(node));
  const needed = new Set<Node>();
  const ask = (
    own: readonly Node[],
    others: readonly Node[],
    of: Omit<Capacity, 'healthy'>,
    minReady = declaration.minReady,
  ) => {
    const goes = (node: Node): boolean => isDraining(node, context) && !needed.has(node);
    const healthy = [...own, ...others].filter((node) => remains(node) && !goes(node) && isHealthy(node)).length;
    const budget: Budget = budgetOf('drain', { ...of, healthy }, minReady);
    // Those that have waited longest go first.
    const draining = own
      .filter((node) => remains(node) && goes(node) && !isDemoted(node, context))
      .sort((a, b) => (retirementOf(b)?.servesUntil ?? 0) - (retirementOf(a)?.servesUntil ?? 0));
    for (const node of neededOf(draining, budget, isHealthy)) needed.add(node);
  };
  const draining = all.filter((node) => isDraining(node, context));
  if (draining.length === 0) return false;

  // Each source asks for itself, so that a canary or a fallback never stands in for the main fleet.
  for (const fleet of fleets) ask(fleet.nodes, [], fleet);
  // The old nodes of a hand-over have their successors in the other sources.
  const old = nodesOf(outgoing);
  ask(old, nodesOf(top), { size: Math.max(sizeOf(top), replacedBy(outgoing), old.length) });
  // The upstream as a whole keeps one node while any source has an instance on its way.
  const whole = { size: sizeOf(fleets), returns: fleets.some(({ returns }) => returns) };
  ask(all, [], whole, { count: 1, percent: 0 });

  for (const node of draining) {
    const cause = hasDrainHook(node, context) ? retirementOf(node)?.cause : undefined;
    const why = cause ? RETIRED[cause] : DRAINED;
    const verdict = needed.has(node) ? kept(node, `${why}, but it serves until a successor can`) : undefined;
    verdicts.set(identityOf(node), verdict ?? out(node.instanceId, cause ? 'Retired' : 'Ejected', why));
  }
  if (needed.size === 0) return false;
  // Only a read from after the event tells a scale-in from a replacement.
  const heardAt = draining.reduce((last, node) => Math.max(last, retirementOf(node)?.heardAt ?? 0), 0);
  scene.needs.push(...fleets.map((fleet) => need('groups', fleet, heardAt)));
  return true;
}

/**
 * A canary can meet a floor, but it must not take the traffic of a main source that has instances and no node to serve.
 */
function lacksMain({ fleets, context }: Scene, counts: (node: Node) => boolean): boolean {
  const main = [...mainSources(context.declaration.sources)].flatMap((index) => fleets[index] ?? []);
  const nodes = nodesOf(main);
  return (sizeOf(main) > 0 || nodes.some((node) => !isDraining(node, context))) && !nodes.some(counts);
}

/** The source has no good listing now, but it has been listed before or has not been edited. */
function isUnlisted({ resolution }: Fleet, earlier: readonly Group[]): boolean {
  const { listing, failure } = resolution.state;
  return (listing === undefined || failure !== undefined) && isEstablished(resolution, earlier);
}

function isDemoted(node: Node, { demoted }: Context): boolean {
  return demoted.has(identityOf(node));
}

function replacedBy(outgoing: readonly Group[]): number {
  return Math.max(0, ...outgoing.map(({ peak, handover }) => (handover?.priority === undefined ? peak : 0)));
}

function sizeOf(fleets: readonly Fleet[]): number {
  return fleets.reduce((total, { size }) => total + size, 0);
}

function nodesOf(owners: readonly { readonly nodes: readonly Node[] }[]): Node[] {
  return owners.flatMap(({ nodes }) => nodes);
}

function need(kind: 'listing' | 'groups', { resolution: { source } }: Fleet, at: number): Need {
  return { kind, source, at };
}

function kept(node: Node, message: string): Verdict {
  return { instanceId: node.instanceId, reason: 'Kept', message, node };
}
