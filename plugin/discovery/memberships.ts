/**
 * Tracks what one upstream needs from Auto Scaling, and gives it the answers. A source's groups are those that it
 * names, or else those that its instances are tagged with. A group that was learnt from a tag is read for as long as it
 * has members, so a listing that loses an instance does not lose its lifecycle state too.
 */
import { getOrInsert } from '../lib/collections.js';
import { type Instance, type Member, type Scope, scopeKey } from '../model/cloud.js';
import type { Evidence, Need, SourceEvidence } from '../model/evidence.js';
import { GROUP_TAG, type Pattern, type Source } from '../model/selector.js';
import type { Group, MemberReader } from './groups.js';
import type { Lifecycles } from './lifecycles.js';
import type { Subscription } from './subscription.js';

export interface Feed {
  readonly subscription: Subscription;
  readonly source: Source;
  /** Its groups, as of the last `update`; `undefined` if they are not being read. */
  groups: readonly Group[] | undefined;
}

interface Interest {
  readonly lifecycles: Lifecycles;
  groups: Set<Group>;
  /** The groups that were learnt from instances and not declared, by name. */
  readonly learnt: Map<string, Group>;
  followed: ReadonlyMap<string, boolean>;
}

export class Memberships {
  readonly #reader: MemberReader;
  readonly #lifecyclesOf: (scope: Scope) => Lifecycles;
  /** By `scopeKey`. */
  readonly #interests = new Map<string, Interest>();
  #view: Evidence['lifecycles'] | undefined;

  constructor(reader: MemberReader, lifecyclesOf: (scope: Scope) => Lifecycles) {
    this.#reader = reader;
    this.#lifecyclesOf = lifecyclesOf;
  }

