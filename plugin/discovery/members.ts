/** Auto Scaling's last word on each instance of one scope. An answer never replaces one that was asked for later. */
import { getOrInsert } from '../lib/collections.js';
import type { Member } from '../model/cloud.js';
import { matchesPattern, type Pattern } from '../model/selector.js';

export interface Known {
  readonly member: Member;
  /** When the call started. */
  readonly at: number;
}

export class Members {
  readonly #byId = new Map<string, Known>();
  readonly #byGroup = new Map<string, Map<string, Known>>();

  get(instanceId: string): Known | undefined {
    return this.#byId.get(instanceId);
  }

  all(): Iterable<Known> {
    return this.#byId.values();
  }

  /** Those of the groups that a name or a pattern matches. */
  in(pattern: Pattern): Known[] {
    const names =
      pattern.length === 1 ? pattern : [...this.#byGroup.keys()].filter((name) => matchesPattern(pattern, name));
    return names.flatMap((name) => [...(this.#byGroup.get(name)?.values() ?? [])]);
  }

  /**
   * Takes in an answer, which should have named the `expected` if they were still members. Gives the members that
   * changed, as they were and as they are.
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
      if (before && before.member.group !== group && this.delete(before.member)) changed.push(before.member);
      if (before?.member.group !== group || before.member.lifecycle !== lifecycle) changed.push(member);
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

/** A read of groups leaves these out, so only a read by id tells of them. */
export function isInWarmPool({ lifecycle }: Member): boolean {
  return lifecycle.startsWith('Warmed:');
}
