/** The small pieces that several views use. */
import { type ComponentChildren, createContext, type JSX } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Tone } from '../facts/condition.js';
import { span } from '../facts/words.js';
import { adjust } from '../place.js';

/** The controller's time. */
export const Now = createContext(0);

export function Ago({ at, suffix = ' ago' }: { at: string | null | undefined; suffix?: string }): JSX.Element {
  const now = useContext(Now);
  if (!at) return <>never</>;
  return (
    <time dateTime={at} title={at}>
      {span(now - Date.parse(at))}
      {suffix}
    </time>
  );
}

export function Badge({ tone, label }: { tone: Tone; label: string }): JSX.Element {
  return <span class={`badge ${tone}`}>{label}</span>;
}

export function Notice(props: { tone: Tone; title: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class={`notice ${props.tone}`} role="alert">
      <strong>{props.title}</strong>
      <div>{props.children}</div>
    </div>
  );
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

/** A view's heading. It takes the focus when the view opens, so that the keyboard goes on from there. */
export function Heading({ tab, children }: { tab: string; children: ComponentChildren }): JSX.Element {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    heading.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, []);
  useEffect(() => {
    document.title = `${tab} · apisix-ec2`;
  }, [tab]);
  return (
    <h1 ref={heading} tabIndex={-1}>
      {children}
    </h1>
  );
}

/** The same facts always stand in words beside it. */
export function HealthBar(props: { nodes: number; healthy: number; unhealthy: number }): JSX.Element {
  const { nodes, healthy, unhealthy } = props;
  const parts = Object.entries({ good: healthy, plain: nodes - healthy - unhealthy, bad: unhealthy });
  return (
    <span class="bar" aria-hidden="true">
      {parts.map(([tone, size]) => size > 0 && <span key={tone} class={tone} style={{ flexGrow: size }} />)}
    </span>
  );
}

/** The key `/` leads here, and Escape clears it. */
export function Search({ label, value }: { label: string; value: string }): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    function jump(event: KeyboardEvent): void {
      if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target === field.current) return;
      event.preventDefault();
      field.current?.focus();
    }
    addEventListener('keydown', jump);
    return () => removeEventListener('keydown', jump);
  }, []);
  return (
    <input
      ref={field}
      type="search"
      aria-label={label}
      aria-keyshortcuts="/"
      placeholder={`${label}  ( / )`}
      value={value}
      onInput={(event) => adjust({ q: event.currentTarget.value })}
      onKeyDown={(event) => event.key === 'Escape' && adjust({ q: '' })}
    />
  );
}

/** The first of a list of any length, and the button that shows more. */
export function useFirst<Item>(items: readonly Item[], first: number): [readonly Item[], JSX.Element | false] {
  const [limit, setLimit] = useState(first);
  const more = items.length > limit && (
    <button type="button" class="more" onClick={() => setLimit(limit * 3)}>
      Show more ({limit.toLocaleString('en')} of {items.length.toLocaleString('en')} shown)
    </button>
  );
  return [items.slice(0, limit), more];
}

export function Lines({ lines }: { lines: readonly string[] }): JSX.Element {
  const [shown, more] = useFirst(lines, 5);
  return (
    <>
      {shown.map((line, index) => (
        <p key={index}>{line}</p>
      ))}
      {more}
    </>
  );
}
