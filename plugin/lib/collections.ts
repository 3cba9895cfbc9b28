/**
 * Stand-ins for `Map.groupBy` and `Map.prototype.getOrInsertComputed`, which Node 20 lacks, and a comparison that
 * ignores locale.
 */

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) getOrInsert(groups, keyOf(item), () => []).push(item);
  return groups;
}

export function getOrInsert<K, V>(map: Map<K, V>, key: K, create: () => NoInfer<V>): V {
  const existing = map.get(key);
  if (existing !== undefined) return existing;
  const created = create();
  map.set(key, created);
  return created;
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
