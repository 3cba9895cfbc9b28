/** An operator's orders. Each only changes what is remembered; the usual plan and pass then carry it out. */
import { type Clock, sleep } from '../lib/clock.js';
import { didYouMean } from '../lib/problems.js';
import { CHECK_MS, CONFIRM_MS } from '../model/delays.js';
import { type Command, CommandError, type EvacuationOrder } from '../model/operations.js';
import { type EvacuationStatus, timestampOf } from '../model/status.js';
import { readEvacuations, readFlags } from '../planning/labels.js';
import type { Node } from '../planning/model.js';
import type { Evacuations } from '../sync/evacuations.js';
import type { Reconciler } from '../sync/reconciler.js';
import type { Routing } from '../sync/routing.js';
import type { View } from '../sync/view.js';
import { verdictsOf } from './explain.js';
import type { History } from './history.js';
import type { Records } from './records.js';
import { heldOf } from './report.js';
import { isTerminated } from './sightings.js';

/** Such as us-east-1a, us-west-2-lax-1a, use1-az1 or usw2-lax1-az1. */
const ZONE = /^(?=.{1,64}$)([a-z]{2,4}(-[a-z]+)+-\d+([a-z]|(-[a-z0-9]+)+)|[a-z]+\d+(-[a-z0-9]+)*-(az|wlz)\d+)$/;

interface Ports {
  readonly clock: Clock;
  readonly history: History;
  readonly reconciler: Reconciler;
  readonly routing: Routing;
  readonly records: Records;
  readonly evacuations: Evacuations;
  isStopped(): boolean;
}

export class Commands {
  readonly #ports: Ports;

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** `hasApproved` means that this approval has already made the controller forget what silent gateways declared. */
  async run(view: View, command: Command, hasApproved = false): Promise<void> {
    const { reconciler, routing, history } = this.#ports;
    const { id, name } = view;
    const latest = (): View | undefined => reconciler.view(id);
    const isStored = this.#apply(view, command, hasApproved);
    reconciler.apply(id, (upstream) => upstream.resetBackoff());
    history.command(command.kind, name, 'instanceId' in command ? command.instanceId : undefined, command);
    const isDone = (now = latest()): boolean => !now || (now.isSure && isStored(now) && routing.isApplied(id));
    const isConfirmed = await this.confirm(isDone);
    if (!latest() && command.kind !== 'approve') throw new CommandError('not-found', `${name} has been deleted`);
    const after = latest() ?? view;
    const isMissed = (instanceId: string): boolean => !isNode(after, instanceId) && !isGone(after, instanceId);
    if (command.kind === 'restore' && isMissed(command.instanceId) && (isConfirmed || after.isSettled)) {
      const verdict = verdictsOf(after).find(({ instance_id }) => instance_id === command.instanceId);
      const why = verdict?.message ?? `is in no listing of ${name} (${after.summary.reason}: ${after.summary.message})`;
      throw new CommandError('refused', `${command.instanceId} is not ejected, but it is not back: ${why}`);
    }
    if (!isConfirmed) throw unconfirmed(after);
  }

  async evacuate(order: EvacuationOrder): Promise<string[]> {
    const { reconciler, routing, evacuations, history } = this.#ports;
    const { zone, cancel, durationMs } = order;
    const ours = (): View[] => reconciler.views.filter(({ isOurs }) => isOurs);
    const known = zonesOf(ours());
    const hint = didYouMean(zone, [...(cancel ? evacuations.snapshot : known).keys()]);
    const same = [zone, ...(known.get(zone) ?? [])].filter((each) => evacuations.snapshot.has(each));
    if (cancel && same.length === 0)
      throw new CommandError('not-found', `${JSON.stringify(zone)} is not evacuated${hint}`);
    if (!cancel && !known.has(zone) && !ZONE.test(zone)) {
      throw new CommandError('refused', `${JSON.stringify(zone)} is no zone such as us-east-1a or use1-az1${hint}`);
    }
    if (!cancel && ours().length === 0)
      throw new CommandError('refused', 'there is no upstream yet, and evacuations are kept on them');
    if (cancel) for (const each of same) evacuations.cancel(each);
    else evacuations.begin(zone, durationMs);
    const concerned = ours().filter((view) => zonesOf([view]).has(zone));
    history.evacuation(
      order,
      concerned.map(({ name }) => name),
    );

    const lags = (view: View): boolean => {
      const stored = readEvacuations(view.stored?.labels ?? {});
      const differs = [zone, ...same].some(
        (each) => JSON.stringify(stored.get(each)) !== JSON.stringify(evacuations.snapshot.get(each)),
      );
      return differs || !view.isSure || !routing.isApplied(view.id);
    };
    if (!(await this.confirm(() => !ours().some(lags)))) throw unconfirmed(ours().find(lags));
    if (cancel) return [];
    const kept = this.evacuations().find((each) => each.zone === zone)?.kept ?? [];
    return [
      ...(known.has(zone)
        ? []
        : [`no instance that we know of is in ${zone}, so only later launches are kept out${hint}`]),
      ...kept.map((name) => `${name} keeps its nodes there: it would be under its floor, or is left as it is`),
    ];
  }

  evacuations(): EvacuationStatus[] {
    const { reconciler, evacuations } = this.#ports;
    return [...evacuations.snapshot].map(([zone, { since, until }]) => {
      const isThere = (node: Node): boolean => node.zone === zone || node.zoneId === zone;
      const kept = reconciler.views.filter(({ isOurs, plan }) => isOurs && plan?.desired?.nodes.some(isThere));
      return { zone, since: timestampOf(since), until: timestampOf(until), kept: kept.map(({ name }) => name).sort() };
    });
  }

