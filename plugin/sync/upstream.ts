/**
 * All that the controller remembers of one upstream, and what should next be written to it. It does no I/O. Its state
 * changes only through the methods below, and others read its `view`.
 */
import type { JsonObject } from '../../admin-client/wire.js';
import type { Claim, Scan } from '../declarations/catalog.js';
import { type Choice, choose, type Incumbent, incumbentOf } from '../declarations/choice.js';
import { sameDeclaration } from '../declarations/declaration.js';
import type { Clock } from '../lib/clock.js';
import type { Priority } from '../lib/queue.js';
import type { Evidence } from '../model/evidence.js';
import type { StoredUpstream, WriteRefused } from '../model/ports.js';
import { type Change, timestampOf } from '../model/status.js';
import { differenceOf } from '../planning/difference.js';
import { type Document, groupsOf } from '../planning/document.js';
import { ownership, readFlags, readHeading, withStamp } from '../planning/labels.js';
import { approved } from '../planning/losses.js';
import { addressOf, type Flags, type Group, identityOf, type Orders } from '../planning/model.js';
import { type Plan, planUpstream } from '../planning/plan.js';
import { fallbacksOf, natureOf, remainsOf } from '../planning/stored.js';
import { type Deletion, deletionOf, type Orphan } from './deletion.js';
import { FlagMemory } from './flags.js';
import { EMPTY_JOURNAL, explained, planned, settled, written } from './journal.js';
import { fingerprintOrAbsent, Mirror, type Write } from './mirror.js';
import { Pacing } from './pacing.js';
import { Stamps } from './stamps.js';
import { summaryOf, type View } from './view.js';

export class Upstream {
  readonly id: string;
  readonly #clock: Clock;
  readonly #owner: string;
  readonly #mirror: Mirror;
  /** This is set only in discovery mode, where gateways hold copies. */
  readonly #stamps: Stamps | undefined;
  readonly #pacing: Pacing;
  readonly #flags = new FlagMemory();
  /** The document that an earlier process left. It comes from the first read, or from a gateway's newer copy. */
  #inherited: Document | undefined;
  #hasOrders = false;
  #claims: readonly Claim[] = [];
  #choice: Choice = choose([]);
  #declaredAt: number;
  /** This is set while no declaration names this upstream. */
  #orphan: Orphan | undefined;
  #deletion: Deletion | undefined;
  #plan: Plan | undefined;
  #plannedChoice: Choice | undefined;
  #plannedVersion = 0;
  #isDirty = false;
  #groups: readonly Group[] | undefined;
  #fallbacks: () => readonly Document[] = () => [];
  /** A late write may have landed, so the upstream is read again (G2). */
  #recheck = false;
  /** The last write, until a read confirms it. */
  #change: Change | undefined;
  #journal = EMPTY_JOURNAL;

  constructor(id: string, owner: string, clock: Clock, isStamped: boolean) {
    this.id = id;
    this.#mirror = new Mirror((document) => this.#owns(document), isStamped);
    this.#stamps = isStamped ? new Stamps() : undefined;
    this.#clock = clock;
    this.#owner = owner;
    this.#pacing = new Pacing(clock);
    this.#declaredAt = clock.now();
    this.#orphan = { since: clock.now(), approval: 'needless' };
  }

