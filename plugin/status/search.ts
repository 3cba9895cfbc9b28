/** Finds instances among those that the controller sees now, and those that only the history remembers. */
import { parseAddress } from '../lib/address.js';
import { getOrInsert, groupBy } from '../lib/collections.js';
import {
  type Found,
  type FoundInstance,
  type HistoryEvent,
  type InstanceFacts,
  PLACE_KINDS,
  type Roster,
  type Sighting,
  type Story,
} from '../model/history.js';
import { CommandError } from '../model/operations.js';
import type { Call } from './route.js';

const MAX_STORY_EVENTS = 1000;

type Sources = Pick<Call, 'operations' | 'history'>;

export function search({ operations, history }: Sources, query: string, limit: number): Found {
  // A line of an error log has a scheme and a path around the address.
  const address = parseAddress(query);
  const text = address ? address.host + (address.port ? `:${address.port}` : '') : query.toLowerCase();
  const has = (value: string | undefined): boolean => value?.toLowerCase().includes(text) ?? false;
  const { compare } = new Intl.Collator('en', { numeric: true });
  const rosters = operations.rosters();

  /** By id. An exact match ranks first, and among equals an instance that has gone ranks last. */
  const ranks = new Map<string, number>();
  const consider = ({ instance_id: id, address: at, zone, zoneId, gone }: Sighting): void => {
    if (!(has(id) || has(at) || has(zone) || has(zoneId))) return;
    const isExact = id === text || at === text || at?.startsWith(`${text}:`);
    ranks.set(id, Math.min(ranks.get(id) ?? Infinity, (isExact ? 0 : 2) + Number(gone)));
  };
  const zones = new Map<string, { ids: Set<string>; names: Set<string> }>();
  for (const { name, sightings } of rosters) {
    for (const sighting of sightings) {
      consider(sighting);
      const { instance_id: id, zone, zoneId, gone } = sighting;
      if (zone === undefined || gone || !(has(zone) || has(zoneId))) continue;
      const { ids, names } = getOrInsert(zones, zone, () => ({ ids: new Set<string>(), names: new Set<string>() }));
      ids.add(id);
      names.add(name);
    }
  }
  const remembered = history.states({ kinds: PLACE_KINDS, text });
  for (const { instance_id: id, address, zone } of remembered) {
    if (id) consider({ instance_id: id, address, zone, gone: true });
  }
  const best = [...ranks].sort(([a, rankA], [b, rankB]) => rankA - rankB || compare(a, b)).slice(0, limit);

  const present = new Map(rosters.map(({ name, upstreamId }) => [name, upstreamId]));
  const names = [...new Set([...present.keys(), ...history.names()])]
    .filter((name) => has(name) || present.get(name) === text)
    .sort((a, b) => Number(b.toLowerCase() === text) - Number(a.toLowerCase() === text) || compare(a, b));
  return {
    upstreams: names.slice(0, limit).map((name) => ({ name, gone: !present.has(name) })),
    zones: [...zones]
      .sort(([a], [b]) => compare(a, b))
      .slice(0, limit)
      .map(([zone, { ids, names }]) => ({ zone, instances: ids.size, upstreams: [...names].sort(compare) })),
    instances: describe(new Set(best.map(([id]) => id)), rosters, remembered),
    total: { upstreams: names.length, zones: zones.size, instances: ranks.size },
  };
}

export function storyOf({ operations, history }: Sources, id: string): Story {
  const ids = new Set([id]);
  const events = history.read({ instanceIds: ids, limit: MAX_STORY_EVENTS });
  const [instance] = describe(
    ids,
    operations.rosters(),
    events.filter(({ kind }) => PLACE_KINDS.includes(kind)),
  );
  if (instance === undefined || instance.upstreams.length + events.length === 0) {
    throw new CommandError('not-found', `no upstream selects ${id}, and the history has nothing about it`);
  }
  // An instance that was stopped and started has several launch times.
  const times = new Set([...events, instance].flatMap(({ launched_at }) => launched_at ?? []));
  for (const at of times) {
    const launch = { at, kind: 'launch', name: null, instance_id: id, message: 'EC2 launched it' } as const;
    events.splice(events.findLastIndex((event) => event.at < at) + 1, 0, launch);
  }
  return { ...instance, events };
}

/** What is seen now replaces what was recorded. AWS gives no address for a terminated instance, but its events do. */
function describe(
  ids: ReadonlySet<string>,
  rosters: readonly Roster[],
  recorded: readonly HistoryEvent[],
): FoundInstance[] {
  const past = groupBy(recorded, ({ instance_id: id }) => id);
  const present = rosters.flatMap((roster) =>
    [...roster.describe(ids)].map(([id, it]) => ({ ...it, id, name: roster.name })),
  );
  return [...ids].map((id) => {
    const events = past.get(id)?.sort((a, b) => (a.id ?? 0) - (b.id ?? 0)) ?? [];
    const known = [
      ...events.map((event) => ({ ...event, state: 'gone' })),
      ...present.filter((each) => each.id === id),
    ];
    const latest = (field: keyof InstanceFacts) => known.findLast((each) => each[field])?.[field];
    const byName = new Map(known.map(({ name, state, message }) => [name, { name: name ?? '', state, message }]));
    const upstreams = [...byName.values()];
    const gone = upstreams.every(({ state }) => state === 'gone');
    return {
      instance_id: id,
      address: latest('address'),
      zone: latest('zone'),
      version: latest('version'),
      launched_at: latest('launched_at'),
      upstreams,
      gone,
      last_seen_at: gone ? events.at(-1)?.at : undefined,
    };
  });
}
