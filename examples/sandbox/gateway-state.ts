/**
 * The Admin API of a stand-in APISIX: a request goes in and a reply comes out, at once and with no I/O, so that a
 * simulation can drive it as well as a server. test/contract holds it to recordings of the real releases.
 */
import type { Reply } from '../../admin-client/replies.js';
import { type Collection, type Entry, isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { digestOf, markOf } from '../../plugin/model/digest.js';
import { judge, UPSTREAM_JSON_SCHEMA, upstreamSchemaRefusal, type Version } from './gateway-documents.js';

export type { Version };

export const ADMIN_KEY = 'sandbox-admin-key';
export const VIEWER_KEY = 'sandbox-viewer-key';

export interface AdminRequest {
  readonly method: string;
  /** Such as `/apisix/admin/routes?label=team`. */
  readonly path: string;
  readonly key?: string;
  readonly body?: string;
}

/** A lasting state of the gateway, in which it answers as a real one does. */
export type Condition = 'healthy' | 'etcd-down' | 'etcd-full' | 'etcd-wiped' | 'api-v2' | 'standalone' | 'not-allowed';

export interface StateOptions {
  /** Default: 3.18.0. */
  readonly version?: Version;
  /** Whether the stream proxy is on. Default: off. */
  readonly stream?: boolean;
  /** Whether ec2-upstream is enabled. Default: yes. */
  readonly plugin?: boolean;
  readonly now?: () => number;
}

interface Link {
  readonly state: 'ok' | 'unset' | 'failed';
  readonly status: number;
  readonly message?: string;
  readonly zone?: string;
}

/** With its text, so that a read costs no serializing. */
interface Item extends Entry {
  readonly json: string;
}

const MAX_BODY_BYTES = 1.5 * 1024 * 1024;
const ETCD_OVERHEAD_BYTES = 100;
const COLLECTIONS: readonly Collection[] = ['routes', 'services', 'plugin_configs', 'stream_routes', 'upstreams'];
/** Accepted and stored, but never run. */
const OTHER_PLUGINS = ['key-auth', 'limit-count', 'prometheus', 'proxy-rewrite', 'response-rewrite', 'traffic-split'];
const REFERENCES = [
  ['upstream_id', 'upstreams'],
  ['service_id', 'services'],
  ['plugin_config_id', 'plugin_configs'],
] as const;

export class GatewayState {
  readonly version: Version;
  readonly plugins: string[];
  condition: Condition = 'healthy';
  adminKey = ADMIN_KEY;
  /** What our Lua says when it is asked for an upstream's live status. The stand-in never calls a controller. */
  link: Link = { state: 'unset', status: 502, message: 'in its config.yaml, set plugin_attr.ec2-upstream' };
  /** Collections whose marker key is missing from etcd. While one is empty, its list is a 404. */
  readonly unmarked = new Set<Collection>();
  readonly #stream: boolean;
  readonly #now: () => number;
  readonly #items: Record<Collection, Map<string, Item>> = {
    routes: new Map(),
    services: new Map(),
    plugin_configs: new Map(),
    stream_routes: new Map(),
    upstreams: new Map(),
  };
  #revision = 0;

  constructor({ version = '3.18.0', stream = false, plugin = true, now = Date.now }: StateOptions = {}) {
    this.version = version;
    this.plugins = plugin ? [...OTHER_PLUGINS, 'ec2-upstream'] : [...OTHER_PLUGINS];
    this.#stream = stream;
    this.#now = now;
  }

  /** Rises with every write, as etcd's does. */
  get revision(): number {
    return this.#revision;
  }

  /** As our Lua reports them. A gateway does not load a key whose value is no resource, so that is left out. */
  digests(): Partial<Record<Collection, string>> {
    const marksOf = (collection: Collection): number[] =>
      this.entries(collection).flatMap(({ value, modifiedIndex }) => (value.id ? markOf(modifiedIndex, value) : []));
    return Object.fromEntries(COLLECTIONS.map((collection) => [collection, digestOf(marksOf(collection))]));
  }

  /** The id of each collection's last write, as our Lua reports it. */
  newest(): Partial<Record<Collection, string>> {
    const idOf = (collection: Collection): string | undefined =>
      this.entries(collection).toSorted((a, b) => b.modifiedIndex - a.modifiedIndex)[0]?.id;
    return Object.fromEntries(COLLECTIONS.flatMap((each) => (idOf(each) ? [[each, idOf(each)]] : [])));
  }

  /** This and the next four go straight to the store, past every check and condition, as etcdctl would. */
  get(collection: Collection, id: string): JsonObject | undefined {
    return this.#items[collection].get(id)?.value;
  }

  entries(collection: Collection): readonly Entry[] {
    return [...this.#items[collection].values()];
  }

  set(collection: Collection, id: string, document: JsonObject): void {
    const old = this.#items[collection].get(id);
    const time = Math.floor(this.#now() / 1000);
    const stamped = { ...document, id, create_time: old?.value.create_time ?? time, update_time: time };
    const text = JSON.stringify(stamped, keepFourteenDigits);
    const modifiedIndex = ++this.#revision;
    const createdIndex = old?.createdIndex ?? modifiedIndex;
    const key = JSON.stringify(keyOf(collection, id));
    const json = `{"key":${key},"value":${text},"createdIndex":${createdIndex},"modifiedIndex":${modifiedIndex}}`;
    this.#items[collection].set(id, { id, value: JSON.parse(text), createdIndex, modifiedIndex, json });
  }

  /** Any JSON at all, which `get` and `entries` show as an empty object. */
  setRaw(collection: Collection, id: string, value: unknown): void {
    const indexes = { createdIndex: ++this.#revision, modifiedIndex: this.#revision };
    const json = JSON.stringify({ key: keyOf(collection, id), value, ...indexes });
    this.#items[collection].set(id, { id, value: {}, ...indexes, json });
  }

  remove(collection: Collection, id: string): void {
    if (this.#items[collection].delete(id)) this.#revision++;
  }

  handle(request: AdminRequest): Reply {
    const [path = '', query] = request.path.split('?');
    const [, resource, id = '', ...rest] = path.startsWith('/apisix/admin/') ? path.split('/').slice(2) : [];
    if (this.condition === 'not-allowed') return this.#page(403, 'Forbidden');
    if (resource === undefined || (this.condition === 'standalone' && resource !== 'configs')) {
      return this.#page(404, 'Not Found');
    }
    // 3.9.1 validates for anyone.
    const isOpen = this.version === '3.9.1' && resource === 'schema' && id === 'validate';
    const denial = isOpen ? undefined : this.#denial(request);
    if (denial !== undefined) {
      const description = this.version === '3.9.1' ? undefined : denial;
      return this.#early(401, { error_msg: 'failed to check token', description });
    }
    if (this.condition === 'standalone') return this.#early(200, {});
    if (resource === 'plugins' && id === 'list') return this.#early(200, this.plugins);

    const body = decode(request.body);
    if ('error_msg' in body) return this.#early(400, body);
    if (resource === 'schema') {
      if (id === 'upstream' && request.method === 'GET') return this.#answer(200, UPSTREAM_JSON_SCHEMA);
      if (id !== 'validate' || rest[0] !== 'upstreams') return this.#early(404, { error_msg: 'not found' });
      const refusal = upstreamSchemaRefusal(body.document);
      return refusal === undefined ? this.#early(200, '') : this.#early(400, { error_msg: refusal });
    }
    const collection = COLLECTIONS.find((name) => name === resource);
    if (collection === undefined) return this.#early(404, { error_msg: `Unsupported resource type: ${resource}` });
    if (collection === 'stream_routes' && !this.#stream) {
      return this.#early(400, { error_msg: 'stream mode is disabled, can not add stream routes' });
    }
    if (collection === 'upstreams' && rest[0] === 'status' && this.plugins.includes('ec2-upstream')) {
      const { state, status, message, zone } = this.link;
      return this.#early(
        status,
        { error_msg: message },
        { 'x-ec2-link': state, 'x-ec2-picker': 'shares', 'x-ec2-zone': zone },
      );
    }
    if (this.condition === 'etcd-down') return this.#refuse(503, 'has no healthy etcd endpoint available');
    const parameters = new URLSearchParams(query);
    switch (request.method) {
      case 'GET':
        return id === '' ? this.#list(collection, parameters) : this.#read(collection, id);
      case 'PUT':
        return this.#put(collection, id, body.document);
      case 'PATCH':
        return this.#patch(collection, id, body.document);
      case 'DELETE':
        return this.#delete(collection, id, parameters.get('force') === 'true');
      default:
        return this.#early(404, { error_msg: 'not found' });
    }
  }

  #denial({ key, method }: AdminRequest): string | undefined {
    if (key === undefined) return 'missing apikey';
    if (key === VIEWER_KEY) return method === 'GET' ? undefined : 'invalid method for role viewer';
    return key === this.adminKey ? undefined : 'wrong apikey';
  }

  #list(collection: Collection, parameters: URLSearchParams): Reply {
    const isMissing = this.unmarked.has(collection) && this.#items[collection].size === 0;
    if (isMissing || this.condition === 'etcd-wiped') return this.#absent();
    const label = parameters.get('label');
    const items = [...this.#items[collection].values()]
      .filter(({ value: { labels } }) => label === null || (isJsonObject(labels) && label in labels))
      .sort((a, b) => (a.id < b.id ? -1 : 1))
      .map(({ json }) => json);
    if (this.condition === 'api-v2') {
      const node = `{"dir":true,"key":"/apisix/${collection}","nodes":[${items}]}`;
      return this.#answer(200, `{"action":"get","count":${items.length},"node":${node}}`);
    }
    if (!parameters.has('page')) return this.#answer(200, `{"list":[${items}],"total":${items.length}}`);
    const size = Number(parameters.get('page_size'));
    if (!(size >= 10 && size <= 500)) return this.#answer(400, 'page_size must be between 10 and 500');
    const start = (Number(parameters.get('page')) - 1) * size;
    const page = items.slice(start, start + size);
    return this.#answer(200, `{"list":${page.length === 0 ? '{}' : `[${page}]`},"total":${items.length}}`);
  }

  #read(collection: Collection, id: string): Reply {
    const item = this.#items[collection].get(id);
    if (item === undefined || this.condition === 'etcd-wiped') return this.#absent();
    return this.#answer(200, this.condition === 'api-v2' ? `{"action":"get","node":${item.json}}` : item.json);
  }

  #put(collection: Collection, id: string, document: unknown): Reply {
    if (!isJsonObject(document)) return this.#refuse(400, 'missing configurations');
    if (id === '') return this.#refuse(400, `missing ${singular(collection)} id`);
    if (document.id !== undefined && String(document.id) !== id) {
      return this.#refuse(400, `wrong ${singular(collection)} id`);
    }
    if (document.nodes === null && this.version === '3.18.0') return this.#page(500, 'Internal Server Error');
    const verdict = judge(this.version, collection, { ...document, id }, this.plugins);
    if ('refusal' in verdict) return this.#refuse(400, verdict.refusal);
    for (const [field, target] of REFERENCES) {
      if (document[field] === undefined || this.#items[target].has(String(document[field]))) continue;
      const kind = singular(target);
      return this.#refuse(400, `failed to fetch ${kind} info by ${kind} id [${document[field]}], response code: 404`);
    }
    if (this.condition === 'etcd-full') return this.#refuse(503, 'etcdserver: mvcc: database space exceeded');
    // etcd's limit is on what is stored, with the defaults and times that the gateway adds.
    if (Buffer.byteLength(JSON.stringify(verdict.stored)) + ETCD_OVERHEAD_BYTES > MAX_BODY_BYTES) {
      return this.#refuse(503, 'etcdserver: request is too large');
    }
    const status = this.#items[collection].has(id) ? 200 : 201;
    this.set(collection, id, verdict.stored);
    return this.#answer(status, { key: keyOf(collection, id), value: this.get(collection, id) });
  }

  #patch(collection: Collection, id: string, patch: unknown): Reply {
    const stored = this.get(collection, id);
    if (stored === undefined) return this.#absent();
    const { create_time: _created, update_time: _updated, ...document } = stored;
    return this.#put(collection, id, merge(document, patch));
  }

  #delete(collection: Collection, id: string, force: boolean): Reply {
    const user = force ? undefined : this.#userOf(collection, id);
    if (user !== undefined) {
      const how = collection === 'services' ? ' directly' : '';
      return this.#refuse(400, `can not delete this ${singular(collection)}${how}, ${user} is still using it now`);
    }
    if (!this.#items[collection].has(id)) return this.#absent();
    this.remove(collection, id);
    return this.#answer(200, { key: keyOf(collection, id), deleted: '1' });
  }

  /** Like APISIX, this overlooks stream routes, and routes that use an upstream through ec2-upstream. */
  #userOf(collection: Collection, id: string): string | undefined {
    const field = REFERENCES.find(([, target]) => target === collection)?.[0];
    if (field === undefined) return undefined;
    for (const holders of ['routes', 'services', 'plugin_configs'] as const) {
      for (const { id: holder, value } of this.#items[holders].values()) {
        const place = `${holders.slice(0, -1)} [${holder}]`;
        if (collection === 'upstreams' && splitsTo(value.plugins, id)) return `plugin in ${place}`;
        if (value[field] !== undefined && String(value[field]) === id) return place;
      }
    }
    return undefined;
  }

  #absent(): Reply {
    return this.#answer(404, { message: 'Key not found' });
  }

  #refuse(status: number, message: string): Reply {
    return this.#answer(status, { error_msg: message });
  }

  #answer(status: number, body: string | object): Reply {
    return this.#early(status, body, { 'x-api-version': this.condition === 'api-v2' ? 'v2' : 'v3' });
  }

  /** A reply from before the request reached a resource, which is where APISIX adds its API version. */
  #early(status: number, body: string | object, headers: Reply['headers'] = {}): Reply {
    return {
      status,
      headers: { server: `APISIX/${this.version}`, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    };
  }

  /** One of nginx's own pages. */
  #page(status: number, reason: string): Reply {
    const title = `${status} ${reason}`;
    const lines = ['<html>', `<head><title>${title}</title></head>`, '<body>', `<center><h1>${title}</h1></center>`];
    const body = [...lines, '<hr><center>nginx</center>', '</body>', '</html>', ''].join('\r\n');
    return this.#early(status, body, { 'content-type': 'text/html; charset=utf-8' });
  }
}

