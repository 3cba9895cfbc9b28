/** Reads the proxy and the trusted certificate authorities from the environment, as AWS's own tools do. */
import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { createSecureContext, type SecureContext } from 'node:tls';
import { messageOf } from '../../lib/log.js';
import { RouteError } from './errors.js';
import { sdk } from './sdk.js';

export interface HttpProxy {
  /** It may hold a password. */
  readonly url: URL;
  /** How error messages name the proxy, without its password. */
  readonly name: string;
}

/** The lower-case spelling wins, as in curl and the AWS CLI. */
function variable(name: string): { readonly name: string; readonly value: string } | undefined {
  const spellings = [name.toLowerCase(), name].map((each) => ({ name: each, value: process.env[each]?.trim() ?? '' }));
  return spellings.find(({ value }) => value !== '');
}

/** The hosts that are reached without the proxy. undici does the matching. */
export function noProxy(): string {
  return variable('NO_PROXY')?.value ?? '';
}

export function proxyFor(target: URL): HttpProxy | undefined {
  const setting = variable(target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  if (setting === undefined) return undefined;
  const url = URL.parse(setting.value.includes('://') ? setting.value : `http://${setting.value}`);
  // A password with a bare / or # ends up in the path. The value is not quoted, since nothing tells which part is
  // secret.
  if (url === null || !/^https?:$/.test(url.protocol) || (url.pathname + url.search + url.hash).includes('@')) {
    throw new RouteError(
      'proxy',
      `${setting.name} is not an address such as http://proxy:3128, so AWS cannot be reached`,
    );
  }
  return { url, name: `the proxy ${url.host} of ${setting.name}` };
}

/** Parsing a system's whole bundle blocks for tens of milliseconds, and every scope asks for the same one. */
let parsed: { readonly ca: string; readonly context: SecureContext } | undefined;

/** The authorities that AWS_CA_BUNDLE or the profile's `ca_bundle` names. They replace Node's own. */
export async function trustedAuthorities(profile: string | undefined): Promise<SecureContext | undefined> {
  const { getProfileName, parseKnownFiles } = sdk.config();
  const named = process.env.AWS_CA_BUNDLE;
  const path = named || (await parseKnownFiles({ ignoreCache: true }))[getProfileName({ profile })]?.ca_bundle;
  if (!path) return undefined;
  const refuse = (why: string): RouteError =>
    new RouteError('authority', `${named ? 'AWS_CA_BUNDLE' : "the profile's ca_bundle"} names ${path}, ${why}`);
  const ca = await readFile(path.replace(/^~(?=\/)/, homedir()), 'utf8').catch((error: unknown) => {
    throw refuse(`which cannot be read (${messageOf(error)})`);
  });
  try {
    // Node's TLS would accept any text as a bundle, and then trust no server.
    new X509Certificate(ca);
  } catch {
    throw refuse('which holds no PEM certificate');
  }
  if (parsed?.ca !== ca) parsed = { ca, context: createSecureContext({ ca }) };
  return parsed.context;
}
