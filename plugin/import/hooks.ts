/** Says which lifecycle hooks and permissions the Auto Scaling groups need once their target group is gone. */
import { type Group, type LoadBalancer, partsOfArn } from '../model/load-balancer.js';

/** The names that examples/aws/cloudformation.yaml and the docs give them. */
const DRAIN_HOOK = 'apisix-ec2-drain';
const LAUNCH_HOOK = 'apisix-ec2-launch';

const nameOf = (group: Group): string => group.AutoScalingGroupName;
const shellWord = (text: string): string => (/^[\w=,.@/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export function hookAdvice(balancer: LoadBalancer, selected: ReadonlySet<Group>, credentials?: string): string[] {
  const groups = [...selected];
  if (groups.length === 0) return ['The controller needs ec2:DescribeInstances for targets that are instances.', ''];
  const { region } = partsOfArn(balancer.arn);
  // The load balancer's health checks stop a broken instance refresh of these groups today.
  const checked = groups.filter(({ HealthCheckType }) => HealthCheckType?.includes('ELB'));
  const lacks = (group: Group, hook: string): boolean =>
    !balancer.hooks.some((it) => it.AutoScalingGroupName === nameOf(group) && it.LifecycleHookName === hook);
  const bare = groups.filter((group) => lacks(group, DRAIN_HOOK));
  const halfDone = checked.filter((group) => !bare.includes(group) && lacks(group, LAUNCH_HOOK));
  const parameters = [
    `AutoScalingGroupNames=${bare.map(nameOf).join(',')}`,
    ...(checked.some((group) => bare.includes(group)) ? [`LaunchHookName=${LAUNCH_HOOK}`] : []),
    'ControllerRoleName=ROLE',
  ];
  const entry = (name: string): string => JSON.stringify({ name, region, credentials });
  return [
    ...(bare.length > 0
      ? [
          'These groups need lifecycle hooks, or a scale-in will cut requests off. If the stack exists, add them to its list:',
          `  aws cloudformation deploy --region ${shellWord(region ?? 'REGION')} --stack-name apisix-ec2 --capabilities CAPABILITY_IAM \\`,
          `    --template-file examples/aws/cloudformation.yaml --parameter-overrides \\`,
          `    ${parameters.map(shellWord).join(' ')}`,
        ]
      : []),
    ...(halfDone.length > 0
      ? [`These groups need the launch hook ${LAUNCH_HOOK}: ${halfDone.map(nameOf).join(', ')}`]
      : []),
    "The controller's file needs:",
    '  events: {queue_url: THE_STACKS_QUEUE_URL}',
    `  drain: {hooks: [${entry(DRAIN_HOOK)}]}`,
    ...(checked.length > 0 ? [`  launch: {hooks: [${entry(LAUNCH_HOOK)}]}`] : []),
    "The controller's role needs these permissions, which the stack's policy grants:",
    '  ec2:DescribeInstances, autoscaling:DescribeAutoScalingGroups, autoscaling:DescribeAutoScalingInstances,',
    '  autoscaling:RecordLifecycleActionHeartbeat, autoscaling:CompleteLifecycleAction, sqs:ReceiveMessage, sqs:DeleteMessage',
    ...(checked.length > 0
      ? [
          `Once they are detached, these groups no longer replace an instance that fails its check: ${checked.map(nameOf).join(', ')}`,
        ]
      : []),
    '',
  ];
}
