/** An operator's commands, and the record of them that the judge reads. */
import { type Command, CommandError, type EvacuationOrder } from '../../../plugin/model/operations.js';
import type { World } from './world.js';

export class Operator {
  readonly orders: { readonly name: string; readonly command: Command; readonly at: number }[] = [];
  /** The zones that an operator has ever asked to have emptied. */
  readonly evacuated = new Set<string>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  command(name: string, command: Command): void {
    const { replica, trace, clock } = this.#world;
    if (replica === undefined || replica.stopping) return;
    trace?.('operator', `${name}: ${JSON.stringify(command)}`);
    this.orders.push({ name, command, at: clock.now() });
    const { steps } = clock;
    const undo = replica.witness.ordered(`ec2-${name}`, command);
    replica.controller.command(name, command).then(
      () => replica.witness.confirmed(`ec2-${name}`, command),
      (error: unknown) => {
        if (!(error instanceof CommandError)) throw error;
        trace?.('operator', `${name}: ${error.kind}`);
        // A `restore` that is refused later has lifted the ejection, though the instance is not back.
        if (clock.steps === steps && error.kind !== 'unconfirmed') undo();
      },
    );
  }

  evacuate(order: EvacuationOrder): void {
    const { replica, trace } = this.#world;
    if (replica === undefined || replica.stopping) return;
    trace?.('operator', `evacuate ${JSON.stringify(order)}`);
    this.evacuated.add(order.zone);
    replica.controller.evacuate(order).catch(ignoreRefusal);
  }
}

export function ignoreRefusal(error: unknown): void {
  if (!(error instanceof CommandError)) throw error;
}
