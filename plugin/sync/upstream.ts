/** All that the controller remembers of one upstream, and what should next be written to it. It does no I/O. */
import type { Entry } from '../../admin-client/wire.js';
import type { Claim } from '../declarations/catalog.js';
import { type Choice, choose, type Incumbent, incumbentOf } from '../declarations/choice.js';
import { sameDeclaration } from '../declarations/declaration.js';
import type { Clock } from '../lib/clock.js';
import type { Evidence } from '../model/evidence.js';
import type { Change, Difference } from '../model/status.js';
import { differenceOf } from '../planning/difference.js';
import { amend, type Document, groupsOf } from '../planning/document.js';
import { isOurs, ownership, readFlags, readHeading } from '../planning/labels.js';
import { releaseHolds } from '../planning/losses.js';
import { type Flags, type Group, identityOf } from '../planning/model.js';
import { leaveAsStored, type Plan, planUpstream } from '../planning/plan.js';
import type { Deletion, Orphan } from './deletion.js';
import { fingerprintOrAbsent, Mirror } from './mirror.js';
import { Pacing } from './pacing.js';

const NO_FLAGS: Flags = { frozen: false, ejected: new Set(), served: false, adopted: false };
const MAX_CHANGES = 10;

/** A deletion has no document. */
export interface Write {
  readonly document: Document | undefined;
}

export class Upstream {
  readonly id: string;
  readonly mirror = new Mirror();
  readonly pacing: Pacing;
  claims: readonly Claim[] = [];
  choice: Choice = choose([]);
  /** While nothing claims it. */
  orphan: Orphan | undefined;
  deletion: Deletion | undefined;
  /** `undefined` until the gateway has been read. */
  plan: Plan | undefined;
  /** G2 asks for another read, though nothing says that it has changed. */
  recheck = false;
  /** The last write, which becomes one of `changes` when a read confirms it. */
  lastWrite: Change | undefined;
  changes: readonly Change[] = [];
  writtenAt: number | undefined;
  readonly #clock: Clock;
  readonly #owner: string;
  #declaredAt: number;
  #groups: readonly Group[] | undefined;
  /** Read from the gateway once. From then on memory is right, and the labels are repaired like anything else. */
  #flags: Flags | undefined;
  /** What carries out an operator's orders while the gateway refuses the desired document. */
  #fallback: (() => Document | undefined) | undefined;
  /** Why each node comes or goes. The plan that drops a node is the last to know, and its write may come later. */
  readonly #why = new Map<string, string>();

  constructor(id: string, owner: string, clock: Clock) {
    this.id = id;
    this.pacing = new Pacing(clock);
    this.#clock = clock;
    this.#owner = owner;
    this.#declaredAt = clock.now();
    this.orphan = { since: clock.now(), approval: 'needless' };
  }

  get name(): string {
    const name = this.choice.declaration?.name ?? this.claims[0]?.name;
    return name ?? readHeading(this.mirror.stored?.labels ?? {}).name ?? this.id;
  }

  get flags(): Flags {
    return this.#flags ?? NO_FLAGS;
  }

  /** Whether the gateway holds it, under our labels. */
  get isOurs(): boolean {
    return this.#owns(this.mirror.stored);
  }

