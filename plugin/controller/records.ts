/**
 * Keeps the instance records. It turns events and reads of Auto Scaling into inputs for `step`, and carries out what
 * that decides. It touches only the hooks that the controller's file names. Pending hooks are not stored: after a
 * restart, Auto Scaling still shows the instance as waiting, and the wait starts over.
 */
import { Alarm, type Cancel, type Clock, wallTime } from '../lib/clock.js';
import type { OnBug } from '../lib/guard.js';
import type { Log } from '../lib/log.js';
import { type Action, type Cloud, type Member, type Scope, scopeKey } from '../model/cloud.js';
import { GROUP_LAG_MS } from '../model/delays.js';
import type { Observer } from '../model/events.js';
import { inGroups } from '../model/selector.js';
import type { DrainHookSettings, HookSettings, LaunchHookSettings } from '../model/settings.js';
import { type ControllerStatus, timestampOf } from '../model/status.js';
import { type Announcement, hasRestarted, type Orders, type Retirement } from '../planning/model.js';
import type { Plan } from '../planning/plan.js';
import { ACTIVE, type Input, type InstanceRecord, step } from '../sync/record.js';
import type { Routing } from '../sync/routing.js';
import type { View } from '../sync/view.js';
import { isDrain, isOpen, isSame, keyOf, type Outcome, type Sighting, type Wait } from '../sync/waits.js';
import type { History } from './history.js';
import { Hooks } from './hooks.js';
import type { Event } from './messages.js';

const MAX_RECORDS = 100_000;
const DRAIN_RESULTS = { CONTINUE: 'completed', ABANDON: 'abandoned', left: 'abandoned', gone: 'gone' } as const;
const LAUNCH_RESULTS = { CONTINUE: 'continued', ABANDON: 'abandoned', left: 'left', gone: 'gone' } as const;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly cloud: Cloud;
  readonly onBug: OnBug;
  readonly history: History;
  readonly routing: Routing;
  settings(): { readonly hooks: readonly DrainHookSettings[]; readonly launchHooks: readonly LaunchHookSettings[] };
  /** The upstreams that select the instance or send it traffic. */
  upstreamsOf(instanceId: string): readonly View[];
  recheckLifecycle(region: string, instanceId: string): void;
  /** Called when this instance's entry in `orders` has changed. */
  onChange(instanceId: string): void;
  /** Called when the instance begins to wait for one of our launch hooks. */
  onLaunch(instanceId: string, wait: Wait): void;
}

interface Entry {
  record: InstanceRecord;
  readonly alarm: Alarm;
  readonly unwatch: Cancel;
}

