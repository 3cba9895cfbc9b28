/** We keep to our part of AWS's bucket of 100 calls, refilled at 20 a second, and take turns at it. */
import { describe, expect, it } from 'vitest';
import { Limiter, MAX_WAITING } from '../../../plugin/adapters/aws/limiter.js';
import { TestClock } from '../../support/clock.js';
import { errorOf, HERE, OTHER_ACCOUNT, ROLE, setUp, TIMEOUT_MS, using } from './setup.js';

describe('the limiter', () => {
  /** `take` gives the list of the times at which its calls get their tokens. */
  function limiterWith(share) {
    const clock = new TestClock();
    const limiter = new Limiter(clock, () => share);
    const take = (count, owner, urgent) => {
      const times = [];
      const note = () => times.push(clock.now());
      for (let n = 0; n < count; n++) limiter.take('bucket', { owner, urgent })?.then(note) ?? note();
      return times;
    };
    return { clock, limiter, take };
  }

  it('gives a quarter share 25 calls at once and then 5 a second, however long it was idle', async () => {
    const { clock, take } = limiterWith(0.25);
    for (const start of [0, 3_600_000]) {
      const times = take(28, 'a', true);
      await clock.run(3_600_000);

      expect(times.map((time) => time - start)).toEqual([...Array(25).fill(0), 200, 400, 600]);
    }
  });

  it.for([true, false])('lets the smallest share make one call (urgent: %s)', async (urgent) => {
    const { clock, take } = limiterWith(0.001);
    const times = take(2, 'a', urgent);
    await clock.run(60_000);

    expect(times).toEqual([0, 50_000]);
  });

  it('has tokens ready for urgent calls behind any backlog of routine ones', async () => {
    const { clock, take } = limiterWith(0.25);
    take(1000, 'noisy', false);
    await clock.run(10_100);
    const times = take(6, 'quiet', true);
    await clock.run(1000);

    expect(times).toEqual([...Array(5).fill(10_100), 10_200]);
  });

  it.for([true, false])('delays an owner by one call of a noisy one (urgent: %s)', async (urgent) => {
    const { clock, take } = limiterWith(0.25);
    take(1000, 'noisy', urgent);
    const times = take(2, 'quiet', urgent);
    await clock.run(1000);

    expect(times).toEqual([400, 800]);
  });

  it('gives routine calls one token in twenty under a backlog of urgent ones', async () => {
    const { clock, take } = limiterWith(0.25);
    take(1000, 'heartbeats', true);
    const times = take(2, 'refresh', false);
    await clock.run(9000);

    expect(times).toEqual([4000, 8000]);
  });

  it('turns a call away when too many of its kind wait, and leaves no timer when released', async () => {
    const { clock, limiter, take } = limiterWith(0.01);
    const times = take(MAX_WAITING + 1, 'a', false);

    expect(() => take(1, 'b', false)).toThrow('wait for our own rate limit: raise aws.rate_share');
    expect(() => take(1, 'b', true)).not.toThrow();
    limiter.release();
    await clock.run(0);
    expect([times.length, clock.pending]).toEqual([MAX_WAITING + 1, 0]);
  });
});

describe('calls', () => {
  /** One call at once, and the next 50 s later: longer than the timeout. */
  const rateShare = 0.001;
  const REFILL_MS = 50_000;

  /** Whether the call had to wait. One that does is left waiting. */
  const waits = (call) =>
    new Promise((resolve) =>
      call({ onSent: (sent) => sent || resolve(true) }).then(
        () => resolve(false),
        () => {},
      ),
    );
  const listingWaits = (cloud, scope) => waits((options) => cloud.describeInstances(scope, [], options));

  it('wait for their turn at every page and retry, say so, and use up no time by that', async () => {
    const { aws, cloud, clock } = await setUp({ rateShare, pageSize: 1, attempts: 2 });
    for (let count = 0; count < 2; count++) aws.launch();
    aws.fail('unavailable', { times: 1 });
    const told = [];
    const listing = cloud.describeInstances(HERE, [], { onSent: (sent) => told.push(sent) });
    for (const calls of [1, 2]) {
      await expect.poll(() => told.length).toBe(2 * calls);
      expect(aws.calls).toHaveLength(calls);
      clock.advance(REFILL_MS);
    }

    expect(await listing).toHaveLength(2);
    expect(told).toEqual([true, false, true, false, true]);
  });

  it('have their whole timeout once they are sent, and no more', async () => {
    const { aws, clock, list } = await setUp({ rateShare });
    await list();
    aws.fail('hang');
    const error = errorOf(list());
    clock.advance(REFILL_MS);
    await expect.poll(() => aws.calls.length).toBe(2);
    clock.advance(TIMEOUT_MS - 1);
    expect(await Promise.race([error, clock.run(0)])).toBeUndefined();
    clock.advance(1);

    expect((await error).message).toContain('no complete answer within 30s');
  });

  it('that wait are ended by closing', async () => {
    const { aws, cloud, clock, list } = await setUp({ rateShare });
    await list();
    const error = errorOf(list());
    cloud.close();

    expect((await error).message).toBe('the call to AWS was stopped');
    expect([aws.calls.length, clock.pending]).toEqual([1, 0]);
  });

  it('with plain keys join their account once a listing has named it', async () => {
    const { aws, cloud, list } = await setUp({ rateShare, credentials: { role: { roleArn: ROLE } } });
    aws.addRole(ROLE);
    aws.addKey('AKIDSANDBOX', OTHER_ACCOUNT);
    aws.launch({ account: OTHER_ACCOUNT });
    await list();

    expect([await listingWaits(cloud, HERE), await listingWaits(cloud, using('role'))]).toEqual([true, true]);
  });

  it('share a limit within an account, and not across accounts, regions or services', async () => {
    const role = { roleArn: ROLE };
    const { aws, cloud, list } = await setUp({ rateShare, credentials: { one: role, two: role } });
    aws.addRole(ROLE);
    await list(using('one'));

    expect(await listingWaits(cloud, using('two'))).toBe(true);
    expect(await listingWaits(cloud, HERE)).toBe(false);
    expect(await listingWaits(cloud, { region: 'eu-west-1', credentials: 'two' })).toBe(false);
    expect(await waits((options) => cloud.describeMembers(using('two'), {}, options))).toBe(false);
  });

  it('of Auto Scaling share one limit, where hooks go before reads and a completion passes heartbeats', async () => {
    const { aws, cloud, clock } = await setUp({ rateShare });
    const action = { group: 'g', hook: 'drain', instanceId: 'i-1' };
    await cloud.describeMembers(HERE, { instanceIds: ['i-1'] });
    const read = cloud.describeMembers(HERE);
    const [first, second] = [cloud.heartbeat(HERE, action), cloud.heartbeat(HERE, action)];
    const completion = cloud.completeHook(HERE, action, 'CONTINUE');
    for (const [index, call] of [first, completion, second, read].entries()) {
      clock.advance(REFILL_MS);
      await call;

      expect(aws.calls).toHaveLength(index + 2);
    }
  });
});
