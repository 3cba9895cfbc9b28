/**
 * Takes events from the queue. Most only prompt a lookup of the instance that they name, so a repeated or reordered
 * one does no harm. Spot warnings and lifecycle actions also go to the instance's record, since EC2 does not show them.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Discovery } from '../discovery/discovery.js';
import { backoffMs, type Cancel, type Clock, sleep } from '../lib/clock.js';
import { guard, type OnBug } from '../lib/guard.js';
import type { Log } from '../lib/log.js';
import { type Cloud, failureOf, type Message, type Queue } from '../model/cloud.js';
import { GATHER_MS, LEAVING_MS, SELDOM_MS, TICK_MS } from '../model/delays.js';
import type { Observer } from '../model/events.js';
import { type ControllerStatus, timestampOf } from '../model/status.js';
import type { Routing } from '../sync/routing.js';
import { type Event, parseEvent } from './messages.js';
import type { Records } from './records.js';

const MAX_UNKNOWN_LOGGED = 5;

type Known = Extract<Event, { readonly instanceId: string }>;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly cloud: Cloud;
  readonly discovery: Discovery;
  readonly records: Records;
  readonly routing: Routing;
  readonly onBug: OnBug;
  refreshIntervalMs(): number;
}

export class Consumer {
  readonly #ports: Ports;
  #queue: Queue | undefined;
  #stopping = new AbortController();
  #polledAt: number | undefined;
  /**
   * The messages that we delete only after their node is gone, so that a crash before then loses nothing. The key is
   * the body.
   */
  readonly #removals = new Map<string, Cancel>();
  /** The receipts of the messages that the next batch will delete. */
  #removed: string[] = [];
  #unknown = { since: -Infinity, logged: new Set<string>(), skipped: 0 };
  /** The error of the last call of each kind, if it failed. */
  #errors: { receive?: string; acknowledge?: string } = {};

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** Starts polling this queue, and stops polling any other. It does nothing if the queue is already in use. */
  consume(queue: Queue | undefined): void {
    if (isDeepStrictEqual(queue, this.#queue)) return;
    this.#stopping.abort();
    for (const body of this.#removals.keys()) this.#forget(body);
    this.#stopping = new AbortController();
    this.#queue = queue;
    this.#removed = [];
    this.#errors = {};
    if (queue) void this.#poll(queue, this.#stopping.signal);
  }

  stop(): void {
    this.consume(undefined);
  }

  status(): NonNullable<ControllerStatus['queue']> {
    const error = this.#errors.receive ?? this.#errors.acknowledge ?? null;
    return { healthy: this.#queue !== undefined && error === null, polled_at: timestampOf(this.#polledAt), error };
  }

  async #poll(queue: Queue, signal: AbortSignal): Promise<void> {
    const { clock, cloud } = this.#ports;
    for (let failures = 0; !signal.aborted; ) {
      const startedAt = clock.now();
      try {
        const messages = await cloud.receive(queue, signal);
        if (signal.aborted) return;
        failures = 0;
        this.#polledAt = clock.wall();
        this.#note('receive', undefined);
        this.#take(queue, messages, signal);
        // If the queue answers a long poll at once, this keeps us from polling it in a tight loop.
        if (messages.length === 0) await sleep(clock, startedAt + TICK_MS / 2 - clock.now(), signal);
      } catch (error) {
        if (signal.aborted) return;
        this.#note('receive', failureOf(error).message);
        await sleep(clock, backoffMs(clock, ++failures, GATHER_MS, this.#ports.refreshIntervalMs()), signal);
      }
    }
  }

  #take(queue: Queue, messages: readonly Message[], signal: AbortSignal): void {
    const { clock, log, observe, onBug, records, discovery } = this.#ports;
    const done: string[] = [];
    for (const { body, receipt } of messages) {
      const event = parseEvent(body, queue.region);
      observe({ kind: 'event', type: event.type });
      if (!('instanceId' in event)) {
        if ('why' in event) this.#noteUnknown(event);
        else void guard(onBug, () => discovery.lookAtGroup(event.region, event.group));
        done.push(receipt);
        continue;
      }
      log.debug({ type: event.type, instance: event.instanceId }, 'event');
      void guard(onBug, () => {
        this.#forget(body);
        const isExit = this.#act(event);
        const isRecent = clock.wall() < (event.at ?? -Infinity) + LEAVING_MS;
        const waitsForRemoval = isExit && isRecent && records.get(event.instanceId).retirement;
        if (waitsForRemoval) this.#acknowledgeRemoval(queue, { body, receipt }, event.instanceId, signal);
        else done.push(receipt);
      });
    }
    if (done.length > 0) void this.#acknowledge(queue, done, signal);
  }

  /** Acts on an event, and tells whether it says that AWS is about to terminate or stop the instance. */
  #act(event: Known): boolean {
    const { discovery, records } = this.#ports;
    const { instanceId, region } = event;
    if (event.type === 'spot' || event.type === 'lifecycle') records.onEvent(event);
    // A message that has waited in the queue may be out of date, so AWS is asked before a node is removed.
    const { isDoubted } = records.get(instanceId).retirement ?? {};
    if (event.type === 'spot') {
      const tell = (launchedAt?: number): void => records.apply(instanceId, { kind: 'started', launchedAt });
      if (isDoubted) void discovery.lookAt(region, instanceId, () => true).then((found) => tell(found?.launchedAt));
      return true;
    }
    if (event.type === 'lifecycle') {
      if (isDoubted || event.direction === 'launch') discovery.recheckLifecycle(region, instanceId);
      if (event.direction === 'terminate') return true;
    }
    void discovery.lookAt(region, instanceId, ({ state, tags }) => {
      if (event.type === 'tags') return [...event.changes].every(([key, value]) => tags.get(key) === value);
      const expected = event.type === 'state' ? event.state : 'running';
      if (expected === 'running') return state === 'terminated' || (state === 'running' && tags.size > 0);
      return expected === 'pending' || state !== 'running';
    });
    return false;
  }

  #acknowledgeRemoval(queue: Queue, { body, receipt }: Message, instanceId: string, signal: AbortSignal): void {
    const { routing } = this.#ports;
    const check = (): void => {
      if (routing.mayRouteTo(instanceId)) return;
      this.#forget(body);
      this.#acknowledgeSoon(queue, receipt, signal);
    };
    this.#removals.set(body, routing.watch(instanceId, check));
    check();
  }

  /** A message that is delivered again has a new receipt, and only that one deletes it. */
  #forget(body: string): void {
    this.#removals.get(body)?.();
    this.#removals.delete(body);
  }

  #acknowledgeSoon(queue: Queue, receipt: string, signal: AbortSignal): void {
    const batch = this.#removed;
    if (signal.aborted || batch.push(receipt) > 1) return;
    void sleep(this.#ports.clock, TICK_MS, signal).then(() => this.#acknowledge(queue, batch.splice(0), signal));
  }

  /** Logs the first unknown message of each kind. Later ones are only counted, and logged again every few minutes. */
  #noteUnknown({ type, why }: { readonly type: string; readonly why: string }): void {
    const now = this.#ports.clock.now();
    if (now >= this.#unknown.since + SELDOM_MS) this.#unknown = { ...this.#unknown, since: now, logged: new Set() };
    const { logged, skipped } = this.#unknown;
    const isLogged = logged.has(why) || logged.size >= MAX_UNKNOWN_LOGGED;
    this.#unknown.skipped = isLogged ? skipped + 1 : 0;
    if (isLogged) return;
    logged.add(why);
    this.#ports.log.warn({ type, why, others_since_last: skipped }, 'an unknown message was deleted from the queue');
  }

  async #acknowledge(queue: Queue, receipts: readonly string[], signal: AbortSignal): Promise<void> {
    const error = await this.#ports.cloud.acknowledge(queue, receipts).then(
      () => undefined,
      (cause: unknown) => failureOf(cause).message,
    );
    if (!signal.aborted) this.#note('acknowledge', error);
  }

  #note(action: 'receive' | 'acknowledge', error: string | undefined): void {
    const { log } = this.#ports;
    if (error && !this.#errors[action]) log.warn({ action, error }, 'cannot use the event queue; polling goes on');
    if (!error && this.#errors[action]) log.info({ action }, 'the event queue works again');
    this.#errors[action] = error;
  }
}
