/** The commands that ask a running controller one thing and print its answer. */
import { count } from '../../lib/words.js';
import type { Command } from '../../model/operations.js';
import { controllerSchema, explanationSchema, upstreamSchema } from '../../model/status.js';
import { outcomeSchema, upstreamsSchema } from '../../status/wire.js';
import { upstreamPath } from './client.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { isWell, printController, printExplanation, printHeadline, printUpstream, printUpstreams } from './report.js';

export async function status(context: Context, name: string | undefined, check: boolean): Promise<ExitCode> {
  const well = name === undefined ? await statusOfAll(context) : await statusOfOne(context, name);
  return check && !well ? EXIT.failed : EXIT.ok;
}

async function statusOfOne(context: Context, name: string): Promise<boolean> {
  const upstream = await connect(context).call({ method: 'GET', path: upstreamPath(name), reply: upstreamSchema });
  if (context.json) context.terminal.json(upstream);
  else printUpstream(context.terminal, upstream, Date.now());
  return isWell(upstream);
}

async function statusOfAll(context: Context): Promise<boolean> {
  const { terminal } = context;
  const client = connect(context);
  const controller = await client.call({ method: 'GET', path: '/v1/status', reply: controllerSchema });
  const { upstreams } = await client.call({ method: 'GET', path: '/v1/upstreams', reply: upstreamsSchema });
  const scanned = controller.scanned_at !== null;
  if (context.json) {
    terminal.json({ url: client.url, controller, upstreams });
  } else {
    printController(terminal, client.url, controller, Date.now());
    terminal.line();
    if (scanned || upstreams.length > 0) printUpstreams(terminal, upstreams, Date.now());
    else terminal.line('The declarations have not been read yet.');
  }
  const troubled =
    controller.gateway_error !== null ||
    controller.queue?.healthy === false ||
    controller.problems.length > 0 ||
    controller.drains.some((drain) => drain.error !== null);
  return scanned && !troubled && upstreams.every(isWell);
}

export async function explain(context: Context, name: string, instanceId: string | undefined): Promise<ExitCode> {
  const query = instanceId === undefined ? '' : `?${new URLSearchParams({ instance_id: instanceId })}`;
  const path = upstreamPath(name, 'explain') + query;
  const asking = connect(context).call({ method: 'GET', path, reply: explanationSchema });
  const explanation = await context.terminal.during('looking for near misses', asking);
  if (context.json) context.terminal.json(explanation);
  else printExplanation(context.terminal, explanation);
  return EXIT.ok;
}

export async function refresh(context: Context, name: string | undefined): Promise<ExitCode> {
  const client = connect(context);
  const asking =
    name === undefined
      ? client.call({ method: 'POST', path: '/v1/refresh', reply: upstreamsSchema })
      : client.call({ method: 'POST', path: upstreamPath(name, 'refresh'), reply: upstreamSchema });
  const reply = await context.terminal.during<Awaited<typeof asking>>('listing instances', asking);
  const upstreams = 'upstreams' in reply ? reply.upstreams : [reply];
  if (context.json) context.terminal.json(reply);
  else printUpstreams(context.terminal, upstreams, Date.now());
  // One that is frozen or no longer declared is not meant to follow the fleet.
  const following = upstreams.filter(({ reason, declared_by }) => reason !== 'Frozen' && declared_by.length > 0);
  return following.every((upstream) => upstream.fresh && upstream.synced) ? EXIT.ok : EXIT.failed;
}

export async function command(context: Context, name: string, order: Command): Promise<ExitCode> {
  const { terminal } = context;
  const body = 'instanceId' in order ? { instance_id: order.instanceId } : undefined;
  const asking = connect(context).call({
    method: 'POST',
    path: upstreamPath(name, order.kind),
    body,
    reply: outcomeSchema,
  });
  const outcome = await terminal.during('waiting for the gateway', asking);
  if (context.json) {
    terminal.json(outcome);
    return EXIT.ok;
  }
  const { upstream } = outcome;
  const holds = upstream === null ? 'is no longer managed' : `has ${count(upstream.nodes.length, 'node')}`;
  const [done, undo] = wordsFor(name, order);
  terminal.line(`${done} ${upstream?.upstream_id ?? name} ${holds}.`);
  // Such as an ejection that took the last node.
  if (upstream !== null && !['Discovered', 'Frozen'].includes(upstream.reason)) printHeadline(terminal, upstream);
  if (undo !== undefined) terminal.line(`To undo: apisix-ec2 ${undo}`);
  return EXIT.ok;
}

function wordsFor(name: string, order: Command): readonly [done: string, undo?: string] {
  switch (order.kind) {
    case 'freeze':
      return [`Froze ${name}.`, `unfreeze ${name}`];
    case 'unfreeze':
      return [`Unfroze ${name}.`];
    case 'eject':
      return [`Ejected ${order.instanceId}.`, `restore ${name} ${order.instanceId}`];
    case 'restore':
      return [`Restored ${order.instanceId}.`];
    case 'approve':
      return ['Approved.'];
  }
}
