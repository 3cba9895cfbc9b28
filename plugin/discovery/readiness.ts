/** Probes each candidate until it passes or is no longer wanted. One upstream cannot use all the slots (G11). */
import { Alarm, type Clock } from '../lib/clock.js';
import type { Observer } from '../model/events.js';
import type { ProbeState } from '../model/evidence.js';
import { type Probe, type ProbeTarget, probeKey } from '../model/probe.js';

const RETRY_MS = 1000;
const MAX_PER_UPSTREAM = 16;
const MAX_IN_ALL = 128;

interface Trial {
  readonly candidate: ProbeTarget;
  state: ProbeState;
  /** `Infinity` while it is probed, and once it has passed. */
  dueAt: number;
}

interface Ports {
  readonly clock: Clock;
  readonly observe: Observer;
  readonly probe: Probe;
  onChange(upstreamId: string): void;
}

export class Readiness {
  readonly #ports: Ports;
  readonly #alarm: Alarm;
  /** By upstream id, then by candidate. */
  readonly #trials = new Map<string, ReadonlyMap<string, Trial>>();
  /** The upstream id of each probe in flight. */
  readonly #inFlight: string[] = [];

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#alarm = new Alarm(ports.clock, () => this.#probeDue());
  }

  states(user: string): Map<string, ProbeState> {
    return new Map([...(this.#trials.get(user) ?? [])].map(([key, { state }]) => [key, state]));
  }

  /** Replaces this upstream's candidates. A pass is forgotten with its candidate. */
  want(user: string, candidates: readonly ProbeTarget[]): void {
    if (candidates.length === 0) return void this.#trials.delete(user);
    const now = this.#ports.clock.now();
    const before = this.#trials.get(user);
    const trials = new Map<string, Trial>();
    for (const candidate of candidates) {
      const key = probeKey(candidate);
      trials.set(
        key,
        before?.get(key) ?? {
          candidate,
          state: { health: 'unknown', since: this.#ports.clock.wall(), problem: undefined },
          dueAt: now,
        },
      );
      if (!before?.has(key)) this.#alarm.advance(now);
    }
    this.#trials.set(user, trials);
  }

  stop(): void {
    this.#trials.clear();
    this.#alarm.set(Infinity);
  }

  #probeDue(): void {
    const now = this.#ports.clock.now();
    const due: { user: string; trial: Trial }[] = [];
    for (const [user, trials] of this.#trials) {
      const room = MAX_PER_UPSTREAM - this.#inFlight.filter((other) => other === user).length;
      const longestWaiting = [...trials.values()]
        .filter(({ dueAt }) => dueAt < Infinity)
        .sort((a, b) => a.dueAt - b.dueAt);
      for (const trial of longestWaiting.slice(0, room)) {
        if (trial.dueAt <= now) due.push({ user, trial });
        else this.#alarm.advance(trial.dueAt);
      }
    }
    due.sort((a, b) => a.trial.dueAt - b.trial.dueAt);
    for (const { user, trial } of due.slice(0, MAX_IN_ALL - this.#inFlight.length)) void this.#probe(user, trial);
  }

  async #probe(user: string, trial: Trial): Promise<void> {
    const { clock, probe, observe } = this.#ports;
    trial.dueAt = Infinity;
    this.#inFlight.push(user);
    const result = (await probe(trial.candidate)) ?? true;
    this.#inFlight.splice(this.#inFlight.indexOf(user), 1);
    observe({ kind: 'probe', ok: result === true });
    if (result !== true) trial.dueAt = clock.now() + RETRY_MS;
    const problem = result === true ? undefined : result;
    if (trial.state.health === 'unknown' || problem !== trial.state.problem) {
      trial.state = { health: problem === undefined ? 'healthy' : 'unhealthy', since: clock.wall(), problem };
      this.#ports.onChange(user);
    }
    if (this.#trials.size > 0) this.#alarm.advance(clock.now());
  }
}
