/** What a large fleet costs the controller, and what its neighbours can do to an upstream. See docs/performance.md. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { measureDrains } from './scale/drains.js';
import { measureNeighbours } from './scale/neighbours.js';
import { measureProbes } from './scale/probes.js';
import { measureGrowth, measureRest } from './scale/rest.js';
import { atEnd, benchmark, printTable } from './support/run.js';

const ROWS = {
  rest: measureRest,
  events: measureNeighbours,
  probes: measureProbes,
  drains: measureDrains,
  growth: measureGrowth,
};

/** A figure is the median of `runs` runs, or of `refreshes` refreshes. */
const options = { rows: 'rest', instances: 10_000, runs: 3, refreshes: 3, drains: 500, watch: true, profile: '' };

await benchmark({ options, limitMinutes: 90 }, async (chosen) => {
  const names = chosen.rows === 'all' ? Object.keys(ROWS) : chosen.rows.split(',');
  const unknown = names.find((name) => !Object.hasOwn(ROWS, name));
  if (unknown !== undefined) throw new Error(`--rows: expected all, or some of ${Object.keys(ROWS)}; got "${unknown}"`);
  if (names.length === 1) {
    printTable(await ROWS[names[0]](chosen));
    return console.log(`These are the rows of "${names[0]}". --rows takes all, or some of ${Object.keys(ROWS)}.`);
  }
  // Each in a process of its own, which clears the gateway when it ends.
  for (const name of names) {
    const args = [...process.execArgv, ...process.argv.slice(1), '--rows', name];
    const child = spawn(process.execPath, args, { stdio: 'inherit' });
    const exited = once(child, 'exit');
    atEnd(() => child.kill() && exited);
    if ((await exited)[0] !== 0) throw new Error(`the rows of "${name}" were not measured`);
  }
});
