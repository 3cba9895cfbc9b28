/** The commands that give a running controller an order, and print its outcome. */
import type { DrainOptions } from '../../client/drain.js';
import { count } from '../../lib/words.js';
import type { Command } from '../../model/operations.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { printHeadline, printUpstreams } from './report-upstream.js';
import { toned } from './terminal.js';

export async function refresh(context: Context, name: string | undefined): Promise<ExitCode> {
  const client = connect(context);
  const asking = name === undefined ? client.refreshAll() : client.refresh(name);
  const reply = await context.terminal.during<Awaited<typeof asking>>('listing instances', asking);
  const upstreams = 'upstreams' in reply ? reply.upstreams : [reply];
  if (context.json) context.terminal.json(client.asSent(reply));
  else printUpstreams(context.terminal, upstreams, Date.now());
  // An upstream that is frozen or no longer declared is not meant to follow the fleet.
  const following = upstreams.filter(({ reason, declared_by }) => reason !== 'Frozen' && declared_by.length > 0);
  return following.every((upstream) => upstream.fresh && upstream.synced) ? EXIT.ok : EXIT.failed;
}

export async function drain(
  context: Context,
  name: string,
  instance: string,
  options: DrainOptions,
): Promise<ExitCode> {
  const { terminal } = context;
  const client = connect(context);
  const onProgress = (step: string): void => terminal.progress(`draining ${instance}: ${step}`);
  const upstream = await client.drain(name, instance, { ...options, onProgress });
  if (context.json) {
    terminal.json(client.asSent(upstream));
    return EXIT.ok;
  }
  terminal.line(`Drained ${instance}. ${upstream.upstream_id} has ${count(upstream.nodes.length, 'node')}.`);
  terminal.line(`To undo: apisix-ec2 restore ${name} ${instance}`);
  return EXIT.ok;
}

/** The orders that are over as soon as the gateway holds them. */
type Order = Command & { readonly kind: Exclude<Command['kind'], 'drain'> };

export async function command(context: Context, name: string, order: Order): Promise<ExitCode> {
  const { terminal } = context;
  const { reason } = order;
  const client = connect(context);
  const asking =
    'instanceId' in order
      ? client[order.kind](name, order.instanceId, { reason })
      : client[order.kind](name, { reason });
  const outcome = await terminal.during('waiting for the gateway', asking);
  if (context.json) {
    terminal.json(client.asSent(outcome));
    return EXIT.ok;
  }
  const { upstream } = outcome;
  const holds = upstream === null ? 'is no longer managed' : `has ${count(upstream.nodes.length, 'node')}`;
  const id = outcome.instance_id;
  const isNode = upstream?.nodes.some(({ instance_id, host, port }) => (instance_id ?? `${host}:${port}`) === id);
  const [done, undo] = wordsFor(name, { ...order, ...(id && { instanceId: id }) }, id !== undefined && !isNode);
  terminal.line(`${done} ${upstream?.upstream_id ?? name} ${holds}.`);
  // The order may have left the upstream in trouble, as when an ejection takes the last node.
  if (upstream !== null && !['Discovered', 'Frozen'].includes(upstream.reason)) printHeadline(terminal, upstream);
  if (undo !== undefined) terminal.line(`To undo: apisix-ec2 ${undo}`);
  return EXIT.ok;
}

function wordsFor(name: string, order: Order, isOut: boolean): readonly [done: string, undo?: string] {
  switch (order.kind) {
    case 'freeze':
      return [`Froze ${name}.`, `unfreeze ${name}`];
    case 'unfreeze':
      return [`Unfroze ${name}.`];
    case 'eject':
      return [`Ejected ${order.instanceId}.`, `restore ${name} ${order.instanceId}`];
    case 'restore':
      return [isOut ? `${order.instanceId} has gone, and is no longer ejected.` : `Restored ${order.instanceId}.`];
    case 'approve':
      return ['Approved.'];
  }
}

export interface EvacuateOptions {
  readonly for?: string;
  readonly cancel?: boolean;
  readonly reason?: string;
}

export async function evacuate(context: Context, zone: string, options: EvacuateOptions): Promise<ExitCode> {
  const { terminal } = context;
  const { for: duration, cancel, reason } = options;
  const client = connect(context);
  const asking = client.evacuate(zone, { duration, cancel, reason });
  const outcome = await terminal.during('waiting for the gateway', asking);
  if (context.json) {
    terminal.json(client.asSent(outcome));
    return EXIT.ok;
  }
  const span = duration === undefined ? 'until it is cancelled' : `for ${duration}`;
  terminal.line(cancel ? `${zone} is no longer evacuated.` : `${zone} is evacuated ${span}.`);
  for (const warning of outcome.warnings) terminal.line(toned('warn', 'warning:'), ` ${warning}`);
  if (!cancel) terminal.line(`To undo: apisix-ec2 evacuate ${zone} --cancel`);
  return EXIT.ok;
}
