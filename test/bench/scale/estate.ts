/** What every row starts from: a gateway, a fleet with ten instances to an upstream, and a metered controller. */
import { AdminClient } from '../../../admin-client/index.js';
import { startController } from '../support/controller.js';
import { startFleet } from '../support/fleet.js';
import { openGateway } from '../support/gateway.js';
import { atEnd, percentile, until } from '../support/run.js';

/** The controller's default. */
export const REFRESH_MS = 30_000;
const PER_UPSTREAM = 10;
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
export function spread(samples, unit, digits = 1) {
  const [middle, least, most] = [median(samples), Math.min(...samples), Math.max(...samples)].map((n) =>
    n.toFixed(digits),
  );
  return `${middle} ${unit} (${least} to ${most})`;
}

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

export async function openEstate({ watch, profile }) {
  const gateway = await openGateway();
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
    const etcd = watch ? gateway.etcd : undefined;
    const controller = startController(gateway, fleet.aws, { etcd, ...settings }, { nodeFlags });
    running = controller;
    const written = () => new Map(controller.said('upstream written').map(({ upstream, nodes }) => [upstream, nodes]));
    const complete = () => [...written().values()].reduce((sum, nodes) => sum + nodes, 0) === instances;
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
