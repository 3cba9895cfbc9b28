/** How a caller of the library names the controller's configuration. */
import { ConfigError, type ConfigInput, type ConfigSource, type Environment } from '../config/load.js';

export interface ConfigOptions {
  /** The controller's file. Without it or `config`, the environment must name the gateway. */
  readonly file?: string;
  /** The same keys as an object, in place of `file`. */
  readonly config?: ConfigInput;
  /** The variables to read the configuration from. The default is `process.env`, which the AWS SDK always reads. */
  readonly env?: Environment;
}

export function sourceOf({ file, config }: ConfigOptions): ConfigSource {
  if (file === undefined || config === undefined) return file ?? config;
  throw new ConfigError([{ file, line: undefined, field: 'config', message: 'give file or config, not both' }]);
}
