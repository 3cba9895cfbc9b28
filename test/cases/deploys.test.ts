import { describe, expect, it } from 'vitest';
import { AdminError } from '../../admin-client/errors.js';
import { failWith, never, World } from './world.js';

const fleet = (colour, rest) => ({ name: 'orders', tags: { fleet: colour }, ready: { tcp: true }, ...rest });
const reasons = async (world) => {
  const { instances } = await world.await(world.controller.explain('orders'));
  return Object.fromEntries(instances.map(({ instance_id, reason }) => [instance_id, reason]));
};

async function blueAndGreen() {
  const world = new World();
  const blue = world.launchMany('i-blue', 3, { fleet: 'blue' });
  const green = world.launchMany('i-green', 3, { fleet: 'green' });
  world.declare(fleet('blue'));
  await world.start();
  world.booting = new Set(green);
  return { world, blue, green };
}

describe('make before break (G9)', () => {
  const mishaps = {
    'nothing goes wrong': () => {},
    'the first write is refused': (world) => {
      world.intercept.put = () => {
        world.intercept = {};
        return Promise.reject(new AdminError('refused', 'not now'));
      };
    },
    'it crashes before the write': (world) => {
      world.intercept.put = () => {
        world.intercept = {};
        world.crashed = true;
        return never();
      };
    },
    'it crashes after the write': (world) => {
      world.intercept.put = (proceed) => {
        world.intercept = {};
        world.crashed = true;
        return proceed().then(never);
      };
    },
  };

  it.each(Object.keys(mishaps))('A to B and back never passes through none when %s', async (mishap) => {
    const { world, blue, green } = await blueAndGreen();
    const step = async (expected) => {
      mishaps[mishap](world);
      await world.run(5000);
      if (world.crashed) await world.start(5000);
      world.crashed = false;
      expect(world.instances('orders')).toEqual(expected);
    };
    for (const [colour, from, to] of [
      ['green', blue, green],
      ['blue', green, blue],
    ]) {
      world.booting = new Set(to);
      world.declare(fleet(colour));
      await step(from);
      world.booting.clear();
      await step(to);
    }
    expect(world.writes.filter(({ instances }) => instances.length === 0)).toEqual([]);
  });

  it('keeps the old nodes that still run, on their old port, and stalls after 5 minutes across a restart', async () => {
    const { world, blue } = await blueAndGreen();
    world.declare(fleet('green', { port: 81 }));
    await world.run(100_000);
    expect(world.status('orders')).toMatchObject({ reason: 'HandingOver', serving: false, waiting: 3 });
    world.aws.update(blue[0], { state: 'terminated' });
    await world.start(195_000);
    expect(world.status('orders').nodes).toMatchObject(blue.slice(1).map((id) => ({ instance_id: id, port: 80 })));
    expect(world.status('orders').reason).toBe('HandingOver');
    await world.run(7000);
    expect([world.status('orders').reason, world.instances('orders')]).toEqual(['Stalled', blue.slice(1)]);
  });

  it('goes back to the old selector without a gap or a probe', async () => {
    const { world, blue } = await blueAndGreen();
    world.declare(fleet('green'));
    await world.run(5000);
    for (const id of blue) world.booting.add(id);
    world.declare(fleet('blue'));
    await world.run(400_000);
    expect(world.status('orders')).toMatchObject({ reason: 'Discovered', nodes: { length: 3 } });
  });
});

