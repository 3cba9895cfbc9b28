/** The trials of deploys. The judge sees that they take nothing away too soon, and these that they end in time. */
import { STALLED_MS } from './calm.js';
import { CALLS_MS, ID, plan, type Trial } from './trial.js';
import type { Machine } from './world/fleet.js';
import { GROUP_TAG, HOME } from './world/specs.js';
import { Violation, type World } from './world/world.js';

const GREEN = { app: 'new', [GROUP_TAG]: 'group-new' };
/** The old nodes of a hand-over are looked up this often. */
const LOOKUP_MS = 10_000;
/** A retirement ends by a read that began this long after it was heard. */
const RETURN_MS = 20_000;

function reasonIs({ replica }: World, wanted: string): void {
  const reason = replica?.controller.upstream(ID).reason;
  if (reason !== wanted) throw new Violation('G12', `${ID} is reported as ${reason}, not ${wanted}`);
}

function loses(trial: Trial, { id }: Machine, limitMs: number, guarantee: string): Promise<void> {
  return trial.within(limitMs, guarantee, () => trial.ids.includes(id) && `still has ${id}`);
}

function gains(trial: Trial, { id }: Machine, limitMs: number, guarantee: string): Promise<void> {
  return trial.within(limitMs, guarantee, () => !trial.ids.includes(id) && `lacks ${id}`);
}

