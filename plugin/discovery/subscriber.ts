/** One upstream's part of discovery: what it has asked for, and the evidence that it gets. */
import type { Instance, Member, Scope } from '../model/cloud.js';
import { SLOW_CALL_MS } from '../model/delays.js';
import type { Evidence, Need, SourceEvidence } from '../model/evidence.js';
import { isFixedId, type Source } from '../model/selector.js';
import { type Context, isSameScope } from './context.js';
import type { MemberReader } from './groups.js';
import type { Lifecycles } from './lifecycles.js';
import type { Listings } from './listings.js';
import type { Lookups } from './lookups.js';
import { type Feed, Memberships, membersEvidence } from './memberships.js';
import { PlannerLookups } from './planner-lookups.js';
import { type ProbeSet, type Probes, statesOf } from './probes.js';
import type { ListingReader } from './subscription.js';

/** What all upstreams share. */
export interface Shared extends Context {
  readonly listings: Listings;
  readonly lookups: Lookups;
  readonly probes: Probes;
  lifecyclesOf(scope: Scope): Lifecycles;
  /** Gives the next version number, and makes sure that the upstream is told within `withinMs`. */
  announce(upstreamId: string, withinMs: number): number;
}

export class Subscriber implements ListingReader, MemberReader {
  readonly id: string;
  readonly #shared: Shared;
  readonly #memberships: Memberships;
  readonly #lookups: PlannerLookups;
  readonly #probes: ProbeSet;
  /** Ids that Auto Scaling has named while listings fail, and that are being looked up. */
  readonly #seeking = new Set<string>();
  #feeds: readonly Feed[] = [];
  #sources: readonly Source[] = [];
  #version: number;

