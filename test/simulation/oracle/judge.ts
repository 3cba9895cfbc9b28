/**
 * Judges a run as its users would, from the world alone: it knows what was true, and nothing of what the controller was
 * told or how it decides. No write of ours takes a working node away, but for a cause in `CAUSES`; and each instance
 * that works and is wanted comes to serve.
 */
import type { JsonObject } from '../../../admin-client/wire.js';
import { historySince, type Machine, type Snapshot } from '../world/fleet.js';
import { idsOf, isHandingOver, isOurs, labelsOf, marksOf, nodesOf, type Stored } from '../world/gateway.js';
import { meaningOf, type Spec } from '../world/specs.js';
import type { World } from '../world/world.js';
import { isInService, isStaying, isWanted } from './selection.js';

/** How old a fact may be when it reaches the controller: a message that comes again, or a slow scan. */
const LAG_MS = 45_000;
/** Two failed health probes, ten seconds apart, and their timeouts. */
const SICK_MS = 35_000;

/** One working node that a write takes away, under one declaration that the write may follow. */
interface Loss {
  readonly world: World;
  readonly name: string;
  readonly machine: Machine;
  readonly joinedAt: number;
  /** The declaration that made it a node. */
  readonly joinedUnder: Spec | undefined;
  /** News of what happened to it from then on may be the reason. */
  readonly since: number;
  readonly before: Stored;
  readonly after: JsonObject;
  /** `undefined`: there is none, or it is invalid. */
  readonly spec: Spec | undefined;
  readonly declaredAt: number;
}

const CAUSES = {
  /** It stopped, was retagged or left service while it was a node, or between its listing and its first write. */
  changed({ world, machine, joinedAt, joinedUnder, since, spec }: Loss): boolean {
    const listed = machine.history.findLast(
      (past) => past.since < joinedAt && (joinedUnder === undefined || isWanted(joinedUnder, past)),
    );
    const [first, ...later] = historySince(machine, joinedAt);
    // Only a message tells of a drain into a warm pool.
    const isTold = ({ taken, lifecycle }: Snapshot) =>
      taken && (world.settings.queue || !lifecycle?.startsWith('Warmed'));
    // One that has started again must reach its `min_age` again.
    const from = spec && isReady(world, spec, machine.current) ? Math.max(joinedAt, since) : joinedAt;
    const isOut = (past: Snapshot): boolean =>
      past.state !== 'running' || (spec !== undefined && !isTold(past) && !isInService(spec, past));
    return (
      [listed ?? first, ...later].some(({ tags }) => tags !== first.tags) || historySince(machine, from).some(isOut)
    );
  },
  /** AWS began to take it while it was a node, and no hook of ours holds it. */
  taken: ({ machine, joinedAt, since }: Loss): boolean =>
    historySince(machine, Math.max(joinedAt, since)).some(({ taken }) => taken === 'at-once'),
  /** AWS left it out of an answer, or an answer or a message showed it as it no longer is. */
  misreported: ({ world, machine, since, spec }: Loss): boolean =>
    machine.misreportedAt >= since || (isBlind(world, spec) && machine.oldNewsAt >= since),
  /** An operator ejected it, or approved its going. */
  ordered: ({ world, name, machine, joinedAt, since, after }: Loss): boolean =>
    marksOf(after).ejected.includes(machine.id) ||
    world.operator.orders.some(
      ({ name: named, command, at }) =>
        named === name &&
        at >= Math.min(joinedAt, since) &&
        ('instanceId' in command ? command.instanceId === machine.id : command.kind === 'approve'),
    ),
  /** An edit, a drain or an evacuation takes it, and those that stay can carry the traffic. */
  succeeded: (loss: Loss): boolean => isLeaving(loss) && capacityOf(loss) >= needOf(loss),
  /** An edit or a drain takes it, and nothing is on its way to wait for. After an edit, `min_ready` forbids this. */
  'no successor'(loss: Loss): boolean {
    const mayEmpty = isDraining(loss) || (isDropped(loss) && loss.spec?.minReady === undefined);
    return mayEmpty && successorsOf(loss).length === 0;
  },
  /** Its drain has waited for as long as the hook allows. */
  max_wait(loss: Loss): boolean {
    const { world, machine } = loss;
    return isDraining(loss) && world.now >= drainedAt(machine) + world.settings.hooks[0].maxWaitMs;
  },
  /** AWS did not list an edited declaration within 5 s of the call, and `min_ready` is not declared. */
  unlistable: (loss: Loss): boolean => isUnlisted(loss) && loss.spec?.minReady === undefined,
};

