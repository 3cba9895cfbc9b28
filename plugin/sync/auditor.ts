/** Lists all upstreams with one call, to find edits by others (G7), late writes (G2), and upstreams left behind. */

import { backoffMs, type Clock, sleep } from '../lib/clock.js';
import { type Log, messageOf } from '../lib/log.js';
import { type Loop, loop } from '../lib/schedule.js';
import { RECHECK_MS, RECHECK_WINDOW_MS } from '../model/delays.js';
import type { Listed, StoredUpstream, UpstreamStore } from '../model/ports.js';
import type { ScanBudget } from './scan-budget.js';

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly store: UpstreamStore;
  readonly budget: ScanBudget;
  refreshIntervalMs(): number;
  /** Whether more upstreams await late writes than can be read one by one. */
  hasRecheckOverflow(): boolean;
  onAudit(listed: Listed<StoredUpstream>, startedAt: number): Promise<void>;
  onFailure(error: string): void;
}

export class Auditor {
  readonly #ports: Ports;
  readonly #loop: Loop;
  /** A write of the last process or leader may still land. `undefined` until the first good read. */
  #recheckUntil: number | undefined;
  #startedAt = -Infinity;
  #failures = 0;
  #error: string | undefined;
  #gaps: readonly string[] = [];
  /** A gateway has said that some upstream changed, and no audit has begun since. */
  #isHinted = false;
  #stopped = false;

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#loop = loop(ports.clock, () => this.#run());
  }

  get error(): string | undefined {
    return this.#error;
  }

  get gaps(): readonly string[] {
    return this.#gaps;
  }

  /** Whether every upstream of ours is known. */
  get hasSucceeded(): boolean {
    return this.#recheckUntil !== undefined;
  }

  /** Resolves after an audit that began after this call. */
  auditNow(): Promise<void> {
    return this.#loop.runAgain();
  }

  /** Call this when a setting that decides the time between audits has changed. */
  reschedule(): void {
    if (this.hasSucceeded && this.#failures === 0) this.#loop.request(this.#dueAt());
  }

  /** Some upstream has changed, so the next audit comes as soon as the budget allows. */
  notice(): void {
    this.#isHinted = true;
    this.reschedule();
  }

  stop(): void {
    this.#stopped = true;
    this.#loop.stop();
  }

  #dueAt(): number {
    const { clock, budget } = this.#ports;
    const refreshMs = this.#ports.refreshIntervalMs();
    // An audit comes a little before the refresh interval is over, to leave time for a repair.
    const longestMs = refreshMs - Math.min(refreshMs / 2, 2 * RECHECK_MS);
    const inDoubt =
      this.#isHinted || clock.now() < (this.#recheckUntil ?? Infinity) || this.#ports.hasRecheckOverflow();
    return this.#startedAt + budget.auditGapMs(inDoubt ? RECHECK_MS : longestMs, longestMs);
  }

  async #run(): Promise<number> {
    const { clock, log, store, budget } = this.#ports;
    this.#startedAt = clock.now();
    this.#isHinted = false;
    let listed: Listed<StoredUpstream>;
    try {
      listed = await store.list();
    } catch (error) {
      if (this.#stopped) return Infinity;
      if (this.#error === undefined) log.warn({ error: messageOf(error) }, 'cannot list upstreams; waiting');
      this.#error = messageOf(error);
      this.#failures += 1;
      this.#ports.onFailure(this.#error);
      return clock.now() + backoffMs(clock, this.#failures, 250, RECHECK_MS);
    }
    budget.auditCost.add(clock.now() - this.#startedAt);
    // Parsing a long list has held the event loop, so other work gets a turn before it is compared.
    await sleep(clock, 0);
    if (this.#stopped) return Infinity;
    this.#error = undefined;
    this.#failures = 0;
    for (const gap of listed.gaps) if (!this.#gaps.includes(gap)) log.warn({ problem: gap }, 'passed over');
    this.#gaps = listed.gaps;
    await this.#ports.onAudit(listed, this.#startedAt);
    this.#recheckUntil ??= clock.now() + RECHECK_WINDOW_MS;
    return this.#dueAt();
  }
}
