/**
 * Reads the upstreams under a state_dir, one file each, and changes nothing. A damaged file is reported, and none of it
 * is used.
 */
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { printable } from '../../../admin-client/replies.js';
import { messageOf } from '../../lib/log.js';
import type { Listed, StoredUpstream } from '../../model/ports.js';
import { hasCode, unlessMissing } from './disk.js';
import { ID, MAX_DOCUMENT_BYTES, objectionToStored } from './document.js';

export const SET_ASIDE_SUFFIX = '.damaged';
const FILE_NAME = /^([a-zA-Z0-9._-]{1,64})\.json(\.damaged)?$/;

/** The file could be read, and does not hold an upstream. */
export class DamagedFile extends Error {
  override readonly name = 'DamagedFile';
}

export class FileReader {
  readonly folder: string;
  /** Caches each parsed file, so that listing unchanged files costs one stat for each. */
  readonly #known = new Map<string, { readonly stamp: string; readonly stored: StoredUpstream }>();

  constructor(stateDir: string) {
    this.folder = join(stateDir, 'upstreams');
  }

  pathOf(id: string): string {
    if (!ID.test(id)) throw new Error(`"${printable(id)}" cannot be an upstream's id`);
    return join(this.folder, `${id}.json`);
  }

  async fileNames(): Promise<string[]> {
    return (await readdir(this.folder).catch(unlessMissing)) ?? [];
  }

  async list(): Promise<Listed<StoredUpstream>> {
    const ids = new Set((await this.fileNames()).flatMap((name) => FILE_NAME.exec(name)?.[1] ?? []));
    for (const id of this.#known.keys()) if (!ids.has(id)) this.#known.delete(id);
    const items: StoredUpstream[] = [];
    const gaps: string[] = [];
    for (const id of ids) {
      try {
        const stored = await this.get(id);
        const setAside = this.pathOf(id) + SET_ASIDE_SUFFIX;
        if (stored) items.push(stored);
        else if (statSync(setAside, { throwIfNoEntry: false })) gaps.push(`${setAside} is not replaced yet`);
      } catch (error) {
        gaps.push(messageOf(error));
      }
    }
    return { items, gaps };
  }

  async get(id: string): Promise<StoredUpstream | undefined> {
    const path = this.pathOf(id);
    // This is synchronous because an asynchronous stat costs ten times as much.
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return undefined;
    const stamp = `${stats.ino}/${stats.size}/${stats.ctimeMs}`;
    const known = this.#known.get(id);
    if (known?.stamp === stamp) return known.stored;
    if (!stats.isFile() || stats.size > MAX_DOCUMENT_BYTES) throw damaged(path, 'it is not a file of at most 16 MiB');
    const bytes = await readFile(path).catch((error: unknown) => {
      if (hasCode(error, 'EIO')) throw damaged(path, 'the disk cannot read it');
      return unlessMissing(error);
    });
    if (bytes === undefined) return undefined;
    const version = createHash('sha256').update(stamp).update(bytes).digest('hex').slice(0, 16);
    const stored = { id, value: parse(path, id, bytes), version };
    this.#known.set(id, { stamp, stored });
    return stored;
  }

  /** Call this after writing a file, because file times are too coarse to show every change. */
  forget(id: string): void {
    this.#known.delete(id);
  }
}

function parse(path: string, id: string, bytes: Buffer): StoredUpstream['value'] {
  let value: StoredUpstream['value'];
  try {
    value = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    // The parser's own message quotes the file, which may hold a secret.
    throw damaged(path, 'it is not JSON');
  }
  const objection = objectionToStored(id, value);
  if (objection !== undefined) throw damaged(path, objection);
  return value;
}

function damaged(path: string, why: string): DamagedFile {
  return new DamagedFile(`${path} is damaged: ${printable(why)}`);
}
