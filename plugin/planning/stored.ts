/** Documents made from the stored one: for when the declaration cannot be followed, or its document is refused. */
import type { JsonObject } from '../../admin-client/wire.js';
import type { Reason } from '../model/reasons.js';
import { retirementOf } from './admission.js';
import { amend, type Document, groupsOf, type Placed, readDocument } from './document.js';
import { isLeaving, mainSources } from './floor.js';
import { type Health, standingOf } from './health.js';
import * as labels from './labels.js';
import { addressOf, type Facts, type Flags, type Group, identityOf } from './model.js';

/** The stored document, but for what an operator has ordered and, unless it is frozen, what AWS is taking away. */
export function leaveAsStored(
  stored: Document | undefined,
  facts: Facts,
  reason: Reason,
  isGone: (node: Placed) => boolean = () => false,
): Document | undefined {
  const { owner, flags, evidence, evacuations } = facts;
  if (stored === undefined || labels.ownership(stored.labels, owner) !== 'ours') return stored;
  // Without a declaration no successor can come, so a drain has nothing to wait for.
  const mayHold = facts.choice.declaration !== undefined;
  const retired = new Map(
    stored.nodes.flatMap((node) => {
      const id = identityOf(node);
      const retirement = flags.frozen ? undefined : retirementOf(id, evidence.lookups.get(id)?.instance, facts);
      const stays = retirement?.recalled || (retirement?.hold && mayHold);
      return retirement && (!stays || isGone(node)) ? [[id, retirement]] : [];
    }),
  );
  return amend(
    stored,
    { ...labels.withOrders(stored.labels, flags, evacuations, reason), ...labels.retirementLabels(retired) },
    (node) => !flags.ejected.has(identityOf(node)) && !retired.has(identityOf(node)) && !isGone(node),
  );
}

/**
 * What to try while `desired` is refused, best first: its nodes under the stored fields, for a field that the gateway
 * does not take; then only its removals, for a document that has grown too large.
 */
export function fallbacksOf(
  stored: Document | undefined,
  plan: { desired: Document | undefined; built: boolean; floor: number; health: Health; groups?: readonly Group[] },
  facts: Facts,
): Document[] {
  const { desired } = plan;
  const { declaration } = facts.choice;
  if (!stored || labels.ownership(stored.labels, facts.owner) !== 'ours') return [];
  if (!plan.built || !desired || !declaration) return [leaveAsStored(stored, facts, 'WriteRefused') ?? stored];
  // A new port may well need the new scheme.
  const needsFields =
    schemeOf(stored.body) !== schemeOf(desired.body) &&
    groupsOf(stored).some(({ hashes }) => hashes?.port !== declaration.portHash);
  const ourLabels = Object.entries(desired.labels).filter(([key]) => labels.isOurs(key));
  const following = readDocument({
    ...stored.body,
    labels: { ...labels.withoutOurs(stored.labels), ...Object.fromEntries(ourLabels) },
    nodes: desired.body.nodes,
  });

  // No successor can be written. So what an edit takes out stays, and so does what is leaving if the floor needs it.
  const outgoing = new Set(plan.groups?.flatMap(({ handover, nodes }) => (handover ? nodes.map(identityOf) : [])));
  const wanted = new Set(desired.nodes.map(identityOf));
  const healthy = new Set(stored.nodes.filter((node) => standingOf(node, plan.health) === 'healthy').map(identityOf));
  const carries = (node: Placed): boolean => healthy.has(identityOf(node));
  const main = mainSources(declaration.sources);
  const ofMain = desired.nodes.filter(({ source }) => main.has(source));
  const isShort = desired.nodes.filter(carries).length < plan.floor || (ofMain.length > 0 && !ofMain.some(carries));
  const isGone = (node: Placed): boolean =>
    !wanted.has(identityOf(node)) && !outgoing.has(identityOf(node)) && !(isShort && isLeaving(node, facts));
  const empties = wanted.size > 0 && stored.nodes.every(isGone);
  const shrunk = leaveAsStored(stored, facts, 'WriteRefused', empties ? undefined : isGone);
  return [needsFields ? undefined : following, shrunk].filter((document) => document !== undefined);
}

export function schemeOf({ scheme = 'http' }: JsonObject): unknown {
  return scheme;
}

/** What is left once nothing declares it: the same upstream without our labels if we adopted it, or else nothing. */
export function remainsOf(stored: Document | undefined, { adopted }: Flags): Document | undefined {
  return stored && adopted ? amend(stored, labels.withoutOurs(stored.labels)) : undefined;
}

/** Whether the write would add nodes to those that serve, and do nothing that an operator or the traffic waits for. */
export function onlyAdds(stored: Document, desired: Document): boolean {
  if (stored.nodes.length === 0 || desired.nodes.length <= stored.nodes.length) return false;
  const addresses = new Set(desired.nodes.map(addressOf));
  return (
    labels.sameSignificance(stored.labels, desired.labels) &&
    stored.nodes.every((node) => addresses.has(addressOf(node)))
  );
}
