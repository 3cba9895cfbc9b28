/**
 * Takes events from the queue. Most only prompt a look at the instance that they name, so a repeated or reordered
 * one does no harm. Two are believed, since EC2 would not show them: a Spot warning and a terminate action.
 * An old one is checked first: its instance may be back from hibernation, a warm pool or a new root volume.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Discovery } from '../discovery/discovery.js';
import { backoffMs, type Cancel, type Clock, sleep } from '../lib/clock.js';
import { guard, type OnBug } from '../lib/guard.js';
import type { Log } from '../lib/log.js';
import { type Cloud, failureOf, type Message, type Queue } from '../model/cloud.js';
import type { Observer } from '../model/events.js';
import { type ControllerStatus, timestampOf } from '../model/status.js';
import { hasRestarted } from '../planning/admission.js';
import { LAG_MS, type Retirements } from '../sync/retirements.js';
import type { Routing } from '../sync/routing.js';
import type { Drains } from './drains.js';
import type { Launches } from './launches.js';
import { type Event, parseEvent } from './messages.js';

/** A message that retires a node is deleted once the node is gone, so that a crash loses nothing. */
const REMOVAL_MS = 20_000;
/** Messages whose nodes go within this time of one another are deleted with one call. */
const BATCH_MS = 100;
const UNKNOWN_GAP_MS = 10 * 60_000;
const MAX_UNKNOWN_TOLD = 5;
/** By this age the instance is gone anyway, and the message is deleted whatever the gateway holds. */
const OLDEST_MS = 15 * 60_000;
/** The least time between two polls that bring nothing, for a queue that does not hold a poll open. */
const IDLE_GAP_MS = 50;
const CHECK_GAP_MS = 2000;

type Known = Extract<Event, { readonly instanceId: string }>;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly cloud: Cloud;
  readonly discovery: Discovery;
  readonly drains: Drains;
  readonly launches: Launches;
  readonly retirements: Retirements;
  readonly routing: Routing;
  readonly onBug: OnBug;
  refreshIntervalMs(): number;
}