function decode(body: string | undefined): { document: unknown } | { error_msg: string; req_body?: string } {
  if (body === undefined || body === '') return { document: undefined };
  const size = Buffer.byteLength(body);
  if (size > MAX_BODY_BYTES) {
    const words = `request size ${size} is greater than the maximum size ${MAX_BODY_BYTES} allowed`;
    return { error_msg: `invalid request body: ${words}` };
  }
  try {
    return { document: JSON.parse(body) };
  } catch {
    // cjson's words for an object that is cut short. Its other complaints are not imitated.
    const words = `Expected object key string but found T_END at character ${size + 1}`;
    return { error_msg: `invalid request body: ${words}`, req_body: body };
  }
}

function keepFourteenDigits(_key: string, value: unknown): unknown {
  if (typeof value !== 'number' || (Number.isInteger(value) && Math.abs(value) < 1e14)) return value;
  return Number(value.toPrecision(14));
}

function merge(stored: unknown, patch: unknown): unknown {
  if (!isJsonObject(stored) || !isJsonObject(patch)) return patch;
  const patched = Object.entries(patch).map(([field, value]) => [field, merge(stored[field], value)]);
  return Object.fromEntries([...Object.entries(stored), ...patched].filter(([field]) => patch[String(field)] !== null));
}

function splitsTo(plugins: unknown, id: string): boolean {
  const split = isJsonObject(plugins) ? plugins['traffic-split'] : undefined;
  return split !== undefined && JSON.stringify(split).includes(`"upstream_id":"${id}"`);
}

function keyOf(collection: Collection, id: string): string {
  return `/apisix/${collection}/${id}`;
}

function singular(collection: Collection): string {
  return collection.slice(0, -1).replace('_', ' ');
}
