/**
 * Takes the gateways' reports, and ends a second for every upstream once a second. It keeps nothing on disk, so a new
 * leader starts counting afresh, and it has no timer running unless gateways report.
 */
import { Alarm, type Clock, wallTime } from '../lib/clock.js';
import type { HistoryEvent, Sample } from '../model/history.js';
import { CommandError } from '../model/operations.js';
import type { Receipt, Report } from '../model/report.js';
import type { ReportingGateway } from '../model/status.js';
import type { Fleet } from './fleet.js';
import type { Standing } from './outliers.js';
import { Reporters } from './reporters.js';
import { type NodeCount, type Span, UpstreamTraffic } from './upstream.js';
import { slotOf } from './window.js';
import { suspectOf, UNDONE } from './words.js';

export interface TrafficPorts {
  readonly clock: Clock;
  /** Both give the same object for as long as an upstream's nodes are the same. */
  fleets(): readonly Fleet[];
  fleet(upstreamId: string): Fleet | undefined;
  /** The upstream's `evidence` has changed. */
  onEvidence(upstreamId: string): void;
  /** A cohort has become suspect, or has ceased to be, or its demotion was undone. */
  onNews(fleet: Fleet, news: Pick<HistoryEvent, 'message' | 'suspect' | 'ended'>): void;
  /** Called every ten seconds while gateways report. */
  onSample: ((sample: Sample) => void) | undefined;
}

/** Called every second for each upstream, while gateways report. `counts` has the nodes that had tries. */
export type SecondListener = (fleet: Fleet, counts: readonly NodeCount[]) => void;

/** A worker's first report has counts from before it, which would make the rate of a short first sample too high. */
const MIN_SAMPLE_MS = 900;

export class Traffic {
  readonly #ports: TrafficPorts;
  readonly #reporters: Reporters;
  readonly #alarm: Alarm;
  readonly #listeners: SecondListener[] = [];
  /** The fleets from which the two maps were last made. */
  #fleets: readonly Fleet[] = [];
  #upstreams = new Map<string, UpstreamTraffic>();
  #idsByName = new Map<string, string>();
  #isStopped = false;
  /** The first and the last report that are in no sample yet, by the steady clock. */
  #unsampled: { readonly from: number; to: number } | undefined;
  #sampledTo = -Infinity;

  constructor(ports: TrafficPorts) {
    this.#ports = ports;
    this.#reporters = new Reporters(ports.clock);
    this.#alarm = new Alarm(ports.clock, () => this.#step());
  }

