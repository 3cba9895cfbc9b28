/**
 * Sends the heartbeats and completions that the instance records ask for, and tells them each answer. It decides only
 * when a call goes out, and never how a hook ends.
 */
import { Alarm, backoffMs, type Clock } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { guard, type OnBug } from '../lib/guard.js';
import { type Cloud, failureOf, scopeKey } from '../model/cloud.js';
import { FOLLOW_MS, HEARTBEAT_MS, SLOW_CALL_MS } from '../model/delays.js';
import { type Call, keyOf, type Wait } from '../sync/waits.js';

/**
 * The limit for each kind of call in one scope. More calls would only wait at our rate limiter, which does not put the
 * most overdue one first.
 */
const MAX_IN_FLIGHT = 8;

type Kind = 'heartbeat' | 'completion';

interface Entry {
  readonly instanceId: string;
  readonly alarm: Alarm;
  readonly inFlight: Set<Kind>;
  readonly dueAt: Record<Kind, number>;
  wait: Wait;
  /** How many calls in a row have failed or been refused. */
  failures: number;
  error: string | null;
}

/** Completions and heartbeats have separate queues, so that a completion never waits behind heartbeats. */
interface Queue {
  readonly due: Set<Entry>;
  inFlight: number;
}

interface Ports {
  readonly clock: Clock;
  readonly cloud: Pick<Cloud, 'heartbeat' | 'completeHook'>;
  readonly onBug: OnBug;
  onAnswer(instanceId: string, wait: Wait, call: Call, accepted: boolean): void;
}

export class Hooks {
  readonly #ports: Ports;
  /** The key is the instance id and the hook. */
  readonly #entries = new Map<string, Entry>();
  /** The key is the scope and the kind of call. */
  readonly #queues = new Map<string, Queue>();

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** Why the last call for this wait failed. */
  errorOf(instanceId: string, wait: Wait): string | null {
    return this.#entries.get(idOf(instanceId, wait))?.error ?? null;
  }

  /** Schedules and cancels calls when the hooks that an instance waits for have changed. */
  update(instanceId: string, before: readonly Wait[], after: readonly Wait[]): void {
    const { clock } = this.#ports;
    const calling = after.filter(({ call }) => call);
    for (const wait of before) {
      const goesOn = calling.some(({ hook, since }) => keyOf(hook) === keyOf(wait.hook) && since === wait.since);
      if (!goesOn) this.#delete(idOf(instanceId, wait));
    }
    for (const wait of calling) {
      const entry: Entry = getOrInsert(this.#entries, idOf(instanceId, wait), () => ({
        ...{ instanceId, wait, alarm: new Alarm(clock, () => this.#enqueue(entry)), inFlight: new Set() },
        ...{ dueAt: { heartbeat: clock.now(), completion: clock.now() }, failures: 0, error: null },
      }));
      if (kindOf(wait) !== kindOf(entry.wait)) this.#queue(entry.wait).due.delete(entry);
      entry.wait = wait;
      entry.alarm.set(entry.dueAt[kindOf(wait)]);
    }
  }

  stop(): void {
    for (const id of this.#entries.keys()) this.#delete(id);
  }

  #delete(id: string): void {
    const entry = this.#entries.get(id);
    if (entry === undefined) return;
    this.#entries.delete(id);
    this.#queue(entry.wait).due.delete(entry);
    entry.alarm.set(Infinity);
  }

  #queue(wait: Wait): Queue {
    return getOrInsert(this.#queues, `${scopeKey(wait.hook)}/${kindOf(wait)}`, () => ({ due: new Set(), inFlight: 0 }));
  }

  #enqueue(entry: Entry): void {
    const kind = kindOf(entry.wait);
    if (entry.inFlight.has(kind)) return;
    const queue = this.#queue(entry.wait);
    queue.due.add(entry);
    this.#pump(queue, kind);
  }

  /** The call that has been due for longest goes first. */
  #pump(queue: Queue, kind: Kind): void {
    while (queue.inFlight < MAX_IN_FLIGHT && queue.due.size > 0) {
      const entry = [...queue.due].reduce((a, b) => (b.dueAt[kind] < a.dueAt[kind] ? b : a));
      queue.due.delete(entry);
      queue.inFlight += 1;
      void guard(this.#ports.onBug, () => this.#send(entry, kind)).then(() => {
        queue.inFlight -= 1;
        this.#pump(queue, kind);
      });
    }
  }

  async #send(entry: Entry, kind: Kind): Promise<void> {
    const { clock, cloud, onAnswer } = this.#ports;
    const { instanceId, wait } = entry;
    const { hook, group, call = 'heartbeat' } = wait;
    const scope = { region: hook.region, credentials: hook.credentials };
    const action = { group, hook: hook.name, instanceId };
    entry.inFlight.add(kind);
    const sent = call === 'heartbeat' ? cloud.heartbeat(scope, action) : cloud.completeHook(scope, action, call);
    const answer = await sent.catch(failureOf);
    entry.inFlight.delete(kind);
    if (this.#entries.get(idOf(instanceId, wait)) !== entry) return;
    entry.error = typeof answer === 'boolean' ? null : answer.message;
    entry.failures = answer === true ? 0 : entry.failures + 1;
    const retryMs = backoffMs(clock, entry.failures, SLOW_CALL_MS, answer === false ? HEARTBEAT_MS : FOLLOW_MS);
    entry.dueAt[kind] = clock.now() + (answer === true ? HEARTBEAT_MS : retryMs);
    entry.alarm.set(entry.dueAt[kindOf(entry.wait)]);
    if (typeof answer === 'boolean') onAnswer(instanceId, wait, call, answer);
  }
}

function idOf(instanceId: string, { hook }: Wait): string {
  return `${instanceId}/${keyOf(hook)}`;
}

function kindOf({ call }: Wait): Kind {
  return call === 'heartbeat' ? 'heartbeat' : 'completion';
}
