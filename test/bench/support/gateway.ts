/**
 * The gateway under a benchmark: the real one that the environment names, or else the stand-in. A run has an owner and
 * ids of its own, and deletes only what it declared.
 */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { AdminClient } from '../../../admin-client/index.js';
import { startGateway } from '../../../examples/sandbox/gateway.js';
import { startNode } from '../../gateway/node.js';
import { atEnd } from './run.js';

const AT_ONCE = 8;
const REQUEST_TIMEOUT_MS = 5000;

async function locate() {
  const { APISIX_ADMIN_URL, APISIX_ADMIN_KEY, APISIX_PROXY_URL, APISIX_ETCD_URL, APISIX_ETCD_PREFIX } = process.env;
  if (!APISIX_ADMIN_URL) {
    const standIn = await startGateway();
    atEnd(() => standIn.close());
    return { adminUrl: standIn.adminUrl, key: standIn.key, proxyUrl: standIn.proxyUrl, standIn };
  }
  if (!APISIX_ADMIN_KEY || !APISIX_PROXY_URL) {
    throw new Error('with APISIX_ADMIN_URL, set APISIX_ADMIN_KEY and APISIX_PROXY_URL too');
  }
  const etcd = APISIX_ETCD_URL ? { endpoints: APISIX_ETCD_URL, prefix: APISIX_ETCD_PREFIX ?? '/apisix' } : undefined;
  return { adminUrl: APISIX_ADMIN_URL, key: APISIX_ADMIN_KEY, proxyUrl: APISIX_PROXY_URL, etcd };
}

async function forEach(items, action) {
  const shared = items.values();
  const work = async () => {
    for (const item of shared) await action(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

export async function openGateway() {
  const place = await locate();
  const admin = new AdminClient({ urls: [place.adminUrl], key: place.key, readTimeoutMs: 60_000 });
  const owner = `bench-${randomUUID().slice(0, 8)}`;
  const idOf = (name) => `${owner}-${name}`;
  const declared = new Set();
  const version = await admin.version();
  console.log(place.standIn ? 'Gateway: the stand-in, not APISIX.' : `Gateway: a real APISIX ${version ?? ''}.`);

  atEnd(async () => {
    // Routes go first, since one may name another's upstream. The gateway needs a moment to notice that they are gone.
    await forEach(declared, (id) => admin.delete('routes', id));
    await sleep(1000);
    await forEach(declared, (id) => admin.delete('upstreams', `ec2-${id}`));
    await admin.close();
  });

  function putRoute(name, fields) {
    declared.add(idOf(name));
    return admin.put('routes', idOf(name), { uri: `/${idOf(name)}`, ...fields });
  }

  /** Puts a route with this declaration. */
  const declare = ({ name, ...fields }) =>
    putRoute(name, { plugins: { 'ec2-upstream': { name: idOf(name), owner, ...fields } } });

  const stored = (name) => admin.get('upstreams', `ec2-${idOf(name)}`);

  /** Gives a function that sends one request through a route: `{ instance }` answered it, or `{ failure }`. */
  function requestsTo(url) {
    const proxy = new Pool(url, { headersTimeout: REQUEST_TIMEOUT_MS, bodyTimeout: REQUEST_TIMEOUT_MS });
    atEnd(() => proxy.destroy());
    return async (name) => {
      try {
        const { statusCode, body } = await proxy.request({ method: 'GET', path: `/${idOf(name)}` });
        const text = await body.text();
        return statusCode === 200 ? { instance: text } : { failure: String(statusCode) };
      } catch (error) {
        return { failure: error.code ?? error.message };
      }
    };
  }

  return {
    ...place,
    owner,
    putRoute,
    declare,
    /** Gives its id. It is deleted along with the route of the same name. */
    async putUpstream(name, fields) {
      await admin.put('upstreams', `ec2-${idOf(name)}`, fields);
      return `ec2-${idOf(name)}`;
    },

    declareAll: (declarations) => forEach(declarations, declare),

    /** Every upstream of this run. */
    upstreams: async () => (await admin.list('upstreams')).filter(({ id }) => id.startsWith(`ec2-${owner}-`)),

    /** Whether the stored upstream has these instances, and no others. */
    async holds(name, instanceIds) {
      const ids = Object.values((await stored(name))?.value.nodes ?? {}).map(({ metadata }) => metadata.instance_id);
      return String(ids.sort()) === String(instanceIds.toSorted());
    },

    stored,
    request: requestsTo(place.proxyUrl),

    /** One more node of this gateway. A `stock` one has none of our Lua. `attr` is its plugin_attr.ec2-upstream. */
    async addNode({ workers = 2, stock = false, ...attr }) {
      const adjust = ({ apisix }) => stock && delete apisix.lua_module_hook;
      const node = await startNode({ attr, workers, adjust });
      atEnd(node.stop);
      // A connection stays with one worker, so light traffic reaches them all only by taking turns over many.
      const clients = Array.from({ length: 8 * workers }, () => requestsTo(node.proxyUrl));
      let turn = 0;
      const anyWorker = { request: (name) => clients[turn++ % clients.length](name) };
      return { pid: node.pid, request: requestsTo(node.proxyUrl), anyWorker };
    },
  };
}
