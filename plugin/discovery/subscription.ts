/**
 * Keeps what is known about one selector: its last listing, corrected by later lookups. The newer answer wins, with an
 * allowance for AWS's lag. The list of instances is replaced only when it differs, so comparing two lists by identity
 * shows whether anything has changed.
 */

import { isDeepStrictEqual } from 'node:util';
import type { LRUCache } from 'lru-cache';
import { type Failure, type Filter, type Instance, type Scope, scopeKey } from '../model/cloud.js';
import { EC2_LAG_MS } from '../model/delays.js';
import type { Listing, SourceEvidence } from '../model/evidence.js';
import { type Condition, meetsAll } from '../model/selector.js';
import type { Reader } from './context.js';

interface IndexedListing extends Listing {
  readonly byId: ReadonlyMap<string, Instance>;
}

export type ListingCache = LRUCache<string, IndexedListing>;

/** An instance as one call showed it. `at` is when that call started. */
export interface Seen {
  readonly instance: Instance;
  readonly at: number;
  /** Whether AWS returned it under the selector's raw filters, if it was asked that. */
  readonly passes?: boolean;
}

export interface ListingReader extends Reader {
  /** Called when the instances or the failure have changed, or when the reader asked for this listing. */
  listed(): void;
}

const NOTHING: IndexedListing = { instances: [], byId: new Map(), startedAt: -Infinity };

export class Subscription {
  readonly key: string;
  readonly scope: Scope;
  readonly tags: readonly Condition[];
  /** The raw filters, which only AWS can evaluate. */
  readonly filters: readonly Filter[];
  /** Equal for selectors of one scope with the same raw filters, which can share calls. */
  readonly queryGroup: string;
  readonly readers = new Set<ListingReader>();
  failure: Failure | undefined;
  failures = 0;
  listedAt: number | undefined;
  calledAt: number | undefined;
  /** When the last finished attempt started. */
  attemptedAt = -Infinity;
  /** Readers are told the result of an attempt that starts at this time or later, even if nothing has changed. */
  askedAt = Infinity;
  inFlight = false;
  /** Traffic or an operator waits for its next attempt. */
  urgent = true;
  /**
   * Only selectors with the same number here share a call. A failure gives each half of them a new number, and a
   * success sets it back to 0.
   */
  cohort = 0;
  /** AWS has refused this selector on its own. */
  refused = false;
  readonly #cache: ListingCache;
  /**
   * How many of the scope's listings contain each instance. `#counted` has the ids that this listing has added to the
   * counts.
   */
  readonly #holders: Map<string, number>;
  #counted: readonly string[] = [];
  #account: string | undefined;
  /** The instances that lookups have found, which are used while there is no listing. */
  #found = NOTHING;
  /** By id, the latest lookups that concerned this selector. `instance` is absent where it no longer matched. */
  readonly #corrections = new Map<string, { readonly instance?: Instance; readonly at: number }>();

  constructor(
    key: string,
    { region, credentials, tags, filters }: Scope & Pick<Subscription, 'tags' | 'filters'>,
    account: string | undefined,
    cache: ListingCache,
    holders: Map<string, number>,
  ) {
    this.key = key;
    this.scope = { region, credentials };
    this.tags = tags;
    this.filters = filters;
    this.queryGroup = `${scopeKey(this.scope)}/${JSON.stringify(filters)}`;
    this.#account = account;
    this.#cache = cache;
    this.#holders = holders;
  }

  /** The instances of the listing or, while there is none, those that lookups have found. */
  get instances(): ReadonlyMap<string, Instance> {
    return this.#current().byId;
  }

  /** Whether listings are failing in a way that calls by id may not, as happens while a zone is disrupted. */
  get disrupted(): boolean {
    return this.failure?.reason === 'DiscoveryError' && !this.refused;
  }

