/**
 * What each standalone gateway last declared and named, as it is stored and as a scan sees it. It is stored so that a
 * restart forgets nothing of a gateway that is cut off, and so that `plan` can read it. Every later release must read
 * it.
 */
import { z } from 'zod';
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { sortedJson } from '../declarations/hash.js';
import { routeDeclarationSchema } from '../declarations/schema.js';
import { getOrInsert, groupBy } from '../lib/collections.js';
import { count } from '../lib/words.js';
import { type Excerpt, excerptSchema } from '../model/configuration.js';
import type { DeclarationSource, GatewayResource, StoredUpstream, UpstreamStore } from '../model/ports.js';

/**
 * The record is kept beside the upstreams, since replicas share nothing else. It has no labels, so it is never mistaken
 * for one of our upstreams.
 */
export const RECORD_ID = 'apisix-ec2.gateways';
export const SILENT = ' (silent)';

export interface Holding {
  readonly gateway: string;
  /** This identifies `resources`. Gateways with the same configuration share one list. */
  readonly digest: string;
  readonly resources: readonly Excerpt[];
  /** By the wall clock. */
  readonly silentSince: number | undefined;
}

const recordSchema = z.object({
  configurations: z.record(z.string(), z.array(excerptSchema)),
  gateways: z.array(z.object({ gateway: z.string(), digest: z.string(), silent_since: z.number().optional() })),
});

/** A damaged record counts as empty, since the gateways that can reach us will send their resources again. */
export async function readRecord(store: UpstreamStore): Promise<Holding[]> {
  const record = recordSchema.safeParse((await store.get(RECORD_ID))?.value).data;
  return (record?.gateways ?? []).map(({ silent_since: silentSince, ...rest }) => ({
    ...rest,
    silentSince,
    resources: record?.configurations[rest.digest] ?? [],
  }));
}

export function recordOf(holdings: readonly Holding[]): JsonObject {
  const kept = holdings.filter(({ resources }) => resources.length > 0);
  return {
    nodes: [],
    configurations: Object.fromEntries(kept.map(({ digest, resources }) => [digest, resources])),
    gateways: kept.map(({ gateway, digest, silentSince }) => ({ gateway, digest, silent_since: silentSince })),
  };
}

export function countUpstreams(stored: readonly StoredUpstream[]): string {
  return count(stored.filter(({ id }) => id !== RECORD_ID).length, 'upstream');
}

export function declaredName({ declaration }: Excerpt): string | undefined {
  return routeDeclarationSchema.shape.name.safeParse(isJsonObject(declaration) && declaration.name).data;
}

/**
 * A resource that gateways agree on counts once. Where they differ, each version's place names a gateway that holds it.
 * What only silent gateways hold counts like a disabled route, so it applies only if nothing else declares the
 * upstream.
 */
export function resourcesOf(holdings: readonly Holding[]): GatewayResource[] {
  const versions = new Map<string, { excerpt: Excerpt; gateway: string; isSilent: boolean }>();
  const liveFirst = holdings.toSorted(
    (a, b) => (a.silentSince === undefined ? 0 : 1) - (b.silentSince === undefined ? 0 : 1),
  );
  for (const [holding] of groupBy(liveFirst, ({ digest }) => digest).values()) {
    if (holding === undefined) continue;
    const isSilent = holding.silentSince !== undefined;
    for (const excerpt of holding.resources) {
      getOrInsert(versions, sortedJson(excerpt), () => ({ excerpt, gateway: holding.gateway, isSilent }));
    }
  }
  const byPlace = groupBy(
    versions.values(),
    ({ excerpt, isSilent }) => `${excerpt.collection}/${excerpt.id} ${isSilent}`,
  );
  return [...byPlace.values()]
    .flatMap((rivals) => rivals.map((version) => ({ ...version, isAlone: rivals.length === 1 })))
    .map(({ excerpt, gateway, isSilent, isAlone }, createdIndex) => {
      const { collection, id, names = [], disabled } = excerpt;
      const where = isSilent ? ` on ${gateway}${SILENT}` : isAlone ? '' : ` on ${gateway}`;
      // A declaration without a name keeps no upstream alive, and nobody could fix it on a gateway that has gone.
      const declaration = isSilent && declaredName(excerpt) === undefined ? undefined : excerpt.declaration;
      const value = { status: disabled || isSilent ? 0 : 1, plugins: { 'ec2-upstream': declaration } };
      return { collection, id: id + where, createdIndex, names, value };
    });
}

export function placeWithoutGateway(place: string): string {
  return place.startsWith('file:') ? place : place.replace(/ on .*/, '');
}

/** For `plan`, which runs beside the controller. */
export function withRecord(store: UpstreamStore): { store: UpstreamStore; declarations: DeclarationSource } {
  return { store, declarations: sourceOf(async () => resourcesOf(await readRecord(store))) };
}

/** A scan does not list upstreams, so every resource is given with the routes. */
export function sourceOf(resources: () => Promise<readonly GatewayResource[]>): DeclarationSource {
  return {
    list: async (collection) => ({ items: collection === 'routes' ? await resources() : [], gaps: [] }),
    get: async () => undefined,
  };
}
