/**
 * Waits for a deploy. It judges a status only after a scan that began after the wait did, so a declaration that was
 * applied a moment ago is never mistaken for the one before it.
 */
import { sleep, systemClock } from '../lib/clock.js';
import type { ControllerStatus, UpstreamStatus } from '../model/status.js';
import { Gate, MAX_MARGIN } from '../traffic/gate.js';
import { ControllerError } from './error.js';

/** An upstream is asked for less often the more nodes it has, since its status grows with them. */
const POLL_MS = 200;
const POLL_MS_PER_NODE = 0.2;
export const MAX_WAIT_MS = 24 * 3_600_000;
/** Failures that waiting cannot fix. */
const HOPELESS = [
  ...['unauthorized', 'forbidden', 'untrusted', 'bad-request', 'no-such-path'],
  ...['too-old', 'not-measured', 'worse'],
];

export interface WaitOptions {
  /** Default: 5 minutes. */
  readonly timeoutMs?: number;
  /** Also wait for all that the status lists as `unmet`. */
  readonly strict?: boolean;
  /** Also wait until requests show that no source or version fails more often than the others. It implies `strict`. */
  readonly traffic?: boolean;
  /** How far an error ratio may be above the others', such as the default 0.01. It implies `traffic`. */
  readonly maxErrors?: number;
  /** Called after each poll with what is still in the way. */
  readonly onProgress?: (obstacle: string) => void;
}

interface Controller {
  readonly url: string;
  scan(options: { signal: AbortSignal }): Promise<ControllerStatus>;
  upstream(name: string, options: { signal: AbortSignal }): Promise<UpstreamStatus>;
  asSent(reply: object): object;
}

export async function waitFor(client: Controller, name: string, options: WaitOptions): Promise<UpstreamStatus> {
  const { timeoutMs = 300_000, maxErrors = 0.01 } = options;
  if (!(timeoutMs > 0 && timeoutMs <= MAX_WAIT_MS)) throw new RangeError('timeoutMs: expected over 0, and at most 24h');
  if (!(maxErrors > 0 && maxErrors <= MAX_MARGIN)) {
    throw new RangeError(`maxErrors: expected a ratio over 0, and at most ${MAX_MARGIN}`);
  }
  const gate = options.traffic || options.maxErrors !== undefined ? new Gate(maxErrors) : undefined;
  const strict = options.strict || gate !== undefined;
  const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
  let scannedBy: string | undefined;
  let obstacle = 'the controller has not finished a scan of the gateway; see: apisix-ec2 status';
  let goal = 'serving';
  let pollMs = POLL_MS;

  while (!signal.aborted) {
    try {
      if (scannedBy === undefined) {
        const { traffic } = await client.scan({ signal });
        if (gate && !traffic.enabled) {
          throw new ControllerError('not-measured', `${client.url} measures no traffic, since it has no gateway_key`);
        }
        scannedBy = client.url;
      }
      const upstream = await client.upstream(name, { signal });
      if (strict && !('unmet' in client.asSent(upstream))) {
        throw new ControllerError('too-old', `${client.url} is too old for a strict wait; upgrade the controller`);
      }
      if (scannedBy === client.url) {
        const obstacles = obstaclesOf(upstream, strict, gate);
        if (obstacles.length === 0) return upstream;
        obstacle = obstacles.join('; ');
        goal = upstream.serving ? 'fully serving' : 'serving';
      } else {
        // Leadership has moved, to a replica that we have not asked to scan.
        scannedBy = undefined;
      }
      pollMs = Math.max(POLL_MS, POLL_MS_PER_NODE * upstream.nodes.length);
    } catch (error) {
      if (!(error instanceof ControllerError) || HOPELESS.includes(error.kind)) throw error;
      // If our own deadline cut the call short, the previous obstacle says more than this error.
      if (!signal.aborted) obstacle = error.message;
      // A scan is work for the gateway, so a name that is missing is left to the controller's regular scans.
      if (error.kind !== 'not-found') scannedBy = undefined;
    }
    options.onProgress?.(obstacle);
    await sleep(systemClock, pollMs, signal);
  }
  const outcome = gate ? `the wait for ${name} is inconclusive` : `${name} is not ${goal}`;
  throw new ControllerError(gate ? 'inconclusive' : 'timeout', `${outcome} after ${timeoutMs / 1000}s. ${obstacle}`);
}

function obstaclesOf(upstream: UpstreamStatus, strict: boolean, gate: Gate | undefined): string[] {
  const { name, serving, reason, message, unmet } = upstream;
  const { worse = [], undecided = [] } = gate?.look(upstream) ?? {};
  if (worse.length > 0) throw new ControllerError('worse', `${name}: ${worse.join('; ')}`);
  return [...(serving ? [] : [`${reason}: ${message}`]), ...(strict || !serving ? unmet : []), ...undecided];
}
