/** The requests that we make of Auto Scaling: who is in which group, which hooks it has, and the answers to one. */
import type { HookAction, HookResult, Member } from '../../model/cloud.js';
import type { Request } from './connection.js';
import { type Element, keep, type Shape } from './element.js';
import { AwsError, BadReply } from './errors.js';
import { parseLifecycle, vacanciesOf } from './lifecycle.js';
import type { Page } from './pages.js';
import { sdk } from './sdk.js';
import { readXml } from './xml.js';

export const MAX_INSTANCE_IDS = 50;
export const MAX_GROUP_NAMES = 100;

/** A lifecycle hook as its group has it. */
export interface Hook {
  readonly name: string;
  readonly transition: 'launch' | 'terminate';
  readonly heartbeatMs: number;
  /** How long it holds an instance at most, whatever the heartbeats. */
  readonly globalMs: number;
}

const MEMBER = ['InstanceId', 'LifecycleState', 'AutoScalingGroupName', 'AvailabilityZone', 'WeightedCapacity'].map(
  (name) => keep(name),
);
const GROUP = [
  keep('AutoScalingGroupName'),
  keep('DesiredCapacity'),
  keep('DesiredCapacityType'),
  keep('Instances', [keep('member', MEMBER)]),
  keep('SuspendedProcesses', [keep('member', [keep('ProcessName')])]),
];
const HOOK = ['LifecycleHookName', 'LifecycleTransition', 'HeartbeatTimeout', 'GlobalTimeout'].map((name) =>
  keep(name),
);

function memberOf(element: Element, group = element.value('AutoScalingGroupName')): Member {
  const instanceId = element.value('InstanceId');
  const lifecycle = element.value('LifecycleState');
  if (!instanceId || !lifecycle || !group) throw new BadReply('has a member without an id, a state or a group');
  const weight = Number(element.value('WeightedCapacity')) || undefined;
  return { instanceId, group, weight, zone: element.value('AvailabilityZone'), ...parseLifecycle(lifecycle) };
}

function membersOf(name: string, group: Element): Member[] {
  const members = group.items('Instances').map((element) => memberOf(element, name));
  const capacity = {
    desired: Number(group.value('DesiredCapacity')),
    units: group.value('DesiredCapacityType'),
    isLaunchSuspended: group.items('SuspendedProcesses').some((process) => process.value('ProcessName') === 'Launch'),
  };
  const vacancies = vacanciesOf(capacity, members);
  return members.map((member) => ({ vacancies, ...member }));
}

/** The reply to DescribeLIST holds a list named LIST. `itemsOf` gives an entry's items, each with its id. */
async function readList<Item>(
  body: AsyncIterable<Buffer>,
  list: string,
  entry: readonly Shape[],
  itemsOf: (entry: Element) => [string, Item][],
): Promise<Page<Item>> {
  const items = new Map<string, Item>();
  const take = (element: Element): void => {
    for (const [id, item] of itemsOf(element)) items.set(id, item);
  };
  const shape = keep(`Describe${list}Result`, [keep(list, [keep('member', entry, take)]), keep('NextToken')]);
  const result = (await readXml(body, keep(`Describe${list}Response`, [shape]))).child(shape.name);
  if (result?.child(list) === undefined) throw new BadReply(`has no list of ${list}`);
  return { items, nextToken: result.value('NextToken') };
}

const byId = (member: Member): [string, Member] => [member.instanceId, member];

/** Without `names`, the request is for all groups. */
function groupsRequest<Item>(
  token: string | undefined,
  names: readonly string[] | undefined,
  itemsOf: (name: string, group: Element) => [string, Item][],
): Request<Page<Item>> {
  const input = { AutoScalingGroupNames: names && [...names], MaxRecords: MAX_GROUP_NAMES, NextToken: token };
  const command = new (sdk.autoScaling().DescribeAutoScalingGroupsCommand)(input);
  return {
    action: 'autoscaling:DescribeAutoScalingGroups',
    send: ({ autoScaling }, options) => autoScaling.send(command, options),
    read: (body) =>
      readList(body, 'AutoScalingGroups', GROUP, (group) => itemsOf(group.value('AutoScalingGroupName') ?? '', group)),
  };
}

