/**
 * Keeps a listing for each selector in use, keyed by what it means and by who asked (G4). A new selector is listed
 * at once and alone (G3); after that all are refreshed on one beat, so that they can share calls. A selector has one
 * call in flight at most, and a failure leaves its last listing in place (G5).
 */
import { LRUCache } from 'lru-cache';
import { hashOf } from '../declarations/declaration.js';
import type { ControllerSettings } from '../declarations/settings.js';
import { Alarm, backoffMs, type Clock } from '../lib/clock.js';
import { getOrInsert, groupBy } from '../lib/collections.js';
import type { Log } from '../lib/log.js';
import { type Cloud, type Failure, failureOf, type Instance, type Scope, scopeKey } from '../model/cloud.js';
import type { Observer } from '../model/events.js';
import type { Listing, SourceEvidence } from '../model/evidence.js';
import type { Source } from '../model/selector.js';
import { type Look, patch, withHalted } from './patch.js';
import { deriveQueries, type Query, TagIndex } from './queries.js';

const MAX_CACHED_INSTANCES = 2_000_000;
const FIRST_RETRY_MS = 2000;
/** How long a look-up is remembered, to correct listings that lag behind it. */
const LOOK_MEMORY_MS = 120_000;

export type ListingCache = LRUCache<string, Listing>;

/** The selectors that one look-up by id can serve: those of one scope, with the same raw filters. */
export type QueryGroup = Scope & Pick<Source, 'filters'>;

export function queryGroupKey(lane: QueryGroup): string {
  return `${scopeKey(lane)}/${JSON.stringify(lane.filters)}`;
}

interface Subscription extends QueryGroup, Pick<Source, 'tags'> {
  readonly key: string;
  readonly lane: string;
  /** Upstream ids. */
  readonly users: Set<string>;
  dueAt: number;
  attemptedAt: number;
  inFlight: boolean;
  failures: number;
  failure: Failure | undefined;
  listedAt: number | undefined;
  account: string | undefined;
  /** For the end of the next attempt. */
  readonly waiting: (() => void)[];
}

export interface ListingPorts {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly cloud: Cloud;
  readonly cache?: ListingCache;
  readonly onProgress?: (instances: number) => void;
  onChange(upstreamId: string): void;
}

export class Listings {
  readonly #ports: ListingPorts;
  readonly #cache: ListingCache;
  readonly #alarm: Alarm;
  readonly #tickOrigin: number;
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #byUser = new Map<string, ReadonlySet<Subscription>>();
  /** Recent look-ups by lane, oldest first. */
  readonly #looks = new Map<string, Look[]>();
  #keys = new WeakMap<Source, string>();
  #settings: ControllerSettings;

  constructor(settings: ControllerSettings, ports: ListingPorts) {
    this.#settings = settings;
    this.#ports = ports;
    this.#cache =
      ports.cache ??
      new LRUCache({ maxSize: MAX_CACHED_INSTANCES, sizeCalculation: ({ instances }) => instances.length + 1 });
    this.#alarm = new Alarm(ports.clock, () => this.#listDue());
    this.#tickOrigin = ports.clock.now();
  }

