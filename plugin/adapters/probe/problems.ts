/** Why a probe got no answer, as a sentence. It is the same for the same cause, and quotes nothing that the peer sent. */
import type { ProbeTarget } from '../../model/probe.js';

export function describeError(error: unknown, { port, check }: ProbeTarget): string {
  const code = error instanceof Object && 'code' in error ? String(error.code) : 'no code';
  const sentences: readonly (readonly [RegExp, string])[] = [
    [/^ETIMEDOUT$/, `no answer within ${check.timeoutMs / 1000} s`],
    [/^ECONNREFUSED$/, `port ${port} refused the connection`],
    [/^E(CONNRESET|PIPE)$/, `port ${port} closed the connection without an answer`],
    [/^E(HOST|NET)(UNREACH|DOWN)$|^EAFNOSUPPORT$/, 'the controller has no route to its address'],
    [/^E(ACCES|PERM)$/, "the controller's host does not allow the connection"],
    [/^E(MFILE|NFILE|NOBUFS|ADDRNOTAVAIL)$/, `the controller could not open a socket (${code})`],
    [/^HPE_HEADER_OVERFLOW$/, `port ${port} answered with headers that are too large`],
    [/^HPE_/, `port ${port} did not answer in HTTP/1.1${check.tls ? '' : '; it may expect TLS or gRPC'}`],
    [/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/, `port ${port} does not speak TLS`],
    [/ALERT_CERTIFICATE_REQUIRED/, `port ${port} wants a client certificate; see probes.tls`],
    [/ALERT_.*(CERTIFICATE|UNKNOWN_CA)/, `port ${port} refused the client certificate of probes.tls`],
    [/^ERR_OSSL_/, 'the certificate or key of probes.tls cannot be used'],
    [/^ERR_SSL_|^EPROTO$/, `the TLS handshake with port ${port} failed; it may want a client certificate or a host`],
    [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/, 'its certificate has expired, or is not valid yet'],
    [/CERT|^UNABLE_TO_/, 'its certificate is not from the authority of probes.tls'],
    [/^ERR_(UNESCAPED_CHARACTERS|INVALID_CHAR)$/, 'the path or host of the probe has a character that HTTP forbids'],
  ];
  return sentences.find(([codes]) => codes.test(code))?.[1] ?? `the connection to port ${port} failed (${code})`;
}
