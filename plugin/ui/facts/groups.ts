/** An upstream's instances, summed up by source, by version and by zone. */
import { groupBy } from '../../lib/collections.js';
import type { Overview, SourceStatus, TrafficFigures, UpstreamStatus } from '../../model/status.js';
import type { Row } from './instances.js';
import { compareNames } from './words.js';

export const GROUP_KINDS = ['source', 'version', 'zone'] as const;
export type GroupKind = (typeof GROUP_KINDS)[number];

export interface Group {
  readonly kind: GroupKind;
  /** The id that suspects and series use for it. */
  readonly id: string;
  readonly name: string;
  readonly source: SourceStatus | undefined;
  readonly rows: readonly Row[];
  readonly traffic: TrafficFigures | undefined;
}

/** The id of the source, version or zone that an instance belongs to. */
export function groupOf({ sources }: Overview, kind: GroupKind, row: Row): string | undefined {
  if (kind !== 'source') return (kind === 'zone' ? row.zone : row.verdict?.version) ?? undefined;
  return row.source === undefined ? undefined : (sources[row.source]?.name ?? String(row.source));
}

/** Whether the controller suspects an instance, or the source, version or zone that it belongs to. */
export function isSuspect(upstream: Overview, row: Row): boolean {
  return upstream.suspects.some(({ kind, id }) => id === (kind === 'node' ? row.id : groupOf(upstream, kind, row)));
}

/** A source goes by its name. One that has none goes by its group or its selector, and never by its index. */
export function nameOf({ sources }: Overview, kind: string, id: string): string {
  if (kind !== 'source' || !/^\d+$/.test(id) || sources.some(({ name }) => name === id)) return id;
  const source = sources[Number(id)];
  // If the source at that index has a name now, the index stood for another source.
  return !source || source.name ? 'an earlier source' : source.selector.replace('aws:autoscaling:groupName=', 'group ');
}

/** A declared source is listed even when it is empty. */
export function groupsOf(upstream: UpstreamStatus, rows: readonly Row[]): Group[] {
  const { sources, cohorts } = upstream;
  return GROUP_KINDS.flatMap((kind) => {
    const declared = kind === 'source' ? sources.map(({ name }, index) => name ?? String(index)) : [];
    const members = groupBy(rows, (row) => groupOf(upstream, kind, row));
    const seen = [...members.keys()].filter((id) => id !== undefined).sort(compareNames);
    return [...new Set([...declared, ...seen])].map((id) => ({
      kind,
      id,
      name: nameOf(upstream, kind, id),
      source: sources[declared.indexOf(id)],
      rows: members.get(id) ?? [],
      traffic: cohorts.find((cohort) => cohort.kind === kind && cohort.id === id)?.traffic,
    }));
  });
}
