/** From the group that a source had to the one that it has now. G4, G5 and G9, for each source by itself. */

import type { Failure } from '../model/cloud.js';
import type { ListingState, Need } from '../model/evidence.js';
import type { Source } from '../model/selector.js';
import { barred, carry, judge, out } from './admission.js';
import { reviewLosses } from './losses.js';
import type { Context, Group, Node, Verdict } from './model.js';

const HANDOVER_MS = 300_000;
/** No listing speaks for the old nodes of a hand-over, so they are looked up this often. The new ones are listed too. */
const LOOKUP_MS = 10_000;

export interface Resolution {
  readonly source: Source;
  readonly state: ListingState;
  readonly group: Group;
  readonly verdicts: readonly Verdict[];
  readonly needs: readonly Need[];
  readonly failure: Failure | undefined;
  /** A first answer, of a listing, Auto Scaling or a probe, is still on its way. */
  readonly undecided: boolean;
  /** It had nodes that the declaration no longer means. */
  readonly replaces: boolean;
}

type Outcome = Pick<Resolution, 'group' | 'verdicts' | 'needs'>;

/** The earlier group of each source: the one that means the same, or else one that no source wants. */
export function pairGroups({ declaration, evidence }: Context, groups: readonly Group[]): (Group | undefined)[] {
  const { sources } = declaration;
  const tests: ((source: Source, group: Group) => boolean)[] = [
    (source, { meaning, scope }) =>
      meaning?.selector === source.selectorHash && scope?.credentials === source.credentials,
    // One selector can stand in several accounts, and a credentials entry does not always tell which is its own.
    (source, { meaning, account }) =>
      meaning?.selector === source.selectorHash && account === evidence.listing(source).account,
    (source, { meaning }) =>
      meaning?.selector === source.selectorHash && evidence.listing(source).account === undefined,
    (source, { meaning }) => meaning?.selector === source.selectorHash,
    (source, { handover }) => handover?.selector === source.selectorHash,
    (_source, { meaning, nodes }) => meaning === undefined || nodes.length > 0,
  ];
  const pairs = sources.map((): Group | undefined => undefined);
  for (const test of tests) {
    for (const [index, source] of sources.entries()) {
      pairs[index] ??= groups.find((group) => !pairs.includes(group) && test(source, group));
    }
  }
  return pairs;
}

export function resolveSource(source: Source, before: Group | undefined, context: Context): Resolution {
  const state = context.evidence.listing(source);
  const changed = before !== undefined && meansOtherwise(before, source, state);
  const outcome = changed ? replace(before, source, state, context) : follow(before, source, state, context);
  const { verdicts } = outcome;
  const lifecycles = source.requireInService ? context.evidence.lifecycles(source) : undefined;
  return {
    source,
    state,
    group: outcome.group,
    verdicts,
    needs: [...outcome.needs, ...verdicts.flatMap(({ need }) => need ?? [])],
    failure: state.failure ?? lifecycles?.failure,
    undecided: (!state.listing && !state.failure) || verdicts.some(({ undecided }) => undecided),
    replaces: (changed && before.nodes.length > 0) || verdicts.some(({ reason }) => reason === 'Outdated'),
  };
}

function meansOtherwise({ meaning, account }: Group, source: Source, state: ListingState): boolean {
  const otherAccount = account !== undefined && state.account !== undefined && account !== state.account;
  return otherAccount || (meaning !== undefined && meaning.selector !== source.selectorHash);
}

/** The source still means the same fleet, or is new. */
function follow(before: Group | undefined, source: Source, state: ListingState, context: Context): Outcome {
  const { listing } = state;
  const account = state.account ?? before?.account;
  // After a change of credentials, the listing may be another upstream's, and older than what we have (G3).
  if (before && (listing === undefined || listing.startedAt < before.listedAt)) {
    const verdicts = before.nodes.map((node) => carry(node, before.meaning, source, context));
    const kept = new Set(verdicts.map(({ node }) => node?.instanceId));
    const holds = new Map([...before.holds].filter(([instanceId]) => kept.has(instanceId)));
    const group = { ...groupOf(verdicts, source, context), account, listedAt: before.listedAt, holds };
    return { group, verdicts, needs: listing ? [{ kind: 'listing', source, at: before.listedAt }] : [] };
  }
  const judged = listing?.instances.map((instance) => judge(instance, source, context)) ?? [];
  const review = before && listing && reviewLosses(before, listing, judged, source, context);
  const { verdicts = judged, holds = new Map(), needs = [] } = review ?? {};
  const listedAt = listing?.startedAt ?? -Infinity;
  return { group: { ...groupOf(verdicts, source, context), account, listedAt, holds }, verdicts, needs };
}

/** The old nodes go, unless the new fleet is there and only needs time. */
function replace(before: Group, source: Source, state: ListingState, context: Context): Outcome {
  const { now } = context;
  const next = follow(undefined, source, state, context);
  const until = Math.min(before.handover?.until ?? Infinity, Math.floor((now + HANDOVER_MS) / 1000) * 1000);
  const coming = state.listing
    ? next.group.nodes.length === 0 && next.verdicts.some(({ waiting }) => waiting)
    : before.handover?.selector === source.selectorHash;
  const old = before.nodes.map((node) =>
    coming && now < until ? handOver(node, context) : out(node.instanceId, 'Outdated', 'was of an earlier selector'),
  );
  const nodes = old.flatMap(({ node }) => node ?? []);
  const judged = new Set(next.verdicts.map(({ instanceId }) => instanceId));
  const staying = new Set(nodes.map(({ instanceId }) => instanceId));
  const verdicts = [
    ...next.verdicts.filter(({ instanceId }) => !staying.has(instanceId)),
    ...old.filter(({ node, instanceId }) => node || !judged.has(instanceId)),
  ];
  if (nodes.length === 0) return { ...next, verdicts };

  const at = now - (now % LOOKUP_MS);
  const scope = before.scope ?? source;
  const sightings = [...staying].flatMap((instanceId): Need[] =>
    instanceId === undefined ? [] : [{ kind: 'lookup', scope, instanceId, at }],
  );
  return {
    group: { ...before, nodes, holds: new Map(), handover: { selector: source.selectorHash, until } },
    verdicts,
    needs: [...sightings, { kind: 'listing', source, at }, { kind: 'wake', at: Math.min(until, at + LOOKUP_MS) }],
  };
}

/** The node stays as it is: a new port or address type belongs to the new fleet. */
function handOver(node: Node, context: Context): Verdict {
  const { instanceId } = node;
  const state = instanceId && context.evidence.lookup(instanceId)?.state;
  if (state && state !== 'running') return out(instanceId, 'NotRunning', `is ${state}`);
  const message = 'is of the earlier selector, and stays until a new instance is ready';
  return (instanceId && barred(instanceId, node.instance, context)) || { instanceId, reason: 'Kept', message, node };
}

function groupOf(
  verdicts: readonly Verdict[],
  { region, credentials, selectorHash }: Source,
  { declaration }: Context,
): Pick<Group, 'nodes' | 'meaning' | 'scope' | 'handover'> {
  return {
    nodes: verdicts.flatMap(({ node }) => node ?? []),
    meaning: { selector: selectorHash, address: declaration.addressHash, port: declaration.portHash },
    scope: { region, credentials },
    handover: undefined,
  };
}
