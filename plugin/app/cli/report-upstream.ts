/** How upstreams and their instances read on a terminal. */
import { count, percent } from '../../lib/words.js';
import { worstFirst } from '../../model/conditions.js';
import type { Explanation, InstanceVerdict, NodeStatus, TrafficFigures, UpstreamStatus } from '../../model/status.js';
import {
  age,
  CONDITION_HEADINGS,
  conditionRow,
  heading,
  printConditions,
  printDifference,
  type Row,
  reasonText,
  section,
} from './report.js';
import { type Terminal, type Text, toned } from './terminal.js';

/** A change to a whole fleet would push the rest of a status off the screen. */
const LINES_PER_CHANGE = 6;

const yesNo = (value: boolean): Text => (value ? 'yes' : toned('bad', 'no'));
const isWatched = ({ counts }: UpstreamStatus): boolean => counts.healthy + counts.unhealthy > 0;
const healthText = (health = 'unknown'): Text =>
  toned(health === 'healthy' ? 'good' : health === 'unhealthy' ? 'bad' : 'faint', health);
const addressOf = (node: NodeStatus): string => `${node.host}:${node.port}`;

const TRAFFIC_HEADINGS = ['REQ/S', 'ERRORS', 'P50', 'P99'];

function trafficCells(figures: TrafficFigures | undefined): string[] {
  const {
    requests_per_second: rate,
    error_ratio: ratio = null,
    p50_ms: p50 = null,
    p99_ms: p99 = null,
  } = figures ?? {};
  const times = [p50, p99].map((ms) => (ms === null ? '-' : `${Math.round(ms)}ms`));
  return [rate?.toFixed(1) ?? '-', ratio === null ? '-' : percent(ratio), ...times];
}

function trafficText({ traffic }: UpstreamStatus): string {
  if (traffic === undefined) return 'not measured';
  const [rate, errors, p50, p99] = trafficCells(traffic);
  if (traffic.error_ratio === null) return 'no requests in the last minute';
  return `${rate} requests a second, ${errors} errors, p50 ${p50}, p99 ${p99}`;
}

/** The number of matching instances over all sources, or `?` if a source has not been listed. */
function listedCount({ sources }: UpstreamStatus): string {
  if (sources.length === 0 || sources.some((source) => source.instances === null)) return '?';
  return `${sources.reduce((sum, source) => sum + (source.instances ?? 0), 0)}`;
}

export function printUpstreams(terminal: Terminal, upstreams: readonly UpstreamStatus[], now: number): void {
  if (upstreams.length === 0) {
    terminal.line('No upstream is declared.');
    return;
  }
  const watched = upstreams.some(isWatched);
  const shownFigures = upstreams.some(({ traffic }) => traffic) ? 2 : 0;
  terminal.table([
    heading(
      'NAME',
      'REASON',
      'EC2',
      'WAITING',
      'DESIRED',
      'STORED',
      ...(watched ? ['HEALTHY'] : []),
      ...TRAFFIC_HEADINGS.slice(0, shownFigures),
      'SYNCED',
      'FRESH',
      'LISTED',
      'WRITTEN',
    ),
    ...upstreams.map((upstream) => [
      upstream.name,
      reasonText(upstream.reason, upstream.conditions),
      listedCount(upstream),
      `${upstream.waiting}`,
      `${upstream.desired_nodes.length}`,
      upstream.read_at === null ? '?' : `${upstream.nodes.length}`,
      ...(watched ? [isWatched(upstream) ? `${upstream.counts.healthy}` : '-'] : []),
      ...trafficCells(upstream.traffic).slice(0, shownFigures),
      yesNo(upstream.synced),
      yesNo(upstream.fresh),
      age(upstream.listed_at, now),
      upstream.written_at === null ? '-' : age(upstream.written_at, now),
    ]),
  ]);
  const conditions = upstreams.flatMap(({ name, conditions }) => conditions.map((each) => ({ ...each, name })));
  section(
    terminal,
    ['NAME', ...CONDITION_HEADINGS],
    conditions.sort(worstFirst).map((condition) => [condition.name, ...conditionRow(condition, now)]),
  );
}

