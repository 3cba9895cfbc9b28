import { describe, expect, it } from 'vitest';
import { AdminError } from '../../admin-client/errors.js';
import { sleep } from '../../plugin/lib/clock.js';
import { never, World } from './world.js';

const tags = { app: 'orders' };
const orders = { name: 'orders', tags };
const unavailable = () => Promise.reject(new AdminError('etcd-unavailable', 'no healthy etcd endpoint'));

async function serving(config, declaration = orders, gateway = {}) {
  const world = new World(config, gateway);
  world.launch('i-a', tags);
  world.declare(declaration);
  return world.start();
}

async function tenUpstreams() {
  const world = new World({ refresh_interval: '30s' });
  const names = Array.from({ length: 10 }, (_, n) => `app${n}`);
  for (const name of names) {
    world.launch(`i-${name}`, { app: name });
    world.declare({ name, tags: { app: name } });
  }
  return { world, names };
}

describe('the newest document stands (G1, G2)', () => {
  /** What becomes of a write. */
  const fates = {
    succeeds: (_world, proceed) => proceed(),
    fails: () => unavailable(),
    'lands, but its answer is lost': (_world, proceed) => proceed().then(unavailable),
    'takes 20 s': (world, proceed) => sleep(world.clock, 20_000).then(proceed),
    'fails, and lands 100 s later': (world, proceed) => {
      world.clock.after(100_000, proceed);
      return unavailable();
    },
    'is answered after 30 s, and lands again': (world, proceed) => {
      world.clock.after(70_000, proceed);
      return sleep(world.clock, 30_000).then(proceed);
    },
  };
  const pairs = Object.keys(fates).flatMap((first) => Object.keys(fates).map((second) => [first, second]));

  it.each(pairs)('two nodes remain when the first write %s and the second %s', async (first, second) => {
    const world = new World();
    await world.start(130_000);
    const turns = [fates[first], fates[second]];
    world.intercept.put = (proceed) => (turns.shift() ?? fates.succeeds)(world, proceed);
    world.launch('i-a', tags);
    world.declare(orders);
    while (world.callsOf('put').length === 0) await world.run(10);
    world.launch('i-b', tags);
    void world.controller.refresh('orders');

    while (world.instances('orders')?.length !== 2) await world.run(100);
    let staleMs = 0;
    for (let ms = 0; ms < 150_000; ms += 250) {
      await world.run(250);
      staleMs = world.instances('orders').length === 2 ? 0 : staleMs + 250;
      expect(staleMs).toBeLessThan(2000);
    }
    expect(world.status('orders')).toMatchObject({ synced: true, reason: 'Discovered' });
  });

  it('sends no second write while the first is unanswered, and holds up no other upstream', async () => {
    const { world, names } = await tenUpstreams();
    world.intercept.put = (proceed, _collection, id) => (id === 'ec2-app0' ? never() : proceed());
    await world.start();
    for (const name of names) world.launch(`i-${name}-2`, { app: name });
    await world.run(140_000);
    expect(world.callsOf('put').filter(({ args }) => args[1] === 'ec2-app0')).toHaveLength(1);
    expect(names.slice(1).map((name) => world.instances(name).length)).toEqual(Array(9).fill(2));
    expect(world.status('app0').synced).toBe(false);
  });

  it("repairs a dead process's write that lands after the restart", async () => {
    const world = await serving();
    const old = world.stored('orders');
    world.launch('i-b', tags);
    await world.start(100_000);
    world.gateway.set('upstreams', 'ec2-orders', old);
    await world.run(1900);
    expect(world.instances('orders')).toEqual(['i-a', 'i-b']);
  });

  it('lets a write in flight finish before it stops, and then leaves no timer', async () => {
    const world = await serving();
    world.intercept.put = (proceed) => sleep(world.clock, 5000).then(proceed);
    world.declare({ ...orders, port: 81 });
    await world.run(2000);
    await world.await(world.controller.stop());
    expect(world.stored('orders').nodes).toMatchObject([{ port: 81 }]);
    await world.run(100);
    expect(world.clock.pending).toBe(0);
  });

  it('when one of ten is refused, nine keep updating and the tenth shows why', async () => {
    const { world, names } = await tenUpstreams();
    await world.start();
    world.intercept.put = (proceed, _collection, id) =>
      id === 'ec2-app0' ? Promise.reject(new AdminError('refused', 'failed to fetch ssl info')) : proceed();
    for (const name of names) world.launch(`i-${name}-2`, { app: name });
    await world.run(300_000);
    expect(names.map((name) => world.instances(name).length)).toEqual([1, ...Array(9).fill(2)]);
    const message = 'failed to fetch ssl info';
    expect(world.status('app0')).toMatchObject({ synced: false, reason: 'WriteRefused', message });
    expect(world.callsOf('put').length).toBeLessThan(10 + 9 + 20);
  });

  it('killed after 5 of 10 writes, it writes only the other 5', async () => {
    const { world, names } = await tenUpstreams();
    world.intercept.put = (proceed) => (world.writes.length < 5 ? proceed() : never());
    await world.start();
    expect(world.writes).toHaveLength(5);
    world.intercept = {};
    await world.start(60_000);
    expect(world.writes.map(({ id }) => id).sort()).toEqual(names.map((name) => `ec2-${name}`));
  });
});

