import type { ControllerError } from '../../client/error.js';

/** Exit codes. Scripts depend on them, so a number never changes its meaning. */
export const EXIT = { ok: 0, failed: 1, usage: 2, unavailable: 3, notFound: 4, unconfirmed: 5, changes: 6 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export const EXIT_MEANINGS: Record<ExitCode, string> = {
  [EXIT.ok]: 'The command succeeded.',
  [EXIT.failed]: 'A check failed, or the command was refused.',
  [EXIT.usage]: 'The command line or the configuration is wrong.',
  [EXIT.unavailable]: 'The controller or the gateway is unavailable, or refused the key.',
  [EXIT.notFound]: 'There is no such upstream or instance.',
  [EXIT.unconfirmed]: 'Time ran out. The change may still take effect.',
  [EXIT.changes]: '`plan --exit-code` found changes.',
};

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

/** For each kind of failed call, this gives the exit code and any advice for the operator. */
const OUTCOMES = new Map<string, readonly [ExitCode, advice?: string]>([
  ['bad-request', [EXIT.usage]],
  ['not-measured', [EXIT.usage]],
  ['unauthorized', [EXIT.unavailable, "Give the controller's own --config, or set APISIX_EC2_API_KEY."]],
  ['forbidden', [EXIT.unavailable]],
  ['not-ready', [EXIT.unavailable]],
  ['not-a-controller', [EXIT.unavailable]],
  ['standby', [EXIT.unavailable, 'Name the leader with --url.']],
  ['unreachable', [EXIT.unavailable, 'Is it running? --url or --config names another.']],
  [
    'untrusted',
    [EXIT.unavailable, 'Name its authority in listen_tls.ca_file or NODE_EXTRA_CA_CERTS, and its host in --url.'],
  ],
  ['not-found', [EXIT.notFound]],
  ['unconfirmed', [EXIT.unconfirmed]],
  ['timeout', [EXIT.unconfirmed]],
  ['inconclusive', [EXIT.unconfirmed]],
]);

export function cliErrorOf({ kind, message }: ControllerError): CliError {
  const [exitCode, advice] = OUTCOMES.get(kind) ?? [EXIT.failed];
  return new CliError(kind, exitCode, advice === undefined ? message : `${message}. ${advice}`);
}
