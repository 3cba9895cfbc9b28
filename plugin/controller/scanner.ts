/**
 * Reads declarations from the gateway, and never writes them. All reads go through one loop, so an older scan
 * cannot replace a newer one (G3), and a scan that is not complete changes nothing. Scans slow down for as long as
 * something would tell us of a change: the etcd watch, or the gateways' reports.
 */

import type { Collection } from '../../admin-client/wire.js';
import { type Catalog, CatalogBuilder, type Scan } from '../declarations/catalog.js';
import { DECLARING_COLLECTIONS, type Resource, resourceOf, sameResource } from '../declarations/resources.js';
import type { ControllerSettings } from '../declarations/settings.js';
import { backoffMs, type Clock, sleep, wallTime } from '../lib/clock.js';
import { type Log, messageOf } from '../lib/log.js';
import { type Loop, loop } from '../lib/schedule.js';
import { BACKSTOP_MS } from '../model/delays.js';
import type { Observer } from '../model/events.js';
import type { DeclarationSource, GatewayResource, Listed } from '../model/ports.js';
import { type ControllerStatus, timestampOf } from '../model/status.js';
import type { ScanBudget } from '../sync/scan-budget.js';

/** Beyond this many changed resources, one scan is cheaper than a read of each. */
const MAX_SINGLE_READS = 50;
/** New declarations that are judged in one turn of the event loop. Thousands at once would cost a leader its lease. */
const SLICE = 50;

type Lists = readonly Listed<GatewayResource>[];

interface Contents {
  /** By place. */
  readonly resources: Map<string, Resource>;
  readonly gaps: readonly string[];
}

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly declarations: DeclarationSource;
  readonly budget: ScanBudget;
  /** Stream routes declare nothing, so they are read only while a deletion depends on them. */
  needsStreamRoutes(): boolean;
  /** Until when gateways vouch that this collection is as we last read it. */
  vouchedUntil(collection: Collection): number;
  onScan(scan: Scan): void;
  onFailure(): void;
}

export class Scanner {
  readonly #ports: Ports;
  readonly #loop: Loop;
  #settings: ControllerSettings;
  #builder: CatalogBuilder;
  #resources = new Map<string, Resource>();
  /** The lists that `#resources` was made from, unless a single read has changed it since. */
  #lists: Lists = [];
  #scan: Scan | undefined;
  /** Resources that the watch or a gateway says have changed, by place. */
  readonly #hints = new Map<string, { readonly collection: Collection; readonly id: string }>();
  /** `silent`: a scan found a change that the watch did not report, as after a restore of etcd. */
  #watch: 'off' | 'live' | 'silent' = 'off';
  #attemptedAt = -Infinity;
  #requestedAt = Infinity;
  #gaps: readonly string[] = [];
  #failures = 0;
  #error: string | undefined;

  constructor(settings: ControllerSettings, ports: Ports) {
    this.#settings = settings;
    this.#ports = ports;
    this.#builder = new CatalogBuilder(settings);
    this.#loop = loop(ports.clock, () => this.#run());
  }

