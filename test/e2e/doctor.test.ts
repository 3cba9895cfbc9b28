/** `doctor` against the stand-ins, with one thing broken at a time. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startAws } from '../../examples/sandbox/aws.js';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { startService } from '../../plugin/index.js';
import { silentLog } from '../../plugin/lib/log.js';
import { startEtcd } from '../support/etcd.js';
import { temporaryFolder } from '../support/folder.js';
import { freeUrl } from '../support/ports.js';
import { runBinary } from '../support/process.js';
import { describeWith } from '../support/programs.js';
import { invoke, temporaryFile } from '../unit/cli/invoke.js';

const ORDERS = { name: 'orders', tags: { app: 'orders' } };
const ROLE = 'arn:aws:iam::111122223333:role/discovery';

async function setUp(gatewayOptions = {}) {
  const [aws, gateway] = [await startAws(), await startGateway(gatewayOptions)];
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
  onTestFinished(() => Promise.all([vi.unstubAllEnvs(), aws.close(), gateway.close()]));
  const env = { APISIX_ADMIN_URL: gateway.adminUrl, APISIX_ADMIN_KEY: gateway.key, AWS_REGION: 'us-east-1' };
  const declare = (id, declaration) =>
    gateway.state.set('routes', id, { uri: `/${id}`, plugins: { 'ec2-upstream': declaration } });

  async function doctor(config = {}, moreEnv = {}) {
    const args = ['doctor', '--json', '--config', temporaryFile('c.json', { owner: 'default', ...config })];
    const { code, stdout } = await invoke(args, { env: { ...env, ...moreEnv } });
    const { checks } = JSON.parse(stdout);
    const [passed, warnings, failures] = ['ok', 'warning', 'failed'].map((verdict) =>
      checks.filter((check) => check.verdict === verdict),
    );
    expect(code).toBe(failures.length === 0 ? 0 : 1);
    return { stdout, passed: passed.map(({ check }) => check), warnings, failures };
  }
  return { aws, gateway, env, declare, doctor };
}

const finding = (check, mend) => ({ check, mend: expect.stringContaining(mend) });

describe.each(['3.9.1', '3.18.0'])('the gateway, as %s', (version) => {
  it('passes when all is well, and is not written to', async () => {
    const { gateway, doctor } = await setUp({ version });
    const { passed, warnings, failures } = await doctor();

    expect([...warnings, ...failures]).toEqual([]);
    expect(passed.join(' ')).toBe(
      'gateway-url gateway-version gateway-role plugin declarations aws-region aws-credentials ec2:DescribeInstances',
    );
    expect(gateway.writes).toEqual([]);
  });

  it("tells a viewer's key from a wrong one, and prints neither", async () => {
    const { gateway, doctor } = await setUp({ version });
    for (const [key, check] of [
      [gateway.viewerKey, 'gateway-role'],
      ['a-wrong-key', 'gateway-key'],
    ]) {
      const { failures, stdout } = await doctor({ gateway: { key } });
      expect(failures).toMatchObject([finding(check, 'role admin')]);
      expect(stdout).not.toContain(key);
    }
  });
});

describe('the gateway', () => {
  it.for([
    ['not-allowed', 'gateway-allow-list', 'allow_admin'],
    ['standalone', 'gateway-mode', 'config_provider'],
    ['api-v2', 'gateway-api-version', 'admin_api_version'],
    ['etcd-down', 'gateway-etcd', 'etcd.host'],
    ['etcd-wiped', 'gateway-etcd', 'etcd.prefix'],
  ])('when %s fails %s, and AWS is still checked', async ([condition, check, mend]) => {
    const { gateway, doctor } = await setUp();
    gateway.state.condition = condition;
    const { failures, passed } = await doctor();

    expect(failures).toMatchObject([finding(check, mend)]);
    expect(passed).toContain('ec2:DescribeInstances');
    expect(passed).not.toContain('declarations');
  });

  it('is checked at each address, so that a good one hides no bad one', async () => {
    const { gateway, doctor } = await setUp();
    const closed = await freeUrl();
    const url = [gateway.adminUrl, closed, gateway.proxyUrl, gateway.adminUrl.replace('http', 'https')];

    expect((await doctor({ gateway: { url } })).failures).toMatchObject([
      { check: 'gateway-url', message: expect.stringContaining(closed) },
      { check: 'gateway-url', message: expect.stringContaining('proxy port') },
      finding('gateway-tls', 'scheme'),
    ]);
  });

  it('in standalone mode is told how to set that up', async () => {
    const { gateway, doctor } = await setUp();
    gateway.state.condition = 'standalone';
    const [{ mend }] = (await doctor()).failures;

    for (const words of ['mode: discovery', 'state_dir', 'plugin_attr', 'discovery_type: ec2'])
      expect(mend).toContain(words);
  });

  it('with a missing collection or an unreadable key gets a warning for each, and is still read', async () => {
    const { gateway, declare, doctor } = await setUp();
    declare('orders', ORDERS);
    gateway.state.unmarked.add('plugin_configs');
    gateway.state.setRaw('routes', 'odd', 'text');
    gateway.state.setRaw('upstreams', 'odd', { labels: { 'managed-by': { toString: 1 } } });
    const { warnings, failures, stdout } = await doctor();

    expect(failures).toEqual([]);
    expect(warnings.map(({ message }) => message.split(' ')[0])).toEqual([
      'routes/odd',
      'plugin_configs',
      'upstreams/odd',
    ]);
    expect(stdout).toContain('1 upstream declared');
  });

  it('at two addresses must be one cluster, even one that is being written', async () => {
    const [{ gateway, declare, doctor }, other] = [await setUp(), await startGateway()];
    onTestFinished(other.close);
    const two = { gateway: { url: [gateway.adminUrl, other.adminUrl], key: gateway.key } };
    expect((await doctor(two)).warnings).toMatchObject([finding('gateway-cluster', 'again')]);
    declare('orders', ORDERS);
    expect((await doctor(two)).failures).toMatchObject([finding('gateway-cluster', 'a controller for each')]);
    other.state.set('upstreams', 'first', { nodes: [] });
    other.state.remove('upstreams', 'first');
    other.state.set('routes', 'orders', gateway.state.get('routes', 'orders'));
    expect((await doctor(two)).failures).toMatchObject([{ message: expect.stringContaining('routes/orders') }]);

    other.inject((request) => {
      gateway.state.set('upstreams', 'busy', { nodes: [] });
      return gateway.state.handle(request);
    });
    expect(await doctor(two)).toMatchObject({
      warnings: [],
      failures: [],
      passed: expect.arrayContaining(['gateway-cluster']),
    });
  });

  it('has a copy of one of our upstreams named as a copy', async () => {
    const { gateway, doctor } = await setUp();
    const ours = { owner: 'default', name: 'pay', 'declared-by': 'routes/pay' };
    const labels = {
      'managed-by': 'apisix-ec2',
      ...Object.fromEntries(Object.entries(ours).map(([key, value]) => [`apisix-ec2/${key}`, value])),
    };
    for (const id of ['ec2-pay', '4f1c']) gateway.state.set('upstreams', id, { nodes: [], labels });

    expect((await doctor()).warnings).toMatchObject([
      { message: expect.stringContaining('upstreams/4f1c is a copy of ec2-pay') },
    ]);
  });

  it('need not have a link to the controller; a broken one fails only while the controller runs', async () => {
    const { aws, env, gateway, doctor } = await setUp();
    const config = { listen: new URL(await freeUrl()).host };
    expect((await doctor(config)).stdout).toContain('set plugin_attr.ec2-upstream');
    gateway.state.link = { state: 'ok', status: 404 };
    expect((await doctor(config)).passed).toContain('gateway-link');

    gateway.state.link = { state: 'failed', status: 502, message: 'it refuses the key' };
    const broken = [{ check: 'gateway-link', message: expect.stringContaining('it refuses the key') }];
    expect(await doctor(config)).toMatchObject({ warnings: broken, failures: [] });
    const service = await startService({ config, env: { ...aws.env, ...env }, log: silentLog });
    onTestFinished(service.stop);
    await expect.poll(async () => (await doctor(config)).failures).toMatchObject(broken);
  });

  it('needs our Lua and a zone that has nodes for zone_affinity', async () => {
    const { gateway, doctor } = await setUp();
    const config = { upstreams: [{ ...ORDERS, zone_affinity: true }] };
    const metadata = { zone_affinity: true, availability_zone: 'us-east-1a', availability_zone_id: 'use1-az1' };
    gateway.state.set('upstreams', 'ec2-orders', { nodes: [{ host: '127.0.0.1', port: 80, weight: 1, metadata }] });
    const warningsIn = async (zone) => {
      gateway.state.link = { ...gateway.state.link, zone };
      return (await doctor(config)).warnings.map(({ message }) => message);
    };

    expect(await warningsIn(undefined)).toEqual([expect.stringContaining('names no zone')]);
    expect(await warningsIn('use1-az9')).toEqual([expect.stringContaining('the nodes are in us-east-1a, use1-az1')]);
    expect([await warningsIn('use1-az1'), await warningsIn('us-east-1a')]).toEqual([[], []]);
    gateway.state.plugins.pop();
    expect(await warningsIn('use1-az1')).toEqual([expect.stringContaining('ignores slow_start and zone_affinity')]);
  });

  it('needs our Lua for unequal weights', async () => {
    const { gateway, doctor } = await setUp();
    const nodes = [100, 100, 500].map((weight, index) => ({ host: `127.0.0.${index + 1}`, port: 80, weight }));
    gateway.state.set('upstreams', 'ec2-orders', { nodes });
    expect((await doctor({ upstreams: [ORDERS] })).warnings).toEqual([]);
    gateway.state.plugins.pop();
    expect((await doctor({ upstreams: [ORDERS] })).warnings).toMatchObject([
      { check: 'gateway-shares', message: expect.stringContaining('its first 4 requests to the heaviest 1 node') },
    ]);
  });

  it("has a declaration's doubtful fields named", async () => {
    const { declare, doctor } = await setUp();
    declare('orders', { ...ORDERS, upstream: { type: 'round-robin' } });

    expect((await doctor()).warnings).toMatchObject([
      { check: 'declarations', message: expect.stringContaining('roundrobin') },
    ]);
  });

  it('needs the plugin, unless only the file declares', async () => {
    const { declare, doctor } = await setUp({ plugin: false });
    expect((await doctor()).failures).toMatchObject([finding('plugin', 'lua_module_hook')]);
    expect((await doctor({ upstreams: [ORDERS] })).failures).toEqual([]);
    declare('orders', ORDERS);
    expect((await doctor({ upstreams: [ORDERS] })).failures).toMatchObject([{ check: 'plugin' }]);
  });

  it('gets a warning when enabling the plugin has switched authentication off', async () => {
    const { gateway, doctor } = await setUp();
    gateway.state.plugins.splice(0, Infinity, 'ec2-upstream');
    expect((await doctor()).warnings).toMatchObject([finding('plugin', 'replaces the default list')]);
  });

  it('has each invalid and rival declaration named', async () => {
    const { declare, doctor } = await setUp();
    declare('a', ORDERS);
    declare('b', { ...ORDERS, port: 81 });
    declare('c', { name: 'web', tags: {} });
    declare('d', { tags: ORDERS.tags });

    expect((await doctor()).failures.map(({ message }) => message)).toEqual([
      expect.stringContaining('routes/d: name'),
      'ec2-orders: routes/b declares it differently (it is also declared by routes/a)',
      expect.stringContaining('ec2-web: routes/c: selects nothing'),
    ]);
  });
});

describe('discovery mode', () => {
  async function setUpDiscovery() {
    const { doctor } = await setUp();
    const [folder, url] = [join(temporaryFolder(), 'state'), await freeUrl()];
    const config = {
      gateway: { mode: 'discovery' },
      listen: new URL(url).host,
      state_dir: folder,
      read_key: 'a-read-key',
      upstreams: [ORDERS],
    };
    const env = { APISIX_ADMIN_URL: '', APISIX_ADMIN_KEY: '', AWS_REGION: 'us-east-1' };
    return { folder, url, config, env, doctor: (more = {}) => doctor({ ...config, ...more }, env) };
  }

  it('passes before the first start, creates nothing, and later says whether gateways poll', async () => {
    const { folder, url, config, env, doctor } = await setUpDiscovery();
    expect(await doctor()).toMatchObject({
      warnings: [],
      failures: [],
      passed: expect.arrayContaining(['state-dir', 'declarations']),
    });
    expect(existsSync(folder)).toBe(false);

    onTestFinished((await startService({ config, env, log: silentLog })).stop);
    await expect.poll(async () => (await doctor()).warnings).toMatchObject([finding('feed', 'discovery_type: ec2')]);
    await fetch(`${url}/v1/feed?gateway=one`, { headers: { 'x-api-key': config.read_key } });
    expect((await doctor()).stdout).toContain('polled by 1 gateway');
  });

  it('names a damaged file, one that was set aside, a state_dir that is a file, and a missing read_key', async () => {
    const { folder, doctor } = await setUpDiscovery();
    const path = (name) => join(folder, 'upstreams', name);
    mkdirSync(path(''), { recursive: true });
    for (const name of ['ec2-orders.json', 'ec2-web.json.damaged']) writeFileSync(path(name), '{"no');
    writeFileSync(path('ec2-web.json'), '{"id":"ec2-web","nodes":[]}');

    expect(await doctor()).toMatchObject({
      failures: [{ message: expect.stringContaining(`${path('ec2-orders.json')} is damaged`) }],
      warnings: [{ message: expect.stringContaining(path('ec2-web.json.damaged')) }],
    });
    expect(await doctor({ state_dir: path('ec2-web.json'), read_key: undefined, api_key: 'an-api-key' })).toMatchObject(
      {
        failures: [finding('state-dir', 'can write')],
        warnings: [finding('feed-key', 'read_key_file')],
      },
    );
  });
});

describe('AWS', () => {
  const everything = (aws) => ({
    upstreams: [{ name: 'orders', auto_scaling_group: 'orders' }],
    events: { queue_url: aws.createQueue() },
    drain: { hooks: [{ name: 'drain', auto_scaling_group: 'orders' }] },
  });

  it.for([
    ['DescribeInstances', 'ec2:DescribeInstances'],
    ['DescribeAutoScalingGroups', 'autoscaling:DescribeAutoScalingGroups'],
    ['DescribeAutoScalingInstances', 'autoscaling:DescribeAutoScalingInstances'],
    ['RecordLifecycleActionHeartbeat', 'autoscaling:RecordLifecycleActionHeartbeat'],
    ['CompleteLifecycleAction', 'autoscaling:CompleteLifecycleAction'],
    ['ReceiveMessage', 'sqs:ReceiveMessage'],
    ['DeleteMessageBatch', 'sqs:DeleteMessage'],
  ])('denying %s fails %s alone', async ([action, permission]) => {
    const { aws, doctor } = await setUp();
    aws.fail('denied', { action });
    expect((await doctor(everything(aws))).failures).toMatchObject([finding(permission, `Allow ${permission}`)]);
  });

  it('keeps its messages and its waiting hooks', async () => {
    const { aws, doctor } = await setUp();
    const config = everything(aws);
    const { id } = aws.launch({ group: 'orders' });
    void aws.scaleIn(id);
    aws.announce(config.events.queue_url, 'spot', id);

    expect((await doctor(config)).failures).toEqual([]);
    expect(aws.queued(config.events.queue_url)).toBe(1);
    expect(aws.instance(id).state).toBe('running');
  });

  it('is asked in each region that a declaration names, and for nothing unused', async () => {
    const { aws, declare, doctor } = await setUp();
    declare('a', { ...ORDERS, region: 'eu-west-1' });
    declare('b', { name: 'web', sources: ['eu-west-1', 'us-west-2'].map((region) => ({ region, tags: { a: 'b' } })) });
    await doctor();

    expect([...new Set(aws.calls.map(({ action, region }) => `${action} ${region}`))].sort()).toEqual([
      'DescribeInstances eu-west-1',
      'DescribeInstances us-west-2',
    ]);
  });

  it('needs a region from somewhere', async () => {
    const { aws, declare, doctor } = await setUp();
    expect((await doctor({}, { AWS_REGION: '' })).failures).toMatchObject([finding('aws-region', 'AWS_REGION')]);
    expect(aws.calls).toEqual([]);
    declare('orders', { ...ORDERS, region: 'eu-west-1' });
    expect(await doctor({}, { AWS_REGION: '' })).toMatchObject({ failures: [], warnings: [{ check: 'aws-region' }] });
  });

  it('refusing the keys is one failure, and not one for each action', async () => {
    const { aws, doctor } = await setUp();
    aws.expireKey(process.env.AWS_ACCESS_KEY_ID);
    expect((await doctor(everything(aws))).failures).toMatchObject([finding('aws-credentials', 'Replace the keys')]);
  });

  it('refusing one role leaves the other passing', async () => {
    const { aws, doctor } = await setUp();
    aws.addRole(ROLE, { externalId: 'the-right-id' });
    const credentials = {
      good: { role_arn: ROLE, external_id: 'the-right-id' },
      bad: { role_arn: ROLE, external_id: 'the-wrong-id' },
    };
    const { failures, stdout } = await doctor({ credentials });

    expect(failures).toMatchObject([finding('aws-credentials', 'sts:AssumeRole')]);
    expect(stdout).toContain('found credentials good for us-east-1, in account 111122223333');
    expect(stdout).not.toMatch(/the-(right|wrong)-id/);
  });

  it('being down, or without the queue, is not taken for a missing permission', async () => {
    const { aws, doctor } = await setUp();
    aws.fail('unavailable', { service: 'ec2' });
    expect((await doctor({ events: { queue_url: `${aws.url}/123456789012/none` } })).failures).toMatchObject([
      finding('ec2:DescribeInstances', 'the way to AWS'),
      finding('sqs:ReceiveMessage', 'events.queue_url'),
      finding('sqs:DeleteMessage', 'events.queue_url'),
    ]);
  });
});

it('the built binary prints a table, with what to fix when there are no AWS keys', async () => {
  const { aws, env } = await setUp();
  const keyless = { ...aws.env, ...env, AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' };
  const { code, stdout } = await runBinary(['doctor'], { env: keyless });

  expect(code).toBe(1);
  expect(stdout).toMatch(/^ok +gateway-role /m);
  expect(stdout).toMatch(/^failed +aws-credentials .*\n +fix: Give this host an instance profile/m);
  expect(stdout).toContain('1 failure, 0 warnings.');
});

describeWith('etcd', 'a real etcd with passwords', () => {
  async function setUpWithEtcd(route) {
    const [sandbox, etcd] = [await setUp(), await startEtcd()];
    const account = { user: 'discovery', password: 'a-password' };
    await etcd.put('/apisix/routes/orders');
    await etcd.requirePassword(account);
    sandbox.declare(route, ORDERS);
    return { etcd, doctor: (fields) => sandbox.doctor({ etcd: { endpoints: etcd.url, ...account, ...fields } }) };
  }

  it('passes, and gains no key', async () => {
    const { etcd, doctor } = await setUpWithEtcd('orders');

    expect((await doctor({})).passed).toEqual(expect.arrayContaining(['etcd-prefix', 'etcd-election']));
    expect(await etcd.list('')).toMatchObject([{ key: '/apisix/routes/orders' }]);
  });

  it('has a missing user, a wrong password and each missing right told apart', async () => {
    const { doctor } = await setUpWithEtcd('orders');
    for (const [fields, failure] of [
      [{ user: undefined, password: undefined }, finding('etcd-user', 'etcd.user')],
      [{ password: 'wrong' }, finding('etcd-user', 'etcd.password')],
      [{ prefix: '/gateway' }, finding('etcd-prefix', 'read access')],
      [{ prefix: '/apisix/empty' }, finding('etcd-prefix', 'etcd.prefix')],
      [{ election_prefix: '/leaders' }, finding('etcd-election', 'readwrite')],
    ]) {
      expect((await doctor(fields)).failures).toMatchObject([failure]);
    }
  });

  it("is told from the gateway's own, and from one that is down", async () => {
    const { etcd, doctor } = await setUpWithEtcd('web');

    expect((await doctor({ endpoints: [etcd.url, await freeUrl()] })).failures).toMatchObject([
      { check: 'etcd-prefix', message: expect.stringContaining('lacks /apisix/routes/web') },
      { check: 'etcd-url' },
    ]);
  });
});
