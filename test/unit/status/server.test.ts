import { once } from 'node:events';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { silentLog } from '../../../plugin/lib/log.js';
import { CommandError } from '../../../plugin/model/operations.js';
import { routes } from '../../../plugin/status/routes.js';
import { temporaryFile } from '../cli/invoke.js';
import { BODIES, event, KEY, READ_KEY, serve, upstream } from './fixtures.js';

const everyCall = routes.map(({ id, method, path }) => ({
  method,
  path: path.replace('{name}', 'orders').replace('{instance}', 'i-01'),
  body: BODIES[id],
}));

describe('the key', () => {
  it.each([null, '', 'wrong', KEY.slice(0, -1), `${KEY}x`])('of %j opens nothing under /v1', async (key) => {
    const { ask, state } = await serve();
    const others = ['/v1', '/v1/openapi.json', '/v1/feed', '/v1/unknown', '/v1/upstreams/unknown'];
    for (const { method, path, body } of [...everyCall, ...others.map((path) => ({ method: 'GET', path }))]) {
      expect(await ask(method, path, { key, body }), path).toMatchObject({
        status: 401,
        body: { error: 'unauthorized' },
      });
    }
    expect(state.calls).toEqual([]);
  });

  it('is replaced at once by a reload', async () => {
    const { ask, replica } = await serve();
    replica.key = 'rotated';
    expect((await ask('GET', '/v1/status')).status).toBe(401);
    expect((await ask('GET', '/v1/status', { key: 'rotated' })).status).toBe(200);
  });

  it('is not needed for health, readiness or metrics', async () => {
    const { ask } = await serve();
    for (const path of ['/healthz', '/readyz', '/metrics'])
      expect((await ask('GET', path, { key: null })).status).toBe(200);
  });
});

describe('the read key', () => {
  it('may read, ask for a scan, take the feed and give it back, and gets 403 for all else', async () => {
    const { ask, state } = await serve();
    for (const { method, path, body } of [
      ...everyCall,
      { method: 'GET', path: '/v1/feed' },
      { method: 'PUT', path: '/v1/scan' },
    ]) {
      const allowed = method === 'GET' || (method === 'POST' && ['/v1/scan', '/v1/copies'].includes(path));
      expect((await ask(method, path, { body, key: READ_KEY })).status, path).toBe(allowed ? 200 : 403);
    }
    expect(state.calls).toEqual([['scan']]);
  });

  it('can be the only key', async () => {
    const { ask, replica } = await serve();
    replica.key = undefined;
    expect((await ask('GET', '/v1/status', { key: READ_KEY })).status).toBe(200);
    for (const key of [null, '', 'undefined']) expect((await ask('GET', '/v1/status', { key })).status).toBe(401);
  });
});

describe('the history', () => {
  it('is narrowed by name, id, instance, time and number', async () => {
    const { ask, history } = await serve();
    const earlier = new Date(Date.now() - 60_000).toISOString();
    history.record(event({ at: earlier, message: 'a' }));
    history.record(event({ name: 'web', message: 'b' }));
    history.record(event({ instance_id: 'i-02', message: 'c' }));
    const read = async (path) => (await ask('GET', path)).body.events.map(({ message }) => message).join('');
    expect(await read('/v1/history')).toBe('abc');
    expect(await read('/v1/history?limit=2')).toBe('bc');
    expect(await read('/v1/history?name=ec2-orders')).toBe('ac');
    expect(await read('/v1/upstreams/orders/history?instance_id=i-01')).toBe('a');
    expect(await read(`/v1/history?since=${new Date(Date.now() - 30_000).toISOString()}`)).toBe('bc');
  });

  it('outlives an upstream, and knows no name that never was', async () => {
    const { ask, history } = await serve({ upstreams: [] });
    history.record(event());
    for (const name of ['orders', 'ec2-orders'])
      expect((await ask('GET', `/v1/history?name=${name}`)).body.events).toHaveLength(1);
    expect((await ask('GET', '/v1/history?name=odrers')).status).toBe(404);
  });
});

