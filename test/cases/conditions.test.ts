import { describe, expect, it } from 'vitest';
import { History } from '../../plugin/adapters/history/history.js';
import { silentLog } from '../../plugin/lib/log.js';
import { WriteRefused } from '../../plugin/model/ports.js';
import { busyFleet, failing } from './load.js';
import { Standalone } from './standalone.js';
import { failWith, never, World } from './world.js';

const MINUTE = 60_000;
const HEALTH = { http_path: '/healthz', interval: '1s' };
const ORDERS = { name: 'orders', tags: { app: 'orders' }, health: HEALTH };

const shown = (conditions) => conditions.map(({ severity, reason }) => `${severity} ${reason}`);
const listOf = (world, name = 'orders') => shown(world.status(name).conditions);
const ownList = (world) => shown(world.controller.status().conditions);
const find = ({ conditions }, reason) => conditions.find((condition) => condition.reason === reason);
const ageOf = (world, { since }) => world.clock.wall() - Date.parse(since);
const isDown = () => Promise.reject(new Error('connection refused'));

async function fleet(amount, declaration = {}, config = {}) {
  const world = new World({ refresh_interval: '5s', ...config });
  const ids = world.launchMany('i-', amount, { app: 'orders' });
  world.declare({ ...ORDERS, ...declaration });
  await world.start(10_000);
  return { world, ids };
}

async function sicken(world, ...ids) {
  for (const id of ids) world.booting.add(id);
  await world.run(10_000);
}

async function cutGateway(world) {
  world.intercept = { list: isDown, get: isDown, put: isDown };
  await world.run(10_000);
}

describe('an upstream in order', () => {
  it('has no condition, and neither has its controller', async () => {
    const { world } = await fleet(3);
    expect(listOf(world)).toEqual([]);
    expect(ownList(world)).toEqual([]);
  });

  it('has no condition merely for lacking a health check', async () => {
    const { world } = await fleet(3, { health: undefined });
    expect(listOf(world)).toEqual([]);
  });

  it('has the same list in its overview as in its status, and reading either calls nothing', async () => {
    const { world, ids } = await fleet(3);
    await sicken(world, ids[0]);
    const calls = world.calls.length;
    expect(world.controller.overviews()[0].conditions).toEqual(world.status('orders').conditions);
    expect(world.calls).toHaveLength(calls);
  });
});

it.each([
  ['no floor', undefined],
  ['a floor of 100%', { percent: 100 }],
])('an instance refresh, a restart and a scale-in are never worse than info, with %s', async (_, floor) => {
  const world = new World({ refresh_interval: '5s', drain: { hooks: [{ name: 'bye' }] } });
  const ids = world.launchMany('i-', 4, {}, { group: 'web' });
  world.declare({ name: 'orders', auto_scaling_group: 'web', health: HEALTH, min_ready: floor });
  await world.start(10_000);
  const seen = new Set();
  async function watch(ms) {
    for (let left = ms; left > 0; left -= 250) {
      await world.run(250);
      for (const each of [...world.controller.overviews().flatMap((it) => shown(it.conditions)), ...ownList(world)])
        seen.add(each);
    }
  }
  function drain(id) {
    world.aws.get(id).lifecycle = 'Terminating:Wait';
    world.hooks.add(`bye/${id}`);
  }
  drain(ids[0]);
  world.booting.add(world.launch('i-new', {}, { group: 'web' }).id);
  await watch(20_000);
  await world.start(0);
  await watch(20_000);
  world.booting.clear();
  drain(ids[1]);
  await watch(2 * MINUTE);
  for (const id of ids.slice(0, 3)) world.aws.update(id, { state: 'terminated' });
  await watch(20_000);
  expect(world.status('orders').counts.stored).toBe(2);
  expect([...seen].filter((each) => !each.startsWith('info'))).toEqual([]);
});

