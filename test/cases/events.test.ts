import { describe, expect, it } from 'vitest';
import { eventAbout } from '../../examples/sandbox/aws/events.js';
import { failWith, World } from './world.js';

const tags = { app: 'orders' };
const events = { queue_url: 'http://127.0.0.1:1/123456789012/events' };
const drain = { hooks: [{ name: 'ours', drain_time: '40s' }] };

async function fleet(config = { events, drain }) {
  const world = new World(config);
  for (const id of ['i-a', 'i-b', 'i-c']) world.launch(id, tags, { group: 'web' });
  world.declare({ name: 'orders', tags });
  world.declare({ name: 'other', tags, port: 81 });
  await world.start();
  world.calls = [];
  const event = (id, kind, hook) => ({
    ...eventAbout(world.aws.get(id), kind, hook),
    time: new Date(world.clock.wall()).toISOString(),
  });
  const terminate = (id, hook) => {
    world.aws.update(id, { lifecycle: 'Terminating:Wait' });
    world.hooks.add(`${hook}/${id}`);
    if (config.events) world.send(event(id, 'terminate-action', hook));
  };
  return { world, event, terminate };
}

describe('events', () => {
  it('looks at a burst of launches in a few calls by id, with no full listing', async () => {
    const { world, event } = await fleet();
    for (const id of world.launchMany('i-n', 40, tags)) world.send(event(id, 'state'));
    await world.run(1000);
    const filters = world.callsOf('describeInstances').map(({ args }) => (args[2].instanceIds ? 'by id' : 'a listing'));
    expect(world.instances('orders')).toHaveLength(43);
    expect(new Set(filters)).toEqual(new Set(['by id']));
    expect(filters.length).toBeLessThanOrEqual(4);
    expect(world.messages).toEqual([]);
  });

  it('follows a change of tags, and looks again while EC2 lags behind the event', async () => {
    const { world, event } = await fleet();
    world.aws.update('i-a', { tags: { app: 'billing' } });
    world.send(event('i-a', 'tags'));
    world.aws.update('i-a', { tags });
    await world.run(500);
    world.aws.update('i-a', { tags: { app: 'billing' } });
    await world.run(1000);
    expect(world.instances('orders')).toEqual(['i-b', 'i-c']);
  });

  it.each(['spot', 'terminate-action'])('removes a node at once on %s, for good across a restart', async (kind) => {
    const { world, event } = await fleet();
    world.intercept.describeInstances = failWith('DiscoveryError');
    if (kind !== 'spot') world.aws.update('i-a', { lifecycle: 'Terminating:Wait' });
    world.send(event('i-a', kind, 'theirs'));
    await world.run(150);
    expect([world.instances('orders'), world.instances('other')]).toEqual(Array(2).fill(['i-b', 'i-c']));
    await world.run(1000);
    expect(world.messages).toEqual([]);
    world.intercept = {};
    await world.start(120_000);
    expect(world.writes).toHaveLength(4);
  });

  it('believes a Spot warning from the very second of the launch', async () => {
    const { world, event } = await fleet();
    const warning = event('i-a', 'spot');
    world.aws.update('i-a', { launchedAt: world.clock.wall() + 400 });
    await world.run(500);
    await world.refresh();
    world.send(warning);
    await world.run(500);
    expect(world.instances('orders')).toEqual(['i-b', 'i-c']);
  });

  it('keeps a Spot warning in the queue until the node is gone', async () => {
    const { world, event } = await fleet();
    world.gateway.condition = 'etcd-full';
    world.send(event('i-a', 'spot'));
    await world.run(5000);
    world.gateway.condition = 'healthy';
    await world.start(30_000);
    expect([world.instances('orders'), world.messages]).toEqual([['i-b', 'i-c'], []]);
  });

  it('admits a stopped Spot instance when it starts again, even if its warning comes twice', async () => {
    const { world, event } = await fleet();
    const warning = event('i-a', 'spot');
    world.send(warning);
    await world.run(200_000);
    world.aws.update('i-a', { launchedAt: world.clock.wall() });
    world.send(event('i-a', 'state'));
    world.send(warning);
    await world.run(2000);
    expect(world.instances('orders')).toEqual(['i-a', 'i-b', 'i-c']);
  });

  it('takes no harm from repeated, reordered, foreign and malformed messages', async () => {
    const { world, event } = await fleet();
    const state = event('i-a', 'state');
    const spot = event('i-a', 'spot');
    const messages = [
      ...[state, state, { ...state, detail: { ...state.detail, state: 'stopped' } }],
      ...[{ ...spot, source: 'my.app' }, event('i-a', 'rebalance'), { Event: 'autoscaling:TEST_NOTIFICATION' }],
      ...['', '{', 'null', '[]', { ...spot, detail: null }, { ...spot, detail: { 'instance-id': '*' } }],
    ];
    for (const message of messages) world.send(message);
    await world.run(20_000);
    expect([world.callsOf('put'), world.messages]).toEqual([[], []]);
  });

  it('shows a dead queue in status, and goes on polling EC2', async () => {
    const { world } = await fleet();
    world.intercept.receive = failWith('AuthorizationError');
    world.launch('i-d', tags);
    await world.run(300_000);
    expect(world.controller.status().queue).toMatchObject({ healthy: false, error: 'AWS says AuthorizationError' });
    expect(world.instances('orders')).toHaveLength(4);
  });
});

