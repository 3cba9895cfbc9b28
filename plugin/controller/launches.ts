/**
 * A launch hook waits until the instance passes the probes of every declaration that selects it. An instance that still
 * fails at the hook's timeout is abandoned, so that an instance refresh stops at a bad image. So is an instance
 * that a refresh launches while its version is an outlier.
 */
import { type Clock, sleep } from '../lib/clock.js';
import type { Log } from '../lib/log.js';
import { type Cloud, failureOf, type Instance, type Scope, scopeKey } from '../model/cloud.js';
import { EC2_LAG_MS, FOLLOW_MS, SCAN_AGE_MS, SLOW_CALL_MS } from '../model/delays.js';
import { liftTagFilters } from '../model/filters.js';
import { meetsAll } from '../model/selector.js';
import type { Launch } from '../planning/launch.js';
import type { View } from '../sync/view.js';
import { isSame, keyOf, type Wait } from '../sync/waits.js';
import type { Records } from './records.js';

export interface LaunchPorts {
  readonly clock: Clock;
  readonly log: Log;
  readonly cloud: Cloud;
  readonly records: Records;
  /** Gives `undefined` until the declarations have been read. */
  views(): readonly View[] | undefined;
  areDeclarationsCurrentAt(at: number): boolean;
  /** Looks the instance up. Gives it once it is running and has been added to the listings that select it. */
  lookAt(scope: Scope, instanceId: string): Promise<Instance | undefined>;
  isStopped(): boolean;
}

/** Keeps passing the probes' results to the instance's record, until the instance no longer waits for this hook. */
export async function judgeLaunch(instanceId: string, begun: Wait, ports: LaunchPorts): Promise<void> {
  const { clock, records, views, lookAt } = ports;
  const { since } = begun;
  const scope = { region: begun.hook.region, credentials: begun.hook.credentials };
  let instance: Instance | undefined;
  let [lastLookupAt, nextLookupAt] = [since, since];
  const lookUp = async (): Promise<void> => {
    instance = (await lookAt(scope, instanceId)) ?? instance;
    [lastLookupAt, nextLookupAt] = [clock.now(), clock.now() + FOLLOW_MS];
  };
  let refresh = { askedAt: -Infinity, isUnderWay: false };
  const isRefreshing = async (): Promise<boolean> => {
    if (clock.now() < refresh.askedAt + FOLLOW_MS) return refresh.isUnderWay;
    // If the call fails, we assume an ordinary scale-out, because that must never be blocked.
    const isUnderWay = await ports.cloud.isRefreshing(scope, begun.group).catch((error: unknown) => {
      const fields = { instance: instanceId, group: begun.group, error: failureOf(error).message };
      ports.log.warn(fields, 'cannot tell whether a refresh is launching a bad version');
      return false;
    });
    refresh = { askedAt: clock.now(), isUnderWay };
    return isUnderWay;
  };

  for (; !ports.isStopped(); await sleep(clock, SLOW_CALL_MS)) {
    const launches = (instance && launchesOf(instance, scope, views(), lastLookupAt < since + EC2_LAG_MS)) ?? [
      NOT_RUNNING,
    ];
    const versions = launches.flatMap(({ version }) => version ?? []);
    const isBadRefresh = versions.length > 0 && (await isRefreshing());
    const wait = records.get(instanceId).waits.find((each) => isSame(each, begun));
    if (wait === undefined || !('timeoutMs' in wait.hook) || ports.isStopped()) return;
    const open = launches.filter(({ outcome }) => outcome !== 'passed');
    const has = (wanted: Launch['outcome']): boolean => open.some(({ outcome }) => outcome === wanted);
    if (has('unknown') && clock.now() >= nextLookupAt) {
      nextLookupAt = Infinity;
      clock.after(0, lookUp);
    }
    const isLate = clock.now() >= since + wait.hook.timeoutMs;
    if (!isLate && !ports.areDeclarationsCurrentAt(since - SCAN_AGE_MS)) open.push(NOT_SCANNED);
    if (!isLate && isBadRefresh) open.push(ON_TRIAL);
    // Many applications do not start on their way into a warm pool. The hook fires again on the way out.
    const continues = open.length === 0 || (isLate && wait.action === 'warm-pool');
    const whenLate = has('failed') && !has('cut-off') ? 'ABANDON' : 'left';
    const stopsRefresh = isBadRefresh && versions.includes('failing');
    const verdict = stopsRefresh ? 'ABANDON' : continues ? 'CONTINUE' : isLate ? whenLate : undefined;
    const doubt = has('cut-off') ? '; so do the nodes that serve, so we may be the ones cut off' : '';
    const message = stopsRefresh ? BAD_VERSION : (open[0]?.message ?? 'has passed its probes') + doubt;
    if (verdict !== wait.verdict || message !== wait.message) {
      records.apply(instanceId, { kind: 'probed', key: keyOf(wait.hook), verdict, message });
    }
  }
}

const NOT_RUNNING: Launch = { outcome: 'unknown', message: 'is not running yet' };
const ON_TRIAL: Launch = { outcome: 'unknown', message: 'waits while the nodes of its version are tried again' };
const BAD_VERSION = 'is part of an instance refresh, and the nodes of its version fail far more requests than the rest';
const NOT_SCANNED: Launch = { outcome: 'unknown', message: 'waits for a scan of the declarations' };

/**
 * Gives the verdict of each declaration that selects the instance. The verdict is `unknown` if a declaration may select
 * the instance but has not listed it yet.
 */
function launchesOf(
  instance: Instance,
  scope: Scope,
  views: readonly View[] | undefined,
  mayLag: boolean,
): Launch[] | undefined {
  return views?.flatMap(({ name, choice, plan, isDirty }): Launch[] => {
    const launch = plan?.launches.get(instance.id);
    if (launch) return [{ ...launch, message: `${launch.message}, for ${name}` }];
    const maySelect = choice.declaration?.sources.some((source, index) => {
      if (
        !(source.probe ?? choice.declaration?.outliers) ||
        source.region !== scope.region ||
        !meetsAll(instance.tags, source.tags)
      )
        return false;
      const { tags, filters } = liftTagFilters(source);
      const { listing, account } = plan?.resolutions[index]?.state ?? {};
      const isOurs = scopeKey(source) === scopeKey(scope) || (account !== undefined && account === instance.account);
      if (!meetsAll(instance.tags, tags) || (!isOurs && account !== undefined)) return false;
      // Only AWS can judge raw filters, and only a listing tells the account of other credentials.
      return (isOurs && (filters.length === 0 || mayLag)) || isDirty || listing === undefined;
    });
    return maySelect && plan?.reason !== 'NotOwned'
      ? [{ outcome: 'unknown', message: `is not listed for ${name} yet` }]
      : [];
  });
}
