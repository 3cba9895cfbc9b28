/**
 * Measures the part of the requests that a canary of one node gets, beside a main fleet in which a node is replaced
 * every 3 s. Each cell sends 2,000 requests, at up to 50 a second, through a gateway of four workers with our Lua and
 * through one without. The fewer requests a worker gets between two writes, the larger the bias without our Lua, so a
 * busy machine increases it.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { atEnd, benchmark, printTable, until } from './support/run.js';
import { setStage } from './support/stage.js';

const SIZES = [3, 100, 1000];
const SHARES = [1, 5, 50];
const REPLACE_EVERY_MS = 3000;

const options = { requests: 2000, 'per-second': 50, type: 'roundrobin', largest: 1000 };

await benchmark({ options, limitMinutes: 30 }, async ({ requests, 'per-second': perSecond, type, largest }) => {
  const stage = await setStage(() => ({ refresh_interval: `${REPLACE_EVERY_MS}ms` }));
  const { gateway, aws } = stage;
  const ours = await gateway.addNode({ workers: 4 });
  const stock = await gateway.addNode({ workers: 4, stock: true });
  const [canary] = await stage.launch(1, { group: 'canary' });

  async function measure(size) {
    const group = `main-${size}`;
    const main = await stage.launch(size - 1, { group });
    const names = SHARES.map((share) => `${size}-${share}`);
    for (const [index, name] of names.entries()) {
      const sources = [{ auto_scaling_group: group }, { auto_scaling_group: 'canary', share: SHARES[index] }];
      await stage.declare({ name, sources, upstream: { type } });
      await stage.serves(name, [...main, canary], [ours]);
      await gateway.putRoute(`${name}-by-id`, { upstream_id: (await gateway.stored(name)).id });
      await until(`${name} on the stock gateway`, async () => (await stock.request(`${name}-by-id`)).instance);
    }

    const versions = new Set();
    // The old node goes on answering, so that no request fails before the next listing.
    const timer = setInterval(async () => {
      aws.terminate(main.shift());
      main.push(...(await stage.launch(1, { group })));
      versions.add((await gateway.stored(names[0])).modifiedIndex);
    }, REPLACE_EVERY_MS);
    atEnd(() => clearInterval(timer));

    // One request at a time, so that a busy machine takes longer and is not swamped.
    async function partAt(node, name) {
      const answers = [];
      while (answers.length < requests) {
        const [answer] = await Promise.all([node.anyWorker.request(name), sleep(1000 / perSecond)]);
        answers.push(answer);
      }
      const got = answers.filter(({ instance }) => instance === canary).length;
      return [`${((100 * got) / requests).toFixed(2)}%`, answers.filter(({ failure }) => failure).length];
    }
    const parts = await Promise.all(
      names.map((name) => Promise.all([partAt(ours, name), partAt(stock, `${name}-by-id`)])),
    );
    clearInterval(timer);
    return parts.map((each, index) => [size, `${SHARES[index]}%`, versions.size, ...each.flat()]);
  }

  const rows = [];
  for (const size of SIZES.filter((each) => each <= largest)) rows.push(...(await measure(size)));
  printTable([['Nodes', 'Share', 'Writes seen', 'With our Lua', 'Failed', 'Without it', 'Failed'], ...rows]);
});
