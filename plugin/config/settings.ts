/** A configuration after loading: checked, with defaults applied, durations in numbers and key files read. */
import type { ControllerSettings } from '../declarations/settings.js';
import type { EtcdSettings, GatewaySettings } from '../model/settings.js';

export interface Settings extends ControllerSettings {
  readonly gateway: GatewaySettings;
  readonly listen: { readonly host: string; readonly port: number };
  /** The status API's key. */
  readonly apiKey: string;
  readonly logLevel: 'debug' | 'info' | 'warn' | 'error';
  readonly etcd: EtcdSettings | undefined;
}
