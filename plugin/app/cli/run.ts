/**
 * `run`. SIGTERM and SIGINT let writes in flight finish, and leave the nodes in place; a second one ends the process at
 * once. SIGHUP reloads. The log is JSON lines on stdout.
 */
import { EventEmitter, once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { stdTimeFunctions } from 'pino';
import { loadSettings } from '../../config/load.js';
import { createLog } from '../output.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { neutraliseLines } from './terminal.js';

/** How long the last lines of the log may wait for their reader. */
const FLUSH_MS = 1000;

const V8_FLAGS = [
  // On a large machine V8 lets the heap grow to four times what is live before it collects.
  '--heap-growing-percent=50',
  // After a quiet spell it would compact the heap in one pause of 40 ms or more, to give back a few megabytes.
  '--no-compact',
  // Node 20 would spend seconds and 15 MB on optimising code that only a cold start needs. Later ones lack the flag.
  ...(process.version.startsWith('v20.') ? ['--interrupt-budget=800000'] : []),
];

export async function run({ config, env }: Context): Promise<ExitCode> {
  for (const flag of V8_FLAGS) setFlagsFromString(flag);
  // Listen first: the SDK takes a while to load, and an unheard SIGHUP would end the process.
  const signals = new EventEmitter();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => signals.emit('stop', signal));
  process.on('SIGHUP', () => signals.emit('reload'));
  const stopRequested = once(signals, 'stop');

  // Unlike the output of other commands, the log is not worth failing for.
  process.stdout.removeAllListeners('error');
  process.stderr.removeAllListeners('error').on('error', () => {});
  const log = createLog(
    {
      level: loadSettings(config, env).logLevel,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      hooks: { streamWrite: neutraliseLines },
    },
    process.stdout,
  );
  const { Replica } = await import('../replica.js');
  const replica = new Replica(config, env, log);
  await replica.start();
  // Rejections that no one handles come here too.
  process.on('uncaughtException', replica.onBug);
  signals.on('reload', () => replica.reload());

  const [signal] = await stopRequested;
  signals.removeAllListeners('reload');
  log.info({ signal }, 'stopping');
  const finished = await Promise.race([replica.stop().then(() => true), once(signals, 'stop').then(() => false)]);
  if (!finished) log.warn({}, 'stopped without waiting; a write in flight may still land');
  const exitCode = finished ? EXIT.ok : EXIT.unconfirmed;
  setTimeout(() => process.exit(exitCode), FLUSH_MS).unref();
  return exitCode;
}