describe('instances that do not get in', () => {
  it('are a warning when 5 of 6 fail their first probe', async () => {
    const world = new World();
    const ids = world.launchMany('i-', 6, { app: 'orders' });
    for (const id of ids.slice(1)) world.booting.add(id);
    world.declare(ORDERS);
    await world.start(10_000);
    expect(listOf(world)).toEqual(['warning ProbesFailing']);
    expect(world.status('orders').conditions[0].message).toMatch(
      /^5 instances failed .*connection refused.* and 2 more$/,
    );
    world.booting.clear();
    await world.run(10_000);
    expect(listOf(world)).toEqual([]);
  });

  it('are no trouble while one boots, and a warning once it has had five minutes', async () => {
    const { world } = await fleet(3);
    world.booting.add(world.launch('i-new', { app: 'orders' }).id);
    await world.run(MINUTE);
    expect(listOf(world)).toEqual(['info Starting']);
    await world.run(5 * MINUTE);
    expect(listOf(world)).toEqual(['warning ProbesFailing']);
  });

  it.each([
    [2, 6, 'info Starting'],
    [1, 5, 'warning ProbesFailing'],
  ])('beside %i old nodes, and %i in number, are %s while they boot', async (old, added, expected) => {
    const { world } = await fleet(old);
    await world.run(5 * MINUTE);
    for (const id of world.launchMany('i-new', added, { app: 'orders' })) world.booting.add(id);
    await world.run(20_000);
    expect(listOf(world)).toEqual([expected]);
  });

  it('are critical when none gets in', async () => {
    const world = new World();
    world.booting.add(world.launch('i-1', { app: 'orders' }).id);
    world.declare(ORDERS);
    await world.start(10_000);
    expect(listOf(world)).toEqual(['critical NotReady', 'warning ProbesFailing']);
  });

  it('are a warning when a tag keeps one out', async () => {
    const { world } = await fleet(2, { port_tag: 'port' });
    world.launch('i-odd', { app: 'orders', port: 'eighty' });
    await world.run(10_000);
    expect(listOf(world)).toEqual(['warning UnusableInstances']);
  });

  it('leave a warning when the rest are fewer than min_ready', async () => {
    const { world } = await fleet(2, { min_ready: { count: 3 } });
    expect(listOf(world)).toEqual(['warning UnderFloor']);
  });
});

describe('a floor in percent', () => {
  it('that a scale-out raises is only info, until the new instances have had time to boot', async () => {
    const { world } = await fleet(4, { min_ready: { percent: 75 } });
    for (const id of world.launchMany('i-new', 4, { app: 'orders' })) world.booting.add(id);
    await world.run(MINUTE);
    expect(listOf(world)).toEqual(['info UnderFloor', 'info Starting']);
    await world.run(5 * MINUTE);
    expect(listOf(world)[0]).toBe('warning ProbesFailing');
  });

  it('does not excuse fewer nodes than the count', async () => {
    const { world } = await fleet(2, { min_ready: { count: 3, percent: 75 } });
    world.booting.add(world.launch('i-new', { app: 'orders' }).id);
    await world.run(MINUTE);
    expect(listOf(world)).toEqual(['warning UnderFloor', 'info Starting']);
  });
});

describe('an empty source', () => {
  const [main, other] = [{ tags: { app: 'orders' } }, { name: 'other', tags: { app: 'other' } }];
  it.each([
    ['with a share is a warning', [main, { ...other, share: 10 }], ['warning EmptySource']],
    ['that is to get what the shares leave is a warning', [{ ...main, share: 90 }, other], ['warning EmptySource']],
    ['whose fallback serves is a warning', [other, { ...main, priority: -1 }], ['warning EmptySource']],
    ['that is a fallback is only info', [main, { ...other, priority: -1 }], ['info EmptySource']],
    ['in a pool without shares is only info', [main, other], ['info EmptySource']],
    ['with a share of 0 is no condition', [main, { ...other, share: 0 }], []],
  ])('%s', async (_, sources, expected) => {
    const { world } = await fleet(2, { tags: undefined, sources });
    expect(listOf(world)).toEqual(expected);
    expect(world.status('orders').conditions.map(({ subject }) => subject)).toEqual(expected.map(() => 'other'));
  });
});

