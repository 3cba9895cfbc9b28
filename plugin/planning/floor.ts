/**
 * G12. Three removals are of our own making, since the node runs and could serve on: by an edit, by an evacuation and by
 * a drain. Each goes ahead only if the nodes that remain meet the floor. They differ in what is worth waiting for.
 */
import type { Need } from '../model/evidence.js';
import type { Source } from '../model/selector.js';
import { RETIRED, retirementOf } from './admission.js';
import { isEstablished } from './handover.js';
import { type Health, standingOf } from './health.js';
import { type Context, type Group, identityOf, type Node, type Orders, out, type Verdict } from './model.js';
import type { SourceVerdict } from './placement.js';
import type { Resolution } from './source.js';

/** While something waits for a successor, its sources are listed this often. */
const LISTING_MS = 10_000;

export interface FloorInput {
  readonly earlier: readonly Group[];
  readonly resolutions: readonly Resolution[];
  /** By the declaration as it now stands, with each node once. */
  readonly verdicts: readonly SourceVerdict[];
  /** Those that an edit takes out. */
  readonly outgoing: readonly Node[];
  readonly health: Health;
}

export interface Ruling {
  readonly floor: number;
  /** Instances on their way. */
  readonly waiting: number;
  /** The outgoing nodes stay. */
  readonly handsOver: boolean;
  /** By identity, the verdicts on evacuated and draining nodes, which may be to keep them. */
  readonly verdicts: ReadonlyMap<string, Verdict>;
  readonly needs: readonly Need[];
}

/** By index, the sources that are meant to carry most of the traffic. Those without a share are one pool. */
export function mainSources(sources: readonly Source[]): ReadonlySet<number> {
  const live = sources.filter(({ share }) => share !== 0);
  const tier = live.filter(({ priority }) => priority === live[0]?.priority);
  const rest = tier.reduce((left, { share = 0 }) => left - share, 100);
  const largest = tier.toSorted((a, b) => (b.share ?? rest) - (a.share ?? rest))[0];
  return new Set(tier.filter(({ share }) => share === largest?.share).map((source) => sources.indexOf(source)));
}

export function evacuatedZoneOf(
  { zone, zoneId }: Node,
  { evacuations }: Pick<Context, 'evacuations'>,
): string | undefined {
  return evacuations.size === 0 ? undefined : [zone, zoneId].find((each) => each && evacuations.has(each));
}

/** It is draining or evacuated, and goes only if the floor can do without it. */
export function isLeaving(node: Node, orders: Orders): boolean {
  return (orders.retirements.get(identityOf(node))?.hold ?? evacuatedZoneOf(node, orders)) !== undefined;
}

