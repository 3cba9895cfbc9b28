/** What the simulation has found in drains and launch hooks, each cut down to a script. */
import { expect, test } from 'vitest';
import { hooks, queue, serving } from './scripted.js';
import { LAUNCH_HOOK } from './world/auto-scaling.js';
import { GROUP_TAG, HOME } from './world/specs.js';

const launchHooks = [{ region: HOME, credentials: undefined, name: LAUNCH_HOOK, groups: [], timeoutMs: 40_000 }];

test('a member is drained again when it has come back and left between two reads of its group', async () => {
  const { world, trial, wait } = await serving({ hooks, refreshIntervalMs: 60_000 });
  const [machine] = trial.machines;
  world.autoScaling.replaceRootVolume(machine, 'drain');
  await world.run(world.now + 120_000, () => machine.current.lifecycle === 'InService');
  world.autoScaling.scaleIn(machine, 'drain');
  await wait(180_000);
  expect(machine.current.state).toBe('terminated');
});

test('after a lost disk, a drain takes its node from the gateways though nothing can be listed', async () => {
  const { world, trial, wait } = await serving({ isDiscovery: true, hasWatch: false, hooks });
  await wait(3000);
  world.breakDown('selectors', 60_000);
  world.loseDisk();
  world.autoScaling.scaleIn(trial.machines[0], 'drain');
  await wait(55_000);
  expect(world.followers.map(({ held }) => held.get('trial')?.nodes?.length)).toEqual([2, 2]);
  expect(trial.machines[0].hook).toBeUndefined();
});

test('a drain waits for a member that is coming back with a new root volume', async () => {
  const { world, trial, wait, ids } = await serving({ hooks, queue });
  const [first, second] = trial.machines;
  trial.edit({ minReady: { count: 2 } });
  world.autoScaling.replaceRootVolume(first, 'drain');
  await world.run(world.now + 60_000, () => first.current.lifecycle === 'ReplacingRootVolume');
  // It stays in that state.
  first.turn += 1;
  await wait(15_000);
  world.autoScaling.replaceRootVolume(second, 'drain');
  await wait(30_000);
  expect(ids()).toEqual(['i-01', 'i-02']);
});

test('a member that is terminated just after it has come back is drained, though the first call is refused', async () => {
  const { world, trial, wait } = await serving({ hooks });
  const [member] = trial.machines;
  world.autoScaling.replaceRootVolume(member, 'drain');
  await world.run(world.now + 120_000, () => member.current.lifecycle === 'ReplacingRootVolume');
  await world.run(world.now + 120_000, () => member.current.lifecycle === 'InService');
  world.autoScaling.scaleIn(member, 'drain');
  world.faults.armed.add('hook-refused');
  await wait(40_000);
  expect(member.hook).toBeUndefined();
});

test('a member that is put on Standby just after it has come back is no longer retired', async () => {
  const { world, trial, wait, ids } = await serving({ hooks, queue });
  const [machine] = trial.machines;
  trial.edit({ inService: false });
  world.autoScaling.replaceRootVolume(machine, 'drain');
  await world.run(world.now + 60_000, () => machine.current.lifecycle === 'InService');
  world.autoScaling.standBy(machine, Infinity);
  await wait(60_000);
  expect(ids()).toContain(machine.id);
});

test("the last member waits for its successor, though it has just come back from someone else's hook", async () => {
  const { world, trial, wait, ids } = await serving({ hooks, queue });
  const [last, ...others] = trial.machines;
  for (const machine of others) world.fleet.terminate(machine);
  trial.edit({ ready: 'probe' });
  world.fleet.change(last, { lifecycle: 'ReplacingRootVolume:Wait', taken: 'at-once' });
  await wait(20_000);
  world.fleet.change(last, { lifecycle: 'InService', taken: undefined });
  await world.run(world.now + 60_000, () => ids().includes(last.id));
  world.autoScaling.replace(last, 'drain', 0, { bootMs: 20_000 });
  await wait(10_000);
  expect(ids()).toEqual([last.id]);
});

test("the last member waits for its successor, though the event of someone else's hook comes first", async () => {
  const { world, trial, wait, ids } = await serving({ hooks, queue });
  const [last, ...others] = trial.machines;
  for (const machine of others) world.fleet.terminate(machine);
  trial.edit({ ready: 'probe' });
  await wait(2000);
  const detail = { EC2InstanceId: last.id, AutoScalingGroupName: 'group-a', LifecycleHookName: 'backup' };
  world.fleet.announce(last, 'EC2 Instance-terminate Lifecycle Action', detail);
  await wait(500);
  world.autoScaling.replace(last, 'drain', 0, { bootMs: 20_000 });
  await wait(10_000);
  expect(ids()).toEqual([last.id]);
});

