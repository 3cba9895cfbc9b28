/** What Auto Scaling does with the members of its groups: the ways out, the ways back, and the hooks that hold them. */
import type { Launch, Machine } from './fleet.js';
import { GROUP_TAG, MAIN_ACCOUNT } from './specs.js';
import type { World } from './world.js';

export const LAUNCH_HOOK = 'warm-up';
/** Of the hooks that the controller may not know of, or may leave. The others wait for as long as it takes. */
const HEARTBEAT_TIMEOUT_MS = 45_000;

export interface Hook {
  readonly name: string;
  readonly since: number;
  /** The controller's file names it. Any other is completed by its own owner. */
  readonly isOurs: boolean;
  readonly heartbeats: number[];
  complete(result: 'CONTINUE' | 'ABANDON'): void;
}

export class AutoScaling {
  readonly #world: World;
  /** The members whose replacement is yet to be launched. */
  readonly #unreplaced = new Set<Machine>();

  constructor(world: World) {
    this.#world = world;
  }

  inService(): Machine[] {
    return this.#world.fleet.running().filter(({ current }) => current.lifecycle === 'InService');
  }

  vacanciesBeside(member: Machine): number {
    const isPeer = (other: Machine): boolean =>
      other.region === member.region && other.account === member.account && groupOf(other) === groupOf(member);
    return [...this.#unreplaced].filter(isPeer).length;
  }

  /** From `Pending` to `InService`, through a launch hook if the controller's file names one. */
  admit(machine: Machine, bootMs: number): void {
    const { fleet, settings } = this.#world;
    const enter = (): void => {
      fleet.change(machine, { lifecycle: 'InService', taken: undefined });
      fleet.announce(machine, 'EC2 Instance Launch Successful', detailOf(machine));
    };
    if (settings.launchHooks.length === 0) {
      fleet.later(machine, Math.min(bootMs, 10_000) + 2000, enter);
      return;
    }
    this.#hold(machine, LAUNCH_HOOK, 'Pending:Wait', (result) =>
      result === 'ABANDON' ? fleet.terminate(machine) : enter(),
    );
    this.#expire(machine);
    fleet.announce(machine, 'EC2 Instance-launch Lifecycle Action', detailOf(machine));
  }

  scaleIn(machine: Machine, hook: string): void {
    const { fleet } = this.#world;
    this.#hold(machine, hook, 'Terminating:Wait', () => fleet.terminate(machine));
    this.#announceExit(machine, {}, !machine.hook?.isOurs);
  }

  /** As an instance refresh does. With a `delayMs`, the group has a vacancy until the successor is launched. */
  replace(machine: Machine, hook: string, delayMs: number, successor: Pick<Launch, 'bootMs' | 'broken'>): void {
    const { fleet, now } = this.#world;
    const { region, account, current } = machine;
    const credentials = account === MAIN_ACCOUNT ? undefined : 'guest';
    const launch = (): void => {
      this.#unreplaced.delete(machine);
      fleet.launch({ ...successor, region, credentials, tags: Object.fromEntries(current.tags), dueSince: now });
    };
    this.#unreplaced.add(machine);
    if (delayMs === 0) launch();
    else this.#world.later(delayMs, launch);
    this.scaleIn(machine, hook);
  }

  /** The terminate hook fires, and the same instance returns. EC2 says `running` throughout. */
  replaceRootVolume(machine: Machine, hook: string): void {
    const { fleet, random } = this.#world;
    this.#hold(machine, hook, 'ReplacingRootVolume:Wait', () => {
      fleet.change(machine, { lifecycle: 'ReplacingRootVolume', works: false, taken: 'at-once' });
      fleet.later(machine, random.int(2000, 25_000), () => {
        fleet.boot(machine, random.int(0, 3000));
        fleet.change(machine, { lifecycle: 'InService', taken: undefined });
      });
    });
    this.#announceExit(machine, { Action: 'ReplaceRootVolume', Destination: 'AutoScalingGroup' });
  }

  /** A scale-in that reuses the instance, and a scale-out that takes it back. */
  visitWarmPool(machine: Machine, hook: string, pool: 'Running' | 'Stopped'): void {
    const { fleet, random } = this.#world;
    const leave = (): void => {
      fleet.change(machine, { lifecycle: 'Pending' });
      this.admit(machine, 0);
    };
    this.#hold(machine, hook, 'Warmed:Pending:Wait', () => {
      fleet.change(machine, { lifecycle: `Warmed:${pool}`, taken: 'at-once' });
      if (pool === 'Stopped') fleet.stopAndStart(machine, leave);
      else fleet.later(machine, random.int(2000, 25_000), leave);
    });
    this.#expire(machine);
    this.#announceExit(machine, { Destination: 'WarmPool' });
  }

  /** It sends no event on the way out. */
  standBy(machine: Machine, durationMs: number): void {
    const { fleet } = this.#world;
    fleet.change(machine, { lifecycle: 'Standby' });
    if (durationMs === Infinity) return;
    fleet.later(machine, durationMs, () => {
      fleet.change(machine, { lifecycle: 'Pending' });
      this.admit(machine, 0);
    });
  }

  #hold(machine: Machine, name: string, lifecycle: string, proceed: Hook['complete']): void {
    const { fleet, random, now } = this.#world;
    const isOurs = machine.account === MAIN_ACCOUNT && !!this.#world.namedHook(machine.region, groupOf(machine), name);
    const complete: Hook['complete'] = (result) => {
      machine.hook = undefined;
      proceed(result);
    };
    machine.turn += 1;
    machine.hook = { name, since: now, isOurs, heartbeats: [], complete };
    const taken = name === LAUNCH_HOOK ? machine.current.taken : isOurs ? 'drain' : 'at-once';
    fleet.change(machine, { lifecycle, taken });
    if (!isOurs) fleet.later(machine, random.int(2000, 15_000), () => complete('CONTINUE'));
  }

  #expire(machine: Machine): void {
    const { clock, now } = this.#world;
    const { hook } = machine;
    if (!hook?.isOurs) return;
    const check = (): void => {
      if (machine.hook !== hook) return;
      const leftMs = (hook.heartbeats.at(-1) ?? now) + HEARTBEAT_TIMEOUT_MS - this.#world.now;
      if (leftMs > 0) clock.after(leftMs, check);
      else hook.complete('CONTINUE');
    };
    check();
  }

  #announceExit(machine: Machine, more: object, isFinal = false): void {
    const detail = { ...detailOf(machine), Origin: 'AutoScalingGroup', Destination: 'EC2', ...more };
    this.#world.fleet.announce(machine, 'EC2 Instance-terminate Lifecycle Action', detail, { machine, isFinal });
  }
}

export function groupOf({ current }: Machine): string {
  return current.tags.get(GROUP_TAG) as string;
}

function detailOf(machine: Machine): object {
  return { EC2InstanceId: machine.id, AutoScalingGroupName: groupOf(machine), LifecycleHookName: machine.hook?.name };
}
