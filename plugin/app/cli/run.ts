/**
 * `run`. SIGTERM and SIGINT let writes in flight finish, and leave the nodes in place; a second one ends the process at
 * once. SIGHUP reloads. The log is JSON lines on stdout.
 */
import { EventEmitter, once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { pino } from 'pino';
import { loadSettings } from '../../config/load.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { neutraliseLines } from './terminal.js';

export async function run({ config, env }: Context): Promise<ExitCode> {
  // On a large machine V8 lets the heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=50');
  // Listen first: the SDK takes a while to load, and an unheard SIGHUP would end the process.
  const signals = new EventEmitter();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => signals.emit('stop', signal));
  process.on('SIGHUP', () => signals.emit('reload'));
  const stopRequested = once(signals, 'stop');

  const log = pino(
    {
      level: loadSettings(config, env).logLevel,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      hooks: { streamWrite: neutraliseLines },
    },
    process.stdout,
  );
  const { startService } = await import('../service.js');
  const service = await startService({ file: config, env, log });
  signals.on('reload', () => service.reload());

  const [signal] = await stopRequested;
  signals.removeAllListeners('reload');
  log.info({ signal }, 'stopping');
  const finished = await Promise.race([service.stop().then(() => true), once(signals, 'stop').then(() => false)]);
  if (finished) return EXIT.ok;
  log.warn({}, 'stopped without waiting; a write in flight may still land');
  return EXIT.unconfirmed;
}
