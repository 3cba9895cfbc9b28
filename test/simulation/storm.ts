/** The first part of a run: a random installation, under a random subset of the faults. */
import type { JsonObject } from '../../admin-client/wire.js';
import { CommandError } from '../../plugin/model/operations.js';
import { marksOf } from './oracle/model.js';
import { CALL_FAULTS, UPSETS, type Upset } from './world/faults.js';
import type { Machine } from './world/fleet.js';
import { bodyOf, idsOf, isOurs, nodesOf, type Stored } from './world/gateway.js';
import * as specs from './world/specs.js';
import type { World } from './world/world.js';

const NAMES = ['web', 'api', 'cart', 'auth', 'feed', 'mail', 'shop'];
const PLACES = ['routes/', 'routes/', 'services/', 'plugin_configs/', 'file:'];
const STRANGER = { host: '127.9.9.9', port: 1, weight: 1 };

export async function storm(world: World): Promise<void> {
  const { random, faults } = world;
  const names = NAMES.slice(0, random.chance(0.02) ? 7 : random.pick([1, 2, 2, 2, 3]));
  for (let count = random.int(4, 10); count > 0; count--) launch(world);
  for (const name of names) declare(world, name);
  world.start();

  const breadth = random.pick([0.1, 0.2, 0.4]);
  for (const fault of CALL_FAULTS) {
    // A write that hangs takes 150 s, which is long for a run.
    const isOn = random.chance(fault === 'write-hang' ? breadth / 8 : breadth);
    if (isOn) faults.rates.set(fault, random.pick([0.05, 0.15, 0.4]) / (fault.startsWith('read-') ? 3 : 1));
  }
  const upsets = UPSETS.filter(() => random.chance(breadth + 0.1));
  const actions = upsetsOf(world, names);
  const gapMs = random.pick([500, 2000, 5000]);
  const endAt = world.now + gapMs * random.int(3, 8) + 3000;
  while (world.now < endAt) {
    // Many fall between two steps of something that is under way.
    const step = random.chance(0.4) ? world.timeline.steps + random.int(1, 12) : Infinity;
    await world.run(world.now + random.int(0, gapMs), () => world.timeline.steps >= step);
    const upset = random.pick(upsets);
    if (upset !== undefined && actions[upset]() !== false) faults.count(upset);
  }
  faults.rates.clear();
}

export function editFromOutside(world: World, { id, value, origin }: Stored): void {
  const [body, nodes] = [bodyOf(value), nodesOf(value)];
  const edit = world.random.pick<JsonObject>([
    { nodes: [...nodes, STRANGER] },
    { nodes: nodes.slice(1) },
    { nodes: nodes.map((node) => ({ ...node, weight: 3 })) },
    { nodes: Object.fromEntries(nodes.map(({ host, port, weight }) => [`${host}:${port}`, weight])) },
    { retries: 9 },
    { scheme: 'grpc' },
    { labels: { ...(body.labels as object), note: 'edited' } },
  ]);
  world.gateway.store('upstreams', id, { ...body, ...edit }, origin);
}

function launch(world: World, bootMs?: number): void {
  const { random, fleet } = world;
  const app = random.pick(['a', ...specs.APPS]);
  const tags = {
    app,
    env: random.pick(['prod', 'prod', 'canary']),
    ...(random.chance(0.5) && { [specs.GROUP_TAG]: `group-${app}` }),
  };
  fleet.launch({ ...specs.randomScope(random), tags, bootMs });
}

function declare(world: World, name: string): void {
  const { random, gateway } = world;
  const place = random.pick(PLACES) + name;
  const adopt = place.startsWith('file:') && random.chance(0.3);
  if (adopt && !gateway.get('upstreams', `ec2-${name}`))
    gateway.store('upstreams', `ec2-${name}`, { nodes: [STRANGER] }, {});
  world.declare(place, { name, spec: { ...specs.randomSpec(random, name), adopt } });
}

