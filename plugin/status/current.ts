/** Keeps the Admin API from showing the state of an earlier declaration as if it were that of the present one. */
import { worstFirst } from '../model/conditions.js';
import { CommandError, type Operations } from '../model/operations.js';
import type { Summary } from '../model/reasons.js';
import { type Condition, timestampOf } from '../model/status.js';

/** The gateway's Lua sends etcd's revision in it. It is a header, so that an older controller ignores it. */
export const REVISION_HEADER = 'x-ec2-revision';

type Mark = <Status extends Summary & { readonly conditions?: readonly Condition[] }>(status: Status) => Status;

/** Answers once the controller has caught up with `revision`. If that takes too long, `mark` makes a status say so. */
export async function asOf<Reply>(
  { operations, revision }: { readonly operations: Operations; readonly revision: string | undefined },
  answer: (mark: Mark) => Reply | Promise<Reply>,
): Promise<Reply> {
  const lag = revision === undefined ? undefined : await operations.catchUp(revision);
  if (lag === undefined) return answer((status) => status);
  try {
    return await answer((status) => ({
      ...status,
      ...('serving' in status && { serving: false, synced: false }),
      ...(status.conditions && { conditions: withPending(status.conditions, lag) }),
      reason: 'Pending',
      message: `${lag}; as last read, it is ${status.reason}: ${status.message}`,
    }));
  } catch (error) {
    // The name may be among the declarations that have not been read.
    throw error instanceof CommandError && error.kind === 'not-found' ? new CommandError('not-ready', lag) : error;
  }
}

function withPending(conditions: readonly Condition[], message: string): Condition[] {
  const since = conditions.find(({ reason }) => reason === 'Pending')?.since ?? timestampOf(Date.now());
  const pending: Condition = { reason: 'Pending', severity: 'info', message, since, subject: null };
  return [...conditions.filter(({ reason }) => reason !== 'Pending'), pending].sort(worstFirst);
}
