/** The plugin by itself: these tests write the upstream ec2-NAME in the controller's stead. */
import { once } from 'node:events';
import { get } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { admin, describeGateway, HAS_ETCD, startBackend, useGateway, visit } from './gateway.js';

const SERVED = { 'apisix-ec2/served': 'true' };

const declaration = (name) => ({ 'ec2-upstream': { name, tags: { app: 'orders' } } });
const disabled = { 'ec2-upstream': { _meta: { disable: true } } };
/** Shows that the resource which carries it has been loaded, where nothing else is meant to change. */
const marker = { 'response-rewrite': { headers: { set: { 'X-Loaded': 'yes' } } } };

/** A gateway with the upstream ec2-ID, which answers "fleet", and a backend that answers "static". */
async function setUp() {
  const gateway = useGateway();
  const writeFleet = async (name, answer) =>
    gateway.put(`upstreams/ec2-${name}`, { ...(await startBackend(answer)).upstream, labels: SERVED });
  await writeFleet(gateway.id, 'fleet');
  return {
    ...gateway,
    writeFleet,
    plugins: declaration(gateway.id),
    upstream: (await startBackend('static')).upstream,
    serves: (expected, headers) => expect.poll(() => gateway.answer(gateway.id, headers)).toBe(expected),
    marked: (headers) =>
      expect.poll(async () => (await gateway.request(gateway.id, headers)).headers.get('X-Loaded')).toBe('yes'),
  };
}

describeGateway('enabling the plugin', () => {
  it('leaves key-auth on, also after the plugins are reloaded', async () => {
    const { id, put, putRoute, plugins, serves } = await setUp();
    const username = id.replace('-', '_');
    await put(`consumers/${username}`, { username, plugins: { 'key-auth': { key: id } } });
    await putRoute({ plugins: { ...plugins, 'key-auth': {} } });
    await serves('fleet', { apikey: id });
    await serves(401);

    expect((await admin('PUT', 'plugins/reload')).status).toBe(200);
    await expect.poll(async () => (await admin('GET', 'plugins/list')).body).toContain('ec2-upstream');
    await serves('fleet', { apikey: id });
    await serves(401);
  });

  const dataPlaneUrl = process.env.APISIX_DATA_PLANE_URL;

  it.runIf(dataPlaneUrl && HAS_ETCD)('holds on a data plane when a node without it publishes its list', async () => {
    const { id, putRoute, putInEtcd, plugins } = await setUp();
    const visit = async () => {
      const response = await fetch(`${dataPlaneUrl}/${id}`);
      return { answer: await response.text(), marked: response.headers.has('X-Loaded') };
    };
    await putRoute({ plugins: { ...plugins, ...marker } });
    await expect.poll(visit).toEqual({ answer: 'fleet', marked: true });

    // A reload publishes this gateway's own list again.
    onTestFinished(() => admin('PUT', 'plugins/reload'));
    // The marker's plugin is left out too, to show when the list has been loaded.
    const others = (await admin('GET', 'plugins/list')).body.filter((name) => !(name in plugins || name in marker));
    const list = others.map((name) => ({ name }));
    await putInEtcd('plugins', list);
    await expect.poll(visit).toEqual({ answer: 'fleet', marked: false });
  });
});

