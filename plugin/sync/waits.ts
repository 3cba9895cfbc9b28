/**
 * An instance's waits for our lifecycle hooks. They are part of its record, and these functions are pure, like `step`.
 */
import { type Action, type HookResult, scopeKey } from '../model/cloud.js';
import { GROUP_LAG_MS, HEARTBEAT_MS, LEAVING_MS, REFUSED_MS } from '../model/delays.js';
import type { DrainHookSettings, LaunchHookSettings } from '../model/settings.js';

export type Hook = DrainHookSettings | LaunchHookSettings;
export type Call = 'heartbeat' | HookResult;
/** `left`: we stop sending heartbeats, and the hook's own timeout decides. `gone`: the hook is not waiting. */
export type Outcome = HookResult | 'left' | 'gone';

/** A sign that a hook of ours may be holding the instance. Only a call to AWS can tell for certain. */
export interface Sighting {
  readonly hook: Hook;
  readonly group: string;
  readonly action: Action;
  /** There is a token only if an event named this hook. */
  readonly token?: string;
}

export interface Wait extends Sighting {
  readonly since: number;
  /** When AWS last showed the instance waiting. */
  readonly seenAt: number;
  /** AWS has accepted a call for this wait. */
  readonly accepted?: boolean;
  /** Since when AWS has answered every call with "no active action". */
  readonly refusedAt?: number;
  /** For a launch hook: how the probes say that it should end, and why. */
  readonly verdict?: HookResult;
  readonly message?: string;
  /** This is set once the wait is over. */
  readonly outcome?: Outcome;
  /** What to send to AWS. After the wait is over, a heartbeat asks whether the hook has begun to wait again. */
  readonly call?: Call;
}

export function keyOf(hook: Hook): string {
  return `${scopeKey(hook)}/${hook.name}`;
}

export function isOpen({ outcome }: Wait): boolean {
  return outcome === undefined;
}

/** Whether these are two versions of one wait that is still open. */
export function isSame(a: Wait, b: Wait): boolean {
  return isOpen(a) && isOpen(b) && a.since === b.since && keyOf(a.hook) === keyOf(b.hook);
}

export function isDrain<Of extends Sighting>(wait: Of): wait is Of & { readonly hook: DrainHookSettings } {
  return 'drainMs' in wait.hook;
}

export function begin(sighting: Sighting, now: number): Wait {
  const { hook, group, action, token } = sighting;
  return { hook, group, action, token, since: now, seenAt: now };
}

export function end(wait: Wait, outcome: Outcome, now: number): Wait {
  return { ...wait, outcome, seenAt: now, call: undefined };
}

/** `readAt` is when the read began, if the sighting is from a read and not from an event. */
export function sight(known: Wait | undefined, sighting: Sighting, now: number, readAt?: number): Wait {
  const { action, token } = sighting;
  if (known === undefined || known.outcome === 'gone') return begin(sighting, now);
  if (token && known.token) return token === known.token ? known : begin(sighting, now);
  if (isOpen(known)) {
    // An instance waits for the same launch hook on its way into a warm pool and on its way out.
    const isNext = action === 'launch' && known.action === 'warm-pool';
    // An event of this very hook outweighs the refusals before it.
    const named = token === undefined ? {} : { token, refusedAt: undefined };
    return isNext ? begin(sighting, now) : { ...known, action, seenAt: readAt ?? now, ...named };
  }
  // Nothing follows a termination, so one that is seen after any other action is certainly new.
  if (action === 'terminate' && known.action !== action) return begin(sighting, now);
  // Someone else's hook may be keeping the instance waiting, or it may have come back and left again unseen.
  const isFinal = known.outcome === 'left' || action === 'terminate';
  const mayLag = action === known.action && (readAt ?? Infinity) < known.seenAt + GROUP_LAG_MS;
  return mayLag ? known : { ...known, seenAt: now, ...(!isFinal && { action, token, call: 'heartbeat' }) };
}

/** A read that began at `readAt` shows that the instance waits for no hook. */
export function moveOn(wait: Wait, readAt: number, now: number): Wait {
  const isNewEnough = wait.accepted || readAt >= wait.since + GROUP_LAG_MS;
  const isOver = wait.outcome === 'left' || (isOpen(wait) && wait.refusedAt !== undefined);
  return isOver && isNewEnough ? end(wait, 'gone', now) : wait;
}

export function answer(wait: Wait, call: Call, accepted: boolean, now: number): Wait {
  if (!isOpen(wait)) {
    return accepted && wait.call ? { ...begin(wait, now), accepted } : { ...wait, call: undefined };
  }
  if (accepted) {
    return call === 'heartbeat' ? { ...wait, accepted, refusedAt: undefined, seenAt: now } : end(wait, call, now);
  }
  // AWS sometimes refuses a call for a hook that does wait, so we try again while the group shows it waiting.
  const isUnseen = now > wait.seenAt + GROUP_LAG_MS + HEARTBEAT_MS;
  return isUnseen ? end(wait, 'gone', now) : { ...wait, refusedAt: wait.refusedAt ?? now };
}

/** What a drain needs of the instance's record. */
interface Removal {
  readonly removedAt?: number;
  readonly drainTimes?: readonly (number | undefined)[];
}

export function deadlinesOf(
  wait: Wait & { readonly hook: DrainHookSettings },
  { removedAt = Infinity, drainTimes = [] }: Removal,
): Record<'servesUntil' | 'drainedAt' | 'givesUpAt', number> {
  const { since, hook, refusedAt = Infinity } = wait;
  const drainMs = drainTimes.length > 0 ? Math.max(...drainTimes.map((ms) => ms ?? hook.drainMs)) : hook.drainMs;
  return {
    servesUntil: Math.min(since + hook.maxWaitMs, refusedAt + REFUSED_MS),
    drainedAt: removedAt + drainMs,
    givesUpAt: since + hook.maxWaitMs + drainMs + LEAVING_MS,
  };
}

/** Decides what to send for a wait, and gives up a drain that has been open for too long. */
export function settle(wait: Wait, removal: Removal, now: number): Wait {
  if (!isOpen(wait)) return wait;
  const { drainedAt = Infinity, givesUpAt = Infinity } = isDrain(wait) ? deadlinesOf(wait, removal) : {};
  if (now >= givesUpAt) return end(wait, wait.refusedAt === undefined ? 'left' : 'gone', now);
  // A hook that AWS has only ever refused is completed only after a heartbeat has shown that it waits.
  const mayComplete = wait.accepted || wait.refusedAt === undefined;
  const result = now >= drainedAt ? 'CONTINUE' : wait.verdict;
  return { ...wait, call: (mayComplete && result) || 'heartbeat' };
}
