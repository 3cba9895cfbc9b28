/**
 * Checks the invariants at the ports of one process. It notes all that the process is told, and judges each step by
 * that. A failure cites a guarantee of docs/guarantees.md by its number, or one of these rules:
 *
 * - `ready`: A new node has passed its probe, reached its `min_age` and been in service, where those are asked for.
 * - `marks`, `retirement`: An upstream stays as it is stored while it is frozen or has no known valid declaration. An
 *   instance that is ejected, or that AWS is taking for good, is in no write.
 * - `drain`: Only named hooks are touched, and one is completed only when no gateway has had the node for the drain
 *   time.
 * - `launch`: A launch hook is not continued for an instance that has never worked, and is not abandoned early or for
 *   an instance that works.
 * - `stop`: After SIGTERM no write begins, and those in flight are awaited.
 */
import type { Collection, JsonObject } from '../../../admin-client/wire.js';
import type { Filter, HookAction, Instance, Scope } from '../../../plugin/model/cloud.js';
import type { Command } from '../../../plugin/model/operations.js';
import { addressesOf, idsOf, isOurs, labelsOf, marksOf, nodesOf, type Origin, type Stored } from '../world/gateway.js';
import type { Replica } from '../world/replica.js';
import type { World } from '../world/world.js';
import { Declarations } from './declarations.js';
import { judgeLaunch } from './launches.js';
import { hasFieldsOf } from './model.js';
import { UpstreamRecord } from './record.js';
import { judgeWrite } from './writes.js';

export interface Listing {
  readonly scope: Scope;
  readonly filters: readonly Filter[];
  /** Of a lookup. */
  readonly ids: readonly string[] | undefined;
  readonly instances: readonly Instance[];
  readonly startedAt: number;
  readonly at: number;
  readonly step: number;
}

export class Witness {
  readonly world: World;
  readonly declarations: Declarations;
  /** Answers of EC2, lookups included, in the order they came. */
  readonly listings: Listing[] = [];
  /** The instances that Auto Scaling has called InService. */
  readonly inService = new Set<string>();
  /** By host. */
  readonly passedProbes = new Set<string>();
  readonly retired = new Set<string>();
  readonly #replica: Replica;
  readonly #records = new Map<string, UpstreamRecord>();
  /** Those whose status may have changed in this step. */
  readonly #stirred = new Set<UpstreamRecord>();
  readonly #startedAt: number;
  #audited = false;

