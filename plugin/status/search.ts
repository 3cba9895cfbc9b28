/** Finds instances among those that the controller sees now, and those that only the history remembers. */
import { isAt, parseAddress } from '../lib/address.js';
import { getOrInsert } from '../lib/collections.js';
import { type Found, type FoundInstance, PLACE_KINDS, type Sighting, type Story } from '../model/history.js';
import { CommandError } from '../model/operations.js';
import type { Call } from './route.js';

const MAX_STORY_EVENTS = 1000;
const { compare: naturally } = new Intl.Collator('en', { numeric: true });

type Sources = Pick<Call, 'operations' | 'history'>;
type Findable = Pick<Sighting, 'instance_id' | 'address' | 'zone'> & { readonly zoneId?: string | undefined };

export function search(sources: Sources, query: string, limit: number): Found {
  const { operations, history } = sources;
  // A line of an error log has a scheme and a path around the address.
  const address = parseAddress(query);
  const text = address ? address.host + (address.port ? `:${address.port}` : '') : query.toLowerCase();
  const has = (value: string | undefined): boolean => value?.toLowerCase().includes(text) ?? false;
  const isInZone = ({ zone, zoneId }: Findable): boolean => has(zone) || has(zoneId);
  const sightings = operations.instances();
  const matches = (each: Findable): boolean => has(each.instance_id) || has(each.address) || isInZone(each);
  const rankOf = ({ instance_id: id, address: at = '', gone }: FoundInstance): number =>
    (id === text || (address && isAt(at, address)) ? 0 : 2) + Number(gone);
  const instances = instancesOf(sources, sightings, text, matches)
    .map((instance) => ({ instance, rank: rankOf(instance) }))
    .sort((a, b) => a.rank - b.rank || naturally(a.instance.instance_id, b.instance.instance_id));

  const zones = new Map<string, { ids: Set<string>; names: Set<string> }>();
  for (const sighting of sightings) {
    if (sighting.zone === undefined || sighting.state === 'gone' || !isInZone(sighting)) continue;
    const { ids, names } = getOrInsert(zones, sighting.zone, () => ({
      ids: new Set<string>(),
      names: new Set<string>(),
    }));
    ids.add(sighting.instance_id);
    names.add(sighting.name);
  }

  const present = new Map(operations.overviews().map(({ name, upstream_id: id }) => [name, id]));
  const names = [...new Set([...present.keys(), ...history.names()])]
    .filter((name) => has(name) || present.get(name) === text)
    .sort((a, b) => Number(b.toLowerCase() === text) - Number(a.toLowerCase() === text) || naturally(a, b));
  return {
    upstreams: names.slice(0, limit).map((name) => ({ name, gone: !present.has(name) })),
    zones: [...zones]
      .sort(([a], [b]) => naturally(a, b))
      .slice(0, limit)
      .map(([zone, { ids, names }]) => ({ zone, instances: ids.size, upstreams: [...names].sort(naturally) })),
    instances: instances.slice(0, limit).map(({ instance }) => instance),
    total: { upstreams: names.length, zones: zones.size, instances: instances.length },
  };
}

export function storyOf(sources: Sources, id: string): Story {
  const [found] = instancesOf(sources, sources.operations.instances(), id, ({ instance_id }) => instance_id === id);
  const events = sources.history.read({ instanceIds: new Set([id]), limit: MAX_STORY_EVENTS });
  if (found === undefined && events.length === 0) {
    throw new CommandError('not-found', `no upstream selects ${id}, and the history has nothing about it`);
  }
  // AWS no longer gives the address of a terminated instance, but its earlier events do.
  const recorded = events.findLast(({ address }) => address);
  const dated = events.findLast(({ launched_at }) => launched_at);
  const instance = {
    ...(found ?? { instance_id: id, upstreams: [], gone: true }),
    address: found?.address ?? recorded?.address,
    zone: found?.zone ?? recorded?.zone,
    version: found?.version ?? dated?.version,
    launched_at: found?.launched_at ?? dated?.launched_at,
  };
  // An instance that was stopped and started has several launch times.
  const times = new Set([...events, instance].flatMap(({ launched_at }) => launched_at ?? []));
  const story = [...events];
  for (const at of times) {
    const launch = { at, kind: 'launch', name: null, instance_id: id, message: 'EC2 launched it' } as const;
    story.splice(story.findLastIndex((event) => event.at < at) + 1, 0, launch);
  }
  return { ...instance, events: story };
}

/** `text` is part of the JSON of every recorded event that `matches`, so that the others need not be parsed. */
function instancesOf(
  { history }: Sources,
  sightings: readonly Sighting[],
  text: string,
  matches: (instance: Findable) => boolean,
): FoundInstance[] {
  const remembered = history
    .states({ kinds: PLACE_KINDS, text })
    .map((event) => ({ ...event, instance_id: event.instance_id ?? '', name: event.name ?? '', state: 'gone' }))
    .filter(matches)
    .sort((a, b) => (a.id ?? 0) - (b.id ?? 0));
  const ids = new Set([...remembered, ...sightings.filter(matches)].map(({ instance_id: id }) => id));
  const found = new Map<string, FoundInstance>();
  // What is seen now comes last, and so replaces what is remembered.
  for (const each of [...remembered, ...sightings.filter(({ instance_id: id }) => ids.has(id))]) {
    const { instance_id: id, name, state, message } = each;
    const known = found.get(id);
    const upstreams = [...(known?.upstreams.filter((other) => other.name !== name) ?? []), { name, state, message }];
    const gone = upstreams.every((upstream) => upstream.state === 'gone');
    found.set(id, {
      instance_id: id,
      address: each.address ?? known?.address,
      zone: each.zone ?? known?.zone,
      version: each.version ?? known?.version,
      launched_at: each.launched_at ?? known?.launched_at,
      upstreams,
      gone,
      last_seen_at: gone ? ('at' in each ? each.at : known?.last_seen_at) : undefined,
    });
  }
  return [...found.values()];
}
