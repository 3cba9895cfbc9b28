/**
 * The declarations of standalone gateways, which each gateway confirms once a second. Silence deletes nothing: what a
 * gateway last said stands until it says otherwise, a day has passed, or an operator approves.
 */
import { hashOf } from '../declarations/hash.js';
import { type Clock, sleep } from '../lib/clock.js';
import { type Log, messageOf } from '../lib/log.js';
import { type Loop, loop } from '../lib/schedule.js';
import type { Configuration, Excerpt } from '../model/configuration.js';
import { CHECK_MS, FORGOTTEN_MS, RECHECK_MS, RECONNECT_MS, REREAD_MS, UNHEARD_MS } from '../model/delays.js';
import { CommandError } from '../model/operations.js';
import type { GatewayResource, UpstreamStore } from '../model/ports.js';
import {
  declaredName,
  type Holding,
  RECORD_ID,
  readRecord,
  recordOf,
  resourcesOf,
  SILENT,
  sourceOf,
} from './gateway-record.js';

const MAX_REPORTERS = 10_000;

interface Reporter extends Holding {
  /** The version that the gateway gives its resources. It is not stored, so each new leader is sent them once. */
  readonly version?: string | undefined;
  readonly heardAt: number;
}

export class GatewayDeclarations {
  readonly source = sourceOf(() => this.#list());
  readonly #store: UpstreamStore;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #startedAt: number;
  readonly #saving: Loop;
  readonly #sweeping: Loop;
  /** By gateway, the oldest first. */
  readonly #reporters = new Map<string, Reporter>();
  #resources: readonly GatewayResource[] | undefined;
  /** The record as the store has it. `undefined` until it has been read. */
  #saved: string | undefined;
  #saveError: string | undefined;
  #listener = (): void => {};
  #isStopped = false;

  constructor(store: UpstreamStore, clock: Clock, log: Log) {
    this.#store = store;
    this.#clock = clock;
    this.#log = log;
    this.#startedAt = clock.now();
    this.#saving = loop(clock, () => this.#save());
    this.#sweeping = loop(clock, async () => this.#sweep());
  }

  get hasReports(): boolean {
    return this.#reporters.size > 0;
  }

  onChange(listener: () => void): void {
    this.#listener = listener;
  }

  isSilent(place: string): boolean {
    return place.endsWith(SILENT);
  }

  /** Tells whether this version of the gateway's resources is known. */
  hear({ gateway, version, resources }: Configuration): boolean {
    if (this.#saved === undefined) throw new CommandError('not-ready', 'the store has not been read yet');
    const before = this.#reporters.get(gateway);
    const held = resources ? this.#shared(resources) : before?.version === version && before;
    if (!held) return false;
    if (!before && this.#reporters.size >= MAX_REPORTERS) this.#makeRoom();
    this.#reporters.set(gateway, { ...held, gateway, version, heardAt: this.#clock.now(), silentSince: undefined });
    if (before?.digest !== held.digest || before.silentSince !== undefined) this.#changed();
    return true;
  }

  /** Resolves when each gateway has confirmed a configuration that it read after this call, or has fallen silent. */
  async catchUp(): Promise<void> {
    const readBy = this.#clock.now() + REREAD_MS;
    await sleep(this.#clock, Math.max(0, this.#startedAt + RECONNECT_MS - this.#clock.now()));
    await this.#hearFromAll(readBy);
  }

  /** Forgets that silent gateways declare or name an upstream. Tells whether any did. */
  forget(name: string): boolean {
    const concerns = (excerpt: Excerpt): boolean =>
      declaredName(excerpt) === name || excerpt.names?.includes(name) === true;
    const without = (excerpt: Excerpt): Excerpt => ({
      ...excerpt,
      declaration: declaredName(excerpt) === name ? undefined : excerpt.declaration,
      names: excerpt.names?.filter((other) => other !== name),
    });
    const silent = [...this.#reporters].filter(
      ([, each]) => each.silentSince !== undefined && each.resources.some(concerns),
    );
    for (const [key, reporter] of silent) {
      const resources = reporter.resources.map((excerpt) => (concerns(excerpt) ? without(excerpt) : excerpt));
      this.#reporters.set(key, { ...reporter, ...this.#shared(resources), version: undefined });
    }
    if (silent.length > 0) this.#changed();
    return silent.length > 0;
  }

  stop(): void {
    this.#isStopped = true;
    this.#saving.stop();
    this.#sweeping.stop();
  }

  async #list(): Promise<readonly GatewayResource[]> {
    if (this.#saved === undefined) {
      const holdings = await readRecord(this.#store);
      const now = this.#clock.now();
      // The record may come from a backup. So it counts only after the gateways have had a moment to say what is true
      // now.
      const heardAt = now + RECONNECT_MS - UNHEARD_MS;
      for (const holding of holdings) this.#reporters.set(holding.gateway, { ...holding, heardAt });
      this.#saved = JSON.stringify(recordOf(holdings));
      this.#sweeping.request();
      await this.#hearFromAll(now);
    }
    this.#resources ??= resourcesOf([...this.#reporters.values()]);
    return this.#resources;
  }

  async #hearFromAll(since: number): Promise<void> {
    const isAwaited = ({ heardAt, silentSince }: Reporter): boolean => silentSince === undefined && heardAt < since;
    while (!this.#isStopped && [...this.#reporters.values()].some(isAwaited)) await sleep(this.#clock, CHECK_MS);
  }

  #shared(resources: readonly Excerpt[]): Pick<Holding, 'digest' | 'resources'> {
    const digest = hashOf(resources);
    return {
      digest,
      resources: [...this.#reporters.values()].find((each) => each.digest === digest)?.resources ?? resources,
    };
  }

  #makeRoom(): void {
    const [key] = [...this.#reporters].find(([, { silentSince }]) => silentSince !== undefined) ?? [];
    if (key === undefined) throw new CommandError('refused', `over ${MAX_REPORTERS} gateways declare at once`);
    this.#reporters.delete(key);
  }

  #changed(): void {
    this.#resources = undefined;
    this.#listener();
    this.#saving.request();
  }

  #sweep(): number {
    const [now, wall] = [this.#clock.now(), this.#clock.wall()];
    for (const [key, reporter] of this.#reporters) {
      const { heardAt, silentSince, resources } = reporter;
      if (silentSince === undefined ? now < heardAt + UNHEARD_MS : wall < silentSince + FORGOTTEN_MS) continue;
      if (silentSince === undefined && resources.length > 0)
        this.#reporters.set(key, { ...reporter, silentSince: wall });
      else this.#reporters.delete(key);
      this.#changed();
    }
    return now + RECHECK_MS;
  }

  async #save(): Promise<number> {
    const record = recordOf([...this.#reporters.values()]);
    const text = JSON.stringify(record);
    try {
      if (text !== this.#saved) await this.#store.put(RECORD_ID, record);
      [this.#saved, this.#saveError] = [text, undefined];
      return Infinity;
    } catch (cause) {
      const error = messageOf(cause);
      if (error !== this.#saveError) this.#log.warn({ error }, "cannot store the gateways' declarations; trying again");
      [this.#saved, this.#saveError] = ['', error];
      return this.#clock.now() + RECHECK_MS;
    }
  }
}
