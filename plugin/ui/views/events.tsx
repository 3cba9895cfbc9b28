/** A list of the history's events. */
import type { JSX } from 'preact';
import type { HistoryEvent } from '../../model/history.js';
import { labelOf, sentence } from '../facts/words.js';
import { InstanceLink, Moment, UpstreamLink, WithIds } from './parts.js';

const KINDS: Partial<Record<HistoryEvent['kind'], string>> = { declaration: 'edit', command: 'order', reason: 'state' };

interface Props {
  readonly events: readonly HistoryEvent[];
  /** The field that all of the events share, and that is therefore left out. */
  readonly about?: 'name' | 'instance_id' | undefined;
}

export function Events({ events, about }: Props): JSX.Element {
  return (
    <ol class="items history">
      {events.map((event) => (
        <Entry key={event.id ?? event.at} event={about ? { ...event, [about]: null } : event} />
      ))}
    </ol>
  );
}

function Entry({ event }: { event: HistoryEvent }): JSX.Element {
  const { at, kind, name, instance_id, message, reason, severity, ended } = event;
  const namesInstance = instance_id?.startsWith('i-') && message.includes(instance_id);
  return (
    <li>
      <span class="muted">
        <Moment at={at} />
      </span>
      <span class={`kind ${ended ? '' : (severity ?? '')}`}>{KINDS[kind] ?? kind}</span>
      <div>
        <span class="subject">
          {name !== null && <UpstreamLink name={name} />}{' '}
          {instance_id !== null && !namesInstance && <InstanceLink id={instance_id} />}
        </span>{' '}
        {kind !== 'command' && reason && <b>{`${labelOf(reason)}${ended ? ' has ended' : ''}. `}</b>}
        <WithIds text={sentence(message)} isLinked={namesInstance} />
        {kind === 'command' && <Order {...event} />}
        {kind === 'declaration' && <Edit {...event} />}
      </div>
    </li>
  );
}

export function Order({ by, from, reason }: HistoryEvent): JSX.Element {
  return (
    <p class="muted">
      {by && (
        <>
          By <bdi>{by}</bdi> (claimed){' '}
        </>
      )}
      {from && `from ${from}`}
      {reason && (
        <>
          : “<bdi>{reason}</bdi>”
        </>
      )}
    </p>
  );
}

/** The fields of the declaration that an edit changed. */
export function editedFields({ old, new: next }: HistoryEvent): string[] {
  const fields = Object.keys({ ...old, ...next });
  return fields.filter((field) => JSON.stringify(old?.[field]) !== JSON.stringify(next?.[field]));
}

function Edit(event: HistoryEvent): JSX.Element {
  const line = (sign: string, field: string, value: unknown): string | never[] =>
    value === undefined ? [] : `${sign} ${field}: ${JSON.stringify(value)}`;
  const lines = editedFields(event).flatMap((field) =>
    [line('-', field, event.old?.[field]), line('+', field, event.new?.[field])].flat(),
  );
  return <>{lines.length > 0 && <pre>{lines.join('\n')}</pre>}</>;
}
