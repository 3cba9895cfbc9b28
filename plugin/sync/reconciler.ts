/**
 * Keeps the set of upstreams, and moves each toward its plan. Whatever happens only flags an upstream as dirty.
 * Planning follows in the next turn and needs no I/O, and only an upstream with something to read or write is queued.
 */
import { type Entry, isJsonObject } from '../../admin-client/wire.js';
import type { Scan } from '../declarations/catalog.js';
import type { Discovery } from '../discovery/discovery.js';
import { Alarm } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { WorkQueue } from '../lib/queue.js';
import { ownership, readRetirements } from '../planning/labels.js';
import type { Node } from '../planning/model.js';
import { deletionOf, holdMassDeletion } from './deletion.js';
import { type PassPorts, pass } from './pass.js';
import { Upstream } from './upstream.js';

/** Plans in one turn of the event loop. */
const SLICE = 8;
/** G2: each second, this many of the upstreams that await a late write are read. Audits cover any others. */
const RECHECK_MS = 1000;
const MAX_RECHECKS = 8;

interface Ports extends Pick<PassPorts, 'clock' | 'log' | 'observe' | 'gateway' | 'refreshIntervalMs'> {
  readonly owner: string;
  readonly discovery: Discovery;
  requestScan(at: number): void;
  onRecheckOverflow(): void;
  onRouted(nodes: readonly Node[]): void;
}

