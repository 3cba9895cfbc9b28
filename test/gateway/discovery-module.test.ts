/** The discovery module in a real gateway, against the feed alone, and against what only looks like it. */
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { listen, shut } from '../../examples/sandbox/gateway.js';
import { systemClock } from '../../plugin/lib/clock.js';
import { Feed } from '../../plugin/status/feed.js';
import { temporaryFolder } from '../support/folder.js';
import { freePorts } from '../support/ports.js';
import { discovered, READ_KEY, startFollower } from './follower.js';
import { startBackend } from './gateway.js';
import { describeLaunched, minorVersion, serves } from './launched.js';

const JSON_TYPE = { 'content-type': 'application/json' };

async function setUp(options = {}) {
  const stage = { feed: new Feed(systemClock, { expectsGateways: false }), impostor: undefined, polls: 0 };
  const server = createServer(async (request, response) => {
    stage.polls += 1;
    const page = stage.impostor
      ? undefined
      : await stage.feed.poll(Object.fromEntries(new URLSearchParams(request.url.split('?')[1])));
    if (page) response.writeHead(200, JSON_TYPE).end(page);
    else if (stage.impostor) stage.impostor(response);
    else response.destroy();
  });
  const controller = `http://127.0.0.1:${await listen(server)}`;
  onTestFinished(() => Promise.all([stage.feed.close(), shut(server)]));
  const gateway = await startFollower({ controller, upstreams: { orders: discovered('orders') }, ...options });
  onTestFinished(gateway.stop);
  const nodes = {};
  for (const name of ['a', 'b', 'c'])
    nodes[name] = { ...(await startBackend(name)).upstream.nodes[0], metadata: { name } };

  return Object.assign(stage, {
    gateway,
    nodes,
    /** Resolves when every poller has taken it. */
    async publish(names, partial = false) {
      stage.feed.publish('ec2-orders', names && { name: 'orders', nodes: names.map((name) => nodes[name]), partial });
      stage.feed.open();
      await expect.poll(() => stage.feed.gateways()).toMatchObject([{ pollers: options.streamOnly ? 2 : 5 }]);
      if (!partial) await expect.poll(() => stage.feed.haveApplied('ec2-orders')).toBe(true);
    },
    /** As a controller that has restarted, and knows nothing. */
    forget() {
      stage.feed.close();
      stage.feed = new Feed(systemClock, { expectsGateways: false });
    },
    async morePolls(amount) {
      const goal = stage.polls + amount;
      await expect.poll(() => stage.polls).toBeGreaterThanOrEqual(goal);
    },
  });
}

