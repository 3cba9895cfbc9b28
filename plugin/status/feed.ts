/**
 * The feed that gateways fetch their nodes from: a long poll, whose cursor also says what the poller has applied. It
 * tells only what it was given. An upstream that it has not heard of is not mentioned, so unknown is never empty.
 */
import { Alarm, type Clock } from '../lib/clock.js';
import { count } from '../lib/words.js';
import type { Copy, Followers, Publication } from '../model/ports.js';
import type { ControllerStatus } from '../model/status.js';
import { copyIn, type HeldEntry } from './feed-format.js';
import { type Entry, FeedLog } from './feed-log.js';
import { LAG_MS, MAX_POLLERS, Pollers } from './feed-pollers.js';

export const HOLD_MS = 10_000;
/** A gateway gives up on a poll 3 s after the hold, and then backs off for at most 2 s. */
export const RETURN_MS = 15_000;
const SWEEP_MS = 1000;
/**
 * A gateway whose key is refused tries again every 2 s, so after this long without a refusal it has been fixed or has
 * gone.
 */
const REFUSAL_MS = 5000;
const MAX_PROBLEMS = 20;

export interface Poll {
  /** From the last reply that was applied. */
  readonly cursor?: string;
  /** A reader that names no gateway is only looking, so nothing waits for it. */
  readonly gateway?: string;
  readonly worker?: string;
  /** What it wants an operator to know. */
  readonly problem?: string;
}

type Change = Pick<Entry, 'position' | 'at'>;

export class Feed implements Followers {
  readonly #clock: Clock;
  readonly #log: FeedLog;
  readonly #pollers: Pollers;
  /** Each answers one poll that waits for a change. */
  readonly #held = new Set<() => void>();
  /** The upstreams for which `haveApplied` has said no, so that the listener must be told when they are applied. */
  readonly #unapplied = new Set<string>();
  /** By upstream id, each deletion that some poller has not reached. */
  readonly #deletions = new Map<string, Change>();
  readonly #wake: Alarm;
  readonly #notify: Alarm;
  readonly #sweep: Alarm;
  #listener: (upstreamId: string) => void = () => {};
  /** The time by which gateways should have polled again after a start. It is `undefined` once it has passed. */
  #returnBy: number | undefined;
  #refused = { polls: 0, from: '', at: -Infinity };
  #isClosed = false;

  /** With `expectsGateways`, some may have followed an earlier controller, and drains wait for them to come back. */
  constructor(clock: Clock, { expectsGateways }: { readonly expectsGateways: boolean }) {
    this.#clock = clock;
    this.#log = new FeedLog(clock);
    this.#pollers = new Pollers(clock);
    this.#wake = new Alarm(clock, () => this.#answerHeld());
    this.#notify = new Alarm(clock, () => this.#tellApplied());
    this.#sweep = new Alarm(clock, () => this.#runSweep());
    this.#returnBy = expectsGateways ? Infinity : undefined;
  }

  /** Sets what copies are signed with. The polls that are held end, so that each gateway shows its key again. */
  rekey(secret: Buffer | undefined): void {
    this.#log.secret = secret;
    this.#soon(this.#wake);
  }

