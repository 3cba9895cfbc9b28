/**
 * The keys of one credentials entry in one region. They are renewed ahead of time, and never used once expired or
 * refused. An entry yields the identity that it names or an error, never some other identity.
 *
 * Each renewal makes new SDK providers, since an old one never sees a rotated file and clings to expired keys.
 */

import type { Clock } from '../../lib/clock.js';
import type { CredentialSettings } from '../../model/settings.js';
import { type Handler, sdk } from './sdk.js';

export interface Keys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  readonly accountId?: string;
  readonly expiration?: Date;
}

const RENEW_AHEAD_MS = 5 * 60_000;
/** For keys without an expiry, which may come from a file that someone rotates. */
const REREAD_MS = 5 * 60_000;
const RETRY_MS = 15_000;
const EXPIRY_MARGIN_MS = 10_000;

/** `requestHandler` carries the calls to STS or SSO, which no signal given to another client would reach. */
export async function loadKeys(entry: CredentialSettings, region: string, requestHandler: Handler): Promise<Keys> {
  const { keys, profile, roleArn, externalId } = entry;
  const clientConfig = { region, requestHandler };
  const options = { clientConfig, ignoreCache: true };
  let base: Keys;
  if (keys !== undefined) base = { ...keys };
  else if (profile !== undefined) base = await sdk.credentials().fromIni({ ...options, profile })();
  else base = await sdk.credentials().fromNodeProviderChain(options)();
  if (roleArn === undefined) return base;
  const params = { RoleArn: roleArn, ExternalId: externalId, RoleSessionName: 'apisix-ec2' };
  return sdk.credentials().fromTemporaryCredentials({ masterCredentials: base, params, clientConfig })();
}

export class Identity {
  readonly #clock: Clock;
  readonly #load: () => Promise<Keys>;
  #held: { readonly keys: Keys; readonly usableUntil: number } | undefined;
  #renewAt = 0;
  #renewal: Promise<Keys> | undefined;

  /** `load` must have a deadline. */
  constructor(clock: Clock, load: () => Promise<Keys>) {
    this.#clock = clock;
    this.#load = load;
  }

  async keys(): Promise<Keys> {
    const now = this.#clock.now();
    const held = this.#held;
    if (held === undefined || now >= held.usableUntil) return this.#renew();
    if (now >= this.#renewAt) {
      this.#renewAt = now + RETRY_MS;
      // Nobody waits for this. If it goes on failing, the caller who finds the keys expired gets the error.
      this.#renew().catch(() => {});
    }
    return held.keys;
  }

  /** AWS refused these keys. */
  forget(keys: Keys): void {
    if (this.#held?.keys === keys) this.#held = undefined;
  }

  /** AWS denied an action, which is also how it answers a session that was revoked. */
  doubt(): void {
    this.#renewAt = Math.min(this.#renewAt, this.#clock.now() + RETRY_MS);
  }

  #renew(): Promise<Keys> {
    this.#renewal ??= this.#load()
      .then((keys) => {
        const now = this.#clock.now();
        const lifeMs = (keys.expiration?.getTime() ?? Infinity) - Date.now();
        this.#held = { keys, usableUntil: now + lifeMs - EXPIRY_MARGIN_MS };
        this.#renewAt = now + (keys.expiration ? Math.max(lifeMs / 2, lifeMs - RENEW_AHEAD_MS) : REREAD_MS);
        return keys;
      })
      .finally(() => {
        this.#renewal = undefined;
      });
    return this.#renewal;
  }
}
