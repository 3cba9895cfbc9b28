/** What the controller relies on, through the client and the proxy port, on every gateway alike. */
import { createServer } from 'node:http';
import { Ajv } from 'ajv';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { type Gateway, listen, shut } from '../../examples/sandbox/gateway.js';
import { ADMIN_KEY, GatewayState } from '../../examples/sandbox/gateway-state.js';
import { describeEachGateway } from './targets.js';

const FULL_UPSTREAM = {
  nodes: [{ host: '127.0.0.1', port: 1, weight: 1 }],
  tls: {},
  keepalive_pool: {},
  checks: { active: { healthy: {}, unhealthy: {} }, passive: { healthy: {}, unhealthy: {} } },
};

describeEachGateway('the client', (start) => {
  let gateway: Gateway;
  let client: AdminClient;

  beforeAll(async () => {
    gateway = await start();
    client = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key });
  });

  afterAll(async () => {
    await client.close();
    await gateway.close();
  });

  function clientWith(options) {
    const other = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key, ...options });
    onTestFinished(() => other.close());
    return other;
  }

  async function put(collection, id, document) {
    await client.put(collection, id, document);
    onTestFinished(() => vi.waitFor(() => client.delete(collection, id), 10_000));
  }

  async function backend(name) {
    const server = createServer((_request, response) => response.end(name));
    onTestFinished(() => shut(server));
    return { host: '127.0.0.1', port: await listen(server), weight: 1 };
  }

  async function proxied(path) {
    const reply = await fetch(gateway.proxyUrl + path);
    const text = await reply.text();
    return reply.ok ? text : reply.status;
  }

  const declaring = (name, more = {}) => ({ plugins: { 'ec2-upstream': { name, tags: { app: name }, ...more } } });
  const served = (node) => ({ nodes: node ? [node] : [], labels: { 'apisix-ec2/served': 'true' } });

  it('stores, lists, reads and deletes a document', async () => {
    await put('upstreams', 'contract.a-1', { nodes: [], desc: 'é "/&' });
    const entry = await client.get('upstreams', 'contract.a-1');

    expect(entry).toMatchObject({ id: 'contract.a-1', value: { nodes: [], desc: 'é "/&' } });
    expect(await client.list('upstreams')).toContainEqual(entry);
    await client.delete('upstreams', 'contract.a-1');
    expect(await client.get('upstreams', 'contract.a-1')).toBeUndefined();
    await expect(client.delete('upstreams', 'contract.a-1')).resolves.toBeUndefined();
  });

  it('replaces the whole document, and raises only modifiedIndex', async () => {
    await put('upstreams', 'contract', { nodes: [], retries: 2 });
    const first = await client.get('upstreams', 'contract');
    await client.put('upstreams', 'contract', { nodes: [] });
    const second = await client.get('upstreams', 'contract');

    expect(second.value).not.toHaveProperty('retries');
    expect(second.createdIndex).toBe(first.createdIndex);
    expect(second.modifiedIndex).toBeGreaterThan(first.modifiedIndex);
  });

  it('reads back the defaults that the stand-in of the same version stores', async () => {
    const model = new GatewayState({ version: await client.version() });
    const body = JSON.stringify(FULL_UPSTREAM);
    model.handle({ method: 'PUT', path: '/apisix/admin/upstreams/contract', key: ADMIN_KEY, body });
    await put('upstreams', 'contract', FULL_UPSTREAM);

    const stamps = { create_time: expect.any(Number), update_time: expect.any(Number) };
    expect((await client.get('upstreams', 'contract')).value).toEqual({
      ...model.get('upstreams', 'contract'),
      ...stamps,
    });
  });

  it.for(['routes', 'services', 'plugin_configs'])('lists %s, even when there are none', async (collection) => {
    expect(await client.list(collection)).toBeInstanceOf(Array);
  });

  it("quotes the gateway's refusal", async () => {
    await expect(client.put('upstreams', 'contract', { nodes: [], type: 'chash' })).rejects.toMatchObject({
      kind: 'refused',
      status: 400,
      message: expect.stringContaining('missing key'),
    });
  });

  it.for([
    [{ nodes: [], retries: 1 }, undefined],
    [{ nodes: [], scheme: 'htps' }, 'property "scheme" validation failed: matches none of the enum values'],
    [
      { nodes: [], timeout: { connect: 1, read: 1 } },
      'property "timeout" validation failed: property "send" is required',
    ],
    [{ nodes: [], enable_websocket: true }, 'additional properties forbidden, found enable_websocket'],
    [{ retries: 1 }, 'value should match only one schema, but matches none'],
  ])('judges %j without storing it, as does the schema that a viewer can read', async ([document, words]) => {
    const schema = await clientWith({ key: gateway.viewerKey }).schema('upstream');

    expect(await client.validate('upstreams', document)).toBe(words);
    expect(new Ajv({ strict: false }).validate(schema, document)).toBe(words === undefined);
  });

  it('validates for a viewer only on 3.9', async () => {
    const version = await client.version();
    const verdict = clientWith({ key: gateway.viewerKey }).validate('upstreams', { nodes: [] });

    if (version === '3.9.1') await expect(verdict).resolves.toBeUndefined();
    else await expect(verdict).rejects.toMatchObject({ kind: 'viewer-role' });
  });

  it('takes a document that is too large only for etcd as refused, not as an outage', async () => {
    const document = { nodes: [], discovery_args: { pad: 'x'.repeat(1.5 * 1024 * 1024 - 60) } };

    await expect(client.put('upstreams', 'contract', document)).rejects.toMatchObject({
      kind: 'document-too-large',
      status: 503,
    });
  });

  it('refuses a document at the same size as the gateway does', async () => {
    const padded = (length) => ({ nodes: [], discovery_args: { pad: 'x'.repeat(length) } });
    const room = 1.5 * 1024 * 1024 - JSON.stringify(padded(0)).length;
    const send = async (document) => {
      const options = { method: 'POST', headers: { 'x-api-key': gateway.key }, body: JSON.stringify(document) };
      return (await fetch(`${gateway.adminUrl}/apisix/admin/schema/validate/upstreams`, options)).status;
    };

    expect([await send(padded(room)), await send(padded(room + 1))]).toEqual([200, 400]);
    await expect(client.put('upstreams', 'contract', padded(room + 1))).rejects.toMatchObject({
      kind: 'document-too-large',
    });
  });

  it('cannot delete an upstream that a route names, but can one that is used through the plugin', async () => {
    await put('upstreams', 'ec2-contract', served(await backend('a')));
    await put('routes', 'contract', { uri: '/contract', upstream_id: 'ec2-contract' });
    await expect.poll(() => proxied('/contract')).toBe('a');
    await expect(client.delete('upstreams', 'ec2-contract')).rejects.toMatchObject({ kind: 'in-use' });

    await client.put('routes', 'contract', { uri: '/contract', ...declaring('contract') });
    await vi.waitFor(() => client.delete('upstreams', 'ec2-contract'), 10_000);
    await expect.poll(() => proxied('/contract')).toBe(502);
  });

  it('tells a wrong key, a viewer and the proxy port apart', async () => {
    const viewer = clientWith({ key: gateway.viewerKey });
    const kind = (await client.version()) === '3.9.1' ? 'unauthorized' : 'viewer-role';

    await expect(clientWith({ key: 'wrong' }).list('routes')).rejects.toMatchObject({ kind: 'unauthorized' });
    await expect(viewer.put('upstreams', 'contract', { nodes: [] })).rejects.toMatchObject({ kind });
    await expect(clientWith({ urls: [gateway.proxyUrl] }).list('routes')).rejects.toMatchObject({ kind: 'proxy-port' });
  });

  it('learns the version, the plugins and the role of a key, and changes nothing', async () => {
    const before = await client.list('upstreams');

    expect(await client.version()).toMatch(/^3\.\d+\.\d+$/);
    expect([await client.hasPlugin('ec2-upstream'), await client.hasPlugin('ec2')]).toEqual([true, false]);
    expect([await client.mayWrite(), await clientWith({ key: gateway.viewerKey }).mayWrite()]).toEqual([true, false]);
    await expect(clientWith({ key: 'wrong' }).mayWrite()).rejects.toMatchObject({ kind: 'unauthorized' });
    expect(await client.list('upstreams')).toEqual(before);
  });

  it('is refused a declaration that selects nothing', async () => {
    const route = { uri: '/contract', ...declaring('contract', { tags: {} }) };

    await expect(client.put('routes', 'contract', route)).rejects.toMatchObject({
      kind: 'refused',
      message: expect.stringContaining('failed to check the configuration of plugin ec2-upstream'),
    });
  });

  it('sees the upstream beside a declaration serve until ours has had nodes, and never after', async () => {
    await put('upstreams', 'ec2-contract', { nodes: [] });
    const upstream = { nodes: [await backend('old')] };
    await put('routes', 'contract', { uri: '/contract/*', upstream, ...declaring('contract') });
    await expect.poll(() => proxied('/contract/1')).toBe('old');

    await client.put('upstreams', 'ec2-contract', served(await backend('new')));
    await expect.poll(() => proxied('/contract/1')).toBe('new');
    await client.put('upstreams', 'ec2-contract', served());
    await expect.poll(() => proxied('/contract/1')).toBe(503);
  });

  it("sees a route follow its service's declaration or its plugin config's, unless it has its own upstream", async () => {
    await put('upstreams', 'ec2-contract', served(await backend('declared')));
    await put('services', 'contract', declaring('contract'));
    await put('plugin_configs', 'contract', declaring('contract'));
    const upstream = { nodes: [await backend('own')] };
    await put('routes', 'contract-1', { uri: '/contract-1', service_id: 'contract' });
    const shared = { uri: '/contract-2', plugin_config_id: 'contract' };
    await expect(client.put('routes', 'contract-2', shared)).rejects.toThrow('matches none of the required');
    await put('routes', 'contract-2', { ...shared, plugins: {} });
    await put('routes', 'contract-3', { uri: '/contract-3', service_id: 'contract', upstream });

    await expect
      .poll(() => Promise.all(['/contract-1', '/contract-2', '/contract-3'].map(proxied)))
      .toEqual(['declared', 'declared', 'own']);
  });

  it('sees traffic follow the weights of the highest priority', async () => {
    const nodes = [
      { ...(await backend('a')), weight: 3 },
      await backend('b'),
      { ...(await backend('c')), priority: -1 },
    ];
    await put('routes', 'contract', { uri: '/contract', upstream: { nodes } });
    await expect.poll(() => proxied('/contract')).toMatch(/^[ab]$/);
    const counts = { a: 0, b: 0, c: 0 };
    for (let sent = 0; sent < 80; sent++) counts[await proxied('/contract')]++;

    expect(counts).toEqual({ a: 60, b: 20, c: 0 });
  });
});
