/** The lifecycle hooks that the controller is busy with, and its links to the outside. */
import type { JSX } from 'preact';
import { count } from '../../lib/words.js';
import type { ControllerStatus, DrainStatus } from '../../model/status.js';
import { compareNames, sentence, span } from '../facts/words.js';
import { Ago, Badge, Card, InstanceLink, useFirst } from './parts.js';

const DRAIN_PHASES: Readonly<Record<DrainStatus['phase'], string>> = {
  waiting: 'It serves until a successor is ready.',
  removing: 'Its node is being taken out.',
  draining: 'It is out, and its requests are finishing.',
  completing: 'Its hook is being completed.',
};

export function Hooks({ drains, launches }: Pick<ControllerStatus, 'drains' | 'launches'>): JSX.Element | null {
  const hooks = [
    ...drains.map((drain) => ({ ...drain, label: 'Drain', message: DRAIN_PHASES[drain.phase] })),
    ...launches.map((launch) => ({ ...launch, label: 'Launch' })),
  ].sort((a, b) => Number(b.error !== null) - Number(a.error !== null));
  const [shown, more] = useFirst(hooks, 6, 'hooks');
  if (hooks.length === 0) return null;
  return (
    <Card title="Lifecycle hooks">
      <ul class="items">
        {shown.map(({ label, instance_id, group, hook, phase, since, message, error }) => (
          <li key={`${instance_id}/${hook}`}>
            <div class="line">
              <Badge tone={error === null ? 'info' : 'warning'} label={label} />
              <InstanceLink id={instance_id} />
              <span class="muted end">
                <Ago at={since} suffix="" />
              </span>
            </div>
            <p class="muted">
              {group}, {phase}. {sentence(message)}
            </p>
            {error !== null && <p class="warning ink">{error}</p>}
          </li>
        ))}
      </ul>
      {more}
    </Card>
  );
}

export function ControllerCard({
  owner,
  scanned_at,
  watching,
  queue,
  gateways,
  traffic,
}: ControllerStatus): JSX.Element {
  const byLag = gateways.toSorted((a, b) => b.lag_ms - a.lag_ms || compareNames(a.id, b.id));
  const [shown, more] = useFirst(byLag, 5, 'gateways');
  const reporting = traffic.gateways.filter(({ workers }) => workers > 0).length;
  return (
    <Card title="Controller">
      <dl>
        <dt>Owner</dt>
        <dd>{owner}</dd>
        <dt>Declarations</dt>
        <dd>
          {scanned_at === null ? 'not read yet' : 'read '}
          {scanned_at && <Ago at={scanned_at} />}
          {watching && ', and watched'}
        </dd>
        <dt>Event queue</dt>
        <dd>
          {queue === null ? 'none' : 'polled '}
          {queue && <Ago at={queue.polled_at} />}
        </dd>
        <dt>Traffic</dt>
        <dd>{traffic.enabled ? `reported by ${count(reporting, 'gateway')}` : 'not measured without a gateway_key'}</dd>
        {gateways.length > 0 && <dt>Gateways</dt>}
        {shown.map(({ id, pollers, lag_ms }) => (
          <dd key={id}>
            {id}: {count(pollers, 'poller')}, {lag_ms > 0 ? `${span(lag_ms)} behind` : 'up to date'}
          </dd>
        ))}
      </dl>
      {more}
    </Card>
  );
}
