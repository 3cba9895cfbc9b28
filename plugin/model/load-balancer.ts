/**
 * What `import` reads of a load balancer, under AWS's own names. The same schemas read the API's XML, where every value
 * is text, and the AWS CLI's saved output. Fields that they do not name are dropped.
 */
import { z } from 'zod';

const text = z.string();
const whole = z.union([z.int().min(0), text.regex(/^\d{1,9}$/, 'expected a whole number').transform(Number)]);
const flag = z.union([z.boolean(), z.stringbool()]);
const list = <Item extends z.ZodType>(item: Item) => z.array(item).optional();
const patterns = { Values: list(text), RegexValues: list(text) };

const conditionSchema = z.object({
  Field: text,
  ...patterns,
  HostHeaderConfig: z.object(patterns).optional(),
  PathPatternConfig: z.object(patterns).optional(),
  HttpHeaderConfig: z.object({ HttpHeaderName: text, ...patterns }).optional(),
  HttpRequestMethodConfig: z.object({ Values: list(text) }).optional(),
  QueryStringConfig: z.object({ Values: list(z.object({ Key: text.optional(), Value: text })) }).optional(),
  SourceIpConfig: z.object({ Values: list(text) }).optional(),
});

const statusSchema = z.union([whole, text]).transform((code) => Number(String(code).replace(/^HTTP_/, '')));

const redirectSchema = z.object({
  Protocol: text.optional(),
  Host: text.optional(),
  Port: z.union([text, z.int().transform(String)]).optional(),
  Path: text.optional(),
  Query: text.optional(),
  StatusCode: statusSchema.pipe(z.literal([301, 302])),
});

const fixedResponseSchema = z.object({
  StatusCode: statusSchema.pipe(z.int().min(200).max(599)),
  ContentType: text.optional(),
  MessageBody: text.optional(),
});

const forwardSchema = z.object({
  TargetGroups: list(z.object({ TargetGroupArn: text, Weight: whole.optional() })),
  TargetGroupStickinessConfig: z.object({ Enabled: flag.optional(), DurationSeconds: whole.optional() }).optional(),
});

const actionSchema = z.object({
  Type: text,
  TargetGroupArn: text.optional(),
  ForwardConfig: forwardSchema.optional(),
  RedirectConfig: redirectSchema.optional(),
  FixedResponseConfig: fixedResponseSchema.optional(),
});

const ruleSchema = z.object({
  RuleArn: text.optional(),
  Priority: z.union([z.literal('default'), whole]),
  Conditions: z.array(conditionSchema),
  Actions: z.array(actionSchema),
  Transforms: list(z.object({ Type: text })),
});

const listenerSchema = z.object({
  ListenerArn: text,
  LoadBalancerArn: text,
  // A Gateway Load Balancer's listener has no port and no protocol.
  Port: whole.optional(),
  Protocol: text.optional(),
  DefaultActions: z.array(actionSchema),
  MutualAuthentication: z.object({ Mode: text.optional() }).optional(),
});

const targetGroupSchema = z.object({
  TargetGroupArn: text,
  TargetGroupName: text,
  TargetType: text.optional(),
  IpAddressType: text.optional(),
  Protocol: text.optional(),
  ProtocolVersion: text.optional(),
  Port: whole.optional(),
  HealthCheckEnabled: flag.optional(),
  HealthCheckProtocol: text.optional(),
  HealthCheckPort: z.union([whole, text]).optional(),
  HealthCheckPath: text.optional(),
  HealthCheckIntervalSeconds: whole.optional(),
  HealthCheckTimeoutSeconds: whole.optional(),
  HealthyThresholdCount: whole.optional(),
  UnhealthyThresholdCount: whole.optional(),
  Matcher: z.object({ HttpCode: text.optional(), GrpcCode: text.optional() }).optional(),
});

const targetSchema = z.object({
  Target: z.object({ Id: text, Port: whole.optional() }),
  TargetHealth: z.object({ State: text.optional(), Reason: text.optional() }).optional(),
});

const groupSchema = z.object({
  AutoScalingGroupName: text,
  HealthCheckType: text.optional(),
  TargetGroupARNs: list(text),
  TrafficSources: list(z.object({ Identifier: text })),
  Instances: list(z.object({ InstanceId: text })),
});

/** The entries of each list that a Describe call answers with, by the name of the list. */
export const ENTRIES = {
  LoadBalancers: z.object({ LoadBalancerArn: text }),
  Listeners: listenerSchema,
  Rules: ruleSchema,
  TargetGroups: targetGroupSchema,
  Attributes: z.object({ Key: text, Value: text.optional() }),
  TargetHealthDescriptions: targetSchema,
  AutoScalingGroups: groupSchema,
  LifecycleHooks: z.object({ AutoScalingGroupName: text, LifecycleHookName: text }),
};

export type ListName = keyof typeof ENTRIES;
export type Entry<List extends ListName> = z.output<(typeof ENTRIES)[List]>;

export type Condition = z.output<typeof conditionSchema>;
export type Action = z.output<typeof actionSchema>;
export type Redirect = z.output<typeof redirectSchema>;
export type FixedResponse = z.output<typeof fixedResponseSchema>;
export type Rule = Entry<'Rules'>;
export type Group = Entry<'AutoScalingGroups'>;
export type Attributes = readonly Entry<'Attributes'>[];

/** In these three interfaces, `undefined` means that a list was not read. It must not be treated as an empty list. */
export interface Listener extends Entry<'Listeners'> {
  readonly rules: readonly Rule[] | undefined;
}

export interface TargetGroup extends Entry<'TargetGroups'> {
  readonly attributes: Attributes | undefined;
  readonly targets: readonly Entry<'TargetHealthDescriptions'>[] | undefined;
}

export interface LoadBalancer {
  readonly arn: string;
  readonly attributes: Attributes | undefined;
  readonly listeners: readonly Listener[];
  readonly targetGroups: readonly TargetGroup[];
  /** All the Auto Scaling groups of the region, attached or not. */
  readonly groups: readonly Group[] | undefined;
  readonly hooks: readonly Entry<'LifecycleHooks'>[];
}

/**
 * Reads `arn:aws:elasticloadbalancing:REGION:ACCOUNT:loadbalancer/app/NAME/ID`. For a plain name, both parts are
 * absent.
 */
export function partsOfArn(arn: string): { readonly region?: string; readonly name?: string } {
  const [, region, name] =
    /^arn:[^:]*:elasticloadbalancing:([^:]+):[^:]*:loadbalancer\/(?:\w+\/)?([\w-]+)\/[^/]+$/.exec(arn) ?? [];
  return { region, name };
}

export function attributeOf(attributes: Attributes | undefined, key: string): string | undefined {
  return attributes?.find(({ Key }) => Key === key)?.Value;
}

export function isAttached({ TargetGroupARNs, TrafficSources }: Group, { TargetGroupArn: arn }: TargetGroup): boolean {
  return Boolean(TargetGroupARNs?.includes(arn) || TrafficSources?.some(({ Identifier }) => Identifier === arn));
}
