/** The bodies of SQS messages: from EventBridge, from a hook that is aimed at the queue, and through an SNS topic. */
import { randomUUID } from 'node:crypto';
import { DEFAULT_ACCOUNT, DEFAULT_REGION, type Machine, tagsOf } from './inventory.js';

type ActionKind = 'launch-action' | 'terminate-action';
export type EventKind = 'state' | 'tags' | 'spot' | 'rebalance' | 'launched' | ActionKind;

/** An event that tells of the machine as it is now. `hook` matters only to the two lifecycle actions. */
export function eventAbout(machine: Machine, kind: EventKind, hook: string): object {
  const { id, account, region, zone, group } = machine;
  const arn = `arn:aws:ec2:${region}:${account}:instance/${id}`;
  const groupArn = `arn:aws:autoscaling:${region}:${account}:autoScalingGroup:${randomUUID()}:autoScalingGroupName/${group}`;
  const envelope = (source: string, type: string, resource: string, detail: object): object => ({
    version: '0',
    id: randomUUID(),
    'detail-type': type,
    source,
    account,
    time: new Date().toISOString().replace(/\.\d+/, ''),
    region,
    resources: [resource],
    detail,
  });
  switch (kind) {
    case 'state':
      return envelope('aws.ec2', 'EC2 Instance State-change Notification', arn, {
        'instance-id': id,
        state: machine.state,
      });
    case 'tags':
      return envelope('aws.tag', 'Tag Change on Resource', arn, {
        'changed-tag-keys': Object.keys(machine.tags),
        service: 'ec2',
        'resource-type': 'instance',
        version: 1,
        tags: tagsOf(machine),
      });
    case 'spot':
      // This one's ARN has a zone for the region, and no account.
      return envelope('aws.ec2', 'EC2 Spot Instance Interruption Warning', `arn:aws:ec2:${zone}:instance/${id}`, {
        'instance-id': id,
        'instance-action': 'terminate',
      });
    case 'rebalance':
      return envelope('aws.ec2', 'EC2 Instance Rebalance Recommendation', arn, { 'instance-id': id });
    case 'launched':
      return {
        ...envelope('aws.autoscaling', 'EC2 Instance Launch Successful', groupArn, {
          StatusCode: 'InProgress',
          Description: `Launching a new EC2 instance: ${id}`,
          AutoScalingGroupName: group,
          ActivityId: randomUUID(),
          EC2InstanceId: id,
          Origin: 'EC2',
          Destination: 'AutoScalingGroup',
        }),
        resources: [groupArn, arn],
      };
    case 'launch-action':
    case 'terminate-action':
      return envelope(
        'aws.autoscaling',
        `EC2 Instance-${kind.replace('-action', '')} Lifecycle Action`,
        groupArn,
        actionOf(machine, kind, hook),
      );
  }
}

/** Where the instance goes is read from its lifecycle state. */
function actionOf({ id, group, lifecycle }: Machine, kind: ActionKind, hook: string): object {
  const inGroup = lifecycle.startsWith('Warmed:') ? 'WarmPool' : 'AutoScalingGroup';
  const launch = kind === 'launch-action';
  return {
    LifecycleActionToken: randomUUID(),
    AutoScalingGroupName: group,
    LifecycleHookName: hook,
    EC2InstanceId: id,
    LifecycleTransition: `autoscaling:EC2_INSTANCE_${launch ? 'LAUNCHING' : 'TERMINATING'}`,
    Origin: launch ? 'EC2' : 'AutoScalingGroup',
    Destination: launch || lifecycle.startsWith('Warmed:Pending') ? inGroup : 'EC2',
    ...(lifecycle.startsWith('ReplacingRootVolume') && {
      Action: 'ReplaceRootVolume',
      Origin: inGroup,
      Destination: inGroup,
    }),
  };
}

/** What a hook sends to its own notification target. It has no envelope, and so names no region. */
export function hookNotification(machine: Machine, kind: ActionKind, hook: string): object {
  const sender = { Service: 'AWS Auto Scaling', AccountId: machine.account, RequestId: randomUUID() };
  return { ...sender, Time: new Date().toISOString(), ...actionOf(machine, kind, hook) };
}

/** A message as an SNS topic delivers it, unless raw delivery is on. */
export function throughSns(message: object, region = DEFAULT_REGION): object {
  return {
    Type: 'Notification',
    MessageId: randomUUID(),
    TopicArn: `arn:aws:sns:${region}:${DEFAULT_ACCOUNT}:events`,
    Message: JSON.stringify(message),
    Timestamp: new Date().toISOString(),
  };
}
