/** The sticky cookie in a real gateway. */
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { stickyOf } from '../../plugin/declarations/sticky.js';
import { describeGateway } from './gateway.js';
import { setUp, startNodes } from './written.js';

const BALANCERS = ['roundrobin', 'least_conn', 'ewma', 'chash'];
const balancer = (type) => ({ type, hash_on: 'vars_combinations', key: '$request_id' });
const THREE = { a: {}, b: {}, c: {} };

/** A node answers with the headers that the request gives in `X-Reply`, as JSON. */
const withSticky = (specs, sticky, name = 'orders') =>
  Object.fromEntries(
    Object.entries(specs).map(([node, spec]) => {
      const handle = ({ headers }, response) =>
        response.writeHead(200, JSON.parse(headers['x-reply'] ?? '{}')).end(node);
      return [node, { handle, sticky: stickyOf({ name, sticky }), ...spec }];
    }),
  );

async function setUpSticky(specs, { sticky = true, name, upstream = {}, route } = {}) {
  const gateway = await setUp(withSticky(specs, sticky, name), upstream, route);

  /** Gives the node, the Set-Cookie headers, and the last of them as a client would send it back. */
  async function send(cookie, reply = {}) {
    const response = await gateway.request(gateway.id, { ...(cookie && { cookie }), 'x-reply': JSON.stringify(reply) });
    const set = response.headers.getSetCookie();
    return { node: await response.text(), headers: response.headers, set, cookie: set.at(-1)?.split(';')[0] };
  }

  return {
    ...gateway,
    send,
    write: (nodes) => gateway.put(`upstreams/ec2-${gateway.id}`, { ...upstream, nodes }),

    /** The distinct nodes that answer twelve requests with this cookie. */
    async nodesOf(cookie) {
      const answers = new Set();
      for (let sent = 0; sent < 12; sent++) answers.add((await send(cookie)).node);
      return [...answers].sort();
    },

    async sessionOn(node) {
      for (let tries = 0; tries < 200; tries++) {
        const answer = await send();
        if (answer.node === node) return answer.cookie;
      }
      throw new Error(`no new session reached ${node}`);
    },
  };
}

