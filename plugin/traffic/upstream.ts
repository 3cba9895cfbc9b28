/** The traffic of one upstream: its figures, and its suspects. Time comes in as whole seconds of the steady clock. */
import { getOrInsert } from '../lib/collections.js';
import { BUCKETS_PER_DOUBLING, type Row, triesOf } from '../model/report.js';
import type { CohortStatus, TrafficFigures } from '../model/status.js';
import { NO_TRAFFIC, type TrafficEvidence } from '../model/traffic.js';
import { type Cohort, type Count, cohortsOf, type Fleet, type Member } from './fleet.js';
import { hasFaults, Judge } from './judge.js';
import type { Standing } from './outliers.js';
import { Window } from './window.js';
import { ZoneParts } from './zones.js';

/** What counts as slow is worked out this often, in seconds. */
const SLOW_EVERY = 5;
/** The usual response time is taken as 2 ms at least, since the way to another zone alone can take that long. */
const FASTEST_BUCKET = BUCKETS_PER_DOUBLING;

/** The nodes that share a source, a zone and a version. It outlasts them, so that their last minute still counts. */
interface Cell extends Pick<Member, 'source' | 'zone' | 'version'> {
  readonly window: Window;
}

/** What a node has had in one second. */
export interface NodeCount extends Count {
  readonly member: Member;
  /** The errors for which the node sent no response: failed connections and time-outs. */
  readonly unanswered: number;
  readonly totalMs: number;
}

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

interface Node extends Mutable<NodeCount> {
  readonly window: Window;
  readonly since: number;
  cell: Cell;
  slow: number;
}

interface Total extends Mutable<Count> {
  cohort: Cohort;
  readonly since: number;
}

