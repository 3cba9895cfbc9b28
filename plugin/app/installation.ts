/**
 * Gives each installation an id, so that a gateway that is given the addresses of two installations follows only one.
 */
import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '../adapters/files/disk.js';
import type { Settings } from '../config/settings.js';
import { hashOf } from '../declarations/hash.js';

/**
 * The id must be the same on all replicas, so it comes from settings that they share. With a state_dir there is only
 * one replica, and a random id is kept there.
 */
export async function installationOf({ mode, owner, etcd, stateDir, stateLocation }: Settings): Promise<string> {
  if (stateLocation) return hashOf([stateLocation.bucket, stateLocation.prefix]);
  if (mode !== 'discovery' || stateDir === undefined) return hashOf([mode, owner, etcd?.prefix]);
  const path = join(stateDir, 'installation');
  const kept = await readFile(path, 'utf8').catch(unlessMissing);
  const text = kept || `${randomUUID()}\n`;
  if (!kept) await writeFile(path, text);
  return hashOf(text);
}
