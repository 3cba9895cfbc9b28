/** An upstream's instances, one by one. */
import type { ComponentChildren, JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { groupBy } from '../../lib/collections.js';
import type { Overview } from '../../model/status.js';
import { GROUP_KINDS, groupOf, isSuspect, nameOf } from '../facts/groups.js';
import type { Row } from '../facts/instances.js';
import { labelOf, percent, sentence } from '../facts/words.js';
import { adjust, usePlace } from '../place.js';
import {
  Ago,
  Badge,
  Card,
  Heads,
  InstanceLink,
  NumberCell,
  TRAFFIC_HEADS,
  TrafficCells,
  useFirst,
  WithIds,
} from './parts.js';

interface Props {
  readonly upstream: Overview;
  /** They are unset until they have been read. */
  readonly rows: readonly Row[] | undefined;
  readonly children: ComponentChildren;
}

export function Instances({ upstream, rows, children }: Props): JSX.Element {
  const place = usePlace();
  const filters = GROUP_KINDS.flatMap((kind) => (place[kind] ? { kind, id: place[kind] } : []));
  const found = useMemo(() => {
    const chosen = rows?.filter((row) => filters.every(({ kind, id }) => groupOf(upstream, kind, row) === id)) ?? [];
    const bySuspicion = groupBy(chosen, (row) => isSuspect(upstream, row));
    return [true, false].flatMap((is) => bySuspicion.get(is) ?? []);
  }, [rows, upstream, JSON.stringify(filters)]);
  const [shown, more] = useFirst(found, 25, 'instances');
  const clear = filters.length > 0 && (
    <button type="button" onClick={() => adjust({ source: '', version: '', zone: '' })}>
      Only {filters.map(({ kind, id }) => nameOf(upstream, kind, id)).join(', ')}. Show all
    </button>
  );

  return (
    <Card title="Instances" aside={clear}>
      {children}
      {shown.length > 0 ? (
        <table class="instances">
          <Heads
            texts={['State', 'Instance', 'Zone and source', 'Health', 'Why']}
            numbers={upstream.traffic ? TRAFFIC_HEADS : ['By weight']}
          />
          <tbody>
            {shown.map((row) => (
              <InstanceRow key={`${row.id} ${row.address}`} {...{ upstream, row }} />
            ))}
          </tbody>
        </table>
      ) : (
        <p class="empty">{rows ? `No instance ${rows.length > 0 ? 'matches' : 'is known'}.` : 'Reading…'}</p>
      )}
      {more}
    </Card>
  );
}

function InstanceRow({ upstream, row }: { upstream: Overview; row: Row }): JSX.Element {
  const { id, address, zone, node, verdict, part, state, tone } = row;
  const health = node?.health ?? verdict?.health ?? 'unknown';
  return (
    <tr>
      <td class="state">
        <Badge tone={isSuspect(upstream, row) ? 'critical' : tone} label={state} />
        {isSuspect(upstream, row) && <p class="critical ink">Suspect</p>}
      </td>
      <td class="about">
        <InstanceLink id={id} />
        <p class="muted">{address}</p>
      </td>
      <td>
        {zone}
        <p class="muted">{nameOf(upstream, 'source', groupOf(upstream, 'source', row) ?? '')}</p>
      </td>
      <td data-label="Health">
        <span class={health === 'unhealthy' ? 'critical ink' : health === 'unknown' ? 'muted' : ''}>{health}</span>
        <Since at={node?.health_since} />
        {node?.last_answer && <p class="muted">{sentence(node.last_answer)}</p>}
      </td>
      <td class="why">
        {labelOf(verdict?.reason ?? 'Stored')}
        <Since at={verdict?.since} />
        {verdict && (
          <p class="muted">
            <WithIds text={sentence(verdict.message)} />
          </p>
        )}
      </td>
      {upstream.traffic ? (
        <TrafficCells traffic={node?.traffic} />
      ) : (
        <NumberCell label="By weight">{node ? percent(part) : '–'}</NumberCell>
      )}
    </tr>
  );
}

function Since({ at }: { at: string | null | undefined }): JSX.Element | null {
  if (!at) return null;
  return (
    <span class="muted">
      {' for '}
      <Ago at={at} suffix="" />
    </span>
  );
}
