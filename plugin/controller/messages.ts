/**
 * Reads the body of an SQS message: an EventBridge envelope, or what a lifecycle hook sends to its own target, with
 * or without the wrapper of an SNS topic. It never throws, and takes time in proportion to the body.
 */
import { z } from 'zod';
import type { Action } from '../model/cloud.js';

interface About {
  readonly instanceId: string;
  readonly region: string;
  /** When AWS says that it happened, if it does. */
  readonly at: number | undefined;
}

export type Event =
  | (About & { readonly type: 'state'; readonly state: string })
  /** The new value of each changed tag; `undefined` for one that was removed. */
  | (About & { readonly type: 'tags'; readonly changes: ReadonlyMap<string, string | undefined> })
  | (About & { readonly type: 'spot' })
  | (About & {
      readonly type: 'lifecycle';
      readonly direction: 'launch' | 'terminate';
      readonly action: Action;
      readonly group: string;
      readonly hook: string | undefined;
      readonly token: string | undefined;
    })
  /** Someone has called Auto Scaling about a group, for instance to put a member on Standby. */
  | { readonly type: 'group'; readonly region: string; readonly group: string }
  /** `why` is short and printable. The only part of the body that it quotes is the name of the message's kind. */
  | { readonly type: 'foreign' | 'malformed'; readonly why: string };

const instanceId = z.string().regex(/^i-[0-9a-zA-Z-]{1,40}$/);
const envelopeSchema = z.object({
  source: z.string(),
  'detail-type': z.string(),
  region: z.string().optional(),
  time: z.string().optional(),
  resources: z.array(z.string()).default([]),
  detail: z.unknown(),
});
const instanceSchema = z.object({ 'instance-id': instanceId, state: z.string().default('') });
const tagsSchema = z.object({
  'changed-tag-keys': z.array(z.string()).default([]),
  tags: z.record(z.string(), z.string()).default({}),
});
const actionSchema = z.object({
  EC2InstanceId: instanceId,
  AutoScalingGroupName: z.string(),
  LifecycleHookName: z.string().optional(),
  LifecycleActionToken: z.string().optional(),
  Destination: z.string().optional(),
  Action: z.string().optional(),
});
const callSchema = z.object({
  eventSource: z.literal('autoscaling.amazonaws.com'),
  requestParameters: z.object({ autoScalingGroupName: z.string() }),
});
const directSchema = z.looseObject({
  LifecycleTransition: z.enum(['autoscaling:EC2_INSTANCE_LAUNCHING', 'autoscaling:EC2_INSTANCE_TERMINATING']),
  Time: z.string().optional(),
});

const snsSchema = z.object({ Type: z.literal('Notification'), Message: z.string(), TopicArn: z.string().default('') });
/** These are the fields in which SNS, Auto Scaling and EventBridge name a message's kind. */
const kindSchema = z.object({ Type: z.string(), Event: z.string(), 'detail-type': z.string() }).partial().catch({});

/** `queueRegion` is used if the message names no region. */
export function parseEvent(body: string, queueRegion: string): Event {
  try {
    const json: unknown = JSON.parse(body);
    const sns = snsSchema.safeParse(json).data;
    // A hook's topic is in its group's region, though the queue need not be.
    return sns
      ? fromJson(JSON.parse(sns.Message), sns.TopicArn.split(':', 4)[3] || queueRegion)
      : fromJson(json, queueRegion);
  } catch (error) {
    if (!(error instanceof z.ZodError)) return { type: 'malformed', why: 'it is not JSON' };
    const field = printable(String(error.issues[0]?.path[0] ?? 'detail'));
    return { type: 'malformed', why: `its ${field} is missing or not valid` };
  }
}

function fromJson(json: unknown, region: string): Event {
  const direct = directSchema.safeParse(json).data;
  if (direct) {
    const direction = direct.LifecycleTransition.endsWith('LAUNCHING') ? 'launch' : 'terminate';
    return lifecycle(direction, direct, { region, at: timeOf(direct.Time) });
  }
  const envelope = envelopeSchema.safeParse(json).data;
  const event = envelope?.source.startsWith('aws.') ? fromEnvelope(envelope, region) : undefined;
  if (event) return event;
  const [kind] = Object.values(kindSchema.parse(json));
  const why = kind ? `"${printable(kind)}" tells nothing that we use` : 'it is not from EventBridge, SNS or a hook';
  return { type: 'foreign', why };
}

function printable(text: string): string {
  return text.slice(0, 80).replace(/[^ -~]/g, '?');
}

function fromEnvelope(envelope: z.infer<typeof envelopeSchema>, defaultRegion: string): Event | undefined {
  const { detail, resources, region = defaultRegion } = envelope;
  const where = { region, at: timeOf(envelope.time) };
  switch (envelope['detail-type']) {
    case 'EC2 Instance State-change Notification': {
      const { 'instance-id': instanceId, state } = instanceSchema.parse(detail);
      return { type: 'state', instanceId, state, ...where };
    }
    case 'EC2 Spot Instance Interruption Warning':
      return { type: 'spot', instanceId: instanceSchema.parse(detail)['instance-id'], ...where };
    case 'Tag Change on Resource': {
      const id = resources[0]?.split(':instance/', 2)[1];
      // Other AWS services also have resources called instances.
      if (!id?.startsWith('i-')) return undefined;
      const parsed = tagsSchema.parse(detail);
      const tags = new Map(Object.entries(parsed.tags));
      const changes = new Map(parsed['changed-tag-keys'].map((key) => [key, tags.get(key)]));
      return {
        type: 'tags',
        instanceId: instanceSchema.parse({ 'instance-id': id })['instance-id'],
        changes,
        ...where,
      };
    }
    case 'EC2 Instance-launch Lifecycle Action':
    case 'EC2 Instance Launch Successful':
      return lifecycle('launch', detail, where);
    case 'EC2 Instance-terminate Lifecycle Action':
      return lifecycle('terminate', detail, where);
    // Entering Standby and detaching send no event of their own.
    case 'AWS API Call via CloudTrail': {
      const group = callSchema.safeParse(detail).data?.requestParameters.autoScalingGroupName;
      return group === undefined ? undefined : { type: 'group', region, group };
    }
    default:
      return undefined;
  }
}

function lifecycle(direction: 'launch' | 'terminate', detail: unknown, where: Omit<About, 'instanceId'>): Event {
  const action = actionSchema.parse(detail);
  const keepsPlace = direction === 'terminate' && action.Action === 'ReplaceRootVolume';
  return {
    type: 'lifecycle',
    direction,
    instanceId: action.EC2InstanceId,
    action: action.Destination === 'WarmPool' ? 'warm-pool' : keepsPlace ? 'root-volume' : direction,
    group: action.AutoScalingGroupName,
    hook: action.LifecycleHookName,
    token: action.LifecycleActionToken,
    ...where,
  };
}

function timeOf(text: string | undefined): number | undefined {
  const at = Date.parse(text?.slice(0, 40) ?? '');
  return Number.isNaN(at) ? undefined : at;
}
