/** What people have changed lately, which is the usual cause of an incident: deploys, edits and orders. */
import type { JSX } from 'preact';
import type { HistoryEvent, Series } from '../../model/history.js';
import { sentence, span } from '../facts/words.js';
import { editedFields, Order } from './events.js';
import { Ago, Badge, Card, Moment, WithIds } from './parts.js';

type Deploy = Series['deploys'][number];

export function Changes(props: { deploys: readonly Deploy[]; events: readonly HistoryEvent[] }): JSX.Element {
  const underWay = props.deploys.filter(({ to }) => to === null);
  const deploys = underWay.length > 0 ? underWay : props.deploys.slice(-1);
  const events = props.events.slice(-3).reverse();
  return (
    <Card title="Latest changes">
      {deploys.length + events.length === 0 && <p class="empty">No deploy, edit or order is recorded.</p>}
      <ul class="items">
        {deploys.map((deploy) => (
          <Progress key={`${deploy.kind} ${deploy.from}`} {...deploy} />
        ))}
        {events.map((event) => (
          <li key={event.id}>
            <div class="line">
              <b>{event.kind === 'command' ? 'Order' : 'Edit'}</b>
              <span class="muted end">
                <Ago at={event.at} />
              </span>
            </div>
            <p>
              <WithIds text={sentence(event.message)} />
            </p>
            {event.kind === 'command' && <Order {...event} />}
            {event.old && event.new && <p class="muted">It changed {editedFields(event).join(', ')}.</p>}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Progress({ from, to, done, total, message }: Deploy): JSX.Element {
  const tookMs = Date.parse(to ?? from) - Date.parse(from);
  return (
    <li>
      <div class="line">
        <Badge tone={to === null ? 'info' : 'plain'} label={to === null ? 'Deploy under way' : 'Deploy ended'} />
        <span class="muted end">
          <Ago at={to ?? from} suffix={to === null ? '' : ' ago'} />
        </span>
      </div>
      <p>{sentence(message)}</p>
      {to === null && <progress aria-label="New nodes" value={done} max={Math.max(1, total)} />}
      <p class="muted">
        It began on <Moment at={from} />
        {tookMs >= 1000 && `, and took ${span(tookMs)}`}.
      </p>
    </li>
  );
}
