/**
 * A fleet at rest is listed again and again. An instance whose digest is that of the last listing is not read again:
 * the earlier object is given out, which leaves little garbage and keeps one copy of the fleet in memory.
 */
import type { Instance } from '../../model/cloud.js';

/** The instances by id. An entry lasts for as long as anything else refers to its instance. */
const known = new Map<string, { readonly instance: WeakRef<Instance>; readonly digest: number }>();
const collected = new FinalizationRegistry<string>((id) => {
  if (known.get(id)?.instance.deref() === undefined) known.delete(id);
});

export function reuse(id: string, account: string | undefined, digest: number, read: () => Instance): Instance {
  const entry = known.get(id);
  const earlier = entry?.digest === digest ? entry.instance.deref() : undefined;
  if (earlier && earlier.account === account) return earlier;
  const instance = read();
  known.set(id, { instance: new WeakRef(instance), digest });
  collected.register(instance, id);
  return instance;
}