  async confirm(condition: () => boolean, limitMs = CONFIRM_MS): Promise<boolean> {
    const { clock, isStopped } = this.#ports;
    const deadline = clock.now() + limitMs;
    while (!condition()) {
      if (clock.now() >= deadline || isStopped()) return false;
      await sleep(clock, CHECK_MS);
    }
    return true;
  }

  /** Applies the order in memory, and returns a test of whether the store has its result. */
  #apply(view: View, command: Command, hasApproved: boolean): (view: View) => boolean {
    const { reconciler, routing, records, history } = this.#ports;
    const { id, name, plan, flags } = view;
    const storedFlags = ({ stored }: View) => readFlags(stored?.labels ?? {});
    if (plan === undefined) throw new CommandError('not-ready', `${name} has not been read from the gateway yet`);
    if (command.kind === 'approve') {
      if (!hasApproved && heldOf(view) === null && !plan.groups?.some(({ handover }) => handover)) {
        throw new CommandError('refused', `${name} has no held removal or deletion, and no hand-over`);
      }
      reconciler.apply(id, (upstream) => upstream.approve());
      return ({ isSettled, isDirty }) => isSettled && !isDirty;
    }
    // A frozen upstream that someone deleted stays deleted until it is unfrozen.
    if (!view.isOurs && !(command.kind === 'unfreeze' && flags.frozen)) {
      throw new CommandError('refused', `${name} ${view.stored ? 'is not ours' : 'is not in the gateway yet'}`);
    }
    if (command.kind !== 'eject' && command.kind !== 'drain' && command.kind !== 'restore') {
      const frozen = command.kind === 'freeze';
      reconciler.apply(id, (upstream) => upstream.order({ frozen }));
      return (now) => storedFlags(now).frozen === frozen;
    }

    const { instanceId, kind } = command;
    const isRouted = (): boolean => routing.upstreamsOf(instanceId).has(id);
    if (
      !flags.ejected.has(instanceId) &&
      !isRouted() &&
      !view.since.has(instanceId) &&
      !records.get(instanceId).retirement &&
      // The order about an instance that has gone may have been cleared already.
      !(kind === 'restore' && history.knows(name, instanceId))
    ) {
      throw new CommandError('not-found', `${instanceId} is not an instance of ${name}`);
    }
    if (kind === 'drain' && (flags.frozen || !view.choice.declaration)) {
      throw new CommandError('refused', `${name} is ${view.summary.reason}, so it is left as it is; use eject`);
    }
    const withOrder = (ids: ReadonlySet<string>, isGiven: boolean): Set<string> =>
      new Set([...[...ids].filter((other) => other !== instanceId), ...(isGiven ? [instanceId] : [])]);
    const [ejected, drained] = [
      withOrder(flags.ejected, kind !== 'restore'),
      withOrder(flags.drained, kind === 'drain'),
    ];
    reconciler.apply(id, (upstream) => upstream.order({ ejected, drained }));
    if (kind === 'eject') return (now) => storedFlags(now).ejected.has(instanceId) && !isRouted();
    if (kind === 'drain') return (now) => storedFlags(now).drained.has(instanceId);
    // Lifting an ejection does not end a retirement, since the operator may not know that AWS is taking the instance.
    if (!flags.ejected.has(instanceId)) records.apply(instanceId, { kind: 'restore' });
    return (now) => {
      const isUndecided = now.plan?.targets.some((target) => target.instanceId === instanceId && target.undecided);
      const isFinal = isNode(now, instanceId) || (now.isSettled && !now.isDirty && !isUndecided);
      return isFinal && !storedFlags(now).ejected.has(instanceId);
    };
  }
}

function isNode({ stored }: View, instanceId: string): boolean {
  return stored?.nodes.some((node) => node.instanceId === instanceId) ?? false;
}

/** The instance cannot come back, so a `restore` has done all that it can by clearing the order. */
function isGone({ plan }: View, instanceId: string): boolean {
  const listings = plan?.resolutions.map(({ state }) => state.listing?.instances) ?? [];
  const instance = listings.flat().find((each) => each?.id === instanceId);
  if (instance) return isTerminated(instance);
  // The old nodes of a hand-over are in no listing, though they run.
  return listings.length > 0 && listings.every(Boolean) && !plan?.groups?.some(({ handover }) => handover);
}

function unconfirmed(view: View | undefined): CommandError {
  const { message = 'the controller is stopping' } = view?.trouble ?? view?.summary ?? {};
  const where = view ? `${view.name}: ` : '';
  return new CommandError(
    'unconfirmed',
    `the gateway has not confirmed it, and it will be retried: ${where}${message}`,
  );
}

/** Maps the name and the id of each zone that has one of our instances to both of them. */
function zonesOf(views: readonly View[]): Map<string, string[]> {
  const zones = new Map<string, string[]>();
  for (const { stored, plan } of views) {
    const listed = plan?.resolutions.flatMap(({ state }) => state.listing?.instances ?? []) ?? [];
    for (const { zone, zoneId } of [...(stored?.nodes ?? []), ...listed]) {
      const names = [zone ?? [], zoneId ?? []].flat();
      for (const each of names) if (names.length > (zones.get(each)?.length ?? 0)) zones.set(each, names);
    }
  }
  return zones;
}