  constructor(replica: Replica) {
    this.#replica = replica;
    this.world = replica.world;
    this.#startedAt = this.world.now;
    this.declarations = new Declarations(this.world, () => this.#redeclare());
  }

  record(id: string): UpstreamRecord {
    const record = this.#records.get(id) ?? new UpstreamRecord(id, this.#startedAt);
    this.#records.set(id, record);
    return record;
  }

  /** A list is read outside the mutex, so only the first, which comes before any pass, is sure to be the newest word. */
  auditing(): (found?: Stored[]) => void {
    return (found) => {
      const isFirst = !this.#audited;
      this.#audited = true;
      if (!isFirst || found === undefined) return;
      for (const { id, value } of found) if (isOurs(value)) this.record(id);
      for (const id of this.#records.keys()) this.reading(id)(found.filter((stored) => stored.id === id));
    };
  }

  reading(id: string): (found?: Stored[]) => void {
    return (found) => {
      const record = this.record(id);
      if (found === undefined) return;
      if (found[0] !== record.stored || record.isUnconfirmed || record.readStep === undefined) {
        this.world.trace?.('admin', `${id} is read at revision ${found[0]?.modifiedIndex}`);
        this.world.changes += 1;
        this.#stirred.add(record);
      }
      record.read(found[0], this.world.clock.steps);
    };
  }

  recovered(id: string, copy: JsonObject): void {
    const writtenAt = (value: JsonObject): number => Number(labelsOf(value)['apisix-ec2/written-at']);
    const original = this.world.gateway.history.findLast(
      (each) => each.id === id && writtenAt(each.value) <= writtenAt(copy),
    );
    this.world.trace?.('feed', `${id} is recovered from a gateway`);
    this.record(id).recover({ ...(original as Stored), value: copy }, this.world.now);
    this.world.changes += 1;
  }

  writing(collection: Collection, id: string, document: JsonObject | undefined): Origin {
    const { world } = this;
    const record = this.record(id);
    if (collection !== 'upstreams') world.violate('G10', `${collection}/${id} is written; only upstreams may be`);
    if (this.#replica.stopping) world.violate('stop', `${id} is written after the order to stop`);
    if (record.isSending) world.violate('G2', `${id} is written while its last write is unanswered`);
    if (record.readStep !== world.clock.steps) world.violate('G1', `${id} is written without a fresh read`);
    record.isSending = true;
    return judgeWrite(this, record, document);
  }

  answered(id: string, error: string | undefined): void {
    const record = this.record(id);
    record.isSending = false;
    record.isRefused ||= error === 'refused' || error === 'etcd-full';
    record.isUnconfirmed ||= !['refused', 'etcd-full', 'in-use'].includes(error ?? '');
    this.#stirred.add(record);
  }

  toldRetired(instanceId: string): void {
    if (this.#replica.stopping) return;
    this.world.trace?.('queue', `the controller hears that ${instanceId} is going away`);
    this.retired.add(instanceId);
  }

  /** Gives a way to take it back, for a command that is refused. */
  ordered(id: string, command: Command): () => void {
    const record = this.record(id);
    const before = record.marks;
    const { frozen, ejected } = before ?? marksOf(undefined);
    if ('instanceId' in command) {
      if (command.kind === 'restore' && !ejected.includes(command.instanceId)) this.retired.delete(command.instanceId);
      const others = ejected.filter((other) => other !== command.instanceId);
      record.mark({ frozen, ejected: command.kind === 'eject' ? [...others, command.instanceId].sort() : others });
    } else if (command.kind === 'approve') {
      record.since.approved = true;
    } else {
      record.mark({ frozen: command.kind === 'freeze', ejected });
    }
    record.hasOrders ||= command.kind !== 'approve';
    record.removed.clear();
    this.world.changes += 1;
    return () => {
      record.marks = before;
    };
  }

  confirmed(id: string, command: Command): void {
    const { frozen, ejected } = marksOf(this.record(id).stored?.value);
    const holds =
      'instanceId' in command
        ? ejected.includes(command.instanceId) === (command.kind === 'eject')
        : command.kind === 'approve' || frozen === (command.kind === 'freeze');
    if (!holds) this.world.violate('G7', `${command.kind} of ${id} is confirmed, but no read has shown it`);
  }

  stopped(): void {
    const sending = [...this.#records.values()].find(({ isSending }) => isSending);
    if (sending) this.world.violate('stop', `the controller stops while a write of ${sending.id} is unanswered`);
  }

  touchingHook(
    { region }: Scope,
    { group, hook, instanceId }: HookAction,
    result: 'CONTINUE' | 'ABANDON' | undefined,
  ): void {
    const { world } = this;
    const named = world.namedHook(region, group, hook);
    if (named === undefined) world.violate('drain', `hook ${hook} of ${group} is touched, but is not named`);
    if (named === undefined || result === undefined) return;
    if (named.drainMs === undefined) judgeLaunch(world, instanceId, result);
    else if (world.fleet.machines.get(instanceId)?.hook) this.#judgeDrain(instanceId, world.now - named.drainMs);
  }

  #judgeDrain(instanceId: string, from: number): void {
    const { world } = this;
    const fail = (holder: string): void =>
      world.violate('drain', `the hook of ${instanceId} is completed, but ${holder} had it within the drain time`);
    for (const follower of world.followers)
      if (follower.routedSince(instanceId, from, this.#replica)) fail(follower.id);
    for (const stored of world.gateway.history) {
      const isRecent = stored.replacedAt > from;
      // No controller can answer for a late or foreign write that it has yet to see.
      const isKnown = !stored.unexpected || this.record(stored.id).everRead.has(stored);
      if (isRecent && isKnown && isOurs(stored.value) && idsOf(stored.value).includes(instanceId)) fail(stored.id);
    }
  }

  afterStep(): void {
    if (this.#stirred.size === 0) return;
    for (const record of this.#stirred) if (!this.#replica.stopping) this.#checkStatus(record);
    this.#stirred.clear();
  }

  /** G7. */
  #checkStatus({ id, stored, claims, isSending, isUnconfirmed, inEffect, marks }: UpstreamRecord): void {
    if (claims.size === 0) return;
    const status = this.#replica.controller.upstream(id);
    if (!status.synced) return;
    const fail = (why: string): void => this.world.violate('G7', `${id} is reported as synced, but ${why}`);
    if (isSending || isUnconfirmed) fail('its last write has not been read back');
    else if (stored === undefined || !isOurs(stored.value)) fail('the last read did not find it');
    else if (addressesOf(nodesOf(stored.value)) !== addressesOf(status.desired_nodes)) fail('its nodes differ');
    else if (!marks?.frozen && !inEffect.some((spec) => hasFieldsOf(spec, stored.value))) fail('its fields differ');
  }

  #redeclare(): void {
    const claims = this.declarations.claims();
    for (const [, { name }] of claims) this.record(`ec2-${name}`);
    for (const record of this.#records.values()) {
      const own = claims.filter(([, { name }]) => `ec2-${name}` === record.id);
      if (own.length === record.claims.size && own.every(([place, claim]) => record.claims.get(place) === claim))
        continue;
      record.declared(new Map(own), this.world.now);
      record.removed.clear();
      this.#stirred.add(record);
    }
    this.world.changes += 1;
  }
}
