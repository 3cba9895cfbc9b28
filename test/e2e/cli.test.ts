/** Every command of the built binary, with a real controller between the stand-ins. */
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startAws } from '../../examples/sandbox/aws.js';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { runBinary, startBinary } from '../support/process.js';
import { temporaryFile } from '../unit/cli/invoke.js';

const ORDERS = { name: 'orders', tags: { app: 'orders' }, port: 8080 };
const BASE = { listen: '127.0.0.1:0', refresh_interval: '5m', scan_interval: '100ms' };
const routeOf = (declaration) => ({ uri: '/orders/*', plugins: { 'ec2-upstream': declaration } });

/** i-0a and i-0b are tagged app=orders. Nothing is declared, and no controller runs until `start`. */
async function setUp(config = {}) {
  const [aws, gateway] = [await startAws(), await startGateway()];
  onTestFinished(() => Promise.all([aws.close(), gateway.close()]));
  const file = temporaryFile('controller.yaml', { ...BASE, ...(typeof config === 'function' ? config(aws) : config) });
  const env = {
    ...aws.env,
    APISIX_ADMIN_URL: gateway.adminUrl,
    APISIX_ADMIN_KEY: gateway.key,
    APISIX_EC2_CONFIG: file,
  };
  const launch = (id, more = {}) => aws.launch({ id, tags: { app: 'orders' }, ...more });
  launch('i-0a');
  launch('i-0b');

  const cli = (line, more = {}) => runBinary(line.split(' '), { env: { ...env, ...more } });
  const get = (path) => fetch(env.APISIX_EC2_URL + path, { headers: { 'x-api-key': gateway.key } });
  const stored = (id = 'ec2-orders') => gateway.state.get('upstreams', id);
  return {
    aws,
    gateway,
    file,
    launch,
    cli,
    get,
    stored,
    ids: (id) => stored(id)?.nodes.map((node) => node.metadata?.instance_id ?? node.host),
    declare: (more = {}) => gateway.state.set('routes', 'orders', routeOf({ ...ORDERS, ...more })),
    status: async (name = 'orders') => (await get(`/v1/upstreams/${name}`)).json(),
    metrics: async () => (await get('/metrics')).text(),
    /** For a command that must succeed. */
    async json(line) {
      const { code, stdout, stderr } = await cli(`${line} --json`);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    },
    async start() {
      const controller = startBinary(['run'], { env });
      onTestFinished(() => controller.stop('SIGKILL'));
      await expect.poll(() => controller.output).toContain('status API listening');
      env.APISIX_EC2_URL = /"url":"([^"]+)"/.exec(controller.stdout)[1];
      return controller;
    },
  };
}

async function serving(config = {}, declaration = {}) {
  const sandbox = await setUp(config);
  sandbox.declare(declaration);
  const controller = await sandbox.start();
  await expect.poll(sandbox.status).toMatchObject({ serving: true });
  return { ...sandbox, controller };
}

const reasonsOf = ({ instances }) => Object.fromEntries(instances.map((each) => [each.instance_id, each.reason]));

