/** The metrics that are read at each scrape. */
import type { ControllerStatus, Overview, TrafficFigures } from '../model/status.js';

export const PREFIX = 'apisix_ec2_';
const WRITE_RESULTS = ['confirmed', 'refused', 'failed'] as const;

export type Tally = Record<(typeof WRITE_RESULTS)[number] | 'repairs', number>;

/** An unknown value gives no series. */
export type Value = number | boolean | null | undefined;
export type Labels = Readonly<Record<string, string>>;

/** A counter if its name ends in `_total`, else a gauge. */
export interface Family<Subject> {
  readonly name: string;
  readonly help: string;
  /** One value, or several with labels beside those of their subject. */
  samples(subject: Subject): Value | readonly (readonly [Value, Labels])[];
}

function single<Subject>(name: string, help: string, samples: (subject: Subject) => Value): Family<Subject> {
  return { name, help, samples };
}

type Hooks = readonly { readonly phase: string; readonly error: string | null }[];

function byPhase(
  name: string,
  help: string,
  phases: readonly string[],
  hooksOf: (status: ControllerStatus) => Hooks,
): Family<ControllerStatus> {
  const amount = (hooks: Hooks, phase: string): number => hooks.filter((hook) => hook.phase === phase).length;
  return { name, help, samples: (status) => phases.map((phase) => [amount(hooksOf(status), phase), { phase }]) };
}

const failing = (hooks: Hooks): number => hooks.filter(({ error }) => error !== null).length;
const seconds = (at: string | null | undefined): number | undefined => (at ? Date.parse(at) / 1000 : undefined);

/** The families of measured traffic. `figuresOf` gives each set of figures with its labels. */
function ofTraffic(
  prefix: string,
  by: string,
  figuresOf: (upstream: Overview) => readonly (readonly [TrafficFigures | undefined, Labels])[],
): Family<Overview>[] {
  const family = (name: string, help: string, value: (figures: TrafficFigures) => Value): Family<Overview> => ({
    name: `${prefix}_${name}`,
    help: `${help}, over the last minute${by}.`,
    samples: (upstream) => figuresOf(upstream).map(([figures, labels]) => [figures && value(figures), labels]),
  });
  return [
    family('requests_per_second', 'Requests to nodes, retries included', (f) => f.requests_per_second),
    family('error_ratio', 'The fraction of requests that failed', (f) => f.error_ratio),
    family('response_p50_seconds', 'The median response time', (f) => f.p50_ms && f.p50_ms / 1000),
    family('response_p99_seconds', 'The 99th percentile of the response time', (f) => f.p99_ms && f.p99_ms / 1000),
  ];
}

export const OF_PROCESS: readonly Family<{ readonly leads: boolean; readonly historyFails: boolean }>[] = [
  single('leader', '1 on the replica that writes, 0 on a standby.', ({ leads }) => leads),
  single('history_failing', '1 while the history cannot be stored.', ({ historyFails }) => historyFails),
  single('process_resident_memory_bytes', 'Resident memory.', () => process.memoryUsage.rss()),
  single('process_cpu_seconds_total', 'User and system CPU time.', () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  }),
];

export const OF_CONTROLLER: readonly Family<ControllerStatus>[] = [
  single('gateway_up', '1 while the Admin API can be read.', (s) => s.gateway_error === null && s.scanned_at !== null),
  single('last_scan_timestamp_seconds', 'When the last complete scan of the declarations began.', (s) =>
    seconds(s.scanned_at),
  ),
  single(
    'scan_interval_seconds',
    'The time between scans, which grows when the gateway is slow.',
    (s) => s.scan_interval_ms / 1000,
  ),
  single(
    'nameless_declarations',
    'Entries in `problems`, such as declarations without a name.',
    (s) => s.problems.length,
  ),
  single('watch_up', "1 while the watch on the gateway's etcd is live.", (s) => s.watching),
  single('queue_up', '1 while the event queue can be polled.', (s) => s.queue?.healthy),
  single('last_queue_poll_timestamp_seconds', 'When the event queue was last polled successfully.', (s) =>
    seconds(s.queue?.polled_at),
  ),
  single('drains_failing', 'Drains whose latest call to AWS failed.', (s) => failing(s.drains)),
  byPhase(
    'drains_in_progress',
    'Instances being drained, by `phase`: waiting, removing, draining or completing.',
    ['waiting', 'removing', 'draining', 'completing'],
    (s) => s.drains,
  ),
  single('launches_failing', 'Launch hooks whose latest call to AWS failed.', (s) => failing(s.launches)),
  byPhase(
    'launches_in_progress',
    'Instances waiting in a launch hook, by `phase`: probing, completing or abandoning.',
    ['probing', 'completing', 'abandoning'],
    (s) => s.launches,
  ),
  {
    name: 'zone_evacuated',
    help: '1 for each `zone` that is evacuated.',
    samples: ({ evacuations }) => evacuations.map(({ zone }) => [1, { zone }]),
  },
  {
    name: 'evacuation_kept_upstreams',
    help: 'Upstreams that keep their nodes in an evacuated `zone`.',
    samples: ({ evacuations }) => evacuations.map(({ zone, kept }) => [kept.length, { zone }]),
  },
  single('traffic_gateways', 'Gateways that report their traffic. Absent without gateway_key.', ({ traffic }) =>
    traffic.enabled ? traffic.gateways.filter(({ workers }) => workers > 0).length : undefined,
  ),
  single('feed_gateways', 'Gateways that have polled the feed lately.', (s) => s.gateways.length),
  {
    name: 'feed_gateway_lag_seconds',
    help: 'The age of the oldest change that a `gateway` has not applied.',
    samples: ({ gateways }) => gateways.map(({ id, lag_ms }) => [lag_ms / 1000, { gateway: id }]),
  },
];

