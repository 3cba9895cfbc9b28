/** Finds what only a direct write to etcd can store: an object or a list where text or a number belongs. */
import type { JsonObject } from '../../../admin-client/wire.js';

/** `true` is a plain value, and `*` stands for every item or key. */
interface Shape {
  readonly [field: string]: Shape | true;
}

const plain = (...fields: string[]): Shape => Object.fromEntries(fields.map((field) => [field, true]));

const UPSTREAM: Shape = {
  ...plain('id', 'name', 'desc', 'create_time', 'update_time', 'retries', 'service_name', 'discovery_type'),
  ...plain('type', 'scheme', 'hash_on', 'key', 'pass_host', 'upstream_host'),
  labels: plain('*'),
  nodes: { '*': plain('host', 'port', 'weight', 'priority') },
};

const RESOURCE: Shape = {
  ...UPSTREAM,
  ...plain('upstream_id', 'service_id', 'plugin_config_id', 'status'),
  upstream: UPSTREAM,
  plugins: { 'traffic-split': { rules: { '*': { weighted_upstreams: { '*': plain('upstream_id') } } } } },
};

/** Gives the first such flaw of a route, service, plugin config or upstream. */
export function flawOf(resource: JsonObject): string | undefined {
  const path = misfit(resource, RESOURCE);
  return path && `${path.join('.')} is an object or a list, where text or a number belongs`;
}

function misfit(value: unknown, shape: Shape | true): string[] | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (shape === true) return [];
  for (const field in value) {
    const inner: unknown = Reflect.get(value, field);
    if (typeof inner !== 'object') continue;
    const expected = Object.hasOwn(shape, field) ? shape[field] : shape['*'];
    const path = expected && misfit(inner, expected);
    if (path) return [field, ...path];
  }
  return undefined;
}
