import { describe, expect, it } from 'vitest';
import { sleep } from '../../../plugin/lib/clock.js';
import { REFRESH_MS, SCOPE, Stage, times } from './stage.js';

const WEB = { tags: { app: 'web' } };
const ofType = (type) => ({ filters: [{ name: 'instance-type', values: [type] }] });
const lookup = (instanceId, at = 0) => ({ kind: 'lookup', scope: SCOPE, instanceId, at });

async function web(selector = WEB) {
  const stage = new Stage();
  for (const id of ['i-a', 'i-b']) stage.launch(id, WEB.tags, { group: 'web', zone: `us-east-1${id.at(-1)}` });
  stage.subscribe('web', selector);
  await stage.settle();
  return stage;
}

/** A hundred upstreams whose filters only AWS can judge, just after a refresh has begun to queue their listings. */
async function rawFilters() {
  const stage = new Stage();
  times(100, (n) => stage.launch(`i-${n}`, { team: 'ours' }, { type: `type-${n}` }));
  times(100, (n) => stage.subscribe(`u${n}`, ofType(`type-${n}`)));
  await stage.settle(REFRESH_MS + 500);
  return stage;
}

describe('an event', () => {
  it.each([
    ['tags', WEB],
    ['a filter on a tag', { filters: [{ name: 'tag:app', values: ['we*'] }] }],
    ['a filter that only AWS can judge', { filters: [{ name: 'tag:app', values: ['w?b'] }] }],
  ])('adds, retags and stops an instance under %s without a listing', async (_kind, selector) => {
    const stage = await web(selector);
    stage.launch('i-c', WEB.tags);
    stage.aws.update('i-a', { tags: { app: 'other' } });
    stage.aws.update('i-b', { state: 'stopping' });
    for (const id of ['i-a', 'i-b', 'i-c']) void stage.event(id);
    await stage.run();
    expect(stage.running('web')).toEqual(['i-c']);
    expect(stage.callsOf('listing')).toEqual([]);
  });

  it('that changes nothing tells no one', async () => {
    const stage = await web();
    stage.launch('i-other', { app: 'other' });
    const found = Promise.all([stage.event('i-a'), stage.event('i-other')]);
    await stage.run();
    expect((await found).map(({ id }) => id)).toEqual(['i-a', 'i-other']);
    expect(stage.changes).toEqual([]);
  });

  it('is looked into again until EC2 shows it, four times at most', async () => {
    const stage = await web();
    void stage.event('i-late');
    await stage.run(2000);
    stage.launch('i-late', WEB.tags);
    await stage.settle(2000);
    expect(stage.running('web')).toContain('i-late');
    void stage.event('i-never');
    await stage.run(20_000);
    expect(stage.callsOf('lookup')).toHaveLength(4);
  });

  it('is not undone by a listing that was already out', async () => {
    const stage = await web();
    stage.launch('i-c', WEB.tags);
    stage.intercept = ({ kind }) => kind === 'listing' && sleep(stage.clock, 5000);
    await stage.run(REFRESH_MS);
    stage.aws.update('i-a', { state: 'stopped' });
    stage.aws.update('i-c', { tags: { app: 'other' } });
    stage.launch('i-d', WEB.tags);
    for (const id of ['i-a', 'i-c', 'i-d']) void stage.event(id);
    await stage.run(6000);
    expect(stage.source('web').listedAt).toBe(REFRESH_MS);
    expect(stage.running('web')).toEqual(['i-b', 'i-d']);
  });

  it('outlasts a listing that lags behind it, but only for some seconds', async () => {
    const stage = await web();
    await stage.run(REFRESH_MS - 3000);
    stage.launch('i-c', WEB.tags);
    void stage.event('i-c');
    await stage.run();
    stage.aws.forget('i-c');
    await stage.run(5000);
    expect(stage.running('web')).toContain('i-c');
    await stage.run(REFRESH_MS);
    expect(stage.running('web')).not.toContain('i-c');
  });

  it('that showed an instance shutting down outranks listings for two minutes, and is then forgotten', async () => {
    const stage = await web();
    stage.aws.update('i-a', { state: 'shutting-down' });
    void stage.event('i-a');
    await stage.run();
    stage.aws.update('i-a', { state: 'running' });
    await stage.run(4 * REFRESH_MS);
    expect(stage.running('web')).toEqual(['i-b']);
    await stage.run(REFRESH_MS);
    expect(stage.running('web')).toEqual(['i-a', 'i-b']);
  });

  it('does not let a stopped instance back under filters that it no longer passes', async () => {
    const stage = await web(ofType('m6i.large'));
    stage.aws.update('i-a', { state: 'stopped' });
    await stage.run(REFRESH_MS);
    stage.aws.update('i-a', { state: 'running', type: 'other' });
    void stage.event('i-a');
    for (let step = 0; step < 10; step++) {
      await stage.run(5);
      expect(stage.running('web')).toEqual(['i-b']);
    }
  });
});

