/**
 * Keeps all that is known about AWS and about the instances' health. It gives the planner its evidence, and fetches
 * what the planner asks for. An upstream is told only about changes to its own evidence, and only once for answers that
 * arrive together.
 */
import type { ControllerSettings } from '../declarations/settings.js';
import { Alarm, sleep } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { reportBug } from '../lib/guard.js';
import { type Instance, type Scope, scopeKey } from '../model/cloud.js';
import { LOOKS_MS } from '../model/delays.js';
import type { Evidence, Need } from '../model/evidence.js';
import type { Probe } from '../model/probe.js';
import { parsePattern, type Source } from '../model/selector.js';
import type { HookSettings } from '../model/settings.js';
import { type Context, nextMultiple } from './context.js';
import type { Group, MemberReader } from './groups.js';
import { Lifecycles, type OnMembers } from './lifecycles.js';
import { type ListingOptions, Listings } from './listings.js';
import { Lookups } from './lookups.js';
import { Probes } from './probes.js';
import { type Shared, Subscriber } from './subscriber.js';

/** At most this many unlisted instances are looked up at once after events. The next listing finds any others. */
const MAX_UNKNOWN = 5000;
const NO_EVIDENCE: Evidence = { version: 0, sources: [], lifecycles: new Map(), lookups: new Map(), probes: new Map() };
const HOOKS: MemberReader = { id: 'hooks', changed() {}, membersChanged() {}, groupRead() {} };

interface Ports extends Pick<Context, 'clock' | 'log' | 'observe' | 'cloud'>, ListingOptions {
  readonly probe: Probe;
  readonly onMembers: OnMembers;
  onChange(upstreamId: string): void;
}

export class Discovery {
  readonly #ports: Ports;
  readonly #shared: Shared;
  readonly #subscribers = new Map<string, Subscriber>();
  /** By `scopeKey`. */
  readonly #lifecycles = new Map<string, Lifecycles>();
  /** For each upstream with a change that it has not been told of, the time by which it must be told. */
  readonly #untold = new Map<string, number>();
  readonly #teller: Alarm;
  readonly #stopping = new AbortController();
  #hookGroups = new Map<Group, Lifecycles>();
  #settings: ControllerSettings;
  #version = 0;
  #unknown = 0;

  constructor(settings: ControllerSettings, ports: Ports) {
    const { clock, log, observe, cloud, cache, onProgress, onMembers } = ports;
    this.#settings = settings;
    this.#ports = ports;
    this.#teller = new Alarm(clock, () => this.#tell());
    const origin = clock.now();
    const refreshIntervalMs = (): number => this.#settings.refreshIntervalMs;
    const nextTick = (): number => origin + nextMultiple(clock.now() - origin, refreshIntervalMs());
    const context: Context = { clock, log, observe, cloud, refreshIntervalMs, nextTick };
    const lookups: Lookups = new Lookups(context, (scope) => listings.in(scope));
    const listings = new Listings({
      ...{ ...context, cache, onProgress },
      credentials: (name) => this.#settings.aws.credentials.get(name),
      recent: (key) => lookups.recent(key),
    });
    this.#shared = {
      ...{ ...context, listings, lookups, probes: new Probes(context, ports.probe) },
      lifecyclesOf: (scope) =>
        getOrInsert(this.#lifecycles, scopeKey(scope), () => new Lifecycles(scope, context, onMembers)),
      announce: (upstreamId, withinMs) => this.#announce(upstreamId, withinMs),
    };
  }

