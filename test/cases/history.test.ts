/** What the history's routes tell of a controller in virtual time, across restarts that keep only its store. */
import { describe, expect, it } from 'vitest';
import { History } from '../../plugin/adapters/history/history.js';
import { S3History } from '../../plugin/adapters/history/s3.js';
import { routes } from '../../plugin/status/routes.js';
import { memoryBucket } from '../support/bucket.js';
import { leaseThatHolds } from '../support/s3.js';
import { failing, startLoad } from './load.js';
import { World } from './world.js';

const HEALTH = { health: { http_path: '/up' } };

async function recorded(amount, declaration = {}, config = {}) {
  const world = new World({ refresh_interval: '5s', ...config });
  const bucket = memoryBucket();
  let history = null;
  world.otherPorts = ({ clock, log }) => {
    history = new History(undefined, clock, log);
    const { record, latest, states, addSample } = history;
    const opened = history.open(new S3History(bucket, leaseThatHolds()));
    return { record, past: { opened, latest, states, addSample } };
  };
  const launch = (id, spec) => world.launch(id, {}, { group: 'web', image: 'ami-1', zone: 'us-east-1a', ...spec }).id;
  const ids = Array.from({ length: amount }, (_, n) => launch(`i-${n + 1}`));
  const orders = { name: 'orders', ...(!declaration.sources && { auto_scaling_group: 'web' }), ...declaration };
  world.declare(orders);
  await world.start(10_000);
  function ask(routeId, query = {}, name = 'orders') {
    const route = routes.find(({ id }) => id === routeId);
    const call = { operations: world.controller, history, name, reloaded: async () => {} };
    return world.await(Promise.resolve(route.answer(call, route.input.parse(query)))).then(route.reply.parse);
  }
  return {
    ...{ world, ids, orders, launch, ask, bucket },
    events: async (query) => (await ask('getHistory', query)).events,
    async restart(downMs = 60_000, runMs = 30_000) {
      world.kill();
      await world.run(downMs);
      await world.start(runMs);
    },
    async terminate(id) {
      world.aws.update(id, { state: 'terminated' });
      await world.run(12_000);
    },
  };
}

describe('a restart', () => {
  it('records its downtime and nothing else, whatever the instances and the upstream are doing', async () => {
    const { world, ids, launch, events, restart } = await recorded(40, HEALTH);
    for (const id of [ids[0], launch('i-boot')]) world.booting.add(id);
    launch('i-off', { state: 'stopped' });
    await world.command('orders', 'eject', ids[1]);
    await world.run(40_000);
    const before = await events();
    const killedAt = world.clock.wall();
    await restart();
    const added = (await events()).slice(before.length).filter(({ kind }) => kind !== 'condition');
    expect(added).toMatchObject([{ kind: 'downtime', at: new Date(killedAt + 60_000).toISOString() }]);
    expect(killedAt - Date.parse(added[0].down_since)).toBeLessThanOrEqual(10_000);
    expect((await events()).slice(0, before.length)).toEqual(before);
  });

  it('keeps the time since which each instance has been as it is', async () => {
    const { world, ids, launch, ask, restart } = await recorded(3, HEALTH);
    world.booting.add(launch('i-boot'));
    await world.command('orders', 'eject', ids[0]);
    await world.run(20_000);
    const times = async () => (await ask('explain', { cached: 'true' })).instances.map((it) => [it.reason, it.since]);
    const before = await times();
    await restart();
    expect(await times()).toEqual(before);
    expect(before.map(([reason]) => reason).sort()).toEqual(['Admitted', 'Admitted', 'Ejected', 'NotReady']);
  });

  it("keeps the times of the nodes' health and of a freeze", async () => {
    const { world, ids, ask, restart } = await recorded(3, HEALTH);
    world.booting.add(ids[0]);
    await world.run(30_000);
    await world.command('orders', 'freeze');
    await world.run(5000);
    async function times() {
      const { nodes, conditions } = await ask('getUpstream');
      const frozen = conditions.find(({ reason }) => reason === 'Frozen');
      return [frozen.since, ...nodes.map(({ health, health_since: since }) => `${health} ${since}`)];
    }
    const before = await times();
    await restart();
    expect(await times()).toEqual(before);
  });

  it('records its downtime though the store cannot be read at first', async () => {
    const { world, bucket, events, restart } = await recorded(1);
    const { read } = bucket;
    bucket.read = () => Promise.reject(new Error('S3 is down'));
    await restart(60_000, 2000);
    bucket.read = read;
    await world.run(30_000);
    expect(await events({ kind: 'downtime,reason' })).toMatchObject([{ kind: 'reason' }, { kind: 'downtime' }]);
  });

  it('records that a node recovered meanwhile', async () => {
    const { world, ids, events, restart } = await recorded(3, HEALTH);
    world.booting.add(ids[0]);
    await world.run(30_000);
    world.booting.clear();
    await restart();
    expect((await events({ kind: 'health', instance_id: ids[0] })).map(({ message }) => message)).toEqual([
      'unhealthy: connection refused',
      'healthy',
    ]);
  });

  it('writes only heartbeats at rest', async () => {
    const { world, bucket } = await recorded(3, HEALTH);
    await world.run(120_000);
    bucket.writes.length = 0;
    await world.run(600_000);
    expect(bucket.writes).toEqual(Array(60).fill('heartbeat'));
  });
});

