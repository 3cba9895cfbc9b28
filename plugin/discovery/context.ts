/** What every part of discovery is given, and how it speaks to an upstream. */
import type { Clock } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import type { Cloud, Scope } from '../model/cloud.js';
import type { Observer } from '../model/events.js';

export interface Context {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly cloud: Cloud;
  refreshIntervalMs(): number;
  /** When the next refresh is due. Everything is refreshed on the same tick, so that calls can be shared. */
  nextTick(): number;
}

export interface Reader {
  /** The name under which it takes turns with other readers. */
  readonly id: string;
  /**
   * Call this when its evidence has changed. It is told within `withinMs`, together with whatever else changes
   * meanwhile.
   */
  changed(withinMs?: number): void;
}

/** The first multiple of `stepMs` after `time`. Work that is due at such times shares its timers and calls. */
export function nextMultiple(time: number, stepMs: number): number {
  return (Math.floor(time / stepMs) + 1) * stepMs;
}

export function isSameScope(a: Scope, b: Scope): boolean {
  return a.region === b.region && a.credentials === b.credentials;
}