describeGateway('a declaration', () => {
  it('serves from a route', async () => {
    const { putRoute, plugins, serves } = await setUp();
    await putRoute({ plugins });
    await serves('fleet');
  });

  it.each([
    ['services', 'service_id'],
    ['plugin_configs', 'plugin_config_id'],
  ])('serves from %s, and follows an edit there', async (collection, reference) => {
    const { id, put, putRoute, plugins, serves, writeFleet } = await setUp();
    await put(`${collection}/${id}`, { plugins });
    await putRoute({ [reference]: id, plugins: {} });
    await serves('fleet');

    await writeFleet(`${id}-2`, 'second');
    await put(`${collection}/${id}`, { plugins: declaration(`${id}-2`) });
    await serves('second');
  });

  it('serves from a service that has the empty upstream which ADC wants', async () => {
    const { id, put, putRoute, plugins, serves } = await setUp();
    await put(`services/${id}`, { plugins, upstream: { nodes: [] } });
    await putRoute({ service_id: id });
    await serves('fleet');
  });

  it('does not reach a route with a script, which names the upstream instead', async () => {
    const { id, put, putRoute, plugins, serves } = await setUp();
    await put(`services/${id}`, { plugins });
    const route = { service_id: id, script: 'return { access = function() end }' };
    await putRoute(route);
    await serves(503);
    await putRoute({ ...route, upstream_id: `ec2-${id}` });
    await serves('fleet');
  });

  const streamUrl = process.env.APISIX_STREAM_URL;

  it.runIf(streamUrl)('does not reach a stream route, which names the upstream instead', async () => {
    const { id, put, plugins, upstream } = await setUp();
    await put(`services/${id}`, { plugins, upstream });
    await put(`stream_routes/${id}`, { service_id: id });
    await expect.poll(() => visit(streamUrl)).toBe('static');
    await put(`stream_routes/${id}`, { service_id: id, upstream_id: `ec2-${id}` });
    await expect.poll(() => visit(streamUrl)).toBe('fleet');
  });

  it('serves when it has nulls for the fields left out', async () => {
    const { id, putRoute, serves } = await setUp();
    await putRoute({ plugins: { 'ec2-upstream': { name: id, tags: { app: 'x' }, ready: null, filters: [] } } });
    await serves('fleet');
  });

  it('gives 502 until its upstream exists, and 503 while that is empty', async () => {
    const { id, put, putRoute, serves } = await setUp();
    await putRoute({ plugins: declaration(`${id}-new`) });
    await serves(502);
    await put(`upstreams/ec2-${id}-new`, { nodes: [] });
    await serves(503);
  });

  it('is off with _meta.disable, which needs no other field', async () => {
    const { putRoute, plugins, upstream, serves } = await setUp();
    await putRoute({ plugins, upstream });
    await serves('fleet');
    await putRoute({ plugins: disabled, upstream });
    await serves('static');
  });

  it('is off for a consumer that disables it, as any plugin is', async () => {
    const { id, put, putRoute, plugins, upstream, serves } = await setUp();
    const username = id.replace('-', '_');
    await put(`consumers/${username}`, { username, plugins: { 'key-auth': { key: id }, ...disabled } });
    await putRoute({ plugins: { ...plugins, 'key-auth': {} }, upstream });
    await serves('static', { apikey: id });
  });

  it('is off for such a consumer too when it is the only plugin, and a global rule finds the consumer', async () => {
    const { id, put, putRoute, plugins, upstream, serves } = await setUp();
    const username = id.replace('-', '_');
    await put(`consumers/${username}`, { username, plugins: { 'key-auth': { key: id }, ...disabled } });
    await putRoute({ plugins, upstream });
    await serves('fleet', { apikey: id });
    // The filter keeps the rule away from the requests of other tests.
    await put(`global_rules/${id}`, { plugins: { 'key-auth': { _meta: { filter: [['http_apikey', '==', id]] } } } });
    await serves('static', { apikey: id });
    await serves('fleet');
  });

  it('applies only to the requests that _meta.filter lets through', async () => {
    const { putRoute, plugins, upstream, serves } = await setUp();
    const _meta = { filter: [['http_x_fleet', '==', 'yes']] };
    await putRoute({ plugins: { 'ec2-upstream': { ...plugins['ec2-upstream'], _meta } }, upstream });
    await serves('fleet', { 'X-Fleet': 'yes' });
    await serves('static');
  });
});

describeGateway("the upstream's own settings", () => {
  /** Declares a fleet of these backends, in an upstream with these fields. */
  async function declare(backends, fields, route = {}) {
    const gateway = useGateway();
    const nodes = backends.flatMap(({ upstream }) => upstream.nodes);
    await gateway.put(`upstreams/ec2-${gateway.id}`, { nodes, ...fields });
    await gateway.putRoute({ plugins: declaration(gateway.id), ...route });
    await expect.poll(() => gateway.answer()).toBeTypeOf('string');
    return gateway;
  }

  it('rewrite the host', async () => {
    const echo = await startBackend('echo', (request, response) => response.end(request.headers.host));
    const { answer } = await declare([echo], { pass_host: 'rewrite', upstream_host: 'orders.test' });
    expect(await answer()).toBe('orders.test');
  });

  it('hash each user to one node', async () => {
    const backends = [await startBackend('a'), await startBackend('b')];
    const { id, answer } = await declare(backends, { type: 'chash', hash_on: 'header', key: 'x-user' });
    const visit = () => Promise.all(Array.from({ length: 40 }, (_, user) => answer(id, { 'X-User': `user-${user}` })));
    const first = await visit();
    expect(new Set(first)).toEqual(new Set(['a', 'b']));
    expect(await visit()).toEqual(first);
  });

  it('retry on another node when one is gone', async () => {
    const gone = await startBackend('gone');
    const { tally } = await declare([await startBackend('alive'), gone], { retries: 1 });
    gone.close();
    expect(await tally(10)).toEqual({ alive: 10 });
  });

  it('take out a node that fails its health check', async () => {
    const sick = await startBackend('sick', (_, response) => response.writeHead(500).end());
    const checks = { active: { healthy: { interval: 1 }, unhealthy: { interval: 1, http_failures: 1 } } };
    const { tally } = await declare([await startBackend('well'), sick], { checks, retries: 0 });
    await expect.poll(() => tally(10), { interval: 250 }).toEqual({ well: 10 });
  });

  it('let a WebSocket through', async () => {
    const backend = await startBackend('fleet');
    backend.server.on('upgrade', (_, socket) =>
      socket.end('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n'),
    );
    const { id } = await declare([backend], {}, { enable_websocket: true });
    const headers = { Connection: 'Upgrade', Upgrade: 'websocket' };
    const [response, socket] = await once(get(`${process.env.APISIX_PROXY_URL}/${id}`, { headers }), 'upgrade');
    socket.destroy();
    expect(response.statusCode).toBe(101);
  });
});

