/**
 * The `checks` that `health` gives the gateway. They are a fallback for the time when no controller runs, so they must
 * do no harm: they must not fail a node that our own probe would pass, and must not slow the gateway down.
 */
import type { JsonObject } from '../../admin-client/wire.js';
import { type Check, headersOf } from '../model/probe.js';
import type { Serving } from '../model/selector.js';
import { expandStatuses, rewrittenHost } from './probes.js';

/**
 * A worker serves no request while it builds a checker. That takes 0.5 s for 1,000 nodes, and grows with their square.
 */
const MAX_CHECKED_NODES = 200;

/**
 * APISIX's passive checks are on unless each counter is 0. Two dropped connections would take a healthy node out, and
 * ordinary replies would bring back a node that fails its check.
 */
const NO_PASSIVE_CHECKS = { healthy: { successes: 0 }, unhealthy: { tcp_failures: 0, timeouts: 0, http_failures: 0 } };

/**
 * An upstream has one check for all its nodes. So if the sources' checks differ, the gateway only opens a connection.
 */
export function checksFor(
  sources: readonly Serving[],
  upstream: JsonObject,
  hasClientCertificate: boolean,
): JsonObject | undefined {
  const check = sources.find(({ health }) => health)?.health;
  if (check === undefined) return undefined;
  const isShared = sources.every(({ health }) => health?.key === check.key);
  return gatewayChecks(isShared ? check : { ...check, kind: 'tcp', port: undefined }, upstream, hasClientCertificate);
}

/**
 * The gateway ignores a status that is in neither list, and never probes a state whose block is missing, so both are
 * written out. It counts intervals in whole seconds. Like our probes by default, it trusts any certificate.
 */
function gatewayChecks(check: Check, upstream: JsonObject, hasClientCertificate: boolean): JsonObject {
  const { port, hostHeader: host, statuses: passing = expandStatuses('200-299'), watch } = check;
  const interval = Math.ceil((watch?.intervalMs ?? 1) / 1000);
  const failures = watch?.failures;
  const healthy = { interval, successes: check.successes };
  const unhealthy = { interval, tcp_failures: failures, timeouts: failures };
  const connect = { type: 'tcp', timeout: check.timeoutMs / 1000, ...(port && { port }), healthy, unhealthy };
  if (!canSendSameRequest(check, upstream, hasClientCertificate))
    return { active: connect, passive: NO_PASSIVE_CHECKS };
  const failing = expandStatuses('200-599').filter((status) => !passing.includes(status));
  const active = {
    ...connect,
    ...(check.tls ? { type: 'https', https_verify_certificate: false } : { type: 'http' }),
    ...(host && { host }),
    http_path: check.path,
    req_headers: headersOf(check).map(([name, value]) => `${name}: ${value}`),
    healthy: { ...healthy, http_statuses: passing },
    unhealthy: { ...unhealthy, http_failures: failures, ...(failing.length > 0 && { http_statuses: failing }) },
  };
  return { active, passive: NO_PASSIVE_CHECKS };
}

function canSendSameRequest(
  { kind, tls, hostHeader }: Check,
  upstream: JsonObject,
  hasClientCertificate: boolean,
): boolean {
  // Under `pass_host: rewrite`, the gateway sends `upstream_host` and ignores the check's own host.
  if (kind !== 'http' || (rewrittenHost(upstream) ?? hostHeader) !== hostHeader) return false;
  // The gateway shows no client certificate. Its SNI name is the whole Host, even if that is an address or has a port.
  const isPlainName = hostHeader !== undefined && !/:|^[\d.]+$/.test(hostHeader);
  return !tls || (isPlainName && !hasClientCertificate);
}

/**
 * The upstream's fields for this many nodes. The number of nodes changes only with a write, so an upstream that crosses
 * the limit causes no write of its own. Declared `checks` are the user's, and always stay.
 */
export function fieldsFor(
  {
    upstream,
    input,
  }: { readonly upstream: JsonObject; readonly input: { readonly upstream?: JsonObject | undefined } },
  nodeCount: number,
): JsonObject {
  return nodeCount > MAX_CHECKED_NODES ? (input.upstream ?? {}) : upstream;
}