  configure(settings: ControllerSettings): void {
    this.#settings = settings;
    // Changed credentials give a selector another listing, and may be of another account.
    for (const subscriber of this.#subscribers.values()) subscriber.subscribe(subscriber.sources);
    this.#shared.listings.reschedule();
    for (const lifecycles of this.#lifecycles.values()) {
      lifecycles.reschedule();
      for (const group of lifecycles.groups.all()) void lifecycles.groups.refresh(group);
    }
  }

  /** Replaces this upstream's sources. Without any, its needs are dropped too. */
  subscribe(upstreamId: string, sources: readonly Source[]): void {
    const subscriber = this.#subscriber(upstreamId);
    subscriber?.subscribe(sources);
    if (sources.length === 0) this.fulfil(upstreamId, []);
  }

  /** The members of these hooks' groups reach `onMembers` at each refresh, whether or not an upstream uses them. */
  subscribeHooks(hooks: readonly HookSettings[]): void {
    const before = this.#hookGroups;
    this.#hookGroups = new Map();
    for (const hook of this.#stopping.signal.aborted ? [] : hooks) {
      const lifecycles = this.#shared.lifecyclesOf(hook);
      for (const name of hook.groups.length > 0 ? hook.groups : ['*']) {
        this.#hookGroups.set(lifecycles.groups.want(HOOKS, parsePattern(name), true), lifecycles);
      }
    }
    for (const [group, lifecycles] of before) if (!this.#hookGroups.has(group)) lifecycles.release(HOOKS, group);
  }

  /** Gives what is known now. It is cheap, and makes no call to AWS. */
  evidence(upstreamId: string): Evidence {
    return this.#subscribers.get(upstreamId)?.evidence() ?? NO_EVIDENCE;
  }

  /** Replaces what this upstream needs. */
  fulfil(upstreamId: string, needs: readonly Need[]): void {
    const subscriber = this.#subscriber(upstreamId);
    subscriber?.fulfil(needs);
    if (needs.length === 0 && subscriber?.sources.length === 0) this.#subscribers.delete(upstreamId);
  }

  /** Whether the planner is still waiting for an answer about an instance, or has not been told of one yet. */
  isLooking(upstreamId: string): boolean {
    return this.#untold.has(upstreamId) || (this.#subscribers.get(upstreamId)?.isLooking ?? false);
  }

  /** Resolves when every read for one upstream, or for all, has succeeded or failed, and its news has been told. */
  async refresh(upstreamId?: string): Promise<void> {
    if (upstreamId !== undefined) await this.#subscribers.get(upstreamId)?.refresh(true);
    else {
      const hooks = [...this.#hookGroups].map(([group, { groups }]) => groups.refresh(group));
      await Promise.all([...hooks, ...[...this.#subscribers.values()].map((each) => each.refresh(false))]);
    }
    this.#tell();
  }

  /**
   * Looks one instance up, which is cheaper than a listing, and tries again a few times while EC2 does not show what is
   * expected. It gives the instance once EC2 does and the listings are corrected, or else `undefined`. It never
   * rejects.
   */
  async lookAt(
    region: string | undefined,
    instanceId: string,
    expected: (instance: Instance) => boolean,
  ): Promise<Instance | undefined> {
    const scopes = this.#shared.listings.scopes(region, instanceId);
    const found = await Promise.all(
      scopes.map(({ scope, holds }) =>
        this.#lookAt(scope, instanceId, holds, expected).catch((error: unknown) => reportBug(this.#ports.clock, error)),
      ),
    );
    return found.find((instance) => instance !== undefined) ?? undefined;
  }

  /** Reads a group that someone has changed, and reads it again in case the first answers lag. */
  async lookAtGroup(region: string, name: string): Promise<void> {
    for (const waitMs of LOOKS_MS) {
      await sleep(this.#ports.clock, waitMs, this.#stopping.signal);
      for (const { scope, groups } of this.#lifecycles.values()) {
        for (const group of scope.region === region ? groups.matching(name) : []) void groups.refresh(group);
      }
    }
  }

  recheckLifecycle(region: string | undefined, instanceId: string): void {
    for (const lifecycles of this.#lifecycles.values()) {
      if ((region ?? lifecycles.scope.region) === lifecycles.scope.region) lifecycles.recheck(instanceId);
    }
  }

  stop(): void {
    for (const upstreamId of this.#subscribers.keys()) this.subscribe(upstreamId, []);
    this.subscribeHooks([]);
    this.#stopping.abort();
    this.#shared.lookups.stop();
    for (const lifecycles of this.#lifecycles.values()) lifecycles.stop();
    this.#teller.set(Infinity);
  }

  async #lookAt(
    scope: Scope,
    instanceId: string,
    ours: boolean,
    expected: (instance: Instance) => boolean,
  ): Promise<Instance | undefined> {
    if (!ours && this.#unknown >= MAX_UNKNOWN) return undefined;
    this.#unknown += Number(!ours);
    try {
      for (const waitMs of LOOKS_MS) {
        // For the second half of its wait, a repeat joins any call that goes out anyway.
        const patienceMs = waitMs / 2;
        if (waitMs > 0) await sleep(this.#ports.clock, patienceMs, this.#stopping.signal);
        const request = { scope, instanceId, ours, patienceMs, owner: 'events', urgent: true, corrects: true };
        const instance = (await this.#shared.lookups.find(request))?.instance;
        if (instance === undefined || !expected(instance)) continue;
        this.#tell();
        return instance;
      }
      return undefined;
    } finally {
      this.#unknown -= Number(!ours);
    }
  }

  #subscriber(upstreamId: string): Subscriber | undefined {
    if (this.#stopping.signal.aborted) return undefined;
    return getOrInsert(this.#subscribers, upstreamId, () => new Subscriber(upstreamId, this.#shared));
  }

  #announce(upstreamId: string, withinMs: number): number {
    const at = this.#ports.clock.now() + withinMs;
    if (at < (this.#untold.get(upstreamId) ?? Infinity) && !this.#stopping.signal.aborted) {
      this.#untold.set(upstreamId, at);
      this.#teller.advance(at);
    }
    return ++this.#version;
  }

  #tell(): void {
    const { clock, onChange } = this.#ports;
    const now = clock.now();
    this.#teller.set(Infinity);
    for (const [upstreamId, at] of [...this.#untold]) {
      if (at > now) this.#teller.advance(at);
      if (at > now || !this.#untold.delete(upstreamId) || !this.#subscribers.has(upstreamId)) continue;
      try {
        onChange(upstreamId);
      } catch (error) {
        reportBug(clock, error);
      }
    }
  }
}
