/** What is in view stands in the address's fragment, such as `#upstream=orders&zone=us-east-1a`, so links can be shared. */
import { useEffect, useState } from 'preact/hooks';

export type Place = { readonly [Field in 'upstream' | 'q' | 'zone' | 'source' | 'range']?: string | undefined };

export function linkTo(place: Place): string {
  return `#${new URLSearchParams(Object.entries(place).flatMap(([field, value]) => (value ? [[field, value]] : [])))}`;
}

function here(): Place {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function usePlace(): Place {
  const [place, setPlace] = useState(here);
  useEffect(() => {
    const follow = (): void => setPlace(here());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return place;
}

/** Changes a filter, and adds no step to the browser's Back button. */
export function adjust(change: Place): void {
  history.replaceState(null, '', linkTo({ ...here(), ...change }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}
