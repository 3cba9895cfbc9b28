/** Warnings about a declaration that is valid, but probably does not do what its author meant. */
import { isJsonObject } from '../../admin-client/wire.js';
import { didYouMean, type Path, type Problem } from '../lib/problems.js';
import { kindsOf, ownPort } from './probes.js';
import type { DeclarationInput, SourceInput } from './schema.js';

const BALANCERS = ['roundrobin', 'chash', 'ewma', 'least_conn'];

/** These forms have a special meaning in other tools, but we match them as plain text. */
const PASTED_VALUES: readonly (readonly [RegExp, string])[] = [
  [/^\$(env|secret):\/\//i, 'is a reference that only the gateway resolves, and is matched as text; write the value'],
  [/\$\{|\{\{/, 'looks like a template that was not rendered, and is matched as text'],
  // A digit before `.*` is a version, such as `1.*`.
  [
    /^\^|\$$|(?<!\d)\.\*|\.\+|\\[dws.]|\[\w-\w|\[\^|\||^\/[^/]+\/$/,
    'looks like a regular expression, and is matched as text; * is the only wildcard, and a list gives alternatives',
  ],
  [/\?/, 'has a ?, which is matched as text; * is the only wildcard'],
  [/^\s|\s$/, 'starts or ends with a space, which must then be in AWS too'],
];
const PASTED_KEYS: readonly (readonly [RegExp, string])[] = [
  [/^tag:/, 'is written like a filter, but is taken as the whole tag key; leave out "tag:"'],
  [/\*/, 'has a * in its key, where it is no wildcard'],
  [
    /^(vpc-id|subnet-id|instance-(id|type|state-name)|availability-zone)$/,
    'is the name of a filter; put it in filters',
  ],
  ...PASTED_VALUES,
];
const PASTED_GROUPS: readonly (readonly [RegExp, string])[] = [
  [/^arn:/, "is an ARN; give the group's name"],
  [/,/, 'has a comma, and is taken as one name; write a list'],
  ...PASTED_VALUES,
];
/** AWS evaluates filters itself, and there `?` is a wildcard. So only the first two warnings apply. */
const PASTED_FILTER_VALUES = PASTED_VALUES.slice(0, 2);

export function hintsFor(input: DeclarationInput): Problem[] {
  const selectors = input.sources?.flatMap((source, index) => [...selectorHints(source, ['sources', index])]);
  return [...(selectors ?? selectorHints(input, [])), ...probeHints(input), ...upstreamHints(input)];
}

const IN_DISCOVERY_MODE = "in discovery mode; set it on the upstream in the gateway's own configuration";

/** In discovery mode the gateway takes only nodes from us. */
export function discoveryModeHints(input: DeclarationInput): Problem[] {
  const { upstream = {} } = input;
  const shaping = Object.keys(upstream).filter((field) => shapesNodes(field, input));
  return [
    ...idleFieldHints(input),
    ...shaping.map((field) => ({
      path: ['upstream', field],
      message: `shapes only default ports and probes ${IN_DISCOVERY_MODE}`,
    })),
  ];
}

/** Warns of the `upstream` fields that have no effect at all in discovery mode. */
export function idleFieldHints(input: DeclarationInput): Problem[] {
  const idle = Object.keys(input.upstream ?? {}).filter((field) => !shapesNodes(field, input));
  return idle.map((field) => ({ path: ['upstream', field], message: `has no effect ${IN_DISCOVERY_MODE}` }));
}

function shapesNodes(field: string, { health, ready }: DeclarationInput): boolean {
  return (
    field === 'scheme' || ((health ?? ready) !== undefined && (field === 'pass_host' || field === 'upstream_host'))
  );
}

export function groupHints(groups: string | readonly string[], parent: Path): Problem[] {
  return pasted(PASTED_GROUPS, groups, [...parent, 'auto_scaling_group']);
}

function* selectorHints(source: SourceInput, path: Path): Iterable<Problem> {
  for (const field of ['tags', 'exclude_tags'] as const) {
    for (const [key, values] of Object.entries(source[field] ?? {})) {
      yield* pasted(PASTED_KEYS, key, [...path, field, key]);
      yield* pasted(PASTED_VALUES, values, [...path, field, key]);
    }
  }
  yield* groupHints(source.auto_scaling_group ?? [], path);
  for (const [index, { values }] of source.filters?.entries() ?? []) {
    yield* pasted(PASTED_FILTER_VALUES, values, [...path, 'filters', index, 'values']);
  }
}

function pasted(forms: typeof PASTED_VALUES, texts: string | readonly string[], path: Path): Problem[] {
  const found = forms.find(([form]) => [texts].flat().some((text) => form.test(text)));
  return found ? [{ path, message: found[1] }] : [];
}

function* probeHints({ ready = {}, health = {}, upstream = {} }: DeclarationInput): Iterable<Problem> {
  if (upstream.scheme === 'grpc' && ready.http_path !== undefined && ownPort(ready) === undefined) {
    const message = 'is asked over HTTP/1.1, which a cleartext gRPC port seldom speaks; use grpc, or give a port';
    yield { path: ['ready', 'http_path'], message };
  }
  for (const [field, probe] of Object.entries({ ready, health })) {
    if (upstream.scheme === 'udp' && kindsOf(probe).length > 0 && ownPort(probe) === undefined) {
      yield { path: [field], message: 'connects by TCP, but the scheme is udp; give the port of a TCP service' };
    }
  }
}

function* upstreamHints({ upstream = {} }: DeclarationInput): Iterable<Problem> {
  const { type, checks } = upstream;
  if (typeof type === 'string' && !BALANCERS.includes(type)) {
    const message = `is not one of APISIX's balancers, so every request gets 500 unless the gateway has a custom one`;
    yield { path: ['upstream', 'type'], message: `${message}${didYouMean(type, BALANCERS)}` };
  }
  const active = isJsonObject(checks) ? checks.active : undefined;
  for (const state of isJsonObject(active) ? ['healthy', 'unhealthy'].filter((state) => !active[state]) : []) {
    const message = `has no ${state} block, so APISIX never probes ${state} nodes`;
    yield { path: ['upstream', 'checks', 'active'], message };
  }
}
