/** One reason and one sentence for a whole upstream: the most pressing of what its sources have to say. */

import { groupBy } from '../lib/collections.js';
import { count } from '../lib/words.js';
import type { Reason } from '../model/reasons.js';
import { describeSelector } from '../model/selector.js';
import { HOLD_MS } from './losses.js';
import type { Resolution } from './source.js';

export interface Summary {
  readonly reason: Reason;
  readonly message: string;
}

export function summarise(resolutions: readonly Resolution[], nodes: number, objections: readonly string[]): Summary {
  if (objections.length > 0) {
    return { reason: 'Conflict', message: `the declaration in effect stays; ${objections.slice(0, 5).join('; ')}` };
  }
  for (const { source, failure } of resolutions) {
    const where = resolutions.length > 1 ? `${describeSelector(source)} in ${source.region}: ` : '';
    if (failure) return { reason: failure.reason, message: where + failure.message };
  }
  const held = resolutions.reduce((total, { group }) => total + group.holds.size, 0);
  if (held > 0) {
    const wait = `they leave at the first listing ${HOLD_MS / 1000} s later, or on approval`;
    return {
      reason: 'RemovalHeld',
      message: `${count(held, 'node')} went missing at once, and not for certain; ${wait}`,
    };
  }
  const until = resolutions.find(({ group }) => group.handover)?.group.handover?.until;
  if (until !== undefined) {
    const latest = new Date(until).toISOString();
    return { reason: 'HandingOver', message: `the old nodes stay until a new instance is ready, or until ${latest}` };
  }
  if (resolutions.some(({ state }) => state.listedAt === undefined)) {
    return { reason: 'Pending', message: 'the first listing has not come back yet' };
  }
  if (nodes > 0) return { reason: 'Discovered', message: count(nodes, 'node') };

  const verdicts = resolutions.flatMap((resolution) => resolution.verdicts);
  const tally = [...groupBy(verdicts, ({ reason }) => reason)].map(([reason, { length }]) => `${length} ${reason}`);
  const selectors = resolutions.map(({ source }) => `${describeSelector(source)} in ${source.region}`).join(', or ');
  return {
    reason: verdicts.some(({ waiting }) => waiting) ? 'NotReady' : 'NoMatchingInstances',
    message: `no instance ${tally.length > 0 ? `can serve (${tally.join(', ')}) for` : 'matches'} ${selectors}`,
  };
}
