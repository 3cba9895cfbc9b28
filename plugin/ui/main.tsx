/** The page's frame: the key, the link to the controller, and which view is shown. It only reads. */
import { type JSX, render } from 'preact';
import { useEffect, useErrorBoundary, useState } from 'preact/hooks';
import { span } from './facts/words.js';
import { keepFocus } from './focus.js';
import { linkTo, usePlace } from './place.js';
import { ApiKey, isLive, type Polled, usePoll } from './poll.js';
import { AllUpstreams, type ViewProps } from './views/all-upstreams.js';
import { ConditionLines, isProblem } from './views/conditions.js';
import { HistoryView } from './views/history.js';
import { OneInstance } from './views/instance.js';
import { Connection, Notice } from './views/parts.js';
import { SearchField, SearchResults } from './views/search.js';
import { SignIn } from './views/sign-in.js';
import { OneUpstream } from './views/upstream.js';

const KEY_ITEM = 'apisix-ec2-key';

/** A browser that blocks cookies throws as soon as `sessionStorage` is read. The key then lasts until a reload. */
function tabStorage(): Storage | undefined {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}

function App(): JSX.Element {
  const [key, setKey] = useState(() => tabStorage()?.getItem(KEY_ITEM) ?? null);
  const [refused, setRefused] = useState(false);
  // Without this, a bug would leave the last picture standing as if it were live.
  const [bug] = useErrorBoundary();

  function changeKey(next: string | null, wasRefused = false): void {
    if (next === null) tabStorage()?.removeItem(KEY_ITEM);
    else tabStorage()?.setItem(KEY_ITEM, next);
    document.title = 'apisix-ec2';
    setKey(next);
    setRefused(wasRefused);
  }

  if (bug) {
    return (
      <main>
        <Notice tone="critical" title="This page has failed">
          Reload it, or run <code>apisix-ec2 status</code>. {String(bug)}
        </Notice>
      </main>
    );
  }
  if (key === null) return <SignIn refused={refused} onKey={changeKey} />;
  return (
    <ApiKey.Provider value={key}>
      <Session onEnd={(wasRefused) => changeKey(null, wasRefused)} />
    </ApiKey.Provider>
  );
}

function Session({ onEnd }: { onEnd(refused: boolean): void }): JSX.Element {
  const polled = usePoll<ViewProps>('overview');
  const { reading, failure } = polled;
  const live = isLive(polled);
  useTick();
  useEffect(() => {
    if (failure?.kind === 'key') onEnd(true);
  }, [failure]);

  // Once the controller is lost, the picture stays as it was, ages included.
  const now = reading ? (live ? Date.now() : reading.at) + reading.skewMs : 0;
  return (
    <Connection.Provider value={{ now, isLive: live }}>
      <header class="top">
        <a class="brand" href="./#">
          <img src="icon.svg" alt="" width="24" height="24" /> apisix-ec2
        </a>
        <nav class="line">
          <a href={linkTo({ view: 'upstreams' })}>Upstreams</a>
          <a href={linkTo({ view: 'history' })}>History</a>
        </nav>
        <span class={`link ${live ? 'info' : failure ? 'critical' : 'plain'}`}>
          {live ? 'Live' : failure ? 'Not live' : 'Connecting'}
          {live && reading && reading.waitMs > 3000 && `, every ${span(reading.waitMs)}`}
        </span>
        <SearchField />
      </header>
      <main>
        <LinkNotice {...polled} />
        <div class={live ? 'view' : 'view stale'}>{reading && <View {...reading.data} />}</div>
      </main>
      <footer class="line">
        This page only reads. Times are in your time zone, {Intl.DateTimeFormat().resolvedOptions().timeZone}.
        <a href="licenses.txt">Licences</a>
        <button type="button" class="end" onClick={() => onEnd(false)}>
          Forget key
        </button>
      </footer>
    </Connection.Provider>
  );
}

function View(props: ViewProps): JSX.Element {
  const { q, upstream, instance, view, name } = usePlace();
  const text = q?.trim();
  const chosen =
    (text && <SearchResults text={text} {...props} />) ||
    (instance && <OneInstance key={instance} id={instance} {...props} />) ||
    (upstream && <OneUpstream key={upstream} name={upstream} {...props} />) ||
    (view === 'history' && <HistoryView key={name} />);
  if (!chosen) return <AllUpstreams {...props} />;
  // A trouble of the controller's concerns every upstream, so every view shows it.
  const problems = props.controller.conditions.filter(isProblem);
  return (
    <>
      {problems[0] && (
        <section class={`notice ${problems[0].severity}`} aria-label="The controller's conditions">
          <a href={linkTo({ view: 'upstreams' })}>The controller needs attention</a>
          <ConditionLines conditions={problems} />
        </section>
      )}
      {chosen}
    </>
  );
}

function LinkNotice({ reading, failure }: Polled<unknown>): JSX.Element | null {
  if (failure === undefined || failure.kind === 'key') return null;
  const age = reading && (
    <span aria-live="off"> What you see is {span(Date.now() - reading.at)} old, and may no longer be true.</span>
  );
  if (failure.kind !== 'standby') {
    return (
      <Notice tone="critical" title={reading ? 'Lost the controller' : 'No answer from the controller'}>
        {failure.message} Gateways keep serving the nodes that they have.{age} Trying again.
      </Notice>
    );
  }
  const { leaderUrl } = failure;
  return (
    <Notice tone="warning" title="This replica is a standby">
      {leaderUrl ? (
        <a href={`${leaderUrl.replace(/\/$/, '')}/ui/${location.hash}`}>Open the leader's page, at {leaderUrl}.</a>
      ) : (
        'It knows of no leader.'
      )}
      {age}
    </Notice>
  );
}

/** Draws again each second, and on coming back into view, so that ages move and old data turns grey. */
function useTick(): void {
  const [, setTick] = useState(0);
  useEffect(() => {
    const tick = (): void => setTick(Date.now());
    const timer = setInterval(tick, 1000);
    document.addEventListener('visibilitychange', tick);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', tick);
    };
  }, []);
}

keepFocus();
render(<App />, document.getElementById('app') ?? document.body);
