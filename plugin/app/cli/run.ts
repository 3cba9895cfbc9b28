/**
 * The `run` command. SIGTERM and SIGINT let writes in flight finish, and leave the nodes in place; a second one ends
 * the process at once. SIGHUP reloads. An uncaught error stops the controller as a signal does, but with a failure as
 * the exit code. The log is JSON lines on stdout.
 */
import { EventEmitter, once } from 'node:events';
import { stdTimeFunctions } from 'pino';
import { loadSettings } from '../../config/load.js';
import { createLog } from '../output.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { neutraliseLines } from './terminal.js';

/** At exit, how long we wait for the last lines of the log to be read. */
const FLUSH_MS = 1000;

/** After a crash, how long the writes in flight and the release of the lease may take. */
const CRASH_STOP_MS = 5000;

export async function run({ config, env }: Context): Promise<ExitCode> {
  // Listen first: the SDK takes a while to load, and a SIGHUP without a listener would end the process.
  const signals = new EventEmitter();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => signals.emit('stop', signal));
  process.on('SIGHUP', () => signals.emit('reload'));
  const stopRequested = Promise.race([once(signals, 'stop'), once(signals, 'crash')]);

  // Unlike other commands, the controller must keep running when its output cannot be written.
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
  let crashed = false;
  const replica = new Replica(config, env, log);
  // Unhandled rejections come here too. The state is now unknown, so a standby or a fresh process should take over.
  process.on('uncaughtException', (error) => {
    log.error({ err: error }, 'uncaught error; the controller stops');
    crashed = true;
    signals.emit('crash');
    setTimeout(() => process.exit(EXIT.failed), CRASH_STOP_MS);
  });
  await replica.start();
  signals.on('reload', () => replica.reload());

  const [signal] = await stopRequested;
  signals.removeAllListeners('reload');
  log.info({ signal }, 'stopping');
  const finished = await Promise.race([replica.stop().then(() => true), once(signals, 'stop').then(() => false)]);
  if (!finished) log.warn({}, 'stopped without waiting; a write in flight may still land');
  const exitCode = crashed ? EXIT.failed : finished ? EXIT.ok : EXIT.unconfirmed;
  setTimeout(() => process.exit(exitCode), FLUSH_MS).unref();
  return exitCode;
}
