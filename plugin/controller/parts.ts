/** Builds the controller's parts and connects them. It decides nothing itself. */
import type { Scan } from '../declarations/catalog.js';
import { serviceReference } from '../declarations/resources.js';
import type { ControllerSettings } from '../declarations/settings.js';
import { Discovery } from '../discovery/discovery.js';
import type { ListingCache } from '../discovery/listings.js';
import type { Clock } from '../lib/clock.js';
import { guarded } from '../lib/guard.js';
import type { Log } from '../lib/log.js';
import type { Cloud, Instance, Scope } from '../model/cloud.js';
import { MAX_WAIT_MS } from '../model/delays.js';
import type { Observer, Recorder } from '../model/events.js';
import type { Past } from '../model/history.js';
import type { DeclarationSource, Followers, UpstreamStore } from '../model/ports.js';
import type { Probe } from '../model/probe.js';
import { NO_TRAFFIC } from '../model/traffic.js';
import { readEvacuations, readRetirements } from '../planning/labels.js';
import { Auditor } from '../sync/auditor.js';
import { Evacuations } from '../sync/evacuations.js';
import { InstanceIndex } from '../sync/instance-index.js';
import { Reconciler } from '../sync/reconciler.js';
import { Routing } from '../sync/routing.js';
import { ScanBudget } from '../sync/scan-budget.js';
import type { View } from '../sync/view.js';
import { Traffic } from '../traffic/traffic.js';
import { CloudWatch } from './cloudwatch.js';
import { Commands } from './commands.js';
import type { Host } from './conditions/controller.js';
import { Consumer } from './consumer.js';
import { fleetOf } from './fleets.js';
import type { GatewayDeclarations } from './gateway-declarations.js';
import { GatewayHints } from './gateway-hints.js';
import { History } from './history.js';
import { judgeLaunch, type LaunchPorts } from './launches.js';
import { Records } from './records.js';
import { Scanner } from './scanner.js';

export interface ControllerPorts {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly declarations: DeclarationSource;
  readonly store: UpstreamStore;
  readonly cloud: Cloud;
  readonly probe: Probe;
  readonly record?: Recorder;
  readonly past?: Past;
  readonly followers?: Followers;
  /** In discovery mode, declarations come from here instead of from `declarations`. */
  readonly gateways?: GatewayDeclarations | undefined;
  readonly cache?: ListingCache;
  readonly host?: Host;
  readonly onProgress?: (instances: number) => void;
  /** This is set for a preview, which amends the scan, plans only some upstreams, and writes nothing to the store. */
  readonly dryRun?: { amend(scan: Scan): Scan; includes(view: View): boolean };
}

export class Parts {
  readonly ports: ControllerPorts;
  readonly hints: GatewayHints;
  readonly scanner: Scanner;
  readonly discovery: Discovery;
  readonly reconciler: Reconciler;
  readonly auditor: Auditor;
  readonly routing: Routing;
  readonly consumer: Consumer;
  readonly records: Records;
  readonly commands: Commands;
  readonly history: History;
  readonly traffic: Traffic;
  readonly cloudWatch: CloudWatch;
  readonly evacuations: Evacuations;
  readonly #stoppable: readonly { stop(): void }[];
  readonly #judging = new InstanceIndex();
  #settings: ControllerSettings;
  #state: 'new' | 'scanned' | 'stopped' = 'new';

