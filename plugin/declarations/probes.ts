/** Turns a `ready` or `health` block into the check that the controller runs. */
import type { JsonObject } from '../../admin-client/wire.js';
import { durationMs } from '../lib/duration.js';
import type { Check } from '../model/probe.js';
import { hashOf } from './hash.js';
import type { ProbeInput } from './schema.js';

export function usesTls({ scheme }: JsonObject): boolean {
  return scheme === 'https' || scheme === 'grpcs' || scheme === 'tls';
}

export function kindsOf({ http_path: path, tcp, grpc }: ProbeInput): Check['kind'][] {
  const given = { http: path, tcp, grpc };
  return (['http', 'tcp', 'grpc'] as const).filter((kind) => given[kind]);
}

/** Gives `undefined` if the block names no probe. */
export function checkOf(input: ProbeInput, upstream: JsonObject, watch?: Check['watch']): Check | undefined {
  const [kind] = kindsOf(input);
  if (kind === undefined) return undefined;
  const check = {
    kind,
    path: input.http_path ?? (typeof input.grpc === 'string' ? input.grpc : ''),
    method: input.grpc_method?.replace(/^\/?/, '/'),
    headers: input.headers,
    port: ownPort(input),
    hostHeader: input.host ?? rewrittenHost(upstream),
    tls: input.tls ?? usesTls(upstream),
    timeoutMs: durationMs(input.timeout ?? '2s'),
    statuses: input.statuses === undefined ? undefined : expandStatuses(input.statuses),
    successes: input.successes ?? 1,
    watch,
  };
  return { ...check, key: hashOf(check) };
}

export function rewrittenHost({ pass_host: passHost, upstream_host: host }: JsonObject): string | undefined {
  return passHost === 'rewrite' && typeof host === 'string' ? host : undefined;
}

/** Gives `undefined` if the probe goes to the node's port. */
export function ownPort({ port }: ProbeInput): number | undefined {
  return typeof port === 'number' ? port : undefined;
}

/** Reads a status such as `200`, `"200-399"` or `"200,302"` as ranges. */
export function rangesOf(status: number | string): { from: number; to: number }[] {
  return String(status)
    .split(',')
    .map((range) => range.split('-').map(Number))
    .map(([from = 0, to = from]) => ({ from, to }));
}

/** Gives each status once, in order, so that every spelling of the same statuses has the same hash. */
export function expandStatuses(statuses: NonNullable<ProbeInput['statuses']>): number[] {
  const ranges = [statuses].flat().flatMap(rangesOf);
  return [...Array(600).keys()].filter((status) => ranges.some(({ from, to }) => from <= status && status <= to));
}
