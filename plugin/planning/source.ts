/**
 * Works out each source's nodes from its earlier nodes and its listing. Nodes of another selector are not served (G4),
 * a failure removes nothing (G5), and dead nodes leave (G6).
 */
import { isDeepStrictEqual } from 'node:util';
import { disproofOf, hasTagsOf } from '../declarations/candidate.js';
import { type Failure, type Instance, scopeKey } from '../model/cloud.js';
import { ANSWER_MS } from '../model/delays.js';
import type { Need, SourceEvidence } from '../model/evidence.js';
import { liftTagFilters } from '../model/filters.js';
import type { Source } from '../model/selector.js';
import { candidateIn, carry, follow, judge, lookedUp, unfit } from './admission.js';
import { isOverdue, reviewLosses } from './losses.js';
import { type Context, type Group, isOutdated, type Node, type Verdict } from './model.js';

const UNKNOWN: SourceEvidence = {
  listing: undefined,
  failure: undefined,
  listedAt: undefined,
  calledAt: undefined,
  account: undefined,
  members: undefined,
};

export interface Resolution {
  readonly source: Source;
  readonly state: SourceEvidence;
  /** The last plan's group for the same selector and account. */
  readonly before: Group | undefined;
  readonly group: Group;
  readonly verdicts: readonly Verdict[];
  readonly needs: readonly Need[];
  readonly failure: Failure | undefined;
  /** We are still waiting for a first listing, read of a group or probe, and it is not overdue. */
  readonly undecided: boolean;
}

export function resolveSources(earlier: readonly Group[], context: Context): Resolution[] {
  const { sources } = context.declaration;
  const states = sources.map((_, index) => context.evidence.sources[index] ?? UNKNOWN);
  const pairs = pairGroups(sources, states, earlier);
  return sources.map((source, index) => {
    const [state = UNKNOWN, before] = [states[index], pairs[index]];
    const isMoving = (group: Group | undefined): boolean => !!group && isOutdated(group, source, context.declaration);
    // During a move to a new port, a source has two groups: the nodes that have passed the probe there, and the rest.
    const isRest = (group: Group): boolean =>
      !pairs.includes(group) && isMoving(group) !== isMoving(before) && isSameFleet(group, source, state);
    const unpaired = earlier.filter((group) => !pairs.includes(group));
    const rest = before
      ? earlier.filter(isRest)
      : unpaired.flatMap((group) => stillMatching(group, source, state, context));
    return resolveSource(source, state, before, rest, context);
  });
}

/** Why a source cannot be followed. Auto Scaling's failure counts only where `require_in_service` depends on it. */
export function failureOf({ requireInService }: Source, { failure, members }: SourceEvidence): Failure | undefined {
  return failure ?? (requireInService ? members?.failure : undefined);
}

/** Finds the nodes of an earlier selector whose known tags match this one too. They can stay without a listing. */
function stillMatching(group: Group, source: Source, { account }: SourceEvidence, context: Context): Group | [] {
  const { filters } = liftTagFilters(source);
  const isSameScope = group.scope && scopeKey(group.scope) === scopeKey(source);
  const isSamePlace = account ? account === group.account && group.scope?.region === source.region : isSameScope;
  const passesFilters = filters.every((filter) => group.filters?.some((known) => isDeepStrictEqual(known, filter)));
  if (source.nodes || group.hashes?.selector === source.selectorHash || !isSamePlace || !passesFilters) return [];
  const nodes = group.nodes.filter((node) => {
    const instance = lookedUp(node, context) ?? node.instance;
    return instance && hasTagsOf(instance, source) && !disproofOf(instance, source);
  });
  return nodes.length > 0 ? { ...group, nodes } : [];
}

/** Finds each source's earlier group. One selector can be used in several accounts, so the surest matches go first. */
function pairGroups(
  sources: readonly Source[],
  states: readonly SourceEvidence[],
  groups: readonly Group[],
): (Group | undefined)[] {
  const tests: ((source: Source, group: Group, account: string | undefined) => boolean)[] = [
    (source, { hashes, scope }) => hashes !== undefined && scope?.credentials === source.credentials,
    (_source, group, account) => group.hashes !== undefined && group.account === account,
    (_source, { hashes }, account) => hashes !== undefined && account === undefined,
    () => true,
  ];
  const fullFirst = groups.toSorted((a, b) => Number(b.nodes.length > 0) - Number(a.nodes.length > 0));
  const pairs = sources.map((): Group | undefined => undefined);
  for (const test of tests) {
    for (const [index, source] of sources.entries()) {
      const state = states[index] ?? UNKNOWN;
      pairs[index] ??= fullFirst.find(
        (group) => !pairs.includes(group) && meansSame(group, source, state) && test(source, group, state.account),
      );
    }
  }
  return pairs;
}

function isSameFleet(group: Group, source: Source, state: SourceEvidence): boolean {
  return (group.hashes?.selector ?? source.selectorHash) === source.selectorHash && isSameAccount(group, source, state);
}

