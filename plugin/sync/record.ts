/**
 * The record of one instance that is entering or leaving service, and the pure function that advances it.
 * An instance without a record is `active`. docs/aws.md has a diagram of the states.
 */
import type { HookResult, Lifecycle } from '../model/cloud.js';
import { CLOCK_ERROR_MS, GROUP_LAG_MS, LEAVING_MS, RETIRED_MS, SELDOM_MS } from '../model/delays.js';
import { type Cause, hasRestarted, type Retirement } from '../planning/model.js';
import type { Call, Hook, Sighting, Wait } from './waits.js';
import * as waits from './waits.js';

export type State = 'launching' | 'active' | 'leaving' | 'removing' | 'draining' | 'released';

/** AWS has said that it is taking the instance, for good or for a while. */
interface Notice extends Pick<Retirement, 'cause' | 'announcedAt' | 'heardAt'> {
  /** Until this time it may be old news, so it keeps the instance out but removes no node. */
  readonly believedAt: number;
  /** Auto Scaling shows the instance on its way back into service, or may do so at the next read. */
  readonly returning: boolean;
}

export interface InstanceRecord {
  readonly state: State;
  readonly notice?: Notice;
  /** The notice as the planner needs it. */
  readonly retirement?: Retirement;
  readonly waits: readonly Wait[];
  /** The time of the newest event, by AWS's clock. An older or repeated message is ignored. */
  readonly eventAt: number;
  /** When the newest read began. */
  readonly readAt: number;
  /** When the record is forgotten, if nothing else happens. */
  readonly expiresAt: number;
  /** Since when no gateway has had the node. */
  readonly removedAt?: number;
  /** The `drain_time` of each upstream that has had the node; `undefined` stands for the hook's own. */
  readonly drainTimes?: readonly (number | undefined)[];
  /** A plan keeps the node, since its budget needs it. */
  readonly isKept?: boolean;
}

export type Input =
  /** A Spot warning or a terminate action. `isOld`: it waited in the queue, so the instance may be back already. */
  | { kind: 'retire'; cause: Cause; at: number; isOld: boolean; sightings: readonly Sighting[] }
  | { kind: 'launch'; sightings: readonly Sighting[] }
  /** A read of Auto Scaling, with the time that it began and the wall clock's time now. */
  | { kind: 'read'; member: Lifecycle; readAt: number; wall: number; sightings: readonly Sighting[] }
  /** A retirement that an earlier process stored on an upstream. */
  | { kind: 'recall'; cause: Cause; at: number; ageMs: number }
  /** EC2 has said when the instance last started. */
  | { kind: 'started'; launchedAt: number | undefined }
  | { kind: 'routing'; isRouted: boolean; isKept: boolean; drainTimes?: InstanceRecord['drainTimes'] }
  | { kind: 'answer'; key: string; call: Call; accepted: boolean }
  | { kind: 'probed'; key: string; verdict: HookResult | 'left' | undefined; message: string }
  /** The controller's file was read again. */
  | { kind: 'configure'; hookOf(wait: Wait): Hook | undefined }
  | { kind: 'restore' }
  | { kind: 'tick' };

export interface Step {
  /** Each of its waits says what to send to AWS. */
  readonly record: InstanceRecord;
  /** When the next `tick` is due. */
  readonly wakeAt: number;
}

export const ACTIVE: InstanceRecord = {
  state: 'active',
  waits: [],
  eventAt: -Infinity,
  readAt: -Infinity,
  expiresAt: 0,
};

/** `now` is a time of the steady clock. */
export function step(record: InstanceRecord, input: Input, now: number): Step {
  return settle(take(record, input, now), now);
}

