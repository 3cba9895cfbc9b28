/** The history of one upstream or of the whole installation, newest first. The controller filters and pages it. */
import type { JSX } from 'preact';
import type { HistoryPage } from '../../model/history.js';
import { withoutRepeats } from '../facts/events.js';
import { moment } from '../facts/words.js';
import { adjust, linkTo, queryOf, usePlace } from '../place.js';
import { usePoll } from '../poll.js';
import { Events } from './events.js';
import { Card, Choice, Heading, Unread, UpstreamLink } from './parts.js';

const FILTERS = [
  ['', 'All'],
  ['declaration,deploy,command', 'Edits, deploys and orders'],
  ['condition,traffic,downtime', 'Troubles'],
  ['health,demote,return', 'Health'],
  ['join,leave,out,gone,hook', 'Instances'],
] as const;

/**
 * A link to what happened up to a time. It reaches a second further, since a cause and its effect are recorded
 * together.
 */
export function historyUpTo(ms: number, name: string | undefined): string {
  return linkTo({ view: 'history', name, until: new Date(ms + 1000).toISOString() });
}

export function HistoryView(): JSX.Element {
  const { name } = usePlace();
  return (
    <>
      <Heading tab="History">History of {name ? <UpstreamLink name={name} /> : 'the installation'}</Heading>
      <History title="Events" name={name} limit={50} />
    </>
  );
}

export function History({
  title,
  name,
  limit,
}: {
  title: string;
  name: string | undefined;
  limit: number;
}): JSX.Element {
  const { kind = '', text = '', until, before } = usePlace();
  const query = queryOf({ name, kind, q: text.trim(), until, before, limit: String(limit) });
  const polled = usePoll<HistoryPage>(`history?${query}`);
  const page = polled.reading?.data;
  const isEmpty = !polled.isLoading && (page?.events.length === 0 || polled.failure?.kind === 'not-found');
  const untilMs = Date.parse(until ?? '');
  const filter = (change: Record<string, string>): void => adjust({ ...change, before: '' });

  return (
    <Card title={title}>
      <div class="line note">
        <Choice label="Kind of event" options={FILTERS} value={kind} onChoose={(value) => filter({ kind: value })} />
        <input
          id="text"
          aria-label="Text in the event"
          placeholder="Text in the event"
          maxLength={300}
          value={text}
          onInput={(event) => filter({ text: event.currentTarget.value })}
        />
        {until && (
          <button type="button" onClick={() => filter({ until: '' })}>
            {Number.isNaN(untilMs) ? '' : `Up to ${moment(untilMs)}. `}Show later events
          </button>
        )}
      </div>
      <Unread {...polled} />
      {isEmpty && <p class="empty">{kind || text || until ? 'No event matches.' : 'Nothing is recorded.'}</p>}
      <div aria-busy={polled.isLoading}>
        <Events events={withoutRepeats(page?.events ?? []).reverse()} about={name ? 'name' : undefined} />
      </div>
      {(before || page?.next) && (
        <div class="line more">
          <button type="button" aria-disabled={!before} onClick={() => filter({})}>
            Newest
          </button>
          <button
            type="button"
            aria-disabled={!page?.next}
            onClick={() => page?.next && adjust({ before: String(page.next) })}
          >
            Older
          </button>
        </div>
      )}
    </Card>
  );
}
