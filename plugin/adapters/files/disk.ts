/** Writes files atomically. A change that has resolved survives a loss of power. */
import { randomUUID } from 'node:crypto';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';

export const DRAFT_SUFFIX = '.tmp';

/** Writes and syncs a temporary file beside `path`, and gives its name for `commit`. */
export async function draft(path: string, text: string): Promise<string> {
  const created = await mkdir(dirname(path), { recursive: true });
  if (created !== undefined) await syncFolderOf(created);
  const temporary = `${path}.${randomUUID()}${DRAFT_SUFFIX}`;
  // An upstream's fields can hold a private key.
  const file = await open(temporary, 'wx', 0o600);
  try {
    await file.writeFile(text);
    await file.sync();
    return temporary;
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

export async function commit(temporary: string, path: string): Promise<void> {
  await rename(temporary, path);
  await syncFolderOf(path);
}

export async function remove(path: string): Promise<void> {
  await rm(path, { force: true });
  await syncFolderOf(path).catch(unlessMissing);
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error && 'code' in error && error.code === code;
}

export function unlessMissing(error: unknown): undefined {
  if (hasCode(error, 'ENOENT')) return undefined;
  throw error;
}

async function syncFolderOf(path: string): Promise<void> {
  const folder = await open(dirname(path), 'r');
  await folder.sync().finally(() => folder.close());
}