export class Consumer {
  readonly #ports: Ports;
  #queue: Queue | undefined;
  #stopping = new AbortController();
  #polledAt: number | undefined;
  readonly #removals = new Set<Cancel>();
  /** The receipts that wait for their batch. */
  #removed: string[] = [];
  #unknown = { since: -Infinity, told: new Set<string>(), passedOver: 0 };
  /** Of the last attempt of each kind. */
  #errors: { receive?: string; acknowledge?: string } = {};

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** Changes nothing if this is the queue in use. */
  consume(queue: Queue | undefined): void {
    if (isDeepStrictEqual(queue, this.#queue)) return;
    this.#stopping.abort();
    for (const giveUp of this.#removals) giveUp();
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
        if (messages.length === 0) await sleep(clock, startedAt + IDLE_GAP_MS - clock.now(), signal);
      } catch (error) {
        if (signal.aborted) return;
        this.#note('receive', failureOf(error).message);
        await sleep(clock, backoffMs(clock, ++failures, 1000, this.#ports.refreshIntervalMs()), signal);
      }
    }
  }

  #take(queue: Queue, messages: readonly Message[], signal: AbortSignal): void {
    const { clock, log, observe, onBug, routing } = this.#ports;
    const done: string[] = [];
    for (const { body, receipt } of messages) {
      const event = parseEvent(body, queue.region);
      observe({ kind: 'event', type: event.type });
      if ('why' in event) {
        this.#noteUnknown(event);
        done.push(receipt);
        continue;
      }
      log.debug({ type: event.type, instance: event.instanceId }, 'event');
      void guard(onBug, async () => {
        const ageMs = clock.wall() - (event.at ?? Number.NaN);
        const isExit = event.type === 'spot' || (event.type === 'lifecycle' && event.direction === 'terminate');
        const isInDoubt = isExit && ageMs >= LAG_MS && routing.mayRouteTo(event.instanceId);
        const isOver = isInDoubt && (await this.#isBack(event, signal));
        if (signal.aborted) return;
        const retires = !isOver && this.#act(event);
        if (retires && ageMs < OLDEST_MS) this.#acknowledgeRemoval(queue, receipt, event.instanceId, signal);
        else if (isInDoubt) this.#acknowledgeSoon(queue, receipt, signal);
        else done.push(receipt);
      });
    }
    if (done.length > 0) void this.#acknowledge(queue, done, signal);
  }

  async #isBack({ type, region, instanceId, at = Infinity }: Known, signal: AbortSignal): Promise<boolean> {
    const { clock, discovery } = this.#ports;
    if (type === 'spot') {
      return hasRestarted({ cause: type, announcedAt: at }, await discovery.lookAt(region, instanceId, () => true));
    }
    // The message's age rests on the wall clock, so `InService` must stand for as long as a read can lag.
    const until = clock.now() + LAG_MS;
    let isBack = false;
    while (!signal.aborted) {
      const isLast = clock.now() >= until;
      const states = await discovery.statesOf(region, instanceId);
      if (states.includes('InService')) isBack = true;
      else if (states.some(Boolean) || !states.includes(undefined)) return false;
      if (isLast) break;
      await sleep(clock, CHECK_GAP_MS, signal);
    }
    return isBack;
  }

  /** Tells whether it retired an instance. */
  #act(event: Known): boolean {
    const { clock, discovery, drains, launches, retirements } = this.#ports;
    const { instanceId, region, at: announcedAt = clock.wall() } = event;
    if (event.type === 'spot') return retirements.add(instanceId, { cause: 'spot', announcedAt });
    if (event.type === 'lifecycle') {
      const { group, hook = '', toWarmPool } = event;
      if (event.direction === 'terminate') {
        const isRetired = retirements.add(instanceId, { cause: toWarmPool ? 'warm-pool' : 'terminate', announcedAt });
        if (isRetired) drains.onAction(region, { group, hook, instanceId });
        return isRetired;
      }
      if (!toWarmPool) retirements.onLaunch(instanceId, announcedAt, hook !== '');
      launches.onAction(region, { group, hook, instanceId }, toWarmPool);
      discovery.recheckLifecycle(region, instanceId);
    }
    void discovery.lookAt(region, instanceId, ({ state, tags }) => {
      if (event.type === 'tags') return [...event.changes].every(([key, value]) => tags.get(key) === value);
      const expected = event.type === 'state' ? event.state : 'running';
      if (expected === 'running') return state === 'terminated' || (state === 'running' && tags.size > 0);
      return expected === 'pending' || state !== 'running';
    });
    return false;
  }

  #acknowledgeRemoval(queue: Queue, receipt: string, instanceId: string, signal: AbortSignal): void {
    const { clock, routing } = this.#ports;
    const check = (): void => {
      if (routing.mayRouteTo(instanceId)) return;
      giveUp();
      this.#acknowledgeSoon(queue, receipt, signal);
    };
    const giveUp = (): void => {
      for (const cancel of cancels) cancel();
      this.#removals.delete(giveUp);
    };
    const cancels = [routing.watch(instanceId, check), clock.after(REMOVAL_MS, giveUp)];
    this.#removals.add(giveUp);
    check();
  }

  #acknowledgeSoon(queue: Queue, receipt: string, signal: AbortSignal): void {
    const batch = this.#removed;
    if (signal.aborted || batch.push(receipt) > 1) return;
    void sleep(this.#ports.clock, BATCH_MS, signal).then(() => this.#acknowledge(queue, batch.splice(0), signal));
  }

  /** The first of each sort is logged, and then again once in a while with how many there were. */
  #noteUnknown({ type, why }: { readonly type: string; readonly why: string }): void {
    const now = this.#ports.clock.now();
    if (now >= this.#unknown.since + UNKNOWN_GAP_MS) this.#unknown = { ...this.#unknown, since: now, told: new Set() };
    const { told, passedOver } = this.#unknown;
    const isTold = told.has(why) || told.size >= MAX_UNKNOWN_TOLD;
    this.#unknown.passedOver = isTold ? passedOver + 1 : 0;
    if (isTold) return;
    told.add(why);
    this.#ports.log.warn({ type, why, others_since_last: passedOver }, 'an unknown message was deleted from the queue');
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
