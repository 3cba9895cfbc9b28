/** Asks the gateway whether it would accept a declaration's `upstream`, without storing anything. `plan` uses this. */
import type { ValidateFunction } from 'ajv';
import { type AdminClient, AdminError } from '../../admin-client/index.js';
import type { JsonObject } from '../../admin-client/wire.js';
import { rulesBeyondSchema } from '../declarations/gateway-rules.js';
import { getOrInsert } from '../lib/collections.js';
import { formatProblem } from '../lib/problems.js';

/** Gives the cause of a refusal, or `undefined`. */
export type Judge = (fields: JsonObject) => Promise<string | undefined>;

export function judgeBy(gateway: Pick<AdminClient, 'validate' | 'schema'>): Judge {
  const verdicts = new Map<string, Promise<string | undefined>>();
  let compiled: Promise<ValidateFunction> | undefined;

  async function bySchema(document: JsonObject): Promise<string | undefined> {
    try {
      return await gateway.validate('upstreams', document);
    } catch (error) {
      if (!(error instanceof AdminError && ['viewer-role', 'unauthorized'].includes(error.kind))) throw error;
    }
    // A viewer's key may not call the validation route, but it may read the schema, which we then apply ourselves.
    compiled ??= gateway.schema('upstream').then(compile);
    const accepts = await compiled;
    const error = accepts(document) ? undefined : accepts.errors?.[0];
    if (error === undefined) return undefined;
    const detail = error.params.additionalProperty ?? error.params.allowedValues?.join(', ');
    return `upstream${error.instancePath.replaceAll('/', '.')} ${error.message}${detail ? `: ${detail}` : ''}`;
  }

  async function judge(fields: JsonObject): Promise<string | undefined> {
    if (Object.keys(fields).length === 0) return undefined;
    const [problem] = rulesBeyondSchema(fields);
    const refusal = await bySchema({ ...fields, nodes: [] });
    return refusal ?? (problem && `upstream.${formatProblem(problem)}`);
  }

  return (fields) => getOrInsert(verdicts, JSON.stringify(fields), () => judge(fields));
}

/** The gateway's schemas are looser than the standard, and their patterns are PCRE's. */
async function compile(schema: JsonObject): Promise<ValidateFunction> {
  const { Ajv } = await import('ajv');
  return new Ajv({ strict: false, validateSchema: false, unicodeRegExp: false, logger: false }).compile(schema);
}
