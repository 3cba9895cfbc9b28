/** Finds the nodes that an edit takes out, and checks that each still runs. The budget decides when they leave. */
import { MISSING_MS, STALL_MS, WAITING_MS } from '../model/delays.js';
import type { Need } from '../model/evidence.js';
import type { VerdictReason } from '../model/reasons.js';
import { admit, barred, follow, outOfService } from './admission.js';
import type { Placed } from './document.js';
import {
  type Context,
  type Group,
  identityOf,
  isOutdated,
  lastCheck,
  type Node,
  out,
  type Verdict,
  wakeAtWall,
} from './model.js';
import type { SourceVerdict } from './placement.js';
import type { Resolution } from './source.js';

/** The reasons for which a node may have no address yet, after an edit of the port or address fields. */
const UNRESOLVED: readonly (VerdictReason | undefined)[] = ['Outdated', 'NoAddress', 'BadPortTag', 'NotReady'];
const UNKNOWN_HASHES = { selector: '-', address: '-', port: '-' };

export interface Outgoing {
  /** It has only the nodes that could stay. */
  readonly group: Group;
  /** There is one for every old node, including those that must leave. */
  readonly verdicts: readonly Verdict[];
  readonly needs: readonly Need[];
}

/** `merged` are the verdicts of the declaration as it now stands, and `placed` the nodes of the last document. */
export function outgoingOf(
  earlier: readonly Group[],
  resolutions: readonly Resolution[],
  merged: readonly SourceVerdict[],
  placed: readonly Placed[],
  main: Resolution | undefined,
  context: Context,
): Outgoing[] {
  const { weight } = context.declaration;
  const isPaired = (group: Group): boolean => resolutions.some(({ before }) => before === group);
  const isMoving = (group: Group): boolean =>
    resolutions.some(({ before, source }) => before === group && isOutdated(group, source, context.declaration));
  const mayHaveAny = (group: Group): boolean => !isPaired(group) || isMoving(group) || weight === 0;
  if (!earlier.some(mayHaveAny) && !resolutions.some(({ source }) => source.share === 0)) return [];

  const judged = new Map(merged.map(({ verdict }) => [verdict.instanceId, verdict]));
  const taken = new Set(merged.flatMap(({ verdict: { node } }) => (node ? identityOf(node) : [])));
  // Only the verdict of a node's own source tells whether the edit took it out.
  const reasons = new Map(merged.map(({ source, verdict }) => [`${source}/${verdict.instanceId}`, verdict.reason]));
  const isEditedOut = (group: Group, { instanceId }: Node): boolean => {
    const reason = reasons.get(`${resolutions.findIndex(({ before }) => before === group)}/${instanceId}`);
    if (!isPaired(group) || reason === 'ZeroShare' || (reason === 'ZeroWeight' && weight === 0)) return true;
    return isMoving(group) && UNRESOLVED.includes(reason);
  };
  // A rollback in the middle of a hand-over need not match the size of the fleet that it abandons.
  const isRollback = resolutions.some(({ before }) => before?.handover);
  const groups = earlier.flatMap((group) => {
    const nodes = group.nodes.filter((node) => !taken.has(identityOf(node)) && isEditedOut(group, node));
    for (const node of nodes) taken.add(identityOf(node));
    const peak = group.handover ? group.peak : isRollback ? 0 : group.nodes.length;
    return nodes.length > 0 ? { ...group, nodes, peak } : [];
  });
  const successor = main && isEstablished(main, earlier) ? main.source.selectorHash : undefined;
  return begin(groups, placed, context).map((group) => review(group, successor, judged, context));
}

/** Whether a source has been listed, or has not been edited. If so, a failure to list it removes nothing (G5). */
export function isEstablished({ source, state, before, verdicts }: Resolution, earlier: readonly Group[]): boolean {
  const isRecorded = earlier.some(({ handover }) => handover?.successor === source.selectorHash);
  const isUnchanged = before !== undefined && !verdicts.some(({ reason }) => reason === 'Outdated');
  return state.listedAt !== undefined || isUnchanged || isRecorded;
}

