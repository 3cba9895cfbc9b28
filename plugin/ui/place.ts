/**
 * The view and its filters are kept in the address's fragment, such as `#upstream=orders&zone=us-east-1a`. They
 * therefore survive a reload and the Back button, and a link to them can be shared.
 */
import { useEffect, useState } from 'preact/hooks';

export type Place = Readonly<Record<string, string | undefined>>;

/** A query string of the fields that have a value. */
export function queryOf(fields: Place): string {
  return String(new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : []))));
}

export function linkTo(place: Place): string {
  return `#${queryOf(place)}`;
}

function here(): Place {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function usePlace(): Place {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return here();
}

/** Changes some fields. It adds a step to the Back button only with `pushState`. */
export function adjust(change: Place, how: 'replaceState' | 'pushState' = 'replaceState'): void {
  history[how](history.state, '', linkTo({ ...here(), ...change }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}
