/** What `plan` warns of: changes that are valid, and often not meant. */
import { type Entry, isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import type { Claim } from '../declarations/catalog.js';
import { fieldsOf } from '../planning/compare.js';
import type { Document } from '../planning/document.js';
import { addressOf } from '../planning/model.js';
import type { Upstream } from '../sync/upstream.js';

const NOT_CARRIED_OVER = ['scheme', 'pass_host', 'checks'];

export function removalWarnings(stored: Document | undefined, desired: Document | undefined): string[] {
  const ids = new Set(desired?.nodes.map(({ instanceId }) => instanceId));
  const addresses = new Set(desired?.nodes.map(addressOf));
  const { nodes = [] } = stored ?? {};
  const leaving = nodes.filter(
    (node) => !(node.instanceId ? ids.has(node.instanceId) : addresses.has(addressOf(node))),
  );
  if (leaving.length * 2 <= nodes.length) return [];
  const outcome = addresses.size === 0 ? ', and requests would get 503' : '';
  return [`${leaving.length} of ${nodes.length} nodes would leave${outcome}`];
}

export function checkWarnings({ choice }: Upstream): string[] {
  const { checks } = choice.declaration?.upstream ?? {};
  const active = isJsonObject(checks) ? checks.active : undefined;
  const missing = isJsonObject(active) ? ['healthy', 'unhealthy'].filter((state) => active[state] === undefined) : [];
  return missing.map((state) => `upstream.checks.active has no ${state} block, so APISIX never probes ${state} nodes`);
}

/** `live` are the claims that stand now, some of which the preview has taken as replaced. */
export function rivalWarnings({ claims, choice }: Upstream, live: readonly Claim[]): string[] {
  const differing = live.filter(({ declaration }) => declaration && declaration.hash !== choice.declaration?.hash);
  const assumed = differing.filter(({ place }) => !claims.some((claim) => claim.place === place));
  if (assumed.length < 2) return [];
  const places = assumed.slice(0, 5).map(({ place }) => place);
  return [`this takes effect only when all ${assumed.length} places that declare it are changed: ${places.join(', ')}`];
}

/** `places` are routes and services by place, and `upstreams` are all upstreams by id. */
export function migrationWarnings(
  { id, choice, flags, mirror, isOurs }: Upstream,
  places: ReadonlyMap<string, Entry>,
  upstreams: ReadonlyMap<string, Entry>,
): string[] {
  const { declaration } = choice;
  if (declaration === undefined) return [];
  const upstreamOf = (place: string): JsonObject | undefined => {
    const { upstream, upstream_id: upstreamId, service_id: serviceId } = places.get(place)?.value ?? {};
    if (upstreamId !== undefined) return upstreamId === id ? undefined : upstreams.get(String(upstreamId))?.value;
    if (isJsonObject(upstream)) return upstream;
    return serviceId !== undefined && place.startsWith('routes/') ? upstreamOf(`services/${serviceId}`) : undefined;
  };
  // A route that already has the plugin moved over when this upstream first had nodes.
  const moving = choice.places.filter((place) => !flags.served || !hasPlugin(places.get(place)));
  const replaced = moving.map((place) => ({ what: `the upstream of ${place}`, old: upstreamOf(place) }));
  if (declaration.adopt && !isOurs) replaced.push({ what: `the upstream ${id}`, old: mirror.stored?.body });
  return replaced.flatMap(({ what, old }) => {
    const paths = [...fieldsOf(old ?? {}).keys()];
    return NOT_CARRIED_OVER.filter(
      (field) => declaration.upstream[field] === undefined && paths.some((path) => path.split('.')[0] === field),
    ).map((field) => `${what} sets ${field}, which would be lost; declare it as upstream.${field}`);
  });
}

function hasPlugin(entry: Entry | undefined): boolean {
  return isJsonObject(entry?.value.plugins) && 'ec2-upstream' in entry.value.plugins;
}