describe('sick nodes', () => {
  it('are a warning while enough others serve, and critical under the floor', async () => {
    const { world, ids } = await fleet(3, { min_ready: { count: 2 } });
    await sicken(world, ids[0]);
    expect(listOf(world)).toEqual(['warning UnhealthyNodes']);
    await sicken(world, ids[1]);
    expect(listOf(world)).toEqual(['critical Unhealthy']);
  });

  it.each([
    ['frozen', (world) => world.command('orders', 'freeze'), ['critical Unhealthy', 'warning Frozen']],
    ['unreadable', cutGateway, ['critical Unhealthy', 'warning GatewayError']],
    [
      'refused',
      (world) => Object.assign(world.intercept, { put: () => Promise.reject(new WriteRefused('no space')) }),
      ['critical Unhealthy', 'critical WriteRefused'],
    ],
    [
      'in conflict',
      (world) => world.declare({ ...ORDERS, port: 9000 }, 'rival'),
      ['warning UnhealthyNodes', 'warning Conflict'],
    ],
    ['invalid', (world) => world.declare({ ...ORDERS, port: 'x' }), ['warning UnhealthyNodes', 'warning Invalid']],
    [
      'throttled',
      (world) => Object.assign(world.intercept, { describeInstances: failWith('Throttled') }),
      ['warning UnhealthyNodes', 'warning Throttled'],
    ],
  ])('show beside the other trouble of an upstream that is %s, the worse first', async (_, trouble, expected) => {
    const { world, ids } = await fleet(3);
    await trouble(world);
    await sicken(world, ids[0]);
    expect(listOf(world)).toEqual(expected);
    expect(expected.join()).toContain(world.status('orders').reason);
  });

  it.each([
    ['before', true, ['warning UnhealthyNodes', 'warning GatewayError', 'info Ejected']],
    ['after', false, ['critical Unhealthy', 'critical StrayNodes', 'warning GatewayError', 'info Ejected']],
  ])('that fell sick %s the gateway went down stay sick when they are ejected', async (_, isEarly, expected) => {
    const { world, ids } = await fleet(3);
    if (isEarly) await sicken(world, ids[0]);
    await cutGateway(world);
    await sicken(world, ids[0]);
    await expect(world.command('orders', 'eject', ids[0])).rejects.toMatchObject({ kind: 'unconfirmed' });
    await world.run(MINUTE);
    const status = world.status('orders');
    expect(shown(status.conditions)).toEqual(expected);
    expect(status.counts.unhealthy).toBe(1);
    expect(status.nodes.find(({ instance_id }) => instance_id === ids[0]).health).toBe('unhealthy');
    const { instances } = await world.controller.explain('orders', ids[0], { cached: true });
    expect(instances).toMatchObject([{ state: 'unhealthy', message: expect.stringContaining('still has it') }]);

    world.intercept = {};
    await world.run(10_000);
    expect(listOf(world)).toEqual(['info Ejected']);
    world.calls = [];
    await world.run(10_000);
    expect(world.callsOf('probe').map(({ args }) => args[0].instanceId)).not.toContain(ids[0]);
  });
});