  evidence(members: SourceEvidence['members']): SourceEvidence {
    const { failure, attemptedAt, listedAt, calledAt } = this;
    const listing = this.#cache.peek(this.key);
    const found = !listing && failure && this.#found.instances.length > 0 ? this.#found.instances : undefined;
    return { listing, found, failure, attemptedAt, listedAt, calledAt, account: this.#account, members };
  }

  /**
   * Notes that a request was sent at this time or, with `undefined`, that the next one waits for the rate limit. This
   * matters only to a plan that is waiting for the first listing.
   */
  noteCall(at: number | undefined): void {
    const begins = this.calledAt === undefined && at !== undefined;
    this.calledAt = at;
    const awaited = this.listedAt === undefined && (this.attemptedAt === -Infinity || this.askedAt < Infinity);
    if (awaited) for (const reader of this.readers) reader.changed(begins ? 0 : Infinity);
  }

  /**
   * Takes in the instances of a listing that match its tags, and tells whether they were news. `recent` are the scope's
   * latest lookups, by id.
   */
  store(instances: readonly Instance[], startedAt: number, recent: ReadonlyMap<string, Seen>): boolean {
    const before = this.#current();
    const next = new Map<string, Instance>();
    for (const instance of instances) {
      const seen = recent.get(instance.id);
      const newest = seen && (seen.at >= startedAt || isFinal(seen.instance)) ? seen.instance : instance;
      if (newest === instance || meetsAll(newest.tags, this.tags)) next.set(instance.id, newest);
      else if (!provesMismatch(newest)) next.set(instance.id, instance);
    }
    for (const [id, { instance, at }] of this.#corrections) {
      const lagging = instance && !next.has(id) ? before.byId.get(id) : undefined;
      if (at < startedAt - EC2_LAG_MS) this.#corrections.delete(id);
      else if (at >= startedAt && instance) next.set(id, instance);
      else if (at >= startedAt) next.delete(id);
      else if (lagging) next.set(id, lagging);
    }
    const same =
      this.#cache.has(this.key) &&
      next.size === before.byId.size &&
      before.instances.every((instance) => isSame(instance, next.get(instance.id)));
    this.#cache.set(this.key, same ? { ...before, startedAt } : this.#index(next, startedAt));
    this.#found = NOTHING;
    this.listedAt = startedAt;
    return !same;
  }

  /** Applies the results of lookups, and tells the readers if anything changed. */
  correct(lookups: Iterable<Seen>): void {
    if (this.readers.size === 0) return;
    const before = this.#current();
    let next: Map<string, Instance> | undefined;
    for (const seen of lookups) {
      const { instance, at } = seen;
      const held = before.byId.get(instance.id);
      const selected = this.#selects(seen, held);
      if (selected === undefined || (!selected && !held)) continue;
      const newestAt = Math.max(
        before.startedAt - (held ? 0 : EC2_LAG_MS),
        this.#corrections.get(instance.id)?.at ?? at,
      );
      if (held && isFinal(held) ? !isFinal(instance) : at < newestAt && !(held && isFinal(instance))) continue;
      this.#corrections.set(instance.id, selected ? { instance, at } : { at });
      if (selected && isSame(instance, held)) continue;
      next ??= new Map(before.byId);
      if (selected) next.set(instance.id, instance);
      else next.delete(instance.id);
    }
    if (next === undefined) return;
    const corrected = this.#index(next, before.startedAt);
    if (this.#cache.has(this.key)) this.#cache.set(this.key, corrected);
    else this.#found = corrected;
    for (const reader of this.readers) reader.listed();
  }

  drop(): void {
    this.#found = this.#index(NOTHING.byId, -Infinity);
    this.#cache.delete(this.key);
  }

  /** Whether the selector matches the instance, or `undefined` if the lookup does not show that. */
  #selects({ instance, passes }: Seen, held: Instance | undefined): boolean | undefined {
    if (!meetsAll(instance.tags, this.tags)) return provesMismatch(instance) ? false : undefined;
    if (this.filters.length === 0 || passes !== undefined) return passes ?? true;
    // Until AWS has checked the raw filters, a listed instance can be updated, but no instance can begin to serve.
    return held && (held.state === 'running' || instance.state !== 'running') ? true : undefined;
  }

  #current(): IndexedListing {
    return this.#cache.peek(this.key) ?? this.#found;
  }

  #index(byId: ReadonlyMap<string, Instance>, startedAt: number): IndexedListing {
    const instances = [...byId.values()];
    this.#account ??= instances[0]?.account;
    for (const id of byId.keys()) this.#holders.set(id, (this.#holders.get(id) ?? 0) + 1);
    for (const id of this.#counted) {
      const count = this.#holders.get(id) ?? 0;
      if (count > 1) this.#holders.set(id, count - 1);
      else this.#holders.delete(id);
    }
    this.#counted = [...byId.keys()];
    return { instances, byId, startedAt };
  }
}

/** The adapter gives the same object for an unchanged instance, so the deep comparison is rare. */
export function isSame(a: Instance | undefined, b: Instance | undefined): boolean {
  return a === b || isDeepStrictEqual(a, b);
}

/** No instance comes back from these states, whatever a later answer says. */
function isFinal({ state }: Instance): boolean {
  return state === 'shutting-down' || state === 'terminated';
}

/** A running instance with no tags at all proves nothing, since AWS may be late in showing them. */
function provesMismatch({ tags, state }: Instance): boolean {
  return tags.size > 0 || state !== 'running';
}
