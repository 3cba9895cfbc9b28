import { LRUCache } from 'lru-cache';
import { describe, expect, it } from 'vitest';
import { failWith, never, World } from './world.js';

const orders = { name: 'orders', tags: { app: 'orders' }, port: 8080 };
const role = (account, name = 'a') => ({ role_arn: `arn:aws:iam::${account}:role/${name}` });
const ports = (world) => world.stored('orders').nodes.map(({ port }) => port);

async function serving(config, declaration = orders) {
  const world = new World(config);
  world.launch('i-a', { app: 'orders', port: '9001' });
  world.launch('i-b', { app: 'orders' });
  world.launch('i-x', { app: 'billing' });
  world.declare(declaration);
  await world.start();
  expect(world.instances('orders')).toEqual(['i-a', 'i-b']);
  return world;
}

describe('a new or changed declaration (G3, G4)', () => {
  it('a new declaration lands within seconds, in one write, and lists no other', async () => {
    const world = await serving();
    world.calls = [];
    world.declare({ name: 'billing', tags: { app: 'billing' } });
    await world.run(1500);
    expect(world.writes.slice(1)).toEqual([{ id: 'ec2-billing', instances: ['i-x'] }]);
    expect(world.callsOf('describeInstances').map(({ args }) => args[1])).toEqual([
      [{ name: 'tag:app', values: ['billing'] }],
    ]);
  });

  it.each([
    [{ port: 9000 }, 'port', [9000, 9000]],
    [{ port_tag: 'port' }, 'port', [9001, 8080]],
    [{ address_type: 'public' }, 'host', ['127.200.0.2', '127.200.0.3']],
  ])('the change %j lands within seconds, with no AWS call', async (change, field, expected) => {
    const world = await serving();
    world.calls = [];
    world.declare({ ...orders, ...change });
    await world.run(1500);
    expect(world.stored('orders').nodes.map((node) => node[field])).toEqual(expected);
    expect(world.callsOf('describeInstances')).toEqual([]);
  });

  it('a credential change while listing fails keeps the nodes', async () => {
    const credentials = { main: { access_key_id: 'one', secret_access_key: 'one' } };
    const world = await serving({ credentials }, { ...orders, credentials: 'main' });
    world.intercept.describeInstances = failWith('CredentialError');
    world.reload({ credentials: { main: { access_key_id: 'two', secret_access_key: 'two' } } });
    await world.run(60_000);
    world.declare(orders);
    await world.run(60_000);
    expect(world.writes).toHaveLength(1);
    expect(world.status('orders')).toMatchObject({ reason: 'CredentialError', synced: true, fresh: false });
  });

  it.each([{ tags: { app: 'billing' } }, { region: 'eu-west-1' }])(
    'the change %j while listing fails clears the nodes',
    async (change) => {
      const world = await serving();
      world.intercept.describeInstances = failWith('DiscoveryError');
      world.declare({ ...orders, ...change });
      await world.run(1500);
      expect(world.instances('orders')).toEqual([]);
    },
  );

  it('failed refreshes back off, up to the refresh interval', async () => {
    const world = await serving({ refresh_interval: '30s' });
    world.intercept.describeInstances = failWith('Throttled');
    world.calls = [];
    await world.run(300_000);
    const times = world.callsOf('describeInstances').map(({ at }) => at);
    expect(times.length).toBeLessThan(16);
    expect(Math.max(...times.slice(1).map((at, index) => at - times[index]))).toBeLessThanOrEqual(30_000);
  });

  it('swaps a selector in one write', async () => {
    const world = await serving();
    world.declare({ ...orders, tags: { app: 'billing' } });
    await world.run(10_000);
    expect(world.writes.map(({ instances }) => instances)).toEqual([['i-a', 'i-b'], ['i-x']]);
  });

  it('clears the nodes when the new selector takes over 5 s to list', async () => {
    const world = await serving();
    world.intercept.describeInstances = never;
    world.declare({ ...orders, tags: { app: 'billing' } });
    await world.run(4500);
    expect(world.status('orders')).toMatchObject({ reason: 'Pending', serving: false, nodes: { length: 2 } });
    await world.run(2000);
    expect(world.instances('orders')).toEqual([]);
  });

  it('takes another order or spelling for the same meaning', async () => {
    const world = await serving({}, { ...orders, tags: { app: ['orders', 'ord*'] } });
    world.calls = [];
    world.declare({ ...orders, region: 'us-east-1', weight: 100, tags: { app: ['ord**', 'orders', 'orders'] } });
    await world.run(10_000);
    expect([...world.callsOf('describeInstances'), ...world.callsOf('put')]).toEqual([]);
  });

  it('treats another known account as another selector, and another role in the same one as none', async () => {
    const credentials = { a: role('123456789012'), b: role('123456789012', 'b'), c: role('111122223333') };
    const world = await serving({ credentials }, { ...orders, credentials: 'a' });
    world.intercept.describeInstances = failWith('AuthorizationError');
    world.declare({ ...orders, credentials: 'b' });
    await world.run(10_000);
    expect(world.instances('orders')).toEqual(['i-a', 'i-b']);
    world.declare({ ...orders, credentials: 'c' });
    await world.run(2000);
    expect(world.instances('orders')).toEqual([]);
  });

  it.each([
    ['nothing', {}, [8080, 8080]],
    ['the port', { port: 9000 }, [9000, 9000]],
    ['the port tag', { port_tag: 'port' }, []],
    ['the address type', { address_type: 'public' }, []],
    ['the selector', { tags: { app: 'billing' } }, []],
  ])('knows after a restart with AWS down that %s changed', async (_what, change, expected) => {
    const world = await serving();
    world.kill();
    world.intercept.describeInstances = failWith('DiscoveryError');
    world.declare({ ...orders, ...change });
    await world.start();
    expect(ports(world)).toEqual(expected);
  });

  it('counts hashes of an unknown version as matching', async () => {
    const world = await serving();
    world.kill();
    world.edit('orders', { labels: { ...world.stored('orders').labels, 'apisix-ec2/source.0': 'v9:other' } });
    world.intercept.describeInstances = failWith('DiscoveryError');
    await world.start(10_000);
    expect(world.instances('orders')).toEqual(['i-a', 'i-b']);
  });

  it('after a run of edits under slow scans, listings and writes, the last stands', async () => {
    const world = await serving();
    let turn = 0;
    const slowly = async (proceed) => {
      const outcome = await proceed();
      await new Promise((resolve) => world.clock.after([2900, 100, 1300, 0, 4100][turn++ % 5], resolve));
      return outcome;
    };
    world.intercept = { list: slowly, describeInstances: slowly, put: slowly };
    for (let port = 9001; port <= 9012; port++) {
      world.declare({ ...orders, port, tags: { app: port % 2 ? 'orders' : 'billing' } });
      await world.run(1700);
    }
    await world.run(90_000);
    const writes = world.writes.length;
    expect([world.instances('orders'), ports(world)]).toEqual([['i-x'], [9012]]);
    await world.run(600_000);
    expect(world.writes).toHaveLength(writes);
    expect(new Set(world.callsOf('put').map(({ args }) => args[0]))).toEqual(new Set(['upstreams']));
  });
});

