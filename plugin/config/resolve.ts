/**
 * Turns a file that fits the schema into `Settings`. It applies the defaults, and checks the rules that span fields.
 */
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { discoveryModeHints } from '../declarations/hints.js';
import type { DeclarationInput } from '../declarations/schema.js';
import { didYouMean, type Path } from '../lib/problems.js';
import type { Queue, Scope } from '../model/cloud.js';
import type { CredentialSettings, EtcdSettings, GatewaySettings, StateLocation } from '../model/settings.js';
import { gatewayUrlsOf, listenOf, regionOf } from './environment.js';
import type { Findings } from './findings.js';
import { resolveHooks } from './hooks.js';
import type { ConfigInput, CredentialsInput, EtcdInput } from './schema.js';
import { readSecret, readTls, type SecretSource } from './secrets.js';
import type { Settings } from './settings.js';
import type { Environment } from './values.js';

export interface Context extends SecretSource {
  readonly env: Environment;
  /** The `place` to give the file's declarations, such as `file:controller.yaml`. */
  readonly place: string;
}

export const DEFAULT_AWS: Settings['aws'] = { credentials: new Map(), timeoutMs: 30_000, rateShare: 0.25 };

/**
 * Resolves a region and credentials. `path` leads to the object that has both fields, or is a function that gives each
 * one's path.
 */
type ScopeOf = (
  path: Path | ((field: string) => Path),
  input: { readonly region?: string; readonly credentials?: string },
) => Scope;

/** The result is valid only if `context.findings` has no problems afterwards. */
export function resolveSettings(input: ConfigInput, context: Context): Settings {
  const { env, findings, place } = context;
  const owner = input.owner ?? 'default';
  const region = input.region ?? regionOf(env, findings);
  const credentials = Object.entries(input.credentials ?? {});
  const scopeOf = scopeResolver(region, Object.keys(input.credentials ?? {}), findings);
  const mode = input.gateway?.mode ?? 'admin';
  const gateway = mode === 'admin' ? resolveGateway(input, context) : undefined;
  if (mode === 'discovery') checkDiscoveryMode(input, findings);
  checkUpstreams(input.upstreams ?? [], owner, scopeOf, findings);
  return {
    mode,
    gateway,
    stateDir: input.state_dir && resolve(context.folder, input.state_dir),
    stateLocation: resolveStateLocation(input, owner, scopeOf, findings),
    advertiseUrl: resolveAdvertiseUrl(input, findings),
    owner,
    region,
    refreshIntervalMs: findings.duration(['refresh_interval'], input.refresh_interval ?? '30s', '1s', '24h'),
    scanIntervalMs: findings.duration(['scan_interval'], input.scan_interval ?? '1s', '10ms', '24h'),
    listen: resolveListen(input.listen ?? listenOf(env, findings) ?? '9280', findings),
    listenTls: input.listen_tls && { cert: '', key: '', ...readTls(context, ['listen_tls'], input.listen_tls) },
    ...resolveKeys(input, gateway?.key, context),
    probeTls: readTls(context, ['probes', 'tls'], input.probes?.tls),
    logLevel: input.log_level ?? 'info',
    upstreams: (input.upstreams ?? []).map((declaration) => ({ place, input: declaration })),
    aws: {
      credentials: new Map(credentials.map(([name, entry]) => [name, resolveCredentials(name, entry, findings)])),
      timeoutMs: findings.duration(
        ['aws', 'timeout'],
        input.aws?.timeout ?? `${DEFAULT_AWS.timeoutMs}ms`,
        '100ms',
        '1h',
      ),
      rateShare: input.aws?.rate_share ?? DEFAULT_AWS.rateShare,
    },
    queue: input.events && resolveQueue(input.events, scopeOf),
    ...resolveHooks(input, scopeOf, findings),
    etcd: input.etcd && resolveEtcd(input.etcd, context),
  };
}

