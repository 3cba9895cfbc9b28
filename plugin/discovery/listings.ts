/**
 * Keeps a listing for each selector in use. A listing belongs to the selector's conditions and credentials, so a
 * changed selector never gets the old one's instances (G4). A new selector is listed at once (G3). After that, all are
 * refreshed at the same moment, so that they can share calls. A failure leaves the last listing in place (G5). A shared
 * call that fails is split up until the selector at fault is listed alone (G11).
 */

import { LRUCache } from 'lru-cache';
import { hashOf } from '../declarations/hash.js';
import { backoffMs } from '../lib/clock.js';
import { getOrInsert, groupBy } from '../lib/collections.js';
import { Schedule } from '../lib/schedule.js';
import { CloudError, type Failure, failureOf, type Instance, type Scope, scopeKey } from '../model/cloud.js';
import { FIRST_RETRY_MS } from '../model/delays.js';
import { liftTagFilters } from '../model/filters.js';
import type { Source } from '../model/selector.js';
import type { CredentialSettings } from '../model/settings.js';
import type { Context } from './context.js';
import { deriveQueries, TagIndex } from './queries.js';
import { type ListingCache, type ListingReader, type Seen, Subscription } from './subscription.js';

export type { ListingCache };

/** Beyond this many listed instances in all, the oldest listing is dropped. Its nodes stay in their upstreams. */
const MAX_CACHED_INSTANCES = 2_000_000;

export interface ListingOptions {
  readonly cache?: ListingCache;
  readonly onProgress?: (instances: number) => void;
}

interface Ports extends Context, ListingOptions {
  credentials(name: string): CredentialSettings | undefined;
  /** The latest lookups of a scope, by instance id. */
  recent(scopeKey: string): ReadonlyMap<string, Seen>;
}

interface ScopeState {
  readonly scope: Scope;
  readonly subscriptions: Set<Subscription>;
  /** By instance id, how many of the scope's listings contain that instance. */
  readonly holders: Map<string, number>;
  /** When a listing last succeeded. */
  succeededAt: number;
}

