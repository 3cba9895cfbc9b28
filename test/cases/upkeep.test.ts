import { describe, expect, it } from 'vitest';
import { group, QUEUE } from './group.js';

const ejections = (world) => Object.keys(world.stored('orders').labels).filter((key) => key.includes('ejected'));

it('batches additions under churn, and removes at once all the same', async () => {
  const { world, ids, launch, announce } = await group(1000, QUEUE, { ready: undefined });
  world.writes = [];
  for (let n = 0; n < 50; n++) await world.run(launch(`i-new${n}`) && 200);
  announce(ids[0], 'spot');
  await world.run(200);
  expect(world.instances('orders')).not.toContain(ids[0]);
  await world.run(4000);
  expect(world.instances('orders')).toHaveLength(1049);
  expect(world.writes.length).toBeLessThanOrEqual(6);
});

it('collects the ejections of instances that are gone, with the next write and not before', async () => {
  const { world, ids, launch } = await group(5, {}, { auto_scaling_group: undefined, tags: { app: 'orders' } });
  for (const id of ids.slice(0, 4)) await world.command('orders', 'eject', id);
  world.aws.update(ids[0], { state: 'terminated' });
  world.aws.forget(ids[1]);
  world.aws.update(ids[2], { state: 'stopped' });
  world.aws.update(ids[3], { tags: { app: 'under-study' } });
  world.writes = [];
  await world.run(65_000);
  expect(world.writes).toEqual([]);
  launch('i-new');
  world.booting.clear();
  await world.run(65_000);
  expect([world.writes.length, ejections(world)]).toEqual([1, ids.slice(2, 4).map((id) => `apisix-ec2/ejected.${id}`)]);
});

it('fails a restore that brings nothing back, with the cause', async () => {
  const { world, ids, orders } = await group(2);
  world.booting.add(world.launch('i-green', {}, { group: 'green' }).id);
  world.declare({ ...orders, auto_scaling_group: 'green' });
  await world.run(5000);
  await world.command('orders', 'eject', ids[0]);
  await expect(world.command('orders', 'restore', ids[0])).rejects.toThrow('is in no listing of orders (HandingOver');
  expect(ejections(world)).toEqual([]);
});

it.each([true, false])('reports a copy of an upstream as a copy, and leaves it alone (id label: %s)', async (hasId) => {
  const { world } = await group(2);
  const { labels, nodes } = world.stored('orders');
  world.gateway.set('upstreams', 'a1b2', {
    nodes,
    labels: { ...labels, 'apisix-ec2/id': hasId ? 'ec2-orders' : undefined },
  });
  await world.start(200_000);
  expect(world.controller.upstreams().map(({ upstream_id }) => upstream_id)).toEqual(['ec2-orders']);
  expect(world.controller.status().problems).toEqual([
    expect.stringContaining('upstreams/a1b2 is a copy of ec2-orders'),
  ]);
  expect(world.gateway.get('upstreams', 'a1b2')).toBeDefined();
});

it('previews a mass deletion as held, as run would hold it', async () => {
  const { world } = await group(1);
  for (let n = 0; n < 8; n++) world.declare({ name: `old${n}`, tags: { app: 'orders' } });
  await world.run(5000);
  world.kill();
  for (let n = 0; n < 8; n++) world.gateway.remove('routes', `old${n}`);
  const previews = (await world.preview()).filter(({ name }) => name !== 'orders');
  expect(previews).toMatchObject(Array(8).fill({ action: 'none', reason: 'RemovalHeld' }));
});

it('tells the history of an edit, without its secrets, and of a command with its reason', async () => {
  const { world, ids, orders } = await group(2);
  const active = { req_headers: ['Authorization: hunter2'], healthy: {}, unhealthy: {} };
  world.history = [];
  world.declare({ ...orders, upstream: { checks: { active } } });
  await world.run(2000);
  await world.await(world.controller.command('orders', { kind: 'eject', instanceId: ids[0], reason: 'heap dump' }));
  expect(world.history).toMatchObject([
    { kind: 'declaration', old: orders, new: { upstream: { checks: {} } } },
    { kind: 'command', command: 'eject', instance_id: ids[0], reason: 'heap dump' },
    { kind: 'leave', instance_id: ids[0], counts: { stored: 1 } },
  ]);
  expect(JSON.stringify([world.history, world.status('orders')])).not.toContain('hunter2');
});

describe('cost follows change', () => {
  it('plans nothing at rest, or for a read of status, which stays fresh', async () => {
    const { world } = await group(3);
    world.debug = [];
    await world.run(300_000);
    expect(world.status('orders')).toMatchObject({ fresh: true, synced: true });
    await world.await(world.controller.explain('orders'));
    await world.run(1000);
    expect(world.debug.filter((message) => message === 'planned')).toEqual([]);
  });

  it('keeps scans to 2% of the time of a slow gateway', async () => {
    const { world } = await group(1);
    world.intercept.list = (proceed) => new Promise((resolve) => world.clock.after(190, () => resolve(proceed())));
    await world.run(30_000);
    world.calls = [];
    await world.run(600_000);
    const lists = world.callsOf('list').filter(({ args }) => ['routes', 'upstreams'].includes(args[0]));
    expect((lists.length * 200) / 600_000).toBeLessThan(0.021);
    expect(lists.length).toBeGreaterThan(40);
  });
});

it('shows a bug on its upstream, counts it, retries with back-off, and goes on with the others', async () => {
  const { world, ids } = await group(2);
  world.launch('i-other', { app: 'other' });
  let isBroken = true;
  world.intercept.describeInstances = async (proceed) =>
    (await proceed()).map((instance) => {
      if (instance.id !== 'i-other') return instance;
      const get = (target, key) => (isBroken && key === '0' ? target.no.such.field : target[key]);
      return { ...instance, interfaces: new Proxy(instance.interfaces, { get }) };
    });
  world.declare({ name: 'other', filters: [{ name: 'instance-id', values: ['i-other'] }] });
  await world.run(5000);
  world.aws.update(ids[0], { state: 'stopped' });
  await world.run(60_000);
  expect([world.status('other').reason, world.instances('orders')]).toEqual(['InternalError', [ids[1]]]);
  expect(world.logs.find(({ level }) => level === 'error').err.stack).toContain('TypeError');
  expect(world.observed.filter(({ kind }) => kind === 'bug').length).toBeLessThan(20);
  isBroken = false;
  await world.run(31_000);
  expect([world.status('other').reason, world.instances('other')]).toEqual(['Discovered', ['i-other']]);
});
