/** Makes documents from the stored one, for when the declaration cannot be followed or the gateway refuses a write. */
import type { JsonObject } from '../../admin-client/wire.js';
import type { Reason } from '../model/reasons.js';
import { isDraining, isLeaving, retirementOf } from './admission.js';
import { budgetOf, neededOf } from './budget.js';
import { amend, type Document, demotedOf, groupsOf, type Placed, readDocument } from './document.js';
import { type Health, healthOf } from './health.js';
import * as labels from './labels.js';
import { addressOf, type Facts, type Flags, type Group, identityOf, type Node } from './model.js';

/**
 * The stored document, less the nodes that an operator has ejected and, unless it is frozen, those that AWS is taking.
 * A draining node stays unless `isGone` says otherwise.
 */
export function leaveAsStored(
  stored: Document | undefined,
  facts: Facts,
  reason: Reason,
  isGone: (node: Placed) => boolean = () => false,
): Document | undefined {
  const { owner, flags, evidence, evacuations } = facts;
  if (stored === undefined || labels.ownership(stored.labels, owner) !== 'ours') return stored;
  const retired = new Map(
    stored.nodes.flatMap((node) => {
      const id = identityOf(node);
      const retirement = flags.frozen
        ? undefined
        : retirementOf(id, evidence.lookups.get(id)?.instance?.launchedAt, facts);
      const stays = retirement?.isDoubted || retirement?.servesUntil !== undefined;
      return retirement && (!stays || isGone(node)) ? [[id, retirement]] : [];
    }),
  );
  // The sizes are recorded so that the floor does not sink as nodes leave.
  const peaks = retired.size > 0 ? groupsOf(stored).map(({ peak }, index) => labels.peakLabel(peak, index)) : [];
  return amend(
    stored,
    Object.assign(
      labels.withOrders(stored.labels, flags, evacuations, reason),
      labels.retirementLabels(retired),
      ...peaks,
    ),
    (node) => !isEjected(node, flags) && !retired.has(identityOf(node)) && !isGone(node),
  );
}

/** Tells which of the stored nodes can go while no successor can be written. Each source keeps its own floor. */
export function spareOf(
  stored: Document | undefined,
  goes: (node: Node) => boolean,
  facts: Facts,
  health: Health = new Map(),
): (node: Node) => boolean {
  const minReady = facts.choice.declaration
    ? facts.choice.declaration.minReady
    : labels.readMinReady(stored?.labels ?? {});
  const isHealthy = (node: Node): boolean => healthOf(node, health) === 'healthy';
  const demoted = demotedOf(stored?.nodes ?? []);
  const isBarred = (node: Node): boolean =>
    demoted.has(identityOf(node)) ||
    isEjected(node, facts.flags) ||
    (facts.retirements.get(identityOf(node))?.isDoubted === false && !isDraining(node, facts));
  const needed = (stored ? groupsOf(stored) : []).flatMap(({ nodes, peak }) => {
    const present = nodes.filter((node) => !isBarred(node));
    const healthy = present.filter((node) => !goes(node) && isHealthy(node)).length;
    const budget = budgetOf('drain', { size: peak, healthy }, minReady);
    return neededOf(
      present.filter((node) => goes(node) && isLeaving(node, facts)),
      budget,
      isHealthy,
    );
  });
  return (node) => goes(node) && !needed.includes(node);
}

/**
 * The documents to try while the gateway refuses the desired one, best first. In case it refuses a field, the first has
 * the desired nodes with the stored fields. In case the document is too large, the second only removes nodes.
 */
export function fallbacksOf(
  stored: Document | undefined,
  plan: { desired: Document | undefined; built: boolean; health: Health; groups?: readonly Group[] },
  facts: Facts,
): Document[] {
  const { desired } = plan;
  const { declaration } = facts.choice;
  if (!stored || labels.ownership(stored.labels, facts.owner) !== 'ours') return [];
  if (!plan.built || !desired || !declaration) return [leaveAsStored(stored, facts, 'WriteRefused') ?? stored];
  // A new port may well need the new scheme.
  const needsFields =
    schemeOf(stored.body) !== schemeOf(desired.body) &&
    groupsOf(stored).some(({ hashes }) => !declaration.sources.some(({ portHash }) => portHash === hashes?.port));
  const ourLabels = Object.entries(desired.labels).filter(([key]) => labels.isOurs(key));
  const following = readDocument({
    ...stored.body,
    labels: { ...labels.withoutOurs(stored.labels), ...Object.fromEntries(ourLabels) },
    nodes: desired.body.nodes,
  });

  // No successor can be written. So the old nodes of an edit stay, and so do the leaving nodes that the floor needs.
  const outgoing = new Set(plan.groups?.flatMap(({ handover, nodes }) => (handover ? nodes.map(identityOf) : [])));
  const [has, wanted] = [new Set(stored.nodes.map(identityOf)), new Set(desired.nodes.map(identityOf))];
  const goes = (node: Node): boolean => !wanted.has(identityOf(node)) && !outgoing.has(identityOf(node));
  const isGone = [...wanted].every((id) => has.has(id)) ? goes : spareOf(stored, goes, facts, plan.health);
  const empties = wanted.size > 0 && stored.nodes.every(isGone);
  const shrunk = leaveAsStored(stored, facts, 'WriteRefused', empties ? undefined : isGone);
  return [needsFields ? undefined : following, shrunk].filter((document) => document !== undefined);
}

function isEjected(node: Node, { ejected, drained }: Flags): boolean {
  return ejected.has(identityOf(node)) && !drained.has(identityOf(node));
}

export function schemeOf({ scheme = 'http' }: JsonObject): unknown {
  return scheme;
}

/** Once nothing declares an upstream, it is deleted. If we had adopted it, it only loses our labels. */
export function remainsOf(stored: Document | undefined, { adopted }: Flags): Document | undefined {
  return stored && adopted ? amend(stored, labels.withoutOurs(stored.labels)) : undefined;
}

/**
 * Classifies a write, which decides how soon it goes out. It is urgent if it does more than add nodes or end demotions,
 * since requests or an operator are then waiting for it. It is a reshuffle if it only changes which nodes are demoted.
 */
export function natureOf(stored: Document, desired: Document): { isUrgent: boolean; isReshuffle: boolean } {
  const addresses = new Set(desired.nodes.map(addressOf));
  const keepsAll =
    stored.nodes.length > 0 &&
    labels.sameSignificance(stored.labels, desired.labels) &&
    stored.nodes.every((node) => addresses.has(addressOf(node)));
  const [was, is] = [demotedOf(stored.nodes), demotedOf(desired.nodes)];
  const demotes = [...is.keys()].some((id) => !was.has(id));
  const [adds, returns] = [desired.nodes.length > stored.nodes.length, [...was.keys()].some((id) => !is.has(id))];
  return {
    isUrgent: !keepsAll || demotes || !(adds || returns),
    isReshuffle: keepsAll && !adds && (demotes || returns),
  };
}
