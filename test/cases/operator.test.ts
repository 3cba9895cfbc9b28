import { describe, expect, it } from 'vitest';
import { failWith, World } from './world.js';

const tags = { app: 'orders' };
const orders = { name: 'orders', tags };

async function serving() {
  const world = new World({ refresh_interval: '30s' });
  for (const id of ['i-a', 'i-b']) world.launch(id, tags);
  world.declare(orders);
  return world.start();
}

describe("an operator's orders", () => {
  it('ejects while AWS is down, and remembers it across a restart', async () => {
    const world = await serving();
    world.intercept.describeInstances = failWith('DiscoveryError');
    await world.start();
    await world.command('orders', 'eject', 'i-a');
    expect(world.instances('orders')).toEqual(['i-b']);
    world.intercept = {};
    await world.start(60_000);
    expect(world.status('orders')).toMatchObject({ ejected: ['i-a'], nodes: { length: 1 } });
    await world.command('orders', 'restore', 'i-a');
    expect(world.instances('orders')).toEqual(['i-a', 'i-b']);
    await expect(world.command('orders', 'eject', 'i-typo')).rejects.toMatchObject({ kind: 'not-found' });
  });

  it('lets a manual edit to a frozen upstream stick, until it is unfrozen', async () => {
    const world = await serving();
    await world.command('orders', 'freeze');
    world.launch('i-c', tags);
    world.edit('orders', { nodes: [{ host: '127.0.0.9', port: 80, weight: 1 }], retries: 5 });
    await world.run(60_000);
    world.gateway.remove('routes', 'orders');
    await world.start(200_000);
    expect([world.instances('orders'), world.status('orders').reason]).toEqual([['127.0.0.9'], 'Frozen']);
    world.declare(orders);
    await world.run(2000);
    await world.command('orders', 'unfreeze');
    expect([world.instances('orders'), world.stored('orders').retries]).toEqual([['i-a', 'i-b', 'i-c'], undefined]);
  });

  it('ejects while the gateway refuses the declaration', async () => {
    const world = await serving();
    world.declare({ ...orders, upstream: { retries: 'many' } });
    await world.run(5000);
    await world.command('orders', 'eject', 'i-a');
    expect(world.status('orders')).toMatchObject({ reason: 'WriteRefused', nodes: [{ instance_id: 'i-b' }] });
  });

  it('says when the gateway has not confirmed an order, and carries it out later', async () => {
    const world = await serving();
    world.gateway.condition = 'etcd-down';
    await expect(world.command('orders', 'eject', 'i-a')).rejects.toMatchObject({ kind: 'unconfirmed' });
    expect(world.status('orders')).toMatchObject({ reason: 'GatewayError', synced: false });
    world.gateway.condition = 'healthy';
    await world.run(2000);
    expect(world.instances('orders')).toEqual(['i-b']);
  });

  it('explains near misses, and an instance that is not selected', async () => {
    const world = await serving();
    world.launch('i-case', { App: 'Orders' });
    world.launch('i-other', { app: 'billing' });
    const explain = async (id) => (await world.await(world.controller.explain('orders', id))).instances;
    expect((await explain()).map(({ reason }) => reason)).toEqual(['Admitted', 'Admitted', 'NearMiss']);
    expect(await explain('i-other')).toMatchObject([{ message: 'has app="billing", wanted app=orders' }]);
    expect(await explain('i-none')).toMatchObject([{ reason: 'NotFound' }]);
  });
});

describe('a preview', () => {
  const proposing = (input) => ({ proposed: [{ place: `routes/${input.name}`, input }] });

  it('shows what the controller then writes, and writes nothing', async () => {
    const world = await serving();
    world.kill();
    expect(await world.preview()).toMatchObject([{ action: 'none', warnings: [] }]);
    world.launch('i-c', tags);
    world.aws.update('i-a', { state: 'stopped' });
    world.declare({ ...orders, upstream: { retries: 1 } });
    const [{ action, added, removed, fields }] = await world.preview();
    expect([action, world.writes.length]).toEqual(['update', 1]);
    await world.start();
    expect(world.status('orders').changes).toMatchObject([{ added, removed, fields }]);
    expect(fields).toEqual([{ path: 'retries', from: null, to: 1 }]);
  });

  it('shows that a change to one of two places would not take effect', async () => {
    const world = await serving();
    world.declare(orders, 'other');
    const input = { ...orders, port: 81 };
    expect(await world.preview(proposing(input))).toMatchObject([{ action: 'none', reason: 'Conflict' }]);
  });

  it('shows a deletion, and reads each collection once', async () => {
    const world = await serving();
    world.kill();
    world.gateway.remove('routes', 'orders');
    world.calls = [];
    expect(await world.preview()).toMatchObject([{ action: 'delete', removed: { length: 2 } }]);
    expect(world.callsOf('list')).toHaveLength(5);
  });

  it('hides what may be secret', async () => {
    const world = await serving();
    const checks = { active: { healthy: {}, req_headers: ['Authorization: Bearer hunter2'] } };
    const [preview] = await world.preview(proposing({ name: 'new', tags, upstream: { checks } }));
    expect(preview.fields).toContainEqual({ path: 'checks.active.req_headers', from: null, to: '(hidden)' });
    expect(JSON.stringify(preview)).not.toContain('hunter2');
  });
});
