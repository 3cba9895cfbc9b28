/** What a large fleet at rest costs the controller, beside Prometheus's ec2_sd. See docs/performance.md. */
import { setTimeout as sleep } from 'node:timers/promises';
import { RECHECK_WINDOW_MS } from '../../plugin/sync/late-writes.js';
import { startController } from './support/controller.js';
import { startFleet } from './support/fleet.js';
import { openGateway } from './support/gateway.js';
import { measurePrometheus } from './support/prometheus.js';
import { benchmark, percentile, printTable, until } from './support/run.js';

/** The controller's default. */
const REFRESH_MS = 30_000;
const PER_UPSTREAM = 10;
const NEW_DECLARATIONS = 30;
/** It takes 2 GB for every 10,000 instances. */
const MAX_FOR_PROMETHEUS = 20_000;
const METER = new URL('./support/meter.mjs', import.meta.url).href;

/** With ten tags, as a launch template and its Auto Scaling group leave them, an instance is about 6 KB of XML. */
function specOf(service, serial) {
  const tags = {
    Name: `${service}-production-${serial}`,
    service,
    env: 'production',
    team: 'R&D <platform> é',
    version: '1.5.0',
    'cost-center': '4410',
    'aws:autoscaling:groupName': `${service}-production-asg`,
    'aws:ec2launchtemplate:id': `lt-${service.padStart(17, '0')}`,
    'aws:ec2launchtemplate:version': '12',
    'aws:ec2:fleet-id': `fleet-${String(serial).padStart(17, '0')}`,
  };
  return { tags };
}

const declarationOf = (service, port) => ({ name: service, tags: { service, env: 'production' }, port });

/** From the start of the process until its log has told of every write, which the gateway must then bear out. */
async function coldStart(gateway, controller, services, instances) {
  const startedAt = performance.now();
  const written = () => new Set(controller.said('upstream written').flatMap((w) => (w.nodes > 0 ? w.upstream : [])));
  await until('the first writes', () => written().size === services.length, { everyMs: 100, limitMs: 600_000 });
  const seconds = (performance.now() - startedAt) / 1000;
  const nodes = (await gateway.upstreams()).flatMap(({ value }) => Object.values(value.nodes));
  if (nodes.length !== instances) throw new Error(`the gateway holds ${nodes.length} nodes, not ${instances}`);
  return seconds;
}

/** So that a window neither opens nor closes in the middle of one. */
async function justBeforeRefresh(calls) {
  let seen = 0;
  while (seen < calls()) {
    seen = calls();
    await sleep(REFRESH_MS / 10);
  }
  await until('a refresh', () => calls() > seen);
  await sleep(REFRESH_MS * 0.9);
}

/** Whole intervals, so that scans, drift checks and garbage collection count too. CPU first, and stalls after it. */
async function atRest(gateway, controller, aws, refreshes) {
  const calls = () => aws.count('DescribeInstances');
  const revisions = new Map((await gateway.upstreams()).map(({ id, modifiedIndex }) => [id, modifiedIndex]));
  await justBeforeRefresh(calls);
  const [callsBefore, before] = [calls(), await controller.meter()];
  await sleep(refreshes * REFRESH_MS);
  const [callsAfter, after] = [calls(), await controller.meter()];
  await sleep(refreshes * REFRESH_MS);
  const { stall } = await controller.meter();
  return {
    cpuSeconds: (after.cpuSeconds - before.cpuSeconds) / refreshes,
    calls: (callsAfter - callsBefore) / refreshes,
    stall,
    rewritten: (await gateway.upstreams()).filter((each) => each.modifiedIndex !== revisions.get(each.id)).length,
  };
}

/** Each from the sending of a route's PUT to the first answer from its instance, in milliseconds. */
async function newDeclarations(gateway, fleet) {
  const samples = [];
  for (let serial = 0; serial < NEW_DECLARATIONS; serial++) {
    const name = `new-${serial}`;
    const id = await fleet.launch(specOf(name, serial));
    await sleep(500 + 500 * Math.random());
    const startedAt = performance.now();
    await gateway.declare(declarationOf(name, fleet.port));
    const served = async () => (await gateway.request(name)).instance === id;
    await until(`traffic for ${name}`, served, { everyMs: 2, limitMs: 120_000 });
    samples.push(performance.now() - startedAt);
  }
  return samples;
}

function report({ rest, peakBytes, coldSeconds, latencies, prometheus, watching }) {
  const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
  const beside = (figure) => (prometheus ? figure(prometheus) : '');
  const [median, longest] = [50, 100].map((percent) => Math.round(percentile(latencies, percent)));
  printTable([
    ['', 'apisix-ec2', `Prometheus ${prometheus?.version ?? 'was not run'}`],
    ['CPU per refresh', `${rest.cpuSeconds.toFixed(3)} s`, beside(({ cpuSeconds }) => `${cpuSeconds.toFixed(2)} s`)],
    ['CPU against Prometheus', beside(({ cpuSeconds }) => `${(cpuSeconds / rest.cpuSeconds).toFixed(1)} times less`)],
    ['DescribeInstances calls per refresh', rest.calls, beside(({ calls }) => calls)],
    ['Peak RSS, start included', megabytes(peakBytes), beside((figures) => megabytes(figures.peakBytes))],
    ['Longest event-loop stall at rest', `${Math.round(rest.stall.longestMs)} ms`],
    ['The same, less waits for a core', `${Math.round(rest.stall.ownMs)} ms`],
    ['Upstreams written at rest', rest.rewritten],
    ['Cold start to all written', `${coldSeconds.toFixed(1)} s`],
    [`New declaration to traffic, ${watching ? 'with' : 'without'} the watch`, `${median} ms, at most ${longest} ms`],
  ]);
}

const options = { instances: 10_000, refreshes: 3, watch: true, profile: '' };

await benchmark({ options, limitMinutes: 45 }, async ({ instances, refreshes, watch, profile }) => {
  const gateway = await openGateway();
  const fleet = await startFleet();
  const { aws } = fleet;
  const services = Array.from({ length: Math.ceil(instances / PER_UPSTREAM) }, (_, index) => `svc-${index}`);
  console.log(`${instances} instances in ${services.length} upstreams.`);
  for (let serial = 0; serial < instances; serial++) aws.launch(specOf(services[serial % services.length], serial));
  await gateway.declareAll(services.map((service) => declarationOf(service, fleet.port)));

  const etcd = watch ? gateway.etcd : undefined;
  const nodeFlags = [`--import=${METER}`, ...(profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`] : [])];
  const controller = startController(gateway, aws, { etcd }, { nodeFlags, env: { METER_STALLS_FROM: '2' } });
  const coldSeconds = await coldStart(gateway, controller, services, instances);

  console.log('Started. Waiting out the 2 minutes in which the controller looks for late writes.');
  const [prometheus] = await Promise.all([
    instances <= MAX_FOR_PROMETHEUS ? measurePrometheus(aws, { refreshes, intervalMs: REFRESH_MS }) : undefined,
    sleep(RECHECK_WINDOW_MS),
  ]);
  if (prometheus && prometheus.targets !== instances) throw new Error(`Prometheus found ${prometheus.targets} targets`);

  console.log(`Measuring the controller at rest, for ${2 * refreshes} refreshes.`);
  const rest = await atRest(gateway, controller, aws, refreshes);
  const { watching } = await controller.status();
  const latencies = await newDeclarations(gateway, fleet);
  const { peakBytes } = await controller.meter();
  report({ rest, peakBytes, coldSeconds, latencies, prometheus, watching });
});
