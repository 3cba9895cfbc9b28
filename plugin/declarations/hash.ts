import { createHash } from 'node:crypto';
import { isJsonObject } from '../../admin-client/wire.js';
import { compareText } from '../lib/collections.js';

/** With sorted keys. Each of a gateway's workers lists a stored object's keys in an order of its own. */
export function sortedJson(value: unknown): string {
  return JSON.stringify(value, (_key, inner: unknown) =>
    isJsonObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => compareText(a, b))) : inner,
  );
}

/** Hashes are stored on upstreams, so this function is a stored format, and `sortedJson` with it. */
export function hashOf(value: unknown): string {
  return createHash('sha256').update(sortedJson(value)).digest('hex').slice(0, 12);
}
