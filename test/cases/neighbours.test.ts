import { describe, expect, it } from 'vitest';
import { eventAbout } from '../../examples/sandbox/aws/events.js';
import { sleep } from '../../plugin/lib/clock.js';
import { CloudError } from '../../plugin/model/cloud.js';
import { World } from './world.js';

const CONFIG = { refresh_interval: '30s', events: { queue_url: 'http://127.0.0.1:1/123456789012/events' } };
const WEB = { app: 'web' };

describe('a retagged instance', () => {
  it.each([
    ['an event', (world) => world.send(eventAbout(world.aws.get('i-1000'), 'tags', '')), 500],
    ['a listing', () => {}, 30_000],
  ])('leaves a filter on its tag at once, when %s shows it', async (_how, tell, waitMs) => {
    const world = new World(CONFIG);
    world.launchMany('i-', 2, { Role: 'app' });
    world.declare({ name: 'web', filters: [{ name: 'tag:Role', values: ['app'] }] });
    await world.start();
    world.aws.update('i-1000', { tags: { Role: 'quarantine' } });
    tell(world);
    await world.run(waitMs);
    expect(world.instances('web')).toEqual(['i-1001']);
  });
});

describe('while a zone is disrupted', () => {
  async function disrupted(selector) {
    const world = new World(CONFIG);
    for (const zone of 'ab') world.launch(`i-${zone}`, WEB, { group: 'web', zone: `us-east-1${zone}` });
    world.declare({ name: 'web', ...selector });
    await world.start();
    world.intercept.describeInstances = (proceed, _scope, _filters, { instanceIds }) => {
      if (instanceIds?.every((id) => world.aws.get(id).zone !== 'us-east-1a')) return proceed();
      throw new CloudError('DiscoveryError', 'the service is unavailable');
    };
    return world;
  }

  it.each([
    [{ auto_scaling_group: 'web' }, false],
    [{ auto_scaling_group: 'web' }, true],
    [{ tags: WEB }, false],
    [{ tags: WEB, require_in_service: true }, true],
  ])('a replacement that Auto Scaling names joins %j, and no node leaves (restart: %s)', async (selector, restart) => {
    const world = await disrupted(selector);
    if (restart) await world.start();
    world.launch('i-c', WEB, { group: 'web', zone: 'us-east-1c' });
    await world.run(35_000);
    expect(world.writes.map(({ instances }) => instances)).toEqual([
      ['i-a', 'i-b'],
      ['i-a', 'i-b', 'i-c'],
    ]);
    expect(world.status('web').reason).toBe('DiscoveryError');
  });

  it('after a restart, an event still adds a node', async () => {
    const world = await disrupted({ tags: WEB });
    await world.start();
    world.send(eventAbout(world.launch('i-c', WEB, { zone: 'us-east-1c' }), 'state', ''));
    await world.run(3000);
    expect(world.instances('web')).toEqual(['i-a', 'i-b', 'i-c']);
    world.send(eventAbout(world.aws.update('i-b', { state: 'shutting-down' }), 'state', ''));
    await world.run(3000);
    expect(world.instances('web')).toEqual(['i-a', 'i-c']);
  });
});

describe('a neighbour', () => {
  it('whose selector EC2 refuses fails alone', async () => {
    const world = new World(CONFIG);
    for (const name of ['a', 'bad', 'c']) {
      world.launch(`i-${name}`, { app: name });
      world.declare({ name, tags: { app: name } });
    }
    world.intercept.describeInstances = (proceed, _scope, filters) => {
      if (!filters.some(({ values }) => values.includes('bad'))) return proceed();
      throw new CloudError('DiscoveryError', 'a bad value', { invalid: true });
    };
    await world.start();
    expect(['a', 'bad', 'c'].map((name) => world.status(name).reason)).toEqual([
      'Discovered',
      'DiscoveryError',
      'Discovered',
    ]);
  });

  it('whose thousand probes hang does not keep a healthy instance out', async () => {
    const world = new World(CONFIG);
    const ready = { tcp: true };
    for (let n = 0; n < 20; n++) {
      world.launchMany(`i-${n}-`, 50, { app: `hung-${n}` });
      world.declare({ name: `hung-${n}`, tags: { app: `hung-${n}` }, ready });
    }
    world.declare({ name: 'web', tags: WEB, ready });
    world.intercept.probe = (proceed, { instanceId }) =>
      instanceId === 'i-web' ? proceed() : sleep(world.clock, 2000).then(() => 'no answer within 2 s');
    await world.start(1000);
    world.send(eventAbout(world.launch('i-web', WEB), 'state', ''));
    await world.run(500);
    expect(world.instances('web')).toEqual(['i-web']);
  });
});
