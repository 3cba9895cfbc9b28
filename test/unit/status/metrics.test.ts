import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { kindOfCondition } from '../../../plugin/model/conditions.js';
import { createMetrics } from '../../../plugin/status/metrics.js';
import { describeWith } from '../../support/programs.js';
import { AT, condition, fakeController, source, upstream } from './fixtures.js';

const ORDERS = 'name="orders",upstream_id="ec2-orders"';
const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');

function setUp(upstreams) {
  const { state, operations } = fakeController(upstreams);
  const replica = { view: { role: 'leader', operations } };
  const metrics = createMetrics(
    () => replica.view,
    () => false,
  );
  const scrape = async () => {
    const lines = (await metrics.render()).split('\n').filter((line) => line && !line.startsWith('#'));
    return Object.fromEntries(
      lines.map((line) => /^apisix_ec2_(.*) (\S+)$/.exec(line)).map(([, k, v]) => [k, Number(v)]),
    );
  };
  return { state, operations, replica, metrics, scrape };
}

/** With a series in every family. */
function busy() {
  const traffic = { requests_per_second: 200, error_ratio: 0.03, p50_ms: 16, p99_ms: 256 };
  const made = setUp([
    upstream('orders', {
      traffic,
      sources: [source({ traffic })],
      suspects: [{ kind: 'node', id: 'i-01', error_ratio: 0.3, peers_error_ratio: 0, message: '' }],
      conditions: [
        condition('warning', 'Frozen'),
        ...['i-08', 'i-09'].map((id) => condition('info', 'Ejected', '', id)),
      ],
      frozen: true,
      ejected: ['i-09'],
      waiting: 3,
      floor: 2,
      handover: { since: AT, nodes: 2 },
      counts: { desired: 2, stored: 2, healthy: 1, unhealthy: 1 },
    }),
  ]);
  made.state.status.conditions = [condition('warning', 'HookFailing')];
  made.state.status.queue = { healthy: true, polled_at: AT, error: null };
  made.state.status.drains = [{ instance_id: 'i-01', group: 'g', hook: 'h', phase: 'draining', since: AT, error: 'x' }];
  made.state.status.launches = [{ ...made.state.status.drains[0], phase: 'probing', error: null, message: '' }];
  made.state.status.evacuations = [{ zone: 'use1-az1', since: AT, until: null, kept: ['orders', 'web'] }];
  made.state.status.gateways = [{ id: 'edge-1', pollers: 2, polled_at: AT, lag_ms: 1500 }];
  made.state.status.traffic = { enabled: true, gateways: [{ workers: 2 }, { workers: 0 }] };
  for (const event of [
    { kind: 'launch', result: 'abandoned' },
    { kind: 'bug' },
    { kind: 'listing', region: 'us-east-1', failure: undefined, durationMs: 1500 },
    { kind: 'listing', region: 'us-east-1', failure: 'Throttled', durationMs: 500 },
    { kind: 'aws-call', region: 'us-east-1', action: 'DescribeInstances', ok: true },
    { kind: 'scan', ok: true, durationMs: 20 },
    { kind: 'write', upstreamId: 'ec2-orders', result: 'confirmed' },
    { kind: 'write', upstreamId: 'ec2-orders', result: 'confirmed' },
    { kind: 'repair', upstreamId: 'ec2-orders' },
    { kind: 'probe', ok: false },
    { kind: 'event', type: 'spot' },
    { kind: 'drain', result: 'completed' },
    { kind: 'reload', ok: false },
  ]) {
    made.metrics.observe(event);
  }
  return made;
}

