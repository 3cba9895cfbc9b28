/** The whole product: declarations go in through a real gateway, and its traffic shows what came of them. */
import { expect, it } from 'vitest';
import { admin, describeGateway, HAS_ETCD, startBackend } from './gateway.js';
import { setStage } from './stage.js';

const { APISIX_ETCD_URL, APISIX_STREAM_URL } = process.env;

const WATCH = { etcd: { endpoints: APISIX_ETCD_URL, prefix: process.env.APISIX_ETCD_PREFIX } };

/** Each has fields that APISIX 3.9 fills in with defaults, or that it gives back in another form. */
const UPSTREAM_FIELDS = [
  {},
  { checks: { active: {} } },
  { checks: { active: { http_path: '/up', healthy: { interval: 2 }, unhealthy: { http_failures: 3 } } } },
  { checks: { active: { type: 'tcp' }, passive: { healthy: {}, unhealthy: { http_statuses: [502] } } } },
  { checks: { active: { req_headers: ['User-Agent: probe'], timeout: 0.5 }, passive: {} } },
  { keepalive_pool: {} },
  { keepalive_pool: { size: 8 }, retries: 0, retry_timeout: 1.5 },
  { scheme: 'https', tls: {} },
  { scheme: 'grpcs', tls: { verify: true } },
  { timeout: { connect: 1 / 3, send: 2, read: 1e-3 } },
  { type: 'chash', key: 'remote_addr' },
  { type: 'roundrobin', hash_on: 'vars', scheme: 'http', pass_host: 'pass' },
  { pass_host: 'rewrite', upstream_host: 'orders.test' },
  { name: 'orders', desc: 'Bestellungen für / "alle" 🚀', labels: { team: 'shop' } },
  { labels: {} },
];

