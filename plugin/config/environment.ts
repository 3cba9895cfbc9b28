/** Reads the environment variables that apply when the file does not set a key. */
import { devNull } from 'node:os';
import { join } from 'node:path';
import type { z } from 'zod';
import { regionSchema } from '../declarations/schema.js';
import { checkSchema } from '../lib/problems.js';
import type { Findings } from './findings.js';
import { listenSchema, urlSchema } from './schema.js';
import { type Environment, withUsualBrackets } from './values.js';

export function gatewayUrlsOf(env: Environment, findings: Findings): string[] | undefined {
  if (!env.APISIX_ADMIN_URL) return undefined;
  return env.APISIX_ADMIN_URL.split(',').flatMap((url) => checked('APISIX_ADMIN_URL', url, urlSchema, findings) ?? []);
}

export function listenOf(env: Environment, findings: Findings): string | undefined {
  return checked('APISIX_EC2_LISTEN', env.APISIX_EC2_LISTEN, listenSchema, findings);
}

export function regionOf(env: Environment, findings: Findings): string | undefined {
  const name = env.AWS_REGION ? 'AWS_REGION' : 'AWS_DEFAULT_REGION';
  return checked(name, env[name], regionSchema, findings);
}

/** If no variable names a region, adds the region of the AWS profile, using the SDK's own reader of those files. */
export async function withProfileRegion(env: Environment): Promise<Environment> {
  const inHome = (name: string): string | undefined => env.HOME && join(env.HOME, '.aws', name);
  const configFilepath = env.AWS_CONFIG_FILE || inHome('config');
  if (env.AWS_REGION || env.AWS_DEFAULT_REGION || !configFilepath) return env;
  const { parseKnownFiles } = await import('@smithy/core/config');
  const filepath = env.AWS_SHARED_CREDENTIALS_FILE || inHome('credentials') || devNull;
  const profiles = await parseKnownFiles({ configFilepath, filepath, ignoreCache: true });
  return { ...env, AWS_DEFAULT_REGION: regionSchema.safeParse(profiles[env.AWS_PROFILE || 'default']?.region).data };
}

function checked(name: string, value: string | undefined, schema: z.ZodString, findings: Findings): string | undefined {
  if (!value) return undefined;
  const result = checkSchema(schema, withUsualBrackets(value.trim()));
  if (result.ok) return result.value;
  for (const { message } of result.problems) findings.badVariable(name, message);
  return undefined;
}
