/** The history on disk: a line with the version, then a line of JSON for each event. */
import { createReadStream } from 'node:fs';
import { appendFile, constants, mkdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { type HistoryEvent, historyEventSchema } from '../../model/history.js';
import { shownPath, withoutSecrets } from '../../model/secrets.js';
import { type Entry, entryOf, MAX_BYTES } from './retention.js';

const VERSION = 1;
const headerSchema = z.object({ version: z.number() });
/** The file is rewritten when it would grow past this size. */
export const MAX_FILE_BYTES = 2 * MAX_BYTES;

/** A missing file is empty. One that cannot be read, or is of another version, throws. */
export async function readEntries(path: string): Promise<{ entries: Entry[]; damaged: number }> {
  const found = { entries: [] as Entry[], damaged: 0 };
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
  if (!stats) return found;
  if (!stats.isFile()) throw new Error('it is not a file');
  const input = createReadStream(path, { start: Math.max(0, stats.size - 2 * MAX_FILE_BYTES) });
  try {
    for await (const line of createInterface({ input, crlfDelay: Infinity })) {
      const value = jsonOf(line);
      const event = historyEventSchema.safeParse(value).data;
      const version = event ? undefined : headerSchema.safeParse(value).data?.version;
      if (event) found.entries.push(entryOf(cleaned(event), 0));
      else if (version === undefined) found.damaged += Number(line.trim() !== '');
      else if (version !== VERSION)
        throw new Error(`it has version ${version}, and this release knows only ${VERSION}`);
    }
  } finally {
    input.destroy();
  }
  return found;
}

/** Throws if the file has gone, since a new one would lack its first line. */
export function appendEntries(path: string, entries: readonly Entry[]): Promise<void> {
  return appendFile(path, linesOf(entries), { flag: constants.O_WRONLY | constants.O_APPEND });
}

/** A crash or a full disk leaves the old file whole. */
export async function writeEntries(path: string, entries: readonly Entry[]): Promise<void> {
  const draft = `${path}.new`;
  await mkdir(dirname(path), { recursive: true });
  try {
    await writeFile(draft, `${JSON.stringify({ version: VERSION })}\n${linesOf(entries)}`, {
      mode: 0o600,
      flush: true,
    });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

/** A file from an earlier release can hold secrets, in an edited declaration or in the path of a failed probe. */
function cleaned(event: HistoryEvent): HistoryEvent {
  return {
    ...event,
    message: event.message.replace(/(?<=GET )\/\S+/g, shownPath),
    ...(event.old && { old: withoutSecrets(event.old) }),
    ...(event.new && { new: withoutSecrets(event.new) }),
  };
}

function linesOf(entries: readonly Entry[]): string {
  return entries.map(({ line }) => `${line}\n`).join('');
}

function jsonOf(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
