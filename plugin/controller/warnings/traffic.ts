/** For `plan`'s warnings: where the gateway's routes, services and plugin configs send their traffic now. */
import { isJsonObject, type JsonObject } from '../../../admin-client/wire.js';
import { upstreamIdOf } from '../../declarations/declaration.js';
import { bypassProblem, hasUpstream, isDisabled, isId, parentsOf, runsPlugins } from '../../declarations/resources.js';
import type { FileDeclaration } from '../../declarations/settings.js';
import { getOrInsert } from '../../lib/collections.js';
import { readDocument } from '../../planning/document.js';
import type { Subject } from '../preview.js';

export class Traffic {
  readonly #resources: Subject['resources'];
  readonly #upstreams: Subject['upstreams'];
  readonly #heirs = new Map<string, string[]>();

  constructor({ resources, upstreams }: Pick<Subject, 'resources' | 'upstreams'>) {
    this.#resources = resources;
    this.#upstreams = upstreams;
    for (const [place, { value }] of resources) {
      for (const parent of this.declaredAt(place) ? [] : parentsOf(value)) {
        getOrInsert(this.#heirs, parent, () => []).push(place);
      }
    }
  }

  /** A route in a file may have no id. It is then recognised by the requests that it matches. */
  placeOf({ place, resource }: FileDeclaration): string {
    if (resource === undefined || !place.startsWith('file:') || !(resource.uri ?? resource.uris)) return place;
    const matches = ({ uri, uris, host, hosts }: JsonObject): string => JSON.stringify([uri, uris, host, hosts]);
    return [...this.#resources].find(([, { value }]) => matches(value) === matches(resource))?.[0] ?? place;
  }

  /** The routes that take their plugins from this service or plugin config, and run them. */
  heirsOf(place: string): string[] {
    return (this.#heirs.get(place) ?? []).filter((heir) => this.#runsPlugins(heir));
  }

  /** Warns of the live routes that a declaration at these places does not reach, and that have no other upstream. */
  bypassesOf(places: readonly string[], upstreamId: string): string[] {
    return places.flatMap((place) => {
      const valueAt = (at: string): JsonObject => this.#resources.get(at)?.value ?? {};
      if (valueAt(place).upstream_id === upstreamId) return [];
      const heirs = (this.#heirs.get(place) ?? []).filter((heir) => !hasUpstream(valueAt(heir)));
      const missed = [place, ...heirs].filter((at) => !this.#runsPlugins(at) && !isDisabled(valueAt(at)));
      return missed.map((at) => bypassProblem(at, upstreamId));
    });
  }

  #runsPlugins(place: string): boolean {
    const resource = this.#resources.get(place);
    return resource === undefined || runsPlugins(resource.collection, resource.value);
  }

  /** The id of the upstream that the place itself declares. */
  declaredAt(place: string): string | undefined {
    const { plugins } = this.#resources.get(place)?.value ?? {};
    const declaration = isJsonObject(plugins) ? plugins['ec2-upstream'] : undefined;
    if (!isJsonObject(declaration) || (isJsonObject(declaration._meta) && declaration._meta.disable)) return undefined;
    return upstreamIdOf(String(declaration.name));
  }

  /** The upstream that a live resource would use without its plugins. */
  staticAt(place: string): JsonObject | undefined {
    const resource = this.#resources.get(place)?.value;
    return resource && !isDisabled(resource) ? this.staticOf(resource) : undefined;
  }

  staticOf(resource: JsonObject): JsonObject | undefined {
    const { upstream, upstream_id: id, service_id: service } = resource;
    if (!hasUpstream(resource)) return isId(service) ? this.staticAt(`services/${service}`) : undefined;
    const found = isId(id) ? this.#upstreams.get(String(id))?.value : upstream;
    // ADC requires an upstream beside the plugin, so an upstream without nodes is taken as a placeholder.
    return isJsonObject(found) && (found.discovery_type || readDocument(found).nodes.length > 0) ? found : undefined;
  }
}
