/** Chooses which of the history's events are worth a line. */
import type { HistoryEvent } from '../../model/history.js';

/** Conditions are recorded by a timer, so one comes a little after the other events about the same fact. */
const SAME_MOMENT_MS = 5000;

/** Leaves out a new reason or suspect where a condition of the same moment says the same. Old histories have none. */
export function withoutRepeats(events: readonly HistoryEvent[]): HistoryEvent[] {
  const conditions = events.filter(({ kind }) => kind === 'condition');
  return events.filter((event) => !conditions.some((condition) => repeats(event, condition)));
}

function repeats({ kind, name, at, reason, suspect, ended }: HistoryEvent, condition: HistoryEvent): boolean {
  const isSameFact = suspect
    ? condition.reason === 'Degraded' && condition.message.startsWith(`${suspect.kind} ${suspect.id} `)
    : kind === 'reason' && reason === condition.reason;
  const isSameMoment = Math.abs(Date.parse(at) - Date.parse(condition.at)) <= SAME_MOMENT_MS;
  return isSameFact && isSameMoment && name === condition.name && !ended === !condition.ended;
}
