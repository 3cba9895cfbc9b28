import { createHash } from 'node:crypto';
import { isJsonObject } from '../../admin-client/wire.js';
import { compareText } from '../lib/collections.js';

/** The order of keys does not count. Hashes are stored on upstreams, so this function is a stored format. */
export function hashOf(value: unknown): string {
  const text = JSON.stringify(value, (_key, inner: unknown) =>
    isJsonObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => compareText(a, b))) : inner,
  );
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
