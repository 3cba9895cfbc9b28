/** The Admin API as a source of declarations, when its etcd holds less or worse than it should. */
import { expect, it, onTestFinished } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { gatewayPorts } from '../../plugin/adapters/gateway/ports.js';
import { describeEachGateway, tamper } from './targets.js';

const ODD = { toString: 1 };

describeEachGateway('declarations', (start) => {
  async function setUp(context) {
    const gateway = await start();
    const client = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key });
    onTestFinished(() => client.close().then(gateway.close));
    return { client, etcd: tamper(gateway, context), declarations: gatewayPorts(client).declarations };
  }

  it('a collection whose marker key is missing is a gap until something is put in it', async (context) => {
    const { client, etcd, declarations } = await setUp(context);
    await etcd.setMarker('plugin_configs', false);
    onTestFinished(() =>
      Promise.all([etcd.setMarker('plugin_configs', true), client.delete('plugin_configs', 'contract')]),
    );

    expect(await declarations.list('plugin_configs')).toEqual({
      items: [],
      gaps: [expect.stringContaining('plugin_configs is missing')],
    });
    await expect(client.list('plugin_configs')).rejects.toMatchObject({ kind: 'etcd-empty' });
    await client.put('plugin_configs', 'contract', { plugins: {} });
    expect(await declarations.list('plugin_configs')).toMatchObject({ items: [{ id: 'contract' }], gaps: [] });
  });

  it.for([
    ['not a JSON object', 'text'],
    ['not a JSON object', false],
    ['upstream_id is an object', { uri: '/odd', upstream_id: ODD }],
    ['service_id is an object', { uri: '/odd', service_id: [ODD] }],
    ['upstream.nodes.0.host', { uri: '/odd', upstream: { nodes: [{ host: ODD, weight: 1 }] } }],
    [
      'weighted_upstreams.0.upstream_id',
      { plugins: { 'traffic-split': { rules: [{ weighted_upstreams: [{ upstream_id: ODD }] }] } } },
    ],
  ])('a route is named and passed over when it is or has: %s', async ([words, value], context) => {
    const { client, etcd, declarations } = await setUp(context);
    await client.put('routes', 'contract', {
      uri: '/contract',
      labels: { constructor: 'x' },
      upstream: { nodes: { '127.0.0.1:1': 1 } },
    });
    await etcd.put('routes', 'contract-odd', value);
    onTestFinished(() => Promise.all(['contract', 'contract-odd'].map((id) => client.delete('routes', id))));
    const { items, gaps } = await declarations.list('routes');

    expect(items.map(({ id }) => id).filter((id) => id.startsWith('contract'))).toEqual(['contract']);
    expect(gaps).toEqual([expect.stringMatching(`^routes/contract-odd .*${words}`)]);
    await expect(declarations.get('routes', 'contract-odd')).rejects.toThrow('routes/contract-odd');
  });
});
