/**
 * The store of discovery mode: the documents that the Admin API would hold, as files under state_dir. The first read of
 * a damaged file sets it aside and fails. The next read finds no file, so the upstream is written anew.
 */
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { JsonObject } from '../../../admin-client/wire.js';
import type { Clock } from '../../lib/clock.js';
import { type Log, messageOf } from '../../lib/log.js';
import { type DeclarationSource, type UpstreamStore, WriteRefused } from '../../model/ports.js';
import { commit, DRAFT_SUFFIX, draft, remove } from './disk.js';
import { stamped } from './document.js';
import { acquireLock } from './lock.js';
import { DamagedFile, FileReader, SET_ASIDE_SUFFIX } from './reader.js';

/** In discovery mode there is no Admin API to read declarations from. */
export const NO_DECLARATIONS: DeclarationSource = {
  list: async () => ({ items: [], gaps: [] }),
  get: async () => undefined,
};

export class StateDirError extends Error {
  override readonly name = 'StateDirError';
}

export interface FileStore extends UpstreamStore {
  /** Call it when no write is in flight. */
  close(): Promise<void>;
}

/** Opens the store for a command that runs beside the controller. It takes no lock, and creates and repairs nothing. */
export function readFileStore(stateDir: string): UpstreamStore {
  const reader = new FileReader(stateDir);
  const refuse = (): Promise<never> => Promise.reject(new WriteRefused(`${stateDir} was opened only for reading`));
  return { list: () => reader.list(), get: (id) => reader.get(id), put: refuse, delete: refuse };
}

/** Rejects with a `StateDirError` if the folder cannot be written, or another controller uses it. */
export async function openFileStore(stateDir: string, { clock, log }: { clock: Clock; log: Log }): Promise<FileStore> {
  const reader = new FileReader(stateDir);
  const named = (error: unknown): string => `state_dir ${stateDir}: ${messageOf(error)}`;
  const refuseStart = (cause: unknown): never => {
    throw new StateDirError(named(cause), { cause });
  };
  const lock = await acquireLock(stateDir, clock).catch(refuseStart);
  try {
    const drafts = (await reader.fileNames()).filter((name) => name.endsWith(DRAFT_SUFFIX));
    for (const name of drafts) await rm(join(reader.folder, name), { force: true });
  } catch (cause) {
    await lock.release();
    refuseStart(cause);
  }

  /** Reports a failure as a write that surely did not happen. Use it only for steps before the rename. */
  async function orRefuse<T>(step: () => Promise<T> | T): Promise<T> {
    try {
      return await step();
    } catch (cause) {
      throw new WriteRefused(named(cause), { cause });
    }
  }

  async function textOf(id: string, document: JsonObject): Promise<string> {
    const before = await reader.get(id).catch(() => undefined);
    return `${JSON.stringify(stamped(id, document, before, clock))}\n`;
  }

  return {
    async list() {
      await orRefuse(() => lock.assertHeld());
      return reader.list();
    },
    async get(id) {
      try {
        return await reader.get(id);
      } catch (error) {
        if (!(error instanceof DamagedFile)) throw error;
        lock.assertHeld();
        const setAside = reader.pathOf(id) + SET_ASIDE_SUFFIX;
        await rename(reader.pathOf(id), setAside);
        const fields = { upstream: id, error: error.message, set_aside: setAside };
        log.error(fields, 'damaged file set aside; it is made anew, and gateways keep their nodes');
        throw error;
      }
    },
    async put(id, document) {
      const temporary = await orRefuse(async () => draft(reader.pathOf(id), await textOf(id, document)));
      try {
        await orRefuse(() => lock.assertHeld());
        await commit(temporary, reader.pathOf(id));
      } catch (error) {
        await rm(temporary, { force: true });
        throw error;
      } finally {
        reader.forget(id);
      }
    },
    async delete(id) {
      await orRefuse(() => lock.assertHeld());
      // If the damaged copy stayed, it would look like an upstream that is waiting to be rebuilt.
      await remove(reader.pathOf(id) + SET_ASIDE_SUFFIX);
      await remove(reader.pathOf(id));
      reader.forget(id);
    },
    close: async () => void (await lock.release()),
  };
}
