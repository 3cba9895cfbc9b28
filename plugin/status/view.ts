import type { Operations } from '../model/operations.js';

/** What this replica is right now. It is asked anew for each request, since leadership moves. */
export type View = () =>
  | { readonly role: 'leader'; readonly operations: Operations }
  | { readonly role: 'standby'; readonly ready: boolean; readonly leaderUrl: string | undefined };
