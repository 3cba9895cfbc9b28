/** One run, wholly decided by its seed. */
import { setImmediate } from 'node:timers/promises';
import { calm } from './calm.js';
import { storm } from './storm.js';
import { runTrial } from './trials.js';
import type { Fault } from './world/faults.js';
import { Violation, World } from './world/world.js';

export interface Outcome {
  /** Such as `G5: a write of ec2-web drops i-03, ...`. */
  readonly failure: string | undefined;
  readonly fired: ReadonlyMap<Fault, number>;
  readonly trial: string | undefined;
  readonly convergedMs: number;
  readonly steps: number;
  readonly writes: number;
  readonly seconds: number;
}

export async function simulate(seed: number, print?: (line: string) => void): Promise<Outcome> {
  const world = new World(seed, print);
  const { settings, hasWatch, gateway } = world;
  world.trace?.('run', JSON.stringify({ ...settings, aws: undefined, hasWatch, gateway: gateway.version }));
  let failure: string | undefined;
  let trial: string | undefined;
  let convergedMs = 0;
  try {
    await storm(world);
    convergedMs = await calm(world);
    trial = await runTrial(world);
  } catch (error) {
    failure =
      error instanceof Violation ? `${error.guarantee}: ${error.message}` : `exception: ${(error as Error).stack}`;
    world.trace?.('FAILED', failure);
  }
  // A rejection that the controller left unhandled surfaces here, while its seed is still known.
  await setImmediate();
  const { faults, clock, writes, seconds } = world;
  return { failure, fired: faults.fired, trial, convergedMs, steps: clock.steps, writes: writes.length, seconds };
}
