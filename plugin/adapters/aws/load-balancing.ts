/**
 * Reads everything that `import` needs of one load balancer. Every call is a Describe, and every list is read whole.
 */
import { z } from 'zod';
import { checkSchema, formatProblem } from '../../lib/problems.js';
import { CloudError } from '../../model/cloud.js';
import {
  ENTRIES,
  type Entry,
  isAttached,
  type Listener,
  type ListName,
  type LoadBalancer,
  type TargetGroup,
} from '../../model/load-balancer.js';
import type { Request } from './connection.js';
import { type Element, keep, type Shape } from './element.js';
import { BadReply } from './errors.js';
import type { Page } from './pages.js';
import { type Clients, sdk } from './sdk.js';
import { readXml } from './xml.js';

export type AllPages = <Item>(requestFor: (token: string | undefined) => Request<Page<Item>>) => Promise<Item[]>;

type Send = (clients: Clients, token: string | undefined, options: { abortSignal: AbortSignal }) => Promise<unknown>;

/**
 * `wanted` is a name or an ARN. The calls go one at a time, since they share a rate limit with the account's other
 * tools.
 */
export async function describeLoadBalancer(allPages: AllPages, wanted: string): Promise<LoadBalancer> {
  const read = <List extends ListName>(action: string, list: List, send: Send): Promise<Entry<List>[]> =>
    allPages((token) => ({
      action,
      send: (clients, options) => send(clients, token, options),
      read: (body) => readPage(body, action.replace(/.*:/, ''), list),
    }));
  const describe = <List extends ListName>(action: string, list: List, send: Send) =>
    read(`elasticloadbalancing:Describe${action}`, list, send);

  const which = wanted.startsWith('arn:') ? { LoadBalancerArns: [wanted] } : { Names: [wanted] };
  const [balancer] = await describe('LoadBalancers', 'LoadBalancers', ({ elb }, Marker, options) =>
    elb.describeLoadBalancers({ ...which, Marker }, options),
  );
  if (balancer === undefined) throw new CloudError('DiscoveryError', `AWS lists no load balancer named ${wanted}`);
  const { LoadBalancerArn } = balancer;
  const attributes = await describe('LoadBalancerAttributes', 'Attributes', ({ elb }, _, options) =>
    elb.describeLoadBalancerAttributes({ LoadBalancerArn }, options),
  );

  const listeners: Listener[] = [];
  for (const listener of await describe('Listeners', 'Listeners', ({ elb }, Marker, options) =>
    elb.describeListeners({ LoadBalancerArn, Marker }, options),
  )) {
    const rules = await describe('Rules', 'Rules', ({ elb }, Marker, options) =>
      elb.describeRules({ ListenerArn: listener.ListenerArn, Marker }, options),
    );
    listeners.push({ ...listener, rules });
  }

  const targetGroups: TargetGroup[] = [];
  for (const group of await describe('TargetGroups', 'TargetGroups', ({ elb }, Marker, options) =>
    elb.describeTargetGroups({ LoadBalancerArn, Marker }, options),
  )) {
    const { TargetGroupArn } = group;
    targetGroups.push({
      ...group,
      attributes: await describe('TargetGroupAttributes', 'Attributes', ({ elb }, _, options) =>
        elb.describeTargetGroupAttributes({ TargetGroupArn }, options),
      ),
      targets: await describe('TargetHealth', 'TargetHealthDescriptions', ({ elb }, _, options) =>
        elb.describeTargetHealth({ TargetGroupArn }, options),
      ),
    });
  }

  // The groups come after the targets, or an instance launched in between would look as if it was registered by hand.
  const groups = await read(
    'autoscaling:DescribeAutoScalingGroups',
    'AutoScalingGroups',
    ({ autoScaling }, NextToken, options) =>
      autoScaling.send(
        new (sdk.autoScaling().DescribeAutoScalingGroupsCommand)({ MaxRecords: 100, NextToken }),
        options,
      ),
  );
  const hooks: Entry<'LifecycleHooks'>[] = [];
  for (const { AutoScalingGroupName } of groups.filter((group) => targetGroups.some((to) => isAttached(group, to)))) {
    const found = await read('autoscaling:DescribeLifecycleHooks', 'LifecycleHooks', ({ autoScaling }, _, options) =>
      autoScaling.send(new (sdk.autoScaling().DescribeLifecycleHooksCommand)({ AutoScalingGroupName }), options),
    ).catch(noneIfDenied);
    hooks.push(...found);
  }
  return { arn: LoadBalancerArn, attributes, listeners, targetGroups, groups, hooks };
}

/** The hooks decide only which advice is printed, so the import goes on without the permission to read them. */
function noneIfDenied(error: unknown): [] {
  if (error instanceof CloudError && error.reason === 'AuthorizationError') return [];
  throw error;
}

async function readPage<List extends ListName>(
  body: AsyncIterable<Buffer>,
  action: string,
  list: List,
): Promise<Page<Entry<List>>> {
  const schema = z.object({ [list]: z.array(ENTRIES[list]) });
  const shape = keep(`${action}Result`, [...shapesIn(schema), keep('NextMarker'), keep('NextToken')]);
  const result = (await readXml(body, keep(`${action}Response`, [shape]))).child(shape.name);
  if (result === undefined) throw new BadReply(`has no list of ${list}`);
  const checked = checkSchema(schema, dataOf(result));
  if (!checked.ok) throw new BadReply(`is not as expected (${checked.problems.map(formatProblem).join('; ')})`);
  const entries = checked.value[list] as Entry<List>[];
  return {
    items: new Map(entries.map((entry) => [JSON.stringify(entry), entry])),
    nextToken: result.value('NextMarker') ?? result.value('NextToken'),
  };
}

/** The elements to keep inside one that `schema` describes. AWS wraps each entry of a list in `member`. */
function shapesIn(schema: unknown): Shape[] {
  if (schema instanceof z.ZodOptional) return shapesIn(schema.unwrap());
  if (schema instanceof z.ZodArray) return [keep('member', shapesIn(schema.element))];
  if (!(schema instanceof z.ZodObject)) return [];
  return Object.entries(schema.shape).map(([name, field]) => keep(name, shapesIn(field)));
}

function dataOf(element: Element): unknown {
  const [first] = element.shape.children;
  if (first === undefined) return element.text;
  if (first.name === 'member') return element.children.map(dataOf);
  return Object.fromEntries(element.children.map((child) => [child.shape.name, dataOf(child)]));
}
