/** G5 and G6: every node that a write drops needs a cause among the things that its sender was told. */
import type { Instance, Scope } from '../../../plugin/model/cloud.js';
import { type Machine, matches } from '../world/fleet.js';
import { idsOf, isOurs } from '../world/gateway.js';
import { accountOf, GROUP_TAG, keyOf, type SourceSpec, type Spec, selectorOf } from '../world/specs.js';
import { endpointOf, handoverEndsOf, selects } from './model.js';
import type { UpstreamRecord } from './record.js';
import type { Listing, Witness } from './witness.js';

export const HOLD_MS = 90_000;
/** A look-up may correct a listing that starts this much later. */
const LAG_MS = 10_000;

export type Fail = (guarantee: string, why: string) => void;

/** One write, and what led up to it. */
interface Case {
  readonly witness: Witness;
  readonly record: UpstreamRecord;
  readonly spec: Spec;
  /** Every declaration that may have been in effect since the nodes were last written. */
  readonly specs: readonly Spec[];
  /** Answers up to this step were already behind the last write. */
  readonly fromStep: number;
}

interface Testimony {
  /** Whether EC2's answers are enough to remove it. */
  suffices: boolean;
  /** When it first went missing. */
  doubtedAt?: number;
  /** The start of the first call, since the last write, that spoke against it. */
  accusedAt?: number;
}

export function judgeRemovals(witness: Witness, record: UpstreamRecord, spec: Spec, kept: string[], fail: Fail): void {
  const { built, since } = record;
  // Memory comes first, so a late write is no cause. Without memory, only what every read showed is owed.
  const reads = since.leftAlone ? [...since.reads] : [];
  const bases = [...(built ? [built.document] : []), ...reads.map((stored) => stored?.value)];
  const owed = idsOf(bases[0]).filter((id) => bases.every((base) => isOurs(base) && idsOf(base).includes(id)));
  if (owed.every((id) => kept.includes(id))) return;
  // The trials judge how a hand-over ends.
  if (bases.some((base) => handoverEndsOf(base).length > 0)) return;
  const specs = [...since.specs, ...reads.flatMap((stored) => stored?.origin.spec ?? [])];
  if (specs.some((other) => needsInstances(other, spec))) return;

  const isSteady = !since.leftAlone && specs.every((other) => keyOf(other) === keyOf(spec));
  const write = { witness, record, spec, specs, fromStep: isSteady && built ? built.step : 0 };
  const machines = owed.map((id) => witness.world.fleet.machines.get(id) as Machine);
  const testimonies = hear(
    write,
    machines.filter((machine) => !hasOtherCause(write, machine)),
  );
  for (const [machine, { suffices, doubtedAt, accusedAt }] of testimonies) {
    const { id } = machine;
    if (kept.includes(id)) continue;
    // Each source follows its own listings, so a slow one may still admit what another has dropped.
    const hasOneSource = spec.sources.filter((source) => everSelected(source, machine)).length === 1;
    if (suffices && isSteady && hasOneSource) record.removed.set(id, accusedAt as number);
    if (suffices || wasEverEnded(witness, machine)) continue;
    if (doubtedAt === undefined) fail('G5', `drops ${id}, though nothing spoke against it`);
    else if (!since.approved) fail('G6', `drops ${id}, lost with half the nodes or more, before its hold is over`);
  }
}

/** G4: whether stored nodes cannot be carried from one declaration to the other without a listing. */
function needsInstances(from: Spec, to: Spec): boolean {
  return from.address !== to.address || from.tagged !== to.tagged || (to.tagged && from.port !== to.port);
}

/** Any but EC2's word. */
function hasOtherCause({ witness, record, spec, specs, fromStep }: Case, machine: Machine): boolean {
  const { queue, hooks } = witness.world.settings;
  const isInEvery = (source: SourceSpec): boolean =>
    specs.every(({ sources }) => sources.some((other) => meaningOf(other) === meaningOf(source)));
  return (
    (queue !== undefined && machine.announced) ||
    (hooks.length > 0 && machine.history.some(({ lifecycle }) => lifecycle === 'Terminating:Wait')) ||
    record.everEjected.has(machine.id) ||
    specs.some(({ sources }) => sources.some((source) => everSelected(source, machine) && !isInEvery(source))) ||
    !spec.sources.some(({ credentials }) => accountOf(credentials) === machine.account) ||
    sharesAddress(witness, machine) ||
    (specs.some(({ inService }) => inService) && wasOutOfService(witness, machine, fromStep))
  );
}