describe("events about other people's instances", () => {
  it('cost two calls each beside a hundred raw filters, and delay none of ours', async () => {
    const stage = await rawFilters();
    for (let n = 0; n < 20; n++) {
      void stage.event(stage.launch(`i-foreign-${n}`, { team: 'theirs' }).id);
      await stage.run(5);
      stage.aws.update(`i-${n}`, { state: 'shutting-down' });
      void stage.event(`i-${n}`);
      await stage.run(250);
      expect(stage.running(`u${n}`)).toEqual([]);
      await stage.run(745);
    }
    expect(stage.callsOf('lookup')).toHaveLength(3 * 20);
  });

  it('do not hide a launch of ours, which takes a few calls to place', async () => {
    const stage = await rawFilters();
    await stage.settle(25_000);
    stage.launch('i-new', { team: 'ours' }, { type: 'type-42' });
    void stage.event('i-new');
    await stage.run(250);
    expect(stage.running('u42')).toEqual(['i-42', 'i-new']);
    expect(stage.changes).toEqual(['u42']);
    expect(stage.calls.length).toBeLessThanOrEqual(16);
  });

  it('take two calls a second in a flood', async () => {
    const stage = await web();
    for (let n = 0; n < 400; n++) {
      void stage.event(`i-foreign-${n}`);
      await stage.run(50);
    }
    expect(stage.callsOf('lookup').length).toBeLessThanOrEqual(2 * 20 + 6);
  });

  it('are passed over beyond 5,000 at once, and ours are not', async () => {
    const stage = await web();
    times(6000, (n) => stage.event(`i-foreign-${n}`));
    stage.aws.update('i-a', { state: 'stopped' });
    void stage.event('i-a');
    await stage.run(50);
    expect(stage.running('web')).toEqual(['i-b']);
    await stage.run(25_000);
    const lookups = stage.callsOf('lookup');
    expect(new Set(lookups.flatMap(({ ids }) => ids)).size).toBe(5001);
    expect(Math.max(...lookups.map(({ ids }) => ids.length))).toBe(200);
  });
});

