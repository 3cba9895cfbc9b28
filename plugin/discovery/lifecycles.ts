/**
 * The Auto Scaling states of one scope: its wanted groups, and single instances that are followed by id. Reads by id
 * only supplement the reads of groups, so when they fail we back off and report nothing.
 */
import { getOrInsert } from '../lib/collections.js';
import { Schedule } from '../lib/schedule.js';
import { failureOf, type Member, type Scope } from '../model/cloud.js';
import { FOLLOW_MS, SELDOM_MS } from '../model/delays.js';
import { Batcher, type Reply } from './batcher.js';
import { type Context, nextMultiple } from './context.js';
import { type Group, Groups, type MemberReader, readersOf, retryAt } from './groups.js';
import { isInWarmPool, Members } from './members.js';

/** The most ids that AWS takes in one call. */
const MAX_IDS = 50;
/** Beyond this many followed instances, reading their groups takes fewer calls, and none is urgent any more. */
const MAX_FOLLOWED = 100;

interface Followed {
  readonly instanceId: string;
  /** `true` for a reader that is waiting for the instance to enter service. */
  readonly readers: Map<MemberReader, boolean>;
  hasBeenRead: boolean;
}

export type OnMembers = (scope: Scope, members: readonly Member[], startedAt: number) => void;

export class Lifecycles {
  readonly scope: Scope;
  readonly members = new Members();
  readonly groups: Groups;
  readonly #context: Context;
  readonly #onMembers: OnMembers;
  readonly #schedule: Schedule<Followed>;
  readonly #followed = new Map<string, Followed>();
  readonly #batchers: Record<'urgent' | 'routine' | 'unknown', Batcher<never>>;
  #failures = 0;
  #pausedUntil = -Infinity;

  constructor({ region, credentials }: Scope, context: Context, onMembers: OnMembers) {
    this.scope = { region, credentials };
    this.#context = context;
    this.#onMembers = onMembers;
    this.#schedule = new Schedule<Followed>(context.clock, ([followed]) => this.#follow(followed));
    const batcher = (kind: string) => new Batcher<never>(context.clock, MAX_IDS, (ids) => this.#read(ids, kind));
    this.#batchers = { urgent: batcher('urgent'), routine: batcher('routine'), unknown: batcher('unknown') };
    this.groups = new Groups({
      ...context,
      scope: this.scope,
      members: this.members,
      onRead: (members, startedAt, changed) => {
        this.#pausedUntil = Math.min(this.#pausedUntil, context.nextTick());
        this.#announce(members, startedAt, changed);
        this.#confirmWarmPools();
      },
    });
  }

  release(reader: MemberReader, group: Group): void {
    if (!this.groups.release(reader, group)) return;
    this.#forget(this.members.in(group.pattern).map(({ member }) => member));
    const unwanted = this.members.readsOf(group.pattern).filter(([name]) => this.groups.matching(name).length === 0);
    for (const [name] of unwanted) this.members.forgetGroup(name);
  }

  /** `patient` delays the first read, since a read of groups that may show the instance is under way. */
  follow(reader: MemberReader, instanceId: string, urgent: boolean, patient: boolean): void {
    const now = this.#context.clock.now();
    const followed = getOrInsert(this.#followed, instanceId, () => {
      const created = { instanceId, readers: new Map(), hasBeenRead: false };
      this.#schedule.add(created, patient || this.members.get(instanceId) ? nextMultiple(now, FOLLOW_MS) : now);
      return created;
    });
    if (urgent && !followed.readers.get(reader)) this.#schedule.request(followed, nextMultiple(now, FOLLOW_MS));
    followed.readers.set(reader, urgent);
  }

  unfollow(reader: MemberReader, instanceId: string): void {
    const followed = this.#followed.get(instanceId);
    if (!followed?.readers.delete(reader) || followed.readers.size > 0) return;
    this.#followed.delete(instanceId);
    this.#schedule.delete(followed);
    const known = this.members.get(instanceId);
    if (known) this.#forget([known.member]);
  }

  isUnread(instanceId: string): boolean {
    return this.#followed.get(instanceId)?.hasBeenRead === false && this.members.get(instanceId) === undefined;
  }