export class Records {
  readonly #ports: Ports;
  readonly #hooks: Hooks;
  /** The key is the instance id. The oldest entry comes first. */
  readonly #entries = new Map<string, Entry>();
  #orders: Pick<Orders, 'retirements' | 'launching'> | undefined;
  #isStopped = false;

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#hooks = new Hooks({
      ...ports,
      onAnswer: (instanceId, { hook }, call, accepted) => {
        this.apply(instanceId, { kind: 'answer', key: keyOf(hook), call, accepted });
        if (!accepted) ports.recheckLifecycle(hook.region, instanceId);
      },
    });
  }

  /** Tells the planner which instances are leaving, and which are waiting for a launch hook. */
  get orders(): Pick<Orders, 'retirements' | 'launching'> {
    if (this.#orders) return this.#orders;
    const [retirements, launching] = [new Map<string, Retirement>(), new Set<string>()];
    for (const [instanceId, { record }] of this.#entries) {
      if (record.retirement) retirements.set(instanceId, record.retirement);
      if (isLaunching(record)) launching.add(instanceId);
    }
    this.#orders = { retirements, launching };
    return this.#orders;
  }

  get(instanceId: string): InstanceRecord {
    return this.#entries.get(instanceId)?.record ?? ACTIVE;
  }

  onEvent(event: Extract<Event, { type: 'spot' | 'lifecycle' }>): void {
    this.apply(event.instanceId, this.#inputOf(event));
  }

  onMembers(scope: Scope, members: readonly Member[], readAt: number): void {
    const wall = this.#ports.clock.wall();
    for (const member of members) {
      const { instanceId, action } = member;
      const sightings = action ? this.#sightingsOf(scope, member, action) : [];
      if (sightings.length > 0 || this.#entries.has(instanceId)) {
        this.apply(instanceId, { kind: 'read', member, readAt, wall, sightings });
      }
    }
  }

  /**
   * Updates the records from a plan, which shows the nodes that the floor has let go and the instances that have
   * restarted.
   */
  onPlan({ targets }: Plan): void {
    for (const { instanceId = '', node } of this.#entries.size > 0 ? targets : []) {
      const { retirement, state } = this.get(instanceId);
      const launchedAt = node?.instance?.launchedAt;
      if (retirement && hasRestarted(retirement, launchedAt)) this.apply(instanceId, { kind: 'started', launchedAt });
      else if (state === (node ? 'removing' : 'leaving')) this.apply(instanceId, { kind: 'tick' });
    }
  }

  /** Restores the retirements that an earlier process stored in an upstream's labels. */
  recall(stored: ReadonlyMap<string, Announcement>): void {
    const wall = this.#ports.clock.wall();
    for (const [instanceId, { cause, announcedAt: at }] of stored) {
      this.apply(instanceId, { kind: 'recall', cause, at, ageMs: Math.max(0, wall - at) });
    }
  }

  configure(): void {
    const { hooks, launchHooks } = this.#ports.settings();
    const hookOf = (wait: Wait) =>
      hooksOf<Sighting['hook']>(isDrain(wait) ? hooks : launchHooks, wait.hook.region, wait.group).find(
        (hook) => keyOf(hook) === keyOf(wait.hook),
      );
    for (const instanceId of this.#entries.keys()) this.apply(instanceId, { kind: 'configure', hookOf });
  }

  apply(instanceId: string, input: Input): void {
    const { clock, routing, upstreamsOf, onChange } = this.#ports;
    if (this.#isStopped) return;
    const [before, now] = [this.get(instanceId), clock.now()];
    let next = step(before, input, now);
    if (next.record.retirement) {
      const isRouted = routing.mayRouteTo(instanceId);
      const views = upstreamsOf(instanceId);
      const isKept = views.some(({ since }) => since.get(instanceId)?.reason === 'Admitted');
      const drainTimes = views.map(({ choice }) => choice.declaration?.drainMs);
      next = step(next.record, { kind: 'routing', isRouted, isKept, drainTimes }, now);
    }
    const { record, wakeAt } = next;
    if (record.state === 'active' && now >= record.expiresAt) this.#forget(instanceId);
    else this.#keep(instanceId, record, wakeAt);
    for (const wait of before.waits.filter(isOpen)) this.#reportEnd(instanceId, wait, record);
    this.#hooks.update(instanceId, before.waits, record.waits);
    for (const wait of record.waits.filter(isOpen)) this.#reportStart(instanceId, wait, before);
    const isSameOrder = JSON.stringify(before.retirement) === JSON.stringify(record.retirement);
    if (isSameOrder && isLaunching(before) === isLaunching(record)) return;
    this.#orders = undefined;
    onChange(instanceId);
  }

  status(): Pick<ControllerStatus, 'drains' | 'launches'> {
    const open = [...this.#entries].flatMap(([instanceId, { record }]) =>
      record.waits.filter(isOpen).map((wait) => {
        const since = timestampOf(wallTime(this.#ports.clock, wait.since)) ?? '';
        const error = this.#hooks.errorOf(instanceId, wait);
        return {
          record,
          wait,
          shown: { instance_id: instanceId, group: wait.group, hook: wait.hook.name, since, error },
        };
      }),
    );
    return {
      drains: open.flatMap(({ record: { state }, wait, shown }) => {
        const afterRemoval = wait.call === 'CONTINUE' ? 'completing' : 'draining';
        const phase = state === 'leaving' ? 'waiting' : state === 'removing' ? state : afterRemoval;
        return isDrain(wait) ? { ...shown, phase } : [];
      }),
      launches: open.flatMap(({ wait, shown }) => {
        const phase = wait.verdict === 'CONTINUE' ? 'completing' : wait.verdict ? 'abandoning' : 'probing';
        return isDrain(wait) ? [] : { ...shown, phase, message: wait.message ?? 'is not running yet' };
      }),
    };
  }

  stop(): void {
    this.#isStopped = true;
    this.#hooks.stop();
    for (const { alarm } of this.#entries.values()) alarm.set(Infinity);
  }

  #inputOf(event: Extract<Event, { type: 'spot' | 'lifecycle' }>): Input {
    const { clock, settings } = this.#ports;
    const { region, at = clock.wall() } = event;
    const isOld = clock.wall() - at >= GROUP_LAG_MS;
    if (event.type === 'spot') return { kind: 'retire', cause: 'spot', at, isOld, sightings: [] };
    const { group, action } = event;
    const sightingOf = (hook: Sighting['hook']): Sighting => {
      return { hook, group, action, token: hook.name === event.hook ? event.token : undefined };
    };
    if (event.direction === 'launch' || action === 'launch') {
      const hooks = hooksOf(settings().launchHooks, region, group).filter(({ name }) => name === event.hook);
      return { kind: 'launch', sightings: hooks.map(sightingOf) };
    }
    // All terminate hooks of a group fire together, and their events come in any order. So an event for any of them
    // tells us that ours has fired too.
    const sightings = hooksOf(settings().hooks, region, group).map(sightingOf);
    return { kind: 'retire', cause: action, at, isOld, sightings };
  }

  /** A read does not say which hook an instance waits for, so each of ours may be the one. A heartbeat finds out. */
  #sightingsOf(scope: Scope, { group }: Member, action: Action): Sighting[] {
    const { hooks, launchHooks } = this.#ports.settings();
    // A source may read the group with other credentials than the drain hook's. The drain must begin all the same.
    const drains = action !== 'launch' ? hooksOf(hooks, scope.region, group) : [];
    const launches = action === 'launch' || action === 'warm-pool' ? hooksOf(launchHooks, scope.region, group) : [];
    const ours = [...drains, ...launches.filter((hook) => scopeKey(hook) === scopeKey(scope))];
    return ours.map((hook) => ({ hook, group, action }));
  }

  #keep(instanceId: string, record: InstanceRecord, wakeAt: number): void {
    const tick = (): void => this.apply(instanceId, { kind: 'tick' });
    const entry = this.#entries.get(instanceId) ?? {
      record,
      alarm: new Alarm(this.#ports.clock, tick),
      unwatch: this.#ports.routing.watch(instanceId, tick),
    };
    entry.record = record;
    entry.alarm.set(wakeAt);
    this.#entries.set(instanceId, entry);
    const [oldest = ''] = this.#entries.keys();
    if (this.#entries.size > MAX_RECORDS) this.#forget(oldest);
  }

  #forget(instanceId: string): void {
    const entry = this.#entries.get(instanceId);
    this.#entries.delete(instanceId);
    entry?.alarm.set(Infinity);
    entry?.unwatch();
  }

  #reportStart(instanceId: string, wait: Wait, before: InstanceRecord): void {
    if (before.waits.some((known) => isSame(known, wait))) return;
    const purpose = isDrain(wait) ? 'for a drain' : 'until it passes its probes';
    this.#ports.history.hook(instanceId, `the hook ${wait.hook.name} holds it ${purpose}`);
    if (!isDrain(wait)) this.#ports.onLaunch(instanceId, wait);
  }

  #reportEnd(instance: string, wait: Wait, after: InstanceRecord): void {
    const { log, observe, history } = this.#ports;
    if (after.waits.some((next) => isSame(wait, next))) return;
    const ended = after.waits.find(({ hook }) => keyOf(hook) === keyOf(wait.hook));
    const outcome: Outcome = ended?.outcome ?? 'gone';
    const fields = { instance, group: wait.group, hook: wait.hook.name, error: this.#hooks.errorOf(instance, wait) };
    const level = outcome === 'CONTINUE' || outcome === 'gone' ? 'info' : 'warn';
    if (isDrain(wait)) {
      const result = DRAIN_RESULTS[outcome];
      observe({ kind: 'drain', result });
      log[level]({ ...fields, result }, 'drain ended');
      history.hook(instance, `its drain for the hook ${fields.hook} ended: ${result}`);
    } else {
      const [result, why] = [LAUNCH_RESULTS[outcome], ended?.message ?? wait.message ?? 'is not running yet'];
      observe({ kind: 'launch', result });
      log[level]({ ...fields, result, why }, 'launch hook ended');
      history.hook(instance, `the hook ${fields.hook} ended: ${result}; it ${why}`);
    }
  }
}

function isLaunching({ waits }: InstanceRecord): boolean {
  return waits.some((wait) => isOpen(wait) && !isDrain(wait));
}

/** The configured hooks that may be this group's. */
function hooksOf<Hook extends HookSettings>(hooks: readonly Hook[], region: string, group: string): Hook[] {
  return hooks.filter((hook) => hook.region === region && inGroups(hook.groups, group));
}
