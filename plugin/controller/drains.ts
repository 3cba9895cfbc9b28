/**
 * What a terminate hook waits for: a successor, if the floor needs one (G12); the node's removal from every upstream,
 * confirmed by read-back; and then the drain time.
 */
import type { Clock } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import type { Log } from '../lib/log.js';
import type { HookAction, Member, Scope } from '../model/cloud.js';
import type { Observer } from '../model/events.js';
import type { DrainHookSettings } from '../model/settings.js';
import type { DrainStatus } from '../model/status.js';
import type { Retirements } from '../sync/retirements.js';
import type { Routing } from '../sync/routing.js';
import type { History } from './history.js';
import { type Held, type Hooks, hooksOf, MAX_MISSES, type Outcome, type Task } from './hooks.js';

/** After this long beyond its waits, heartbeats stop, and the hook's own timeout decides. */
const PATIENCE_MS = 15 * 60_000;
/** How long a group with a vacancy has to launch a first successor. */
const LAUNCH_MS = 15_000;
/** All hooks of a group fire together. After the event of someone else's, the floor waits this long for that of ours. */
const OTHER_HOOK_MS = 1000;
/** Time for the upstreams of an instance to be planned again. */
const PLANNED_MS = 200;
const WAITING = ['Terminating:Wait', 'ReplacingRootVolume:Wait'];
const RESULTS = { CONTINUE: 'completed', gone: 'gone', left: 'abandoned', ABANDON: 'abandoned' } as const;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly history: History;
  readonly hooks: Hooks;
  readonly retirements: Retirements;
  readonly routing: Routing;
  settings(): readonly DrainHookSettings[];
  refreshMembers(scope: Scope): Promise<void>;
  /** Whether a plan keeps its node. */
  isKept(instanceId: string): boolean;
}

interface Drain {
  readonly held: Held;
  /** Since when no upstream has had it. */
  removedAt?: number;
  /** Its node may serve on. */
  holds: boolean;
  /** See `Retirement.hold`. It is `Infinity` while the group launches successors, one after another if they fail. */
  knownAt: number;
  isCompleting: boolean;
}

export class Drains {
  readonly #ports: Ports;
  /** By instance id. */
  readonly #drains = new Map<string, Set<Drain>>();

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  has(instanceId: string): boolean {
    return this.#drains.has(instanceId);
  }

