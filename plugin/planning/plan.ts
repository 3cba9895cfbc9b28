/**
 * The planner. It is pure: a declaration, what is known of AWS and the stored document go in; the desired document
 * comes out, with a reason for each instance and a list of what else it needs to know.
 */
import type { Choice } from '../declarations/choice.js';
import type { Declaration } from '../declarations/declaration.js';
import type { Evidence, Need } from '../model/evidence.js';
import type { Reason, Summary } from '../model/reasons.js';
import { barred } from './admission.js';
import { amend, buildDocument, type Document, groupsOf } from './document.js';
import * as labels from './labels.js';
import { type Flags, type Group, identityOf } from './model.js';
import { place, type SourceVerdict } from './placement.js';
import { summarise } from './reason.js';
import { pairGroups, type Resolution, resolveSource } from './source.js';

/** G4: how long nodes that the declaration no longer means may wait for their successors. */
const SWAP_MS = 5000;
/** How long sources that have answered wait for those that have not, to spare the gateway a write. */
const SETTLE_MS = 1000;
/** How long a retired instance stays on record once no listing shows it, and how many can. */
const RETIRED_MS = 15 * 60_000;
const MAX_RETIRED = 500;

export interface PlanInput {
  readonly now: number;
  readonly owner: string;
  readonly choice: Choice;
  /** When the declaration took effect. */
  readonly declaredAt: number;
  readonly stored: Document | undefined;
  /** Those of the last plan. Stored nodes are trusted only without them (G2). */
  readonly groups: readonly Group[] | undefined;
  /** That of the last plan. It only saves work. */
  readonly lastDesired?: Document;
  readonly flags: Flags;
  readonly evidence: Evidence;
}

export interface Plan extends Summary {
  /** `undefined`: there is no upstream, and none is to be created yet. */
  readonly desired: Document | undefined;
  /** `desired` was built from the declaration, and is not the stored document left as it is. */
  readonly built: boolean;
  readonly groups: readonly Group[] | undefined;
  readonly resolutions: readonly Resolution[];
  readonly verdicts: readonly SourceVerdict[];
  readonly needs: readonly Need[];
}

export function planUpstream(input: PlanInput): Plan {
  const { owner, choice, stored, flags } = input;
  const { declaration } = choice;
  const ownership = stored ? labels.ownership(stored.labels, owner) : 'ours';
  const adopting = ownership === 'unowned' && declaration?.adopt === true;
  const idle = { built: false, groups: undefined, resolutions: [], verdicts: [], needs: [] };
  if (ownership !== 'ours' && !adopting) {
    const message =
      ownership === 'unowned'
        ? 'the upstream exists without our labels; delete it, or declare it in the file with adopt: true'
        : 'the upstream is labelled as managed by someone else';
    return { ...idle, desired: stored, reason: 'NotOwned', message };
  }
  const plan = declaration && resolve(input, declaration, adopting);
  const leave = (reason: Reason, message: string): Plan => {
    const { resolutions, verdicts } = plan ?? idle;
    return { ...idle, resolutions, verdicts, desired: leaveAsStored(input, reason), reason, message };
  };
  if (flags.frozen) return leave('Frozen', 'an operator froze it; only ejections change it until it is unfrozen');
  if (plan) return plan;
  if (choice.objections.length > 0) return leave('Invalid', choice.objections.slice(0, 5).join('; '));
  return leave('Undeclared', 'nothing declares it');
}

/** The stored document, but for what an operator has ordered and, unless it is frozen, what AWS is taking away. */
export function leaveAsStored({ owner, stored, flags, evidence }: PlanInput, reason: Reason): Document | undefined {
  if (stored === undefined || labels.ownership(stored.labels, owner) !== 'ours') return stored;
  const retired = new Map(
    stored.nodes.flatMap(({ instanceId: id = '' }) => {
      const leaves = !flags.frozen && barred(id, evidence.lookup(id), { ejected: flags.ejected, evidence });
      const retirement = leaves && evidence.retirement(id);
      return retirement ? [[id, retirement]] : [];
    }),
  );
  return amend(
    stored,
    { ...labels.remarked(stored.labels, flags, reason), ...labels.retirementLabels(retired) },
    ({ instanceId = '' }) => !flags.ejected.has(instanceId) && !retired.has(instanceId),
  );
}