export class Listings {
  readonly #ports: Ports;
  readonly #cache: ListingCache;
  readonly #schedule: Schedule<Subscription>;
  readonly #subscriptions = new Map<string, Subscription>();
  /** By `scopeKey`. */
  readonly #scopes = new Map<string, ScopeState>();
  #cohorts = 0;

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#cache =
      ports.cache ??
      new LRUCache({
        maxSize: MAX_CACHED_INSTANCES,
        sizeCalculation: ({ instances }) => instances.length + 1,
        dispose: (_listing, key, reason) => {
          if (reason === 'evict') for (const reader of this.#subscriptions.get(key)?.readers ?? []) reader.changed();
        },
      });
    this.#schedule = new Schedule<Subscription>(
      ports.clock,
      (covers) => this.#list(covers),
      (due) =>
        [...groupBy(due, ({ queryGroup, cohort }) => `${cohort} ${queryGroup}`).values()]
          .flatMap(deriveQueries)
          .map(({ covers }) => covers),
    );
  }

  in(scope: Scope): Subscription[] {
    return [...(this.#scopes.get(scopeKey(scope))?.subscriptions ?? [])];
  }

  /** Gives the scopes in use in a region, or in all regions, and tells for each whether it has listed this instance. */
  scopes(region: string | undefined, instanceId: string): { scope: Scope; holds: boolean }[] {
    return [...this.#scopes.values()]
      .filter(({ scope }) => scope.region === (region ?? scope.region))
      .map(({ scope, holders }) => ({ scope, holds: holders.has(instanceId) }));
  }

  subscribe(reader: ListingReader, source: Source): Subscription {
    const selector = { ...source, ...liftTagFilters(source) };
    const entry = source.credentials === undefined ? undefined : this.#ports.credentials(source.credentials);
    const key = JSON.stringify([scopeKey(source), selector.tags, selector.filters, entry && hashOf(entry)]);
    const subscription = getOrInsert(this.#subscriptions, key, () => {
      const { holders, subscriptions } = getOrInsert(this.#scopes, scopeKey(source), () => ({
        scope: { region: source.region, credentials: source.credentials },
        subscriptions: new Set<Subscription>(),
        holders: new Map(),
        succeededAt: -Infinity,
      }));
      const created = new Subscription(key, selector, entry?.roleArn?.split(':')[4], this.#cache, holders);
      subscriptions.add(created);
      this.#schedule.add(created);
      return created;
    });
    subscription.readers.add(reader);
    return subscription;
  }

  /** A listing that no one uses is dropped, so that its old instances cannot come back if the selector does. */
  unsubscribe(reader: ListingReader, subscription: Subscription): void {
    if (!subscription.readers.delete(reader) || subscription.readers.size > 0) return;
    this.#subscriptions.delete(subscription.key);
    this.#schedule.delete(subscription);
    subscription.drop();
    const key = scopeKey(subscription.scope);
    const { subscriptions } = this.#scopes.get(key) ?? {};
    if (subscriptions?.delete(subscription) && subscriptions.size === 0) this.#scopes.delete(key);
  }

  /**
   * Makes sure that one attempt starts at `at` or later. Asking again changes nothing, so a failure cannot cause a
   * loop.
   */
  request(subscription: Subscription, at: number): void {
    if (subscription.attemptedAt >= at || subscription.askedAt <= at) return;
    subscription.askedAt = at;
    if (!subscription.inFlight) this.#schedule.request(subscription, at);
  }

  /** Resolves when a new attempt has succeeded or failed. */
  refresh(subscription: Subscription, urgent: boolean): Promise<void> {
    subscription.urgent ||= urgent;
    return this.#schedule.runAgain(subscription);
  }

  /** Call this when the refresh interval has changed. */
  reschedule(): void {
    for (const subscription of this.#subscriptions.values())
      this.#schedule.request(subscription, this.#ports.nextTick());
  }

  async #list(covers: readonly Subscription[]): Promise<void> {
    const { clock, log, cloud, observe, onProgress } = this.#ports;
    const [first] = covers;
    const [query] = deriveQueries(covers);
    if (first === undefined || query === undefined) return;
    const { scope } = first;
    const [reader] = first.readers;
    const queuedAt = clock.now();
    const urgent = covers.some((subscription) => subscription.urgent);
    let sentAt: number | undefined;
    const onSent = (sent: boolean): void => {
      if (sent) sentAt ??= clock.now();
      for (const subscription of covers) subscription.noteCall(sent ? clock.now() : undefined);
    };
    for (const subscription of covers) Object.assign(subscription, { inFlight: true, urgent: false });
    let instances: readonly Instance[] = [];
    let failure: Failure | undefined;
    let invalid = false;
    try {
      const options = { owner: reader?.id, urgent, onSent, onPage: onProgress };
      instances = await cloud.describeInstances(scope, query.filters, options);
    } catch (error) {
      failure = failureOf(error);
      invalid = error instanceof CloudError && error.invalid;
    }
    for (const subscription of covers) Object.assign(subscription, { inFlight: false, calledAt: undefined });
    const startedAt = sentAt ?? queuedAt;
    const durationMs = clock.now() - startedAt;
    const live = covers.filter((subscription) => this.#schedule.has(subscription));
    const counts = {
      selectors: covers.length,
      instances: instances.length,
      waitedMs: Math.round(startedAt - queuedAt),
    };
    log.debug({ ...scope, ...counts, durationMs: Math.round(durationMs), ...failure }, 'listing ended');
    if (invalid && covers.length > 1) {
      for (const subscription of live) subscription.urgent ||= urgent;
      return void (await Promise.all(halves(live).map((half) => this.#list(half))));
    }
    observe({ kind: 'listing', region: scope.region, failure: failure?.reason, durationMs });
    if (live.some((subscription) => subscription.failure?.reason !== failure?.reason)) {
      if (failure) log.warn({ ...scope, ...failure }, 'cannot list instances; nodes stay as they are');
      else log.info({ ...scope }, 'instances can be listed again');
    }
    const state = this.#scopes.get(scopeKey(scope));
    if (state && !failure) state.succeededAt = clock.now();
    // A failed call is split once. It is split further only while other listings succeed, since an outage must not
    // multiply the calls.
    const suspect = first.cohort === 0 || (state?.succeededAt ?? -Infinity) >= first.attemptedAt;
    if (invalid || (failure?.reason === 'DiscoveryError' && suspect)) this.#split(live);
    this.#settle(live, { instances, failure, invalid, startedAt });
  }

  #settle(
    live: readonly Subscription[],
    outcome: { instances: readonly Instance[]; failure: Failure | undefined; invalid: boolean; startedAt: number },
  ): void {
    const { clock, recent, nextTick, refreshIntervalMs } = this.#ports;
    const { instances, failure, invalid, startedAt } = outcome;
    const failures = failure ? Math.max(0, ...live.map((subscription) => subscription.failures)) + 1 : 0;
    const dueAt = failure ? clock.now() + backoffMs(clock, failures, FIRST_RETRY_MS, refreshIntervalMs()) : nextTick();
    const index = new TagIndex(instances);
    for (const subscription of live) {
      const { tags, scope } = subscription;
      const asked = subscription.askedAt <= startedAt;
      const differs = !failure && subscription.store(index.select(tags), startedAt, recent(scopeKey(scope)));
      const news = asked || differs || subscription.failure?.message !== failure?.message;
      Object.assign(subscription, { failure, failures, refused: invalid, attemptedAt: startedAt });
      if (!failure) subscription.cohort = 0;
      if (asked) subscription.askedAt = Infinity;
      this.#schedule.request(subscription, Math.min(dueAt, subscription.askedAt));
      if (news) for (const reader of subscription.readers) reader.listed();
    }
  }

  #split(subscriptions: readonly Subscription[]): void {
    for (const half of halves(subscriptions)) {
      const cohort = ++this.#cohorts;
      for (const subscription of half) subscription.cohort = cohort;
    }
    // The halves are different calls, so their back-off starts afresh.
    if (subscriptions.length > 1) for (const subscription of subscriptions) subscription.failures = 0;
  }
}

function halves<Item>(items: readonly Item[]): Item[][] {
  const middle = Math.ceil(items.length / 2);
  return [items.slice(0, middle), items.slice(middle)];
}
