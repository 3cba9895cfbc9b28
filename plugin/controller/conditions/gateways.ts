/** The conditions of the gateways. It remembers those that it has heard from, in order to notice when one falls silent. */
import { getOrInsert } from '../../lib/collections.js';
import type { Finding } from '../../model/conditions.js';
import { FORGOTTEN_MS } from '../../model/delays.js';
import type { ControllerStatus } from '../../model/status.js';

/** A gateway that was removed on purpose looks like one that is cut off. So the warning fades, and then ends. */
const SILENCE_MS = { warning: 300_000, info: 3_600_000 };
const LAG_MS = 30_000;
/** By this long after a start, every gateway that can reach the controller has polled and reported. */
const GREETING_MS = 15_000;
/** At most so many gateways are named under one reason. */
const MAX_NAMED = 20;
const MAX_GATEWAYS = 10_000;

/** When a gateway was last known to poll and to report, by the wall clock. */
interface Heard {
  polledAt?: number;
  reportedAt?: number;
}

type Status = Pick<ControllerStatus, 'gateways' | 'traffic'>;

export class GatewayRoster {
  readonly #startedAt: number;
  readonly #heard = new Map<string, Heard>();
  /** The same, of any gateway. */
  readonly #last: Heard = {};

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

    const findings = [
      ...laggards(status, wall).slice(0, MAX_NAMED),
      ...this.#silent(polling, status.traffic.enabled ? reporting : undefined, wall).slice(-MAX_NAMED),
    ];
    const { polledAt, reportedAt } = this.#last;
    const haveHadTime = wall >= this.#startedAt + GREETING_MS;
    if (polling.size === 0 && polledAt !== undefined && (needsFeed || wall < polledAt + FORGOTTEN_MS)) {
      findings.push({ reason: 'NoGatewayPolls', message: 'no gateway polls the feed any more', since: polledAt });
    } else if (polledAt === undefined && needsFeed && haveHadTime) {
      const message = 'no gateway has polled the feed yet';
      findings.push({ reason: 'NoGatewayPolls', severity: 'info', message, since: this.#startedAt });
    }
    if (status.traffic.enabled && reporting.size === 0 && haveHadTime) {
      const [severity, since] = [reportedAt === undefined ? 'info' : undefined, reportedAt ?? this.#startedAt] as const;
      findings.push({ reason: 'TrafficNotMeasured', severity, message: 'no gateway reports its traffic', since });
    }
    return findings;
  }

  #hear(times: ReadonlyMap<string, string>, channel: keyof Heard): void {
    for (const [id, time] of times) {
      const at = Date.parse(time);
      this.#last[channel] = Math.max(at, this.#last[channel] ?? at);
      if (this.#heard.has(id) || this.#heard.size < MAX_GATEWAYS)
        getOrInsert(this.#heard, id, (): Heard => ({}))[channel] = at;
    }
  }

  /** `reporting` is undefined while the controller takes no reports. */
  #silent(
    polling: ReadonlyMap<string, string>,
    reporting: ReadonlyMap<string, string> | undefined,
    wall: number,
  ): Finding[] {
    const findings: Finding[] = [];
    for (const [id, { polledAt, reportedAt }] of this.#heard) {
      const lastPoll = polling.has(id) ? undefined : polledAt;
      const lastReport = reporting?.has(id) === false ? reportedAt : undefined;
      const since = Math.min(lastPoll ?? Infinity, lastReport ?? Infinity);
      // A gateway that still does one of the two has not been removed, so its warning does not fade.
      const isAlive = polling.has(id) || reporting?.has(id) === true;
      if (since === Infinity ? !isAlive : wall >= since + (isAlive ? FORGOTTEN_MS : SILENCE_MS.info)) {
        this.#heard.delete(id);
      } else if (since < Infinity) {
        const stopped = [lastPoll ? 'polling the feed' : [], lastReport ? 'reporting its traffic' : []].flat();
        const severity = isAlive || wall < since + SILENCE_MS.warning ? undefined : 'info';
        const message = `gateway ${id} has stopped ${stopped.join(' and ')}`;
        findings.push({ reason: 'GatewaySilent', subject: id, message, severity, since });
      }
    }
    return findings;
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
