/** Which events the history keeps. One busy upstream, or one busy kind of event, pushes out only its own. */
import { groupBy } from '../../lib/collections.js';
import type { Entry } from './lines.js';

export const MAX_BYTES = 8 * 1024 * 1024;
/** A store is written anew before it would grow past this size. */
export const MAX_STORED_BYTES = 2 * MAX_BYTES;
export const MAX_AGE_MS = 30 * 86_400_000;

export function bytesOf(entries: readonly Entry[]): number {
  return entries.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Each kind of event of each upstream gets an equal share of `room`, and what one leaves goes to the others. */
export function retain(entries: readonly Entry[], room: number): Entry[] {
  const groups = [...groupBy(entries, ({ kind, name }) => `${kind} ${name}`).values()]
    .map((members) => ({ members, bytes: bytesOf(members) }))
    .sort((a, b) => a.bytes - b.bytes);
  const dropped = new Set<Entry>();
  let left = room;
  for (const [index, group] of groups.entries()) {
    const share = left / (groups.length - index);
    for (const oldest of group.members) {
      if (group.bytes <= share) break;
      dropped.add(oldest);
      group.bytes -= oldest.bytes;
    }
    left -= group.bytes;
  }
  return entries.filter((entry) => !dropped.has(entry));
}