describeGateway('sticky', () => {
  describe.each(BALANCERS)('under %s', (type) => {
    it('spreads new sessions, and keeps each on its node without setting the cookie again', async () => {
      const { send, sessionOn, nodesOf } = await setUpSticky(THREE, { upstream: balancer(type) });
      // ewma is free to avoid any node that once was slow.
      const sessions = type === 'ewma' ? [await send()] : ['a', 'b', 'c'].map((node) => ({ node }));
      for (const { node, cookie = await sessionOn(node) } of sessions) {
        expect(await nodesOf(cookie)).toEqual([node]);
        expect((await send(cookie)).set).toEqual([]);
      }
    });

    it('retries the request of a dead node elsewhere, and moves its session there', async () => {
      const specs = { ...THREE, spare: { source: 1, priority: -1 } };
      const { send, nodesOf, backends } = await setUpSticky(specs, { upstream: balancer(type) });
      let answer = await send();
      for (let deaths = 0; deaths < 3; deaths++) {
        backends[answer.node].close();
        answer = await send(answer.cookie);
        expect(await nodesOf(answer.cookie)).toEqual([answer.node]);
      }
      expect(answer.node).toBe('spare');
      backends.spare.close();
      expect((await send(answer.cookie)).set).toEqual([]);
    });

    it.each(['demoted', "sick by the gateway's checks", 'outranked'])('leaves a node that is %s', async (how) => {
      let status = 200;
      const handle = ({ url }, response) => response.writeHead(url === '/' ? status : 200).end('a');
      const active = { healthy: { interval: 1, successes: 1 }, unhealthy: { interval: 1, http_failures: 1 } };
      const upstream = { ...balancer(type), retries: 0, checks: { active } };
      const gateway = await setUpSticky({ a: { handle }, b: { source: 1 } }, { upstream });
      const cookie = await gateway.sessionOn('a');
      const [a, b] = gateway.nodes;
      if (how === 'demoted') await gateway.write([{ ...a, priority: -10_000 }, b]);
      else if (how === 'outranked') await gateway.write([a, { ...b, priority: 1 }]);
      else status = 500;
      await expect.poll(() => gateway.nodesOf(cookie)).toEqual(['b']);
      expect((await gateway.send(cookie)).set).toHaveLength(1);
    });
  });

  it('keeps a session that began on a lone node, while zones, ramps and shares steer the new ones', async () => {
    const zoned = (zone) => ({ zone_affinity: true, availability_zone_id: zone });
    const { send, nodes, write, nodesOf } = await setUpSticky({ far: zoned('use1-az2') });
    const { cookie } = await send();
    const cold = { ...zoned('use1-az1'), weight: 10_000, joined_at: Date.now() / 1000, slow_start: 3600 };
    const more = await startNodes(withSticky({ near: cold, canary: { source: 1, weight: 10_000 } }, true));
    await write([...nodes, ...more.nodes]);
    await expect.poll(() => nodesOf()).toEqual(['canary', 'near']);
    expect(await nodesOf(cookie)).toEqual(['far']);
  });

  it('counts sticky requests under least_conn, so that new sessions avoid a busy node', async () => {
    const held = [];
    const handle = ({ headers }, response) => (headers.hold ? held.push(response) : response.end('a'));
    const gateway = await setUpSticky({ a: { handle }, b: {} }, { upstream: { type: 'least_conn' } });
    const cookie = await gateway.sessionOn('a');
    // There are enough to keep the node busy for every worker.
    const slow = Array.from({ length: 40 }, () => gateway.request(gateway.id, { cookie, hold: 'yes' }));
    await expect.poll(() => held.length).toBe(40);
    expect(await gateway.nodesOf()).toEqual(['b']);
    for (const response of held) response.end();
    await Promise.all(slow);
    await expect.poll(() => gateway.nodesOf()).toEqual(['a', 'b']);
  });

  it('keeps sessions on fixed addresses, and shows no address or id', async () => {
    const fixed = { instance_id: undefined, fixed: true };
    const { sessionOn, nodesOf } = await setUpSticky({ a: fixed, b: fixed, 'i-0123': {} });
    for (const node of ['a', 'b', 'i-0123']) {
      const cookie = await sessionOn(node);
      expect(cookie).toMatch(/^ec2-[0-9a-f]{8}=[0-9a-f]{8}\.[0-9a-f]{16}\.\d{10}\.[0-9a-f]{8}$/);
      expect(await nodesOf(cookie)).toEqual([node]);
    }
  });

  it('honours a cookie of the first format', async () => {
    const { nodesOf } = await setUpSticky(THREE);
    expect(await nodesOf('ec2-dd78bcda=dd78bcda.faf70916c046c5ab.4102444800.44b783f4')).toEqual(['b']);
  });

  it('ignores a cookie that is altered, oversized, of a node that left, or of another upstream', async () => {
    const sticky = { cookie: 'route' };
    const { send, sessionOn, nodesOf, nodes, write } = await setUpSticky(THREE, { sticky });
    const [cookie, ofGone] = [await sessionOn('a'), await sessionOn('c')];
    const other = await (await setUpSticky(THREE, { sticky, name: 'other' })).sessionOn('a');
    await write(nodes.slice(0, 2));
    const extended = cookie.replace(/\.1(\d{9})\./, '.2$1.');
    for (const bad of [
      extended,
      cookie.slice(0, -1),
      cookie.replace('=', '=0'),
      `${cookie}0`,
      cookie + '~'.repeat(600),
      ofGone,
      other,
      'route=a',
      'route="%00;;=',
    ]) {
      await expect.poll(() => nodesOf(bad), { message: bad }).toEqual(['a', 'b']);
      expect(await nodesOf((await send(bad)).cookie)).toHaveLength(1);
    }
  });

  it.each([true, { cookie: 'route' }])('keeps the sessions of two upstreams on one host, with %o', async (sticky) => {
    const upstreams = [await setUpSticky(THREE, { sticky }), await setUpSticky(THREE, { sticky, name: 'other' })];
    const jar = new Map();
    const seen = upstreams.map(() => new Set());
    for (let round = 0; round < 6; round++) {
      for (const [index, { send }] of upstreams.entries()) {
        const { node, cookie } = await send([...jar.values()].join('; '));
        if (cookie) jar.set(cookie.split('=')[0], cookie);
        seen[index].add(node);
      }
    }
    expect(seen.map(({ size }) => size)).toEqual([1, 1]);
  });

  it('renews the cookie of an active session, and ignores one that has expired', async () => {
    const { send, nodesOf } = await setUpSticky(THREE, { sticky: { duration: '4s', same_site: 'None' } });
    const first = await send();
    expect(first.set).toEqual([`${first.cookie}; Path=/; Max-Age=4; HttpOnly; SameSite=None; Secure`]);
    let { cookie } = first;
    for (let seconds = 0; seconds < 5; seconds++) {
      await sleep(1000);
      cookie = (await send(cookie)).cookie;
    }
    expect(await nodesOf(cookie)).toEqual([first.node]);
    expect((await nodesOf(first.cookie)).length).toBeGreaterThan(1);
  });

  it.each([
    [undefined, 'private'],
    ['public, max-age=60, s-maxage=600', 'private, max-age=60'],
    ['private="X-A, X-B", no-store', 'private, no-store'],
  ])('makes a response that sets the cookie private, in place of %s', async (given, sent) => {
    const { send } = await setUpSticky(THREE);
    const reply = { 'cache-control': given, 'cdn-cache-control': 'max-age=60', 'set-cookie': 'theme=dark' };
    const { headers, set, cookie } = await send(undefined, reply);
    expect([headers.get('cache-control'), headers.get('cdn-cache-control'), set[0]]).toEqual([
      sent,
      null,
      'theme=dark',
    ]);
    expect((await send(cookie, reply)).headers.get('cache-control')).toBe(given ?? null);
  });

  it.each([
    { cache_strategy: 'memory', cache_zone: 'memory_cache' },
    { cache_strategy: 'disk', cache_zone: 'disk_cache_one' },
  ])("keeps the cookie out of the gateway's $cache_strategy cache", async (cache) => {
    const plugins = { 'proxy-cache': { ...cache, cache_key: ['$uri', '$http_x_reply'] } };
    const { send } = await setUpSticky(THREE, { route: { plugins } });
    expect((await send()).set).toHaveLength(1);
    const { headers, set } = await send();
    expect([headers.get('Apisix-Cache-Status'), set]).toEqual(['HIT', []]);
  });

  describe('with follow', () => {
    const sticky = { follow: 'JSESSIONID', cookie: 'route' };
    const logIn = (attributes = '') => ({ 'set-cookie': ['theme=dark', `JSESSIONID=1${attributes}`] });

    it("keeps a session from the response that sets the application's cookie, and no other client", async () => {
      const { send, nodesOf } = await setUpSticky(THREE, { sticky });
      expect((await send()).set).toEqual([]);
      const { node, cookie, set } = await send(undefined, logIn('; Path=/shop; SameSite=Strict'));
      expect(set.at(-1)).toBe(`${cookie}; Path=/; HttpOnly; SameSite=Strict`);
      expect(await nodesOf(`JSESSIONID=1; ${cookie}`)).toEqual([node]);
      expect((await nodesOf(cookie)).length).toBeGreaterThan(1);
    });

    it.each([
      ['; Max-Age=600; Expires=Thu, 01 Jan 1970 00:00:00 GMT', /; Max-Age=600;/],
      ['; expires=Fri, 01-Jan-2100 00:00:00 GMT', /; Max-Age=\d{10};/],
      ['; Max-Age=0', /^route=; Path=\/; Max-Age=0;/],
      ['; Expires=Thu, 01 Jan 1970 00:00:00 GMT', /^route=; Path=\/; Max-Age=0;/],
      ['; expires=Thu, 01-Jan-70 00:00:01 GMT', /^route=; Path=\/; Max-Age=0;/],
    ])("lasts as long as the application's cookie with %s", async (attributes, expected) => {
      const { send } = await setUpSticky(THREE, { sticky });
      const { cookie } = await send(undefined, logIn());
      expect((await send(`JSESSIONID=1; ${cookie}`, logIn(attributes))).set.at(-1)).toMatch(expected);
    });

    it('gives a session a new node when its own has gone, or when it has none yet', async () => {
      const { send, nodesOf, backends } = await setUpSticky(THREE, { sticky });
      const first = await send('JSESSIONID=1');
      backends[first.node].close();
      const second = await send(`JSESSIONID=1; ${first.cookie}`);
      expect(await nodesOf(`JSESSIONID=1; ${second.cookie}`)).toEqual([second.node]);
    });
  });
});
