/** An entry yields the identity that it names or an error, recovers by itself, and gives no secret away. */
import { inspect } from 'node:util';
import { describe, expect, it, vi } from 'vitest';
import { Refusal, refusalBody } from '../../../examples/sandbox/aws/wire.js';
import {
  awsFile,
  errorOf,
  HERE,
  OTHER_ACCOUNT,
  ROLE,
  settingsWith,
  setUp,
  using,
  withoutEnvironmentKeys,
} from './setup.js';

const MINUTE = 60_000;
const keys = (accessKeyId) => ({ accessKeyId, secretAccessKey: 'a-secret-key' });
const profile = (name, key) => `[${name}]\naws_access_key_id=${key}\naws_secret_access_key=a-secret-key\n`;
const signers = (aws) => aws.calls.map(({ service, accessKeyId }) => `${service} ${accessKeyId.replace(/\d+$/, '')}`);

async function setUpRole(role = {}, entry = {}) {
  const world = await setUp({ credentials: { payments: { roleArn: ROLE, ...entry } } });
  world.aws.addRole(ROLE, role);
  world.aws.launch();
  const { id } = world.aws.launch({ account: OTHER_ACCOUNT });
  return { ...world, theirs: [id], list: () => world.list(using('payments')) };
}

describe('an identity', () => {
  it.for([
    ['the default chain', {}, ['ec2 AKIDSANDBOX']],
    ['keys', { keys: keys('AKIDOWN') }, ['ec2 AKIDOWN']],
    ['a profile', { profile: 'base' }, ['ec2 AKIDBASE']],
    ['a profile with a role', { profile: 'role' }, ['sts AKIDBASE', 'ec2 ASIASANDBOX']],
    ['a role', { roleArn: ROLE }, ['sts AKIDSANDBOX', 'ec2 ASIASANDBOX']],
    ['a role over keys', { roleArn: ROLE, keys: keys('AKIDOWN') }, ['sts AKIDOWN', 'ec2 ASIASANDBOX']],
    ['a role over a profile', { roleArn: ROLE, profile: 'base' }, ['sts AKIDBASE', 'ec2 ASIASANDBOX']],
  ])('from %s signs the calls', async ([, entry, expected]) => {
    const { aws, list } = await setUp({ credentials: { entry } });
    aws.addRole(ROLE);
    awsFile('AWS_SHARED_CREDENTIALS_FILE', profile('base', 'AKIDBASE'));
    awsFile('AWS_CONFIG_FILE', `[profile role]\nrole_arn=${ROLE}\nsource_profile=base\n`);
    await list(using('entry'));

    expect(signers(aws)).toEqual(expected);
  });

  it('from a web identity, as on EKS, is renewed with the token that the file then holds', async () => {
    const { aws, clock, list } = await setUp();
    withoutEnvironmentKeys();
    aws.addRole(ROLE);
    const { id } = aws.launch({ account: OTHER_ACCOUNT });
    vi.stubEnv('AWS_ROLE_ARN', ROLE);
    const replace = awsFile('AWS_WEB_IDENTITY_TOKEN_FILE', 'first-token');
    expect(await list()).toEqual([id]);
    replace('second-token');
    clock.advance(60 * MINUTE);

    expect(await list()).toEqual([id]);
    expect(aws.calls.flatMap(({ params }) => params.WebIdentityToken ?? [])).toEqual(['first-token', 'second-token']);
  });

  it.for([
    ['absent', "the controller's file has no credentials named absent"],
    ['misspelt', /^could not load credentials misspelt: .*\[prodd\]/],
  ])('that is %s is an error, though the environment has keys', async ([name, words]) => {
    const { aws, list } = await setUp({ credentials: { misspelt: { profile: 'prodd' } } });

    expect(await errorOf(list(using(name)))).toMatchObject({
      reason: 'CredentialError',
      message: expect.stringMatching(words),
    });
    expect(aws.calls).toEqual([]);
  });

  it('that the default chain cannot find is an error', async () => {
    const { list } = await setUp();
    withoutEnvironmentKeys();

    expect(await errorOf(list())).toMatchObject({
      reason: 'CredentialError',
      message: expect.stringContaining('could not load the default credentials'),
    });
  });
});

