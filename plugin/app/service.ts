/**
 * The running service: the one place that wires in the real clock, logger, gateway, AWS and etcd. Signals and the
 * exit code are the caller's. Once `stop` resolves, nothing of ours is left running, and the nodes stay in place.
 */

import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { pino } from 'pino';
import { AwsCloud } from '../adapters/aws/index.js';
import { sdk } from '../adapters/aws/sdk.js';
import { EtcdClient } from '../adapters/etcd/client.js';
import { Election } from '../adapters/etcd/election.js';
import { fenceCloud, fenceGateway } from '../adapters/etcd/fence.js';
import type { Lease } from '../adapters/etcd/lease.js';
import { watchGateway } from '../adapters/etcd/watch.js';
import { type Gateway, openGateway } from '../adapters/gateway/connection.js';
import { gatewayPorts } from '../adapters/gateway/ports.js';
import { probe } from '../adapters/probe/probe.js';
import type { Environment } from '../config/load.js';
import { Reloader } from '../config/reloader.js';
import type { Settings } from '../config/settings.js';
import { Controller } from '../controller/controller.js';
import { systemClock as clock } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import type { EtcdSettings } from '../model/settings.js';
import { createMetrics } from '../status/metrics.js';
import { startStatusServer, type View } from '../status/server.js';

export interface ServiceOptions {
  /** The controller's file. Without one, the environment must name the gateway. */
  readonly file?: string;
  /** For the configuration. Default: `process.env`, which the AWS SDK reads in any case. */
  readonly env?: Environment;
  /** Default: pino on standard output. If it has a `level`, a reload that changes `log_level` sets it. */
  readonly log?: Log;
}

export interface Service {
  /** Where the status API listens. */
  readonly statusUrl: string;
  /** Reads the files again, and tells whether they are now in effect. It never rejects; the log says what is wrong. */
  reload(): Promise<boolean>;
  /** Lets writes in flight finish, and hands over to a standby. */
  stop(): Promise<void>;
}

/** Rejects with a `ConfigError` for an operator's mistake. An unreachable gateway, AWS or etcd is waited for. */
export async function startService({ file, env = process.env, log }: ServiceOptions = {}): Promise<Service> {
  const replica = new Replica(new Reloader(file, env, clock), log);
  const statusUrl = await replica.start();
  let stopped: Promise<void> | undefined;
  return { statusUrl, reload: async () => replica.reload(), stop: () => (stopped ??= replica.stop()) };
}

/** One spell of leadership; without etcd, the whole life of the process. */
interface Term {
  readonly controller: Controller;
  readonly cloud: AwsCloud;
  readonly lease: Lease | undefined;
}

class Replica {
  readonly #config: Reloader;
  readonly #log: Log;
  readonly #gateway: Gateway;
  readonly #metrics = createMetrics(() => this.#view());
  /** What `stop` undoes, in the order that it was started. */
  readonly #closers: (() => Promise<void>)[] = [];
  #etcd: EtcdClient | undefined;
  #election: Election | undefined;
  #term: Term | undefined;

  constructor(config: Reloader, log: Log | undefined) {
    this.#config = config;
    this.#log = log ?? pino({ level: config.settings.logLevel });
    this.#gateway = openGateway(config.settings.gateway);
  }

  async start(): Promise<string> {
    const log = this.#log;
    const { listen, owner, etcd, gateway } = this.#config.settings;
    const apiKey = (): string => this.#config.settings.apiKey;
    const server = await startStatusServer({ listen, apiKey, view: () => this.#view(), metrics: this.#metrics, log });
    log.info({ url: server.url, owner, gateway: gateway.urls }, 'status API listening');
    this.#closers.push(server.close, this.#gateway.close);
    if (etcd === undefined) this.#closers.push(this.#lead(undefined));
    else this.#joinElection(etcd, server.url);
    this.#config.start({ log, observe: this.#metrics.observe, apply: (settings) => this.#apply(settings) });
    return server.url;
  }

  reload(): boolean {
    return this.#config.reload();
  }

  async stop(): Promise<void> {
    this.#config.stop();
    for (const close of this.#closers.toReversed()) await close();
    this.#log.info({}, 'stopped; the nodes stay in place');
  }

  #joinElection(settings: EtcdSettings, statusUrl: string): void {
    const log = this.#log;
    const { prefix, electionPrefix, advertiseUrl } = settings;
    // Loading takes up to a second, which would otherwise be part of every takeover.
    sdk.ec2();
    sdk.credentials();
    const etcd = new EtcdClient(settings, clock);
    const election = new Election({
      etcd,
      // Gateways that share an etcd differ in their prefix, and each needs a leader.
      key: `${electionPrefix}/leader/${this.#config.settings.owner}/${prefix.replace(/^\//, '')}`,
      url: advertiseUrl ?? statusUrl.replace(/(?<=\/\/)(0\.0\.0\.0|\[::\])/, hostname()),
      lead: (lease) => this.#lead(lease, (hints, signal) => watchGateway({ etcd, prefix, hints, clock, log }, signal)),
      clock,
      log,
    });
    this.#etcd = etcd;
    this.#election = election;
    this.#closers.push(() => election.stop().then(() => etcd.close()));
  }

  /** Each term starts from nothing, since whatever an earlier one knew may be stale. Gives the function that ends it. */
  #lead(
    lease: Lease | undefined,
    watch?: (controller: Controller, signal: AbortSignal) => Promise<void>,
  ): () => Promise<void> {
    const { settings } = this.#config;
    const { observe } = this.#metrics;
    const cloud = new AwsCloud(settings.aws, { clock, observe });
    const controller = new Controller(settings, {
      clock,
      log: this.#log,
      observe,
      ...gatewayPorts(lease ? fenceGateway(this.#gateway, lease) : this.#gateway),
      cloud: lease ? fenceCloud(cloud, lease) : cloud,
      probe,
    });
    this.#term = { controller, cloud, lease };
    controller.start();
    const unwatch = new AbortController();
    const watching = watch?.(controller, unwatch.signal);
    return async () => {
      unwatch.abort();
      const stopping = controller.stop();
      // A deposed leader's AWS calls are cut short, or the SDK would go on retrying and paging.
      if (lease === undefined || lease.holds()) await stopping;
      this.#term = undefined;
      await Promise.all([cloud.close(), stopping, watching]);
    };
  }

  #apply(next: Settings): void {
    const before = this.#config.settings;
    if (before.logLevel !== next.logLevel && 'level' in this.#log) this.#log.level = next.logLevel;
    if (!isDeepStrictEqual(before.gateway, next.gateway)) this.#gateway.configure(next.gateway);
    if (next.etcd && !isDeepStrictEqual(before.etcd, next.etcd)) this.#etcd?.configure(next.etcd);
    this.#term?.cloud.configure(next.aws);
    this.#term?.controller.configure(next);
  }

  #view(): ReturnType<View> {
    const term = this.#term;
    if (term && (term.lease?.holds() ?? true)) return { role: 'leader', operations: term.controller };
    return { role: 'standby', ready: false, leaderUrl: undefined, ...this.#election?.standby };
  }
}
