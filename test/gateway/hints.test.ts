/** What the digests in a real gateway's reports do to the built controller's scans and audits. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { startEtcd } from '../support/etcd.js';
import { ORDERS, openSite } from '../support/site.js';
import { ADMIN_KEY, GATEWAY_KEY } from './follower.js';
import { describeLaunched } from './launched.js';
import { startNode } from './node.js';

const declaring = (name) => ({ plugins: { 'ec2-upstream': { ...ORDERS, name } } });

async function setUp(proxyMode) {
  const site = await openSite(onTestFinished);
  const [instance, etcd] = await Promise.all([site.launch(), startEtcd()]);
  const node = await startNode({
    attr: { controllers: [site.url], key: GATEWAY_KEY },
    workers: 3,
    adjust(config) {
      config.deployment.etcd = { host: [etcd.url] };
      config.apisix.proxy_mode = proxyMode;
      if (proxyMode === 'http') delete config.apisix.stream_proxy;
    },
  });
  onTestFinished(node.stop);
  const admin = new AdminClient({ urls: [node.adminUrl], key: ADMIN_KEY });
  onTestFinished(() => admin.close());
  await admin.put('routes', 'orders', { uri: '/orders', ...declaring('orders') });
  site.configure({ gateway: { url: node.adminUrl, key: ADMIN_KEY }, upstreams: [], refresh_interval: '5m' });
  await site.run();
  const status = () => site.read('/v1/status');
  const answer = async (path) => (await fetch(node.proxyUrl + path, { headers: { connection: 'close' } })).text();
  return {
    node,
    admin,
    port: site.aws.instance(instance).tags.port,
    status,
    answer,
    scansAre: (ms) => expect.poll(async () => (await status()).scan_interval_ms, { timeout: 15_000 }).toBe(ms),
    serves: (path) => expect.poll(() => answer(path), { timeout: 15_000 }).toBe(instance),
  };
}

describeLaunched("the digests in a gateway's reports", () => {
  it.each(['http', 'http&stream'])('keep scans slow, and tell of every kind of change, under %s', async (mode) => {
    const { node, admin, port, status, answer, scansAre, serves } = await setUp(mode);
    await serves('/orders');
    await scansAre(30_000);
    const { scanned_at } = await status();
    await sleep(5000);
    expect(await status()).toMatchObject({ scanned_at });

    // APISIX changes the modifiedIndex of a route with a plugin config, and of an upstream with a name, as it serves them.
    await admin.put('plugin_configs', 'shared', declaring('shared'));
    await admin.put('routes', 'shared', { uri: '/shared', plugins: {}, plugin_config_id: 'shared' });
    await serves('/shared');
    await admin.put('upstreams', 'named', { nodes: { [`localhost:${port}`]: 1 } });
    await admin.put('routes', 'named', { uri: '/named', upstream_id: 'named' });
    for (let sent = 0; sent < 30; sent++) await Promise.all([answer('/shared'), answer('/named')]);
    await admin.put('services', 'billing', declaring('billing'));
    await admin.put('routes', 'billing', { uri: '/billing', service_id: 'billing' });
    await serves('/billing');
    await scansAre(30_000);

    // While an upstream has no declaration, stream routes are scanned too.
    if (mode !== 'http') await admin.put('stream_routes', 'tcp', { upstream_id: 'ec2-orders' });
    await admin.delete('routes', 'orders');
    await sleep(3000);
    await admin.delete('routes', 'named');
    const deletedAt = Date.now();
    await expect.poll(async () => Date.parse((await status()).scanned_at)).toBeGreaterThan(deletedAt - 1000);
    await scansAre(30_000);

    await node.reload();
    await sleep(3000);
    await scansAre(30_000);
    expect(node.log()).not.toContain('going on without');
  });
});
