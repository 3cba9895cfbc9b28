/** The controller's live answers through the Admin API. */
import { once } from 'node:events';
import { createServer as createTlsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createCertificates } from '../support/certificates.js';
import { describeGateway, startBackend, useGateway } from './gateway.js';
import { CAN_START_NODES, startNode } from './node.js';
import { setStage } from './stage.js';

const { APISIX_ADMIN_URL } = process.env;
const READ_KEY = 'test-read-key';
const VIEWER = { 'X-API-KEY': 'test-viewer-key' };
const ADMIN = { 'X-API-KEY': 'test-admin-key' };

async function ask(adminUrl, path, headers = VIEWER) {
  const response = await fetch(`${adminUrl}/apisix/admin/upstreams/${path}`, { headers });
  const text = await response.text();
  return { status: response.status, headers: response.headers, text, body: JSON.parse(text) };
}

async function linkedTo(controllers, { attr, ...options } = {}) {
  const node = await startNode({ attr: { controllers, key: READ_KEY, ...attr }, ...options });
  onTestFinished(node.stop);
  return { ...node, ask: (path = 'ec2-orders/status', headers = VIEWER) => ask(node.adminUrl, path, headers) };
}

const answering = (status, body) => (_request, response) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
const standby = answering(503, { error: 'standby', message: 'this is a standby' });
const urlOf = async (handle) => `http://127.0.0.1:${(await startBackend('', handle)).port}`;

