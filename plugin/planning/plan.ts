/**
 * The planner. It is pure: a declaration, what is known of AWS and the stored document go in; the desired document
 * comes out, with the target table and a list of what else it needs to know.
 */
import type { Declaration } from '../declarations/declaration.js';
import { scopeKey } from '../model/cloud.js';
import { ANSWER_MS, GATHER_MS, LEAVING_MS, SELDOM_MS } from '../model/delays.js';
import type { Need } from '../model/evidence.js';
import type { Reason, Summary } from '../model/reasons.js';
import { isFixedId } from '../model/selector.js';
import { isDraining, isLeaving } from './admission.js';
import { NO_RELAPSES } from './demotion.js';
import { buildDocument, type Document, demotedOf, groupsOf } from './document.js';
import { checkOf, type Health, watchDeparting, watchNodes } from './health.js';
import * as labels from './labels.js';
import { judgeLaunches, type Launch } from './launch.js';
import type { Announcement, Node, Relapses } from './model.js';
import { addressOf, type Context, type Facts, type Flags, type Group, identityOf, isOutdated } from './model.js';
import {
  advisoriesOf,
  failuresOf,
  keptInZones,
  objectionOf,
  summarise,
  type Trouble,
  troublesOf,
  unmetOf,
} from './reason.js';
import { leaveAsStored, schemeOf, spareOf } from './stored.js';
import { buildTable, type Table } from './table.js';

export interface PlanInput extends Facts {
  /** When the declaration took effect. */
  readonly declaredAt: number;
  readonly stored: Document | undefined;
  /** Our last write, until it is read back. */
  readonly unconfirmed?: Document;
  /**
   * The last plan's groups. The stored nodes are used only if there are none, since a late write may be stored (G2).
   */
  readonly groups: readonly Group[] | undefined;
  /** This and `relapses` come from the last plan. */
  readonly lastDesired?: Document;
  readonly relapses?: Relapses;
}

export interface Plan extends Summary, Pick<Table, 'resolutions' | 'targets' | 'floor' | 'waiting' | 'needs'> {
  /** `undefined`: there is no upstream, and none is to be created yet. */
  readonly desired: Document | undefined;
  /** `desired` was built from the declaration, and is not the stored document left as it is. */
  readonly built: boolean;
  /** The next plan starts from this, `groups` and `flags`. */
  readonly relapses?: Relapses;
  readonly groups: readonly Group[] | undefined;
  readonly flags: Flags;
  readonly health: Health;
  readonly launches: ReadonlyMap<string, Launch>;
  readonly unmet: readonly string[];
  /** Every finding that could be the upstream's reason, including those that a more pressing one hides. */
  readonly troubles: readonly Trouble[];
  /** Warnings that the declaration may not do what its author meant. */
  readonly advisories: readonly string[];
  /** The advisories, and the nodes that are kept in evacuated zones. */
  readonly warnings: readonly string[];
  /** The ejected instances that no longer exist. */
  readonly gone: readonly string[];
  /** During a hand-over, how many successors are needed. */
  readonly needed?: number | undefined;
}

const IDLE = {
  ...{ built: false, groups: undefined, resolutions: [], targets: [], needs: [], floor: 1, waiting: 0 },
  ...{ health: new Map(), launches: new Map(), unmet: [], troubles: [], advisories: [], warnings: [], gone: [] },
} as const;

export function planUpstream(input: PlanInput): Plan {
  const plan = decide(input);
  const sources = input.choice.declaration?.sources ?? [];
  const { health, needs } = watchDeparting(input.stored?.nodes ?? [], plan.health, sources, input.evidence);
  if (health.size === 0) return plan;
  return { ...plan, health: new Map([...plan.health, ...health]), needs: [...plan.needs, ...needs] };
}

function decide(input: PlanInput): Plan {
  const { owner, choice, stored, flags } = input;
  const { declaration } = choice;
  const ownership = stored ? labels.ownership(stored.labels, owner) : 'ours';
  const adopting = ownership === 'unowned' && declaration?.adopt === true;
  if (ownership !== 'ours' && !adopting) {
    const message =
      ownership === 'unowned'
        ? 'the upstream exists without our labels; delete it, or declare it in the file with adopt: true'
        : 'the upstream is labelled as managed by someone else';
    return { ...IDLE, flags, desired: stored, reason: 'NotOwned', message };
  }
  const plan = declaration && resolve(input, declaration, adopting);
  const leave = (reason: Reason, message: string, isGone?: (node: Node) => boolean): Plan => {
    const desired = leaveAsStored(stored, input, reason, isGone);
    const sources = declaration?.sources ?? [];
    const watched = desired?.nodes.map((node) => [node, checkOf(node, sources[node.source] ?? sources[0])] as const);
    const { health, needs } = watchNodes(watched ?? [], input.evidence);
    const left = { built: false, groups: undefined, relapses: undefined, flags, desired, health, reason, message };
    // The table describes the planned nodes, so it does not apply to the stored ones.
    const troubles = [objectionOf(choice) ?? [], failuresOf(plan ?? IDLE)].flat();
    return { ...(plan ?? IDLE), ...left, troubles, needs: [...needs, ...(plan?.needs ?? [])] };
  };
  if (flags.frozen) return leave('Frozen', 'an operator froze it; only ejections change it until it is unfrozen');
  if (plan) return plan;
  const drains = (node: Node): boolean => isDraining(node, input);
  if (choice.isInvalid) return leave('Invalid', objectionOf(choice)?.message ?? '', spareOf(stored, drains, input));
  return leave('Undeclared', 'nothing declares it', drains);
}

