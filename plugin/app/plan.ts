/** Shows what `run` would write. It asks the gateway and AWS itself, so it needs no running controller. */

import { AdminClient } from '../../admin-client/index.js';
import { AwsCloud } from '../adapters/aws/index.js';
import { gatewayPorts } from '../adapters/gateway/ports.js';
import { createProbe } from '../adapters/probe/probe.js';
import { loadProposal, loadSettings, withProfileRegion } from '../config/load.js';
import { PLUGIN } from '../config/resources.js';
import { withRecord } from '../controller/gateway-record.js';
import { preview, type Subject } from '../controller/preview.js';
import { reasonWarnings, reviewer } from '../controller/warnings/review.js';
import { systemClock } from '../lib/clock.js';
import type { Reason } from '../model/reasons.js';
import type { Preview } from '../model/status.js';
import { judgeBy } from './judge.js';
import { type ConfigOptions, sourceOf } from './source.js';
import { readStorage } from './storage.js';

export interface PlanOptions extends ConfigOptions {
  /** Only this upstream. */
  readonly name?: string;
  /** Files of declarations that are not applied yet. Only the upstreams that they change are planned. */
  readonly files?: readonly string[];
  /** Called with the number of instances that have been listed so far. */
  readonly onProgress?: (instances: number) => void;
}

export interface PlanResult {
  /** False if a listing failed, a declaration would not take effect, or `name` or `files` gave nothing to plan. */
  readonly ok: boolean;
  readonly upstreams: readonly Preview[];
}

/** Under these reasons, either we cannot tell what `run` would write, or the declaration would not take effect. */
const BLOCKING: readonly Reason[] = [
  'Pending',
  'CredentialError',
  'AuthorizationError',
  'Throttled',
  'DiscoveryError',
  'GatewayError',
  'InternalError',
  'Invalid',
  'Conflict',
  'NotOwned',
  'WriteRefused',
];

/** Rejects with a `ConfigError` for a mistake in a file, and with an `AdminError` if the gateway cannot be read. */
export async function plan(options: PlanOptions = {}): Promise<PlanResult> {
  const { name, files = [], onProgress } = options;
  const env = await withProfileRegion(options.env ?? process.env);
  const settings = loadSettings(sourceOf(options), env);
  const proposals = files.map((file) => loadProposal(file, env, options.file));
  const proposed = proposals.flatMap(({ declarations }) => declarations);
  const gateway = settings.gateway && new AdminClient(settings.gateway);
  const cloud = new AwsCloud(settings.aws, { clock: systemClock, observe: () => {} });
  const ports = {
    ...(gateway ? gatewayPorts(gateway) : withRecord(readStorage(settings, cloud))),
    ...{ clock: systemClock, cloud, probe: createProbe(() => settings.probeTls) },
  };
  let hasPlugin: Promise<boolean> | undefined;
  const hasLua = async (): Promise<boolean> => {
    hasPlugin ??= gateway?.hasPlugin(PLUGIN);
    // A gateway in discovery mode gets its nodes through our Lua.
    return hasPlugin ?? true;
  };
  const review = reviewer({ ...ports, proposed, isDiscoveryMode: gateway === undefined, hasLua });
  const judge = gateway && judgeBy(gateway);
  const refusals = new Map<string, string | undefined>();
  try {
    const previews = await preview(settings, ports, {
      ...(files.length > 0 && { proposed, places: proposals.flatMap(({ places }) => places) }),
      isWhole: !gateway && proposals.some(({ isWhole }) => isWhole),
      name,
      onProgress,
      async review(subject: Subject) {
        refusals.set(subject.view.id, await judge?.(subject.view.choice.declaration?.upstream ?? {}));
        return review(subject);
      },
    });
    const upstreams = previews.map((each) => concluded(each, refusals.get(each.upstream_id)));
    const isMissing = upstreams.length === 0 && (name !== undefined || files.length > 0);
    return { ok: !isMissing && !upstreams.some(({ reason }) => BLOCKING.includes(reason)), upstreams };
  } finally {
    cloud.close();
    await gateway?.close();
  }
}

function concluded(each: Preview, refusal: string | undefined): Preview {
  const warnings = [...each.warnings, ...reasonWarnings(each)];
  if (refusal === undefined) return { ...each, warnings };
  const message = `the gateway would refuse it: ${refusal}`;
  if (BLOCKING.includes(each.reason)) return { ...each, warnings: [...warnings, message] };
  return { ...each, reason: 'WriteRefused', message, warnings };
}
