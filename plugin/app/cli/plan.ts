/** `plan`. It asks the gateway and AWS itself, so it needs no running controller, and it writes nothing. */

import { AdminClient, AdminError } from '../../../admin-client/index.js';
import { AwsCloud } from '../../adapters/aws/index.js';
import { NO_DECLARATIONS, readFileStore } from '../../adapters/files/store.js';
import { gatewayPorts } from '../../adapters/gateway/ports.js';
import { createProbe } from '../../adapters/probe/probe.js';
import { loadProposal, loadSettings } from '../../config/load.js';
import { preview, type Subject } from '../../controller/preview.js';
import { reasonWarnings, reviewer } from '../../controller/warnings/review.js';
import { systemClock } from '../../lib/clock.js';
import { count } from '../../lib/words.js';
import type { Reason } from '../../model/reasons.js';
import type { Preview } from '../../model/status.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';
import { judgeBy } from './judge.js';
import { printDifference, reasonText } from './report.js';
import { type Terminal, toned } from './terminal.js';

export interface PlanOptions {
  readonly name: string | undefined;
  readonly files: readonly string[];
  /** Any warning fails it. */
  readonly strict?: boolean;
  readonly exitCode?: boolean;
}

/** With these, what `run` would come to write is unknown, or the declaration would not take effect. */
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

export async function plan(context: Context, options: PlanOptions): Promise<ExitCode> {
  const previews = await previewAll(context, options);
  if (options.name !== undefined && previews.length === 0) {
    throw new CliError('not-found', EXIT.notFound, `no upstream is declared as "${options.name}"`);
  }
  if (options.files.length > 0 && previews.length === 0) {
    throw new CliError(
      'not-found',
      EXIT.notFound,
      `no upstream of this controller's owner is declared in ${options.files.join(', ')}`,
    );
  }
  if (context.json) context.terminal.json({ upstreams: previews });
  else printPlan(context.terminal, previews);
  if (previews.some(({ reason }) => BLOCKING.includes(reason))) return EXIT.failed;
  if (options.strict && previews.some(({ warnings }) => warnings.length > 0)) return EXIT.failed;
  return options.exitCode && previews.some(({ action }) => action !== 'none') ? EXIT.changes : EXIT.ok;
}

async function previewAll({ config, env, terminal }: Context, { name, files }: PlanOptions): Promise<Preview[]> {
  const settings = loadSettings(config, env);
  const proposals = files.map((file) => loadProposal(file, env, config));
  const proposed = proposals.flatMap(({ declarations }) => declarations);
  const gateway = settings.gateway && new AdminClient(settings.gateway);
  const cloud = new AwsCloud(settings.aws, { clock: systemClock, observe: () => {} });
  const ports = {
    ...(gateway
      ? gatewayPorts(gateway)
      : { declarations: NO_DECLARATIONS, store: readFileStore(settings.stateDir ?? '') }),
    ...{ clock: systemClock, cloud, probe: createProbe(() => settings.probeTls) },
  };
  const review = reviewer({ ...ports, proposed, isDiscoveryMode: gateway === undefined });
  const judge = gateway && judgeBy(gateway);
  const refusals = new Map<string, string | undefined>();
  try {
    const previews = await preview(settings, ports, {
      ...(files.length > 0 && { proposed, places: proposals.flatMap(({ places }) => places) }),
      name,
      onProgress: (instances) => terminal.progress(`listing: ${count(instances, 'instance')} so far`),
      async review(subject: Subject) {
        refusals.set(subject.view.id, await judge?.(subject.view.choice.declaration?.upstream ?? {}));
        return review(subject);
      },
    });
    return previews.map((each) => concluded(each, refusals.get(each.upstream_id)));
  } catch (cause) {
    if (!(cause instanceof AdminError)) throw cause;
    throw new CliError('gateway', EXIT.unavailable, `${cause.message}. See: apisix-ec2 doctor`, { cause });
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

function printPlan(terminal: Terminal, previews: readonly Preview[]): void {
  for (const each of previews) {
    if (each.action === 'none' && each.reason === 'Discovered' && each.warnings.length === 0) continue;
    const action = each.action === 'none' ? 'keep' : each.action;
    terminal.line(toned('strong', `${action} ${each.upstream_id}`), '  ', reasonText(each.reason), '  ', each.message);
    printDifference(terminal, each);
    for (const warning of each.warnings) terminal.line('  ', toned('warn', 'warning:'), ` ${warning}`);
    terminal.line();
  }
  const totals = ['create', 'update', 'delete', 'release', 'none'].flatMap((action) => {
    const amount = previews.filter((each) => each.action === action).length;
    return amount === 0 ? [] : `${amount} ${action === 'none' ? 'unchanged' : `to ${action}`}`;
  });
  const warnings = previews.flatMap((each) => each.warnings).length;
  if (warnings > 0) totals.push(count(warnings, 'warning'));
  terminal.line(`${totals.join(', ') || 'No upstream is declared'}. Nothing was written.`);
}
