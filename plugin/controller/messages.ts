/** Reads the body of an SQS message: an EventBridge envelope, or what a lifecycle hook sends straight to a queue. */
import { z } from 'zod';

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
      readonly toWarmPool: boolean;
      readonly group: string;
      readonly hook: string | undefined;
    })
  | { readonly type: 'foreign' | 'malformed' };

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
  Destination: z.string().optional(),
});
const directSchema = z.looseObject({
  LifecycleTransition: z.enum(['autoscaling:EC2_INSTANCE_LAUNCHING', 'autoscaling:EC2_INSTANCE_TERMINATING']),
  Time: z.string().optional(),
});

/** `queueRegion` serves a message that names none. */
export function parseEvent(body: string, queueRegion: string): Event {
  try {
    const json: unknown = JSON.parse(body);
    const direct = directSchema.safeParse(json).data;
    if (direct) {
      const direction = direct.LifecycleTransition.endsWith('LAUNCHING') ? 'launch' : 'terminate';
      return lifecycle(direction, direct, { region: queueRegion, at: timeOf(direct.Time) });
    }
    const envelope = envelopeSchema.safeParse(json).data;
    return envelope?.source.startsWith('aws.') ? fromEnvelope(envelope, queueRegion) : { type: 'foreign' };
  } catch {
    return { type: 'malformed' };
  }
}

function fromEnvelope(envelope: z.infer<typeof envelopeSchema>, queueRegion: string): Event {
  const { detail, resources, region = queueRegion } = envelope;
  const where = { region, at: timeOf(envelope.time) };
  switch (envelope['detail-type']) {
    case 'EC2 Instance State-change Notification': {
      const { 'instance-id': instanceId, state } = instanceSchema.parse(detail);
      return { type: 'state', instanceId, state, ...where };
    }
    case 'EC2 Spot Instance Interruption Warning':
      return { type: 'spot', instanceId: instanceSchema.parse(detail)['instance-id'], ...where };
    case 'Tag Change on Resource': {
      const id = /:instance\/(.*)$/.exec(resources[0] ?? '')?.[1];
      if (id === undefined) return { type: 'foreign' };
      const parsed = tagsSchema.parse(detail);
      const tags = new Map(Object.entries(parsed.tags));
      const changes = new Map(parsed['changed-tag-keys'].map((key) => [key, tags.get(key)]));
      return { type: 'tags', instanceId: instanceId.parse(id), changes, ...where };
    }
    case 'EC2 Instance-launch Lifecycle Action':
    case 'EC2 Instance Launch Successful':
      return lifecycle('launch', detail, where);
    case 'EC2 Instance-terminate Lifecycle Action':
      return lifecycle('terminate', detail, where);
    default:
      return { type: 'foreign' };
  }
}

function lifecycle(direction: 'launch' | 'terminate', detail: unknown, where: Omit<About, 'instanceId'>): Event {
  const action = actionSchema.parse(detail);
  return {
    type: 'lifecycle',
    direction,
    instanceId: action.EC2InstanceId,
    toWarmPool: action.Destination === 'WarmPool',
    group: action.AutoScalingGroupName,
    hook: action.LifecycleHookName,
    ...where,
  };
}

function timeOf(text: string | undefined): number | undefined {
  const at = Date.parse(text ?? '');
  return Number.isNaN(at) ? undefined : at;
}