  constructor(settings: ControllerSettings, given: ControllerPorts) {
    const onBug = (error: unknown): void => {
      given.log.error({ err: error }, 'internal error; it will be retried');
      given.observe({ kind: 'bug' });
    };
    const clock = guarded(given.clock, onBug);
    const { dryRun, gateways } = given;
    this.hints = new GatewayHints({
      clock,
      onDeclarations: (collection, id) => {
        // One read shows the edit even if no scan is allowed yet. If there were other edits, a scan follows.
        if (id !== undefined && !this.scanner.watching) this.scanner.read(collection, id);
        this.scanner.reschedule();
      },
      // The etcd watch names the upstream that changed, which costs less than an audit.
      onUpstreams: () => this.scanner.watching || this.auditor.notice(),
    });
    const ports = { ...given, clock, ...this.hints.follow(gateways?.source ?? given.declarations, given.store) };
    const isStamped = settings.mode === 'discovery';
    this.#settings = settings;
    this.ports = ports;
    this.routing = new Routing(ports.followers, isStamped);
    const evacuations = new Evacuations(clock, () => {
      for (const { id } of this.reconciler.views) this.reconciler.touch(id, true);
    });
    const history = new History({
      ...ports,
      views: () => this.reconciler.views,
      viewsOf: (instanceId) => this.#concerning(instanceId),
    });
    this.history = history;
    this.evacuations = evacuations;
    const shared = {
      ...{ ...ports, onBug, history, evacuations, routing: this.routing, budget: new ScanBudget() },
      refreshIntervalMs: () => this.#settings.refreshIntervalMs,
      isStopped: () => this.#state === 'stopped',
    };
    const records: Records = new Records({
      ...shared,
      settings: () => this.#settings,
      upstreamsOf: (instanceId) => this.#concerning(instanceId),
      recheckLifecycle: (region, instanceId) => discovery.recheckLifecycle(region, instanceId),
      onChange: (instanceId) => this.#touchFor(instanceId),
      onLaunch: (instanceId, wait) => clock.after(0, () => judgeLaunch(instanceId, wait, launches)),
    });
    this.records = records;
    const launches: LaunchPorts = {
      ...{ ...shared, records },
      views: () => (this.#state === 'new' ? undefined : this.reconciler.views),
      areDeclarationsCurrentAt: (at) => this.scanner.isCurrentAt(at),
      lookAt: (scope, instanceId) => this.#lookAt(scope, instanceId),
    };

    this.scanner = new Scanner(settings, {
      ...shared,
      needsStreamRoutes: () => dryRun !== undefined || this.visible().some(({ claims }) => claims.length === 0),
      vouchedUntil: (collection) => this.hints.vouchedUntil(collection),
      onScan: (scan) => {
        this.reconciler.onScan(dryRun?.amend(scan) ?? scan);
        // A renamed upstream keeps its old names until the gateways report that their routes no longer use them.
        if (gateways?.hasReports) this.routing.keepNames((name) => scan.references.has(serviceReference(name)));
        // Before the first complete scan, every upstream of ours would look undeclared.
        if (this.#state !== 'new') return;
        this.#state = 'scanned';
        void this.auditor.auditNow();
      },
      onFailure: () => this.#state === 'scanned' && void this.auditor.auditNow(),
    });
    gateways?.onChange(() => this.scanner.request(clock.now()));
    this.discovery = new Discovery(settings, {
      ...ports,
      onChange: (upstreamId) => this.reconciler.touch(upstreamId),
      onMembers: (scope, members, startedAt) => records.onMembers(scope, members, startedAt),
    });
    const discovery = this.discovery;
    this.reconciler = new Reconciler({
      ...shared,
      owner: settings.owner,
      isStamped,
      discovery,
      only: dryRun?.includes,
      orders: (id) => {
        const waits = this.#settings.hooks.map(({ maxWaitMs }) => maxWaitMs);
        const maxWaitMs = waits.length > 0 ? Math.max(...waits) : MAX_WAIT_MS;
        const traffic = this.#settings.gatewayKey ? (this.traffic.of(id)?.evidence ?? NO_TRAFFIC) : undefined;
        return { evacuations: evacuations.snapshot, maxWaitMs, traffic, ...records.orders };
      },
      requestScan: (at) => this.scanner.request(at),
      onRecheckOverflow: () => this.auditor.reschedule(),
      onView: (before, view) => {
        if (view.since !== before.since) this.#judging.replace(view.id, before.since, view.since);
        this.routing.take(before, view);
        history.onView(before, view);
        if (view.plan && view.plan !== before.plan) records.onPlan(view.plan);
        if (!view.inherited || view.inherited === before.inherited) return;
        records.recall(readRetirements(view.inherited.labels));
        evacuations.recall(readEvacuations(view.inherited.labels));
      },
    });
    this.auditor = new Auditor({
      ...shared,
      hasRecheckOverflow: () => this.reconciler.hasRecheckOverflow,
      onAudit: async ({ items, gaps }, startedAt) => {
        await this.reconciler.onAudit(items, gaps.length > 0, startedAt);
        if (this.#state === 'stopped') return;
        this.routing.open();
        // We read no events before we know our upstreams, since we would delete them without acting on them.
        this.consumer.consume(this.#settings.queue);
      },
      onFailure: (error) => this.reconciler.onAuditFailure(error),
    });

    this.consumer = new Consumer({ ...shared, discovery, records });
    this.commands = new Commands({ ...shared, records, reconciler: this.reconciler });
    const isLeaving = (instanceId: string): boolean => records.get(instanceId).retirement !== undefined;
    this.traffic = new Traffic({
      clock,
      fleets: () => this.visible().map((view) => fleetOf(view, isLeaving)),
      fleet: (id) => {
        const view = this.reconciler.view(id);
        return view?.isOurs ? fleetOf(view, isLeaving) : undefined;
      },
      onEvidence: (id) => this.reconciler.touch(id, true),
      onNews: (fleet, news) => {
        ports.log.warn({ upstream: fleet.id, news: news.message }, 'the suspects of an upstream changed');
        history.traffic(fleet.name, news);
      },
      onSample: ports.past?.addSample,
    });
    this.cloudWatch = new CloudWatch({
      ...ports,
      traffic: this.traffic,
      views: () => this.visible(),
      fleetOf: (view) => fleetOf(view, isLeaving),
    });
    this.#stoppable = [
      this.cloudWatch,
      this.traffic,
      this.scanner,
      this.auditor,
      this.consumer,
      records,
      discovery,
      evacuations,
    ];
  }

  get settings(): ControllerSettings {
    return this.#settings;
  }

  get state(): 'new' | 'scanned' | 'stopped' {
    return this.#state;
  }

  start(): void {
    if (this.ports.dryRun === undefined) this.cloudWatch.start();
    this.history.start();
    this.scanner.request(this.ports.clock.now());
    this.discovery.subscribeHooks([...this.#settings.hooks, ...this.#settings.launchHooks]);
  }

  configure(settings: ControllerSettings): void {
    if (this.#state === 'stopped') return;
    this.#settings = { ...settings, owner: this.#settings.owner };
    this.discovery.configure(this.#settings);
    this.discovery.subscribeHooks([...settings.hooks, ...settings.launchHooks]);
    for (const { id } of this.reconciler.views) this.reconciler.apply(id, (upstream) => upstream.resetBackoff());
    this.scanner.configure(this.#settings);
    this.auditor.reschedule();
    this.records.configure();
    if (this.auditor.hasSucceeded) this.consumer.consume(settings.queue);
  }

  stop(): Promise<void> {
    this.#state = 'stopped';
    for (const part of this.#stoppable) part.stop();
    this.ports.gateways?.stop();
    return this.reconciler.stop();
  }

  /** Gives the upstreams that are declared, are stored with our labels, or were recovered from a gateway. */
  visible(): View[] {
    return this.reconciler.views.filter(({ claims, isOurs, newest }) => claims.length > 0 || isOurs || newest);
  }

  /** Gives the upstreams that send requests to an instance, or whose last plan considered it. */
  #concerning(instanceId: string): View[] {
    const ids = new Set([...this.#judging.get(instanceId), ...this.routing.upstreamsOf(instanceId)]);
    return [...ids].flatMap((id) => this.reconciler.view(id) ?? []);
  }

  #touchFor(instanceId: string): void {
    for (const { id } of this.#concerning(instanceId)) this.reconciler.touch(id, true);
  }

  /** We must complete our launch hook even for an instance that no source selects, so that is looked up directly. */
  async #lookAt(scope: Scope, instanceId: string): Promise<Instance | undefined> {
    const isUp = ({ state, tags }: Instance): boolean => state === 'running' && tags.size > 0;
    const listed = await this.discovery.lookAt(scope.region, instanceId, isUp);
    if (listed || this.#state === 'stopped') return listed;
    const found = await this.ports.cloud.describeInstances(scope, [], { instanceIds: [instanceId] }).catch(() => []);
    return found.find((instance) => instance.id === instanceId && isUp(instance));
  }
}
