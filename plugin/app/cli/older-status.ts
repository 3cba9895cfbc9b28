/**
 * A controller that has not been upgraded yet sends no conditions. Its other fields stand in for them here, so that
 * `status --check` does not take it for healthy.
 */
import type { ConditionReason } from '../../model/conditions.js';
import type { Condition, UpstreamStatus } from '../../model/status.js';
import type { StatusReply } from '../../status/wire.js';

function warnings(reason: ConditionReason, messages: readonly (string | false | null | undefined)[]): Condition[] {
  const since = new Date().toISOString();
  return messages.flatMap((message) => (message ? { reason, severity: 'warning', message, since, subject: null } : []));
}

export function upstreamOf(upstream: UpstreamStatus): UpstreamStatus {
  const { reason, message, synced, fresh } = upstream;
  const conditions =
    reason === 'Discovered'
      ? warnings('Syncing', [!(synced && fresh) && 'it is not both fresh and synced'])
      : warnings(reason, [message]);
  return { ...upstream, conditions };
}

export function controllerOf(status: StatusReply): StatusReply {
  const hookErrors = [...status.drains, ...status.launches].map(({ error }) => error);
  const conditions = [
    ...warnings('GatewayUnreadable', [status.gateway_error]),
    ...warnings('Scanning', [status.scanned_at === null && 'the declarations have not been read yet']),
    ...warnings('QueueFailing', [status.queue?.error]),
    ...warnings('HookFailing', hookErrors),
    ...warnings('UnusableResource', status.problems),
  ];
  return { ...status, conditions };
}
