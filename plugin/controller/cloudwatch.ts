/**
 * Sends each minute's figures to CloudWatch under an ALB's metric names, for the upstreams that declare `cloudwatch`.
 * Scaling policies act on them, so a gap in the gateways' reports must never look like a drop in traffic. If a minute's
 * figures cannot be sent, they are dropped.
 */
import type { Clock } from '../lib/clock.js';
import { groupBy } from '../lib/collections.js';
import type { Log } from '../lib/log.js';
import { type Cloud, failureOf, type Metric, type Scope, scopeKey } from '../model/cloud.js';
import type { View } from '../sync/view.js';
import type { Fleet } from '../traffic/fleet.js';
import { MINUTE_MS, type Minute, Minutes } from '../traffic/minutes.js';
import type { Traffic } from '../traffic/traffic.js';
import { type Series, seriesOf } from './series.js';

/**
 * While a gateway is silent, we send at least the last complete request count, for this many minutes. The gateway is
 * forgotten after five minutes, and the minute in which that happens is incomplete too.
 */
const CARRY_OVER_MINUTES = 6;

interface Ports {
  readonly clock: Clock;
  readonly log: Log;
  readonly cloud: Cloud;
  readonly traffic: Traffic;
  views(): readonly View[];
  fleetOf(view: View): Fleet;
}

export class CloudWatch {
  readonly #ports: Ports;
  readonly #minutes: Minutes;
  /** The requests of each series in the last minute in which every gateway reported. */
  #complete = { at: -Infinity, tries: new Map<string, number>() };
  /** For each scope that failed, why its last figures could not be sent. */
  readonly #failures = new Map<string, string>();

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#minutes = new Minutes(ports.clock, ports.traffic, (minute) => this.#publish(minute));
  }

  start(): void {
    this.#minutes.start();
  }

  stop(): void {
    this.#minutes.stop();
  }

  warningsOf({ choice: { declaration } }: View): string[] {
    const sources = declaration?.cloudwatch ? declaration.sources : [];
    return [...new Set(sources.flatMap((source) => this.#failures.get(scopeKey(source)) ?? []))];
  }

  async #publish(minute: Minute): Promise<void> {
    const { clock, views, fleetOf } = this.#ports;
    const all = views()
      .filter(({ choice, isOurs }) => choice.declaration?.cloudwatch && isOurs)
      .flatMap((view) => seriesOf(view, fleetOf(view), minute.usageOf(view.id)));
    if (minute.reports === 'all') {
      this.#complete = { at: clock.now(), tries: new Map(all.map(({ key, tries }) => [key, tries])) };
    }
    const isCarriedOver = clock.now() - this.#complete.at < (CARRY_OVER_MINUTES + 0.5) * MINUTE_MS;
    const leastOf = ({ key }: Series): number => (isCarriedOver ? (this.#complete.tries.get(key) ?? 0) : 0);
    const sending = [...groupBy(all, ({ scope }) => scopeKey(scope)).values()].map(async (inScope) => {
      const metrics = inScope.flatMap((series) => metricsOf(series, minute, leastOf(series)));
      if (inScope[0]) await this.#send(inScope[0].scope, metrics);
    });
    await Promise.all(sending);
  }

  async #send(scope: Scope, metrics: readonly Metric[]): Promise<void> {
    const { cloud, log } = this.#ports;
    const key = scopeKey(scope);
    try {
      await cloud.putMetrics(scope, metrics);
      if (this.#failures.delete(key)) log.info({ region: scope.region }, 'metrics reach CloudWatch again');
    } catch (error) {
      const { message } = failureOf(error);
      if (!this.#failures.has(key)) log.warn({ region: scope.region, error: message }, 'cannot send to CloudWatch');
      this.#failures.set(key, `CloudWatch gets no metrics: ${message}`);
    }
  }
}

function metricsOf(series: Series, { at, reports }: Minute, leastRequests: number): Metric[] {
  const { dimensions, healthy, unhealthy, active, tries, answeredErrors, totalMs } = series;
  const metric = (name: string, value: number, unit: Metric['unit'] = 'Count'): Metric => ({
    name,
    dimensions,
    unit,
    value,
    at,
  });
  const hosts = [metric('HealthyHostCount', healthy), metric('UnHealthyHostCount', unhealthy)];
  if (reports === 'none') return hosts;
  const requests = Math.max(tries, leastRequests);
  return [
    ...hosts,
    metric('RequestCount', requests),
    // Fallbacks share the requests once no other node is healthy.
    metric('RequestCountPerTarget', requests / (active || healthy || 1)),
    metric('HTTPCode_Target_5XX_Count', answeredErrors),
    ...(tries > 0 ? [metric('TargetResponseTime', totalMs / tries / 1000, 'Seconds')] : []),
  ];
}
