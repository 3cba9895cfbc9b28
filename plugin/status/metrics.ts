/**
 * Prometheus metrics. What happens is counted as it happens; what is, is read from the controller at each scrape into
 * a registry made for that scrape, so no series outlives its upstream or this replica's leadership.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { MetricEvent, Observer } from '../model/events.js';
import type { ControllerStatus, UpstreamStatus } from '../model/status.js';
import type { View } from './view.js';

export interface Metrics {
  readonly observe: Observer;
  readonly contentType: string;
  render(): Promise<string>;
}

const PREFIX = 'apisix_ec2_';
const WRITE_RESULTS = ['confirmed', 'refused', 'failed'] as const;
/** When nobody scrapes, the tallies of upstreams that are gone are dropped after this many new ones. */
const TALLY_SLACK = 1000;

type Tally = Record<(typeof WRITE_RESULTS)[number] | 'repairs', number>;

/** A value, and labels beside those of its subject. An unknown value gives no series. */
type Sample = readonly [value: number | boolean | null | undefined, labels?: Readonly<Record<string, string>>];

/** A counter if its name ends in `_total`, else a gauge. */
interface Family<Subject> {
  readonly name: string;
  readonly help: string;
  readonly labels?: readonly string[];
  samples(subject: Subject): readonly Sample[];
}

function single<Subject>(name: string, help: string, value: (subject: Subject) => Sample[0]): Family<Subject> {
  return { name, help, samples: (subject) => [[value(subject)]] };
}

const seconds = (at: string | null | undefined): number | undefined => (at ? Date.parse(at) / 1000 : undefined);

const OF_PROCESS: readonly Family<ReturnType<View>>[] = [
  single('leader', '1 on the replica that writes, 0 on a standby.', (view) => view.role === 'leader'),
  single('process_resident_memory_bytes', 'Resident memory.', () => process.memoryUsage.rss()),
  single('process_cpu_seconds_total', 'User and system CPU time.', () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  }),
];

const OF_CONTROLLER: readonly Family<ControllerStatus>[] = [
  single('gateway_up', '1 while the Admin API can be read.', (s) => s.gateway_error === null && s.scanned_at !== null),
  single('last_scan_timestamp_seconds', 'Start of the last complete scan.', (s) => seconds(s.scanned_at)),
  single('scan_interval_seconds', 'Time between scans, after stretching.', (s) => s.scan_interval_ms / 1000),
  single('nameless_declarations', 'Declarations too broken to have a name.', (s) => s.problems.length),
  single('watch_up', "1 while the watch on the gateway's etcd is live.", (s) => s.watching),
  single('queue_up', '1 while the event queue can be polled.', (s) => s.queue?.healthy),
  single('last_queue_poll_timestamp_seconds', 'Last good poll of the queue.', (s) => seconds(s.queue?.polled_at)),
  single('drains_failing', 'Drains whose latest step failed.', (s) => s.drains.filter((d) => d.error !== null).length),
  {
    name: 'drains_in_progress',
    help: 'Instances being drained for a lifecycle hook.',
    labels: ['phase'],
    samples: ({ drains }) =>
      ['removing', 'draining', 'completing'].map((phase) => [
        drains.filter((d) => d.phase === phase).length,
        { phase },
      ]),
  },
];

const OF_UPSTREAM: readonly Family<UpstreamStatus & { readonly tally: Tally | undefined }>[] = [
  single('upstream_nodes', 'Nodes that the gateway held when last read.', (u) =>
    u.read_at === null ? null : u.nodes.length,
  ),
  single('upstream_desired_nodes', 'Nodes that it should hold.', (u) => u.desired_nodes.length),
  single('upstream_waiting_instances', 'Instances that match but are not ready or in service.', (u) => u.waiting),
  single('upstream_ejected_instances', 'Instances that an operator has ejected.', (u) => u.ejected.length),
  single('upstream_synced', '1 when a read-back equals the desired document.', (u) => u.synced),
  single('upstream_fresh', "1 when every source's latest listing succeeded and is recent.", (u) => u.fresh),
  single('upstream_frozen', '1 while frozen.', (u) => u.frozen),
  single('upstream_held', '1 while a removal or the deletion is held.', (u) => u.held !== null),
  single('upstream_last_listing_timestamp_seconds', "Oldest of the sources' last good listings.", (u) =>
    seconds(u.listed_at),
  ),
  single('upstream_last_write_timestamp_seconds', 'Last write that a read-back confirmed.', (u) =>
    seconds(u.written_at),
  ),
  single('upstream_repairs_total', 'Writes that undid an outside edit or a late write.', (u) => u.tally?.repairs ?? 0),
  {
    name: 'upstream_writes_total',
    help: 'Writes to the gateway.',
    labels: ['result'],
    samples: ({ tally }) => WRITE_RESULTS.map((result) => [tally?.[result] ?? 0, { result }]),
  },
  {
    name: 'upstream_reason',
    help: '1, labelled with the current reason.',
    labels: ['reason'],
    samples: ({ reason }) => [[1, { reason }]],
  },
  {
    name: 'upstream_source_nodes',
    help: 'Nodes from each source.',
    labels: ['source', 'region'],
    samples: ({ sources }) => sources.map(({ nodes, region }, index) => [nodes, { source: `${index}`, region }]),
  },
];