  constructor(id: string, shared: Shared) {
    this.id = id;
    this.#shared = shared;
    this.#version = shared.announce(id, Infinity);
    this.#memberships = new Memberships(this, shared.lifecyclesOf);
    this.#probes = { reader: this, trials: new Map(), busy: 0, states: undefined, untold: false };
    this.#lookups = new PlannerLookups({
      reader: this,
      ...shared,
      find: ({ scope, instanceId, attemptedAt }) => {
        const corrects = this.#feedsIn(scope).some(({ subscription }) => subscription.disrupted);
        const urgent = attemptedAt === -Infinity;
        return shared.lookups.find({ scope, instanceId, owner: id, urgent, corrects, ours: true });
      },
      onNews: () => this.membersChanged(),
    });
  }

  get sources(): Source[] {
    return [...this.#sources];
  }

  get isLooking(): boolean {
    return this.#lookups.pending || this.#memberships.pending;
  }

  evidence(): Evidence {
    return {
      version: this.#version,
      sources: this.#sources.map((source) => {
        const feed = this.#feeds.find((each) => each.source === source);
        return feed
          ? feed.subscription.evidence(membersEvidence(feed))
          : fixedEvidence(source, this.#shared.clock.now());
      }),
      lifecycles: this.#memberships.view(),
      lookups: this.#lookups.results(),
      probes: statesOf(this.#probes),
    };
  }

  subscribe(all: readonly Source[]): void {
    this.#sources = all;
    const sources = all.filter(({ nodes }) => !nodes);
    const { listings } = this.#shared;
    const before = this.#feeds;
    this.#feeds = sources.map((source, index) => ({
      source,
      subscription: listings.subscribe(this, source),
      groups: before[index]?.groups,
    }));
    const unchanged = this.#feeds.every(
      ({ subscription, source }, index) =>
        subscription === before[index]?.subscription &&
        source.requireInService === before[index].source.requireInService &&
        source.weightBy === before[index].source.weightBy &&
        source.checksService === before[index].source.checksService,
    );
    if (unchanged && before.length === sources.length) return;
    const kept = new Set(this.#feeds.map(({ subscription }) => subscription));
    for (const { subscription } of before) if (!kept.has(subscription)) listings.unsubscribe(this, subscription);
    this.#memberships.forgetLearnt();
    this.#updateGroups();
    this.changed(Infinity);
  }

  fulfil(all: readonly Need[]): void {
    // AWS knows nothing of a fixed node.
    const needs = all.filter(
      (need) => !('instanceId' in need) || (need.scope.region !== '' && !isFixedId(need.instanceId)),
    );
    this.#lookups.want(needs.filter((need) => need.kind === 'lookup'));
    this.#shared.probes.want(
      this.#probes,
      needs.filter((need) => need.kind === 'probe'),
    );
    if (this.#memberships.follow(needs.filter((need) => need.kind === 'lifecycle'))) {
      this.#updateGroups();
      this.changed(Infinity);
    }
    for (const need of needs) if (need.kind === 'listing' || need.kind === 'groups') this.#request(need);
  }

  async refresh(urgent: boolean): Promise<void> {
    const readGroups = (which: (answered: boolean) => boolean): Promise<void>[] =>
      this.#memberships
        .groups()
        .filter(({ group }) => which(group.answered || group.failure !== undefined))
        .map(({ lifecycles, group }) => lifecycles.groups.refresh(group));
    const listed = this.#feeds.map(({ subscription }) => this.#shared.listings.refresh(subscription, urgent));
    await Promise.all([...listed, ...readGroups(() => true)]);
    // The listings may have named further groups.
    await Promise.all(readGroups((answered) => !answered));
  }

  changed(withinMs = 0): void {
    this.#version = this.#shared.announce(this.id, withinMs);
  }

  listed(): void {
    this.membersChanged();
    this.groupRead();
  }

  membersChanged(): void {
    this.#updateGroups();
    this.changed();
  }

  /** While listings fail, members that they would have shown are looked up by id. */
  groupRead(): void {
    for (const feed of this.#feeds) {
      if (!feed.subscription.disrupted) continue;
      const { scope, instances } = feed.subscription;
      const unlisted = ({ instanceId, fillsPlace }: Member): boolean =>
        fillsPlace && instances.get(instanceId)?.state !== 'running';
      for (const { instanceId, zone } of this.#memberships.members(feed).filter(unlisted)) {
        if (this.#seeking.has(instanceId)) continue;
        this.#seeking.add(instanceId);
        const request = { scope, instanceId, zone, owner: this.id, urgent: false, corrects: true, ours: true };
        void this.#shared.lookups.find(request).then(() => this.#seeking.delete(instanceId));
      }
    }
  }

  #request({ kind, source, at }: Extract<Need, { kind: 'listing' | 'groups' }>): void {
    const { listings, lifecyclesOf } = this.#shared;
    for (const feed of this.#feedsIn(source)) {
      if (feed.source.selectorHash !== source.selectorHash) continue;
      if (kind === 'listing') listings.request(feed.subscription, at);
      // A group that cannot be read is tried again by its own back-off. Requests that come together share one read.
      const stale = feed.groups?.filter(({ attemptedAt, failure }) => attemptedAt < at && !failure) ?? [];
      for (const group of stale)
        lifecyclesOf(source).groups.request(group, Math.max(at, group.attemptedAt + SLOW_CALL_MS));
    }
  }

  #feedsIn(scope: Scope): Feed[] {
    return this.#feeds.filter(({ source }) => isSameScope(source, scope));
  }

  #updateGroups(): void {
    const lookedUp = [...this.#lookups.results().values()].flatMap(({ instance }) => instance ?? []);
    this.#memberships.update(this.#feeds, lookedUp);
  }
}

/** A source of fixed nodes has a listing that is always complete and new. Each address stands in for an instance. */
function fixedEvidence({ nodes = [] }: Source, now: number): SourceEvidence {
  const blank = {
    state: 'running',
    account: undefined,
    zone: undefined,
    launchedAt: undefined,
    tags: new Map(),
    interfaces: [],
  };
  const listing = { instances: nodes.map((id): Instance => ({ id, ...blank })), startedAt: now };
  return { listing, listedAt: now, failure: undefined, calledAt: undefined, account: undefined, members: undefined };
}
