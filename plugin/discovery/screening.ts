/**
 * Finds out which raw filters some instances pass, which only AWS can say. Filters of the same names are asked about
 * together, with the union of their values, and apart only if that call finds something. So an instance that is none of
 * ours costs about one call, however many selectors there are.
 */
import { getOrInsert, groupBy } from '../lib/collections.js';
import type { Filter, Instance } from '../model/cloud.js';
import type { CloudReason } from '../model/reasons.js';
import { meetsAll } from '../model/selector.js';
import { roomBeside } from './queries.js';
import type { Subscription } from './subscription.js';

/** Into how many parts a call that found something is split. */
const FAN_OUT = 4;

/** Gives the instances that AWS returned and the time when the call started, or the reason why it failed. */
export type Call = (
  ids: readonly string[],
  filters: readonly Filter[],
) => Promise<{ readonly found: ReadonlyMap<string, Instance>; readonly at: number } | CloudReason>;

/** Subscriptions with the same raw filters. */
type QueryGroup = readonly Subscription[];

/** Corrects the subscriptions, and gives the number of calls that were spent in vain. */
export async function screen(
  subscriptions: readonly Subscription[],
  instances: readonly Instance[],
  call: Call,
): Promise<number> {
  const candidates = subscriptions.filter(
    ({ filters, refused, tags }) =>
      filters.length > 0 && !refused && instances.some((each) => meetsAll(each.tags, tags)),
  );
  let wasted = 0;
  let ours = false;

  async function ask(groups: readonly QueryGroup[], asked: readonly Instance[]): Promise<void> {
    const filters = union(groups);
    const alone = groups.length === 1;
    if (!alone && roomBeside(filters) < 0) return split(groups, asked);
    const ids = asked.map(({ id }) => id);
    const reply = await call(ids, filters);
    const passed = typeof reply === 'string' ? [] : asked.filter(({ id }) => reply.found.has(id));
    if (passed.length === 0) wasted += 1;
    if (!alone) return passed.length > 0 ? split(groups, passed) : undefined;
    if (typeof reply === 'string') return;
    const { found, at } = reply;
    const lookups = asked.map((each) => ({ instance: found.get(each.id) ?? each, at, passes: found.has(each.id) }));
    for (const subscription of groups.flat()) subscription.correct(lookups);
    ours ||= passed.length > 0;
  }

  async function split(groups: readonly QueryGroup[], asked: readonly Instance[]): Promise<void> {
    const size = Math.ceil(groups.length / FAN_OUT);
    const starts = Array.from({ length: Math.ceil(groups.length / size) }, (_, index) => index * size);
    await Promise.all(starts.map((start) => ask(groups.slice(start, start + size), asked)));
  }

  // Filters whose listing already contains one of the instances are asked about alone, since only that answer can show
  // that the instance no longer matches.
  const alike = groupBy(groupBy(candidates, ({ queryGroup }) => queryGroup).values(), (group) =>
    group.some((each) => instances.some(({ id }) => each.instances.has(id)))
      ? group[0]?.queryGroup
      : String(group[0]?.filters.map(({ name }) => name)),
  );
  await Promise.all([...alike.values()].map((groups) => ask(groups, instances)));
  return ours ? 0 : wasted;
}

function union(groups: readonly QueryGroup[]): Filter[] {
  const byName = new Map<string, Set<string>>();
  for (const { name, values } of groups.flatMap(([first]) => first?.filters ?? [])) {
    for (const value of values) getOrInsert(byName, name, () => new Set()).add(value);
  }
  return [...byName].map(([name, values]) => ({ name, values: [...values] }));
}
