/** An operator's orders. Each only changes what is remembered of an upstream; the usual pass then writes it. */

import { type Command, CommandError } from '../model/operations.js';
import { readFlags } from '../planning/labels.js';
import type { Upstream } from '../sync/upstream.js';
import { heldOf } from './report.js';

/** Gives a test of whether the gateway holds the outcome. */
export function applyCommand(upstream: Upstream, command: Command): () => boolean {
  const { name, plan, flags, mirror } = upstream;
  if (plan === undefined) throw new CommandError('not-ready', `${name} has not been read from the gateway yet`);
  if (command.kind === 'approve') return approve(upstream);
  // A frozen upstream that someone deleted stays deleted until it is unfrozen.
  if (!upstream.isOurs && !(command.kind === 'unfreeze' && flags.frozen)) {
    throw new CommandError('refused', `${name} ${mirror.stored ? 'is not ours' : 'is not in the gateway yet'}`);
  }

  if (command.kind === 'eject' || command.kind === 'restore') {
    const { instanceId, kind } = command;
    const known =
      flags.ejected.has(instanceId) ||
      upstream.routesTo(instanceId) ||
      plan.verdicts.some(({ verdict }) => verdict.instanceId === instanceId);
    if (!known) throw new CommandError('not-found', `${instanceId} is not an instance of ${name}`);
    const others = [...flags.ejected].filter((id) => id !== instanceId);
    upstream.mark({ ejected: new Set(kind === 'eject' ? [...others, instanceId] : others) });
    const isStored = (): boolean => readFlags(mirror.stored?.labels ?? {}).ejected.has(instanceId);
    return () => isSure(upstream) && (kind === 'eject' ? isStored() && !upstream.routesTo(instanceId) : !isStored());
  }
  const frozen = command.kind === 'freeze';
  upstream.mark({ frozen });
  return () => isSure(upstream) && readFlags(mirror.stored?.labels ?? {}).frozen === frozen;
}

function approve(upstream: Upstream): () => boolean {
  const held = heldOf(upstream);
  if (held === null) throw new CommandError('refused', `${upstream.name} has no held removal or deletion`);
  if (upstream.orphan) upstream.orphan.approval = 'given';
  upstream.releaseHolds();
  return () => upstream.isSettled;
}

function isSure({ mirror }: Upstream): boolean {
  return !mirror.isStale && mirror.sending === undefined;
}