/** An empty listing names no account. If new credentials go on listing none of the nodes, they are of another one. */
function isSameAccount(group: Group, { credentials }: Source, { account, listing }: SourceEvidence): boolean {
  if (group.account === undefined) return true;
  if (account !== undefined) return group.account === account;
  if (group.scope?.credentials === credentials || listing === undefined) return true;
  const isLost = ({ instanceId = '' }: Node): boolean => isOverdue(listing, group.missing.get(instanceId) ?? Infinity);
  return !group.handover && !group.nodes.every(isLost);
}

/** Old nodes that wait for their own selector were taken out by another change, such as a new address type. */
function meansSame(group: Group, source: Source, state: SourceEvidence): boolean {
  return isSameFleet(group, source, state) && group.handover?.successor !== source.selectorHash;
}

function resolveSource(
  source: Source,
  state: SourceEvidence,
  before: Group | undefined,
  rest: readonly Group[],
  context: Context,
): Resolution {
  const { declaration, declaredAt, now } = context;
  const { verdicts, missing, needs, listedAt } = verdictsOf(before, rest, source, state, context);
  const overdueAt = (state.calledAt ?? Infinity) + ANSWER_MS;
  // Only a failure from after the edit counts. An earlier one may be long over, with its retry not yet due.
  const hasFailed = state.failure !== undefined && (state.attemptedAt ?? Infinity) >= declaredAt;
  const unanswered = !state.listing && !hasFailed && now < overdueAt;
  // Until new credentials have named their account, only the old ones are known to see these nodes.
  const isUnproven = state.account === undefined && before?.account !== undefined && before.nodes.length > 0;
  return {
    source,
    state,
    before,
    group: {
      nodes: verdicts.flatMap(({ node }) => node ?? []),
      hashes: { selector: source.selectorHash, address: declaration.addressHash, port: source.portHash },
      scope: isUnproven ? before.scope : { region: source.region, credentials: source.credentials },
      account: state.account ?? (before ?? rest[0])?.account,
      filters: source.filters,
      listedAt,
      missing,
      peak: before?.peak ?? 0,
      handover: undefined,
    },
    verdicts,
    needs: [
      ...needs,
      ...verdicts.flatMap((verdict) => verdict.needs ?? []),
      ...(unanswered && state.failure ? [{ kind: 'listing', source, at: declaredAt } as const] : []),
      ...(unanswered ? [{ kind: 'wake', at: overdueAt } as const] : []),
    ],
    failure: failureOf(source, state),
    undecided: unanswered || verdicts.some(({ undecided }) => undecided),
  };
}

function verdictsOf(
  before: Group | undefined,
  rest: readonly Group[],
  source: Source,
  state: SourceEvidence,
  context: Context,
): Pick<Resolution, 'verdicts' | 'needs'> & Pick<Group, 'missing' | 'listedAt'> {
  const { listing } = state;
  const asCandidate = (instance: Instance) => candidateIn(instance, source, context);
  // After a change of credentials, the listing may be another upstream's, and older than what we have (G3).
  if (listing === undefined || listing.startedAt < (before?.listedAt ?? -Infinity)) {
    const { nodes = [], missing: wereMissing = [], listedAt = -Infinity } = before ?? {};
    // While listings fail, lookups by id can still show replacements, and nodes that have stopped.
    const found = state.found?.map(asCandidate) ?? [];
    const stopped = new Map<string | undefined, Verdict | undefined>(found.map((each) => [each.id, unfit(each)]));
    const carryAll = (group: Group | undefined): Verdict[] =>
      group?.nodes.map((node) => stopped.get(node.instanceId) ?? carry(node, group.hashes, source, context)) ?? [];
    const verdicts = [...carryAll(before), ...rest.flatMap(carryAll).filter(({ reason }) => reason !== 'Outdated')];
    const carried = new Set(verdicts.map(({ instanceId }) => instanceId));
    for (const each of found) if (!carried.has(each.id)) verdicts.push(judge(each, source, state, context));
    const kept = new Set(verdicts.map(({ node }) => node?.instanceId));
    const missing = new Map([...wereMissing].filter(([instanceId]) => kept.has(instanceId)));
    // The groups of a few nodes tell discovery where replacements will come from.
    const hints = (state.failure && source.checksService ? nodes.slice(0, 3) : []).flatMap(({ instanceId }): Need[] =>
      instanceId ? [follow(instanceId, source, false)] : [],
    );
    return { verdicts, missing, listedAt, needs: listing ? [{ kind: 'listing', source, at: listedAt }] : hints };
  }
  const judged = listing.instances.map((instance) => judge(asCandidate(instance), source, state, context));
  const known = source.nodes ? undefined : (before ?? rest[0]);
  const review = known && reviewLosses(known, listing, judged, source, context);
  return { verdicts: judged, missing: new Map(), needs: [], ...review, listedAt: listing.startedAt };
}
