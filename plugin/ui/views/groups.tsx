/** The health and traffic of each source, version and zone. Choosing one filters the instances. */
import type { JSX } from 'preact';
import type { Overview, SourceStatus } from '../../model/status.js';
import type { Group } from '../facts/groups.js';
import { percent, whole } from '../facts/words.js';
import { adjust, usePlace } from '../place.js';
import { Badge, Card, Heads, HealthBar, NumberCell, TRAFFIC_HEADS, TrafficCells, useFirst } from './parts.js';

export function Groups({ upstream, groups }: { upstream: Overview; groups: readonly Group[] }): JSX.Element | null {
  const [shown, more] = useFirst(groups, 20, 'groups');
  if (groups.length === 0) return null;
  return (
    <Card title="Sources, versions and zones">
      <table>
        <Heads
          texts={['Kind', 'Name']}
          numbers={['Nodes', 'Unhealthy', 'Out', ...(upstream.traffic ? TRAFFIC_HEADS : ['By weight'])]}
        />
        <tbody>
          {shown.map((group) => (
            <GroupRow key={`${group.kind} ${group.id}`} upstream={upstream} group={group} />
          ))}
        </tbody>
      </table>
      {more}
    </Card>
  );
}

function GroupRow({ upstream, group }: { upstream: Overview; group: Group }): JSX.Element {
  const { kind, id, name, source, rows, traffic } = group;
  const isChosen = usePlace()[kind] === id;
  const having = (health: string): number => rows.filter(({ node }) => node?.health === health).length;
  const [nodes, healthy, unhealthy] = [rows.filter(({ node }) => node).length, having('healthy'), having('unhealthy')];
  return (
    <tr>
      <td class="state muted">{kind}</td>
      <td class="about">
        <div class="line">
          <button type="button" aria-pressed={isChosen} onClick={() => adjust({ [kind]: isChosen ? '' : id })}>
            {name}
          </button>
          {upstream.suspects.some((each) => each.kind === kind && each.id === id) && (
            <Badge tone="critical" label="Suspect" />
          )}
          {source && <span class="muted">{factsOf(source)}</span>}
        </div>
      </td>
      <NumberCell label="Nodes">
        {whole(nodes)}
        <HealthBar {...{ nodes, healthy, unhealthy }} />
      </NumberCell>
      <NumberCell label="Unhealthy">
        <span class={unhealthy > 0 ? 'critical ink' : ''}>{healthy + unhealthy > 0 ? whole(unhealthy) : '–'}</span>
      </NumberCell>
      <NumberCell label="Out">{whole(rows.length - nodes)}</NumberCell>
      {upstream.traffic ? (
        <TrafficCells traffic={nodes > 0 ? traffic : undefined} />
      ) : (
        <NumberCell label="By weight">{percent(rows.reduce((sum, { part }) => sum + part, 0))}</NumberCell>
      )}
    </tr>
  );
}

function factsOf({ region, credentials, priority, share }: SourceStatus): string {
  const facts = [region, credentials, priority !== 0 && `priority ${priority}`, share !== null && `share ${share}%`];
  return facts.filter(Boolean).join(', ');
}
