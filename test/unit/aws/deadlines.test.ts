/** Whatever hangs, a call ends on time, frees its socket, and holds up no other scope. */
import { describe, expect, it } from 'vitest';
import { awsFile, errorOf, HERE, OTHER_ACCOUNT, ROLE, setUp, TIMEOUT_MS, using } from './setup.js';

const credentials = { role: { roleArn: ROLE }, profile: { profile: 'role' } };

async function setUpRoles() {
  const world = await setUp({ credentials, attempts: 3 });
  world.aws.addRole(ROLE);
  awsFile(
    'AWS_SHARED_CREDENTIALS_FILE',
    `[base]\naws_access_key_id=AKIDBASE\naws_secret_access_key=base-secret\n[role]\nrole_arn=${ROLE}\nsource_profile=base`,
  );
  return world;
}

describe('a call that hangs', () => {
  it.for([
    ['ec2', 'hang', 'role', 'DiscoveryError'],
    ['ec2', 'stall', 'role', 'DiscoveryError'],
    ['ec2', 'drip', 'role', 'DiscoveryError'],
    ['sts', 'hang', 'role', 'CredentialError'],
    ['sts', 'stall', 'role', 'CredentialError'],
    ['sts', 'drip', 'role', 'CredentialError'],
    ['sts', 'hang', 'profile', 'CredentialError'],
  ])('%s with a %s, for a %s, fails by its deadline and frees its socket', async (row) => {
    const [service, fault, entry, reason] = row;
    const { aws, clock, list } = await setUpRoles();
    const { id } = aws.launch({ account: OTHER_ACCOUNT });
    aws.fail(fault, { service, times: 1 });
    const error = errorOf(list(using(entry)));
    await expect.poll(() => aws.calls.at(-1)?.service).toBe(service);
    clock.advance(TIMEOUT_MS);

    expect(await error).toMatchObject({ reason, message: expect.stringContaining('no complete answer within 30s') });
    await expect.poll(() => aws.unanswered).toBe(0);
    expect(await list(using(entry))).toEqual([id]);
  });

  it.for(['ec2', 'sts'])('closing ends a call that hangs in %s, and refuses later ones', async (service) => {
    const { aws, cloud, list } = await setUpRoles();
    aws.fail('hang', { service });
    const error = errorOf(list(using('role')));
    await expect.poll(() => aws.calls.at(-1)?.service).toBe(service);
    cloud.close();

    expect((await error).message).toBe('the call to AWS was stopped');
    await expect.poll(() => aws.unanswered).toBe(0);
    expect((await errorOf(list())).message).toBe('the call to AWS was stopped');
    expect(aws.calls.at(-1).service).toBe(service);
  });
});

describe('a deadline', () => {
  it('covers one page, so a long listing of prompt pages succeeds', async () => {
    const { aws, cloud, clock } = await setUp({ pageSize: 1 });
    for (let count = 0; count < 3; count++) aws.launch();

    expect(await cloud.describeInstances(HERE, [], { onPage: () => clock.advance(TIMEOUT_MS - 1) })).toHaveLength(3);
  });

  it('counts the attempt that it ends as failed', async () => {
    const { aws, clock, list, observed } = await setUp();
    aws.fail('hang');
    const error = errorOf(list());
    await expect.poll(() => aws.calls.length).toBe(1);
    clock.advance(TIMEOUT_MS);
    await error;

    await expect.poll(() => observed).toMatchObject([{ action: 'DescribeInstances', ok: false }]);
  });
});

it('a region that holds all its sockets delays no other region or identity', async () => {
  const { aws, list } = await setUpRoles();
  const abroad = aws.launch({ region: 'eu-west-1' });
  const assumed = aws.launch({ account: OTHER_ACCOUNT });
  aws.fail('hang', { service: 'ec2', region: 'us-east-1', account: abroad.account });
  for (let count = 0; count < 60; count++) list().catch(() => {});
  await expect.poll(() => aws.unanswered).toBeGreaterThanOrEqual(50);

  expect(await list({ ...HERE, region: 'eu-west-1' })).toEqual([abroad.id]);
  expect(await list(using('role'))).toEqual([assumed.id]);
});
