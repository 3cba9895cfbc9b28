/**
 * Probes the targets that upstreams ask for, and works out each one's health from its results. Each upstream may always
 * have one probe open, so probes that hang elsewhere cannot keep it waiting. Upstreams take turns for the slots beyond
 * that (G11).
 */

import { Alarm } from '../lib/clock.js';
import { FairQueue, type Turn } from '../lib/fair.js';
import { reportBug } from '../lib/guard.js';
import { Schedule } from '../lib/schedule.js';
import { GATHER_MS, PROBE_AGAIN_MS, SLOW_CALL_MS, TICK_MS, WAITING_MS } from '../model/delays.js';
import type { ProbeState } from '../model/evidence.js';
import { type Probe, type ProbeFailure, type ProbeTarget, probeKey } from '../model/probe.js';
import { type Context, nextMultiple, type Reader } from './context.js';

const MAX_PER_UPSTREAM = 64;
const MAX_SHARED = 256;
const MAX_UPSTREAMS = 1024;
/** Probes that start together end together, and so cost one plan and one write. */
const MAX_PER_TURN = 16;
/** After opening this many sockets, we let the event loop do other work. */
const MAX_STARTS = 32;
/** The fractional parts of this number's multiples are evenly spread, however many of them are taken. */
const GOLDEN = (Math.sqrt(5) - 1) / 2;

interface Trial {
  readonly owner: ProbeSet;
  readonly target: ProbeTarget;
  /** When in each interval it is probed, as a fraction from 0 up to 1. */
  readonly phase: number;
  urgent: boolean;
  state: ProbeState;
  /** Passes in a row, or failures in a row as a negative number. */
  streak: number;
  /** Its last probe failed slowly and held a slot, so the next one is routine work. */
  hung: boolean;
  /** It waits until it is due, then for a slot, and then for the answer. */
  awaits: 'time' | 'slot' | 'answer';
}

/** One upstream's targets. */
export interface ProbeSet {
  readonly reader: Reader;
  trials: ReadonlyMap<string, Trial>;
  /** How many of them wait for a slot or an answer. */
  busy: number;
  /** The targets' states, cached until one of them changes. */
  states: ReadonlyMap<string, ProbeState> | undefined;
  /** A node's admission depends on a result that the upstream has not been told of yet. */
  untold: boolean;
}

export class Probes {
  readonly #context: Context;
  readonly #probe: Probe;
  readonly #schedule: Schedule<Trial>;
  readonly #queue = new FairQueue<Trial>();
  readonly #filler: Alarm;
  /** How many probes each upstream has open, if any. */
  readonly #open = new Map<string, number>();
  #openInAll = 0;
  #serial = 0;

