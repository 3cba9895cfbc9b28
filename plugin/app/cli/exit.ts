/** Exit codes. Scripts depend on them, so a number never changes its meaning. */
export const EXIT = {
  ok: 0,
  /** The answer is no: a check failed, or a command was refused. */
  failed: 1,
  /** The command line or the configuration is wrong. */
  usage: 2,
  /** The controller or the gateway gave no answer: it is down, not ready or a standby, or it refused the key. */
  unavailable: 3,
  notFound: 4,
  /** Time ran out, or the gateway has not confirmed the outcome. It may yet come about. */
  unconfirmed: 5,
  /** Only from `plan --exit-code`. */
  changes: 6,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** A failure that the operator can act on from its message alone. */
export class CliError extends Error {
  override readonly name = 'CliError';
  /** The `error` field under --json. */
  readonly kind: string;
  readonly exitCode: ExitCode;

  constructor(kind: string, exitCode: ExitCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
    this.exitCode = exitCode;
  }
}
