/** The schema of the controller's file. Its type, its JSON Schema and docs/reference/configuration.md come from it. */
import { z } from 'zod';
import { fileDeclarationSchema, identifierSchema, oneOrMoreSchema, regionSchema } from '../declarations/schema.js';
import { durationSchema } from '../lib/duration.js';

const text = z.string().min(1);

export const urlSchema = z
  .string()
  .regex(
    /^https?:\/\/[^\s/?#@]+(\/[^\s?#@]*)?$/,
    'expected an http:// or https:// URL with no user, query or fragment',
  );

export const listenSchema = z
  .string()
  .regex(/^(([a-zA-Z0-9._-]+|\[[0-9a-fA-F:.]+\]):)?[0-9]{1,5}$/, 'expected HOST:PORT, such as 127.0.0.1:9280');

const urls = z.union([urlSchema, z.array(urlSchema).min(1).max(32)]);
const prefix = z.string().regex(/^\S*[^\s/]\/*$/, 'expected a key prefix such as /apisix');

const tlsSchema = z.strictObject({
  ca_file: text
    .optional()
    .describe("The authorities to trust in place of Node's own. Without it, probes verify nothing."),
  cert_file: text.optional().describe('A client certificate, for mutual TLS.'),
  key_file: text.optional().describe("The client certificate's key."),
});

const gatewaySchema = z.strictObject({
  mode: z
    .enum(['admin', 'discovery'])
    .optional()
    .describe(
      'With `admin`, the controller writes upstreams through the Admin API. With `discovery`, gateways fetch ' +
        'their nodes from the controller, and `etcd` and the other `gateway` keys are refused. Default: `admin`.',
    ),
  url: urls
    .optional()
    .describe("The Admin API's URLs, all of one cluster. Default: `APISIX_ADMIN_URL`, split at commas."),
  key: text.optional().describe('A key with the admin role. Default: `APISIX_ADMIN_KEY`.'),
  key_file: text.optional().describe('A file that contains the admin key.'),
  tls: tlsSchema.optional().describe('Certificates for the connection.'),
  read_timeout: durationSchema.optional().describe('The time limit of a read, from `100ms` to `1h`. Default: `10s`.'),
  write_timeout: durationSchema
    .optional()
    .describe(
      'The time limit of a write, up to `1h`. Keep it long, because a write that timed out can still land later. ' +
        'Default: `150s`.',
    ),
});

const credentialsSchema = z.strictObject({
  role_arn: z
    .string()
    .regex(/^arn:[a-z-]+:iam::[0-9]{12}:role\/\S+$/, 'expected an ARN such as arn:aws:iam::111122223333:role/NAME')
    .optional()
    .describe("A role to assume, using this entry's keys or profile, or else AWS's default chain."),
  external_id: text.optional().describe('The external id that the role requires.'),
  profile: text.optional().describe("A profile in AWS's shared files."),
  access_key_id: text.optional().describe('A fixed access key, in place of a profile.'),
  secret_access_key: text.optional().describe("The access key's secret."),
  session_token: text.optional().describe('The token of a temporary key.'),
});

const scopeFields = {
  region: regionSchema.optional().describe('The AWS region. Default: the top-level `region`.'),
  credentials: identifierSchema
    .optional()
    .describe("The entry under `credentials` to use. Default: AWS's default chain."),
};

const hookSchema = z.strictObject({
  name: text.describe("The lifecycle hook's name."),
  auto_scaling_group: oneOrMoreSchema
    .optional()
    .describe('The hook is completed only in these groups. `*` is a wildcard. Default: all groups.'),
  ...scopeFields,
});

const drainHookSchema = hookSchema.extend({
  drain_time: durationSchema
    .optional()
    .describe("The time between the node's removal and the hook's completion. Default: `30s`."),
  max_wait: durationSchema
    .optional()
    .describe(
      'How long the node may keep serving while it waits for a replacement. Together with `drain_time`, it must ' +
        'be under `48h`. Default: `15m`.',
    ),
});

const launchHookSchema = hookSchema.extend({
  timeout: durationSchema
    .optional()
    .describe(
      'The launch is abandoned if the instance has not passed its probes in this time, from `1s` to `48h`. ' +
        'Default: `10m`.',
    ),
});

const listenTlsSchema = z.strictObject({
  cert_file: text.describe("The server's certificate, with its chain."),
  key_file: text.describe("The certificate's key."),
  ca_file: text.optional().describe("The authorities that commands trust. Default: Node's own."),
});

const etcdSchema = z.strictObject({
  endpoints: urls.describe("The URLs of the gateway's etcd."),
  prefix: prefix.optional().describe("The gateway's prefix, which the controller only reads. Default: `/apisix`."),
  user: text.optional().describe('The etcd user.'),
  password: text.optional().describe("The user's password."),
  password_file: text.optional().describe('A file that contains the password.'),
  tls: tlsSchema.optional().describe('Certificates for the connection.'),
  election_prefix: prefix
    .optional()
    .describe("Where the leader's key and the history are written, outside `prefix`. Default: `/apisix-ec2`."),
  advertise_url: urlSchema.optional().describe('Another place for the top-level `advertise_url`.'),
});

export const configSchema = z.strictObject({
  gateway: gatewaySchema.optional(),
  region: regionSchema
    .optional()
    .describe("The AWS region for whatever names none. Default: `AWS_REGION`, `AWS_DEFAULT_REGION`, or the profile's."),
  refresh_interval: durationSchema
    .optional()
    .describe('The time between listings of EC2, from `1s` to `24h`. Default: `30s`.'),
  scan_interval: durationSchema
    .optional()
    .describe(
      'The least time between scans for declarations, from `10ms` to `24h`. The controller waits longer if scans ' +
        "would take over 2% of the gateway's time. Default: `1s`.",
    ),
  listen: listenSchema
    .optional()
    .describe('The `HOST:PORT` of the status API and metrics. Default: `APISIX_EC2_LISTEN`, or `127.0.0.1:9280`.'),
  api_key: text
    .optional()
    .describe("The key for all calls of the status API. The three keys must differ. Default: the gateway's admin key."),
  api_key_file: text.optional().describe('A file that contains `api_key`.'),
  read_key: text.optional().describe('A key that may only read, for pipelines and the page.'),
  read_key_file: text.optional().describe('A file that contains `read_key`.'),
  gateway_key: text
    .optional()
    .describe('A key for gateways, which may read and report. Without it, traffic is not measured.'),
  gateway_key_file: text.optional().describe('A file that contains `gateway_key`.'),
  listen_tls: listenTlsSchema.optional().describe('Serves the status API and metrics over TLS.'),
  state_dir: text
    .optional()
    .describe('A folder for the history. Discovery mode keeps the upstreams here, and needs this or `state_url`.'),
  state_url: z
    .string()
    .regex(/^s3:\/\/[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](\/(?!\.\.?(\/|$))[\w!.=@+-]+)*\/?$/, 'expected s3://BUCKET/PREFIX')
    .optional()
    .describe('In discovery mode, keeps the upstreams at this `s3://BUCKET/PREFIX`, so that several replicas can run.'),
  state_region: regionSchema.optional().describe("The bucket's region. Default: `region`."),
  state_credentials: identifierSchema.optional().describe('The entry under `credentials` to use for the bucket.'),
  advertise_url: urlSchema
    .optional()
    .describe('The URL that standbys send clients to while this replica leads. Default: the `listen` address.'),
  owner: identifierSchema
    .optional()
    .describe("This installation's name. It serves only the declarations that have this `owner`. Default: `default`."),
  log_level: z
    .enum(['debug', 'info', 'warn', 'error'])
    .optional()
    .describe('The least severe level that is logged. Default: `info`.'),
  aws: z
    .strictObject({
      timeout: durationSchema
        .optional()
        .describe('The time limit of a call with its retries, from `100ms` to `1h`. Default: `30s`.'),
      rate_share: z
        .number()
        .gt(0)
        .max(1)
        .optional()
        .describe("The fraction of an account's rate limit that the controller may use. Default: 0.25."),
    })
    .optional(),
  credentials: z
    .record(identifierSchema, credentialsSchema)
    .optional()
    .describe('AWS identities by name. A declaration, hook or queue picks one with `credentials: NAME`.'),
  upstreams: z
    .array(fileDeclarationSchema)
    .optional()
    .describe('Declarations that are kept here rather than on routes.'),
  events: z
    .strictObject({
      queue_url: urlSchema.describe('The SQS queue to which EventBridge sends events.'),
      ...scopeFields,
      region: regionSchema.optional().describe("The queue's region. Default: the one in its URL."),
    })
    .optional(),
  drain: z
    .strictObject({
      hooks: z
        .array(drainHookSchema)
        .describe('The terminate hooks that the controller completes after it has drained the node.'),
    })
    .optional(),
  launch: z
    .strictObject({
      hooks: z
        .array(launchHookSchema)
        .describe('The launch hooks that the controller completes when the instance is ready.'),
    })
    .optional(),
  probes: z
    .strictObject({
      tls: tlsSchema.optional().describe("Certificates for probes. An instance's chain is verified, but not its name."),
    })
    .optional(),
  etcd: etcdSchema.optional().describe('Turns on leader election, and a watch that sees changes to routes at once.'),
});

/** These top-level keys are ignored. They give a place for YAML anchors, and let an editor find the schema. */
export const IGNORED_KEYS = /^(x-.*|\$schema)$/;

export type ConfigInput = z.infer<typeof configSchema>;
export type HookInput = z.infer<typeof hookSchema>;
export type TlsInput = z.infer<typeof tlsSchema>;
export type CredentialsInput = z.infer<typeof credentialsSchema>;
export type EtcdInput = z.infer<typeof etcdSchema>;
