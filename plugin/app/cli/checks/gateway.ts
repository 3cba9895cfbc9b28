/** Checks each Admin API address by itself, since a client of all of them would hide a broken one. Nothing is stored. */
import { AdminClient, AdminError, type AdminErrorKind } from '../../../../admin-client/index.js';
import { PLUGIN } from '../../../config/resources.js';
import { readResources } from '../../../controller/scanner.js';
import type { Resource } from '../../../declarations/resources.js';
import type { GatewaySettings } from '../../../model/settings.js';
import { type Check, failed, ok, warning } from './check.js';

export interface GatewayReport {
  readonly checks: readonly Check[];
  /** `undefined` when no address could be read. */
  readonly resources: readonly Resource[] | undefined;
}

const OLDEST_MINOR = 9;
const NEWEST_MINOR = 18;
/** All are on by default, so a gateway with none has probably lost its default list. */
const AUTH_PLUGINS = ['key-auth', 'jwt-auth', 'basic-auth'];

const URL_MEND = "Set gateway.url or APISIX_ADMIN_URL to the gateway's deployment.admin.admin_listen (port 9180).";
const KEY_MEND =
  "Set gateway.key or APISIX_ADMIN_KEY to a key with role admin, from the gateway's deployment.admin.admin_key.";

const DIAGNOSES: Partial<Record<AdminErrorKind, readonly [check: string, mend: string]>> = {
  unreachable: ['gateway-url', `${URL_MEND} Check that APISIX is running.`],
  timeout: ['gateway-url', 'Check firewalls on the way, and that the gateway can reach its etcd.'],
  tls: ['gateway-tls', "Check the URL's scheme, gateway.tls.ca_file and, for mutual TLS, cert_file and key_file."],
  unauthorized: ['gateway-key', KEY_MEND],
  'not-allowed': ['gateway-allow-list', "Add this host's address to the gateway's deployment.admin.allow_admin."],
  standalone: ['gateway-mode', 'Run APISIX with config_provider: etcd. Standalone mode is not supported.'],
  'api-v2': ['gateway-api-version', 'Set deployment.admin.admin_api_version to v3, and reload the gateway.'],
  'etcd-unavailable': ['gateway-etcd', "Restore the gateway's etcd, or correct its deployment.etcd.host."],
  'etcd-empty': ['gateway-etcd', "Correct the gateway's deployment.etcd.prefix, or restore etcd from a backup."],
  'reply-too-large': ['gateway-size', 'Split the routes over several gateways.'],
};

export async function checkGateway(settings: GatewaySettings, usesFileForm: boolean): Promise<GatewayReport> {
  const checks: Check[] = [];
  let resources: Resource[] | undefined;
  for (const url of settings.urls) {
    const client = new AdminClient({ ...settings, urls: [url] });
    try {
      // A scan stalls the worker that serves it, so the other addresses get only the smallest list.
      if (resources === undefined) resources = [...(await readResources(client, false)).values()];
      else await client.list('plugin_configs');
      checks.push(ok('gateway-url', `${url} speaks Admin API v3, and takes the key`));
      checks.push(versionCheck(url, await client.version()));
      checks.push(
        (await client.mayWrite())
          ? ok('gateway-role', `${url}: the key may write`)
          : failed('gateway-role', `${url}: the key has the viewer role, and cannot write upstreams`, KEY_MEND),
      );
      const declarer = resources.find((resource) => resource.declared !== undefined);
      checks.push(await pluginCheck(client, url, usesFileForm && declarer === undefined));
    } catch (error) {
      if (!(error instanceof AdminError)) throw error;
      const [check, mend] = DIAGNOSES[error.kind] ?? ['gateway-url', URL_MEND];
      checks.push(failed(check, error.message, mend));
    } finally {
      await client.close();
    }
  }
  return { checks, resources };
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
    const mend =
      'Copy the files under `apisix-ec2 lua-path` to DIR on the gateway; in its config.yaml, under apisix, set ' +
      'extra_lua_path: DIR/?.lua and lua_module_hook: aws-discovery-hook; restart it. Do not add a `plugins:` list.';
    return failed('plugin', message, mend);
  }
  for (const name of AUTH_PLUGINS)
    if (await client.hasPlugin(name)) return ok('plugin', `${url}: ${PLUGIN} is enabled`);
  return warning(
    'plugin',
    `${url}: ${PLUGIN} is enabled, but none of ${AUTH_PLUGINS.join(', ')} is: routes that use them are open to all`,
    "Unless that is meant, take `plugins:` out of the gateway's config.yaml. It replaces the default list.",
  );
}
