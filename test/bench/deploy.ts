/**
 * Counts the failed requests while traffic moves from blue to a canary, to green and back, under steady load and with
 * the gateway's retries off. It repeats that with a green that never gets ready, with a misspelt group under
 * `min_ready`, and with a controller that is killed.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { partOf, percent, startLoad } from './support/load.js';
import { benchmark, printTable } from './support/run.js';
import { setStage } from './support/stage.js';

const SIZE = 4;

const VARIANTS = [
  { name: 'plain', title: 'All goes well' },
  { name: 'unready', title: 'Green never gets ready', brokenColour: 'green' },
  { name: 'misspelt', title: 'Misspelt at first, under `min_ready`', misspelt: true, floor: { count: SIZE - 1 } },
  { name: 'restart', title: 'The controller is killed', crashes: true },
  { name: 'both', title: 'Never ready, and killed', brokenColour: 'green', crashes: true },
];

/** `incoming` is scaled to `size` as the declaration changes. `shares` has each declared group's. */
const STEPS = [
  { title: 'Canary', incoming: 'green', size: 1, shares: { blue: undefined, green: 5 } },
  { title: 'Green', incoming: 'green', size: SIZE, shares: { green: undefined } },
  { title: 'Back to blue', incoming: 'blue', size: SIZE, shares: { blue: undefined } },
];

async function run(stage, { name, title, brokenColour, misspelt, floor, crashes }, holdMs) {
  const group = (colour) => `${name}-${colour}`;
  function declare(shares, misspeltColour) {
    const sources = Object.entries(shares).map(([colour, share]) => ({
      auto_scaling_group: group(colour === misspeltColour ? colour.slice(1) : colour),
      share,
    }));
    return stage.declare({ name, sources, ready: { http_path: '/' }, min_ready: floor });
  }

  const fleet = { blue: await stage.launch(SIZE, { group: group('blue') }), green: [] };
  await declare({ blue: undefined });
  await stage.serves(name, fleet.blue);

  const rows = [];
  for (const { title: step, incoming, size, shares } of STEPS) {
    const load = startLoad(stage.gateway, name);
    const booting = await stage.launch(size - fleet[incoming].length, { group: group(incoming) }, { isSick: true });
    fleet[incoming].push(...booting);
    if (misspelt) await declare(shares, incoming).then(() => sleep(holdMs));
    await declare(shares);
    await sleep(holdMs / 2);
    if (crashes) await stage.crashAndRestart();
    await sleep(holdMs / 2);

    if (incoming !== brokenColour) {
      for (const id of booting) stage.sick.delete(id);
      await stage.serves(
        name,
        Object.keys(shares).flatMap((colour) => fleet[colour]),
      );
      for (const colour of Object.keys(fleet).filter((each) => !(each in shares))) {
        await Promise.all(fleet[colour].splice(0).map(stage.terminate));
      }
    }
    const green = partOf(await load.sample(1000), fleet.green);
    const { sent, failed } = await load.stop();
    rows.push([title, step, sent, failed, percent(green)]);
  }
  return rows;
}

await benchmark({ options: { 'hold-seconds': 3 }, limitMinutes: 30 }, async (options) => {
  const stage = await setStage();
  const rows = [];
  for (const variant of VARIANTS) rows.push(...(await run(stage, variant, options['hold-seconds'] * 1000)));
  printTable([['Variant', 'Step', 'Requests', 'Failed', 'To green at its end'], ...rows]);
});
