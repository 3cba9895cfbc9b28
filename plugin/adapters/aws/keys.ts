/**
 * Loads the keys of one credentials entry. It yields the identity that it names or an error, never some other identity.
 * Each load makes new SDK providers, since an old one never sees a rotated file and clings to expired keys.
 * A `credential_process` that hangs fails the call at its deadline, but the process is not killed.
 */
import type { CredentialSettings } from '../../model/settings.js';
import { type Handler, type Keys, sdk } from './sdk.js';

/** The profile whose settings apply. The SDK knows AWS_PROFILE, but not the older name that other tools take. */
export function profileOf(entry: CredentialSettings): string | undefined {
  const { AWS_PROFILE, AWS_DEFAULT_PROFILE, AWS_ACCESS_KEY_ID } = process.env;
  return entry.profile ?? (AWS_PROFILE || AWS_ACCESS_KEY_ID ? undefined : AWS_DEFAULT_PROFILE || undefined);
}

/** `requestHandler` carries the calls to STS or SSO, which no signal given to another client would reach. */
export async function loadKeys(entry: CredentialSettings, region: string, requestHandler: Handler): Promise<Keys> {
  const { keys, roleArn, externalId } = entry;
  const profile = profileOf(entry);
  const clientConfig = { profile, requestHandler };
  // The parent's region is only a default. One in `clientConfig` would override a profile's `sso_region`.
  const options = { clientConfig, parentClientConfig: { region }, ignoreCache: true };
  let base: Keys;
  if (keys !== undefined) base = { ...keys };
  else if (profile !== undefined) base = await sdk.credentials().fromIni({ ...options, profile })();
  else base = await sdk.credentials().fromNodeProviderChain(options)();
  if (roleArn === undefined) return base;
  const params = { RoleArn: roleArn, ExternalId: externalId, RoleSessionName: 'apisix-ec2' };
  const assuming = { masterCredentials: base, params, clientConfig: { ...clientConfig, region } };
  return sdk.credentials().fromTemporaryCredentials(assuming)();
}

/**
 * Gives the action of a call to STS or SSO, and the secrets in it. This is the only place where we see the secrets of a
 * profile or a web identity.
 */
export function inspectCall({ body, headers }: { body?: unknown; headers: Record<string, string> }) {
  const form = new URLSearchParams(String(body));
  const tokens = [headers['x-amz-security-token'], headers['x-amz-sso_bearer_token']];
  return { action: form.get('Action'), secrets: [...tokens, form.get('ExternalId'), form.get('WebIdentityToken')] };
}
