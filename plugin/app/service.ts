/** Runs the controller as a library. The caller handles signals, uncaught errors and the exit code. */
import { withProfileRegion } from '../config/load.js';
import type { Log } from '../lib/log.js';
import type { HistoryEvent } from '../model/history.js';
import type { ControllerStatus, UpstreamStatus } from '../model/status.js';
import { Replica } from './replica.js';
import { type ConfigOptions, sourceOf } from './source.js';

export interface ServiceOptions extends ConfigOptions {
  /** The default is pino on standard output. If the logger has a `level`, a reload that changes `log_level` sets it. */
  readonly log?: Log;
}

export interface Service {
  /** Where the status API listens. */
  readonly statusUrl: string;
  /** Gives the same status as the status API, or `undefined` on a standby and after `stop`. */
  status(): { readonly controller: ControllerStatus; readonly upstreams: readonly UpstreamStatus[] } | undefined;
  /** Yields the events since this service started, and then each new one. It ends after `stop`. */
  events(): AsyncIterable<HistoryEvent>;
  /** Reads the files again, and tells whether they are now in effect. It never rejects; the log says what is wrong. */
  reload(): Promise<boolean>;
  /** Lets writes in flight finish, and hands over to a standby. */
  stop(): Promise<void>;
}

/**
 * Rejects with a `ConfigError` for an operator's mistake. If the gateway, AWS or etcd is unreachable, the service
 * starts and keeps trying.
 */
export async function startService(options: ServiceOptions = {}): Promise<Service> {
  const replica = new Replica(sourceOf(options), await withProfileRegion(options.env ?? process.env), options.log);
  return {
    statusUrl: await replica.start(),
    status: () => replica.status(),
    events: () => replica.events(),
    reload: async () => replica.reload(),
    stop: () => replica.stop(),
  };
}
