/**
 * `wait`, for pipelines. It judges a status only after a scan that began after the command did, so a declaration that
 * was applied a moment ago is never taken for the one before it.
 */
import { sleep, systemClock } from '../../lib/clock.js';
import { count } from '../../lib/words.js';
import { controllerSchema, type UpstreamStatus, upstreamSchema } from '../../model/status.js';
import { upstreamPath } from './client.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';
import { type Terminal, toned } from './terminal.js';

/** An upstream is asked for less often the more nodes it has, since its status grows with them. */
const POLL_MS = 200;
const POLL_MS_PER_NODE = 0.2;
/** Failures that no amount of waiting mends. */
const HOPELESS = ['unauthorized', 'forbidden', 'untrusted', 'too-old', 'bad-request', 'no-such-path'];

export interface WaitOptions {
  readonly timeoutMs: number;
  /** Also wait for all that the status calls unmet. */
  readonly strict: boolean;
}

export async function wait(context: Context, name: string, { timeoutMs, strict }: WaitOptions): Promise<ExitCode> {
  const { terminal } = context;
  const client = connect(context);
  const signal = AbortSignal.timeout(timeoutMs);
  let scannedBy: string | undefined;
  let obstacle = 'the controller has not finished a scan of the gateway; see: apisix-ec2 status';
  let goal = 'serving';
  let pollMs = POLL_MS;

  while (!signal.aborted) {
    try {
      if (scannedBy === undefined) {
        await client.call({ method: 'POST', path: '/v1/scan', reply: controllerSchema, signal });
        scannedBy = client.url;
      }
      const upstream = await client.call({ method: 'GET', path: upstreamPath(name), reply: upstreamSchema, signal });
      const { serving, unmet } = upstream;
      if (strict && !('unmet' in client.asSent(upstream))) {
        throw new CliError('too-old', EXIT.failed, `${client.url} is too old for --strict; upgrade the controller`);
      }
      // Leadership has moved, to a replica that we have not asked to scan.
      if (scannedBy !== client.url) {
        scannedBy = undefined;
      } else if (serving && !(strict && unmet.length > 0)) {
        if (context.json) terminal.json(client.asSent(upstream));
        else printServing(terminal, upstream);
        return EXIT.ok;
      }
      pollMs = Math.max(POLL_MS, POLL_MS_PER_NODE * upstream.nodes.length);
      goal = serving ? 'fully serving' : 'serving';
      obstacle = [...(serving ? [] : [`${upstream.reason}: ${upstream.message}`]), ...unmet].join('; ');
    } catch (error) {
      if (!(error instanceof CliError) || HOPELESS.includes(error.kind)) throw error;
      // The call that our own deadline cut short says less than the one before it.
      if (!signal.aborted) obstacle = error.message;
      // A scan costs the gateway, so a missing name is left to the controller's own.
      if (error.kind !== 'not-found') scannedBy = undefined;
    }
    terminal.progress(`waiting for ${name}: ${obstacle}`);
    await sleep(systemClock, pollMs, signal);
  }
  throw new CliError('timeout', EXIT.unconfirmed, `${name} is not ${goal} after ${timeoutMs / 1000}s. ${obstacle}`);
}

function printServing(terminal: Terminal, { name, nodes, unmet }: UpstreamStatus): void {
  terminal.line(`${name} is serving with ${count(nodes.length, 'node')}.`);
  for (const each of unmet) terminal.line(toned('warn', 'warning:'), ` ${each}`);
  if (unmet.length > 0) terminal.line('With --strict, wait would not have returned yet.');
}
