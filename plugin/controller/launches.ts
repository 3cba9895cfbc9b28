/**
 * What a launch hook waits for: that the instance passes the probes of every declaration that selects it. One that
 * does not by the timeout is abandoned, so that an instance refresh stops at a bad image.
 */
import type { Clock } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import { type HookAction, type Instance, type Member, type Scope, scopeKey } from '../model/cloud.js';
import type { Observer } from '../model/events.js';
import { liftTagFilters } from '../model/filters.js';
import { meetsAll } from '../model/selector.js';
import type { LaunchHookSettings } from '../model/settings.js';
import type { LaunchStatus } from '../model/status.js';
import type { Launch } from '../planning/launch.js';
import type { View } from '../sync/view.js';
import type { History } from './history.js';
import { type Held, type Hooks, hooksOf, type Task } from './hooks.js';

const CHECK_MS = 500;
const LOOK_AGAIN_MS = 5000;
/** A scan from longer before a launch may lack the edit that the instance was launched for. */
const SCAN_AGE_MS = 15_000;
/** For this long a lookup under raw filters may miss an instance that they select. */
const LAG_MS = 10_000;
const RESULTS = { CONTINUE: 'continued', ABANDON: 'abandoned', left: 'left', gone: 'gone' } as const;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly history: History;
  readonly hooks: Hooks;
  settings(): readonly LaunchHookSettings[];
  /** `undefined` until the declarations are known. */
  views(): readonly View[] | undefined;
  areDeclarationsCurrentAt(at: number): boolean;
  /** Gives the instance once it runs and the listings have taken it in. */
  lookAt(scope: Scope, instanceId: string): Promise<Instance | undefined>;
  /** It has begun or ceased to be held. */
  onChange(scope: Scope, instanceId: string): void;
}

interface Pending {
  readonly held: Held;
  since: number;
  toWarmPool: boolean;
  phase: LaunchStatus['phase'];
  message: string;
}

export class Launches {
  readonly #ports: Ports;
  readonly #pending = new Set<Pending>();
  #instances: ReadonlySet<string> | undefined;

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  get instances(): ReadonlySet<string> {
    this.#instances ??= new Set([...this.#pending].map(({ held }) => held.action.instanceId));
    return this.#instances;
  }