describeGateway('precedence', () => {
  it("goes to the route's declaration, then its plugin config's, then its service's", async () => {
    const { id, put, putRoute, plugins, serves, writeFleet } = await setUp();
    await writeFleet(`${id}-s`, 'service');
    await writeFleet(`${id}-p`, 'plugin config');
    await put(`services/${id}`, { plugins: declaration(`${id}-s`) });
    await put(`plugin_configs/${id}`, { plugins: declaration(`${id}-p`) });

    await putRoute({ service_id: id, plugin_config_id: id, plugins });
    await serves('fleet');
    await putRoute({ service_id: id, plugin_config_id: id });
    await serves('plugin config');
    await putRoute({ service_id: id });
    await serves('service');
  });

  it.each(['upstream', 'upstream_id'])("goes to a route's own %s over its service's declaration", async (field) => {
    const { id, put, putRoute, plugins, upstream, serves } = await setUp();
    await put(`upstreams/${id}`, upstream);
    const own = field === 'upstream' ? { upstream } : { upstream_id: id };
    // The service names the same upstream, so the merged route alone cannot tell whose it is.
    await put(`services/${id}`, { plugins, ...own });
    await putRoute({ service_id: id });
    await serves('fleet');
    await putRoute({ service_id: id, ...own });
    await serves('static');
  });

  it.each(['route', 'plugin config'])('goes to a declaration on the %s over any upstream beside it', async (place) => {
    const { id, put, putRoute, plugins, upstream, serves } = await setUp();
    await put(`services/${id}`, { upstream });
    await put(`plugin_configs/${id}`, { plugins });
    await putRoute({ service_id: id, upstream, ...(place === 'route' ? { plugins } : { plugin_config_id: id }) });
    await serves('fleet');
  });

  it("goes to the service's upstream on a route that disables the service's declaration", async () => {
    const { id, put, putRoute, plugins, upstream, serves } = await setUp();
    await put(`services/${id}`, { plugins, upstream });
    await putRoute({ service_id: id });
    await serves('fleet');
    await putRoute({ service_id: id, plugins: disabled });
    await serves('static');
  });

  it.each(['upstream', 'upstream_id'])('goes to traffic-split where it picks an %s', async (field) => {
    const { id, put, putRoute, plugins, upstream, serves, tally } = await setUp();
    await put(`upstreams/${id}`, upstream);
    const picked = field === 'upstream' ? { upstream } : { upstream_id: id };
    const rules = [
      { match: [{ vars: [['http_x_canary', '==', 'yes']] }], weighted_upstreams: [picked] },
      { weighted_upstreams: [{ ...picked, weight: 1 }, { weight: 3 }] },
    ];
    await putRoute({ plugins: { ...plugins, 'traffic-split': { rules } } });
    await serves('static', { 'X-Canary': 'yes' });

    // Loosely, since each worker keeps its own turn.
    const counts = await tally(200);
    expect(Object.keys(counts).sort()).toEqual(['fleet', 'static']);
    expect(counts.fleet).toBeGreaterThan(2 * counts.static);
  });

  it("lets traffic-split name another declaration's upstream", async () => {
    const { id, putRoute, plugins, serves, writeFleet } = await setUp();
    await writeFleet(`${id}-canary`, 'canary');
    const weighted_upstreams = [{ upstream_id: `ec2-${id}-canary` }];
    const rules = [{ match: [{ vars: [['http_x_canary', '==', 'yes']] }], weighted_upstreams }];
    await putRoute({ plugins: { ...plugins, 'traffic-split': { rules } } });
    await serves('canary', { 'X-Canary': 'yes' });
    await serves('fleet');
  });

  it('goes to the declaration where no rule of traffic-split matches', async () => {
    const { putRoute, plugins, upstream, serves } = await setUp();
    const rules = [{ match: [{ vars: [['http_x_canary', '==', 'yes']] }], weighted_upstreams: [{ upstream }] }];
    await putRoute({ plugins: { ...plugins, 'traffic-split': { rules } } });
    await serves('fleet');
  });
});

