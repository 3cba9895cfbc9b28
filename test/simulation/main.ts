/** `npm run simulate`: many seeds, or one with its trace. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { simulate } from './simulate.js';
import { TRIAL_NAMES } from './trials.js';
import { FAULTS } from './world/faults.js';

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}

const options = new Command('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 5000)
  .option('--from <seed>', 'the first of them', wholeNumber, 1)
  .option('--failures <count>', 'stop after this many have failed', wholeNumber, 10)
  .option('--replay <seed>', 'run one seed, and print its trace', wholeNumber)
  .addOption(new Option('--trial <name>', 'run only this trial, with no storm').choices(TRIAL_NAMES))
  .parse()
  .opts<{ seeds: number; from: number; failures: number; replay?: number; trial?: string }>();

// A trace is often piped into a pager, which may leave early.
process.stdout.on('error', () => process.exit(1));

let seed = options.replay ?? options.from;
process.on('unhandledRejection', (error) => {
  console.log(`seed ${seed}: unhandled rejection:`, error);
  process.exit(1);
});

if (options.replay === undefined) await runMany();
else process.exitCode = (await simulate(seed, { print: console.log, only: options.trial })).failure ? 1 : 0;

async function runMany(): Promise<void> {
  const total = { seeds: 0, failed: 0, steps: 0, writes: 0, seconds: 0, slowestMs: 0 };
  const fired = new Map(FAULTS.map((fault) => [fault, 0]));
  for (; total.seeds < options.seeds && total.failed < options.failures; seed++) {
    const outcome = await simulate(seed, { only: options.trial });
    if (outcome.failure) console.log(`seed ${seed}: ${outcome.failure}`);
    total.seeds += 1;
    total.failed += outcome.failure ? 1 : 0;
    total.slowestMs = Math.max(total.slowestMs, outcome.convergedMs);
    for (const key of ['steps', 'writes', 'seconds'] as const) total[key] += outcome[key];
    for (const [fault, count] of outcome.fired) fired.set(fault, (fired.get(fault) ?? 0) + count);
    if (total.seeds % 5000 === 0) console.error(`${total.seeds} seeds, ${total.failed} failed`);
  }
  const { user, system } = process.cpuUsage();
  const counts = [...fired].sort(([, a], [, b]) => a - b);
  const all = counts.reduce((sum, [, count]) => sum + count, 0);
  console.log(`${total.seeds} seeds from ${options.from}, ${total.failed} failed`);
  console.log(`${total.steps} steps, ${total.writes} writes, ${(total.seconds / 3600).toFixed(1)} virtual hours`);
  console.log(`${all} faults of ${counts.length} kinds; the rarest, ${counts[0][0]}, fired ${counts[0][1]} times`);
  console.log(`the slowest convergence took ${Math.ceil(total.slowestMs / 1000)} s`);
  console.log(`${((user + system) / 1000 / total.seeds).toFixed(1)} ms of CPU a seed`);
  if (total.failed > 0) console.log('to see why: npm run simulate -- --replay SEED');
  process.exitCode = total.failed > 0 ? 1 : 0;
}
