/** `ready` and `health` as checks for the controller, and `health` as the gateway's own `checks`. */
import type { JsonObject } from '../../admin-client/wire.js';
import { durationMs } from '../lib/duration.js';
import type { Check } from '../model/probe.js';
import { hashOf } from './hash.js';
import type { ProbeInput } from './schema.js';

/** The statuses that the gateway's schema lets a check name. */
const STATUSES = range(200, 599);

export function usesTls({ scheme }: JsonObject): boolean {
  return scheme === 'https' || scheme === 'grpcs' || scheme === 'tls';
}

export function kindsOf({ http_path: path, tcp, grpc }: ProbeInput): Check['kind'][] {
  const given = { http: path, tcp, grpc };
  return (['http', 'tcp', 'grpc'] as const).filter((kind) => given[kind]);
}

/** `undefined` if the block names no probe. */
export function checkOf(input: ProbeInput, upstream: JsonObject, watch?: Check['watch']): Check | undefined {
  const [kind] = kindsOf(input);
  if (kind === undefined) return undefined;
  const check = {
    kind,
    path: input.http_path ?? (typeof input.grpc === 'string' ? input.grpc : ''),
    port: input.port,
    hostHeader: input.host ?? rewrittenHost(upstream),
    tls: input.tls ?? usesTls(upstream),
    timeoutMs: durationMs(input.timeout ?? '2s'),
    statuses: input.statuses && expandStatuses(input.statuses),
    successes: input.successes ?? 1,
    watch,
  };
  return { ...check, key: hashOf(check) };
}

export function rewrittenHost({ pass_host: passHost, upstream_host: host }: JsonObject): string | undefined {
  return passHost === 'rewrite' && typeof host === 'string' ? host : undefined;
}

/** In order, and each once. A range that runs backwards gives none. */
export function expandStatuses(statuses: readonly (number | string)[]): number[] {
  const ranges = statuses.map((status) => String(status).split('-').map(Number));
  return STATUSES.filter((status) => ranges.some(([from = 0, to = from]) => from <= status && status <= to));
}

/**
 * The gateway ignores a status that is in neither list, and never probes a state whose block is missing, so all is
 * spelt out. It has no gRPC check, and counts intervals in whole seconds. Like our probes, it trusts any certificate.
 */
export function gatewayChecks(check: Check): JsonObject {
  const { kind, port, hostHeader: host, statuses: passing = range(200, 299), watch } = check;
  const interval = Math.ceil((watch?.intervalMs ?? 1) / 1000);
  const failures = watch?.failures;
  const healthy = { interval, successes: check.successes };
  const unhealthy = { interval, tcp_failures: failures, timeouts: failures };
  const active = { type: 'tcp', timeout: check.timeoutMs / 1000, ...(port && { port }), healthy, unhealthy };
  if (kind !== 'http') return { active };
  const failing = STATUSES.filter((status) => !passing.includes(status));
  return {
    active: {
      ...active,
      ...(check.tls ? { type: 'https', https_verify_certificate: false } : { type: 'http' }),
      ...(host && { host }),
      http_path: check.path,
      healthy: { ...healthy, http_statuses: passing },
      unhealthy: { ...unhealthy, http_failures: failures, ...(failing.length > 0 && { http_statuses: failing }) },
    },
  };
}

function range(from: number, to: number): number[] {
  return Array.from({ length: to - from + 1 }, (_, index) => from + index);
}