function take(record: InstanceRecord, input: Input, now: number): InstanceRecord {
  const { notice } = record;
  const change = (key: string, next: (wait: Wait) => Wait): Wait[] =>
    record.waits.map((wait) => (waits.keyOf(wait.hook) === key ? next(wait) : wait));
  switch (input.kind) {
    case 'retire':
      return takeEvent(record, input, now);
    case 'launch':
      return { ...sight(record, input.sightings, now), notice: notice && { ...notice, returning: true } };
    case 'read':
      return input.readAt < record.readAt ? record : takeRead(record, input, now);
    case 'recall': {
      if (record.eventAt > -Infinity || (notice && !(notice.believedAt > now && notice.announcedAt < input.at))) {
        return record;
      }
      // The age was worked out from the wall clock, which may be wrong.
      const heardAt = now - Math.max(0, input.ageMs - CLOCK_ERROR_MS);
      const recalled = { cause: input.cause, announcedAt: input.at, heardAt, believedAt: Infinity, returning: true };
      return input.ageMs < lastingOf(recalled) ? { ...record, notice: recalled } : record;
    }
    case 'started':
      if (notice && hasRestarted(notice, input.launchedAt)) return giveBack(record);
      return notice?.cause === 'spot' ? believe(record, now) : record;
    case 'routing':
      return {
        ...record,
        drainTimes: [...new Set([...(record.drainTimes ?? []), ...(input.drainTimes ?? [])])],
        isKept: input.isKept,
        removedAt: input.isRouted ? undefined : (record.removedAt ?? now),
      };
    case 'answer': {
      const next = {
        ...record,
        waits: change(input.key, (wait) => waits.answer(wait, input.call, input.accepted, now)),
      };
      const isProof = (wait: Wait): boolean => waits.isDrain(wait) && waits.keyOf(wait.hook) === input.key;
      if (!input.accepted || !next.waits.some(isProof)) return next;
      return believe(notice && beganDrain(record, next) ? renew(next, notice, now) : next, now);
    }
    case 'probed': {
      const { verdict, message } = input;
      const judge = (wait: Wait): Wait =>
        verdict === 'left' ? waits.end({ ...wait, message }, verdict, now) : { ...wait, verdict, message };
      return { ...record, waits: change(input.key, (wait) => (waits.isOpen(wait) ? judge(wait) : wait)) };
    }
    case 'configure': {
      const configure = (wait: Wait, hook = input.hookOf(wait)): Wait =>
        hook ? { ...wait, hook } : waits.end(wait, wait.outcome ?? 'left', now);
      return { ...record, waits: record.waits.map((wait) => configure(wait)) };
    }
    case 'restore':
      // While our hook holds the instance, Auto Scaling is about to terminate it whatever an operator wants.
      return record.waits.some(isDraining) ? record : giveBack(record);
    case 'tick':
      return record;
  }
}

function takeEvent(record: InstanceRecord, event: Extract<Input, { kind: 'retire' }>, now: number): InstanceRecord {
  const { cause, at, isOld } = event;
  const { notice, eventAt } = record;
  // A Spot warning counts in any order, since no hook delays the reclaim.
  const isFirstWarning = cause === 'spot' && notice !== undefined && notice.cause !== 'spot' && !isOld;
  if (!isFirstWarning && (notice ? at < eventAt : at <= eventAt)) return record;
  const next = { ...sight(record, event.sightings, now), eventAt: Math.max(at, eventAt) };
  const isNews = !notice || isFirstWarning || at > notice.announcedAt || beganDrain(record, next);
  const retired = isNews ? renew(next, { cause, announcedAt: at }, now, isOld ? now + GROUP_LAG_MS : now) : next;
  return isOld ? retired : believe(retired, now);
}

function takeRead(record: InstanceRecord, read: Extract<Input, { kind: 'read' }>, now: number): InstanceRecord {
  const { member, readAt, wall } = read;
  const { notice } = record;
  const seen = member.action
    ? { ...sight(record, read.sightings, now, readAt), readAt }
    : { ...record, readAt, waits: record.waits.map((wait) => waits.moveOn(wait, readAt, now)) };
  if (member.action && member.action !== 'launch' && beganDrain(record, seen)) {
    return renew(seen, { cause: member.action, announcedAt: wall }, now, now);
  }
  if (notice === undefined || notice.cause === 'spot') return seen;
  // Only a member that was in service can be put on Standby.
  if (member.phase !== 'in-service' && member.phase !== 'standby') {
    return believe({ ...seen, notice: { ...notice, returning: member.phase === 'pending' } }, now);
  }
  if (readAt >= notice.heardAt + GROUP_LAG_MS) return giveBack(seen);
  // This read may be a lagging one, so a later one decides.
  const believedAt = notice.believedAt > now ? Infinity : notice.believedAt;
  return { ...seen, notice: { ...notice, returning: true, believedAt } };
}