export const OF_UPSTREAM: readonly Family<Overview>[] = [
  single('upstream_nodes', 'Nodes that the gateway had when it was last read.', (u) =>
    u.read_at === null ? null : u.counts.stored,
  ),
  single('upstream_desired_nodes', 'Nodes that the gateway should have.', (u) => u.counts.desired),
  single('upstream_healthy_nodes', "Stored nodes that pass the controller's health check.", (u) => u.counts.healthy),
  single(
    'upstream_unhealthy_nodes',
    "Stored nodes that fail the controller's health check.",
    (u) => u.counts.unhealthy,
  ),
  single('upstream_demoted_nodes', 'Stored nodes that get no requests while another works.', (u) => u.counts.demoted),
  single('upstream_floor_nodes', 'Nodes that min_ready asks for now.', (u) => u.floor),
  single('upstream_handover_nodes', 'Old nodes that serve until their successors can.', (u) => u.handover?.nodes ?? 0),
  single('upstream_warnings', "Entries in the upstream's `warnings`.", (u) => u.warnings.length),
  single('upstream_waiting_instances', 'Instances that match, but are not ready or in service yet.', (u) => u.waiting),
  single('upstream_ejected_instances', 'Instances that an operator has ejected.', (u) => u.ejected.length),
  single('upstream_synced', '1 while the gateway has the desired document.', (u) => u.synced),
  single('upstream_fresh', "1 when every source's latest listing succeeded and is recent.", (u) => u.fresh),
  single('upstream_frozen', '1 while an operator has the upstream frozen.', (u) => u.frozen),
  single('upstream_held', '1 while a removal, deletion or hand-over waits for approval.', (u) => u.held !== null),
  single(
    'upstream_last_listing_timestamp_seconds',
    'When the least recently listed source was last listed successfully.',
    (u) => seconds(u.listed_at),
  ),
  single('upstream_last_write_timestamp_seconds', 'When a write to the upstream was last confirmed.', (u) =>
    seconds(u.written_at),
  ),
  {
    name: 'upstream_reason',
    help: "1, with the upstream's present `reason` as a label.",
    samples: ({ reason }) => [[1, { reason }]],
  },
  {
    name: 'upstream_source_nodes',
    help: 'Nodes, by `source` and `region`.',
    samples: ({ sources }) =>
      sources.map(({ name, nodes, region }, index) => [nodes, { source: name ?? `${index}`, region }]),
  },
  single('upstream_suspects', 'Nodes, zones, sources and versions that fail far more requests than the rest.', (u) =>
    u.traffic ? u.suspects.length : undefined,
  ),
  ...ofTraffic('upstream', '', ({ traffic }) => [[traffic, {}]]),
  ...ofTraffic('upstream_source', ', by `source`', ({ sources }) =>
    sources.map(({ name, traffic }, index) => [traffic, { source: name ?? `${index}` }]),
  ),
];

/** The controller's own conditions have no `name` label. */
export const OF_CONDITIONS: readonly Family<Pick<Overview, 'conditions'>>[] = [
  {
    name: 'condition',
    help: "1 for each condition, by `reason` and `severity`. The controller's own have no `name`.",
    samples: ({ conditions }) => {
      const distinct = new Map(conditions.map(({ reason, severity }) => [reason + severity, { reason, severity }]));
      return Array.from(distinct.values(), (labels) => [1, labels]);
    },
  },
];

export const OF_WRITES: readonly Family<Tally | undefined>[] = [
  single(
    'upstream_repairs_total',
    'Writes that undid an outside edit or a late write.',
    (tally) => tally?.repairs ?? 0,
  ),
  {
    name: 'upstream_writes_total',
    help: 'Writes to the gateway, by `result`: confirmed, refused or failed.',
    samples: (tally) => WRITE_RESULTS.map((result) => [tally?.[result] ?? 0, { result }]),
  },
];
