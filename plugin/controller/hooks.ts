/**
 * Holds instances at their lifecycle hooks, with heartbeats, until a task says how each hook ends. Only hooks that the
 * configuration names are ever touched. Nothing is stored: after a restart, Auto Scaling still shows the instance as
 * waiting, and its task starts over.
 */
import { LRUCache } from 'lru-cache';
import { Alarm, backoffMs, type Clock } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { guard, type OnBug } from '../lib/guard.js';
import { type Cloud, failureOf, type HookAction, type Member, type Scope, scopeKey } from '../model/cloud.js';
import { inGroups } from '../model/selector.js';
import type { HookSettings } from '../model/settings.js';
import { timestampOf } from '../model/status.js';
import { LAG_MS } from '../sync/retirements.js';

/** A hook's timeout is 30 s at least. */
const HEARTBEAT_MS = 12_000;
/** Of each kind in one scope. More would only queue at our rate limit, where the longest wait no longer goes first. */
const MAX_IN_FLIGHT = 8;
/** AWS can say "no active action" of an instance that waits. That is final once nothing has shown it waiting for this long. */
const UNSEEN_MS = 30_000;
/** After this many answers that the hook does not wait, it may be someone else's, who will not wait for us. */
export const MAX_MISSES = 3;

type Call = 'heartbeat' | 'complete';
type Result = 'CONTINUE' | 'ABANDON';
/** `left`: heartbeats stop, and the hook's own timeout decides. `gone`: it does not wait for this hook. */
export type Outcome = Result | 'left' | 'gone';

export interface Task {
  /** How the hook ends, or when to ask again at the latest. */
  step(): Result | 'left' | number;
  /** After each answer to a call. `misses` is how often in a row AWS has said that the hook does not wait. */
  answered?(misses: number): void;
  ended(outcome: Outcome, error: string | null): void;
}

export interface Held {
  readonly scope: Scope;
  readonly action: HookAction;
  readonly since: number;
  /** Asks the task for its step again. */
  wake(): void;
  status(): { instance_id: string; group: string; hook: string; since: string; error: string | null };
}

interface Entry {
  readonly key: string;
  readonly held: Held;
  readonly task: Task;
  /** Tells `begin` that this hook has only just begun to wait. */
  readonly renew: () => void;
  readonly alarm: Alarm;
  readonly inFlight: Set<Call>;
  /** Of the last call that AWS took. */
  contactAt: number | undefined;
  /** When Auto Scaling last showed it waiting. */
  seenAt: number;
  retryAt: Record<Call, number>;
  misses: number;
  failures: number;
  error: string | null;
}

interface Ports {
  readonly clock: Clock;
  readonly cloud: Pick<Cloud, 'heartbeat' | 'completeHook'>;
  readonly onBug: OnBug;
  recheckLifecycle(region: string, instanceId: string): void;
}

/** The configured hooks that may be this group's. */
export function hooksOf<Hook extends HookSettings>(
  hooks: readonly Hook[],
  scope: Partial<Scope>,
  group: string,
): Hook[] {
  const inScope = (hook: Hook): boolean =>
    hook.region === scope.region && (!('credentials' in scope) || hook.credentials === scope.credentials);
  return hooks.filter((hook) => inScope(hook) && inGroups(hook.groups, group));
}

