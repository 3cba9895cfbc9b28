import { LRUCache } from 'lru-cache';
import { describe, expect, it } from 'vitest';
import { sleep } from '../../../plugin/lib/clock.js';
import { CloudError } from '../../../plugin/model/cloud.js';
import { REFRESH_MS, Stage, sourceOf, times } from './stage.js';

const WEB = { tags: { app: 'web' } };
const ofType = (type) => ({ filters: [{ name: 'instance-type', values: [type] }] });
const names = (call, value) => call.filters.some(({ values }) => values.includes(value));

async function manyApps(amount) {
  const stage = new Stage();
  times(amount, (n) => stage.launch(`i-${n}`, { app: `app-${n}` }));
  times(amount, (n) => stage.subscribe(`u${n}`, { tags: { app: `app-${n}` } }));
  await stage.settle();
  return stage;
}

describe('a listing', () => {
  it('that finds nothing new moves its time, but tells no one and keeps the version', async () => {
    const stage = await manyApps(3);
    const before = stage.evidence('u0');
    await stage.run(REFRESH_MS);
    stage.subscribe('u0', { tags: { app: 'app-0' } });
    stage.discovery.fulfil('u0', []);
    expect(stage.callsOf('listing')).toHaveLength(1);
    expect(stage.changes).toEqual([]);
    expect(stage.evidence('u0').version).toBe(before.version);
    expect(stage.source('u0')).toMatchObject({ listedAt: REFRESH_MS, listing: { startedAt: REFRESH_MS } });
    expect(before.sources[0].listing.startedAt).toBe(0);
  });

  it('tells only the upstream whose instances changed, once', async () => {
    const stage = await manyApps(3);
    const versions = times(3, (n) => stage.evidence(`u${n}`).version);
    stage.aws.update('i-1', { state: 'stopped' });
    stage.launch('i-new', { app: 'app-1' });
    await stage.run(REFRESH_MS);
    expect(stage.changes).toEqual(['u1']);
    expect(versions.map((version, n) => version === stage.evidence(`u${n}`).version)).toEqual([true, false, true]);
    expect(stage.running('u1')).toEqual(['i-new']);
  });

  it('that a plan asked for is news whatever it holds, is made once, and reads its groups', async () => {
    const stage = new Stage();
    const selector = { auto_scaling_group: 'web' };
    stage.subscribe('web', selector);
    await stage.settle();
    const needs = [{ kind: 'listing', source: sourceOf(selector), at: 5000 }];
    for (let second = 0; second < 20; second++) {
      stage.discovery.fulfil('web', needs);
      await stage.run(1000);
    }
    expect(stage.calls.map(({ kind, at }) => `${kind} ${at}`).sort()).toEqual(['groups 5000', 'listing 5000']);
    expect(stage.changes).toEqual(['web']);
  });

  it('that is asked for while an earlier one is out starts after that one', async () => {
    const stage = new Stage();
    stage.intercept = () => sleep(stage.clock, 1000);
    stage.subscribe('web', WEB);
    await stage.run(500);
    stage.discovery.fulfil('web', [{ kind: 'listing', source: sourceOf(WEB), at: 400 }]);
    await stage.run(5000);
    expect(stage.calls.map(({ at }) => at)).toEqual([0, 1010]);
  });

  it('has no time of call while it waits for our rate limit, and tells when the call goes out', async () => {
    const stage = new Stage();
    stage.intercept = () => sleep(stage.clock, 60_000);
    times(80, (n) => stage.subscribe(`u${n}`, ofType(`type-${n}`)));
    await stage.settle(6000);
    const { version } = stage.evidence('u79');
    expect(stage.source('u79')).toMatchObject({ calledAt: undefined, failure: undefined });
    await stage.run(6000);
    expect(stage.source('u79').calledAt).toBe(stage.calls.at(-1).at);
    expect(stage.changes).toContain('u79');
    expect(stage.evidence('u79').version).not.toBe(version);
  });

  it('of a new selector goes before the refreshes that wait', async () => {
    const stage = new Stage();
    times(100, (n) => stage.subscribe(`u${n}`, ofType(`type-${n}`)));
    await stage.settle(REFRESH_MS + 1000);
    stage.subscribe('web', WEB);
    await stage.run(50);
    expect(stage.running('web')).toEqual([]);
  });

  it('that fails keeps the last, backs off, and is told and logged once', async () => {
    const stage = await manyApps(1);
    stage.fail('listing', 'AuthorizationError');
    await stage.run(5 * REFRESH_MS);
    expect(stage.source('u0').failure.reason).toBe('AuthorizationError');
    expect(stage.running('u0')).toEqual(['i-0']);
    expect(stage.calls).toHaveLength(8);
    expect(stage.changes).toEqual(['u0']);
    expect(stage.logs.filter(({ level }) => level === 'warn')).toHaveLength(1);
    stage.heal();
    await stage.run(REFRESH_MS);
    expect(stage.source('u0').failure).toBeUndefined();
    expect(stage.changes).toEqual(['u0', 'u0']);
  });

  it('that was evicted comes back as news', async () => {
    const cache = new LRUCache({ max: 10 });
    const stage = new Stage({ cache });
    stage.subscribe('web', WEB);
    await stage.settle();
    cache.clear();
    expect(stage.source('web').listing).toBeUndefined();
    await stage.run(REFRESH_MS);
    expect(stage.changes).toEqual(['web']);
  });

  it('is made again after a bug, which reaches the guard', async () => {
    const stage = new Stage();
    stage.logs.push = () => {
      stage.logs.push = Array.prototype.push;
      throw new Error('a bug');
    };
    stage.subscribe('web', WEB);
    await stage.run(6000);
    expect(stage.bugs.splice(0)).toEqual([new Error('a bug')]);
    expect(stage.running('web')).toEqual([]);
  });

  it('leaves no timer and makes no call after a stop', async () => {
    const stage = new Stage();
    stage.subscribe('web', { auto_scaling_group: 'web' });
    await stage.settle();
    const looked = stage.event('i-unknown');
    await stage.settle(100);
    stage.discovery.stop();
    stage.subscribe('late', WEB);
    expect(await looked).toBeUndefined();
    expect(stage.clock.pending).toBe(0);
  });
});

