/** AWS and the instances' own ports, as one process meets them. */
import {
  type Cloud,
  CloudError,
  type Filter,
  type HookAction,
  type Instance,
  type Member,
  type Scope,
} from '../../../plugin/model/cloud.js';
import type { Probe } from '../../../plugin/model/probe.js';
import { type Machine, matches, type Snapshot } from './fleet.js';
import type { Replica } from './replica.js';
import { accountOf, GROUP_TAG } from './specs.js';
import type { World } from './world.js';

export const AWS_TIMEOUT_MS = 15_000;
const PROBE_TIMEOUT_MS = 2000;
const MAX_LAG_MS = 15_000;

const THROTTLED = new CloudError('Throttled', 'simulated: RequestLimitExceeded');
const TIMED_OUT = new CloudError('DiscoveryError', 'simulated: no answer');
const ERRORS = (['DiscoveryError', 'CredentialError', 'AuthorizationError'] as const).map(
  (reason) => new CloudError(reason, 'simulated'),
);

export function cloudPort(replica: Replica): Cloud {
  const { world, witness } = replica;
  const { faults, random, queue } = world;

  function ask<T>(scope: Scope, broken: boolean, answer: () => T, tell?: (answer: T) => void, delays = {}): Promise<T> {
    const fail = (error: CloudError, replyMs?: number): Promise<never> =>
      replica.call(
        { replyMs },
        () => error,
        () => {
          world.trace?.('cloud', `a call to ${scope.region}/${scope.credentials ?? ''} fails: ${error.reason}`);
        },
      );
    const outage = world.outage('aws') ?? world.outage(`${scope.region}/${scope.credentials}`);
    if (outage === 'hang' || faults.strikes('aws-hang')) return fail(TIMED_OUT, AWS_TIMEOUT_MS);
    if (outage || broken || faults.strikes('aws-error')) return fail(random.pick(ERRORS));
    if (faults.strikes('aws-throttled')) return fail(THROTTLED);
    return replica.call(delays, answer, tell);
  }

  function hookCall(scope: Scope, action: HookAction, act: (machine: Machine) => void): Promise<boolean> {
    return ask(scope, faults.strikes('hook-error'), () => {
      const machine = machinesIn(world, scope).find(({ id }) => id === action.instanceId);
      if (machine?.hook !== action.hook) return false;
      act(machine);
      return true;
    });
  }

  return {
    describeInstances(scope, filters) {
      const startedAt = world.now;
      world.queries.push(filters);
      const isSlow = world.outage('listings') && filters.every(({ name }) => name !== 'instance-id');
      const delays = isSlow || faults.strikes('listing-reordered') ? { replyMs: random.int(500, 12_000) } : {};
      const tell = (instances: Instance[]): void => {
        world.trace?.('cloud', `${describeQuery(scope, filters)} gives [${instances.map(describeInstance).join(' ')}]`);
        witness.listings.push({ scope, filters, instances, startedAt, at: world.now, step: world.timeline.steps });
      };
      return ask(scope, false, () => list(world, scope, filters), tell, delays);
    },
    describeMembers(scope, { instanceIds: ids } = {}) {
      const tell = (members: Member[]): void => {
        world.trace?.(
          'cloud',
          `members ${ids ?? ''}: [${members.map((m) => `${m.instanceId}:${m.lifecycle}`).join(' ')}]`,
        );
        witness.toldMembers(scope, ids, members);
      };
      return ask(scope, faults.strikes('auto-scaling-error'), () => members(world, scope, ids), tell);
    },
    heartbeat(scope, action) {
      witness.touchingHook(scope, action, false);
      return hookCall(scope, action, () => {});
    },
    completeHook(scope, action) {
      world.trace?.('cloud', `completing hook ${action.hook} of ${action.instanceId}`);
      witness.touchingHook(scope, action, true);
      return hookCall(scope, action, (machine) => world.fleet.terminate(machine));
    },
    receive(scope) {
      if (faults.strikes('queue-error')) return ask(scope, true, () => []);
      return new Promise((resolve) =>
        queue.poll((letters) =>
          replica.after(world.latencyMs(), () => {
            for (const { retires } of letters) if (retires) witness.toldRetired(retires);
            resolve(letters);
          }),
        ),
      );
    },
    acknowledge: (scope, receipts) => ask(scope, faults.strikes('queue-error'), () => queue.delete(receipts)),
  };
}

