/** All that is known of AWS, for each upstream: it gives the planner evidence, and fetches what the planner needs. */
import type { ControllerSettings } from '../declarations/settings.js';
import { sleep } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { type Instance, type Member, type Scope, scopeKey } from '../model/cloud.js';
import type { Evidence, Lookup, Need } from '../model/evidence.js';
import type { Probe } from '../model/probe.js';
import type { Source } from '../model/selector.js';
import type { HookSettings } from '../model/settings.js';
import { Lifecycles } from './lifecycles.js';
import { type ListingPorts, Listings, type QueryGroup } from './listings.js';
import { Lookups } from './lookups.js';
import type { Look } from './patch.js';
import { Readiness } from './readiness.js';

/** The waits before each look at an instance that an event names, until EC2 has caught up with the event. */
const LOOK_AGAIN_MS = [1000, 2000, 4000];
/** Uses the scopes of the terminate hooks. No upstream can have this id. */
const HOOKS = ' hooks';

interface PlannerLookup {
  askedAt: number;
  pending: boolean;
  result: Lookup | undefined;
}

interface Ports extends ListingPorts {
  readonly probe: Probe;
  onMembers(scope: Scope, members: readonly Member[], startedAt: number): void;
}

export class Discovery {
  readonly #ports: Ports;
  readonly #listings: Listings;
  readonly #lookups: Lookups;
  readonly #readiness: Readiness;
  readonly #lifecycles = new Map<string, Lifecycles>();
  /** By upstream id, then by instance id; only those that the last plan needed. */
  readonly #sightings = new Map<string, ReadonlyMap<string, PlannerLookup>>();
  readonly #applied = new WeakSet<Look>();
  readonly #stopping = new AbortController();
  readonly #sources = new Map<string, readonly Source[]>();
  #version = 0;
  #settings: ControllerSettings;

  constructor(settings: ControllerSettings, ports: Ports) {
    this.#settings = settings;
    this.#ports = ports;
    this.#listings = new Listings(settings, ports);
    this.#lookups = new Lookups(ports.clock, ports.cloud, this.#stopping.signal);
    this.#readiness = new Readiness(ports);
  }

  configure(settings: ControllerSettings): void {
    this.#settings = settings;
    this.#listings.configure(settings);
    for (const lifecycles of this.#lifecycles.values()) void lifecycles.refresh();
  }

  subscribe(upstreamId: string, sources: readonly Source[]): void {
    this.#listings.subscribe(upstreamId, sources);
    if (sources.length > 0) this.#sources.set(upstreamId, sources);
    else this.#sources.delete(upstreamId);
    this.#useLifecycles(
      upstreamId,
      sources.filter((source) => source.requireInService),
    );
    if (sources.length === 0) this.fulfil(upstreamId, []);
  }

  /** Members of these scopes reach `onMembers`, whether or not an upstream uses them. */
  subscribeHooks(hooks: readonly HookSettings[]): void {
    this.#useLifecycles(HOOKS, hooks);
  }

  async refreshMembers(scope: Scope): Promise<void> {
    await this.#lifecycles.get(scopeKey(scope))?.refresh();
  }

