/** The first probes of a whole fleet, and watching its health. */
import { setTimeout as sleep } from 'node:timers/promises';
import { average, median, metered, openEstate, REFRESH_MS, repeat, seconds, spread } from './estate.js';

/** The default of `health.interval`. */
const INTERVAL_MS = 10_000;
const PROBE = { http_path: '/healthz' };

const cpuOf = (samples) => samples.map(({ cpuSeconds }) => cpuSeconds);

async function bootAll({ fleet, services }) {
  for (const id of [...services.values()].flat()) await fleet.boot(id);
}

export async function measureFirstProbes(options) {
  const { instances, runs } = options;
  const estate = await openEstate(options);
  const { gateway, services, declarationOf } = estate;
  await estate.grow(instances);
  const plain = await repeat(runs, () => estate.coldStart());
  await plain.at(-1).controller.stop();

  await bootAll(estate);
  // Under `health`, further rounds of probes would begin before the cold start is over.
  await gateway.declareAll([...services.keys()].map((name) => ({ ...declarationOf(name), ready: PROBE })));
  const probed = await repeat(runs, () => estate.coldStart());
  const wall = probed.map(({ wallSeconds }) => wallSeconds);
  return [
    [`${instances} instances with a probe`, 'apisix-ec2'],
    ['CPU of a cold start with first probes', spread(cpuOf(probed), 's')],
    ['CPU of a cold start without', spread(cpuOf(plain), 's')],
    ['CPU of the first probes', seconds(median(cpuOf(probed)) - median(cpuOf(plain)))],
    ['Cold start to all written', spread(wall, 's')],
    ['Its writes', median(probed.map(({ writes }) => writes))],
  ];
}

export async function measureHealth(options) {
  const { instances, refreshes } = options;
  const estate = await openEstate(options);
  const { fleet } = estate;
  await estate.grow(instances, { health: PROBE });
  await bootAll(estate);
  const { controller } = await estate.coldStart();

  console.log(`Watching their health for ${refreshes} refreshes.`);
  const rewritten = await estate.watchWrites();
  await sleep(INTERVAL_MS);
  const intervals = await repeat(refreshes, () => {
    const before = fleet.requests();
    return metered(controller, () => sleep(REFRESH_MS).then(() => fleet.requests() - before));
  });

  const cores = cpuOf(intervals).map((cpuSeconds) => cpuSeconds / (REFRESH_MS / 1000));
  const probes = intervals.map(({ result }) => result / (REFRESH_MS / INTERVAL_MS));
  return [
    [`${instances} instances under health`, 'apisix-ec2'],
    ['Watching their health, refreshes included', average(cores, 'cores', 3)],
    ['Probes in 10 s', Math.round(median(probes))],
    ['Upstreams written meanwhile', await rewritten()],
    ['Peak RSS', `${Math.round((await controller.meter()).peakBytes / 1e6)} MB`],
  ];
}
