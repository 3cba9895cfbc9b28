/** What Auto Scaling last said of each member in one scope. An answer never replaces one that was asked for later. */
import { getOrInsert, groupBy } from '../lib/collections.js';
import type { Member } from '../model/cloud.js';
import { matchesPattern, type Pattern } from '../model/selector.js';

export interface Known {
  readonly member: Member;
  /** When the latest call that showed it started. */
  at: number;
}

export class Members {
  readonly #byId = new Map<string, Known>();
  readonly #byGroup = new Map<string, Map<string, Known>>();
  /** By group name, the last read of the whole group. A read by id does not change it. */
  readonly #reads = new Map<string, ReadonlyMap<string, Member>>();

  get(instanceId: string): Known | undefined {
    return this.#byId.get(instanceId);
  }

  all(): Iterable<Known> {
    return this.#byId.values();
  }

  /** Gives the members of the groups that a name or a pattern matches. */
  in(pattern: Pattern): Known[] {
    const members: Known[] = [];
    for (const name of namesIn(this.#byGroup, pattern)) {
      for (const known of this.#byGroup.get(name)?.values() ?? []) members.push(known);
    }
    return members;
  }

  readsOf(pattern: Pattern): [string, ReadonlyMap<string, Member>][] {
    return namesIn(this.#reads, pattern).map((name) => [name, this.#reads.get(name) ?? new Map()]);
  }

  /** Takes in a read of all groups that match these patterns, and gives the names of those that have changed. */
  takeGroups(patterns: readonly Pattern[], members: readonly Member[]): string[] {
    const answers = groupBy(members, ({ group }) => group);
    const names = new Set([...patterns.flatMap((pattern) => namesIn(this.#reads, pattern)), ...answers.keys()]);
    return [...names].filter((name) => {
      const [before, after = []] = [this.#reads.get(name), answers.get(name)];
      const isSame = ({ instanceId, lifecycle, vacancies }: Member): boolean =>
        before?.get(instanceId)?.lifecycle === lifecycle && before.get(instanceId)?.vacancies === vacancies;
      if (before?.size === after.length && after.every(isSame)) return false;
      if (after.length > 0) this.#reads.set(name, new Map(after.map((member) => [member.instanceId, member])));
      else this.#reads.delete(name);
      return true;
    });
  }

  forgetGroup(name: string): void {
    this.#reads.delete(name);
  }

  /**
   * Applies an answer from AWS. A member in `expected` that the answer leaves out has left its group. Gives the members
   * that changed; one that moved to another group is given in both its old and its new state.
   */
  take(members: readonly Member[], at: number, expected: readonly Known[]): Member[] {
    const changed: Member[] = [];
    const named = new Set(members.map(({ instanceId }) => instanceId));
    for (const known of expected) {
      if (known.at <= at && !named.has(known.member.instanceId) && this.delete(known.member))
        changed.push(known.member);
    }
    for (const member of members) {
      const { instanceId, group, lifecycle } = member;
      const before = this.#byId.get(instanceId);
      if (before && before.at > at) continue;
      // Keeping the old objects lets the new ones be collected while that is still cheap.
      if (before && isUnchanged(before.member, member)) {
        before.at = at;
        continue;
      }
      if (before && before.member.group !== group && this.delete(before.member)) changed.push(before.member);
      if (
        before?.member.group !== group ||
        before.member.lifecycle !== lifecycle ||
        before.member.weight !== member.weight
      )
        changed.push(member);
      const known = { member, at };
      this.#byId.set(instanceId, known);
      getOrInsert(this.#byGroup, group, () => new Map()).set(instanceId, known);
    }
    return changed;
  }

  delete({ instanceId, group }: Member): boolean {
    const ids = this.#byGroup.get(group);
    if (ids?.delete(instanceId) && ids.size === 0) this.#byGroup.delete(group);
    return this.#byId.delete(instanceId);
  }
}

/** AWS leaves a warm pool's members out of a read of groups, so only a read by id shows them. */
export function isInWarmPool({ phase }: Member): boolean {
  return phase === 'warm';
}

/** A member's other fields follow from these. */
function isUnchanged(a: Member, b: Member): boolean {
  const isInSamePlace = a.group === b.group && a.zone === b.zone;
  return isInSamePlace && a.lifecycle === b.lifecycle && a.weight === b.weight && a.vacancies === b.vacancies;
}

function namesIn(groups: ReadonlyMap<string, unknown>, pattern: Pattern): string[] {
  if (pattern.length === 1) return pattern.filter((name) => groups.has(name));
  return [...groups.keys()].filter((name) => matchesPattern(pattern, name));
}
