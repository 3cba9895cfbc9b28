/** The frame of a benchmark: its options, its time limit, the undoing of all that it started, and its report. */
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const undoings = [];

/** Runs when the benchmark ends, however it ends, in the reverse order of these calls. */
export function atEnd(undo) {
  undoings.push(undo);
}

/** Each default makes an option of its type: `{ rounds: 3 }` takes `--rounds 5`. */
function readOptions(defaults) {
  const types = Object.entries(defaults).map(([name, usual]) => [
    name,
    { type: typeof usual === 'boolean' ? 'boolean' : 'string' },
  ]);
  const { values } = parseArgs({ options: Object.fromEntries(types), allowNegative: true });
  for (const [name, text] of Object.entries(values)) {
    if (typeof defaults[name] !== 'number') continue;
    if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${name}: expected a whole number above 0, got "${text}"`);
    values[name] = Number(text);
  }
  return { ...defaults, ...values };
}

/** Ends the process: with 0 if the figures were taken, whether or not they meet their targets. */
export async function benchmark({ options = {}, limitMinutes }, measure) {
  const load = () => loadavg()[0].toFixed(1);
  const loadBefore = load();
  const cutShort = new Promise((_, reject) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(new Error(`ended by ${signal}`)));
    process.on('uncaughtException', reject);
    setTimeout(() => reject(new Error(`not done in ${limitMinutes} minutes`)), limitMinutes * 60_000);
  });
  const fail = (error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  };
  try {
    await Promise.race([measure(readOptions(options)), cutShort]);
    const machine = `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
    console.log(`${machine}, Node ${process.version}. Load average: ${loadBefore} before, ${load()} after.`);
  } catch (error) {
    fail(error);
  }
  while (undoings.length > 0) await Promise.resolve().then(undoings.pop()).catch(fail);
  process.exit();
}

/** Gives the first truthy result of `look`. */
export async function until(what, look, { everyMs = 20, limitMs = 60_000 } = {}) {
  const deadline = performance.now() + limitMs;
  for (;;) {
    const result = await look();
    if (result) return result;
    if (performance.now() > deadline) throw new Error(`waited ${limitMs / 1000} s in vain for ${what}`);
    if (everyMs > 0) await sleep(everyMs);
  }
}

export const mean = (samples) => samples.reduce((sum, each) => sum + each, 0) / samples.length;

/** By nearest rank, so it is always one of the samples. */
export function percentile(samples, percent) {
  return samples.toSorted((a, b) => a - b)[Math.ceil((samples.length * percent) / 100) - 1];
}

/** In Markdown. The first row is the heading. */
export function printTable(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => String(row[column] ?? '').length)));
  const line = (row) => `| ${widths.map((width, column) => String(row[column] ?? '').padEnd(width)).join(' | ')} |`;
  const [heading, ...body] = rows;
  console.log(`\n${[heading, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n')}\n`);
}
