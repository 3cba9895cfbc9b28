import { expect, it } from 'vitest';
import { routes } from '../../../plugin/status/routes.js';
import { AT, BODIES, event, serve, upstream } from './fixtures.js';
import { departures } from './openapi.js';

async function documented() {
  const server = await serve();
  const { body: document } = await server.ask('GET', '/v1/openapi.json');
  const calls = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ method: method.toUpperCase(), path, operation })),
  );
  const make = ({ method, path, operation }, { name = 'orders', ...options } = {}) =>
    server.ask(method, path.replace('{name}', name).replace('{instance}', 'i-01'), {
      body: BODIES[operation.operationId],
      ...options,
    });
  return { ...server, document, calls, make };
}

const label = ({ method, path }) => `${method} ${path}`;

it('names every route, and nothing that the server does not answer', async () => {
  const { calls, make } = await documented();
  const others = ['GET /v1/openapi.json', 'GET /healthz', 'GET /readyz', 'GET /metrics'];
  expect(calls.map(label)).toEqual(['GET /v1/feed', ...routes.map(label), ...others]);
  for (const call of calls) {
    expect((await make(call)).status, label(call)).toBe(200);
    expect((await make(call, { key: null })).status, label(call)).toBe(call.operation.security ? 200 : 401);
  }
});

it('describes every field of every reply, failures included', async () => {
  const { document, calls, make, state, replica, history } = await documented();
  history.record(event());
  state.status.queue = { healthy: false, polled_at: null, error: 'denied' };
  state.status.drains = [{ instance_id: 'i-01', group: 'g', hook: 'h', phase: 'draining', since: AT, error: null }];
  state.upstreams.push(upstream('held', { held: { kind: 'removal', instances: ['i-01'] }, written_at: null }));
  for (const view of [replica.view, { role: 'standby', ready: true, leaderUrl: 'http://127.0.0.2:1' }]) {
    replica.view = view;
    for (const call of calls.slice(1, routes.length + 1)) {
      for (const options of [{}, { name: 'held' }, { name: 'unknown' }, { key: null }]) {
        expect(departures(document, call.method, call.path, await make(call, options)), label(call)).toEqual([]);
      }
    }
  }
});

it('is told from a reply with a field more or less', async () => {
  const { document } = await documented();
  const check = (body) => departures(document, 'GET', '/v1/upstreams/{name}', { status: 200, body });
  expect(check(upstream('orders', { extra: 1 }))).toHaveLength(1);
  expect(check(upstream('orders', { synced: undefined }))).toHaveLength(1);
});