/** The seconds that figures are of. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

export class UpstreamTraffic {
  readonly #since: number;
  readonly #zones = new ZoneParts();
  readonly #cells = new Map<string, Cell>();
  #fleet: Fleet;
  /** Tries without faults are no evidence, so an upstream has a judge only while there is something to judge. */
  #judge: Judge | undefined;
  /** The nodes that have had tries in the present second. */
  #busy: Node[] = [];
  #byAddress = new Map<string, Node>();
  #byId = new Map<string, Node>();
  #totals = new Map<string, Total>();
  /** A response in a later bucket than this is slow. */
  #slowAbove: number | undefined;

  constructor(fleet: Fleet, second: number) {
    this.#since = second;
    this.#fleet = fleet;
    this.#index(second);
  }

  get fleet(): Fleet {
    return this.#fleet;
  }

  /** This is true for at least a minute after any try has failed. */
  get isJudged(): boolean {
    return this.#judge !== undefined;
  }

  get suspects(): readonly Standing[] {
    return this.#judge?.standings ?? [];
  }

  get evidence(): TrafficEvidence {
    return this.#judge?.evidence ?? NO_TRAFFIC;
  }

  follow(fleet: Fleet, second: number): void {
    if (fleet === this.#fleet) return;
    this.#fleet = fleet;
    this.#index(second);
  }

  /** Rows about addresses that are no nodes of the upstream are ignored. `zone` is the gateway's. */
  take(rows: readonly Row[], second: number, zone: string | undefined): void {
    for (const row of rows) {
      const node = this.#byAddress.get(row[0]);
      if (node === undefined) continue;
      const tries = triesOf(row);
      if (node.tries === 0 && tries > 0) this.#busy.push(node);
      node.tries += tries;
      if (this.#slowAbove !== undefined) node.slow += triesOf(row, this.#slowAbove);
      if (zone !== undefined && this.#fleet.zoneAffinity) this.#zones.count(zone, tries);
      node.errors += row[1];
      node.unanswered += row[2];
      node.totalMs += row[3];
      node.window.add(row, second);
      node.cell.window.add(row, second);
    }
  }

  /** Ends a second. `tell` must not keep the counts, which are used again. */
  step(second: number, wall: number, tell: (counts: readonly NodeCount[]) => void): void {
    const busy = this.#busy.splice(0);
    if (this.#fleet.zoneAffinity) this.#zones.step(this.#fleet.members);
    if (busy.some(hasFaults) || this.#zones.parts) this.#appointJudge();
    this.#judge?.step(busy, second, wall, this.#zones.parts);
    if (this.#judge?.isIdle) this.#judge = undefined;
    if (this.#slowAbove === undefined || second % SLOW_EVERY === 0) this.#slowAbove = this.#slowAboveAt(second);
    for (const total of busy.length > 0 ? this.#totals.values() : []) {
      for (const id of total.cohort.nodes) {
        const node = this.#byId.get(id);
        total.tries += node?.tries ?? 0;
        total.errors += node?.errors ?? 0;
      }
    }
    tell(busy);
    for (const node of busy) node.tries = node.errors = node.unanswered = node.totalMs = node.slow = 0;
  }

  /** Gives the figures of the whole upstream, or of one source, zone or version. */
  figures({ from, to }: Span, only?: Pick<Cohort, 'kind' | 'id'>): TrafficFigures {
    return Window.figures(this.#windowsOf(only), Math.max(from, this.#since), to);
  }

  /** The rows of a `Sample`, for the slot that has `second`. An idle upstream has none. */
  sample(second: number): { key: string; row: readonly number[] }[] {
    const { name } = this.#fleet;
    const whole = Window.slot(this.#windowsOf(), second);
    if (whole[0] === 0) return [];
    const cohorts = [...this.#totals.values()].map(({ cohort }) => {
      const windows = this.#windowsOf(cohort);
      const row = windows.length === this.#cells.size ? whole : Window.slot(windows, second);
      return { key: `${name} ${cohort.key}`, row };
    });
    return [{ key: `${name} upstream ${name}`, row: whole }, ...cohorts];
  }

  nodeFigures({ from, to }: Span, id: string): TrafficFigures | undefined {
    const node = this.#byId.get(id);
    return node && Window.figures([node.window], Math.max(from, node.since), to);
  }

  /** `dateOf` turns a second into a timestamp. */
  cohorts(span: Span, dateOf: (second: number) => string): CohortStatus[] {
    return [...this.#totals.values()].map(({ cohort, tries, errors, since }) => ({
      kind: cohort.kind,
      id: cohort.id,
      nodes: cohort.nodes.length,
      active_nodes: cohort.nodes.filter((id) => !this.#byId.get(id)?.member.isFallback).length,
      traffic: this.figures(span, cohort),
      tries,
      errors,
      counted_since: dateOf(since),
    }));
  }

  #windowsOf(only?: Pick<Cohort, 'kind' | 'id'>): Window[] {
    const isIn = (cell: Cell): boolean => !only || (only.kind !== 'node' && cell[only.kind] === only.id);
    return [...this.#cells.values()].filter(isIn).map(({ window }) => window);
  }

  /** The peers' p90 is that of the median node, which the slow nodes themselves do not move. */
  #slowAboveAt(second: number): number | undefined {
    const factor = this.#fleet.outliers?.slow;
    if (factor === undefined) return undefined;
    const buckets = [...this.#byId.values()].flatMap(({ window }) => window.p90BucketAt(second) ?? []);
    const usual = buckets.sort((a, b) => a - b)[(buckets.length - 1) >> 1];
    return usual === undefined ? usual : Math.max(FASTEST_BUCKET, usual) + BUCKETS_PER_DOUBLING * Math.log2(factor);
  }

  #index(second: number): void {
    const { members } = this.#fleet;
    const nodes = members.map((member): Node => {
      const { source, zone, version } = member;
      const key = JSON.stringify([source, zone, version]);
      const cell = getOrInsert(this.#cells, key, () => ({ source, zone, version, window: new Window() }));
      const known = this.#byId.get(member.id);
      if (known) return Object.assign(known, { member, cell });
      return {
        member,
        cell,
        window: new Window(),
        since: second,
        tries: 0,
        errors: 0,
        unanswered: 0,
        totalMs: 0,
        slow: 0,
      };
    });
    this.#byId = new Map(nodes.map((node) => [node.member.id, node]));
    this.#byAddress = new Map(nodes.map((node) => [node.member.address, node]));
    this.#busy = nodes.filter(({ tries }) => tries > 0);
    const used = new Set(nodes.map(({ cell }) => cell));
    for (const [key, cell] of this.#cells)
      if (!used.has(cell) && cell.window.isEmptyAt(second)) this.#cells.delete(key);
    this.#totals = new Map(
      cohortsOf(members, ['source', 'zone', 'version']).map((cohort) => [
        cohort.key,
        { tries: 0, errors: 0, since: second, ...this.#totals.get(cohort.key), cohort },
      ]),
    );
    this.#judge?.follow(this.#fleet);
    // A judge must have seen a node demoted, to be stricter with it when it returns.
    if (members.some(({ demotion }) => demotion)) this.#appointJudge();
  }

  #appointJudge(): void {
    if (this.#judge) return;
    this.#judge = new Judge();
    this.#judge.follow(this.#fleet);
  }
}
