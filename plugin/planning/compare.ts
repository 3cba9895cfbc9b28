/**
 * Decides whether two upstream documents say the same (G7, G8). Older gateways store their schema's defaults, numbers
 * keep 14 digits, and an empty list can come back as `{}`. Those differences are ignored, and no others.
 */
import { hash } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { isInformational } from './labels.js';

const DEFAULTS: JsonObject = {
  type: 'roundrobin',
  scheme: 'http',
  hash_on: 'vars',
  pass_host: 'pass',
  // For each node.
  nodes: { priority: 0 },
  tls: { verify: false },
  keepalive_pool: { size: 320, idle_timeout: 60, requests: 1000 },
  checks: {
    active: {
      type: 'http',
      timeout: 1,
      concurrency: 10,
      http_method: 'GET',
      http_path: '/',
      http_req_body: '',
      https_verify_certificate: true,
      healthy: { interval: 1, http_statuses: [200, 302], successes: 2 },
      unhealthy: {
        interval: 1,
        http_statuses: [429, 404, 500, 501, 502, 503, 504, 505],
        http_failures: 5,
        tcp_failures: 2,
        timeouts: 3,
      },
    },
    passive: {
      type: 'http',
      healthy: {
        http_statuses: [200, 201, 202, 203, 204, 205, 206, 207, 208, 226, 300, 301, 302, 303, 304, 305, 306, 307, 308],
        successes: 5,
      },
      unhealthy: { http_statuses: [429, 500, 503], tcp_failures: 2, timeouts: 7, http_failures: 5 },
    },
  },
};

export function fingerprintOf(body: JsonObject): string {
  return hash('sha256', canonical(essence(body), DEFAULTS), 'base64');
}

/** Every field but the nodes that is not at its default, by dotted path. */
export function fieldsOf({ nodes: _nodes, ...body }: JsonObject): Map<string, unknown> {
  const fields = new Map<string, unknown>();
  const visit = (path: string, value: unknown): void => {
    const entries = isJsonObject(value) ? Object.entries(value) : [];
    if (entries.length === 0 && path !== '') fields.set(path, value);
    for (const [key, inner] of entries) visit(path === '' ? key : `${path}.${key}`, inner);
  };
  visit('', JSON.parse(canonical(essence(body), DEFAULTS)));
  return fields;
}

function essence(body: JsonObject): JsonObject {
  const labels = Object.entries(isJsonObject(body.labels) ? body.labels : {}).filter(([key]) => !isInformational(key));
  const nodes = Array.isArray(body.nodes) ? body.nodes.map(withoutHints) : body.nodes;
  return { ...body, nodes, labels: labels.length > 0 ? Object.fromEntries(labels) : undefined };
}

/**
 * A node's ramp, its exact share, and the cause and end of its demotion never cause a write. They go out with the next
 * write that is needed anyway.
 */
function withoutHints(node: unknown): unknown {
  if (!isJsonObject(node) || !isJsonObject(node.metadata)) return node;
  const {
    joined_at,
    slow_start: _window,
    share,
    pool: _pool,
    demoted,
    demoted_until: _until,
    ...metadata
  } = node.metadata;
  return (joined_at ?? share ?? demoted) === undefined ? node : { ...node, metadata };
}

/** JSON, with keys in order and defaults left out. */
function canonical(value: unknown, defaults: unknown): string {
  if (typeof value === 'number')
    return Number.isInteger(value) && value < 1e14 ? `${value}` : JSON.stringify(round(value));
  if (Array.isArray(value)) {
    return value.length === 0 ? '{}' : `[${value.map((item) => canonical(item, defaults)).join()}]`;
  }
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members: string[] = [];
  for (const key of Object.keys(value).sort()) {
    if (value[key] === undefined) continue;
    const usual = isJsonObject(defaults) && Object.hasOwn(defaults, key) ? defaults[key] : undefined;
    const text = canonical(value[key], usual);
    const isUsual = usual !== undefined && !isJsonObject(usual) && text === JSON.stringify(usual);
    if (!isUsual) members.push(`${JSON.stringify(key)}:${text}`);
  }
  return `{${members.join()}}`;
}

function round(value: number): number {
  return Number(value.toPrecision(14));
}
