/** The controller as a library. Signals, uncaught errors and the exit code are the caller's. */
import { ConfigError } from '../config/error.js';
import { type ConfigInput, type Environment, withProfileRegion } from '../config/load.js';
import type { Log } from '../lib/log.js';
import type { ControllerStatus, HistoryEvent, UpstreamStatus } from '../model/status.js';
import { Replica } from './replica.js';

export interface ServiceOptions {
  /** The controller's file. Without it or `config`, the environment must name the gateway. */
  readonly file?: string;
  /** In place of `file`: what the file would hold. */
  readonly config?: ConfigInput;
  /** For the configuration. Default: `process.env`, which the AWS SDK reads in any case. */
  readonly env?: Environment;
  /** Default: pino on standard output. If it has a `level`, a reload that changes `log_level` sets it. */
  readonly log?: Log;
}

export interface Service {
  /** Where the status API listens. */
  readonly statusUrl: string;
  /** As the status API gives them. `undefined` on a standby, and after `stop`. */
  status(): { readonly controller: ControllerStatus; readonly upstreams: readonly UpstreamStatus[] } | undefined;
  /** The history from this service's start, and then as it happens. It ends after `stop`. */
  events(): AsyncIterable<HistoryEvent>;
  /** Reads the files again, and tells whether they are now in effect. It never rejects; the log says what is wrong. */
  reload(): Promise<boolean>;
  /** Lets writes in flight finish, and hands over to a standby. */
  stop(): Promise<void>;
}

/** Rejects with a `ConfigError` for an operator's mistake. An unreachable gateway, AWS or etcd is waited for. */
export async function startService({ file, config, env = process.env, log }: ServiceOptions = {}): Promise<Service> {
  if (file !== undefined && config !== undefined) {
    throw new ConfigError([{ file, line: undefined, field: 'config', message: 'give file or config, not both' }]);
  }
  const replica = new Replica(file ?? config, await withProfileRegion(env), log);
  return {
    statusUrl: await replica.start(),
    status: () => replica.status(),
    events: () => replica.events(),
    reload: async () => replica.reload(),
    stop: () => replica.stop(),
  };
}