function resolve(input: PlanInput, declaration: Declaration, adopting: boolean): Plan {
  const { now, declaredAt, stored, flags } = input;
  const earlier = input.groups ?? (stored && !adopting ? groupsOf(stored) : []);
  // Until a write has taken a node out, the floor may come to need it again.
  const routed = [...(stored?.nodes ?? []), ...(input.unconfirmed?.nodes ?? [])];
  const last = (input.lastDesired ?? stored)?.nodes ?? [];
  // A demoted node that the last plan let go is still demoted until the write goes out.
  const lastIds = new Set(last.map(identityOf));
  const inUse = [
    ...earlier.flatMap(({ nodes }) => nodes).filter((node) => !isLeaving(node, input)),
    ...[...routed, ...last].filter((node) => adopting || isLeaving(node, input)),
  ];
  const old = earlier.filter((group) => declaration.sources.some((source) => isOutdated(group, source, declaration)));
  const outdated = new Map(old.flatMap(({ nodes }) => nodes).map((node) => [node.instanceId, addressOf(node)]));
  // An instance of two sources is in both groups, and serves at only one of their ports.
  for (const node of old.length > 0 ? last : [])
    if (outdated.has(node.instanceId)) outdated.set(node.instanceId, addressOf(node));
  const byCapacity = declaration.sources.some(({ weightBy }) => weightBy === 'capacity');
  const weights = new Map(byCapacity ? last.map((node) => [identityOf(node), node.weight]) : []);
  const evacuated = input.evacuations.size > 0 ? labels.readEvacuations(stored?.labels ?? {}) : input.evacuations;
  const [serving, isHandingOver] = [new Set(inUse.map(identityOf)), labels.hasHandover(stored?.labels ?? {})];
  const { relapses = NO_RELAPSES } = input;
  const context = {
    declaration,
    outdated,
    evacuated,
    serving,
    isHandingOver,
    weights,
    demoted: demotedOf([...routed.filter((node) => !lastIds.has(identityOf(node))), ...last]),
    ...input,
    relapses,
  };
  const table = buildTable(earlier, last, context);
  const { resolutions, targets, nodes, floor, waiting, health } = table;
  const launches = judgeLaunches(resolutions, nodes, context);
  const ejections = reviewEjections(table, context);
  const needs = [...ejections.needs, ...table.needs, ...launches.needs];
  const [troubles, advisories] = [troublesOf(table, context), advisoriesOf(table, context)];
  const summary = summarise(table, troubles);
  const unbuilt: Plan = {
    desired: stored,
    built: false,
    groups: input.groups,
    relapses,
    flags,
    resolutions,
    targets,
    floor,
    waiting,
    health,
    needs,
    launches: launches.launches,
    unmet: unmetOf(table),
    troubles,
    advisories,
    warnings: [...advisories, ...keptInZones(nodes, context, 'for its floor').map(({ message }) => message)],
    gone: [...ejections.gone],
    needed: table.handover?.floor,
    ...summary,
  };

  // For a short while the whole upstream waits for first answers, so that a swap is one write.
  const undecided = resolutions.filter((resolution) => resolution.undecided);
  const calledAt = undecided.map(({ state }) =>
    state.listedAt === undefined ? (state.calledAt ?? -Infinity) : -Infinity,
  );
  const waitUntil = Math.max(declaredAt, ...calledAt) + (nodes.length === 0 || table.replaces ? ANSWER_MS : GATHER_MS);
  if (undecided.length > 0 && now < waitUntil) {
    // A listing that was shared with another upstream may have been evicted.
    for (const { source, state } of undecided)
      if (!state.listing) needs.push({ kind: 'listing', source, at: declaredAt });
    needs.push({ kind: 'wake', at: waitUntil });
    const message = 'waiting for the first answers about its instances';
    return { ...unbuilt, desired: leaveAsStored(stored, input, 'Pending'), reason: 'Pending', message };
  }
  if (adopting && (nodes.length < floor || undecided.length > 0)) {
    const message = `${summary.message}; it is adopted once it has ${floor > 1 ? `${floor} ` : ''}nodes`;
    return { ...unbuilt, message };
  }
  // An upstream has one scheme, so old nodes and successors that differ in it cannot serve side by side.
  const changesScheme =
    stored &&
    schemeOf(stored.body) !== schemeOf(declaration.upstream) &&
    labels.readHeading(stored.labels).hash !== declaration.hash;
  if (changesScheme && table.groups.some(({ handover }) => handover)) {
    const staying = new Set(nodes.map(identityOf));
    const desired = leaveAsStored(stored, input, summary.reason, (node) => !staying.has(identityOf(node)));
    return { ...unbuilt, groups: table.groups, desired };
  }

  if (table.asksAgain && !flags.frozen) needs.push({ kind: 'wake', at: now + 1 });
  const build = (next: Flags): Plan => {
    const written = { ...next, served: next.served || nodes.length > 0, adopted: next.adopted || adopting };
    const desired = documentOf(input, context, table, written, summary.reason);
    return {
      ...unbuilt,
      built: true,
      groups: rememberedOf(table, routed, input),
      relapses: table.relapses,
      flags: next,
      desired,
    };
  };
  const plan = build(flags);
  // Ejections of instances that are gone are dropped with a write that is needed anyway.
  const recorded = labels.readFlags(stored?.labels ?? {}).ejected;
  const ejected = new Set([...flags.ejected].filter((id) => !(ejections.gone.has(id) && recorded.has(id))));
  const collects = ejected.size < flags.ejected.size && plan.desired?.fingerprint !== stored?.fingerprint;
  return collects ? build({ ...flags, ejected }) : plan;
}