describe('an upstream that does not follow its fleet', () => {
  it('is critical when it is frozen and one of its instances is terminated', async () => {
    const { world, ids } = await fleet(3, { health: undefined });
    await world.command('orders', 'freeze');
    world.aws.get(ids[0]).state = 'terminated';
    await world.run(10_000);
    expect(listOf(world)).toEqual(['critical StrayNodes', 'warning Frozen']);
  });

  it('shows a failing listing and an invalid edit while it is frozen', async () => {
    const { world } = await fleet(3);
    await world.command('orders', 'freeze');
    world.declare({ ...ORDERS, port: 'x' });
    world.intercept.describeInstances = failWith('AuthorizationError');
    await world.run(20_000);
    expect(listOf(world)).toEqual(['warning AuthorizationError', 'warning Invalid', 'warning Frozen']);
  });

  it('is critical after 15 minutes without a listing, even if the controller was restarted meanwhile', async () => {
    const { world } = await fleet(3, { health: undefined });
    world.intercept.describeInstances = failWith('Throttled');
    await world.run(16 * MINUTE);
    expect(listOf(world)).toEqual(['critical Stale', 'warning Throttled']);
    await world.start(16 * MINUTE);
    expect(listOf(world)[0]).toBe('critical Stale');
  });

  it('has a warning while a listing hangs', async () => {
    const { world } = await fleet(3);
    world.intercept.describeInstances = never;
    await world.run(28_000);
    expect(listOf(world)).toEqual(['warning ListingLate']);
  });

  it('is critical when it never got a node, whatever the cause', async () => {
    const world = new World();
    world.intercept.describeInstances = failWith('CredentialError');
    world.declare(ORDERS);
    await world.start(10_000);
    expect(listOf(world)).toEqual(['critical NoNodes', 'warning CredentialError']);
  });

  it('shows sick nodes beside someone who keeps overwriting it', async () => {
    const { world, ids } = await fleet(3);
    const theirs = world.stored('orders');
    world.booting.add(ids[0]);
    for (let second = 0; second < 90; second++) {
      world.edit('orders', theirs);
      await world.run(1000);
    }
    expect(listOf(world)).toEqual(['critical Unhealthy', 'warning Conflict']);
  });

  it('is only info during a hand-over, which is dated from the edit even after a restart', async () => {
    const { world } = await fleet(3);
    world.booting.add(world.launch('i-green', { app: 'green' }).id);
    world.declare({ ...ORDERS, tags: { app: 'green' } });
    await world.run(MINUTE);
    expect(listOf(world)).toEqual(['info HandingOver', 'info Starting']);
    expect(world.status('orders').handover).toMatchObject({ nodes: 3, ready: 0, needed: 1 });
    await world.start(MINUTE);
    expect(ageOf(world, find(world.status('orders'), 'HandingOver'))).toBeGreaterThan(110_000);
    await world.run(4 * MINUTE);
    expect(listOf(world)).toEqual(['warning ProbesFailing', 'warning Stalled']);
  });
});

describe('failing requests', () => {
  it('on one node name a suspect, even while the upstream is frozen', async () => {
    const { world, ids, load } = await busyFleet(12);
    await world.command('orders', 'freeze');
    load.errorRatio = failing(0.3, { id: ids[0] });
    await world.run(20_000);
    expect(listOf(world)).toEqual(['warning Degraded', 'warning Frozen']);
  });

  it.each([
    [0.01, []],
    [0.1, ['warning RequestsFailing']],
    [0.6, ['critical RequestsFailing']],
  ])('at a ratio of %s on all nodes alike give %j', async (ratio, expected) => {
    const { world, load } = await busyFleet(3, { health: HEALTH });
    load.errorRatio = () => ratio;
    await world.run(MINUTE);
    expect(listOf(world)).toEqual(expected);
  });
});

describe("an operator's orders", () => {
  it('tell whether an ejected instance still exists', async () => {
    const { world, ids } = await fleet(3);
    await world.command('orders', 'eject', ids[0]);
    await world.command('orders', 'eject', ids[1]);
    world.aws.get(ids[1]).state = 'terminated';
    await world.run(10_000);
    expect(world.status('orders').conditions).toMatchObject([
      { reason: 'Ejected', subject: ids[0] },
      { reason: 'EjectedGone', subject: ids[1] },
    ]);
    for (const id of ids.slice(0, 2)) await world.command('orders', 'restore', id);
    await world.run(5000);
    expect(listOf(world)).toEqual([]);
  });

  it('show an evacuation only on the upstreams that it concerns, dated from the order', async () => {
    const world = new World({ refresh_interval: '5s' });
    const zones = { orders: ['a', 'b'], lone: ['a'], elsewhere: ['b'] };
    for (const [name, letters] of Object.entries(zones)) {
      for (const letter of letters) world.launch(`i-${name}${letter}`, { app: name }, { zone: `us-east-1${letter}` });
      world.declare({ name, tags: { app: name }, health: HEALTH });
    }
    await world.start(10_000);
    await world.await(world.controller.evacuate({ zone: 'use1-az1' }));
    await world.run(MINUTE);
    await world.start(10_000);
    expect(Object.keys(zones).map((name) => listOf(world, name))).toEqual([
      ['info Evacuated'],
      ['warning EvacuationIncomplete'],
      [],
    ]);
    expect(ownList(world)).toEqual(['info ZoneEvacuated']);
    expect(world.status('orders').conditions[0].subject).toBe('use1-az1');
    expect(ageOf(world, world.status('orders').conditions[0])).toBeGreaterThan(MINUTE);
  });
});

