/** What the environment offers where the file is silent. */
import { join } from 'node:path';
import type { z } from 'zod';
import { regionSchema } from '../declarations/schema.js';
import { checkSchema } from '../lib/problems.js';
import type { Findings } from './findings.js';
import { listenSchema, urlSchema } from './schema.js';
import { readText } from './text.js';
import type { Environment } from './values.js';

export function gatewayUrlsOf(env: Environment, findings: Findings): string[] | undefined {
  if (!env.APISIX_ADMIN_URL) return undefined;
  return env.APISIX_ADMIN_URL.split(',').flatMap((url) => checked('APISIX_ADMIN_URL', url, urlSchema, findings) ?? []);
}

export function listenOf(env: Environment, findings: Findings): string | undefined {
  return checked('APISIX_EC2_LISTEN', env.APISIX_EC2_LISTEN, listenSchema, findings);
}

export function regionOf(env: Environment, findings: Findings): string | undefined {
  const name = env.AWS_REGION ? 'AWS_REGION' : 'AWS_DEFAULT_REGION';
  return env[name] ? checked(name, env[name], regionSchema, findings) : profileRegion(env);
}

/** Read here, and not by the SDK, because loading that takes longer than most commands do. */
function profileRegion({ AWS_CONFIG_FILE, AWS_PROFILE, HOME }: Environment): string | undefined {
  const file = AWS_CONFIG_FILE || (HOME && join(HOME, '.aws', 'config'));
  const result = file ? readText(file) : undefined;
  if (!result?.ok) return undefined;
  const section = result.text
    .split(/^[ \t]*\[/m)
    .find((text) => /^\s*(?:profile\s+)?([^\]\s]+)\s*\]/.exec(text)?.[1] === (AWS_PROFILE || 'default'));
  return regionSchema.safeParse(/^region[ \t]*=[ \t]*(\S+)/m.exec(section ?? '')?.[1]).data;
}

function checked(name: string, value: string | undefined, schema: z.ZodString, findings: Findings): string | undefined {
  if (!value) return undefined;
  const result = checkSchema(schema, value.trim());
  if (result.ok) return result.value;
  for (const { message } of result.problems) findings.badVariable(name, message);
  return undefined;
}
