/** What a gateway's reports must say of what it holds. The real gateway and the stand-in are both held to this. */
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { listen, shut } from '../../examples/sandbox/gateway.js';
import { digestOf, markOf } from '../../plugin/model/digest.js';
import { digestsSchema, reportSchema } from '../../plugin/model/report.js';

/** A controller that only takes reports. It keeps the latest digests of each worker. */
export async function startListener() {
  const listener = { nextMs: 200, digests: new Map() };
  const server = createServer(async (request, response) => {
    const { worker, digests } = reportSchema.parse(await json(request));
    if (digests) listener.digests.set(worker, digests);
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ next_ms: listener.nextMs }));
  });
  onTestFinished(() => shut(server));
  return Object.assign(listener, { url: `http://127.0.0.1:${await listen(server)}` });
}

/** Changes every collection through `admin`. `serve` sends requests to a path, and `port` is a backend's. */
export async function expectDigestsToFollow(listener, admin, { port, serve = async () => {} }) {
  async function agree(collections = digestsSchema.keyof().options) {
    const read = {};
    for (const collection of collections) {
      const entries = await admin.list(collection);
      read[collection] = digestOf(entries.map(({ modifiedIndex, value }) => markOf(modifiedIndex, value)));
    }
    // A real gateway may follow its stream routes only in its stream worker.
    await expect.poll(() => Object.assign({}, ...listener.digests.values()), { timeout: 10_000 }).toMatchObject(read);
  }
  await agree();
  await admin.put('upstreams', 'named', { nodes: { [`localhost:${port}`]: 1 } });
  await admin.put('plugin_configs', 'shared', { plugins: { 'proxy-rewrite': { uri: '/' } } });
  await admin.put('services', 'orders', { upstream_id: 'named' });
  await admin.put('stream_routes', 'tcp', { upstream: { nodes: { [`127.0.0.1:${port}`]: 1 } } });
  await admin.put('routes', 'orders', { uri: '/orders', service_id: 'orders', plugin_config_id: 'shared' });
  await agree();

  // As it serves them, APISIX alters its own copy of a route with a plugin config, and of an upstream with a host name.
  await serve('/orders');
  await admin.put('upstreams', 'other', { nodes: [] });
  await admin.put('routes', 'other', { uri: '/other', upstream_id: 'other' });
  await agree();

  // The report of the first deletion, at the latest, is told to wait a minute. So the later ones must come early.
  listener.nextMs = 60_000;
  for (const [collection, id] of [
    ['routes', 'other'],
    ['routes', 'orders'],
    ['services', 'orders'],
    ['plugin_configs', 'shared'],
  ]) {
    await admin.delete(collection, id);
    await agree([collection]);
  }
}
