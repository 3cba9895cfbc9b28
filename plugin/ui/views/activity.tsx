/** What the controller is busy with across upstreams, and how its own links are. */
import type { ComponentChildren, JSX } from 'preact';
import { count } from '../../lib/words.js';
import type { ControllerStatus, DrainStatus, EvacuationStatus } from '../../model/status.js';
import type { Tone } from '../facts/condition.js';
import { sentence, span } from '../facts/words.js';
import { Ago, Badge, Card, useFirst } from './parts.js';

const DRAIN_PHASES: Readonly<Record<DrainStatus['phase'], string>> = {
  waiting: 'It serves until a successor is ready.',
  removing: 'Its node is being taken out.',
  draining: 'It is out, and its requests are finishing.',
  completing: 'Its hook is being completed.',
};

type Work = Pick<ControllerStatus, 'drains' | 'launches' | 'evacuations'>;

export function Activity({ drains, launches, evacuations }: Work): JSX.Element {
  const hooks = [
    ...drains.map((drain) => ({ ...drain, label: 'Drain', message: DRAIN_PHASES[drain.phase] })),
    ...launches.map((launch) => ({ ...launch, label: 'Launch' })),
  ].sort((a, b) => Number(b.error !== null) - Number(a.error !== null));
  const [shown, more] = useFirst(hooks, 6);
  return (
    <Card title="In progress">
      {hooks.length + evacuations.length === 0 && <p class="empty">No drains, launch hooks or evacuations.</p>}
      <ul class="items">
        {evacuations.map((evacuation) => (
          <Evacuation key={evacuation.zone} {...evacuation} />
        ))}
        {shown.map(({ label, instance_id, group, hook, phase, since, message, error }) => (
          <Item
            key={`${instance_id}/${hook}`}
            tone={error !== null || phase === 'abandoning' ? 'bad' : 'busy'}
            label={label}
            subject={instance_id}
            since={since}
          >
            <p class="muted">
              {group}, {phase}. {sentence(message)}
            </p>
            {error !== null && <p class="bad ink">{error}</p>}
          </Item>
        ))}
      </ul>
      {more}
    </Card>
  );
}

function Evacuation({ zone, since, until, kept }: EvacuationStatus): JSX.Element {
  const names = kept.length > 5 ? `${kept.slice(0, 5).join(', ')} and ${kept.length - 5} more` : kept.join(', ');
  return (
    <Item tone="warn" label="Evacuation" subject={zone} since={since}>
      <p class="muted">
        Until {until === null ? 'it is cancelled' : new Date(until).toLocaleString()}.
        {kept.length > 0 && ` Nodes stay there for ${names}.`}
      </p>
    </Item>
  );
}

interface ItemProps {
  readonly tone: Tone;
  readonly label: string;
  readonly subject: string;
  readonly since: string;
  readonly children: ComponentChildren;
}

function Item({ tone, label, subject, since, children }: ItemProps): JSX.Element {
  return (
    <li>
      <div class="line">
        <Badge tone={tone} label={label} />
        <code>{subject}</code>
        <span class="muted end">
          <Ago at={since} suffix="" />
        </span>
      </div>
      {children}
    </li>
  );
}

export function ControllerCard({ scanned_at, watching, queue, gateways }: ControllerStatus): JSX.Element {
  const [shown, more] = useFirst(
    gateways.toSorted((a, b) => b.lag_ms - a.lag_ms),
    5,
  );
  return (
    <Card title="Controller">
      <dl>
        <dt>Declarations</dt>
        <dd>
          read <Ago at={scanned_at} />
          {watching && ', and watched'}
        </dd>
        <dt>Event queue</dt>
        <dd>
          {queue === null ? (
            'none'
          ) : (
            <span class={queue.healthy ? '' : 'warn ink'}>
              {queue.healthy ? 'healthy' : 'not healthy'}, polled <Ago at={queue.polled_at} />
            </span>
          )}
        </dd>
        {gateways.length > 0 && <dt>Gateways</dt>}
        {shown.map(({ id, pollers, lag_ms }) => (
          <dd key={id} class={lag_ms > 0 ? 'warn ink' : ''}>
            {id}: {count(pollers, 'poller')}, {lag_ms > 0 ? `${span(lag_ms)} behind` : 'up to date'}
          </dd>
        ))}
      </dl>
      {more}
    </Card>
  );
}
