/** The declarations that one process has been told. Reads sent in one step count together, and only if all succeed. */
import type { Collection } from '../../../admin-client/wire.js';
import type { Stored } from '../world/gateway.js';
import type { Claim } from '../world/specs.js';
import type { World } from '../world/world.js';

interface Batch {
  readonly step: number;
  readonly startedAt: number;
  readonly found: Map<string, Stored | undefined>;
  readonly lists: Collection[];
  open: number;
}

export class Declarations {
  /** The start of the newest complete scan, and the last time that a read failed. */
  scannedAt = -Infinity;
  failedAt = -Infinity;
  sawStreamRoutes = false;
  readonly #world: World;
  readonly #onChange: () => void;
  #resources = new Map<string, Stored>();
  #batch: Batch | undefined;
  #newestStep = -1;

  constructor(world: World, onChange: () => void) {
    this.#world = world;
    this.#onChange = onChange;
  }

  /** By place. */
  claims(): [string, Claim][] {
    const inFile = [...this.#world.authors.claims].filter(([place]) => place.startsWith('file:'));
    const stored = [...this.#resources].flatMap(([place, { origin }]) => (origin.claim ? [[place, origin.claim]] : []));
    return [...inFile, ...(stored as [string, Claim][])];
  }

  isNamedByRoute(upstreamId: string): boolean {
    return [...this.#resources.values()].some(({ value }) => value.upstream_id === upstreamId);
  }

  reloaded(): void {
    if (this.scannedAt > -Infinity) this.#onChange();
  }

  /** Gives what to call with the answer, or with nothing on a failure. */
  reading(collection: Collection, id?: string): (found?: Stored[]) => void {
    const { now } = this.#world;
    const { steps: step } = this.#world.clock;
    if (this.#batch?.step !== step) this.#batch = { step, startedAt: now, found: new Map(), lists: [], open: 0 };
    const batch = this.#batch;

    batch.open += 1;
    if (id === undefined) batch.lists.push(collection);
    else batch.found.set(`${collection}/${id}`, undefined);
    return (found) => {
      const failed = found === undefined;
      // Only the first failure of a batch breaks the run of scans; any other is an echo of it.
      if (failed && batch.open < Infinity) this.failedAt = this.#world.now;
      for (const stored of found ?? []) batch.found.set(`${collection}/${stored.id}`, stored);
      batch.open += failed ? Infinity : -1;
      if (batch.open === 0 && batch.step > this.#newestStep) this.#take(batch);
    };
  }

  #take({ step, startedAt, found, lists }: Batch): void {
    const before = this.#resources;
    const isFirst = this.#newestStep < 0;
    this.#newestStep = step;
    this.#resources = new Map(lists.length > 0 ? [] : before);
    let changed = isFirst;
    for (const [place, stored] of found) {
      if (stored) this.#resources.set(place, stored);
      else this.#resources.delete(place);
      changed ||= before.get(place) !== stored;
    }
    if (lists.length > 0) this.scannedAt = startedAt;
    if (lists.length > 0) this.sawStreamRoutes = lists.includes('stream_routes');
    if (!changed && before.size === this.#resources.size) return;
    this.#world.trace?.('admin', 'changed declarations have been read');
    this.#onChange();
  }
}
