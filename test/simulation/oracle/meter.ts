/**
 * Measures a run as its users would. It sees only the world: which instances run and work, what the gateways hold, and
 * what was declared. It reads neither the controller's labels nor its status. It adds up three costs, and fails the run
 * when one lasts for longer than delays.ts allows:
 *
 * - A shortfall counts while the working nodes are under the floor, and an instance that should be a node runs and
 *   works. There is no allowance at all if our own write removed the node.
 * - Dead traffic counts while a node that does not work gets requests, and another node works.
 * - Needless waiting counts while a drain hook is kept open, though the floor is met or `max_wait` has passed, and the
 *   drain time is over.
 *
 * The sums are not zero for a correct controller, because they include the time within the bounds. Most of that is the
 * wait for the next listing, in runs without an event queue.
 *
 * There are two excuses. First, a fault may hide a fact that the controller needs, or keep it from acting. That time is
 * not counted, and the bound starts again when it ends. A failure of AWS can hide a fleet's size, but it does not
 * excuse the removal of a node that is known to be wanted. Second, an operator may have given the order: an ejection,
 * an approval, a freeze, or the removal of the declaration. An evacuation must still respect the floor.
 */
import { keepsItsPlace } from '../world/auto-scaling.js';
import { historySince, type Machine } from '../world/fleet.js';
import { declaredPriorityOf, isDemoted, type WireNode } from '../world/gateway.js';
import { placeOf } from '../world/hidden.js';
import type { Spec } from '../world/specs.js';
import type { World } from '../world/world.js';
import { admissionMs, DEMOTION_MS, OUTLIER_MS, RELAPSE_MS, releaseMs, removalMs, SICK_MS } from './delays.js';
import { type Disruption, disruptionsOf } from './disruptions.js';
import { awsOf, controlOf, type Declared, declarationsOf, floorOf, isUp, type Pool, poolsOf, sizeOf } from './pool.js';
import { isInService, isReady, isWanted, sourcesOf } from './selection.js';

/** The first two are in node-seconds, and the third is in seconds. */
export const COSTS = ['shortfall', 'dead traffic', 'needless waiting'] as const;
export type Cost = (typeof COSTS)[number];

/** The world is read at each change, and this often between changes. */
const READ_MS = 1000;

/** A cost that one instance is running up at this moment. */
interface Charge {
  readonly cost: Cost;
  /** Says what is wrong, and tells one charge from another. */
  readonly what: string;
  /** The controller needs these to end it. */
  readonly facts: readonly string[];
  /** It costs nothing for this long. */
  readonly freeMs?: number;
  /** The gateway's own checks prevent the cost, but the controller must still act within the bound. */
  readonly isAverted?: boolean;
  readonly boundMs: number;
}

export class Meter {
  readonly sums: Record<Cost, number> = { shortfall: 0, 'dead traffic': 0, 'needless waiting': 0 };
  readonly #world: World;
  #open = new Map<string, Charge & { readonly since: number }>();
  /** By gateway and name. Each has the instances that we removed too soon, for as long as the pool is short of them. */
  #pools = new Map<string, Pool & { readonly owed: readonly Disruption[] }>();
  #last = { at: 0, changes: -1 };

  constructor(world: World) {
    this.#world = world;
  }

