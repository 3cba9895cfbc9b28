/** Merges the sources' nodes into one list: each instance and address once, with priorities and shares applied. */

import { groupBy } from '../lib/collections.js';
import type { Source } from '../model/selector.js';
import { out } from './admission.js';
import type { Placed } from './document.js';
import { addressOf, identityOf, type Verdict } from './model.js';
import type { Resolution } from './source.js';

/** How far a node's part of the traffic may be from the exact one. */
const TOLERANCE = 0.005;
/** The heaviest node is at most this many times the lightest. */
const MAX_SPREAD = 100_000;

export interface SourceVerdict {
  /** The index of its source. */
  readonly source: number;
  readonly verdict: Verdict;
}

export interface Placement {
  readonly nodes: readonly Placed[];
  readonly verdicts: readonly SourceVerdict[];
}

export function place(resolutions: readonly Resolution[]): Placement {
  const sources = resolutions.map(({ source }) => source);
  // An instance of two sources goes to the higher priority, then to the narrower selector, as a canary's is.
  const all = [...resolutions.entries()]
    .sort(([, a], [, b]) => b.source.priority - a.source.priority || narrowness(b.source) - narrowness(a.source))
    .flatMap(([source, { verdicts }]) => verdicts.map((verdict) => ({ source, verdict })));
  const identities = new Set<string>();
  const addresses = new Map<string, string>();
  // A kept node yields its address to an instance that a listing shows there.
  const admittedAt = new Set(all.flatMap(({ verdict: v }) => (v.node && isAdmitted(v) ? addressOf(v.node) : [])));
  const nodes: Placed[] = [];
  const verdicts = all.map((each): SourceVerdict => {
    const { source, verdict } = each;
    const { node } = verdict;
    if (node === undefined) return each;
    const refuse = (reason: string, why: string): SourceVerdict => ({
      source,
      verdict: out(node.instanceId, reason, why),
    });
    const [identity, address] = [identityOf(node), addressOf(node)];
    if (identities.has(identity)) return refuse('Overlap', 'is counted under another source');
    const holder = addresses.get(address);
    if (holder !== undefined) return refuse('Duplicate', `has the same address as ${holder}`);
    if (!isAdmitted(verdict) && admittedAt.has(address) && !all.some((other) => admits(other.verdict, identity))) {
      return refuse('Duplicate', 'its address now belongs to another instance');
    }
    identities.add(identity);
    if (sources[source]?.share === 0) return refuse('ZeroShare', 'its source has share 0');
    addresses.set(address, identity);
    // Spelt out, since V8 gives each `{ ...node, more }` a hidden class of its own: a kilobyte for every node.
    const { host, port, weight, instanceId, zone, instance } = node;
    const priority = sources[source]?.priority ?? 0;
    nodes.push({ host, port, weight, instanceId, zone, instance, source, priority, scaledWeight: weight });
    return each;
  });
  const tiers = [...groupBy(nodes, ({ priority }) => priority).values()];
  return { nodes: tiers.flatMap((tier) => share(tier, sources)), verdicts };
}

function isAdmitted({ reason }: Verdict): boolean {
  return reason === 'Admitted';
}

function admits(verdict: Verdict, instanceId: string): boolean {
  return verdict.instanceId === instanceId && isAdmitted(verdict);
}

function narrowness({ tags, filters, share }: Source): number {
  return tags.length + filters.length + (share === undefined ? 0 : 0.5);
}

/** Sources without a share split what the shares leave, by weight. An empty source's part goes to the others. */
function share(tier: readonly Placed[], sources: readonly Source[]): readonly Placed[] {
  const pools = groupBy(tier, ({ source }) => (sources[source]?.share === undefined ? undefined : sources[source]));
  if (pools.size === 1) return tier;
  const peers = sources.filter(({ priority }) => priority === tier[0]?.priority);
  const rest = 100 - sum(peers.map((peer) => peer.share ?? 0));
  const parts = [...pools].flatMap(([source, pool]) => {
    const total = sum(pool.map(({ weight }) => weight));
    return pool.map((node) => ({ node, part: ((source?.share ?? rest) * node.weight) / total }));
  });
  const weigh = integerScale(parts.map(({ part }) => part));
  return parts.map(({ node, part }) => ({ ...node, scaledWeight: weigh(part) }));
}

/** The smallest whole numbers in these proportions, since a `chash` ring grows with the sum of its weights. */
function integerScale(parts: readonly number[]): (part: number) => number {
  const distinct = [...new Set(parts)];
  const unit = Math.max(Math.min(...distinct), Math.max(...distinct) / MAX_SPREAD);
  for (let scale = 1; ; scale++) {
    const exact = (part: number): number => Math.max(1, part / unit) * scale;
    const close = distinct.every((part) => Math.abs(Math.round(exact(part)) / exact(part) - 1) <= TOLERANCE);
    if (close) return (part) => Math.round(exact(part));
  }
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