describeLaunched('the discovery module', () => {
  it('is ready once it has nodes, follows them in HTTP and stream, and drops them only when told', async () => {
    const stage = await setUp();
    const { gateway } = stage;
    await serves(gateway, ['503'], ['http']);
    if ((await minorVersion()) >= 15) expect(await gateway.readiness()).toBe(503);
    await stage.publish(['a', 'b']);
    await serves(gateway, ['a', 'b']);
    if ((await minorVersion()) >= 15) expect(await gateway.readiness()).toBe(200);

    await stage.publish(['c']);
    expect(await gateway.tally('orders', 20)).toEqual({ c: 20 });
    expect(await gateway.tally('orders', 20, { through: 'stream' })).toEqual({ c: 20 });
    const dump = await gateway.dump();
    expect(dump).toMatchObject({ ready: true, services: { orders: { nodes: [stage.nodes.c] } } });
    expect(JSON.stringify(dump)).not.toContain(READ_KEY);

    await stage.publish([]);
    await serves(gateway, ['503'], ['http']);
    await stage.publish(['a']);
    await serves(gateway, ['a']);
    await stage.publish(undefined);
    await serves(gateway, ['503'], ['http']);
  });

  it('keeps its nodes when a controller knows nothing, or only a part, and says that it has', async () => {
    const stage = await setUp();
    await stage.publish(['a'], true);
    await stage.publish(['b'], true);
    await serves(stage.gateway, ['b']);
    await stage.publish([], true);
    await expect.poll(stage.gateway.dump).toMatchObject({ kept: 1 });
    await serves(stage.gateway, ['b']);
    await stage.publish(['a', 'b']);

    stage.forget();
    await stage.publish(undefined);
    await serves(stage.gateway, ['a', 'b']);
    for (const part of [[], ['c']]) {
      await Promise.all([stage.morePolls(5), stage.publish(part, true)]);
      await serves(stage.gateway, ['a', 'b']);
      expect(stage.feed.haveApplied('ec2-orders')).toBe(false);
    }
    await stage.publish(['c']);
    await serves(stage.gateway, ['c']);
  });

  it('changes nothing for a reply that is cut short, too large, not ours or wrong in any part', async () => {
    const stage = await setUp();
    await stage.publish(['a']);
    const gone = { name: 'orders', deleted: true };
    const page = (fields) =>
      JSON.stringify({ feed: 'apisix-ec2/v1', cursor: 'x.1', complete: true, upstreams: [gone], ...fields });
    const json = (text) => (response) => response.writeHead(200, JSON_TYPE).end(text);
    const other = (nodes) => page({ upstreams: [gone, { name: 'web', version: '1', partial: false, nodes }] });
    const impostors = [
      [
        'cut short',
        (response) =>
          response.writeHead(200, { ...JSON_TYPE, 'content-length': 9999 }).write(page({}), () => response.destroy()),
      ],
      ['not whole JSON', json(page({}).slice(0, -2))],
      ['is over', json(page({ padding: 'x'.repeat(21 * 1024 * 1024) }))],
      ['format apisix-ec2/v1', json(page({ feed: 'apisix-ec2/v2' }))],
      ['no apisix-ec2 controller', (response) => response.end('<html>Welcome</html>')],
      ['"port"', json(other([{ ...stage.nodes.b, port: 0, priority: 0 }]))],
      ['"nodes"', json(other(null))],
      ['not whole JSON', json('null')],
    ];
    for (const [words, impostor] of impostors) {
      stage.impostor = impostor;
      stage.forget();
      await expect.poll(async () => (await stage.gateway.dump()).error).toContain(words);
      expect(await stage.gateway.tally('orders', 8), words).toEqual({ a: 8 });
    }

    stage.impostor = undefined;
    await stage.publish(['b']);
    await serves(stage.gateway, ['b']);
    expect(stage.gateway.log()).not.toContain(READ_KEY);
  });

  it("has sick nodes taken out by the route's checks, which a controller's restart does not reset", async () => {
    const active = { type: 'tcp', healthy: { interval: 1 }, unhealthy: { interval: 1, tcp_failures: 1 } };
    const stage = await setUp({ upstreams: { orders: { ...discovered('orders'), checks: { active } } } });
    [stage.nodes.b.port] = await freePorts(1);
    await stage.publish(['a', 'b']);
    await serves(stage.gateway, ['a'], ['http']);
    stage.forget();
    await stage.publish(['a', 'b']);

    expect(await stage.gateway.tally('orders', 20)).toEqual({ a: 20 });
  });

  it('holds up no reload, and serves from its first request on while the controller hangs', async () => {
    const stage = await setUp();
    await stage.publish(['a']);
    const { id } = stage.feed.gateways()[0];
    expect(await stage.gateway.reload(5000)).toBe(true);
    await stage.publish(['b']);
    expect(stage.feed.gateways()).toMatchObject([{ id, pollers: 5 }]);

    stage.impostor = () => {};
    stage.forget();
    expect(await stage.gateway.reload(5000)).toBe(true);
    expect(await stage.gateway.tally('orders', 20)).toEqual({ b: 20 });
    if ((await minorVersion()) >= 15) await expect.poll(stage.gateway.readiness).toBe(200);
  });

  it('lets no one else write its cache file, and names and replaces a damaged one', async () => {
    const stage = await setUp({ ec2: { cache_file: 'new/folder/ec2.json' } });
    const path = join(stage.gateway.home, 'new/folder/ec2.json');
    await stage.publish(['a']);
    const whole = readFileSync(path, 'utf8');
    expect([path, dirname(path)].map((each) => statSync(each).mode & 0o777)).toEqual([0o644, 0o755]);
    await stage.gateway.halt();
    writeFileSync(path, whole.slice(0, -9));
    await stage.gateway.start();

    await serves(stage.gateway, ['a']);
    expect(stage.gateway.log()).toContain(`ignoring ${path}`);
    await expect.poll(() => JSON.parse(readFileSync(path, 'utf8')).upstreams).toEqual(JSON.parse(whole).upstreams);
  });

  it('follows the feed though its cache file cannot be written, and says so', async () => {
    const stage = await setUp({ ec2: { cache_file: 'conf/config.yaml/ec2.json' } });
    await stage.publish(['a']);

    await serves(stage.gateway, ['a']);
    expect(stage.gateway.log()).toContain('cannot write');
  });

  it('works in a gateway that has only a stream proxy, with its cache', async () => {
    // Here a worker writes it, and under root the workers are another user.
    const folder = temporaryFolder();
    chmodSync(folder, 0o777);
    const stage = await setUp({ streamOnly: true, ec2: { cache_file: join(folder, 'ec2.json') } });
    await stage.publish(['a']);
    stage.impostor = (response) => response.destroy();
    await stage.gateway.halt();
    await stage.gateway.start();

    await serves(stage.gateway, ['a'], ['stream']);
  });
});