  /** From an event, which has retired the instance. */
  onAction(region: string, action: HookAction): void {
    const { clock, hooks, retirements, settings } = this.#ports;
    for (const hook of hooksOf(settings(), { region }, action.group)) {
      if (hook.name === action.hook) hooks.begin(hook, action, true, (held) => this.#task(held));
      else if (hook.maxWaitMs > 0 && !this.has(action.instanceId)) {
        retirements.hold(action.instanceId, { knownAt: Infinity });
        clock.after(OTHER_HOOK_MS, () => this.#hold(action.instanceId));
      }
    }
  }

  /** From polling, which does not tell which hook an instance waits for. A heartbeat finds that out. */
  onMembers(scope: Scope, members: readonly Member[]): void {
    const { clock, hooks, retirements, routing, settings } = this.#ports;
    let growing: ReadonlySet<string> | undefined;
    for (const member of members) {
      const { instanceId, group, lifecycle, vacancies } = member;
      // A launch into a warm pool has this state too, but no node.
      const toWarmPool = lifecycle === 'Warmed:Pending:Wait' && routing.mayRouteTo(instanceId);
      const ours = toWarmPool || WAITING.includes(lifecycle) ? hooksOf(settings(), scope, group) : [];
      const known = retirements.snapshot.get(instanceId);
      const isNews = ours.length > 0 && (!known || known.recalled === true || known.cause === 'spot');
      if (isNews) retirements.addNow(instanceId, toWarmPool ? 'warm-pool' : 'terminate');
      for (const hook of ours) hooks.begin(hook, member, isNews, (held) => this.#task(held));
      for (const drain of this.#drains.get(instanceId) ?? []) {
        // A read that does not show it leaving has not counted its place as vacant.
        if (vacancies === undefined || lifecycle === 'InService') continue;
        growing ??= new Set(members.filter((each) => this.#isNewcomer(each)).map((each) => each.group));
        const isLaunching = growing.has(group) || (vacancies > 0 && drain.knownAt === Infinity);
        const idleAt = drain.knownAt === Infinity ? clock.now() : vacancies > 0 ? drain.knownAt : drain.held.since;
        drain.knownAt = isLaunching ? Infinity : idleAt;
        this.#hold(instanceId);
      }
    }
  }

  status(): DrainStatus[] {
    return [...this.#drains].flatMap(([instanceId, drains]) =>
      [...drains].map(({ held, removedAt, isCompleting }) => {
        const before = this.#ports.isKept(instanceId) ? 'waiting' : 'removing';
        return { ...held.status(), phase: removedAt === undefined ? before : isCompleting ? 'completing' : 'draining' };
      }),
    );
  }

  #task(held: Held): Task {
    const { clock, history, retirements, routing, settings, refreshMembers, isKept } = this.#ports;
    const { scope, action, since } = held;
    const { instanceId } = action;
    const hookOf = () => hooksOf(settings(), scope, action.group).find(({ name }) => name === action.hook);
    const holds = (hookOf()?.maxWaitMs ?? 0) > 0;
    const drain: Drain = { held, holds, knownAt: since + LAUNCH_MS, isCompleting: false };
    getOrInsert(this.#drains, instanceId, () => new Set()).add(drain);
    this.#hold(instanceId);
    history.hook(instanceId, `the hook ${action.hook} holds it for a drain`);
    // Reads of groups share the heartbeats' rate limit, and only a node that the floor keeps needs one.
    clock.after(PLANNED_MS, () => drain.holds && isKept(instanceId) && refreshMembers(scope));
    const unwatch = routing.watch(instanceId, () => {
      // If a late write has brought the node back, however briefly, its drain time starts again.
      if (routing.mayRouteTo(instanceId)) drain.removedAt = undefined;
      held.wake();
    });

    return {
      step: () => {
        const [hook, now] = [hookOf(), clock.now()];
        const givesUpAt = since + (hook?.maxWaitMs ?? 0) + (hook?.drainMs ?? 0) + PATIENCE_MS;
        if (hook === undefined || now >= givesUpAt) return 'left';
        drain.holds &&= now < since + hook.maxWaitMs;
        this.#hold(instanceId);
        drain.removedAt = routing.mayRouteTo(instanceId) ? undefined : (drain.removedAt ?? now);
        const drainedAt = (drain.removedAt ?? Infinity) + hook.drainMs;
        drain.isCompleting = now >= drainedAt;
        if (drain.isCompleting) return 'CONTINUE';
        return Math.min(drainedAt, drain.holds ? since + hook.maxWaitMs : givesUpAt);
      },
      answered: (misses) => {
        if (misses === 0) retirements.confirm(instanceId);
        drain.holds &&= misses <= MAX_MISSES;
        this.#hold(instanceId);
      },
      ended: (outcome, error) => {
        unwatch();
        const drains = this.#drains.get(instanceId);
        if (drains?.delete(drain) && drains.size === 0) this.#drains.delete(instanceId);
        this.#hold(instanceId);
        this.#report(action, outcome, error);
      },
    };
  }

  #isNewcomer({ instanceId, lifecycle }: Member): boolean {
    const isStaying = lifecycle === 'InService' || lifecycle.startsWith('Pending');
    const { routing, retirements } = this.#ports;
    return isStaying && !routing.upstreamsOf(instanceId).size && !retirements.snapshot.has(instanceId);
  }

  #hold(instanceId: string): void {
    const drain = [...(this.#drains.get(instanceId) ?? [])].find(({ holds }) => holds);
    this.#ports.retirements.hold(instanceId, drain && { knownAt: drain.knownAt });
  }

  #report({ instanceId: instance, group, hook }: HookAction, outcome: Outcome, error: string | null): void {
    const { log, observe, history } = this.#ports;
    const result = RESULTS[outcome];
    observe({ kind: 'drain', result });
    log[result === 'abandoned' ? 'warn' : 'info']({ instance, group, hook, result, error }, 'drain ended');
    history.hook(instance, `its drain for the hook ${hook} ended: ${result}`);
  }
}