export function printHeadline(terminal: Terminal, status: Explanation | UpstreamStatus): void {
  const reason = reasonText(status.reason, 'conditions' in status ? status.conditions : []);
  terminal.line(toned('strong', status.name), '  ', reason, '  ', status.message);
}

export function printUpstream(terminal: Terminal, upstream: UpstreamStatus, now: number): void {
  printHeadline(terminal, upstream);
  printConditions(terminal, upstream.conditions, now, upstream.name);
  terminal.line();
  terminal.table(facts(upstream, now));
  section(
    terminal,
    ['SOURCE', 'REGION', 'CREDENTIALS', 'SELECTOR', 'PRIORITY', 'SHARE', 'EC2', 'NODES', 'LISTED'],
    upstream.sources.map((source, index) => [
      source.name ?? `${index}`,
      source.region || '-',
      source.credentials ?? '-',
      source.selector,
      `${source.priority}`,
      source.share === null ? '-' : `${source.share}%`,
      `${source.instances ?? '?'}`,
      `${source.nodes}`,
      source.fresh ? age(source.listed_at, now) : toned('bad', age(source.listed_at, now)),
    ]),
  );
  for (const [index, { name, error }] of upstream.sources.entries()) {
    if (error !== null) terminal.line(`source ${name ?? index}: `, toned('bad', error.reason), ' ', error.message);
  }
  const { cohorts } = upstream;
  section(
    terminal,
    ['TRAFFIC OF', 'NODES', ...TRAFFIC_HEADINGS],
    cohorts.map(({ kind, id, nodes, traffic }) => [`${kind} ${id}`, `${nodes}`, ...trafficCells(traffic)]),
  );
  const measured = upstream.traffic ? TRAFFIC_HEADINGS : [];
  const health = isWatched(upstream) ? ['HEALTH', 'SINCE', 'LAST ANSWER'] : [];
  section(
    terminal,
    ['INSTANCE', 'ADDRESS', 'ZONE', 'WEIGHT', 'PRIORITY', 'STATE', ...measured, ...health],
    nodeRows(upstream, now),
  );
  if (upstream.changes.length > 0) terminal.line();
  for (const change of upstream.changes) {
    terminal.line(toned('faint', `${age(change.at, now)}: ${change.cause}`));
    printDifference(terminal, change, LINES_PER_CHANGE);
  }
}

function facts(upstream: UpstreamStatus, now: number): Row[] {
  const { name, held, ejected, waiting, counts, floor, handover } = upstream;
  const flagged = (fine: boolean, text: string): Text => (fine ? text : toned('bad', text));
  const listed = `${listedCount(upstream)} running, listed ${age(upstream.listed_at, now)}`;
  const stored =
    upstream.read_at === null
      ? 'not read yet'
      : `${count(upstream.nodes.length, 'node')}, read ${age(upstream.read_at, now)}`;
  const written = upstream.written_at === null ? '' : `, written ${age(upstream.written_at, now)}`;
  const rows: Row[] = [
    ['Upstream', upstream.upstream_id],
    ['Declared by', upstream.declared_by.join(', ') || 'nothing'],
    ['EC2', flagged(upstream.fresh, `${listed}, ${upstream.fresh ? 'fresh' : 'not fresh'}`)],
    ['Desired', count(upstream.desired_nodes.length, 'node')],
    ['Stored', flagged(upstream.synced, `${stored}${written}, ${upstream.synced ? 'synced' : 'not synced'}`)],
  ];
  rows.push(['Traffic', trafficText(upstream)]);
  if (floor !== 1) rows.push(['Floor', count(floor, 'node')]);
  if (isWatched(upstream))
    rows.push(['Health', flagged(counts.unhealthy === 0, `${counts.healthy} healthy, ${counts.unhealthy} unhealthy`)]);
  if (handover !== null) {
    const kept = `${count(handover.nodes, 'old node')} kept, since ${age(handover.since, now)}`;
    rows.push(['Hand-over', toned('warn', `${kept}; to remove them now, ready or not: apisix-ec2 approve ${name}`)]);
  }
  if (waiting > 0)
    rows.push(['Waiting', `${count(waiting, 'instance')} not ready or in service; see: apisix-ec2 explain ${name}`]);
  if (upstream.frozen) rows.push(['Frozen', toned('warn', `until: apisix-ec2 unfreeze ${name}`)]);
  if (ejected.length > 0) rows.push(['Ejected', toned('warn', ejected.join(', '))]);
  if (held !== null && held.kind !== 'handover') {
    const what = held.instances.length === 0 ? held.kind : `${held.kind} of ${held.instances.join(', ')}`;
    rows.push(['Held', toned('warn', `${what}; to let it go: apisix-ec2 approve ${name}`)]);
  }
  for (const unmet of upstream.unmet) rows.push(['Unmet', toned('warn', unmet)]);
  return rows;
}