  /** Users must subscribe again afterwards, since changed credentials give a selector another key. */
  configure(settings: ControllerSettings): void {
    this.#settings = settings;
    this.#keys = new WeakMap();
    for (const subscription of this.#subscriptions.values()) this.#reschedule(subscription, this.#nextTick());
  }

  /** Replaces what this upstream uses. A listing that no one uses is dropped, so it cannot return when old. */
  subscribe(user: string, sources: readonly Source[]): void {
    const wanted = new Set(sources.map((source) => this.#subscription(source)));
    for (const subscription of wanted) subscription.users.add(user);
    for (const subscription of this.#byUser.get(user) ?? []) {
      if (wanted.has(subscription)) continue;
      subscription.users.delete(user);
      if (subscription.users.size === 0) this.#drop(subscription);
    }
    if (wanted.size > 0) this.#byUser.set(user, wanted);
    else this.#byUser.delete(user);
  }

  /** Of a source that is subscribed to. */
  state(source: Source): Omit<SourceEvidence, 'members'> {
    const { key, failure, listedAt, attemptedAt, inFlight, account } = this.#subscription(source);
    return { listing: this.#cache.get(key), failure, listedAt, calledAt: inFlight ? attemptedAt : undefined, account };
  }

  /** Sees to one attempt that starts at `at` or later. Asking again changes nothing, so a failure cannot loop. */
  request(source: Source, at: number): void {
    const subscription = this.#subscription(source);
    if (subscription.attemptedAt < at) this.#reschedule(subscription, at);
  }

  /** Lists one upstream's selectors, or all, and resolves when each has succeeded or failed. */
  async refresh(user?: string): Promise<void> {
    const subscriptions = user === undefined ? this.#subscriptions.values() : (this.#byUser.get(user) ?? []);
    await Promise.all(
      [...subscriptions].map((subscription) => {
        this.#reschedule(subscription, this.#ports.clock.now());
        return new Promise<void>((resolve) => subscription.waiting.push(resolve));
      }),
    );
  }

  /** Those that could hold an instance of this region. */
  lanes(region: string | undefined): QueryGroup[] {
    const inRegion = [...this.#subscriptions.values()].filter((each) => (region ?? each.region) === each.region);
    return [...new Map(inRegion.map((subscription) => [subscription.lane, subscription])).values()];
  }

  /** Brings the listings of a lane up to date with a look-up, and those that are still on their way too. */
  apply(lane: QueryGroup, look: Look): void {
    const key = queryGroupKey(lane);
    getOrInsert(this.#looks, key, () => []).push(look);
    for (const subscription of this.#subscriptions.values()) {
      const listing = subscription.lane === key ? this.#cache.peek(subscription.key) : undefined;
      const patched = listing && patch(listing, subscription, [look]);
      if (patched === undefined || patched === listing) continue;
      this.#keep(subscription, patched);
      for (const user of subscription.users) this.#ports.onChange(user);
    }
  }

  stop(): void {
    for (const subscription of this.#subscriptions.values()) this.#drop(subscription);
    this.#alarm.set(Infinity);
  }

  #subscription(source: Source): Subscription {
    const { region, credentials, tags, filters } = source;
    const entry = credentials === undefined ? undefined : this.#settings.aws.credentials.get(credentials);
    const key = this.#keys.get(source) ?? `${queryGroupKey(source)}/${JSON.stringify(tags)}/${hashOf(entry ?? {})}`;
    this.#keys.set(source, key);
    return getOrInsert(this.#subscriptions, key, () => {
      const now = this.#ports.clock.now();
      this.#alarm.advance(now);
      return {
        ...{ key, lane: queryGroupKey(source), region, credentials, tags, filters, users: new Set(), waiting: [] },
        ...{ dueAt: now, attemptedAt: -Infinity, inFlight: false, failures: 0 },
        ...{ failure: undefined, listedAt: undefined, account: entry?.roleArn?.split(':')[4] },
      };
    });
  }

  #drop(subscription: Subscription): void {
    this.#subscriptions.delete(subscription.key);
    this.#cache.delete(subscription.key);
    for (const resolve of subscription.waiting.splice(0)) resolve();
  }

  #reschedule(subscription: Subscription, at: number): void {
    subscription.dueAt = Math.min(subscription.dueAt, at);
    if (!subscription.inFlight) this.#alarm.advance(subscription.dueAt);
  }

  #nextTick(): number {
    const { refreshIntervalMs } = this.#settings;
    const ticks = Math.floor((this.#ports.clock.now() - this.#tickOrigin) / refreshIntervalMs) + 1;
    return this.#tickOrigin + ticks * refreshIntervalMs;
  }

  #listDue(): void {
    const now = this.#ports.clock.now();
    const due: Subscription[] = [];
    let nextAt = Infinity;
    let oldestAt = now;
    for (const subscription of this.#subscriptions.values()) {
      if (subscription.inFlight) oldestAt = Math.min(oldestAt, subscription.attemptedAt);
      else if (subscription.dueAt <= now) due.push(subscription);
      else nextAt = Math.min(nextAt, subscription.dueAt);
    }
    this.#alarm.set(nextAt);
    for (const [lane, looks] of this.#looks) {
      const recent = looks.filter(({ startedAt }) => startedAt > oldestAt - LOOK_MEMORY_MS);
      if (recent.length > 0) this.#looks.set(lane, recent);
      else this.#looks.delete(lane);
    }
    for (const sameLane of groupBy(due, ({ lane }) => lane).values()) {
      for (const query of deriveQueries(sameLane)) void this.#list(query);
    }
  }

  async #list({ filters, covers }: Query<Subscription>): Promise<void> {
    const { clock, log, cloud, observe, onProgress } = this.#ports;
    const [first] = covers;
    if (first === undefined) return;
    const { region, credentials } = first;
    const startedAt = clock.now();
    const waiting = covers.flatMap((subscription) => subscription.waiting.splice(0));
    for (const each of covers) Object.assign(each, { inFlight: true, attemptedAt: startedAt, dueAt: Infinity });
    for (const { users, listedAt } of covers)
      if (listedAt === undefined) for (const user of users) this.#ports.onChange(user);
    let instances: readonly Instance[] = [];
    let failure: Failure | undefined;
    try {
      instances = await cloud.describeInstances({ region, credentials }, filters, { onPage: onProgress });
    } catch (error) {
      failure = failureOf(error);
    }
    const live = covers.filter((subscription) => this.#subscriptions.get(subscription.key) === subscription);
    observe({ kind: 'listing', region, failure: failure?.reason, durationMs: clock.now() - startedAt });
    if (live.some((subscription) => subscription.failure?.reason !== failure?.reason)) {
      if (failure) log.warn({ region, credentials, ...failure }, 'cannot list instances; nodes stay as they are');
      else log.info({ region, credentials }, 'instances can be listed again');
    }
    const failures = failure ? Math.max(0, ...live.map((subscription) => subscription.failures)) + 1 : 0;
    const dueAt = failure
      ? clock.now() + backoffMs(clock, failures, FIRST_RETRY_MS, this.#settings.refreshIntervalMs)
      : this.#nextTick();
    const index = new TagIndex(instances);
    for (const subscription of live) {
      Object.assign(subscription, { inFlight: false, failure, failures });
      if (!failure) this.#store(subscription, { instances: index.select(subscription.tags), startedAt });
      this.#reschedule(subscription, dueAt);
      for (const user of subscription.users) this.#ports.onChange(user);
    }
    for (const resolve of waiting) resolve();
  }

  #store(subscription: Subscription, listing: Listing): void {
    const looks = withHalted(this.#looks.get(subscription.lane) ?? [], this.#cache.peek(subscription.key));
    this.#keep(subscription, patch(listing, subscription, looks));
    subscription.listedAt = listing.startedAt;
  }

  #keep(subscription: Subscription, listing: Listing): void {
    this.#cache.set(subscription.key, listing);
    subscription.account ??= listing.instances[0]?.account;
  }
}