  afterStep(): void {
    const world = this.#world;
    const { now, changes } = world;
    if (changes === this.#last.changes && now < this.#last.at + READ_MS) return;
    this.#addUp();
    if (changes !== this.#last.changes) this.#readPools();
    const pools = [...this.#pools.values()].map((pool) => ({ ...pool, declared: declarationsOf(world, pool.name) }));
    const charges = [
      ...pools.flatMap((pool) =>
        isFollowed(world, pool)
          ? [...shortfall(world, pool), ...crowding(pool), ...deadTraffic(world, pool), ...failedRequests(world, pool)]
          : [],
      ),
      ...needlessWaiting(world, pools),
    ];
    const sinceOf = ({ what }: Charge): number => this.#open.get(what)?.since ?? now;
    this.#open = new Map(charges.map((charge) => [charge.what, { ...charge, since: sinceOf(charge) }]));
    this.#last = { at: now, changes };
  }

  #addUp(): void {
    const world = this.#world;
    for (const { cost, what, facts, since, freeMs = 0, isAverted, boundMs } of this.#open.values()) {
      const from = Math.max(since, world.hidden.until(facts)) + freeMs;
      // Each gateway carries its part of the traffic.
      const part = cost === 'needless waiting' ? 1 : 1 / Math.max(1, world.followers.length);
      if (!isAverted) this.sums[cost] += (part * Math.max(0, world.now - Math.max(from, this.#last.at))) / 1000;
      if (world.now - from > boundMs) world.violate(cost, `${what}, for over ${boundMs / 1000} s`);
    }
  }

  #readPools(): void {
    const world = this.#world;
    const read = poolsOf(world).map((pool) => {
      const key = `${pool.gateway} ${pool.name}`;
      const before = this.#pools.get(key);
      const isOurWrite = before && !before.isForeign && !pool.isForeign;
      const found = isOurWrite ? disruptionsOf(world, before, pool) : [];
      for (const { machine, why } of found) {
        world.violate('shortfall', `${pool.name} in ${pool.gateway} loses ${machine.id}, which works, and ${why}`);
      }
      const working = pool.machines.filter(({ current }) => current.works).length;
      const isOwed = ({ machine, floor }: Disruption): boolean =>
        machine.current.works && !pool.machines.includes(machine) && working < floor && floor < Infinity;
      return [key, { ...pool, owed: [...(before?.owed ?? []), ...found].filter(isOwed) }] as const;
    });
    this.#pools = new Map(read);
  }
}

type Metered = Pool & { readonly owed: readonly Disruption[]; readonly declared: readonly Declared[] };

/** A restart hides the last valid declaration of an upstream that is now invalid. */
function isFollowed({ hidden }: World, { isForeign, declared }: Metered): boolean {
  const knownAt = hidden.until(['controller', 'declarations']);
  return !isForeign && declared.some(({ until }) => until === Infinity || until > knownAt + 10_000);
}

/** The instances that work and are wanted, whichever declaration is in effect, but are not among `machines`. */
function sparesOf(world: World, { name, machines, declared }: Metered): Machine[] {
  const isDue = ({ current }: Machine): boolean =>
    declared.every(({ spec }) => isWanted(spec, current) && isReady(world, spec, current));
  return world.fleet
    .running()
    .filter((machine) => !world.requests.isFailing(machine))
    .filter((machine) => !machines.includes(machine) && isDue(machine) && !world.operator.hasRemoved(name, machine));
}

/** The working nodes are under the floor, and an instance that was or should be a node runs and works. */
function shortfall(world: World, pool: Metered): Charge[] {
  const { name, gateway, demoted, declared, owed } = pool;
  const machines = pool.machines.filter((machine) => !demoted.includes(machine));
  const spares = sparesOf(world, { ...pool, machines });
  if (spares.length + owed.length === 0) return [];
  const lacking = ({ spec }: Declared): number => {
    const size = spec.sources.flatMap((source) => sizeOf(world, name, spec, source, world.now)).length;
    const floor = Math.max(floorOf(spec, size), ...owed.map((each) => each.floor));
    return Math.max(0, floor - machines.filter(({ current }) => isUp(spec, current)).length);
  };
  const facts = [...controlOf(name), ...awsOf(declared), 'pace', 'probes', 'clock'];
  return [...new Set([...owed.map(({ machine }) => machine), ...spares])]
    .slice(0, Math.min(...declared.map(lacking)))
    .map((machine) => ({
      cost: 'shortfall',
      what: `${name} in ${gateway} is under its floor without ${machine.id}, which works`,
      facts: spares.includes(machine) ? facts : [],
      boundMs: admissionMs(world.settings) + (demoted.includes(machine) ? RELAPSE_MS : 0),
    }));
}

/** Working nodes are demoted, and less than half of their priority's weight takes its requests. No failed probe excuses that. */
function crowding({ name, gateway, nodes, machines, demoted }: Metered): Charge[] {
  const weightOf = (some: readonly WireNode[]): number => some.reduce((sum, { weight }) => sum + weight, 0);
  const isCrowded = (machine: Machine): boolean => {
    const own = nodes[machines.indexOf(machine)];
    const tier = nodes.filter((node) => declaredPriorityOf(node) === declaredPriorityOf(own));
    return 2 * weightOf(tier.filter(isDemoted)) > weightOf(tier);
  };
  return demoted
    .filter((machine) => machine.current.works && isCrowded(machine))
    .map(({ id }) => ({
      cost: 'shortfall',
      what: `${name} in ${gateway} has over half of its weight demoted, though ${id} works`,
      facts: controlOf(name),
      boundMs: DEMOTION_MS,
    }));
}

/** A node that does not work gets requests, while one that works could take them. */
function deadTraffic(world: World, { name, gateway, nodes, machines, isChecked, declared }: Metered): Charge[] {
  const isDead = ({ current }: Machine): boolean => declared.every(({ spec }) => !isUp(spec, current));
  if (!machines.some(isDead) || !machines.some(({ current }) => current.works)) return [];
  // An edit may have brought a health check that the old nodes of its hand-over do not understand.
  const isProbed = (machine: Machine): boolean =>
    declared.every(({ spec, at }) => {
      const since = Math.max(at, world.hidden.until(['controller', 'probes', 'declarations'])) + DEMOTION_MS;
      return isWanted(spec, machine.current) || historySince(machine, since).some(({ works }) => works);
    });
  const top = Math.max(...nodes.map(({ priority = 0 }) => priority));
  return machines
    .filter((machine, index) => (nodes[index].priority ?? 0) === top && isDead(machine))
    .filter((machine) => machine.current.state !== 'running' || isProbed(machine))
    .map((machine) => ({
      cost: 'dead traffic',
      what: `${name} in ${gateway} sends requests to ${machine.id}, which does not work`,
      facts: [...controlOf(name), 'aws', placeOf(machine.region, machine.account), 'pace', 'probes'],
      isAverted: isChecked && historySince(machine, world.now - SICK_MS).every(({ works }) => !works),
      boundMs: removalMs(world.settings),
    }));
}

/** Under `outliers`, a node that fails many requests is as good as dead, if the good nodes are at least half of all. */
function failedRequests({ requests }: World, { name, gateway, machines, demoted, declared }: Metered): Charge[] {
  if (requests.name !== name || !declared.every(({ spec }) => spec.outliers)) return [];
  const failing = machines.filter(requests.isFailing);
  return (2 * failing.length > machines.length ? [] : failing)
    .filter((machine) => !demoted.includes(machine))
    .map(({ id }) => ({
      cost: 'dead traffic',
      what: `${name} in ${gateway} sends requests to ${id}, which fails them`,
      facts: [...controlOf(name), 'reports'],
      boundMs: OUTLIER_MS,
    }));
}

/** A hook is kept open, though the floor is met and the drain time is over. */
function needlessWaiting(world: World, pools: readonly Metered[]): Charge[] {
  const { fleet, hidden, settings, now } = world;
  return [...fleet.machines.values()].flatMap((machine) => {
    const { id, hook, current, region, account } = machine;
    if (hook === undefined || current.taken !== 'drain' || hook.isLaunch) return [];
    const [{ drainMs, maxWaitMs }] = settings.hooks;
    const holders = pools.filter(({ machines }) => machines.includes(machine));
    if (holders.some(({ name, isForeign }) => isForeign || world.operator.hasFrozen(name))) return [];
    const facts = [
      ...['controller', 'gateway', 'aws', placeOf(region, account), 'pace', 'hooks'],
      ...pools.flatMap(({ name }) => controlOf(name)),
      ...holders.flatMap(({ declared }) => [...awsOf(declared), 'probes']),
    ];
    const isNeeded = (pool: Metered): boolean =>
      pool.declared.length === 0 || pool.declared.some(({ spec }) => needs(world, pool, spec, machine));
    if (now < Math.max(hook.since, hidden.until(facts)) + maxWaitMs && holders.some(isNeeded)) return [];
    const what = `the hook of ${id} is open, though no floor needs it and its drain time is over`;
    return { cost: 'needless waiting', what, facts, freeMs: drainMs, boundMs: releaseMs(settings) };
  });
}

/** Whether the nodes that stay may be too few without this one. An old node of a hand-over may always be needed. */
function needs(world: World, { name, machines, demoted }: Pool, spec: Spec, leaver: Machine): boolean {
  const { fleet, autoScaling, operator } = world;
  if (!isWanted(spec, leaver.current)) return true;
  return sourcesOf(spec, leaver.current).some((source) => {
    const own = [...fleet.machines.values()].filter(({ current }) => sourcesOf(spec, current).includes(source));
    const isOut = (machine: Machine): boolean => operator.isEjected(name, machine) && !machines.includes(machine);
    const places = own.filter(
      (machine) =>
        (keepsItsPlace(machine.current) || (isInService(spec, machine.current) && !machine.current.taken)) &&
        !isOut(machine),
    );
    const size = places.length + autoScaling.vacanciesBeside(own);
    const serves = (machine: Machine): boolean =>
      machines.includes(machine) &&
      !demoted.includes(machine) &&
      !machine.current.taken &&
      isUp(spec, machine.current) &&
      sourcesOf(spec, machine.current).length === 1 &&
      !operator.hasEvacuated(machine);
    return places.filter(serves).length < Math.min(size, floorOf(spec, size));
  });
}
