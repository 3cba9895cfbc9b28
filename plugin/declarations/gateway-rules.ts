/**
 * Finds what APISIX 3.9 to 3.18 would refuse in `upstream`, without asking a gateway. Only `validate` and `plan` use
 * this. A running controller leaves the decision to its gateway, which may be newer.
 */
import { z } from 'zod';
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { checkSchema, didYouMean, type Problem } from '../lib/problems.js';

const ROUTE_FIELDS = ['enable_websocket', 'uri', 'uris', 'host', 'hosts', 'methods', 'plugins', 'upstream_id'];
const HASH_VARIABLES =
  /^((uri|server_name|server_addr|request_uri|remote_port|remote_addr|query_string|host|hostname|mqtt_client_id)|arg_[\w-]+)$/;

const seconds = z.number().positive();
const host = z.string().regex(/^\*?[\w.:[\]-]*$/, 'expected a host, with no scheme or path');
const protocol = z.enum(['http', 'https', 'tcp']);
const block = (shape: z.ZodRawShape): z.ZodType => z.looseObject(shape).partial();

function states(min: number): z.ZodRawShape {
  const inARow = z.int().min(min).max(254);
  const common = { interval: z.int().min(min), http_statuses: z.array(z.int().min(200).max(599)).min(1) };
  return {
    healthy: block({ ...common, successes: inARow }),
    unhealthy: block({ ...common, http_failures: inARow, tcp_failures: inARow, timeouts: inARow }),
  };
}

const FIELDS = {
  name: z.string().min(1).max(256),
  desc: z.string().max(256),
  labels: z.record(z.string(), z.string().regex(/^\S{1,256}$/, 'expected 1 to 256 characters, and no space')),
  type: z.string(),
  hash_on: z.enum(['vars', 'header', 'cookie', 'consumer', 'vars_combinations']),
  key: z.string(),
  scheme: z.enum(['http', 'https', 'grpc', 'grpcs', 'tcp', 'tls', 'udp', 'kafka']),
  pass_host: z.enum(['pass', 'node', 'rewrite']),
  upstream_host: host,
  retries: z.int().min(0),
  retry_timeout: z.number().min(0),
  timeout: z.looseObject({ connect: seconds, send: seconds, read: seconds }),
  keepalive_pool: block({ size: z.int().min(1), idle_timeout: z.number().min(0), requests: z.int().min(1) }),
  tls: block({ verify: z.boolean() }),
  checks: z.looseObject({
    active: block({
      type: protocol,
      timeout: z.number(),
      concurrency: z.int(),
      host,
      port: z.int().min(1).max(65535),
      http_path: z.string(),
      https_verify_certificate: z.boolean(),
      req_headers: z.array(z.string()).min(1),
      ...states(1),
    }),
    passive: block({ type: protocol, ...states(0) }).optional(),
  }),
};
const upstreamSchema = block(FIELDS);

/**
 * The gateway is sure to refuse the `refusals`. The `doubts` are fields that a newer gateway may know. Paths are
 * relative to `upstream`.
 */
export function judgeOffline(upstream: JsonObject): { readonly refusals: Problem[]; readonly doubts: Problem[] } {
  const checked = checkSchema(upstreamSchema, upstream);
  const refusals = checked.ok ? rulesBeyondSchema(upstream) : [...checked.problems];
  const doubts: Problem[] = [];
  for (const field of Object.keys(upstream).filter((field) => !Object.hasOwn(FIELDS, field))) {
    const cure = ROUTE_FIELDS.includes(field) ? '; it belongs on the route' : didYouMean(field, Object.keys(FIELDS));
    (cure ? refusals : doubts).push({ path: [field], message: `is no upstream field of APISIX 3.9 to 3.18${cure}` });
  }
  return { refusals, doubts };
}

/**
 * The gateway applies these rules to a write, but they are in neither its published schema nor its validation route.
 */
export function rulesBeyondSchema(upstream: JsonObject): Problem[] {
  const { type, key, hash_on: hashOn = 'vars', pass_host: passHost, upstream_host: host, tls } = upstream;
  const problems: Problem[] = [];
  const refuse = (field: string, message: string): number => problems.push({ path: [field], message });
  if (passHost === 'rewrite' && !host) refuse('upstream_host', "can't be empty when pass_host is rewrite");
  if (isJsonObject(tls) && tls.client_cert !== undefined)
    refuse('tls', 'client_cert needs its key; use client_cert_id');
  if (type !== 'chash' || hashOn === 'consumer') return problems;
  if (typeof key !== 'string') refuse('key', 'missing key, which chash needs');
  else if (hashOn === 'vars' && !HASH_VARIABLES.test(key)) {
    refuse('key', 'expected a variable such as remote_addr, uri or arg_NAME; or set hash_on');
  } else if ((hashOn === 'header' || hashOn === 'cookie') && !/^[\w-]+$/.test(key)) {
    refuse('key', `expected the name of a ${hashOn}`);
  }
  return problems;
}