describe('draining', () => {
  it('removes the node everywhere, waits the drain time with heartbeats, and completes the hook', async () => {
    const { world, terminate } = await fleet();
    terminate('i-a', 'ours');
    await world.run(39_000);
    expect([world.instances('orders'), world.instances('other')]).toEqual(Array(2).fill(['i-b', 'i-c']));
    expect(world.controller.status().drains).toMatchObject([{ instance_id: 'i-a', phase: 'draining' }]);
    expect(world.callsOf('heartbeat').length).toBeGreaterThan(2);
    expect(world.hooks.size).toBe(1);
    await world.run(2000);
    expect([world.hooks.size, world.controller.status().drains]).toEqual([0, []]);
  });

  it('starts the drain time only when the gateway confirms the removal', async () => {
    const { world, terminate } = await fleet();
    world.gateway.condition = 'etcd-down';
    terminate('i-a', 'ours');
    await world.run(100_000);
    expect(world.controller.status().drains).toMatchObject([{ phase: 'removing' }]);
    world.gateway.condition = 'healthy';
    await world.run(39_000);
    expect(world.hooks.size).toBe(1);
    await world.run(4000);
    expect(world.hooks.size).toBe(0);
  });

  it('takes what a hook sends straight to the queue', async () => {
    const { world, event } = await fleet();
    world.hooks.add('ours/i-a');
    world.send(event('i-a', 'terminate-action', 'ours').detail);
    await world.run(42_000);
    expect([world.instances('orders'), world.hooks.size]).toEqual([['i-b', 'i-c'], 0]);
  });

  it("completes no one else's hook", async () => {
    const { world, terminate } = await fleet();
    terminate('i-a', 'theirs');
    await world.run(1_000_000);
    expect(world.callsOf('completeHook')).toEqual([]);
    expect(new Set(world.callsOf('heartbeat').map(({ args }) => args[1].hook))).toEqual(new Set(['ours']));
  });

  it('finishes after a restart, and without a queue', async () => {
    const { world, terminate } = await fleet({ drain, refresh_interval: '10s' });
    terminate('i-a', 'ours');
    await world.run(20_000);
    expect(world.instances('orders')).toEqual(['i-b', 'i-c']);
    await world.start(42_000);
    expect([world.instances('orders'), world.hooks.size]).toEqual([['i-b', 'i-c'], 0]);
  });
});
