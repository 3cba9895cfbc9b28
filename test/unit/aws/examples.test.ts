/** The policies grant exactly what the code asks for, and the rules pass exactly the events that it consumes. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { eventAbout } from '../../../examples/sandbox/aws/events.js';
import { Inventory } from '../../../examples/sandbox/aws/inventory.js';
import { describeHooks, describeLatestRefresh } from '../../../plugin/adapters/aws/auto-scaling.js';
import { getObject, putObject } from '../../../plugin/adapters/aws/s3.js';
import { ROOT, runProgram } from '../../support/process.js';
import { describeWith } from '../../support/programs.js';
import { temporaryFile } from '../cli/invoke.js';
import { HERE, setUp } from './setup.js';

const TEMPLATE = join(ROOT, 'examples/aws/cloudformation.yaml');
// Tags such as !Ref are dropped, which leaves their arguments.
const { Parameters, Resources } = parse(readFileSync(TEMPLATE, 'utf8'), { logLevel: 'error' });
const rules = Object.entries(Resources).filter(([, { Type }]) => Type === 'AWS::Events::Rule');

const granted = ({ Statement }) => Statement.flat().flatMap(({ Action = [] }) => Action);

async function actionsFor(cloud, needs) {
  const results = await Promise.all(needs.map((need) => cloud.checkAccess(HERE, need)));
  return results.flat().map(({ action }) => action);
}

function matches(pattern, value) {
  if (Array.isArray(pattern)) return pattern.includes(value);
  return Object.entries(pattern).every(([key, inner]) => matches(inner, value?.[key]));
}

it('iam-policy.json grants what discovery needs, and no more', async () => {
  const { cloud } = await setUp();
  const policy = JSON.parse(readFileSync(join(ROOT, 'examples/aws/iam-policy.json'), 'utf8'));

  expect(granted(policy)).toEqual(await actionsFor(cloud, [{ kind: 'instances' }, { kind: 'members' }]));
});

describe('cloudformation.yaml', () => {
  const machine = new Inventory().launch({ group: 'orders' });
  const passing = (event) => rules.filter(([, { Properties }]) => matches(Properties.EventPattern, event));

  it('grants what all features need together, and no more', async () => {
    const { aws, cloud } = await setUp();
    const needs = [
      { kind: 'instances' },
      { kind: 'members' },
      { kind: 'metrics' },
      { kind: 'queue', url: aws.createQueue() },
      { kind: 'hook', hook: 'drain', group: 'orders' },
    ];
    const actions = [
      ...(await actionsFor(cloud, needs)),
      describeHooks('orders').action,
      describeLatestRefresh('orders').action,
    ];
    actions.push(getObject({}).action, putObject({}).action, 's3:ListBucket');

    expect(new Set(granted(Resources.ControllerPolicy.Properties.PolicyDocument))).toEqual(new Set(actions));
  });

  it('makes a launch hook only when one is named, and one that by default keeps no instance out', () => {
    expect(Resources.LaunchHook).toMatchObject({
      Condition: 'HasLaunchHook',
      Properties: { LifecycleTransition: 'autoscaling:EC2_INSTANCE_LAUNCHING', DefaultResult: 'LaunchDefaultResult' },
    });
    expect(Parameters).toMatchObject({ LaunchHookName: { Default: '' }, LaunchDefaultResult: { Default: 'CONTINUE' } });
  });

  it('gives each group of a list the same hooks as a single group, under ids that its order does not change', () => {
    const [variable, list, hooks] = Resources['Fn::ForEach::Groups'];
    const listed = ({ Type, Properties }, Condition) => ({
      Type,
      Condition,
      Properties: { ...Properties, AutoScalingGroupName: variable },
    });

    expect(Parameters[list]).toMatchObject({ Type: 'CommaDelimitedList', Default: 'none' });
    expect(hooks).toEqual({
      [`DrainHookOf&{${variable}}`]: listed(Resources.DrainHook, 'HasGroups'),
      [`LaunchHookOf&{${variable}}`]: listed(Resources.LaunchHook, 'HasLaunchHooks'),
    });
  });

  it.for(['state', 'tags', 'spot', 'launched', 'launch-action', 'terminate-action'])('passes %s once', (kind) => {
    expect(passing(eventAbout(machine, kind, 'any-hook'))).toHaveLength(1);
  });

  it('passes neither a rebalance recommendation nor the tags of a volume', () => {
    const tags = eventAbout(machine, 'tags', '');

    expect(passing(eventAbout(machine, 'rebalance', ''))).toEqual([]);
    expect(passing({ ...tags, detail: { ...tags.detail, 'resource-type': 'volume' } })).toEqual([]);
  });

  it('aims each rule at the queue, and lets only those rules send to it', () => {
    expect(rules.flatMap(([, { Properties }]) => Properties.Targets.map(({ Arn }) => Arn))).toEqual(
      rules.map(() => 'Queue.Arn'),
    );
    expect(Resources.QueuePolicy.Properties.PolicyDocument.Statement).toMatchObject([
      {
        Action: 'sqs:SendMessage',
        Condition: { ArnEquals: { 'aws:SourceArn': rules.map(([name]) => `${name}.Arn`) } },
      },
    ]);
  });
});

describeWith('cfn-lint', 'cfn-lint', () => {
  it('finds nothing in scaling.yaml', async () => {
    const file = join(ROOT, 'examples/aws/scaling.yaml');

    expect(await runProgram('cfn-lint', ['--include-checks', 'I', '--template', file])).toMatchObject({
      code: 0,
      stdout: '',
    });
  });

  it.for(['none', 'orders-blue,shop.web_1'])(
    'finds nothing in cloudformation.yaml for the groups %s',
    async (groups) => {
      const text = readFileSync(TEMPLATE, 'utf8').replace('Default: none', `Default: ${groups}`);
      const file = temporaryFile('template.yaml', text);

      const result = await runProgram('cfn-lint', ['--include-checks', 'I', '--template', file]);

      expect(result).toMatchObject({ code: 0, stdout: '' });
    },
  );
});