function resolveGateway({ gateway = {} }: ConfigInput, context: Context): GatewaySettings {
  const { env, findings } = context;
  const given = gateway.url ?? gatewayUrlsOf(env, findings);
  if (given === undefined) findings.lack(['gateway', 'url'], 'is required, unless APISIX_ADMIN_URL is set');
  const key =
    readSecret(context, ['gateway', 'key'], gateway.key, gateway.key_file) ?? (env.APISIX_ADMIN_KEY || undefined);
  if (key === undefined) findings.lack(['gateway', 'key'], 'is required, unless key_file or APISIX_ADMIN_KEY is set');
  return {
    urls: baseUrls(findings, ['gateway', 'url'], given ?? []),
    key: headerValue(findings, ['gateway', 'key'], key ?? ''),
    tls: readTls(context, ['gateway', 'tls'], gateway.tls),
    readTimeoutMs: findings.duration(['gateway', 'read_timeout'], gateway.read_timeout ?? '10s', '100ms', '1h'),
    writeTimeoutMs: findings.duration(['gateway', 'write_timeout'], gateway.write_timeout ?? '150s', '100ms', '1h'),
  };
}

function checkDiscoveryMode(
  { gateway = {}, etcd, state_dir: stateDir, state_url: stateUrl, upstreams = [] }: ConfigInput,
  findings: Findings,
): void {
  for (const key of Object.keys(gateway)) {
    if (key !== 'mode') findings.fault(['gateway', key], 'has no use in discovery mode, which calls no Admin API');
  }
  if (etcd)
    findings.fault(['etcd'], 'cannot be used in discovery mode, where replicas elect a leader through state_url');
  if ((stateDir ?? stateUrl) === undefined) {
    findings.fault(['state_dir'], 'is required in discovery mode to keep the upstreams in, unless state_url is given');
  }
  for (const [index, declaration] of upstreams.entries()) {
    for (const { path, message } of discoveryModeHints(declaration))
      findings.hint(['upstreams', index, ...path], message);
  }
}

/** Each owner has a folder of its own, so that installations which share a state_url do not share a leader. */
function resolveStateLocation(
  input: ConfigInput,
  owner: string,
  scopeOf: ScopeOf,
  findings: Findings,
): StateLocation | undefined {
  const { state_url: url, state_region: region, state_credentials: credentials } = input;
  if (url === undefined) {
    for (const key of ['state_region', 'state_credentials'] as const)
      if (input[key]) findings.fault([key], 'needs state_url');
    return undefined;
  }
  if (input.gateway?.mode !== 'discovery') {
    findings.fault(
      ['state_url'],
      'has no use in admin mode, where the gateway keeps the upstreams; for replicas, set etcd',
    );
  }
  const [, bucket = '', ...folders] = url.split('/').filter(Boolean);
  const scope = scopeOf((field) => [`state_${field}`], { region, credentials });
  return { ...scope, bucket, prefix: `${[...folders, owner].join('/')}/` };
}

function resolveAdvertiseUrl({ advertise_url: url, etcd }: ConfigInput, findings: Findings): string | undefined {
  if (url && etcd?.advertise_url) findings.fault(['advertise_url'], 'cannot stand beside etcd.advertise_url');
  const given = url ?? etcd?.advertise_url;
  return given && baseUrls(findings, url ? ['advertise_url'] : ['etcd', 'advertise_url'], given)[0];
}

function resolveKeys(
  input: ConfigInput,
  adminKey: string | undefined,
  context: Context,
): Pick<Settings, 'apiKey' | 'readKey' | 'gatewayKey'> {
  const { findings } = context;
  const [apiKey = adminKey, readKey, gatewayKey] = (['api_key', 'read_key', 'gateway_key'] as const).map((field) => {
    const key = readSecret(context, [field], input[field], input[`${field}_file`]);
    return key && headerValue(findings, [field], key);
  });
  if (apiKey === undefined && readKey === undefined && gatewayKey === undefined) {
    findings.fault(
      ['read_key'],
      'is required in discovery mode, unless gateway_key or api_key is given: gateways need a key to poll',
    );
  } else if (apiKey === undefined) {
    findings.hint(
      ['api_key'],
      'is not set, and there is no admin key in discovery mode; so no key may eject or freeze',
    );
  } else if (readKey && readKey === apiKey) {
    findings.lack(['read_key'], "must differ from the status API's own key, or it could do more than read");
  }
  if (gatewayKey && (gatewayKey === apiKey || gatewayKey === readKey)) {
    findings.lack(['gateway_key'], "must differ from read_key and from the status API's own key");
  }
  return { apiKey, readKey, gatewayKey };
}

function resolveListen(text: string, findings: Findings): Settings['listen'] {
  const colon = text.lastIndexOf(':');
  const port = Number(text.slice(colon + 1));
  if (port > 65535) findings.fault(['listen'], 'expected a port of 65535 at most');
  return { host: colon < 0 ? '127.0.0.1' : text.slice(0, colon).replace(/^\[|\]$/g, ''), port };
}

