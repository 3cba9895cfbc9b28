/** The port through which instances are probed. */
import { compareText } from '../lib/collections.js';

/** How to ask an instance whether it can serve. */
export interface Check {
  readonly kind: 'http' | 'tcp' | 'grpc';
  /** The path of the GET, or the gRPC service, where '' is the whole server. */
  readonly path: string;
  /** The gRPC method to call. `undefined` is the standard health check. */
  readonly method?: string | undefined;
  /** Extra HTTP headers, or gRPC metadata. Their values may be secrets, and so may the query of `path`. */
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /** `undefined` is the node's own port. */
  readonly port: number | undefined;
  /** The name for `Host`, SNI or gRPC's authority. It is never looked up in DNS. */
  readonly hostHeader: string | undefined;
  readonly tls: boolean;
  readonly timeoutMs: number;
  /** The HTTP statuses or gRPC codes that pass. `undefined` is any 2xx, or gRPC's OK. */
  readonly statuses: readonly number[] | undefined;
  /** How many passes in a row make an instance healthy. */
  readonly successes: number;
  /** If set, a healthy instance is still probed. Otherwise it stays healthy once it has passed. */
  readonly watch: { readonly intervalMs: number; readonly failures: number } | undefined;
  /**
   * A hash of the other fields. It goes into the declaration's stored hash, so a new field must default to `undefined`.
   */
  readonly key: string;
}

export interface ProbeTarget {
  readonly instanceId: string;
  /** The instance's own address; an IPv6 one in brackets. */
  readonly host: string;
  /** The port to probe, which is `check.port` if that is set. */
  readonly port: number;
  readonly check: Check;
}

export function probeKey({ instanceId, host, port, check }: ProbeTarget): string {
  return `${instanceId} ${host} ${port} ${check.key}`;
}

export interface ProbeFailure {
  /** Why the probe failed, as a sentence. It quotes no secret, and nothing that the instance sent. */
  readonly problem: string;
  /**
   * `strong`: the instance answered, with a wrong status, a refused or reset connection, or a failed TLS handshake.
   * `weak`: it did not answer, or the controller could not ask. The fault may then be the controller's own.
   */
  readonly evidence: 'strong' | 'weak';
}

/** Resolves to `undefined` when the probe passes. It never rejects. */
export type Probe = (target: ProbeTarget) => Promise<ProbeFailure | undefined>;

/** The headers of a probe, apart from `Host`. They are sorted, so that their order in a declaration causes no write. */
export function headersOf({ headers = {} }: Check): [name: string, value: string][] {
  const hasAgent = Object.keys(headers).some((name) => name.toLowerCase() === 'user-agent');
  const all = hasAgent ? headers : { 'User-Agent': 'apisix-ec2', ...headers };
  return Object.entries(all).sort(([a], [b]) => compareText(a, b));
}
