import { describe, expect, it } from 'vitest';
import { AdminError } from '../../admin-client/errors.js';
import { sleep } from '../../plugin/lib/clock.js';
import { DRAIN, group, QUEUE } from './group.js';
import { failWith, never } from './world.js';

const WAYS = [
  ['with a queue', { ...DRAIN, ...QUEUE }],
  ['without a queue', DRAIN],
];

describe.each(WAYS)('%s', (_, config) => {
  it('the last node serves until its replacement is ready, across a restart', async () => {
    const { world, ids, terminate, launch } = await group(1, config);
    launch('i-new');
    terminate(ids[0]);
    await world.run(120_000);
    await world.start(120_000);
    expect([world.instances('orders'), world.hooks.size]).toEqual([ids, 1]);
    expect(world.controller.status().drains).toMatchObject([{ phase: 'waiting' }]);
    expect(world.callsOf('heartbeat').length).toBeGreaterThan(15);
    world.booting.clear();
    await world.run(13_000);
    expect(world.writes.map(({ instances }) => instances)).toEqual([ids, ['i-new']]);
    expect(world.hooks.size).toBe(0);
  });

  it('a scale to zero is not held', async () => {
    const { world, ids, terminate } = await group(2, config, { min_ready: { count: 2 } });
    for (const id of ids) terminate(id);
    await world.run(config.events ? 11_000 : 36_000);
    expect([world.instances('orders'), world.hooks.size]).toEqual([[], 0]);
  });

  it('each instance that gets a new root volume is drained and returns, twice over', async () => {
    const { world, ids, terminate } = await group(3, config);
    for (const id of [...ids, ids[0]]) {
      const event = terminate(id, 'ReplacingRootVolume:Wait');
      await world.run(45_000);
      expect([world.instances('orders'), world.hooks.size]).toEqual([ids.filter((other) => other !== id), 0]);
      world.aws.update(id, { lifecycle: 'InService' });
      await world.run(35_000);
      if (config.events) world.send(event);
      await world.run(2000);
      expect(world.instances('orders')).toEqual(ids);
    }
  });

  it('a hook that AWS first denies is tried again', async () => {
    const { world, ids, terminate } = await group(3, config);
    let denials = 3;
    world.intercept.heartbeat = async (proceed) => denials-- <= 0 && proceed();
    terminate(ids[0]);
    await world.run(45_000);
    expect([world.instances('orders'), world.hooks.size]).toEqual([ids.slice(1), 0]);
  });
});

describe('a drain that waits for a successor', () => {
  const config = { ...DRAIN, ...QUEUE };

  it('waits for one that its group has yet to launch', async () => {
    const { world, ids, terminate, launch } = await group(1, config);
    world.desired.web = 1;
    terminate(ids[0]);
    await world.run(8000);
    launch('i-new');
    await world.run(60_000);
    expect([world.instances('orders'), world.hooks.size]).toEqual([ids, 1]);
  });

  it('waits for the next when a successor fails, until the group gives up', async () => {
    const { world, ids, terminate, launch } = await group(1, config);
    world.desired.web = 1;
    launch('i-bad');
    terminate(ids[0]);
    await world.run(60_000);
    world.aws.update('i-bad', { state: 'terminated' });
    await world.run(120_000);
    expect(world.instances('orders')).toEqual(ids);
    world.desired.web = 0;
    await world.run(31_000);
    expect(world.instances('orders')).toEqual([]);
  });

  it('holds only as many nodes as the floor needs', async () => {
    const { world, ids, terminate, launch } = await group(5, config, { min_ready: { count: 3 } });
    launch('i-new');
    await world.run(1000);
    for (const id of ids.slice(0, 3)) terminate(id);
    await world.run(30_000);
    expect([world.instances('orders').length, world.hooks.size]).toEqual([3, 1]);
  });

  it('ends at max_wait', async () => {
    const hooks = [{ name: 'drain', drain_time: '10s', max_wait: '2m' }];
    const { world, ids, terminate, launch } = await group(1, { ...QUEUE, drain: { hooks } });
    launch('i-new');
    terminate(ids[0]);
    await world.run(119_000);
    expect(world.instances('orders')).toEqual(ids);
    await world.run(13_000);
    expect([world.instances('orders'), world.hooks.size]).toEqual([[], 0]);
  });

  it.each(['before', 'after'])('does not hold a Spot reclaim that is announced %s it', async (order) => {
    const { world, ids, terminate, launch, announce } = await group(1, config);
    launch('i-new');
    await world.run(5000);
    const steps = [() => announce(ids[0], 'spot'), () => terminate(ids[0])];
    for (const step of order === 'before' ? steps : steps.reverse()) await world.run(step() && 2000);
    expect(world.instances('orders')).toEqual([]);
  });
});

