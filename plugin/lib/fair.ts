/**
 * A queue for anything that upstreams share, so that none delays the others (G11). Urgent work goes before routine
 * work. Within each class the owners take turns, so an owner with a thousand items delays another owner by only one
 * item. Each owner's items keep their order.
 */
import { getOrInsert } from './collections.js';

export interface Turn {
  /** For example, an upstream's id. */
  readonly owner: string;
  /** Requests are affected until the work is done. */
  readonly urgent: boolean;
}

export class FairQueue<Item> {
  /**
   * The urgent class comes first, then the routine one. Each map is in the order of the owners' turns, and no set is
   * empty.
   */
  readonly #classes = [new Map<string, Set<Item>>(), new Map<string, Set<Item>>()] as const;
  readonly #turns = new Map<Item, Turn>();

  get size(): number {
    return this.#turns.size;
  }

  /** An item that is already waiting keeps its place, unless it has become urgent. */
  add(item: Item, turn: Turn): void {
    const before = this.#turns.get(item);
    if (before && (before.urgent || !turn.urgent)) return;
    this.delete(item);
    this.#turns.set(item, turn);
    getOrInsert(this.#classOf(turn), turn.owner, () => new Set()).add(item);
  }

  delete(item: Item): void {
    const turn = this.#turns.get(item);
    if (turn === undefined) return;
    this.#turns.delete(item);
    const owners = this.#classOf(turn);
    const items = owners.get(turn.owner);
    if (items?.delete(item) && items.size === 0) owners.delete(turn.owner);
  }

  /** Takes the next item. An owner that `may` refuses keeps its place. */
  take(may: (turn: Turn) => boolean = () => true): Item | undefined {
    for (const owners of this.#classes) {
      for (const [owner, items] of owners) {
        const [item] = items;
        if (item === undefined || !may({ owner, urgent: owners === this.#classes[0] })) continue;
        this.delete(item);
        if (owners.delete(owner)) owners.set(owner, items);
        return item;
      }
    }
    return undefined;
  }

  /** Takes a further item from an owner who has just had a turn. */
  takeMore(turn: Turn): Item | undefined {
    const [item] = this.#classOf(turn).get(turn.owner) ?? [];
    if (item !== undefined) this.delete(item);
    return item;
  }

  clear(): void {
    this.#turns.clear();
    for (const owners of this.#classes) owners.clear();
  }

  #classOf({ urgent }: Turn): Map<string, Set<Item>> {
    return this.#classes[urgent ? 0 : 1];
  }
}
