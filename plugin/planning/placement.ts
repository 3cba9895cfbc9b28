/** Merges the sources' nodes into one list: each instance and address once, with priorities and shares applied. */
import { groupBy } from '../lib/collections.js';
import type { VerdictReason } from '../model/reasons.js';
import type { Source } from '../model/selector.js';
import type { Placed, Pool } from './document.js';
import { addressOf, identityOf, out, type Verdict } from './model.js';
import type { Resolution } from './source.js';

/** How far a node's part of the traffic may be from the exact one. */
const TOLERANCE = 0.005;
/** The heaviest node is at most this many times the lightest. */
const MAX_SPREAD = 100_000;

export interface SourceVerdict {
  /** The index of its group, which is that of its source. Outgoing groups follow those. */
  readonly source: number;
  readonly verdict: Verdict;
}

/** The priority and share of a group's nodes. Groups that have the very same object divide its share among them. */
export type Slot = Pick<Source, 'priority' | 'share'>;

/**
 * An instance that two sources select goes to the higher priority, and then to the narrower selector, such as a
 * canary's.
 */
export function merge(resolutions: readonly Resolution[]): SourceVerdict[] {
  const all = [...resolutions.entries()]
    .sort(([, a], [, b]) => b.source.priority - a.source.priority || narrowness(b.source) - narrowness(a.source))
    .flatMap(([source, { verdicts }]) => verdicts.map((verdict) => ({ source, verdict })));
  const admitted = all.flatMap(({ verdict: { node, reason } }) => (node && reason === 'Admitted' ? node : []));
  const [admittedIds, admittedAt] = [new Set(admitted.map(identityOf)), new Set(admitted.map(addressOf))];
  const unshared = new Set<string | undefined>();
  const identities = new Set<string>();
  const addresses = new Map<string, string>();
  return all.map((each): SourceVerdict => {
    const { instanceId, node, reason, waiting } = each.verdict;
    const refuse = (reason: VerdictReason, why: string): SourceVerdict => ({
      source: each.source,
      verdict: out(instanceId, reason, why),
    });
    if (reason === 'ZeroShare' && instanceId && !identities.has(instanceId)) unshared.add(instanceId);
    if ((node || waiting) && unshared.has(instanceId)) return refuse('ZeroShare', 'is of a source with share 0');
    if (node === undefined) return each;
    const [identity, address] = [identityOf(node), addressOf(node)];
    if (identities.has(identity)) return refuse('Overlap', 'is counted under another source');
    const holder = addresses.get(address);
    if (holder !== undefined) return refuse('Duplicate', `has the same address as ${holder}`);
    // A kept node yields its address to an instance that a listing shows there.
    if (admittedAt.has(address) && !admittedIds.has(identity)) {
      return refuse('Duplicate', 'its address now belongs to another instance');
    }
    identities.add(identity);
    addresses.set(address, identity);
    return each;
  });
}

/** `slots` has one for each group, and `sources` are those declared. */
export function place(
  verdicts: readonly SourceVerdict[],
  slots: readonly Slot[],
  sources: readonly Source[],
): Placed[] {
  const nodes = verdicts.flatMap(({ source, verdict: { node } }): Placed | [] => {
    if (node === undefined) return [];
    // The fields are spelt out, because `{ ...node, more }` costs a kilobyte for each node: V8 gives each a hidden
    // class.
    const { host, port, weight, instanceId, zone, zoneId, instance } = node;
    const priority = slots[source]?.priority ?? 0;
    return {
      host,
      port,
      weight,
      instanceId,
      zone,
      zoneId,
      instance,
      source,
      priority,
      scaledWeight: weight,
      pool: undefined,
      demotion: undefined,
    };
  });
  return [...groupBy(nodes, ({ priority }) => priority).values()].flatMap((tier) => share(tier, slots, sources));
}

function narrowness({ tags, filters, share }: Source): number {
  return tags.length + filters.length + (share === undefined ? 0 : 0.5);
}

/** Sources without a share split what the shares leave, by weight. An empty source's part goes to the others. */
function share(tier: readonly Placed[], slots: readonly Slot[], sources: readonly Source[]): readonly Placed[] {
  const pools = groupBy(tier, ({ source }) => (slots[source]?.share === undefined ? undefined : slots[source]));
  if (pools.size === 1) return tier;
  const peers = sources.filter(({ priority }) => priority === tier[0]?.priority);
  const rest = Math.max(1, 100 - sum(peers.map((peer) => peer.share ?? 0)));
  const firstWithout = peers.find((peer) => peer.share === undefined);
  const parts = [...pools].flatMap(([slot, members]) => {
    const pool: Pool = { name: poolName(slot ?? firstWithout, peers), share: slot?.share ?? rest };
    const total = sum(members.map(({ weight }) => weight));
    return members.map((node) => ({ node, pool, part: (pool.share * node.weight) / total }));
  });
  const weigh = integerScale(parts.map(({ part }) => part));
  return parts.map(({ node, pool, part }) => ({ ...node, pool, scaledWeight: weigh(part) }));
}

/** A pool is named after the selector of its first source. Sources that differ only in credentials are numbered. */
function poolName(first: Slot | undefined, peers: readonly Source[]): string {
  const source = peers.find((peer) => peer === first);
  if (source === undefined) return 'rest';
  const rank = peers.filter(({ selectorHash }) => selectorHash === source.selectorHash).indexOf(source);
  return rank === 0 ? source.selectorHash : `${source.selectorHash}.${rank}`;
}

/** The smallest whole numbers in these proportions, since a `chash` ring grows with the sum of its weights. */
function integerScale(parts: readonly number[]): (part: number) => number {
  const distinct = [...new Set(parts)];
  const unit = Math.max(Math.min(...distinct), Math.max(...distinct) / MAX_SPREAD);
  const exact = (part: number, scale: number): number => Math.max(1, part / unit) * scale;
  const isClose = (value: number): boolean => Math.abs(Math.round(value) / value - 1) <= TOLERANCE;
  // Rounding moves a weight by a half at most, so the last scale is always close enough.
  let scale = 1;
  while (scale < 0.5 / TOLERANCE && !distinct.every((part) => isClose(exact(part, scale)))) scale++;
  return (part) => Math.round(exact(part, scale));
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
