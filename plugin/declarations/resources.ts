/** What we keep of a route, service, plugin config or stream route. */
import { type Collection, isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import type { GatewayResource } from '../model/ports.js';
import { sortedJson } from './hash.js';

export const DECLARING_COLLECTIONS = ['routes', 'services', 'plugin_configs'] as const;

export interface Resource {
  /** Such as `routes/orders`. */
  readonly place: string;
  readonly createdIndex: number;
  /** The plugin's configuration as JSON, which is cheap to compare; `undefined` if it declares nothing. */
  readonly declared: string | undefined;
  /** It is a route with `status: 0`. */
  readonly disabled: boolean;
  /**
   * Stream routes and routes with a script run no plugins. For those, this lists the places whose declarations would
   * otherwise apply.
   */
  readonly bypasses: readonly string[];
  /** The upstreams that the resource uses, each as an id or as a `serviceReference`. */
  readonly references: readonly string[];
}

export function resourceOf(
  collection: Collection,
  { id, value, createdIndex, names = [] }: Omit<GatewayResource, 'collection'>,
): Resource {
  const plugins = isJsonObject(value.plugins) ? value.plugins : {};
  const splits = objectsIn(plugins['traffic-split'], 'rules').flatMap((rule) => objectsIn(rule, 'weighted_upstreams'));
  const users = [value, ...splits];
  return {
    place: `${collection}/${id}`,
    createdIndex,
    declared: collection === 'stream_routes' ? undefined : declaredBy(plugins['ec2-upstream']),
    disabled: isDisabled(value),
    bypasses: runsPlugins(collection, value)
      ? []
      : [`${collection}/${id}`, ...(hasUpstream(value) ? [] : parentsOf(value))],
    references: [
      ...users.flatMap(({ upstream_id: id }) => (isId(id) ? String(id) : [])),
      ...[...names, ...users.flatMap(({ upstream }) => serviceNameOf(upstream) ?? [])].map(serviceReference),
    ],
  };
}

/** If an upstream takes its nodes from our feed, gives the name that it asks for. */
export function serviceNameOf(upstream: unknown): string | undefined {
  if (!isJsonObject(upstream) || upstream.discovery_type !== 'ec2') return undefined;
  return typeof upstream.service_name === 'string' ? upstream.service_name : undefined;
}

/** No id contains a colon, so this reference cannot be mistaken for one. */
export function serviceReference(name: string): string {
  return `service_name:${name}`;
}

/** Whether both versions of a resource declare the same, and so cause the same problems. */
export function sameResource(a: Resource | undefined, b: Resource | undefined): boolean {
  const essence = (resource: Resource | undefined): string =>
    resource?.declared === undefined ? '' : `${resource.disabled} ${resource.declared}`;
  return essence(a) === essence(b) && (a?.bypasses ?? []).join() === (b?.bypasses ?? []).join();
}

export function isDisabled(value: JsonObject): boolean {
  return value.status === 0;
}

export function hasUpstream({ upstream, upstream_id: id }: JsonObject): boolean {
  return isJsonObject(upstream) || isId(id);
}

export function runsPlugins(collection: string, { script, script_id: scriptId }: JsonObject): boolean {
  return collection !== 'stream_routes' && script === undefined && scriptId === undefined;
}

/** Gives the plugin config and the service that a route inherits plugins from, with the one that wins first. */
export function parentsOf({ plugin_config_id: config, service_id: service }: JsonObject): string[] {
  const parents = Object.entries({ plugin_configs: config, services: service });
  return parents.flatMap(([collection, id]) => (isId(id) ? `${collection}/${id}` : []));
}

export function isId(value: unknown): value is string | number {
  return typeof value === 'string' || typeof value === 'number';
}

export function bypassProblem(place: string, upstreamId: string): string {
  return `${place} runs no ec2-upstream plugin, as a stream route or a route with a script; give it upstream_id: ${upstreamId}`;
}

/**
 * Gives a warning for each route that will not run the declaration: the resource itself, or a route that ADC lists
 * under it.
 */
export function bypassesIn(resource: JsonObject, upstreamId: string): string[] {
  const nested = (collection: string): [string, unknown][] =>
    [resource[collection] ?? []].flat().map((route) => [collection, route]);
  return [['routes', resource] as const, ...nested('routes'), ...nested('stream_routes')].flatMap(
    ([collection, route]) => {
      if (!isJsonObject(route) || runsPlugins(collection, route) || route.upstream_id === upstreamId) return [];
      if (route !== resource && hasUpstream(route)) return [];
      const name = [route.id, route.name].find(isId);
      return bypassProblem(name === undefined ? 'the route' : `${collection}/${name}`, upstreamId);
    },
  );
}

function declaredBy(configuration: unknown): string | undefined {
  if (!isJsonObject(configuration)) return sortedJson(configuration);
  const { _meta: meta, ...declaration } = configuration;
  return isJsonObject(meta) && meta.disable === true ? undefined : sortedJson(declaration);
}

function objectsIn(parent: unknown, field: string): JsonObject[] {
  const list = isJsonObject(parent) ? parent[field] : undefined;
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}