export class Hooks {
  readonly #ports: Ports;
  /** By instance id, then by scope and hook. */
  readonly #entries = new Map<string, Map<string, Entry>>();
  /** By instance id and hook, until when a read that shows it waiting may be lag, or be of someone else's hook. */
  readonly #ended = new LRUCache<string, ReadonlyMap<string, number>>({ max: 10_000 });
  /** By scope and kind of call. */
  readonly #queues = new Map<string, { readonly due: Set<Entry>; inFlight: number }>();
  #stopped = false;

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /**
   * Changes nothing for a hook that is already held. `isNews`: this wait has only just begun, as an event shows. Polling
   * mostly cannot tell that from one that has ended, so those are remembered.
   */
  begin(
    hook: HookSettings,
    { group, instanceId }: Omit<HookAction, 'hook'>,
    isNews: boolean,
    taskOf: (held: Held) => Task,
  ): void {
    const { clock } = this.#ports;
    const scope = { region: hook.region, credentials: hook.credentials };
    const key = `${scopeKey(scope)}/${hook.name}`;
    // A hook that AWS has denied was someone else's. Now ours does wait, and its task must not have given up.
    const denied = this.#entries.get(instanceId)?.get(key);
    if (isNews && denied && denied.misses > 0) this.#end(denied, 'gone');
    const isKnown =
      this.#entries.get(instanceId)?.has(key) ||
      (!isNews && clock.now() < (this.#ended.get(instanceId)?.get(key) ?? 0));
    if (isKnown || this.#stopped) return;
    const [now, since] = [clock.now(), timestampOf(clock.wall())];
    const alarm = new Alarm(clock, () => this.#review(entry));
    const held: Held = {
      scope,
      action: { group, hook: hook.name, instanceId },
      since: now,
      wake: () => this.#isLive(held, key) && alarm.advance(clock.now()),
      status: () => ({ instance_id: instanceId, group, hook: hook.name, since, error: entry.error }),
    };
    const entry: Entry = {
      ...{ key, held, alarm, task: taskOf(held), inFlight: new Set(), retryAt: { heartbeat: now, complete: now } },
      ...{ contactAt: undefined, seenAt: now, misses: 0, failures: 0, error: null },
      renew: () => this.begin(hook, held.action, true, taskOf),
    };
    getOrInsert(this.#entries, instanceId, () => new Map()).set(key, entry);
    held.wake();
  }

  onMembers(members: readonly Member[], startedAt: number): void {
    if (this.#entries.size + this.#ended.size === 0) return;
    for (const { instanceId, lifecycle } of members) {
      if (lifecycle === 'InService') this.#ended.delete(instanceId);
      for (const entry of this.#entries.get(instanceId)?.values() ?? []) {
        if (lifecycle.endsWith(':Wait')) entry.seenAt = Math.max(entry.seenAt, startedAt);
        // It has moved on, so the next time that it waits is a new one.
        else if (entry.misses > 0 && startedAt >= entry.held.since + LAG_MS) this.#end(entry, 'gone');
      }
    }
  }

  /** For when the configuration has changed. */
  wakeAll(): void {
    for (const entries of this.#entries.values()) for (const { held } of entries.values()) held.wake();
  }

  stop(): void {
    this.#stopped = true;
    for (const entries of this.#entries.values()) for (const { alarm } of entries.values()) alarm.set(Infinity);
    this.#entries.clear();
    this.#queues.clear();
  }

  #isLive(held: Held, key: string): boolean {
    return this.#entries.get(held.action.instanceId)?.get(key)?.held === held;
  }

  #queue({ held }: Entry, call: Call): { readonly due: Set<Entry>; inFlight: number } {
    return getOrInsert(this.#queues, `${scopeKey(held.scope)}/${call}`, () => ({ due: new Set(), inFlight: 0 }));
  }

  #review(entry: Entry): void {
    if (!this.#isLive(entry.held, entry.key)) return;
    // Should the task throw, it is asked again.
    entry.alarm.set(this.#ports.clock.now() + HEARTBEAT_MS);
    const step = entry.task.step();
    if (step === 'left') {
      this.#end(entry, step);
      return;
    }
    // A hook that AWS has denied is completed only once a heartbeat has shown that it waits.
    const completes = typeof step !== 'number' && entry.misses === 0;
    const [call, other] = completes ? (['complete', 'heartbeat'] as const) : (['heartbeat', 'complete'] as const);
    const isDue = this.#ports.clock.now() >= entry.retryAt[call];
    entry.alarm.set(Math.min(typeof step === 'number' ? step : Infinity, isDue ? Infinity : entry.retryAt[call]));
    this.#queue(entry, other).due.delete(entry);
    if (isDue && !entry.inFlight.has(call)) this.#queue(entry, call).due.add(entry);
    this.#pump(entry, call);
  }

  /** The longest wait goes first. Completions have slots of their own, so they wait for no heartbeat. */
  #pump(any: Entry, call: Call): void {
    const queue = this.#queue(any, call);
    const waitsSince = ({ contactAt, held, misses, retryAt }: Entry): number =>
      misses > 0 ? retryAt[call] : (contactAt ?? held.since);
    while (queue.inFlight < MAX_IN_FLIGHT && queue.due.size > 0) {
      const entry = [...queue.due].reduce((a, b) => (waitsSince(b) < waitsSince(a) ? b : a));
      queue.due.delete(entry);
      queue.inFlight += 1;
      entry.inFlight.add(call);
      void guard(this.#ports.onBug, () => this.#call(entry, call)).then(() => {
        queue.inFlight -= 1;
        entry.inFlight.delete(call);
        entry.held.wake();
        if (!this.#stopped) this.#pump(entry, call);
      });
    }
  }

  async #call(entry: Entry, call: Call): Promise<void> {
    const { clock, cloud, recheckLifecycle } = this.#ports;
    const { scope, action } = entry.held;
    // It has waited for a slot, and its node may have come back since.
    const step = call === 'complete' ? entry.task.step() : undefined;
    if (typeof step === 'number' || step === 'left') return;
    const answer = await (step ? cloud.completeHook(scope, action, step) : cloud.heartbeat(scope, action)).catch(
      failureOf,
    );
    if (!this.#isLive(entry.held, entry.key)) return;
    const now = clock.now();
    if (typeof answer !== 'boolean') {
      entry.error = answer.message;
      entry.retryAt[call] = now + backoffMs(clock, ++entry.failures, 500, 5000);
      return;
    }
    if (answer && !step && entry.misses > MAX_MISSES) return entry.renew();
    Object.assign(entry, { error: null, failures: 0, misses: answer ? 0 : entry.misses + 1 });
    if (answer && step) return this.#end(entry, step);
    if (answer) {
      entry.contactAt = now;
      entry.retryAt.heartbeat = now + HEARTBEAT_MS;
    } else if (entry.contactAt !== undefined || now > entry.seenAt + UNSEEN_MS) {
      // A heartbeat may have crossed our own completion.
      if (step || !entry.inFlight.has('complete')) return this.#end(entry, 'gone');
    } else {
      entry.retryAt.heartbeat = now + backoffMs(clock, entry.misses, 1000, HEARTBEAT_MS);
      recheckLifecycle(scope.region, action.instanceId);
    }
    entry.task.answered?.(entry.misses);
  }

  #end(entry: Entry, outcome: Outcome): void {
    const { instanceId } = entry.held.action;
    const entries = this.#entries.get(instanceId);
    if (entries?.delete(entry.key) && entries.size === 0) this.#entries.delete(instanceId);
    entry.alarm.set(Infinity);
    for (const call of ['heartbeat', 'complete'] as const) this.#queue(entry, call).due.delete(entry);
    // A hook that never answered may yet be found waiting.
    if (outcome !== 'gone' || entry.contactAt !== undefined) {
      // It can come back and wait again between two reads. A hook that was left still waits, and stays left.
      const until = outcome === 'left' ? Infinity : this.#ports.clock.now() + 2 * UNSEEN_MS;
      this.#ended.set(instanceId, new Map(this.#ended.get(instanceId)).set(entry.key, until));
    }
    entry.task.ended(outcome, entry.error);
  }
}
