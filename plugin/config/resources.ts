/**
 * Finds the declarations in a file that is written for the gateway: a route, service or plugin config, a reply of the
 * Admin API, or an ADC file. They are checked as the gateway would check them, so a quoted number stays a string.
 */
import { createHash } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { upstreamIdOf } from '../declarations/declaration.js';
import { bypassesIn, isId, serviceNameOf } from '../declarations/resources.js';
import type { FileDeclaration } from '../declarations/settings.js';
import { didYouMean, type Path } from '../lib/problems.js';
import { readDeclaration } from './declarations.js';
import type { Findings } from './findings.js';

export const PLUGIN = 'ec2-upstream';
const SERVED = ['routes', 'services', 'plugin_configs'];
const REFUSED = ['global_rules', 'consumers', 'consumer_groups', 'stream_routes'];
const MARKS = [...SERVED, ...REFUSED, 'plugins', 'uri', 'uris', 'list', 'value'];

export function holdsResources(root: unknown): boolean {
  return Array.isArray(root) || (isJsonObject(root) && MARKS.some((key) => key in root));
}

export interface Proposal {
  readonly declarations: readonly FileDeclaration[];
  /** Every resource that the file defines, whether or not it has a declaration. */
  readonly places: readonly string[];
  /** The file is an apisix.yaml, so it replaces a gateway's whole configuration. */
  readonly isWhole?: boolean;
}

/** `fallback` is used as the place of a resource that has no id in the file. */
export function declarationsInResources(
  root: unknown,
  fallback: string,
  findings: Findings,
  isWhole = false,
): Proposal {
  const found: FileDeclaration[] = [];
  const places: string[] = [];
  let mentioned = false;

  function search(value: unknown, path: Path, collection: string | undefined, parentName: string): void {
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) search(item, [...path, index], collection, parentName);
    }
    if (!isJsonObject(value)) return;
    // ADC lists resources by name, and derives their ids from the names.
    const name = collection !== undefined && typeof value.name === 'string' ? `${parentName}${value.name}` : undefined;
    const kind = collection ?? ('uri' in value || 'uris' in value ? 'routes' : 'services');
    // A standalone gateway numbers the resources that have no id.
    const id =
      value.id ??
      (isWhole && collection
        ? `arr_${Number(path.at(-1)) + 1}`
        : name && createHash('sha1').update(name).digest('hex'));
    const place = isId(id) ? `${kind}/${id}` : fallback;
    if (place !== fallback) places.push(place);
    if (isJsonObject(value.plugins)) take(value.plugins, [...path, 'plugins'], kind, place, value);
    // ADC's global rules are a bare map of plugins.
    if (kind === 'global_rules') take(value, path, kind, place, {});
    for (const key of [...SERVED, ...REFUSED]) search(value[key], [...path, key], key, name ? `${name}.` : '');
    search(value.list, [...path, 'list'], undefined, '');
    search(value.value, [...path, 'value'], /([a-z_]+)\/[^/]+$/.exec(String(value.key))?.[1], '');
  }

  function take(plugins: JsonObject, parent: Path, collection: string, place: string, resource: JsonObject): void {
    for (const name of Object.keys(plugins)) {
      const hint = name !== PLUGIN && didYouMean(name, [PLUGIN]);
      if (hint) findings.fault([...parent, name], `unknown plugin${hint}`);
    }
    if (!(PLUGIN in plugins)) return;
    mentioned = true;
    const path = [...parent, PLUGIN];
    const written = plugins[PLUGIN];
    const { _meta: meta, ...fields } = isJsonObject(written) ? written : { _meta: undefined };
    if (isJsonObject(meta) && meta.disable === true) return;
    if (REFUSED.includes(collection)) findings.fault(path, 'may stand only on a route, service or plugin config');
    for (const input of readDeclaration(isJsonObject(written) ? fields : written, 'route', path, findings)) {
      found.push({ place, input, resource });
      const upstreamId = upstreamIdOf(input.name);
      for (const message of bypassesIn(resource, upstreamId)) findings.hint(path, message);
      const named = serviceNameOf(resource.upstream) ?? input.name;
      if (named !== input.name)
        findings.hint(path, `declares ${input.name}, but requests go to the service_name ${named}`);
    }
  }

  search(root, [], undefined, '');
  if (!mentioned) findings.fault([], `holds no ${PLUGIN} declaration`);
  return { declarations: found, places, isWhole };
}
