export type AdminErrorKind =
  /** The connection could not be made, or it broke. */
  | 'unreachable'
  | 'timeout'
  | 'tls'
  /** The key is missing or wrong. Before 3.10 or so, also a viewer's key on a write. */
  | 'unauthorized'
  | 'viewer-role'
  /** The caller is outside `allow_admin`. */
  | 'not-allowed'
  | 'etcd-unavailable'
  | 'etcd-full'
  /** etcd was wiped, or the gateway has the wrong prefix. */
  | 'etcd-empty'
  | 'api-v2'
  | 'standalone'
  | 'proxy-port'
  | 'stream-disabled'
  /** A 200 that is not a whole list, or not the resource asked for. */
  | 'incomplete'
  /** The gateway found the document invalid. The message quotes its reason. */
  | 'refused'
  | 'in-use'
  | 'document-too-large'
  | 'reply-too-large'
  | 'unexpected';

export class AdminError extends Error {
  override readonly name = 'AdminError';
  readonly kind: AdminErrorKind;
  readonly status: number | undefined;

  constructor(kind: AdminErrorKind, message: string, options: { status?: number; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.kind = kind;
    this.status = options.status;
  }
}