describe('run', () => {
  it('stops at a bad file with its line and field, and no stack trace', async () => {
    const { cli, file } = await setUp();
    writeFileSync(file, 'region: us-east-1\nrefresh_intreval: 5s\n');
    const { code, output } = await cli('run');

    expect(code).toBe(2);
    expect(output).toBe(`error: ${file}:2: refresh_intreval: unknown field; did you mean "refresh_interval"?\n`);
  });

  it('is healthy but not ready until it has scanned, and stays both while AWS is down', async () => {
    const { aws, gateway, declare, start, get, cli, status } = await setUp();
    const health = async () => [(await get('/healthz')).status, (await get('/readyz')).status];
    gateway.state.condition = 'etcd-down';
    aws.fail('unavailable');
    declare();
    const controller = await start();
    await expect.poll(() => controller.stdout).toContain('no healthy etcd endpoint');
    expect(await health()).toEqual([200, 503]);
    expect(await cli('status --check')).toMatchObject({ code: 1, stdout: expect.stringContaining('no healthy etcd') });
    expect((await cli('status orders')).code).toBe(3);

    gateway.state.condition = 'healthy';
    await expect.poll(status).toMatchObject({ reason: 'DiscoveryError' });
    expect(await health()).toEqual([200, 200]);
  });

  it('logs each write as one JSON line without secrets, and leaves the nodes on SIGTERM', async () => {
    const { controller, gateway, aws, ids } = await serving();
    const { code, stdout } = await controller.stop();
    const lines = stdout.trim().split('\n');

    expect(code).toBe(0);
    expect(lines.filter((line) => line.includes('i-0a')).map((line) => JSON.parse(line).level)).toEqual(['info']);
    for (const secret of [gateway.key, aws.env.AWS_SECRET_ACCESS_KEY]) expect(stdout).not.toContain(secret);
    expect(ids()).toEqual(['i-0a', 'i-0b']);
  });

  it('keeps the last good file, and then follows a symlink swap', async () => {
    const { file, start, ids, metrics, gateway } = await setUp({ upstreams: [ORDERS] });
    const controller = await start();
    await expect.poll(ids).toEqual(['i-0a', 'i-0b']);
    writeFileSync(file, '');
    controller.signal('SIGHUP');
    await expect.poll(metrics).toContain('apisix_ec2_last_reload_successful 0');
    expect(gateway.writes).toHaveLength(1);

    const next = join(dirname(file), 'next');
    mkdirSync(next);
    writeFileSync(join(next, 'file'), JSON.stringify({ ...BASE, upstreams: [ORDERS, { ...ORDERS, name: 'web' }] }));
    symlinkSync(join(next, 'file'), join(next, 'link'));
    renameSync(join(next, 'link'), file);
    await expect.poll(() => ids('ec2-web')).toEqual(['i-0a', 'i-0b']);
  });
});

describe('plan', () => {
  it('shows what run then writes, writes nothing, and afterwards finds no change', async () => {
    const { gateway, declare, cli, json, start, status } = await setUp();
    declare();
    expect(await cli('plan --exit-code')).toMatchObject({ code: 6, stdout: expect.stringContaining('+ i-0a') });
    const [planned] = (await json('plan orders')).upstreams;
    expect(gateway.writes).toEqual([]);

    await start();
    await expect.poll(status).toMatchObject({ serving: true, changes: [{ added: planned.added }] });
    expect(await cli('plan --exit-code')).toMatchObject({ code: 0, stdout: '1 unchanged. Nothing was written.\n' });
    expect((await cli('plan billing')).code).toBe(4);
  });

  it("of a file that is another owner's does not pass for no change", async () => {
    const { cli } = await setUp();
    const file = temporaryFile('orders.json', { ...ORDERS, owner: 'blue' });
    expect(await cli(`plan --file ${file}`)).toMatchObject({ code: 4, stderr: expect.stringContaining('owner') });
  });

  it('fails when AWS or the gateway does, and never shows that as an empty fleet', async () => {
    const { aws, gateway, cli } = await serving();
    aws.fail('denied');
    const { code, stdout } = await cli('plan');
    expect(code).toBe(1);
    expect(stdout).toContain('AuthorizationError');
    expect(stdout).not.toContain('- i-0a');

    gateway.state.condition = 'not-allowed';
    expect(await cli('plan')).toMatchObject({ code: 3, stderr: expect.stringContaining('apisix-ec2 doctor') });
  });
});

