/** The built controller between the stand-ins for AWS and APISIX, with instances that answer. It lasts for the test. */
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { startAws } from '../../examples/sandbox/aws.js';
import { Fleet } from '../../examples/sandbox/fleet.js';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { freeUrl } from '../support/ports.js';
import { runBinary, startBinary } from '../support/process.js';
import { configFile } from '../unit/config/files.js';

export const KEY = 'only-reads';
export const GATEWAY_KEY = 'reports-traffic';
const HEALTH = { http_path: '/healthz', interval: '1s' };

/** The controller does not run until `start` is called. It keeps its port and its history over a restart. */
export async function install(settings = (_queueUrl) => ({})) {
  const [aws, gateway, url] = await Promise.all([startAws(), startGateway(), freeUrl()]);
  const fleet = new Fleet(aws);
  onTestFinished(() => Promise.all([aws.close(), gateway.close(), fleet.close()]).then(() => {}));
  const queueUrl = aws.createQueue();
  const own = { gateway: { url: gateway.adminUrl, key: gateway.key }, listen: new URL(url).host, read_key: KEY };
  const quick = { refresh_interval: '1s', scan_interval: '1s' };
  const config = { ...own, ...quick, state_dir: 'state', ...settings(queueUrl) };
  const file = configFile(JSON.stringify(config));
  let isStarted = false;

  async function ask(path, body) {
    const request = {
      headers: { 'x-api-key': gateway.key },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    };
    return (await fetch(`${url}/v1/${path}`, request)).json();
  }

  return {
    aws,
    gateway,
    fleet,
    url,
    queueUrl,
    ask,
    edit: (change) => writeFileSync(file, JSON.stringify({ ...config, ...change })),
    /** Runs a command line as the page gives it. */
    run: (line) =>
      runBinary(line.split(' ').slice(1), { env: { APISIX_EC2_URL: url, APISIX_EC2_API_KEY: gateway.key } }),
    /** Waits until an upstream's status has these fields. */
    reaches: (name, fields) => expect.poll(() => ask(`upstreams/${name}`), { interval: 100 }).toMatchObject(fields),

    async start() {
      const controller = startBinary(['run', '--config', file], { env: aws.env });
      onTestFinished(async () => void (await controller.stop('SIGKILL')));
      await expect.poll(() => controller.output, { timeout: 40_000 }).toContain('status API listening');
      isStarted = true;
      return controller;
    },

    /** Puts a declaration on a route. Without `sources`, it selects the group of the upstream's own name. */
    async declare(name, fields = {}, route = name) {
      const selector = fields.sources ? {} : { auto_scaling_group: name };
      const declaration = { name, ...selector, port_tag: 'port', health: HEALTH, ...fields };
      gateway.state.set('routes', route, { uri: `/${route}/*`, plugins: { 'ec2-upstream': declaration } });
      // On a slow machine, the controller scans less often by itself.
      if (isStarted) await ask('scan', {});
    },

    /** The instances go to the zones a, b and c in turn. */
    async launch(group, ids, spec = {}) {
      for (const [index, id] of ids.entries()) {
        await fleet.launch(id, { group, zone: `us-east-1${'abc'[index % 3]}`, ...spec });
      }
    },
  };
}

/** An installation whose upstream `orders` has the three healthy nodes i-0a, i-0b and i-0c. */
export async function installOrders(fields = {}, settings = undefined) {
  const site = await install(settings);
  await site.launch('orders', ['i-0a', 'i-0b', 'i-0c']);
  await site.declare('orders', fields);
  const controller = await site.start();
  await site.reaches('orders', { synced: true, counts: { stored: 3, healthy: 3 } });
  return { ...site, controller };
}