async function listening(server, host = '127.0.0.1') {
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

describeGateway('live status, on a gateway that knows no controller', () => {
  it('says what to set, and tells the zone', async () => {
    const { status, body, headers } = await ask(APISIX_ADMIN_URL, 'ec2-orders/status');
    expect(status).toBe(502);
    expect(body.error_msg).toMatch(/config\.yaml.*plugin_attr\.ec2-upstream.*controllers.*key/);
    expect([headers.get('X-EC2-Link'), headers.get('X-EC2-Zone')]).toEqual(['unset', 'use1-az1']);
    expect(headers.get('X-EC2-Picker')).toBe('shares');
  });

  it('leaves every other read of an upstream to APISIX', async () => {
    const { id, put } = useGateway();
    for (const name of [id, `ec2-${id}`]) await put(`upstreams/${name}`, { nodes: { '127.0.0.1:1': 1 } });
    expect((await ask(APISIX_ADMIN_URL, `ec2-${id}`)).body.value.id).toBe(`ec2-${id}`);
    expect((await ask(APISIX_ADMIN_URL, `${id}/status`)).body.value.id).toBe(id);
  });
});

describe.runIf(CAN_START_NODES)('live status (needs APISIX_COMMAND)', () => {
  it("gives the leader's status, explanation and history to admins and viewers only, and writes nothing", async () => {
    const { id, aws, launch, run, putRoute, declaring, serves, stored } = await setStage();
    const instance = await launch('a');
    await putRoute(declaring());
    const controller = await run({ read_key: READ_KEY });
    await serves('a');
    const gateway = await linkedTo([await urlOf(standby), controller.url]);
    const before = await stored();

    for (const key of [ADMIN, VIEWER]) {
      const { body, headers } = await gateway.ask(`ec2-${id}/status`, key);
      expect(body).toMatchObject({ name: id, reason: 'Discovered', ejected: [] });
      expect(body.conditions).toEqual([]);
      expect(headers.get('X-EC2-Link')).toBe('ok');
      for (const path of [`explain?instance_id=${instance.id}`, 'history']) {
        const { status, text } = await gateway.ask(`ec2-${id}/${path}`, key);
        expect([status, text]).toEqual([200, expect.stringContaining(instance.id)]);
      }
    }
    for (const path of ['status', 'explain', 'history']) {
      expect((await gateway.ask(`ec2-${id}/${path}`, {})).status).toBe(401);
      expect((await gateway.ask(`ec2-${id}/${path}`, { 'X-API-KEY': READ_KEY })).status).toBe(401);
    }
    expect(await gateway.ask('ec2-unheard-of/status')).toMatchObject({ status: 404, body: { error: 'not-found' } });

    aws.fail('denied');
    await expect.poll(async () => (await gateway.ask(`ec2-${id}/status`)).body.fresh).toBe(false);
    expect(await stored()).toEqual(before);
  });

  it('lists all upstreams, and after a PUT never gives the state of the declaration before it', async () => {
    const { id, launch, run, putRoute, declaring } = await setStage();
    await launch('a');
    await launch('b', { app: 'billing' });
    const controller = await run({ read_key: READ_KEY, scan_interval: '1h' });
    const gateway = await linkedTo(controller.url);
    expect((await gateway.ask('ec2/status')).body).toEqual({ upstreams: [], controller_conditions: [] });
    expect((await gateway.ask('ec2/status', {})).status).toBe(401);

    for (const [round, app] of ['orders', 'billing', 'orders', 'nothing', 'billing', 'orders'].entries()) {
      await putRoute(declaring({ tags: { app } }));
      const { body } = await gateway.ask(round % 2 === 0 ? `ec2-${id}/status` : 'ec2/status');
      const status = body.upstreams?.[0] ?? body;
      expect(status).toMatchObject({ name: id, declaration: { tags: { app } } });
      if (status.serving) expect(status.sources).toMatchObject([{ selector: `app=${app}`, nodes: 1 }]);
      await controller.reports({ synced: true, reason: app === 'nothing' ? 'NoMatchingInstances' : 'Discovered' });
    }
  });

  it("passes over controllers that hang, are down or refuse it, and keeps the Admin API's key to itself", async () => {
    const seen = [];
    const leader = await urlOf((request, response) => {
      seen.push({ url: request.url, headers: request.headers });
      setTimeout(answering(200, { name: 'orders' }), 1200, request, response);
    });
    const others = [() => {}, answering(401, { error: 'unauthorized', message: 'wrong' }), standby];
    const gateway = await linkedTo([...(await Promise.all(others.map(urlOf))), 'http://127.0.0.1:1', `${leader}/ec2/`]);

    expect((await gateway.ask('ec2-orders/history?limit=5&api_key=test-admin-key', {})).body).toEqual({
      name: 'orders',
    });
    expect(seen.filter(({ url }) => !url.endsWith('/v1/reports'))).toMatchObject([
      { url: '/ec2/v1/upstreams/ec2-orders/history?limit=5', headers: { 'x-api-key': READ_KEY } },
    ]);
    expect(JSON.stringify(seen)).not.toContain('test-admin-key');
  });

  it('finds the leader behind an address that it shares with standbys', async () => {
    let calls = 0;
    const leader = answering(200, { name: 'orders' });
    const gateway = await linkedTo(await urlOf((...call) => (++calls < 4 ? standby : leader)(...call)));
    expect((await gateway.ask()).body).toEqual({ name: 'orders' });
  });

  it('gives a 502 that says what each controller did, while proxied requests go on', async () => {
    const { id, putRoute } = useGateway();
    await putRoute({ upstream: (await startBackend('backend')).upstream });
    const json = { 'content-type': 'application/json', 'content-length': 1000 };
    const trickle = (_request, response) => {
      const timer = setInterval(() => response.write(' '), 100);
      response.writeHead(200, json).on('close', () => clearInterval(timer));
    };
    const cutShort = (_request, response) => response.writeHead(200, json).write('{', () => response.destroy());
    const notHttp = createTcpServer((socket) => socket.on('error', () => {}).end('SSH-2.0\r\n'));
    const outcomes = [
      ['http://127.0.0.1:1', 'connection refused'],
      [await urlOf(() => {}), 'no answer within 2.5 s'],
      [await urlOf(trickle), 'no answer within 2.5 s'],
      [await urlOf(cutShort), 'the answer was cut short'],
      [await urlOf(standby), 'this is a standby'],
      [
        await urlOf(answering(401, { error: 'unauthorized', message: 'wrong' })),
        'it refuses plugin_attr.ec2-upstream.key',
      ],
      [await urlOf((_request, response) => response.end('<html>')), 'it is no apisix-ec2 controller'],
      [`http://127.0.0.1:${await listening(notHttp)}`, ''],
    ];
    const gateway = await linkedTo(outcomes.map(([url]) => url));
    const proxied = async () => (await fetch(`${gateway.proxyUrl}/${id}`)).text();
    await expect.poll(proxied).toBe('backend');

    const order = [];
    const asked = Array.from({ length: 10 }, () => gateway.ask().finally(() => order.push('status')));
    order.push(await proxied());
    for (const { status, body, text, headers } of await Promise.all(asked)) {
      expect([status, headers.get('X-EC2-Link')]).toEqual([502, 'failed']);
      for (const [url, words] of outcomes) expect(body.error_msg).toContain(`${url}: ${words}`);
      expect(text).not.toContain(READ_KEY);
    }
    expect(order[0]).toBe('backend');
    expect(await proxied()).toBe('backend');
    expect(gateway.log()).not.toMatch(/\[alert\].*(exited|signal)|lua (entry|user) thread aborted/);
  });

  it.each([
    [{ controllers: ['controller:9280'] }, 'plugin_attr.ec2-upstream.controllers[0]: expected a URL'],
    [{ key: undefined }, 'plugin_attr.ec2-upstream.key: expected'],
  ])('names the mistake in %o', async (attr, words) => {
    const gateway = await linkedTo('http://127.0.0.1:1', { attr });
    expect((await gateway.ask()).body.error_msg).toContain(words);
  });

  it('sends its key over TLS only to a certificate of a trusted authority that names the host', async () => {
    const [trusted, foreign] = [createCertificates(), createCertificates()];
    const reached = [];
    const serve = (name, { server }, host) =>
      listening(
        createTlsServer(server, (request, response) => {
          reached.push(name);
          setTimeout(answering(200, { name }), 300, request, response);
        }),
        host,
      );
    const sound = `https://127.0.0.1:${await serve('sound', trusted)}`;
    const unsound = [
      `https://127.0.0.1:${await serve('foreign authority', foreign)}`,
      `https://127.0.0.2:${await serve('other address', trusted, '127.0.0.2')}`,
      `https://localhost:${await serve('other name', trusted)}`,
    ];

    const refusing = await linkedTo(unsound, { trustedCertificate: trusted.ca });
    const { body } = await refusing.ask();
    for (const url of unsound) expect(body.error_msg).toContain(`${url}: TLS failed`);

    const gateway = await linkedTo([...unsound, sound], { trustedCertificate: trusted.ca });
    // The second time, on the connection that was kept.
    for (let time = 0; time < 2; time++) expect((await gateway.ask()).body).toEqual({ name: 'sound' });
    expect(new Set(reached)).toEqual(new Set(['sound']));
  });
});
