/**
 * Orders the documents of one upstream across processes, for when a gateway holds a newer one than the store. A stamp
 * is the time of a write, and is always above the one before it, so no wrong clock can make a later write look older.
 */
import type { Document } from '../planning/document.js';
import { readFlags } from '../planning/labels.js';

/** A blank document has never had a node, for example because it was created while AWS was down. Any copy is better. */
export function isBlank({ nodes, labels }: Document): boolean {
  return nodes.length === 0 && !readFlags(labels).served;
}

export class Stamps {
  /** The stamps of this process's first and last write. */
  #first = Infinity;
  #last = -Infinity;

  next(newest: Document | undefined, wall: number): number {
    this.#last = Math.max(Math.floor(wall), this.#last + 1, (newest?.writtenAt ?? 0) + 1);
    this.#first = Math.min(this.#first, this.#last);
    return this.#last;
  }

  /** A copy of this process's own write tells it nothing new. */
  prefers(copy: Document, rival: Document | undefined): boolean {
    const { writtenAt = 0 } = copy;
    if (writtenAt >= this.#first && writtenAt <= this.#last) return false;
    return !rival || (isBlank(rival) && !isBlank(copy)) || writtenAt > (rival.writtenAt ?? 0);
  }

  /**
   * Gives a stamp that makes a copy newer than all that this process has read or sent, even a write that is in flight.
   */
  above(copy: Document, newest: Document | undefined): number {
    return Math.max(copy.writtenAt ?? 0, this.#last + 1, (newest?.writtenAt ?? 0) + 1);
  }
}
