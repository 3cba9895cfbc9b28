/**
 * Counts the failed requests while a whole fleet is replaced: once with events, a probe and a drain hook, and once with
 * plain polling. Twenty instances are replaced five at a time, under 200 requests a second with retries off. New
 * instances open their port 3 to 7 s after `running`, and old ones close it 1 s after `shutting-down`.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { startController } from './support/controller.js';
import { startFleet } from './support/fleet.js';
import { openGateway } from './support/gateway.js';
import { PER_SECOND, startLoad } from './support/load.js';
import { benchmark, printTable, until } from './support/run.js';

const INSTANCES = 20;
/** One batch: the time that each new instance takes to open its port, after EC2 says `running`. */
const BOOT_MS = [3000, 4000, 5000, 6000, 7000];
/** Auto Scaling's instance warm-up: from a batch's launch to the scale-in of those that it replaces. */
const WARM_UP_MS = 10_000;
/** From `shutting-down` until the port closes. */
const SHUTDOWN_MS = 1000;
const WORK_MS = 100;
/** Both runs are loaded for this long, in which even polling sees the end of the replacement. */
const LOAD_MS = 90_000;

const SETUPS = [
  {
    name: 'hand-over',
    title: 'Events, `ready` and a drain hook',
    hasHook: true,
    declaration: (name) => ({ auto_scaling_group: name, ready: { http_path: '/health' } }),
    settings: (queue) => ({ events: { queue_url: queue }, drain: { hooks: [{ name: 'drain', drain_time: '2s' }] } }),
  },
  {
    name: 'polling',
    title: 'Plain polling, every 30 s',
    hasHook: false,
    declaration: (name) => ({ tags: { app: name } }),
    settings: () => ({ refresh_interval: '30s' }),
  },
];

/** Plays Auto Scaling's instance refresh, which knows nothing of the gateway. Gives the new instances. */
async function replaceAll(fleet, queue, old, spec, hasHook) {
  const { aws } = fleet;

  async function launch(bootMs) {
    const { id } = aws.launch(spec);
    aws.announce(queue, 'state', id);
    aws.announce(queue, 'launched', id);
    await sleep(bootMs);
    return fleet.boot(id);
  }

  async function scaleIn(id) {
    if (hasHook) {
      const completed = aws.scaleIn(id);
      aws.announce(queue, 'terminate-action', id);
      await completed;
    }
    aws.update(id, { state: 'shutting-down', lifecycle: 'Terminating' });
    aws.announce(queue, 'state', id);
    await sleep(SHUTDOWN_MS);
    await fleet.terminate(id);
    aws.announce(queue, 'state', id);
  }

  const fresh = [];
  while (fresh.length < old.length) {
    const leaving = old.slice(fresh.length, fresh.length + BOOT_MS.length);
    const [batch] = await Promise.all([Promise.all(BOOT_MS.map(launch)), sleep(WARM_UP_MS)]);
    await Promise.all(leaving.map(scaleIn));
    fresh.push(...batch);
  }
  return fresh;
}

async function run(gateway, fleet, { name, title, hasHook, declaration, settings }) {
  console.log(`${title}: ${PER_SECOND} requests a second for ${LOAD_MS / 1000} s.`);
  const { aws, port } = fleet;
  const queue = aws.createQueue(name);
  const spec = { tags: { app: name }, group: name };
  const old = await Promise.all(Array.from({ length: INSTANCES }, () => fleet.launch(spec)));
  await gateway.declare({ name, port, upstream: { retries: 0 }, ...declaration(name) });
  const controller = startController(gateway, aws, settings(queue));
  await until(
    'the first nodes',
    async () => (await gateway.holds(name, old)) && (await gateway.request(name)).instance,
  );

  const load = startLoad(gateway, name);
  const loaded = sleep(LOAD_MS);
  const startedAt = performance.now();
  const fresh = await replaceAll(fleet, queue, old, spec, hasHook);
  await until('the new nodes', () => gateway.holds(name, fresh), { everyMs: 100 });
  const seconds = (performance.now() - startedAt) / 1000;
  await loaded;
  const { sent, failed } = await load.stop();
  await controller.stop();
  return [title, sent, failed, `${Math.round(seconds)} s`];
}

await benchmark({ limitMinutes: 10 }, async () => {
  const gateway = await openGateway();
  const fleet = await startFleet({ workMs: WORK_MS });
  const rows = [];
  for (const setup of SETUPS) rows.push(await run(gateway, fleet, setup));
  printTable([['Controller', 'Requests', 'Failed', 'Until only new nodes are stored'], ...rows]);
});
