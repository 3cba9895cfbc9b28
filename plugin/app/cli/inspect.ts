/** The commands that inspect a running controller: `status` and `explain`. */
import { failsCheck } from '../../model/conditions.js';
import type { Condition } from '../../model/status.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { controllerOf, upstreamOf } from './older-status.js';
import { printController } from './report-controller.js';
import { printExplanation, printUpstream, printUpstreams } from './report-upstream.js';

export async function status(context: Context, name: string | undefined, check: boolean): Promise<ExitCode> {
  const conditions = name === undefined ? await statusOfAll(context) : await statusOfOne(context, name);
  return check && conditions.some(failsCheck) ? EXIT.failed : EXIT.ok;
}

async function statusOfOne(context: Context, name: string): Promise<readonly Condition[]> {
  const client = connect(context);
  const reply = await client.upstream(name);
  const upstream = 'conditions' in client.asSent(reply) ? reply : upstreamOf(reply);
  if (context.json) context.terminal.json(client.asSent(reply));
  else printUpstream(context.terminal, upstream, Date.now());
  return upstream.conditions;
}

async function statusOfAll(context: Context): Promise<readonly Condition[]> {
  const { terminal } = context;
  const client = connect(context);
  const reply = await client.status();
  const all = await client.upstreams();
  const isOlder = !('conditions' in client.asSent(reply));
  const controller = isOlder ? controllerOf(reply) : reply;
  const upstreams = isOlder ? all.upstreams.map(upstreamOf) : all.upstreams;
  if (context.json) {
    terminal.json({
      url: client.url,
      controller: client.asSent(reply),
      ...client.asSent(all),
      controller_conditions: undefined,
    });
  } else {
    printController(terminal, client.url, controller, Date.now());
    terminal.line();
    if (controller.scanned_at !== null || upstreams.length > 0) printUpstreams(terminal, upstreams, Date.now());
    else terminal.line('The declarations have not been read yet.');
  }
  return [controller, ...upstreams].flatMap(({ conditions }) => conditions);
}

export async function explain(context: Context, name: string, instance: string | undefined): Promise<ExitCode> {
  const client = connect(context);
  const asking = client.explain(name, { instance });
  const explanation = await context.terminal.during('looking for near misses', asking);
  if (context.json) context.terminal.json(client.asSent(explanation));
  else printExplanation(context.terminal, explanation, Date.now());
  return EXIT.ok;
}
