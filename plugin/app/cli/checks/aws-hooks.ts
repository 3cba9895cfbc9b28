/** Checks that each configured hook exists on its groups, is of the right kind, and can wait as long as we may need. */
import type { AwsCloud, Hook } from '../../../adapters/aws/index.js';
import type { Settings } from '../../../config/settings.js';
import type { Declaration } from '../../../declarations/declaration.js';
import { getOrInsert } from '../../../lib/collections.js';
import { didYouMean } from '../../../lib/problems.js';
import { count } from '../../../lib/words.js';
import { failureOf, type Scope, scopeKey } from '../../../model/cloud.js';
import { inGroups } from '../../../model/selector.js';
import type { DrainHookSettings, LaunchHookSettings } from '../../../model/settings.js';
import { type Check, failed, ok, warning } from './check.js';

type Configured = DrainHookSettings | LaunchHookSettings;

/** The most groups that are checked for one hook, since each costs a call. */
const MAX_GROUPS = 100;

const seconds = (ms: number): string => `${ms / 1000}s`;
const some = (names: readonly string[]): string => names.slice(0, 5).join(', ') + (names.length > 5 ? ', ...' : '');

export function hooksIn({ hooks, launchHooks }: Settings, scope: Scope): Configured[] {
  return [...hooks, ...launchHooks].filter((hook) => scopeKey(hook) === scopeKey(scope));
}

export function checkLaunchProbes({ launchHooks }: Settings, declarations: readonly Declaration[]): Check[] {
  const judges = ({ sources, outliers }: Declaration): boolean =>
    outliers !== undefined || sources.some(({ probe }) => probe);
  if (launchHooks.length === 0 || declarations.some(judges)) return [];
  const message = 'no declaration has a probe, so launch hooks stop no bad image';
  return [warning('aws-hooks', message, 'Declare health or ready.')];
}

/** `groups` are all the groups in the scope. */
export async function checkHooks(
  cloud: AwsCloud,
  settings: Settings,
  scope: Scope,
  groups: readonly string[],
): Promise<Check[]> {
  const asked = new Map<string, Promise<Hook[]>>();
  const checkOne = async (configured: Configured): Promise<Check[]> => {
    const names = groups.filter((group) => inGroups(configured.groups, group));
    const read = async (group: string) =>
      [group, await getOrInsert(asked, group, () => cloud.hooksOf(scope, group))] as const;
    const checks = judge(configured, await Promise.all(names.slice(0, MAX_GROUPS).map(read)), names.length, settings);
    const stopsRefreshes = 'timeoutMs' in configured && settings.gatewayKey !== undefined;
    return stopsRefreshes && names[0] ? [...checks, await checkRefreshes(cloud, scope, names[0])] : checks;
  };
  try {
    return (await Promise.all(hooksIn(settings, scope).map(checkOne))).flat();
  } catch (error) {
    const mend = 'Allow autoscaling:DescribeLifecycleHooks on "*". Only doctor uses it.';
    return [warning('aws-hooks', `the hooks could not be checked: ${failureOf(error).message}`, mend)];
  }
}

async function checkRefreshes(cloud: AwsCloud, scope: Scope, group: string): Promise<Check> {
  const action = 'autoscaling:DescribeInstanceRefreshes';
  try {
    await cloud.isRefreshing(scope, group);
    return ok(action, `allowed in ${scope.region}`);
  } catch (error) {
    const message = `outliers cannot stop an instance refresh: ${failureOf(error).message}`;
    return warning(action, message, `Allow ${action} on "*".`);
  }
}

function judge(
  configured: Configured,
  groups: readonly (readonly [string, Hook[]])[],
  total: number,
  settings: Settings,
): Check[] {
  const { name, region } = configured;
  const found = groups.flatMap(([group, hooks]) =>
    hooks.filter((hook) => hook.name === name).map((hook) => ({ group, hook })),
  );
  const lacking = groups.map(([group]) => group).filter((group) => !found.some((each) => each.group === group));
  const checks = found.flatMap(
    ({ group, hook }) => misfit(configured, hook, `the hook ${name} of ${group}`, settings) ?? [],
  );
  if (configured.groups.length > 0 ? lacking.length > 0 : found.length === 0) {
    const which = total > groups.length ? `none of the first ${MAX_GROUPS} groups` : 'no group';
    const what =
      configured.groups.length > 0
        ? `there is no hook ${name} on ${some(lacking)}`
        : `${which} in ${region} has a hook ${name}`;
    const others = [...new Set(groups.flatMap(([, hooks]) => hooks.map((hook) => hook.name)))].filter(
      (other) => other !== name,
    );
    const mend =
      "Put it on the group, as examples/aws/cloudformation.yaml does, or correct it in the controller's file.";
    checks.push(warning('aws-hooks', what + didYouMean(name, others), mend));
  }
  return checks.length > 0 || found.length === 0
    ? checks
    : [ok('aws-hooks', `${name} is on ${count(found.length, 'group')} in ${region}`)];
}

function misfit(
  configured: Configured,
  hook: Hook,
  what: string,
  { queue, refreshIntervalMs }: Settings,
): Check | undefined {
  const drains = 'drainMs' in configured;
  if (drains !== (hook.transition === 'terminate')) {
    return failed(
      'aws-hooks',
      `${what} is a ${hook.transition} hook`,
      `Name it under ${drains ? 'launch' : 'drain'}.hooks.`,
    );
  }
  const neededMs = drains ? configured.drainMs + configured.maxWaitMs : configured.timeoutMs;
  if (neededMs >= hook.globalMs) {
    const fatal = drains && configured.drainMs >= hook.globalMs;
    const [field, wantedMs] = fatal
      ? ['drain_time', configured.drainMs]
      : [drains ? 'max_wait with drain_time' : 'timeout', neededMs];
    const message = `${what} holds an instance for at most ${seconds(hook.globalMs)}, and ${field} is ${seconds(wantedMs)}`;
    // AWS lets a hook wait for at most a hundred heartbeat timeouts.
    const mend = `Shorten that, or raise the hook's heartbeat timeout above ${seconds(Math.ceil(neededMs / 100_000) * 1000)}.`;
    return (fatal ? failed : warning)('aws-hooks', message, mend);
  }
  if (queue !== undefined || hook.heartbeatMs > refreshIntervalMs) return undefined;
  return warning(
    'aws-hooks',
    `${what} times out after ${seconds(hook.heartbeatMs)}, and with no queue it can take ${seconds(refreshIntervalMs)} to be seen`,
    "Raise the hook's heartbeat timeout above refresh_interval, or set events.queue_url.",
  );
}