describe('a role', () => {
  it('is assumed with its external id, once for many calls', async () => {
    const { aws, cloud, list, theirs, observed } = await setUpRole({ externalId: 'x1' }, { externalId: 'x1' });

    expect(await Promise.all([list(), list(), list()])).toEqual([theirs, theirs, theirs]);
    expect(await cloud.checkCredentials(using('payments'))).toEqual({ account: OTHER_ACCOUNT });
    expect(aws.count('AssumeRole')).toBe(1);
    expect(aws.calls[0].params).toMatchObject({ RoleArn: ROLE, ExternalId: 'x1', RoleSessionName: 'apisix-ec2' });
    expect(observed[0]).toEqual({ kind: 'aws-call', region: 'us-east-1', action: 'AssumeRole', ok: true });
  });

  it('a wrong external id is a CredentialError, with no fall-back to the base identity', async () => {
    const { aws, list } = await setUpRole({ externalId: 'x1' }, { externalId: 'x2' });

    expect(await errorOf(list())).toMatchObject({
      reason: 'CredentialError',
      message: expect.stringMatching(
        /^could not assume arn:.*discovery for credentials payments: .*sts:TagSession.*the external id$/,
      ),
    });
    expect(aws.count('DescribeInstances')).toBe(0);
  });

  it("nor is there one when the role is the default chain's profile", async () => {
    const { aws, list } = await setUp();
    aws.addRole(ROLE, { externalId: 'x1' });
    awsFile('AWS_SHARED_CREDENTIALS_FILE', profile('default', 'AKIDBASE'));
    awsFile('AWS_CONFIG_FILE', `[profile role]\nrole_arn=${ROLE}\nsource_profile=default\nexternal_id=x2\n`);
    withoutEnvironmentKeys();
    vi.stubEnv('AWS_PROFILE', 'role');

    expect((await errorOf(list())).reason).toBe('CredentialError');
    expect(signers(aws)).toEqual(['sts AKIDBASE']);
  });

  it.for([
    [{ body: '' }, 'CredentialError'],
    [{ body: '<html>Sign in</html>' }, 'CredentialError'],
    ['truncate', 'CredentialError'],
    ['throttled', 'Throttled'],
  ])('is not assumed when STS answers %j', async ([fault, reason]) => {
    const { aws, list, theirs } = await setUpRole();
    aws.fail(fault, { service: 'sts', times: 1 });

    expect((await errorOf(list())).reason).toBe(reason);
    expect(await list()).toEqual(theirs);
  });

  it('is renewed before it expires, and no call waits for that', async () => {
    const { aws, clock, list, theirs } = await setUpRole();
    await list();
    aws.fail('hang', { service: 'sts' });
    clock.advance(56 * MINUTE);

    expect(await list()).toEqual(theirs);
    await expect.poll(() => aws.count('AssumeRole')).toBe(2);
  });

  it('serves while renewal fails, signs nothing once expired, and recovers at once', async () => {
    const { aws, clock, list, theirs } = await setUpRole();
    await list();
    const heal = aws.fail('unavailable', { service: 'sts' });
    clock.advance(56 * MINUTE);
    expect(await list()).toEqual(theirs);
    await expect.poll(() => aws.count('AssumeRole')).toBe(2);
    clock.advance(4 * MINUTE);

    expect((await errorOf(list())).reason).toBe('CredentialError');
    expect(aws.count('DescribeInstances')).toBe(2);
    heal();
    expect(await list()).toEqual(theirs);
  });

  it('is assumed anew when the date passes its expiry, as after a suspension', async () => {
    const { aws, clock, list } = await setUpRole();
    await list();
    clock.stepWall(61 * MINUTE);
    await list();

    expect(signers(aws).map((signer) => signer.split(' ')[0])).toEqual(['sts', 'ec2', 'sts', 'ec2']);
  });

  it('is assumed anew when AWS ends the session early', async () => {
    const { aws, list, theirs } = await setUpRole();
    await list();
    aws.expireKey(aws.calls.at(-1).accessKeyId);

    expect((await errorOf(list())).reason).toBe('CredentialError');
    expect(await list()).toEqual(theirs);
  });

  it('is assumed anew soon after a denial, which is how a revoked session looks', async () => {
    const { aws, clock, list } = await setUpRole();
    aws.fail('denied', { service: 'ec2', times: 1 });
    await errorOf(list());
    clock.advance(15_000);
    await list();

    await expect.poll(() => aws.count('AssumeRole')).toBe(2);
  });
});

describe('a credentials file', () => {
  it.for([
    ['the default chain', HERE],
    ['a profile', using('profile')],
    ['a role over a profile', using('role')],
  ])('replaced by rename after its key expired, it restores %s', async ([, scope]) => {
    const credentials = { profile: { profile: 'default' }, role: { profile: 'default', roleArn: ROLE } };
    const { aws, clock, list } = await setUp({ credentials });
    withoutEnvironmentKeys();
    aws.addRole(ROLE);
    aws.launch();
    aws.launch({ account: OTHER_ACCOUNT });
    const replace = awsFile('AWS_SHARED_CREDENTIALS_FILE', profile('default', 'AKIDOLD'));
    expect(await list(scope)).toHaveLength(1);
    aws.expireKey('AKIDOLD');
    if (scope.credentials === 'role') clock.advance(60 * MINUTE);
    expect((await errorOf(list(scope))).reason).toBe('CredentialError');
    replace(profile('default', 'AKIDNEW'));

    expect(await list(scope)).toHaveLength(1);
  });

  it('is read again within five minutes, so a rotation ahead of time fails no call', async () => {
    const { aws, clock, list } = await setUp({ credentials: { entry: { profile: 'base' } } });
    const replace = awsFile('AWS_SHARED_CREDENTIALS_FILE', profile('base', 'AKIDOLD'));
    await list(using('entry'));
    replace(profile('base', 'AKIDNEW'));
    clock.advance(5 * MINUTE);

    await expect.poll(() => list(using('entry')).then(() => aws.calls.at(-1).accessKeyId)).toBe('AKIDNEW');
  });
});

