/** A real APISIX for one test. Ids and paths are unique to the test, and only what it wrote is deleted after it. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { describe, expect, it, onTestFinished } from 'vitest';

const { APISIX_ADMIN_URL, APISIX_ADMIN_KEY, APISIX_PROXY_URL, APISIX_ETCD_URL } = process.env;
const ETCD_PREFIX = process.env.APISIX_ETCD_PREFIX ?? '/apisix';

export const HAS_ETCD = APISIX_ETCD_URL !== undefined;

/** Whatever refers to another resource comes before it. */
const DELETION_ORDER = [
  'global_rules',
  'routes',
  'stream_routes',
  'consumers',
  'consumer_groups',
  'plugin_configs',
  'services',
  'upstreams',
];

export function describeGateway(name, suite) {
  if (APISIX_ADMIN_URL && APISIX_PROXY_URL) return describe(name, suite);
  return describe(name, () => it.skip('needs APISIX_ADMIN_URL, APISIX_ADMIN_KEY and APISIX_PROXY_URL'));
}

export async function admin(method, path, body) {
  const response = await fetch(`${APISIX_ADMIN_URL}/apisix/admin/${path}`, {
    method,
    headers: { 'X-API-KEY': APISIX_ADMIN_KEY },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  return { status: response.status, body: /^[[{]/.test(text) ? JSON.parse(text) : text };
}

/** By default it answers every request with its name. Gives its port, and an APISIX upstream that leads to it. */
export async function startBackend(name, handle = (_request, response) => response.end(name)) {
  const host = '127.0.0.1';
  const server = createServer(handle).listen(0, host);
  await once(server, 'listening');
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(close);
  const { port } = server.address();
  return { server, port, close, upstream: { nodes: [{ host, port, weight: 1 }] } };
}

/** On a connection of its own, since a stream route picks a node for each connection. */
export async function visit(url) {
  const [response] = await once(get(url, { agent: false }), 'response');
  return (await response.toArray()).join('');
}

export function useGateway() {
  const id = `test-${randomUUID().slice(0, 8)}`;
  const written = new Set();

  onTestFinished(async () => {
    for (const collection of DELETION_ORDER) {
      for (const path of [...written].filter((path) => path.startsWith(`${collection}/`))) {
        // By force, since the gateway may not yet have noticed that what referred to it is gone.
        expect([200, 404]).toContain((await admin('DELETE', `${path}?force=true`)).status);
      }
    }
  });

  function tryPut(path, body) {
    written.add(path);
    return admin('PUT', path, body);
  }

  async function put(path, body) {
    const reply = await tryPut(path, body);
    expect(reply.status, JSON.stringify(reply.body)).toBeLessThan(300);
  }

  const request = (route = id, headers = {}) => fetch(`${APISIX_PROXY_URL}/${route}`, { headers });

  /** The name of the backend that answered, or the status of a failure. */
  async function answer(route = id, headers = {}) {
    const response = await request(route, headers);
    const text = await response.text();
    return response.ok ? text : response.status;
  }

  return {
    id,
    tryPut,
    put,
    request,
    answer,
    putRoute: (body, route = id) => put(`routes/${route}`, { uri: `/${route}`, ...body }),

    /** For what the controller writes. */
    deleteAfterwards: (path) => written.add(path),

    /** Behind the Admin API's back, as a gateway with a newer plugin, or none, would have stored it. */
    async putInEtcd(path, value) {
      written.add(path);
      const base64 = (text) => Buffer.from(text).toString('base64');
      const body = JSON.stringify({ key: base64(`${ETCD_PREFIX}/${path}`), value: base64(JSON.stringify(value)) });
      expect((await fetch(`${APISIX_ETCD_URL}/v3/kv/put`, { method: 'POST', body })).status).toBe(200);
    },

    /** How often each answer came, in so many requests. */
    async tally(requests, route = id) {
      const counts = {};
      for (let sent = 0; sent < requests; sent++) {
        const answered = await answer(route);
        counts[answered] = (counts[answered] ?? 0) + 1;
      }
      return counts;
    },

    /** Every distinct answer to requests sent back to back while `work` runs, sorted. */
    async answersDuring(work) {
      const answers = new Set();
      let working = true;
      const send = async () => {
        while (working) answers.add(await answer());
      };
      const senders = Promise.all([send(), send()]);
      try {
        await work();
      } finally {
        working = false;
        await senders;
      }
      return [...answers].sort();
    },
  };
}
