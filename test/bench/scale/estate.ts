/** What every row starts from: a gateway, a fleet with ten instances to an upstream, and a metered controller. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AdminClient } from '../../../admin-client/index.js';
import { CAN_START_NODES } from '../../gateway/node.js';
import { freeUrl } from '../../support/ports.js';
import { startController } from '../support/controller.js';
import { startFleet } from '../support/fleet.js';
import { openGateway } from '../support/gateway.js';
import { atEnd, mean, percentile, until } from '../support/run.js';

/** The controller's default. */
export const REFRESH_MS = 30_000;
const PER_UPSTREAM = 10;
const GATEWAY_KEY = 'bench-gateway-key';
const LOST = 'lines of the log were lost, since they could not be written';
const METER = new URL('../support/meter.mjs', import.meta.url).href;

export const median = (samples) => percentile(samples, 50);
export const seconds = (value, digits = 1) => `${value.toFixed(digits)} s`;

/** Gives the results of `amount` runs, one after the other. */
export async function repeat(amount, run) {
  const results = [];
  while (results.length < amount) results.push(await run(results.length));
  return results;
}

/** Such as `4.1 s (3.9 to 5.0)`: the median and the range. */
export function spread(samples, unit, digits = 1, middleOf = median) {
  const [middle, least, most] = [middleOf(samples), Math.min(...samples), Math.max(...samples)].map((n) =>
    n.toFixed(digits),
  );
  return `${middle} ${unit} (${least} to ${most})`;
}

/** The mean and the range. A median would hide work that is done in only some intervals, such as a slow scan. */
export const average = (samples, unit, digits) => spread(samples, unit, digits, mean);

/** With ten tags, as a launch template and its Auto Scaling group leave them, an instance is about 6 KB of XML. */
export function specOf(service, serial) {
  const tags = {
    Name: `${service}-production-${serial}`,
    service,
    env: 'production',
    team: 'R&D <platform> é',
    version: '1.5.0',
    'cost-center': '4410',
    'aws:ec2launchtemplate:id': `lt-${service.padStart(17, '0')}`,
    'aws:ec2launchtemplate:version': '12',
    'aws:ec2:fleet-id': `fleet-${String(serial).padStart(17, '0')}`,
  };
  return { tags, group: `${service}-production-asg`, launchedAt: Date.now() - 3_600_000 };
}

/** Has a gateway report to the controller, as the README sets it up. Gives the controller's settings for that. */
async function startReports(gateway, checkout) {
  const url = await freeUrl();
  if (gateway.standIn) {
    gateway.standIn.reportTo(url, GATEWAY_KEY);
    console.log('Reports come from the stand-in gateway.');
  } else if (CAN_START_NODES) {
    await gateway.addNode({ controllers: [url], key: GATEWAY_KEY });
    console.log('Reports come from one more node of the real gateway, with two workers.');
  } else console.log('No gateway reports: APISIX_COMMAND and APISIX_ETCD_URL are needed to start one that does.');
  // A checkout from before there were reports would refuse the key.
  const takesKey = readFileSync(join(checkout, 'dist/plugin/config/schema.js'), 'utf8').includes('gateway_key');
  return takesKey ? { listen: new URL(url).host, gateway_key: GATEWAY_KEY } : {};
}

export async function openEstate({ watch, reports, checkout, profile }) {
  const gateway = await openGateway();
  if (watch && !gateway.etcd) throw new Error('--watch needs a real gateway, and APISIX_ETCD_URL');
  const common = { ...(watch && { etcd: gateway.etcd }), ...(reports && (await startReports(gateway, checkout))) };
  const changed = ['etcd', 'gateway_key'].filter((name) => name in common);
  console.log(`Controller: ${checkout}, with its defaults${changed.map((name) => ` and ${name}`).join('')}.`);
  const fleet = await startFleet();
  const admin = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key });
  atEnd(() => admin.close());
  /** The ids of each upstream's instances, by its name. */
  const services = new Map();
  const declarationOf = (name) => ({ name, tags: { service: name, env: 'production' }, port: fleet.port });

  /** Launches and declares, until there are this many instances. */
  async function grow(instances, fields = {}) {
    const first = services.size;
    const names = Array.from({ length: Math.ceil(instances / PER_UPSTREAM) - first }, (_, n) => `svc-${first + n}`);
    for (const name of names) services.set(name, []);
    for (let serial = 0; serial < names.length * PER_UPSTREAM; serial++) {
      const name = names[serial % names.length];
      services.get(name).push(fleet.aws.launch(specOf(name, serial)).id);
    }
    await gateway.declareAll(names.map((name) => ({ ...declarationOf(name), ...fields })));
    console.log(`${services.size * PER_UPSTREAM} instances in ${services.size} upstreams.`);
  }

  let running: ReturnType<typeof startController> | undefined;

  /** From the start of a process, with no upstream stored, until its log has told of every node and the gateway agrees. */
  async function coldStart(settings = {}) {
    await running?.stop();
    const stored = (await gateway.upstreams()).values();
    const deleteRest = async () => {
      for (const { id } of stored) await admin.delete('upstreams', id);
    };
    await Promise.all(Array.from({ length: 8 }, deleteRest));
    const instances = [...services.values()].flat().length;
    const nodeFlags = [`--import=${METER}`, ...(profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`] : [])];
    const startedAt = performance.now();
    const controller = startController(gateway, fleet.aws, { ...common, ...settings }, { nodeFlags, checkout });
    running = controller;
    const written = () => new Map(controller.said('upstream written').map(({ upstream, nodes }) => [upstream, nodes]));
    // The controller drops lines while this process is too busy to read them. The gateway is asked below.
    const lost = () => controller.said(LOST).map(({ lines }) => lines * PER_UPSTREAM);
    const complete = () => [...written().values(), ...lost()].reduce((sum, nodes) => sum + nodes, 0) >= instances;
    await until('the first writes', complete, { everyMs: instances / 100, limitMs: 600_000 });
    const wallSeconds = (performance.now() - startedAt) / 1000;
    const { cpuSeconds, peakBytes } = await controller.meter();
    const nodes = (await gateway.upstreams()).flatMap(({ value }) => Object.values(value.nodes));
    if (nodes.length !== instances) throw new Error(`the gateway holds ${nodes.length} nodes, not ${instances}`);
    return { controller, wallSeconds, cpuSeconds, peakBytes, writes: controller.said('upstream written').length };
  }

  /** Gives a function that counts the upstreams that have been written since. */
  async function watchWrites() {
    const revisions = new Map((await gateway.upstreams()).map(({ id, modifiedIndex }) => [id, modifiedIndex]));
    return async () =>
      (await gateway.upstreams()).filter((each) => each.modifiedIndex !== revisions.get(each.id)).length;
  }

  return { gateway, fleet, services, declarationOf, grow, coldStart, watchWrites };
}

/** The controller's CPU seconds and stalls while `action` runs, with what that gives. */
export async function metered(controller, action) {
  const before = await controller.meter();
  const result = await action();
  const { cpuSeconds, stall } = await controller.meter();
  return { cpuSeconds: cpuSeconds - before.cpuSeconds, stall, result };
}
