/**
 * Measures how many requests stay in their zone under `zone_affinity`. There are three zones of three nodes, with a
 * gateway in each. It samples them at rest, while one zone is evacuated, and as that zone's nodes fall sick.
 *
 * docs/performance.md has the results.
 */
import { partOf, percent, startLoad } from './support/load.js';
import { benchmark, printTable, until } from './support/run.js';
import { setStage } from './support/stage.js';

const NAME = 'orders';
const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
const PER_ZONE = 3;

await benchmark({ options: { 'sample-seconds': 4 }, limitMinutes: 10 }, async (options) => {
  const stage = await setStage();
  const fleets = await Promise.all(ZONES.map((zone) => stage.launch(PER_ZONE, { group: NAME, zone })));
  const all = fleets.flat();
  const nodes = [];
  for (const zone of ZONES) nodes.push(await stage.gateway.addNode({ zone }));
  const health = { http_path: '/', interval: '1s' };
  await stage.declare({ name: NAME, auto_scaling_group: NAME, health, zone_affinity: true });
  await stage.serves(NAME, all, nodes);

  const rows = [];
  /** Failures count from before the change. The spread is taken once just the `expected` instances answer. */
  async function phase(title, expected, change = () => {}) {
    const loads = nodes.map((node) => startLoad(node, NAME));
    const sample = (ms) => Promise.all(loads.map((load) => load.sample(ms)));
    await change();
    const answering = async () => String([...new Set((await sample(1000)).flat())].sort());
    await until(`the effect of: ${title}`, async () => (await answering()) === String(expected.toSorted()));

    const samples = await sample(options['sample-seconds'] * 1000);
    const totals = await Promise.all(loads.map((load) => load.stop()));
    const busiest = Math.max(...expected.map((id) => partOf(samples.flat(), [id]))) * expected.length;
    rows.push([
      title,
      samples.map((each, zone) => percent(partOf(each, fleets[zone]))).join(', '),
      busiest.toFixed(2),
      totals.reduce((sum, { sent }) => sum + sent, 0),
      totals.map(({ failed }) => failed).join(', '),
    ]);
  }

  await phase('All healthy', all);
  await phase('Zone a evacuated', all.slice(PER_ZONE), () => stage.post('/v1/evacuate', { zone: ZONES[0] }));
  await phase('Cancelled', all, () => stage.post('/v1/evacuate', { zone: ZONES[0], cancel: true }));
  for (const [index, id] of fleets[0].entries()) {
    await phase(`${index + 1} of ${PER_ZONE} sick in zone a`, all.slice(index + 1), () => stage.sick.add(id));
  }
  printTable([['State', 'Stay in zone a, b, c', 'Busiest node, in even shares', 'Requests', 'Failed'], ...rows]);
  console.log("With retries off, a sick node fails requests until the gateway's checks have found it.");
});
