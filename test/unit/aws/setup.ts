/** The real SDK behind `AwsCloud`, talking to the stand-in. Deadlines, pacing and renewals follow `clock`. */
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { startAws } from '../../../examples/sandbox/aws.js';
import { AwsCloud } from '../../../plugin/adapters/aws/index.js';
import { CloudError } from '../../../plugin/model/cloud.js';
import { TestClock } from '../../support/clock.js';

export const TIMEOUT_MS = 30_000;
export const HERE = { region: 'us-east-1', credentials: undefined };
export const OTHER_ACCOUNT = '111122223333';
export const ROLE = `arn:aws:iam::${OTHER_ACCOUNT}:role/discovery`;

export const using = (credentials) => ({ ...HERE, credentials });
export const idsOf = (instances) => instances.map(({ id }) => id);

export function settingsWith({ credentials = {}, rateShare = 1 } = {}) {
  return { credentials: new Map(Object.entries(credentials)), timeoutMs: TIMEOUT_MS, rateShare };
}

/** The SDK waits in real time between attempts, so it makes one unless a test asks for more. */
export async function setUp({ pageSize, limits, attempts = 1, ...settings } = {}) {
  const aws = await startAws({ pageSize });
  for (const [name, value] of Object.entries({ ...aws.env, AWS_MAX_ATTEMPTS: String(attempts) })) {
    vi.stubEnv(name, value);
  }
  for (const name of Object.keys(process.env)) {
    if (/^(AWS_(DEFAULT_)?PROFILE|AWS_CA_BUNDLE|(HTTPS?|NO)_PROXY)$/i.test(name)) vi.stubEnv(name, undefined);
  }
  const clock = new TestClock();
  // The stand-in's keys expire by the real date.
  clock.stepWall(Date.now() - clock.wall());
  const observed = [];
  const cloud = new AwsCloud(settingsWith(settings), { clock, observe: (event) => observed.push(event), limits });
  onTestFinished(async () => {
    cloud.close();
    await aws.close();
    vi.unstubAllEnvs();
  });
  return { aws, cloud, clock, observed, list: async (scope = HERE) => idsOf(await cloud.describeInstances(scope, [])) };
}

export function withoutEnvironmentKeys() {
  vi.stubEnv('AWS_ACCESS_KEY_ID', undefined);
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', undefined);
}

/** The `CloudError` that a call must end in. */
export async function errorOf(call) {
  const outcome = await call.catch((error) => error);
  expect(outcome).toBeInstanceOf(CloudError);
  return outcome;
}

/** Points a variable at a new file. Gives a function that replaces the file by rename, as rotation does. */
export function awsFile(variable, text) {
  const folder = mkdtempSync(join(tmpdir(), 'apisix-ec2-aws-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const replace = (next) => {
    writeFileSync(join(folder, 'next'), next);
    renameSync(join(folder, 'next'), join(folder, 'file'));
  };
  replace(text);
  vi.stubEnv(variable, join(folder, 'file'));
  return replace;
}