describe('a retirement', () => {
  it('is not ended by a read that lags, but by a later one, with no require_in_service and across a restart', async () => {
    const { world, ids, announce } = await group(2, QUEUE, { require_in_service: false });
    announce(ids[0], 'terminate-action', 'theirs');
    await world.run(1000);
    await world.refresh();
    await world.start(10_000);
    expect(world.instances('orders')).toEqual([ids[1]]);
    await world.run(60_000);
    expect(world.instances('orders')).toEqual(ids);
  });

  it('of an instance that has resumed removes nothing after a restart while EC2 fails', async () => {
    const { world, ids, announce } = await group(2, QUEUE);
    announce(ids[0], 'spot');
    await world.run(60_000);
    const { labels } = world.stored('orders');
    world.aws.update(ids[0], { launchedAt: world.clock.wall() });
    await world.run(31_000);
    // The first format left the label beside the node.
    world.edit('orders', { labels });
    world.writes = [];
    world.intercept.describeInstances = failWith('DiscoveryError');
    await world.start(60_000);
    expect([world.instances('orders'), world.writes]).toEqual([ids, []]);
  });

  it('outlasts a restart for each of 600 instances', async () => {
    const { world, ids, announce } = await group(601, QUEUE, { ready: undefined });
    for (const id of ids.slice(1)) announce(id, 'spot');
    await world.run(10_000);
    await world.start(10_000);
    expect(world.instances('orders')).toEqual([ids[0]]);
  });

  it('is ended by restore, for good', async () => {
    const { world, ids, announce } = await group(2, QUEUE);
    announce(ids[0], 'spot');
    await world.run(1000);
    await world.command('orders', 'restore', ids[0]);
    expect(world.instances('orders')).toEqual(ids);
    await world.start(10_000);
    expect(world.instances('orders')).toEqual(ids);
  });

  it('is not ended by restore while its hook is held, which says so', async () => {
    const { world, ids, terminate } = await group(2, { ...DRAIN, ...QUEUE });
    terminate(ids[0]);
    await world.run(1000);
    await expect(world.command('orders', 'restore', ids[0])).rejects.toThrow('Auto Scaling is terminating it');
  });

  it.each([600_000, -600_000])('and min_age work after the host clock is corrected by %i ms', async (errorMs) => {
    const { world, ids, announce, launch } = await group(2, QUEUE, { ready: undefined });
    world.clockErrorMs = errorMs;
    await world.start();
    world.clockErrorMs = 0;
    world.declare({ name: 'orders', auto_scaling_group: 'web', ready: { min_age: '1m' } });
    launch('i-new');
    announce(ids[0], 'spot');
    await world.run(55_000);
    expect(world.instances('orders')).toEqual([ids[1]]);
    await world.run(7000);
    expect(world.instances('orders')).toEqual([ids[1], 'i-new']);
  });
});

describe('drains among neighbours', () => {
  it('wait for no upstream that cannot be read, unless it has their node', async () => {
    const { world, ids, terminate } = await group(3, { ...DRAIN, ...QUEUE });
    world.declare({ name: 'own', filters: [{ name: 'instance-id', values: [ids[1]] }] });
    await world.run(5000);
    world.intercept.get = (proceed, _collection, id) =>
      id === 'ec2-orders' ? proceed() : Promise.reject(new AdminError('unexpected', 'the gateway failed'));
    world.declare({ name: 'new', tags: { app: 'other' } });
    await world.run(5000);
    for (const id of ids.slice(0, 2)) terminate(id);
    await world.run(15_000);
    expect([...world.hooks]).toEqual([`drain/${ids[1]}`]);
  });

  it('take turns by the longest wait when AWS is slow', async () => {
    const hooks = [{ name: 'drain', drain_time: '10m' }];
    const { world, ids, terminate } = await group(101, { ...QUEUE, drain: { hooks } }, { ready: undefined });
    world.intercept.heartbeat = (proceed) => sleep(world.clock, 2000).then(proceed);
    for (const id of ids.slice(1)) terminate(id);
    await world.run(60_000);
    const order = world.callsOf('heartbeat').map(({ args }) => args[1].instanceId);
    expect([new Set(order.slice(0, 100)).size, new Set(order.slice(100, 200)).size]).toEqual([100, 100]);
  });

  it('complete while every heartbeat hangs', async () => {
    const { world, ids, terminate } = await group(21, { ...DRAIN, ...QUEUE });
    world.intercept.heartbeat = never;
    for (const id of ids.slice(1)) terminate(id);
    await world.run(12_000);
    expect(world.hooks.size).toBe(0);
  });

  it('wait for every gateway that follows the feed', async () => {
    const { world, ids, terminate } = await group(2, { ...DRAIN, ...QUEUE });
    let [isApplied, tell] = [true, (_id) => {}];
    world.followers = {
      ...{ publish() {}, open() {}, gateways: () => [], haveReturned: () => true, haveApplied: () => isApplied },
      ...{ refusal() {}, problems: () => [], complaints: () => [] },
      onChange(listener) {
        tell = listener;
      },
    };
    await world.start();
    isApplied = false;
    terminate(ids[0]);
    await world.run(60_000);
    expect([world.instances('orders'), world.hooks.size, world.status('orders').synced]).toEqual([[ids[1]], 1, false]);
    isApplied = true;
    tell('ec2-orders');
    await world.run(11_000);
    expect(world.hooks.size).toBe(0);
  });
});

it('logs unknown messages, at a bounded rate', async () => {
  const { world } = await group(1, QUEUE);
  for (let n = 0; n < 200; n++) world.send({ source: 'aws.ec2', 'detail-type': `Something ${n}`, detail: {} });
  await world.run(10_000);
  expect(world.messages).toEqual([]);
  expect(world.logs.filter(({ message }) => message.includes('unknown message'))).toHaveLength(5);
});
