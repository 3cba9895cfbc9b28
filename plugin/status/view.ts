import type { HttpBindings } from '@hono/node-server';
import type { Operations } from '../model/operations.js';
import type { Feed } from './feed.js';

/** `path` is as it was sent: a parsed URL would have resolved away the valid names "." and "..". */
export type Env = { readonly Bindings: HttpBindings & { readonly path: string } };

/** What this replica is right now. It is asked anew for each request, since leadership moves. */
export type View = () =>
  | { readonly role: 'leader'; readonly operations: Operations; readonly feed: Feed }
  | { readonly role: 'standby'; readonly ready: boolean; readonly leaderUrl: string | undefined };
