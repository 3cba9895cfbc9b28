/** The commands that inspect a running controller: `status` and `explain`. */
import { failsCheck } from '../../model/conditions.js';
import type { Condition } from '../../model/status.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';
import { printController } from './report-controller.js';
import { printExplanation, printUpstream, printUpstreams } from './report-upstream.js';

type Client = ReturnType<typeof connect>;
type Reply = { readonly conditions: readonly Condition[] };
type Replies = readonly [Reply, ...Reply[]];

export async function status(context: Context, name: string | undefined, check: boolean): Promise<ExitCode> {
  const client = connect(context);
  const replies = name === undefined ? await statusOfAll(context, client) : await statusOfOne(context, client, name);
  if (!check) return EXIT.ok;
  // A reply without the list must not pass for one whose list is empty.
  if (!('conditions' in client.asSent(replies[0]))) {
    throw new CliError('too-old', EXIT.failed, `${client.url} is too old for --check; upgrade the controller`);
  }
  return replies.some(({ conditions }) => conditions.some(failsCheck)) ? EXIT.failed : EXIT.ok;
}

async function statusOfOne(context: Context, client: Client, name: string): Promise<Replies> {
  const upstream = await client.upstream(name);
  if (context.json) context.terminal.json(client.asSent(upstream));
  else printUpstream(context.terminal, upstream, Date.now());
  return [upstream];
}

async function statusOfAll({ terminal, json }: Context, client: Client): Promise<Replies> {
  const controller = await client.status();
  const all = await client.upstreams();
  const { upstreams } = all;
  if (json) {
    terminal.json({
      url: client.url,
      controller: client.asSent(controller),
      ...client.asSent(all),
      controller_conditions: undefined,
    });
  } else {
    printController(terminal, client.url, controller, Date.now());
    terminal.line();
    if (controller.scanned_at !== null || upstreams.length > 0) printUpstreams(terminal, upstreams, Date.now());
    else terminal.line('The declarations have not been read yet.');
  }
  return [controller, ...upstreams];
}

export async function explain(context: Context, name: string, instance: string | undefined): Promise<ExitCode> {
  const client = connect(context);
  const asking = client.explain(name, { instance });
  const explanation = await context.terminal.during('looking for near misses', asking);
  if (context.json) context.terminal.json(client.asSent(explanation));
  else printExplanation(context.terminal, explanation, Date.now());
  return EXIT.ok;
}
