/** Tries each identity, and each IAM action that the configuration and the declarations will use, and no others. */

import { type Access, AwsCloud, type Need } from '../../../adapters/aws/index.js';
import type { Settings } from '../../../config/settings.js';
import type { Declaration } from '../../../declarations/declaration.js';
import { systemClock } from '../../../lib/clock.js';
import { getOrInsert } from '../../../lib/collections.js';
import { failureOf, type Scope, scopeKey } from '../../../model/cloud.js';
import { type Check, failed, ok, skipped, warning } from './check.js';

interface Use {
  readonly scope: Scope;
  /** By their JSON, so that each is tried once. */
  readonly needs: Map<string, Need>;
}

const REGION_MEND = "Set region in the controller's file, or AWS_REGION.";

export async function checkAws(settings: Settings, declarations: readonly Declaration[]): Promise<Check[]> {
  const uses = usesOf(settings, declarations);
  const region =
    settings.region !== undefined
      ? ok('aws-region', `the default is ${settings.region}`)
      : declarations.length > 0
        ? warning('aws-region', 'there is no default, so every declaration must name its own', REGION_MEND)
        : failed('aws-region', 'no region is set, and no declaration names one', REGION_MEND);
  if (uses.length === 0) return [region, skipped('aws-credentials', 'there is no region to try them in')];

  const cloud = new AwsCloud(settings.aws, { clock: systemClock, observe: () => {} });
  try {
    return [region, ...(await Promise.all(uses.map((use) => checkUse(cloud, settings, use)))).flat()];
  } finally {
    cloud.close();
  }
}

function usesOf({ region, aws, hooks, queue }: Settings, declarations: readonly Declaration[]): Use[] {
  const uses = new Map<string, Use>();
  const add = (scope: Scope, need: Need): void => {
    getOrInsert(uses, scopeKey(scope), () => ({ scope, needs: new Map() })).needs.set(JSON.stringify(need), need);
  };
  for (const source of declarations.flatMap(({ sources }) => sources)) {
    add(source, { kind: 'instances' });
    if (source.requireInService) add(source, { kind: 'members' });
  }
  // With nothing declared yet, try what a first declaration would use.
  if (declarations.length === 0 && region !== undefined) {
    const names = aws.credentials.size === 0 ? [undefined] : [...aws.credentials.keys()];
    for (const credentials of names) add({ region, credentials }, { kind: 'instances' });
  }
  for (const hook of hooks) {
    add(hook, { kind: 'members' });
    for (const group of hook.groups.length === 0 ? [undefined] : hook.groups) {
      add(hook, { kind: 'hook', hook: hook.name, group });
    }
  }
  if (queue !== undefined) add(queue, { kind: 'queue', url: queue.url });
  return [...uses.values()];
}

async function checkUse(cloud: AwsCloud, settings: Settings, { scope, needs }: Use): Promise<Check[]> {
  const who = scope.credentials === undefined ? 'the default credentials' : `credentials ${scope.credentials}`;
  let account: string | undefined;
  try {
    ({ account } = await cloud.checkCredentials(scope));
  } catch (error) {
    return [failed('aws-credentials', failureOf(error).message, credentialsMend(settings, scope))];
  }
  const tries = [...needs.values()].map(async (need) =>
    (await cloud.checkAccess(scope, need)).map((access) => ({ need, access })),
  );
  const results = (await Promise.all(tries)).flat();
  for (const { access } of results) {
    if (access.verdict === 'allowed' || access.reason !== 'CredentialError') continue;
    const mend = `Replace the keys of ${who}, and check this host's clock and that ${scope.region} is enabled.`;
    return [failed('aws-credentials', access.message, mend)];
  }
  return [
    ok('aws-credentials', `found ${who} for ${scope.region}${account === undefined ? '' : `, in account ${account}`}`),
    ...results.map(({ need, access }) => accessCheck(access, need, scope.region, who)),
  ];
}

function credentialsMend({ aws }: Settings, { credentials }: Scope): string {
  const entry = credentials === undefined ? undefined : aws.credentials.get(credentials);
  if (entry === undefined) {
    return 'Give this host an instance profile or a pod role, or set AWS_PROFILE or the AWS key variables.';
  }
  if (entry.roleArn === undefined) return `Correct credentials.${credentials} in the controller's file.`;
  return `Allow sts:AssumeRole on ${entry.roleArn}, and have the role trust this identity, with the same external_id.`;
}

function accessCheck(access: Access, need: Need, region: string, who: string): Check {
  const { action } = access;
  const group = need.kind === 'hook' ? need.group : undefined;
  const target = need.kind === 'queue' ? need.url : group === undefined ? undefined : `group ${group}`;
  if (access.verdict === 'allowed')
    return ok(action, `allowed${target ? ` on ${target}` : ''} in ${region} with ${who}`);
  if (access.verdict === 'denied') {
    return failed(action, access.message, `Allow ${action} on ${target ?? '"*"'} in the IAM policy of ${who}.`);
  }
  if (access.reason === 'Throttled') return warning(action, access.message, 'Try again, or lower aws.rate_share.');
  if (access.reason === 'AuthorizationError') {
    return warning(action, access.message, 'Name auto_scaling_group on the hook, so that it can be tried there.');
  }
  const first = need.kind === 'queue' ? 'events.queue_url' : `that ${region} is a region`;
  return failed(action, access.message, `Check ${first}, and the way to AWS: DNS, VPC endpoints, AWS_ENDPOINT_URL.`);
}