describe('a scrape', () => {
  it('shows what has happened and what is', async () => {
    expect(await busy().scrape()).toMatchObject({
      leader: 1,
      [`condition{${ORDERS},reason="Frozen",severity="warning"}`]: 1,
      [`condition{${ORDERS},reason="Ejected",severity="info"}`]: 1,
      'condition{reason="HookFailing",severity="warning"}': 1,
      traffic_gateways: 1,
      [`upstream_suspects{${ORDERS}}`]: 1,
      [`upstream_requests_per_second{${ORDERS}}`]: 200,
      [`upstream_source_response_p99_seconds{${ORDERS},source="0"}`]: 0.256,
      gateway_up: 1,
      watch_up: 0,
      queue_up: 1,
      drains_failing: 1,
      'drains_in_progress{phase="draining"}': 1,
      'listings_total{region="us-east-1",result="success",reason=""}': 1,
      'listings_total{region="us-east-1",result="failure",reason="Throttled"}': 1,
      'listing_duration_seconds_sum{region="us-east-1"}': 2,
      'aws_calls_total{region="us-east-1",action="DescribeInstances",result="success"}': 1,
      'scans_total{result="success"}': 1,
      'probes_total{result="failure"}': 1,
      'events_total{type="spot"}': 1,
      'events_total{type="malformed"}': 0,
      'drains_total{result="completed"}': 1,
      'reloads_total{result="failure"}': 1,
      last_reload_successful: 0,
      bugs_total: 1,
      'launches_total{result="abandoned"}': 1,
      'launches_in_progress{phase="probing"}': 1,
      launches_failing: 0,
      'evacuation_kept_upstreams{zone="use1-az1"}': 2,
      'feed_gateway_lag_seconds{gateway="edge-1"}': 1.5,
      [`upstream_unhealthy_nodes{${ORDERS}}`]: 1,
      [`upstream_floor_nodes{${ORDERS}}`]: 2,
      [`upstream_handover_nodes{${ORDERS}}`]: 2,
      [`upstream_nodes{${ORDERS}}`]: 2,
      [`upstream_frozen{${ORDERS}}`]: 1,
      [`upstream_held{${ORDERS}}`]: 0,
      [`upstream_waiting_instances{${ORDERS}}`]: 3,
      [`upstream_ejected_instances{${ORDERS}}`]: 1,
      [`upstream_reason{${ORDERS},reason="Discovered"}`]: 1,
      [`upstream_writes_total{${ORDERS},result="confirmed"}`]: 2,
      [`upstream_repairs_total{${ORDERS}}`]: 1,
      [`upstream_last_write_timestamp_seconds{${ORDERS}}`]: Date.parse(AT) / 1000,
    });
  });

  it('has no series for what is unknown', async () => {
    const { scrape } = setUp([upstream('orders', { listed_at: null, read_at: null, nodes: [] })]);
    expect(
      Object.keys(await scrape()).filter((name) =>
        /queue|last_listing|^upstream_nodes|traffic|ratio{|suspects/.test(name),
      ),
    ).toEqual([]);
  });

  it("drops an upstream's series with it, and starts anew when it returns", async () => {
    const { state, metrics, scrape } = busy();
    state.upstreams = [];
    expect(await metrics.render()).not.toContain('orders');
    state.upstreams = [upstream('orders')];
    expect((await scrape())[`upstream_writes_total{${ORDERS},result="confirmed"}`]).toBe(0);
  });

  it('that never comes does not keep the counts of upstreams that are gone', async () => {
    const { state, metrics, scrape } = setUp([upstream('orders')]);
    metrics.observe({ kind: 'repair', upstreamId: 'ec2-orders' });
    for (let n = 0; n < 2000; n++) metrics.observe({ kind: 'repair', upstreamId: `ec2-u${n}` });
    state.upstreams.push(upstream('u0'));
    expect(await scrape()).toMatchObject({
      [`upstream_repairs_total{${ORDERS}}`]: 1,
      'upstream_repairs_total{name="u0",upstream_id="ec2-u0"}': 0,
    });
  });

  it('of a standby says so, and nothing of upstreams or the gateway', async () => {
    const { replica, scrape } = busy();
    replica.view = { role: 'standby', ready: true, leaderUrl: undefined };
    const series = await scrape();
    expect(series.leader).toBe(0);
    expect(Object.keys(series).filter((name) => /^(upstream_|gateway_up|queue_up)/.test(name))).toEqual([]);
  });

  it('of 1,000 upstreams asks for their overviews once', async () => {
    const { state, operations, scrape } = setUp(Array.from({ length: 1000 }, (_, n) => upstream(`u${n}`)));
    let asked = 0;
    operations.overviews = () => {
      asked += 1;
      return state.upstreams;
    };
    expect(Object.keys(await scrape()).filter((name) => name.startsWith('upstream_nodes{'))).toHaveLength(1000);
    expect(asked).toBe(1);
  });
});

const rules = parse(read('examples/monitoring/alerts.yaml')).groups.flatMap((group) => group.rules);
const dashboard = JSON.parse(read('examples/monitoring/dashboard.json'));
const panelQueries = dashboard.panels.flatMap((panel) => panel.targets.map((target) => target.expr));

describe('the monitoring examples', () => {
  it('name only metrics and labels that exist', async () => {
    const series = Object.keys(await busy().scrape());
    const queries = [
      ...rules.map((rule) => rule.expr),
      ...panelQueries,
      ...dashboard.templating.list.map((v) => v.query),
    ];
    const uses = queries.flatMap((query) => [...query.matchAll(/apisix_ec2_(\w+)(\{[^}]*\})?/g)]);
    expect(uses.length).toBeGreaterThan(40);
    for (const [use, name, matchers = ''] of uses) {
      const found = series.find((each) => each.split('{')[0] === name);
      expect(found, use).toBeDefined();
      for (const [, label] of matchers.matchAll(/(\w+)[!=]/g)) expect(`${found} job=`, use).toContain(`${label}=`);
    }
  });

  it('have a test for every alert', () => {
    const tests = parse(read('examples/monitoring/alerts.test.yaml')).tests.flatMap((test) => test.alert_rule_test);
    const fired = new Set(tests.filter((test) => test.exp_alerts).map((test) => test.alertname));
    expect(fired).toEqual(new Set(rules.map((rule) => rule.alert)));
  });

  it('name only conditions that exist', () => {
    const reasons = rules.flatMap(({ expr }) => /reason[=!~]+"(.*?)"/.exec(expr)?.[1].split('|') ?? []);
    expect(reasons).toContain('Frozen');
    expect(reasons.filter((reason) => !kindOfCondition(reason))).toEqual([]);
  });
});

describeWith('promtool', 'promtool', () => {
  const check = (args, input) => {
    const { status, stdout, stderr } = spawnSync('promtool', args, { input, encoding: 'utf8' });
    expect(status, stdout + stderr).toBe(0);
  };

  it('finds nothing wrong with a scrape, whatever its labels hold', async () => {
    const { state, metrics } = busy();
    state.upstreams.push(upstream('a"b\\c\nd} 1', { sources: [source(), source()] }));
    check(['check', 'metrics'], await metrics.render());
  });

  it('passes the unit tests of the alert rules', () => {
    check(['test', 'rules', fileURLToPath(new URL('../../../examples/monitoring/alerts.test.yaml', import.meta.url))]);
  });

  it("parses the dashboard's queries", () => {
    const folder = mkdtempSync(join(tmpdir(), 'apisix-ec2-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const asRules = panelQueries.map((query, n) => ({
      record: `q${n}`,
      expr: query.replaceAll('$__rate_interval', '5m'),
    }));
    writeFileSync(join(folder, 'rules.json'), JSON.stringify({ groups: [{ name: 'dashboard', rules: asRules }] }));
    check(['check', 'rules', join(folder, 'rules.json')]);
  });
});
