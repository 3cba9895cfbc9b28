/**
 * One upstream. Its state and counts come from the overview, which is read often; its instances and history are read
 * as often as their size allows, and turn grey while they are known to be behind.
 */
import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { count } from '../../lib/words.js';
import type { HistoryEvent } from '../../model/history.js';
import type { Explanation, Overview, UpstreamStatus } from '../../model/status.js';
import { type Advice, adviceFor } from '../facts/advice.js';
import { conditionOf } from '../facts/condition.js';
import { rowsOf } from '../facts/instances.js';
import { sentence, span } from '../facts/words.js';
import { isLive, usePoll } from '../poll.js';
import { Activity } from './activity.js';
import type { ViewProps } from './all-upstreams.js';
import { Chart } from './chart.js';
import { History } from './history.js';
import { Instances } from './instances.js';
import { Ago, Badge, Card, Heading, Lines, Notice } from './parts.js';

/** Two polls that are only out of step differ for less than this. */
const BEHIND_MS = 3000;
/** An explanation and a history are worked out for each read, where other answers are only written out. */
const COSTLY = 4;
const NO_EVENTS: readonly HistoryEvent[] = [];

type Props = ViewProps & { readonly name: string; readonly apiKey: string };

export function OneUpstream(props: Props): JSX.Element {
  const { upstreams, apiKey, live } = props;
  const upstream =
    upstreams.find(({ name }) => name === props.name) ?? upstreams.find((each) => each.upstream_id === props.name);
  const name = upstream?.name ?? props.name;
  const query = new URLSearchParams({ name, limit: '1000' });
  const history = usePoll<{ events: readonly HistoryEvent[] }>(`history?${query}`, apiKey, COSTLY);
  const events = history.reading?.data.events ?? NO_EVENTS;
  const condition = upstream && conditionOf(upstream, props.controller);
  return (
    <div class={condition?.stale ? 'stack stale' : 'stack'}>
      <div class="lead">
        <a href="./#">← All upstreams</a>
        <div class="line">
          <Heading tab={`${name}: ${live ? (condition?.label ?? 'Not found') : 'Not live'}`}>{name}</Heading>
          {condition && <Badge {...condition} />}
        </div>
        <p class="summary">{condition?.sentence ?? 'The controller has no upstream of this name.'}</p>
      </div>
      {live && upstream && history.failure?.kind === 'lost' && (
        <Notice tone="warn" title="The history cannot be read">
          {history.failure.message}
        </Notice>
      )}
      {upstream ? <Details {...props} upstream={upstream} events={events} /> : <History events={events} />}
    </div>
  );
}

