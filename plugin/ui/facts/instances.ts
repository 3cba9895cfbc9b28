/** One row for each instance: what the gateway holds of it, joined with why the planner wants it in or out. */
import { compareText, groupBy } from '../../lib/collections.js';
import type { InstanceVerdict, NodeStatus } from '../../model/status.js';
import { TONES, type Tone } from './condition.js';

export const NO_ZONE = 'unknown zone';

export interface Row {
  readonly id: string;
  readonly address: string | null;
  readonly zone: string;
  readonly source: number;
  /** Absent when the gateway does not hold it. */
  readonly node: NodeStatus | undefined;
  readonly verdict: InstanceVerdict | undefined;
  /** Of the traffic, from 0 to 1. */
  readonly part: number;
  readonly state: 'In' | 'Leaving' | 'Joining' | 'Out';
  readonly tone: Tone;
}

export interface Tally {
  readonly nodes: number;
  readonly healthy: number;
  readonly unhealthy: number;
  readonly out: number;
  readonly part: number;
}

/** Sick nodes first, then those that are changing or kept out, then the rest; what has stopped comes last. */
export function rowsOf(nodes: readonly NodeStatus[], verdicts: readonly InstanceVerdict[]): Row[] {
  // An instance has a verdict for each source that selects it, and the one that includes it counts.
  const verdictOf = new Map<string, InstanceVerdict>();
  for (const each of verdicts) if (!verdictOf.get(each.instance_id)?.included) verdictOf.set(each.instance_id, each);
  const partOf = splitTraffic(nodes);

  const stored = nodes.map((node): Row => {
    const address = `${node.host.includes(':') && !node.host.startsWith('[') ? `[${node.host}]` : node.host}:${node.port}`;
    const id = node.instance_id ?? address;
    const verdict = verdictOf.get(id);
    const state = verdict?.included === false ? 'Leaving' : 'In';
    const calm = state === 'Leaving' ? 'busy' : node.health === 'healthy' ? 'good' : 'plain';
    const tone = node.health === 'unhealthy' ? 'bad' : calm;
    const zone = node.availability_zone ?? NO_ZONE;
    return { id, address, zone, source: node.source, node, verdict, part: partOf(node), state, tone };
  });
  for (const { id } of stored) verdictOf.delete(id);
  const others = [...verdictOf].map(([id, verdict]): Row => {
    const { address, source, included } = verdict;
    const zone = verdict.availability_zone ?? NO_ZONE;
    const tone = included ? 'busy' : verdict.reason === 'NotRunning' ? 'plain' : 'warn';
    return { id, address, zone, source, node: undefined, verdict, part: 0, state: included ? 'Joining' : 'Out', tone };
  });

  const rank = ({ tone, state }: Row): number =>
    tone === 'plain' && state === 'Out' ? TONES.length : TONES.indexOf(tone);
  const byRank = [...groupBy([...stored, ...others], rank)].sort(([a], [b]) => a - b);
  const byPlace = (a: Row, b: Row): number =>
    compareText(a.zone, b.zone) || a.source - b.source || compareText(a.id, b.id);
  return byRank.flatMap(([, rows]) => rows.sort(byPlace));
}

/** As APISIX does: by weight, among the highest priority that has a node not known to be sick; if none has, among all. */
function splitTraffic(nodes: readonly NodeStatus[]): (node: NodeStatus) => number {
  const well = nodes.filter(({ health }) => health !== 'unhealthy');
  const usable = well.length > 0 ? well : nodes;
  const top = usable.reduce((most, { priority }) => Math.max(most, priority), -Infinity);
  const serving = new Set(usable.filter(({ priority }) => priority === top));
  const total = [...serving].reduce((sum, { weight }) => sum + weight, 0);
  return (node) => (serving.has(node) && total > 0 ? node.weight / total : 0);
}

export function tallyBy<Key>(rows: readonly Row[], keyOf: (row: Row) => Key): Map<Key, Tally> {
  const tally = (group: readonly Row[]): Tally => {
    const having = (health: string): number => group.filter(({ node }) => node?.health === health).length;
    const out = group.filter(({ node }) => node === undefined).length;
    const part = group.reduce((sum, row) => sum + row.part, 0);
    return { nodes: group.length - out, healthy: having('healthy'), unhealthy: having('unhealthy'), out, part };
  };
  return new Map([...groupBy(rows, keyOf)].map(([key, group]) => [key, tally(group)]));
}
