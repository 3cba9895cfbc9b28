import { createHash } from 'node:crypto';
import { isJsonObject } from '../../admin-client/wire.js';
import { compareText } from '../lib/collections.js';

/** Gives JSON with sorted keys, because each of a gateway's workers returns an object's keys in a different order. */
export function sortedJson(value: unknown): string {
  return JSON.stringify(value, (_key, inner: unknown) =>
    isJsonObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => compareText(a, b))) : inner,
  );
}

/** Hashes are stored on upstreams, so the results of this function and of `sortedJson` must never change. */
export function hashOf(value: unknown): string {
  return createHash('sha256').update(sortedJson(value)).digest('hex').slice(0, 12);
}
