/** A real status server in front of a controller whose state a test sets by hand. */
import { onTestFinished } from 'vitest';
import { History } from '../../../plugin/adapters/history/history.js';
import { systemClock } from '../../../plugin/lib/clock.js';
import { silentLog } from '../../../plugin/lib/log.js';
import { CommandError } from '../../../plugin/model/operations.js';
import { overviewSchema } from '../../../plugin/model/status.js';
import { Feed } from '../../../plugin/status/feed.js';
import { createMetrics } from '../../../plugin/status/metrics.js';
import { startStatusServer } from '../../../plugin/status/server.js';

export const KEY = 'status-key';
export const READ_KEY = 'read-key';
export const GATEWAY_KEY = 'gateway-key';
export const AT = '2026-01-01T00:00:00.000Z';

export function node(number, fields = {}) {
  const place = { host: `127.0.0.${number}`, port: 8080, availability_zone: 'us-east-1a' };
  return {
    ...place,
    weight: 100,
    priority: 0,
    instance_id: `i-0${number}`,
    source: 0,
    health: 'unknown',
    health_since: null,
    last_answer: null,
    ...fields,
  };
}

export function source(fields = {}) {
  const scope = { region: 'us-east-1', credentials: null, selector: 'app=orders', priority: 0, share: null };
  return { ...scope, fresh: true, listed_at: AT, instances: 2, nodes: 2, error: null, ...fields };
}

export function condition(severity, reason, message = 'it is so', subject = null) {
  return { reason, severity, message, since: AT, subject };
}

export function upstream(name, fields = {}) {
  const added = [{ instance: 'i-02', address: '127.0.0.2:8080', why: 'running' }];
  return {
    name,
    upstream_id: `ec2-${name}`,
    synced: true,
    fresh: true,
    serving: true,
    listed_at: AT,
    reason: 'Discovered',
    message: '2 nodes',
    conditions: [],
    nodes: [node(1), node(2)],
    desired_nodes: [node(1), node(2)],
    read_at: AT,
    written_at: AT,
    declared_by: [`routes/${name}`],
    sources: [source()],
    frozen: false,
    ejected: [],
    held: null,
    waiting: 0,
    changes: [
      { at: AT, cause: 'update', added, removed: [], changed: [], fields: [{ path: 'retries', from: null, to: 2 }] },
    ],
    counts: { desired: fields.desired_nodes?.length ?? 2, stored: fields.nodes?.length ?? 2, healthy: 0, unhealthy: 0 },
    floor: 1,
    handover: null,
    unmet: [],
    warnings: [],
    suspects: [],
    cohorts: [],
    declaration: { name, tags: { app: name } },
    ...fields,
  };
}

export function event(fields = {}) {
  const at = new Date().toISOString();
  return { at, kind: 'join', name: 'orders', instance_id: 'i-01', message: 'matches and is running', ...fields };
}

/** The least that each call takes. */
export const BODIES = {
  declare: '{"gateway":"edge","version":"1"}',
  recover: '{"upstreams":[]}',
  report: '{"gateway":"edge","worker":"http.0","traffic":[]}',
  eject: '{"instance_id":"i-01"}',
  drain: '{"instance_id":"i-01"}',
  restore: '{"instance_id":"i-01"}',
  evacuate: '{"zone":"use1-az1"}',
};

export function fakeController(upstreams = [upstream('orders')]) {
  const state = {
    upstreams,
    calls: [],
    reports: [],
    status: {
      owner: 'default',
      conditions: [],
      scanned_at: AT,
      scan_interval_ms: 1000,
      gateway_error: null,
      watching: false,
      queue: null,
      drains: [],
      problems: [],
      launches: [],
      evacuations: [],
      gateways: [],
      traffic: { enabled: false, gateways: [] },
    },
    verdicts: [
      {
        instance_id: 'i-01',
        included: true,
        reason: 'Admitted',
        message: 'running',
        address: '127.0.0.1:8080',
        source: 0,
      },
      {
        instance_id: 'i-03',
        included: false,
        reason: 'NearMiss',
        message: 'app is "Orders"',
        address: null,
        source: 0,
      },
    ],
  };
  const find = (name) => {
    const found = state.upstreams.find((each) => each.name === name || each.upstream_id === name);
    if (!found) throw new CommandError('not-found', `no upstream is named ${name}`);
    return found;
  };
  const operations = {
    status: () => state.status,
    upstreams: () => state.upstreams,
    overviews: () => state.upstreams.map((each) => overviewSchema.parse(each)),
    upstream: find,
    instancesAt: () => [],
    rosters: () => [
      {
        name: 'orders',
        upstreamId: 'ec2-orders',
        sightings: [{ instance_id: 'i-01', gone: false }],
        describe: () => new Map([['i-01', { state: 'healthy', message: 'running' }]]),
      },
    ],
    async explain(name, instanceId) {
      const { reason, message } = find(name);
      const instances = state.verdicts.filter((each) => !instanceId || each.instance_id === instanceId);
      return { name, reason, message, instances, notes: [] };
    },
    scan: async () => void state.calls.push(['scan']),
    refresh: async (name) => void state.calls.push(['refresh', name]),
    command: async (name, command) => void state.calls.push([name, command]),
    report(report) {
      state.reports.push(report);
      return { next_ms: 1000 };
    },
    declare: ({ resources }) => resources !== undefined,
    recover: async (copies) => void state.calls.push(...copies),
    async evacuate(order) {
      state.calls.push(['evacuate', order]);
      state.status.evacuations = order.cancel ? [] : [{ zone: order.zone, since: AT, until: null, kept: [] }];
      return [];
    },
  };
  return { state, operations };
}

/** Set `replica.view` or `replica.key` to change them while it runs. */
export async function serve({ upstreams, host = '127.0.0.1', port = 0, ...options } = {}) {
  const { state, operations } = fakeController(upstreams);
  const feed = new Feed(systemClock, { expectsGateways: false });
  feed.publish('ec2-orders', { name: 'orders', nodes: [] });
  feed.open();
  const history = new History(undefined, systemClock, silentLog);
  const bugs = [];
  const replica = { key: KEY, view: { role: 'leader', operations, feed } };
  const view = () => replica.view;
  const server = await startStatusServer({
    listen: { host, port },
    keys: () => ({ apiKey: replica.key, readKey: READ_KEY, gatewayKey: GATEWAY_KEY }),
    history,
    reloaded: async () => {},
    pageDirectory: '/no/such/folder',
    onBug: (error) => bugs.push(error),
    view,
    metrics: createMetrics(view, () => false),
    log: silentLog,
    ...options,
  });
  onTestFinished(async () => {
    feed.close();
    await Promise.all([server.close(), history.close()]);
  });
  async function ask(method, path, { key = KEY, body, headers } = {}) {
    const response = await fetch(server.url + path, {
      method,
      body,
      headers: key === null ? headers : { 'X-API-KEY': key, ...headers },
      redirect: 'manual',
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type') === 'application/json';
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }
  return { ...server, state, operations, replica, history, bugs, ask };
}