/** A successor can die before the write goes out, so what the floor has let go is remembered while it is stored. */
function rememberedOf(table: Table, routed: readonly Node[], facts: Facts): readonly Group[] {
  const { groups, released, resolutions } = table;
  if (released.length === 0 && facts.evacuations.size + facts.retirements.size + facts.flags.drained.size === 0)
    return groups;
  const ids = new Set(routed.map(identityOf));
  const isRouted = (node: Node): boolean => ids.has(identityOf(node));
  const current = groups.map((group, index) => {
    const judged = group.handover ? undefined : resolutions[index]?.group.nodes;
    if (!judged || judged.length === group.nodes.length) return group;
    const staying = new Set(group.nodes);
    const nodes = judged.filter((node) => staying.has(node) || (isRouted(node) && isLeaving(node, facts)));
    return { ...group, nodes };
  });
  const left = released.map((group) => ({ ...group, nodes: group.nodes.filter(isRouted) }));
  return [...current, ...left.filter(({ nodes }) => nodes.length > 0)];
}

function documentOf(input: PlanInput, context: Context, table: Table, flags: Flags, reason: Reason): Document {
  const { owner, choice, stored, wall, evacuations, lastDesired } = input;
  const { declaration } = context;
  const heading = { name: declaration.name, hash: declaration.hash, places: choice.places };
  const ourLabels = Object.assign(
    labels.headingLabels(owner, declaration.upstreamId, heading, reason),
    labels.flagLabels(flags),
    labels.minReadyLabel(declaration.minReady),
    labels.evacuationLabels(evacuations),
    labels.retirementLabels(retiredOf(stored, table, context)),
    ...table.groups.map(labels.groupLabels),
  );
  return buildDocument(declaration, ourLabels, table.nodes, {
    stored,
    wall,
    last: lastDesired,
    traffic: input.traffic,
  });
}

/** A retirement is stored as its node is removed, so that a lagging listing cannot bring it back after a restart. */
function retiredOf(stored: Document | undefined, table: Table, context: Context): Map<string, Announcement> {
  const retired = new Map<string, Announcement>();
  if (context.retirements.size === 0) return retired;
  const recent = [...labels.readRetirements(stored?.labels ?? {})].filter(
    ([, { announcedAt }]) => context.wall < announcedAt + LEAVING_MS,
  );
  const ids = new Set([...recent.map(([id]) => id), ...(stored?.nodes.map(identityOf) ?? [])]);
  for (const { reason, instanceId = '' } of table.targets) if (reason === 'Retired') ids.add(instanceId);
  for (const node of table.nodes) ids.delete(identityOf(node));
  for (const id of ids) {
    const retirement = context.retirements.get(id);
    if (retirement) retired.set(id, retirement);
  }
  return retired;
}

/** An ejected instance is gone once it is terminated, or neither a listing nor a lookup knows it. */
function reviewEjections({ resolutions }: Table, context: Context): { gone: Set<string>; needs: Need[] } {
  const { flags, evidence, now, declaration } = context;
  const unlisted = new Set(flags.ejected);
  const gone = new Set<string>();
  for (const { state } of unlisted.size > 0 ? resolutions : []) {
    for (const { id, state: phase } of state.listing?.instances ?? []) {
      if (unlisted.delete(id) && phase === 'terminated') gone.add(id);
    }
  }
  for (const id of unlisted) if (isFixedId(id)) gone.add(id);
  const [scope, ...others] = declaration.sources.filter(({ nodes }) => !nodes);
  if (!scope || resolutions.some(({ state }) => !state.listing)) return { gone, needs: [] };
  const isOneScope = others.every((other) => scopeKey(other) === scopeKey(scope));
  for (const id of unlisted) {
    const lookup = evidence.lookups.get(id);
    if (lookup && (lookup.instance ? lookup.instance.state === 'terminated' : isOneScope)) gone.add(id);
  }
  const at = now - SELDOM_MS;
  return { gone, needs: [...unlisted].map((instanceId) => ({ kind: 'lookup', scope, instanceId, at })) };
}
