/** Instances that AWS has said are going away. They stay out while a listing may still call them `running`. */
import { Alarm, type Clock } from '../lib/clock.js';
import type { Member } from '../model/cloud.js';
import { hasRestarted, ON_ITS_WAY } from '../planning/admission.js';
import type { Group, Retirement } from '../planning/model.js';

const MAX_REMEMBERED = 100_000;
const LASTS_MS: Record<Retirement['cause'], number> = {
  spot: 15 * 60_000,
  // A lifecycle hook can hold an instance for 48 hours.
  terminate: 49 * 3_600_000,
  'warm-pool': 5 * 60_000,
};
/** A read of Auto Scaling that begins this soon after an announcement may not show it yet. */
export const LAG_MS = 20_000;
/** How far ahead the wall clock can be before AWS refuses what we sign. */
const SKEW_MS = 15 * 60_000;

/** Only a member that is in service can be put on Standby. */
const BACK = /^(InService|Pending|Standby)/;

interface Entry extends Retirement {
  /** At the latest. */
  readonly heardAt: number;
  readonly until: number;
  /** It is remembered all the same, so that a repeat of its message is no news. */
  readonly ended?: boolean;
  /** A Spot reclaim waits for no hook. */
  readonly reclaimed?: boolean;
}

export class Retirements {
  readonly #clock: Clock;
  readonly #onChange: (instanceId: string) => void;
  readonly #expiry: Alarm;
  /** Oldest first. */
  readonly #entries = new Map<string, Entry>();
  #snapshot: ReadonlyMap<string, Retirement> | undefined;

  constructor(clock: Clock, onChange: (instanceId: string) => void) {
    this.#clock = clock;
    this.#onChange = onChange;
    this.#expiry = new Alarm(clock, () => this.#expire());
  }

  /** Those in effect. */
  get snapshot(): ReadonlyMap<string, Retirement> {
    this.#snapshot ??= new Map([...this.#entries].filter(([, { ended }]) => !ended));
    return this.#snapshot;
  }

