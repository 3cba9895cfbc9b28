/** Who polls the feed, and how far each has got. A poller is one worker of one gateway, in one subsystem. */
import { type Clock, wallTime } from '../lib/clock.js';
import { compareText, groupBy } from '../lib/collections.js';
import { type ControllerStatus, timestampOf } from '../model/status.js';

/** A poller stops counting when it has left an answer without a new poll for this long. */
export const SILENT_MS = 30_000;
/** Nothing waits longer than this for a poller that goes on polling, and does not catch up. */
export const LAG_MS = 60_000;
export const MAX_POLLERS = 10_000;

interface Poller {
  readonly gateway: string;
  readonly position: number;
  readonly problem: string | undefined;
  readonly polledAt: number;
  /** When its last poll began or ended. */
  activeAt: number;
  behindSince: number | undefined;
}

export class Pollers {
  readonly #clock: Clock;
  readonly #pollers = new Map<string, Poller>();
  #position: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get size(): number {
    return this.#pollers.size;
  }

  /** The position that every poller has reached, leaving out those that have lagged too long. */
  get position(): number {
    if (this.#position !== undefined) return this.#position;
    const since = this.#clock.now() - LAG_MS;
    const counted = [...this.#pollers.values()].filter(({ behindSince = Infinity }) => behindSince > since);
    this.#position = Math.min(...counted.map(({ position }) => position));
    return this.#position;
  }

  /** Gives the function to call when the poll ends, or `undefined` if there is no room for another poller. */
  polled(
    worker: string,
    poll: Pick<Poller, 'gateway' | 'position' | 'problem'>,
    head: number,
  ): (() => void) | undefined {
    const { gateway, position, problem } = poll;
    const key = `${gateway} ${worker}`;
    const before = this.#pollers.get(key);
    if (before === undefined && this.#pollers.size >= MAX_POLLERS) return undefined;
    const now = this.#clock.now();
    const isStuck = before !== undefined && position <= before.position;
    const behindSince = position === head ? undefined : ((isStuck ? before?.behindSince : now) ?? now);
    const poller = { gateway, position, problem, polledAt: now, activeAt: now, behindSince };
    this.#pollers.set(key, poller);
    if (before?.position !== position) this.#position = undefined;
    return () => {
      poller.activeAt = this.#clock.now();
    };
  }

  /** Call this when the log has grown. */
  fallBehind(head: number): void {
    for (const poller of this.#pollers.values()) if (poller.position < head) poller.behindSince ??= this.#clock.now();
  }

  /** Stops waiting for those that have been silent, or have lagged, for too long. */
  sweep(): void {
    const since = this.#clock.now() - SILENT_MS;
    for (const [key, { activeAt }] of this.#pollers) if (activeAt <= since) this.#pollers.delete(key);
    this.#position = undefined;
  }

  /** A sentence for each gateway that lags too long. */
  laggards(): string[] {
    const late = this.gateways().filter(({ lag_ms }) => lag_ms >= LAG_MS);
    return late.map(({ id }) => `gateway ${id} is over ${LAG_MS / 1000} s behind, so nothing waits for it`);
  }

  complaints(): string[] {
    const sentences = [...this.#pollers.values()].flatMap(({ gateway, problem }) =>
      problem ? `gateway ${gateway} says: ${problem}` : [],
    );
    return [...new Set(sentences)];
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
