/** The Admin API as a source of declarations and a store of upstreams. */
import { AdminError, type AdminErrorKind } from '../../../admin-client/errors.js';
import type { AdminApi, Entry } from '../../../admin-client/wire.js';
import { type DeclarationSource, type StoredUpstream, type UpstreamStore, WriteRefused } from '../../model/ports.js';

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
  return {
    declarations: {
      async list(collection) {
        try {
          return { items: (await gateway.list(collection)).map((entry) => ({ ...entry, collection })), gaps: [] };
        } catch (error) {
          if (error instanceof AdminError && error.kind === 'stream-disabled') return { items: [], gaps: [] };
          throw error;
        }
      },
      get: (collection, id) => gateway.get(collection, id).then((entry) => entry && { ...entry, collection }),
    },
    store: {
      list: async () => ({ items: (await gateway.list('upstreams')).map(storedOf), gaps: [] }),
      get: (id) => gateway.get('upstreams', id).then((entry) => entry && storedOf(entry)),
      put: (id, document) => gateway.put('upstreams', id, document).catch(failWrite),
      delete: (id) => gateway.delete('upstreams', id).catch(failWrite),
    },
  };
}

/** The version has the time too, since a restore of etcd makes revisions repeat. */
function storedOf({ id, value, modifiedIndex }: Entry): StoredUpstream {
  return { id, value, version: `${modifiedIndex}/${value.update_time}`, revision: modifiedIndex };
}

function failWrite(cause: unknown): never {
  if (!(cause instanceof AdminError && REFUSALS.includes(cause.kind))) throw cause;
  throw new WriteRefused(cause.message, { inUse: cause.kind === 'in-use', cause });
}
