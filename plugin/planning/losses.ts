/**
 * What becomes of the nodes that a listing has lost. Each is looked up by id before it leaves, so dead nodes go at once
 * and a wrong listing removes nothing (G6).
 */
import { disproofOf, endpointOf, hasTagsOf } from '../declarations/candidate.js';
import { MISSING_MS } from '../model/delays.js';
import type { Listing, Need } from '../model/evidence.js';
import { liftTagFilters } from '../model/filters.js';
import type { Source } from '../model/selector.js';
import { barred, carry } from './admission.js';
import { type Context, type Group, out, type Verdict } from './model.js';

export interface Review {
  readonly verdicts: readonly Verdict[];
  readonly missing: ReadonlyMap<string, number>;
  readonly needs: readonly Need[];
}

export function isOverdue(listing: Listing, since: number): boolean {
  return listing.startedAt >= since + MISSING_MS;
}

/** `judged` are the verdicts on the listing's instances. The result adds a verdict for each node that it has lost. */
export function reviewLosses(
  before: Group,
  listing: Listing,
  judged: readonly Verdict[],
  source: Source,
  context: Context,
): Review {
  const verdicts = new Map(judged.map((verdict) => [verdict.instanceId, verdict]));
  // Someone else's nodes, and those that we were told to remove, say nothing about the listing.
  const counted = before.nodes.filter(
    ({ instanceId: id, instance }) => id && !barred(id, instance?.launchedAt, source, context),
  );
  const lost = counted.filter(({ instanceId }) => verdicts.get(instanceId)?.node === undefined);
  const isSevere = lost.length * 2 >= counted.length;
  const missing = new Map<string, number>();
  const needs: Need[] = [];

  for (const node of lost) {
    const { instanceId = '' } = node;
    const listed = verdicts.get(instanceId);
    if (listed && !listed.doubtful) continue;
    const gone = listed ?? out(instanceId, 'NotListed', 'is no longer listed');
    const lookup = context.evidence.lookups.get(instanceId);
    const found = lookup?.instance;
    const disproof = found && disproofOf(found, source);
    const matches = found && hasTagsOf(found, source) && !('reason' in endpointOf(found, source, context.declaration));
    // While the lookup shows that the instance still matches, the listing is wrong, and the wait does not begin.
    const isVouched = matches && gone.reason !== 'NotInService' && liftTagFilters(source).filters.length === 0;
    const since = isVouched ? context.now : (before.missing.get(instanceId) ?? context.now);
    // A lookup that agrees with the listing settles a small loss. When half the nodes go at once, both may be wrong.
    const isSettled = lookup && !matches && !isSevere;
    const stays = isSettled || isOverdue(listing, since) ? gone : carry(node, before.hashes, source, context);
    const verdict = disproof ? out(instanceId, disproof.reason, disproof.message) : stays;
    if (verdict.node === undefined) {
      verdicts.set(instanceId, verdict);
      continue;
    }
    const message = `${gone.message}, but no lookup has confirmed that it is gone`;
    verdicts.set(instanceId, { ...verdict, reason: 'Held', message, needs: listed?.needs });
    missing.set(instanceId, since);
    needs.push({ kind: 'lookup', scope: source, instanceId, at: listing.startedAt });
  }
  const endsAt = [...missing.values()].reduce((first, since) => Math.min(first, since + MISSING_MS), Infinity);
  if (missing.size > 0)
    needs.push({ kind: 'listing', source, at: Math.min(endsAt, listing.startedAt + MISSING_MS / 3) });
  return { verdicts: [...verdicts.values()], missing, needs };
}

/** An operator's approval removes the missing nodes, and the old nodes of a hand-over. */
export function approved(groups: readonly Group[]): Group[] {
  return groups.flatMap((group) => {
    const nodes = group.nodes.filter(({ instanceId = '' }) => !group.missing.has(instanceId));
    return group.handover ? [] : { ...group, nodes, missing: new Map() };
  });
}
