/** Finds the conditions of the controller itself, apart from those of the gateways. */
import { groupBy } from '../../lib/collections.js';
import { count } from '../../lib/words.js';
import type { Finding } from '../../model/conditions.js';
import type { MetricEvent } from '../../model/events.js';
import type { ControllerStatus } from '../../model/status.js';
import { findingsOf, some } from './words.js';

/** A drain that has waited this long for a successor is reported. */
const DRAIN_WAITING_MS = 600_000;
/** A bug or an abandoned hook is over at once. It stays a condition for this long, so that someone sees it. */
const RECENT_MS = 15 * 60_000;

/** What only the process around the controller knows. */
export interface Host {
  /** Why the controller's file, as it is now, is not in effect. */
  refusals(): readonly string[];
  /** `error` is also set when the history is stored again, but has lost something. */
  readonly history: { readonly error: string | undefined; readonly isFailing: boolean };
}

export function hostFindings({ refusals, history: { error, isFailing } }: Host): Finding[] {
  const severity = isFailing ? undefined : 'info';
  return [
    ...findingsOf('ConfigRefused', refusals()),
    ...findingsOf('HistoryFailing', [error]).map((finding): Finding => ({ ...finding, severity })),
  ];
}

export function statusFindings(status: Omit<ControllerStatus, 'conditions'>, wall: number): Finding[] {
  const { gateway_error, queue, drains, launches, evacuations } = status;
  const failing = [...drains, ...launches].filter(({ error }) => error !== null);
  const waiting = drains.filter(
    ({ phase, since }) => phase === 'waiting' && wall - Date.parse(since) >= DRAIN_WAITING_MS,
  );
  return [
    ...findingsOf('GatewayUnreadable', [gateway_error]),
    ...findingsOf('QueueFailing', [queue?.error]),
    ...[...groupBy(failing, ({ hook }) => hook)].map(([hook, waits]): Finding => {
      const instances = some(waits.map(({ instance_id }) => instance_id));
      const message = `calls for the hook ${hook} fail for ${instances}: ${waits[0]?.error}`;
      return { reason: 'HookFailing', subject: hook, message };
    }),
    ...[...groupBy(waiting, ({ group }) => group)].map(([group, waits]): Finding => {
      const message = `${count(waits.length, 'drain')} in ${group} cannot find a successor: ${some(waits.map(({ instance_id }) => instance_id))}`;
      const since = Math.min(...waits.map((wait) => Date.parse(wait.since)));
      return { reason: 'DrainWaiting', subject: group, message, since };
    }),
    ...evacuations.map(({ zone, since, until }): Finding => {
      const message = `${zone} is evacuated until ${until ?? 'that is cancelled'}`;
      return { reason: 'ZoneEvacuated', subject: zone, message, since: Date.parse(since) };
    }),
  ];
}

/** Remembers the events that are worth a condition for a while after they have happened. */
export class RecentEvents {
  /** By message. */
  readonly #latest = new Map<string, Finding & { readonly since: number }>();

  take(event: MetricEvent, wall: number): void {
    const found = findingOf(event);
    if (found) this.#latest.set(found.message, { ...found, since: wall });
  }

  findings(wall: number): Finding[] {
    return [...this.#latest.values()].filter(({ since }) => wall < since + RECENT_MS);
  }
}

function findingOf(event: MetricEvent): Finding | undefined {
  if (event.kind === 'bug')
    return { reason: 'RecentBug', message: 'the controller met a bug, whose stack is in the log' };
  if (event.kind === 'launch' && (event.result === 'abandoned' || event.result === 'left')) {
    return { reason: 'HookAbandoned', message: 'a launch hook ended before its instance could serve' };
  }
  const isAbandoned = event.kind === 'drain' && event.result === 'abandoned';
  return isAbandoned ? { reason: 'HookAbandoned', message: 'a drain could not be finished' } : undefined;
}
