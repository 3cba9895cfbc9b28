/**
 * A declaration as the rest of the controller sees it, with defaults applied and in a canonical order and spelling. Its
 * hashes are stored on upstreams so that we recognise an edit after a restart. What goes into them must therefore never
 * change; see planning/labels.ts.
 */

import type { JsonObject } from '../../admin-client/wire.js';
import { compareText } from '../lib/collections.js';
import { durationMs } from '../lib/duration.js';
import { formatProblem } from '../lib/problems.js';
import type { Scope } from '../model/cloud.js';
import { type Condition, canonicalSet, GROUP_TAG, parsePattern, type Serving, type Source } from '../model/selector.js';
import { checksFor } from './gateway-checks.js';
import { hashOf } from './hash.js';
import { hintsFor } from './hints.js';
import { checkOf, usesTls } from './probes.js';
import type { DeclarationInput, SourceInput } from './schema.js';
import { stickyOf } from './sticky.js';

export interface Declaration {
  readonly name: string;
  readonly upstreamId: string;
  readonly adopt: boolean;
  readonly sources: readonly Source[];
  readonly portTag: string | undefined;
  readonly addressType: 'private' | 'public' | 'ipv6';
  readonly deviceIndex: number;
  readonly addressHash: string;
  readonly weight: number;
  readonly weightTag: string | undefined;
  /** Includes the `checks` that `health` generates. `fieldsFor` leaves those out of a large upstream. */
  readonly upstream: JsonObject;
  /** This overrides the drain hook's drain time. */
  readonly drainMs: number | undefined;
  readonly minReady: { readonly count: number; readonly percent: number } | undefined;
  /** This is 0 if there is no slow start. */
  readonly slowStartMs: number;
  readonly zoneAffinity: boolean;
  /** The sticky settings, encoded for the nodes' metadata. */
  readonly sticky: string | undefined;
  readonly outliers: { readonly slow: number | undefined } | undefined;
  readonly versionTag: string | undefined;
  readonly cloudwatch: boolean;
  /** The declaration as its author wrote it. */
  readonly input: DeclarationInput;
  /** Messages about fields that are valid, but are probably mistakes. */
  readonly warnings: readonly string[];
  readonly hash: string;
}

export function upstreamIdOf(name: string): string {
  return `ec2-${name}`;
}

export function defaultPort(upstream: JsonObject): number {
  return usesTls(upstream) ? 443 : 80;
}

/** `region` is for the sources that name none. `hasClientCertificate` tells whether `probes.tls` has one. */
export function normalise(input: DeclarationInput, region: string, hasClientCertificate = false): Declaration {
  const { name, upstream = {}, ready = {}, port_tag: portTag, weight_tag: weightTag, weight = 100 } = input;
  const { address_type: addressType = 'private', device_index: deviceIndex = 0 } = input;
  const sources = (input.sources ?? [input])
    .map((source) => normaliseSource(source, input, region))
    .sort((a, b) => b.priority - a.priority || compareText(a.selectorHash, b.selectorHash) || compareScopes(a, b));
  const { portHash, minAgeMs, probe: readyCheck, health } = servingOf(input, input);
  const addressHash = hashOf([addressType, deviceIndex]);
  const { min_age: _, http_path: path, tcp, ...readyOptions } = ready;
  const minReady = input.min_ready && { count: 1, percent: 0, ...input.min_ready };
  const slowStartMs = durationMs(input.slow_start ?? '0s');
  const zoneAffinity = input.zone_affinity ?? false;
  const sticky = stickyOf(input);
  const meanings = sources.map((source) => [
    source.selectorHash,
    source.priority,
    source.share,
    source.requireInService,
  ]);
  const probe = path !== undefined || tcp ? { path } : undefined;
  const hashed = [name, meanings, portHash, addressHash, weight, weightTag, upstream, minAgeMs, probe];
  // These are hashed only if one of them is declared, so that hashes stored before they existed still match.
  const optional = [
    Object.keys(readyOptions).length && readyCheck?.key,
    health?.key,
    minReady,
    slowStartMs,
    zoneAffinity,
  ];
  const outliers = input.outliers ? { slow: input.outliers === true ? undefined : input.outliers.slow } : undefined;
  const drainMs = input.drain_time === undefined ? undefined : durationMs(input.drain_time);
  // Each of these is hashed by its name, and only if it is declared, so more can be added.
  const named = Object.entries({
    sticky,
    version_tag: input.version_tag,
    outliers,
    cloudwatch: input.cloudwatch || undefined,
    drain_time: drainMs,
    weight_by: input.weight_by,
    sources: input.sources?.some(hasOwnFields) ? sources.map(ownFieldsOf) : undefined,
  }).filter(([, value]) => value !== undefined);
  const checks = checksFor(sources, upstream, hasClientCertificate);
  return {
    name,
    upstreamId: input.upstream_id ?? upstreamIdOf(name),
    adopt: input.adopt ?? false,
    sources,
    portTag,
    addressType,
    deviceIndex,
    addressHash,
    weight,
    weightTag,
    upstream: checks ? { checks, ...upstream } : upstream,
    drainMs,
    minReady,
    slowStartMs,
    zoneAffinity,
    sticky,
    outliers,
    versionTag: input.version_tag,
    cloudwatch: input.cloudwatch ?? false,
    input,
    warnings: hintsFor(input).map(formatProblem),
    hash: hashOf([...hashed, ...(optional.some(Boolean) ? [optional] : []), ...named]),
  };
}

