/** SQS: a message that is received and not deleted comes back. */
import type { Message } from '../../../plugin/model/cloud.js';
import type { Machine } from './fleet.js';
import type { World } from './world.js';

const VISIBILITY_MS = 30_000;
const LONG_POLL_MS = 20_000;

export interface Exit {
  readonly machine: Machine;
  /** It is going for good, and no hook of ours holds it. */
  readonly isFinal: boolean;
}

export interface Letter extends Message {
  /** The instance that it says AWS is taking away. */
  readonly exit: Exit | undefined;
}

export class Queue {
  readonly #world: World;
  readonly #visible: Letter[] = [];
  readonly #deleted = new Set<string>();
  readonly #exits: string[] = [];
  #polls: ((letters: Letter[]) => void)[] = [];
  #sent = 0;

  constructor(world: World) {
    this.#world = world;
  }

  send(body: string, exit?: Exit): void {
    const { faults, random } = this.#world;
    const deliver = (delayMs: number): void => {
      const letter = { body, exit, receipt: String(this.#sent++) };
      if (exit) this.#exits.push(letter.receipt);
      this.#world.later(delayMs, () => this.#show(letter));
    };
    if (faults.strikes('event-lost')) return;
    deliver(faults.strikes('event-reordered') ? random.int(1000, 15_000) : random.int(10, 100));
    if (faults.strikes('event-duplicate')) deliver(random.int(10, 15_000));
  }

  /** The poll of a process that has died still takes messages, as a real one can. */
  poll(answer: (letters: Letter[]) => void): void {
    this.#polls.push(answer);
    this.#world.clock.after(LONG_POLL_MS, () => {
      if (!this.#polls.includes(answer)) return;
      this.#polls = this.#polls.filter((other) => other !== answer);
      answer([]);
    });
    this.#serve();
  }

  /** For deadlines that a message lost to a dead process would miss. The newest poll is the living one's. */
  endOlderPolls(): void {
    this.#polls = this.#polls.slice(-1);
  }

  /** Whether a message about an exit has not been deleted, so that it may yet be delivered. */
  get hasExit(): boolean {
    return this.#exits.some((receipt) => !this.#deleted.has(receipt));
  }

  delete(receipts: readonly string[]): void {
    for (const receipt of receipts) this.#deleted.add(receipt);
  }

  #show(letter: Letter): void {
    if (this.#deleted.has(letter.receipt)) return;
    this.#visible.push(letter);
    this.#serve();
  }

  #serve(): void {
    if (this.#visible.length === 0 || this.#polls.length === 0) return;
    const letters = this.#visible.splice(0, 10);
    for (const letter of letters) this.#world.clock.after(VISIBILITY_MS, () => this.#show(letter));
    this.#polls.pop()?.(letters);
  }
}
