/**
 * Counts the failed requests during an instance refresh, with a broken image and with a sound one. Six instances are
 * replaced in batches of two through both lifecycle hooks, under steady load and with the gateway's retries off.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { startLoad } from './support/load.js';
import { benchmark, printTable } from './support/run.js';
import { setStage } from './support/stage.js';

const SIZE = 6;
const BATCH = 2;
const BOOT_MS = 1500;
/** The load goes on for this long after the refresh. */
const AFTER_MS = 3000;

const VARIANTS = [
  { name: 'broken', title: 'Broken image, launch first', broken: true, launchFirst: true },
  { name: 'eager', title: 'Broken image, terminate and launch at once', broken: true },
  { name: 'sound', title: 'Sound image, terminate and launch at once' },
];

/** Plays Auto Scaling, which knows only what the hooks tell it. */
async function run(stage, { name, title, broken, launchFirst }) {
  const { aws, queue, gateway } = stage;
  const old = await stage.launch(SIZE, { group: name });
  aws.setGroup(name, { desired: SIZE });
  await stage.declare({ name, auto_scaling_group: name, health: { http_path: '/' }, min_ready: { count: SIZE - 1 } });
  await stage.serves(name, old);

  async function launch() {
    const [id] = await stage.launch(1, { group: name, lifecycle: 'Pending' }, { isSick: true });
    const completed = aws.holdLaunch(id);
    aws.announce(queue, 'launch-action', id, 'launch');
    if (!broken) setTimeout(() => stage.sick.delete(id), BOOT_MS);
    const result = await completed;
    if (result === 'ABANDON') await stage.terminate(id);
    aws.announce(queue, result === 'ABANDON' ? 'state' : 'launched', id);
    return result;
  }

  async function scaleIn(id) {
    const completed = aws.scaleIn(id);
    aws.announce(queue, 'terminate-action', id);
    await completed;
    await stage.terminate(id);
  }

  const load = startLoad(gateway, name);
  const results = [];
  while (results.length < SIZE) {
    const leaving = old.slice(results.length, results.length + BATCH);
    const drained = launchFirst ? undefined : Promise.all(leaving.map(scaleIn));
    results.push(...(await Promise.all(leaving.map(launch))));
    if (results.includes('ABANDON')) break;
    await (drained ?? Promise.all(leaving.map(scaleIn)));
  }
  await sleep(AFTER_MS);
  const serving = new Set(await load.sample(500));
  const { sent, failed } = await load.stop();
  const abandoned = results.filter((result) => result === 'ABANDON').length;
  return [title, `${results.length / BATCH} of ${SIZE / BATCH}`, abandoned, serving.size, sent, failed];
}

await benchmark({ limitMinutes: 5 }, async () => {
  const stage = await setStage((queue) => ({
    events: { queue_url: queue },
    launch: { hooks: [{ name: 'launch', timeout: '10s' }] },
    drain: { hooks: [{ name: 'drain', drain_time: '1s' }] },
  }));
  const rows = [];
  for (const variant of VARIANTS) rows.push(await run(stage, variant));
  printTable([['Refresh', 'Batches begun', 'Abandoned', 'Serving at the end', 'Requests', 'Failed'], ...rows]);
});
