/** The Admin API as a source of declarations and a store of upstreams. */
import { AdminError, type AdminErrorKind } from '../../../admin-client/errors.js';
import { printable } from '../../../admin-client/replies.js';
import type { AdminApi, Collection, Entry } from '../../../admin-client/wire.js';
import {
  type DeclarationSource,
  type GatewayResource,
  type Listed,
  type StoredUpstream,
  type UpstreamStore,
  WriteRefused,
} from '../../model/ports.js';
import { flawOf } from './flaws.js';

const REFUSALS: readonly AdminErrorKind[] = [
  'refused',
  'in-use',
  'document-too-large',
  'etcd-full',
  'unauthorized',
  'viewer-role',
  'not-allowed',
];

export function gatewayPorts(gateway: AdminApi): { declarations: DeclarationSource; store: UpstreamStore } {
  /** The client gives the same array while a collection is unchanged, and then these give the same result. */
  const declared = new WeakMap<readonly Entry[], Listed<GatewayResource>>();
  const stored = new WeakMap<readonly Entry[], Listed<StoredUpstream>>();

  async function list<Item>(
    collection: Collection,
    itemOf: (entry: Entry) => Item,
    known: WeakMap<readonly Entry[], Listed<Item>>,
  ): Promise<Listed<Item>> {
    const gaps: string[] = [];
    const passOver = (id: string, flaw = 'its value is not a JSON object'): void => {
      gaps.push(unreadable(collection, id, flaw));
    };
    const entries = await gateway.list(collection, passOver).catch((error: unknown) => {
      const kind = error instanceof AdminError ? error.kind : undefined;
      if (kind === 'etcd-empty') gaps.push(`${collection} is missing from the gateway's etcd (404: Key not found)`);
      else if (kind !== 'stream-disabled') throw error;
      return [];
    });
    const same = known.get(entries);
    if (same) return same;
    const items: Item[] = [];
    for (const entry of entries) {
      const flaw = flawOf(entry.value);
      if (flaw === undefined) items.push(itemOf(entry));
      else passOver(entry.id, flaw);
    }
    const listed = { items, gaps };
    known.set(entries, listed);
    return listed;
  }

  async function get(collection: Collection, id: string): Promise<Entry | undefined> {
    const entry = await gateway.get(collection, id);
    const flaw = entry && flawOf(entry.value);
    if (flaw !== undefined) throw new AdminError('incomplete', unreadable(collection, id, flaw));
    return entry;
  }

  return {
    declarations: {
      list: (collection) => list(collection, (entry) => resourceOf(collection, entry), declared),
      get: (collection, id) => get(collection, id).then((entry) => entry && resourceOf(collection, entry)),
    },
    store: {
      list: () => list('upstreams', storedOf, stored),
      get: (id) => get('upstreams', id).then((entry) => entry && storedOf(entry)),
      put: (id, document) => gateway.put('upstreams', id, document).catch(failWrite),
      delete: (id) => gateway.delete('upstreams', id).catch(failWrite),
    },
  };
}

function unreadable(collection: Collection, id: string, flaw: string): string {
  return printable(`${collection}/${id} in the gateway's etcd cannot be read: ${flaw}`);
}

function resourceOf(collection: Collection, { id, value, createdIndex, modifiedIndex }: Entry): GatewayResource {
  return { collection, id, value, createdIndex, revision: modifiedIndex };
}

/** The version has the time too, since a restore of etcd makes revisions repeat. */
function storedOf({ id, value, modifiedIndex }: Entry): StoredUpstream {
  return { id, value, version: `${modifiedIndex}/${value.update_time}`, revision: modifiedIndex };
}

function failWrite(cause: unknown): never {
  if (!(cause instanceof AdminError && REFUSALS.includes(cause.kind))) throw cause;
  throw new WriteRefused(cause.message, { inUse: cause.kind === 'in-use', cause });
}
