import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it } from 'vitest';
import { World } from './world.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

it('heap and timers are flat over 2,000 refreshes and 100 reloads', async () => {
  const world = new World({ refresh_interval: '1s' });
  let instances = [];
  /** Each round replaces the fleet, its selector and its upstream, so that whatever is kept of the old ones shows. */
  const rounds = async (from, to) => {
    for (let round = from; round < to; round++) {
      for (const id of instances) world.aws.forget(id);
      const tags = { release: `r${round}`, padding: 'x'.repeat(200) };
      instances = world.launchMany(`i-${round}-`, 50, tags);
      const upstreams = [{ name: 'orders', tags, ready: { tcp: true } }];
      world.reload({ upstreams: [...upstreams, { name: `release${round}`, tags }] });
      await world.run(20_000);
      expect(world.instances('orders')).toEqual(instances);
      Object.assign(world, { calls: [], writes: [], logs: [], observed: [], history: [] });
    }
    collectGarbage();
    return { heap: process.memoryUsage().heapUsed, timers: world.clock.pending };
  };
  await world.start();
  // Compiled code counts as heap, and V8 goes on compiling for some dozens of rounds.
  const warm = await rounds(0, 80);
  const end = await rounds(80, 180);
  // The stand-in's own list of ids grows by about 0.3 MB. Keeping each round's instances would take over 4 MB.
  expect(end.heap - warm.heap).toBeLessThan(2_000_000);
  expect(end.timers).toBeLessThanOrEqual(warm.timers + 2);
  expect(world.controller.upstreams().length).toBeLessThan(7);
}, 180_000);
