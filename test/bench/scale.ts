/**
 * Measures what a large fleet costs the controller, and what its neighbours can do to an upstream. By default the fleet
 * is 10,000 instances of 6 KB of XML each, in 1,000 upstreams, and the controller has its default settings.
 *
 * CPU is the user and system time of all threads. At rest it is the mean over whole refresh intervals, so it includes
 * scans, audits and garbage collection. Prometheus runs one `ec2_sd` job that scrapes nothing. Peak memory is the
 * kernel's high-water mark, cold start included, with idle upstreams. A stall is the longest gap of a 1 ms timer. A
 * cold start lasts from the spawn, with no upstream stored, until all are written. Machines differ in speed by a factor
 * of two, so compare times only within a run.
 *
 * `--rows` picks what to measure; `probes` and `health` need over 10,000 open files. `--watch` turns on the etcd watch,
 * `--reports` has one idle gateway report, and `--beside DIR` repeats the rows with another built checkout.
 *
 * docs/performance.md has the results.
 */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { ROOT } from '../support/process.js';
import { measureColdStart, measureGrowth } from './scale/cold.js';
import { measureDrains } from './scale/drains.js';
import { measureNeighbours } from './scale/neighbours.js';
import { measureFirstProbes, measureHealth } from './scale/probes.js';
import { measureRest } from './scale/rest.js';
import { atEnd, benchmark, printTable } from './support/run.js';

const ROWS = {
  rest: measureRest,
  cold: measureColdStart,
  growth: measureGrowth,
  health: measureHealth,
  probes: measureFirstProbes,
  events: measureNeighbours,
  drains: measureDrains,
};

const options = {
  rows: 'rest',
  instances: 10_000,
  /** A figure is taken over this many runs, or over this many refreshes. */
  runs: 3,
  refreshes: 3,
  drains: 500,
  /** Gives the controller an `etcd` section. */
  watch: false,
  /** Gives the controller a `gateway_key`, and has a gateway report under it. */
  reports: false,
  /** The built checkout to measure, and another to compare it with. */
  checkout: ROOT,
  beside: '',
  profile: '',
};

/** Measures in a process of its own, which clears the gateway when it ends. */
async function measureApart(name, checkout) {
  const child = fork(process.argv[1], [...process.argv.slice(2), '--rows', name, '--checkout', checkout, '--beside=']);
  const sent = once(child, 'message');
  const closed = once(child, 'close');
  atEnd(() => child.kill() && closed);
  if ((await closed)[0] !== 0) throw new Error(`the rows of "${name}" were not measured`);
  return (await sent)[0];
}

/** Divides each figure of one table by the same figure of the other. */
function ratios([heading, ...ours], [, ...theirs], title) {
  const divide = (cell, other) => {
    const ratio = Number.parseFloat(cell) / Number.parseFloat(other);
    return Number.isFinite(ratio) ? ratio.toFixed(2) : '';
  };
  const rows = ours.map(([name, ...cells], row) => [
    name,
    ...cells.map((cell, at) => divide(cell, theirs[row][at + 1])),
  ]);
  return [[title, ...heading.slice(1)], ...rows];
}

await benchmark({ options, limitMinutes: 90 }, async (chosen) => {
  const names = chosen.rows === 'all' ? Object.keys(ROWS) : chosen.rows.split(',');
  const unknown = names.find((name) => !Object.hasOwn(ROWS, name));
  if (unknown !== undefined) throw new Error(`--rows: expected all, or some of ${Object.keys(ROWS)}; got "${unknown}"`);
  if (names.length === 1 && !chosen.beside) {
    const table = await ROWS[names[0]]({ ...chosen, checkout: resolve(chosen.checkout) });
    process.send?.(table);
    printTable(table);
    return console.log(`These are the rows of "${names[0]}". --rows takes all, or some of ${Object.keys(ROWS)}.`);
  }
  for (const name of names) {
    const ours = await measureApart(name, chosen.checkout);
    if (!chosen.beside) continue;
    printTable(ratios(ours, await measureApart(name, chosen.beside), `As a multiple of ${chosen.beside}`));
  }
});