describe('filters and pages', () => {
  it('find an old event of a busy upstream, and page without loss while events arrive', async () => {
    const { world, ids, launch, ask, events } = await recorded(2);
    const order = { kind: 'eject', instanceId: ids[0], reason: 'Heap "dump"', by: 'ada', from: '127.0.0.9' };
    await world.await(world.controller.command('orders', order));
    for (let n = 0; n < 1100; n++) launch(`i-x${n}`);
    await world.run(20_000);
    const { privateIp } = world.aws.get(ids[0]);
    for (const query of [
      { q: 'heap "DUMP' },
      { q: 'ada' },
      { kind: 'command' },
      { address: privateIp, kind: 'command' },
    ]) {
      expect(await events(query)).toMatchObject([{ command: 'eject', by: 'ada', zone: 'us-east-1a' }]);
    }
    expect(await events({ q: 'stored' })).toEqual([]);
    const all = await events({ limit: 5000 });
    expect(await events({ until: all[0].at, since: all[0].at })).toEqual(all.filter(({ at }) => at === all[0].at));

    let [paged, before] = [[], undefined];
    do {
      const page = await ask('getUpstreamHistory', { limit: 400, before });
      [paged, before] = [[...page.events, ...paged], page.next];
      await world.command('orders', 'freeze');
    } while (before !== null);
    expect(paged.filter(({ id }) => id <= all.at(-1).id)).toEqual(all.filter(({ name }) => name === 'orders'));
  });

  it('refuse a kind that does not exist, and name those that do', async () => {
    const { ask } = await recorded(1);
    expect(() => ask('getHistory', { kind: 'join,jion' })).toThrow('expected one or more of join, leave');
  });
});

describe("an instance's story", () => {
  it('goes from its launch to its end, and is found by id, address and zone after it has gone', async () => {
    const { world, launch, ask, terminate, restart } = await recorded(2, HEALTH);
    const launchedAt = new Date(world.clock.wall()).toISOString();
    const id = launch('i-0abc', { zone: 'us-east-1b', privateIp: '127.0.9.9' });
    await world.run(20_000);
    world.booting.add(id);
    await world.run(30_000);
    await world.await(world.controller.command('orders', { kind: 'drain', instanceId: id, by: 'ada', reason: 'sick' }));
    world.aws.update(id, { privateIp: undefined });
    await terminate(id);
    world.aws.forget(id);
    await world.run(12_000);
    await restart();

    const story = await ask('getInstance', {}, '127.0.9.9');
    expect(story).toMatchObject({ instance_id: id, gone: true, launched_at: launchedAt, version: 'ami-1' });
    expect(story.events.slice(0, 6)).toMatchObject([
      { kind: 'launch', at: launchedAt },
      { kind: 'join', message: expect.stringContaining('passed its probe') },
      { kind: 'health' },
      { kind: 'demote' },
      { kind: 'command', command: 'drain', by: 'ada', reason: 'sick' },
      { kind: 'leave' },
    ]);
    expect(story.events.at(-1).kind).toBe('gone');
    for (const q of ['0AB', '127.0.9', '"http://127.0.9.9:80/orders"', 'east-1b']) {
      expect((await ask('search', { q })).instances, q).toMatchObject([{ instance_id: id, gone: true }]);
    }
  });

  it('is told of one that never became a node', async () => {
    const { world, launch, ask, terminate } = await recorded(1, HEALTH);
    world.booting.add(launch('i-bad'));
    await world.run(60_000);
    await terminate('i-bad');
    expect(await ask('getInstance', {}, 'i-bad')).toMatchObject({
      gone: true,
      events: [
        { kind: 'launch' },
        { kind: 'out', reason: 'NotReady', message: 'failed its probe: connection refused' },
        { kind: 'out', message: 'is terminated' },
      ],
    });
    await expect(ask('getInstance', {}, 'i-unknown')).rejects.toMatchObject({ kind: 'not-found' });
  });
});

