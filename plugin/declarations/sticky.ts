/** Encodes `sticky` in the form that the gateway reads from each node's metadata. */
import { durationMs } from '../lib/duration.js';
import { hashOf } from './hash.js';
import type { DeclarationInput } from './schema.js';

/** It is a query string because it is repeated on every node, and the gateway keeps equal strings only once. */
export function stickyOf({ name, sticky }: DeclarationInput): string | undefined {
  if (!sticky) return undefined;
  // This tells one upstream's sessions from another's, without showing its name to users.
  const scope = hashOf(['sticky', name]).slice(0, 8);
  const { cookie = `ec2-${scope}`, duration = '24h', same_site: sameSite, follow } = sticky === true ? {} : sticky;
  const settings = new URLSearchParams({ scope, cookie });
  if (follow === undefined) settings.set('seconds', String(Math.ceil(durationMs(duration) / 1000)));
  else settings.set('follow', follow);
  if (sameSite) settings.set('same_site', sameSite);
  return String(settings);
}