function sight(record: InstanceRecord, sightings: readonly Sighting[], now: number, readAt?: number): InstanceRecord {
  const byKey = new Map(record.waits.map((wait) => [waits.keyOf(wait.hook), wait]));
  for (const sighting of sightings) {
    const key = waits.keyOf(sighting.hook);
    byKey.set(key, waits.sight(byKey.get(key), sighting, now, readAt));
  }
  return { ...record, waits: [...byKey.values()] };
}

/** Takes in a new notice. A Spot warning outlasts the terminate action that follows it. */
function renew(
  record: InstanceRecord,
  news: Pick<Notice, 'cause' | 'announcedAt'>,
  now: number,
  believedAt = now,
): InstanceRecord {
  const known = record.notice && record.notice.believedAt <= now ? record.notice : undefined;
  const { cause, announcedAt } = known?.cause === 'spot' && news.cause !== 'spot' ? known : news;
  return {
    ...record,
    notice: { cause, announcedAt, heardAt: now, believedAt: known ? now : believedAt, returning: false },
  };
}

function believe(record: InstanceRecord, now: number): InstanceRecord {
  const { notice } = record;
  return notice && notice.believedAt > now ? { ...record, notice: { ...notice, believedAt: now } } : record;
}

function giveBack(record: InstanceRecord): InstanceRecord {
  return {
    ...record,
    notice: undefined,
    removedAt: undefined,
    drainTimes: undefined,
    waits: record.waits.filter((wait) => !waits.isDrain(wait)),
  };
}

function isDraining(wait: Wait): boolean {
  return waits.isOpen(wait) && waits.isDrain(wait);
}

function beganDrain(before: InstanceRecord, after: InstanceRecord): boolean {
  return after.waits.some((wait) => isDraining(wait) && !before.waits.some((known) => waits.isSame(known, wait)));
}

/** Once an instance is in a warm pool its state keeps it out, and we may lack the permission to see it come back. */
function lastingOf({ cause }: Notice): number {
  return cause === 'warm-pool' ? SELDOM_MS : RETIRED_MS;
}

/** Works out what follows from the record and the time: the state, the calls, and what the planner is told. */
function settle(taken: InstanceRecord, now: number): Step {
  const settled = taken.waits.map((wait) => waits.settle(wait, taken, now));
  const open = settled.filter(waits.isOpen);
  const seenAt = Math.max(taken.notice?.heardAt ?? -Infinity, ...settled.map((wait) => wait.seenAt));
  const endsAt = taken.notice && open.length === 0 ? seenAt + lastingOf(taken.notice) : Infinity;
  if (now >= endsAt) return settle(giveBack(taken), now);

  const { notice, removedAt, isKept = true } = taken;
  const drains = open.filter(waits.isDrain).map((wait) => waits.deadlinesOf(wait, taken));
  const latest = Math.max(...drains.map((drain) => drain.servesUntil));
  const servesUntil = notice?.cause !== 'spot' && now < latest ? latest : undefined;
  const isDoubted = now < (notice?.believedAt ?? -Infinity);
  const stateOf = (): State => {
    if (notice === undefined) return open.length > 0 ? 'launching' : 'active';
    if (removedAt === undefined) return isKept && (servesUntil !== undefined || isDoubted) ? 'leaving' : 'removing';
    if (drains.length > 0) return 'draining';
    return notice.returning && notice.cause !== 'spot' ? 'launching' : 'released';
  };
  const state = stateOf();
  const retirement = notice && {
    ...{ cause: notice.cause, announcedAt: notice.announcedAt, heardAt: notice.heardAt, servesUntil, isDoubted },
    ...{ isReturning: state === 'launching', isReleased: state === 'released' },
  };
  // An active record only serves to recognise repeated messages and lagging reads.
  const wasBusy = state !== 'active' || taken.state !== 'active';
  const expiresAt = Math.max(wasBusy ? now + LEAVING_MS : taken.expiresAt, seenAt + LEAVING_MS);
  const times = [endsAt, notice?.believedAt ?? Infinity, ...drains.flatMap((drain) => Object.values(drain))];
  const wakeAt = Math.min(state === 'active' ? expiresAt : Infinity, ...times.filter((at) => at > now));
  return { record: { ...taken, state, retirement, waits: settled, expiresAt }, wakeAt };
}
