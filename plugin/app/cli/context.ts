import type { Environment, Terminal } from './terminal.js';

/** What every command is given. */
export interface Context {
  readonly env: Environment;
  readonly terminal: Terminal;
  /** The configuration file, if there is one. */
  readonly config: string | undefined;
  /** The controller's status API, if it was named. */
  readonly url: string | undefined;
  readonly json: boolean;
}