/** `view` is not called before the first scrape or write. */
export function createMetrics(view: View): Metrics {
  const counted = new Registry();
  const count = countInto(counted);
  const tallies = new Map<string, Tally>();
  let pruneAtSize = TALLY_SLACK;

  function readUpstreams(now: ReturnType<View>): readonly UpstreamStatus[] {
    const upstreams = now.role === 'leader' ? now.operations.upstreams() : [];
    const present = new Set(upstreams.map((upstream) => upstream.upstream_id));
    for (const id of tallies.keys()) if (!present.has(id)) tallies.delete(id);
    pruneAtSize = upstreams.length + TALLY_SLACK;
    return upstreams;
  }

  function tallyOf(upstreamId: string): Tally {
    if (tallies.size >= pruneAtSize) readUpstreams(view());
    const tally = tallies.get(upstreamId) ?? { confirmed: 0, refused: 0, failed: 0, repairs: 0 };
    tallies.set(upstreamId, tally);
    return tally;
  }

  return {
    contentType: counted.contentType,
    observe(occurrence) {
      if (occurrence.kind === 'write') tallyOf(occurrence.upstreamId)[occurrence.result] += 1;
      else if (occurrence.kind === 'repair') tallyOf(occurrence.upstreamId).repairs += 1;
      else count(occurrence);
    },
    async render() {
      const now = view();
      const controllers = now.role === 'leader' ? [now.operations.status()] : [];
      const upstreams = readUpstreams(now).map((each) => ({ ...each, tally: tallies.get(each.upstream_id) }));
      return [
        await renderFamilies(OF_PROCESS, [now], []),
        await renderFamilies(OF_CONTROLLER, controllers, []),
        await renderFamilies(OF_UPSTREAM, upstreams, ['name', 'upstream_id']),
        await counted.metrics(),
      ].join('');
    },
  };
}

async function renderFamilies<Subject>(
  families: readonly Family<Subject>[],
  subjects: readonly Subject[],
  identity: readonly (keyof Subject & string)[],
): Promise<string> {
  let text = '';
  for (const { name, help, labels = [], samples } of families) {
    const registry = new Registry();
    const options = { name: PREFIX + name, help, labelNames: [...identity, ...labels], registers: [registry] };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    // Without labels, prom-client starts at 0, which would pass for a known value.
    metric.remove({});
    for (const subject of subjects) {
      const own = Object.fromEntries(identity.map((label) => [label, String(subject[label])]));
      for (const [value, more] of samples(subject)) {
        if (value !== null && value !== undefined) metric.inc({ ...own, ...more }, Number(value));
      }
    }
    text += await registry.metrics();
    // A scrape of thousands of upstreams must not hold up an event.
    await nextTurn();
  }
  return text;
}

function countInto(registry: Registry): (occurrence: Exclude<MetricEvent, { kind: 'write' | 'repair' }>) => void {
  const counter = (name: string, help: string, labelNames: string[]): Counter =>
    new Counter({ name: PREFIX + name, help, labelNames, registers: [registry] });
  /** Known values start at 0, so that `increase` sees the first occurrence. */
  const counterBy = (label: string, values: string[], name: string, help: string): Counter => {
    const metric = counter(name, help, [label]);
    for (const value of values) metric.labels(value).inc(0);
    return metric;
  };
  const histogram = (name: string, help: string, labelNames: string[], buckets: number[]): Histogram =>
    new Histogram({ name: PREFIX + name, help, labelNames, buckets, registers: [registry] });
  const result = (ok: boolean): string => (ok ? 'success' : 'failure');
  const results = [result(true), result(false)];

  const listings = counter('listings_total', 'Listings of instances.', ['region', 'result', 'reason']);
  const listingTime = histogram(
    'listing_duration_seconds',
    'Time per listing.',
    ['region'],
    [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
  );
  const calls = counter('aws_calls_total', 'Calls to AWS.', ['region', 'action', 'result']);
  const scans = counterBy('result', results, 'scans_total', 'Scans of the declarations.');
  const scanTime = histogram('scan_duration_seconds', 'Time per scan.', [], [0.005, 0.025, 0.1, 0.25, 1, 5, 15]);
  const probes = counterBy('result', results, 'probes_total', 'Readiness probes.');
  const events = counterBy(
    'type',
    ['state', 'tags', 'spot', 'lifecycle', 'foreign', 'malformed'],
    'events_total',
    'Messages from the queue.',
  );
  const drains = counterBy('result', ['completed', 'gone', 'abandoned'], 'drains_total', 'Drains that have ended.');
  const reloads = counterBy('result', results, 'reloads_total', 'Reloads of the configuration.');
  const current = new Gauge({
    name: `${PREFIX}last_reload_successful`,
    help: '0 while the configuration file is refused and an older one is in use.',
    registers: [registry],
  });
  current.set(1);

  return (occurrence) => {
    switch (occurrence.kind) {
      case 'listing':
        listings.labels(occurrence.region, result(occurrence.failure === undefined), occurrence.failure ?? '').inc();
        return listingTime.labels(occurrence.region).observe(occurrence.durationMs / 1000);
      case 'aws-call':
        return calls.labels(occurrence.region, occurrence.action, result(occurrence.ok)).inc();
      case 'scan':
        scans.labels(result(occurrence.ok)).inc();
        return scanTime.observe(occurrence.durationMs / 1000);
      case 'probe':
        return probes.labels(result(occurrence.ok)).inc();
      case 'event':
        return events.labels(occurrence.type).inc();
      case 'drain':
        return drains.labels(occurrence.result).inc();
      case 'reload':
        reloads.labels(result(occurrence.ok)).inc();
        return current.set(Number(occurrence.ok));
    }
  };
}