  /** Tells whether the instance is now retired. It lasts from now, since a message may have waited in the queue. */
  add(instanceId: string, { cause, announcedAt }: Retirement): boolean {
    const known = this.#entries.get(instanceId);
    const now = this.#clock.now();
    if (known?.ended && known.announcedAt >= announcedAt) return false;
    const current = known?.ended ? undefined : known;
    const reclaimed =
      cause === 'spot' || (current?.reclaimed === true && announcedAt < current.announcedAt + LASTS_MS.spot);
    const keeps =
      current && (current.cause === 'terminate' || (cause !== 'terminate' && current.announcedAt >= announcedAt));
    if (keeps && !current.recalled && current.reclaimed === reclaimed && current.announcedAt >= announcedAt)
      return true;
    const kind = keeps ? current.cause : cause;
    this.#set(instanceId, {
      cause: kind,
      announcedAt: Math.max(announcedAt, current?.announcedAt ?? -Infinity),
      heardAt: now,
      until: now + LASTS_MS[kind],
      reclaimed,
      returning: false,
      hold: reclaimed ? undefined : current?.hold,
    });
    return true;
  }

  /** AWS shows it leaving now. That is later than any earlier retirement, even if the wall clock has been set back. */
  addNow(instanceId: string, cause: Retirement['cause']): void {
    const earlier = this.#entries.get(instanceId)?.announcedAt ?? -Infinity;
    this.add(instanceId, { cause, announcedAt: Math.max(this.#clock.wall(), earlier + 1) });
  }

  /** Those that an earlier process stored. They last from when they were announced. */
  recall(stored: ReadonlyMap<string, Retirement>): void {
    for (const [instanceId, { cause, announcedAt }] of stored) {
      const known = this.#entries.get(instanceId);
      if (known && !(known.recalled && known.announcedAt < announcedAt)) continue;
      const now = this.#clock.now();
      const ageMs = Math.max(0, this.#clock.wall() - announcedAt);
      const until = now - ageMs + LASTS_MS[cause];
      if (until <= now) continue;
      const heardAt = now - Math.max(0, ageMs - SKEW_MS);
      const reclaimed = cause === 'spot';
      this.#set(instanceId, { cause, announcedAt, heardAt, until, recalled: true, reclaimed, returning: !reclaimed });
    }
  }

  /** Sets or lifts the hold of a drain. */
  hold(instanceId: string, wanted: Retirement['hold']): void {
    const entry = this.#entries.get(instanceId);
    const hold = entry?.reclaimed ? undefined : wanted;
    if (!entry || entry.ended || entry.hold?.knownAt === hold?.knownAt) return;
    this.#set(instanceId, { ...entry, hold });
  }

  /** AWS has just said that the instance waits for a terminate hook. That outweighs a timer, and events out of order. */
  confirm(instanceId: string): void {
    const entry = this.#entries.get(instanceId);
    if (entry === undefined) return;
    const { cause, ended } = entry;
    if (ended) this.addNow(instanceId, cause);
    else this.#entries.set(instanceId, { ...entry, until: this.#clock.now() + LASTS_MS[cause] });
  }

  /** Auto Scaling gives an instance back after a new root volume, or from a warm pool. */
  onMembers(members: readonly Member[], startedAt: number): void {
    for (const { instanceId, lifecycle } of this.#entries.size > 0 ? members : []) {
      const entry = this.#entries.get(instanceId);
      if (entry === undefined || entry.ended || entry.cause === 'spot') continue;
      const isBack = BACK.test(lifecycle);
      const returning = !entry.reclaimed && (isBack || ON_ITS_WAY.test(lifecycle));
      if (isBack && startedAt >= entry.heardAt + LAG_MS) this.#giveBack(instanceId, entry);
      else if (returning !== entry.returning) this.#set(instanceId, { ...entry, returning });
    }
  }

  /** A node shows that its instance has started again. That must outlast the listing, which an edit takes away. */
  onNodes(groups: readonly Group[]): void {
    for (const { nodes } of this.snapshot.size > 0 ? groups : []) {
      for (const { instanceId = '', instance } of nodes) {
        const retirement = this.snapshot.get(instanceId);
        if (retirement && hasRestarted(retirement, instance)) this.end(instanceId);
      }
    }
  }

  /** Auto Scaling gives it back, by a launch event. One of a hook comes before the instance serves, so it cannot be a late one. */
  onLaunch(instanceId: string, announcedAt: number, isHook: boolean): void {
    const now = this.#clock.now();
    const entry = this.#entries.get(instanceId);
    if (entry === undefined || entry.ended) {
      const ended = { cause: 'warm-pool', heardAt: now, until: now + LASTS_MS.spot, ended: true } as const;
      // A terminate action of the very same second is still news.
      this.#set(instanceId, { ...ended, announcedAt: Math.max(announcedAt - 1, entry?.announcedAt ?? -Infinity) });
    } else if (
      entry.cause === 'warm-pool' ? entry.announcedAt <= announcedAt : isHook && entry.announcedAt < announcedAt
    ) {
      if (entry.cause !== 'spot') this.#giveBack(instanceId, entry);
    }
  }

  end(instanceId: string): void {
    const entry = this.#entries.get(instanceId);
    if (entry === undefined || entry.ended) return;
    this.#set(instanceId, { ...entry, ended: true, hold: undefined, until: this.#clock.now() + LASTS_MS.spot });
  }

  stop(): void {
    this.#expiry.set(Infinity);
  }

  #giveBack(instanceId: string, { reclaimed, announcedAt }: Entry): void {
    if (!reclaimed || this.#clock.wall() >= announcedAt + LASTS_MS.spot) this.end(instanceId);
  }

  #set(instanceId: string, entry: Entry): void {
    const wasInEffect = this.#entries.has(instanceId) && !this.#entries.get(instanceId)?.ended;
    this.#entries.set(instanceId, entry);
    const [oldest = ''] = this.#entries.keys();
    if (this.#entries.size > MAX_REMEMBERED) this.#entries.delete(oldest);
    this.#expiry.advance(entry.until);
    if (entry.ended && !wasInEffect) return;
    this.#snapshot = undefined;
    this.#onChange(instanceId);
  }

  #expire(): void {
    const now = this.#clock.now();
    let next = Infinity;
    for (const [instanceId, { until, ended }] of this.#entries) {
      if (until > now) next = Math.min(next, until);
      else if (ended) this.#entries.delete(instanceId);
      else this.end(instanceId);
    }
    // No oftener than each second, since this reads them all.
    if (this.#entries.size > 0) this.#expiry.advance(Math.min(Math.max(next, now + 1000), now + LASTS_MS.spot));
  }
}
