/** The truth about AWS: machines, all that each has ever been, and the events that their changes send. */
import type { Instance } from '../../../plugin/model/cloud.js';
import { accountOf, GROUP_TAG, HOME, MAIN_ACCOUNT } from './specs.js';
import type { World } from './world.js';

export interface Snapshot extends Instance {
  readonly since: number;
  /** `undefined` outside an Auto Scaling group. */
  readonly lifecycle: string | undefined;
}

export interface Machine {
  readonly id: string;
  readonly region: string;
  readonly account: string;
  readonly history: Snapshot[];
  current: Snapshot;
  /** It passes probes from then on; a sick one never does. */
  readyAt: number;
  /** AWS has decided to take it away. */
  doomed: boolean;
  /** And has said so in advance. */
  announced?: true;
  /** The terminate hook that it waits for. */
  hook: string | undefined;
}

interface Launch {
  readonly tags: Record<string, string>;
  readonly region?: string;
  readonly credentials?: string;
  /** Without this it has been running for long. */
  readonly bootMs?: number;
}

export class Fleet {
  readonly machines = new Map<string, Machine>();
  readonly #world: World;
  readonly #freedAddresses: string[] = [];
  #addresses = 0;

  constructor(world: World) {
    this.#world = world;
  }

  running(): Machine[] {
    return [...this.machines.values()].filter(({ current, doomed }) => current.state === 'running' && !doomed);
  }

  launch({ tags, region = HOME, credentials, bootMs }: Launch): Machine {
    const { random, now } = this.#world;
    const id = `i-${String(this.machines.size).padStart(2, '0')}`;
    const account = accountOf(credentials);
    const isNew = bootMs !== undefined;
    const address = (isNew && this.#freedAddresses.pop()) || this.#address(1);
    const current: Snapshot = {
      ...{ id, account, since: isNew ? now : -Infinity, state: isNew ? 'pending' : 'running' },
      zone: region + random.pick(['a', 'a', 'b']),
      launchedAt: wholeSeconds(isNew ? now : now - 3_600_000),
      tags: new Map(Object.entries(tags)),
      interfaces: [{ private: address, public: random.chance(0.85) ? this.#address(2) : undefined, ipv6: undefined }],
      lifecycle: GROUP_TAG in tags ? (isNew ? 'Pending:Wait' : 'InService') : undefined,
    };
    const readyAt = now + (bootMs ?? 0);
    const machine = { id, region, account, history: [current], current, readyAt, doomed: false, hook: undefined };
    this.machines.set(id, machine);
    this.#world.trace?.('aws', `${id} at ${address} in ${current.zone} of ${account}: ${describe(current)}`);
    if (!isNew) return machine;
    this.#later(machine, random.int(200, 2000), () => this.#become(machine, 'running'));
    if (current.lifecycle) this.#later(machine, Math.min(bootMs, 10_000) + 2000, () => this.#enterService(machine));
    this.#world.busyFor(Number.isFinite(bootMs) ? bootMs : 0);
    return machine;
  }

  terminate(machine: Machine): void {
    machine.doomed = true;
    machine.hook = undefined;
    this.#become(machine, 'shutting-down', { lifecycle: machine.current.lifecycle && 'Terminating:Proceed' });
    this.#world.later(this.#world.random.int(200, 3000), () => {
      this.#freedAddresses.push(machine.current.interfaces[0]?.private as string);
      this.#become(machine, 'terminated', { interfaces: [], lifecycle: undefined });
    });
  }

  /** It comes back with another public address. */
  stopAndStart(machine: Machine): void {
    const [addresses] = machine.current.interfaces;
    const withPublic = (address?: string) => [{ private: addresses?.private, public: address, ipv6: undefined }];
    this.#become(machine, 'stopped', { interfaces: withPublic() });
    this.#later(machine, this.#world.random.int(1000, 12_000), () => {
      const launchedAt = wholeSeconds(this.#world.now);
      this.#become(machine, 'running', { launchedAt, interfaces: withPublic(this.#address(2)) });
    });
  }