export const DEPLOYS = [
  plan('the selector moves to another fleet and back', 6, (trial) => trial.swap({}, undefined)),

  plan('the selector moves to a fleet that is booting', 6, (trial, { random }) =>
    trial.swap(
      random.pick([{ ready: 'probe' }, { ready: 'age' }, { inService: true }, { health: true }] as const),
      random.int(4000, 10_000),
    ),
  ),

  plan('the selector moves to a fleet that never gets ready', 1, async (trial, world) => {
    world.fleet.launch({ tags: GREEN, broken: true });
    trial.edit({ ready: 'probe' }, { tags: { app: ['new'] } });
    const stalledAt = world.now + trial.promptMs + STALLED_MS;
    await world.run(world.now + world.random.int(20_000, 200_000));
    reasonIs(world, 'HandingOver');
    world.crash();
    world.fleet.terminate(trial.machines[0]);
    await loses(trial, trial.machines[0], 5000 + LOOKUP_MS, 'G9');
    await world.run(stalledAt + 2000);
    reasonIs(world, 'Stalled');
    world.command('trial', { kind: 'approve' });
    await trial.emptied(CALLS_MS, 'G12');
  }),

  plan('a misspelt selector under min_ready, and its repair', 4, async (trial, world) => {
    if (world.random.chance(0.5)) world.breakDown('aws', 12_000, world.random.pick(['error', 'hang'] as const));
    trial.edit({ minReady: { count: 2 } }, { tags: { app: ['nwe'] } });
    await world.run(world.now + world.random.int(1000, 15_000));
    if (world.random.chance(0.5)) world.crash();
    await world.run(Math.max(world.busyUntil, world.now + 8000));
    const green = [1, 2].map(() => world.fleet.launch({ tags: GREEN }));
    trial.edit({}, { tags: { app: ['new'] } });
    await loses(trial, trial.machines[0], trial.promptMs + 2000, 'G12');
    await gains(trial, green[1], 0, 'G12');
  }),

  plan('a large fleet hands over to another, through slow probes', 1, async (trial, world) => {
    const fleetOf = (tags: Record<string, string>) => Array.from({ length: 90 }, () => world.fleet.launch({ tags }));
    const blue = fleetOf({ app: 'old' });
    void world.replica?.controller.refresh('trial');
    await trial.within(trial.promptMs, 'G3');
    world.probeMs = 1800;
    fleetOf(GREEN);
    trial.edit({ ready: 'probe' }, { tags: { app: ['new'] } });
    await loses(trial, blue[0], trial.promptMs + 20_000, 'G12');
  }),

  plan('many selectors change at once, under a tight rate limit', 2, async (trial, world) => {
    const declareAll = (narrowed: boolean): void => {
      for (const name of ['u', 'v', 'w', 'x']) {
        const source = { ...trial.spec.sources[0], zones: narrowed ? ['a', 'b', name] : undefined };
        world.authors.declare(`file:${name}`, { name, spec: { ...trial.spec, name, sources: [source] } });
      }
    };
    declareAll(false);
    await world.run(world.now + 1000);
    world.throttle(0.01);
    declareAll(true);
    await world.run(world.now + 25_000);
  }),

  plan('the last member is replaced', 8, async (trial, world) => {
    const { random, fleet, autoScaling, settings } = world;
    const [hook] = settings.hooks;
    if (hook === undefined || trial.refreshMs > 60_000) return false;
    const [last, ...others] = trial.machines;
    trial.edit({ ready: 'probe', inService: random.chance(0.5) });
    for (const machine of others) fleet.terminate(machine);
    await trial.within(trial.promptMs + trial.refreshMs, 'G6');
    const broken = settings.launchHooks.length === 0 && random.chance(0.3);
    autoScaling.replace(last, hook.name, random.pick([0, 5000]), { bootMs: random.int(1000, 15_000), broken });
    const { heartbeats } = last.hook ?? { heartbeats: [] };
    const limitMs =
      3 * trial.refreshMs + (broken ? hook.maxWaitMs : 30_000) + hook.drainMs + (world.isDiscovery ? 15_000 : 0);
    await trial.within(limitMs, 'drain', () => last.hook && `has not drained ${last.id}`);
    const gapMs = Math.max(...heartbeats.map((at, index) => (heartbeats[index + 1] ?? world.now) - at));
    if (gapMs > 25_000) throw new Violation('drain', `${last.id} went ${gapMs} ms without a heartbeat`);
  }),

  plan('a member leaves and comes back, and the controller restarts while AWS is down', 10, async (trial, world) => {
    const { random, fleet, autoScaling, settings } = world;
    if (settings.queue === undefined || trial.refreshMs > 60_000) return false;
    const [machine] = trial.machines;
    random.pick([
      () => fleet.reclaimSpot(machine, 1000, 'hibernate'),
      () => autoScaling.replaceRootVolume(machine, 'drain'),
      () => autoScaling.visitWarmPool(machine, 'drain', random.pick(['Running', 'Stopped'])),
    ])();
    await loses(trial, machine, 2 * CALLS_MS, 'retirement');
    const isBack = await world.run(world.now + 120_000, () => !machine.current.taken && machine.current.works);
    if (!isBack) throw new Violation('drain', `${machine.id} still waits for its hook`);
    await gains(trial, machine, RETURN_MS + 2 * trial.refreshMs, 'G12');
    await world.run(world.now + 50_000);
    world.breakDown('aws', 60_000);
    world.crash();
    await world.run(world.now + 10_000);
  }),

  plan('an instance is launched under a hook', 10, async (trial, world) => {
    const { random, fleet, settings } = world;
    const [hook] = settings.launchHooks;
    if (hook === undefined || trial.refreshMs > 20_000) return false;
    trial.edit(random.pick([{ ready: 'probe' }, { health: true }] as const));
    await world.run(world.now + trial.promptMs + 20_000);
    const fate = random.pick(['works', 'broken', 'cut off'] as const);
    if (fate === 'cut off') world.breakDown('probes', 600_000, 'hang');
    const machine = fleet.launch({
      tags: { app: 'old', [GROUP_TAG]: 'group-a' },
      bootMs: 3000,
      broken: fate === 'broken',
    });
    if (fate === 'works') world.later(random.int(0, 8000), () => world.crash());
    const waitMs = { works: 10_000, broken: hook.timeoutMs + 10_000, 'cut off': 120_000 }[fate];
    const outcome = fate === 'broken' ? 'Terminating:Proceed' : 'InService';
    const problem = () => machine.current.lifecycle !== outcome && `leaves ${machine.id} ${machine.current.lifecycle}`;
    await trial.within(2 * trial.refreshMs + waitMs, 'launch', problem);
  }),

  plan('nodes fall sick, or the controller is cut off from them', 3, async (trial, world) => {
    trial.edit({ health: true, minReady: { count: 2 } });
    await trial.within(trial.promptMs, 'G7');
    await trial.silent(CALLS_MS, 'G8');
    if (world.random.chance(0.5)) world.breakDown('probes', 600_000, 'hang');
    else for (const machine of trial.machines.slice(1)) world.fleet.setBroken(machine, true);
    await trial.silent(35_000, 'health');
    reasonIs(world, 'Unhealthy');
  }),

  plan('a zone is evacuated, through a restart while AWS is down', 5, async (trial, world) => {
    const { fleet, random } = world;
    const [inB, inC] = ['b', 'c'].map((zone) => fleet.launch({ tags: { app: 'old' }, zone }));
    void world.replica?.controller.refresh('trial');
    await trial.within(trial.promptMs, 'G3');
    await trial.silent(CALLS_MS, 'G8');
    world.breakDown('aws', 8000);
    world.evacuate({ zone: `${HOME}b` });
    await loses(trial, inB, CALLS_MS, 'evacuation');
    await trial.silent(CALLS_MS, 'evacuation');
    if (random.chance(0.5)) world.crash();
    fleet.launch({ tags: { app: 'old' }, zone: 'b' });
    await trial.silent(20_000, 'evacuation');
    // The second of these would leave nothing.
    for (const zone of ['a', 'c']) world.evacuate({ zone: HOME + zone });
    await world.run(world.now + 2000);
    for (const zone of ['a', 'b', 'c']) world.evacuate({ zone: HOME + zone, cancel: true });
    await trial.within(trial.refreshMs, 'evacuation');
    await gains(trial, inC, 0, 'evacuation');
  }),
];
