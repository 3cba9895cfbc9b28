/** The metrics that count what happens, for the life of the process. */
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { MetricEvent } from '../model/events.js';
import { PREFIX } from './gauges.js';

export function countInto(registry: Registry): (event: Exclude<MetricEvent, { upstreamId: string }>) => void {
  const counter = (name: string, help: string, labelNames: string[]): Counter =>
    new Counter({ name: PREFIX + name, help, labelNames, registers: [registry] });
  /** Known values start at 0, so that `increase` sees the first event. */
  const counterBy = (label: string, values: string[], name: string, help: string): Counter => {
    const metric = counter(name, help, [label]);
    for (const value of values) metric.labels(value).inc(0);
    return metric;
  };
  const histogram = (name: string, help: string, labelNames: string[], buckets: number[]): Histogram =>
    new Histogram({ name: PREFIX + name, help, labelNames, buckets, registers: [registry] });
  const result = (ok: boolean): string => (ok ? 'success' : 'failure');
  const results = [result(true), result(false)];

  const listings = counter(
    'listings_total',
    'Listings of instances, by `region`, `result` and the `reason` of a failure.',
    ['region', 'result', 'reason'],
  );
  const listingTime = histogram(
    'listing_duration_seconds',
    'The time that a listing takes, by `region`.',
    ['region'],
    [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
  );
  const calls = counter('aws_calls_total', 'Calls to AWS, by `region`, `action` and `result`: success or failure.', [
    'region',
    'action',
    'result',
  ]);
  const scans = counterBy(
    'result',
    results,
    'scans_total',
    'Scans of the declarations, by `result`: success or failure.',
  );
  const scanTime = histogram(
    'scan_duration_seconds',
    'The time that a scan of the declarations takes.',
    [],
    [0.005, 0.025, 0.1, 0.25, 1, 5, 15],
  );
  const probes = counterBy(
    'result',
    results,
    'probes_total',
    'Readiness and health probes, by `result`: success or failure.',
  );
  const events = counterBy(
    'type',
    ['state', 'tags', 'spot', 'lifecycle', 'group', 'foreign', 'malformed'],
    'events_total',
    'Queue messages, by `type`: state, tags, spot, lifecycle, group, foreign or malformed.',
  );
  const drains = counterBy(
    'result',
    ['completed', 'gone', 'abandoned'],
    'drains_total',
    'Drains that have ended, by `result`: completed, gone or abandoned.',
  );
  const launches = counterBy(
    'result',
    ['continued', 'abandoned', 'left', 'gone'],
    'launches_total',
    'Launch hooks that have ended, by `result`: continued, abandoned, left or gone.',
  );
  const bugs = counter('bugs_total', 'Internal errors of the controller, which it caught and logged.', []);
  const reloads = counterBy(
    'result',
    results,
    'reloads_total',
    "Reloads of the controller's file, by `result`: success or failure.",
  );
  const current = new Gauge({
    name: `${PREFIX}last_reload_successful`,
    help: '0 while the configuration file is refused and an older one is in use.',
    registers: [registry],
  });
  current.set(1);

  return (event) => {
    switch (event.kind) {
      case 'listing':
        listings.labels(event.region, result(event.failure === undefined), event.failure ?? '').inc();
        return listingTime.labels(event.region).observe(event.durationMs / 1000);
      case 'aws-call':
        return calls.labels(event.region, event.action, result(event.ok)).inc();
      case 'scan':
        scans.labels(result(event.ok)).inc();
        return scanTime.observe(event.durationMs / 1000);
      case 'probe':
        return probes.labels(result(event.ok)).inc();
      case 'event':
        return events.labels(event.type).inc();
      case 'drain':
        return drains.labels(event.result).inc();
      case 'launch':
        return launches.labels(event.result).inc();
      case 'bug':
        return bugs.inc();
      case 'reload':
        reloads.labels(result(event.ok)).inc();
        return current.set(Number(event.ok));
    }
  };
}
