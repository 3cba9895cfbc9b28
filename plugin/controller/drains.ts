/**
 * Holds a terminating instance until it has drained: remove its node from every upstream, confirm that by read-back,
 * wait the drain time, and complete the hook. Only hooks that the configuration names are ever touched. Nothing is
 * stored: after a restart, Auto Scaling still shows the instance as waiting, and the drain starts over.
 */
import { LRUCache } from 'lru-cache';
import { backoffMs, type Clock, sleep } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import { type Cloud, failureOf, type HookAction, type Member, type Scope, scopeKey } from '../model/cloud.js';
import type { Observer } from '../model/events.js';
import type { Retirement } from '../model/evidence.js';
import type { DrainHookSettings } from '../model/settings.js';
import type { DrainStatus } from '../model/status.js';

const POLL_MS = 250;
/** A hook's timeout is 30 s at least. */
const HEARTBEAT_MS = 12_000;
/** After this long beyond the drain time, heartbeats stop, and the hook's own timeout decides. */
const PATIENCE_MS = 15 * 60_000;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly cloud: Cloud;
  hooks(): readonly DrainHookSettings[];
  retire(instanceId: string, retirement: Retirement): void;
  mayRouteTo(instanceId: string): boolean;
}

interface Drain {
  readonly scope: Scope;
  readonly action: HookAction;
  readonly cause: Retirement['cause'];
  readonly since: number;
  /** Since when no upstream has had it. */
  removedAt?: number;
  phase: DrainStatus['phase'];
  error: string | null;
}

type Result = 'completed' | 'gone' | 'abandoned';

export class Drains {
  readonly #ports: Ports;
  readonly #active = new Map<string, Drain>();
  /** Auto Scaling can go on showing an instance as waiting, for someone else's hook. */
  readonly #ended = new LRUCache<string, true>({ max: 10_000 });
  readonly #stopping = new AbortController();

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** From an event. */
  onAction(region: string, action: HookAction, cause: Retirement['cause']): void {
    for (const hook of this.#hooksFor(action.group)) {
      if (hook.region === region && hook.name === action.hook) this.#begin(hook, action, cause);
    }
  }

  /** From polling, which does not tell which hook an instance waits for. A heartbeat finds that out. */
  onMembers(scope: Scope, members: readonly Member[]): void {
    for (const { instanceId, group, lifecycle } of members) {
      if (lifecycle !== 'Terminating:Wait') continue;
      for (const hook of this.#hooksFor(group).filter((each) => scopeKey(each) === scopeKey(scope))) {
        const action = { group, hook: hook.name, instanceId };
        this.#ports.retire(instanceId, { cause: 'terminate', announcedAt: this.#ports.clock.now() });
        if (!this.#ended.has(keyOf(hook, action))) this.#begin(hook, action, 'terminate');
      }
    }
  }

  /** A read shows these nodes. If a late write has brought one back, however briefly, its drain time starts again. */
  onRouted(nodes: readonly { readonly instanceId: string | undefined }[]): void {
    for (const drain of this.#active.values()) {
      if (nodes.some(({ instanceId }) => instanceId === drain.action.instanceId)) drain.removedAt = undefined;
    }
  }

  status(): DrainStatus[] {
    return [...this.#active.values()].map(({ action: { instanceId, group, hook }, phase, since, error }) => ({
      instance_id: instanceId,
      group,
      hook,
      phase,
      since: new Date(since).toISOString(),
      error,
    }));
  }

  stop(): void {
    this.#stopping.abort();
  }

  #hooksFor(group: string): DrainHookSettings[] {
    return this.#ports.hooks().filter(({ groups }) => groups.length === 0 || groups.includes(group));
  }

  /** As the configuration has it now. */
  #hookOf({ scope, action }: Drain): DrainHookSettings | undefined {
    return this.#hooksFor(action.group).find((hook) => hook.name === action.hook && scopeKey(hook) === scopeKey(scope));
  }

  #begin({ region, credentials }: Scope, action: HookAction, cause: Retirement['cause']): void {
    const { clock, log, observe } = this.#ports;
    const scope = { region, credentials };
    const key = keyOf(scope, action);
    if (this.#active.has(key)) return;
    const drain: Drain = { scope, action, cause, since: clock.now(), phase: 'removing', error: null };
    this.#active.set(key, drain);
    void this.#run(drain).then((result) => {
      this.#active.delete(key);
      if (this.#stopping.signal.aborted) return;
      this.#ended.set(key, true);
      observe({ kind: 'drain', result });
      const { instanceId: instance, group, hook } = action;
      log[result === 'abandoned' ? 'warn' : 'info'](
        { instance, group, hook, result, error: drain.error },
        'drain ended',
      );
    });
  }

  async #run(drain: Drain): Promise<Result> {
    const { clock, cloud, mayRouteTo, retire } = this.#ports;
    const { signal } = this.#stopping;
    const { scope, action, cause, since } = drain;
    let heartbeatAt = since;
    let failures = 0;
    for (let hook = this.#hookOf(drain); hook && !signal.aborted; hook = this.#hookOf(drain)) {
      const now = clock.now();
      if (now > since + hook.drainMs + PATIENCE_MS) break;
      const removedAt = mayRouteTo(action.instanceId) ? undefined : (drain.removedAt ?? now);
      drain.removedAt = removedAt;
      drain.phase = removedAt === undefined ? 'removing' : now < removedAt + hook.drainMs ? 'draining' : 'completing';
      try {
        if (drain.phase === 'completing')
          return (await cloud.completeHook(scope, action, 'CONTINUE')) ? 'completed' : 'gone';
        if (now >= heartbeatAt) {
          if (!(await cloud.heartbeat(scope, action))) return 'gone';
          heartbeatAt = now + HEARTBEAT_MS;
          // A move to a warm pool keeps an instance out only for some minutes, and a drain can be longer.
          retire(action.instanceId, { cause, announcedAt: now });
          drain.error = null;
          failures = 0;
        }
        await sleep(clock, POLL_MS, signal);
      } catch (error) {
        drain.error = failureOf(error).message;
        await sleep(clock, backoffMs(clock, ++failures, 500, 5000), signal);
      }
    }
    return 'abandoned';
  }
}

function keyOf(scope: Scope, { group, hook, instanceId }: HookAction): string {
  return JSON.stringify([scopeKey(scope), group, hook, instanceId]);
}