export function applyFloor(input: FloorInput, context: Context): Ruling {
  const { earlier, resolutions, verdicts, outgoing, health } = input;
  const { declaration, declaredAt, now, serving } = context;
  const { count = 1, percent = 0 } = declaration.minReady ?? {};
  const holdOf = ({ instanceId = '', instance }: Node) => retirementOf(instanceId, instance, context)?.hold;
  const isEvacuated = (node: Node): boolean => evacuatedZoneOf(node, context) !== undefined;
  const isServing = (node: Node): boolean => serving.has(identityOf(node));
  const isHealthy = (node: Node): boolean => standingOf(node, health) === 'healthy';

  const wanted = verdicts.flatMap(({ verdict }) => verdict.node ?? []);
  const coming = new Set(verdicts.flatMap(({ verdict }) => (verdict.waiting ? verdict.instanceId : [])));
  if (coming.size > 0) for (const { instanceId } of wanted) coming.delete(instanceId);
  const selected = wanted.filter((node) => !isEvacuated(node) || isServing(node)).length + coming.size;
  const floor = Math.max(1, count, Math.ceil((percent * selected) / 100));

  // A canary or a fallback can meet a floor, but is not meant to take the traffic of a source that is on its way.
  const main = mainSources(declaration.sources);
  const ofMain = verdicts.flatMap(({ source, verdict }) => (main.has(source) ? verdict : []));
  const lacking = (nodes: readonly Node[]): number => {
    const healthy = new Set(nodes.filter(isHealthy));
    const awaitsMain =
      ofMain.some(({ waiting }) => waiting) &&
      !ofMain.some(({ node }) => node && healthy.has(node)) &&
      !outgoing.some((node) => healthy.has(node));
    return Math.max(floor - healthy.size, Number(awaitsMain));
  };
  const live = resolutions.filter(({ source }) => source.share !== 0);
  // Without a listing, a percent is of an unknown number.
  const isUncounted = percent > 0 && live.some(({ state }) => !state.listing);
  const rulings = new Map<string, Verdict>();
  const needs: Need[] = [];
  const listAt = (at: number): number =>
    needs.push(...live.map(({ source }): Need => ({ kind: 'listing', source, at })));
  const rule = (node: Node, leaves: boolean, reason: 'Evacuated' | 'Retired', why: string, but: string): void => {
    const kept = { instanceId: node.instanceId, reason: 'Kept', message: `${why}, but ${but}`, node } as const;
    rulings.set(identityOf(node), leaves ? out(node.instanceId, reason, why) : kept);
  };

  // An edit waits for instances that are on their way or may recover, and for a source that cannot be listed for now.
  // It moves no traffic into an evacuated zone.
  const leavesGoodZone = outgoing.some((node) => !isEvacuated(node) && standingOf(node, health) !== 'unhealthy');
  const succeeds = (node: Node): boolean => !holdOf(node) && !(leavesGoodZone && isEvacuated(node));
  const successors = outgoing.length > 0 ? wanted.filter(succeeds) : [];
  // A listing from before the edit, such as another upstream's, may lack a fleet that came with it.
  const predatesEdit = live.some(({ state }) => state.listing && state.listing.startedAt < declaredAt);
  const mayGrow = (): boolean =>
    coming.size > 0 ||
    !successors.every(isHealthy) ||
    predatesEdit ||
    live.some((each) => (each.state.failure || !each.state.listing) && isEstablished(each, earlier));
  const handsOver =
    outgoing.length > 0 &&
    (live.some(({ undecided }) => undecided) ||
      isUncounted ||
      (percent > 0 && predatesEdit) ||
      (lacking(successors) > 0 && (declaration.minReady !== undefined || mayGrow())));
  if (handsOver && predatesEdit) listAt(declaredAt);
  let nodes = handsOver ? [...wanted, ...outgoing] : wanted;

  // An evacuation waits for ever. What has left comes back only for want of nodes, so that health causes no write.
  const evacuated = nodes.filter(isEvacuated);
  if (evacuated.length > 0) {
    const elsewhere = nodes.filter((node) => !isEvacuated(node) && !holdOf(node));
    const [needsAll, needsServing] = [
      elsewhere.length < Math.max(1, count),
      elsewhere.filter(isHealthy).length < floor,
    ];
    for (const node of evacuated) {
      const zone = evacuatedZoneOf(node, context) ?? '';
      // An evacuation needs no AWS to begin, but what the floor has kept once stays until it can be counted again.
      const isNeeded = needsAll || (isServing(node) && (needsServing || (isUncounted && context.evacuated.has(zone))));
      rule(node, !isNeeded, 'Evacuated', `its zone ${zone} is evacuated`, 'the floor needs it');
    }
    nodes = nodes.filter((node) => !isEvacuated(node) || rulings.get(identityOf(node))?.node);
  }

  // A drain waits for instances that are on their way, and for a listing new enough to show one.
  const draining = context.retirements.size > 0 ? nodes.filter(holdOf) : [];
  if (draining.length > 0) {
    const others = nodes.filter((node) => !holdOf(node));
    const holds = draining.flatMap((node) => holdOf(node) ?? []);
    const knownAt = Math.max(...holds.map((hold) => hold.knownAt));
    const expects =
      coming.size > 0 ||
      others.some((node) => standingOf(node, health) === 'unknown') ||
      live.some(({ group }) => group.listedAt < knownAt);
    // A sick node helps no one, unless all seem sick: then it may be we who are cut off.
    const isUseful = (node: Node): boolean => standingOf(node, health) !== 'unhealthy' || !nodes.some(isHealthy);
    const kept = new Set(expects ? draining.filter(isUseful).slice(0, lacking(others)) : []);
    for (const node of draining) {
      const why = RETIRED[context.retirements.get(identityOf(node))?.cause ?? 'terminate'];
      rule(node, !kept.has(node), 'Retired', why, 'it serves until a successor can');
    }
    if (kept.size > 0 && knownAt < Infinity) listAt(knownAt);
    if (kept.size === 0 && !handsOver) return { floor, waiting: coming.size, handsOver, verdicts: rulings, needs };
  }
  if (handsOver || draining.length > 0) {
    listAt(now - (now % LISTING_MS));
    needs.push({ kind: 'wake', at: now - (now % LISTING_MS) + LISTING_MS });
  }
  return { floor, waiting: coming.size, handsOver, verdicts: rulings, needs };
}
