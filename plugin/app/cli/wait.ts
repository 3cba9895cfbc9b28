/**
 * `wait`, for pipelines. It judges a status only after a scan that began after the command did, so a declaration that
 * was applied a moment ago is never taken for the one before it.
 */
import { sleep, systemClock } from '../../lib/clock.js';
import { count } from '../../lib/words.js';
import { controllerSchema, upstreamSchema } from '../../model/status.js';
import { upstreamPath } from './client.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';

const POLL_MS = 200;
/** Failures that no amount of waiting mends. */
const HOPELESS = ['unauthorized', 'bad-request', 'no-such-path'];

export async function wait(context: Context, name: string, timeoutMs: number): Promise<ExitCode> {
  const { terminal } = context;
  const client = connect(context);
  const signal = AbortSignal.timeout(timeoutMs);
  let scannedBy: string | undefined;
  let obstacle = 'the controller has not finished a scan of the gateway; see: apisix-ec2 status';

  while (!signal.aborted) {
    try {
      if (scannedBy === undefined) {
        await client.call({ method: 'POST', path: '/v1/scan', reply: controllerSchema, signal });
        scannedBy = client.url;
      }
      const upstream = await client.call({ method: 'GET', path: upstreamPath(name), reply: upstreamSchema, signal });
      // Leadership has moved, to a replica that we have not asked to scan.
      if (scannedBy !== client.url) {
        scannedBy = undefined;
      } else if (upstream.serving) {
        if (context.json) terminal.json(upstream);
        else terminal.line(`${upstream.name} is serving with ${count(upstream.nodes.length, 'node')}.`);
        return EXIT.ok;
      }
      obstacle = `${upstream.reason}: ${upstream.message}`;
    } catch (error) {
      if (!(error instanceof CliError) || HOPELESS.includes(error.kind)) throw error;
      // The call that our own deadline cut short says less than the one before it.
      if (!signal.aborted) obstacle = error.message;
      // A scan costs the gateway, so a missing name is left to the controller's own.
      if (error.kind !== 'not-found') scannedBy = undefined;
    }
    terminal.progress(`waiting for ${name}: ${obstacle}`);
    await sleep(systemClock, POLL_MS, signal);
  }
  throw new CliError('timeout', EXIT.unconfirmed, `${name} is not serving after ${timeoutMs / 1000}s. ${obstacle}`);
}
