/**
 * Reads each scalar as what its field expects, not as what YAML guesses: `port: "8080"` is a number, and the tag
 * value `1.10` stays as it was typed. Variables are expanded after parsing, so they can never change the structure.
 */
import { isIP } from 'node:net';
import { z } from 'zod';
import type { Path } from '../lib/problems.js';
import type { Interpret } from './document.js';
import type { Findings } from './findings.js';

export type Environment = Readonly<Record<string, string | undefined>>;

const REFERENCE = /\$\$\{|\$\{(?:([a-zA-Z_]\w*)(?::-([^}]*))?\})?/g;

const ADDRESS_FIELDS = /^(listen|gateway\.url|etcd\.endpoints|(etcd\.)?advertise_url)(\.\d+)?$/;

/**
 * Every field accepts one of these. It replaces an unset variable, so that the rest of the file can still be checked.
 */
const STAND_INS = [1, true, '30s', 'us-east-1', '1', '/unset', 'http://unset', 'arn:aws:iam::000000000000:role/unset'];

/**
 * The gateway validates a declaration's `upstream`, so our schema has no types for it. YAML can guess wrong for these
 * fields.
 */
const UPSTREAM_TYPES: readonly (readonly [RegExp, z.ZodType])[] = [
  [/^labels\./, z.string()],
  [/^(retries|retry_timeout|timeout\.\w+|keepalive_pool\.\w+)$/, z.number()],
  [/^checks\..*\.(timeouts?|concurrency|port|interval|successes|\w+_failures|http_statuses\.\d+)$/, z.number()],
  [/^(tls\.verify|checks\.active\.https_verify_certificate)$/, z.boolean()],
];

export function interpreter(root: z.ZodType, env: Environment, findings: Findings): Interpret {
  return (path, value, spelling) => {
    const declared = schemaAt(root, path);
    if (declared === undefined) return value;
    const isGateways = declared instanceof z.ZodUnknown;
    // An explicit `null` means that the field is absent. A key with no value is a mistake, or a sign of a truncated
    // file.
    if (value === null && spelling === '') findings.fault(path, 'has no value');
    const schema = (isGateways && upstreamFieldSchema(path)) || declared;
    if (value === null) return schema instanceof z.ZodString && isTagValue(path) && spelling ? spelling : null;
    const { text, complete } = expand(spelling, path, env, findings);
    if (!complete) {
      const candidates = schema instanceof z.ZodEnum ? schema.options : [text, ...STAND_INS];
      return candidates.find((candidate) => z.safeParse(schema, candidate).success) ?? text;
    }
    if (ADDRESS_FIELDS.test(path.join('.'))) return withUsualBrackets(text);
    const other = typeof value === 'string' ? text : value;
    if (schema instanceof z.ZodNumber) return /^[-+]?[0-9]*\.?[0-9]+$/.test(text.trim()) ? Number(text) : other;
    if (schema instanceof z.ZodBoolean) return /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : other;
    return schema instanceof z.ZodString ? text : other;
  };
}

/** Replaces `${NAME}` and `${NAME:-default}`; `$${` is a literal `${`. An unset variable leaves its name. */
export function expand(
  template: string,
  path: Path,
  env: Environment,
  findings: Findings,
): { readonly text: string; readonly complete: boolean } {
  let complete = true;
  const text = template.replace(REFERENCE, (match, name: string | undefined, fallback: string | undefined) => {
    if (match === '$${') return '${';
    if (name === undefined) {
      findings.fault(path, `write a variable as \${NAME} or \${NAME:-default}, and a literal \${ as $\${`);
      return match;
    }
    // An empty variable usually comes from a script that failed, so it counts as unset.
    const value = (Object.hasOwn(env, name) && env[name]) || fallback;
    if (value !== undefined) return value;
    findings.lack(path, `the variable ${name} is not set; if none is meant, write $\${`);
    complete = false;
    return name;
  });
  return { text, complete };
}

/** Adds or removes brackets, since a template such as `${POD_IP}:9280` cannot know whether its address is IPv6. */
export function withUsualBrackets(address: string): string {
  return address.replace(/^(https?:\/\/)?\[?([0-9a-f:.]+)\]?(?=:\d+(\/|$))/i, (all, scheme = '', host: string) =>
    isIP(host) === 0 ? all : `${scheme}${isIP(host) === 6 ? `[${host}]` : host}`,
  );
}

function upstreamFieldSchema(path: Path): z.ZodType | undefined {
  const field = path.slice(path.indexOf('upstream') + 1).join('.');
  return UPSTREAM_TYPES.find(([pattern]) => pattern.test(field))?.[1];
}

/** Even `null` can be a tag's value. */
function isTagValue(path: Path): boolean {
  return path.slice(0, -1).some((step) => step === 'tags' || step === 'exclude_tags' || step === 'values');
}

function schemaAt(schema: z.core.$ZodType | undefined, path: Path): z.core.$ZodType | undefined {
  const [step, ...rest] = path;
  if (schema instanceof z.ZodOptional) return schemaAt(schema.unwrap(), path);
  if (schema instanceof z.ZodUnion) return schema.options.map((option) => schemaAt(option, path)).find(Boolean);
  if (step === undefined || schema instanceof z.ZodUnknown) return schema;
  if (schema instanceof z.ZodArray) return schemaAt(schema.element, rest);
  if (schema instanceof z.ZodRecord) return schemaAt(schema.valueType, rest);
  const known = schema instanceof z.ZodObject && Object.hasOwn(schema.shape, step);
  return known ? schemaAt(schema.shape[step], rest) : undefined;
}
