/**
 * The controller: it joins the stages, and answers the operator. Time, the gateway and AWS come in as ports, so the
 * simulation runs this very class.
 */
import type { AdminApi, Collection } from '../../admin-client/wire.js';
import { upstreamIdOf } from '../declarations/declaration.js';
import type { ControllerSettings } from '../declarations/settings.js';
import { Discovery } from '../discovery/discovery.js';
import type { ListingCache } from '../discovery/listings.js';
import { type Clock, sleep } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import { didYouMean } from '../lib/problems.js';
import type { Cloud } from '../model/cloud.js';
import type { Observer } from '../model/events.js';
import type { Retirement } from '../model/evidence.js';
import { type Command, CommandError, type Operations } from '../model/operations.js';
import type { Probe } from '../model/probe.js';
import type { ControllerStatus, Explanation, UpstreamStatus } from '../model/status.js';
import { Auditor } from '../sync/auditor.js';
import { Budget } from '../sync/budget.js';
import { Reconciler } from '../sync/reconciler.js';
import type { Upstream } from '../sync/upstream.js';
import { applyCommand } from './commands.js';
import { Consumer } from './consumer.js';
import { Drains } from './drains.js';
import { explain } from './explain.js';
import { reportOf, summaryOf, timestamp } from './report.js';
import { Scanner } from './scanner.js';

/** How long a command waits for the gateway, and how often it looks. */
const CONFIRM_MS = 10_000;
const CONFIRM_POLL_MS = 20;

export interface ControllerPorts {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly gateway: AdminApi;
  readonly cloud: Cloud;
  readonly probe: Probe;
  readonly cache?: ListingCache;
}

export class Controller implements Operations {
  readonly #ports: ControllerPorts;
  readonly #scanner: Scanner;
  readonly #discovery: Discovery;
  readonly #reconciler: Reconciler;
  readonly #auditor: Auditor;
  readonly #consumer: Consumer;
  readonly #drains: Drains;
  #settings: ControllerSettings;
  #state: 'new' | 'scanned' | 'stopped' = 'new';

