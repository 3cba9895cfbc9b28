/** What the simulation has found, each cut down to a script. */
import { expect, test } from 'vitest';
import { hooks, queue, serving } from './scripted.js';
import { GROUP_TAG } from './world/specs.js';

test('a hand-over finds its pending instances running without waiting for the next refresh', async () => {
  const { world, trial, wait, ids } = await serving({ refreshIntervalMs: 600_000 });
  world.fleet.launch({ tags: { app: 'new' }, bootMs: 3000 });
  trial.edit({}, { tags: { app: ['new'] } });
  await wait(15_000);
  expect(ids()).toEqual(['i-03']);
});

test('a drain waits for a node whose write was accepted, but could not be read back', async () => {
  const { world, wait, ids } = await serving({ hooks, queue });
  const machine = world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' } });
  await world.run(world.now + 15_000, () => ids().includes(machine.id));
  world.breakDown('ec2-trial', 1000);
  world.autoScaling.scaleIn(machine, 'drain');
  await wait(9000);
  expect(machine.hook?.name).toBe('drain');
  await wait(5000);
  expect(machine.hook).toBeUndefined();
});

test('the nodes stay with their account when the same selector is declared in a second one, while AWS is down', async () => {
  const { world, trial, wait, ids } = await serving();
  const [source] = trial.spec.sources;
  world.breakDown('aws', 60_000);
  trial.edit({ sources: (['guest', 'main'] as const).map((credentials) => ({ ...source, credentials })) });
  await wait(10_000);
  expect(ids()).toEqual(['i-00', 'i-01', 'i-02']);
});

test('a freeze is forgotten with an upstream that is deleted, and then no longer declared', async () => {
  const { world, trial, wait, ids } = await serving();
  world.faults.armed.add('write-failed');
  world.operator.command('trial', { kind: 'freeze' });
  await wait(1000);
  world.gateway.store('upstreams', 'ec2-trial', undefined, {});
  await wait(1000);
  world.breakDown('ec2-trial', 3000);
  world.authors.declare('routes/trial', undefined);
  await wait(1000);
  trial.edit({});
  await wait(15_000);
  expect(ids()).toHaveLength(3);
});

test('a node that is written but not read back outlasts a declaration that is invalid for a while', async () => {
  const { world, trial, wait, ids } = await serving();
  const { id } = world.fleet.launch({ tags: { app: 'old' } });
  await world.run(world.now + 15_000, () => ids().includes(id));
  world.breakDown('ec2-trial', 1000);
  world.breakDown('aws', 60_000);
  world.authors.declare('routes/trial', { name: 'trial', spec: undefined });
  await wait(1000);
  trial.edit({});
  await wait(15_000);
  expect(ids()).toContain(id);
});

test('a lookup does not bring back an instance that a later listing showed as stopped', async () => {
  const { world, trial, wait, ids } = await serving({ queue });
  world.fleet.retag(trial.machines[0], 'env', 'prod');
  await wait(1000);
  world.fleet.change(trial.machines[0], { state: 'stopped' });
  void world.replica?.controller.refresh();
  await wait(1000);
  world.fleet.change(trial.machines[0], { tags: new Map() });
  void world.replica?.controller.refresh();
  await wait(1000);
  expect(ids()).toEqual(['i-01', 'i-02']);
});

test('a change of account clears a node that only an event had shown', async () => {
  const { world, trial, wait, ids } = await serving({ queue, refreshIntervalMs: 300_000 });
  trial.edit({}, { tags: { app: ['new'] } });
  await wait(1000);
  world.crash();
  await wait(25_000);
  world.fleet.launch({ tags: { app: 'new' }, bootMs: 0 });
  await wait(3000);
  expect(ids()).toEqual(['i-03']);
  trial.edit({}, { credentials: 'guest' });
  await wait(1000);
  expect(ids()).toEqual([]);
});

test('while listings fail, a node that has yielded its address to a successor does not take it back', async () => {
  const { world, trial, wait, ids } = await serving();
  trial.edit({ inService: true });
  await wait(1000);
  world.breakDown('selectors', 120_000);
  world.kill();
  world.fleet.terminate(trial.machines[0]);
  await wait(4000);
  world.start();
  world.fleet.launch({ tags: { app: 'old', [GROUP_TAG]: 'group-a' }, bootMs: 0 });
  await wait(30_000);
  trial.edit({ weight: 50 });
  await wait(5000);
  expect(ids().sort()).toEqual(['i-01', 'i-02', 'i-03']);
});

test('an instance that is retagged between its listing and its first write leaves, whatever the floor', async () => {
  const { world, trial, wait, ids } = await serving();
  trial.edit({ minReady: { count: 5 } });
  await wait(57_000);
  const machine = world.fleet.launch({ tags: { app: 'old' } });
  world.breakDown('gateway', 2500);
  const isPlanned = () => world.replica?.controller.upstream('trial').desired_nodes.length === 4;
  await world.run(world.now + 15_000, isPlanned);
  await wait(100);
  world.fleet.retag(machine, 'app', 'other');
  await world.run(world.now + 9000, () => ids().includes(machine.id));
  expect(ids()).toHaveLength(4);
  await wait(15_000);
  expect(ids()).toHaveLength(3);
});
