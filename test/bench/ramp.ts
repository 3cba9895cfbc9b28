/**
 * Measures how closely a node that joins follows the line of `slow_start`. One node joins three warm ones under steady
 * load, with a ramp of 30 s, under both balancers. Its part of the requests is sampled ten times.
 *
 * docs/performance.md has the results.
 */
import { partOf, percent, startLoad } from './support/load.js';
import { benchmark, printTable } from './support/run.js';
import { setStage } from './support/stage.js';

const WARM = 3;
/** Each ramp is sampled in this many parts. */
const PARTS = 10;

async function run(stage, type, rampMs) {
  const { gateway } = stage;
  const warm = await stage.launch(WARM, { group: type });
  // Without a ramp at first, so that these are warm.
  const declaration = { name: type, auto_scaling_group: type, upstream: { type } };
  await stage.declare(declaration);
  await stage.serves(type, warm);
  await stage.declare({ ...declaration, slow_start: `${rampMs}ms` });

  const load = startLoad(gateway, type);
  const cold = await stage.launch(1, { group: type });
  await stage.serves(type, [...warm, ...cold]);
  const before = await gateway.stored(type);
  const joinedAt =
    1000 * before.value.nodes.find(({ metadata }) => metadata.instance_id === cold[0]).metadata.joined_at;

  const weightIn = (sample) => partOf(sample, cold) / (partOf(sample, warm) / WARM);
  const points = [];
  while (Date.now() + rampMs / PARTS < joinedAt + rampMs) {
    const startedAt = Date.now();
    const weight = weightIn(await load.sample(rampMs / PARTS));
    points.push({ weight, line: 0.1 + (0.9 * ((startedAt + Date.now()) / 2 - joinedAt)) / rampMs });
  }
  const { sent, failed } = await load.stop();
  const written = (await gateway.stored(type)).modifiedIndex !== before.modifiedIndex;
  const gap = Math.max(...points.map(({ weight, line }) => Math.abs(weight - line)));
  const shown = [0, points.length >> 1, -1].map((part) => percent(points.at(part).weight));
  return [`\`${type}\``, shown.join(', '), (100 * gap).toFixed(1), written ? 'some' : 'none', sent, failed];
}

await benchmark({ options: { seconds: 30 }, limitMinutes: 30 }, async ({ seconds }) => {
  const stage = await setStage();
  const rows = await Promise.all(['roundrobin', 'least_conn'].map((type) => run(stage, type, seconds * 1000)));
  const heading = [
    'Balancer',
    'Weight: first, middle, last',
    'Most points off the line',
    'Writes',
    'Requests',
    'Failed',
  ];
  printTable([heading, ...rows]);
});