  /** The seconds for which there are figures. `undefined` while no gateway reports. */
  get span(): Span | undefined {
    const { since } = this.#reporters;
    return since === undefined ? undefined : { from: Math.floor(since / 1000), to: this.#second };
  }

  /** Those that have reported in the last five minutes. One with no workers has fallen silent. */
  gateways(): ReportingGateway[] {
    return this.#reporters.gateways();
  }

  of(upstreamId: string): UpstreamTraffic | undefined {
    return this.#upstreams.get(upstreamId);
  }

  onSecond(listener: SecondListener): void {
    this.#listeners.push(listener);
  }

  take(report: Report): Receipt {
    if (this.#isStopped) throw new CommandError('not-ready', 'the controller is stopping');
    if (this.#reporters.isEmpty) this.#followAll();
    const waitMs = this.#reporters.take(report);
    if (waitMs === undefined) throw new CommandError('not-ready', 'too many workers report already');
    const [second, now] = [this.#second, this.#ports.clock.now()];
    this.#sample();
    this.#unsampled ??= { from: Math.max(this.#sampledTo, this.#reporters.since ?? now), to: now };
    this.#unsampled.to = now;
    for (const { id, name = '', nodes } of report.traffic) {
      const fleet = this.#ports.fleet(id ?? this.#idsByName.get(name) ?? '');
      if (fleet) this.#follow(fleet, second).take(nodes, second, report.zone);
    }
    this.#alarm.advance((second + 1) * 1000);
    return { next_ms: waitMs };
  }

  stop(): void {
    this.#sample(true);
    this.#isStopped = true;
    this.#alarm.set(Infinity);
  }

  get #second(): number {
    return Math.floor(this.#ports.clock.now() / 1000);
  }

  #follow(fleet: Fleet, second: number): UpstreamTraffic {
    const known = this.#upstreams.get(fleet.id);
    const upstream = known?.fleet.sourcesKey === fleet.sourcesKey ? known : new UpstreamTraffic(fleet, second);
    if (upstream !== known) this.#upstreams.set(fleet.id, upstream);
    if (known && upstream !== known) this.#tellChanges(known, known.suspects, [], true);
    upstream.follow(fleet, second);
    return upstream;
  }

  #followAll(): void {
    const [fleets, second] = [this.#ports.fleets(), this.#second];
    if (fleets.length === this.#fleets.length && fleets.every((fleet, at) => fleet === this.#fleets[at])) return;
    this.#fleets = [...fleets];
    this.#upstreams = new Map(fleets.map((fleet) => [fleet.id, this.#follow(fleet, second)]));
    this.#idsByName = new Map(fleets.map(({ name, id }) => [name, id]));
  }

  /** A sample is of one slot of the windows, and ends with its last report, since what came after that is unknown. */
  #sample(isFinal = false): void {
    const { clock, onSample } = this.#ports;
    if (this.#unsampled === undefined) return;
    const { from, to } = this.#unsampled;
    const second = Math.floor(to / 1000);
    if (!isFinal && slotOf(second) === slotOf(this.#second)) return;
    this.#unsampled = undefined;
    this.#sampledTo = to;
    if (onSample === undefined || to - from < MIN_SAMPLE_MS) return;
    const rows = [...this.#upstreams.values()].flatMap((upstream) => upstream.sample(second));
    onSample({
      from: wallTime(clock, from) ?? 0,
      to: wallTime(clock, to) ?? 0,
      measuredMs: Math.round(to - from),
      keys: rows.map(({ key }) => key),
      values: Float32Array.from(rows.flatMap(({ row }) => row)),
    });
  }

  #step(): void {
    this.#sample();
    this.#reporters.sweep();
    if (this.#reporters.isEmpty) {
      for (const [id, upstream] of this.#upstreams) {
        this.#tellChanges(upstream, upstream.suspects, [], true);
        this.#ports.onEvidence(id);
      }
      this.#upstreams.clear();
      this.#fleets = [];
      return;
    }
    this.#alarm.set((this.#second + 1) * 1000);
    this.#followAll();
    const listeners = this.span ? this.#listeners : [];
    const [second, wall] = [this.#second, this.#ports.clock.wall()];
    for (const upstream of this.#upstreams.values()) {
      const { suspects, evidence, fleet } = upstream;
      upstream.step(second, wall, (counts) => {
        for (const listener of listeners) listener(fleet, counts);
      });
      this.#tellChanges(upstream, suspects, upstream.suspects, true);
      this.#tellChanges(upstream, upstream.suspects, suspects, false);
      if (upstream.evidence === evidence) continue;
      if (upstream.evidence.acquitted.size > 0 && evidence.acquitted.size === 0)
        this.#ports.onNews(fleet, { message: UNDONE });
      this.#ports.onEvidence(fleet.id);
    }
  }

  #tellChanges(
    { fleet }: UpstreamTraffic,
    these: readonly Standing[],
    notIn: readonly Standing[],
    isOver: boolean,
  ): void {
    for (const standing of these) {
      if (notIn.some(({ suspicion }) => suspicion.cohort.key === standing.suspicion.cohort.key)) continue;
      const { kind, id, message } = suspectOf(standing);
      const news = isOver ? { message: `${kind} ${id} is no longer suspect`, ended: true } : { message };
      this.#ports.onNews(fleet, { ...news, suspect: { kind, id } });
    }
  }
}
