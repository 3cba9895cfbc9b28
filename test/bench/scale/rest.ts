/** A fleet at rest beside Prometheus's ec2_sd, and its cold start. */
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { RECHECK_WINDOW_MS } from '../../../plugin/model/delays.js';
import { runProgram } from '../../support/process.js';
import { temporaryFile } from '../support/controller.js';
import { measurePrometheus } from '../support/prometheus.js';
import { mean, until } from '../support/run.js';
import { average, metered, openEstate, REFRESH_MS, repeat, seconds, specOf, spread } from './estate.js';

const NEW_DECLARATIONS = 15;
/** Until V8 has compiled their code. Prometheus scrapes for as long as the process lives. */
const WARMING_SCRAPES = 8;
/** It takes 2 GB for every 10,000 instances. */
const MAX_FOR_PROMETHEUS = 20_000;
const FLOOR = fileURLToPath(new URL('./floor.mjs', import.meta.url));

async function measureFloor(aws, calls, rounds) {
  const headers = { authorization: `AWS4-HMAC-SHA256 Credential=AKIDFLOOR/0/${aws.env.AWS_REGION}/ec2/aws4_request` };
  const bodies = calls.map(({ params }) => String(new URLSearchParams(params)));
  const file = temporaryFile('floor.json', { url: aws.url, headers, bodies, rounds });
  const { code, stdout, output } = await runProgram(process.execPath, [FLOOR, file], { timeoutMs: 600_000 });
  if (code !== 0) throw new Error(`the floor was not measured: ${output.slice(-500)}`);
  return JSON.parse(stdout);
}

/** Each from the sending of a route's PUT to the first answer from its instance, in milliseconds. */
function newDeclarations({ gateway, fleet, declarationOf }) {
  return repeat(NEW_DECLARATIONS, async (serial) => {
    const name = `new-${serial}`;
    const id = await fleet.launch(specOf(name, serial));
    await sleep(250 + 500 * Math.random());
    const startedAt = performance.now();
    await gateway.declare(declarationOf(name));
    const served = async () => (await gateway.request(name)).instance === id;
    await until(`traffic for ${name}`, served, { everyMs: 2, limitMs: 120_000 });
    return performance.now() - startedAt;
  });
}

export async function measureRest(options) {
  const { instances, runs, refreshes } = options;
  const estate = await openEstate(options);
  const { aws } = estate.fleet;
  await estate.grow(instances);
  const starts = await repeat(runs, () => estate.coldStart());
  const startedAt = performance.now();
  const { controller, wallSeconds } = starts.at(-1);
  const rewritten = await estate.watchWrites();
  const listings = (from) =>
    aws.calls.slice(from).filter((call) => call.action === 'DescribeInstances' && call.accessKeyId === 'AKIDSANDBOX');

  console.log('Started. Measuring Prometheus, in the 2 minutes in which a new controller looks for late writes.');
  // Its refreshes follow one another closely, which spares it the cost of idling, but each ends before the next.
  const intervalMs = Math.max(2000, instances * 1.2);
  const prometheus = instances <= MAX_FOR_PROMETHEUS && (await measurePrometheus(aws, { refreshes, intervalMs }));
  if (prometheus && prometheus.targets < instances) throw new Error(`Prometheus found ${prometheus.targets} targets`);

  // Whole intervals, so that scans, drift checks and garbage collection count too. Each opens just before a refresh.
  let opensAt = startedAt - wallSeconds * 1000 - 1000;
  while (opensAt < performance.now()) opensAt += REFRESH_MS;
  await sleep(opensAt - performance.now());
  const interval = () => {
    opensAt += REFRESH_MS;
    const from = aws.calls.length;
    return metered(controller, () => sleep(opensAt - performance.now()).then(() => listings(from)));
  };
  console.log(`Measuring stalls for ${refreshes} refreshes, and then CPU for as many.`);
  controller.toggleStalls();
  const stalls = (await repeat(refreshes, interval)).map(({ stall }) => stall);
  controller.toggleStalls();
  while (opensAt < startedAt + RECHECK_WINDOW_MS) await interval();
  const intervals = await repeat(refreshes, interval);
  const { peakBytes } = await controller.meter();

  const writes = await rewritten();
  const calls = intervals.at(-1).result;
  const floor = await measureFloor(aws, calls, refreshes);
  const scrapes = await repeat(WARMING_SCRAPES + runs, () => metered(controller, () => controller.get('/metrics')));
  const [firstScrape] = scrapes.splice(0, WARMING_SCRAPES);
  const { watching, traffic } = await controller.status();
  const latencies = await newDeclarations(estate);

  const cpuOf = (samples) => samples.map(({ cpuSeconds }) => cpuSeconds);
  const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
  const beside = (figure) => (prometheus ? figure(prometheus) : '');
  const stallOf = (field) =>
    spread(
      stalls.map((stall) => stall[field]),
      'ms',
      0,
    );
  const timesLess = ({ cpuSeconds }) => `${(cpuSeconds / mean(cpuOf(intervals))).toFixed(1)} times less`;
  return [
    ['', 'apisix-ec2', `Prometheus ${prometheus?.version ?? 'was not run'}`],
    ['CPU per refresh', average(cpuOf(intervals), 's', 3), beside(({ cpuSeconds }) => seconds(cpuSeconds, 2))],
    ['CPU against Prometheus', beside(timesLess)],
    [`The floor: Node only receives the same ${megabytes(floor[0].bytes)}`, spread(cpuOf(floor), 's', 3)],
    ['DescribeInstances calls per refresh', calls.length, beside((figures) => figures.calls)],
    ['Peak RSS, start included', megabytes(peakBytes), beside((figures) => megabytes(figures.peakBytes))],
    ['The same, after scrapes and new declarations', megabytes((await controller.meter()).peakBytes)],
    ['Longest event-loop stall of an interval', stallOf('longestMs')],
    ['The same, less waits for a core', stallOf('ownMs')],
    ['Upstreams written at rest', writes],
    ['Gateways that reported', traffic?.gateways.length ?? 0],
    [
      'Cold start to all written',
      spread(
        starts.map((start) => start.wallSeconds),
        's',
      ),
    ],
    ['CPU of a cold start', spread(cpuOf(starts), 's')],
    [`CPU of one /metrics, of ${Math.round(scrapes[0].result.length / 1000)} KB`, spread(cpuOf(scrapes), 's', 3)],
    ['The same, the first of a process', seconds(firstScrape.cpuSeconds, 3)],
    [`New declaration to traffic, ${watching ? 'with' : 'without'} the watch`, spread(latencies, 'ms', 0)],
  ];
}
