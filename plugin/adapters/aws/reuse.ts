/**
 * A fleet at rest is listed again and again. Giving out the object of the last listing where nothing differs lets the
 * new copy die young, which costs the garbage collector nothing, and keeps one copy of the fleet in memory.
 */
import type { Addresses, Instance } from '../../model/cloud.js';

/** By id, for as long as anything else holds them. */
const known = new Map<string, WeakRef<Instance>>();
const collected = new FinalizationRegistry<string>((id) => {
  if (known.get(id)?.deref() === undefined) known.delete(id);
});

/** This instance, or an earlier one that equals it. */
export function reuse(instance: Instance): Instance {
  const earlier = known.get(instance.id)?.deref();
  if (earlier && sameInstance(earlier, instance)) return earlier;
  known.set(instance.id, new WeakRef(instance));
  collected.register(instance, instance.id);
  return instance;
}

function sameInstance(a: Instance, b: Instance): boolean {
  // A field that is added to `Instance` does not compile until it is compared here.
  const same: Record<keyof Instance, boolean> = {
    id: a.id === b.id,
    state: a.state === b.state,
    account: a.account === b.account,
    zone: a.zone === b.zone,
    zoneId: a.zoneId === b.zoneId,
    launchedAt: a.launchedAt === b.launchedAt,
    tags: sameTags(a.tags, b.tags),
    interfaces:
      a.interfaces.length === b.interfaces.length &&
      a.interfaces.every((addresses, device) => sameAddresses(addresses, b.interfaces[device])),
  };
  return Object.values(same).every(Boolean);
}

function sameTags(a: Instance['tags'], b: Instance['tags']): boolean {
  for (const key of a.keys()) if (a.get(key) !== b.get(key)) return false;
  return a.size === b.size;
}

function sameAddresses(a: Addresses | undefined, b: Addresses | undefined): boolean {
  return a?.private === b?.private && a?.public === b?.public && a?.ipv6 === b?.ipv6;
}