  evidence(upstreamId: string): Evidence {
    const answered = [...(this.#sightings.get(upstreamId) ?? [])].filter(([, { result }]) => result);
    return {
      version: ++this.#version,
      sources: (this.#sources.get(upstreamId) ?? []).map((source) => {
        const lifecycles = source.requireInService ? this.#lifecycles.get(scopeKey(source)) : undefined;
        const members = lifecycles && { complete: lifecycles.complete, failure: lifecycles.failure };
        return { ...this.#listings.state(source), members };
      }),
      lifecycles: new Map([...this.#lifecycles].map(([key, { states }]) => [key, states])),
      lookups: new Map(answered.map(([id, { result }]) => [id, { instance: result?.instance }])),
      probes: this.#readiness.states(upstreamId),
    };
  }

  /** Replaces what this upstream needs. */
  fulfil(upstreamId: string, needs: readonly Need[]): void {
    const sightings = new Map<string, PlannerLookup>();
    for (const need of needs) {
      if (need.kind === 'listing') this.#listings.request(need.source, need.at);
      if (need.kind === 'lookup') sightings.set(need.instanceId, this.#sight(upstreamId, need));
    }
    if (sightings.size > 0) this.#sightings.set(upstreamId, sightings);
    else this.#sightings.delete(upstreamId);
    this.#readiness.want(
      upstreamId,
      needs.flatMap((need) => (need.kind === 'probe' ? need.target : [])),
    );
    for (const [key, lifecycles] of this.#lifecycles) {
      if (!lifecycles.users.has(upstreamId)) continue;
      const ids = needs.flatMap((n) => (n.kind === 'lifecycle' && scopeKey(n.scope) === key ? n.instanceId : []));
      lifecycles.follow(upstreamId, new Set(ids));
    }
  }

  /** Whether a look-up that the planner asked for is still on its way. */
  isLooking(upstreamId: string): boolean {
    return [...(this.#sightings.get(upstreamId)?.values() ?? [])].some(({ pending }) => pending);
  }

  /** Resolves when every read for one upstream, or for all, has succeeded or failed. */
  async refresh(upstreamId?: string): Promise<void> {
    const scopes = [...this.#lifecycles.values()].filter(({ users }) => !upstreamId || users.has(upstreamId));
    await Promise.all([this.#listings.refresh(upstreamId), ...scopes.map((lifecycles) => lifecycles.refresh())]);
  }

  /**
   * Looks at one instance in place of a listing, and again a few times while EC2 does not show what is expected.
   * Gives the instance if it did, once the listings have taken it in. It never rejects.
   */
  async lookAt(
    region: string | undefined,
    instanceId: string,
    expected: (instance: Instance) => boolean,
  ): Promise<Instance | undefined> {
    const found = this.#listings.lanes(region).map((lane) => this.#lookAt(lane, instanceId, expected));
    return (await Promise.all(found)).find((instance) => instance !== undefined);
  }

  recheckLifecycle(region: string | undefined, instanceId: string): void {
    for (const lifecycles of this.#lifecycles.values()) {
      if ((region ?? lifecycles.scope.region) === lifecycles.scope.region) lifecycles.recheck(instanceId);
    }
  }

  stop(): void {
    this.#stopping.abort();
    this.#listings.stop();
    this.#readiness.stop();
    for (const lifecycles of this.#lifecycles.values()) lifecycles.stop();
  }

  async #lookAt(
    lane: QueryGroup,
    instanceId: string,
    expected: (instance: Instance) => boolean,
  ): Promise<Instance | undefined> {
    for (const waitMs of [...LOOK_AGAIN_MS, undefined]) {
      const look = await this.#lookups.find(lane, instanceId);
      if (look && !this.#applied.has(look)) {
        this.#applied.add(look);
        this.#listings.apply(lane, look);
      }
      const instance = look?.found.get(instanceId);
      if (instance && expected(instance)) return instance;
      if (waitMs !== undefined) await sleep(this.#ports.clock, waitMs, this.#stopping.signal);
    }
    return undefined;
  }

  #sight(upstreamId: string, { scope, instanceId, at }: Extract<Need, { kind: 'lookup' }>): PlannerLookup {
    const known = this.#sightings.get(upstreamId)?.get(instanceId);
    const lookup = known ?? { askedAt: -Infinity, pending: false, result: undefined };
    if (lookup.askedAt >= at || lookup.pending) return lookup;
    Object.assign(lookup, { askedAt: this.#ports.clock.now(), pending: true });
    void this.#lookups.find({ ...scope, filters: [] }, instanceId).then((look) => {
      Object.assign(lookup, {
        pending: false,
        result: look ? { instance: look.found.get(instanceId) } : lookup.result,
      });
      this.#ports.onChange(upstreamId);
    });
    return lookup;
  }

  #useLifecycles(user: string, scopes: readonly Scope[]): void {
    const ports = { ...this.#ports, refreshIntervalMs: () => this.#settings.refreshIntervalMs };
    for (const scope of scopes) {
      const { users } = getOrInsert(this.#lifecycles, scopeKey(scope), () => new Lifecycles(scope, ports));
      getOrInsert(users, user, () => new Set());
    }
    for (const [key, lifecycles] of this.#lifecycles) {
      if (!scopes.some((scope) => scopeKey(scope) === key)) lifecycles.users.delete(user);
      if (lifecycles.users.size > 0) continue;
      lifecycles.stop();
      this.#lifecycles.delete(key);
    }
  }
}