describe('the page', () => {
  it('is served without a key, under a policy that allows nothing from elsewhere', async () => {
    const { ask } = await serve({ pageDirectory: dirname(temporaryFile('index.html', '<title>page</title>')) });
    const { status, body, headers } = await ask('GET', '/ui/', { key: null });
    expect({ status, body }).toEqual({ status: 200, body: '<title>page</title>' });
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
    for (const path of ['/', '/ui'])
      expect((await ask('GET', path, { key: null })).headers.get('location')).toBe('ui/');
    expect((await ask('GET', '/ui/other.js')).status).toBe(404);
  });

  it('says so when it has not been built', async () => {
    expect((await (await serve()).ask('GET', '/ui/')).body.message).toContain('not built');
  });
});

describe('health', () => {
  it('stays green while AWS and the gateway are down', async () => {
    const { ask, state } = await serve({ upstreams: [upstream('orders', { fresh: false, reason: 'DiscoveryError' })] });
    state.status.gateway_error = 'unreachable';
    expect((await ask('GET', '/healthz')).status).toBe(200);
  });

  it('is not ready before the first complete scan', async () => {
    const { ask, state } = await serve();
    state.status.scanned_at = null;
    expect((await ask('GET', '/readyz')).status).toBe(503);
    expect((await ask('GET', '/healthz')).status).toBe(200);
  });

  it.each([
    [true, 200],
    [false, 503],
  ])('of a standby with ready=%s gives %i', async (ready, status) => {
    const { ask, replica } = await serve();
    replica.view = { role: 'standby', ready, leaderUrl: undefined };
    expect((await ask('GET', '/readyz')).status).toBe(status);
  });
});

