/**
 * The zones that an operator has evacuated. Every upstream stores all of them as labels, so after a restart any one
 * upstream can restore them.
 */

import { Alarm, type Clock } from '../lib/clock.js';
import { WAITING_MS } from '../model/delays.js';
import type { Evacuations as Zones } from '../planning/model.js';

export class Evacuations {
  readonly #clock: Clock;
  readonly #onChange: () => void;
  readonly #expiry: Alarm;
  /**
   * The zones that an operator has evacuated or released since this process started. Stored labels do not override
   * them.
   */
  readonly #ordered = new Set<string>();
  #zones: Zones = new Map();

  constructor(clock: Clock, onChange: () => void) {
    this.#clock = clock;
    this.#onChange = onChange;
    this.#expiry = new Alarm(clock, () => this.#set(this.#zones));
  }

  get snapshot(): Zones {
    return this.#zones;
  }

  begin(zone: string, durationMs: number | undefined): void {
    const wall = Math.round(this.#clock.wall());
    const { since = wall } = this.#zones.get(zone) ?? {};
    this.#ordered.add(zone);
    this.#set(
      new Map(this.#zones).set(zone, { since, until: durationMs === undefined ? undefined : wall + durationMs }),
    );
  }

  cancel(zone: string): void {
    this.#ordered.add(zone);
    this.#set(new Map([...this.#zones].filter(([other]) => other !== zone)));
  }

  recall(stored: Zones): void {
    const news = [...stored].filter(([zone]) => !this.#ordered.has(zone) && !this.#zones.has(zone));
    if (news.length > 0) this.#set(new Map([...this.#zones, ...news]));
  }

  stop(): void {
    this.#expiry.set(Infinity);
  }

  #set(zones: Zones): void {
    const wall = this.#clock.wall();
    const lasting = [...zones].filter(([, { until = Infinity }]) => until > wall);
    const leftMs = Math.min(...lasting.map(([, { until = Infinity }]) => until - wall));
    this.#expiry.set(leftMs === Infinity ? Infinity : this.#clock.now() + Math.min(leftMs, WAITING_MS));
    if (lasting.length === this.#zones.size && lasting.every(([zone, each]) => this.#zones.get(zone) === each)) return;
    this.#zones = new Map(lasting);
    this.#onChange();
  }
}