  view(): Evidence['lifecycles'] {
    this.#view ??= new Map(
      [...this.#interests].map(([key, { lifecycles, groups, followed }]) => {
        const members = new Map<string, Member | null>();
        for (const id of followed.keys()) {
          if (!lifecycles.isUnread(id)) members.set(id, lifecycles.members.get(id)?.member ?? null);
        }
        for (const { pattern } of groups) {
          for (const { member } of lifecycles.members.in(pattern)) members.set(member.instanceId, member);
        }
        return [
          key,
          { members, groups: new Map([...groups].flatMap(({ pattern }) => lifecycles.members.readsOf(pattern))) },
        ];
      }),
    );
    return this.#view;
  }

  /** Whether Auto Scaling has yet to be asked about an instance that is followed. */
  get pending(): boolean {
    return [...this.#interests.values()].some(({ lifecycles, followed }) =>
      [...followed.keys()].some((instanceId) => lifecycles.isUnread(instanceId)),
    );
  }

  /** Gives each wanted group, with the `Lifecycles` of its scope. */
  groups(): { readonly lifecycles: Lifecycles; readonly group: Group }[] {
    return [...this.#interests.values()].flatMap(({ lifecycles, groups }) =>
      [...groups].map((group) => ({ lifecycles, group })),
    );
  }

  /** Gives the members of a feed's groups. */
  members({ subscription, groups = [] }: Feed): Member[] {
    const { members } = this.#lifecyclesOf(subscription.scope);
    return groups.flatMap(({ pattern }) => members.in(pattern)).map(({ member }) => member);
  }

  /** When the sources change, the groups that were learnt from the earlier ones are no longer wanted. */
  forgetLearnt(): void {
    for (const { learnt } of this.#interests.values()) learnt.clear();
  }

  /** Wants the groups of these feeds, and no others. `lookedUp` are instances that the upstream asked about. */
  update(feeds: readonly Feed[], lookedUp: readonly Instance[]): void {
    this.#view = undefined;
    const wanted = new Map<Interest, Map<Group, boolean>>();
    for (const feed of feeds) {
      const { subscription } = feed;
      const { requireInService, checksService, weightBy } = feed.source;
      feed.groups = undefined;
      // A drain needs its group's vacancies. And while listings fail, only Auto Scaling can tell of a replacement.
      const follows = this.#interests.get(scopeKey(subscription.scope))?.followed.size;
      if (!checksService && weightBy !== 'capacity' && !follows && !subscription.disrupted) continue;
      const interest = this.#interest(subscription.scope);
      const groups = getOrInsert(wanted, interest, () => new Map());
      const want = (pattern: Pattern): Group => {
        const group = interest.lifecycles.groups.want(this.#reader, pattern, requireInService);
        groups.set(group, requireInService || groups.get(group) === true);
        return group;
      };
      const declared = declaredGroups(subscription);
      const tagged = declared ? [] : [...subscription.instances.values(), ...lookedUp];
      const learnt = this.#learn(interest, tagged).map((name) => {
        const group = want([name]);
        interest.learnt.set(name, group);
        return group;
      });
      feed.groups = declared?.map(want) ?? learnt;
    }
    for (const [key, interest] of this.#interests) {
      const { lifecycles } = interest;
      const groups = wanted.get(interest) ?? new Map<Group, boolean>();
      for (const [group, required] of groups) group.readers.set(this.#reader, required);
      for (const group of interest.groups) if (!groups.has(group)) lifecycles.release(this.#reader, group);
      interest.groups = new Set(groups.keys());
      if (!wanted.has(interest)) interest.learnt.clear();
      if (!wanted.has(interest) && interest.followed.size === 0) this.#interests.delete(key);
    }
  }

  /** Replaces the instances that are followed by id, and tells whether that set has changed. */
  follow(needs: readonly Extract<Need, { kind: 'lifecycle' }>[]): boolean {
    const wanted = new Map<Interest, Map<string, boolean>>();
    for (const { scope, instanceId, urgent } of needs) {
      const ids = getOrInsert(wanted, this.#interest(scope), () => new Map());
      ids.set(instanceId, urgent || ids.get(instanceId) === true);
    }
    let differs = false;
    for (const interest of this.#interests.values()) {
      const { lifecycles, groups, followed: before } = interest;
      const followed = wanted.get(interest) ?? new Map<string, boolean>();
      const patient = [...groups].some(({ answered, failure }) => !answered && !failure);
      for (const [id, urgent] of followed) lifecycles.follow(this.#reader, id, urgent, patient);
      const dropped = [...before.keys()].filter((id) => !followed.has(id));
      for (const id of dropped) lifecycles.unfollow(this.#reader, id);
      differs ||= dropped.length > 0 || followed.size !== before.size;
      interest.followed = followed;
    }
    return differs;
  }

  /**
   * Gives the names of the groups of these instances and of the followed ones, and of groups learnt earlier that still
   * have members.
   */
  #learn({ lifecycles: { members }, learnt, followed }: Interest, instances: readonly Instance[]): string[] {
    for (const [name, group] of learnt) if (group.answered && members.in([name]).length === 0) learnt.delete(name);
    return [
      ...new Set([
        ...learnt.keys(),
        ...instances.flatMap(({ tags }) => tags.get(GROUP_TAG) || []),
        ...[...followed.keys()].flatMap((id) => members.get(id)?.member.group ?? []),
      ]),
    ];
  }

  #interest(scope: Scope): Interest {
    return getOrInsert(this.#interests, scopeKey(scope), () => ({
      lifecycles: this.#lifecyclesOf(scope),
      groups: new Set(),
      learnt: new Map(),
      followed: new Map(),
    }));
  }
}

/** Without declared groups, only a listing tells which they are, so nothing is complete before that. */
export function membersEvidence({ subscription, groups }: Feed): SourceEvidence['members'] {
  if (groups === undefined) return undefined;
  const known = subscription.listedAt !== undefined || declaredGroups(subscription) !== undefined;
  return {
    complete: known && groups.every(({ answered }) => answered),
    failure: groups.find(({ failure }) => failure)?.failure,
  };
}

function declaredGroups({ tags }: Subscription): readonly Pattern[] | undefined {
  return tags.find(({ key }) => key === GROUP_TAG)?.patterns;
}