describe('/v1', () => {
  it('gives an upstream by its name or its id', async () => {
    const { ask } = await serve();
    expect((await ask('GET', '/v1/upstreams/orders')).body).toEqual(upstream('orders'));
    expect((await ask('GET', '/v1/upstreams/ec2-orders')).body).toEqual(upstream('orders'));
  });

  it('answers 304 until the reply changes', async () => {
    const { ask, state } = await serve();
    const headers = { 'if-none-match': (await ask('GET', '/v1/overview')).headers.get('etag') };
    expect(await ask('GET', '/v1/overview', { headers })).toMatchObject({ status: 304, body: '' });
    state.upstreams = [];
    expect(await ask('GET', '/v1/overview', { headers })).toMatchObject({ status: 200, body: { upstreams: [] } });
  });

  it.each([
    ['Zo%C3%AB', 'Zoë'],
    ['a%1B%0A%E2%80%AEb', 'ab'],
    ['100%', '100%'],
    ['x'.repeat(5000), 'x'.repeat(64)],
    ['', undefined],
  ])("takes an operator's name as a short, printable claim (%#)", async (claim, by) => {
    const { ask, state } = await serve();
    await ask('POST', '/v1/upstreams/orders/freeze', { headers: { 'X-Operator': claim } });
    expect(state.calls).toEqual([['orders', { kind: 'freeze', from: '127.0.0.1', by }]]);
  });

  it('hands each command to the controller, and logs it without the key', async () => {
    const lines = [];
    const { ask, state } = await serve({ log: { ...silentLog, info: (fields) => lines.push(fields) } });
    for (const { method, path, body } of everyCall) expect((await ask(method, path, { body })).status, path).toBe(200);
    expect(state.calls).toEqual([
      ['scan'],
      ['refresh', undefined],
      ['refresh', 'orders'],
      ['orders', { kind: 'freeze', from: '127.0.0.1' }],
      ['orders', { kind: 'unfreeze', from: '127.0.0.1' }],
      ['orders', { kind: 'eject', instanceId: 'i-01', from: '127.0.0.1' }],
      ['orders', { kind: 'drain', instanceId: 'i-01', from: '127.0.0.1' }],
      ['orders', { kind: 'restore', instanceId: 'i-01', from: '127.0.0.1' }],
      ['orders', { kind: 'approve', from: '127.0.0.1' }],
      ['evacuate', { zone: 'use1-az1', from: '127.0.0.1' }],
    ]);
    expect(lines).toContainEqual({
      command: 'eject',
      name: 'orders',
      input: { instance_id: 'i-01' },
      from: '127.0.0.1',
    });
    expect(JSON.stringify(lines)).not.toContain(KEY);
  });

  it('answers an approved deletion with no upstream', async () => {
    const { ask, state, operations } = await serve();
    operations.command = async () => void state.upstreams.pop();
    expect(await ask('POST', '/v1/upstreams/orders/approve')).toMatchObject({ status: 200, body: { upstream: null } });
  });

  it('on a standby says where the leader is, and does nothing', async () => {
    const { ask, replica, state } = await serve();
    replica.view = { role: 'standby', ready: true, leaderUrl: 'http://127.0.0.2:1' };
    for (const { method, path, body } of everyCall) {
      const reply = await ask(method, path, { body });
      expect(reply).toMatchObject({ status: 503, body: { error: 'standby', leader_url: 'http://127.0.0.2:1' } });
    }
    expect(state.calls).toEqual([]);
  });

  it.each([
    ['not-found', 404],
    ['refused', 409],
    ['unconfirmed', 502],
    ['not-ready', 503],
  ])("passes on the controller's %s as %i", async (kind, status) => {
    const { ask, operations } = await serve();
    operations.command = () => Promise.reject(new CommandError(kind, 'its words'));
    const reply = await ask('POST', '/v1/upstreams/orders/freeze');
    expect(reply).toMatchObject({ status, body: { error: kind, message: 'its words' } });
  });

  it.each([
    ['POST', '/v1/upstreams/orders/eject', undefined, 400, 'instance_id: is required'],
    ['POST', '/v1/upstreams/orders/eject', '{"instance_id":"*"}', 400, 'expected an id such as'],
    ['POST', '/v1/upstreams/orders/eject', '{"instanceid":"i-01"}', 400, 'did you mean "instance_id"'],
    ['POST', '/v1/upstreams/orders/eject', '{', 400, 'not JSON'],
    ['POST', '/v1/upstreams/orders/freeze', '{"instance_id":"i-01"}', 400, 'unknown field'],
    ['POST', '/v1/upstreams/orders/freeze', ' '.repeat(5000), 413, 'over 4096 bytes'],
    ['GET', '/v1/upstreams/orders/explain?instance_id=web', undefined, 400, 'expected an id such as'],
    ['POST', '/v1/upstreams/orders/freeze', `{"reason":"${'x'.repeat(501)}"}`, 400, 'reason: expected 500'],
    ['POST', '/v1/evacuate', '{"zone":"a b"}', 400, "zone: expected a zone's id or name"],
    ['POST', '/v1/evacuate', '{"zone":"use1-az1","duration":"0s"}', 400, 'duration: must be over 0'],
    ['POST', '/v1/evacuate', '{"zone":"use1-az1","duration":"1h","cancel":true}', 400, 'not both'],
    ['GET', '/v1/history?limit=many', undefined, 400, 'limit: expected a number'],
    ['GET', '/v1/history?since=yesterday', undefined, 400, 'since: expected a time'],
    ['GET', '/v1/upstreams/%ff', undefined, 400, 'percent-encoded'],
    ['GET', '/v1/upstreams/%zz', undefined, 400, 'percent-encoded'],
    ['GET', '/v1/upstreams/orders/freeze', undefined, 405, 'takes POST'],
    ['POST', '/healthz', undefined, 405, 'takes GET'],
    ['GET', '/v1/upstreams/orders/thaw', undefined, 404, 'no such path'],
    ['GET', '/index.html', undefined, 404, 'no such path'],
  ])('refuses bad request %#, %s %s', async (method, path, body, status, words) => {
    const { ask, state } = await serve();
    expect(await ask(method, path, { body })).toMatchObject({
      status,
      body: { message: expect.stringContaining(words) },
    });
    expect(state.calls).toEqual([]);
  });

  it('keeps the cause of an unexpected failure for the log', async () => {
    const { ask, operations, bugs } = await serve();
    operations.scan = () => Promise.reject(new TypeError('a detail'));
    const reply = await ask('POST', '/v1/scan');
    expect(reply.status).toBe(500);
    expect(reply.body.message).not.toContain('a detail');
    expect(bugs[0].message).toBe('a detail');
  });

  it('answers 504 when the controller takes too long', async () => {
    const { ask, operations } = await serve({ answerTimeoutMs: 10 });
    operations.refresh = () => new Promise(() => {});
    expect(await ask('POST', '/v1/refresh')).toMatchObject({ status: 504, body: { error: 'timeout' } });
  });
});

