/** The small pieces that several views use. */
import { type ComponentChildren, createContext, type JSX } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { TrafficFigures } from '../../model/status.js';
import type { Tone } from '../facts/instances.js';
import { latency, moment, percent, rate, shown, span, whole } from '../facts/words.js';
import { adjust, linkTo, usePlace } from '../place.js';
import type { Polled } from '../poll.js';

/** The controller's time, and whether the page still hears from it. */
export const Connection = createContext({ now: 0, isLive: false });

export function Ago({ at, suffix = ' ago' }: { at: string | null | undefined; suffix?: string }): JSX.Element {
  const { now } = useContext(Connection);
  if (!at) return <>never</>;
  return (
    <time dateTime={at} title={at}>
      {span(now - Date.parse(at))}
      {suffix}
    </time>
  );
}

export function Moment({ at }: { at: string }): JSX.Element {
  return (
    <time dateTime={at} title={at}>
      {moment(Date.parse(at))}
    </time>
  );
}

export function Badge({ tone, label }: { tone: Tone; label: string }): JSX.Element {
  return <span class={`badge ${tone}`}>{label}</span>;
}

export function InstanceLink({ id }: { id: string }): JSX.Element {
  return (
    <a href={linkTo({ instance: id })}>
      <code class="id">{id}</code>
    </a>
  );
}

/** Text in which no instance id is broken over two lines. With `isLinked`, each id leads to its instance. */
export function WithIds({ text, isLinked }: { text: string; isLinked?: boolean }): JSX.Element {
  const idOf = (id: string): JSX.Element => (isLinked ? <InstanceLink id={id} /> : <span class="id">{id}</span>);
  return <>{text.split(/\b(i-[0-9a-f]{1,17})\b/).map((part, index) => (index % 2 === 1 ? idOf(part) : part))}</>;
}

export function UpstreamLink({ name, zone }: { name: string; zone?: string }): JSX.Element {
  return <a href={linkTo({ upstream: name, zone })}>{name}</a>;
}

export function Notice(props: { tone: Tone; title: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class={`notice ${props.tone}`} role="alert">
      <strong>{props.title}</strong>
      <div>{props.children}</div>
    </div>
  );
}

/** Says why one part of a view has no new data. While the controller is lost, the page's own notice says that. */
export function Unread({ failure }: Polled<unknown>): JSX.Element | null {
  const { isLive } = useContext(Connection);
  return isLive && failure?.kind === 'lost' ? (
    <p class="critical ink note">This cannot be read from the controller. {failure.message}</p>
  ) : null;
}

export function Card(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

/** A view's heading. `tab` is the title of the browser's tab. */
export function Heading({ tab, children }: { tab: string; children: ComponentChildren }): JSX.Element {
  const { isLive } = useContext(Connection);
  useEffect(() => {
    document.title = `${isLive ? '' : 'Not live · '}${tab} · apisix-ec2`;
  }, [tab, isLive]);
  return <h1 tabIndex={-1}>{children}</h1>;
}

interface ChoiceProps {
  readonly label: string;
  /** Each option's value and label. */
  readonly options: readonly (readonly [string, string])[];
  readonly value: string;
  onChoose(value: string): void;
}

export function Choice({ label, options, value, onChoose }: ChoiceProps): JSX.Element {
  return (
    <fieldset class="line tight" aria-label={label}>
      {options.map(([option, words]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChoose(option)}>
          {words}
        </button>
      ))}
    </fieldset>
  );
}

/** It is hidden from screen readers, since the same facts always stand in words beside it. */
export function HealthBar(props: { nodes: number; healthy: number; unhealthy: number }): JSX.Element {
  const { nodes, healthy, unhealthy } = props;
  const parts = Object.entries({ good: healthy, plain: nodes - healthy - unhealthy, critical: unhealthy });
  return (
    <span class="bar" aria-hidden="true">
      {parts.map(([tone, size]) => size > 0 && <span key={tone} class={tone} style={{ flexGrow: size }} />)}
    </span>
  );
}

export const TRAFFIC_HEADS = ['Requests', 'Errors', 'p99'];

export function Heads({ texts, numbers }: { texts: readonly string[]; numbers: readonly string[] }): JSX.Element {
  return (
    <thead>
      <tr>
        {[...texts, ...numbers].map((head) => (
          <th key={head} scope="col" class={numbers.includes(head) ? 'number' : ''}>
            {head}
          </th>
        ))}
      </tr>
    </thead>
  );
}

/** A phone shows no table head, so the cell carries its own label. */
export function NumberCell({ label, children }: { label: string; children: ComponentChildren }): JSX.Element {
  return (
    <td class="number" data-label={label}>
      {children}
    </td>
  );
}

export function TrafficCells({ traffic }: { traffic: TrafficFigures | undefined }): JSX.Element {
  return (
    <>
      <NumberCell label="Requests">{shown(traffic?.requests_per_second, rate)}</NumberCell>
      <NumberCell label="Errors">{shown(traffic?.error_ratio, percent)}</NumberCell>
      <NumberCell label="p99">{shown(traffic?.p99_ms, latency)}</NumberCell>
    </>
  );
}

export function Command({ command }: { command: string }): JSX.Element {
  const [copied, setCopied] = useState(false);
  const copy = (): Promise<void> => navigator.clipboard.writeText(command).then(() => setCopied(true));
  return (
    <div class="command">
      <code>
        <WithIds text={command} />
      </code>
      {/* Browsers give no clipboard to plain HTTP. There, one click selects the command. */}
      {isSecureContext && (
        <button type="button" aria-description={command} onClick={copy} onBlur={() => setCopied(false)}>
          {copied ? 'Copied' : 'Copy'}
        </button>
      )}
    </div>
  );
}

/** Gives the start of a list of any length, and the button that shows more. The address keeps the length in `field`. */
export function useFirst<Item>(
  items: readonly Item[],
  first: number,
  field: string,
): [readonly Item[], JSX.Element | false] {
  const limit = Math.max(first, Number(usePlace()[field]) || 0);
  const more = items.length > limit && (
    <button type="button" id={field} class="more" onClick={() => adjust({ [field]: String(limit * 3) })}>
      Show more ({whole(limit)} of {whole(items.length)} shown)
    </button>
  );
  return [items.slice(0, limit), more];
}
