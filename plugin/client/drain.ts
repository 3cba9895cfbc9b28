/** Takes an instance out for a deploy in place, and waits until its requests have had time to finish. */
import { sleep, systemClock } from '../lib/clock.js';
import { MAX_WAIT_MS, TICK_MS } from '../model/delays.js';
import type { UpstreamStatus } from '../model/status.js';
import { ControllerError } from './error.js';

export interface DrainOptions {
  /** The reason for the drain, which is recorded in the history. */
  readonly reason?: string;
  /** How long to wait for the floor to let the node go. Default: 15 minutes. The drain time comes on top. */
  readonly timeoutMs?: number;
  readonly onProgress?: (step: string) => void;
}

/** The calls that a drain needs, about one instance of one upstream. */
interface Calls {
  order(kind: 'drain' | 'restore'): Promise<unknown>;
  upstream(): Promise<UpstreamStatus>;
}

export async function drainNode(calls: Calls, id: string, options: DrainOptions): Promise<UpstreamStatus> {
  const { timeoutMs = MAX_WAIT_MS, onProgress } = options;
  const giveUpAt = systemClock.now() + timeoutMs;
  const hasNode = (nodes: UpstreamStatus['nodes']): boolean =>
    nodes.some(({ instance_id: instance, host, port }) => (instance ?? `${host}:${port}`) === id);
  // If the gateway has not confirmed the drain yet, the controller keeps trying, so we just wait.
  await calls.order('drain').catch((error: unknown) => passOver(error, ['unconfirmed']));
  let removedAt: number | undefined;
  let obstacle = 'the controller does not answer';

  while (removedAt !== undefined || systemClock.now() < giveUpAt) {
    const upstream = await calls
      .upstream()
      .catch((error: unknown) => passOver(error, ['unreachable', 'not-ready', 'standby', 'timeout']));
    if (upstream && !upstream.ejected.includes(id)) {
      throw new ControllerError('refused', `${id} was restored while it was being drained`);
    }
    // A late write can bring the node back, and then its drain time starts again.
    if (upstream === undefined || hasNode(upstream.nodes)) removedAt = undefined;
    else if (upstream.synced || upstream.reason === 'Invalid') removedAt ??= systemClock.now();
    if (upstream && systemClock.now() >= (removedAt ?? Infinity) + upstream.drain_time_ms) return upstream;
    if (upstream)
      obstacle = hasNode(upstream.desired_nodes) ? 'the floor needs its node' : 'a gateway may still have its node';
    onProgress?.(removedAt === undefined ? obstacle : 'its requests are finishing');
    await sleep(systemClock, 2 * TICK_MS + (upstream?.nodes.length ?? 0));
  }
  // Otherwise the node would leave at some later time, with nobody there to restore it.
  await calls.order('restore');
  throw new ControllerError(
    'timeout',
    `${id} was not drained within ${timeoutMs / 1000}s, since ${obstacle}; it serves on`,
  );
}

function passOver(error: unknown, kinds: readonly string[]): undefined {
  if (error instanceof ControllerError && kinds.includes(error.kind)) return undefined;
  throw error;
}