  onAction(region: string, action: HookAction, toWarmPool: boolean): void {
    for (const hook of hooksOf(this.#ports.settings(), { region }, action.group)) {
      if (hook.name === action.hook) this.#begin(hook, action, 'event', toWarmPool);
    }
  }

  onMembers(scope: Scope, members: readonly Member[]): void {
    for (const member of members) {
      if (!member.lifecycle.endsWith('Pending:Wait')) continue;
      for (const hook of hooksOf(this.#ports.settings(), scope, member.group)) {
        this.#begin(hook, member, 'poll', member.lifecycle.startsWith('Warmed'));
      }
    }
  }

  status(): LaunchStatus[] {
    return [...this.#pending].map(({ held, phase, message }) => ({ ...held.status(), phase, message }));
  }

  #begin(hook: LaunchHookSettings, action: Omit<HookAction, 'hook'>, by: 'event' | 'poll', toWarmPool: boolean): void {
    // It has been through the warm pool since we last heard, and waits for the same hook on its way out.
    for (const pending of !toWarmPool && this.instances.has(action.instanceId) ? this.#pending : []) {
      if (!pending.toWarmPool || pending.held.action.instanceId !== action.instanceId) continue;
      Object.assign(pending, { toWarmPool, since: this.#ports.clock.now() });
    }
    this.#ports.hooks.begin(hook, action, by === 'event', (held) => this.#task(held, toWarmPool));
  }

  #task(held: Held, toWarmPool: boolean): Task {
    const { clock, log, observe, history, settings, views, lookAt, onChange } = this.#ports;
    const { scope, action, since } = held;
    const { instanceId, group } = action;
    const pending: Pending = { held, since, toWarmPool, phase: 'probing', message: 'is not running yet' };
    const changed = (): void => {
      this.#instances = undefined;
      onChange(scope, instanceId);
    };
    this.#pending.add(pending);
    changed();
    history.hook(instanceId, `the hook ${action.hook} holds it until it passes its probes`);
    let instance: Instance | undefined;
    let [lookedAt, looksAt] = [since, since];

    const judge = (): Launch[] => {
      const launches = instance && launchesOf(instance, scope, views(), lookedAt < since + LAG_MS);
      if (!launches?.every(({ outcome }) => outcome !== 'unknown') && clock.now() >= looksAt) {
        looksAt = Infinity;
        clock.after(0, async () => {
          instance = (await lookAt(scope, instanceId)) ?? instance;
          [lookedAt, looksAt] = [clock.now(), clock.now() + LOOK_AGAIN_MS];
          held.wake();
        });
      }
      return launches ?? [{ outcome: 'unknown', message: pending.message }];
    };
    return {
      step: () => {
        const hook = hooksOf(settings(), scope, group).find(({ name }) => name === action.hook);
        if (hook === undefined) return 'left';
        const open = judge().filter(({ outcome }) => outcome !== 'passed');
        const has = (wanted: Launch['outcome']): boolean => open.some(({ outcome }) => outcome === wanted);
        const lateAt = pending.since + hook.timeoutMs;
        const isLate = clock.now() >= lateAt;
        if (!isLate && !this.#ports.areDeclarationsCurrentAt(pending.since - SCAN_AGE_MS)) {
          open.push({ outcome: 'unknown', message: 'waits for a scan of the declarations' });
        }
        // Many applications do not start on their way into a warm pool. The hook comes again on the way out.
        const continues = open.length === 0 || (isLate && pending.toWarmPool);
        pending.phase = continues ? 'completing' : isLate ? 'abandoning' : 'probing';
        pending.message = open[0]?.message ?? 'has passed its probes';
        if (has('cut-off')) pending.message += '; so do the nodes that serve, so we may be the ones cut off';
        if (continues) return 'CONTINUE';
        if (!isLate) return Math.min(clock.now() + CHECK_MS, lateAt);
        return has('failed') && !has('cut-off') ? 'ABANDON' : 'left';
      },
      ended: (outcome, error) => {
        this.#pending.delete(pending);
        changed();
        const [result, why] = [RESULTS[outcome], pending.message];
        observe({ kind: 'launch', result });
        const level = result === 'continued' || result === 'gone' ? 'info' : 'warn';
        log[level]({ instance: instanceId, group, hook: action.hook, result, why, error }, 'launch hook ended');
        history.hook(instanceId, `the hook ${action.hook} ended: ${result}; it ${why}`);
      },
    };
  }
}

/** What each declaration that selects the instance says, or may. */
function launchesOf(
  instance: Instance,
  scope: Scope,
  views: readonly View[] | undefined,
  mayLag: boolean,
): Launch[] | undefined {
  return views?.flatMap(({ name, choice, plan, isDirty }): Launch[] => {
    const launch = plan?.launches.get(instance.id);
    if (launch) return [{ ...launch, message: `${launch.message}, for ${name}` }];
    const maySelect = choice.declaration?.sources.some((source, index) => {
      if (source.region !== scope.region || !meetsAll(instance.tags, source.tags)) return false;
      const { tags, filters } = liftTagFilters(source);
      const { listing, account } = plan?.resolutions[index]?.state ?? {};
      const isOurs = scopeKey(source) === scopeKey(scope) || (account !== undefined && account === instance.account);
      if (!meetsAll(instance.tags, tags) || (!isOurs && account !== undefined)) return false;
      // Only AWS can judge raw filters, and only a listing tells the account of other credentials.
      return (isOurs && (filters.length === 0 || mayLag)) || isDirty || listing === undefined;
    });
    const isProbed = choice.declaration?.probe !== undefined && plan?.reason !== 'NotOwned';
    return maySelect && isProbed ? [{ outcome: 'unknown', message: `is not listed for ${name} yet` }] : [];
  });
}