  view(): View {
    const { stored, trusted, sending, unread, listed, readAt, readError } = this.#mirror.known;
    const [plan, deletion, flags] = [this.#plan, this.#deletion, this.#flags.current];
    const unreadable = readError === undefined ? undefined : ({ reason: 'GatewayError', message: readError } as const);
    const trouble = this.#pacing.trouble ?? unreadable;
    const isSure = !this.#mirror.isStale && sending === undefined;
    const name = this.#choice.declaration?.name ?? this.#claims[0]?.name;
    return {
      id: this.id,
      name: name ?? readHeading(trusted?.labels ?? {}).name ?? this.id,
      claims: this.#claims,
      choice: this.#choice,
      plan,
      isDirty: this.#isDirty,
      flags,
      deletion,
      stored,
      newest: this.#owns(trusted) ? trusted : undefined,
      inherited: this.#inherited,
      routed: [stored, trusted, sending?.document, unread, listed, plan?.desired].filter((each) => this.#owns(each)),
      isOurs: this.#owns(stored),
      isSure,
      isSettled:
        isSure &&
        plan !== undefined &&
        this.#plannedChoice === this.#choice &&
        readError === undefined &&
        this.#isAsDesired(),
      isBusy: sending !== undefined || this.needsPass() || (this.#pacing.isDeferring && !this.#isAsDesired()),
      summary: summaryOf({ plan, trouble, deletion, flags, readAt }, this.#pacing.hasRival),
      trouble,
      readAt,
      since: this.#journal.since,
      why: this.#journal.why,
      changes: this.#journal.changes,
      writtenAt: this.#journal.writtenAt,
    };
  }

  get orphan(): Orphan | undefined {
    return this.#orphan;
  }

  /** When a read, a write or a plan becomes due by time alone. */
  get wakeAt(): number {
    const needs = this.#plan?.needs ?? [];
    const now = this.#clock.now();
    const earliest = (at: number, next: number): number =>
      this.#pacing.mayPlan() || next > now ? Math.min(at, next) : at;
    const pacedAt = this.#pacing.wakeAt(!this.#mirror.isStale && !this.#isAsDesired());
    return needs.reduce((at, need) => (need.kind === 'wake' ? earliest(at, need.at) : at), pacedAt);
  }

  inRecheck(): boolean {
    return this.#mirror.inRecheck(this.#clock.now());
  }

  needsPass(): boolean {
    return this.#pacing.mayPass() && (this.#mirror.isStale || this.#recheck || this.nextWrite() !== undefined);
  }

  /** A pass that takes traffic from a node goes first. A read-back, or the creation of an empty upstream, goes last. */
  priority(): Priority {
    const { stored, sending, unread } = this.#mirror.known;
    const desired = this.#plan?.desired;
    if (desired === undefined) return 'routine';
    if ([stored, sending?.document, unread].some((held) => held && takesTraffic(held, desired))) return 'urgent';
    const isWritten = unread?.fingerprint === desired.fingerprint && !this.inRecheck();
    const staysEmpty = stored === undefined && desired.nodes.length === 0;
    return isWritten || staysEmpty ? 'background' : 'routine';
  }

  nextWrite(): Write | undefined {
    if (this.#plan === undefined || this.#isAsDesired() || this.#pacing.hasCrashed) return undefined;
    const { stored, drift } = this.#mirror.known;
    for (const document of [this.#target(), ...(this.#pacing.isRefused ? this.#fallbacks() : [])]) {
      if (this.#isStored(document)) return undefined;
      if (!drift && !this.#mirror.isBehind && stored && document && this.#pacing.defers(natureOf(stored, document)))
        return undefined;
      if (this.#pacing.maySend(fingerprintOrAbsent(document))) return { document };
    }
    return undefined;
  }

  // What is declared, and what an operator orders.

  declare(claims: readonly Claim[], incumbent = incumbentOf(this.#choice) ?? this.#storedIncumbent()): void {
    const before = this.#choice.declaration;
    this.#claims = claims;
    this.#choice = choose(claims, incumbent);
    const after = this.#choice.declaration;
    if (after && !(before && sameDeclaration(before, after))) this.#declaredAt = this.#clock.now();
    if (claims.length === 0) {
      this.#orphan ??= { since: this.#clock.now(), approval: 'needless' };
      if (!this.#owns(this.#mirror.known.trusted)) this.#flags.forget();
      return;
    }
    if (this.#orphan) this.#flags.redeclared();
    this.#orphan = this.#deletion = undefined;
  }

  awaitApproval(): void {
    this.#orphan &&= { ...this.#orphan, approval: 'awaited' };
  }

  approve(): void {
    this.#orphan &&= { ...this.#orphan, approval: 'given' };
    const held = this.#groups?.flatMap(({ missing, handover, nodes }) =>
      handover ? nodes.map(identityOf) : [...missing.keys()],
    );
    this.#journal = explained(this.#journal, held ?? [], 'removal approved');
    this.#groups &&= approved(this.#groups);
  }

  order(change: Partial<Pick<Flags, 'frozen' | 'ejected' | 'drained'>>): void {
    this.#hasOrders = true;
    this.#flags.set(change);
  }

  resetBackoff(): void {
    this.#pacing.resetBackoff();
  }

  // Planning.

  invalidate(): void {
    this.#isDirty = true;
  }

  /** Before a write we plan again if discovery has news that it has not announced yet, or if a ramp must start now. */
  prepareWrite({ version }: Evidence): void {
    const isCurrent = version === this.#plannedVersion && this.#groups && !this.#choice.declaration?.slowStartMs;
    if (!isCurrent && !this.#isAsDesired()) this.invalidate();
  }

  /** Gives `undefined` before the first read, and during the pause after a bug. */
  replan(evidence: Evidence, orders: Orders, scan: Scan | undefined): Plan | undefined {
    const { stored, trusted, readAt, sending, unread } = this.#mirror.known;
    if (readAt === undefined || !this.#pacing.mayPlan()) return undefined;
    this.#deletion =
      this.#orphan && scan && this.#owns(stored)
        ? deletionOf(this.id, readHeading(stored.labels).name, this.#orphan, scan)
        : undefined;
    const input = {
      now: this.#clock.now(),
      wall: this.#clock.wall(),
      owner: this.#owner,
      choice: this.#choice,
      declaredAt: this.#declaredAt,
      stored: trusted,
      unconfirmed: sending?.document ?? unread,
      groups: this.#groups,
      lastDesired: this.#plan?.desired,
      relapses: this.#plan?.relapses,
      flags: this.#flags.current,
      evidence,
      ...orders,
    };
    const plan = planUpstream(input);
    [this.#plan, this.#plannedChoice, this.#plannedVersion] = [plan, this.#choice, evidence.version];
    this.#isDirty = false;
    this.#pacing.planned();
    // We start from the stored nodes only after a read that shows our last write.
    if (this.#groups || !(sending || unread)) this.#groups = plan.groups;
    if (plan.flags !== input.flags && plan.built) this.#flags.set(plan.flags);
    let fallbacks: readonly Document[] | undefined;
    this.#fallbacks = () => (fallbacks ??= fallbacksOf(trusted, plan, input));
    this.#journal = planned(this.#journal, plan, stored, input.wall);
    if (this.#isAsDesired()) this.#settle();
    return plan;
  }

  crashed(error: unknown): void {
    this.#pacing.crashed(error);
    this.invalidate();
  }

  // Reading.

  hint(revision: number): void {
    this.#mirror.hint(revision);
  }

  audited(entry: StoredUpstream | undefined, startedAt: number): void {
    this.#mirror.compare(entry, startedAt);
  }

  unreadable(error: string): void {
    this.#mirror.unreadable(error);
  }

  requestRead(): void {
    this.#recheck = true;
  }

  /** Gives a number to pass to `observe` together with the answer. */
  beginRead(): number {
    this.#recheck = false;
    return this.#mirror.generation;
  }

  /** Tells whether the read before this one had succeeded. */
  readFailed(error: string): boolean {
    const isFirst = this.#mirror.known.readError === undefined;
    this.#mirror.unreadable(error);
    this.#pacing.failed(error);
    this.#recheck = true;
    return isFirst;
  }

  /** Takes in a read, and gives the write that it confirms. */
  observe(entry: StoredUpstream | undefined, generation: number): Change | undefined {
    const before = this.#mirror.known;
    const confirms = this.#mirror.observe(entry, generation, this.#clock.now());
    const { stored, trusted } = this.#mirror.known;
    this.#takeFlags();
    if (this.#orphan && !this.#owns(trusted)) this.#flags.forget();
    if (before.readAt === undefined && trusted === stored) this.#inherit();
    // Most reads find nothing new, or the document that we planned. That needs a new plan only if it removed nodes.
    const isAsPlanned = confirms && this.#groups && this.#change?.removed.length === 0 && this.#isAsDesired();
    if (isAsPlanned && !this.#isDirty) this.#settle();
    else if (stored !== before.stored || trusted !== before.trusted || !this.#plan) this.invalidate();
    if (!confirms || this.#change === undefined) return undefined;
    this.#journal = written(this.#journal, this.#change, this.#clock.now());
    return this.#change;
  }

  /**
   * Plans from a gateway's copy from now on, if it is newer than what this process began with. Once the gateways have
   * had time to poll and every source has been listed, it must be newer than this process's writes too.
   */
  recover(copy: Document, haveGatewaysReturned: boolean): boolean {
    const isInformed =
      haveGatewaysReturned && this.#plan?.built && this.#plan.resolutions.every(({ state }) => state.listing);
    const rival = isInformed ? this.#mirror.known.trusted : this.#inherited;
    if (!this.#owns(copy) || !this.#stamps?.prefers(copy, rival)) return false;
    this.#mirror.recover({ ...copy, writtenAt: this.#stamps.above(copy, this.#mirror.known.trusted) });
    this.#plan = this.#groups = undefined;
    this.#inherit(copy);
    return true;
  }

  passed(): void {
    this.#pacing.passed();
  }

  // Writing.

  /** Gives the body of the PUT for a document. */
  bodyOf({ body, labels }: Document): JsonObject {
    const stamp = this.#stamps?.next(this.#mirror.known.trusted, this.#clock.wall());
    return stamp === undefined || ownership(labels, this.#owner) !== 'ours'
      ? body
      : { ...body, labels: withStamp(labels, stamp) };
  }

  beginWrite(write: Write): Change {
    const { stored, drift } = this.#mirror.known;
    const cause = drift ? 'repair' : stored ? 'update' : 'create';
    const change = {
      at: timestampOf(this.#clock.wall()),
      cause,
      ...differenceOf(stored, write.document, this.#journal.why),
    } as const;
    this.#mirror.sending(write);
    return change;
  }

  writeAccepted(change: Change, durationMs: number, refreshIntervalMs: number): void {
    const { stored, drift, sending } = this.#mirror.known;
    this.#mirror.sent('accepted', durationMs);
    this.#change = change;
    const document = sending?.document;
    this.#pacing.wrote(document?.nodes.length ?? 0, !!stored && !!document && natureOf(stored, document).isReshuffle);
    if (drift !== 'rival') return;
    this.#pacing.repaired(fingerprintOrAbsent(sending?.document), fingerprintOrAbsent(stored), refreshIntervalMs);
  }

  writeRefused(error: WriteRefused, refreshIntervalMs: number): void {
    this.#pacing.refused(fingerprintOrAbsent(this.#mirror.known.sending?.document), error, refreshIntervalMs);
    this.#mirror.sent('refused', 0);
  }

  /** A write that failed may still land. */
  writeFailed(change: Change, error: string): void {
    this.#mirror.sent('failed', 0);
    this.#change = change;
    this.#pacing.failed(error);
  }

  #settle(): void {
    this.#pacing.settled();
    this.#mirror.settled();
    this.#journal = settled(this.#journal);
    if (this.#plan?.built) this.#flags.rebuilt();
    this.#takeFlags();
  }

  #inherit(document = this.#mirror.known.trusted): void {
    this.#inherited = this.#owns(document) ? document : undefined;
    if (!this.#hasOrders) this.#flags.reread();
    this.#takeFlags();
    // Among rival declarations, the one that was in effect before a restart stays in effect (G10).
    this.declare(this.#claims, this.#storedIncumbent());
  }

  #takeFlags(): void {
    const { trusted } = this.#mirror.known;
    if (this.#owns(trusted)) this.#flags.take(readFlags(trusted.labels));
  }

  #target(): Document | undefined {
    const isDue = this.#deletion?.kind === 'due' && this.#plan?.reason === 'Undeclared';
    return isDue ? remainsOf(this.#mirror.known.stored, this.#flags.current) : this.#plan?.desired;
  }

  #isAsDesired(): boolean {
    return this.#isStored(this.#target());
  }

  #isStored(document: Document | undefined): boolean {
    return !this.#mirror.isBehind && fingerprintOrAbsent(this.#mirror.known.stored) === fingerprintOrAbsent(document);
  }

  #owns(document: Document | undefined): document is Document {
    return document !== undefined && ownership(document.labels, this.#owner) === 'ours';
  }

  #storedIncumbent(): Incumbent | undefined {
    const { trusted } = this.#mirror.known;
    if (!this.#owns(trusted)) return undefined;
    return { ...readHeading(trusted.labels), credentials: groupsOf(trusted).map(({ scope }) => scope?.credentials) };
  }
}

/** Whether a node that serves in the first document is missing from the second, or is demoted there. */
function takesTraffic(from: Document, to: Document): boolean {
  if (from.fingerprint === to.fingerprint) return false;
  const serving = new Set(to.nodes.filter(({ demotion }) => !demotion).map(addressOf));
  return from.nodes.some((node) => !node.demotion && !serving.has(addressOf(node)));
}
