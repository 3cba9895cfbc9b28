/**
 * One upstream: what is wrong and since when, what has changed, and then the details. Its conditions and counts come
 * from the overview, which is read often. The rest is read as often as its size allows.
 */
import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import type { HistoryPage, Series } from '../../model/history.js';
import type { ControllerStatus, Explanation, Overview, UpstreamStatus } from '../../model/status.js';
import { groupsOf } from '../facts/groups.js';
import { rowsOf } from '../facts/instances.js';
import { span } from '../facts/words.js';
import { queryOf, usePlace } from '../place.js';
import { isLive, usePoll } from '../poll.js';
import { Hooks } from './activity.js';
import { isStale, isStarting, type ViewProps } from './all-upstreams.js';
import { Changes } from './changes.js';
import { Charts, RANGES } from './charts.js';
import { Conditions, stateOf } from './conditions.js';
import { Figures } from './figures.js';
import { Groups } from './groups.js';
import { History } from './history.js';
import { Instances } from './instances.js';
import { Badge, Card, Heading, Unread } from './parts.js';

/** Two polls that are only out of step differ for less than this. */
const BEHIND_MS = 3000;
/** An explanation is worked out for each read, whereas other answers are only written out. */
const COSTLY = 4;

interface Props {
  readonly upstream: Overview;
  readonly controller: ControllerStatus;
}

export function OneUpstream({ name, upstreams, controller }: ViewProps & { name: string }): JSX.Element {
  const upstream = upstreams.find((each) => each.name === name) ?? upstreams.find((each) => each.upstream_id === name);
  if (upstream === undefined) {
    return (
      <>
        <div class="lead">
          <Heading tab={name}>{name}</Heading>
          <p>
            {isStarting(controller) ? 'The controller is starting.' : 'The controller has no upstream of this name.'}
          </p>
        </div>
        <History title="History" name={name} limit={20} />
      </>
    );
  }
  const state = stateOf(upstream);
  return (
    <>
      <div class="line">
        <Heading tab={`${upstream.name}: ${state.label}`}>{upstream.name}</Heading>
        <Badge {...state} />
      </div>
      <Conditions title="Conditions" conditions={upstream.conditions} name={upstream.name} />
      <Figures upstream={upstream} isMeasured={controller.traffic.enabled} />
      <OverTime upstream={upstream} />
      <Details upstream={upstream} controller={controller} />
    </>
  );
}

function OverTime({ upstream }: { upstream: Overview }): JSX.Element {
  const { name } = upstream;
  const chosen = usePlace().range;
  const range = RANGES.find(([value]) => value === chosen)?.[0] ?? '';
  const series = usePoll<Series>(`upstreams/${encodeURIComponent(name)}/series?range=${range || '1h'}`);
  const changes = usePoll<HistoryPage>(`history?${queryOf({ name, kind: 'declaration,command', limit: '200' })}`);
  const events = changes.reading?.data.events ?? [];
  return (
    <div class="columns aside-first">
      <Charts upstream={upstream} polled={series} range={range} events={events} />
      {changes.reading && <Changes deploys={series.reading?.data.deploys ?? []} events={events} />}
    </div>
  );
}

function Details({ upstream, controller }: Props): JSX.Element {
  const path = `upstreams/${encodeURIComponent(upstream.name)}`;
  const status = usePoll<UpstreamStatus>(path);
  const explanation = usePoll<Explanation>(`${path}/explain?cached=true`, COSTLY);
  const [full, verdicts] = [status.reading?.data, explanation.reading?.data.instances];
  // Both are awaited, since without the stored nodes every wanted instance would seem to be joining.
  const isRead = full !== undefined && !explanation.isLoading;
  const rows = useMemo(() => (isRead ? rowsOf(full.nodes, verdicts ?? []) : undefined), [isRead, full, verdicts]);
  const groups = useMemo(() => (full && rows ? groupsOf(full, rows) : []), [rows]);
  const ids = useMemo(() => new Set(rows?.map(({ id }) => id)), [rows]);
  const isOwn = (hook: { instance_id: string }): boolean => ids.has(hook.instance_id);

  const ageMs = Date.now() - (status.reading?.at ?? Date.now());
  const oldestMs = Math.max(ageMs, Date.now() - (explanation.reading?.at ?? Date.now()));
  const isBehind = full !== undefined && ageMs > BEHIND_MS && digestOf(full) !== digestOf(upstream);
  const refresh = (): void => [status, explanation].forEach((polled) => void polled.refresh());

  return (
    <>
      <div class={isBehind || !isLive(status) || isStale(upstream, controller) ? 'stack stale' : 'stack'}>
        <Groups upstream={upstream} groups={groups} />
        <Instances upstream={upstream} rows={rows}>
          <Unread {...(status.failure ? status : explanation)} />
          {oldestMs > 2 * BEHIND_MS && (
            <p class="muted note">
              These were read up to {span(oldestMs)} ago{isBehind && ', and have changed since'}.{' '}
              <button type="button" onClick={refresh}>
                Read now
              </button>
            </p>
          )}
        </Instances>
      </div>
      <div class="columns">
        <History title="History" name={upstream.name} limit={20} />
        <div class="stack">
          <Hooks drains={controller.drains.filter(isOwn)} launches={controller.launches.filter(isOwn)} />
          <Card title="Declaration">
            <dl>
              <dt>Declared by</dt>
              <dd>{upstream.declared_by.join(', ') || 'nothing'}</dd>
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