describeGateway('the controller', () => {
  it.for([
    ['scans', {}],
    ['a watch', WATCH],
  ])('serves a new declaration long before the next refresh, by %s', async ([, settings], test) => {
    test.skip(settings === WATCH && !HAS_ETCD, 'needs APISIX_ETCD_URL');
    const { launch, run, putRoute, declaring, answer, stored, id } = await setStage();
    const instance = await launch('a');
    await run({ refresh_interval: '5m', ...settings });

    const declaredAt = performance.now();
    await putRoute(declaring());
    await expect.poll(answer, { interval: 5 }).toBe('a');
    await test.annotate(`traffic after ${Math.round(performance.now() - declaredAt)} ms`);

    expect((await stored()).value).toMatchObject({
      labels: { 'managed-by': 'apisix-ec2', 'apisix-ec2/owner': id, 'apisix-ec2/served': 'true' },
      nodes: [{ host: '127.0.0.1', metadata: { instance_id: instance.id, availability_zone: instance.zone } }],
    });
  });

  it('follows a change of port or selector long before the next refresh', async () => {
    const { launch, run, putRoute, declaring, serves } = await setStage();
    await launch('a', { next: String((await startBackend('a, next port')).port) });
    await launch('b', { app: 'billing' });
    await run({ refresh_interval: '5m' });
    await putRoute(declaring());
    await serves('a');
    await putRoute(declaring({ port_tag: 'next' }));
    await serves('a, next port');
    await putRoute(declaring({ tags: { app: 'billing' } }));
    await serves('b');
  });

  it.each([
    ['services', 'service_id'],
    ['plugin_configs', 'plugin_config_id'],
  ])('serves a declaration in %s', async (collection, reference) => {
    const { id, launch, run, put, putRoute, declaring, serves } = await setStage();
    await launch('a');
    await put(`${collection}/${id}`, declaring());
    await putRoute({ [reference]: id, plugins: {} });
    const controller = await run();
    await serves('a');
    await controller.reports({ synced: true, declared_by: [`${collection}/${id}`] });
  });

  it('has traffic follow the fleet, down to none and back, and never writes the route', async () => {
    const { id, aws, launch, run, putRoute, declaring, serves, stored, refreshes } = await setStage();
    const a = await launch('a');
    await launch('stranger', { app: 'billing' });
    await putRoute({ ...declaring(), upstream: (await startBackend('static')).upstream });
    const route = await stored(`routes/${id}`);
    const controller = await run();
    await serves('a');

    const b = await launch('b');
    await serves('a', 'b');
    aws.terminate(a.id);
    await serves('b');
    aws.terminate(b.id);
    await serves(503);

    await controller.reports({ synced: true, reason: 'NoMatchingInstances', nodes: [] });
    const empty = await stored();
    await refreshes(3);
    expect(await stored()).toEqual(empty);

    await launch('c');
    await serves('c');
    expect(await stored(`routes/${id}`)).toEqual(route);
  });

  it('writes nothing for a steady fleet, nor after a restart, whatever defaults the gateway stores', async () => {
    const { id, launch, run, putRoute, declaring, stored, refreshes } = await setStage();
    await launch('a');
    await launch('b');
    const names = UPSTREAM_FIELDS.map((_, index) => `${id}-${index}`);
    for (const [index, name] of names.entries()) {
      await putRoute(declaring({ name, upstream: UPSTREAM_FIELDS[index] }), name);
    }
    const upstreams = () => Promise.all(names.map((name) => stored(`upstreams/ec2-${name}`)));
    async function runUntilSynced() {
      const controller = await run();
      for (const name of names) await controller.reports({ name, serving: true, fresh: true }, name);
      return controller;
    }

    const first = await runUntilSynced();
    const written = await upstreams();
    await refreshes(3);
    expect(await first.stop()).toMatchObject({ code: 0 });
    await runUntilSynced();
    await refreshes(3);
    expect(await upstreams()).toEqual(written);
  });

  it('carries every change of a field to the gateway, and undoes edits by others', async () => {
    const { id, launch, run, putRoute, declaring, serves, stored } = await setStage();
    const fields = async () => (await stored()).value;
    await launch('a');
    await putRoute(declaring({ upstream: { retries: 2, keepalive_pool: { size: 8, requests: 5 } } }));
    await run();
    await expect.poll(fields).toMatchObject({ retries: 2, keepalive_pool: { size: 8, requests: 5 } });

    await putRoute(declaring({ upstream: { keepalive_pool: { size: 8 } } }));
    await expect.poll(fields).not.toHaveProperty('retries');
    expect((await fields()).keepalive_pool.requests).not.toBe(5);

    const path = `upstreams/ec2-${id}`;
    expect((await admin('PATCH', path, { retries: 9 })).status).toBe(200);
    await expect.poll(fields).not.toHaveProperty('retries');
    expect((await admin('DELETE', path)).status).toBe(200);
    await expect.poll(fields).toMatchObject({ keepalive_pool: { size: 8 } });
    await serves('a');
  });

  it('keeps the traffic flowing through an AWS outage and a restart in it', async () => {
    const { aws, launch, run, putRoute, declaring, serves, stored, answersDuring } = await setStage();
    await launch('a');
    await putRoute(declaring());
    const first = await run();
    await serves('a');
    const written = await stored();

    const answers = await answersDuring(async () => {
      aws.fail('unavailable');
      await first.reports({ fresh: false });
      await first.stop();
      const second = await run();
      await second.reports({ reason: 'DiscoveryError' });
      aws.heal();
      await second.reports({ fresh: true, synced: true });
    });
    expect(answers).toEqual(['a']);
    expect(await stored()).toEqual(written);
  });

  it("gives the gateway's words for an upstream that it refuses, and serves the others", async () => {
    const { id, launch, run, putRoute, declaring, serves } = await setStage();
    const name = `${id}-refused`;
    await launch('a');
    await putRoute(declaring({ name, upstream: { tls: { client_cert_id: name } } }), name);
    await putRoute(declaring());
    const controller = await run();
    await serves('a');
    const message = expect.stringContaining('failed to fetch ssl info');
    await controller.reports({ synced: false, reason: 'WriteRefused', message }, name);
  });

  it('gives a canary its share, and fails over to a lower priority', async () => {
    const { aws, launch, run, putRoute, declaring, serves, tally } = await setStage();
    const primary = [await launch('main'), await launch('main'), await launch('canary', { app: 'canary' })];
    await launch('standby', { app: 'standby' });
    const sources = [
      { tags: { app: 'orders' } },
      { tags: { app: 'canary' }, share: 20 },
      { tags: { app: 'standby' }, priority: -1 },
    ];
    await putRoute(declaring({ tags: undefined, sources }));
    const controller = await run();
    await controller.reports({ synced: true, nodes: expect.objectContaining({ length: 4 }) });
    await serves('canary', 'main');
    const { canary, main } = await tally(200);
    expect(canary + main).toBe(200);
    expect(Math.abs(canary - 40)).toBeLessThanOrEqual(5);

    for (const { id } of primary) aws.terminate(id);
    await serves('standby');
  });

  it('writes IPv6 addresses as the gateway wants them', async () => {
    const { aws, run, putRoute, declaring, stored } = await setStage();
    aws.launch({ ipv6: '::1', tags: { app: 'orders' } });
    await putRoute(declaring({ address_type: 'ipv6', port: 8080 }));
    await (await run()).reports({ serving: true });
    expect((await stored()).value.nodes).toMatchObject([{ host: '[::1]', port: 8080 }]);
  });

  it('serves 50 routes from one upstream', async () => {
    const { id, launch, run, putRoute, declaring, answer } = await setStage();
    const routes = Array.from({ length: 50 }, (_, index) => `${id}-${index}`);
    for (const route of routes) await putRoute(declaring(), route);
    await launch('a');
    await (await run()).reports({ serving: true, declared_by: expect.objectContaining({ length: 50 }) });
    await expect.poll(() => Promise.all(routes.map((route) => answer(route)))).toEqual(routes.map(() => 'a'));
  });

  // APISIX 3.9 would let all of these be deleted, so only the controller protects them.
  it('deletes an undeclared upstream after a minute, unless something names it', { timeout: 180_000 }, async () => {
    const { id, launch, run, put, putRoute, declaring, stored } = await setStage();
    const [unused, split, streamed] = ['unused', 'split', 'streamed'].map((use) => `${id}-${use}`);
    const named = APISIX_STREAM_URL ? [split, streamed] : [split];
    await launch('a');
    const controller = await run();
    for (const name of [...named, unused]) {
      await putRoute(declaring({ name }), name);
      await controller.reports({ serving: true }, name);
    }
    const rules = [{ weighted_upstreams: [{ upstream_id: `ec2-${split}` }] }];
    await putRoute({ plugins: { 'traffic-split': { rules } } });
    if (APISIX_STREAM_URL) await put(`stream_routes/${id}`, { upstream_id: `ec2-${streamed}` });

    for (const name of [...named, unused]) await admin('DELETE', `routes/${name}`);
    await controller.reports({ reason: 'Undeclared' }, unused);
    await expect
      .poll(() => stored(`upstreams/ec2-${unused}`), { timeout: 150_000, interval: 1000 })
      .toEqual({ message: 'Key not found' });
    for (const name of named) {
      await controller.reports({ reason: 'InUse' }, name);
      expect((await stored(`upstreams/ec2-${name}`)).value.nodes).toHaveLength(1);
    }
  });
});

