/**
 * The journal is kept only for status and logs. It says why nodes join and leave, since when, and what the last writes
 * were.
 */
import type { Change } from '../model/status.js';
import type { Document } from '../planning/document.js';
import { identityOf } from '../planning/model.js';
import type { Plan } from '../planning/plan.js';
import type { View } from './view.js';

const MAX_CHANGES = 10;

export type Journal = Pick<View, 'since' | 'why' | 'changes' | 'writtenAt'>;

export const EMPTY_JOURNAL: Journal = { since: new Map(), why: new Map(), changes: [], writtenAt: undefined };

export function planned(journal: Journal, plan: Plan, stored: Document | undefined, wall: number): Journal {
  const since = new Map<string, { readonly reason: string; readonly at: number }>();
  for (const target of plan.targets) {
    const { instanceId, node } = target;
    if (instanceId === undefined || (since.has(instanceId) && !node)) continue;
    const [before, reason] = [journal.since.get(instanceId), node ? 'Admitted' : target.reason];
    since.set(instanceId, before?.reason === reason ? before : { reason, at: wall });
  }
  if (plan.desired?.fingerprint === stored?.fingerprint) return { ...journal, since };

  const [has, wants] = [new Set(stored?.nodes.map(identityOf)), new Set(plan.desired?.nodes.map(identityOf))];
  const why = new Map([...journal.why].filter(([id]) => has.has(id) !== wants.has(id)));
  for (const { instanceId: id = '', node, message } of plan.targets) {
    if (has.has(id) !== wants.has(id) && wants.has(id) === (node !== undefined) && !(node && why.has(id)))
      why.set(id, message);
  }
  for (const id of plan.flags.ejected)
    if (has.has(id) && !plan.flags.drained.has(id)) why.set(id, 'an operator ejected it');
  return { ...journal, since, why };
}

export function settled(journal: Journal): Journal {
  return { ...journal, why: EMPTY_JOURNAL.why };
}

export function explained(journal: Journal, ids: readonly string[], message: string): Journal {
  return { ...journal, why: new Map([...journal.why, ...ids.map((id) => [id, message] as const)]) };
}

export function written(journal: Journal, change: Change, now: number): Journal {
  return { ...journal, changes: [change, ...journal.changes].slice(0, MAX_CHANGES), writtenAt: now };
}
