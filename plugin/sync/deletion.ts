/** When an upstream that is no longer declared may be deleted (G10). */

import type { Scan } from '../declarations/catalog.js';
import { serviceReference } from '../declarations/resources.js';
import { DELETION_MS } from '../model/delays.js';

const MAX_WITHOUT_APPROVAL = 5;

export interface Orphan {
  readonly since: number;
  readonly approval: 'needless' | 'awaited' | 'given';
}

export type Deletion =
  | { readonly kind: 'in-use'; readonly place: string }
  | { readonly kind: 'held' }
  /** It waits for a complete scan that starts at `scanAt` or later. That time is `Infinity` while scans fail. */
  | { readonly kind: 'waiting'; readonly scanAt: number }
  | { readonly kind: 'due' };

export function deletionOf(upstreamId: string, name: string | undefined, orphan: Orphan, scan: Scan): Deletion {
  const place = scan.references.get(upstreamId) ?? scan.references.get(serviceReference(name ?? ''));
  if (place !== undefined) return { kind: 'in-use', place };
  if (orphan.approval === 'awaited') return { kind: 'held' };
  const scanAt = Math.max(orphan.since, scan.unbrokenSince ?? Infinity) + DELETION_MS;
  return scan.startedAt >= scanAt && scan.hasStreamRoutes ? { kind: 'due' } : { kind: 'waiting', scanAt };
}

/**
 * If many declarations vanish at once, etcd was probably restored or the file is wrong. Gives the deletions to defer.
 */
export function massDeletion<Each extends { readonly orphan: Orphan | undefined }>(
  upstreams: readonly Each[],
  stillDeclared: number,
  now: number,
): Each[] {
  const recent = upstreams.filter(
    ({ orphan }) => orphan && orphan.approval !== 'given' && now - orphan.since <= DELETION_MS,
  );
  if (recent.length <= MAX_WITHOUT_APPROVAL || recent.length <= stillDeclared) return [];
  return recent.filter(({ orphan }) => orphan?.approval === 'needless');
}
