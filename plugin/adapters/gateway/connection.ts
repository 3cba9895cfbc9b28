/** The Admin API under settings that can change. A call finishes on the client that it began on. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type AdminApi, AdminClient } from '../../../admin-client/index.js';
import type { GatewaySettings } from '../../model/settings.js';

export interface Gateway extends AdminApi, Pick<AdminClient, 'validate' | 'schema'> {
  configure(settings: GatewaySettings): void;
  /** Ends reads, and waits for writes in flight. */
  close(): Promise<void>;
}

export function openGateway(settings: GatewaySettings): Gateway {
  let current = new AdminClient(settings);
  const open = new Set([current]);
  const calls = new Set<Promise<unknown>>();

  function track<T>(call: Promise<T>): Promise<T> {
    calls.add(call);
    return call.finally(() => calls.delete(call));
  }

  return {
    // Parsing a long list is enough for one turn of the event loop.
    list: (...args) => track(current.list(...args)).finally(nextTurn),
    get: (...args) => track(current.get(...args)),
    put: (...args) => track(current.put(...args)),
    delete: (...args) => track(current.delete(...args)),
    validate: (...args) => track(current.validate(...args)),
    schema: (...args) => track(current.schema(...args)),
    configure(next) {
      const old = current;
      current = new AdminClient(next);
      open.add(current);
      void Promise.allSettled(calls).then(() => (open.delete(old) ? old.close() : undefined));
    },
    async close() {
      const clients = [...open];
      open.clear();
      await Promise.all(clients.map((client) => client.close()));
    },
  };
}
