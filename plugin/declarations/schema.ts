/**
 * The schema of a declaration. The TypeScript types, the published JSON Schema and the Lua plugin's schema all
 * come from it. It has no defaults, since older gateways would store them, and no refinements, since JSON
 * Schema would lose them. Defaults are in declaration.ts, and rules that span fields in rules.ts.
 * The descriptions become docs/reference/declaration.md.
 */
import { z } from 'zod';
import { durationSchema } from '../lib/duration.js';

function identifier(maxLength: number): z.ZodString {
  const expected = `expected 1 to ${maxLength} letters, digits, dots, dashes or underscores`;
  return z.string().regex(new RegExp(`^[a-zA-Z0-9._-]{1,${maxLength}}$`), expected);
}

export const identifierSchema = identifier(64);
export const regionSchema = z
  .string()
  .regex(/^[a-z]{2,4}(-[a-z]{1,20}){1,3}-[0-9]{1,2}$/, 'expected a region such as us-east-1');

const value = z.string().min(1).max(255);
export const oneOrMoreSchema = z.union([value, z.array(value).min(1)]);
const tagKey = z.string().min(1).max(128);
const tags = z.record(tagKey, oneOrMoreSchema);

const PORT = '([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])';
const address = z
  .string()
  .regex(
    new RegExp(`^(\\[[0-9a-fA-F:.]{2,45}\\]|[a-zA-Z0-9][a-zA-Z0-9._-]{0,252})(:${PORT})?$`),
    'expected HOST or HOST:PORT, with no scheme or path, and an IPv6 address in brackets',
  );

const selectorFields = {
  region: regionSchema.optional().describe("The AWS region. Default: the controller's."),
  tags: tags
    .optional()
    .describe(
      'An instance must have all of these tags. A value may be a list of alternatives. Case matters, and `*` is ' +
        'the only wildcard (`\\*` is a literal star).',
    ),
  filters: z
    .array(z.strictObject({ name: value, values: z.array(value).min(1) }))
    .min(1)
    .optional()
    .describe('Raw EC2 filters, each with `name` and `values`. Prefer `tags`, which let upstreams share calls to AWS.'),
  auto_scaling_group: oneOrMoreSchema
    .optional()
    .describe('An instance must be in one of these groups. `*` is a wildcard.'),
  exclude_tags: tags.optional().describe('An instance that has any one of these tags is left out.'),
  credentials: identifierSchema
    .optional()
    .describe("The entry under `credentials` in the controller's file to call AWS with."),
  nodes: z
    .array(address)
    .min(1)
    .max(1000)
    .optional()
    .describe(
      'Fixed addresses (`HOST` or `HOST:PORT`) to use in place of a selector. They are probed only if their own ' +
        'source has `health`. Discovery mode refuses host names.',
    ),
};

const port = z.int().min(1).max(65535);
/** The most that the gateway's checks can count. */
const inARow = z.int().min(1).max(254);
/** Which numbers are valid depends on the kind of probe, so rules.ts checks that. */
const status = [
  z.int().min(0).max(599),
  z
    .string()
    .max(2000)
    .regex(
      /^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$/,
      'expected a status, a range such as 200-399, or several such as 200,302',
    ),
] as const;
const headers = z.record(
  z.string().regex(/^[a-zA-Z0-9._-]{1,128}$/, "expected a header's name, and then its value, as NAME: VALUE"),
  z.string().regex(/^[ -~]{1,4096}$/, 'expected one line of 1 to 4096 printable ASCII characters'),
);