/** Begins a hand-over. The old nodes' shares are no longer declared, so they get weights in the same proportions. */
function begin(groups: readonly Group[], placed: readonly Placed[], { wall }: Context): Group[] {
  const was = new Map(placed.map((node) => [identityOf(node), node]));
  const top = placed.reduce((highest, { priority }) => Math.max(highest, priority), -Infinity);
  const begun = groups.filter(({ handover }) => handover);
  const measure = (begun.length > 0 ? begun : groups).flatMap(({ nodes }) => nodes);
  const leading = measure.flatMap((node) => was.get(identityOf(node)) ?? []).filter((node) => node.priority === top);
  const total = (key: 'weight' | 'scaledWeight'): number => leading.reduce((sum, node) => sum + node[key], 0);
  const scale = total('weight') / total('scaledWeight') || 1;
  const stalls = groups.map(({ handover }) => handover?.stallsAt ?? Infinity);
  const stallsAt = Math.min(...stalls, Math.floor((wall + STALL_MS) / 1000) * 1000);
  return groups.map((group) => {
    if (group.handover) return group;
    const priority = group.nodes.map((node) => was.get(identityOf(node))?.priority).find((each) => each !== undefined);
    const nodes = group.nodes.map((node) => {
      const old = was.get(identityOf(node));
      return old?.priority === top ? { ...node, weight: Math.ceil(old.scaledWeight * scale - 1e-9) } : node;
    });
    const handover = { successor: undefined, stallsAt, priority: priority === top ? undefined : priority };
    return { ...group, hashes: group.hashes ?? UNKNOWN_HASHES, nodes, missing: new Map(), handover };
  });
}

function review(
  group: Group,
  successor: string | undefined,
  judged: ReadonlyMap<string | undefined, Verdict>,
  context: Context,
): Outgoing {
  const { now, wall, declaration, evidence } = context;
  const { stallsAt = wall, priority } = group.handover ?? {};
  const scope = group.scope ?? declaration.sources[0];
  const checksService = declaration.sources.some((source) => source.checksService);
  // No listing has these nodes, so they are looked up by id.
  const at = lastCheck(context);
  const needs: Need[] = [{ kind: 'wake', at: at + WAITING_MS }];
  const missing = new Map<string, number>();

  const refusalOf = ({ instanceId, instance }: Node): Verdict | undefined => {
    if (instanceId === undefined || scope === undefined) return undefined;
    const lookup = evidence.lookups.get(instanceId);
    const state = lookup?.instance?.state ?? 'running';
    if (state !== 'running') return out(instanceId, 'NotRunning', `is ${state}`);
    if (judged.get(instanceId)?.reason === 'NotRunning') return judged.get(instanceId);
    if (lookup && !lookup.instance) missing.set(instanceId, group.missing.get(instanceId) ?? now);
    if (now >= (missing.get(instanceId) ?? Infinity) + MISSING_MS)
      return out(instanceId, 'NotListed', 'is unknown to AWS');
    needs.push({ kind: 'lookup', scope, instanceId, at });
    if (checksService) needs.push(follow(instanceId, scope, false));
    return (
      barred(instanceId, (lookup?.instance ?? instance)?.launchedAt, scope, context) ??
      (checksService ? outOfService(instanceId, scope, context) : undefined)
    );
  };
  // The node stays as it is: a new port or address type belongs to its successors.
  const verdicts = group.nodes.map((node): Verdict => {
    const verdict = refusalOf(node) ?? admit(node);
    const next = judged.get(node.instanceId);
    const obstacle = UNRESOLVED.includes(next?.reason) ? `; under the present one it ${next?.message}` : '';
    const message = `is of the earlier declaration, and stays until its successors can take the traffic${obstacle}`;
    return verdict.node
      ? { ...verdict, reason: 'Kept', message }
      : out(node.instanceId, verdict.reason, verdict.message);
  });
  if (wall < stallsAt) needs.push(wakeAtWall(stallsAt, context));
  const nodes = verdicts.flatMap(({ node }) => node ?? []);
  return { group: { ...group, nodes, missing, handover: { successor, stallsAt, priority } }, verdicts, needs };
}
