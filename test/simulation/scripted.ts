/**
 * The common start of the scripts that repeat a bug which a seed has found. The oracle checks these runs too. Set
 * TRACE=1 to print their traces.
 */
import { Trial } from './trial.js';
import { HOME } from './world/specs.js';
import { type Fixed, World } from './world/world.js';

export const hooks = [
  { region: HOME, credentials: undefined, name: 'drain', groups: [], drainMs: 2000, maxWaitMs: 60_000 },
];
export const queue = { region: HOME, credentials: undefined, url: 'http://127.0.0.1/queue' };

/** An upstream that serves i-00, i-01 and i-02. */
export async function serving(fixed: Fixed = {}) {
  const settings = {
    refreshIntervalMs: 10_000,
    hasWatch: true,
    isDiscovery: false,
    queue: undefined,
    hooks: [],
    launchHooks: [],
    ...fixed,
  };
  const world = new World(1, process.env.TRACE ? console.log : undefined, settings);
  const trial = new Trial(world);
  trial.edit({});
  world.start();
  const wait = (ms: number) => world.run(world.now + ms);
  await wait(1000);
  return { world, trial, wait, ids: () => trial.ids };
}