  /** Whether the last read shows what is desired, and nothing has cast doubt on that read. */
  get isSettled(): boolean {
    const { stored, isStale, sending, readError } = this.mirror;
    const sure = this.plan !== undefined && !isStale && sending === undefined && readError === undefined;
    return sure && fingerprintOrAbsent(stored) === fingerprintOrAbsent(this.#target());
  }

  get needsPass(): boolean {
    return this.pacing.mayPass() && (this.mirror.isStale || this.recheck || this.nextWrite() !== undefined);
  }

  declare(claims: readonly Claim[], incumbent = incumbentOf(this.choice) ?? this.#storedIncumbent()): void {
    const before = this.choice.declaration;
    this.claims = claims;
    this.choice = choose(claims, incumbent);
    const after = this.choice.declaration;
    if (after && !(before && sameDeclaration(before, after))) this.#declaredAt = this.#clock.now();
    this.orphan = claims.length > 0 ? undefined : (this.orphan ?? { since: this.#clock.now(), approval: 'needless' });
    if (this.orphan === undefined) this.deletion = undefined;
    else if (!this.isOurs) this.#flags = undefined;
  }

  /** Takes in a read, and tells whether it confirms the last write. */
  observe(entry: Entry | undefined, generation: number): boolean {
    const first = this.mirror.readAt === undefined;
    const confirms = this.mirror.observe(entry, generation, this.#clock.now());
    const { stored, trusted } = this.mirror;
    if (!this.#owns(trusted)) this.mirror.trusted = stored;
    if (stored && this.isOurs) {
      const flags = readFlags(stored.labels);
      const known = this.#flags ?? flags;
      this.#flags = { ...known, served: known.served || flags.served, adopted: known.adopted || flags.adopted };
    } else if (this.orphan) {
      this.#flags = undefined;
    }
    // Among rival declarations, the one that was in effect before a restart stays in effect (G10).
    if (first) this.declare(this.claims, this.#storedIncumbent());
    if (confirms && this.lastWrite) {
      this.changes = [this.lastWrite, ...this.changes].slice(0, MAX_CHANGES);
      this.writtenAt = this.#clock.now();
    }
    return confirms;
  }

  replan(evidence: Evidence): Plan {
    const input = {
      now: this.#clock.now(),
      owner: this.#owner,
      choice: this.choice,
      declaredAt: this.#declaredAt,
      stored: this.mirror.trusted,
      groups: this.#groups,
      lastDesired: this.plan?.desired,
      flags: this.flags,
      evidence,
    };
    const plan = planUpstream(input);
    this.plan = plan;
    // Stored nodes become memory only from a read that has seen our last write.
    if (this.#groups || !(this.mirror.sending || this.mirror.unread)) this.#groups = plan.groups;
    this.#fallback = () => leaveAsStored(input, 'WriteRefused');
    if (fingerprintOrAbsent(this.#target()) === fingerprintOrAbsent(this.mirror.stored)) {
      this.pacing.settled();
      this.mirror.drift = undefined;
      this.#why.clear();
    } else {
      this.#rememberWhy(plan);
    }
    return plan;
  }

  mark(change: Partial<Pick<Flags, 'frozen' | 'ejected'>>): void {
    this.#flags = { ...this.flags, ...change };
  }

  releaseHolds(): void {
    for (const { holds } of this.#groups ?? []) for (const id of holds.keys()) this.#why.set(id, 'removal approved');
    this.#groups = this.#groups?.map(releaseHolds);
  }

  nextWrite(): Write | undefined {
    if (this.plan === undefined) return undefined;
    const stored = fingerprintOrAbsent(this.mirror.stored);
    const candidates = [this.#target(), ...(this.pacing.isRefused ? [this.#fallback?.()] : [])];
    for (const document of candidates) {
      if (fingerprintOrAbsent(document) === stored) return undefined;
      if (this.pacing.maySend(fingerprintOrAbsent(document))) return { document };
    }
    return undefined;
  }

  describe({ document }: Write): Difference {
    return differenceOf(this.mirror.stored, document, this.#why);
  }

  /** The same upstream without our labels, if we adopted it. Otherwise nothing remains. */
  remains(): Document | undefined {
    const { stored } = this.mirror;
    if (stored === undefined || !this.flags.adopted) return undefined;
    return amend(stored, Object.fromEntries(Object.entries(stored.labels).filter(([key]) => !isOurs(key))));
  }

  /** Whether the gateway sends traffic to this instance, or is about to. */
  routesTo(instanceId: string): boolean {
    const { stored, sending, unread } = this.mirror;
    const documents = [stored, sending?.document, unread, this.plan?.desired];
    return documents.some((each) => this.#owns(each) && each?.nodes.some((node) => node.instanceId === instanceId));
  }

  #target(): Document | undefined {
    return this.deletion?.kind === 'due' && this.plan?.reason === 'Undeclared' ? this.remains() : this.plan?.desired;
  }

  #owns(document: Document | undefined): boolean {
    return document !== undefined && ownership(document.labels, this.#owner) === 'ours';
  }

  #storedIncumbent(): Incumbent | undefined {
    const { stored } = this.mirror;
    if (stored === undefined || !this.isOurs) return undefined;
    return { ...readHeading(stored.labels), credentials: groupsOf(stored).map(({ scope }) => scope?.credentials) };
  }

  #rememberWhy({ desired, verdicts }: Plan): void {
    const stored = new Set(this.mirror.stored?.nodes.map(identityOf));
    const wanted = new Set(desired?.nodes.map(identityOf));
    for (const id of this.#why.keys()) if (stored.has(id) === wanted.has(id)) this.#why.delete(id);
    for (const { verdict } of verdicts) {
      const { instanceId: id = '', node, message } = verdict;
      if (stored.has(id) !== wanted.has(id) && wanted.has(id) === (node !== undefined)) this.#why.set(id, message);
    }
    for (const id of this.flags.ejected) if (stored.has(id)) this.#why.set(id, 'an operator ejected it');
  }
}