test('a drain into a warm pool ends though a late launch event has ended its retirement', async () => {
  const { world, trial, wait, ids } = await serving({ hooks, queue });
  const [machine] = trial.machines;
  world.breakDown('ec2-trial', 2000);
  world.autoScaling.visitWarmPool(machine, 'drain', 'Running');
  await wait(500);
  const detail = { EC2InstanceId: machine.id, AutoScalingGroupName: 'group-a' };
  world.fleet.announce(machine, 'EC2 Instance Launch Successful', detail);
  await world.run(world.now + 30_000, () => machine.hook === undefined);
  expect([machine.current.lifecycle, ids()]).toEqual(['Warmed:Running', ['i-01', 'i-02']]);
});

test('a broken instance is not let through its launch hook because a lookup under raw filters lags', async () => {
  const { world, trial, wait } = await serving({ launchHooks, queue, refreshIntervalMs: 300_000 });
  trial.edit({ ready: 'probe' }, { zones: ['a', 'b'] });
  await wait(30_000);
  const tags = { app: 'old', [GROUP_TAG]: 'group-a' };
  const machine = world.fleet.launch({ tags, zone: 'c', bootMs: 0, broken: true });
  await wait(4000);
  world.fleet.change(machine, { zone: `${HOME}a` });
  await wait(50_000);
  expect(machine.current.state).toBe('terminated');
});

test('a broken instance is not let through its launch hook by declarations from before the edit that selects it', async () => {
  const { world, trial, wait } = await serving({ launchHooks, queue, hasWatch: false, scanIntervalMs: 30_000 });
  trial.edit({ ready: 'probe' }, { tags: { app: ['new'] } });
  await wait(20_000);
  const machine = world.fleet.launch({ tags: { app: 'new', [GROUP_TAG]: 'group-a' }, bootMs: 0, broken: true });
  await wait(60_000);
  expect(machine.current.state).toBe('terminated');
});

test('a drain into a warm pool is found without its message, and waits for a successor', async () => {
  const { world, trial, wait, ids } = await serving({ hooks });
  const [last, ...others] = trial.machines;
  for (const machine of others) world.fleet.terminate(machine);
  trial.edit({ ready: 'probe', inService: true });
  await wait(11_000);
  world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' }, bootMs: 25_000 });
  world.autoScaling.visitWarmPool(last, 'drain', 'Running');
  await wait(20_000);
  expect(ids()).toEqual([last.id]);
  await world.run(world.now + 20_000, () => last.hook === undefined);
  expect([last.current.lifecycle, ids()]).toEqual(['Warmed:Running', ['i-03']]);
});

test('the last member waits for its successor, though a read of its group dropped it just before its drain', async () => {
  const { world, trial, wait, ids } = await serving({ hooks, queue });
  const [last, ...others] = trial.machines;
  for (const machine of others) world.fleet.terminate(machine);
  trial.edit({ ready: 'probe', inService: true });
  await wait(2000);
  world.breakDown('ec2-trial', 3000);
  world.fleet.change(last, { lifecycle: 'Terminating' });
  void world.replica?.controller.refresh();
  await wait(1500);
  world.autoScaling.replace(last, 'drain', 0, { bootMs: 20_000 });
  await wait(10_000);
  expect(ids()).toEqual([last.id]);
});

test('a broken instance is abandoned on its way out of a warm pool, though its hook was held on the way in', async () => {
  const { world, trial, wait } = await serving({ launchHooks });
  trial.edit({ ready: 'probe', inService: true });
  const machine = world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' }, bootMs: 0, broken: true });
  await world.run(world.now + 5000, () => machine.hook !== undefined);
  world.fleet.change(machine, { lifecycle: 'Warmed:Pending:Wait' });
  await wait(20_000);
  world.autoScaling.admit(machine, 0);
  await wait(70_000);
  expect(machine.current.state).toBe('terminated');
});

test('after a lost disk, a drain waits while its upstream cannot be written', async () => {
  const { world, trial, wait } = await serving({ isDiscovery: true, hasWatch: false, hooks });
  await wait(3000);
  world.faults.rates.set('write-failed', 1);
  world.loseDisk();
  world.autoScaling.scaleIn(trial.machines[0], 'drain');
  await wait(55_000);
  expect(trial.machines[0].hook?.name).toBe('drain');
  world.faults.rates.clear();
  await wait(30_000);
  expect(trial.machines[0].hook).toBeUndefined();
});

