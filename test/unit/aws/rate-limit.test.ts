/** We keep to our part of AWS's bucket of 100 calls, refilled at 20 a second. */
import { describe, expect, it } from 'vitest';
import { Limiter } from '../../../plugin/adapters/aws/limiter.js';
import { manualClock } from '../../support/manual-clock.js';
import { errorOf, HERE, OTHER_ACCOUNT, ROLE, setUp, using } from './setup.js';

describe('the limiter', () => {
  const waits = (limiter, count, share, longestMs = Infinity) =>
    Array.from({ length: count }, () => limiter.reserve('bucket', share, longestMs));

  it('gives a quarter share 25 calls at once and then 5 a second, however long it was idle', () => {
    const clock = manualClock();
    const limiter = new Limiter(clock);
    const expected = [...Array(25).fill(0), 200, 400, 600];

    expect(waits(limiter, 28, 0.25)).toEqual(expected);
    clock.advance(3_600_000);
    expect(waits(limiter, 28, 0.25)).toEqual(expected);
  });

  it('lets the smallest share make one call', () => {
    expect(waits(new Limiter(manualClock()), 2, 0.001)).toEqual([0, 50_000]);
  });

  it('charges nothing for a call that it turns away', () => {
    const clock = manualClock();
    const limiter = new Limiter(clock);

    expect(waits(limiter, 4, 0.01, 5000)).toEqual([0, 5000, undefined, undefined]);
    clock.advance(10_000);
    expect(waits(limiter, 1, 0.01)).toEqual([0]);
  });
});

describe('calls', () => {
  /** One call at once, and the next 50 s later: longer than any call may wait. */
  const rateShare = 0.001;

  it('over the limit wait their turn', async () => {
    const { aws, clock, list } = await setUp({ rateShare: 0.01 });
    await list();
    const second = list();
    clock.advance(4999);
    // Time enough for the second to arrive, were it not waiting.
    for (const region of ['eu-west-1', 'eu-west-2']) await list({ ...HERE, region });
    clock.advance(1);
    await second;

    expect(aws.calls.map(({ region }) => region)).toEqual(['us-east-1', 'eu-west-1', 'eu-west-2', 'us-east-1']);
  });

  it('that would wait too long are Throttled at once, and never reach AWS', async () => {
    const { aws, list } = await setUp({ rateShare });
    await list();

    expect(await errorOf(list())).toMatchObject({
      reason: 'Throttled',
      message: expect.stringContaining('over our own rate limit: raise aws.rate_share'),
    });
    expect(aws.calls).toHaveLength(1);
  });

  it('are paced at each retry too', async () => {
    const { aws, list } = await setUp({ rateShare, attempts: 3 });
    aws.fail('unavailable');
    await errorOf(list());

    expect(aws.calls).toHaveLength(1);
  });

  it('with plain keys join their account once a listing has named it', async () => {
    const { aws, list } = await setUp({ rateShare, credentials: { role: { roleArn: ROLE } } });
    aws.addRole(ROLE);
    aws.addKey('AKIDSANDBOX', OTHER_ACCOUNT);
    aws.launch({ account: OTHER_ACCOUNT });
    await list();
    await list(using('role'));

    expect((await errorOf(list())).reason).toBe('Throttled');
  });

  it('share a limit within an account, and not across accounts, regions or actions', async () => {
    const role = { roleArn: ROLE };
    const { aws, cloud, list } = await setUp({ rateShare, credentials: { one: role, two: role } });
    aws.addRole(ROLE);
    aws.launch({ account: OTHER_ACCOUNT });
    await list(using('one'));

    expect((await errorOf(list(using('two')))).reason).toBe('Throttled');
    expect(await list()).toEqual([]);
    expect(await list({ region: 'eu-west-1', credentials: 'two' })).toEqual([]);
    expect(await cloud.describeMembers(using('two'))).toEqual([]);
  });
});