describeGateway('a live route', () => {
  /** Waits until the gateway has loaded an empty upstream, which shows only on a route that names it. */
  async function writeEmpty({ id, put, putRoute, answer }, name) {
    await put(`upstreams/ec2-${name}`, { nodes: [] });
    await putRoute({ upstream_id: `ec2-${name}` }, `${id}-witness`);
    await expect.poll(() => answer(`${id}-witness`)).toBe(503);
  }

  it('moves from a static upstream, and is applied again and again, without a failed request', async () => {
    const gateway = await setUp();
    const { id, putRoute, upstream, serves, marked, tally, answersDuring, writeFleet } = gateway;
    const route = { upstream, plugins: { ...declaration(`${id}-new`), ...marker } };
    await putRoute({ upstream });
    await serves('static');

    const answers = await answersDuring(async () => {
      await putRoute(route);
      await marked();
      await writeEmpty(gateway, `${id}-new`);
      expect(await tally(10)).toEqual({ static: 10 });
      await writeFleet(`${id}-new`, 'new');
      await serves('new');
      for (let applied = 0; applied < 30; applied++) await putRoute(route);
      await putRoute({ plugins: route.plugins });
      expect(await tally(10)).toEqual({ new: 10 });
    });
    expect(answers).toEqual(['new', 'static']);
  });

  it('is renamed without a failed request', async () => {
    const gateway = await setUp();
    const { id, putRoute, plugins, serves, marked, tally, answersDuring, writeFleet } = gateway;
    await putRoute({ plugins });
    await serves('fleet');

    const answers = await answersDuring(async () => {
      await putRoute({ upstream_id: `ec2-${id}`, plugins: { ...declaration(`${id}-new`), ...marker } });
      await marked();
      await writeEmpty(gateway, `${id}-new`);
      expect(await tally(10)).toEqual({ fleet: 10 });
      await writeFleet(`${id}-new`, 'new');
      await serves('new');
      expect(await tally(10)).toEqual({ new: 10 });
    });
    expect(answers).toEqual(['fleet', 'new']);
  });

  it('gives 503 when a fleet that has served is empty, and does not fall back', async () => {
    const { id, put, putRoute, plugins, upstream, serves } = await setUp();
    await putRoute({ plugins, upstream });
    await serves('fleet');
    await put(`upstreams/ec2-${id}`, { nodes: [], labels: SERVED });
    await serves(503);
  });
});

describeGateway('a declaration that was stored by other means (needs APISIX_ETCD_URL)', () => {
  const withEtcd = it.skipIf(!HAS_ETCD);

  withEtcd('serves although it has a field that this plugin does not know', async () => {
    const { id, putInEtcd, serves } = await setUp();
    const plugins = { 'ec2-upstream': { name: id, field_of_a_later_release: true } };
    await putInEtcd(`routes/${id}`, { id, uri: `/${id}`, status: 1, plugins });
    await serves('fleet');
  });

  withEtcd.each([{}, { name: 7 }])("leaves the route's own upstream serving when it is %j", async (stored) => {
    const { id, putInEtcd, upstream, serves } = await setUp();
    await putInEtcd(`routes/${id}`, { id, uri: `/${id}`, status: 1, upstream, plugins: { 'ec2-upstream': stored } });
    await serves('static');
  });

  /** Stores `plugins` where they do not belong, for requests that carry the test's id as their key. */
  async function misplace({ id, put, putInEtcd }, collection, plugins) {
    const username = id.replace('-', '_');
    const consumer = { username, plugins: { 'key-auth': { key: id } } };
    if (collection === 'consumers') {
      return putInEtcd(`consumers/${username}`, { username, plugins: { ...consumer.plugins, ...plugins } });
    }
    await putInEtcd(`${collection}/${id}`, { id, plugins });
    return put(`consumers/${username}`, { ...consumer, ...(collection === 'consumer_groups' && { group_id: id }) });
  }

  withEtcd.each(['global_rules', 'consumers', 'consumer_groups'])('does nothing in %s', async (collection) => {
    const gateway = await setUp();
    const { id, putRoute, plugins, upstream, serves, marked, answer, writeFleet } = gateway;
    const headers = { apikey: id };
    await writeFleet(`${id}-misplaced`, 'misplaced');
    await misplace(gateway, collection, { ...declaration(`${id}-misplaced`), ...marker });

    await putRoute({ upstream, plugins: { 'key-auth': {} } });
    await serves('static', headers);
    await marked(headers);
    expect(await answer(id, headers)).toBe('static');

    await putRoute({ upstream, plugins: { ...plugins, 'key-auth': {} } });
    await serves('fleet', headers);
  });
});
