/** Gathers the status of the controller and of its upstreams from the controller's parts, with their conditions. */
import type { Finding } from '../model/conditions.js';
import { DRAIN_MS } from '../model/delays.js';
import type { MetricEvent } from '../model/events.js';
import type { Condition, ControllerStatus, Overview, UpstreamStatus } from '../model/status.js';
import type { View } from '../sync/view.js';
import { overviewWithTraffic, upstreamWithTraffic } from '../traffic/status.js';
import { hostFindings, RecentEvents, statusFindings } from './conditions/controller.js';
import { GatewayRoster } from './conditions/gateways.js';
import { ConditionTracker } from './conditions/tracker.js';
import { upstreamFindings } from './conditions/upstream.js';
import { findingsOf } from './conditions/words.js';
import type { Parts } from './parts.js';
import { overviewOf, reportOf, type Surroundings } from './report.js';

type Facts = Omit<ControllerStatus, 'conditions'>;

export class Reporter {
  readonly #parts: Parts;
  readonly #startedAt: number;
  readonly #tracker: ConditionTracker;
  readonly #roster: GatewayRoster;
  readonly #recent = new RecentEvents();

  constructor(parts: Parts) {
    const { clock } = parts.ports;
    this.#parts = parts;
    this.#startedAt = clock.now();
    this.#roster = new GatewayRoster(clock.wall());
    this.#tracker = new ConditionTracker({
      clock,
      history: parts.history,
      views: () => parts.visible(),
      revision: () => parts.reconciler.revision,
      ofUpstream: (view) => upstreamFindings(view, this.#around(view)),
      ofController: () => this.#findings(this.#facts()),
      hasFaults: ({ id }) => parts.traffic.of(id)?.isJudged ?? false,
    });
  }

  start(): void {
    if (this.#parts.ports.dryRun === undefined) this.#tracker.start();
  }

  stop(): void {
    this.#tracker.stop();
  }

  observe(event: MetricEvent): void {
    this.#recent.take(event, this.#parts.ports.clock.wall());
  }

  status(): ControllerStatus {
    const facts = this.#facts();
    return { ...facts, conditions: this.#tracker.ofController(this.#findings(facts)) };
  }

  overviewOf(view: View): Overview {
    const around = this.#around(view);
    return overviewWithTraffic(overviewOf(view, around, this.#conditionsOf(view, around)), this.#parts.traffic);
  }

  upstreamOf(view: View): UpstreamStatus {
    const around = this.#around(view);
    const status = reportOf(view, around, this.#conditionsOf(view, around));
    return upstreamWithTraffic(status, this.#parts.traffic, around.clock);
  }

  #conditionsOf(view: View, around: Surroundings): readonly Condition[] {
    return this.#tracker.ofUpstream(view, upstreamFindings(view, around));
  }

  #facts(): Facts {
    const { settings, scanner, auditor, consumer, records, commands, traffic, ports } = this.#parts;
    return {
      owner: settings.owner,
      ...scanner.status(),
      gateway_error: scanner.error ?? auditor.error ?? null,
      queue: settings.queue ? consumer.status() : null,
      ...records.status(),
      problems: [...this.#unusable(), ...(ports.followers?.problems() ?? [])],
      evacuations: commands.evacuations(),
      gateways: ports.followers?.gateways() ?? [],
      traffic: { enabled: settings.gatewayKey !== undefined, gateways: traffic.gateways() },
    };
  }

  #unusable(): string[] {
    const { scanner, auditor, reconciler } = this.#parts;
    return [...scanner.problems, ...auditor.gaps, ...reconciler.copies];
  }

  #findings(facts: Facts): Finding[] {
    const { settings, auditor, ports } = this.#parts;
    const { host, followers, clock } = ports;
    const wall = clock.wall();
    return [
      ...findingsOf('Scanning', auditor.hasSucceeded ? [] : ['not all declarations and upstreams have been read yet']),
      ...statusFindings(facts, wall),
      ...this.#roster.findings(facts, settings.mode === 'discovery', wall),
      ...this.#recent.findings(wall),
      ...findingsOf('UnusableResource', this.#unusable()),
      ...findingsOf('GatewayKeyRefused', [followers?.refusal()]),
      ...findingsOf('GatewayProblem', followers?.complaints() ?? []),
      ...(host ? hostFindings(host) : []),
    ];
  }

  #around(view: View): Surroundings {
    const { id, claims } = view;
    const { settings, discovery, routing, traffic, evacuations, cloudWatch, ports } = this.#parts;
    const { sources, probes } = discovery.evidence(id);
    const { refreshIntervalMs, hooks } = settings;
    return {
      clock: ports.clock,
      refreshIntervalMs,
      drainMs: hooks.length > 0 ? Math.max(...hooks.map(({ drainMs }) => drainMs)) : DRAIN_MS,
      sources,
      probes,
      evacuations: evacuations.snapshot,
      traffic: traffic.of(id),
      span: traffic.span,
      startedAt: this.#startedAt,
      isApplied: routing.isApplied(id),
      isUnheard: claims.length > 0 && claims.every(({ place }) => ports.gateways?.isSilent(place)),
      refusal: ports.followers?.refusal(),
      warnings: cloudWatch.warningsOf(view),
    };
  }
}