  /** Reads one instance by id, after an event about it. */
  recheck(instanceId: string): void {
    const ours = this.#followed.has(instanceId) || this.members.get(instanceId) !== undefined;
    const [anyGroup] = this.groups.all();
    if (ours || anyGroup) void this.#batchers[ours ? 'urgent' : 'unknown'].ask(instanceId, 'events');
  }

  /** Call this when the refresh interval may have changed. */
  reschedule(): void {
    for (const followed of this.#followed.values()) this.#schedule.request(followed, this.#context.nextTick());
  }

  stop(): void {
    for (const batcher of Object.values(this.#batchers)) batcher.stop();
  }

  async #follow(followed: Followed): Promise<void> {
    const { clock, nextTick } = this.#context;
    const { instanceId, readers } = followed;
    const urgent = [...readers.values()].includes(true);
    const many = this.#followed.size > MAX_FOLLOWED;
    const member = this.members.get(instanceId)?.member;
    const [group] = member && !isInWarmPool(member) ? this.groups.matching(member.group) : [];
    if (group === undefined || (urgent && !many)) {
      const [reader] = readers.keys();
      await this.#batchers[urgent && !many ? 'urgent' : 'routine'].ask(instanceId, reader?.id ?? '');
    } else if (urgent && !group.failure) {
      this.groups.request(group, clock.now());
    }
    const isFirst = this.isUnread(instanceId);
    followed.hasBeenRead = true;
    if (isFirst) for (const reader of readers.keys()) reader.membersChanged();
    this.#schedule.request(followed, urgent ? nextMultiple(clock.now(), FOLLOW_MS) : nextTick());
  }

  async #read(instanceIds: readonly string[], kind: string): Promise<Reply<never>> {
    const { clock, cloud, log } = this.#context;
    const startedAt = clock.now();
    const answers = new Map<string, never>();
    if (startedAt < this.#pausedUntil) return { answers, wasted: 0 };
    const turn = { owner: `${kind} members`, urgent: kind !== 'routine' };
    const answer = await cloud.describeMembers(this.scope, { instanceIds }, turn).catch(failureOf);
    const fields = { ...this.scope, ids: instanceIds.length, first: instanceIds[0] };
    log.debug({ ...fields, ...(Array.isArray(answer) ? { members: answer.length } : answer) }, 'read of members ended');
    if (!Array.isArray(answer)) {
      this.#pausedUntil = retryAt(this.#context, answer, ++this.#failures, false);
      return { answers, wasted: 0 };
    }
    this.#failures = 0;
    // If a member of a wanted group is missing from this answer, AWS may be lagging. The next read of its group
    // decides.
    const expected = instanceIds
      .flatMap((id) => this.members.get(id) ?? [])
      .filter(({ member }) => isInWarmPool(member) || this.groups.matching(member.group).length === 0);
    const wanted = answer.filter((member) => this.#isWanted(member));
    this.#announce(answer, startedAt, this.members.take(wanted, startedAt, expected));
    return { answers, wasted: kind === 'unknown' && wanted.length === 0 ? 1 : 0 };
  }

  #announce(members: readonly Member[], startedAt: number, changed: readonly Member[]): void {
    const groups = [...new Set(changed.map(({ group }) => group))].flatMap((name) => this.groups.matching(name));
    const followed = changed.flatMap(({ instanceId }) => this.#followed.get(instanceId) ?? []);
    for (const reader of readersOf([...groups, ...followed])) reader.membersChanged();
    this.#onMembers(this.scope, members, startedAt);
  }

  #confirmWarmPools(): void {
    const oldestAt = this.#context.clock.now() - SELDOM_MS;
    for (const { member, at } of this.members.all()) {
      if (at < oldestAt && isInWarmPool(member)) void this.#batchers.routine.ask(member.instanceId, 'warm pools');
    }
  }

  #isWanted({ instanceId, group }: Member): boolean {
    return this.#followed.has(instanceId) || this.groups.matching(group).length > 0;
  }

  /** A state that no one reads any more is dropped, so that it cannot be used later when it is out of date. */
  #forget(members: readonly Member[]): void {
    for (const member of members) if (!this.#isWanted(member)) this.members.delete(member);
  }
}
