import { describe, expect, it } from 'vitest';
import { eventAbout } from '../../examples/sandbox/aws/events.js';
import { sleep } from '../../plugin/lib/clock.js';
import { never, World } from './world.js';

const CONFIG = { events: { queue_url: 'http://127.0.0.1:1/123456789012/events' } };

/** Declares this many upstreams, each with a group of one instance, and gives their names. */
function declareMany(world, amount) {
  return Array.from({ length: amount }, (_, n) => {
    const name = `app-${n}`;
    world.launch(`i-${name}`, { app: name }, { group: name });
    world.declare({ name, tags: { app: name } });
    return name;
  });
}

function delay(world, method, delayMs) {
  world.intercept[method] = (proceed) => sleep(world.clock, delayMs).then(proceed);
}

describe('many new upstreams', () => {
  it('are each planned once and written once, even if EC2 and Auto Scaling are slow', async () => {
    const world = new World(CONFIG);
    const names = declareMany(world, 500);
    world.debug = [];
    delay(world, 'describeInstances', 6000);
    delay(world, 'describeMembers', 2000);
    await world.start(10_000);
    expect(world.writes.map(({ instances }) => instances.length)).toEqual(names.map(() => 1));
    expect(world.debug.filter((message) => message === 'planned')).toHaveLength(names.length);
    expect(names.filter((name) => !world.status(name).synced)).toEqual([]);
  });

  it('are created empty in the end if AWS never answers', async () => {
    const world = new World(CONFIG);
    const names = declareMany(world, 300);
    world.intercept.describeInstances = never;
    await world.start(7000);
    expect(world.writes.map(({ instances }) => instances)).toEqual(names.map(() => []));
  });

  it('do not keep a source that has answered waiting for one that hangs', async () => {
    const world = new World(CONFIG);
    declareMany(world, 300);
    world.launch('i-web', { app: 'web' }, { region: 'eu-west-1' });
    world.declare({
      name: 'web',
      sources: ['eu-west-1', 'us-east-1'].map((region) => ({ region, tags: { app: 'web' } })),
    });
    world.intercept.describeInstances = (proceed, { region }) => (region === 'us-east-1' ? never() : proceed());
    await world.start(1500);
    expect(world.instances('web')).toEqual(['i-web']);
  });

  it('are read back only after those that were listed later have been written too', async () => {
    const world = new World(CONFIG);
    const names = declareMany(world, 400);
    let listings = 0;
    world.intercept.describeInstances = (proceed) => sleep(world.clock, 300 * listings++).then(proceed);
    delay(world, 'put', 200);
    await world.start(4000);
    const lastWriteAt = world.callsOf('put').at(-1).at;
    expect(world.callsOf('get').filter(({ at }) => at < lastWriteAt).length).toBeLessThan(names.length + 60);
    expect(names.filter((name) => !world.status(name).synced)).toEqual([]);
  });

  it('that have no node do not delay one that has', async () => {
    const world = new World(CONFIG);
    for (let n = 0; n < 300; n++) world.declare({ name: `app-${n}`, tags: { app: `app-${n}` } });
    world.launch('i-web', { app: 'web' });
    world.declare({ name: 'web', tags: { app: 'web' } });
    delay(world, 'put', 500);
    await world.start(1300);
    expect(world.instances('web')).toEqual(['i-web']);
    expect(world.writes.length).toBeLessThan(150);
  });

  it('do not delay the removal of a node from one that has not been read back', async () => {
    const world = new World(CONFIG);
    declareMany(world, 400);
    delay(world, 'put', 500);
    await world.start(700);
    const name = world.writes[0].id.replace('ec2-', '');
    expect(world.status(name).synced).toBe(false);
    world.send(eventAbout(world.aws.update(`i-${name}`, { state: 'shutting-down' }), 'state', ''));
    await world.run(1200);
    expect(world.instances(name)).toEqual([]);
    expect(world.writes.length).toBeLessThan(200);
  });

  it('do not delay a write that replaces a dead node with a new one', async () => {
    const world = new World({ refresh_interval: '2s', scan_interval: '1s' });
    world.launch('i-old', { app: 'web' });
    world.declare({ name: 'web', tags: { app: 'web' } });
    await world.start(100);
    declareMany(world, 400);
    delay(world, 'put', 500);
    world.aws.update('i-old', { state: 'terminated' });
    world.launch('i-new', { app: 'web' });
    await world.run(3200);
    expect(world.instances('web')).toEqual(['i-new']);
    expect(world.writes.length).toBeLessThan(300);
  });
});
