/**
 * Takes events from the queue. Most only prompt a look at the instance that they name, so a repeated or reordered
 * one does no harm. Two are believed, since EC2 would not show them: a Spot warning and a terminate action.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Discovery } from '../discovery/discovery.js';
import { backoffMs, type Clock, sleep } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import { type Cloud, failureOf, type Message, type Queue } from '../model/cloud.js';
import type { Observer } from '../model/events.js';
import type { Retirement } from '../model/evidence.js';
import type { ControllerStatus } from '../model/status.js';
import type { Drains } from './drains.js';
import { type Event, parseEvent } from './messages.js';

/** A message that retires a node is deleted once the node is gone, so that a crash loses nothing. */
const REMOVAL_MS = 20_000;
const REMOVAL_POLL_MS = 250;
/** By this age the instance is gone anyway, and the message is deleted whatever the gateway holds. */
const OLDEST_MS = 15 * 60_000;
/** The least time between two polls that bring nothing, for a queue that does not hold a poll open. */
const IDLE_GAP_MS = 50;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly cloud: Cloud;
  readonly discovery: Discovery;
  readonly drains: Drains;
  refreshIntervalMs(): number;
  retire(instanceId: string, retirement: Retirement): void;
  mayRouteTo(instanceId: string): boolean;
}

export class Consumer {
  readonly #ports: Ports;
  #queue: Queue | undefined;
  #stopping = new AbortController();
  #polledAt: number | undefined;
  /** Of the last attempt of each kind. */
  #errors: { receive?: string; acknowledge?: string } = {};

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** Changes nothing if this is the queue in use. */
  consume(queue: Queue | undefined): void {
    if (isDeepStrictEqual(queue, this.#queue)) return;
    this.#stopping.abort();
    this.#stopping = new AbortController();
    this.#queue = queue;
    this.#errors = {};
    if (queue) void this.#poll(queue, this.#stopping.signal);
  }

  stop(): void {
    this.consume(undefined);
  }

  status(): NonNullable<ControllerStatus['queue']> {
    const error = this.#errors.receive ?? this.#errors.acknowledge ?? null;
    const polledAt = this.#polledAt === undefined ? null : new Date(this.#polledAt).toISOString();
    return { healthy: this.#queue !== undefined && error === null, polled_at: polledAt, error };
  }

  async #poll(queue: Queue, signal: AbortSignal): Promise<void> {
    const { clock, cloud } = this.#ports;
    for (let failures = 0; !signal.aborted; ) {
      const startedAt = clock.now();
      try {
        const messages = await cloud.receive(queue, signal);
        if (signal.aborted) return;
        failures = 0;
        this.#polledAt = clock.now();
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
    const { clock, observe } = this.#ports;
    const done: string[] = [];
    for (const { body, receipt } of messages) {
      const event = parseEvent(body, queue.region);
      observe({ kind: 'event', type: event.type });
      const retired = this.#act(event);
      if (retired && 'at' in event && clock.now() - (event.at ?? -Infinity) < OLDEST_MS) {
        void this.#acknowledgeRemoval(queue, receipt, event.instanceId, signal);
      } else {
        done.push(receipt);
      }
    }
    if (done.length > 0) void this.#acknowledge(queue, done, signal);
  }

  /** Tells whether it retired an instance. */
  #act(event: Event): boolean {
    if (!('instanceId' in event)) return false;
    const { clock, discovery, drains, retire } = this.#ports;
    const { instanceId, region } = event;
    const announcedAt = Math.min(event.at ?? Infinity, clock.now());
    if (event.type === 'spot') {
      retire(instanceId, { cause: 'spot', announcedAt });
      return true;
    }
    if (event.type === 'lifecycle' && event.direction === 'terminate') {
      const cause = event.toWarmPool ? 'warm-pool' : 'terminate';
      retire(instanceId, { cause, announcedAt });
      drains.onAction(region, { group: event.group, hook: event.hook ?? '', instanceId }, cause);
      return true;
    }
    if (event.type === 'lifecycle') {
      if (!event.toWarmPool) discovery.retirements.reinstate(instanceId, announcedAt);
      discovery.recheckLifecycle(region, instanceId);
    }
    discovery.lookAt(region, instanceId, ({ state, tags }) => {
      if (event.type === 'tags') return [...event.changes].every(([key, value]) => tags.get(key) === value);
      const expected = event.type === 'state' ? event.state : 'running';
      if (expected === 'running') return state === 'terminated' || (state === 'running' && tags.size > 0);
      return expected === 'pending' || state !== 'running';
    });
    return false;
  }

  async #acknowledgeRemoval(queue: Queue, receipt: string, instanceId: string, signal: AbortSignal): Promise<void> {
    const { clock, mayRouteTo } = this.#ports;
    const deadline = clock.now() + REMOVAL_MS;
    while (!signal.aborted && clock.now() < deadline) {
      if (!mayRouteTo(instanceId)) return this.#acknowledge(queue, [receipt], signal);
      await sleep(clock, REMOVAL_POLL_MS, signal);
    }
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