/** Each gives `false` when it finds nothing to act on. */
function upsetsOf(world: World, names: readonly string[]): Record<Upset, () => unknown> {
  const { random, fleet, gateway, queue, settings } = world;
  const onAny = <T>(items: readonly T[], act: (item: T) => unknown): unknown =>
    items.length > 0 && act(random.pick(items));
  const onMachine = (act: (machine: Machine) => void) => () => onAny(fleet.running(), act);
  const onMember = (act: (machine: Machine) => void) => () =>
    onAny(
      fleet.running().filter(({ current }) => current.lifecycle && current.lifecycle !== 'Pending:Wait'),
      act,
    );
  const onUpstream = (act: (stored: Stored) => unknown) => () =>
    onAny(
      gateway.list('upstreams').filter(({ value }) => isOurs(value)),
      act,
    );
  const onClaim = (act: (place: string, claim: specs.Claim) => unknown) => () =>
    onAny([...world.claims], ([place, claim]) => act(place, claim));
  const edit = (change: (spec: specs.Spec) => Partial<specs.Spec>) =>
    onClaim((place, { name, spec = specs.randomSpec(random, name) }) =>
      world.declare(place, { name, spec: { ...spec, ...change(spec) } }),
    );
  const send =
    (...bodies: string[]) =>
    () =>
      settings.queue !== undefined && queue.send(random.pick(bodies));
  const envelope = (type: string, detail: object, source = 'aws.ec2'): string =>
    JSON.stringify({ source, 'detail-type': type, detail });
  const spotWarning = 'EC2 Spot Instance Interruption Warning';

  return {
    launch: () => launch(world, random.int(1000, 10_000)),
    'launch-sick': () => random.chance(0.3) && launch(world, Infinity),
    terminate: onMachine((machine) => fleet.terminate(machine)),
    'terminate-fleet': onMachine(({ current }) => {
      for (const each of fleet.running())
        if (each.current.tags.get('app') === current.tags.get('app')) fleet.terminate(each);
    }),
    'stop-or-start': onMachine((machine) => fleet.stopAndStart(machine)),
    retag: onMachine((machine) => {
      const [key, ...values] = random.pick([
        ['app', ...specs.APPS, undefined],
        ['env', 'prod', 'canary'],
        ['port', '9000', '70000', undefined],
        ['weight', '5', '0', 'abc'],
      ]);
      fleet.retag(machine, key as string, random.pick(values));
    }),
    standby: onMember((machine) => {
      const isOut = machine.current.lifecycle !== 'InService';
      fleet.change(machine, { lifecycle: isOut ? 'InService' : random.pick(['Standby', 'Warmed:Running']) });
    }),
    'scale-in': onMember((machine) => fleet.scaleIn(machine, random.pick(['drain', 'drain', 'backup']))),
    'spot-warning': onMachine((machine) => fleet.warnOfSpotReclaim(machine, random.int(3000, 20_000))),
    'event-foreign': send(
      envelope(spotWarning, { 'instance-id': 'i-00' }, 'shop.orders'),
      envelope(spotWarning, { 'instance-id': 'i-unknown' }),
      envelope('EC2 Instance Rebalance Recommendation', { 'instance-id': 'i-01' }),
      envelope('EC2 Instance State-change Notification', { 'instance-id': 'i-unknown', state: 'running' }),
      '{"Event":"autoscaling:TEST_NOTIFICATION"}',
    ),
    'event-malformed': send('', '{"source":', 'null', envelope(spotWarning, { 'instance-id': 7 })),
    'aws-outage': () => {
      const { region, credentials } = specs.randomScope(random);
      const what = random.pick(['aws', `${region}/${credentials}`]);
      world.breakDown(what, random.int(2000, 25_000), random.pick(['error', 'error', 'hang'] as const));
    },
    'gateway-outage': () =>
      world.breakDown(random.pick(['gateway', `ec2-${random.pick(names)}`]), random.int(1000, 12_000)),
    'etcd-restore': () => {
      const restore = gateway.snapshot();
      world.later(random.int(2000, 12_000), restore);
    },
    'watch-break': () => {
      const { replica } = world;
      if (!world.hasWatch || replica === undefined) return false;
      replica.watch(false);
      world.later(random.int(500, 10_000), () => replica.watch(true));
    },
    'outside-edit': onUpstream((stored) => editFromOutside(world, stored)),
    'outside-revert': () =>
      onAny(gateway.history, ({ id, value, origin }) => gateway.store('upstreams', id, bodyOf(value), origin)),
    'outside-delete': () => onAny(gateway.list('upstreams'), ({ id }) => gateway.store('upstreams', id, undefined, {})),
    'outside-takeover': () => {
      const labels = random.pick([{}, { labels: { 'managed-by': 'apisix-ec2', 'apisix-ec2/owner': 'another' } }]);
      return (
        random.chance(0.3) &&
        gateway.store('upstreams', `ec2-${random.pick(names)}`, { nodes: [STRANGER], ...labels }, {})
      );
    },
    'edit-port': edit(({ port, tagged, address }) =>
      random.pick([
        { port: port + 1 },
        { port: port + 1 },
        { tagged: !tagged },
        { address: address === 'public' ? 'private' : 'public' },
      ] as const),
    ),
    'edit-selector': edit(({ sources }) => {
      const fresh = specs.randomSources(random);
      const isAnother = specs.selectorOf(fresh[0]) !== specs.selectorOf(sources[0]);
      const twins = random.shuffle(['main', 'guest', undefined] as const).slice(0, 2);
      if (twins.includes('guest') && random.chance(0.2)) {
        return { sources: twins.map((credentials) => ({ ...sources[0], share: undefined, credentials })) };
      }
      return {
        sources:
          isAnother && random.chance(0.3)
            ? [{ ...sources[0], share: undefined, priority: undefined }, fresh[0]]
            : fresh,
      };
    }),
    'edit-fields': edit(({ name }) => {
      const { upstream, weight, inService, ready } = specs.randomSpec(random, name);
      return random.pick([{ upstream }, { upstream }, { weight }, { inService }, { ready }, {}]);
    }),
    'edit-credentials': edit(({ sources: [first, ...others] }) => {
      const credentials = random.pick([undefined, 'main', 'main', 'guest'] as const);
      const isTwin = others.some(
        (other) =>
          specs.selectorOf(other) === specs.selectorOf(first) &&
          specs.accountOf(other.credentials) === specs.accountOf(credentials),
      );
      return isTwin ? {} : { sources: [{ ...first, credentials }, ...others] };
    }),
    // A bad declaration in the file never reaches the controller: the reload is refused.
    'edit-invalid': onClaim(
      (place, { name }) => !place.startsWith('file:') && world.declare(place, { name, spec: undefined }),
    ),
    declare: () =>
      onAny(
        names.filter((name) => ![...world.claims.values()].some((claim) => claim.name === name)),
        (name) => declare(world, name),
      ),
    'declare-twice': onClaim((_place, claim) => !claim.spec?.adopt && world.declare(`routes/${claim.name}-too`, claim)),
    undeclare: onClaim((place) => world.declare(place, undefined)),
    reference: () => {
      const [collection, name] = [random.pick(['routes', 'stream_routes'] as const), random.pick(names)];
      const isThere = gateway.get(collection, `to-${name}`) !== undefined;
      gateway.store(collection, `to-${name}`, isThere ? undefined : { upstream_id: `ec2-${name}` }, {});
    },
    'rotate-credentials': () => world.rotateCredentials(),
    'change-interval': () => world.reload({ refreshIntervalMs: random.pick([10_000, 20_000]) }),
    'cache-eviction': () => world.replica?.cache.clear(),
    freeze: onUpstream(({ id, value }) =>
      world.command(id.slice(4), { kind: marksOf(value).frozen ? 'unfreeze' : 'freeze' }),
    ),
    eject: onUpstream(({ id, value }) => {
      const { ejected } = marksOf(value);
      return onAny([...ejected, ...idsOf(value)], (instanceId) =>
        world.command(id.slice(4), { kind: ejected.includes(instanceId) ? 'restore' : 'eject', instanceId }),
      );
    }),
    approve: () =>
      onAny(world.replica?.controller.upstreams().filter(({ held }) => held) ?? [], ({ name }) =>
        world.command(name, { kind: 'approve' }),
      ),
    refresh: () =>
      world.replica?.controller.refresh().catch((error: unknown) => {
        if (!(error instanceof CommandError)) throw error;
      }),
    crash: () => world.crash(),
    stop: () => world.stop(),
  };
}
