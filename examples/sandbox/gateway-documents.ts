/**
 * How the stand-in gateway judges one document by itself, and what it then stores. Where a refusal's wording is in
 * test/contract it is APISIX's own; elsewhere only its start is.
 */
import { z } from 'zod';
import { type Collection, isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { checkDeclaration } from '../../plugin/declarations/check.js';
import { formatProblem } from '../../plugin/lib/problems.js';

export type Version = '3.9.1' | '3.18.0';
export type Verdict = { readonly stored: JsonObject } | { readonly refusal: string };

const NO_MATCH = 'object matches none of the required';

const id = z.union([z.string().regex(/^[a-zA-Z0-9._-]{1,64}$/, NO_MATCH), z.int().min(1)], NO_MATCH);
const host = z.string().regex(/^\*?[0-9a-zA-Z._[\]:-]+$/);
const port = z.int().min(1).max(65535);
const protocol = z.enum(['http', 'https', 'tcp']).default('http');
const seconds = z.number().positive();
const interval = z.int().min(1).default(1);
const statuses = (...usual: number[]) => z.array(z.int().min(200).max(599)).min(1).default(usual);
const count = (min: number, usual: number) => z.int().min(min).max(254).default(usual);

const label = z
  .string()
  .max(256, { error: ({ input }) => `string too long, expected at most 256, got ${String(input).length}` })
  .regex(/^\S+$/, { error: ({ input }) => `failed to match pattern "^\\\\S+$" with "${input}"` });

const node = z.looseObject({
  host,
  port: port.optional(),
  weight: z.int().min(0),
  priority: z.int().default(0),
  metadata: z.looseObject({}).optional(),
});

const activeChecks = z.looseObject({
  type: protocol,
  timeout: z.number().default(1),
  concurrency: z.int().default(10),
  host: host.optional(),
  port: port.optional(),
  http_path: z.string().default('/'),
  https_verify_certificate: z.boolean().default(true),
  healthy: z.looseObject({ interval, http_statuses: statuses(200, 302), successes: count(1, 2) }).optional(),
  unhealthy: z
    .looseObject({
      interval,
      http_statuses: statuses(429, 404, 500, 501, 502, 503, 504, 505),
      http_failures: count(1, 5),
      tcp_failures: count(1, 2),
      timeouts: count(1, 3),
    })
    .optional(),
  req_headers: z.array(z.string()).min(1).optional(),
});

const passiveChecks = z.looseObject({
  type: protocol,
  healthy: z
    .looseObject({
      http_statuses: statuses(
        ...[200, 201, 202, 203, 204, 205, 206, 207, 208, 226],
        ...[300, 301, 302, 303, 304, 305, 306, 307, 308],
      ),
      successes: count(0, 5),
    })
    .optional(),
  unhealthy: z
    .looseObject({
      http_statuses: statuses(429, 500, 503),
      tcp_failures: count(0, 2),
      timeouts: count(0, 7),
      http_failures: count(0, 5),
    })
    .optional(),
});

const described = {
  id: id.optional(),
  name: z.string().min(1).max(256).optional(),
  desc: z.string().max(256).optional(),
  labels: z.record(z.string(), label).optional(),
};

/** Its defaults are those that 3.9.1 stores. */
const upstreamSchema = z.strictObject({
  ...described,
  nodes: z.union([z.array(node), z.record(z.string(), z.int().min(0))]).optional(),
  retries: z.int().min(0).optional(),
  retry_timeout: z.number().min(0).optional(),
  timeout: z.looseObject({ connect: seconds, send: seconds, read: seconds }).optional(),
  tls: z.looseObject({ client_cert_id: id.optional(), verify: z.boolean().default(false) }).optional(),
  keepalive_pool: z
    .looseObject({
      size: z.int().min(1).default(320),
      idle_timeout: z.number().min(0).default(60),
      requests: z.int().min(1).default(1000),
    })
    .optional(),
  type: z.string().default('roundrobin'),
  checks: z.looseObject({ active: activeChecks, passive: passiveChecks.optional() }).optional(),
  hash_on: z.enum(['vars', 'header', 'cookie', 'consumer', 'vars_combinations']).default('vars'),
  key: z.string().optional(),
  scheme: z.enum(['grpc', 'grpcs', 'http', 'https', 'tcp', 'tls', 'udp', 'kafka']).default('http'),
  discovery_type: z.string().optional(),
  discovery_args: z.looseObject({}).optional(),
  pass_host: z.enum(['pass', 'node', 'rewrite']).default('pass'),
  upstream_host: host.optional(),
  service_name: z.string().min(1).max(256).optional(),
});

/** As `GET /schema/upstream` gives it: draft 7, with no `$schema`. */
export const UPSTREAM_JSON_SCHEMA: JsonObject = {
  ...z.toJSONSchema(upstreamSchema, { target: 'draft-7', io: 'input' }),
  $schema: undefined,
  oneOf: [{ required: ['nodes'] }, { required: ['service_name', 'discovery_type'] }],
};

const holderSchema = z.looseObject({
  ...described,
  upstream: upstreamSchema.optional(),
  upstream_id: id.optional(),
  plugins: z.record(z.string(), z.looseObject({})).optional(),
});

const routeSchema = holderSchema.extend({ priority: z.int().default(0), status: z.literal([0, 1]).default(1) });

export function judge(version: Version, collection: Collection, document: JsonObject, plugins: string[]): Verdict {
  const stamp = ['create_time', 'update_time'].find((field) => field in document);
  if (stamp !== undefined) return { refusal: `the property is forbidden:  ${stamp}` };
  const has = (field: string): boolean => document[field] !== undefined;
  // plugin_config_id is not among them, so a route that has only that needs `plugins: {}` too.
  const targets = ['plugins', 'upstream', 'upstream_id', 'service_id', 'script'];
  if (collection === 'routes' && !(['uri', 'uris'].some(has) && targets.some(has))) return invalid(NO_MATCH);
  const checked =
    collection === 'upstreams'
      ? judgeUpstream(version, document)
      : judgeHolder(version, collection === 'routes' ? routeSchema : holderSchema, document, plugins);
  return 'refusal' in checked || version === '3.9.1' ? checked : { stored: document };
}

/** What the schema alone has against an upstream. */
export function upstreamSchemaRefusal(document: unknown): string | undefined {
  const parsed = upstreamSchema.safeParse(document);
  return parsed.success ? nodesRefusal(parsed.data) : wordsOf(parsed.error);
}

function nodesRefusal({
  nodes,
  service_name: name,
  discovery_type: type,
}: z.infer<typeof upstreamSchema>): string | undefined {
  const discovered = name !== undefined && type !== undefined;
  if (discovered !== (nodes !== undefined)) return undefined;
  return `value should match only one schema, but matches ${discovered ? 'both schemas 1 and 2' : 'none'}`;
}

function judgeUpstream(version: Version, document: JsonObject): Verdict {
  const parsed = upstreamSchema.safeParse(document);
  if (!parsed.success) return invalid(wordsOf(parsed.error));
  return upstreamRefusal(version, parsed.data) ?? { stored: parsed.data };
}

function upstreamRefusal(version: Version, upstream: z.infer<typeof upstreamSchema>): Verdict | undefined {
  const { nodes } = upstream;
  const words = nodesRefusal(upstream);
  if (words !== undefined) return invalid(words);
  if (version === '3.18.0' && Array.isArray(nodes) && nodes.some(({ host }) => /^[^[].*:|^::/.test(host))) {
    return invalid("IPv6 address must be enclosed with '[' and ']'");
  }
  if (upstream.pass_host === 'rewrite' && upstream.upstream_host === undefined) {
    return { refusal: "`upstream_host` can't be empty when `pass_host` is `rewrite`" };
  }
  if (upstream.type === 'chash' && upstream.hash_on !== 'consumer' && upstream.key === undefined) {
    return { refusal: 'missing key' };
  }
  return undefined;
}

function judgeHolder(version: Version, schema: typeof holderSchema, document: JsonObject, known: string[]): Verdict {
  const parsed = schema.safeParse(document);
  if (!parsed.success) return invalid(wordsOf(parsed.error));
  const { upstream, plugins = {} } = parsed.data;
  const unknown = Object.keys(plugins).find((name) => !known.includes(name));
  if (unknown !== undefined) return { refusal: `unknown plugin [${unknown}]` };
  return (
    (upstream && upstreamRefusal(version, upstream)) ??
    declarationRefusal(plugins['ec2-upstream']) ?? { stored: parsed.data }
  );
}

function declarationRefusal(plugin: JsonObject | undefined): Verdict | undefined {
  if (plugin === undefined) return undefined;
  const { _meta: meta, ...declaration } = plugin;
  if (isJsonObject(meta) && meta.disable === true) return undefined;
  const checked = checkDeclaration(declaration, 'route');
  if (checked.ok) return undefined;
  const problems = checked.problems.map(formatProblem).join('; ');
  return { refusal: `failed to check the configuration of plugin ec2-upstream err: ${problems}` };
}

function invalid(words: string): Verdict {
  return { refusal: `invalid configuration: ${words}` };
}

function wordsOf({ issues: [issue] }: z.ZodError): string {
  if (issue?.code === 'unrecognized_keys') return `additional properties forbidden, found ${issue.keys[0]}`;
  const [field, inner] = (issue?.path ?? []).map(String);
  if (issue?.code === 'invalid_value') return `property "${field}" validation failed: matches none of the enum values`;
  if (inner !== undefined && issue?.message.endsWith('received undefined')) {
    return `property "${field}" validation failed: property "${inner}" is required`;
  }
  const where = field === 'labels' ? `failed to validate ${inner} (matching ".*"): ` : '';
  return `property "${field}" validation failed: ${where}${field === 'nodes' ? NO_MATCH : issue?.message}`;
}