it('a search puts an exact match first, sorts naturally, and finds upstreams and zones', async () => {
  const { ask } = await recorded(12);
  const found = await ask('search', { q: 'i-1', limit: 3 });
  expect(found.instances.map(({ instance_id: id }) => id)).toEqual(['i-1', 'i-10', 'i-11']);
  expect(found.total.instances).toBe(4);
  expect((await ask('search', { q: 'ORD' })).upstreams).toEqual([{ name: 'orders', gone: false }]);
  expect((await ask('search', { q: 'use1-' })).zones).toEqual([
    { zone: 'us-east-1a', instances: 12, upstreams: ['orders'] },
  ]);
});

describe('restore', () => {
  it.each(['is terminated', 'has vanished', 'has had its order dropped'])('works for one that %s', async (fate) => {
    const { world, ids, launch, terminate, restart } = await recorded(2);
    await world.command('orders', 'eject', ids[0]);
    await terminate(ids[0]);
    if (fate !== 'is terminated') world.aws.forget(ids[0]);
    if (fate === 'has had its order dropped') launch('i-next');
    await restart();
    await world.command('orders', 'restore', ids[0]);
    expect(world.status('orders').ejected).toEqual([]);
    expect(JSON.stringify(world.stored('orders').labels)).not.toContain('ejected');
    await expect(world.command('orders', 'restore', 'i-typo')).rejects.toMatchObject({ kind: 'not-found' });
  });
});

it('an evacuation is in the history of the upstreams that have an instance in its zone, and of no other', async () => {
  const { world, launch, events } = await recorded(2);
  for (const zone of ['us-east-1a', 'us-east-1b']) launch(`i-${zone.at(-1)}`, { group: 'wide', zone });
  world.declare({ name: 'wide', auto_scaling_group: 'wide' });
  await world.run(12_000);
  for (const cancel of [false, true]) await world.await(world.controller.evacuate({ zone: 'use1-az2', cancel }));
  const counts = [];
  for (const name of ['orders', 'wide', undefined]) counts.push((await events({ name, kind: 'command' })).length);
  expect(counts).toEqual([0, 2, 2]);
});

describe('a deploy', () => {
  it('to a smaller fleet ends with the write that drops the old nodes', async () => {
    const { world, orders, launch, events } = await recorded(3, { ...HEALTH, min_ready: { count: 2 } });
    world.booting.add([1, 2].map((n) => launch(`i-g${n}`, { group: 'green' }))[1]);
    world.declare({ ...orders, auto_scaling_group: 'green' });
    await world.run(10_000);
    world.booting.clear();
    await world.run(20_000);
    if (world.status('orders').handover) await world.command('orders', 'approve');
    const steps = (await events({ kind: 'deploy' })).map(({ deploy, ended }) => [deploy.done, ended ?? false]);
    expect([steps[0], steps.at(-1)]).toEqual([
      [0, false],
      [2, true],
    ]);
    expect(steps.filter(([, ended]) => ended)).toHaveLength(1);
  });

  it('by a hand-over shows its progress and its end, once, across a restart', async () => {
    const { world, orders, launch, ask, restart } = await recorded(4, HEALTH);
    const green = [1, 2, 3, 4].map((n) => launch(`i-g${n}`, { group: 'green' }));
    world.booting = new Set(green.slice(1));
    world.declare({ ...orders, auto_scaling_group: 'green' });
    await world.run(20_000);
    await restart();
    expect((await ask('getSeries')).deploys).toMatchObject([{ kind: 'handover', done: 1, total: 4, to: null }]);
    world.booting.clear();
    await world.run(30_000);
    await restart();
    expect((await ask('getSeries')).deploys).toMatchObject([{ done: 4, total: 4, to: expect.any(String) }]);
  });

  it.each([
    ['finished', 'ami-2'],
    ['rolled back', 'ami-1'],
  ])('of a version, as by an instance refresh, ends as %s', async (end, image) => {
    const { world, ids, launch, ask, terminate, restart } = await recorded(2);
    launch('i-new', { image: 'ami-2' });
    await terminate(ids[0]);
    await restart();
    expect((await ask('getSeries')).deploys).toMatchObject([{ kind: 'version', done: 1, total: 2, to: null }]);
    launch('i-last', { image });
    await world.run(12_000);
    await terminate(image === 'ami-2' ? ids[1] : 'i-new');
    const ended = { message: expect.stringContaining(end), to: expect.any(String) };
    expect((await ask('getSeries')).deploys).toMatchObject([ended]);
  });

  it('is seen when the only instance is replaced, and not when a fleet only scales or is edited', async () => {
    const { world, ids, orders, launch, events, terminate } = await recorded(1);
    launch('i-same');
    world.declare({ ...orders, weight: 5 });
    await terminate(ids[0]);
    await terminate('i-same');
    expect(await events({ kind: 'deploy' })).toEqual([]);
    launch('i-new', { image: 'ami-2' });
    await world.run(12_000);
    expect((await events({ kind: 'deploy' })).at(-1)).toMatchObject({ version: 'ami-2', ended: true });
  });

  it('by a change of shares ends when the gateway holds them', async () => {
    const sources = (share) => [{ auto_scaling_group: 'web' }, { name: 'canary', auto_scaling_group: 'canary', share }];
    const { world, orders, launch, events } = await recorded(2, { sources: sources(5) });
    launch('i-canary', { group: 'canary', image: 'ami-2' });
    await world.run(12_000);
    world.declare({ ...orders, sources: sources(50) });
    await world.run(12_000);
    expect(await events({ kind: 'deploy' })).toMatchObject([
      { message: 'the shares change from canary 5% to canary 50%' },
      { ended: true, deploy: { kind: 'shares' } },
    ]);
  });
});