test('an upstream that was never written holds up no drain once its declaration is gone', async () => {
  const { world, trial, wait } = await serving({ isDiscovery: true, hasWatch: false, hooks });
  world.kill();
  world.authors.declare('file:other', { ...world.authors.claims.get('file:trial'), name: 'other' });
  world.faults.rates.set('write-failed', 1);
  world.start();
  await wait(2000);
  world.authors.declare('file:other', undefined);
  await wait(2000);
  world.faults.rates.clear();
  world.autoScaling.scaleIn(trial.machines[0], 'drain');
  await wait(30_000);
  expect(trial.machines[0].hook).toBeUndefined();
});

test("a drain waits for a successor, though its instance has only just come back from someone else's hook", async () => {
  const { world, trial, wait, ids } = await serving({ hooks });
  const [last, ...others] = trial.machines;
  for (const machine of others) world.fleet.terminate(machine);
  trial.edit({ ready: 'probe', inService: true });
  world.fleet.change(last, { lifecycle: 'Warmed:Pending:Wait', taken: 'at-once' });
  await wait(9000);
  const launchedAt = Math.floor(world.date / 1000) * 1000;
  world.fleet.change(last, { lifecycle: 'InService', taken: undefined, launchedAt });
  world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' }, bootMs: 40_000 });
  await world.run(world.now + 9000, () => ids().length === 0);
  void world.replica?.controller.refresh();
  await wait(1000);
  expect(ids()).toEqual([last.id]);
  world.autoScaling.visitWarmPool(last, 'drain', 'Running');
  await wait(15_000);
  expect(ids()).toEqual([last.id]);
});

test('a drain into a warm pool is found at a start, before the upstreams have been read', async () => {
  const { world, trial, wait, ids } = await serving({ hooks });
  const [last, ...others] = trial.machines;
  for (const machine of others) world.fleet.terminate(machine);
  trial.edit({ ready: 'probe', inService: true });
  await wait(11_000);
  world.kill();
  world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' }, bootMs: 25_000 });
  world.autoScaling.visitWarmPool(last, 'drain', 'Running');
  world.breakDown('upstreams', 2000);
  world.start();
  await wait(15_000);
  expect(ids()).toEqual([last.id]);
});

test('a retired instance is looked for at the new refresh interval, after a reload has shortened it', async () => {
  const { world, trial, wait, ids } = await serving({ queue, refreshIntervalMs: 300_000 });
  const [machine] = trial.machines;
  world.autoScaling.replaceRootVolume(machine, 'theirs');
  await wait(1000);
  expect(ids()).not.toContain(machine.id);
  world.reload({ refreshIntervalMs: 10_000 });
  await wait(120_000);
  expect(ids()).toContain(machine.id);
});

test("a drain waits for a successor when a heartbeat finds our hook, just after someone else's", async () => {
  const { world, trial, wait, ids } = await serving({ hooks, refreshIntervalMs: 1000 });
  const [last, ...others] = trial.machines;
  for (const machine of others) world.fleet.terminate(machine);
  trial.edit({ ready: 'probe', inService: true });
  await wait(3000);
  world.fleet.change(last, { lifecycle: 'Warmed:Pending:Wait', taken: 'at-once' });
  await wait(11_000);
  expect(ids()).toEqual([]);
  const launchedAt = Math.floor(world.date / 1000) * 1000;
  world.fleet.change(last, { lifecycle: 'InService', taken: undefined, launchedAt });
  await wait(4000);
  expect(ids()).toEqual([last.id]);
  world.reload({ refreshIntervalMs: 300_000 });
  await wait(2000);
  world.autoScaling.replace(last, 'drain', 0, { bootMs: 30_000 });
  await wait(20_000);
  expect(ids()).toEqual([last.id]);
});

test('a lagging read does not end a stored retirement, though the clock has stepped ahead across the restart', async () => {
  const { world, trial, wait, ids } = await serving({ queue });
  const [machine] = trial.machines;
  await wait(20_000);
  world.autoScaling.scaleIn(machine, 'theirs');
  await wait(300);
  world.kill();
  world.skew(600_000);
  world.faults.armed.add('auto-scaling-stale');
  world.start();
  await wait(1000);
  expect(ids()).toEqual(['i-01', 'i-02']);
});

