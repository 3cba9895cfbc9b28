import { describe, expect, it } from 'vitest';
import { Refusal, refusalBody } from '../../../examples/sandbox/aws/wire.js';
import { errorOf, HERE, idsOf, setUp } from './setup.js';

describe('members', () => {
  it('come with their group and state, 100 groups to a call', async () => {
    const { aws, cloud } = await setUp();
    const machines = Array.from({ length: 150 }, (_, n) => aws.launch({ group: `g${n}` }));
    machines.push(aws.launch({ group: 'g149', lifecycle: 'Standby' }));
    aws.launch();

    expect(await cloud.describeMembers(HERE)).toEqual(
      machines.map(({ id, group, lifecycle }) => ({ instanceId: id, group, lifecycle })),
    );
    expect(aws.count('DescribeAutoScalingGroups')).toBe(2);
  });

  it('are looked up by id, 50 to a call, warm pools included', async () => {
    const { aws, cloud } = await setUp();
    const ids = idsOf(Array.from({ length: 60 }, () => aws.launch({ group: 'g', lifecycle: 'Warmed:Running' })));
    aws.launch({ group: 'g' });

    expect(await cloud.describeMembers(HERE, { instanceIds: [...ids, ...ids, 'i-unknown'] })).toEqual(
      ids.map((instanceId) => ({ instanceId, group: 'g', lifecycle: 'Warmed:Running' })),
    );
    expect(aws.count('DescribeAutoScalingInstances')).toBe(2);
  });

  it('are none for no ids, which AWS would take for all', async () => {
    const { aws, cloud } = await setUp();
    aws.launch({ group: 'g' });

    expect(await cloud.describeMembers(HERE, { instanceIds: [] })).toEqual([]);
  });

  it.for([
    [{ body: '' }, 'DiscoveryError'],
    [{ body: '<html/>' }, 'DiscoveryError'],
    [{ body: '<DescribeAutoScalingGroupsResponse/>' }, 'DiscoveryError'],
    ['truncate', 'DiscoveryError'],
    ['throttled', 'Throttled'],
    ['denied', 'AuthorizationError'],
  ])('are an error, and not none, when AWS answers %j', async ([fault, reason]) => {
    const { aws, cloud } = await setUp();
    const { id } = aws.launch({ group: 'g' });
    aws.fail(fault);

    expect((await errorOf(cloud.describeMembers(HERE))).reason).toBe(reason);
    expect((await errorOf(cloud.describeMembers(HERE, { instanceIds: [id] }))).reason).toBe(reason);
  });
});

describe('a hook', () => {
  async function setUpHook() {
    const world = await setUp();
    const { id } = world.aws.launch({ group: 'orders' });
    world.aws.scaleIn(id, 'drain');
    return { ...world, action: { group: 'orders', hook: 'drain', instanceId: id } };
  }

  it('is kept waiting by a heartbeat, and completed once', async () => {
    const { aws, cloud, action } = await setUpHook();

    expect(await cloud.heartbeat(HERE, action)).toBe(true);
    expect(aws.instance(action.instanceId).lifecycle).toBe('Terminating:Wait');
    expect(await cloud.completeHook(HERE, action)).toBe(true);
    expect(aws.calls.at(-1).params.LifecycleActionResult).toBe('CONTINUE');
    expect(aws.instance(action.instanceId).state).toBe('shutting-down');
    expect([await cloud.heartbeat(HERE, action), await cloud.completeHook(HERE, action)]).toEqual([false, false]);
  });

  it.for([
    'denied',
    { body: '' },
    { status: 400, body: refusalBody('autoscaling', new Refusal(400, 'ValidationError', 'Bad hook name')) },
  ])('is neither completed nor gone when AWS answers %j', async (fault) => {
    const { aws, cloud, action } = await setUpHook();
    aws.fail(fault);

    expect((await errorOf(cloud.completeHook(HERE, action))).message).toContain('CompleteLifecycleAction');
    expect((await errorOf(cloud.heartbeat(HERE, action))).message).toContain('RecordLifecycleActionHeartbeat');
  });
});
