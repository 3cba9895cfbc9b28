/** Looks instances up by id. A lane has one batch in flight; ids that come meanwhile share the next. */
import { type Clock, sleep } from '../lib/clock.js';
import type { Cloud, Instance } from '../model/cloud.js';
import { type QueryGroup, queryGroupKey } from './listings.js';
import type { Look } from './patch.js';
import { roomBeside } from './queries.js';

interface Batch {
  /** Open to more until the batch is sent. */
  readonly ids: Set<string>;
  sent: boolean;
  readonly done: Promise<Look | undefined>;
}

export class Lookups {
  readonly #clock: Clock;
  readonly #cloud: Cloud;
  readonly #signal: AbortSignal;
  /** The newest batch of each lane. */
  readonly #batches = new Map<string, Batch>();

  constructor(clock: Clock, cloud: Cloud, signal: AbortSignal) {
    this.#clock = clock;
    this.#cloud = cloud;
    this.#signal = signal;
  }

  /** The look that included this id, or `undefined` if it failed. */
  find(lane: QueryGroup, instanceId: string): Promise<Look | undefined> {
    const key = queryGroupKey(lane);
    const last = this.#batches.get(key);
    const batch = last?.sent === false ? last : this.#open(key, lane, last);
    batch.ids.add(instanceId);
    return batch.done;
  }

  #open(key: string, lane: QueryGroup, previous: Batch | undefined): Batch {
    const send = async (): Promise<Look | undefined> => {
      await (previous?.done ?? sleep(this.#clock, 0, this.#signal));
      batch.sent = true;
      const look = this.#signal.aborted ? undefined : await this.#look(lane, [...batch.ids]).catch(() => undefined);
      if (this.#batches.get(key) === batch) this.#batches.delete(key);
      return look;
    };
    const batch: Batch = { ids: new Set(), sent: false, done: send() };
    this.#batches.set(key, batch);
    return batch;
  }

  async #look({ region, credentials, filters }: QueryGroup, ids: readonly string[]): Promise<Look> {
    const startedAt = this.#clock.now();
    const found = new Map<string, Instance | undefined>(ids.map((id) => [id, undefined]));
    // Raw filters that name ids already narrow the call, and a filter name must not be repeated.
    const named = filters.some(({ name }) => name === 'instance-id');
    const size = named ? ids.length : roomBeside(filters);
    for (let start = 0; start < ids.length; start += size) {
      const narrowed = named ? filters : [...filters, { name: 'instance-id', values: ids.slice(start, start + size) }];
      for (const instance of await this.#cloud.describeInstances({ region, credentials }, narrowed)) {
        if (found.has(instance.id)) found.set(instance.id, instance);
      }
    }
    return { startedAt, found };
  }
}
