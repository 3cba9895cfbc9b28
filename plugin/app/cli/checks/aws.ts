/**
 * Tries each identity, and exactly those IAM actions that the configuration and the declarations will use. Then it
 * checks that the groups and hooks that they name exist, and that probes pass.
 */

import { type Access, AwsCloud, type Need, RouteError } from '../../../adapters/aws/index.js';
import { createProbe } from '../../../adapters/probe/probe.js';
import type { Settings } from '../../../config/settings.js';
import type { Declaration } from '../../../declarations/declaration.js';
import { systemClock } from '../../../lib/clock.js';
import { getOrInsert } from '../../../lib/collections.js';
import { failureOf, type Scope, scopeKey } from '../../../model/cloud.js';
import { inGroups, parsePattern } from '../../../model/selector.js';
import { checkGroups, checkProbes, type Declared, groupsNamedBy, listFleet } from './aws-fleet.js';
import { checkHooks, checkLaunchProbes, hooksIn } from './aws-hooks.js';
import { type Check, failed, ok, skipped, warning } from './check.js';

interface Use {
  readonly scope: Scope;
  readonly sources: Declared[];
  /** The actions that are needed in addition to those for its sources and hooks. */
  readonly needs: Need[];
}

const ROUTE_MENDS: Record<RouteError['setting'], string> = {
  proxy: "Correct HTTPS_PROXY, and have the proxy allow AWS's hosts; or name them in NO_PROXY.",
  authority: 'Set AWS_CA_BUNDLE to a PEM file with every authority that signs for AWS here, or unset it.',
};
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
    // Scopes reach AWS over the same network, so each network fault is reported once.
    const routeFaults = new Map<string, Check>();
    const examine = (use: Use): Promise<Check[]> =>
      checkUse(cloud, settings, use).catch((error: unknown) => {
        if (!(error instanceof RouteError)) throw error;
        routeFaults.set(error.setting, failed('aws-network', error.message, ROUTE_MENDS[error.setting]));
        return [];
      });
    const checks = (await Promise.all(uses.map(examine))).flat();
    return [region, ...routeFaults.values(), ...checks, ...checkLaunchProbes(settings, declarations)];
  } finally {
    cloud.close();
  }
}

function usesOf({ region, aws, hooks, launchHooks, queue }: Settings, declarations: readonly Declaration[]): Use[] {
  const uses = new Map<string, Use>();
  const useOf = (scope: Scope): Use => getOrInsert(uses, scopeKey(scope), () => ({ scope, sources: [], needs: [] }));
  for (const declaration of declarations) {
    for (const source of declaration.sources) if (!source.nodes) useOf(source).sources.push({ ...source, declaration });
  }
  // With nothing declared yet, try what a first declaration would use.
  if (declarations.length === 0 && region !== undefined) {
    const names = aws.credentials.size === 0 ? [undefined] : [...aws.credentials.keys()];
    for (const credentials of names) useOf({ region, credentials }).needs.push({ kind: 'instances' });
  }
  for (const hook of [...hooks, ...launchHooks]) useOf(hook);
  if (queue !== undefined) useOf(queue).needs.push({ kind: 'queue', url: queue.url });
  return [...uses.values()];
}

/** A hook's actions are tried on a real group of each pattern, since a policy may name its groups. */
function needsOf(settings: Settings, { scope, sources, needs }: Use, groups: readonly string[]): Need[] {
  const hooks = hooksIn(settings, scope);
  const all = [...needs];
  if (hooks.length > 0 || sources.some(({ requireInService }) => requireInService)) all.push({ kind: 'members' });
  if (sources.some(({ declaration }) => declaration.cloudwatch)) all.push({ kind: 'metrics' });
  for (const { name, groups: patterns } of hooks) {
    const real = patterns.map((pattern) => groups.find((group) => inGroups([pattern], group)) ?? pattern);
    for (const group of real.length > 0 ? real : [undefined]) all.push({ kind: 'hook', hook: name, group });
  }
  return all;
}