describe('looking', () => {
  it('status shows the fleet, and refresh brings in a launch without waiting for the interval', async () => {
    const { cli, launch, ids } = await serving();
    const all = await cli('status --check');
    expect(all).toMatchObject({ code: 0, stdout: expect.stringMatching(/^orders +Discovered +2 +0 +2 +2 +yes +yes/m) });

    launch('i-0c');
    expect((await cli('refresh orders')).code).toBe(0);
    expect(ids()).toEqual(['i-0a', 'i-0b', 'i-0c']);
    expect((await cli('status ec2-orders')).stdout).toMatch(/ago: update\n +\+ i-0c /);
    expect((await cli('status billing')).code).toBe(4);
  });

  it('explain says why each instance is in or out, near misses included', async () => {
    const { launch, json, cli } = await serving({}, { port_tag: 'port' });
    launch('i-0c', { tags: { app: 'Orders' } });
    launch('i-0d', { tags: { app: 'orders', port: '70000' } });
    launch('i-0e', { state: 'stopped' });
    launch('i-0f', { tags: { app: 'billing' } });
    await json('refresh');

    expect(reasonsOf(await json('explain orders'))).toEqual({
      'i-0a': 'Admitted',
      'i-0b': 'Admitted',
      'i-0c': 'NearMiss',
      'i-0d': 'BadPortTag',
      'i-0e': 'NotRunning',
    });
    expect((await cli('explain orders i-0f')).stdout).toMatch(/^i-0f .* out .*billing/m);
  });

  it('wait returns only once the new declaration has nodes, and otherwise says what is in the way', async () => {
    const { declare, launch, cli, json, ids } = await serving();
    declare({ tags: { app: 'next' } });
    const early = await cli('wait orders --timeout 3s');
    expect(early).toMatchObject({ code: 5, stderr: expect.stringContaining('not serving') });

    const waiting = cli('wait orders');
    launch('i-0c', { tags: { app: 'next' } });
    await json('refresh');
    expect(await waiting).toMatchObject({ code: 0, stdout: 'orders is serving with 1 node.\n' });
    expect(ids()).toEqual(['i-0c']);
  });

  it('instances that wait, a drain and a dead queue show in status, explain and the metrics', async () => {
    const { aws, declare, start, status, cli, json, metrics } = await setUp((aws) => ({
      events: { queue_url: aws.createQueue() },
      drain: { hooks: [{ name: 'drain', drain_time: '5m' }] },
    }));
    aws.launch({ id: 'i-1a', group: 'shop' });
    aws.launch({ id: 'i-1b', group: 'shop', lifecycle: 'Pending' });
    aws.launch({ id: 'i-1c', group: 'shop' });
    void aws.scaleIn('i-1c');
    aws.fail('denied', { service: 'sqs' });
    declare({ tags: undefined, auto_scaling_group: 'shop' });
    await start();
    await expect.poll(status).toMatchObject({ serving: true, nodes: [{ instance_id: 'i-1a' }] });
    await expect.poll(metrics).toContain('apisix_ec2_drains_in_progress{phase="draining"} 1');

    expect(await metrics()).toMatch(/^apisix_ec2_queue_up 0$/m);
    expect(await metrics()).toMatch(/^apisix_ec2_upstream_waiting_instances\{.*\} 1$/m);
    const { code, stdout } = await cli('status --check');
    expect(code).toBe(1);
    expect(stdout).toMatch(/QueueFailing.*sqs:ReceiveMessage/);
    expect(stdout).toMatch(/^i-1c +shop +drain +draining/m);
    expect((await json('explain orders')).instances).toMatchObject([
      { instance_id: 'i-1a', included: true },
      { instance_id: 'i-1b', included: false, message: expect.stringContaining('Pending') },
      { instance_id: 'i-1c', included: false },
    ]);
  });
});

