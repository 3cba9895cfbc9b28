/** What the simulation has found, each cut down to a script. The oracle watches these runs too. */
import { expect, test } from 'vitest';
import { Trial } from './trial.js';
import { idsOf } from './world/gateway.js';
import { GROUP_TAG, HOME, plainSpec } from './world/specs.js';
import { type Fixed, World } from './world/world.js';

const hooks = [{ region: HOME, credentials: undefined, name: 'drain', groups: [], drainMs: 2000, maxWaitMs: 60_000 }];
const queue = { region: HOME, credentials: undefined, url: 'http://127.0.0.1/queue' };

/** An upstream that serves i-00, i-01 and i-02. */
async function serving(fixed: Fixed = {}) {
  const settings = {
    refreshIntervalMs: 10_000,
    hasWatch: true,
    isDiscovery: false,
    queue: undefined,
    hooks: [],
    launchHooks: [],
    ...fixed,
  };
  const world = new World(1, process.env.TRACE ? console.log : undefined, settings);
  const trial = new Trial(world);
  trial.edit({});
  world.start();
  const wait = (ms: number) => world.run(world.now + ms);
  await wait(1000);
  return { world, trial, wait, ids: () => idsOf(trial.stored?.value) };
}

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
  world.command('trial', { kind: 'freeze' });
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

test('an edit is not judged by a listing from before it, which lacks the new fleet', async () => {
  const { world, trial, wait, ids } = await serving({ refreshIntervalMs: 300_000 });
  world.authors.declare('routes/other', { name: 'other', spec: plainSpec('other', 'new') });
  await wait(2000);
  world.fleet.launch({ tags: { app: 'new' } });
  trial.edit({}, { tags: { app: ['new'] } });
  await wait(2000);
  expect(ids()).toEqual(['i-03']);
});

test('after a lost disk, gateways keep their nodes until the first listing has been stored', async () => {
  const { world, wait } = await serving({ isDiscovery: true, hasWatch: false });
  await wait(3000);
  world.breakDown('aws', 10_000);
  world.loseDisk();
  await wait(9000);
  world.faults.armed.add('write-failed');
  await wait(20_000);
  expect(world.followers.map(({ held }) => held.get('trial')?.nodes?.length)).toEqual([3, 3]);
});

test('an evacuation can be cancelled while no upstream is stored', async () => {
  const { world, wait } = await serving();
  world.evacuate({ zone: `${HOME}c` });
  world.command('trial', { kind: 'freeze' });
  await wait(1000);
  world.gateway.store('upstreams', 'ec2-trial', undefined, {});
  await wait(1000);
  world.evacuate({ zone: `${HOME}c`, cancel: true });
  await wait(1000);
  expect(world.replica?.controller.status().evacuations).toEqual([]);
});

test('a member is drained again when it has come back and left between two reads of its group', async () => {
  const { world, trial, wait } = await serving({ hooks, refreshIntervalMs: 60_000 });
  const [machine] = trial.machines;
  world.autoScaling.replaceRootVolume(machine, 'drain');
  await world.run(world.now + 120_000, () => machine.current.lifecycle === 'InService');
  world.autoScaling.scaleIn(machine, 'drain');
  await wait(180_000);
  expect(machine.current.state).toBe('terminated');
});

test('an empty upstream that was created while AWS was down, and frozen later, is synced after a restart', async () => {
  const { world, wait } = await serving({ isDiscovery: true, hasWatch: false });
  world.breakDown('aws', 2000);
  world.authors.declare('file:idle', { name: 'idle', spec: plainSpec('idle', 'idle') });
  await wait(10_000);
  world.command('idle', { kind: 'freeze' });
  await wait(1000);
  world.crash();
  await wait(10_000);
  expect(world.replica?.controller.upstream('idle').synced).toBe(true);
});

test('an edit is not judged by a failure from before it', async () => {
  const { world, trial, wait, ids } = await serving();
  world.breakDown('aws', 8000);
  world.crash();
  await wait(8200);
  trial.edit({ tagged: true });
  await wait(15_000);
  expect(ids()).toHaveLength(3);
});
