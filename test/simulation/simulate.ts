/**
 * One run of the simulation. It puts the production controller, rate limiter and feed on a virtual clock, gateway and
 * AWS, and injects random faults. The seed decides the whole run, so any failure replays exactly. It picks the mode,
 * the settings, the gateway's version, a small fleet in two regions and two accounts, and a few declarations.
 *
 * A run has three parts:
 *
 * - The storm (storm.ts) turns on a random subset of world/faults.ts. Half of the runs are a working day instead, with
 *   deploys, scaling and few faults, because a fault can excuse a wrong result.
 * - In the calm (calm.ts) the faults end. Within the sum of the documented waits, the gateway must hold what
 *   oracle/model.ts works out from the world. It must then get no write for a refresh interval, and the status must
 *   give a reason that fits.
 * - In a trial (trials.ts) a new upstream meets one disturbance, and the controller has a tight deadline for it.
 *
 * A request's arrival and its reply are separate events, so a write can land after its sender has given up or died. A
 * crash can come between any two steps.
 *
 * Nothing in oracle/ imports the planner. oracle/witness.ts checks the invariants after every step, against all that
 * the process has been told. A model that restates the design finds no fault in the design, so oracle/meter.ts also
 * measures what the run would have cost the gateway's users. A bug that the controller catches fails the run too.
 *
 * When a seed fails, fix a rule of the controller, or make the world more like AWS. Never add an exception to a check
 * for the sake of one seed. Any change to the simulation or to the controller's timing gives a seed a different run, so
 * also write a short script for the bug in a `*regressions.test.ts` file.
 *
 * The simulation ends at the controller's ports. HTTP, the SDK, paging, the files of discovery mode, the election and
 * the Lua have suites of their own. It has too few upstreams to fill the write queue. Its gateways declare nothing in
 * discovery mode, and its declarations use neither fixed nodes nor sticky sessions.
 */
import { setImmediate } from 'node:timers/promises';
import { calm } from './calm.js';
import type { Cost } from './oracle/meter.js';
import { storm } from './storm.js';
import { runTrial } from './trials.js';
import type { Fault } from './world/faults.js';
import { Violation, World } from './world/world.js';

export interface Outcome {
  /** Such as `G5: a write of ec2-web drops i-03, ...`. */
  readonly failure: string | undefined;
  readonly fired: ReadonlyMap<Fault, number>;
  /** Every guarantee that was broken. There can be several if the run keeps going. */
  readonly broken: readonly string[];
  readonly sums: Readonly<Record<Cost, number>>;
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
  /** A violation does not end the run. */
  readonly keepGoing?: boolean;
}

export async function simulate(
  seed: number,
  { print, only, favoured, keepGoing = false }: Options = {},
): Promise<Outcome> {
  const world = new World(seed, print);
  world.keepsGoing = keepGoing;
  const { settings, hasWatch, isDiscovery, gateway } = world;
  world.trace?.(
    'run',
    JSON.stringify({ ...settings, aws: undefined, hasWatch, isDiscovery, gateway: gateway.version }),
  );
  let trial: string | undefined;
  let convergedMs = 0;
  const note = (error: Error): undefined => {
    if (error instanceof Violation) world.violate(error.guarantee, error.message);
    else world.violate('exception', String(error.stack));
  };
  try {
    if (only === undefined) {
      await storm(world, favoured);
      convergedMs = (await calm(world).catch(note)) ?? 0;
    } else {
      world.start();
      await world.run(1000);
    }
    if (keepGoing || world.violations.size === 0) trial = await runTrial(world, only);
  } catch (error) {
    note(error as Error);
  }
  // A rejection that the controller left unhandled surfaces here, while its seed is still known.
  await setImmediate();
  const { faults, meter, violations, clock, writes, seconds } = world;
  const [first] = violations.values();
  return {
    failure: first && `${first.guarantee}: ${first.message}`,
    fired: faults.fired,
    broken: [...violations.keys()],
    sums: meter.sums,
    trial,
    convergedMs,
    steps: clock.steps,
    writes: writes.length,
    seconds,
  };
}