const probeSchema = z.strictObject({
  http_path: z
    .string()
    .regex(/^\/[!-~]{0,1023}$/, 'expected a path that starts with / and has no spaces')
    .optional()
    .describe('The probe sends an HTTP/1.1 GET for this path, and follows no redirect.'),
  tcp: z.boolean().optional().describe('The probe only opens a connection.'),
  grpc: z
    .union([z.boolean(), z.string().regex(/^[!-~]{1,255}$/, 'expected true, or the name of a service')])
    .optional()
    .describe("The probe calls gRPC's health service, for the whole server (`true`) or for the named service."),
  grpc_method: z
    .string()
    .regex(/^\/?[a-zA-Z0-9._]{1,255}\/[a-zA-Z0-9_]{1,255}$/, 'expected a method such as /AWS.ALB/healthcheck')
    .optional()
    .describe('With `grpc`, the probe calls this method instead, and checks only its status code.'),
  headers: headers.optional().describe('Headers or gRPC metadata to send. Status and logs hide their values.'),
  port: z
    .union([port, z.string().regex(/^traffic-port$/, 'expected a number without quotes, or traffic-port')])
    .optional()
    .describe("The port to probe. Default: `traffic-port`, which is the node's."),
  host: z
    .string()
    .regex(/^[a-zA-Z0-9._-]{1,253}$/, 'expected a host name, with no scheme or port')
    .optional()
    .describe('The name for the `Host` header and SNI. Default: `upstream_host`, under `pass_host: rewrite`.'),
  tls: z.boolean().optional().describe('Whether the probe uses TLS. It follows `upstream.scheme` by default.'),
  timeout: durationSchema.optional().describe('The time limit of one probe, from `10ms` to `2m`. Default: `2s`.'),
  statuses: z
    .union([z.array(z.union(status)).min(1).max(400), ...status])
    .optional()
    .describe('The codes that pass, such as `"200,302"` or `"200-399"`. Default: any 2xx, or 0 with `grpc`.'),
  successes: inARow.optional().describe('How many probes in a row must pass. Default: 1.'),
});

const readySchema = z.strictObject({
  min_age: durationSchema
    .optional()
    .describe('How long after its launch an instance may first join. It needs no probe.'),
  ...probeSchema.shape,
});

const healthSchema = probeSchema.extend({
  interval: durationSchema.optional().describe('The time between probes, from `100ms` to `1h`. Default: `10s`.'),
  failures: inARow.optional().describe('How many failures in a row make a node unhealthy. Default: 2.'),
});

/** A source inherits these fields from the declaration, unless it gives its own. */
const servingFields = {
  port: port.optional().describe('The port that requests go to. Default: 80, or 443 if `upstream.scheme` uses TLS.'),
  weight_by: z
    .enum(['vcpus', 'capacity'])
    .optional()
    .describe("Multiplies `weight` by the instance's vCPUs, or by its `WeightedCapacity` in its group."),
  ready: readySchema
    .optional()
    .describe('A check that a new instance must pass before it joins. Default: the probe of `health`.'),
  health: healthSchema
    .optional()
    .describe(
      'A continuous health check. A node that fails it is demoted, so that it gets no requests while another ' +
        'node works.',
    ),
};

const sourceSchema = z.strictObject({
  name: z
    .string()
    .max(64)
    .regex(
      /^[0-9]*[a-zA-Z._-][a-zA-Z0-9._-]*$/,
      'expected letters, digits, dots, dashes or underscores, and not only digits',
    )
    .optional()
    .describe("The source's name in status and metrics. Default: its index."),
  ...selectorFields,
  priority: z
    .int()
    .min(-1000)
    .max(1000)
    .optional()
    .describe('A lower priority gets requests only when all nodes of the higher ones fail. Default: 0.'),
  share: z
    .int()
    .min(0)
    .max(100)
    .optional()
    .describe(
      "The percentage of its priority's requests that the source gets, whatever its size. Sources without a " +
        'share divide the rest. If all have one, the shares are proportions.',
    ),
  ...servingFields,
});

const minReadySchema = z.strictObject({
  count: z.int().min(1).max(100_000).optional().describe('The least number of healthy nodes. Default: 1.'),
  percent: z
    .int()
    .min(0)
    .max(100)
    .optional()
    .describe('The least percentage, out of the instances that serve or are starting.'),
});

