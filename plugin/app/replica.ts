/**
 * The running service. This file and storage.ts are the only ones that wire in the real clock, logger, gateway, disk,
 * AWS and etcd. Once `stop` resolves, or `start` rejects, nothing of ours is left running, and the nodes stay in place.
 */
import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { AwsCloud } from '../adapters/aws/index.js';
import { sdk } from '../adapters/aws/sdk.js';
import { Election, type LeaderRecord } from '../adapters/election/election.js';
import { fenceCloud } from '../adapters/election/fence.js';
import type { Lease } from '../adapters/election/lease.js';
import { History } from '../adapters/history/history.js';
import { createProbe } from '../adapters/probe/probe.js';
import type { ConfigSource, Environment } from '../config/load.js';
import { Reloader } from '../config/reloader.js';
import type { Settings } from '../config/settings.js';
import { Controller } from '../controller/controller.js';
import { GatewayDeclarations } from '../controller/gateway-declarations.js';
import { sleep, systemClock } from '../lib/clock.js';
import { guard, guarded, type OnBug } from '../lib/guard.js';
import type { Log } from '../lib/log.js';
import type { Observer } from '../model/events.js';
import type { HistoryEvent } from '../model/history.js';
import type { UpstreamStatus } from '../model/status.js';
import { Feed } from '../status/feed.js';
import { secretOf } from '../status/feed-format.js';
import { createMetrics } from '../status/metrics.js';
import { statusOf } from '../status/routes.js';
import { startStatusServer } from '../status/server.js';
import type { View } from '../status/view.js';
import type { StatusReply } from '../status/wire.js';
import { installationOf } from './installation.js';
import { createLog } from './output.js';
import { PAGE_DIRECTORY } from './package.js';
import { openStorage, type Storage } from './storage.js';

/** One period as the leader. Without an election, it lasts as long as the process. */
interface Term {
  readonly controller: Controller;
  readonly cloud: AwsCloud;
  readonly feed: Feed;
  readonly lease: Lease | undefined;
}

