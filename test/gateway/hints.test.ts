/** The digests in the reports of a real gateway with three workers, and what they do to the built controller's scans. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { expectDigestsToFollow, startListener } from '../support/digests.js';
import { startEtcd } from '../support/etcd.js';
import { ORDERS, openSite } from '../support/site.js';
import { ADMIN_KEY, GATEWAY_KEY } from './follower.js';
import { describeLaunched } from './launched.js';
import { startNode } from './node.js';

/** Half of the time between slow scans, so that one of those cannot pass for a hint. */
const SOON = { timeout: 15_000 };

async function setUp(site, controller, { stream }) {
  const [instance, etcd] = await Promise.all([site.launch(), startEtcd()]);
  const node = await startNode({
    attr: { controllers: [controller], key: GATEWAY_KEY },
    workers: 3,
    adjust(config) {
      config.deployment.etcd = { host: [etcd.url] };
      if (!stream) Object.assign(config.apisix, { proxy_mode: 'http', stream_proxy: undefined });
    },
  });
  onTestFinished(node.stop);
  const admin = new AdminClient({ urls: [node.adminUrl], key: ADMIN_KEY });
  onTestFinished(() => admin.close());
  const answer = async (path) => (await fetch(node.proxyUrl + path, { headers: { connection: 'close' } })).text();
  return {
    node,
    admin,
    answer,
    port: site.aws.instance(instance).tags.port,
    serves: (path) => expect.poll(() => answer(path), SOON).toBe(instance),
  };
}

describeLaunched("the digests in a gateway's reports", () => {
  it("equal those of the Admin API's lists, come from the first worker, and come early after a change", async () => {
    const [site, listener] = await Promise.all([openSite(onTestFinished), startListener()]);
    const { node, admin, port, answer, serves } = await setUp(site, listener.url, { stream: true });
    async function serve(path) {
      await serves(path);
      await Promise.all(Array.from({ length: 100 }, () => answer(path)));
    }
    await expectDigestsToFollow(listener, admin, { port, serve });
    expect([...listener.digests.keys()].sort()).toEqual(['http.0', 'stream.0']);
    expect(node.log()).not.toContain('going on without');
  });

  it('keep scans slow, also after a deletion and a reload, and a new declaration still serves soon', async () => {
    const site = await openSite(onTestFinished);
    const { node, admin, serves } = await setUp(site, site.url, { stream: false });
    const declare = (name) =>
      admin.put('routes', name, { uri: `/${name}`, plugins: { 'ec2-upstream': { ...ORDERS, name } } });
    const status = () => site.read('/v1/status');
    const slowDown = () => expect.poll(status, SOON).toMatchObject({ scan_interval_ms: 30_000 });
    await declare('orders');
    site.configure({ gateway: { url: node.adminUrl, key: ADMIN_KEY }, upstreams: [], scan_interval: '8s' });
    await site.run();
    await serves('/orders');
    await slowDown();
    const { scanned_at } = await status();
    await sleep(4000);
    expect(await status()).toMatchObject({ scanned_at });

    await declare('billing');
    await serves('/billing');
    // So soon after a scan no other is due, and the route is read by the id that the gateway has reported.
    const afterBilling = await status();
    await declare('search');
    await serves('/search');
    expect(await status()).toMatchObject({ scanned_at: afterBilling.scanned_at });
    // While an upstream has no declaration, stream routes are scanned too, and this gateway must vouch for having none.
    await admin.delete('routes', 'orders');
    await expect.poll(() => site.read('/v1/upstreams/orders'), SOON).toMatchObject({ reason: 'Undeclared' });
    await fetch(`${site.url}/v1/scan`, { method: 'POST', headers: { 'x-api-key': GATEWAY_KEY } });
    await node.reload();
    await sleep(3000);
    await slowDown();
  });
});
