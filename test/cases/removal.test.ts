import { describe, expect, it } from 'vitest';
import { failWith, World } from './world.js';

const tags = { app: 'orders' };

async function fleetOf(amount) {
  const world = new World({ refresh_interval: '30s' });
  const ids = world.launchMany('i-', amount, tags);
  world.declare({ name: 'orders', tags });
  await world.start();
  const update = (some, change) => some.map((id) => world.aws.update(id, change));
  return { world, ids, update };
}

describe('dead nodes leave, down to zero (G6)', () => {
  it('one listing that shows all 20 without tags removes none', async () => {
    const { world, ids, update } = await fleetOf(20);
    update(ids, { tags: {} });
    await world.run(30_000);
    expect(world.status('orders')).toMatchObject({ reason: 'RemovalHeld', held: { kind: 'removal', instances: ids } });
    update(ids, { tags });
    await world.run(300_000);
    expect(world.writes).toHaveLength(1);
    expect(world.status('orders')).toMatchObject({ reason: 'Discovered', held: null });
  });

  it.each([
    ['are terminated', { state: 'terminated' }],
    ['are terminated and have lost their tags', { state: 'terminated', tags: {} }],
    ['carry another value', { tags: { app: 'billing' } }],
  ])('15 of 20 that %s leave at once', async (_what, change) => {
    const { world, ids, update } = await fleetOf(20);
    update(ids.slice(5), change);
    await world.run(29_000);
    expect(world.writes.slice(1)).toEqual([{ id: 'ec2-orders', instances: ids.slice(0, 5) }]);
  });

  it.each([
    ['lost their tags', ({ update, ids }) => update(ids, { tags: {} })],
    ['lost their address', ({ update, ids }) => update(ids, { privateIp: undefined })],
    ['are not found', ({ world, ids }) => ids.map((id) => world.aws.forget(id))],
    [
      'cannot be looked up',
      ({ world, update, ids }) => {
        update(ids, { state: 'terminated', tags: {} });
        world.intercept.describeInstances = (proceed, _scope, _filters, { instanceIds }) =>
          instanceIds ? failWith('Throttled')() : proceed();
      },
    ],
  ])('lets nodes that %s go 90 s later', async (_what, happen) => {
    const fleet = await fleetOf(4);
    happen(fleet);
    await fleet.world.run(28_000 + 89_000);
    expect(fleet.world.instances('orders')).toEqual(fleet.ids);
    await fleet.world.run(2000);
    expect(fleet.world.instances('orders')).toEqual([]);
  });

  it('waits for a complete listing, however long the hold has lasted', async () => {
    const { world, ids, update } = await fleetOf(4);
    update(ids, { tags: {} });
    await world.run(30_000);
    world.intercept.describeInstances = failWith('DiscoveryError');
    await world.run(600_000);
    expect(world.instances('orders')).toEqual(ids);
  });

  it('lets a smaller loss go at once', async () => {
    const { world, ids, update } = await fleetOf(20);
    update(ids.slice(11), { tags: {} });
    await world.run(29_000);
    expect(world.instances('orders')).toEqual(ids.slice(0, 11));
  });

  it('adds a node during a hold, and lets the held ones go on approval', async () => {
    const { world, ids, update } = await fleetOf(2);
    update(ids, { tags: {} });
    world.launch('i-new', tags);
    await world.run(30_000);
    expect(world.instances('orders')).toEqual([...ids, 'i-new']);
    await world.command('orders', 'approve');
    expect(world.instances('orders')).toEqual(['i-new']);
    await expect(world.command('orders', 'approve')).rejects.toThrow('no held removal');
  });

  it('scales to zero in one write, and gives no traffic to the next holder of an address', async () => {
    const { world, ids, update } = await fleetOf(2);
    const { privateIp } = world.aws.get(ids[0]);
    update(ids, { state: 'terminated', privateIp: undefined });
    await world.run(30_000);
    world.launch('i-other', { app: 'billing' }, { privateIp });
    await world.run(300_000);
    expect(world.writes.slice(1)).toEqual([{ id: 'ec2-orders', instances: [] }]);
    expect(world.stored('orders')).toMatchObject({ nodes: [], labels: { 'apisix-ec2/served': 'true' } });
    expect(world.status('orders')).toMatchObject({ reason: 'NoMatchingInstances', synced: true, serving: false });
  });

  it('logs one line for a write, with who came and went and why', async () => {
    const { world, ids, update } = await fleetOf(3);
    update([ids[0]], { state: 'stopped' });
    world.launch('i-new', tags);
    world.logs = [];
    await world.run(30_000);
    expect(world.logs).toMatchObject([
      {
        message: 'upstream written',
        upstream: 'ec2-orders',
        added: [{ instance: 'i-new', why: 'matches and is running' }],
        removed: [{ instance: ids[0], why: 'is stopped' }],
      },
    ]);
  });
});
