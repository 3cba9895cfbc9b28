/** Helpers for the messages of findings. */
import type { ConditionReason, Finding } from '../../model/conditions.js';

/** More names than this would fill a message. */
const MAX_NAMED = 3;

/** Such as "i-01, i-02, i-03 and 4 more". */
export function some(names: readonly string[]): string {
  const named = names.slice(0, MAX_NAMED).join(', ');
  return names.length > MAX_NAMED ? `${named} and ${names.length - MAX_NAMED} more` : named;
}

/** One finding for each message that is set. */
export function findingsOf(reason: ConditionReason, messages: readonly (string | null | undefined)[]): Finding[] {
  return messages.flatMap((message) => (message ? { reason, message } : []));
}