describe('readiness', () => {
  it('admits an instance as soon as its probe passes, and does not probe it again after a restart', async () => {
    const { world, blue } = await blueAndGreen();
    world.launch('i-new', { fleet: 'blue' });
    world.booting.add('i-new');
    await world.refresh();
    await world.run(3000);
    expect(await reasons(world)).toMatchObject({ 'i-new': 'NotReady' });
    world.booting.clear();
    await world.run(1100);
    expect(world.instances('orders')).toEqual([...blue, 'i-new']);
    world.calls = [];
    await world.start(10_000);
    expect([...world.callsOf('probe'), ...world.callsOf('put')]).toEqual([]);
  });

  it('admits an instance when it reaches min_age', async () => {
    const world = new World();
    world.launch('i-a', { fleet: 'blue' });
    world.declare(fleet('blue', { ready: { min_age: '45s' } }));
    await world.start(44_900);
    expect(world.instances('orders')).toEqual([]);
    await world.run(200);
    expect(world.instances('orders')).toEqual(['i-a']);
  });

  it('runs a bounded number of probes at once', async () => {
    const world = new World();
    world.launchMany('i-', 100, { fleet: 'blue' });
    world.intercept.probe = never;
    world.declare(fleet('blue'));
    await world.start();
    expect(world.callsOf('probe')).toHaveLength(64);
  });

  it('110 of 120 running members serve, and still do when Auto Scaling fails', async () => {
    const world = new World({ refresh_interval: '30s' });
    const inService = world.launchMany('i-a', 110, {}, { group: 'web' });
    world.launchMany('i-w', 8, {}, { group: 'web', lifecycle: 'Warmed:Running' });
    world.launchMany('i-s', 2, {}, { group: 'web', lifecycle: 'Standby' });
    world.declare({ name: 'orders', auto_scaling_group: 'web' });
    await world.start();
    world.intercept.describeMembers = failWith('Throttled');
    await world.run(120_000);
    await world.start(120_000);
    expect(world.writes).toEqual([{ id: 'ec2-orders', instances: inService }]);
    expect(world.status('orders')).toMatchObject({ reason: 'Throttled', fresh: false });
  });

  it('admits a member soon after it is InService, in calls that do not grow with the upstreams', async () => {
    const world = new World();
    for (let n = 0; n < 30; n++) {
      world.launch(`i-${n}`, {}, { group: `g${n}`, lifecycle: n === 0 ? 'Pending:Wait' : 'InService' });
      world.declare({ name: `g${n}`, auto_scaling_group: `g${n}` });
    }
    await world.start();
    expect(world.callsOf('describeMembers').length).toBeLessThanOrEqual(2);
    world.aws.update('i-0', { lifecycle: 'InService' });
    await world.run(5500);
    expect(world.instances('g0')).toEqual(['i-0']);
  });

  it('leaves out instances with a malformed weight or port tag, each with its reason', async () => {
    const world = new World();
    const tagged = {
      abc: { w: 'abc' },
      minus: { w: '-1' },
      part: { w: '1.5' },
      zero: { w: '0' },
      port: { p: '70000' },
    };
    for (const [id, tags] of Object.entries({ ...tagged, plain: {}, good: { w: '7', p: '81' } })) {
      world.launch(id, { fleet: 'blue', ...tags });
    }
    world.declare(fleet('blue', { weight_tag: 'w', port_tag: 'p' }));
    await world.start();
    expect(world.status('orders').nodes).toMatchObject([
      { instance_id: 'plain', weight: 100, port: 80 },
      { instance_id: 'good', weight: 7, port: 81 },
    ]);
    expect(await reasons(world)).toEqual({
      ...{ good: 'Admitted', plain: 'Admitted', zero: 'ZeroWeight', port: 'BadPortTag' },
      ...{ abc: 'BadWeightTag', minus: 'BadWeightTag', part: 'BadWeightTag' },
    });
  });

  it('takes the address of the interface asked for, and brackets an IPv6 one', async () => {
    const world = new World();
    world.launch('i-a', { fleet: 'blue' }, { moreInterfaces: [{ privateIp: '127.0.0.7', ipv6: '::1' }] });
    world.launch('i-b', { fleet: 'blue' });
    world.launch('i-c', { fleet: 'blue', drain: 'yes' });
    world.declare(fleet('blue', { address_type: 'ipv6', device_index: 1, exclude_tags: { drain: '*' } }));
    await world.start();
    expect(world.stored('orders').nodes).toMatchObject([{ host: '[::1]' }]);
    expect(await reasons(world)).toEqual({ 'i-a': 'Admitted', 'i-b': 'NoAddress', 'i-c': 'Excluded' });
  });
});