export class Reconciler {
  readonly upstreams = new Map<string, Upstream>();
  readonly #ports: Ports;
  readonly #queue: WorkQueue;
  readonly #dirty = new Set<Upstream>();
  readonly #planning: Alarm;
  readonly #rechecks: Alarm;
  readonly #wakes = new Map<Upstream, Alarm>();
  readonly #writes = new Set<Promise<unknown>>();
  #scan: Scan | undefined;
  /** Passes wait for the first audit, which reads all upstreams with one call. */
  #state: 'starting' | 'running' | 'stopped' = 'starting';

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#queue = new WorkQueue(ports.clock, (id) => this.#pass(id));
    this.#planning = new Alarm(ports.clock, () => this.#planSlice());
    this.#rechecks = new Alarm(ports.clock, () => this.#recheck());
  }

  get hasOrphans(): boolean {
    return [...this.upstreams.values()].some(({ orphan, isOurs }) => orphan && isOurs);
  }

  get hasRecheckOverflow(): boolean {
    return this.#inRecheck().length > MAX_RECHECKS;
  }

  onScan(scan: Scan): void {
    if (this.#state === 'stopped') return;
    this.#scan = scan;
    for (const id of scan.claims.keys()) this.#upstream(id);
    for (const upstream of this.upstreams.values()) {
      const claims = scan.claims.get(upstream.id) ?? [];
      if (claims.length === upstream.claims.length && claims.every((c, index) => c === upstream.claims[index]))
        continue;
      const before = upstream.choice.objections;
      upstream.declare(claims);
      this.#subscribe(upstream);
      for (const problem of upstream.choice.objections.filter((objection) => !before.includes(objection))) {
        this.#ports.log.warn({ upstream: upstream.id, problem }, 'declaration set aside');
      }
    }
    this.#reviewOrphans();
  }

  onAudit(entries: readonly Entry[], startedAt: number): void {
    for (const { id, value } of entries) {
      if (isJsonObject(value.labels) && ownership(value.labels, this.#ports.owner) === 'ours') this.#upstream(id);
    }
    const byId = new Map(entries.map((entry) => [entry.id, entry]));
    for (const upstream of this.upstreams.values()) {
      const { id, mirror } = upstream;
      // No pass has run yet, so nothing that we know is newer. A hint may be, so its doubt stays.
      if (this.#state === 'starting') upstream.observe(byId.get(id), 1);
      else mirror.compare(byId.get(id), startedAt);
      if (this.#state === 'starting' || mirror.isStale) this.touch(id);
    }
    this.#state = 'running';
    this.#reviewOrphans();
  }

  onAuditFailure(error: string): void {
    for (const { id, mirror } of this.upstreams.values()) {
      mirror.readError = error;
      if (this.#state === 'starting') this.touch(id);
    }
    this.#state = 'running';
  }

  onHint(id: string, revision: number): void {
    const mirror = this.upstreams.get(id)?.mirror;
    mirror?.hint(revision);
    if (mirror?.isStale) this.touch(id);
  }

  /** Something about this upstream has changed. */
  touch(id: string): void {
    const upstream = this.upstreams.get(id);
    if (upstream === undefined || this.#state === 'stopped') return;
    this.#dirty.add(upstream);
    this.#planning.advance(this.#ports.clock.now());
  }

  /** The same upstream, with a plan that takes in all that has happened. */
  current(upstream: Upstream): Upstream {
    if (this.#dirty.has(upstream)) this.#advance(upstream);
    return upstream;
  }

  /** Resolves when the writes in flight have been answered. */
  async stop(): Promise<void> {
    this.#state = 'stopped';
    this.#queue.clear();
    this.#dirty.clear();
    for (const alarm of [this.#planning, this.#rechecks, ...this.#wakes.values()]) alarm.set(Infinity);
    await Promise.allSettled(this.#writes);
  }

  #upstream(id: string): Upstream {
    return getOrInsert(this.upstreams, id, () => new Upstream(id, this.#ports.owner, this.#ports.clock));
  }

  #subscribe({ id, choice }: Upstream): void {
    this.#ports.discovery.subscribe(id, choice.declaration?.sources ?? []);
    this.touch(id);
  }

  #reviewOrphans(): void {
    const { clock, log } = this.#ports;
    const scan = this.#scan;
    if (scan === undefined) return;
    const orphaned = [...this.upstreams.values()].filter((each) => each.orphan && (each.isOurs || !each.plan));
    const orphans = orphaned.flatMap(({ orphan }) => orphan ?? []);
    const held = holdMassDeletion(orphans, scan.claims.size, clock.now());
    if (held > 0) log.warn({ upstreams: held }, 'many declarations vanished at once; deletions wait for approval');
    for (const { id } of orphaned) this.touch(id);
  }

  #planSlice(): void {
    let room = SLICE;
    for (const upstream of this.#dirty) {
      if (room-- === 0) break;
      this.#advance(upstream);
    }
    if (this.#dirty.size > 0) this.#planning.advance(this.#ports.clock.now());
  }

  #advance(upstream: Upstream): void {
    this.#replan(upstream);
    this.#schedule(upstream);
  }

  #replan(upstream: Upstream): void {
    const { discovery } = this.#ports;
    const { id, orphan, mirror } = upstream;
    this.#dirty.delete(upstream);
    if (mirror.readAt === undefined || this.#state === 'stopped') return;
    if (upstream.isOurs) this.#ports.onRouted(mirror.stored?.nodes ?? []);
    if (upstream.plan === undefined) {
      // The first read may have settled a conflict another way, and it tells what the last process had heard.
      discovery.subscribe(id, upstream.choice.declaration?.sources ?? []);
      discovery.retirements.recall(readRetirements((upstream.isOurs && mirror.stored?.labels) || {}));
    }
    upstream.deletion = orphan && this.#scan && upstream.isOurs ? deletionOf(id, orphan, this.#scan) : undefined;
    if (upstream.deletion?.kind === 'waiting') this.#ports.requestScan(upstream.deletion.scanAt);
    discovery.fulfil(id, upstream.replan(discovery.evidence(id)).needs);
  }

  #schedule(upstream: Upstream): void {
    if (this.#state !== 'running') return;
    const { clock } = this.#ports;
    const { id, plan, mirror } = upstream;
    const inRecheck = mirror.lateWrites.inRecheck(clock.now());
    const wake = getOrInsert(this.#wakes, upstream, () => new Alarm(clock, () => this.touch(id)));
    if (upstream.orphan && !upstream.isOurs && upstream.isSettled && !inRecheck) {
      wake.set(Infinity);
      this.#wakes.delete(upstream);
      this.upstreams.delete(id);
      return;
    }
    const times = plan?.needs.flatMap((need) => (need.kind === 'wake' ? need.at : [])) ?? [];
    wake.set(times.reduce((earliest, at) => Math.min(earliest, at), upstream.pacing.wakeAt));
    if (inRecheck) this.#rechecks.advance(clock.now() + RECHECK_MS);
    if (upstream.needsPass) this.#queue.add(id);
  }

  async #pass(id: string): Promise<void> {
    const upstream = this.upstreams.get(id);
    if (!upstream?.needsPass) return;
    const isCurrent = (): boolean => this.#state === 'running' && this.upstreams.get(id) === upstream;
    await pass(upstream, {
      ...this.#ports,
      replan: () => isCurrent() && this.#replan(upstream),
      isStopping: () => !isCurrent(),
      awaited: (write) => {
        this.#writes.add(write);
        return write.finally(() => this.#writes.delete(write));
      },
    });
    if (isCurrent()) this.#schedule(upstream);
  }

  #inRecheck(): Upstream[] {
    const now = this.#ports.clock.now();
    return [...this.upstreams.values()].filter(({ mirror }) => mirror.lateWrites.inRecheck(now));
  }

  #recheck(): void {
    const inRecheck = this.#inRecheck().sort((a, b) => (a.mirror.readAt ?? 0) - (b.mirror.readAt ?? 0));
    for (const upstream of inRecheck.slice(0, MAX_RECHECKS)) {
      upstream.recheck = true;
      this.#schedule(upstream);
    }
    if (inRecheck.length > MAX_RECHECKS) this.#ports.onRecheckOverflow();
    // Those that are neither declared nor stored were kept only for this.
    for (const each of this.upstreams.values()) if (each.orphan && !each.isOurs) this.#schedule(each);
  }
}
