/** G6: what becomes of the nodes that a listing no longer admits. Dead ones leave; a bad listing empties nothing. */

import type { Instance } from '../model/cloud.js';
import type { Listing, Need } from '../model/evidence.js';
import { liftTagFilters } from '../model/filters.js';
import type { Source } from '../model/selector.js';
import { describeCondition, meets, meetsAll } from '../model/selector.js';
import { barred, carry, unfit } from './admission.js';
import { type Context, type Group, out, type Verdict } from './model.js';

export const HOLD_MS = 90_000;
const RELIST_MS = 30_000;

export interface Review {
  readonly verdicts: readonly Verdict[];
  readonly holds: ReadonlyMap<string, number>;
  readonly needs: readonly Need[];
}

export function endsHold(listing: Listing, since: number): boolean {
  return listing.startedAt >= since + HOLD_MS;
}

/** `judged` are the verdicts on the listing's instances. The result has one for each lost node too. */
export function reviewLosses(
  before: Group,
  listing: Listing,
  judged: readonly Verdict[],
  source: Source,
  context: Context,
): Review {
  const verdicts = new Map(judged.map((verdict) => [verdict.instanceId, verdict]));
  // Someone else's nodes, and those that we were told to remove, say nothing about the listing.
  const counted = before.nodes.filter(({ instanceId: id, instance }) => id && !barred(id, instance, source, context));
  const lost = counted.filter(({ instanceId }) => verdicts.get(instanceId)?.node === undefined);
  const severe = lost.length * 2 >= counted.length;
  const holds = new Map<string, number>();
  const needs: Need[] = [];
  const { tags, filters } = liftTagFilters(source);

  for (const node of lost) {
    const { instanceId = '' } = node;
    const listed = verdicts.get(instanceId);
    if (listed && !listed.doubtful) continue;
    const gone = listed ?? out(instanceId, 'NotListed', 'is no longer listed');
    const lookup = context.evidence.lookups.get(instanceId)?.instance;
    // While a lookup by id shows that it still matches, the listing is wrong, and the wait does not begin.
    const vouched = !listed && lookup && filters.length === 0 && meetsAll(lookup.tags, tags);
    const since = vouched ? context.now : (before.holds.get(instanceId) ?? context.now);
    const holdable = (severe || before.holds.has(instanceId)) && !endsHold(listing, since);
    const verdict = holdable ? (disproof(lookup, source) ?? carry(node, before.hashes, source, context)) : gone;
    if (verdict.node === undefined) {
      verdicts.set(instanceId, verdict);
      continue;
    }
    const message = `${gone.message}, but too many went at once to trust that yet`;
    verdicts.set(instanceId, { ...verdict, reason: 'Held', message, need: listed?.need });
    holds.set(instanceId, since);
    needs.push({ kind: 'lookup', scope: source, instanceId, at: listing.startedAt });
  }
  // Each listing is looked at anew while the hold lasts, even one that holds nothing new.
  const endsAt = [...holds.values()].reduce((first, since) => Math.min(first, since + HOLD_MS), Infinity);
  if (holds.size > 0) needs.push({ kind: 'listing', source, at: Math.min(endsAt, listing.startedAt + RELIST_MS) });
  return { verdicts: [...verdicts.values()], holds, needs };
}

/** An operator's approval: held nodes go, and so do those that are handing over. */
export function approved(groups: readonly Group[]): Group[] {
  return groups.flatMap((group) => {
    const nodes = group.nodes.filter(({ instanceId = '' }) => !group.holds.has(instanceId));
    return group.handover ? [] : { ...group, nodes, holds: new Map() };
  });
}

/** An absent tag proves nothing: AWS has been seen to list instances without their tags. */
function disproof(lookup: Instance | undefined, source: Source): Verdict | undefined {
  if (lookup === undefined) return undefined;
  const { id, state, tags } = lookup;
  if (state !== 'running') return out(id, 'NotRunning', `is ${state}`);
  const other = liftTagFilters(source).tags.find((condition) => tags.has(condition.key) && !meets(tags, condition));
  if (other === undefined) return unfit(lookup, source);
  const has = `${other.key}=${JSON.stringify(tags.get(other.key))}`;
  return out(id, 'Retagged', `now has ${has}, wanted ${describeCondition(other)}`);
}