/** Goes through EC2's answers in the order they came. */
function hear({ witness, spec, specs, fromStep }: Case, machines: readonly Machine[]): Map<Machine, Testimony> {
  const testimonies = new Map<Machine, Testimony>(machines.map((machine) => [machine, { suffices: false }]));
  const sources = specs.flatMap((each) => each.sources);
  for (const listing of witness.listings) {
    for (const source of sources.filter((each) => isAbout(listing.scope, each))) {
      const words = [...testimonies].flatMap(([machine, testimony]) => {
        const isOpen = !testimony.suffices && machine.account === accountOf(source.credentials);
        const word = isOpen && everSelected(source, machine) && wordOn(listing, spec, source, machine);
        return word ? { machine, testimony, word } : [];
      });
      const lost = words.filter(({ word }) => word === 'doubtful');
      for (const { testimony } of lost) testimony.doubtedAt ??= listing.at;
      if (listing.step <= fromStep) continue;
      // A node of two sources is stored under one of them.
      const own = lost
        .map(({ machine }) => machine)
        .filter((machine) => spec.sources.filter((each) => everSelected(each, machine)).length === 1);
      const isSmall = lost.length > 0 && mayBeSmall(witness, listing, source, own);
      for (const { testimony, word } of words) {
        const hasWaited = listing.startedAt >= (testimony.doubtedAt ?? Infinity) + HOLD_MS;
        testimony.accusedAt = Math.min(testimony.accusedAt ?? Infinity, listing.startedAt);
        testimony.suffices = word === 'certain' || isSmall || hasWaited;
      }
    }
  }
  return testimonies;
}

function everSelected(source: SourceSpec, { history }: Machine): boolean {
  return history.some((past) => selects(source, past));
}

function meaningOf(source: SourceSpec): string {
  return selectorOf(source) + accountOf(source.credentials);
}

function isAbout(scope: Scope, source: SourceSpec): boolean {
  return scope.region === source.region && accountOf(scope.credentials) === accountOf(source.credentials);
}

function idsAskedBy({ filters }: Listing): readonly string[] | undefined {
  return filters.find(({ name }) => name === 'instance-id')?.values;
}

/** What one answer says against an instance, if anything. */
function wordOn(listing: Listing, spec: Spec, source: SourceSpec, { id }: Machine): 'certain' | 'doubtful' | undefined {
  const instance = listing.instances.find((each) => each.id === id);
  const asked = idsAskedBy(listing);
  if (instance === undefined) {
    if (asked) return asked.includes(id) && source.zone && listing.filters.length > 1 ? 'doubtful' : undefined;
    return covers(listing, source) ? 'doubtful' : undefined;
  }
  if (instance.state !== 'running') return 'certain';
  if (selects(source, instance) && endpointOf(spec, instance)) return undefined;
  const isIncomplete =
    !instance.interfaces[0]?.[spec.address] || Object.keys(source.tags).some((key) => !instance.tags.has(key));
  if (asked && instance.tags.size === 0) return undefined;
  return isIncomplete && !contradicts(instance, source) ? 'doubtful' : 'certain';
}

function contradicts({ tags }: Instance, source: SourceSpec): boolean {
  const isExcluded = source.excludesCanaries && tags.get('env') === 'canary';
  return (
    isExcluded || Object.entries(source.tags).some(([key, values]) => tags.has(key) && !matches(values, tags.get(key)))
  );
}

function covers({ filters }: Listing, source: SourceSpec): boolean {
  return filters.every(({ name, values }) =>
    name.startsWith('tag:')
      ? source.tags[name.slice(4)]?.every((value) => values.includes(value))
      : source.zone !== undefined,
  );
}

/** Whether fewer than half can have been lost, on the kindest reading of what the controller had in memory. */
function mayBeSmall(witness: Witness, listing: Listing, source: SourceSpec, lost: readonly Machine[]): boolean {
  // Only a look-up that an event prompted can make a loss, and it shows nothing of the others.
  if (idsAskedBy(listing)) return witness.world.settings.queue !== undefined;
  const looks = witness.listings.filter(
    (each) => idsAskedBy(each) && each.startedAt >= listing.startedAt - LAG_MS && each.step < listing.step,
  );
  const shown = [listing, ...looks]
    .flatMap(({ instances }) => instances)
    .filter((each) => each.state === 'running' && selects(source, each));
  const survivors = new Set(shown.map(({ id }) => id));
  const surelyLost = lost.filter(
    ({ id, history }) => !survivors.has(id) && history.every((past) => selects(source, past)),
  );
  return survivors.size > surelyLost.length;
}

/** No instance comes back from these states, so such an answer stays a cause however old it is. */
function wasEverEnded({ listings }: Witness, { id }: Machine): boolean {
  const states = listings.flatMap(({ instances }) => instances.find((each) => each.id === id)?.state ?? []);
  return states.includes('shutting-down') || states.includes('terminated');
}

/** An address can go to a new instance before a listing shows that the old one has ended. */
function sharesAddress({ world }: Witness, { id, history }: Machine): boolean {
  const address = history[0].interfaces[0]?.private;
  return [...world.fleet.machines.values()].some(
    (other) => other.id !== id && other.history[0].interfaces[0]?.private === address,
  );
}

function wasOutOfService({ rolls }: Witness, { id, region, account, current }: Machine, fromStep: number): boolean {
  if (!current.tags.has(GROUP_TAG)) return false;
  return rolls.some(({ scope, ids, members, step }) => {
    if (step <= fromStep || scope.region !== region || accountOf(scope.credentials) !== account) return false;
    const member = members.find(({ instanceId }) => instanceId === id);
    return member ? member.lifecycle !== 'InService' : ids === undefined;
  });
}
