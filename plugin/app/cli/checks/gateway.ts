/**
 * Checks each Admin API address by itself, since a client of all of them would hide a broken one. Nothing is stored.
 */
import { AdminClient, AdminError, type AdminErrorKind } from '../../../../admin-client/index.js';
import { gatewayPorts } from '../../../adapters/gateway/ports.js';
import { PLUGIN } from '../../../config/resources.js';
import { readResources } from '../../../controller/scanner.js';
import type { Resource } from '../../../declarations/resources.js';
import type { StoredUpstream } from '../../../model/ports.js';
import type { GatewaySettings } from '../../../model/settings.js';
import { type Check, failed, ok, warning } from './check.js';
import { checkCluster } from './cluster.js';
import { FOLLOWER_MEND } from './feed.js';
import { LUA_MEND } from './link.js';

interface Contents {
  readonly resources: readonly Resource[];
  readonly upstreams: readonly StoredUpstream[];
  readonly gaps: readonly string[];
}

export interface GatewayReport {
  readonly checks: readonly Check[];
  /** The addresses that could be read. */
  readonly working: readonly string[];
  /** This is `undefined` if no address could be read. */
  readonly contents: Contents | undefined;
}

const OLDEST_MINOR = 9;
const NEWEST_MINOR = 18;
/** These are all on by default, so a gateway that has none of them has probably lost its default list of plugins. */
const AUTH_PLUGINS = ['key-auth', 'jwt-auth', 'basic-auth'];

const URL_MEND =
  "Set gateway.url or APISIX_ADMIN_URL to the gateway's deployment.admin.admin_listen (port 9180). A standalone " +
  'gateway has none: for that, use gateway.mode: discovery (docs/standalone.md).';
const STANDALONE_MEND =
  "Use discovery mode (docs/standalone.md). In the controller's file, set gateway: {mode: discovery}, state_dir and " +
  `gateway_key_file, and declare under upstreams. ${FOLLOWER_MEND} Or run APISIX with config_provider: etcd.`;
const GAP_MEND =
  'Delete or replace a key that cannot be read, with etcdctl. For a missing collection, restore whatever it held, and ' +
  'restart one gateway node, which creates it.';
const CRASH_MEND =
  "See the gateway's error log. APISIX 3.18 fails a whole list if one value in etcd is a number, true or null.";
const KEY_MEND =
  "Set gateway.key or APISIX_ADMIN_KEY to a key with role admin, from the gateway's deployment.admin.admin_key.";

const DIAGNOSES: Partial<Record<AdminErrorKind, readonly [check: string, mend: string]>> = {
  unreachable: ['gateway-url', `Check that APISIX is running. ${URL_MEND}`],
  timeout: ['gateway-url', 'Check firewalls on the way, and that the gateway can reach its etcd.'],
  tls: ['gateway-tls', "Check the URL's scheme, gateway.tls.ca_file and, for mutual TLS, cert_file and key_file."],
  unauthorized: ['gateway-key', KEY_MEND],
  'not-allowed': ['gateway-allow-list', "Add this host's address to the gateway's deployment.admin.allow_admin."],
  standalone: ['gateway-mode', STANDALONE_MEND],
  'api-v2': ['gateway-api-version', 'Set deployment.admin.admin_api_version to v3, and reload the gateway.'],
  'etcd-unavailable': ['gateway-etcd', "Restore the gateway's etcd, or correct its deployment.etcd.host."],
  'etcd-empty': ['gateway-etcd', "Correct the gateway's deployment.etcd.prefix, or restore etcd from a backup."],
  'reply-too-large': ['gateway-size', 'Split the routes over several gateways.'],
};

export async function checkGateway(settings: GatewaySettings, usesFileForm: boolean): Promise<GatewayReport> {
  const checks: Check[] = [];
  const working: string[] = [];
  let contents: Contents | undefined;
  for (const url of settings.urls) {
    const client = new AdminClient({ ...settings, urls: [url] });
    try {
      // A scan blocks the worker that serves it, so the other addresses are asked only for the smallest list.
      if (contents === undefined) contents = await readContents(client);
      else await gatewayPorts(client).declarations.list('plugin_configs');
      working.push(url);
      checks.push(ok('gateway-url', `${url} speaks Admin API v3, and takes the key`));
      checks.push(versionCheck(url, await client.version()));
      checks.push(
        (await client.mayWrite())
          ? ok('gateway-role', `${url}: the key may write`)
          : failed('gateway-role', `${url}: the key has the viewer role, and cannot write upstreams`, KEY_MEND),
      );
      const declarer = contents.resources.find((resource) => resource.declared !== undefined);
      checks.push(await pluginCheck(client, url, usesFileForm && declarer === undefined));
    } catch (error) {
      if (!(error instanceof AdminError)) throw error;
      const unknown = ['gateway-url', error.status === 500 ? CRASH_MEND : URL_MEND] as const;
      const [check, mend] = DIAGNOSES[error.kind] ?? unknown;
      checks.push(failed(check, error.message, mend));
    } finally {
      await client.close();
    }
  }
  const gaps = contents?.gaps.map((gap) =>
    warning('gateway-etcd', `${gap}. Meanwhile no upstream is deleted`, GAP_MEND),
  );
  return {
    checks: [...checks, ...(gaps ?? []), ...(await checkCluster({ ...settings, urls: working }))],
    working,
    contents,
  };
}

async function readContents(client: AdminClient): Promise<Contents> {
  const { declarations, store } = gatewayPorts(client);
  const { resources, gaps } = await readResources(declarations, true);
  const upstreams = await store.list();
  // An empty gateway may mean a wiped etcd or a wrong prefix. In those cases this call throws an error that says so.
  if (resources.size + upstreams.items.length === 0) await client.list('routes', () => {});
  return { resources: [...resources.values()], upstreams: upstreams.items, gaps: [...gaps, ...upstreams.gaps] };
}

function versionCheck(url: string, version: string | undefined): Check {
  if (version === undefined) return ok('gateway-version', `${url} does not tell its version`);
  const [major, minor = 0] = version.split('.').map(Number);
  const message = `${url} is APISIX ${version}`;
  if (major === 3 && minor >= OLDEST_MINOR && minor <= NEWEST_MINOR) return ok('gateway-version', message);
  const mend = `Use APISIX 3.${OLDEST_MINOR} to 3.${NEWEST_MINOR}, or try this release outside production first.`;
  return warning('gateway-version', `${message}, which is untested`, mend);
}

async function pluginCheck(client: AdminClient, url: string, optional: boolean): Promise<Check> {
  if (!(await client.hasPlugin(PLUGIN))) {
    const message = `${url}: ${PLUGIN} is not enabled`;
    if (optional) return ok('plugin', `${message}, and the file form does not need it`);
    return failed('plugin', message, LUA_MEND);
  }
  for (const name of AUTH_PLUGINS)
    if (await client.hasPlugin(name)) return ok('plugin', `${url}: ${PLUGIN} is enabled`);
  return warning(
    'plugin',
    `${url}: ${PLUGIN} is enabled, but none of ${AUTH_PLUGINS.join(', ')} is: routes that use them are open to all`,
    "Unless that is meant, take `plugins:` out of the gateway's config.yaml. It replaces the default list.",
  );
}