export type Cause = keyof typeof CAUSES;
export const CAUSE_NAMES = Object.keys(CAUSES) as Cause[];

/** Of a write as it is sent. Gives the cause of each working node that it takes away. */
export function judgeLosses(world: World, id: string, after: JsonObject | undefined): Map<Machine, Cause> {
  const { gateway, fleet, now } = world;
  const causes = new Map<Machine, Cause>();
  const before = gateway.get('upstreams', id);
  // A deletion is the witness's to judge, and what someone else stored is not ours to keep, even if we left it a while.
  if (before === undefined || after === undefined || before.unexpected || !isOurs(after)) return causes;
  const name = id.slice('ec2-'.length);
  const kept = new Set(idsOf(after));
  for (const { host, metadata } of nodesOf(before.value)) {
    const machine = fleet.holders.get(host);
    if (!machine?.current.works || machine.id !== metadata?.instance_id || kept.has(machine.id)) continue;
    const { storedAt: joinedAt, origin, unexpected } = gateway.firstWith(id, machine.id);
    if (unexpected && labelsOf(before.value)['apisix-ec2/reason'] === 'Pending') continue;
    const sinceUnder = (spec?: Spec): number => Math.min(now - LAG_MS, isBlind(world, spec) ? joinedAt : Infinity);
    const facts = { world, name, machine, joinedAt, joinedUnder: origin.spec, before, after };
    const losses = world.authors
      .declaredSince(name, before.storedAt - LAG_MS)
      .map(({ spec, at }): Loss => ({ ...facts, spec, since: sinceUnder(spec), declaredAt: at }));
    const cause = CAUSE_NAMES.find((each) => losses.some(CAUSES[each]));
    if (cause === undefined) world.violate('G12', `a write of ${id} ${describe(losses.at(-1) as Loss)}`);
    else causes.set(machine, cause);
    if (cause) world.causes.add(cause);
  }
  return causes;
}

/** Of what a gateway drops when the controller has lost its disk. Hand-overs and drains are lost with it. */
export function judgeRebuild(world: World, name: string, lost: readonly string[], heldSince: number): void {
  const { authors, fleet } = world;
  const { evacuated, orders } = world.operator;
  const from = Math.min(heldSince, world.diskLostAt) - LAG_MS;
  const eras = authors.declaredSince(name, from);
  const isOwed = (past: Snapshot): boolean =>
    isStaying(past) && eras.every(({ spec }) => spec && isWanted(spec, past) && isReady(world, spec, past));
  if (evacuated.size > 0 || orders.length > 0 || eras.length > 1) return;
  for (const machine of lost.flatMap((id) => fleet.machines.get(id) ?? [])) {
    if (machine.misreportedAt >= from || !historySince(machine, from).every(isOwed)) continue;
    world.violate('G12', `a gateway loses ${machine.id} of ${name}, which works and is wanted`);
  }
}

/** At rest: an instance that works and is wanted, whichever of its declarations is in effect, but does not serve. */
export function unserved(world: World, id: string, ejected: readonly string[]): Machine | undefined {
  const stored = world.gateway.get('upstreams', id)?.value;
  const specs = world.authors.claimsOn(id).flatMap(({ spec }) => spec ?? []);
  const ids = idsOf(stored);
  return world.fleet
    .running()
    .filter(({ id }) => !ids.includes(id) && !ejected.includes(id))
    .find(({ current }) => specs.every((spec) => isWanted(spec, current) && isReady(world, spec, current)));
}

export function isReady({ date }: World, spec: Spec, snapshot: Snapshot): boolean {
  const isOldEnough = spec.ready !== 'age' || date >= (snapshot.launchedAt ?? 0) + spec.minAgeMs;
  return snapshot.works && isOldEnough && isInService(spec, snapshot);
}

export function floorOf({ minReady: { count = 1, percent = 0 } = {} }: Spec, selected: number): number {
  return Math.max(count, Math.ceil((percent * selected) / 100));
}

/** Nothing can tell that an instance is back, since AWS fails or no declaration says where to ask. */
function isBlind({ awsFailedAt, now }: World, spec: Spec | undefined): boolean {
  return spec === undefined || awsFailedAt >= now - LAG_MS;
}

function isDropped({ spec, machine }: Loss): boolean {
  return spec !== undefined && !isWanted(spec, machine.current);
}