  constructor(settings: ControllerSettings, ports: ControllerPorts) {
    this.#settings = settings;
    this.#ports = ports;
    const shared = {
      ...ports,
      budget: new Budget(),
      refreshIntervalMs: () => this.#settings.refreshIntervalMs,
      retire: (instanceId: string, retirement: Retirement) => this.#retire(instanceId, retirement),
      mayRouteTo: (instanceId: string) => this.#mayRouteTo(instanceId),
    };
    this.#scanner = new Scanner(settings, {
      ...shared,
      needsStreamRoutes: () => this.#reconciler.hasOrphans,
      onScan: (scan) => {
        this.#reconciler.onScan(scan);
        // Before the first complete scan, every upstream of ours would look undeclared.
        if (this.#state !== 'new') return;
        this.#state = 'scanned';
        void this.#auditor.auditNow();
      },
      onFailure: () => this.#state === 'scanned' && void this.#auditor.auditNow(),
    });
    this.#discovery = new Discovery(settings, {
      ...ports,
      onChange: (upstreamId) => this.#reconciler.touch(upstreamId),
      onMembers: (scope, members) => this.#drains.onMembers(scope, members),
    });
    this.#reconciler = new Reconciler({
      ...shared,
      owner: settings.owner,
      discovery: this.#discovery,
      requestScan: (at) => this.#scanner.request(at),
      onRecheckOverflow: () => this.#auditor.reschedule(),
      onRouted: (nodes) => this.#drains.onRouted(nodes),
    });
    this.#auditor = new Auditor({
      ...shared,
      hasRecheckOverflow: () => this.#reconciler.hasRecheckOverflow,
      onAudit: (entries, startedAt) => {
        this.#reconciler.onAudit(entries, startedAt);
        // Until we know our upstreams, messages are safer in the queue.
        this.#consumer.consume(this.#settings.queue);
      },
      onFailure: (error) => this.#reconciler.onAuditFailure(error),
    });
    this.#drains = new Drains({ ...shared, hooks: () => this.#settings.hooks });
    this.#consumer = new Consumer({ ...shared, discovery: this.#discovery, drains: this.#drains });
  }

  start(): void {
    this.#scanner.request(this.#ports.clock.now());
    this.#discovery.subscribeHooks(this.#settings.hooks);
  }

  /** The owner cannot change. */
  configure(settings: ControllerSettings): void {
    if (this.#state === 'stopped') return;
    this.#settings = { ...settings, owner: this.#settings.owner };
    this.#discovery.configure(this.#settings);
    this.#discovery.subscribeHooks(settings.hooks);
    for (const { pacing } of this.#reconciler.upstreams.values()) pacing.resetBackoff();
    this.#scanner.configure(this.#settings);
    this.#auditor.reschedule();
    if (this.#auditor.hasSucceeded) this.#consumer.consume(settings.queue);
  }

  /** Resolves when the writes in flight have been answered. The nodes stay in place. */
  stop(): Promise<void> {
    this.#state = 'stopped';
    for (const part of [this.#scanner, this.#auditor, this.#consumer, this.#drains, this.#discovery]) part.stop();
    return this.#reconciler.stop();
  }

  /** etcd's watch says that a resource was written or deleted. */
  notice(hint: { readonly collection: Collection; readonly id: string; readonly revision: number }): void {
    const { collection, id, revision } = hint;
    if (collection === 'upstreams') this.#reconciler.onHint(id, revision);
    else this.#scanner.notice(collection, id);
  }

  setWatching(live: boolean): void {
    this.#scanner.setWatching(live);
  }

  status(): ControllerStatus {
    const { scan, error, intervalMs, watching } = this.#scanner;
    return {
      owner: this.#settings.owner,
      scanned_at: timestamp(scan?.startedAt),
      scan_interval_ms: Math.round(intervalMs),
      gateway_error: error ?? this.#auditor.error ?? null,
      watching,
      queue: this.#settings.queue ? this.#consumer.status() : null,
      drains: this.#drains.status(),
      problems: scan?.problems ?? [],
    };
  }

  upstreams(): UpstreamStatus[] {
    const reports = this.#visible().map((upstream) => this.#report(upstream));
    return reports.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  upstream(name: string): UpstreamStatus {
    return this.#report(this.#find(name));
  }

  async explain(name: string, instanceId?: string): Promise<Explanation> {
    return explain(this.#reconciler.current(this.#find(name)), this.#ports.cloud, instanceId);
  }

  async scan(): Promise<void> {
    await this.#scanner.scanNow();
    const problem = this.#state === 'stopped' ? 'the controller is stopping' : this.#scanner.error;
    if (problem !== undefined) throw new CommandError('not-ready', `cannot read declarations: ${problem}`);
  }

  async refresh(name?: string): Promise<void> {
    await this.scan();
    const only = name === undefined ? undefined : this.#find(name);
    await Promise.all([this.#discovery.refresh(only?.id), this.#auditor.auditNow()]);
    const upstreams = only ? [only] : this.#visible();
    for (const { id, pacing } of upstreams) {
      pacing.resetBackoff();
      this.#reconciler.touch(id);
    }
    const isDone = ({ id, plan, needsPass, mirror }: Upstream): boolean =>
      plan?.reason !== 'Pending' && !needsPass && !mirror.sending && !this.#discovery.isLooking(id);
    await this.#confirm(() => upstreams.every((upstream) => isDone(this.#reconciler.current(upstream))));
  }

  async command(name: string, command: Command): Promise<void> {
    const upstream = this.#reconciler.current(this.#find(name));
    const isStored = applyCommand(upstream, command);
    upstream.pacing.resetBackoff();
    this.#reconciler.touch(upstream.id);
    if (await this.#confirm(() => this.#reconciler.current(upstream) && isStored())) return;
    const { message } = upstream.pacing.trouble ?? summaryOf(upstream);
    throw new CommandError('unconfirmed', `the gateway has not confirmed it, and it will be retried: ${message}`);
  }

  async #confirm(condition: () => boolean): Promise<boolean> {
    const { clock } = this.#ports;
    const deadline = clock.now() + CONFIRM_MS;
    while (!condition()) {
      if (clock.now() >= deadline || this.#state === 'stopped') return false;
      await sleep(clock, CONFIRM_POLL_MS);
    }
    return true;
  }

  #report(upstream: Upstream): UpstreamStatus {
    return reportOf(this.#reconciler.current(upstream), this.#ports.clock.now(), this.#settings.refreshIntervalMs);
  }

  #visible(): Upstream[] {
    return [...this.#reconciler.upstreams.values()].filter(({ orphan, isOurs }) => !orphan || isOurs);
  }

  #find(name: string): Upstream {
    if (this.#state === 'new') throw new CommandError('not-ready', 'the gateway has not been scanned yet');
    const visible = this.#visible();
    const found = [upstreamIdOf(name), undefined, name]
      .map((id) => visible.find((upstream) => (id === undefined ? upstream.name === name : upstream.id === id)))
      .find((upstream) => upstream !== undefined);
    if (found) return found;
    const names = visible.map((upstream) => upstream.name);
    throw new CommandError('not-found', `no upstream is declared as "${name}"${didYouMean(name, names)}`);
  }

  #retire(instanceId: string, retirement: Retirement): void {
    if (!this.#discovery.retirements.add(instanceId, retirement, this.#ports.clock.now())) return;
    for (const upstream of this.#reconciler.upstreams.values()) {
      if (upstream.routesTo(instanceId)) this.#reconciler.touch(upstream.id);
    }
  }

  #mayRouteTo(instanceId: string): boolean {
    const upstreams = [...this.#reconciler.upstreams.values()];
    return !this.#auditor.hasSucceeded || upstreams.some((each) => !each.plan || each.routesTo(instanceId));
  }
}
