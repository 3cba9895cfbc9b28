/** What may be shown of a declaration or an upstream document, in replies, logs, history and `plan`. */
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';

const HIDDEN = '(hidden)';

/** The fields of an upstream whose text is shown. Any other may hold a secret, as may one that a newer gateway adds. */
const PLAIN_UPSTREAM_FIELDS = [
  /^(name|desc|type|scheme|hash_on|key|pass_host|upstream_host|service_name|discovery_type|labels\..+)$/,
  /^tls\.client_cert_id$/,
  /^checks\.(active|passive)\.(type|host|http_path|http_method)$/,
];
/** A PEM block, or a URL with a password, pasted into any field. */
const PASTED_SECRET = /-----BEGIN |PRIVATE KEY|:\/\/[^\s/:@]*:[^\s/@]+@/;

/** Hides a path's query and parameters, which often contain a token. */
export function shownPath(path: string): string {
  return path.replace(/(?<=[?;#]).+/s, HIDDEN);
}

export function withoutSecrets(declaration: JsonObject): JsonObject {
  return shownFields('', declaration);
}

/** `field` is the dotted path of the value in a declaration, such as `upstream.tls.client_cert`. */
export function shownValue(field: string, value: unknown): unknown {
  if (value === undefined || value === null) return value;
  if (/^((sources\.)?(ready|health)\.headers\.|upstream\..*(client_key|req_headers|http_req_body))/.test(field))
    return HIDDEN;
  if (Array.isArray(value)) return value.map((item) => shownValue(field, item));
  if (isJsonObject(value)) return shownFields(`${field}.`, value);
  if (typeof value !== 'string') return value;
  const inUpstream = /^upstream\.(.*)/s.exec(field)?.[1];
  const isPlain = inUpstream === undefined || PLAIN_UPSTREAM_FIELDS.some((plain) => plain.test(inUpstream));
  if (!isPlain || PASTED_SECRET.test(value)) return HIDDEN;
  return field.endsWith('.http_path') ? shownPath(value) : value;
}

function shownFields(prefix: string, fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, shownValue(prefix + key, value)]));
}