export class Replica {
  /** Handles a bug in one timer, request or task. The others are not affected, so they go on. */
  readonly #onBug: OnBug = (error) => {
    this.#metrics.observe({ kind: 'bug' });
    this.#term?.controller.noteBug();
    this.#log.error({ err: error }, 'internal error; the controller goes on');
  };

  readonly #clock = guarded(systemClock, this.#onBug);
  readonly #config: Reloader;
  readonly #log: Log;
  readonly #history: History;
  readonly #metrics = createMetrics(
    () => this.#view(),
    () => this.#history.isFailing,
  );
  /** What `stop` undoes, in the order that it was started. */
  readonly #closers: (() => unknown)[] = [];
  /** The functions that get the new settings after a reload. */
  readonly #appliers: ((next: Settings) => void)[] = [];
  #election: Election | undefined;
  #term: Term | undefined;
  #stopped: Promise<void> | undefined;

  /** Throws a `ConfigError`. */
  constructor(source: ConfigSource, env: Environment, log: Log | undefined) {
    this.#config = new Reloader(source, env, this.#clock);
    const { logLevel, stateDir } = this.#config.settings;
    this.#log = log ?? createLog({ level: logLevel }, process.stdout);
    this.#history = new History(stateDir, this.#clock, this.#log);
  }

  /** Gives the status API's URL. */
  async start(): Promise<string> {
    try {
      const { owner, mode, gateway } = this.#config.settings;
      const storage = await openStorage(this.#config.settings, {
        clock: this.#clock,
        log: this.#log,
        observe: this.#observe,
        isLeading: () => this.#term !== undefined,
        onStop: (close) => this.#closers.push(close),
        onChange: (key, apply) => this.#onChange(key, apply),
      });
      const url = await this.#serve(storage);
      this.#closers.push(() => this.#history.close());
      this.#log.info({ url, owner, mode, gateway: gateway?.urls }, 'status API listening');
      this.#closers.push(storage.record ? this.#joinElection(storage, storage.record, url) : this.#lead(storage));
      this.#config.start({ log: this.#log, observe: this.#observe, apply: (next) => this.#apply(next) });
      return url;
    } catch (error) {
      await this.#close();
      throw error;
    }
  }

  status(): { controller: StatusReply; upstreams: readonly UpstreamStatus[] } | undefined {
    const view = this.#view();
    if (view.role === 'standby') return undefined;
    const refusals = (): readonly string[] => this.#config.refusals;
    return {
      controller: statusOf({ ...view, history: this.#history, refusals }),
      upstreams: view.operations.upstreams(),
    };
  }

  events(): AsyncIterable<HistoryEvent> {
    return this.#history.follow();
  }

  reload(): boolean {
    return this.#config.reload();
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#close().then(() => this.#log.info({}, 'stopped; the nodes stay in place'));
    return this.#stopped;
  }

  async #close(): Promise<void> {
    this.#config.stop();
    for (const close of this.#closers.toReversed()) await guard(this.#onBug, close);
  }

  readonly #observe: Observer = (event) => {
    this.#metrics.observe(event);
    // Other kinds of event are logged where they happen.
    if (event.kind === 'aws-call' || event.kind === 'event') this.#log.debug(event, 'AWS call or message');
  };

  async #serve({ lastKnown }: Storage): Promise<string> {
    const server = await startStatusServer({
      listen: this.#config.settings.listen,
      tls: this.#config.settings.listenTls,
      keys: () => this.#config.settings,
      view: () => this.#view(),
      lastKnown,
      metrics: this.#metrics,
      history: this.#history,
      reloaded: async () => {
        while (this.#config.isPending) await sleep(systemClock, 50);
      },
      refusals: () => this.#config.refusals,
      installation: await installationOf(this.#config.settings),
      pageDirectory: PAGE_DIRECTORY,
      log: this.#log,
      onBug: this.#onBug,
    });
    this.#closers.push(server.close);
    this.#onChange('listenTls', server.setCertificate);
    return server.url;
  }

  /** Returns the function that leaves the election. */
  #joinElection(storage: Storage, record: LeaderRecord, statusUrl: string): () => Promise<void> {
    // Loading the SDK takes up to a second, which would otherwise be part of every takeover.
    sdk.ec2();
    sdk.credentials();
    const election = new Election({
      record,
      url: this.#config.settings.advertiseUrl ?? statusUrl.replace(/(?<=\/\/)(0\.0\.0\.0|\[::\])/, hostname()),
      lead: (lease) => this.#lead(storage, lease),
      clock: this.#clock,
      log: this.#log,
    });
    this.#election = election;
    return () => election.stop();
  }

  /**
   * Each term starts from nothing, since whatever an earlier one knew may be stale. Gives the function that ends it.
   */
  #lead({ portsOf, historyOf, watch }: Storage, lease?: Lease): () => Promise<void> {
    const { settings } = this.#config;
    const [clock, observe] = [this.#clock, this.#observe];
    const cloud = new AwsCloud(settings.aws, { clock, observe });
    const hasGatewayKey = (settings.readKey ?? settings.gatewayKey) !== undefined;
    const feed = new Feed(clock, { expectsGateways: settings.mode === 'discovery' || hasGatewayKey });
    feed.rekey(secretOf(settings));
    const ports = portsOf(lease);
    const { record, latest, states, addSample } = this.#history;
    const controller = new Controller(settings, {
      clock,
      log: this.#log,
      observe,
      record,
      past: { opened: this.#history.open(lease && historyOf?.(lease)), latest, states, addSample },
      ...ports,
      gateways: settings.mode === 'discovery' ? new GatewayDeclarations(ports.store, clock, this.#log) : undefined,
      cloud: lease ? fenceCloud(cloud, lease) : cloud,
      probe: createProbe(() => this.#config.settings.probeTls),
      followers: feed,
      host: { refusals: () => this.#config.refusals, history: this.#history },
    });
    this.#term = { controller, cloud, feed, lease };
    controller.start();
    const unwatch = new AbortController();
    const watching = watch?.(controller, unwatch.signal).catch(this.#onBug);
    return async () => {
      unwatch.abort();
      feed.close();
      const stopping = controller.stop();
      // A deposed leader's AWS calls are cut short, or the SDK would go on retrying and paging.
      if (lease === undefined || lease.holds()) await stopping;
      this.#term = undefined;
      await Promise.all([this.#history.release(lease?.holds() === false), cloud.close(), stopping, watching]);
    };
  }

  #onChange<Key extends keyof Settings>(key: Key, apply: (value: NonNullable<Settings[Key]>) => void): void {
    this.#appliers.push(({ [key]: value }) => {
      if (value !== undefined && !isDeepStrictEqual(value, this.#config.settings[key])) apply(value);
    });
  }

  #apply(next: Settings): void {
    if (this.#config.settings.logLevel !== next.logLevel && 'level' in this.#log) this.#log.level = next.logLevel;
    for (const apply of this.#appliers) apply(next);
    this.#term?.feed.rekey(secretOf(next));
    this.#term?.cloud.configure(next.aws);
    this.#term?.controller.configure(next);
  }

  #view(): ReturnType<View> {
    const term = this.#term;
    if (term && (term.lease?.holds() ?? true)) return { role: 'leader', operations: term.controller, feed: term.feed };
    return { role: 'standby', ready: false, leaderUrl: undefined, ...this.#election?.standby };
  }
}
