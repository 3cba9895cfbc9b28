/** What travels to and from the Admin API. */

export type JsonObject = { readonly [key: string]: unknown };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export type Collection = 'routes' | 'services' | 'plugin_configs' | 'stream_routes' | 'upstreams';

/** One stored resource. */
export interface Entry {
  readonly id: string;
  readonly value: JsonObject;
  /** The etcd revisions at which it was created and last written. */
  readonly createdIndex: number;
  readonly modifiedIndex: number;
}

/** Whether the Admin API can be asked for a resource with this id. */
export function isResourceId(id: string): boolean {
  return /^[a-zA-Z0-9._-]{1,64}$/.test(id) && id !== '.' && id !== '..';
}

/** Every failure is an `AdminError`. Nothing that writes is ever sent twice. */
export interface AdminApi {
  /**
   * Gives the whole collection, or throws. A key whose value is not an object is an error, unless `onUnreadable` takes
   * it. APISIX 3.18 fails the whole list with 500 if one value in etcd is a number, `true` or `null`. An etcd that was
   * restored or wiped can give a shorter list that looks healthy to any client.
   */
  list(collection: Collection, onUnreadable?: (id: string) => void): Promise<readonly Entry[]>;
  /** `undefined` only when the gateway says that the key is not there. */
  get(collection: Collection, id: string): Promise<Entry | undefined>;
  put(collection: Collection, id: string, document: JsonObject): Promise<void>;
  /** It never forces the deletion, and it also resolves if the resource was already gone. */
  delete(collection: Collection, id: string): Promise<void>;
}
