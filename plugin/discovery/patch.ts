/** Merges look-ups of a few instances into a listing. The newer word wins, with allowance for AWS's lag. */

import type { Instance } from '../model/cloud.js';
import type { Listing } from '../model/evidence.js';
import { meetsAll, type Selector } from '../model/selector.js';

/** A listing that starts this soon after a look-up may not show a new instance yet. */
const LAG_MS = 10_000;

export interface Look {
  readonly startedAt: number;
  /** Each id that was asked for, with `undefined` where AWS returned nothing. */
  readonly found: ReadonlyMap<string, Instance | undefined>;
}

/** Gives the same object when nothing changes. `looks` are oldest first. */
export function patch(listing: Listing, selector: Pick<Selector, 'tags' | 'filters'>, looks: readonly Look[]): Listing {
  if (looks.length === 0) return listing;
  const listed = new Map(listing.instances.map((instance) => [instance.id, instance]));
  const patched = new Map(listed);
  let changed = false;
  for (const { startedAt, found } of looks) {
    const newer = startedAt >= listing.startedAt;
    for (const [id, instance] of found) {
      const lagging = !listed.has(id) && startedAt >= listing.startedAt - LAG_MS;
      if (instance && isFinal(instance) && patched.has(id)) {
        patched.set(id, instance);
      } else if (!newer && !lagging) {
        continue;
      } else if (instance && meetsAll(instance.tags, selector.tags)) {
        patched.set(id, instance);
      } else if (!saysUnselected(instance, selector) || !patched.delete(id)) {
        continue;
      }
      changed = true;
    }
  }
  return changed ? { ...listing, instances: [...patched.values()] } : listing;
}

/** The looks, and in its place among them what an earlier listing showed as halted, which no older look may undo. */
export function withHalted(looks: readonly Look[], earlier: Listing | undefined): readonly Look[] {
  if (looks.length === 0 || earlier === undefined) return looks;
  const halted = earlier.instances.filter(({ state }) => state !== 'running' && state !== 'pending');
  const found = new Map(halted.map((instance) => [instance.id, instance]));
  return [{ startedAt: earlier.startedAt, found }, ...looks].sort((a, b) => a.startedAt - b.startedAt);
}

/** No instance comes back from these states, whatever a later listing says. */
function isFinal({ state }: Instance): boolean {
  return state === 'shutting-down' || state === 'terminated';
}

/** A reply without the instance, or without any tag, may only be lag; but absence is how raw filters say no. */
function saysUnselected(instance: Instance | undefined, { filters }: Pick<Selector, 'filters'>): boolean {
  return instance === undefined ? filters.length > 0 : instance.tags.size > 0 || instance.state !== 'running';
}
