/** An upstream's history, newest first. The letters are those of the chart's marks. */
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { HistoryEvent } from '../../model/history.js';
import { markOf } from '../facts/timeline.js';
import { sentence } from '../facts/words.js';
import { Card, useFirst } from './parts.js';

const TIME = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

export function History({ events }: { events: readonly HistoryEvent[] }): JSX.Element {
  const [onlyMarks, setOnlyMarks] = useState(false);
  const [shown, more] = useFirst(events.filter((event) => !onlyMarks || markOf(event)).reverse(), 12);
  const filter = (
    <button type="button" aria-pressed={onlyMarks} onClick={() => setOnlyMarks(!onlyMarks)}>
      Only edits, deploys and commands
    </button>
  );
  return (
    <Card title="History" aside={filter}>
      {shown.length === 0 && <p class="empty">Nothing is recorded.</p>}
      <ol class="items history">
        {shown.map((event) => (
          <Entry key={[event.at, event.kind, event.instance_id, event.message].join()} event={event} />
        ))}
      </ol>
      {more}
    </Card>
  );
}

function Entry({ event }: { event: HistoryEvent }): JSX.Element {
  const { at, kind, instance_id, message, reason, from } = event;
  const mark = markOf(event);
  return (
    <li>
      <time class="muted" dateTime={at} title={at}>
        {TIME.format(Date.parse(at))}
      </time>
      <span class="kind">
        {mark && <i class="mark">{mark[0]}</i>}
        {kind}
      </span>
      <div>
        {instance_id !== null && !message.includes(instance_id) && <code>{instance_id} </code>}
        {kind === 'reason' && `${reason}. `}
        {sentence(message)}
        {kind === 'command' && (reason || from) && (
          <p class="muted">
            {reason && `“${reason}” `}
            {from && `from ${from}`}
          </p>
        )}
        {kind === 'declaration' && <Edit before={event.old ?? {}} after={event.new ?? {}} />}
      </div>
    </li>
  );
}

type Declaration = Readonly<Record<string, unknown>>;

function Edit({ before, after }: { before: Declaration; after: Declaration }): JSX.Element {
  const lines = Object.keys({ ...before, ...after }).flatMap((field) => {
    const [old, next] = [JSON.stringify(before[field]), JSON.stringify(after[field])];
    return old === next ? [] : [old && `- ${field}: ${old}`, next && `+ ${field}: ${next}`].filter(Boolean);
  });
  return <>{lines.length > 0 && <pre>{lines.join('\n')}</pre>}</>;
}
