/**
 * An upstream's flags. They are read from its labels once; from then on memory is right, and the labels are repaired
 * like anything else.
 */
import type { Flags } from '../planning/model.js';

const NONE: Flags = {
  frozen: false,
  ejected: new Set(),
  drained: new Set(),
  served: false,
  adopted: false,
};

export class FlagMemory {
  #flags: Flags | undefined;
  /**
   * Until the labels have been read once, a late write of the previous process may still bring an operator's orders.
   */
  #hasBeenRead = false;
  /** The name was undeclared and then declared again, so the stored `served` label is out of date. */
  #isReborn = false;

  get current(): Flags {
    return this.#flags ?? NONE;
  }

  set(change: Partial<Flags>): void {
    this.#flags = { ...this.current, ...change };
  }

  /** Call this when another document replaces the one that the flags were read from. */
  reread(): void {
    this.#hasBeenRead = false;
  }

  /** The flags are forgotten once the upstream is neither declared nor stored. */
  forget(): void {
    this.#flags = undefined;
  }

  /**
   * While it was undeclared, routes may have gone back to their own upstreams. Those must serve until ours has nodes
   * again.
   */
  redeclared(): void {
    if (this.#flags === undefined) return;
    this.set({ served: false });
    this.#isReborn = true;
  }

  /** Call this when the store holds a document that was built from the declaration. */
  rebuilt(): void {
    this.#isReborn = false;
  }

  take(read: Flags): void {
    const known = this.#flags ?? read;
    const { frozen, ejected, drained } = this.#hasBeenRead ? known : read;
    this.#hasBeenRead = true;
    const served = known.served || (read.served && !this.#isReborn);
    this.#flags = { ...known, frozen, ejected, drained, served, adopted: known.adopted || read.adopted };
  }
}
