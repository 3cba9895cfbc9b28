/** `plan`. It asks the gateway and AWS itself, so it needs no running controller, and it writes nothing. */

import { AdminClient, AdminError } from '../../../admin-client/index.js';
import { AwsCloud } from '../../adapters/aws/index.js';
import { gatewayPorts } from '../../adapters/gateway/ports.js';
import { probe } from '../../adapters/probe/probe.js';
import { loadDeclarations, loadSettings } from '../../config/load.js';
import { preview } from '../../controller/preview.js';
import { systemClock } from '../../lib/clock.js';
import { count } from '../../lib/words.js';
import type { Reason } from '../../model/reasons.js';
import type { Preview } from '../../model/status.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';
import { printDifference, reasonText } from './report.js';
import { type Terminal, toned } from './terminal.js';

export interface PlanOptions {
  readonly name: string | undefined;
  readonly file?: string;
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
  if (options.file !== undefined && previews.length === 0) {
    throw new CliError('not-found', EXIT.notFound, `${options.file} declares no upstream for this controller's owner`);
  }
  if (context.json) context.terminal.json({ upstreams: previews });
  else printPlan(context.terminal, previews);
  if (previews.some(({ reason }) => BLOCKING.includes(reason))) return EXIT.failed;
  return options.exitCode && previews.some(({ action }) => action !== 'none') ? EXIT.changes : EXIT.ok;
}

async function previewAll({ config, env, terminal }: Context, { name, file }: PlanOptions): Promise<Preview[]> {
  const settings = loadSettings(config, env);
  const proposed = file === undefined ? undefined : loadDeclarations(file, env);
  const gateway = new AdminClient(settings.gateway);
  const cloud = new AwsCloud(settings.aws, { clock: systemClock, observe: () => {} });
  const onProgress = (instances: number): void => terminal.progress(`listing: ${count(instances, 'instance')} so far`);
  try {
    return await preview(
      settings,
      { clock: systemClock, ...gatewayPorts(gateway), cloud, probe },
      { proposed, name, onProgress },
    );
  } catch (cause) {
    if (!(cause instanceof AdminError)) throw cause;
    throw new CliError('gateway', EXIT.unavailable, `${cause.message}. See: apisix-ec2 doctor`, { cause });
  } finally {
    cloud.close();
    await gateway.close();
  }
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
  terminal.line(`${totals.join(', ') || 'No upstream is declared'}. Nothing was written.`);
}
