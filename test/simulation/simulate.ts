/** One run, wholly decided by its seed. */
import { setImmediate } from 'node:timers/promises';
import { calm } from './calm.js';
import type { Cause } from './oracle/judge.js';
import { storm } from './storm.js';
import { runTrial } from './trials.js';
import type { Fault } from './world/faults.js';
import { Violation, World } from './world/world.js';

export interface Outcome {
  /** Such as `G5: a write of ec2-web drops i-03, ...`. */
  readonly failure: string | undefined;
  readonly fired: ReadonlyMap<Fault, number>;
  readonly causes: ReadonlySet<Cause>;
  readonly trial: string | undefined;
  readonly convergedMs: number;
  readonly steps: number;
  readonly writes: number;
  readonly seconds: number;
}

interface Options {
  readonly print?: (line: string) => void;
  /** Runs this trial, with no storm before it. */
  readonly only?: string;
  /** The storm has this fault for sure, if the installation allows it. */
  readonly favoured?: Fault;
}

export async function simulate(seed: number, { print, only, favoured }: Options = {}): Promise<Outcome> {
  const world = new World(seed, print);
  const { settings, hasWatch, isDiscovery, gateway } = world;
  world.trace?.(
    'run',
    JSON.stringify({ ...settings, aws: undefined, hasWatch, isDiscovery, gateway: gateway.version }),
  );
  let failure: string | undefined;
  let trial: string | undefined;
  let convergedMs = 0;
  try {
    if (only === undefined) {
      await storm(world, favoured);
      convergedMs = await calm(world);
    } else {
      world.start();
      await world.run(1000);
    }
    trial = await runTrial(world, only);
  } catch (error) {
    failure =
      error instanceof Violation ? `${error.guarantee}: ${error.message}` : `exception: ${(error as Error).stack}`;
    world.trace?.('FAILED', failure);
  }
  // A rejection that the controller left unhandled surfaces here, while its seed is still known.
  await setImmediate();
  const { faults, causes, clock, writes, seconds } = world;
  return {
    failure,
    fired: faults.fired,
    causes,
    trial,
    convergedMs,
    steps: clock.steps,
    writes: writes.length,
    seconds,
  };
}