  /** Gives those of a gateway's entries that a controller of this installation signed. */
  copiesIn(entries: readonly HeldEntry[]): Copy[] {
    return entries.flatMap((entry) => copyIn(entry, this.#log.secret) ?? []);
  }

  /** Call this when a gateway's call has been refused because of its key. */
  refuse(from: string): void {
    this.#refused = { polls: this.refusal() ? this.#refused.polls + 1 : 1, from, at: this.#clock.now() };
  }

  refusal(): string | undefined {
    const { polls, from, at } = this.#refused;
    if (this.#clock.now() - at > REFUSAL_MS) return undefined;
    return `refused ${count(polls, 'poll')} for a wrong key, the last from ${from}; those gateways get no changes`;
  }

  problems(): string[] {
    return [this.refusal() ?? [], this.#pollers.laggards().slice(0, MAX_PROBLEMS), this.complaints()].flat();
  }

  complaints(): string[] {
    return this.#pollers.complaints().slice(0, MAX_PROBLEMS);
  }

  publish(upstreamId: string, publication: Publication | undefined): void {
    if (this.#log.publish(upstreamId, publication)) this.#soon(this.#wake);
    if (publication === undefined) this.#deletions.set(upstreamId, { position: this.#log.head, at: this.#clock.now() });
    this.haveApplied(upstreamId);
  }

  open(): void {
    this.#log.complete();
    this.#soon(this.#wake);
    if (this.#returnBy !== Infinity) return;
    this.#returnBy = this.#clock.now() + RETURN_MS;
    this.#soon(this.#sweep, SWEEP_MS);
  }

  /** If the answer is no, the listener is called once it becomes yes. */
  haveApplied(upstreamId: string): boolean {
    const applied = this.#isApplied(upstreamId);
    if (!applied) this.#unapplied.add(upstreamId);
    return applied;
  }

  haveReturned(): boolean {
    return this.#returnBy === undefined;
  }

  onChange(listener: (upstreamId: string) => void): void {
    this.#listener = listener;
  }

  gateways(): ControllerStatus['gateways'] {
    return this.#pollers.gateways();
  }

  /**
   * Gives the JSON of a reply, as soon as there is news, `signal` aborts or the hold is over; `undefined` when the feed
   * is closed or full.
   */
  async poll({ cursor, gateway, worker = '', problem }: Poll, signal?: AbortSignal): Promise<Buffer | undefined> {
    if (this.#isClosed || this.#held.size >= MAX_POLLERS) return undefined;
    const position = this.#log.positionOf(cursor);
    const ended =
      gateway === undefined ? () => {} : this.#pollers.polled(worker, { gateway, position, problem }, this.#log.head);
    if (ended === undefined) return undefined;
    if (this.#unapplied.size > 0) this.#soon(this.#notify);
    this.#soon(this.#sweep, SWEEP_MS);
    if (position === this.#log.head && !signal?.aborted) await this.#hold(signal);
    ended();
    return this.#isClosed ? undefined : this.#log.pageAfter(position);
  }

  /** Ends the polls that are held, so that gateways find the next leader at once. */
  close(): void {
    this.#isClosed = true;
    for (const alarm of [this.#wake, this.#notify, this.#sweep]) alarm.set(Infinity);
    this.#answerHeld();
  }

  #hold(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const answer = (): void => {
        this.#held.delete(answer);
        cancel();
        signal?.removeEventListener('abort', answer);
        resolve();
      };
      const cancel = this.#clock.after(HOLD_MS, answer);
      signal?.addEventListener('abort', answer);
      this.#held.add(answer);
    });
  }

  #answerHeld(): void {
    this.#pollers.fallBehind(this.#log.head);
    for (const answer of this.#held) answer();
  }

  #isApplied(upstreamId: string): boolean {
    const entry = this.#log.entryOf(upstreamId);
    const deletion = this.#deletions.get(upstreamId);
    // A sweep may come a second late, and the wait must be over by `LAG_MS`.
    const isAwaited = ({ position, at }: Change): boolean =>
      position > this.#pollers.position && this.#clock.now() < at + LAG_MS - SWEEP_MS;
    if (deletion && isAwaited(deletion)) return false;
    this.#deletions.delete(upstreamId);
    return entry === undefined || !isAwaited(entry);
  }

  #tellApplied(): void {
    for (const upstreamId of [...this.#unapplied]) {
      if (this.#isApplied(upstreamId) && this.#unapplied.delete(upstreamId)) this.#listener(upstreamId);
    }
  }

  /** A gateway that starts is behind on everything for a moment. Only one that stays so is worth telling of. */
  #runSweep(): void {
    this.#pollers.sweep();
    const haveJustReturned = this.#returnBy !== undefined && this.#clock.now() >= this.#returnBy;
    if (haveJustReturned) this.#returnBy = undefined;
    if (this.#pollers.size > 0 || Number.isFinite(this.#returnBy)) this.#soon(this.#sweep, SWEEP_MS);
    for (const upstreamId of [...this.#log.upstreamIds()]) {
      const hasFallenBehind = !this.#unapplied.has(upstreamId) && !this.haveApplied(upstreamId);
      if (hasFallenBehind || haveJustReturned) this.#listener(upstreamId);
    }
    this.#tellApplied();
  }

  #soon(alarm: Alarm, delayMs = 0): void {
    if (!this.#isClosed) alarm.advance(this.#clock.now() + delayMs);
  }
}
