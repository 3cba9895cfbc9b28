/** What each kind of probe is given. */
import type { SecureContext } from 'node:tls';
import type { ProbeTarget } from '../../model/probe.js';

export interface Security {
  readonly secureContext: SecureContext;
  readonly rejectUnauthorized: boolean;
  checkServerIdentity(): undefined;
}

export interface Attempt {
  readonly target: ProbeTarget;
  /** An IP address, without brackets. */
  readonly address: string;
  /** For SNI, which takes neither a port nor an address. */
  readonly servername: string | undefined;
  /** `undefined` is cleartext. */
  readonly security: Security | undefined;
}