describeGateway("a declaration in the controller's file", () => {
  it('serves a route that has no plugin', async () => {
    const { id, launch, run, putRoute, declaration, serves } = await setStage();
    await launch('a');
    await (await run({ upstreams: [declaration()] })).reports({ serving: true });
    await putRoute({ upstream_id: `ec2-${id}` });
    await serves('a');
    await launch('b');
    await serves('a', 'b');
  });

  it.runIf(APISIX_STREAM_URL)('serves a stream route (needs APISIX_STREAM_URL)', async () => {
    const { id, launch, run, put, declaration } = await setStage();
    await launch('a');
    await (await run({ upstreams: [declaration({ upstream: { scheme: 'tcp' } })] })).reports({ serving: true });
    await put(`stream_routes/${id}`, { upstream_id: `ec2-${id}` });
    await expect.poll(async () => (await fetch(APISIX_STREAM_URL)).text()).toBe('a');
  });

  it('adopts a live upstream without a failed request, and only when told to', async () => {
    const { id, launch, run, put, putRoute, declaration, serves, stored, answersDuring } = await setStage();
    await launch('a');
    await put(`upstreams/${id}`, (await startBackend('static')).upstream);
    await putRoute({ upstream_id: id });
    await serves('static');
    const theirs = await stored(`upstreams/${id}`);

    const answers = await answersDuring(async () => {
      const first = await run({ upstreams: [declaration({ upstream_id: id })] });
      await first.reports({ reason: 'NotOwned' });
      await first.stop();
      expect(await stored(`upstreams/${id}`)).toEqual(theirs);

      await run({ upstreams: [declaration({ upstream_id: id, adopt: true })] });
      await serves('a');
    });
    expect(answers).toEqual(['a', 'static']);
  });
});

describeGateway('a live route, with the controller', () => {
  it('moves from a static upstream to a fleet that is yet to launch, without a failed request', async () => {
    const { launch, run, putRoute, declaring, serves, answersDuring } = await setStage();
    const { upstream } = await startBackend('static');
    const controller = await run();
    await putRoute({ upstream });
    await serves('static');

    const answers = await answersDuring(async () => {
      await putRoute({ upstream, ...declaring() });
      await controller.reports({ synced: true, reason: 'NoMatchingInstances' });
      await serves('static');
      await launch('a');
      await controller.reports({ serving: true });
      await putRoute(declaring());
      await serves('a');
    });
    expect(answers).toEqual(['a', 'static']);
  });

  it('is renamed without a failed request', async () => {
    const { id, launch, run, putRoute, declaring, serves, answersDuring } = await setStage();
    const renamed = { name: `${id}-new`, tags: { app: 'billing' } };
    await launch('a');
    await launch('b', { app: 'billing' });
    await putRoute(declaring());
    const controller = await run();
    await serves('a');

    const answers = await answersDuring(async () => {
      await putRoute({ upstream_id: `ec2-${id}`, ...declaring(renamed) });
      await controller.reports({ serving: true }, renamed.name);
      await putRoute(declaring(renamed));
      await serves('b');
    });
    expect(answers).toEqual(['a', 'b']);
  });
});
