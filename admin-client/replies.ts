/**
 * What the gateway's replies mean. Only a reply that proves its result yields one: a list that may be partial, or a
 * 404 from something that is not the Admin API, is an error, and never "empty" or "absent".
 */
import { AdminError, type AdminErrorKind } from './errors.js';
import { type Entry, isJsonObject, type JsonObject } from './wire.js';

export interface Reply {
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: { readonly [name: string]: string | readonly string[] | undefined };
  readonly body: string;
}

const MAX_WORDS_LENGTH = 500;

export function readList(reply: Reply, key = '', onUnreadable?: (id: string) => void): readonly Entry[] {
  if (isAbsent(reply)) {
    const cause = "the collection is missing from etcd: etcd was wiped, or the gateway's etcd prefix is wrong";
    throw new AdminError('etcd-empty', `${cause} (404: Key not found)`, { status: 404 });
  }
  const { list, total } = successOf(reply, key);
  // Lua has one type for both, so an empty list can come back as an empty object.
  const items: unknown = isJsonObject(list) && Object.keys(list).length === 0 ? [] : list;
  if (!Array.isArray(items) || typeof total !== 'number') throw incomplete(reply, 'it has no list or no total');
  if (items.length !== total) throw incomplete(reply, `it lists ${items.length} of ${total} items`);
  const unreadable: string[] = [];
  const entries = items.flatMap((item: unknown) => {
    const passOver = onUnreadable && isJsonObject(item) && !isJsonObject(item.value) && item.key;
    if (typeof passOver !== 'string') return entryOf(reply, item);
    unreadable.push(idOf(passOver));
    return [];
  });
  // This waits until the whole reply is known to be good, because a bad one is requested again from the next URL.
  for (const id of unreadable) onUnreadable?.(id);
  return entries;
}

/**
 * Tells one state of a collection from another without parsing its list. The text itself would not do, since the gateway
 * orders each object's keys differently from one reply to the next. Every write changes an item's `modifiedIndex`. Those
 * repeat after a restore of etcd, so the times count too, and so does a checksum that ignores the order of the text.
 */
export function versionOfList({ status, body }: Reply): string {
  let checksum = 0;
  for (let at = 0; at < body.length; at++)
    checksum = (checksum + Math.imul(body.charCodeAt(at), body.charCodeAt(at))) | 0;
  // V8 keeps the last text that a regular expression has searched, which here is megabytes. So we use none.
  const numbersAt = (key: string): number[] => body.split(`"${key}":`).map((rest) => Number.parseInt(rest, 10));
  return [status, body.length, checksum, numbersAt('modifiedIndex'), numbersAt('update_time')].join();
}

export function readEntry(reply: Reply, id: string, key = ''): Entry | undefined {
  if (isAbsent(reply)) return undefined;
  const entry = entryOf(reply, successOf(reply, key));
  if (entry.id !== id) throw incomplete(reply, 'it holds another resource than the one asked for');
  return entry;
}

export function readPut(reply: Reply, key = ''): void {
  if (!isJsonObject(successOf(reply, key).value)) throw incomplete(reply, 'it does not show what was stored');
}

export function readDelete(reply: Reply, key = ''): void {
  if (isAbsent(reply)) return;
  if (successOf(reply, key).deleted === undefined) throw incomplete(reply, 'it does not confirm the deletion');
}

export function readPluginNames(reply: Reply, key = ''): readonly string[] {
  if (reply.status !== 200) throw failureOf(reply, key);
  const names = jsonOf(reply);
  if (isJsonObject(names) && Object.keys(names).length === 0) return [];
  if (!Array.isArray(names)) throw incomplete(reply, 'it is not a list of plugins');
  return names.filter((name: unknown) => typeof name === 'string');
}

/** Why the gateway would refuse a document, or `undefined` if it would not. */
export function readVerdict(reply: Reply, key = ''): string | undefined {
  if (reply.status === 200 && reply.body.trim() === '') return undefined;
  const failure = failureOf(reply, key);
  if (failure.kind !== 'refused' && failure.kind !== 'document-too-large') throw failure;
  return quote(wordsOf(reply, jsonOf(reply)), key);
}

export function readSchema(reply: Reply, key = ''): JsonObject {
  const schema = successOf(reply, key);
  if (!isJsonObject(schema.properties)) throw incomplete(reply, 'it is not a schema');
  return schema;
}

