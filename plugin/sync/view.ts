/** A view is all that other modules may know of an upstream. It is immutable, so each change makes a new one. */
import type { Claim } from '../declarations/catalog.js';
import type { Choice } from '../declarations/choice.js';
import type { Summary } from '../model/reasons.js';
import type { Change } from '../model/status.js';
import type { Document } from '../planning/document.js';
import type { Flags } from '../planning/model.js';
import type { Plan } from '../planning/plan.js';
import type { Deletion } from './deletion.js';

export interface View {
  readonly id: string;
  readonly name: string;
  /** This is empty if nothing declares the upstream. */
  readonly claims: readonly Claim[];
  readonly choice: Choice;
  /** `undefined` until the store has been read, and while a new upstream waits for its first answers from AWS. */
  readonly plan: Plan | undefined;
  /** Something has happened that `plan` does not take in yet. */
  readonly isDirty: boolean;
  readonly flags: Flags;
  /** For each instance in the plan, its reason and the wall-clock time since which that has been the same. */
  readonly since: ReadonlyMap<string, { readonly reason: string; readonly at: number }>;
  /**
   * Why each node joins or leaves. Later plans no longer know why a node was dropped, and the write may follow them.
   */
  readonly why: ReadonlyMap<string, string>;
  readonly deletion: Deletion | undefined;
  /** The document as we last read it. */
  readonly stored: Document | undefined;
  /** The newest document of ours. It is the stored one, unless that is a late write or comes from a backup. */
  readonly newest: Document | undefined;
  /** The document that an earlier process left. It comes from the first read, or from a gateway's newer copy. */
  readonly inherited: Document | undefined;
  /** Our documents that the gateway is using, may be using, or is about to use. */
  readonly routed: readonly Document[];
  /** Whether the store holds the upstream, with our labels. */
  readonly isOurs: boolean;
  /** Nothing suggests that the upstream has changed since the last read. */
  readonly isSure: boolean;
  /** The last read is still current, and it shows the desired document. */
  readonly isSettled: boolean;
  /** A read or a write is due or under way. */
  readonly isBusy: boolean;
  /** The plan's reason, unless a problem with the store matters more. */
  readonly summary: Summary;
  /** What keeps the store from holding the desired document. */
  readonly trouble: Summary | undefined;
  /** This time and the next are by the steady clock. */
  readonly readAt: number | undefined;
  readonly writtenAt: number | undefined;
  /** Confirmed writes, newest first. */
  readonly changes: readonly Change[];
}

export function summaryOf(
  { plan, trouble, deletion, flags, readAt }: Pick<View, 'plan' | 'trouble' | 'deletion' | 'flags' | 'readAt'>,
  hasRival: boolean,
): Summary {
  if (plan === undefined || trouble?.reason === 'InternalError') {
    const message =
      readAt === undefined ? 'the gateway has not been read yet' : 'waiting for the first answers about its instances';
    return trouble ?? { reason: 'Pending', message };
  }
  const { reason, message } = plan;
  if (reason === 'NotOwned' || reason === 'Frozen' || reason === 'Invalid') return { reason, message };
  if (trouble) return trouble;
  if (hasRival) {
    return { reason: 'Conflict', message: 'our writes do not stand: someone else changes it again and again' };
  }
  const fate = flags.adopted ? 'released' : 'deleted';
  switch (deletion?.kind) {
    case 'in-use':
      return { reason: 'InUse', message: `${message}, but ${deletion.place} uses it; its nodes are no longer updated` };
    case 'held':
      return { reason: 'RemovalHeld', message: `${message}, like many others at once; it is ${fate} on approval` };
    case 'waiting':
    case 'due':
      return { reason, message: `${message}; it is ${fate} after 60 s of complete scans` };
    default:
      return { reason, message };
  }
}
