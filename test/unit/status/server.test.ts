import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, it } from 'vitest';
import { silentLog } from '../../../plugin/lib/log.js';
import { CommandError } from '../../../plugin/model/operations.js';
import { routes } from '../../../plugin/status/routes.js';
import { KEY, serve, upstream } from './fixtures.js';

const everyCall = routes.map(({ id, method, path }) => ({
  method,
  path: path.replace('{name}', 'orders'),
  body: id === 'eject' || id === 'restore' ? '{"instance_id":"i-01"}' : undefined,
}));

describe('the key', () => {
  it.each([null, '', 'wrong', KEY.slice(0, -1), `${KEY}x`])('of %j opens nothing under /v1', async (key) => {
    const { ask, state } = await serve();
    const others = ['/v1', '/v1/openapi.json', '/v1/unknown', '/v1/upstreams/unknown'];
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

  it('hands each command to the controller, and logs it without the key', async () => {
    const lines = [];
    const { ask, state } = await serve({ log: { ...silentLog, info: (fields) => lines.push(fields) } });
    for (const { method, path, body } of everyCall) expect((await ask(method, path, { body })).status, path).toBe(200);
    expect(state.calls).toEqual([
      ['scan'],
      ['refresh', undefined],
      ['refresh', 'orders'],
      ['orders', { kind: 'freeze' }],
      ['orders', { kind: 'unfreeze' }],
      ['orders', { kind: 'eject', instanceId: 'i-01' }],
      ['orders', { kind: 'restore', instanceId: 'i-01' }],
      ['orders', { kind: 'approve' }],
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
    ['GET', '/v1/upstreams/%zz', undefined, 400, 'percent-encoded'],
    ['GET', '/v1/upstreams/orders/freeze', undefined, 405, 'takes POST'],
    ['POST', '/healthz', undefined, 405, 'takes GET'],
    ['GET', '/v1/upstreams/orders/thaw', undefined, 404, 'no such path'],
    ['GET', '/', undefined, 404, 'no such path'],
  ])('refuses bad request %#, %s %s', async (method, path, body, status, words) => {
    const { ask, state } = await serve();
    expect(await ask(method, path, { body })).toMatchObject({
      status,
      body: { message: expect.stringContaining(words) },
    });
    expect(state.calls).toEqual([]);
  });

  it('keeps the cause of an unexpected failure for the log', async () => {
    const lines = [];
    const { ask, operations } = await serve({ log: { ...silentLog, error: (fields) => lines.push(fields) } });
    operations.scan = () => Promise.reject(new TypeError('a detail'));
    const reply = await ask('POST', '/v1/scan');
    expect(reply.status).toBe(500);
    expect(reply.body.message).not.toContain('a detail');
    expect(lines[0].err.message).toBe('a detail');
  });

  it('answers 504 when the controller takes too long', async () => {
    const { ask, operations } = await serve({ answerTimeoutMs: 10 });
    operations.refresh = () => new Promise(() => {});
    expect(await ask('POST', '/v1/refresh')).toMatchObject({ status: 504, body: { error: 'timeout' } });
  });
});

describe('the listener', () => {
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