const cookieName = z.string().regex(/^[a-zA-Z0-9!#$%&*+.^_|~-]{1,128}$/, "expected a cookie's name");

const stickySchema = z.strictObject({
  cookie: cookieName.optional().describe("The name of the gateway's cookie. Default: `ec2-` and a hash of `name`."),
  duration: durationSchema.optional().describe('How long an idle session lasts, from `1s` to `168h`. Default: `24h`.'),
  same_site: z
    .enum(['Lax', 'Strict', 'None'])
    .optional()
    .describe("The cookie's `SameSite` attribute. Default: that of the followed cookie, or else `Lax`."),
  follow: cookieName
    .optional()
    .describe(
      "The application's own session cookie. The gateway sets and ends its cookie with this one, and not by " +
        '`duration`.',
    ),
});

const outliersSchema = z.strictObject({
  slow: z
    .number()
    .min(1.5)
    .max(1000)
    .optional()
    .describe("A response also counts as a failure if it takes this many times the other nodes' 90th percentile."),
});

/** A declaration on a route, service or plugin config, without APISIX's own `_meta`. */
export const routeDeclarationSchema = z.strictObject({
  name: identifier(60).describe(
    "Up to 60 letters, digits, dots, dashes or underscores. The upstream's id is `ec2-NAME`.",
  ),
  ...selectorFields,
  sources: z
    .array(sourceSchema)
    .min(1)
    .max(20)
    .optional()
    .describe('Several selectors in place of one, such as a main fleet and a canary.'),
  ...servingFields,
  port_tag: tagKey
    .optional()
    .describe('A tag that overrides `port` for an instance. An instance with a malformed value is left out.'),
  address_type: z
    .enum(['private', 'public', 'ipv6'])
    .optional()
    .describe("Which of the instance's addresses to use. Default: `private`."),
  device_index: z.int().min(0).max(255).optional().describe('The network interface that has the address. Default: 0.'),
  weight: z
    .int()
    .min(0)
    .max(1_000_000)
    .optional()
    .describe("Each node's weight. A weight of 0 leaves the node out. Default: 100."),
  weight_tag: tagKey.optional().describe('A tag that overrides `weight` for an instance.'),
  upstream: z
    .record(z.string(), z.unknown())
    .optional()
    .describe(
      'Other APISIX upstream fields, such as `type`, `scheme` and `timeout`. It cannot set the id, the nodes, ' +
        'discovery or `tls.client_key` (use `tls.client_cert_id`).',
    ),
  require_in_service: z
    .boolean()
    .optional()
    .describe(
      'Members of a group that are known not to be `InService` are left out. `true` also leaves out those whose ' +
        'state is unknown, and is the default with `auto_scaling_group`. `false` ignores the state.',
    ),
  min_ready: minReadySchema
    .optional()
    .describe('The floor: edits, drains and evacuations wait rather than leave fewer healthy nodes than this.'),
  drain_time: durationSchema
    .optional()
    .describe(
      "How long a removed node gets to finish its requests, up to `24h`. Default: the drain hook's `drain_time`.",
    ),
  slow_start: durationSchema.optional().describe('How long a new node takes to reach its full weight, up to `1h`.'),
  sticky: z.union([z.boolean(), stickySchema]).optional().describe('Keeps each session on one node, with a cookie.'),
  zone_affinity: z.boolean().optional().describe('Each gateway prefers the nodes in its own zone.'),
  outliers: z
    .union([z.boolean(), outliersSchema])
    .optional()
    .describe(
      'Demotes a node, zone, source or version that fails far more requests than the rest. It needs `gateway_key`.',
    ),
  version_tag: tagKey
    .optional()
    .describe("A tag that gives an instance's version. Default: its image and launch template version."),
  cloudwatch: z.boolean().optional().describe('Sends request and host counts to CloudWatch, as a load balancer does.'),
  owner: identifierSchema
    .optional()
    .describe(
      "The installation that serves this declaration. Default: `default`, or in a controller's file, that controller.",
    ),
});

/** A declaration under `upstreams:` in the controller's file. */
export const fileDeclarationSchema = routeDeclarationSchema.extend({
  upstream_id: identifierSchema.optional().describe('An id to use in place of `ec2-NAME`.'),
  adopt: z.boolean().optional().describe('Takes over an existing upstream that no installation owns.'),
});

export type DeclarationInput = z.infer<typeof fileDeclarationSchema>;
export type ProbeInput = z.infer<typeof probeSchema>;
export type SourceInput = z.infer<typeof sourceSchema>;
