/** A configuration after loading: checked, with defaults applied, durations in numbers and key files read. */
import type { ControllerSettings } from '../declarations/settings.js';
import type { EtcdSettings, GatewaySettings, StateLocation, TlsSettings } from '../model/settings.js';

export interface Settings extends ControllerSettings {
  readonly mode: 'admin' | 'discovery';
  /** This is `undefined` in discovery mode, and only then. */
  readonly gateway: GatewaySettings | undefined;
  /** An absolute path. Discovery mode has this, `stateLocation` or both. */
  readonly stateDir: string | undefined;
  readonly stateLocation: StateLocation | undefined;
  /** The URL of this replica's status API, to which standbys send clients while it leads. */
  readonly advertiseUrl: string | undefined;
  readonly listen: { readonly host: string; readonly port: number };
  /** `ca` is what the commands trust. */
  readonly listenTls: (TlsSettings & { readonly cert: string; readonly key: string }) | undefined;
  /** The status API's key. Only discovery mode can lack it, and then has one of the other keys. */
  readonly apiKey: string | undefined;
  readonly readKey: string | undefined;
  readonly probeTls: TlsSettings;
  readonly logLevel: 'debug' | 'info' | 'warn' | 'error';
  readonly etcd: EtcdSettings | undefined;
}