test.each([
  { downMs: 60_000, withinMs: 26_000 },
  { downMs: 1_000_000, withinMs: 1000 },
])('an instance that came back during $downMs ms without a controller serves within $withinMs ms', async (times) => {
  const { world, trial, wait, ids } = await serving({ queue });
  world.autoScaling.replaceRootVolume(trial.machines[0], 'theirs');
  await wait(1000);
  expect(ids()).toHaveLength(2);
  world.kill();
  await wait(times.downMs);
  world.start();
  await wait(times.withinMs);
  expect(ids()).toHaveLength(3);
});

test.each([{ hooks: [] }, { hooks }])(
  'terminate actions that have waited in the queue take out only the instances that are not back: %#',
  async (fixed) => {
    const { world, trial, wait, ids } = await serving({ queue, ...fixed });
    const [leaver, ...others] = trial.machines;
    world.kill();
    for (const machine of others) world.autoScaling.replaceRootVolume(machine, 'theirs');
    world.autoScaling.scaleIn(leaver, 'theirs');
    leaver.turn += 1;
    await wait(100_000);
    world.start();
    await wait(2000);
    expect(ids()).toEqual(['i-01', 'i-02']);
    await trial.silent(60_000, 'G12');
    expect(world.queue.hasExit).toBe(false);
  },
);

test.each([
  { fault: 'auto-scaling-stale', forMs: 1000, withinMs: 6000 },
  { fault: 'auto-scaling-error', forMs: 21_000, withinMs: 23_000 },
])('a terminate action that only seems old, by a wrong clock, counts in spite of $fault', async (row) => {
  const { world, trial, wait, ids } = await serving({ queue });
  const [machine] = trial.machines;
  world.skew(600_000);
  world.faults.rates.set(row.fault, 1);
  world.autoScaling.scaleIn(machine, 'theirs');
  machine.turn += 1;
  await wait(row.forMs);
  world.faults.rates.clear();
  await wait(row.withinMs - row.forMs);
  expect(ids()).toEqual(['i-01', 'i-02']);
});

test('a Spot warning that has waited in the queue takes out no instance that has resumed since', async () => {
  const { world, trial, wait, ids } = await serving({ queue });
  world.kill();
  world.fleet.reclaimSpot(trial.machines[0], 1000, 'hibernate');
  await wait(100_000);
  world.breakDown('aws', 2500);
  world.start();
  await trial.silent(10_000, 'G12');
  expect(ids()).toHaveLength(3);
});

test('a drain waits for an instance that is back, though it may not serve again yet', async () => {
  const { world, trial, wait, ids } = await serving({ hooks, queue, refreshIntervalMs: 300_000 });
  const [first, last, other] = trial.machines;
  world.fleet.terminate(other);
  world.autoScaling.replaceRootVolume(first, 'drain');
  await wait(3000);
  first.turn += 1;
  world.fleet.change(first, { lifecycle: 'InService', taken: undefined, works: true });
  world.autoScaling.replaceRootVolume(last, 'drain');
  await wait(10_000);
  expect(ids()).toEqual([last.id]);
  await wait(15_000);
  expect(ids()).toEqual([first.id]);
});

test('an edit waits for a successor that is back, though a stored retirement still keeps it out', async () => {
  const { world, trial, wait, ids } = await serving({ queue });
  const successor = world.fleet.launch({ tags: { app: 'old', role: 'new', [GROUP_TAG]: 'group-a' } });
  await wait(11_000);
  world.autoScaling.replaceRootVolume(successor, 'theirs');
  await wait(1000);
  world.kill();
  await wait(60_000);
  trial.edit({}, { tags: { role: ['new'] } });
  world.start();
  await wait(10_000);
  expect(ids()).toEqual(['i-00', 'i-01', 'i-02']);
  await wait(20_000);
  expect(ids()).toEqual([successor.id]);
});

test('a second drain waits for its successor, though the clock has been set back since the first', async () => {
  const { world, trial, wait, ids } = await serving({ hooks });
  const [machine] = trial.machines;
  world.skew(600_000);
  world.autoScaling.replaceRootVolume(machine, 'drain');
  await wait(90_000);
  trial.edit({ inService: true, ready: 'probe', minReady: { count: 3 } });
  await wait(2000);
  world.skew(0);
  world.faults.rates.set('hook-error', 1);
  const { writes } = trial;
  world.autoScaling.replace(machine, 'drain', 0, { bootMs: 30_000, broken: false });
  await wait(20_000);
  expect(ids()).toContain(machine.id);
  expect(trial.writes).toBe(writes);
});