export function sameDeclaration(a: Declaration, b: Declaration): boolean {
  // These two fields are in no hash.
  const isSame = ({ credentials, checksService }: Source, index: number): boolean =>
    credentials === b.sources[index]?.credentials && checksService === b.sources[index]?.checksService;
  return a.hash === b.hash && a.sources.every(isSame);
}

/** A source's own fields replace the declaration's. Fixed nodes are probed only if their source itself asks for it. */
function servingOf(source: SourceInput, declaration: DeclarationInput): Serving {
  const { upstream = {}, port_tag: portTag } = declaration;
  const {
    ready = {},
    health: watched = {},
    weight_by: weightBy,
  } = source.nodes ? source : { ...declaration, ...source };
  const port = source.port ?? declaration.port ?? defaultPort(upstream);
  const { interval = '10s', failures = 2, ...healthProbe } = watched;
  const health = checkOf(healthProbe, upstream, { intervalMs: durationMs(interval), failures });
  const [portHash, minAgeMs] = [hashOf([port, portTag]), durationMs(ready.min_age ?? '0s')];
  return { port, portHash, weightBy, minAgeMs, probe: checkOf(ready, upstream) ?? health, health };
}

function normaliseSource(input: SourceInput, declaration: DeclarationInput, defaultRegion: string): Source {
  const serving = servingOf(input, declaration);
  const withPort = (address: string): string => (/:\d+$/.test(address) ? address : `${address}:${serving.port}`);
  const nodes = input.nodes && canonicalSet(input.nodes.map((address) => withPort(address.toLowerCase())));
  const requireInService = nodes ? false : declaration.require_in_service;
  const { region = nodes ? '' : defaultRegion, credentials, priority = 0, share } = input;
  const groups = [input.auto_scaling_group ?? []].flat();
  const inGroups = groups.length > 0 ? [{ key: GROUP_TAG, patterns: canonicalSet(groups.map(parsePattern)) }] : [];
  const tags = canonicalSet([...conditionsOf(input.tags), ...inGroups]);
  const filters = canonicalSet(
    (input.filters ?? []).map(({ name, values }) => ({ name, values: canonicalSet(values) })),
  );
  const exclude = canonicalSet(conditionsOf(input.exclude_tags));
  return {
    name: input === declaration ? undefined : input.name,
    nodes,
    region,
    credentials,
    tags,
    filters,
    exclude,
    priority,
    share,
    requireInService: requireInService ?? groups.length > 0,
    checksService: requireInService !== false,
    selectorHash: hashOf(nodes ?? [region, tags, filters, exclude]),
    ...serving,
  };
}

function hasOwnFields({ name, port, weight_by: weightBy, ready, health }: SourceInput): boolean {
  return (name ?? port ?? weightBy ?? ready ?? health) !== undefined;
}

function ownFieldsOf({ name, portHash, weightBy, minAgeMs, probe, health }: Source): unknown[] {
  return [name, portHash, weightBy, minAgeMs, probe?.key, health?.key];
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