describe('steering', () => {
  it('a freeze works while AWS is down, survives a restart, and lets a manual edit stick', async () => {
    const { aws, gateway, controller, launch, start, json, cli, stored, ids, metrics } = await serving();
    aws.fail('unavailable');
    expect(await json('freeze orders')).toMatchObject({ upstream: { frozen: true, reason: 'Frozen' } });
    gateway.state.set('upstreams', 'ec2-orders', { ...stored(), nodes: [{ host: '127.0.0.9', port: 80, weight: 1 }] });
    await controller.stop('SIGKILL');
    const writes = gateway.writes.length;

    aws.heal();
    launch('i-0c');
    await start();
    await json('refresh');
    expect(ids()).toEqual(['127.0.0.9']);
    expect(gateway.writes).toHaveLength(writes);
    expect(await metrics()).toMatch(/^apisix_ec2_upstream_frozen\{.*\} 1$/m);

    expect((await cli('unfreeze orders')).code).toBe(0);
    await expect.poll(ids).toEqual(['i-0a', 'i-0b', 'i-0c']);
  });

  it('an ejection works on a controller that has never reached AWS, and survives a restart', async () => {
    const { aws, controller, start, status, json, cli, ids } = await serving();
    await controller.stop();
    aws.fail('hang');
    const second = await start();
    await expect.poll(status).toMatchObject({ fresh: false, desired_nodes: [{}, {}] });
    expect((await cli('eject orders i-0a')).stdout).toContain('Ejected i-0a. ec2-orders has 1 node.');
    expect(ids()).toEqual(['i-0b']);
    await second.stop('SIGKILL');

    aws.heal();
    await start();
    expect(await json('refresh orders')).toMatchObject({ fresh: true, ejected: ['i-0a'] });
    expect(reasonsOf(await json('explain orders'))).toEqual({ 'i-0a': 'Ejected', 'i-0b': 'Admitted' });

    aws.fail('unavailable');
    await json('restore orders i-0a');
    expect(ids()).toEqual(['i-0a', 'i-0b']);
  });

  it('an ejection from a frozen upstream keeps a manual edit that the controller has not seen yet', async () => {
    const { gateway, json, stored, ids } = await serving();
    await json('freeze orders');
    const nodes = [...stored().nodes, { host: '127.0.0.9', port: 80, weight: 1 }];
    gateway.state.set('upstreams', 'ec2-orders', { ...stored(), nodes });

    expect(await json('eject orders i-0b')).toMatchObject({ upstream: { frozen: true } });
    expect(ids()).toEqual(['i-0a', '127.0.0.9']);
  });

  it('a drain returns once its node is out, and is withdrawn if the floor needs the node for too long', async () => {
    const { json, cli, ids, declare } = await serving();
    declare({ drain_time: '300ms' });
    await json('wait orders');
    expect((await cli('drain orders i-0a')).stdout).toContain('Drained i-0a. ec2-orders has 1 node.');
    const refused = await cli('drain orders i-0b --timeout 500ms');
    expect([refused.code, refused.stderr]).toEqual([5, expect.stringContaining('the floor needs its node')]);
    expect(await json('restore orders i-0a')).toMatchObject({ upstream: { ejected: [] } });
    expect(ids()).toEqual(['i-0a', 'i-0b']);
  });

  it('an ejection of the last node says that none can serve', async () => {
    const { json, cli } = await serving();
    await json('eject orders i-0a');
    expect((await cli('eject orders i-0b')).stdout).toMatch(/has 0 nodes.\norders +NoMatchingInstances .*2 Ejected/);
  });

  it('a refresh fails once a manual edit has taken the labels off a frozen upstream', async () => {
    const { gateway, json, cli, ids } = await serving();
    await json('freeze orders');
    gateway.state.set('upstreams', 'ec2-orders', { nodes: [{ host: '127.0.0.9', port: 80, weight: 1 }] });

    expect(await cli('refresh orders')).toMatchObject({ code: 1, stdout: expect.stringContaining('NotOwned') });
    expect(ids()).toEqual(['127.0.0.9']);
  });

  it('a freeze that the gateway has not taken is not reported as done', async () => {
    const { gateway, cli } = await serving();
    gateway.state.condition = 'etcd-full';
    expect(await cli('freeze orders')).toMatchObject({ code: 5, stdout: '' });
  });

  it('approve lets a held removal go, and is refused when nothing is held', async () => {
    const { aws, json, cli, ids, metrics } = await serving();
    expect((await cli('approve orders')).code).toBe(1);
    for (const id of ['i-0a', 'i-0b']) aws.update(id, { tags: {} });
    await cli('refresh');
    expect(await json('status orders')).toMatchObject({ reason: 'RemovalHeld', held: { instances: ['i-0a', 'i-0b'] } });
    expect(await metrics()).toMatch(/^apisix_ec2_upstream_held\{.*\} 1$/m);

    await json('approve orders');
    expect(ids()).toEqual([]);
  });
});

it('only the commands that need AWS load its SDK', async () => {
  const { cli, file } = await serving();
  const report = join(dirname(file), 'modules');
  const hook = temporaryFile(
    'hook.cjs',
    `process.on('exit', () => require('node:fs').writeFileSync(${JSON.stringify(report)}, Object.keys(require.cache).join()));`,
  );
  const loadsSdk = async (line) => {
    const { output, code } = await cli(line, { NODE_OPTIONS: `--require ${hook}` });
    expect(code, output).toBe(0);
    return /@aws-sdk|@smithy/.test(readFileSync(report, 'utf8'));
  };

  expect(await loadsSdk('plan')).toBe(true);
  const steering = ['refresh', 'freeze orders', 'unfreeze orders', 'eject orders i-0a', 'restore orders i-0a'];
  for (const line of [
    '--help',
    `validate ${file}`,
    'lua-path',
    'status',
    'explain orders',
    'wait orders',
    ...steering,
  ]) {
    expect(await loadsSdk(line), line).toBe(false);
  }
}, 120_000);
