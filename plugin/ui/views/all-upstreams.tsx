/** Every upstream, the worst first, beside what the controller is busy with. */
import type { JSX } from 'preact';
import { useContext, useMemo } from 'preact/hooks';
import { count } from '../../lib/words.js';
import { failsCheck, SEVERITIES } from '../../model/conditions.js';
import type { ControllerStatus, Overview } from '../../model/status.js';
import { compareNames, whole } from '../facts/words.js';
import { ControllerCard, Hooks } from './activity.js';
import { ConditionLines, Conditions, isProblem, stateOf } from './conditions.js';
import {
  Badge,
  Card,
  Connection,
  Heading,
  Heads,
  HealthBar,
  NumberCell,
  TRAFFIC_HEADS,
  TrafficCells,
  UpstreamLink,
  useFirst,
} from './parts.js';

export interface ViewProps {
  readonly controller: ControllerStatus;
  readonly upstreams: readonly Overview[];
}

/** While the controller is starting, an upstream that it does not list may still exist. */
export function isStarting({ conditions }: ControllerStatus): boolean {
  return conditions.some(({ reason }) => reason === 'Scanning');
}

/** Whether what is known of an upstream's nodes may be out of date, so that they must not be drawn in green. */
export function isStale({ fresh }: Pick<Overview, 'fresh'>, { gateway_error }: ControllerStatus): boolean {
  return !fresh || gateway_error !== null;
}

export function AllUpstreams({ controller, upstreams }: ViewProps): JSX.Element {
  const { isLive } = useContext(Connection);
  const sorted = useMemo(
    () => upstreams.toSorted((a, b) => rankOf(a) - rankOf(b) || compareNames(a.name, b.name)),
    [upstreams],
  );
  const [shown, more] = useFirst(sorted, 50, 'upstreams');
  const headline = headlineOf({ controller, upstreams });
  const total = (field: 'stored' | 'healthy' | 'unhealthy'): number =>
    upstreams.reduce((sum, { counts }) => sum + counts[field], 0);

  return (
    <>
      <div class="lead">
        <Heading tab={headline}>{isLive ? headline : `Last seen: ${headline}`}</Heading>
        {!isStarting(controller) && upstreams.length > 0 && (
          <p class="muted">
            {count(total('stored'), 'node')} in {count(upstreams.length, 'upstream')}
            {total('healthy') + total('unhealthy') > 0 &&
              ` · ${whole(total('healthy'))} healthy · ${whole(total('unhealthy'))} unhealthy`}
          </p>
        )}
      </div>
      <Conditions title="The controller's conditions" conditions={controller.conditions} />
      <div class="columns">
        <Card title="Upstreams">
          {shown.length > 0 ? (
            <UpstreamTable controller={controller} upstreams={shown} />
          ) : isStarting(controller) ? (
            <p class="empty">They have not been read yet. Gateways keep serving the nodes that they have.</p>
          ) : (
            <p class="empty">
              Put the plugin <code>ec2-upstream</code> on a route, or list an upstream under <code>upstreams</code> in
              the controller's file. It then shows here by itself.
            </p>
          )}
          {more}
        </Card>
        <div class="stack">
          <Hooks {...controller} />
          <ControllerCard {...controller} />
        </div>
      </div>
    </>
  );
}

export function UpstreamTable({ controller, upstreams }: ViewProps): JSX.Element {
  const isMeasured = upstreams.some(({ traffic }) => traffic);
  return (
    <table>
      <Heads texts={['Upstream']} numbers={['Nodes', 'Healthy', ...(isMeasured ? TRAFFIC_HEADS : [])]} />
      <tbody>
        {upstreams.map(({ name, conditions, counts, traffic, fresh, read_at }) => (
          <tr key={name} class={isStale({ fresh }, controller) ? 'stale' : ''}>
            <td class="about">
              <div class="line">
                <b>
                  <UpstreamLink name={name} />
                </b>
                <Badge {...stateOf({ conditions, counts })} />
              </div>
              <ConditionLines conditions={conditions} />
            </td>
            <NumberCell label="Nodes">{read_at ? whole(counts.stored) : '–'}</NumberCell>
            <NumberCell label="Healthy">
              {counts.healthy + counts.unhealthy > 0 ? whole(counts.healthy) : '–'}
              <HealthBar nodes={counts.stored} {...counts} />
            </NumberCell>
            {isMeasured && <TrafficCells traffic={traffic} />}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Troubles come first, then changes under way, and then all the rest. */
function rankOf({ conditions }: Overview): number {
  const worst = conditions.find(failsCheck);
  return worst ? SEVERITIES.indexOf(worst.severity) : SEVERITIES.length;
}

function headlineOf({ controller, upstreams }: ViewProps): string {
  const troubled = upstreams.filter(({ conditions }) => conditions.some(isProblem)).length;
  const changing = upstreams.filter(({ conditions }) => conditions.some(failsCheck)).length;
  const subjects = [
    ...(controller.conditions.some(isProblem) ? ['The controller'] : []),
    ...(troubled > 0 ? [count(troubled, 'upstream')] : []),
  ];
  if (subjects.length > 0) {
    return `${subjects.join(' and ')} ${subjects.length > 1 || troubled > 1 ? 'need' : 'needs'} attention`;
  }
  if (isStarting(controller)) return 'The controller is starting';
  if (changing > 0) return `${count(changing, 'upstream')} ${changing === 1 ? 'is' : 'are'} changing`;
  if (upstreams.length === 0) return 'Nothing is declared yet';
  return upstreams.some((upstream) => stateOf(upstream).tone !== 'good')
    ? 'No upstream has a known problem'
    : 'Every upstream is healthy';
}