describe.each(['3.9.1', '3.18.0'])('status is what the gateway holds, on %s (G7, G8)', (version) => {
  const fields = {
    type: ['least_conn', 'ewma'],
    scheme: ['grpc', 'http'],
    retries: [0, 3],
    retry_timeout: [1 / 3, 2],
    timeout: [
      { connect: 1, send: 2, read: 3 },
      { connect: 1, send: 2, read: 4 },
    ],
    keepalive_pool: [{ size: 5 }, { size: 5, requests: 7 }],
    checks: [{ active: { http_path: '/up', healthy: { interval: 2 } } }, { active: {}, passive: { unhealthy: {} } }],
    labels: [{ team: 'a', tier: 'b' }, { team: 'c' }],
    desc: ['one', 'two'],
  };

  it.each(Object.entries(fields))('%s, added, changed and removed, takes one write each', async (field, values) => {
    const world = await serving({ refresh_interval: '10s' }, orders, { version });
    const { update_time: _time, ...original } = world.stored('orders');
    for (const value of [...values, undefined]) {
      world.writes = [];
      world.declare({ ...orders, upstream: { [field]: value } });
      await world.run(15_000);
      await world.start(15_000);
      expect(world.writes).toHaveLength(1);
      expect(world.status('orders').synced).toBe(true);
      const stored = world.stored('orders')[field];
      if (typeof value === 'number') expect(stored).toBeCloseTo(value, 12);
      else if (value) expect({ stored }).toMatchObject({ stored: value });
    }
    expect(world.stored('orders')).toEqual({ ...original, update_time: expect.any(Number) });
  });

  it.each([
    ['other nodes', (world) => world.edit('orders', { nodes: { '127.0.0.9:80': 1 } })],
    ['another field', (world) => world.edit('orders', { retries: 9 })],
    ['another label', (world) => world.edit('orders', { labels: { ...world.stored('orders').labels, by: 'hand' } })],
    ['a deletion', (world) => world.gateway.remove('upstreams', 'ec2-orders')],
  ])('%s by someone else is repaired within one refresh interval', async (_what, meddle) => {
    const world = await serving({ refresh_interval: '30s' }, orders, { version });
    await world.run(200_000);
    const { create_time: _created, update_time: _updated, ...original } = world.stored('orders');
    meddle(world);
    await world.run(30_000);
    expect(world.stored('orders')).toEqual({
      ...original,
      create_time: expect.anything(),
      update_time: expect.anything(),
    });
    expect(world.status('orders').changes.map(({ cause }) => cause)).toEqual(['repair', 'create']);
  });

  it('a write that did not take is never synced', async () => {
    const world = await serving({}, orders, { version });
    world.intercept.put = async () => {};
    world.declare({ ...orders, port: 81 });
    await world.run(1100);
    for (let step = 0; step < 200; step++) {
      expect(world.status('orders')).toMatchObject({ synced: false, nodes: [{ port: 80 }] });
      await world.run(7 * step);
    }
    expect(world.callsOf('put').length).toBeLessThan(15);
  });
});

describe('a rival writer, and many routes', () => {
  it('repairs a run of different edits on time, with no Conflict', async () => {
    const world = await serving({ refresh_interval: '1s' });
    for (let retries = 0; retries < 10; retries++) {
      world.edit('orders', { retries });
      await world.run(1000);
      expect([world.stored('orders').retries, world.status('orders').reason]).toEqual([undefined, 'Discovered']);
    }
  });

  it.each([
    ['the same', () => ({ nodes: [] })],
    ['another', (step) => ({ desc: `apply ${step}` })],
  ])('shows Conflict and bounds its writes against %s edit, until the rival gives up', async (_which, edit) => {
    const world = await serving({ refresh_interval: '1s' });
    for (let step = 0; step < 1200; step++) {
      world.edit('orders', edit(step));
      await world.run(500);
    }
    expect(world.status('orders').reason).toBe('Conflict');
    expect(world.writes.length).toBeLessThan(32);
    await world.run(180_000);
    expect(world.status('orders')).toMatchObject({ reason: 'Discovered', synced: true, nodes: { length: 1 } });
  });

  it('with 50 routes of one name, a launch is one upstream write and no route write', async () => {
    const world = await serving({ refresh_interval: '30s' });
    for (let n = 0; n < 49; n++) world.declare(orders, `route${n}`);
    await world.run(5000);
    world.launch('i-b', tags);
    await world.run(120_000);
    expect(world.callsOf('put').map(({ args }) => `${args[0]}/${args[1]}`)).toEqual(
      Array(2).fill('upstreams/ec2-orders'),
    );
    expect(world.status('orders').declared_by).toHaveLength(50);
    expect(world.stored('orders').labels['apisix-ec2/declared-by']).toMatch(/^routes\/orders,\S{200,242}$/);
  });
});
