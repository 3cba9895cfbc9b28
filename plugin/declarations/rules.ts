/** The rules of a declaration that a JSON Schema cannot state. The Lua plugin applies the same ones. */
import { isJsonObject } from '../../admin-client/wire.js';
import type { Path, Problem } from '../lib/problems.js';
import type { DeclarationInput, SourceInput } from './schema.js';

/** AWS's limit on one DescribeInstances call, which also takes at most 50 filters. */
export const MAX_FILTER_VALUES = 200;
/** A selector may use only part of both: a look-up adds instance ids to its filters. */
const MAX_SELECTOR_FILTERS = 40;
const MAX_SELECTOR_VALUES = 150;

const SELECTOR_FIELDS = ['region', 'tags', 'filters', 'auto_scaling_group', 'exclude_tags', 'credentials'] as const;
const OUR_UPSTREAM_FIELDS = /^(id|nodes|service_name|discovery_.*|create_time|update_time)$/;
const OUR_LABELS = /^(managed-by$|apisix-ec2\/)/;

export function brokenRules(input: DeclarationInput): Problem[] {
  return [...sourceRules(input), ...shareRules(input.sources ?? []), ...readyRules(input), ...upstreamRules(input)];
}

function* sourceRules(input: DeclarationInput): Iterable<Problem> {
  if (input.sources === undefined) return yield* selectorRules(input, []);
  for (const field of SELECTOR_FIELDS) {
    if (input[field] !== undefined)
      yield { path: [field], message: 'cannot stand beside sources; put it in each source' };
  }
  for (const [index, source] of input.sources.entries()) yield* selectorRules(source, ['sources', index]);
}

function* selectorRules(source: SourceInput, path: Path): Iterable<Problem> {
  if (source.tags === undefined && source.filters === undefined && source.auto_scaling_group === undefined) {
    yield { path, message: 'selects nothing; give tags, filters or auto_scaling_group' };
  }
  if (source.tags !== undefined && Object.keys(source.tags).length === 0) {
    yield { path: [...path, 'tags'], message: 'must not be empty' };
  }
  const conditions = [
    ...Object.values(source.tags ?? {}),
    ...(source.filters ?? []).map((filter) => filter.values),
    ...(source.auto_scaling_group === undefined ? [] : [source.auto_scaling_group]),
  ];
  if (conditions.length > MAX_SELECTOR_FILTERS || conditions.flat().length > MAX_SELECTOR_VALUES) {
    yield {
      path,
      message: `a selector takes at most ${MAX_SELECTOR_FILTERS} tags and filters, with ${MAX_SELECTOR_VALUES} values in all`,
    };
  }
}

function* shareRules(sources: readonly SourceInput[]): Iterable<Problem> {
  for (const [index, source] of sources.entries()) {
    if (source.share !== undefined) continue;
    const peers = sources.filter((peer) => (peer.priority ?? 0) === (source.priority ?? 0));
    if (peers.reduce((sum, peer) => sum + (peer.share ?? 0), 0) >= 100) {
      yield { path: ['sources', index], message: 'has no share, and the other shares of its priority leave it none' };
    }
  }
}

function* readyRules({ ready }: DeclarationInput): Iterable<Problem> {
  if (ready === undefined) return;
  if (ready.min_age === undefined && ready.http_path === undefined && ready.tcp === undefined) {
    yield { path: ['ready'], message: 'checks nothing; give min_age, http_path or tcp' };
  }
  if (ready.http_path !== undefined && ready.tcp) yield { path: ['ready'], message: 'give http_path or tcp, not both' };
}

function* upstreamRules({ upstream = {} }: DeclarationInput): Iterable<Problem> {
  for (const field of Object.keys(upstream)) {
    if (OUR_UPSTREAM_FIELDS.test(field)) yield { path: ['upstream', field], message: 'cannot be declared' };
  }
  if (isJsonObject(upstream.tls) && 'client_key' in upstream.tls) {
    yield { path: ['upstream', 'tls', 'client_key'], message: 'cannot be declared; use client_cert_id' };
  }
  if (upstream.labels !== undefined && !isJsonObject(upstream.labels)) {
    yield { path: ['upstream', 'labels'], message: 'expected a map' };
  }
  for (const label of Object.keys(isJsonObject(upstream.labels) ? upstream.labels : {})) {
    if (OUR_LABELS.test(label)) yield { path: ['upstream', 'labels', label], message: 'is reserved for apisix-ec2' };
  }
}