describe('the listener', () => {
  it.each([
    ['a POST with no body and no length', 'POST /v1/scan', 'x', '\r\n', 200],
    ['a body in chunks', 'POST /v1/scan', 'x', 'Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n', 200],
    [
      'too large a body in chunks',
      'POST /v1/scan',
      'x',
      `Transfer-Encoding: chunked\r\n\r\n2000\r\n${' '.repeat(0x2000)}\r\n`,
      413,
    ],
    ['the name ".."', 'POST /v1/upstreams/../freeze', 'x', '\r\n', 200],
    ['that name with escapes', 'GET /v1/upstreams/%2e%2E', 'x', '\r\n', 200],
    ['an IPv6 host in full', 'GET /healthz', '[0:0:0:0:0:0:0:1]:80', '\r\n', 200],
    ["a file outside the page's folder", 'GET /ui/../index.html', 'x', '\r\n', 404],
  ])('answers %s', async (_what, line, host, rest, status) => {
    const pageDirectory = dirname(temporaryFile('index.html', ''));
    const { url } = await serve({ upstreams: [upstream('..')], pageDirectory });
    const socket = connect(Number(new URL(url).port), '127.0.0.1');
    socket.write(`${line} HTTP/1.1\r\nHost: ${host}\r\nX-API-KEY: ${KEY}\r\n${rest}`);
    const [reply] = await once(socket, 'data');
    socket.destroy();
    expect(String(reply)).toMatch(`HTTP/1.1 ${status}`);
  });

  it('takes a caller that leaves in the middle of a body for no bug', async () => {
    const { url, ask, bugs } = await serve();
    const socket = connect(Number(new URL(url).port), '127.0.0.1');
    socket.write(`POST /v1/scan HTTP/1.1\r\nHost: x\r\nX-API-KEY: ${KEY}\r\nContent-Length: 10\r\n\r\n{`);
    await ask('GET', '/healthz');
    await once(socket.destroy(), 'close');
    await ask('GET', '/healthz');
    expect(bugs).toEqual([]);
  });

  it('says which address is taken', async () => {
    const port = Number(new URL((await serve()).url).port);
    await expect(serve({ port })).rejects.toThrow(`cannot serve the status API on 127.0.0.1:${port}`);
  });

  it('closes although a request is half sent', async () => {
    const server = await serve();
    const socket = connect(Number(new URL(server.url).port), '127.0.0.1').resume();
    socket.on('error', () => {});
    await once(socket, 'connect');
    socket.write(`POST /v1/scan HTTP/1.1\r\nHost: x\r\nX-API-KEY: ${KEY}\r\nContent-Length: 10\r\n\r\n{`);
    await server.ask('GET', '/healthz');
    await server.close();
    await expect.poll(() => socket.destroyed).toBe(true);
    expect(server.state.calls).toEqual([]);
  });
});
