/**
 * Whose turn it is, wherever upstreams share something (G11). Urgent work goes before routine work. Within each, the
 * owners take turns, so one with a thousand items delays another by one; and an owner's items keep their order.
 */
import { getOrInsert } from './collections.js';

export interface Turn {
  /** Such as an upstream's id. */
  readonly owner: string;
  /** Traffic waits for it. */
  readonly urgent: boolean;
}

export class FairQueue<Item> {
  /** Urgent, then routine. A map's order is that of the owners' turns, and no owner has an empty set. */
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

  /** The next item. An owner that `may` refuses keeps its place. */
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

  /** A further item of an owner whose turn it has just been. */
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
