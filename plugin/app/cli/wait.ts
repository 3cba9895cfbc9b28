/** The `wait` command, with which a pipeline waits for a declaration to take effect. */
import type { WaitOptions } from '../../client/wait.js';
import { count } from '../../lib/words.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { toned } from './terminal.js';

export async function wait(context: Context, name: string, options: WaitOptions): Promise<ExitCode> {
  const { terminal } = context;
  const client = connect(context);
  const onProgress = (obstacle: string): void => terminal.progress(`waiting for ${name}: ${obstacle}`);
  const upstream = await client.wait(name, { ...options, onProgress });
  if (context.json) {
    terminal.json(client.asSent(upstream));
    return EXIT.ok;
  }
  terminal.line(`${upstream.name} is serving with ${count(upstream.nodes.length, 'node')}.`);
  if (options.traffic) terminal.line('Its requests show that every source and version is within the margin of errors.');
  for (const each of upstream.unmet) terminal.line(toned('warn', 'warning:'), ` ${each}`);
  if (upstream.unmet.length > 0) terminal.line('With --strict, wait would not have returned yet.');
  return EXIT.ok;
}