describe('since', () => {
  it('is when the trouble began, however late someone asks, and stays while the details change', async () => {
    const { world, ids } = await fleet(4);
    await sicken(world, ids[0]);
    await world.command('orders', 'freeze');
    await world.run(10 * MINUTE);
    const first = world.status('orders');
    expect(find(first, 'UnhealthyNodes').since).toBe(first.nodes.find(({ demoted }) => demoted).health_since);
    expect(Math.abs(ageOf(world, find(first, 'Frozen')) - 10 * MINUTE)).toBeLessThanOrEqual(1000);

    await world.command('orders', 'unfreeze');
    await sicken(world, ids[1]);
    world.booting.delete(ids[0]);
    await world.run(MINUTE);
    expect(world.status('orders').conditions).toMatchObject([
      { since: find(first, 'UnhealthyNodes').since, message: expect.stringContaining(ids[1]) },
    ]);
  });

  it('outlasts a restart, and the history has each condition once, with its end', async () => {
    const world = new World({ refresh_interval: '5s' });
    const history = new History(undefined, world.clock, silentLog);
    const { record, latest, states, addSample } = history;
    world.otherPorts = () => ({ record, past: { opened: Promise.resolve(), latest, states, addSample } });
    const ids = world.launchMany('i-', 4, { app: 'orders' });
    world.declare(ORDERS);
    await world.start(10_000);
    await world.command('orders', 'eject', ids[0]);
    await sicken(world, ids[1]);
    world.intercept.describeInstances = failWith('Throttled');
    await world.command('orders', 'freeze');
    await world.run(MINUTE);
    const before = world.status('orders').conditions;
    expect(shown(before)).toEqual(['warning UnhealthyNodes', 'warning Throttled', 'warning Frozen', 'info Ejected']);

    world.intercept = {};
    await world.start(2 * MINUTE);
    expect(world.status('orders').conditions).toEqual(before.filter(({ reason }) => reason !== 'Throttled'));
    const told = history.read({ limit: 1000 }).filter(({ kind }) => kind === 'condition');
    expect(told.map(({ reason, ended }) => (ended ? `${reason} ended` : reason)).sort()).toEqual([
      ...['Ejected', 'Frozen', 'Throttled', 'Throttled ended', 'UnhealthyNodes'],
    ]);
  });

  it('starts again when a trouble that had ended comes back unseen', async () => {
    const { world } = await fleet(2);
    await world.command('orders', 'freeze');
    await world.run(MINUTE);
    await world.command('orders', 'unfreeze');
    await world.run(3000);
    await world.command('orders', 'freeze');
    await world.run(5000);
    expect(ageOf(world, find(world.status('orders'), 'Frozen'))).toBeLessThan(6000);
  });
});