/** An edit has changed what is selected, and AWS has not said whether it still is. */
function isUnlisted({ world, spec, declaredAt, before: { origin, value } }: Loss): boolean {
  if (spec === undefined || world.awsFailedAt < declaredAt) return false;
  // The edit may be an earlier one, which only `min_ready` or the wait for a first answer has held back.
  const awaitsAnswer = labelsOf(value)['apisix-ec2/handover.0']?.startsWith('-');
  if (isHandingOver(value) && (origin.spec?.minReady || awaitsAnswer)) return true;
  return origin.spec === undefined || meaningOf(origin.spec) !== meaningOf(spec);
}

function isDraining({ machine }: Loss): boolean {
  return machine.current.taken === 'drain';
}

function drainedAt({ history }: Machine): number {
  return history[history.findLastIndex(({ taken }) => taken !== 'drain') + 1].since;
}

function isEvacuated({ world }: Loss, { current }: Machine): boolean {
  return world.operator.evacuated.has(current.zone as string);
}

function isLeaving(loss: Loss): boolean {
  return isDropped(loss) || isUnlisted(loss) || isDraining(loss) || isEvacuated(loss, loss.machine);
}

/** Those that the write lacks, and that have been on their way since the edit or the drain began. */
function successorsOf(loss: Loss): Machine[] {
  const { world, spec, after, machine: leaver, declaredAt } = loss;
  if (spec === undefined) return [];
  const from = isDraining(loss) ? Math.min(drainedAt(leaver), isDropped(loss) ? declaredAt : Infinity) : declaredAt;
  const [ids, { ejected }] = [idsOf(after), marksOf(after)];
  return [...world.fleet.machines.values()].filter(
    (machine) =>
      !ids.includes(machine.id) &&
      !ejected.includes(machine.id) &&
      !isEvacuated(loss, machine) &&
      machine.misreportedAt < from - LAG_MS &&
      isComing(spec, machine, from),
  );
}

function isComing(spec: Spec, machine: Machine, from: number): boolean {
  return (
    machine.dueSince <= from && historySince(machine, from).every((past) => isStaying(past) && isWanted(spec, past))
  );
}

/** The floor. And an edit waits for successors that were ready all along, so our own delays shrink no pool. */
function needOf(loss: Loss): number {
  const { world, spec, before, after, declaredAt } = loss;
  if (spec === undefined) return 0;
  const successors = successorsOf(loss);
  const serving = machinesOf(world, after).filter(({ current }) => isWanted(spec, current) && isStaying(current));
  // A drain begins at once, and an instance that has only just appeared cannot raise a floor in percent by then.
  const known = successors.filter((machine) => !isDraining(loss) || isComing(spec, machine, world.now - LAG_MS));
  const floor = floorOf(spec, serving.length + known.length);
  const earlier = world.authors.declaredSince(loss.name, declaredAt - 1)[0]?.spec;
  // One that the earlier declaration wanted too was not waiting for the edit.
  const wasReady = (machine: Machine): boolean =>
    !(earlier && earlier !== spec && isWanted(earlier, machine.current)) &&
    historySince(machine, declaredAt).every((past) => isReady(world, spec, past));
  const isOnlyLate = isDropped(loss) && !isDraining(loss) && world.awsFailedAt < declaredAt && spec.ready !== 'age';
  const late = isOnlyLate ? successors.filter(wasReady).length : 0;
  return late === 0 ? floor : Math.max(floor, Math.min(nodesOf(before.value).length, serving.length + late));
}

/** The nodes that stay, but for those that the declared health check has had time to find sick. */
function capacityOf({ world, spec, after, declaredAt }: Loss): number {
  const from = world.now - SICK_MS;
  const isWatched = spec?.health && Math.max(declaredAt, world.replica?.startedAt ?? Infinity) <= from;
  const isSick = (machine: Machine): boolean =>
    historySince(machine, from).every(({ works, state }) => !works && state === 'running');
  return nodesOf(after).length - (isWatched ? machinesOf(world, after).filter(isSick).length : 0);
}

function machinesOf({ fleet }: World, document: JsonObject): Machine[] {
  return idsOf(document).flatMap((id) => fleet.machines.get(id) ?? []);
}

function describe(loss: Loss): string {
  const what = isDraining(loss) ? 'draining' : isDropped(loss) ? 'deselected' : 'wanted';
  const left = `leaves ${capacityOf(loss)} of ${needOf(loss)} needed`;
  const coming = successorsOf(loss).map(({ id }) => id);
  return `takes away ${loss.machine.id}, which works and is ${what}, and ${left}; on their way: [${coming.slice(0, 5)}]`;
}
