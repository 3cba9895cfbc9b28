/** A real gateway whose etcd loses everything, and so answers 404 for each collection that stays empty. */
import { expect, it, onTestFinished } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { startEtcd } from '../support/etcd.js';
import { ORDERS, openSite } from '../support/site.js';
import { ADMIN_KEY, discovered, startFollower } from './follower.js';
import { describeLaunched } from './launched.js';

describeLaunched('after etcd is wiped', () => {
  it('a route that is applied again gets its upstream, and status names what is still missing', async () => {
    const [site, etcd] = [await openSite(onTestFinished), await startEtcd()];
    const upstreams = { followed: discovered('orders') };
    const gateway = await startFollower({ mode: 'etcd', controller: site.url, etcdUrl: etcd.url, upstreams });
    const admin = new AdminClient({ urls: [gateway.adminUrl], key: ADMIN_KEY });
    onTestFinished(() => Promise.all([admin.close(), gateway.stop()]));
    const declare = () => admin.put('routes', 'orders', { uri: '/orders', plugins: { 'ec2-upstream': ORDERS } });
    site.configure({ gateway: { url: gateway.adminUrl, key: ADMIN_KEY }, upstreams: undefined });
    const id = await site.launch();
    await site.run();
    await declare();
    await expect.poll(() => gateway.answer('orders')).toBe(id);

    await etcd.call('kv/deleterange', { key: btoa('/apisix/'), range_end: btoa('/apisix0') });
    await expect.poll(() => gateway.answer('orders')).toBe('404');
    await declare();

    await expect.poll(() => gateway.answer('orders')).toBe(id);
    const missing = expect.stringContaining('plugin_configs is missing');
    await expect.poll(() => site.read('/v1/status')).toMatchObject({ problems: expect.arrayContaining([missing]) });
  });
});