function Details(props: Props & { upstream: Overview; events: readonly HistoryEvent[] }): JSX.Element {
  const { upstream, events, controller, place, apiKey } = props;
  const path = `upstreams/${encodeURIComponent(upstream.name)}`;
  const status = usePoll<UpstreamStatus>(path, apiKey);
  const explanation = usePoll<Explanation>(`${path}/explain?cached=true`, apiKey, COSTLY);
  const [full, verdicts] = [status.reading?.data, explanation.reading?.data.instances];
  // Without the stored nodes, every instance that is wanted would seem to be joining.
  const rows = useMemo(() => (full ? rowsOf(full.nodes, verdicts ?? []) : []), [full, verdicts]);
  const ids = useMemo(() => new Set(rows.map(({ id }) => id)), [rows]);
  const own = (hook: { instance_id: string }): boolean => ids.has(hook.instance_id);

  const ageMs = Date.now() - (status.reading?.at ?? Date.now());
  const oldestMs = Math.max(ageMs, Date.now() - (explanation.reading?.at ?? Date.now()));
  const behind = full !== undefined && ageMs > BEHIND_MS && digestOf(full) !== digestOf(upstream);
  const failure = status.failure ?? explanation.failure;
  const remarks = [...upstream.warnings, ...(explanation.reading?.data.notes ?? [])].map(sentence);
  const sick = rows.find(({ node }) => node?.health === 'unhealthy')?.node?.instance_id ?? undefined;
  const refresh = (): void => [status, explanation].forEach((polled) => void polled.refresh());

  return (
    <>
      {remarks.length > 0 && (
        <Notice tone="warn" title="Warnings">
          <Lines lines={remarks} />
        </Notice>
      )}
      <Figures {...upstream} />
      <div class="columns">
        <Chart events={events} counts={upstream.counts} range={place.range} />
        <Card title="What would help">
          <ul class="items">
            {adviceFor(upstream, sick).map((advice) => (
              <Command key={advice.command} {...advice} />
            ))}
          </ul>
        </Card>
      </div>
      <div class={behind || !isLive(status) ? 'stale' : ''}>
        <Instances rows={rows} sources={upstream.sources} place={place} loading={full === undefined}>
          {props.live && failure?.kind === 'lost' && (
            <p class="bad ink note">These cannot be read. {failure.message}</p>
          )}
          {oldestMs > 2 * BEHIND_MS && (
            <p class="muted note">
              Read up to {span(oldestMs)} ago{behind && ', and changed since'}.{' '}
              <button type="button" onClick={refresh}>
                Read now
              </button>
            </p>
          )}
        </Instances>
      </div>
      <div class="columns">
        <History events={events} />
        <div class="stack">
          <Activity {...controller} drains={controller.drains.filter(own)} launches={controller.launches.filter(own)} />
          <Card title="Declaration">
            <dl>
              <dt>Declared by</dt>
              <dd>
                <Lines lines={upstream.declared_by.length > 0 ? upstream.declared_by : ['nothing']} />
              </dd>
              <dt>Upstream id</dt>
              <dd>{upstream.upstream_id}</dd>
            </dl>
            {full?.declaration && <pre>{JSON.stringify(full.declaration, null, 2)}</pre>}
          </Card>
        </div>
      </div>
    </>
  );
}

function digestOf({ reason, written_at, counts }: Overview): string {
  return [reason, written_at, counts.stored, counts.healthy, counts.unhealthy].join();
}

function Figures({ counts, floor, waiting, handover, fresh, synced, listed_at, read_at }: Overview): JSX.Element {
  const probed = counts.healthy + counts.unhealthy > 0;
  return (
    <div class="figures">
      <p class="card">
        Wanted <b>{counts.desired.toLocaleString('en')}</b>
        <span class={fresh ? 'muted' : 'warn ink'}>
          EC2 listed <Ago at={listed_at} />
        </span>
      </p>
      <p class="card">
        Stored <b>{counts.stored.toLocaleString('en')}</b>
        <span class={synced ? 'muted' : 'warn ink'}>
          {synced ? 'synced' : 'not synced'}, read <Ago at={read_at} />
        </span>
      </p>
      <p class="card">
        Healthy <b>{probed ? counts.healthy.toLocaleString('en') : '–'}</b>
        <span class={counts.unhealthy > 0 ? 'bad ink' : 'muted'}>
          {probed ? `${counts.unhealthy} unhealthy` : 'not probed'}, floor {floor}
        </span>
      </p>
      <p class="card">
        On their way <b>{waiting.toLocaleString('en')}</b>
        <span class="muted">
          {handover ? (
            <>
              {count(handover.nodes, 'old node')} serving for <Ago at={handover.since} suffix="" />
            </>
          ) : (
            'no hand-over'
          )}
        </span>
      </p>
    </div>
  );
}

function Command({ why, command }: Advice): JSX.Element {
  const [copied, setCopied] = useState(false);
  const copy = (): Promise<void> => navigator.clipboard.writeText(command).then(() => setCopied(true));
  return (
    <li>
      <p>{why}</p>
      <div class="command">
        <code>{command}</code>
        {/* Browsers give no clipboard to plain HTTP. There, one click selects the command. */}
        {isSecureContext && (
          <button type="button" onClick={copy} onBlur={() => setCopied(false)}>
            {copied ? 'Copied' : 'Copy'}
          </button>
        )}
      </div>
    </li>
  );
}