describe('a selector that makes a shared listing fail', () => {
  const failing = (stage) => times(64, (n) => `u${n}`).filter((upstream) => stage.source(upstream).failure);

  it('fails alone when EC2 refuses it, and is merged again once EC2 takes it', async () => {
    const stage = await manyApps(64);
    stage.intercept = (call) => {
      if (names(call, 'app-7')) throw new CloudError('DiscoveryError', 'bad value', { invalid: true });
    };
    await stage.run(REFRESH_MS);
    expect(failing(stage)).toEqual(['u7']);
    expect(stage.changes).toEqual(['u7']);
    await stage.settle(2 * REFRESH_MS);
    await stage.run(REFRESH_MS);
    expect(stage.calls).toHaveLength(2);
    stage.heal();
    await stage.settle(REFRESH_MS);
    await stage.run(REFRESH_MS);
    expect(stage.calls).toHaveLength(1);
  });

  it('comes to fail alone whatever the error', async () => {
    const stage = await manyApps(64);
    stage.intercept = (call) => {
      if (names(call, 'app-7')) throw new CloudError('DiscoveryError', 'the reply is too large');
    };
    await stage.run(5 * REFRESH_MS);
    expect(failing(stage)).toEqual(['u7']);
  });

  it('is not searched for in an outage', async () => {
    const stage = await manyApps(64);
    stage.fail('listing');
    await stage.settle(10 * REFRESH_MS);
    await stage.run(REFRESH_MS);
    expect(failing(stage)).toHaveLength(64);
    expect(stage.callsOf('listing').length).toBeLessThanOrEqual(4);
  });
});
