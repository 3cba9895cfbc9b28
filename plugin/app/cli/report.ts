/** How the controller's answers read on a terminal. */
import { count } from '../../lib/words.js';
import type { ControllerStatus, Difference, Explanation, UpstreamStatus } from '../../model/status.js';
import { type Terminal, type Text, type Tone, toned } from './terminal.js';

type Row = readonly Text[];
type NodeReply = UpstreamStatus['nodes'][number];

/** A change to a whole fleet would push the rest of a status off the screen. */
const LINES_PER_CHANGE = 6;
const PASSING_REASONS = ['Pending', 'NotReady', 'HandingOver', 'Undeclared', 'RemovalHeld', 'Frozen'];

export function age(at: string | null, now: number): string {
  if (at === null) return 'never';
  const seconds = Math.max(0, Math.floor((now - Date.parse(at)) / 1000));
  if (seconds < 120) return `${seconds}s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m ago`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h ago` : `${Math.floor(seconds / 86_400)}d ago`;
}

export function isWell(upstream: UpstreamStatus): boolean {
  return upstream.reason === 'Discovered' && upstream.synced && upstream.fresh;
}

export function reasonText(reason: string): Text {
  return toned(reason === 'Discovered' ? 'good' : PASSING_REASONS.includes(reason) ? 'warn' : 'bad', reason);
}

const heading = (...names: string[]): Row => names.map((name) => toned('faint', name));
const yesNo = (value: boolean): Text => (value ? 'yes' : toned('bad', 'no'));
const addressOf = (node: NodeReply): string => `${node.host}:${node.port}`;

function section(terminal: Terminal, names: readonly string[], rows: readonly Row[]): void {
  if (rows.length === 0) return;
  terminal.line();
  terminal.table([heading(...names), ...rows]);
}

export function printController(terminal: Terminal, url: string, status: ControllerStatus, now: number): void {
  const { gateway_error: error, queue } = status;
  const scans = `scanned ${age(status.scanned_at, now)}, etcd watch ${status.watching ? 'live' : 'off'}`;
  const rows: Row[] = [
    ['Controller', `leader at ${url}, owner ${status.owner}`],
    ['Gateway', error === null ? scans : toned('bad', `${scans}; ${error}`)],
  ];
  if (queue !== null) {
    const polled = `polled ${age(queue.polled_at, now)}`;
    rows.push([
      'Events',
      queue.healthy ? `queue ${polled}` : toned('bad', `queue down, ${polled}; ${queue.error ?? 'no answer yet'}`),
    ]);
  }
  terminal.table([...rows, ...status.problems.map((problem) => ['Problem', toned('bad', problem)])]);
  section(
    terminal,
    ['DRAINING', 'GROUP', 'HOOK', 'PHASE', 'SINCE', 'ERROR'],
    status.drains.map((d) => [d.instance_id, d.group, d.hook, d.phase, age(d.since, now), toned('bad', d.error ?? '')]),
  );
}

/** What EC2 says, over all sources. Unknown is not 0. */
function listedCount({ sources }: UpstreamStatus): string {
  if (sources.length === 0 || sources.some((source) => source.instances === null)) return '?';
  return `${sources.reduce((sum, source) => sum + (source.instances ?? 0), 0)}`;
}

export function printUpstreams(terminal: Terminal, upstreams: readonly UpstreamStatus[], now: number): void {
  if (upstreams.length === 0) {
    terminal.line('No upstream is declared.');
    return;
  }
  terminal.table([
    heading('NAME', 'REASON', 'EC2', 'WAITING', 'DESIRED', 'STORED', 'SYNCED', 'FRESH', 'LISTED', 'WRITTEN'),
    ...upstreams.map((upstream) => [
      upstream.name,
      reasonText(upstream.reason),
      listedCount(upstream),
      `${upstream.waiting}`,
      `${upstream.desired_nodes.length}`,
      upstream.read_at === null ? '?' : `${upstream.nodes.length}`,
      yesNo(upstream.synced),
      yesNo(upstream.fresh),
      age(upstream.listed_at, now),
      upstream.written_at === null ? '-' : age(upstream.written_at, now),
    ]),
  ]);
  const remarks = upstreams.flatMap((upstream) => [
    ...(isWell(upstream) ? [] : [`${upstream.name}: ${upstream.message}`]),
    ...(upstream.ejected.length === 0 ? [] : [`${upstream.name}: ejected ${upstream.ejected.join(', ')}`]),
  ]);
  if (remarks.length > 0) terminal.line();
  for (const remark of remarks) terminal.line(remark);
}

export function printHeadline(terminal: Terminal, { name, reason, message }: Explanation | UpstreamStatus): void {
  terminal.line(toned('strong', name), '  ', reasonText(reason), '  ', message);
}

export function printUpstream(terminal: Terminal, upstream: UpstreamStatus, now: number): void {
  printHeadline(terminal, upstream);
  terminal.line();
  terminal.table(facts(upstream, now));
  section(
    terminal,
    ['SOURCE', 'REGION', 'CREDENTIALS', 'SELECTOR', 'PRIORITY', 'SHARE', 'EC2', 'NODES', 'LISTED'],
    upstream.sources.map((source, index) => [
      `${index}`,
      source.region,
      source.credentials ?? '-',
      source.selector,
      `${source.priority}`,
      source.share === null ? '-' : `${source.share}%`,
      `${source.instances ?? '?'}`,
      `${source.nodes}`,
      source.fresh ? age(source.listed_at, now) : toned('bad', age(source.listed_at, now)),
    ]),
  );
  for (const [index, { error }] of upstream.sources.entries()) {
    if (error !== null) terminal.line(`source ${index}: `, toned('bad', error.reason), ' ', error.message);
  }
  section(terminal, ['INSTANCE', 'ADDRESS', 'ZONE', 'WEIGHT', 'PRIORITY', 'STATE'], nodeRows(upstream));
  if (upstream.changes.length > 0) terminal.line();
  for (const change of upstream.changes) {
    terminal.line(toned('faint', `${age(change.at, now)}: ${change.cause}`));
    printDifference(terminal, change, LINES_PER_CHANGE);
  }
}

function facts(upstream: UpstreamStatus, now: number): Row[] {
  const { name, held, ejected, waiting } = upstream;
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
  if (waiting > 0)
    rows.push(['Waiting', `${count(waiting, 'instance')} not ready or in service; see: apisix-ec2 explain ${name}`]);
  if (upstream.frozen) rows.push(['Frozen', toned('warn', `until: apisix-ec2 unfreeze ${name}`)]);
  if (ejected.length > 0) rows.push(['Ejected', toned('warn', ejected.join(', '))]);
  if (held !== null) {
    const what = held.instances.length === 0 ? held.kind : `${held.kind} of ${held.instances.join(', ')}`;
    rows.push(['Held', toned('warn', `${what}; to let it go: apisix-ec2 approve ${name}`)]);
  }
  return rows;
}

/** Stored and desired nodes in one table. A node that is to change has a row in each state. */
function nodeRows({ nodes, desired_nodes: desired }: UpstreamStatus): Row[] {
  const keyOf = (node: NodeReply): string => `${node.instance_id} ${addressOf(node)} ${node.weight} ${node.priority}`;
  const storedKeys = new Set(nodes.map(keyOf));
  const desiredKeys = new Set(desired.map(keyOf));
  const row = (node: NodeReply, state: Text): Row => [
    node.instance_id ?? '-',
    addressOf(node),
    node.availability_zone ?? '-',
    `${node.weight}`,
    `${node.priority}`,
    state,
  ];
  return [
    ...nodes.map((node) => row(node, desiredKeys.has(keyOf(node)) ? 'stored' : toned('warn', 'stored, not desired'))),
    ...desired
      .filter((node) => !storedKeys.has(keyOf(node)))
      .map((node) => row(node, toned('warn', 'desired, not stored'))),
  ];
}

export function printDifference(terminal: Terminal, difference: Difference, limit = Infinity): void {
  const rows = (sign: string, tone: Tone, changes: Difference['added']): Row[] =>
    changes.map(({ instance, address, why }) => [toned(tone, `${sign} ${instance}`), address, why]);
  const nodes = [
    ...rows('-', 'bad', difference.removed),
    ...rows('+', 'good', difference.added),
    ...rows('~', 'warn', difference.changed),
  ];
  terminal.table(nodes.slice(0, limit), '  ');
  const fields = difference.fields.slice(0, Math.max(0, limit - nodes.length));
  const shown = (value: unknown): string => (value === null || value === undefined ? '(none)' : JSON.stringify(value));
  for (const { path, from, to } of fields)
    terminal.line('  ', toned('warn', `~ ${path}`), `: ${shown(from)} -> ${shown(to)}`);
  const hidden = nodes.length + difference.fields.length - limit;
  if (hidden > 0) terminal.line(`  and ${hidden} more; --json has all`);
}

export function printExplanation(terminal: Terminal, explanation: Explanation): void {
  printHeadline(terminal, explanation);
  const several = explanation.instances.some((verdict) => verdict.source > 0);
  section(
    terminal,
    ['INSTANCE', ...(several ? ['SOURCE'] : []), 'ADDRESS', 'VERDICT', 'REASON', 'WHY'],
    explanation.instances.map((verdict) => [
      verdict.instance_id,
      ...(several ? [`${verdict.source}`] : []),
      verdict.address ?? '-',
      verdict.included ? toned('good', 'in') : toned('bad', 'out'),
      verdict.reason,
      verdict.message,
    ]),
  );
  if (explanation.notes.length > 0) terminal.line();
  for (const note of explanation.notes) terminal.line(`note: ${note}`);
}
