/** One instance, which may have gone: where it stands in each upstream, and its whole story. */
import type { JSX } from 'preact';
import { commandLine } from '../../model/conditions.js';
import type { FoundInstance, Story } from '../../model/history.js';
import type { Explanation, Overview } from '../../model/status.js';
import type { Tone } from '../facts/instances.js';
import { latency, percent, rate, sentence, shown } from '../facts/words.js';
import { queryOf } from '../place.js';
import { usePoll } from '../poll.js';
import { Hooks } from './activity.js';
import type { ViewProps } from './all-upstreams.js';
import { Conditions } from './conditions.js';
import { Events } from './events.js';
import { Badge, Card, Command, Heading, Moment, Unread, UpstreamLink } from './parts.js';

type Sighting = FoundInstance['upstreams'][number];

const TONES: Readonly<Record<string, Tone>> = { healthy: 'good', unhealthy: 'critical', draining: 'info' };

export function StateBadge({ state }: Pick<Sighting, 'state'>): JSX.Element {
  return <Badge tone={TONES[state] ?? 'plain'} label={state} />;
}

export function OneInstance({ id: given, upstreams, controller }: ViewProps & { id: string }): JSX.Element {
  const polled = usePoll<Story>(`instances/${encodeURIComponent(given)}`);
  const story = polled.reading?.data;
  const id = story?.instance_id ?? given;
  const isOwn = (hook: { instance_id: string }): boolean => hook.instance_id === id;
  return (
    <>
      <div class="line">
        <Heading tab={id}>{id}</Heading>
        {story?.gone && <StateBadge state="gone" />}
      </div>
      <Unread {...polled} />
      {polled.failure?.kind === 'not-found' && <p>{sentence(polled.failure.message)}</p>}
      {upstreams
        .filter(({ conditions }) => conditions.some(({ subject }) => subject === id))
        .map(({ name, conditions }) => (
          <Conditions
            key={name}
            title={`Conditions in ${name}`}
            name={name}
            conditions={conditions.filter(({ subject }) => subject === id)}
          />
        ))}
      {story && (
        <div class="columns aside-first">
          <Card title="Its story, from the start">
            {story.events.length === 0 && <p class="empty">Nothing is recorded.</p>}
            <Events events={story.events} about="instance_id" />
          </Card>
          <div class="stack">
            <Card title="Upstreams">
              <ul class="items">
                {story.upstreams.map((sighting) => {
                  const upstream = upstreams.find(({ name }) => name === sighting.name);
                  return (
                    <li key={sighting.name}>
                      <div class="line">
                        <UpstreamLink name={sighting.name} />
                        <StateBadge {...sighting} />
                      </div>
                      <p>{sentence(sighting.message)}</p>
                      {upstream && !story.gone && <AsNode id={id} upstream={upstream} />}
                    </li>
                  );
                })}
              </ul>
            </Card>
            <Hooks drains={controller.drains.filter(isOwn)} launches={controller.launches.filter(isOwn)} />
            <Facts {...story} />
          </div>
        </div>
      )}
    </>
  );
}

/** The instance's traffic in one upstream, and how to take it out if it does harm there. */
function AsNode({ id, upstream }: { id: string; upstream: Overview }): JSX.Element | null {
  const query = queryOf({ instance_id: id, cached: 'true' });
  const { reading } = usePoll<Explanation>(`upstreams/${encodeURIComponent(upstream.name)}/explain?${query}`);
  const verdict = reading?.data.instances.find(({ included }) => included);
  if (verdict === undefined) return null;
  const { traffic, health } = verdict;
  const { name, counts, synced, suspects } = upstream;
  const isSuspect = suspects.some((suspect) => suspect.kind === 'node' && suspect.id === id);
  // With no other node that works, ejecting would only take capacity away. An order also needs a gateway to confirm it.
  const mayEject = synced && (health === 'unhealthy' ? counts.healthy > 0 : isSuspect);
  return (
    <>
      {traffic && (
        <p class="muted">
          In the last minute: {rate(traffic.requests_per_second)}, errors {shown(traffic.error_ratio, percent)}, p99{' '}
          {shown(traffic.p99_ms, latency)}.
        </p>
      )}
      {mayEject && (
        <>
          <p>To keep it out until you restore it:</p>
          <Command command={commandLine('eject NAME SUBJECT', name, id)} />
        </>
      )}
    </>
  );
}

function Facts({ address, zone, version, launched_at, last_seen_at }: Story): JSX.Element {
  const facts = {
    Address: address,
    Zone: zone,
    Version: version,
    Launched: launched_at && <Moment at={launched_at} />,
    'Last seen': last_seen_at && <Moment at={last_seen_at} />,
  };
  return (
    <Card title="Instance">
      <dl>
        {Object.entries(facts).flatMap(([term, value]) =>
          value ? [<dt key={term}>{term}</dt>, <dd key={`${term} is`}>{value}</dd>] : [],
        )}
      </dl>
    </Card>
  );
}
