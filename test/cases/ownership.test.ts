import { describe, expect, it } from 'vitest';
import { World } from './world.js';

const tags = { app: 'orders' };
const orders = { name: 'orders', tags };
const handmade = { nodes: [{ host: '127.0.0.9', port: 80, weight: 1 }], pass_host: 'node' };

async function serving(config, gateway) {
  const world = new World({ refresh_interval: '30s', ...config }, gateway);
  world.launch('i-a', tags);
  world.declare(orders);
  return world.start();
}

describe('only ours (G10)', () => {
  it.each([
    ['no labels', undefined],
    ['one of the two labels', { 'managed-by': 'apisix-ec2' }],
    ['another owner', { 'managed-by': 'apisix-ec2', 'apisix-ec2/owner': 'blue' }],
  ])('never writes or deletes an upstream with %s', async (_what, labels) => {
    const world = new World();
    world.launch('i-a', tags);
    world.gateway.set('upstreams', 'ec2-orders', { ...handmade, labels });
    world.declare(orders);
    await world.start(10_000);
    expect(world.status('orders')).toMatchObject({ reason: 'NotOwned', synced: false });
    await expect(world.command('orders', 'freeze')).rejects.toThrow('is not ours');
    world.gateway.remove('routes', 'orders');
    await world.run(200_000);
    expect([...world.callsOf('put'), ...world.callsOf('delete')]).toEqual([]);
  });

  it("does not write someone else's upstream back when it is deleted before AWS has answered", async () => {
    const world = new World({ refresh_interval: '2s' });
    world.intercept.describeInstances = () => new Promise(() => {});
    world.gateway.set('upstreams', 'ec2-orders', handmade);
    world.declare(orders);
    await world.start(10_000);
    world.gateway.remove('upstreams', 'ec2-orders');
    await world.run(10_000);
    expect(world.stored('orders')).toMatchObject({ nodes: [], labels: { 'managed-by': 'apisix-ec2' } });
  });

  it("leaves another installation's declarations alone", async () => {
    const world = await serving({ owner: 'blue' });
    expect([world.controller.upstreams(), world.writes]).toEqual([[], []]);
  });

  it.each([
    [{ filter: [{ name: 'vpc-id', values: ['v'] }] }, 'routes/bad: filter: unknown field; did you mean "filters"?'],
    [{ tags: {} }, 'routes/bad: selects nothing; give tags, filters, auto_scaling_group or nodes'],
    [{ tags: { app: [] } }, 'routes/bad: tags.app: must not be empty'],
  ])('%j is refused with its place and field, and AWS is not called', async (selector, message) => {
    const world = await serving();
    world.calls = [];
    world.declare({ name: 'bad', ...selector });
    await world.run(10_000);
    expect(world.status('bad')).toMatchObject({ reason: 'Invalid', message });
    expect([...world.callsOf('describeInstances'), ...world.callsOf('put')]).toEqual([]);
    expect(world.status('orders').reason).toBe('Discovered');
  });

  it.each([
    ['is not a map', 'text'],
    ['has the longest min_age', { name: 'odd', tags, ready: { min_age: '999999999.999h' } }],
    [
      'nests as deep as the gateway allows',
      { name: 'odd', tags, upstream: JSON.parse(`${'{"a":'.repeat(990)}1${'}'.repeat(990)}`) },
    ],
    [
      'names what every object has',
      { name: 'odd', tags: JSON.parse('{"__proto__":"x","constructor":"y"}'), upstream: { toString: 1 } },
    ],
    ['selects only by the tag __proto__', { name: 'odd', tags: JSON.parse('{"__proto__":"x"}') }],
  ])('goes on beside a declaration that %s', async (_what, declaration) => {
    const world = await serving();
    world.declare(declaration, 'odd');
    world.launch('i-b', tags);
    await world.run(31_000);
    expect(world.instances('orders')).toEqual(['i-a', 'i-b']);
    expect(world.instances('odd') ?? []).toEqual([]);
  });

  it('leaves an upstream as it is while its declaration is invalid', async () => {
    const world = await serving();
    world.declare({ ...orders, credentials: 'unknown' });
    await world.run(300_000);
    expect(world.status('orders').reason).toBe('Invalid');
    expect([world.instances('orders'), world.writes.length]).toEqual([['i-a'], 1]);
  });

  it('keeps the declaration in effect against an older route that differs, also after a restart', async () => {
    const world = new World();
    world.launch('i-a', tags);
    world.gateway.set('routes', 'older', { uri: '/older', plugins: {} });
    world.declare(orders);
    await world.start();
    world.declare({ ...orders, port: 81 }, 'older');
    await world.run(5000);
    await world.start(5000);
    expect(world.status('orders')).toMatchObject({ reason: 'Conflict', nodes: [{ port: 80 }], serving: false });
    world.gateway.remove('routes', 'orders');
    await world.run(2000);
    expect(world.status('orders')).toMatchObject({ reason: 'Discovered', nodes: [{ port: 81 }] });
  });

  it('deletes an upstream after 60 s of unbroken scans without its declaration', async () => {
    const world = await serving();
    world.gateway.remove('routes', 'orders');
    await world.run(50_000);
    expect(world.status('orders').reason).toBe('Undeclared');
    world.gateway.condition = 'etcd-down';
    await world.run(5000);
    world.gateway.condition = 'healthy';
    await world.run(59_000);
    expect(world.instances('orders')).toEqual(['i-a']);
    await world.run(5000);
    expect([world.stored('orders'), world.controller.upstreams()]).toEqual([undefined, []]);
  });

  it.each(['routes', 'stream_routes'])('keeps an upstream that one of the %s still names', async (collection) => {
    const world = await serving({}, { stream: true });
    world.gateway.set(collection, 'user', { upstream_id: 'ec2-orders' });
    world.gateway.remove('routes', 'orders');
    await world.run(200_000);
    expect(world.status('orders')).toMatchObject({
      reason: 'InUse',
      message: expect.stringContaining(`${collection}/user`),
    });
    expect(world.callsOf('delete')).toEqual([]);
    world.gateway.remove(collection, 'user');
    await world.run(3000);
    expect(world.stored('orders')).toBeUndefined();
  });

  it('waits for an operator when most declarations vanish at once, also after a restart', async () => {
    const world = await serving();
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    for (const name of names) world.declare({ name, tags });
    await world.run(3000);
    for (const name of names) world.gateway.remove('routes', name);
    await world.run(200_000);
    await world.start(200_000);
    expect(world.status('a')).toMatchObject({ reason: 'RemovalHeld', held: { kind: 'deletion' } });
    await world.command('a', 'approve');
    expect(names.filter((name) => world.stored(name))).toEqual(names.slice(1));
  });

  it('adopts an upstream once it has nodes for it, and releases it in the end', async () => {
    const world = new World({ upstreams: [{ ...orders, upstream_id: 'legacy', adopt: true }] });
    const stored = () => world.gateway.get('upstreams', 'legacy');
    world.gateway.set('upstreams', 'legacy', handmade);
    await world.start(10_000);
    expect(world.writes).toEqual([]);
    world.launch('i-a', tags);
    await world.refresh('orders');
    expect(world.status('orders')).toMatchObject({ upstream_id: 'legacy', serving: true });
    world.config.upstreams = [];
    await world.start(70_000);
    expect(stored().nodes).toMatchObject([{ metadata: { instance_id: 'i-a' } }]);
    expect([stored().labels, world.controller.upstreams()]).toEqual([{}, []]);
  });
});