describe('the controller', () => {
  it('says that it is still reading, and then that the gateway cannot be read', async () => {
    const world = new World();
    world.intercept.list = isDown;
    await world.start(0);
    expect(ownList(world)).toEqual(['info Scanning']);
    await world.run(MINUTE);
    expect(ownList(world)).toEqual(['critical GatewayUnreadable', 'info Scanning']);
    expect(ageOf(world, world.controller.status().conditions[0])).toBeGreaterThan(55_000);
  });

  it('warns of a refused file, a history that is not stored and a declaration without a name', async () => {
    const world = new World();
    world.otherPorts = () => ({
      host: { refusals: () => ['listen: is wrong'], history: { error: 'disk full', isFailing: true } },
    });
    world.declare({ tags: { app: 'orders' } }, 'nameless');
    await world.start();
    expect(ownList(world)).toEqual(['warning ConfigRefused', 'warning UnusableResource', 'warning HistoryFailing']);
  });

  it('has only info for a history that lost a line, and for gateways that have not been heard from yet', async () => {
    const world = new Standalone({ gateway_key: 'gateway-key' });
    const host = { refusals: () => [], history: { error: 'passed over 1 damaged line', isFailing: false } };
    world.otherPorts = (ports) => ({ ...Standalone.prototype.otherPorts.call(world, ports), host });
    await world.start(MINUTE);
    expect(ownList(world)).toEqual(['info NoGatewayPolls', 'info TrafficNotMeasured', 'info HistoryFailing']);
  });

  it('keeps the message short when hundreds of declarations have no name', async () => {
    const world = new World();
    for (let n = 0; n < 200; n++) world.declare({ tags: { app: 'orders' } }, `nameless-${n}`);
    await world.start();
    const { conditions, problems } = world.controller.status();
    expect(conditions).toMatchObject([{ message: expect.stringMatching(`; and ${problems.length - 20} more$`) }]);
  });

  it('warns of a queue that cannot be polled', async () => {
    const world = new World({ events: { queue_url: 'https://sqs.us-east-1.amazonaws.com/123456789012/events' } });
    world.intercept.receive = failWith('AuthorizationError');
    await world.start(10_000);
    expect(ownList(world)).toEqual(['warning QueueFailing']);
  });

  it('warns for as long as the calls for a hook fail', async () => {
    const world = new World({ refresh_interval: '5s', drain: { hooks: [{ name: 'bye' }] } });
    const ids = world.launchMany('i-', 3, { app: 'orders' }, { group: 'web' });
    world.declare({ ...ORDERS, auto_scaling_group: 'web' });
    await world.start(10_000);
    world.intercept = { heartbeat: failWith('AuthorizationError'), completeHook: failWith('AuthorizationError') };
    world.aws.get(ids[0]).lifecycle = 'Terminating:Wait';
    world.hooks.add(`bye/${ids[0]}`);
    await world.run(MINUTE);
    expect(world.controller.status().conditions).toMatchObject([{ reason: 'HookFailing', subject: 'bye' }]);
    world.intercept = {};
    await world.run(MINUTE);
    expect(ownList(world)).toEqual([]);
  });

  it('keeps a bug in sight for 15 minutes', async () => {
    const { world } = await fleet(1, { health: undefined });
    world.controller.noteBug();
    await world.run(14 * MINUTE);
    expect(ownList(world)).toEqual(['warning RecentBug']);
    await world.run(2 * MINUTE);
    expect(ownList(world)).toEqual([]);
  });
});