async function checkUse(cloud: AwsCloud, settings: Settings, use: Use): Promise<Check[]> {
  const { scope, sources } = use;
  const who = scope.credentials === undefined ? 'the default credentials' : `credentials ${scope.credentials}`;
  let account: string | undefined;
  try {
    ({ account } = await cloud.checkCredentials(scope));
  } catch (error) {
    if (error instanceof RouteError) throw error;
    return [failed('aws-credentials', failureOf(error).message, credentialsMend(settings, scope))];
  }
  const hooks = hooksIn(settings, scope);
  const named = [
    ...sources.flatMap((source) => groupsNamedBy(source).map((pattern) => [source.declaration.name, pattern] as const)),
    ...hooks.flatMap(({ name, groups }) => groups.map((group) => [`the hook ${name}`, parsePattern(group)] as const)),
  ];
  const [{ fleet, refusals }, groups] = await Promise.all([
    listFleet(cloud, scope, sources),
    // Where the controller needs this action too, its own check tells why it failed.
    named.length + hooks.length > 0 ? cloud.groupNames(scope).catch(() => undefined) : undefined,
  ]);
  const needs = needsOf(settings, use, groups ?? []);
  const listed = fleet.size > 0 && fleet.size === sources.length;
  if (sources.length > 0 && !listed) needs.unshift({ kind: 'instances' });
  const tries = needs.map(async (need) => (await cloud.checkAccess(scope, need)).map((access) => ({ need, access })));
  const results = (await Promise.all(tries)).flat();
  for (const { access } of results) {
    if (access.verdict === 'allowed' || access.reason !== 'CredentialError') continue;
    const mend = `Replace the keys of ${who}, and check this host's clock and that ${scope.region} is enabled.`;
    return [failed('aws-credentials', access.message, mend)];
  }
  const probe = createProbe(() => settings.probeTls);
  return [
    ok('aws-credentials', `found ${who} for ${scope.region}${account === undefined ? '' : `, in account ${account}`}`),
    ...(listed ? [ok('ec2:DescribeInstances', `allowed in ${scope.region} with ${who}`)] : []),
    ...results.map(({ need, access }) => accessCheck(access, need, scope.region, who)),
    ...refusals,
    ...(groups ? [...checkGroups(named, groups, scope), ...(await checkHooks(cloud, settings, scope, groups))] : []),
    ...(await checkProbes(fleet, probe, scope)),
  ];
}

function credentialsMend({ aws }: Settings, { credentials }: Scope): string {
  const entry = credentials === undefined ? undefined : aws.credentials.get(credentials);
  const login = `For SSO, run aws sso login${entry?.profile === undefined ? '' : ` --profile ${entry.profile}`}.`;
  if (entry === undefined) {
    return (
      'Give this host an instance profile or a pod role, or set AWS_PROFILE or the AWS key variables. ' +
      `A container reaches its host's profile only if the IMDSv2 hop limit is 2 or more. ${login}`
    );
  }
  if (entry.roleArn === undefined) {
    return `Correct credentials.${credentials} in the controller's file.${entry.profile ? ` ${login}` : ''}`;
  }
  return (
    `Allow sts:AssumeRole on ${entry.roleArn}, and have the role trust this identity, with the same external_id. ` +
    'Under EKS Pod Identity, allow sts:TagSession in both places too.'
  );
}

function accessCheck(access: Access, need: Need, region: string, who: string): Check {
  const { action } = access;
  const group = need.kind === 'hook' ? need.group : undefined;
  const target = need.kind === 'queue' ? need.url : group === undefined ? undefined : `group ${group}`;
  if (access.verdict === 'allowed')
    return ok(action, `allowed${target ? ` on ${target}` : ''} in ${region} with ${who}`);
  if (access.verdict === 'denied') {
    const key = action === 'sqs:ReceiveMessage' ? ", and kms:Decrypt on the queue's key if it has one," : '';
    return failed(action, access.message, `Allow ${action} on ${target ?? '"*"'}${key} in the IAM policy of ${who}.`);
  }
  if (access.reason === 'Throttled') return warning(action, access.message, 'Try again, or lower aws.rate_share.');
  if (access.reason === 'AuthorizationError') {
    return warning(action, access.message, 'Name auto_scaling_group on the hook, so that it can be tried there.');
  }
  const first = need.kind === 'queue' ? 'events.queue_url' : `that ${region} is a region`;
  return failed(
    action,
    access.message,
    `Check ${first}, and the way to AWS: DNS, VPC endpoints, HTTPS_PROXY, AWS_ENDPOINT_URL.`,
  );
}
