/** The history's stored form, which is the same in every store: a line with the version, then lines of JSON. */
import { z } from 'zod';
import { type HistoryEvent, historyEventSchema, type Sample, topicOf } from '../../model/history.js';
import { shownPath, withoutSecrets } from '../../model/secrets.js';

const VERSION = 1;
export const HEADER = `${JSON.stringify({ version: VERSION })}\n`;

/**
 * An id and a count of demoted nodes do not count toward the limit, so that a full history of release 0.1.0 still fits.
 */
const UNCOUNTED_BYTES = 34;

const headerSchema = z.object({ version: z.number() });
const sampleSchema = z
  .object({
    from: z.number(),
    to: z.number(),
    measuredMs: z.number().positive(),
    keys: z.array(z.string()),
    values: z.array(z.number()).transform((values) => Float32Array.from(values)),
  })
  .refine(({ from, to, keys, values }) => from < to && values.length === 4 * keys.length);

/** An event as a line of JSON, with what it is looked up by. */
export interface Entry {
  readonly id: number;
  readonly at: number;
  readonly name: string | null;
  readonly kind: string;
  readonly instanceId: string | null;
  readonly topic: string | undefined;
  readonly hasCounts: boolean;
  readonly line: string;
  readonly bytes: number;
  /** This process recorded it. */
  readonly isOwn: boolean;
  /** A bit for each store that holds it. */
  storedIn: number;
}

/** Ids follow the clock, so that the events of different processes merge in order and need no shared counter. */
export function idAfter(lastId: number, wall: number): number {
  return Math.max(lastId + 1, Math.floor(wall) * 1000 || 0);
}

export function entryOf(event: HistoryEvent, id: number, isOwn: boolean): Entry {
  const { at, name, kind, instance_id: instanceId, counts } = event;
  const line = lineOf({ ...event, id });
  const [topic, hasCounts, bytes] = [
    topicOf(event),
    counts !== undefined,
    Buffer.byteLength(line) + 1 - UNCOUNTED_BYTES,
  ];
  return { id, at: Date.parse(at), name, kind, instanceId, topic, hasCounts, line, bytes, isOwn, storedIn: 0 };
}

/** Release 0.1.0 gave a node's address, and the fact that it was ejected, only in the message. */
export function eventOf({ line, kind }: Entry): HistoryEvent {
  const event: HistoryEvent = JSON.parse(line);
  if ((kind !== 'join' && kind !== 'leave') || event.address !== undefined) return event;
  const [, address, why] = /^(\S+:\d+): (.*)/.exec(event.message) ?? [];
  return { ...event, address, ...(why === 'an operator ejected it' && { reason: 'Ejected' }) };
}

export function textOf(entries: readonly Entry[], samples: readonly Sample[]): string {
  const measured = samples.map((sample) => lineOf({ ...sample, values: Array.from(sample.values, Math.round) }));
  return [...entries.map(({ line }) => line), ...measured, ''].join('\n');
}

export interface Contents {
  readonly entries: Entry[];
  readonly samples: Sample[];
  bytes: number;
  damaged: number;
  hasHeader: boolean;
}

/** Throws if the history is of another version. */
export async function parseLines(lines: AsyncIterable<string> | Iterable<string>): Promise<Contents> {
  const found: Contents = { entries: [], samples: [], bytes: 0, damaged: 0, hasHeader: false };
  for await (const line of lines) {
    found.bytes += line.length + 1;
    const value = jsonOf(line);
    const schema = 'keys' in value ? sampleSchema : 'version' in value && !('at' in value) ? headerSchema : undefined;
    const item = (schema ?? historyEventSchema).safeParse(value).data;
    if (item === undefined) found.damaged += Number(line.trim() !== '');
    else if ('keys' in item) found.samples.push(item);
    else if ('at' in item) {
      const id = item.id ?? idAfter(found.entries.at(-1)?.id ?? 0, Date.parse(item.at));
      found.entries.push(entryOf(cleaned(item), id, false));
    } else if (item.version === VERSION) found.hasHeader = true;
    else throw new Error(`it has version ${item.version}, and this release knows only ${VERSION}`);
  }
  return found;
}

/** An earlier release stored secrets, in an edited declaration or in the path of a failed probe. */
function cleaned(event: HistoryEvent): HistoryEvent {
  return {
    ...event,
    message: event.message.replace(/(?<=GET )\/\S+/g, shownPath),
    ...(event.old && { old: withoutSecrets(event.old) }),
    ...(event.new && { new: withoutSecrets(event.new) }),
  };
}

/** Readers of lines, newer Nodes among them, also break at the two characters that are escaped here. */
function lineOf(value: object): string {
  return JSON.stringify(value).replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029');
}

/** Empty for a line that is not JSON. */
function jsonOf(line: string): object {
  try {
    return Object(JSON.parse(line));
  } catch {
    return {};
  }
}