describe('the series', () => {
  const at = (series, line, wall) => line[Math.floor((wall - Date.parse(series.from)) / series.step_ms)];

  it('show an incident by zone after a restart, with gaps where nothing is known', async () => {
    const { world, launch, ask, restart } = await recorded(4, {}, { gateway_key: 'gateway-key' });
    for (const id of ['i-b1', 'i-b2']) launch(id, { zone: 'us-east-1b' });
    await world.run(12_000);
    const load = startLoad(world, { perSecond: 60 });
    const moments = {};
    const during = async (label, run = () => world.run(60_000)) => {
      moments[label] = world.clock.wall() + 35_000;
      await run();
    };
    await during('calm');
    load.errorRatio = failing(0.5, { zone: 'us-east-1b' });
    await during('incident');
    load.isReporting = false;
    await during('silent');
    await during('down', restart);
    Object.assign(load, { isReporting: true, perSecond: 0 });
    await during('idle');

    const series = await ask('getSeries', { range: '15m' });
    const line = (wanted) => series.traffic.find(({ id }) => id === wanted);
    const rates = Object.values(moments).map((wall) => at(series, line('orders').requests_per_second, wall));
    expect(rates.map((rate) => rate && Math.round(rate / 10) * 10)).toEqual([60, 60, null, null, 0]);
    expect(at(series, line('us-east-1b').error_ratio, moments.incident)).toBeGreaterThan(0.35);
    expect(at(series, line('us-east-1a').error_ratio, moments.incident)).toBeLessThan(0.05);
    expect(at(series, line('ami-1').p99_ms, moments.calm)).toBe(23);
    expect(series.traffic.map(({ kind }) => kind).sort()).toEqual(['source', 'upstream', 'version', 'zone', 'zone']);
    expect(series.suspects.at(-1)).toMatchObject({ kind: 'zone', id: 'us-east-1b', to: expect.any(String) });
    const stored = (wall) => series.states.findLast((state) => Date.parse(state.at) <= wall).counts?.stored;
    expect([moments.calm, moments.down, moments.idle].map(stored)).toEqual([6, undefined, 6]);
  });

  it('keep a short loss of nodes visible over days', async () => {
    const { world, ids, ask } = await recorded(3);
    for (let n = 0; n < 190; n++) {
      for (const kind of ['eject', 'restore']) await world.command('orders', kind, ids[0]);
      if (n !== 90) continue;
      for (const kind of ['eject', 'restore']) for (const id of ids) await world.command('orders', kind, id);
    }
    const { states, traffic } = await ask('getSeries', { range: '168h' });
    expect(states.length).toBeLessThan(10);
    expect(states.map(({ counts }) => counts.stored)).toEqual(expect.arrayContaining([0, 3]));
    expect(traffic).toEqual([]);
  });
});
