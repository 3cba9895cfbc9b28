/** The requests that we make of Auto Scaling: who is in which group, and the two answers to a lifecycle hook. */
import type { HookAction, Member } from '../../model/cloud.js';
import type { Request } from './connection.js';
import { AwsError, BadReply } from './errors.js';
import type { Page } from './pages.js';
import { sdk } from './sdk.js';
import { type Element, keep, readXml, type Shape } from './xml.js';

export const MAX_INSTANCE_IDS = 50;

const MEMBER = [keep('InstanceId'), keep('LifecycleState'), keep('AutoScalingGroupName')];
const GROUP = [keep('AutoScalingGroupName'), keep('Instances', [keep('member', MEMBER)])];

function memberOf(element: Element, group = element.value('AutoScalingGroupName')): Member {
  const instanceId = element.value('InstanceId');
  const lifecycle = element.value('LifecycleState');
  if (!instanceId || !lifecycle || !group) throw new BadReply('has a member without an id, a state or a group');
  return { instanceId, group, lifecycle };
}

/** The reply to DescribeLIST holds a list named LIST. */
async function readMembers(
  body: AsyncIterable<Buffer>,
  list: string,
  entry: readonly Shape[],
  membersOf: (entry: Element) => Member[],
): Promise<Page<Member>> {
  const items = new Map<string, Member>();
  const take = (element: Element): void => {
    for (const member of membersOf(element)) items.set(member.instanceId, member);
  };
  const shape = keep(`Describe${list}Result`, [keep(list, [keep('member', entry, take)]), keep('NextToken')]);
  const result = (await readXml(body, keep(`Describe${list}Response`, [shape]))).child(shape.name);
  if (result?.child(list) === undefined) throw new BadReply(`has no list of ${list}`);
  return { items, nextToken: result.value('NextToken') };
}

/** AWS leaves the instances of a warm pool out of this one. */
export function describeGroups(token: string | undefined): Request<Page<Member>> {
  const { AutoScalingClient, DescribeAutoScalingGroupsCommand } = sdk.autoScaling();
  const command = new DescribeAutoScalingGroupsCommand({ MaxRecords: 100, NextToken: token });
  return {
    action: 'autoscaling:DescribeAutoScalingGroups',
    send: (config, options) => new AutoScalingClient(config).send(command, options),
    read: (body) =>
      readMembers(body, 'AutoScalingGroups', GROUP, (group) =>
        group.items('Instances').map((member) => memberOf(member, group.value('AutoScalingGroupName'))),
      ),
  };
}

export function describeGroupInstances(ids: readonly string[], token: string | undefined): Request<Page<Member>> {
  const { AutoScalingClient, DescribeAutoScalingInstancesCommand } = sdk.autoScaling();
  const command = new DescribeAutoScalingInstancesCommand({ InstanceIds: [...ids], NextToken: token });
  return {
    action: 'autoscaling:DescribeAutoScalingInstances',
    send: (config, options) => new AutoScalingClient(config).send(command, options),
    read: (body) => readMembers(body, 'AutoScalingInstances', MEMBER, (member) => [memberOf(member)]),
  };
}

function hookInput({ group, hook, instanceId }: HookAction) {
  return { AutoScalingGroupName: group, LifecycleHookName: hook, InstanceId: instanceId };
}

function readReceipt(body: AsyncIterable<Buffer>, action: string): Promise<Element> {
  return readXml(body, keep(`${action}Response`, [keep('ResponseMetadata', [keep('RequestId')])]));
}

export function recordHeartbeat(action: HookAction): Request<unknown> {
  const { AutoScalingClient, RecordLifecycleActionHeartbeatCommand } = sdk.autoScaling();
  const command = new RecordLifecycleActionHeartbeatCommand(hookInput(action));
  return {
    action: 'autoscaling:RecordLifecycleActionHeartbeat',
    send: (config, options) => new AutoScalingClient(config).send(command, options),
    read: (body) => readReceipt(body, 'RecordLifecycleActionHeartbeat'),
  };
}

export function completeAction(action: HookAction): Request<unknown> {
  const { AutoScalingClient, CompleteLifecycleActionCommand } = sdk.autoScaling();
  const command = new CompleteLifecycleActionCommand({ ...hookInput(action), LifecycleActionResult: 'CONTINUE' });
  return {
    action: 'autoscaling:CompleteLifecycleAction',
    send: (config, options) => new AutoScalingClient(config).send(command, options),
    read: (body) => readReceipt(body, 'CompleteLifecycleAction'),
  };
}

/** AWS has no code of its own for this, only words. */
export function isNotWaiting(error: unknown): boolean {
  return (
    error instanceof AwsError && error.code === 'ValidationError' && /No active Lifecycle Action/i.test(error.message)
  );
}
