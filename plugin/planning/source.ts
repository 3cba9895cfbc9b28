/** From the group that a source had to the one that it has now: G4, G5 and G6, for each source by itself. */
import type { Failure } from '../model/cloud.js';
import type { Need, SourceEvidence } from '../model/evidence.js';
import type { Source } from '../model/selector.js';
import { carry, judge, unfit } from './admission.js';
import { endsHold, reviewLosses } from './losses.js';
import { type Context, type Group, isOutdated, type Node, type Verdict } from './model.js';

/** G4: how long AWS has to answer a call. A wait for our own rate limit does not count. */
export const ANSWER_MS = 5000;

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
  /** The earlier group that meant the same fleet. */
  readonly before: Group | undefined;
  readonly group: Group;
  readonly verdicts: readonly Verdict[];
  readonly needs: readonly Need[];
  readonly failure: Failure | undefined;
  /** A first answer, of a listing, Auto Scaling or a probe, is on its way and not overdue. */
  readonly undecided: boolean;
}

export function resolveSources(earlier: readonly Group[], context: Context): Resolution[] {
  const { sources } = context.declaration;
  const states = sources.map((_, index) => context.evidence.sources[index] ?? UNKNOWN);
  const pairs = pairGroups(sources, states, earlier);
  const isMoving = (group: Group | undefined): boolean => group !== undefined && isOutdated(group, context.declaration);
  return sources.map((source, index) => {
    const [state = UNKNOWN, before] = [states[index], pairs[index]];
    // In a move to a new port, a fleet has two groups: those that have passed the probe there, and the others.
    const isRest = (group: Group): boolean =>
      !pairs.includes(group) && isMoving(group) !== isMoving(before) && isSameFleet(group, source, state);
    return resolveSource(source, state, before, before ? earlier.filter(isRest) : [], context);
  });
}

/** One selector can stand in several accounts, and a credentials entry does not always tell which is its own. */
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

/** An empty listing names no account. Other credentials that show no node for a whole hold are of another one. */
function isSameAccount(group: Group, { credentials }: Source, { account, listing }: SourceEvidence): boolean {
  if (group.account === undefined) return true;
  if (account !== undefined) return group.account === account;
  if (group.scope?.credentials === credentials || listing === undefined) return true;
  const isLost = ({ instanceId = '' }: Node): boolean => endsHold(listing, group.holds.get(instanceId) ?? Infinity);
  return !group.handover && !group.nodes.every(isLost);
}

/** Nodes that hand over to their own selector were taken out by something else, such as a new address type. */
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
  const { verdicts, holds, needs, listedAt } = follow(before, rest, source, state, context);
  const overdueAt = (state.calledAt ?? Infinity) + ANSWER_MS;
  // G4 asks AWS once after an edit. A failure from before it may be long over, and only waiting for its retry.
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
      hashes: { selector: source.selectorHash, address: declaration.addressHash, port: declaration.portHash },
      scope: isUnproven ? before.scope : { region: source.region, credentials: source.credentials },
      account: state.account ?? before?.account,
      listedAt,
      holds,
      handover: undefined,
    },
    verdicts,
    needs: [
      ...needs,
      ...verdicts.flatMap(({ need }) => need ?? []),
      ...(unanswered && state.failure ? [{ kind: 'listing', source, at: declaredAt } as const] : []),
      ...(unanswered ? [{ kind: 'wake', at: overdueAt } as const] : []),
    ],
    failure: state.failure ?? state.members?.failure,
    undecided: unanswered || verdicts.some(({ undecided }) => undecided),
  };
}

function follow(
  before: Group | undefined,
  rest: readonly Group[],
  source: Source,
  state: SourceEvidence,
  context: Context,
): Pick<Resolution, 'verdicts' | 'needs'> & Pick<Group, 'holds' | 'listedAt'> {
  const { listing } = state;
  // After a change of credentials, the listing may be another upstream's, and older than what we have (G3).
  if (listing === undefined || listing.startedAt < (before?.listedAt ?? -Infinity)) {
    const { nodes = [], holds: held = [], listedAt = -Infinity } = before ?? {};
    // While listings fail, lookups by id can still show replacements, and nodes that have stopped.
    const found = state.found ?? [];
    const stopped = new Map<string | undefined, Verdict | undefined>(
      found.map((each) => [each.id, unfit(each, source)]),
    );
    const carryAll = (group: Group | undefined): Verdict[] =>
      group?.nodes.map((node) => stopped.get(node.instanceId) ?? carry(node, group.hashes, source, context)) ?? [];
    const verdicts = [...carryAll(before), ...rest.flatMap(carryAll).filter(({ reason }) => reason !== 'Outdated')];
    const carried = new Set(verdicts.map(({ instanceId }) => instanceId));
    for (const instance of found) if (!carried.has(instance.id)) verdicts.push(judge(instance, source, state, context));
    const kept = new Set(verdicts.map(({ node }) => node?.instanceId));
    const holds = new Map([...held].filter(([instanceId]) => kept.has(instanceId)));
    // The groups of a few nodes tell discovery where replacements will come from.
    const hints = (state.failure && source.requireInService ? nodes.slice(0, 3) : []).flatMap(
      ({ instanceId }): Need[] => (instanceId ? [{ kind: 'lifecycle', scope: source, instanceId, urgent: false }] : []),
    );
    return { verdicts, holds, listedAt, needs: listing ? [{ kind: 'listing', source, at: listedAt }] : hints };
  }
  const judged = listing.instances.map((instance) => judge(instance, source, state, context));
  const review = before && reviewLosses(before, listing, judged, source, context);
  return { verdicts: judged, holds: new Map(), needs: [], ...review, listedAt: listing.startedAt };
}
