/** The settings that decide what is declared, and how the controller follows it. */
import type { JsonObject } from '../../admin-client/wire.js';
import type { Queue } from '../model/cloud.js';
import type { AwsSettings, DrainHookSettings, LaunchHookSettings, TlsSettings } from '../model/settings.js';
import type { DeclarationInput } from './schema.js';

export interface FileDeclaration {
  /**
   * For example, `file:controller.yaml`. It has no line number, so that it stays the same when other lines are edited.
   */
  readonly place: string;
  readonly input: DeclarationInput;
  /** The route, service or plugin config that contains it, if it comes from a file for the gateway. */
  readonly resource?: JsonObject;
}

/** What the controller itself needs. */
export interface ControllerSettings {
  readonly mode?: 'admin' | 'discovery';
  readonly owner: string;
  readonly region: string | undefined;
  readonly refreshIntervalMs: number;
  readonly scanIntervalMs: number;
  readonly upstreams: readonly FileDeclaration[];
  /** Gateways can report their traffic only if this is set. */
  readonly gatewayKey?: string;
  readonly aws: AwsSettings;
  readonly probeTls?: TlsSettings;
  readonly queue: Queue | undefined;
  readonly hooks: readonly DrainHookSettings[];
  readonly launchHooks: readonly LaunchHookSettings[];
}
