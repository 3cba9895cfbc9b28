/**
 * A declaration as the rest of the controller sees it: defaults applied, order and spelling canonical.
 * The hashes are stored on upstreams (G4), so what goes into them is a stored format: see planning/labels.ts.
 */

import { createHash } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { compareText } from '../lib/collections.js';
import { durationMs } from '../lib/duration.js';
import type { Scope } from '../model/cloud.js';
import type { Check } from '../model/probe.js';
import { type Condition, canonicalSet, GROUP_TAG, parsePattern, type Source } from '../model/selector.js';
import type { DeclarationInput, SourceInput } from './schema.js';

export interface Declaration {
  readonly name: string;
  readonly upstreamId: string;
  readonly adopt: boolean;
  readonly sources: readonly Source[];
  readonly port: number;
  readonly portTag: string | undefined;
  readonly portHash: string;
  readonly addressType: 'private' | 'public' | 'ipv6';
  readonly deviceIndex: number;
  readonly addressHash: string;
  readonly weight: number;
  readonly weightTag: string | undefined;
  readonly upstream: JsonObject;
  readonly minAgeMs: number;
  /** For first admission: that of `ready`, or else `health` itself. */
  readonly probe: Check | undefined;
  /** It has a `watch`. */
  readonly health: Check | undefined;
  readonly minReady: { readonly count: number; readonly percent: number } | undefined;
  /** 0 without a ramp. */
  readonly slowStartMs: number;
  readonly zoneAffinity: boolean;
  /** As it was declared. */
  readonly input: JsonObject;
  readonly hash: string;
}

export function upstreamIdOf(name: string): string {
  return `ec2-${name}`;
}

export function usesTls({ scheme }: JsonObject): boolean {
  return scheme === 'https' || scheme === 'grpcs' || scheme === 'tls';
}

export function defaultPort(upstream: JsonObject): number {
  return usesTls(upstream) ? 443 : 80;
}

/** `region` serves the sources that name none. */
export function normalise(input: DeclarationInput, region: string): Declaration {
  const { name, upstream = {}, ready = {}, port_tag: portTag, weight_tag: weightTag, weight = 100 } = input;
  const { port = defaultPort(upstream), address_type: addressType = 'private', device_index: deviceIndex = 0 } = input;
  const sources = (input.sources ?? [input])
    .map((source) => normaliseSource(source, region, input.require_in_service))
    .sort((a, b) => b.priority - a.priority || compareText(a.selectorHash, b.selectorHash) || compareScopes(a, b));
  const portHash = hashOf([port, portTag]);
  const addressHash = hashOf([addressType, deviceIndex]);
  const minAgeMs = durationMs(ready.min_age ?? '0s');
  const probe = ready.http_path !== undefined || ready.tcp ? { path: ready.http_path } : undefined;
  const meanings = sources.map((source) => [
    source.selectorHash,
    source.priority,
    source.share,
    source.requireInService,
  ]);
  return {
    name,
    upstreamId: input.upstream_id ?? upstreamIdOf(name),
    adopt: input.adopt ?? false,
    sources,
    port,
    portTag,
    portHash,
    addressType,
    deviceIndex,
    addressHash,
    weight,
    weightTag,
    upstream,
    minAgeMs,
    probe: probe && checkOf(probe.path, upstream),
    health: undefined,
    minReady: undefined,
    slowStartMs: 0,
    zoneAffinity: false,
    input,
    hash: hashOf([name, meanings, portHash, addressHash, weight, weightTag, upstream, minAgeMs, probe]),
  };
}

function checkOf(path: string | undefined, upstream: JsonObject): Check {
  const { upstream_host: host, pass_host: passHost } = upstream;
  const check = {
    kind: path === undefined ? 'tcp' : 'http',
    path: path ?? '',
    port: undefined,
    hostHeader: passHost === 'rewrite' && typeof host === 'string' ? host : undefined,
    tls: usesTls(upstream),
    timeoutMs: 2000,
    statuses: undefined,
    successes: 1,
    watch: undefined,
  } as const;
  return { ...check, key: hashOf(check) };
}

export function sameDeclaration(a: Declaration, b: Declaration): boolean {
  return a.hash === b.hash && a.sources.every((source, index) => source.credentials === b.sources[index]?.credentials);
}

function normaliseSource(input: SourceInput, defaultRegion: string, requireInService: boolean | undefined): Source {
  const { region = defaultRegion, credentials, priority = 0, share } = input;
  const groups = [input.auto_scaling_group ?? []].flat();
  const inGroups = groups.length > 0 ? [{ key: GROUP_TAG, patterns: canonicalSet(groups.map((name) => [name])) }] : [];
  const tags = canonicalSet([...conditionsOf(input.tags), ...inGroups]);
  const filters = canonicalSet(
    (input.filters ?? []).map(({ name, values }) => ({ name, values: canonicalSet(values) })),
  );
  const exclude = canonicalSet(conditionsOf(input.exclude_tags));
  return {
    region,
    credentials,
    tags,
    filters,
    exclude,
    priority,
    share,
    requireInService: requireInService ?? groups.length > 0,
    selectorHash: hashOf([region, tags, filters, exclude]),
  };
}

function compareScopes(a: Scope, b: Scope): number {
  return compareText(a.credentials ?? '', b.credentials ?? '');
}

function conditionsOf(tags: SourceInput['tags'] = {}): Condition[] {
  return Object.entries(tags).map(([key, values]) => ({
    key,
    patterns: canonicalSet([values].flat().map(parsePattern)),
  }));
}

export function hashOf(value: unknown): string {
  const text = JSON.stringify(value, (_key, inner: unknown) =>
    isJsonObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => compareText(a, b))) : inner,
  );
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
