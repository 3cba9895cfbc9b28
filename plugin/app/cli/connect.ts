/** Finds the running controller's address, key and certificate authority, in the same places as the controller did. */
import { isIPv6 } from 'node:net';
import { userInfo } from 'node:os';
import { ControllerClient } from '../../client/client.js';
import { isControllerUrl, type Target } from '../../client/transport.js';
import { ConfigError, loadSettings } from '../../config/load.js';
import type { Settings } from '../../config/settings.js';
import { withUsualBrackets } from '../../config/values.js';
import type { Context } from './context.js';
import { CliError, EXIT } from './exit.js';

const DEFAULT_LISTEN = '9280';

export function connect(context: Context): ControllerClient {
  const target = locate(context);
  const onLeader = (url: string): void =>
    context.terminal.note(`${target.url} is a standby; asking the leader at ${url}`);
  return new ControllerClient({ ...target, by: userOf(context.env), onLeader });
}

/** Under sudo, this is the user who ran sudo. The lookup fails in a container whose user has no name. */
function userOf(env: Context['env']): string | undefined {
  try {
    return env.SUDO_USER || userInfo().username;
  } catch {
    return env.USER;
  }
}

export function locate({ env, config, url: flag }: Pick<Context, 'env' | 'config' | 'url'>): Target {
  const namedUrl = flag ?? (env.APISIX_EC2_URL || undefined);
  const namedKey = env.APISIX_EC2_API_KEY || undefined;
  let settings: Settings | undefined;
  try {
    if (config !== undefined) settings = loadSettings(config, env);
  } catch (error) {
    // If the address and the key are both given, a broken file must not stop an operator from running `freeze`.
    if (!(error instanceof ConfigError && namedUrl !== undefined && namedKey)) throw error;
  }
  const listen = settings === undefined ? env.APISIX_EC2_LISTEN || DEFAULT_LISTEN : textOf(settings.listen);
  const tls = settings?.listenTls;

  const url = namedUrl ?? `${tls ? 'https' : 'http'}://${reachable(withUsualBrackets(listen.trim()))}`;
  if (!isControllerUrl(url)) {
    const source = flag !== undefined ? '--url' : namedUrl ? 'APISIX_EC2_URL' : 'APISIX_EC2_LISTEN';
    throw usage(`${source}: expected an address such as http://127.0.0.1:9280, with no user, password or query`);
  }
  if (new URL(url).port === '0') throw usage('the controller listens on a port of its own choosing; give --url');

  const key = (
    namedKey ??
    settings?.apiKey ??
    settings?.readKey ??
    settings?.gatewayKey ??
    env.APISIX_ADMIN_KEY
  )?.trim();
  if (!key) throw usage('no key for the controller; give --config, or set APISIX_EC2_API_KEY or APISIX_ADMIN_KEY');
  if (!/^[ -~]+$/.test(key)) throw usage('the key has a character that cannot stand in a header');
  return { url, key, ca: tls?.ca, ownCertificate: namedUrl === undefined ? tls?.cert : undefined };
}

function textOf({ host, port }: Settings['listen']): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

/** A controller that listens on every address is reached on 127.0.0.1, since many containers lack ::1. */
function reachable(listen: string): string {
  return listen.replace(/^(0\.0\.0\.0:|\[::\]:)?(?=\d+$)/, '127.0.0.1:');
}

function usage(message: string): CliError {
  return new CliError('usage', EXIT.usage, message);
}
