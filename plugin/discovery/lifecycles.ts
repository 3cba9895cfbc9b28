/**
 * The Auto Scaling states of one scope's instances: all groups once per refresh, however many upstreams ask, and
 * more often the few instances that wait to be in service. A failure leaves the last known states in place (G5).
 */
import { backoffMs, type Clock } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import { Loop } from '../lib/loop.js';
import { type Cloud, type Failure, failureOf, type Member, type Scope } from '../model/cloud.js';

const FOLLOW_MS = 5000;
/** Beyond this many ids, a read of all groups takes fewer calls. */
const MAX_FOLLOWED = 100;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly cloud: Cloud;
  refreshIntervalMs(): number;
  onChange(user: string): void;
  onMembers(scope: Scope, members: readonly Member[], startedAt: number): void;
}

export class Lifecycles {
  readonly scope: Scope;
  states = new Map<string, string>();
  complete = false;
  failure: Failure | undefined;
  /** Each user, with the instances that it waits for. */
  readonly users = new Map<string, ReadonlySet<string>>();
  readonly #ports: Ports;
  readonly #loop: Loop;
  readonly #urgent = new Set<string>();
  #dueAt = -Infinity;
  #failures = 0;

  constructor({ region, credentials }: Scope, ports: Ports) {
    this.scope = { region, credentials };
    this.#ports = ports;
    this.#loop = new Loop(ports.clock, () => this.#run());
    this.#loop.request();
  }

  follow(user: string, instanceIds: ReadonlySet<string>): void {
    const before = this.users.get(user);
    this.users.set(user, instanceIds);
    for (const id of instanceIds) if (!before?.has(id) && !this.states.has(id)) this.recheck(id);
    if (instanceIds.size > 0) this.#loop.request(this.#ports.clock.now() + FOLLOW_MS);
  }

  recheck(instanceId: string): void {
    this.#urgent.add(instanceId);
    this.#loop.request();
  }

  refresh(): Promise<void> {
    this.#dueAt = -Infinity;
    return this.#loop.runAgain();
  }

  stop(): void {
    this.users.clear();
    this.#loop.stop();
  }

  async #run(): Promise<number> {
    const { clock } = this.#ports;
    const followed = (): string[] => [...this.users.values()].flatMap((ids) => [...ids]);
    const ids = new Set([...this.#urgent, ...followed()]);
    const wasComplete = this.complete;
    this.#urgent.clear();
    if (clock.now() >= this.#dueAt || (ids.size > MAX_FOLLOWED && !this.failure)) await this.#readAll();
    else if (ids.size > 0 && !this.failure) await this.#readSome([...ids]);
    // The first read of all groups has just answered those who asked while it ran.
    if (this.complete && !wasComplete) for (const id of this.states.keys()) this.#urgent.delete(id);
    return Math.min(this.#dueAt, followed().length > 0 ? clock.now() + FOLLOW_MS : Infinity);
  }

  async #readAll(): Promise<void> {
    const { clock, log, cloud } = this.#ports;
    const intervalMs = this.#ports.refreshIntervalMs();
    const before = this.failure;
    const startedAt = clock.now();
    this.#dueAt = clock.now() + intervalMs;
    try {
      const members = await cloud.describeMembers(this.scope);
      const news = !this.complete || before !== undefined || members.length !== this.states.size;
      this.complete = true;
      this.failure = undefined;
      this.#failures = 0;
      this.#take(members, startedAt, new Map(), news);
    } catch (error) {
      this.failure = failureOf(error);
      this.#failures += 1;
      this.#dueAt = clock.now() + backoffMs(clock, this.#failures, 2000, intervalMs);
      if (before?.reason === this.failure.reason) return;
      log.warn({ ...this.scope, ...this.failure }, 'cannot read Auto Scaling groups; nodes stay as they are');
      for (const user of this.users.keys()) this.#ports.onChange(user);
    }
  }

  async #readSome(ids: readonly string[]): Promise<void> {
    const startedAt = this.#ports.clock.now();
    // This only hastens what the next read of all groups would find, so its failure is not the scope's.
    const members = await this.#ports.cloud.describeMembers(this.scope, { instanceIds: ids }).catch(() => []);
    this.#take(members, startedAt, new Map(this.states), false);
  }

  #take(members: readonly Member[], startedAt: number, into: Map<string, string>, news: boolean): void {
    const changed = news || members.some(({ instanceId, lifecycle }) => this.states.get(instanceId) !== lifecycle);
    for (const { instanceId, lifecycle } of members) into.set(instanceId, lifecycle);
    this.states = into;
    if (changed) for (const user of this.users.keys()) this.#ports.onChange(user);
    this.#ports.onMembers(this.scope, members, startedAt);
  }
}
