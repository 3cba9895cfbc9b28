/**
 * The conditions of the gateways. It remembers those that it has heard from, in order to notice when one falls silent.
 */
import { getOrInsert } from '../../lib/collections.js';
import type { Finding } from '../../model/conditions.js';
import { FORGOTTEN_MS } from '../../model/delays.js';
import type { ControllerStatus } from '../../model/status.js';

/** A gateway that was removed on purpose looks like one that is cut off. So the warning fades, and then ends. */
const SILENCE_MS = { warning: 300_000, info: 3_600_000 };
/** A gateway that is this far behind is lagging. One that works is also heard from at least this often. */
const LAG_MS = 30_000;
/** By this long after a start, every gateway that can reach the controller has polled and reported. */
const GREETING_MS = 15_000;
/**
 * Until this long after a start, it is only info that no gateway has been heard from, since they may be starting too.
 */
const PATIENCE_MS = 120_000;
/** At most so many gateways are named under one reason. */
const MAX_NAMED = 20;
const MAX_GATEWAYS = 10_000;

/** When a gateway was first heard from, and when it was last known to poll and to report, by the wall clock. */
interface Heard {
  readonly firstAt: number;
  polledAt?: number;
  reportedAt?: number;
  /** Another gateway came at about the time when this one fell silent. */
  isReplaced?: boolean;
}

type Channel = 'polledAt' | 'reportedAt';
type Status = Pick<ControllerStatus, 'gateways' | 'traffic'>;

export class GatewayRoster {
  readonly #startedAt: number;
  readonly #heard = new Map<string, Heard>();
  /** When any gateway last polled and reported. */
  readonly #last: Pick<Heard, Channel> = {};
  /** When gateways were first heard from lately, oldest first. Each can replace one gateway that falls silent. */
  #arrivals: number[] = [];

  /** All times are of the wall clock. */
  constructor(startedAt: number) {
    this.#startedAt = startedAt;
  }

  /** `needsFeed`: gateways get their nodes in no other way than by polling. */
  findings(status: Status, needsFeed: boolean, wall: number): Finding[] {
    const polling = new Map(status.gateways.map(({ id, polled_at }) => [id, polled_at]));
    const live = status.traffic.gateways.filter(({ workers }) => workers > 0);
    const reporting = new Map(live.map(({ id, reported_at }) => [id, reported_at]));
    this.#hear(polling, 'polledAt');
    this.#hear(reporting, 'reportedAt');
    this.#arrivals = this.#arrivals.filter((at) => wall < at + SILENCE_MS.warning);

    const silent = this.#silent(polling, status.traffic.enabled ? reporting : undefined, wall);
    silent.sort((a, b) => Number(b.severity === 'info') - Number(a.severity === 'info'));
    const findings = [...laggards(status, wall).slice(0, MAX_NAMED), ...silent.slice(-MAX_NAMED)];
    const { polledAt, reportedAt } = this.#last;
    const haveHadTime = wall >= this.#startedAt + GREETING_MS;
    const neverHeard: Pick<Finding, 'severity' | 'since'> = {
      severity: wall < this.#startedAt + PATIENCE_MS ? 'info' : undefined,
      since: this.#startedAt,
    };
    if (polling.size === 0 && polledAt !== undefined && (needsFeed || wall < polledAt + FORGOTTEN_MS)) {
      findings.push({ reason: 'NoGatewayPolls', message: 'no gateway polls the feed any more', since: polledAt });
    } else if (polledAt === undefined && needsFeed && haveHadTime) {
      findings.push({ reason: 'NoGatewayPolls', message: 'no gateway has polled the feed yet', ...neverHeard });
    }
    if (status.traffic.enabled && reporting.size === 0 && haveHadTime) {
      const details = reportedAt === undefined ? neverHeard : { since: reportedAt };
      findings.push({ reason: 'TrafficNotMeasured', message: 'no gateway reports its traffic', ...details });
    }
    return findings;
  }

  #hear(times: ReadonlyMap<string, string>, channel: Channel): void {
    for (const [id, time] of times) {
      const at = Date.parse(time);
      this.#last[channel] = Math.max(at, this.#last[channel] ?? at);
      if (!this.#heard.has(id)) {
        if (this.#heard.size >= MAX_GATEWAYS) continue;
        this.#arrivals.push(at);
      }
      getOrInsert(this.#heard, id, (): Heard => ({ firstAt: at }))[channel] = at;
    }
  }

  /** `reporting` is undefined while the controller takes no reports. */
  #silent(
    polling: ReadonlyMap<string, string>,
    reporting: ReadonlyMap<string, string> | undefined,
    wall: number,
  ): Finding[] {
    const findings: Finding[] = [];
    for (const [id, heard] of this.#heard) {
      const { polledAt, reportedAt } = heard;
      const lastPoll = polling.has(id) ? undefined : polledAt;
      const lastReport = reporting?.has(id) === false ? reportedAt : undefined;
      const since = Math.min(lastPoll ?? Infinity, lastReport ?? Infinity);
      const isListed = polling.has(id) || reporting?.has(id) === true;
      if (since === Infinity ? !isListed : wall >= since + (isListed ? FORGOTTEN_MS : SILENCE_MS.info)) {
        this.#heard.delete(id);
      } else if (since === Infinity) {
        heard.isReplaced = false;
      } else {
        // A gateway that goes on doing one of the two has not been removed, so its warning does not fade.
        const isAlive = isListed && Math.max(polledAt ?? 0, reportedAt ?? 0) > since + LAG_MS;
        const isRecent = wall < since + SILENCE_MS.warning;
        if (isRecent && !isAlive) heard.isReplaced ||= this.#takeSuccessor(heard);
        const severity = isAlive || (isRecent && !heard.isReplaced) ? undefined : 'info';
        const stopped = [lastPoll ? 'polling the feed' : [], lastReport ? 'reporting its traffic' : []].flat();
        const message = `gateway ${id} has stopped ${stopped.join(' and ')}`;
        findings.push({ reason: 'GatewaySilent', subject: id, message, severity, since });
      }
    }
    return findings;
  }

  /** In a rolling restart of containers, each gateway is replaced by a clearly newer one that has another name. */
  #takeSuccessor({ firstAt }: Heard): boolean {
    const hasOne = (this.#arrivals.at(-1) ?? 0) > firstAt + GREETING_MS;
    if (hasOne) this.#arrivals.pop();
    return hasOne;
  }
}

function laggards({ gateways }: Status, wall: number): Finding[] {
  // A gateway that has stopped polling falls behind too, until it is dropped from the list. That is silence, not lag.
  return gateways
    .filter(({ lag_ms, polled_at }) => lag_ms > LAG_MS && wall - Date.parse(polled_at) < LAG_MS / 2)
    .map(({ id, lag_ms }) => ({
      reason: 'GatewayLagging',
      subject: id,
      message: `gateway ${id} polls the feed, but has not applied a change for over ${LAG_MS / 1000} s`,
      since: wall - lag_ms,
    }));
}