describe('failure removes nothing (G5, G11)', () => {
  it('ten failed refreshes, with a restart at the fifth, write nothing', async () => {
    const world = await serving({ refresh_interval: '30s' });
    const { listed_at } = world.status('orders');
    world.intercept.describeInstances = failWith('DiscoveryError');
    world.launch('i-c', { app: 'orders' });
    await world.run(150_000);
    expect(world.status('orders')).toMatchObject({ reason: 'DiscoveryError', synced: true, fresh: false, listed_at });
    await world.start(150_000);
    expect(world.status('orders')).toMatchObject({ reason: 'DiscoveryError', synced: true, nodes: { length: 2 } });
    expect(world.writes).toHaveLength(1);
    world.intercept = {};
    await world.run(30_000);
    expect(world.instances('orders')).toEqual(['i-a', 'i-b', 'i-c']);
    expect(world.status('orders')).toMatchObject({ reason: 'Discovered', fresh: true });
  });

  it('keeps the nodes when their listing is evicted, and can still change their port', async () => {
    const world = await serving();
    world.cache = new LRUCache({ max: 10 });
    await world.start();
    world.cache.clear();
    world.intercept.describeInstances = failWith('DiscoveryError');
    world.declare({ ...orders, port_tag: 'port' });
    await world.run(10_000);
    expect(ports(world)).toEqual([9001, 8080]);
  });

  it.each([
    ['is denied', failWith('AuthorizationError'), 'AuthorizationError'],
    ['hangs', never, 'Discovered'],
  ])('while one role %s, the other fleet grows on time', async (_how, fault, reason) => {
    const world = await serving({ refresh_interval: '30s', credentials: { pay: role('111122223333') } });
    world.launch('i-p', { app: 'orders' }, { account: '111122223333' });
    world.declare({ ...orders, name: 'pay', credentials: 'pay' });
    await world.run(2000);
    world.intercept.describeInstances = (proceed, { credentials }) => (credentials ? fault() : proceed());
    await world.run(90_000);
    world.launch('i-c', { app: 'orders' });
    await world.run(30_100);
    expect(world.instances('orders')).toEqual(['i-a', 'i-b', 'i-c']);
    expect(world.instances('pay')).toEqual(['i-p']);
    expect(world.status('pay')).toMatchObject({ reason, fresh: false });
  });
});
