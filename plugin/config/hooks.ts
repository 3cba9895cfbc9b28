/** The lifecycle hooks of the controller's file. */

import { groupHints } from '../declarations/hints.js';
import { durationMs } from '../lib/duration.js';
import type { Path } from '../lib/problems.js';
import type { Scope } from '../model/cloud.js';
import { DRAIN_MS, MAX_WAIT_MS } from '../model/delays.js';
import type { HookSettings } from '../model/settings.js';
import type { Findings } from './findings.js';
import type { ConfigInput, HookInput } from './schema.js';
import type { Settings } from './settings.js';

/** Auto Scaling ends a hook after this long, whatever its heartbeats. */
const MAX_HOOK_TIME = '48h';

export function resolveHooks(
  { drain, launch }: ConfigInput,
  scopeOf: (path: Path, hook: HookInput) => Scope,
  findings: Findings,
): Pick<Settings, 'hooks' | 'launchHooks'> {
  function common(path: Path, hook: HookInput): HookSettings {
    const groups = [hook.auto_scaling_group ?? []].flat();
    for (const hint of groupHints(groups, path)) findings.hint(hint.path, hint.message);
    if (!/^[\w/-]+$/.test(hook.name)) {
      findings.hint([...path, 'name'], "is matched exactly, and a hook's name has only letters, digits, -, _ and /");
    }
    return { ...scopeOf(path, hook), name: hook.name, groups };
  }
  return {
    hooks: (drain?.hooks ?? []).map((hook, index) => {
      const path = ['drain', 'hooks', index];
      const drainMs = hook.drain_time === undefined ? DRAIN_MS : durationMs(hook.drain_time);
      const roomMs = durationMs(MAX_HOOK_TIME) - drainMs;
      const maxWaitMs = hook.max_wait === undefined ? MAX_WAIT_MS : durationMs(hook.max_wait);
      const cause = `must be under ${MAX_HOOK_TIME}, after which Auto Scaling ends a hook`;
      if (roomMs <= 0) findings.fault([...path, 'drain_time'], cause);
      else if (hook.max_wait && maxWaitMs >= roomMs) findings.fault([...path, 'max_wait'], `with drain_time, ${cause}`);
      return { ...common(path, hook), drainMs, maxWaitMs: Math.min(maxWaitMs, roomMs) };
    }),
    launchHooks: (launch?.hooks ?? []).map((hook, index) => {
      const path = ['launch', 'hooks', index];
      const timeoutMs = findings.duration([...path, 'timeout'], hook.timeout ?? '10m', '1s', MAX_HOOK_TIME);
      return { ...common(path, hook), timeoutMs };
    }),
  };
}
