/**
 * Keeps the set of upstreams, and moves each toward its plan. Whatever happens only marks an upstream as dirty.
 * Planning follows in a later turn and needs no I/O, and only an upstream with something to read or write is queued.
 */

import type { Scan } from '../declarations/catalog.js';
import type { Discovery } from '../discovery/discovery.js';
import { Alarm, sleep } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import { FairQueue } from '../lib/fair.js';
import type { OnBug } from '../lib/guard.js';
import { WorkQueue } from '../lib/queue.js';
import { RECHECK_MS } from '../model/delays.js';
import type { SourceEvidence } from '../model/evidence.js';
import type { StoredUpstream } from '../model/ports.js';
import { timestampOf } from '../model/status.js';
import type { Document } from '../planning/document.js';
import { labelsOf, originalOf, ownership } from '../planning/labels.js';
import type { Orders } from '../planning/model.js';
import { massDeletion } from './deletion.js';
import { type PassPorts, pass } from './pass.js';
import { Upstream } from './upstream.js';
import type { View } from './view.js';

/**
 * One turn of the event loop plans for about this many instances. Each plan counts as `PLAN_COST` further instances.
 */
const SLICE = 600;
const PLAN_COST = 20;
/** One turn of the event loop compares this many upstreams with an audit's list. */
const AUDIT_SLICE = 100;
/** After a plan, a large upstream waits this long per instance before a routine plan, so that changes are batched. */
const REST_MS = 0.025;
/** New upstreams share their calls to AWS. So for each of them, all wait this much longer for their first answers. */
const ANSWERS_MS = 20;
/** Each second, this many of the upstreams that await a late write are read (G2). Audits cover any others. */
const MAX_RECHECKS = 8;

interface Ports extends Pick<PassPorts, 'clock' | 'log' | 'observe' | 'store' | 'refreshIntervalMs'> {
  readonly owner: string;
  /**
   * In discovery mode each write carries its time, so that a gateway's copy can be compared with the stored document.
   */
  readonly isStamped: boolean;
  readonly discovery: Discovery;
  readonly onBug: OnBug;
  /** This is set for a preview, which plans only these upstreams, and never reads one again or writes one. */
  readonly only?: (view: View) => boolean;
  orders(upstreamId: string): Orders;
  requestScan(at: number): void;
  onRecheckOverflow(): void;
  onView(before: View, view: View): void;
}

interface Entry {
  readonly upstream: Upstream;
  readonly wake: Alarm;
  view: View;
  plannedAt: number;
}

