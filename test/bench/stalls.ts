/**
 * Measures whether `health` slows a large upstream's requests. Two upstreams of 3,000 nodes, one with `health` and one
 * without, take turns at 50 requests a second while an instance is launched every 3 s. The figure to compare is the
 * median of the rounds' slowest requests.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { startLoad } from './support/load.js';
import { atEnd, benchmark, percentile, printTable } from './support/run.js';
import { setStage } from './support/stage.js';

const VARIANTS = { plain: {}, health: { health: { http_path: '/' } } };
const LAUNCH_EVERY_MS = 3000;
const PER_SECOND = 50;

await benchmark({ options: { nodes: 3000, rounds: 6, seconds: 15 }, limitMinutes: 30 }, async (options) => {
  const stage = await setStage((queue) => ({ refresh_interval: '30s', events: { queue_url: queue } }));
  const { gateway, aws, queue } = stage;
  const node = await gateway.addNode({ workers: 4 });
  const ids = await stage.launch(options.nodes, { group: 'orders' });
  for (const [name, fields] of Object.entries(VARIANTS)) {
    await stage.declare({ name, auto_scaling_group: 'orders', ...fields });
    await stage.serves(name, ids, [node]);
  }

  // Both upstreams are written throughout, but the gateway builds its balancer and its checks only for one in use.
  const timer = setInterval(async () => {
    const [id] = await stage.launch(1, { group: 'orders' });
    aws.announce(queue, 'state', id);
  }, LAUNCH_EVERY_MS);
  atEnd(() => clearInterval(timer));

  const results = Object.keys(VARIANTS).map((name) => ({ name, times: [], slowest: [], failed: 0 }));
  for (let round = 0; round < options.rounds; round++) {
    for (const result of round % 2 === 0 ? results : results.toReversed()) {
      const times = [];
      async function request(name) {
        const sentAt = performance.now();
        const answer = await node.anyWorker.request(name);
        times.push(performance.now() - sentAt);
        if (answer.failure) result.failed += 1;
        return answer;
      }
      const load = startLoad({ request }, result.name, PER_SECOND);
      await sleep(options.seconds * 1000);
      await load.stop();
      result.times.push(...times);
      result.slowest.push(Math.max(...times));
    }
  }

  const ms = (time) => `${time.toFixed(0)} ms`;
  const rows = results.map(({ name, times, slowest, failed }) => [
    name === 'health' ? 'With `health`' : 'Without it',
    ...[50, 99, 100].map((percent) => ms(percentile(times, percent))),
    ms(percentile(slowest, 50)),
    `${failed} of ${times.length}`,
  ]);
  printTable([['Upstream', 'p50', 'p99', 'Slowest', "Median of the rounds' slowest", 'Failed'], ...rows]);
  const sizes = await Promise.all(results.map(async ({ name }) => (await gateway.stored(name)).value.nodes.length));
  console.log(`The upstreams grew from ${options.nodes} nodes to ${sizes.join(' and ')}.`);
});
