/**
 * Adds up the gateways' counts a minute at a time, and tells whether every gateway took part. The minutes begin with
 * the first report and not on the hour, so a new leader's first one is a whole minute too.
 */
import { Alarm, type Clock, wallTime } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import type { Fleet } from './fleet.js';
import type { Traffic } from './traffic.js';
import type { NodeCount } from './upstream.js';

export const MINUTE_MS = 60_000;
/** Even an idle gateway reports more often than this. One that has not may have fallen silent as the minute ended. */
const LATE_MS = 6000;

/** The requests to the nodes of one source and Auto Scaling group, also those of nodes that have since left. */
export interface Usage {
  readonly source: string;
  readonly group: string | undefined;
  tries: number;
  /** The errors that a node itself answered with. */
  answeredErrors: number;
  totalMs: number;
}

export interface Minute {
  /** Its start, by the wall clock. */
  readonly at: number;
  /** Which of the gateways reported throughout. With `none`, the requests are unknown, and not zero. */
  readonly reports: 'all' | 'some' | 'none';
  usageOf(upstreamId: string): readonly Usage[];
}

export class Minutes {
  readonly #clock: Clock;
  readonly #traffic: Traffic;
  readonly #onMinute: (minute: Minute) => unknown;
  readonly #alarm: Alarm;
  #start = 0;
  #usage = new Map<string, Map<string, Usage>>();
  /** The last second that was counted in this minute. */
  #second: number | undefined;
  #sawSilence = false;

  constructor(clock: Clock, traffic: Traffic, onMinute: (minute: Minute) => unknown) {
    this.#clock = clock;
    this.#traffic = traffic;
    this.#onMinute = onMinute;
    this.#alarm = new Alarm(clock, () => this.#end());
  }

  start(): void {
    this.#traffic.onSecond((fleet, counts) => this.#add(fleet, counts));
    this.#beginAt(this.#clock.now());
  }

  stop(): void {
    this.#alarm.set(Infinity);
  }

  #beginAt(start: number): void {
    this.#start = start;
    this.#alarm.set(start + MINUTE_MS);
  }

  #add(fleet: Fleet, counts: readonly NodeCount[]): void {
    const { span } = this.#traffic;
    if (span !== undefined && span.to !== this.#second) {
      // The minute starts half a second late, so that a minute never ends just as a second does.
      if (this.#second === undefined) this.#beginAt(Math.max(this.#start, span.from * 1000 + 500));
      this.#second = span.to;
      this.#sawSilence ||= this.#traffic.gateways().some(({ workers }) => workers === 0);
    }
    for (const { member, tries, errors, unanswered, totalMs } of counts) {
      const { source, group } = member;
      const ofUpstream = getOrInsert(this.#usage, fleet.id, () => new Map());
      const usage = getOrInsert(ofUpstream, `${source} ${group ?? ''}`, () => ({
        source,
        group,
        tries: 0,
        answeredErrors: 0,
        totalMs: 0,
      }));
      usage.tries += tries;
      usage.answeredErrors += errors - unanswered;
      usage.totalMs += totalMs;
    }
  }

  #end(): unknown {
    const [start, usage, now] = [this.#start, this.#usage, this.#clock.now()];
    const ages = this.#traffic.gateways().map(({ reported_at }) => this.#clock.wall() - Date.parse(reported_at));
    const isUnbroken = (this.#traffic.span?.from ?? Infinity) * 1000 <= start && !this.#sawSilence;
    const isWhole = isUnbroken && ages.every((age) => age <= LATE_MS);
    const hasReports = this.#second !== undefined && ages.some((age) => age < MINUTE_MS);
    this.#usage = new Map();
    this.#second = undefined;
    this.#sawSilence = false;
    // After a long pause of the process, the minutes that were missed are not made up.
    this.#beginAt(now - start < 1.5 * MINUTE_MS ? start + MINUTE_MS : now);
    return this.#onMinute({
      at: wallTime(this.#clock, start) ?? 0,
      reports: !hasReports ? 'none' : isWhole ? 'all' : 'some',
      usageOf: (upstreamId) => [...(usage.get(upstreamId)?.values() ?? [])],
    });
  }
}
