/** Each example is loaded by the code that would load it for a user, and where it can be, is run to real traffic. */
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { AdminClient } from '../../admin-client/index.js';
import { startAws } from '../../examples/sandbox/aws.js';
import { listen, shut, startGateway } from '../../examples/sandbox/gateway.js';
import { checkFile, loadSettings } from '../../plugin/config/load.js';
import { ROOT, runProgram, startBinary, startProgram } from '../support/process.js';
import { describeWith } from '../support/programs.js';

const pathOf = (name) => join(ROOT, 'examples', name);
const read = (name) => readFileSync(pathOf(name), 'utf8');
const DEFAULTS = loadSettings(undefined, { APISIX_ADMIN_URL: 'http://127.0.0.1:9180', APISIX_ADMIN_KEY: 'key' });

function temporaryFile(name, text) {
  const folder = mkdtempSync(join(tmpdir(), 'apisix-ec2-example-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

async function startController(args, awsEnv) {
  const gateway = await startGateway();
  onTestFinished(() => gateway.close());
  const env = { ...awsEnv, APISIX_ADMIN_URL: gateway.adminUrl, APISIX_ADMIN_KEY: gateway.key };
  const controller = startBinary(['run', ...args], { env: { ...env, APISIX_EC2_LISTEN: '127.0.0.1:0' } });
  const client = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key });
  onTestFinished(() => Promise.all([controller.stop(), client.close()]));
  const nodes = (id) => gateway.state.get('upstreams', id)?.nodes.map(({ host, port }) => `${host}:${port}`);
  return { client, env, nodes };
}

async function startFleet() {
  const aws = await startAws();
  onTestFinished(() => aws.close());
  aws.launch({ privateIp: '127.0.0.11', tags: { app: 'orders', env: 'prod' } });
  aws.launch({ privateIp: '127.0.0.12', tags: { app: 'orders', env: 'canary' } });
  aws.launch({ privateIp: '127.0.0.13', tags: { app: 'orders', env: 'test' } });
  return aws;
}

const ORDERS = ['127.0.0.11:8080', '127.0.0.12:8080'];

describe('declarations', () => {
  it.for([
    ['route.json', ['orders']],
    ['adc.yaml', ['orders']],
    ['controller.yaml', ['orders', 'payments']],
  ])('%s is valid, and declares %j', ([name, declared]) => {
    const { declarations, warnings } = checkFile(pathOf(name), { APISIX_ADMIN_KEY: 'key' });

    expect(declarations.map(({ input }) => input.name)).toEqual(declared);
    expect(warnings).toEqual([]);
  });

  it('route.json, once PUT, gets the matching instances', async () => {
    const { client, nodes } = await startController([], (await startFleet()).env);
    await client.put('routes', 'orders', JSON.parse(read('route.json')));

    await expect.poll(() => nodes('ec2-orders')).toEqual(ORDERS);
  });

  it("adc.yaml's service, once PUT, gets the matching instances", async () => {
    const { client, nodes } = await startController([], (await startFleet()).env);
    const [{ routes, ...service }] = parse(read('adc.yaml')).services;
    await client.put('services', 'orders', service);
    await client.put('routes', 'orders', { ...routes[0], service_id: 'orders' });

    await expect.poll(() => nodes('ec2-orders')).toEqual(ORDERS);
  });

  it('controller.yaml fills both of its upstreams, with no route', async () => {
    const aws = await startFleet();
    const backend = createServer((request, response) =>
      response.writeHead(request.url === '/healthz' ? 200 : 404).end(),
    );
    onTestFinished(() => shut(backend));
    const port = await listen(backend);
    aws.launch({ privateIp: '127.0.0.1', group: 'payments-prod' });
    aws.launch({ privateIp: '127.0.0.14', tags: { app: 'orders', env: 'prod', maintenance: 'yes' } });
    // The readiness probe really connects, and a test has no fixed port.
    const file = temporaryFile('controller.yaml', read('controller.yaml').replaceAll('8080', port));
    const { nodes } = await startController(['--config', file], aws.env);

    await expect
      .poll(() => [nodes('ec2-orders'), nodes('ec2-payments')])
      .toEqual([[`127.0.0.11:${port}`, `127.0.0.12:${port}`], [`127.0.0.1:${port}`]]);
  });
});

describe('deployments', () => {
  it('compose.yaml mounts the plugin where the gateway looks for it, and keeps its other plugins', () => {
    const { services } = parse(read('compose.yaml'), { merge: true });
    const config = parse(read('compose/apisix.yaml'));
    const [source, target] = services.apisix.volumes.find((volume) => volume.includes('lua')).split(':');
    const { gateway } = loadSettings(undefined, services.controller.environment);

    expect(config.apisix.extra_lua_path).toBe(`${target}/?.lua`);
    expect(existsSync(join(pathOf(source), `${config.apisix.lua_module_hook}.lua`))).toBe(true);
    expect(config).not.toHaveProperty('plugins');
    expect(gateway.key).toBe(services.apisix.environment.APISIX_ADMIN_KEY);
    expect(Number.parseInt(services.controller.stop_grace_period, 10) * 1000).toBeGreaterThan(gateway.writeTimeoutMs);
  });

  it('the systemd unit outwaits a write', () => {
    const [, seconds] = /^TimeoutStopSec=(\d+)$/m.exec(read('apisix-ec2.service'));

    expect(seconds * 1000).toBeGreaterThan(DEFAULTS.gateway.writeTimeoutMs);
  });
});

describeWith('moto_server', 'the compose seed', () => {
  it("launches instances in moto that the route's upstream then holds", async () => {
    const moto = startProgram('moto_server', ['-H', '127.0.0.1', '-p', '0']);
    onTestFinished(() => moto.stop());
    await expect.poll(() => moto.output).toMatch(/http:\/\/127\.0\.0\.1:\d+/);
    const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(moto.output);
    const { env, nodes } = await startController([], { AWS_ENDPOINT_URL: url });

    expect(await runProgram('sh', [pathOf('compose/seed.sh')], { env })).toMatchObject({ code: 0 });
    await expect.poll(() => nodes('ec2-orders')).toEqual(ORDERS);
  }, 120_000);
});