/** AWS leaves the instances of a warm pool out of this one. */
export function describeGroups(token?: string, names?: readonly string[]): Request<Page<Member>> {
  return groupsRequest(token, names, (name, group) => membersOf(name, group).map(byId));
}

/** Lists the names of all groups, including those without instances. */
export function describeGroupNames(token?: string): Request<Page<string>> {
  return groupsRequest(token, undefined, (name) => [[name, name]]);
}

export function describeGroupInstances(token: string | undefined, ids: readonly string[]): Request<Page<Member>> {
  const input = { InstanceIds: [...ids], NextToken: token };
  const command = new (sdk.autoScaling().DescribeAutoScalingInstancesCommand)(input);
  return {
    action: 'autoscaling:DescribeAutoScalingInstances',
    send: ({ autoScaling }, options) => autoScaling.send(command, options),
    read: (body) => readList(body, 'AutoScalingInstances', MEMBER, (member) => [byId(memberOf(member))]),
  };
}

export function describeHooks(group: string): Request<Page<Hook>> {
  const command = new (sdk.autoScaling().DescribeLifecycleHooksCommand)({ AutoScalingGroupName: group });
  const hookOf = (hook: Element): [string, Hook][] => {
    const name = hook.value('LifecycleHookName') ?? '';
    const transition = hook.value('LifecycleTransition')?.endsWith('LAUNCHING') ? 'launch' : 'terminate';
    const heartbeatMs = 1000 * Number(hook.value('HeartbeatTimeout'));
    const globalMs = 1000 * Number(hook.value('GlobalTimeout'));
    return [[name, { name, transition, heartbeatMs, globalMs }]];
  };
  return {
    action: 'autoscaling:DescribeLifecycleHooks',
    send: ({ autoScaling }, options) => autoScaling.send(command, options),
    read: (body) => readList(body, 'LifecycleHooks', HOOK, hookOf),
  };
}

/** AWS lists the newest refresh first, and a group has only one at a time. This gives its status. */
export function describeLatestRefresh(group: string): Request<Page<string>> {
  const command = new (sdk.autoScaling().DescribeInstanceRefreshesCommand)({
    AutoScalingGroupName: group,
    MaxRecords: 1,
  });
  return {
    action: 'autoscaling:DescribeInstanceRefreshes',
    send: ({ autoScaling }, options) => autoScaling.send(command, options),
    read: (body) =>
      readList(body, 'InstanceRefreshes', [keep('Status')], (each) => [[group, each.value('Status') ?? '']]),
  };
}

function hookInput({ group, hook, instanceId }: HookAction) {
  return { AutoScalingGroupName: group, LifecycleHookName: hook, InstanceId: instanceId };
}

function readReceipt(body: AsyncIterable<Buffer>, action: string): Promise<Element> {
  return readXml(body, keep(`${action}Response`, [keep('ResponseMetadata', [keep('RequestId')])]));
}

export function recordHeartbeat(action: HookAction): Request<unknown> {
  const command = new (sdk.autoScaling().RecordLifecycleActionHeartbeatCommand)(hookInput(action));
  return {
    action: 'autoscaling:RecordLifecycleActionHeartbeat',
    send: ({ autoScaling }, options) => autoScaling.send(command, options),
    read: (body) => readReceipt(body, 'RecordLifecycleActionHeartbeat'),
  };
}

export function completeAction(action: HookAction, result: HookResult): Request<unknown> {
  const input = { ...hookInput(action), LifecycleActionResult: result };
  const command = new (sdk.autoScaling().CompleteLifecycleActionCommand)(input);
  return {
    action: 'autoscaling:CompleteLifecycleAction',
    send: ({ autoScaling }, options) => autoScaling.send(command, options),
    read: (body) => readReceipt(body, 'CompleteLifecycleAction'),
  };
}

/** AWS has no code of its own for this, only words. */
export function isNotWaiting(error: unknown): boolean {
  return (
    error instanceof AwsError && error.code === 'ValidationError' && /No active Lifecycle Action/i.test(error.message)
  );
}
