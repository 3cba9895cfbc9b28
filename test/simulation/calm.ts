/** The second part of a run: once the faults end, the gateway must match the model within a bound, and stay silent. */
import type { UpstreamStatus } from '../../plugin/model/status.js';
import { handoverEndsOf, mismatch, reasonsAtRest } from './oracle/model.js';
import { HOLD_MS } from './oracle/removals.js';
import { HANDOVER_MS } from './oracle/writes.js';
import { Violation, type World } from './world/world.js';

/** The longest wait between scans after slow ones, and the longest pause for a rival. */
const MINUTE_MS = 60_000;
const SLACK_MS = 5000;

/** From the end of the last fault. Each term is a wait that the design names, and they can follow one another. */
function boundMs({ settings: { refreshIntervalMs, scanIntervalMs, hooks }, gateway }: World): number {
  const handsOver = gateway.history.some(({ value }) => handoverEndsOf(value).length > 0);
  const toSee = MINUTE_MS + scanIntervalMs + 2 * refreshIntervalMs;
  const toWait = HOLD_MS + (handsOver ? HANDOVER_MS : 0);
  const toWrite = Math.max(refreshIntervalMs, MINUTE_MS);
  return toSee + toWait + toWrite + (hooks[0]?.drainMs ?? 0) + SLACK_MS;
}

/** Gives how long convergence took. */
export async function calm(world: World): Promise<number> {
  world.trace?.('run', 'the faults end');
  while (world.now < world.busyUntil) await world.run(world.busyUntil);
  const healedAt = world.now;
  const silenceMs = world.settings.refreshIntervalMs + SLACK_MS;
  let problem: string | undefined;
  let changes = -1;
  let wrongAt = healedAt;
  const restingSince = (): number => Math.max(wrongAt, world.writes.at(-1)?.at ?? 0);
  // The first test only spares working out the bound at every step.
  const isLate = (): boolean => restingSince() > healedAt + HOLD_MS && restingSince() > healedAt + boundMs(world);
  const hasScanned = (): boolean => (world.replica?.witness.declarations.scannedAt ?? 0) > healedAt;
  const isOver = (): boolean => {
    if (problem) wrongAt = world.now;
    // A deletion can become held without any change in the gateway or the fleet.
    if (changes !== world.changes || problem?.endsWith('still there')) problem = mismatch(world);
    changes = world.changes;
    return isLate() || (!problem && hasScanned() && world.now >= restingSince() + silenceMs);
  };
  await world.run(healedAt + boundMs(world) + HANDOVER_MS + silenceMs, isOver);
  if (!hasScanned()) throw new Violation('G3', 'declarations are no longer scanned');
  if (problem) throw new Violation('convergence', problem);
  if (isLate()) throw new Violation('G8', `${world.writes.at(-1)?.id} is still being written`);
  const isReported = await world.run(world.now + MINUTE_MS, () => wrongStatus(world) === undefined);
  if (!isReported) throw new Violation('G7', `at rest, status is ${JSON.stringify(wrongStatus(world))}`);
  world.trace?.('run', 'the gateway matches the model, and has been silent');
  return restingSince() - healedAt;
}

function wrongStatus(world: World): UpstreamStatus | undefined {
  return world.replica?.controller.upstreams().find(({ upstream_id: id, synced, fresh, reason }) => {
    if (!reasonsAtRest(world, id).includes(reason)) return true;
    return reason === 'Discovered' ? !(synced && fresh) : reason === 'NoMatchingInstances' && !fresh;
  });
}
