/**
 * Reads the Auto Scaling groups of one scope that someone wants. A new group is read at once, and all are read at each
 * refresh, in shared calls. It asks for them by name, unless one of them is a pattern. A failure leaves the last known
 * states in place (G5).
 */
import { backoffMs } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { Schedule } from '../lib/schedule.js';
import { CloudError, type Failure, failureOf, type Member, type Scope } from '../model/cloud.js';
import { FIRST_RETRY_MS, GATHER_MS, SELDOM_MS } from '../model/delays.js';
import { matchesPattern, type Pattern } from '../model/selector.js';
import type { Context, Reader } from './context.js';
import { isInWarmPool, type Known, type Members } from './members.js';

export interface MemberReader extends Reader {
  /** Called when a member that it wants has changed state, or when reads of its groups begin to succeed or to fail. */
  membersChanged(): void;
  /** Called when one of its groups has been read, whether or not anything changed. */
  groupRead(): void;
}

export interface Group {
  readonly pattern: Pattern;
  /** `true` for a reader that requires an answer. A failure is logged only if there is such a reader. */
  readonly readers: Map<MemberReader, boolean>;
  /** A read that began after it was wanted has succeeded. */
  answered: boolean;
  failure: Failure | undefined;
  failures: number;
  attemptedAt: number;
  /** Someone waits for its next read. */
  urgent: boolean;
}

export interface GroupPorts extends Context {
  readonly scope: Scope;
  readonly members: Members;
  /** Told of each successful read, with the members that it changed. */
  onRead(members: readonly Member[], startedAt: number, changed: readonly Member[]): void;
}

export class Groups {
  readonly #ports: GroupPorts;
  readonly #schedule: Schedule<Group>;
  readonly #groups = new Map<string, Group>();
  readonly #wildcards = new Set<Group>();

  constructor(ports: GroupPorts) {
    this.#ports = ports;
    this.#schedule = new Schedule<Group>(
      ports.clock,
      (groups) => this.#read(groups),
      (due) => [due],
    );
  }

  all(): Iterable<Group> {
    return this.#groups.values();
  }

  /** The wanted names and patterns that match a group's name. */
  matching(name: string): Group[] {
    const named = this.#groups.get(keyOf([name]));
    const patterns = [...this.#wildcards].filter(({ pattern }) => matchesPattern(pattern, name));
    return named ? [named, ...patterns] : patterns;
  }

  want(reader: MemberReader, pattern: Pattern, required: boolean): Group {
    const group = getOrInsert(this.#groups, keyOf(pattern), () => {
      const state = { answered: false, failure: undefined, failures: 0, attemptedAt: -Infinity, urgent: required };
      const created: Group = { pattern, readers: new Map(), ...state };
      if (pattern.length > 1) this.#wildcards.add(created);
      this.#schedule.add(created);
      return created;
    });
    // The group may be in the long back-off that applies while nothing depends on it.
    if (required && group.failure && !group.readers.get(reader)) this.request(group, this.#ports.nextTick());
    group.readers.set(reader, required);
    return group;
  }

  /** Removes a reader, and tells whether it was the group's last. */
  release(reader: MemberReader, group: Group): boolean {
    if (!group.readers.delete(reader) || group.readers.size > 0) return false;
    this.#groups.delete(keyOf(group.pattern));
    this.#wildcards.delete(group);
    this.#schedule.delete(group);
    return true;
  }

  request(group: Group, at: number): void {
    this.#schedule.request(group, at);
  }

  /** Resolves when a read that starts after this call has succeeded or failed. */
  refresh(group: Group): Promise<void> {
    group.urgent = true;
    return this.#schedule.runAgain(group, Math.max(this.#ports.clock.now(), group.attemptedAt + GATHER_MS));
  }

  async #read(due: readonly Group[]): Promise<void> {
    const { clock, log, scope, nextTick } = this.#ports;
    const startedAt = clock.now();
    const urgent = due.some((group) => group.urgent);
    for (const group of due) Object.assign(group, { attemptedAt: startedAt, urgent: false });
    const answer = await this.#ask(due, urgent).catch(failureOf);
    const live = due.filter((group) => this.#schedule.has(group));
    const failure = Array.isArray(answer) ? undefined : answer;
    const fields = { ...scope, groups: due.length, durationMs: Math.round(clock.now() - startedAt) };
    log.debug({ ...fields, ...(Array.isArray(answer) ? { members: answer.length } : failure) }, 'read of groups ended');
    if (failure && live.some((group) => isRequired(group) && group.failure?.reason !== failure.reason)) {
      log.warn({ ...scope, ...failure }, 'cannot read Auto Scaling groups; nodes stay as they are');
    }
    const failures = failure ? live.reduce((most, group) => Math.max(most, group.failures), 0) + 1 : 0;
    const dueAt = failure ? retryAt(this.#ports, failure, failures, live.some(isRequired)) : nextTick();
    const news = live.filter((group) => group.failure?.message !== failure?.message || (!failure && !group.answered));
    for (const group of live) {
      Object.assign(group, { failure, failures, answered: group.answered || !failure });
      this.request(group, dueAt);
    }
    if (Array.isArray(answer) && live.length > 0) this.#take(live, answer, startedAt);
    for (const reader of readersOf(news)) reader.membersChanged();
    if (!failure) for (const reader of readersOf(live)) reader.groupRead();
  }

  async #ask(groups: readonly Group[], urgent: boolean): Promise<Member[]> {
    const { cloud, scope } = this.#ports;
    const [reader] = groups[0]?.readers.keys() ?? [];
    const turn = { owner: reader?.id, urgent };
    if (groups.some(({ pattern }) => pattern.length > 1)) return cloud.describeMembers(scope, {}, turn);
    const names = groups.flatMap(({ pattern }) => pattern);
    return cloud.describeMembers(scope, { groups: names }, turn).catch((error: unknown) => {
      // A name that AWS refuses must not fail its neighbours.
      if (error instanceof CloudError && error.invalid) return cloud.describeMembers(scope, {}, turn);
      throw error;
    });
  }

  #take(groups: readonly Group[], answer: readonly Member[], startedAt: number): void {
    const { members, onRead } = this.#ports;
    const names = new Set(answer.map(({ group }) => group));
    for (const name of names) if (this.matching(name).length === 0) names.delete(name);
    const wanted = answer.filter(({ group }) => names.has(group));
    const expected: Known[] = [];
    for (const { pattern } of groups) {
      for (const known of members.in(pattern)) if (!isInWarmPool(known.member)) expected.push(known);
    }
    const patterns = groups.map(({ pattern }) => pattern);
    const changed = members.takeGroups(patterns, wanted).flatMap((name) => this.matching(name));
    onRead(answer, startedAt, members.take(wanted, startedAt, expected));
    for (const reader of readersOf(changed)) reader.membersChanged();
  }
}

export function retryAt(context: Context, { reason }: Failure, failures: number, required: boolean): number {
  const { clock, refreshIntervalMs } = context;
  // The role may simply lack the permission for a read that nothing depends on.
  const capMs = Math.max(refreshIntervalMs(), reason === 'AuthorizationError' && !required ? SELDOM_MS : 0);
  return clock.now() + backoffMs(clock, failures, FIRST_RETRY_MS, capMs);
}

export function readersOf(wanted: readonly { readers: ReadonlyMap<MemberReader, unknown> }[]): Set<MemberReader> {
  return new Set(wanted.flatMap(({ readers }) => [...readers.keys()]));
}

function isRequired({ readers }: Group): boolean {
  return [...readers.values()].includes(true);
}

function keyOf(pattern: Pattern): string {
  return pattern.join('\0');
}
