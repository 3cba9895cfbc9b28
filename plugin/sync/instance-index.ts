/** Maps each instance to the upstreams that it concerns, so that news of an instance costs other upstreams nothing. */
import { getOrInsert } from '../lib/collections.js';

type Instances = Pick<ReadonlySet<string>, 'has'> & { keys(): Iterable<string> };

export const NONE: ReadonlySet<string> = new Set();

export class InstanceIndex {
  readonly #upstreams = new Map<string, Set<string>>();

  get(instanceId: string): ReadonlySet<string> {
    return this.#upstreams.get(instanceId) ?? NONE;
  }

  /** Gives the instances that came or went. */
  replace(upstreamId: string, before: Instances, after: Instances): string[] {
    const added = [...after.keys()].filter((instanceId) => !before.has(instanceId));
    const removed = [...before.keys()].filter((instanceId) => !after.has(instanceId));
    for (const instanceId of added) getOrInsert(this.#upstreams, instanceId, () => new Set()).add(upstreamId);
    for (const instanceId of removed) {
      const upstreams = this.#upstreams.get(instanceId);
      if (upstreams?.delete(upstreamId) && upstreams.size === 0) this.#upstreams.delete(instanceId);
    }
    return [...added, ...removed];
  }
}
