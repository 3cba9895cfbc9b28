import { describe, expect, it } from 'vitest';
import { GatewayState } from '../../examples/sandbox/gateway-state.js';
import { reportSchema } from '../../plugin/model/report.js';
import { World } from './world.js';

const ORDERS = { name: 'orders', tags: { app: 'orders' } };
const BILLING = { name: 'billing', tags: { app: 'billing' } };

/** A gateway that reports as the Lua does: on time, and early when anything but its upstreams has changed. */
function reporting(world, name, { state = world.gateway, lagMs = 0 } = {}) {
  const gateway = { everyMs: 1000, isCutOff: false, isSilent: false, amend: (digests) => digests };
  const loaded = [state.digests()];
  let [sentAt, told] = [-Infinity, ''];
  function look() {
    world.clock.after(100, look);
    if (!gateway.isCutOff) loaded.push(state.digests());
    const digests = gateway.amend(loaded.at(-1 - lagMs / 100) ?? loaded[0]);
    const declarations = JSON.stringify({ ...digests, upstreams: undefined });
    if (gateway.isSilent || (declarations === told && world.clock.now() < sentAt + gateway.everyMs)) return;
    [sentAt, told] = [world.clock.now(), declarations];
    const newest = state.newest();
    world.controller.report(reportSchema.parse({ gateway: name, worker: 'http.0', traffic: [], digests, newest }));
  }
  look();
  return gateway;
}

/** Past the first two minutes, in which a new controller audits every second. */
async function atRest(startGateways = (world) => reporting(world, 'edge'), options = {}) {
  const world = new World({ gateway_key: 'test-gateway-key' }, options);
  world.launch('i-orders', { app: 'orders' });
  world.launch('i-billing', { app: 'billing' });
  world.declare(ORDERS);
  await world.start();
  const gateway = startGateways(world);
  await world.run(125_300);
  world.calls = [];
  return { world, gateway };
}

const lists = (world, collection) => world.callsOf('list').filter(({ args }) => args[0] === collection).length;

function anotherCluster(world) {
  const state = new GatewayState({ now: () => world.clock.wall() });
  state.set('routes', 'orders', world.gateway.get('routes', 'orders') ?? {});
  return state;
}

describe('while gateways report what they hold', () => {
  it('declarations are scanned only every 30 s, and status says so', async () => {
    const { world } = await atRest();
    await world.run(90_000);
    expect(lists(world, 'routes')).toBe(3);
    expect(world.controller.status()).toMatchObject({ scan_interval_ms: 30_000, watching: false });
  });

  it.each(['routes', 'services', 'plugin_configs'])('a new declaration in %s is stored at once', async (collection) => {
    const { world } = await atRest();
    world.gateway.set(collection, 'billing', { plugins: { 'ec2-upstream': BILLING } });
    await world.run(300);
    expect(world.instances('billing')).toEqual(['i-billing']);
  });

  it('edits that follow one another closely are each stored at once, without a scan for each', async () => {
    const { world } = await atRest();
    for (const name of ['a', 'b', 'c']) {
      world.declare({ ...BILLING, name });
      await world.run(300);
      expect(world.instances(name)).toEqual(['i-billing']);
    }
    await world.run(3000);
    expect(lists(world, 'routes')).toBe(1);
  });

  it('that holds too while the controller has slowed the reports down', async () => {
    const { world } = await atRest((world) => {
      for (const name of ['a', 'b']) reporting(world, name).everyMs = 30_000;
    });
    for (const waitMs of [0, 6000, 18_500]) {
      await world.run(waitMs);
      world.declare({ ...BILLING, name: `billing-${waitMs}` });
      await world.run(1200);
      expect(world.instances(`billing-${waitMs}`)).toEqual(['i-billing']);
    }
  });

  it('a route that is deleted just after it was made is seen to go, and its upstream follows a minute later', async () => {
    const { world } = await atRest((world) => {
      reporting(world, 'edge');
      reporting(world, 'slow', { lagMs: 1000 });
    });
    world.declare(BILLING);
    await world.run(3000);
    world.gateway.remove('routes', 'billing');
    await world.run(300);
    expect(world.controller.views().find(({ name }) => name === 'billing').claims).toEqual([]);
    await world.run(62_000);
    expect(world.stored('billing')).toBeUndefined();
  });

  it('a stream route that begins or ceases to name an undeclared upstream is seen at once', async () => {
    const { world } = await atRest(undefined, { stream: true });
    world.declare(BILLING);
    await world.run(3000);
    world.gateway.remove('routes', 'billing');
    await world.run(40_000);
    const deletion = () => world.controller.views().find(({ name }) => name === 'billing').deletion;
    world.gateway.set('stream_routes', 'tcp', { upstream_id: 'ec2-billing' });
    await world.run(1200);
    expect(deletion()).toEqual({ kind: 'in-use', place: 'stream_routes/tcp' });
    await world.run(40_000);
    world.gateway.remove('stream_routes', 'tcp');
    await world.run(1200);
    expect(world.stored('billing')).toBeUndefined();
  });

  it('one edit costs one scan, however many gateways tell of it and however late', async () => {
    const { world } = await atRest((world) => {
      for (const lagMs of [0, 200, 1500, 4000]) reporting(world, `edge-${lagMs}`, { lagMs });
    });
    world.declare(BILLING);
    await world.run(10_000);
    expect(lists(world, 'routes')).toBe(1);
    expect(lists(world, 'upstreams')).toBe(0);
  });

  it('a burst of edits is scanned no more often than scan_interval, and the last edit stands', async () => {
    const { world } = await atRest();
    for (let port = 1; port <= 100; port++) {
      world.declare({ ...ORDERS, port });
      await world.run(50);
    }
    await world.run(2000);
    expect(lists(world, 'routes')).toBeLessThanOrEqual(7);
    expect(world.stored('orders').nodes).toMatchObject([{ port: 100 }]);
  });

  it('our own writes cause no audit and no scan', async () => {
    const { world } = await atRest((world) => {
      reporting(world, 'edge');
      reporting(world, 'slow', { lagMs: 500 });
    });
    for (let at = 0; at < 200; at++) world.declare({ ...BILLING, name: `billing-${at}` });
    await world.run(15_000);
    expect(world.gateway.entries('upstreams')).toHaveLength(201);
    expect([lists(world, 'routes'), lists(world, 'upstreams')]).toEqual([1, 0]);
  });

  it.each([
    ['edits', (world) => world.edit('orders', { nodes: [] })],
    ['deletes', (world) => world.gateway.remove('upstreams', 'ec2-orders')],
  ])('an upstream that someone else %s is repaired in seconds, by one audit', async (_, meddle) => {
    const { world } = await atRest();
    meddle(world);
    await world.run(2500);
    expect(world.instances('orders')).toEqual(['i-orders']);
    await world.run(10_000);
    expect(lists(world, 'upstreams')).toBe(1);
  });
});