function resolveCredentials(name: string, entry: CredentialsInput, findings: Findings): CredentialSettings {
  const { access_key_id: accessKeyId, secret_access_key: secretAccessKey, session_token: sessionToken } = entry;
  const { profile, role_arn: roleArn, external_id: externalId } = entry;
  const path = ['credentials', name];
  const keys = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
  if (!keys && (accessKeyId ?? secretAccessKey ?? sessionToken)) {
    findings.fault(path, 'keys need both access_key_id and secret_access_key');
  }
  if (keys && profile) findings.fault([...path, 'profile'], 'cannot stand beside keys');
  if (externalId && !roleArn) findings.fault([...path, 'external_id'], 'needs role_arn');
  return { keys, profile, roleArn, externalId };
}

function resolveQueue(events: NonNullable<ConfigInput['events']>, scopeOf: ScopeOf): Queue {
  const region = events.region ?? /[/.]sqs(?:-fips)?\.([a-z-]+-[0-9]+)\./.exec(events.queue_url)?.[1];
  return { ...scopeOf(['events'], { ...events, region }), url: events.queue_url };
}

function resolveEtcd(etcd: EtcdInput, context: Context): EtcdSettings {
  const { findings } = context;
  const { user } = etcd;
  const password = readSecret(context, ['etcd', 'password'], etcd.password, etcd.password_file);
  if ((user === undefined) !== (password === undefined)) findings.fault(['etcd'], 'give user and password together');
  const prefix = (etcd.prefix ?? '/apisix').replace(/\/+$/, '');
  const electionPrefix = (etcd.election_prefix ?? '/apisix-ec2').replace(/\/+$/, '');
  if (`${electionPrefix}/`.startsWith(`${prefix}/`)) {
    findings.fault(['etcd', 'election_prefix'], "must lie outside the gateway's prefix, which is only read");
  }
  return {
    endpoints: baseUrls(findings, ['etcd', 'endpoints'], etcd.endpoints),
    prefix,
    electionPrefix,
    auth: user && password ? { user, password } : undefined,
    tls: readTls(context, ['etcd', 'tls'], etcd.tls),
  };
}

function checkUpstreams(
  upstreams: readonly DeclarationInput[],
  owner: string,
  scopeOf: ScopeOf,
  findings: Findings,
): void {
  const claims = new Map<string, number>();
  for (const [index, declaration] of upstreams.entries()) {
    const path = ['upstreams', index];
    // Another installation's declaration is resolved with that installation's region and credentials.
    if ((declaration.owner ?? owner) !== owner) continue;
    if (declaration.sources === undefined && !declaration.nodes) scopeOf(path, declaration);
    for (const [position, source] of declaration.sources?.entries() ?? [])
      if (!source.nodes) scopeOf([...path, 'sources', position], source);
    const { name, upstream_id: id = `ec2-${name}` } = declaration;
    for (const claim of [`name ${name}`, `upstream id ${id}`]) {
      const first = claims.get(claim) ?? index;
      claims.set(claim, first);
      if (isDeepStrictEqual(upstreams[first], declaration)) continue;
      findings.fault([...path, 'name'], `upstreams[${first}] also has the ${claim}, and differs`);
    }
  }
}

function scopeResolver(defaultRegion: string | undefined, entries: readonly string[], findings: Findings): ScopeOf {
  return (path, { region = defaultRegion, credentials }) => {
    const pathOf = typeof path === 'function' ? path : (field: string): Path => [...path, field];
    if (region === undefined) {
      findings.lack(pathOf('region'), 'is required, unless the top-level region or AWS_REGION is set');
    }
    if (credentials !== undefined && !entries.includes(credentials)) {
      findings.fault(pathOf('credentials'), `names no entry under credentials${didYouMean(credentials, entries)}`);
    }
    return { region: region ?? '', credentials };
  };
}

function baseUrls(findings: Findings, path: Path, given: string | readonly string[]): string[] {
  const urls = [given].flat().map((url) => url.replace(/\/+$/, ''));
  if (!urls.every((url) => URL.canParse(url))) findings.fault(path, 'has a URL with a bad host or port');
  return urls;
}

function headerValue(findings: Findings, path: Path, key: string): string {
  if (/[^ -~]/.test(key.trim())) findings.lack(path, 'the key must be one line of printable ASCII');
  else if (key !== '' && key.trim() === '') findings.lack(path, 'the key is blank');
  return key.trim();
}
