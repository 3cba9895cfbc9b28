/** The `plan` command, which prints what app/plan.ts finds. */
import { AdminError } from '../../../admin-client/index.js';
import { count } from '../../lib/words.js';
import type { Preview } from '../../model/status.js';
import { plan as planUpstreams } from '../plan.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';
import { printDifference, reasonText } from './report.js';
import { type Terminal, toned } from './terminal.js';

export interface PlanOptions {
  readonly name: string | undefined;
  readonly files: readonly string[];
  /** Exit with a failure if there is any warning. */
  readonly strict?: boolean;
  readonly exitCode?: boolean;
}

export async function plan(context: Context, options: PlanOptions): Promise<ExitCode> {
  const { config: file, env, terminal } = context;
  const onProgress = (instances: number): void => terminal.progress(`listing: ${count(instances, 'instance')} so far`);
  const planning = planUpstreams({ file, env, name: options.name, files: options.files, onProgress });
  const { ok, upstreams: previews } = await planning.catch((cause: unknown) => {
    if (!(cause instanceof AdminError)) throw cause;
    throw new CliError('gateway', EXIT.unavailable, `${cause.message}. See: apisix-ec2 doctor`, { cause });
  });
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
  if (context.json) terminal.json({ upstreams: previews });
  else printPlan(terminal, previews);
  if (!ok) return EXIT.failed;
  if (options.strict && previews.some(({ warnings }) => warnings.length > 0)) return EXIT.failed;
  return options.exitCode && previews.some(({ action }) => action !== 'none') ? EXIT.changes : EXIT.ok;
}

function printPlan(terminal: Terminal, previews: readonly Preview[]): void {
  for (const each of previews) {
    if (each.action === 'none' && each.reason === 'Discovered' && each.warnings.length === 0) continue;
    const action = each.action === 'none' ? 'keep' : each.action;
    terminal.line(toned('strong', `${action} ${each.upstream_id}`), '  ', reasonText(each.reason), '  ', each.message);
    printChanges(terminal, each);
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

/** A new upstream's `checks` only repeat its declaration, and would take more lines than all its other fields. */
function printChanges(terminal: Terminal, preview: Preview): void {
  const fields = preview.fields.filter(({ path }) => preview.action !== 'create' || !path.startsWith('checks.'));
  const omitted = preview.fields.length - fields.length;
  printDifference(terminal, { ...preview, fields });
  if (omitted > 0)
    terminal.line('  ', toned('warn', '~ checks'), `: (none) -> ${count(omitted, 'setting')}, which --json shows`);
}
