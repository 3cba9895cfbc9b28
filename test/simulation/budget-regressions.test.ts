/** Ways in which the controller has removed a needed node or delayed a drain. The meter alone fails each of them. */
import { expect, test } from 'vitest';
import { hooks, queue, serving } from './scripted.js';
import { GROUP_TAG } from './world/specs.js';

/** An upstream that serves a group of this size, and whose declaration has been in effect for a while. */
async function servingGroup(size, change, fixed = {}) {
  const script = await serving({ hooks, queue, ...fixed });
  const { world, trial, wait } = script;
  for (const machine of trial.machines.splice(size)) world.fleet.terminate(machine);
  while (trial.machines.length < size) {
    trial.machines.push(world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' } }));
  }
  await wait(11_000);
  trial.edit(change);
  await wait(20_000);
  return script;
}

test.each([1, 4, 8192])(
  'eight of ten serve under a floor of 75 percent until successors do, if each member counts as %i units',
  async (weight) => {
    const { world, trial, wait, ids } = await servingGroup(10, { ready: 'probe', minReady: { percent: 75 } });
    world.autoScaling.group(trial.machines[0]).weight = weight;
    for (const machine of trial.machines.slice(5))
      world.autoScaling.replace(machine, 'drain', 30_000, { bootMs: 5000 });
    await wait(29_000);
    expect(ids()).toHaveLength(8);
    await wait(28_000);
    expect(ids()).toHaveLength(10);
    expect(trial.machines.filter(({ hook }) => hook)).toEqual([]);
  },
);

test('the last valid declaration follows an instance refresh that runs after an invalid edit', async () => {
  const { world, trial, wait, ids } = await servingGroup(3, { ready: 'probe', minReady: { count: 2 } });
  world.authors.declare(trial.place, { name: 'trial', spec: undefined });
  await wait(20_000);
  for (const machine of trial.machines) world.autoScaling.replace(machine, 'drain', 0, { bootMs: 15_000 });
  await wait(50_000);
  expect(ids().sort()).toEqual(['i-03', 'i-04', 'i-05']);
  expect(world.replica?.controller.upstream('trial').reason).toBe('Invalid');
});

test('the last node serves until its successor does, though that is launched 20 s later', async () => {
  const { world, trial, wait, ids } = await servingGroup(1, { ready: 'probe' });
  world.autoScaling.replace(trial.machines[0], 'drain', 20_000, { bootMs: 5000 });
  await wait(25_000);
  expect(ids()).toEqual(['i-00']);
  await wait(25_000);
  expect(ids()).toEqual(['i-03']);
});

test('the last node does not wait for a successor that its group may not launch', async () => {
  const { world, trial, wait } = await servingGroup(1, { ready: 'probe' });
  world.autoScaling.group(trial.machines[0]).isSuspended = true;
  world.autoScaling.replace(trial.machines[0], 'drain', 20_000, { bootMs: 5000 });
  await wait(15_000);
  expect(trial.machines[0].hook).toBeUndefined();
});

test.each([1500, -1500])('a drain waits, if the event of a second hook leads ours by %i ms', async (eventLeadMs) => {
  const { world, trial, wait, ids } = await servingGroup(1, { ready: 'probe' });
  world.autoScaling.group(trial.machines[0]).secondHook = { eventLeadMs, waitMs: 50_000 };
  world.autoScaling.replace(trial.machines[0], 'drain', 0, { bootMs: 20_000 });
  await wait(19_000);
  expect(ids()).toEqual(['i-00']);
  await wait(25_000);
  expect(ids()).toEqual(['i-03']);
});

test('the nodes stay when a selector is widened and its first call is throttled', async () => {
  const { world, trial, wait, ids } = await servingGroup(3, {});
  world.faults.armed.add('aws-throttled');
  trial.edit({}, { tags: { app: ['old', 'new'] } });
  await wait(10_000);
  expect(ids()).toHaveLength(3);
});

test('the floor does not sink when a selector is widened while its group is being replaced', async () => {
  const { world, trial, wait, ids } = await servingGroup(8, { minReady: { percent: 75 } });
  for (const machine of trial.machines) world.autoScaling.replace(machine, 'drain', 50_000, { bootMs: 0 });
  await wait(15_000);
  trial.edit({}, { tags: { app: ['old', 'new'] } });
  await wait(15_000);
  expect(ids()).toHaveLength(6);
});

test('an edit onto a group that is being replaced waits for its vacancies to be filled', async () => {
  const { world, trial, wait, ids } = await servingGroup(3, {});
  const green = [1, 2, 3, 4].map(() => world.fleet.launch({ tags: { app: 'new', [GROUP_TAG]: 'group-new' } }));
  for (const machine of green.slice(1)) world.autoScaling.replace(machine, 'at-once', 40_000, { bootMs: 0 });
  await wait(15_000);
  trial.edit({}, { tags: { app: ['new'] } });
  await wait(15_000);
  expect(ids().sort()).toEqual(['i-00', 'i-01', 'i-02', 'i-03']);
  await wait(40_000);
  expect(ids().sort()).toEqual(['i-03', 'i-07', 'i-08', 'i-09']);
});

test('an edit of the port fields after a restart is carried out by lookups, while the listing hangs', async () => {
  const { world, trial, wait, ids } = await servingGroup(0, {}, { hooks: [], queue: undefined });
  for (const _ of [1, 2, 3]) world.fleet.launch({ tags: { app: 'old' } });
  await wait(20_000);
  world.crash();
  world.faults.armed.add('aws-hang');
  trial.edit({ tagged: true });
  await wait(30_000);
  expect(ids()).toHaveLength(3);
});

test('nodes that stay through an unlisted edit still leave when the credentials move to another account', async () => {
  const { world, trial, wait, ids } = await servingGroup(3, {});
  world.breakDown('aws', 30_000);
  trial.edit({}, { tags: { app: ['old', 'new'] } });
  await wait(6000);
  expect(ids()).toHaveLength(3);
  trial.edit({}, { credentials: 'guest' });
  await wait(40_000);
  expect(ids()).toEqual([]);
});

test('a scale-in does not wait for a member that is ejected', async () => {
  const { world, trial, wait } = await servingGroup(3, { minReady: { count: 2 } });
  world.operator.command('trial', { kind: 'eject', instanceId: 'i-00' });
  await wait(1000);
  world.autoScaling.scaleIn(trial.machines[1], 'drain');
  await wait(hooks[0].maxWaitMs - 5000);
  expect(trial.machines[1].hook).toBeUndefined();
});

test('the only healthy node serves through a scale-in, until another recovers', async () => {
  const { world, trial, wait, ids } = await servingGroup(3, { health: true });
  const [healthy, ...others] = trial.machines;
  for (const machine of others) world.fleet.setBroken(machine, true);
  await wait(30_000);
  world.autoScaling.scaleIn(healthy, 'drain');
  await wait(20_000);
  expect(ids()).toContain(healthy.id);
  world.fleet.setBroken(others[0], false);
  await wait(20_000);
  expect(ids()).not.toContain(healthy.id);
});

test('a completion that AWS refuses once is tried again', async () => {
  const { world, trial, wait } = await servingGroup(3, {});
  world.autoScaling.scaleIn(trial.machines[0], 'drain');
  await wait(1000);
  world.faults.armed.add('hook-refused');
  await wait(55_000);
  expect(trial.machines[0].hook).toBeUndefined();
});

test('a scale-in goes ahead for a source that ignores the states of Auto Scaling', async () => {
  const { world, trial, wait } = await servingGroup(1, { inService: false });
  world.autoScaling.scaleIn(trial.machines[0], 'drain');
  await wait(15_000);
  expect(trial.machines[0].hook).toBeUndefined();
});

test('the last node waits for its successor, though the last read of its group is older than the node', async () => {
  const { world, trial, wait, ids } = await servingGroup(1, { ready: 'probe' }, { refreshIntervalMs: 300_000 });
  const last = world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' }, bootMs: 0 });
  await wait(10_000);
  world.fleet.terminate(trial.machines[0]);
  await wait(5000);
  world.autoScaling.replace(last, 'drain', 10_000, { bootMs: 5000 });
  await wait(10_000);
  expect(ids()).toEqual([last.id]);
});

test('a drain into a warm pool is completed without its message, though the instance is no node', async () => {
  const { world, trial, wait } = await servingGroup(3, {}, { queue: undefined });
  world.operator.command('trial', { kind: 'eject', instanceId: 'i-00' });
  await wait(1000);
  world.autoScaling.visitWarmPool(trial.machines[0], 'drain', 'Running');
  await wait(15_000);
  expect(trial.machines[0].hook).toBeUndefined();
});