  /** A sentence for each resource that could not be read, and each declaration that has no name. */
  get problems(): readonly string[] {
    return [...(this.#scan?.problems ?? []), ...this.#gaps];
  }

  get error(): string | undefined {
    return this.#error;
  }

  get watching(): boolean {
    return this.#watch === 'live';
  }

  get intervalMs(): number {
    return this.#gapMs(this.#ports.clock.now() < this.#quietUntil() ? BACKSTOP_MS : 0);
  }

  /** Whether the declarations are known as of this time, or are as recent as the gateway allows. */
  isCurrentAt(at: number): boolean {
    const isQuiet = this.watching || this.#ports.clock.now() < this.#quietUntil();
    return isQuiet || this.#failures > 0 || (this.#scan?.startedAt ?? -Infinity) >= at;
  }

  status(): Pick<ControllerStatus, 'scanned_at' | 'scan_interval_ms' | 'watching'> {
    const scannedAt = timestampOf(wallTime(this.#ports.clock, this.#scan?.startedAt));
    return { scanned_at: scannedAt, scan_interval_ms: Math.round(this.intervalMs), watching: this.watching };
  }

  configure(settings: ControllerSettings): void {
    this.#settings = settings;
    this.#builder = new CatalogBuilder(settings);
    if (this.#scan) this.#publish(this.#scan);
    this.reschedule();
  }

  /** Call this when the next scan may be due sooner than it was. */
  reschedule(): void {
    this.#loop.request(this.#dueAt());
  }

  /** Asks for a complete scan that starts at `at`. */
  request(at: number): void {
    this.#requestedAt = Math.min(this.#requestedAt, at);
    this.#loop.request(at);
  }

  /** Resolves after a scan that began after this call; `error` tells how it went. */
  scanNow(): Promise<void> {
    this.request(this.#ports.clock.now());
    return this.#loop.runAgain();
  }

  /** The etcd watch has reported a change. */
  notice(collection: Collection, id: string): void {
    if (this.#watch === 'silent') this.#watch = 'live';
    this.read(collection, id);
  }

  /** Reads one resource that has changed, unless a scan is due anyway. */
  read(collection: Collection, id: string): void {
    this.#hints.set(`${collection}/${id}`, { collection, id });
    if (this.#failures === 0) this.#loop.request();
  }

  setWatching(live: boolean): void {
    this.#watch = live ? 'live' : 'off';
    // The watch does not report what changed before it began.
    if (live) this.request(this.#ports.clock.now());
    else this.reschedule();
  }

  stop(): void {
    this.#loop.stop();
  }

  #dueAt(): number {
    if (this.#failures > 0) return this.#requestedAt;
    const [soonest, latest] = [this.#attemptedAt + this.#gapMs(0), this.#attemptedAt + this.#gapMs(BACKSTOP_MS)];
    return Math.min(this.#requestedAt, latest, Math.max(soonest, this.#quietUntil()));
  }

  #gapMs(leastMs: number): number {
    return this.#ports.budget.scanGapMs(Math.max(leastMs, this.#settings.scanIntervalMs));
  }

  /** Until when we can count on being told of a change. It is `-Infinity` while we have been told of one. */
  #quietUntil(): number {
    if (this.watching) return this.#hints.size === 0 ? Infinity : -Infinity;
    // All empty clusters look alike, so a gateway that reports holding nothing may belong to another cluster.
    if (this.#scan === undefined || this.#resources.size === 0) return -Infinity;
    return Math.min(...collectionsOf(this.#scan.hasStreamRoutes).map((each) => this.#ports.vouchedUntil(each)));
  }

  async #run(): Promise<number> {
    const { clock, log } = this.#ports;
    try {
      if (this.#scan === undefined || clock.now() >= this.#dueAt()) await this.#readAll();
      else if (this.#hints.size > 0 && this.#hints.size <= MAX_SINGLE_READS) await this.#readHinted(this.#scan);
    } catch (error) {
      if (messageOf(error) !== this.#error) log.warn({ error: messageOf(error) }, 'cannot read declarations; waiting');
      this.#error = messageOf(error);
      this.#failures += 1;
      const longestMs = Math.min(Math.max(1000, this.#settings.scanIntervalMs), this.#settings.refreshIntervalMs);
      this.#requestedAt = clock.now() + backoffMs(clock, this.#failures, 500, longestMs);
      if (this.#scan) this.#publish({ ...this.#scan, unbrokenSince: undefined });
      if (this.#failures === 1) this.#ports.onFailure();
    }
    return this.#dueAt();
  }

  async #readAll(): Promise<void> {
    const { clock, log, declarations, budget, observe } = this.#ports;
    const startedAt = clock.now();
    const backstop = this.watching && startedAt < this.#requestedAt && this.#hints.size === 0;
    const hasStreamRoutes = this.#ports.needsStreamRoutes();
    this.#attemptedAt = startedAt;
    this.#requestedAt = Infinity;
    this.#hints.clear();
    const lists = await readLists(declarations, hasStreamRoutes).catch((error: unknown) => {
      observe({ kind: 'scan', ok: false, durationMs: clock.now() - startedAt });
      throw error;
    });
    budget.scanCost.add(clock.now() - startedAt);
    observe({ kind: 'scan', ok: true, durationMs: clock.now() - startedAt });
    const isSame = lists.length === this.#lists.length && lists.every((list, index) => list === this.#lists[index]);
    if (!isSame) await this.#take(lists, backstop);
    if (this.#error !== undefined) log.info({}, 'declarations can be read again');
    this.#error = undefined;
    this.#failures = 0;
    log.debug({ resources: this.#resources.size, ms: Math.round(clock.now() - startedAt) }, 'scanned');
    const unbrokenSince = this.#gaps.length > 0 ? undefined : (this.#scan?.unbrokenSince ?? startedAt);
    this.#publish({ startedAt, unbrokenSince, hasStreamRoutes }, isSame ? this.#scan : undefined);
  }

  async #take(lists: Lists, isBackstop: boolean): Promise<void> {
    const { clock, log } = this.#ports;
    const { resources, gaps } = resourcesIn(lists);
    let prepared = 0;
    for (const _ of this.#builder.prepare(resources.values())) if (++prepared % SLICE === 0) await sleep(clock, 0);
    if (isBackstop && this.watching && this.#hints.size === 0 && declareDifferently(this.#resources, resources)) {
      this.#watch = 'silent';
      log.warn({}, 'a scan found a change that the etcd watch did not tell');
    }
    for (const gap of gaps) if (!this.#gaps.includes(gap)) log.warn({ problem: gap }, 'passed over; deletions wait');
    this.#lists = lists;
    this.#resources = resources;
    this.#gaps = gaps;
  }

  async #readHinted(scan: Scan): Promise<void> {
    const hints = [...this.#hints].filter(([, hint]) => hint.collection !== 'stream_routes' || scan.hasStreamRoutes);
    this.#hints.clear();
    const entries = await Promise.all(
      hints.map(([, { collection, id }]) => this.#ports.declarations.get(collection, id)),
    );
    this.#lists = [];
    for (const [index, [place, { collection }]] of hints.entries()) {
      const entry = entries[index];
      if (entry) this.#resources.set(place, resourceOf(collection, entry));
      else this.#resources.delete(place);
    }
    this.#publish(scan);
  }

  #publish(scan: Omit<Scan, keyof Catalog>, unchanged?: Catalog): void {
    const { claims, references, problems } = unchanged ?? this.#builder.build(this.#resources.values());
    const known = new Set(this.#scan?.problems);
    for (const problem of problems) {
      if (!known.has(problem)) this.#ports.log.warn({ problem }, 'declaration ignored');
    }
    this.#scan = { ...scan, claims, references, problems };
    this.#ports.onScan(this.#scan);
  }
}

function declareDifferently(a: ReadonlyMap<string, Resource>, b: ReadonlyMap<string, Resource>): boolean {
  return [...a.keys(), ...b.keys()].some((place) => !sameResource(a.get(place), b.get(place)));
}

function collectionsOf(withStreamRoutes: boolean): readonly Collection[] {
  return withStreamRoutes ? [...DECLARING_COLLECTIONS, 'stream_routes'] : DECLARING_COLLECTIONS;
}

function readLists(source: Pick<DeclarationSource, 'list'>, withStreamRoutes: boolean): Promise<Lists> {
  return Promise.all(collectionsOf(withStreamRoutes).map((collection) => source.list(collection)));
}

export async function readResources(
  source: Pick<DeclarationSource, 'list'>,
  withStreamRoutes: boolean,
): Promise<Contents> {
  return resourcesIn(await readLists(source, withStreamRoutes));
}

function resourcesIn(lists: Lists): Contents {
  const resources = lists.flatMap(({ items }) => items.map((item) => resourceOf(item.collection, item)));
  return { resources: new Map(resources.map((each) => [each.place, each])), gaps: lists.flatMap(({ gaps }) => gaps) };
}