function resolve(input: PlanInput, declaration: Declaration, adopting: boolean): Plan {
  const { now, owner, choice, declaredAt, stored, flags, evidence } = input;
  const earlier = input.groups ?? (stored && !adopting ? groupsOf(stored) : []);
  const inUse = [...earlier.flatMap(({ nodes }) => nodes), ...((adopting && stored?.nodes) || [])];
  const context = { now, declaration, evidence, ejected: flags.ejected, serving: new Set(inUse.map(identityOf)) };
  const pairs = pairGroups(context, earlier);
  const resolutions = declaration.sources.map((source, index) => resolveSource(source, pairs[index], context));
  const { nodes, verdicts } = place(resolutions);
  const needs = resolutions.flatMap((resolution) => resolution.needs);
  const summary = summarise(resolutions, nodes.length, choice.objections);
  const unbuilt = { built: false, groups: input.groups, resolutions, verdicts, needs };

  const undecided = resolutions.filter((resolution) => resolution.undecided);
  const dropped = earlier.some((group) => group.nodes.length > 0 && !pairs.includes(group));
  const atStake = nodes.length === 0 || dropped || resolutions.some(({ replaces }) => replaces);
  const waitUntil =
    Math.max(declaredAt, ...undecided.map(({ state }) => state.wantedAt)) + (atStake ? SWAP_MS : SETTLE_MS);
  if (undecided.length > 0 && now < waitUntil) {
    // A listing that was shared with another upstream may have been evicted.
    for (const { source, state } of undecided)
      if (!state.listing) needs.push({ kind: 'listing', source, at: declaredAt });
    needs.push({ kind: 'wake', at: waitUntil });
    const message = 'waiting for the first answers about its instances';
    return { ...unbuilt, desired: leaveAsStored(input, 'Pending'), reason: 'Pending', message };
  }
  if (adopting && nodes.length === 0) {
    return { ...unbuilt, ...summary, desired: stored, message: `${summary.message}; it is adopted once it has nodes` };
  }

  const groups = resolutions.map(({ group }) => group);
  const heading = { name: declaration.name, hash: declaration.hash, places: choice.places };
  const ourLabels = Object.assign(
    labels.headingLabels(owner, heading, summary.reason),
    labels.flagLabels({ ...flags, served: flags.served || nodes.length > 0, adopted: flags.adopted || adopting }),
    retirementLabels(input, verdicts),
    ...groups.map(labels.groupLabels),
  );
  return {
    ...unbuilt,
    ...summary,
    built: true,
    groups,
    desired: buildDocument(declaration.upstream, ourLabels, nodes, input.lastDesired),
  };
}

/** They go out with the write that removes the node, so that a lagging listing cannot bring it back after a restart. */
function retirementLabels({ now, stored, evidence }: PlanInput, verdicts: readonly SourceVerdict[]): labels.Labels {
  const recorded = [...labels.readRetirements(stored?.labels ?? {})];
  const ids = new Set([
    ...verdicts.flatMap(({ verdict }) => (verdict.reason === 'Retired' ? (verdict.instanceId ?? []) : [])),
    ...(stored?.nodes.flatMap(({ instanceId }) => instanceId ?? []) ?? []),
    ...recorded.flatMap(([id, { announcedAt }]) => (now < announcedAt + RETIRED_MS ? id : [])),
  ]);
  const retired = [...ids].flatMap((id) => {
    const retirement = evidence.retirement(id);
    return retirement ? [[id, retirement] as const] : [];
  });
  return labels.retirementLabels(retired.slice(0, MAX_RETIRED));
}
