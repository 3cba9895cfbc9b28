/**
 * Runs the lookups that one upstream's last plan asked for. A failed lookup is tried again, and the previous answer
 * stays in place meanwhile.
 */

import { backoffMs } from '../lib/clock.js';
import { Schedule } from '../lib/schedule.js';
import type { Scope } from '../model/cloud.js';
import { FIRST_RETRY_MS } from '../model/delays.js';
import type { Lookup, Need } from '../model/evidence.js';
import { type Context, isSameScope, nextMultiple, type Reader } from './context.js';
import { isSame } from './subscription.js';

export interface Wanted {
  readonly scope: Scope;
  readonly instanceId: string;
  /** The plan needs a lookup that starts at this time or later. */
  at: number;
  /** When the last finished attempt started. */
  attemptedAt: number;
  failures: number;
  result: Lookup | undefined;
}

interface Ports extends Context {
  readonly reader: Reader;
  find(wanted: Wanted): Promise<Lookup | undefined>;
  /** Called when an answer differs from the previous one. */
  onNews(): void;
}

export class PlannerLookups {
  readonly #ports: Ports;
  readonly #schedule: Schedule<Wanted>;
  #wanted = new Map<string, Wanted>();
  #results: ReadonlyMap<string, Lookup> | undefined;

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#schedule = new Schedule<Wanted>(ports.clock, ([wanted]) => this.#run(wanted));
  }

  results(): ReadonlyMap<string, Lookup> {
    this.#results ??= new Map([...this.#wanted].flatMap(([id, { result }]) => (result ? [[id, result]] : [])));
    return this.#results;
  }

  /** Whether any lookup is due, and has neither been answered nor failed. */
  get pending(): boolean {
    const now = this.#ports.clock.now();
    return [...this.#wanted.values()].some(({ at, attemptedAt }) => attemptedAt < at && at <= now);
  }

  want(needs: readonly Extract<Need, { kind: 'lookup' }>[]): void {
    const before = this.#wanted;
    this.#wanted = new Map();
    for (const { scope, instanceId, at: asked } of needs) {
      // Any time in the past is met by a lookup that starts now.
      const at = Math.max(asked, -Number.MAX_VALUE);
      let wanted = this.#wanted.get(instanceId) ?? before.get(instanceId);
      if (wanted === undefined || (!isSameScope(wanted.scope, scope) && !this.#wanted.has(instanceId))) {
        wanted = { scope, instanceId, at, attemptedAt: -Infinity, failures: 0, result: undefined };
        this.#schedule.add(wanted, at);
      }
      wanted.at = Math.max(wanted.at, at);
      if (wanted.attemptedAt < at && wanted.failures === 0) this.#schedule.request(wanted, at);
      this.#wanted.set(instanceId, wanted);
    }
    for (const [id, wanted] of before) {
      if (this.#wanted.get(id) === wanted) continue;
      this.#schedule.delete(wanted);
      if (wanted.result === undefined) continue;
      this.#results = undefined;
      this.#ports.reader.changed(Infinity);
    }
  }

  async #run(wanted: Wanted): Promise<void> {
    const { clock, find, onNews, refreshIntervalMs } = this.#ports;
    const startedAt = clock.now();
    if (wanted.attemptedAt >= wanted.at && wanted.failures === 0) return;
    const result = await find(wanted);
    if (!this.#schedule.has(wanted)) return;
    wanted.attemptedAt = startedAt;
    wanted.failures = result ? 0 : wanted.failures + 1;
    if (result === undefined) {
      const waitMs = backoffMs(clock, wanted.failures, FIRST_RETRY_MS, refreshIntervalMs());
      return this.#schedule.request(wanted, nextMultiple(clock.now() + waitMs, 1000));
    }
    if (startedAt < wanted.at) this.#schedule.request(wanted, wanted.at);
    if (wanted.result && isSame(wanted.result.instance, result.instance)) return;
    wanted.result = result;
    this.#results = undefined;
    onNews();
  }
}
