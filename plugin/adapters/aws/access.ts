/**
 * Tries each IAM action that we use on an instance, a message or a metric that cannot exist, so that nothing changes.
 */
import { CloudError, type Failure, failureOf } from '../../model/cloud.js';
import { completeAction, describeGroupInstances, describeGroups, recordHeartbeat } from './auto-scaling.js';
import { putInvalidMetric } from './cloudwatch.js';
import type { Connection, Request } from './connection.js';
import { describeInstances } from './ec2.js';
import { AwsError, RouteError } from './errors.js';
import { deleteMessages, receiveMessages } from './sqs.js';

/** A feature whose IAM actions are to be tried. */
export type Need =
  | { readonly kind: 'instances' }
  | { readonly kind: 'members' }
  | { readonly kind: 'metrics' }
  /** `group` is one that the hook is on, if any is known. */
  | { readonly kind: 'hook'; readonly hook: string; readonly group: string | undefined }
  | { readonly kind: 'queue'; readonly url: string };

export type Access =
  | { readonly action: string; readonly verdict: 'allowed' }
  | ({ readonly action: string; readonly verdict: 'denied' | 'unknown' } & Failure);

const NO_INSTANCE = 'i-00000000000000000';

function requestsFor(need: Need): Request<unknown>[] {
  switch (need.kind) {
    case 'instances':
      return [describeInstances([{ name: 'instance-id', values: [NO_INSTANCE] }])];
    case 'members':
      return [describeGroups(), describeGroupInstances(undefined, [NO_INSTANCE])];
    case 'metrics':
      return [putInvalidMetric()];
    case 'hook': {
      const action = { group: need.group ?? 'apisix-ec2-doctor', hook: need.hook, instanceId: NO_INSTANCE };
      return [recordHeartbeat(action), completeAction(action, 'CONTINUE')];
    }
    case 'queue':
      return [receiveMessages(need.url, 'peek'), deleteMessages(need.url, ['apisix-ec2-doctor'])];
  }
}

/** Gives a verdict for each action. It throws only a `RouteError`, since that is no verdict on any action. */
export function checkAccess(connection: Connection, need: Need): Promise<Access[]> {
  const tryOne = async (request: Request<unknown>): Promise<Access> => {
    const { action } = request;
    try {
      await connection.call(request);
      return { action, verdict: 'allowed' };
    } catch (error) {
      if (error instanceof RouteError) throw error;
      const isInvalid =
        (need.kind === 'hook' || need.kind === 'metrics') && error instanceof CloudError && error.invalid;
      const gotPastIam = isInvalid || (error instanceof AwsError && error.code === 'ReceiptHandleIsInvalid');
      if (gotPastIam) return { action, verdict: 'allowed' };
      const failure = failureOf(error);
      if (failure.reason !== 'AuthorizationError') return { action, verdict: 'unknown', ...failure };
      if (need.kind !== 'hook' || need.group !== undefined) return { action, verdict: 'denied', ...failure };
      const message = `${action} is not allowed on every group, and hook ${need.hook} names none to try it on`;
      return { action, verdict: 'unknown', reason: failure.reason, message };
    }
  };
  return Promise.all(requestsFor(need).map(tryOne));
}
