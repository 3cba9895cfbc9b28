/** The settings of each adapter, after loading. */
import type { Scope } from './cloud.js';

/** PEM text. */
export interface TlsSettings {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

export interface GatewaySettings {
  readonly urls: readonly string[];
  readonly key: string;
  readonly tls: TlsSettings;
  readonly readTimeoutMs: number;
  readonly writeTimeoutMs: number;
}

/** A base identity (keys, a profile, or else the default chain), and optionally a role to assume with it. */
export interface CredentialSettings {
  readonly keys?: { readonly accessKeyId: string; readonly secretAccessKey: string; readonly sessionToken?: string };
  readonly profile?: string;
  readonly roleArn?: string;
  readonly externalId?: string;
}

export interface AwsSettings {
  readonly credentials: ReadonlyMap<string, CredentialSettings>;
  /** The time limit for one page or one call, including its credentials and retries. */
  readonly timeoutMs: number;
  /** The fraction of each account's and region's rate limit that we may use, above 0 and up to 1. */
  readonly rateShare: number;
}

export interface HookSettings extends Scope {
  readonly name: string;
  /** The hook is completed only in these groups, where `*` is a wildcard. An empty list means all groups. */
  readonly groups: readonly string[];
}

export interface DrainHookSettings extends HookSettings {
  readonly drainMs: number;
  /** How long the node may keep serving while it waits for a replacement. */
  readonly maxWaitMs: number;
}

export interface LaunchHookSettings extends HookSettings {
  readonly timeoutMs: number;
}

export interface EtcdSettings {
  readonly endpoints: readonly string[];
  /** The gateway's prefix, which we only read. */
  readonly prefix: string;
  /** The prefix under which we write the leader's key. */
  readonly electionPrefix: string;
  readonly auth?: { readonly user: string; readonly password: string };
  readonly tls: TlsSettings;
}

/** Where in S3 this installation keeps its state. */
export interface StateLocation extends Scope {
  readonly bucket: string;
  /** What the keys of our objects begin with. It ends with a slash. */
  readonly prefix: string;
}