export class Reconciler {
  readonly #ports: Ports;
  readonly #entries = new Map<string, Entry>();
  readonly #queue: WorkQueue;
  readonly #dirty = new FairQueue<Entry>();
  readonly #planning: Alarm;
  readonly #rechecks: Alarm;
  readonly #writes = new Set<Promise<unknown>>();
  #scan: Scan | undefined;
  #copies: readonly string[] = [];
  #revision = 0;
  /** From this time on, new upstreams are planned even if AWS has not answered. */
  #answersDueAt = -Infinity;
  /** Passes wait for the first audit, which reads all upstreams with one call. */
  #state: 'starting' | 'running' | 'stopped' = 'starting';

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#queue = new WorkQueue(ports.clock, (id) => this.#pass(id));
    this.#planning = new Alarm(ports.clock, () => this.#planSlice());
    this.#rechecks = new Alarm(ports.clock, () => this.#recheck());
  }

  get views(): View[] {
    return Array.from(this.#entries.values(), ({ view }) => view);
  }

  /** This grows whenever a view is published. */
  get revision(): number {
    return this.#revision;
  }

  /** Gives a sentence for each upstream that only has our labels because someone copied it. */
  get copies(): readonly string[] {
    return this.#copies;
  }

  get hasRecheckOverflow(): boolean {
    return this.#inRecheck().length > MAX_RECHECKS;
  }

  view(id: string): View | undefined {
    return this.#entries.get(id)?.view;
  }

  onScan(scan: Scan): void {
    if (this.#state === 'stopped') return;
    const isSame = scan.claims === this.#scan?.claims;
    this.#scan = scan;
    if (!isSame) this.#declare(scan);
    this.#reviewOrphans();
  }

  #declare(scan: Scan): void {
    for (const id of scan.claims.keys()) this.#entry(id);
    for (const [id, { view }] of this.#entries) {
      const claims = scan.claims.get(id) ?? [];
      if (claims.length === view.claims.length && claims.every((claim, index) => claim === view.claims[index]))
        continue;
      this.apply(id, (upstream) => upstream.declare(claims));
      const known = new Set(view.choice.objections);
      const news = this.view(id)?.choice.objections.filter((objection) => !known.has(objection)) ?? [];
      for (const problem of news.slice(0, 5)) this.#ports.log.warn({ upstream: id, problem }, 'declaration set aside');
    }
  }

  /** If some keys could not be read (`hasGaps`), an upstream that the list lacks may still exist. */
  async onAudit(items: readonly StoredUpstream[], hasGaps: boolean, startedAt: number): Promise<void> {
    const ours = items.filter(({ value }) => ownership(labelsOf(value), this.#ports.owner) === 'ours');
    this.#copies = ours.flatMap(({ id, value }) => {
      const original = this.#scan?.claims.has(id) ? undefined : originalOf(labelsOf(value), id);
      if (original === undefined) this.#entry(id);
      return original
        ? `upstreams/${id} is a copy of ${original}, and its nodes are never updated; use the original`
        : [];
    });
    const byId = new Map(items.map((item) => [item.id, item]));
    const isFirst = this.#state === 'starting';
    await this.#inSlices((entry) => {
      const { upstream } = entry;
      // Before the first pass, the audit is our newest read. If a watch event came meanwhile, the upstream is read
      // again.
      if (isFirst && (byId.has(upstream.id) || !hasGaps)) upstream.observe(byId.get(upstream.id), 1);
      else upstream.audited(byId.get(upstream.id), startedAt);
      // No pass starts before every view is published, since one upstream's labels can keep a node out of another.
      if (isFirst) this.#publish(entry);
      else this.#schedule(entry);
    });
    if (this.#state === 'starting') {
      this.#state = 'running';
      await this.#inSlices((entry) => this.#schedule(entry));
    }
    this.#reviewOrphans();
  }

  onAuditFailure(error: string): void {
    this.#state = 'running';
    for (const entry of this.#entries.values()) {
      entry.upstream.unreadable(error);
      this.#schedule(entry);
    }
  }

  onCopy(id: string, copy: Document, haveGatewaysReturned: boolean): void {
    if (this.#state !== 'running') return;
    const entry = this.#entry(id);
    if (entry.upstream.recover(copy, haveGatewaysReturned)) {
      const fields = { upstream: id, nodes: copy.nodes.length, written_at: timestampOf(copy.writtenAt) };
      this.#ports.log.warn(fields, "a gateway holds a newer document than the store did; going on from the gateway's");
    }
    this.touch(id, true);
  }

  onHint(id: string, revision: number): void {
    const entry = this.#entries.get(id);
    entry?.upstream.hint(revision);
    if (entry) this.#schedule(entry);
  }

  /** Changes an upstream's state, and has it planned again at once. */
  apply(id: string, transition: (upstream: Upstream) => void): void {
    const entry = this.#entries.get(id);
    if (entry) transition(entry.upstream);
    this.touch(id, true);
  }

  /**
   * Call this when an input of an upstream's plan has changed. Pass `urgent` if requests are affected until it is
   * planned.
   */
  touch(id: string, urgent = false): void {
    const entry = this.#entries.get(id);
    if (entry === undefined || this.#state === 'stopped') return;
    entry.upstream.invalidate();
    if (urgent || !entry.view.isDirty) this.#publish(entry);
    const { clock } = this.#ports;
    const { view, plannedAt } = entry;
    const restMs = Math.floor((view.plan?.targets.length ?? 0) / 200) * 200 * REST_MS;
    const restsUntil = this.#awaitsAnswers(view) ? this.#answersDueAt : plannedAt + restMs;
    if (urgent || restsUntil <= clock.now()) {
      // New upstreams share one turn, so thousands of them delay another upstream's plan only as much as one does.
      this.#dirty.add(entry, { owner: isNew(view) ? '' : id, urgent: urgent || !view.plan?.built });
      this.#planning.advance(clock.now());
    } else {
      entry.wake.advance(restsUntil);
    }
  }

  /** Resolves when the writes in flight have been answered. */
  async stop(): Promise<void> {
    this.#state = 'stopped';
    this.#queue.clear();
    this.#dirty.clear();
    for (const alarm of [this.#planning, this.#rechecks]) alarm.set(Infinity);
    for (const { wake } of this.#entries.values()) wake.set(Infinity);
    await Promise.allSettled(this.#writes);
  }

  #entry(id: string): Entry {
    return getOrInsert(this.#entries, id, () => {
      const { clock, owner, isStamped } = this.#ports;
      const upstream = new Upstream(id, owner, clock, isStamped);
      return { upstream, view: upstream.view(), wake: new Alarm(clock, () => this.touch(id)), plannedAt: -Infinity };
    });
  }

  /** Until AWS answers, a new upstream has no node to add or to remove, and a plan could only create it empty. */
  #awaitsAnswers(view: View): boolean {
    const { clock, discovery, only } = this.#ports;
    // A preview writes nothing, and does its own waiting.
    if (only || !isNew(view) || clock.now() >= this.#answersDueAt) return false;
    return discovery.evidence(view.id).sources.every(isUnanswered);
  }

  /** Visits every upstream, and lets other work run in between. */
  async #inSlices(visit: (entry: Entry) => void): Promise<void> {
    let visited = 0;
    for (const entry of this.#entries.values()) {
      visit(entry);
      if (++visited % AUDIT_SLICE === 0) await sleep(this.#ports.clock, 0);
    }
  }

  #publish(entry: Entry): void {
    const { clock, discovery, only, onView } = this.#ports;
    const [before, view] = [entry.view, entry.upstream.view()];
    entry.view = view;
    this.#revision += 1;
    if (isNew(view) && !isNew(before)) this.#answersDueAt = Math.max(this.#answersDueAt, clock.now()) + ANSWERS_MS;
    if (view.choice !== before.choice && this.#state !== 'stopped' && (only?.(view) ?? true)) {
      discovery.subscribe(view.id, view.choice.declaration?.sources ?? []);
    }
    onView(before, view);
  }

  #reviewOrphans(): void {
    const { clock, log } = this.#ports;
    if (this.#scan === undefined) return;
    const orphaned = [...this.#entries.values()].filter(
      ({ upstream, view }) => upstream.orphan && (view.isOurs || !view.plan),
    );
    const held = massDeletion(
      orphaned.map(({ upstream }) => upstream),
      this.#scan.claims.size,
      clock.now(),
    );
    for (const upstream of held) upstream.awaitApproval();
    if (held.length > 0)
      log.warn({ upstreams: held.length }, 'many declarations vanished at once; deletions wait for approval');
    for (const { upstream } of orphaned) this.touch(upstream.id);
  }

  #planSlice(): void {
    try {
      for (let room = SLICE; room > 0; ) {
        const entry = this.#dirty.take();
        if (entry === undefined) return;
        this.#replan(entry);
        this.#schedule(entry);
        room -= PLAN_COST + (entry.view.plan?.targets.length ?? 0);
      }
    } finally {
      if (this.#dirty.size > 0) this.#planning.advance(this.#ports.clock.now());
    }
  }

  #replan(entry: Entry): void {
    const { clock, log, discovery, only, orders, onBug } = this.#ports;
    const { upstream } = entry;
    const { id } = upstream;
    this.#dirty.delete(entry);
    try {
      // The first read can bring an operator's orders from the labels, or change which declaration is in effect.
      this.#publish(entry);
      if (!entry.view.isDirty || only?.(entry.view) === false || this.#awaitsAnswers(entry.view)) return;
      const plan = upstream.replan(discovery.evidence(id), orders(id), this.#scan);
      if (plan === undefined) return;
      entry.plannedAt = clock.now();
      this.#dirty.delete(entry);
      this.#publish(entry);
      const { deletion, isSettled } = entry.view;
      if (deletion?.kind === 'waiting') this.#ports.requestScan(deletion.scanAt);
      discovery.fulfil(id, plan.needs);
      const { reason, waiting, floor } = plan;
      log.debug({ upstream: id, reason, nodes: plan.desired?.nodes.length, waiting, floor, isSettled }, 'planned');
    } catch (error) {
      upstream.crashed(error);
      onBug(error);
    }
  }

  /** Publishes the upstream's new view, and schedules the plan, read or write that is now due. */
  #schedule(entry: Entry): void {
    const { upstream, wake } = entry;
    if (this.#state !== 'running' || this.#entries.get(upstream.id) !== entry) return;
    this.#publish(entry);
    const { id, isOurs, isSettled, isDirty, readAt, trouble } = entry.view;
    const inRecheck = upstream.inRecheck();
    if (upstream.orphan && !isOurs && isSettled && !inRecheck) {
      wake.set(Infinity);
      this.#dirty.delete(entry);
      this.#entries.delete(id);
      return;
    }
    wake.set(upstream.wakeAt);
    if (
      isDirty &&
      readAt !== undefined &&
      trouble?.reason !== 'InternalError' &&
      this.#ports.only?.(entry.view) !== false
    ) {
      this.touch(id);
    }
    if (inRecheck) this.#rechecks.advance(this.#ports.clock.now() + RECHECK_MS);
    if (!this.#ports.only && upstream.needsPass()) this.#queue.add(id, upstream.priority());
  }

  async #pass(id: string): Promise<void> {
    const entry = this.#entries.get(id);
    if (!entry?.upstream.needsPass()) return;
    const isCurrent = (): boolean => this.#state === 'running' && this.#entries.get(id) === entry;
    await pass(entry.upstream, {
      replan: () => {
        entry.upstream.prepareWrite(this.#ports.discovery.evidence(id));
        this.#replan(entry);
      },
      ...this.#ports,
      publish: () => this.#publish(entry),
      isStopping: () => !isCurrent(),
      hasBacklog: () => this.#dirty.size > 0 || this.#queue.hasBacklog,
      awaited: (write) => {
        this.#writes.add(write);
        return write.finally(() => this.#writes.delete(write));
      },
    }).catch((error: unknown) => {
      entry.upstream.crashed(error);
      this.#ports.onBug(error);
    });
    if (isCurrent()) this.#replan(entry);
    this.#schedule(entry);
  }

  #inRecheck(): Entry[] {
    return [...this.#entries.values()].filter(({ upstream }) => upstream.inRecheck());
  }

  #recheck(): void {
    const inRecheck = this.#inRecheck().sort((a, b) => (a.view.readAt ?? 0) - (b.view.readAt ?? 0));
    for (const entry of inRecheck.slice(0, MAX_RECHECKS)) {
      entry.upstream.requestRead();
      this.#schedule(entry);
    }
    if (inRecheck.length > MAX_RECHECKS) this.#ports.onRecheckOverflow();
    // An upstream that is neither declared nor stored is remembered only while a write to it may still land.
    for (const entry of this.#entries.values()) if (entry.upstream.orphan && !entry.view.isOurs) this.#schedule(entry);
  }
}

/** An upstream is new while it is declared, is not in the store, and has had no document planned. */
function isNew({ claims, readAt, stored, routed, plan }: View): boolean {
  return claims.length > 0 && readAt !== undefined && !stored && routed.length === 0 && !plan?.desired;
}

/** The source lacks its first listing, or the first read of its Auto Scaling groups. A failure counts as an answer. */
function isUnanswered({ listing, failure, members }: SourceEvidence): boolean {
  return !failure && (!listing || (members?.complete === false && !members.failure));
}
