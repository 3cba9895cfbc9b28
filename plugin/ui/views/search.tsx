/**
 * The one search, for upstreams, zones and instances. The controller does it, so it also finds those that have gone.
 */
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { count } from '../../lib/words.js';
import type { Found, FoundInstance } from '../../model/history.js';
import { sentence, whole } from '../facts/words.js';
import { adjust, queryOf, usePlace } from '../place.js';
import { usePoll } from '../poll.js';
import { UpstreamTable, type ViewProps } from './all-upstreams.js';
import { StateBadge } from './instance.js';
import { Ago, Card, Heading, Heads, InstanceLink, Unread, UpstreamLink } from './parts.js';

/** The key `/` leads to this field, and Escape clears it. */
export function SearchField(): JSX.Element {
  const { q = '' } = usePlace();
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    function jump(event: KeyboardEvent): void {
      const isTyping = event.target instanceof HTMLInputElement && event.target.type !== 'range';
      if (event.key !== '/' || event.ctrlKey || event.metaKey || isTyping) return;
      event.preventDefault();
      field.current?.focus();
      field.current?.select();
    }
    addEventListener('keydown', jump);
    return () => removeEventListener('keydown', jump);
  }, []);
  // The first letter adds a step, so that Back returns to the view that the search began in.
  const search = (text: string): void => adjust({ q: text }, q === '' ? 'pushState' : 'replaceState');
  return (
    <search>
      <input
        ref={field}
        id="search"
        type="search"
        aria-label="Search for a name, an instance id, an address or a zone"
        aria-keyshortcuts="/"
        placeholder="Search name, id, IP or zone"
        maxLength={300}
        autocapitalize="none"
        spellcheck={false}
        value={q}
        onInput={(event) => search(event.currentTarget.value)}
      />
    </search>
  );
}

export function SearchResults({ text, upstreams, controller }: ViewProps & { text: string }): JSX.Element {
  const polled = usePoll<Found>(`search?${queryOf({ q: text, limit: '50' })}`);
  const found = polled.reading?.data;
  const total = found ? found.total.upstreams + found.total.zones + found.total.instances : 0;
  const present = found?.upstreams.flatMap(({ name }) => upstreams.find((each) => each.name === name) ?? []) ?? [];
  const gone = found?.upstreams.filter((each) => each.gone) ?? [];
  const cut = (kind: keyof Found['total']): JSX.Element | undefined =>
    found && found.total[kind] > found[kind].length ? (
      <span class="muted">
        The first {found[kind].length} of {whole(found.total[kind])}. Type more to narrow them down.
      </span>
    ) : undefined;

  return (
    <>
      <div class="lead">
        <Heading tab={`Search for ${text}`}>Search for “{text}”</Heading>
        <p class="muted" role="status">
          {polled.isLoading || !found ? 'Searching…' : total > 0 ? count(total, 'result') : 'Nothing matches.'}
        </p>
      </div>
      <Unread {...polled} />
      {found?.upstreams[0] && (
        <Card title="Upstreams" aside={cut('upstreams')}>
          {present.length > 0 && <UpstreamTable controller={controller} upstreams={present} />}
          <ul class="items">
            {gone.map(({ name }) => (
              <li key={name} class="line">
                <StateBadge state="gone" /> <UpstreamLink name={name} />
              </li>
            ))}
          </ul>
        </Card>
      )}
      {found?.zones[0] && (
        <Card title="Zones" aside={cut('zones')}>
          <ul class="items">
            {found.zones.map(({ zone, instances, upstreams: names }) => (
              <li key={zone} class="line">
                <b>{zone}</b>
                <span class="muted">{count(instances, 'instance')} in</span>
                {names.slice(0, 20).map((name) => (
                  <UpstreamLink key={name} name={name} zone={zone} />
                ))}
                {names.length > 20 && <span class="muted">and {whole(names.length - 20)} more</span>}
              </li>
            ))}
          </ul>
        </Card>
      )}
      {found?.instances[0] && (
        <Card title="Instances" aside={cut('instances')}>
          <table>
            <Heads texts={['Instance', 'Zone and version', 'Upstreams']} numbers={[]} />
            <tbody>
              {found.instances.map((instance) => (
                <InstanceRow key={instance.instance_id} {...instance} />
              ))}
            </tbody>
          </table>
        </Card>
      )}
    </>
  );
}

function InstanceRow({ instance_id, address, zone, version, upstreams, last_seen_at }: FoundInstance): JSX.Element {
  return (
    <tr>
      <td class="about">
        <InstanceLink id={instance_id} />
        <p class="muted">{address}</p>
      </td>
      <td>
        {zone}
        <p class="muted">{version}</p>
      </td>
      <td>
        {upstreams.map(({ name, state, message }) => (
          <p key={name} class="line">
            <StateBadge state={state} /> <UpstreamLink name={name} /> <span class="muted">{sentence(message)}</span>
          </p>
        ))}
        {last_seen_at && (
          <p class="muted">
            Last seen <Ago at={last_seen_at} />.
          </p>
        )}
      </td>
    </tr>
  );
}