describe('scans are frequent', () => {
  async function expectFrequentScans(world) {
    world.calls = [];
    await world.run(10_000);
    expect(lists(world, 'routes')).toBe(10);
    expect(world.controller.status().scan_interval_ms).toBe(1000);
  }

  it('soon after the reports stop, and slow again once they are back', async () => {
    const { world, gateway } = await atRest();
    gateway.isSilent = true;
    world.declare(BILLING);
    await world.run(2700);
    expect(world.instances('billing')).toEqual(['i-billing']);
    await expectFrequentScans(world);
    gateway.isSilent = false;
    await world.run(1000);
    expect(world.controller.status().scan_interval_ms).toBe(30_000);
  });

  it.each([
    ['sends no digests', () => undefined],
    ['has not loaded its services', (digests) => ({ ...digests, services: undefined })],
  ])('while the only gateway %s', async (_, amend) => {
    const { world } = await atRest((world) => Object.assign(reporting(world, 'edge'), { amend }));
    await expectFrequentScans(world);
  });

  it('while the only gateway is of another cluster, whose writes cost us no audit', async () => {
    const { world, gateway: state } = await atRest((world) => {
      const state = anotherCluster(world);
      reporting(world, 'stranger', { state });
      return state;
    });
    state.set('upstreams', 'theirs', { nodes: [] });
    await expectFrequentScans(world);
    expect(lists(world, 'upstreams')).toBe(0);
  });

  it('while there are no routes, since all empty clusters look alike', async () => {
    const world = await new World({ gateway_key: 'test-gateway-key' }).start();
    reporting(world, 'stranger', { state: new GatewayState() });
    await expectFrequentScans(world);
  });

  it.each([
    ['a new declaration', (world) => world.declare(BILLING)],
    ['an edit', (world) => world.declare(BILLING, 'orders')],
  ])('once the slow scan has found %s that a cut-off gateway missed', async (_, change) => {
    const { world, gateway } = await atRest();
    gateway.isCutOff = true;
    change(world);
    await world.run(30_300);
    expect(world.instances('billing')).toEqual(['i-billing']);
    await expectFrequentScans(world);
  });
});

describe('a gateway that is cut off from etcd, or of another cluster', () => {
  it('neither hides what a sound one tells, nor causes reads', async () => {
    const { world, gateway } = await atRest((world) => {
      reporting(world, 'edge');
      reporting(world, 'stranger', { state: anotherCluster(world) });
      return reporting(world, 'cut-off');
    });
    gateway.isCutOff = true;
    world.declare(BILLING);
    await world.run(300);
    expect(world.instances('billing')).toEqual(['i-billing']);
    await world.run(2000);
    world.calls = [];
    await world.run(60_000);
    expect([lists(world, 'routes'), lists(world, 'upstreams')]).toEqual([2, 0]);
  });
});
