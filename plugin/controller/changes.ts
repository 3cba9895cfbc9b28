/**
 * The history's events for the step from one view of an upstream to the next. A _change_ is something that this process
 * saw happen. A _state_ may be older than the process, so it is recorded only if the history does not have it yet.
 */
import { isDeepStrictEqual } from 'node:util';
import { sameDeclaration } from '../declarations/declaration.js';
import { COUNTS_TOPIC, type HistoryEvent } from '../model/history.js';
import { withoutSecrets } from '../model/secrets.js';
import { demotedOf } from '../planning/document.js';
import { readHeading } from '../planning/labels.js';
import { identityOf, type Target } from '../planning/model.js';
import type { Plan } from '../planning/plan.js';
import type { View } from '../sync/view.js';
import { countsOf } from './report.js';

export type Event = Pick<HistoryEvent, 'kind' | 'message'> & Partial<HistoryEvent>;
/** Gives the upstream's latest recorded event on a topic. */
export type Latest = (topic: string) => HistoryEvent | undefined;

export function changesOf(before: View, view: View): Event[] {
  return [...editsOf(before, view), ...movesOf(before, view), ...demotionsOf(before, view)];
}

/** Without `before`, every state of the view is checked against the history. */
export function statesOf(before: View | undefined, view: View, latest: Latest): Event[] {
  const events = [...outsidersOf(before, view, latest), ...healthOf(before, view, latest)];
  const { reason, message } = view.summary;
  const isNew = reason !== before?.summary.reason && reason !== 'Pending' && latest('reason')?.reason !== reason;
  return isNew ? [...events, { kind: 'reason', reason, message }] : events;
}

function editsOf(before: View, { choice, readAt, stored }: View): Event[] {
  const [old, next] = [before.readAt === undefined ? undefined : before.choice.declaration, choice.declaration];
  if (readAt === undefined || old === next || (old && next && sameDeclaration(old, next))) return [];
  const isFirstRead = before.readAt === undefined;
  if (isFirstRead && readHeading(stored?.labels ?? {}).hash === next?.hash) return [];
  const edited = isFirstRead && stored ? 'edited while no controller ran' : old ? 'edited' : 'declared';
  const message = next ? `${edited}, in ${choice.places.slice(0, 3).join(', ')}` : 'no valid declaration is left';
  const shown = (declaration: typeof old) => (declaration ? withoutSecrets(declaration.input) : null);
  return [{ kind: 'declaration', message, old: shown(old), new: shown(next) }];
}

function movesOf(before: View, { changes: [change], since, flags }: View): Event[] {
  if (change === undefined || change === before.changes[0]) return [];
  const reasonOf = (id: string) => (flags.ejected.has(id) ? 'Ejected' : since.get(id)?.reason);
  return (['join', 'leave'] as const).flatMap((kind) =>
    change[kind === 'join' ? 'added' : 'removed'].map(({ instance, address, why }) => ({
      kind,
      instance_id: instance,
      message: `${address}: ${why}`,
      address,
      reason: kind === 'leave' ? reasonOf(instance) : undefined,
    })),
  );
}

function demotionsOf(before: View, { stored, plan }: View): Event[] {
  if (stored === before.stored || !stored || !before.stored) return [];
  const [was, planned] = [demotedOf(before.stored.nodes), demotedOf(plan?.desired?.nodes ?? [])];
  return stored.nodes.flatMap((node): Event[] => {
    const id = identityOf(node);
    if (was.has(id) === (node.demotion !== undefined)) return [];
    const why = node.demotion && (planned.get(id) ?? node.demotion).message;
    return [{ kind: why ? 'demote' : 'return', instance_id: id, message: why ?? 'takes requests again' }];
  });
}

/**
 * Records why listed instances are not nodes, and when they are no longer listed. Nodes get join and leave events
 * instead.
 */
function outsidersOf(before: View | undefined, view: View, latest: Latest): Event[] {
  const { plan, since, stored } = view;
  if (plan === undefined || plan === before?.plan) return [];
  const known = outsidersIn(before?.plan);
  const events: Event[] = [];
  for (const [id, { reason, message }] of outsidersIn(plan)) {
    const isSame = (other?: { readonly reason?: string; readonly message: string }): boolean =>
      other?.reason === reason && (reason !== 'NotReady' || gistOf(other.message) === gistOf(message));
    if (since.get(id)?.reason !== reason || isSame(known.get(id)) || isSame(latest(id))) continue;
    events.push({ kind: 'out', instance_id: id, reason, message });
  }
  const isListed = plan.resolutions.length > 0 && plan.resolutions.every(({ state }) => state.listing);
  for (const id of (isListed && before?.since.keys()) || []) {
    if (!since.has(id)) events.push({ kind: 'gone', instance_id: id, message: 'is no longer listed' });
  }
  const nodes = new Set(events.length > 0 ? stored?.nodes.map(identityOf) : []);
  return events.filter(({ instance_id: id }) => !nodes.has(id ?? ''));
}

function outsidersIn(plan: Plan | undefined): Map<string, Target> {
  const targets = plan?.targets.filter(({ instanceId, node, undecided }) => instanceId && !node && !undecided);
  return new Map(targets?.map((target) => [target.instanceId ?? '', target]));
}

/** What follows the colon is a probe's latest answer, which can change with every probe. */
function gistOf(message: string): string | undefined {
  return message.split(': ')[0];
}

/** The nodes' first passed probes make one event at most, or each start would fill the history with them. */
function healthOf(before: View | undefined, view: View, latest: Latest): Event[] {
  const { plan } = view;
  if (plan === undefined || plan.health === before?.plan?.health) return [];
  const events: Event[] = [];
  let [firstAnswers, unknown] = [0, 0];
  for (const [id, state] of plan.health) {
    const [was, is] = [before?.plan?.health.get(id)?.health ?? 'unknown', state?.health ?? 'unknown'];
    if (is === 'unknown') unknown += 1;
    if (is === 'unknown' || is === was) continue;
    if (was === 'unknown' && is === (gistOf(latest(`health ${id}`)?.message ?? '') || 'healthy')) {
      firstAnswers += Number(before?.plan?.health.has(id) ?? true);
    } else events.push({ kind: 'health', instance_id: id, message: state?.problem ? `${is}: ${state.problem}` : is });
  }
  if (events.length > 0 || firstAnswers === 0 || unknown > 0) return events;
  const isNews = !isDeepStrictEqual(latest(COUNTS_TOPIC)?.counts, countsOf(view));
  return isNews ? [{ kind: 'health', message: 'the health of every node is known' }] : [];
}
