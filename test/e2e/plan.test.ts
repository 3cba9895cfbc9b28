/** `plan` as a pipeline's gate, between the stand-ins. */
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startAws } from '../../examples/sandbox/aws.js';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { startService } from '../../plugin/index.js';
import { silentLog } from '../../plugin/lib/log.js';
import { startBackend } from '../gateway/gateway.js';
import { invoke, temporaryFile } from '../unit/cli/invoke.js';

const BLUE = { name: 'orders', auto_scaling_group: 'orders-blue', port: 8080 };
const GREEN = { ...BLUE, auto_scaling_group: 'orders-green' };
const declaring = (declaration) => ({ plugins: { 'ec2-upstream': declaration } });
const route = (declaration, more = {}) => ({ id: 'orders', uri: '/orders/*', ...declaring(declaration), ...more });
const containing = (...texts) => texts.map((text) => expect.stringContaining(text));

/** Blue is 127.0.0.1 to .3, and green 127.0.1.1 to .3. */
async function setUp(config = {}) {
  const [aws, gateway] = [await startAws(), await startGateway()];
  onTestFinished(() => Promise.all([aws.close(), gateway.close()]));
  for (const [name, value] of Object.entries(aws.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [net, group] of ['orders-blue', 'orders-green'].entries()) {
    for (const host of [1, 2, 3]) aws.launch({ id: `i-${net}${host}`, group, privateIp: `127.0.${net}.${host}` });
  }
  const file = temporaryFile('controller.yaml', { listen: '0', ...config });
  const env = {
    ...aws.env,
    APISIX_ADMIN_URL: gateway.adminUrl,
    APISIX_ADMIN_KEY: gateway.key,
    APISIX_EC2_CONFIG: file,
  };

  /** Gives the exit code of `--strict`, the upstreams, and all their warnings. */
  async function plan(...contents) {
    const files = contents.flatMap((content, index) => ['-f', temporaryFile(`${index}.json`, content)]);
    const { code, stdout, stderr } = await invoke(['plan', '--strict', '--json', ...files], { env });
    const { upstreams = expect.fail(stdout + stderr) } = JSON.parse(stdout);
    return { code, upstreams, warnings: upstreams.flatMap(({ warnings }) => warnings) };
  }

  /** Lets a controller write what is declared, and stops it. */
  async function sync(first = 'ec2-orders', ...others) {
    const service = await startService({ file, env, log: silentLog });
    for (const id of [first, ...others])
      await expect.poll(() => gateway.state.get('upstreams', id)?.nodes.length).toBeGreaterThan(0);
    await service.stop();
  }
  return { aws, gateway, env, file, plan, sync };
}

async function live(declaration = BLUE) {
  const stage = await setUp();
  stage.gateway.state.set('routes', 'orders', route(declaration));
  await stage.sync();
  return stage;
}

it("prints a new upstream's checks on one line, and an edit of them field by field", async () => {
  const { env, gateway, sync } = await setUp();
  const checking = (path) => route({ ...BLUE, upstream: { checks: { active: { http_path: path, timeout: 3 } } } });
  const linesFor = async (path) => {
    const { stdout } = await invoke(['plan', '-f', temporaryFile('route.json', checking(path))], { env });
    return stdout.match(/~ checks.*/g);
  };

  expect(await linesFor('/old')).toEqual(['~ checks: (none) -> 2 settings, which --json shows']);
  gateway.state.set('routes', 'orders', checking('/old'));
  await sync();
  expect(await linesFor('/new')).toEqual(['~ checks.active.http_path: "/old" -> "/new"']);
});

describe('an edit', () => {
  const sources = (...list) => ({
    name: 'orders',
    port: 8080,
    sources: [{ auto_scaling_group: 'orders-blue' }, ...list],
  });

  it('that harms nothing has no warning', async () => {
    const { plan } = await live();
    const edits = [
      BLUE,
      GREEN,
      sources({ auto_scaling_group: 'orders-green', share: 5 }),
      sources({ auto_scaling_group: 'orders-next', share: 0 }),
      { ...BLUE, auto_scaling_group: 'orders-*', min_ready: { count: 3 }, slow_start: '1m', zone_affinity: true },
      { ...BLUE, upstream: { type: 'least_conn', retries: 1 } },
    ];
    for (const edit of edits)
      expect(await plan(route(edit)), JSON.stringify(edit)).toMatchObject({ code: 0, warnings: [] });
  });

  it.each([
    ['roundrobin', 'its first 54 requests to the heaviest 3 nodes, whose share is 95%'],
    ['least_conn', 'least_conn ignores the shares'],
    ['ewma', 'ewma ignores shares'],
    ['chash', 'moves users between the sources'],
  ])('to a share under %s is warned of only on a gateway without our Lua', async (type, bias) => {
    const { gateway, plan } = await setUp();
    const upstream = { type, key: 'remote_addr' };
    const canary = { upstreams: [{ ...sources({ auto_scaling_group: 'orders-green', share: 5 }), upstream }] };
    expect(await plan(canary)).toMatchObject({ code: 0, warnings: [] });
    gateway.state.plugins.pop();
    expect(await plan(canary)).toMatchObject({ code: 1, warnings: containing(bias) });
    expect(await plan({ upstreams: [{ ...BLUE, upstream }] })).toMatchObject({ code: 0, warnings: [] });
  });

  it('that adds sticky is warned of on a gateway without our Lua', async () => {
    const { gateway, plan } = await setUp();
    gateway.state.plugins.pop();
    expect((await plan({ upstreams: [{ ...BLUE, sticky: true }] })).warnings).toEqual(containing('ignores sticky'));
  });

  it('to a misspelt group fails only under --strict, and the nearest real group is named', async () => {
    const { plan, env } = await live();
    const edit = route({ ...BLUE, auto_scaling_group: 'orders-gren' });
    expect(await plan(edit)).toMatchObject({
      code: 1,
      warnings: containing('503', 'the nearest group is "orders-green"'),
    });
    expect((await invoke(['plan', '-f', temporaryFile('route.json', edit)], { env })).code).toBe(0);
  });

  it('that misspells one group of a list is warned of', async () => {
    const { plan } = await live({ ...BLUE, auto_scaling_group: ['orders-blue', 'orders-green'] });
    const { warnings } = await plan(route({ ...BLUE, auto_scaling_group: ['orders-blue', 'orders-gren'] }));
    expect(warnings).toEqual(containing('the nearest group is "orders-green"'));
  });

  it.each([{ weight: 0 }, { exclude_tags: { 'aws:autoscaling:groupName': '*' } }, { device_index: 1 }])(
    'that leaves every instance out by %j is warned of',
    async (fields) => {
      const { plan } = await live();
      expect((await plan(route({ ...BLUE, ...fields }))).warnings).toContainEqual(
        expect.stringContaining('none could serve'),
      );
    },
  );

  it('to a port that fails the probe is warned of', async () => {
    const { port } = await startBackend('only on 127.0.0.1');
    const { plan } = await live({ ...BLUE, port, ready: { tcp: true } });
    expect((await plan(route({ ...BLUE, port, ready: { http_path: '/' } }))).warnings).toEqual([]);
    const { warnings } = await plan(route({ ...BLUE, port: 1, ready: { tcp: true } }));
    expect(warnings).toContainEqual(expect.stringContaining('old nodes would go on serving'));
    const elsewhere = await plan(route({ ...BLUE, port, ready: { tcp: true, port: 1 } }));
    expect(elsewhere.warnings).toEqual(containing('would fail the probe of ready (i-01'));
  });

  it('from a file without an id is warned of when several places would have to change', async () => {
    const { plan, gateway } = await live();
    gateway.state.set('routes', 'second', { uri: '/second', ...declaring(BLUE) });
    expect((await plan(GREEN)).warnings).toEqual(containing('only when all 2 places'));
  });

  it('with a canary that is empty or not ready is warned of', async () => {
    const { plan, aws } = await live();
    const canary = route(sources({ auto_scaling_group: 'canary', share: 5 }));
    expect(await plan(canary)).toMatchObject({ code: 1, warnings: containing('nothing matches') });
    aws.launch({ id: 'i-c', group: 'canary', lifecycle: 'Pending:Wait' });
    expect(await plan(canary)).toMatchObject({ code: 1, warnings: containing('none could serve yet (i-c') });
  });

  it('that leaves a few nodes all the traffic, or too few for the floor, is warned of', async () => {
    const { plan, aws } = await live();
    aws.launch({ group: 'small' });
    expect((await plan(route({ ...BLUE, auto_scaling_group: 'small' }))).warnings).toEqual(
      containing('1 would take all'),
    );
    expect((await plan(route({ ...BLUE, min_ready: { count: 4 } }))).warnings).toEqual(containing('asks for 4'));
  });

  it('whose health check fails on nodes that serve is warned of', async () => {
    const { port } = await startBackend('only on 127.0.0.1');
    const { plan } = await live({ ...BLUE, port });
    const { warnings } = await plan(route({ ...BLUE, port, health: { tcp: true, failures: 1 } }));
    expect(warnings).toEqual(containing('2 of 3 nodes fail the health check'));
  });

  it('that renames the upstream of a live route is warned of', async () => {
    const { plan } = await live();
    const { warnings } = await plan(route({ ...BLUE, name: 'shop' }));
    expect(warnings).toEqual(containing('routes/orders would fail until ec2-shop has nodes'));
  });
});

describe('upstream fields', () => {
  it.each([
    [{ enable_websocket: true }, 'enable_websocket'],
    [{ scheme: 'htps' }, 'scheme'],
    [{ timeout: { connect: 1 } }, 'timeout'],
    [{ type: 'chash' }, 'missing key'],
  ])("%j fail the plan, with an admin's key and with a viewer's", async (upstream, word) => {
    const { env, gateway } = await setUp({ upstreams: [{ ...BLUE, upstream }] });
    for (const APISIX_ADMIN_KEY of [gateway.key, gateway.viewerKey]) {
      const { code, stdout } = await invoke(['plan'], { env: { ...env, APISIX_ADMIN_KEY } });
      expect(stdout).toMatch(new RegExp(`WriteRefused .*${word}`));
      expect(code).toBe(1);
    }
  });

  it('with an unknown balancer are warned of', async () => {
    const { plan } = await setUp();
    const { warnings } = await plan({ ...BLUE, upstream: { type: 'round-robin' } });
    expect(warnings).toEqual(containing('did you mean "roundrobin"'));
  });
});

describe('a migration', () => {
  const nodes = { '127.0.0.1:8080': 1, '127.0.0.2:8080': 1, '127.0.0.3:8080': 1 };

  async function migrate(upstream, declaration = BLUE, more = {}) {
    const { plan, gateway } = await setUp();
    gateway.state.set('routes', 'orders', { uri: '/orders/*', upstream });
    return (await plan(route(declaration, { upstream, ...more }))).warnings;
  }

  it('has no warning when every field and node stays the same', async () => {
    const fields = { type: 'chash', key: 'remote_addr', retries: 0 };
    const old = { ...fields, nodes, desc: 'old', labels: { a: 'b' }, scheme: 'http' };
    expect(await migrate(old, { ...BLUE, upstream: fields })).toEqual([]);
  });

  it('names every field and node that would differ', async () => {
    const old = {
      ...{ type: 'chash', key: 'remote_addr', retries: 0, timeout: { connect: 1, send: 600, read: 600 } },
      nodes: { '127.0.0.1:9090': 1, '127.0.0.2:8080': 1, '127.0.0.9:8080': 1 },
    };
    expect(await migrate(old, { ...BLUE, upstream: { retries: 2, scheme: 'https' } })).toEqual(
      containing(
        'sets key, which would be lost',
        'retries: 0 -> 2',
        'scheme: the default -> "https"',
        'timeout.read: 600 -> the default',
        'sets type, which would be lost',
        '127.0.0.1:9090, which would move to port 8080',
        '127.0.0.9:8080, which would leave',
        '127.0.0.3:8080 (i-03), which would join',
      ),
    );
  });

  it('compares weights as proportions, also from a file without an id', async () => {
    const warnings = await migrate({ nodes: { ...nodes, '127.0.0.3:8080': 2 } }, BLUE, { id: undefined });
    expect(warnings).toEqual(
      containing('25% of the weight', '25% of the weight', '50% of the weight, which would become 33.3%'),
    );
  });

  it('that drops the old upstream in the same step is warned of', async () => {
    expect(await migrate({ nodes }, BLUE, { upstream: undefined })).toEqual(containing('keep its old upstream'));
  });

  it('shows no secret of the old checks', async () => {
    const warnings = await migrate({ nodes, checks: { active: { req_headers: ['Authorization: hunter2'] } } });
    expect(warnings).toEqual(containing('sets checks'));
    expect(warnings.join()).not.toContain('hunter2');
  });

  it("by a service's declaration covers the routes under it, and names those that it cannot reach", async () => {
    const { plan, gateway } = await setUp();
    gateway.state.set('upstreams', 'old', { nodes, retries: 0 });
    gateway.state.set('services', 'shop', { upstream: { nodes } });
    gateway.state.set('routes', 'own', { uri: '/a', service_id: 'shop', upstream_id: 'old' });
    gateway.state.set('routes', 'scripted', { uri: '/b', service_id: 'shop', script: 'return {}' });
    const { warnings } = await plan({ id: 'shop', upstream: { nodes }, ...declaring(BLUE) });
    expect(warnings).toEqual(containing('routes/own sets retries', 'routes/scripted runs no'));
  });

  it('by adoption is compared too', async () => {
    const { plan, gateway } = await setUp();
    gateway.state.set('upstreams', 'old', { nodes, pass_host: 'node' });
    const { warnings } = await plan({ ...BLUE, upstream_id: 'old', adopt: true });
    expect(warnings).toEqual(containing('the upstream old sets pass_host'));
  });
});

describe('files', () => {
  it('are planned together', async () => {
    const { plan } = await setUp();
    const other = { id: 'other', uri: '/other' };
    const { upstreams } = await plan(route(BLUE), route({ ...GREEN, name: 'green' }, other));
    expect(upstreams.map(({ name }) => name)).toEqual(['green', 'orders']);
    expect(await plan(route(BLUE), route(GREEN, other))).toMatchObject({
      code: 1,
      upstreams: [{ reason: 'Conflict' }],
    });
    expect(await plan(route(GREEN, { ...other, status: 0 }), route(BLUE))).toMatchObject({
      code: 0,
      upstreams: [{ added: [{ instance: 'i-01' }, {}, {}] }],
    });
  });

  it('of the controller show what they drop, and warn if a route still names it', async () => {
    const { plan, sync, gateway } = await setUp({ upstreams: [BLUE] });
    await sync();
    const next = { listen: '0', upstreams: [] };
    expect(await plan(next)).toMatchObject({ code: 0, upstreams: [{ name: 'orders', action: 'delete' }] });
    gateway.state.set('routes', 'orders', { uri: '/', upstream_id: 'ec2-orders' });
    expect(await plan(next)).toMatchObject({ code: 1, upstreams: [{ reason: 'InUse' }] });
    const { upstreams } = await plan({ upstreams: [{ ...GREEN, name: 'green' }] });
    expect(upstreams.map(({ name }) => name)).toEqual(['green']);
  });
});

it('plan says that many deletions at once would be held, as run holds them', async () => {
  const { plan, sync, file } = await setUp({ upstreams: [...'abcdefgh'].map((name) => ({ ...BLUE, name })) });
  await sync(...[...'abcdefgh'].map((name) => `ec2-${name}`));
  writeFileSync(file, 'listen: 0');
  expect(await plan()).toMatchObject({ code: 1, upstreams: Array(8).fill({ action: 'none', reason: 'RemovalHeld' }) });
});

it('in discovery mode, plan reads the state folder and does not make it', async () => {
  const config = { gateway: { mode: 'discovery' }, state_dir: 'state', read_key: 'read', upstreams: [BLUE] };
  const { plan, file, env } = await setUp(config);
  const folder = join(dirname(file), 'state');
  expect(await plan()).toMatchObject({ code: 0, upstreams: [{ action: 'create' }] });
  expect(existsSync(folder)).toBe(false);

  const service = await startService({ file, env, log: silentLog });
  onTestFinished(() => service.stop());
  await expect.poll(plan).toMatchObject({ code: 0, upstreams: [{ action: 'none' }] });
  expect((await plan({ ...BLUE, upstream: { retries: 1 } })).warnings).toEqual(
    containing('has no effect in discovery mode'),
  );
});
