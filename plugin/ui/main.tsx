/** The page's frame: the key, the link to the controller, and which view is shown. It only reads. */
import { type JSX, render } from 'preact';
import { useEffect, useErrorBoundary, useState } from 'preact/hooks';
import type { ControllerStatus, Overview } from '../model/status.js';
import { span } from './facts/words.js';
import { usePlace } from './place.js';
import { isLive, type Polled, usePoll } from './poll.js';
import { AllUpstreams } from './views/all-upstreams.js';
import { Notice, Now } from './views/parts.js';
import { SignIn } from './views/sign-in.js';
import { OneUpstream } from './views/upstream.js';

const KEY_ITEM = 'apisix-ec2-key';

/** A browser that blocks cookies throws at the mere name. The key then lasts until a reload. */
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
        <Notice tone="bad" title="This page has failed">
          Reload it, or run <code>apisix-ec2 status</code>. {String(bug)}
        </Notice>
      </main>
    );
  }
  if (key === null) return <SignIn refused={refused} onKey={changeKey} />;
  return <Session apiKey={key} onEnd={(wasRefused) => changeKey(null, wasRefused)} />;
}

function Session({ apiKey, onEnd }: { apiKey: string; onEnd(refused: boolean): void }): JSX.Element {
  const place = usePlace();
  const polled = usePoll<{ controller: ControllerStatus; upstreams: readonly Overview[] }>('overview', apiKey);
  const { reading, failure } = polled;
  const live = isLive(polled);
  useTick();
  useEffect(() => {
    if (failure?.kind === 'key') onEnd(true);
  }, [failure]);

  // Once the controller is lost, the picture stays as it was, ages included.
  const now = reading ? (live ? Date.now() : reading.at) + reading.skewMs : 0;
  const shown = reading && { ...reading.data, place, live };
  return (
    <Now.Provider value={now}>
      <header class="top">
        <a class="brand" href="./#">
          <img src="icon.svg" alt="" width="24" height="24" /> apisix-ec2
        </a>
        {reading && <span class="muted owner">owner {reading.data.controller.owner}</span>}
        <span class={`link ${live ? 'busy' : failure ? 'bad' : 'plain'}`}>
          {live ? 'Live' : failure ? 'Not live' : 'Connecting'}
          {live && reading && reading.waitMs > 3000 && `, every ${span(reading.waitMs)}`}
        </span>
        <button type="button" onClick={() => onEnd(false)}>
          Forget key
        </button>
      </header>
      <main>
        <LinkNotice {...polled} />
        <div class={live ? 'view' : 'view stale'}>
          {shown &&
            (place.upstream ? (
              <OneUpstream key={place.upstream} name={place.upstream} apiKey={apiKey} {...shown} />
            ) : (
              <AllUpstreams {...shown} />
            ))}
        </div>
      </main>
      <footer>
        This page only reads. <a href="licenses.txt">Licences</a>
      </footer>
    </Now.Provider>
  );
}

function LinkNotice({ reading, failure }: Polled<unknown>): JSX.Element | null {
  if (failure === undefined || failure.kind === 'key') return null;
  const age = reading && (
    <span aria-live="off"> What you see is {span(Date.now() - reading.at)} old, and may no longer be true.</span>
  );
  if (failure.kind === 'lost') {
    return (
      <Notice tone="bad" title={reading ? 'Lost the controller' : 'No answer from the controller'}>
        {failure.message} Gateways keep serving the nodes that they have.{age} Trying again.
      </Notice>
    );
  }
  const { leaderUrl } = failure;
  return (
    <Notice tone="warn" title="This replica is a standby">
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

render(<App />, document.getElementById('app') ?? document.body);