  constructor(context: Context, probe: Probe) {
    this.#context = context;
    this.#probe = probe;
    this.#schedule = new Schedule<Trial>(
      context.clock,
      async (due) => this.#enqueue(due),
      (due) => [due],
    );
    this.#filler = new Alarm(context.clock, () => this.#fill());
  }

  /** Replaces an upstream's targets. A result is forgotten with its target. */
  want(owner: ProbeSet, needs: readonly { readonly target: ProbeTarget; readonly urgent: boolean }[]): void {
    const { clock } = this.#context;
    const before = owner.trials;
    const trials = new Map<string, Trial>();
    let added = 0;
    for (const { target, urgent } of needs) {
      const key = probeKey(target);
      let trial = trials.get(key) ?? before.get(key);
      if (trial === undefined) {
        const state = {
          health: 'unknown',
          since: clock.wall(),
          at: clock.now(),
          hasPassed: false,
          problem: undefined,
        } as const;
        const phase = (++this.#serial * GOLDEN) % 1;
        trial = { owner, target, phase, urgent, state, streak: 0, hung: false, awaits: 'time' };
        this.#schedule.add(trial);
        added += 1;
      }
      if (urgent && !trial.urgent && trial.state.health === 'unhealthy') this.#schedule.request(trial);
      trial.urgent = urgent || (trials.has(key) && trial.urgent);
      if (trial.awaits === 'slot') this.#queue.add(trial, turnOf(trial));
      trials.set(key, trial);
    }
    if (added === 0 && trials.size === before.size) return;
    for (const [key, trial] of before) {
      if (trials.has(key)) continue;
      this.#schedule.delete(trial);
      this.#queue.delete(trial);
      if (trial.awaits === 'slot') this.#finish(trial);
    }
    Object.assign(owner, { trials, states: undefined });
    owner.reader.changed(Infinity);
  }

  #enqueue(due: readonly Trial[]): void {
    for (const trial of due) {
      if (trial.awaits !== 'time') continue;
      trial.awaits = 'slot';
      trial.owner.busy += 1;
      this.#queue.add(trial, turnOf(trial));
    }
    this.#filler.advance(this.#context.clock.now());
  }

  /** Once an upstream has no probe left under way, the results that it waits for are told without further delay. */
  #finish(trial: Trial): void {
    const { owner } = trial;
    trial.awaits = 'time';
    owner.busy -= 1;
    if (!owner.untold || owner.busy > 0) return;
    owner.untold = false;
    owner.reader.changed();
  }

  #fill(): void {
    const mayStart = ({ owner }: Turn): boolean => {
      const open = this.#open.get(owner);
      if (open === undefined) return this.#open.size < MAX_UPSTREAMS;
      return open < MAX_PER_UPSTREAM && this.#openInAll - this.#open.size < MAX_SHARED;
    };
    for (let started = 0; started < MAX_STARTS; ) {
      let trial = this.#queue.take(mayStart);
      if (trial === undefined) return;
      const turn = turnOf(trial);
      for (let inTurn = 1; trial; inTurn++, started++) {
        void this.#ask(trial);
        trial = inTurn < MAX_PER_TURN && mayStart(turn) ? this.#queue.takeMore(turn) : undefined;
      }
    }
    this.#filler.advance(this.#context.clock.now());
  }

  #count({ owner: { reader } }: Trial, change: 1 | -1): void {
    const open = (this.#open.get(reader.id) ?? 0) + change;
    this.#openInAll += change;
    if (open > 0) this.#open.set(reader.id, open);
    else this.#open.delete(reader.id);
  }

  async #ask(trial: Trial): Promise<void> {
    const { clock } = this.#context;
    const startedAt = clock.now();
    trial.awaits = 'answer';
    this.#count(trial, 1);
    try {
      const failure = await this.#probe(trial.target);
      if (this.#schedule.has(trial)) this.#record(trial, failure, startedAt);
    } catch (error) {
      reportBug(clock, error);
    }
    const now = clock.now();
    this.#count(trial, -1);
    if (this.#queue.size > 0) this.#filler.advance(now);
    this.#schedule.request(trial, nextProbeAt(trial, startedAt, now));
    this.#finish(trial);
  }

  #record(trial: Trial, failure: ProbeFailure | undefined, startedAt: number): void {
    const { clock, log, observe } = this.#context;
    const { owner, target, state: before } = trial;
    const problem = failure?.problem;
    observe({ kind: 'probe', ok: problem === undefined });
    trial.hung = problem !== undefined && clock.now() - startedAt >= SLOW_CALL_MS;
    trial.streak = problem === undefined ? Math.max(trial.streak, 0) + 1 : Math.min(trial.streak, 0) - 1;
    const health = healthOf(trial);
    if (health !== before.health || problem !== before.problem) {
      const { since, at } = health === before.health ? before : { since: clock.wall(), at: clock.now() };
      const failingSince = trial.streak === -1 ? clock.now() : before.failingSince;
      const [evidence, hasPassed] = [failure?.evidence ?? before.evidence, before.hasPassed || health === 'healthy'];
      trial.state = { health, since, at, hasPassed, evidence, failingSince, problem };
      const { instanceId: instance, port } = target;
      log.debug({ upstream: owner.reader.id, instance, port, health, problem }, 'probe result changed');
      // Requests fail until a node that has fallen sick is demoted. Other results can wait for one another.
      owner.reader.changed(before.health === 'healthy' && health === 'unhealthy' ? 0 : GATHER_MS);
      owner.states = undefined;
      owner.untold ||= trial.urgent || before.health === 'unknown';
    }
  }
}

export function statesOf(owner: ProbeSet): ReadonlyMap<string, ProbeState> {
  owner.states ??= new Map([...owner.trials].map(([key, { state }]) => [key, state]));
  return owner.states;
}

function turnOf({ owner, urgent, hung, state }: Trial): Turn {
  return { owner: owner.reader.id, urgent: urgent && !hung && state.health !== 'healthy' };
}

function healthOf({ streak, state, target: { check } }: Trial): ProbeState['health'] {
  if (streak >= check.successes) return 'healthy';
  return -streak >= (check.watch?.failures ?? 1) ? 'unhealthy' : state.health;
}

function nextProbeAt({ state: { health }, urgent, phase, target }: Trial, startedAt: number, now: number): number {
  const { watch } = target.check;
  if (health === 'healthy' && watch === undefined) return Infinity;
  const hurried = health === 'unknown' || (urgent && health === 'unhealthy');
  const intervalMs = watch?.intervalMs ?? WAITING_MS;
  // Results in a row should come from different moments, so a routine probe never follows the last one closely.
  const earliest = Math.max(now, startedAt + Math.min(PROBE_AGAIN_MS, intervalMs / 2));
  const at = hurried
    ? now + PROBE_AGAIN_MS
    : nextMultiple(earliest - phase * intervalMs, intervalMs) + phase * intervalMs;
  return Math.floor(at / TICK_MS) * TICK_MS;
}