/** Stored and desired nodes in one table. A node that is to change has a row in each state. */
function nodeRows(upstream: UpstreamStatus, now: number): Row[] {
  const { nodes, desired_nodes: desired } = upstream;
  const keyOf = (node: NodeStatus): string => `${node.instance_id} ${addressOf(node)} ${node.weight} ${node.priority}`;
  const storedKeys = new Set(nodes.map(keyOf));
  const desiredKeys = new Set(desired.map(keyOf));
  const row = (node: NodeStatus, state: Text): Row => [
    node.instance_id ?? '-',
    addressOf(node),
    node.availability_zone ?? '-',
    `${node.weight}`,
    `${node.priority}`,
    state,
    ...(upstream.traffic ? trafficCells(node.traffic) : []),
    ...(isWatched(upstream)
      ? [
          healthText(node.health),
          node.health_since === null ? '-' : age(node.health_since, now),
          node.last_answer ?? '',
        ]
      : []),
  ];
  const settled = ({ demoted }: NodeStatus): Text => (demoted ? toned('bad', `demoted (${demoted.cause})`) : 'stored');
  return [
    ...nodes.map((node) =>
      row(node, desiredKeys.has(keyOf(node)) ? settled(node) : toned('warn', 'stored, not desired')),
    ),
    ...desired
      .filter((node) => !storedKeys.has(keyOf(node)))
      .map((node) => row(node, toned('warn', 'desired, not stored'))),
  ];
}

export function printExplanation(terminal: Terminal, explanation: Explanation, now: number): void {
  printHeadline(terminal, explanation);
  const { instances } = explanation;
  type Column = readonly [name: string, shown: boolean, cell: (verdict: InstanceVerdict) => Text];
  const columns: Column[] = [
    ['INSTANCE', true, (v) => v.instance_id],
    ['SOURCE', instances.some((v) => v.source > 0), (v) => `${v.source}`],
    ['ZONE', instances.some((v) => v.availability_zone), (v) => v.availability_zone ?? '-'],
    ['ADDRESS', true, (v) => v.address ?? '-'],
    [
      'VERDICT',
      true,
      (v) => (v.included && !v.demoted ? toned('good', 'in') : toned('bad', v.demoted ? 'demoted' : 'out')),
    ],
    ['REASON', true, (v) => v.reason],
    ['HEALTH', instances.some((v) => v.health && v.health !== 'unknown'), (v) => healthText(v.health)],
    ...TRAFFIC_HEADINGS.slice(0, 2).map(
      (name, at): Column => [name, instances.some((v) => v.traffic), (v) => trafficCells(v.traffic)[at] ?? ''],
    ),
    ['SINCE', instances.some((v) => v.since), (v) => (v.since ? age(v.since, now) : '-')],
    ['WHY', true, (v) => v.message],
  ];
  const shown = columns.filter(([, isShown]) => isShown);
  section(
    terminal,
    shown.map(([name]) => name),
    instances.map((verdict) => shown.map(([, , cell]) => cell(verdict))),
  );
  if (explanation.notes.length > 0) terminal.line();
  for (const note of explanation.notes) terminal.line(`note: ${note}`);
}
