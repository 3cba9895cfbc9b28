/** Who polls the feed, and how far each has got. A poller is one worker of one gateway, in one subsystem. */
import { type Clock, wallTime } from '../lib/clock.js';
import { compareText, groupBy } from '../lib/collections.js';
import { type ControllerStatus, timestampOf } from '../model/status.js';

/** A poller stops counting when it has left an answer without a new poll for this long. */
export const SILENT_MS = 30_000;
export const MAX_POLLERS = 10_000;

interface Poller {
  readonly gateway: string;
  readonly position: number;
  /** It keeps complete nodes in place of a partial publication. */
  readonly keeps: boolean;
  readonly polledAt: number;
  /** When its last poll began or ended. */
  activeAt: number;
  behindSince: number | undefined;
}

/** What holds for all that count. */
export interface Progress {
  readonly position: number;
  readonly keeps: boolean;
}

export class Pollers {
  readonly #clock: Clock;
  readonly #pollers = new Map<string, Poller>();
  #progress: Progress | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get size(): number {
    return this.#pollers.size;
  }

  get progress(): Progress {
    if (this.#progress) return this.#progress;
    const progress = { position: Infinity, keeps: false };
    for (const { position, keeps } of this.#pollers.values()) {
      progress.position = Math.min(progress.position, position);
      progress.keeps ||= keeps;
    }
    this.#progress = progress;
    return progress;
  }

  /** Gives the function to call when the poll ends, or `undefined` if there is no room for another poller. */
  polled(gateway: string, worker: string, { position, keeps }: Progress, head: number): (() => void) | undefined {
    const key = `${gateway} ${worker}`;
    const before = this.#pollers.get(key);
    if (before === undefined && this.#pollers.size >= MAX_POLLERS) return undefined;
    const now = this.#clock.now();
    const isStuck = keeps || (before !== undefined && position <= before.position);
    const behindSince = position === head && !keeps ? undefined : ((isStuck ? before?.behindSince : now) ?? now);
    const poller = { gateway, position, keeps, polledAt: now, activeAt: now, behindSince };
    this.#pollers.set(key, poller);
    if (before?.position !== position || before.keeps !== keeps) this.#progress = undefined;
    return () => {
      poller.activeAt = this.#clock.now();
    };
  }

  /** The log has grown. */
  fallBehind(head: number): void {
    for (const poller of this.#pollers.values()) if (poller.position < head) poller.behindSince ??= this.#clock.now();
  }

  dropSilent(): void {
    const since = this.#clock.now() - SILENT_MS;
    for (const [key, { activeAt }] of this.#pollers) {
      if (activeAt > since) continue;
      this.#pollers.delete(key);
      this.#progress = undefined;
    }
  }

  gateways(): ControllerStatus['gateways'] {
    const now = this.#clock.now();
    const gateways = [...groupBy(this.#pollers.values(), ({ gateway }) => gateway)].map(([id, pollers]) => ({
      id,
      pollers: pollers.length,
      polled_at: timestampOf(wallTime(this.#clock, Math.max(...pollers.map(({ polledAt }) => polledAt))) ?? 0),
      lag_ms: Math.round(now - Math.min(...pollers.map(({ behindSince }) => behindSince ?? now))),
    }));
    return gateways.sort((a, b) => compareText(a.id, b.id));
  }
}
