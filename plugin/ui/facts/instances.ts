/** One row for each instance: what the gateway holds of it, joined with why the planner wants it in or out. */
import { compareText, groupBy } from '../../lib/collections.js';
import type { InstanceVerdict, NodeStatus } from '../../model/status.js';
import { compareNames } from './words.js';

/** The classes that give colours, worst first. The first three are the severities of conditions. */
export const TONES = ['critical', 'warning', 'info', 'good', 'plain'] as const;
export type Tone = (typeof TONES)[number];

export interface Row {
  readonly id: string;
  readonly address: string | null;
  readonly zone: string | undefined;
  /** It is unknown for an instance that no source lists, such as an ejected one of an earlier declaration. */
  readonly source: number | undefined;
  /** It is absent when the gateway does not hold the instance. */
  readonly node: NodeStatus | undefined;
  readonly verdict: InstanceVerdict | undefined;
  /** Its part of the requests as weights and priorities would give it, from 0 to 1. */
  readonly part: number;
  readonly state: 'Serving' | 'Still serving' | 'Demoted' | 'Joining' | 'Out';
  readonly tone: Tone;
}

/** Sick nodes come first, then those that are kept out or changing, and then the rest. */
export function rowsOf(nodes: readonly NodeStatus[], verdicts: readonly InstanceVerdict[]): Row[] {
  // An instance has a verdict for each source that selects it, and the one that includes it counts.
  const verdictOf = new Map<string, InstanceVerdict>();
  for (const each of verdicts) if (!verdictOf.get(each.instance_id)?.included) verdictOf.set(each.instance_id, each);
  const top = nodes.reduce((most, { priority }) => Math.max(most, priority), -Infinity);
  const weightOf = ({ priority, weight }: NodeStatus): number => (priority === top ? weight : 0);
  const total = nodes.reduce((sum, node) => sum + weightOf(node), 0);

  const stored = nodes.map((node): Row => {
    const address = `${node.host.includes(':') && !node.host.startsWith('[') ? `[${node.host}]` : node.host}:${node.port}`;
    const id = node.instance_id ?? address;
    const verdict = verdictOf.get(id);
    const state = node.demoted ? 'Demoted' : verdict?.included === false ? 'Still serving' : 'Serving';
    const calm = state === 'Still serving' ? 'info' : node.health === 'healthy' ? 'good' : 'plain';
    const tone = node.health === 'unhealthy' || node.demoted ? 'critical' : calm;
    const zone = node.availability_zone ?? undefined;
    // A stored node names its source as of the last write, which may have been under an earlier declaration.
    const { source } = verdict?.included ? verdict : node;
    return { id, address, zone, source, node, verdict, part: weightOf(node) / (total || 1), state, tone };
  });
  for (const { id } of stored) verdictOf.delete(id);
  const others = [...verdictOf].map(([id, verdict]): Row => {
    const { address, included } = verdict;
    const zone = verdict.availability_zone ?? undefined;
    const source = zone || address ? verdict.source : undefined;
    const tone = included ? 'info' : verdict.reason === 'NotRunning' ? 'plain' : 'warning';
    return { id, address, zone, source, node: undefined, verdict, part: 0, state: included ? 'Joining' : 'Out', tone };
  });

  const byTone = groupBy([...stored, ...others], ({ tone }) => tone);
  const byPlace = (a: Row, b: Row): number =>
    Number(!a.node) - Number(!b.node) ||
    (a.zone === b.zone ? 0 : compareNames(a.zone ?? '', b.zone ?? '')) ||
    (a.source ?? 0) - (b.source ?? 0) ||
    // An instance's id is random, so only a fixed node's address needs the slower natural order.
    (a.node?.instance_id === null ? compareNames : compareText)(a.id, b.id);
  return TONES.flatMap((tone) => byTone.get(tone)?.sort(byPlace) ?? []);
}