describe("a plan's lookup", () => {
  it('is made once for its time, and is news only if the answer is', async () => {
    const stage = await web();
    stage.discovery.fulfil('web', [lookup('i-a'), lookup('i-none')]);
    expect(stage.discovery.isLooking('web')).toBe(true);
    await stage.run();
    expect(stage.discovery.isLooking('web')).toBe(false);
    expect([...stage.evidence('web').lookups].map(([id, { instance }]) => [id, instance?.state])).toEqual([
      ['i-a', 'running'],
      ['i-none', undefined],
    ]);
    stage.discovery.fulfil('web', [lookup('i-a'), lookup('i-none')]);
    await stage.run();
    stage.discovery.fulfil('web', [lookup('i-a', 5000)]);
    await stage.run(10_000);
    expect(stage.callsOf('lookup').map(({ at }) => at)).toEqual([1000, 5000]);
    expect(stage.changes).toEqual(['web']);
    expect([...stage.evidence('web').lookups.keys()]).toEqual(['i-a']);
  });

  it('that fails leaves the last, and is tried again', async () => {
    const stage = await web();
    stage.discovery.fulfil('web', [lookup('i-a')]);
    await stage.settle();
    stage.fail('lookup');
    stage.aws.update('i-a', { state: 'stopped' });
    stage.discovery.fulfil('web', [lookup('i-a', 2000)]);
    await stage.run(10_000);
    expect(stage.evidence('web').lookups.get('i-a').instance.state).toBe('running');
    expect(stage.discovery.isLooking('web')).toBe(false);
    expect(stage.calls).toHaveLength(3);
    stage.heal();
    await stage.run(10_000);
    expect(stage.evidence('web').lookups.get('i-a').instance.state).toBe('stopped');
  });

  it('is in the first call, however many another upstream asks for', async () => {
    const stage = await web();
    const many = times(1000, (n) => lookup(`i-${n}`));
    stage.discovery.fulfil('greedy', many);
    stage.discovery.fulfil('web', [lookup('i-a')]);
    await stage.run();
    expect(stage.calls.slice(0, 2).flatMap(({ ids }) => ids)).toContain('i-a');
  });

  it('waits half a second at most for a call that hangs, and four calls are out at most', async () => {
    const stage = await web();
    stage.intercept = () => sleep(stage.clock, 20_000);
    for (let n = 0; n < 10; n++) {
      stage.discovery.fulfil(`u${n}`, [lookup(`i-${n}`)]);
      await stage.run(250);
    }
    expect(stage.calls.map(({ at }) => at)).toEqual([1000, 1500, 2000, 2500]);
  });
});

describe('while a zone is disrupted', () => {
  async function disrupted(selector) {
    const stage = await web(selector);
    stage.disruptedZone = 'us-east-1a';
    await stage.run(REFRESH_MS);
    stage.launch('i-lost', WEB.tags, { group: 'web', zone: 'us-east-1a' });
    stage.launch('i-new', WEB.tags, { group: 'web', zone: 'us-east-1c' });
    return stage;
  }

  it('an instance that an event names joins, though another in its batch is in that zone', async () => {
    const stage = await disrupted(WEB);
    for (const id of ['i-lost', 'i-new']) void stage.event(id);
    await stage.run();
    expect(stage.running('web')).toEqual(['i-a', 'i-b', 'i-new']);
    expect(stage.source('web').failure).toBeDefined();
  });

  it.each([[{ auto_scaling_group: 'web' }], [{ auto_scaling_group: 'w*' }], [WEB]])(
    'an instance that Auto Scaling names joins %j',
    async (selector) => {
      const stage = await disrupted(selector);
      await stage.run(REFRESH_MS);
      expect(stage.running('web')).toEqual(['i-a', 'i-b', 'i-new']);
    },
  );

  it.each([
    [{ auto_scaling_group: 'web' }, []],
    [{ ...WEB, require_in_service: true }, [{ kind: 'lifecycle', scope: SCOPE, instanceId: 'i-a', urgent: false }]],
  ])('a new controller finds the others for %j, and does not call that a listing', async (selector, needs) => {
    const stage = await disrupted(WEB);
    stage.discovery.subscribe('web', []);
    stage.subscribe('web', selector);
    stage.discovery.fulfil('web', needs);
    await stage.run(1000);
    expect(stage.running('web')).toEqual(['i-b', 'i-new']);
    expect(stage.source('web').listing).toBeUndefined();
  });

  it('a batch that fails is tried again in 16 parts at most', async () => {
    const stage = await disrupted(WEB);
    await stage.settle();
    stage.fail('lookup');
    times(100, (n) => stage.event(`i-${n}`));
    await stage.run(400);
    expect(stage.callsOf('lookup')).toHaveLength(17);
  });
});
