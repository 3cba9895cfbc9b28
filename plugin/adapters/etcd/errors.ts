/** Why an exchange with etcd failed. Callers decide by `kind`, and only this file reads etcd's messages. */
import { messageOf } from '../../lib/log.js';

export type EtcdErrorKind =
  /** The connection failed or broke. */
  | 'unreachable'
  /** Nothing came in the time allowed. */
  | 'silent'
  /** What answered is not etcd's JSON gateway. */
  | 'foreign'
  /** The token has expired, so logging in again fixes it. */
  | 'stale-token'
  /** The password is missing or wrong. */
  | 'bad-login'
  | 'auth-disabled'
  | 'forbidden'
  | 'no-lease'
  /** etcd gave some other error, such as a compacted history or no quorum. */
  | 'refused';

export class EtcdError extends Error {
  override readonly name = 'EtcdError';
  readonly kind: EtcdErrorKind;

  constructor(kind: EtcdErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

/**
 * Errors are told apart by their message, as in etcd's own client, because one gRPC code covers a wrong password, a
 * missing token and a bad argument.
 */
const REFUSALS: readonly (readonly [RegExp, EtcdErrorKind])[] = [
  [/invalid auth token|revision of auth store is old|user name is empty/, 'stale-token'],
  [/authentication failed/, 'bad-login'],
  [/authentication is not enabled/, 'auth-disabled'],
  [/permission denied/, 'forbidden'],
  [/lease not found/, 'no-lease'],
];

export function refusal(message: string): EtcdError {
  return new EtcdError(REFUSALS.find(([words]) => words.test(message))?.[1] ?? 'refused', message);
}

export function kindOf(error: unknown): EtcdErrorKind {
  return error instanceof EtcdError ? error.kind : 'unreachable';
}

/** Combines the failures of all endpoints. The error of a member that answered says more, so it decides the kind. */
export function combined(failures: readonly EtcdError[]): EtcdError {
  const answered = failures.find(({ kind }) => !['unreachable', 'silent', 'foreign'].includes(kind));
  const cause = answered ?? failures[0];
  return new EtcdError(kindOf(cause), failures.map(messageOf).join('; '), { cause });
}
