/**
 * The one place that decides what a failure leads to: when an upstream may next be read or written, and why not now.
 */

import { backoffMs, type Clock } from '../lib/clock.js';
import { messageOf } from '../lib/log.js';
import { BATCH_MS, DEMOTION_GAP_MS, RECHECK_MS } from '../model/delays.js';
import type { WriteRefused } from '../model/ports.js';
import type { Summary } from '../model/reasons.js';

/** This many repairs in a row mean that someone is writing against us. */
const RIVAL_REPAIRS = 4;
/** A person makes a different edit each time, unlike a rival program. So this many different edits are not counted. */
const UNCOUNTED_EDITS = 8;
/** This many writes that only demote or return nodes can go out without a pause. */
const RESHUFFLE_BURST = 8;

export class Pacing {
  readonly #clock: Clock;
  /** Nothing is read or written before this. */
  #retryAt = -Infinity;
  #failures = 0;
  #failure: Summary | undefined;
  /**
   * For each blocked document's fingerprint, the time from which it may be sent. Any other document is sent at once.
   */
  readonly #blocked = new Map<string, number>();
  #refusals = 0;
  #refusal: Summary | undefined;
  #repairs = 0;
  /** The fingerprints of what those repairs replaced. */
  readonly #edits = new Set<string>();
  /** If nobody undoes our last repair before this time, we assume that the other writer has stopped. */
  #peaceAt = -Infinity;
  #batchUntil = -Infinity;
  /** When the next write that only demotes or returns nodes may go out. */
  #reshuffleAt = -Infinity;
  #crashes = 0;
  #crash: Summary | undefined;
  #replanAt = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** What keeps the gateway from holding the desired document. */
  get trouble(): Summary | undefined {
    return this.#crash ?? this.#failure ?? this.#refusal;
  }

  /** A bug was thrown, and no plan has been made since. */
  get hasCrashed(): boolean {
    return this.#crash !== undefined;
  }

  get isDeferring(): boolean {
    return this.defers({ isUrgent: false, isReshuffle: true });
  }

  /** Whether a write of this kind has to wait, so that it can go out together with later changes. */
  defers({ isUrgent, isReshuffle }: { readonly isUrgent: boolean; readonly isReshuffle: boolean }): boolean {
    const now = this.#clock.now();
    return (!isUrgent && now < this.#batchUntil) || (isReshuffle && now < this.#reshuffleAt);
  }

  get isRefused(): boolean {
    return this.#refusal !== undefined;
  }

  get hasRival(): boolean {
    return this.#repairs >= RIVAL_REPAIRS && this.#clock.now() < this.#peaceAt;
  }

  /** The next time at which something becomes allowed. The pause after a write matters only if another write waits. */
  wakeAt(hasWrite: boolean): number {
    const now = this.#clock.now();
    const times = [this.#retryAt, this.#replanAt, ...this.#blocked.values()];
    if (this.hasRival) times.push(this.#peaceAt);
    if (hasWrite) times.push(this.#batchUntil, this.#reshuffleAt);
    return Math.min(...times.filter((at) => at > now));
  }

  mayPlan(): boolean {
    return this.#clock.now() >= this.#replanAt;
  }

  mayPass(): boolean {
    return this.#clock.now() >= this.#retryAt && this.mayPlan();
  }

  maySend(fingerprint: string): boolean {
    return this.#clock.now() >= (this.#blocked.get(fingerprint) ?? -Infinity);
  }

  crashed(error: unknown): void {
    this.#crash = { reason: 'InternalError', message: `a bug, whose stack is in the log: ${messageOf(error)}` };
    this.#replanAt = this.#clock.now() + backoffMs(this.#clock, ++this.#crashes, 1000, 30_000);
  }

  planned(): void {
    this.#crash = undefined;
  }

  wrote(nodes: number, isReshuffle: boolean): void {
    const rested = this.#clock.now() - (RESHUFFLE_BURST - 1) * DEMOTION_GAP_MS;
    if (isReshuffle) this.#reshuffleAt = Math.max(this.#reshuffleAt, rested) + DEMOTION_GAP_MS;
    this.#batchUntil = this.#clock.now() + Math.min(BATCH_MS.longest, nodes * BATCH_MS.perNode);
  }

  failed(message: string): void {
    this.#failures += 1;
    this.#failure = { reason: 'GatewayError', message };
    this.#retryAt = this.#clock.now() + backoffMs(this.#clock, this.#failures, 250, RECHECK_MS);
  }

  passed(): void {
    this.#failures = 0;
    this.#failure = undefined;
  }

  refused(fingerprint: string, error: WriteRefused, refreshIntervalMs: number): void {
    this.#refusals += 1;
    this.#refusal = { reason: error.inUse ? 'InUse' : 'WriteRefused', message: error.message };
    this.#block(fingerprint, backoffMs(this.#clock, this.#refusals, 1000, refreshIntervalMs));
  }

  /** Call this when the gateway holds the desired document. */
  settled(): void {
    this.#crashes = 0;
    this.#refusals = 0;
    this.#refusal = undefined;
  }

  /** We have written this document over someone else's. */
  repaired(fingerprint: string, theirs: string, refreshIntervalMs: number): void {
    const now = this.#clock.now();
    if (now >= this.#peaceAt) {
      this.#repairs = 1;
      this.#edits.clear();
    }
    if (this.#edits.has(theirs) || this.#edits.size > UNCOUNTED_EDITS) this.#repairs += 1;
    else this.#edits.add(theirs);
    const excess = this.#repairs - RIVAL_REPAIRS + 1;
    const waitMs = excess > 0 ? backoffMs(this.#clock, excess, 2000, Math.max(refreshIntervalMs, 60_000)) : 0;
    this.#block(fingerprint, waitMs);
    this.#peaceAt = now + waitMs + Math.max(2 * refreshIntervalMs, 30_000);
  }

  /** Someone may have fixed the cause, so the next attempt need not wait. */
  resetBackoff(): void {
    this.#blocked.clear();
    this.#batchUntil = this.#reshuffleAt = -Infinity;
  }

  #block(fingerprint: string, waitMs: number): void {
    for (const blocked of this.#blocked.keys()) if (this.maySend(blocked)) this.#blocked.delete(blocked);
    this.#blocked.set(fingerprint, this.#clock.now() + waitMs);
  }
}