  retag(machine: Machine, key: string, value: string | undefined): void {
    const tags = new Map(machine.current.tags);
    if (value === undefined) tags.delete(key);
    else tags.set(key, value);
    this.change(machine, { tags });
    this.#announce(machine, 'Tag Change on Resource', { 'changed-tag-keys': [key], tags: Object.fromEntries(tags) });
  }

  warnOfSpotReclaim(machine: Machine, noticeMs: number): void {
    machine.doomed = true;
    this.#world.trace?.('aws', `${machine.id} gets a Spot warning`);
    this.#announce(machine, 'EC2 Spot Instance Interruption Warning', { 'instance-id': machine.id }, true);
    this.#world.later(noticeMs, () => this.terminate(machine));
  }

  /** A hook that the controller's file names waits for the controller. Any other is completed by its own owner. */
  scaleIn(machine: Machine, hook: string): void {
    const group = machine.current.tags.get(GROUP_TAG) as string;
    Object.assign(machine, { doomed: true, hook });
    this.change(machine, { lifecycle: 'Terminating:Wait' });
    const detail = { EC2InstanceId: machine.id, AutoScalingGroupName: group, LifecycleHookName: hook };
    this.#announce(machine, 'EC2 Instance-terminate Lifecycle Action', detail, true);
    const isOurs = machine.account === MAIN_ACCOUNT && this.#world.namedHook(machine.region, group, hook);
    if (!isOurs) this.#world.later(this.#world.random.int(2000, 15_000), () => this.terminate(machine));
  }

  change(machine: Machine, change: Partial<Snapshot>): void {
    machine.current = { ...machine.current, ...change, since: this.#world.now };
    machine.history.push(machine.current);
    this.#world.changes += 1;
    this.#world.trace?.('aws', `${machine.id}: ${describe(machine.current)}`);
  }

  #enterService(machine: Machine): void {
    this.change(machine, { lifecycle: 'InService' });
    const detail = { EC2InstanceId: machine.id, AutoScalingGroupName: machine.current.tags.get(GROUP_TAG) };
    this.#announce(machine, 'EC2 Instance Launch Successful', detail);
  }

  #become(machine: Machine, state: string, change: Partial<Snapshot> = {}): void {
    this.change(machine, { ...change, state });
    this.#announce(machine, 'EC2 Instance State-change Notification', { 'instance-id': machine.id, state });
  }

  #later(machine: Machine, delayMs: number, action: () => void): void {
    this.#world.later(delayMs, () => machine.doomed || action());
  }

  #announce(machine: Machine, type: string, detail: object, retires = false): void {
    const { id, region, account } = machine;
    const { queue, now, settings } = this.#world;
    if (retires) machine.announced = true;
    if (settings.queue === undefined) return;
    const time = new Date(wholeSeconds(now)).toISOString();
    const resources = [`arn:aws:ec2:${region}:${account}:instance/${id}`];
    const envelope = { source: 'aws.ec2', 'detail-type': type, account, region, time, resources, detail };
    queue.send(JSON.stringify(envelope), retires ? id : undefined);
  }

  #address(network: number): string {
    return `127.0.${network}.${++this.#addresses}`;
  }
}

function wholeSeconds(at: number): number {
  return at - (at % 1000);
}

function describe({ state, lifecycle = '', tags }: Snapshot): string {
  return `${state} ${lifecycle} ${[...tags].map(([key, value]) => `${key}=${value}`).join(' ')}`;
}

/** As EC2 matches a filter's value. Only a trailing star is ever declared here. */
export function matches(patterns: readonly string[], value: string | undefined): boolean {
  return patterns.some((each) => (each.endsWith('*') ? value?.startsWith(each.slice(0, -1)) : value === each));
}