export function probePort(replica: Replica): Probe {
  const { world, witness } = replica;
  return ({ host, port }) => {
    if (world.faults.strikes('probe-hang')) return replica.call({ replyMs: PROBE_TIMEOUT_MS }, () => 'no answer');
    const isUp = ({ current: { state, interfaces }, readyAt }: Machine): boolean =>
      state === 'running' && readyAt <= world.now && [interfaces[0]?.private, interfaces[0]?.public].includes(host);
    const passes = (): boolean =>
      [...world.fleet.machines.values()].some(isUp) && !world.faults.strikes('probe-failure');
    return replica.call(
      {},
      () => (passes() ? undefined : 'refused'),
      (problem) => {
        if (problem === undefined) witness.passedProbes.add(host);
        if (problem === undefined) world.trace?.('probe', `${host}:${port} passes`);
      },
    );
  };
}

function machinesIn({ fleet }: World, { region, credentials }: Scope): Machine[] {
  const account = accountOf(credentials);
  return [...fleet.machines.values()].filter((machine) => machine.region === region && machine.account === account);
}

function snapshots(world: World, scope: Scope, stale: boolean): Snapshot[] {
  if (!stale) return machinesIn(world, scope).map(({ current }) => current);
  const at = world.now - world.random.int(1000, MAX_LAG_MS);
  return machinesIn(world, scope).flatMap(({ history }) => history.findLast(({ since }) => since <= at) ?? []);
}

function list(world: World, scope: Scope, filters: readonly Filter[]): Instance[] {
  const { faults, random } = world;
  let instances: Instance[] = snapshots(world, scope, faults.strikes('listing-stale'));
  const spoil = (change: (instance: Instance) => Instance | []): void => {
    const part = random.pick([0.3, 0.6, 1]);
    instances = instances.flatMap((instance) => (random.chance(part) ? change(instance) : instance));
  };
  instances = instances.filter((each) => filters.every(({ name, values }) => matches(values, fieldOf(each, name))));
  if (faults.strikes('listing-partial')) spoil(() => []);
  if (faults.strikes('listing-tagless')) spoil((instance) => ({ ...instance, tags: new Map() }));
  if (faults.strikes('listing-addressless')) spoil((instance) => ({ ...instance, interfaces: [] }));
  return random.chance(0.5) ? instances : instances.reverse();
}

function fieldOf({ id, zone, tags }: Instance, filter: string): string | undefined {
  if (filter.startsWith('tag:')) return tags.get(filter.slice(4));
  if (filter === 'instance-id') return id;
  if (filter === 'availability-zone') return zone;
  throw new Error(`the simulated EC2 has no filter ${filter}`);
}

function members(world: World, scope: Scope, ids: readonly string[] | undefined): Member[] {
  return snapshots(world, scope, world.faults.strikes('auto-scaling-stale')).flatMap(({ id, lifecycle, tags }) =>
    lifecycle && (ids?.includes(id) ?? true) ? { instanceId: id, lifecycle, group: tags.get(GROUP_TAG) as string } : [],
  );
}

function describeQuery({ region, credentials = '' }: Scope, filters: readonly Filter[]): string {
  return `${region}/${credentials} ${filters.map(({ name, values }) => `${name}=${values.join('|')}`).join(' ')}`;
}

function describeInstance({ id, state, tags, interfaces }: Instance): string {
  const flaws = [state !== 'running' && state, tags.size === 0 && 'tagless', interfaces.length === 0 && 'addressless'];
  return [id, ...flaws.filter(Boolean)].join(':');
}