/** Names the cause, and quotes the gateway without ever repeating `key`. */
export function failureOf(reply: Reply, key = ''): AdminError {
  const json = jsonOf(reply);
  const words = wordsOf(reply, json);
  const [kind, cause] = causeOf(reply, isJsonObject(json), words);
  const quoted = quote(words, key);
  return new AdminError(kind, `${cause} (${reply.status}${quoted && `: ${quoted}`})`, { status: reply.status });
}

export function jsonOf(reply: Reply): unknown {
  try {
    return JSON.parse(reply.body);
  } catch {
    return undefined;
  }
}

/** One line of bounded length, with nothing that a terminal would act on. */
export function printable(text: string): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ').trim();
  return line.length > MAX_WORDS_LENGTH ? `${line.slice(0, MAX_WORDS_LENGTH)}...` : line;
}

function quote(words: string, key: string): string {
  // When a value does not match a pattern, the gateway repeats the value, which may be a secret in the wrong field.
  const withoutValue = words.replace(/(failed to match pattern ".*?") with ".*/s, '$1');
  return printable(key === '' ? withoutValue : withoutValue.replaceAll(key, '[key]'));
}

function causeOf({ status, headers }: Reply, isJson: boolean, words: string): [AdminErrorKind, string] {
  if (status === 401 && words.includes('role viewer')) return ['viewer-role', 'the key has the viewer role'];
  if (status === 401) return ['unauthorized', 'the key is missing, wrong, or not allowed to do this'];
  if (status === 403 && !isJson) return ['not-allowed', "this address is outside the gateway's allow_admin list"];
  if (status === 404 && words.includes('Route Not Found')) {
    return ['proxy-port', "this is the gateway's proxy port, not its Admin API (usually 9180)"];
  }
  if (status === 413 || /greater than the maximum size|request is too large|message larger than max/.test(words)) {
    return ['document-too-large', 'the document is too large for the gateway'];
  }
  if (status === 400 && !isJson && /SSL certificate|HTTPS port/.test(words)) {
    return ['tls', 'the Admin API wants HTTPS, or a client certificate that it trusts'];
  }
  if (isJson && words.includes('database space exceeded')) return ['etcd-full', "the gateway's etcd is out of space"];
  if (isJson && (status === 503 || words.includes('no healthy etcd endpoint'))) {
    return ['etcd-unavailable', 'the gateway cannot use its etcd'];
  }
  if (status === 400 && isJson) {
    if (words.startsWith('stream mode is disabled')) return ['stream-disabled', 'the gateway has no stream proxy'];
    if (words.endsWith('still using it now')) return ['in-use', 'it is still in use'];
    return ['refused', 'the gateway refused it'];
  }
  if (status < 500 && headers['x-api-version'] === 'v2') {
    return ['api-v2', 'the gateway speaks Admin API v2; set deployment.admin.admin_api_version to v3'];
  }
  return ['unexpected', status >= 500 ? 'the gateway failed' : "the reply is not one of the Admin API's"];
}

function wordsOf(reply: Reply, json: unknown): string {
  if (!isJsonObject(json)) return /<title>([^<]*)<\/title>/i.exec(reply.body)?.[1] ?? reply.body;
  // Only these fields: others can echo the request, secrets included.
  return [json.error_msg, json.message, json.description].filter((part) => typeof part === 'string').join(': ');
}

function isAbsent(reply: Reply): boolean {
  if (reply.status !== 404 || reply.headers['x-api-version'] === 'v2') return false;
  const json = jsonOf(reply);
  return isJsonObject(json) && json.message === 'Key not found';
}

function successOf(reply: Reply, key: string): JsonObject {
  if ((reply.status !== 200 && reply.status !== 201) || reply.headers['x-api-version'] !== 'v3') {
    throw failureOf(reply, key);
  }
  const json = jsonOf(reply);
  if (!isJsonObject(json)) throw incomplete(reply, 'it is not a JSON object');
  return json;
}

function entryOf(reply: Reply, item: unknown): Entry {
  if (!isJsonObject(item) || !isJsonObject(item.value)) throw incomplete(reply, 'an item has no value');
  const { key, value, createdIndex, modifiedIndex } = item;
  if (typeof key !== 'string' || typeof createdIndex !== 'number' || typeof modifiedIndex !== 'number') {
    throw incomplete(reply, 'an item has no key or no revision');
  }
  return { id: idOf(key), value, createdIndex, modifiedIndex };
}

/** From the key, because a value that was written straight to etcd may have a numeric id, or none. */
function idOf(key: string): string {
  return key.slice(key.lastIndexOf('/') + 1);
}

function incomplete({ status }: Reply, why: string): AdminError {
  return new AdminError('incomplete', `the reply is incomplete: ${why}`, { status });
}
