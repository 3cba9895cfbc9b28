/**
 * Compares the digests in the gateways' reports with what we have read from the Admin API. That gives the effect of the
 * etcd watch with no access to etcd. Like the watch, it only decides when to read: documents come from the Admin API.
 *
 * A gateway vouches for a collection only while its digest equals ours. So one that is cut off from etcd stops vouching
 * once a scan has found a change, and one of another cluster never starts. A digest that differs is news only until we
 * have listed the collection, so neither of them causes a read by repeating itself.
 */

import { type Collection, isResourceId, type JsonObject } from '../../admin-client/wire.js';
import type { Clock } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { BACKSTOP_MS, ECHO_MS, VOUCH_MS } from '../model/delays.js';
import { digestOf, markOf } from '../model/digest.js';
import type { DeclarationSource, Listed, UpstreamStore } from '../model/ports.js';
import { digestsSchema, type Report } from '../model/report.js';

interface Ports {
  readonly clock: Clock;
  /** A gateway's routes, services, plugin configs or stream routes have changed. `id` names the last one written. */
  onDeclarations(collection: Collection, id: string | undefined): void;
  /** A gateway holds upstreams that differ from what we have read, and our own writes do not explain it. */
  onUpstreams(): void;
}

interface Item {
  readonly id: string;
  readonly value: JsonObject;
  readonly revision?: number;
}

/** A gateway's digest of a collection, with when it first said so and when it last did. */
interface Told {
  readonly digest: string;
  readonly since: number;
  readonly at: number;
}

/** What we have read of one collection, and what the gateways say of it. */
class Comparison {
  /** By gateway and worker. */
  readonly told = new Map<string, Told>();
  #marks = new Map<string, number>();
  #digest: string | undefined;
  /** The start of the last list that succeeded. */
  #listedAt = -Infinity;

  get digest(): string {
    this.#digest ??= digestOf(this.#marks.values());
    return this.#digest;
  }

  isNews({ digest, since }: Told): boolean {
    return since >= this.#listedAt && digest !== this.digest;
  }

  listed(items: readonly Item[], startedAt: number): void {
    this.#marks = new Map(items.map(({ id, revision = 0, value }) => [id, markOf(revision, value)]));
    this.#digest = undefined;
    this.#listedAt = startedAt;
    for (const [sender, { at }] of this.told) if (at < startedAt - 2 * BACKSTOP_MS) this.told.delete(sender);
  }

  /** Tells whether it differs from what we had read before. */
  read(id: string, item: Item | undefined): boolean {
    const mark = item && markOf(item.revision ?? 0, item.value);
    if (mark === this.#marks.get(id)) return false;
    if (mark === undefined) this.#marks.delete(id);
    else this.#marks.set(id, mark);
    this.#digest = undefined;
    return true;
  }
}

export class GatewayHints {
  readonly #ports: Ports;
  readonly #comparisons = new Map<Collection, Comparison>();
  /** When we last wrote an upstream, or read one that had changed. */
  #busyAt = -Infinity;

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** Gives the same ports, and notes what is read and written through them. */
  follow(
    declarations: DeclarationSource,
    store: UpstreamStore,
  ): { declarations: DeclarationSource; store: UpstreamStore } {
    const busy = (): void => {
      this.#busyAt = this.#ports.clock.now();
    };
    const writing = (write: Promise<void>): Promise<void> => {
      busy();
      return write.finally(busy);
    };
    return {
      declarations: {
        list: (collection) => this.#list(collection, declarations.list(collection)),
        get: async (collection, id) => {
          const item = await declarations.get(collection, id);
          this.#of(collection).read(id, item);
          return item;
        },
      },
      store: {
        list: () => this.#list('upstreams', store.list()),
        get: async (id) => {
          const item = await store.get(id);
          if (this.#of('upstreams').read(id, item)) busy();
          return item;
        },
        put: (id, document) => writing(store.put(id, document)),
        delete: (id) => writing(store.delete(id)),
      },
    };
  }

  hear({ gateway, worker, digests, newest }: Report): void {
    if (digests === undefined) return;
    const [sender, now] = [`${gateway} ${worker}`, this.#ports.clock.now()];
    for (const collection of digestsSchema.keyof().options) {
      const [digest, comparison] = [digests[collection], this.#of(collection)];
      if (digest === undefined) continue;
      const before = comparison.told.get(sender);
      const told = { digest, since: before?.digest === digest ? before.since : now, at: now };
      comparison.told.set(sender, told);
      if (collection !== 'upstreams') {
        const named = newest?.[collection] ?? '';
        const id = before && comparison.isNews(told) && isResourceId(named) ? named : undefined;
        if (before?.digest !== digest) this.#ports.onDeclarations(collection, id);
      } else if (comparison.isNews(told) && now >= this.#busyAt + ECHO_MS) {
        // A gateway with other routes than ours may be of another cluster, whose every write would cost us an audit.
        if (digests.routes === this.#of('routes').digest) this.#ports.onUpstreams();
      }
    }
  }

  /** Until when gateways vouch that we know this collection. It is `-Infinity` if none does, or if any has news. */
  vouchedUntil(collection: Collection): number {
    const comparison = this.#of(collection);
    let until = -Infinity;
    for (const told of comparison.told.values()) {
      if (comparison.isNews(told)) return -Infinity;
      if (told.digest === comparison.digest) until = Math.max(until, told.at + VOUCH_MS);
    }
    return until;
  }

  #of(collection: Collection): Comparison {
    return getOrInsert(this.#comparisons, collection, () => new Comparison());
  }

  async #list<Each extends Item>(collection: Collection, listing: Promise<Listed<Each>>): Promise<Listed<Each>> {
    const startedAt = this.#ports.clock.now();
    const listed = await listing;
    this.#of(collection).listed(listed.items, startedAt);
    return listed;
  }
}
