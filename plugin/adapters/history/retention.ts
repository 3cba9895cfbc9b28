/** Which events the history keeps. One busy upstream, or one busy kind of event, pushes out only its own. */
import { groupBy } from '../../lib/collections.js';
import type { HistoryEvent } from '../../model/history.js';

export const MAX_BYTES = 8 * 1024 * 1024;
export const MAX_AGE_MS = 30 * 86_400_000;

/** An event as a line of JSON, with what it is looked up by. */
export interface Entry {
  /** Rises with each event of this process, from 1. It is 0 for those of earlier ones. */
  readonly serial: number;
  readonly at: number;
  readonly name: string | null;
  readonly kind: string;
  readonly instanceId: string | null;
  readonly line: string;
  readonly bytes: number;
}

export function entryOf(event: HistoryEvent, serial: number): Entry {
  const { at, name, kind, instance_id: instanceId } = event;
  // Readers of lines, newer Nodes among them, also break at these two.
  const line = JSON.stringify(event).replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029');
  return { serial, at: Date.parse(at), name, kind, instanceId, line, bytes: Buffer.byteLength(line) + 1 };
}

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