describe('a reload', () => {
  it('keeps the session of an unchanged entry, and drops that of a changed or removed one', async () => {
    const entry = { roleArn: ROLE };
    const { aws, cloud, list } = await setUp({ credentials: { same: entry, changed: entry, removed: entry } });
    aws.addRole(ROLE);
    for (const name of ['same', 'changed', 'removed']) await list(using(name));
    aws.calls.length = 0;
    cloud.configure(settingsWith({ credentials: { same: { ...entry }, changed: { keys: keys('AKIDOWN') } } }));
    for (const name of ['same', 'changed']) await list(using(name));

    expect(signers(aws)).toEqual(['ec2 ASIASANDBOX', 'ec2 AKIDOWN']);
    expect((await errorOf(list(using('removed')))).reason).toBe('CredentialError');
  });

  it('lets a listing finish as whom it began', async () => {
    const { aws, cloud } = await setUp({ pageSize: 1, credentials: { entry: { keys: keys('AKIDOLD') } } });
    for (let count = 0; count < 3; count++) aws.launch();
    const reload = () => cloud.configure(settingsWith({ credentials: { entry: { keys: keys('AKIDNEW') } } }));

    expect(await cloud.describeInstances(using('entry'), [], { onPage: reload })).toHaveLength(3);
    expect(new Set(signers(aws))).toEqual(new Set(['ec2 AKIDOLD']));
  });
});

describe('an error', () => {
  const SECRET = 'do-not-print';
  const secretKeys = { accessKeyId: 'AKIDOWN', secretAccessKey: `${SECRET}-key`, sessionToken: `${SECRET}-token` };
  const refusal = (service, code, words) => ({
    status: 403,
    body: refusalBody(service, new Refusal(403, code, words)),
  });

  it.for([
    ['ec2', { keys: secretKeys }, `${SECRET}-key, ${SECRET}-token`],
    ['ec2', { keys: secretKeys }, `The Canonical String should have been\n'x-amz-security-token:${SECRET}'`],
    ['ec2', { keys: secretKeys }, `Denied. Encoded authorization failure message: ${SECRET}`],
    ['sts', { keys: secretKeys, roleArn: ROLE, externalId: `${SECRET}-id` }, `${SECRET}-id, ${SECRET}-token`],
    ['sts', { profile: 'base', roleArn: ROLE }, `Bad token ${SECRET}-token`],
  ])('hides the secrets that %s quotes (%#)', async ([service, entry, words]) => {
    const { aws, list } = await setUp({ credentials: { entry } });
    awsFile('AWS_SHARED_CREDENTIALS_FILE', `${profile('base', 'AKIDBASE')}aws_session_token=${SECRET}-token\n`);
    aws.fail(refusal(service, 'SignatureDoesNotMatch', words));
    const error = await errorOf(list(using('entry')));

    expect(error.message).toContain('SignatureDoesNotMatch');
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain(SECRET);
  });

  it.for([`echo ${SECRET} >&2; exit 1`, `echo ${SECRET}`])('hides the credential_process `%s`', async (command) => {
    const { list } = await setUp({ credentials: { entry: { profile: 'tool' } } });
    awsFile('AWS_CONFIG_FILE', `[profile tool]\ncredential_process=${command}\n`);
    const error = await errorOf(list(using('entry')));

    expect(error.message).toContain('credential_process');
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain(SECRET);
  });

  it('hides a reply of STS that was cut short', async () => {
    const { aws, list } = await setUpRole();
    aws.fail({ body: `<AssumeRoleResponse><AssumeRoleResult><Credentials><SecretAccessKey>${SECRET}</Secret` });

    expect(inspect(await errorOf(list()), { depth: null, showHidden: true })).not.toContain(SECRET);
  });

  it('is one short line of plain text, whatever the reply held', async () => {
    const { aws, list } = await setUp();
    aws.fail(refusal('ec2', 'Odd', `red\u009b31m\t${'long '.repeat(1000)}`));

    expect((await errorOf(list())).message).toMatch(/^[ -~]{100,600}$/);
  });
});