describe('a silent gateway', () => {
  async function twoGateways() {
    const world = new Standalone();
    world.launch('i-1', { app: 'orders' });
    await world.start(0);
    const gateways = ['a', 'b'].map((id) => world.addGateway(id, [{ name: 'orders', tags: { app: 'orders' } }]));
    await world.run(20_000);
    expect(ownList(world)).toEqual([]);
    return { world, gateways };
  }

  it('is a warning that fades and ends, since it may have been removed on purpose', async () => {
    const { world, gateways } = await twoGateways();
    gateways[0].isCut = true;
    await world.run(MINUTE);
    const [first] = world.controller.status().conditions;
    expect(first).toMatchObject({ reason: 'GatewaySilent', severity: 'warning', subject: 'a' });
    await world.run(5 * MINUTE);
    expect(world.controller.status().conditions).toEqual([{ ...first, severity: 'info' }]);
    await world.run(55 * MINUTE);
    expect(ownList(world)).toEqual([]);
  });

  it('is never worse than info in a rolling restart, where each new gateway replaces only one', async () => {
    const { world, gateways } = await twoGateways();
    world.reload({ gateway_key: 'gateway-key' });
    const running = new Map([...'ab'].map((id, at) => [id, gateways[at]]));
    const seen = new Set();
    async function run(seconds) {
      for (let second = 0; second < seconds; second++) {
        for (const gateway of running.keys()) world.controller.report({ gateway, worker: 'http.0', traffic: [] });
        await world.run(1000);
        for (const each of ownList(world)) seen.add(each);
      }
    }
    const stop = (id) => {
      running.get(id).isCut = true;
      running.delete(id);
      return run(60);
    };
    for (const old of 'ab') {
      running.set(`new-${old}`, world.addGateway(`new-${old}`, gateways[0].declarations));
      await run(10);
      await stop(old);
    }
    expect([...seen]).toEqual(['info GatewaySilent']);
    await stop('new-a');
    expect(world.controller.status().conditions[0]).toMatchObject({ severity: 'warning', subject: 'new-a' });
  });

  it('is not replaced by itself, nor by one that came with it', async () => {
    const { world, gateways } = await twoGateways();
    const [late] = ['c', 'd'].map((id) => world.addGateway(id, gateways[0].declarations));
    await world.run(20_000);
    late.isCut = true;
    await world.run(MINUTE);
    expect(ownList(world)).toEqual(['warning GatewaySilent']);
  });

  it('is not hidden by many that went long ago', async () => {
    const { world, gateways } = await twoGateways();
    for (let n = 0; n < 25; n++) void world.feed.poll({ gateway: `gone-${n}` });
    await world.run(6 * MINUTE);
    gateways[0].isCut = true;
    await world.run(MINUTE);
    expect(world.controller.status().conditions[0]).toMatchObject({ severity: 'warning', subject: 'a' });
  });

  it('is critical when none finds the controller after a restart', async () => {
    const { world, gateways } = await twoGateways();
    for (const gateway of gateways) gateway.isCut = true;
    await world.start(3 * MINUTE);
    expect(ownList(world)).toEqual(['critical NoGatewayPolls']);
  });

  it('is not taken for one that lags, when the nodes change as it goes', async () => {
    const { world, gateways } = await twoGateways();
    gateways[0].isCut = true;
    world.launch('i-2', { app: 'orders' });
    const seen = new Set();
    for (let step = 0; step < 240; step++) {
      await world.run(250);
      for (const each of ownList(world)) seen.add(each);
    }
    expect([...seen]).toEqual(['warning GatewaySilent']);
  });

  it('differs from one that polls and applies nothing, complains, or has a wrong key', async () => {
    const { world } = await twoGateways();
    for (let second = 0; second < 70; second++) {
      void world.feed.poll({ gateway: 'stuck', problem: 'no shared dict' });
      world.feed.refuse('127.0.0.9');
      await world.run(1000);
    }
    expect(ownList(world)).toEqual(['critical GatewayLagging', 'critical GatewayKeyRefused', 'warning GatewayProblem']);
    expect(find(world.controller.status(), 'GatewayProblem').message).toBe('gateway stuck says: no shared dict');
  });

  it('is critical when no other polls, until one does', async () => {
    const { world, gateways } = await twoGateways();
    for (const gateway of gateways) gateway.isCut = true;
    await world.run(10 * MINUTE);
    expect(ownList(world)[0]).toBe('critical NoGatewayPolls');
    expect(listOf(world)[0]).toBe('warning DeclarerSilent');
    for (const gateway of gateways) gateway.isCut = false;
    await world.run(20_000);
    expect(ownList(world)).toEqual([]);
  });

  it('that goes on polling, and only stops reporting, stays a warning', async () => {
    const { world } = await twoGateways();
    world.reload({ gateway_key: 'gateway-key' });
    world.controller.report({ gateway: 'a', worker: 'http.0', traffic: [] });
    await world.run(10 * MINUTE);
    expect(ownList(world)).toEqual(['warning GatewaySilent', 'warning TrafficNotMeasured']);
  });
});
