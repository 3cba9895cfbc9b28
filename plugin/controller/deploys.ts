/**
 * Tells when a deploy begins, advances and ends. A deploy is an edit that changes an upstream's selectors or shares, or
 * a new version among a source's nodes. The one under way is read from the history, so a restart does not repeat it.
 */
import type { Declaration } from '../declarations/declaration.js';
import { getOrInsert } from '../lib/collections.js';
import { count } from '../lib/words.js';
import { versionOf } from '../model/cloud.js';
import type { Progress } from '../model/history.js';
import type { Placed } from '../planning/document.js';
import { identityOf } from '../planning/model.js';
import type { Plan } from '../planning/plan.js';
import type { View } from '../sync/view.js';
import type { Event } from './changes.js';

/** A deploy that has not ended. `version` is the new one. */
interface Deploy extends Progress {
  readonly version?: string | undefined;
}

/** What an upstream had when it was last settled. */
interface Seen {
  readonly fingerprint: string | undefined;
  readonly waiting: number;
  /** By a source's selector. A source that has lost all its nodes keeps their versions. */
  readonly versions: ReadonlyMap<string, ReadonlySet<string>>;
}

export class Deploys {
  readonly #seen = new Map<string, Seen>();

  /** `last` gives the upstream's latest deploy event, and `now` gives a timestamp. */
  eventsOf(before: View | undefined, view: View, last: () => Event | undefined, now: () => string): Event[] {
    const { id, plan, choice, claims } = view;
    const seen = this.#seen.get(id);
    if (plan && claims.length === 0) {
      this.#seen.delete(id);
      return new Teller(last(), now).end('was given up, since nothing declares the upstream');
    }
    const edit = editOf(before?.choice.declaration, choice.declaration);
    if (edit) {
      if (seen) this.#seen.set(id, { ...seen, fingerprint: undefined });
      return new Teller(last(), now).begin({ kind: edit.kind, total: view.stored?.nodes.length ?? 0 }, edit.message);
    }
    // Progress is recorded only once the gateway has the planned nodes.
    if (!plan?.built || !view.isSettled) return [];
    if (plan.desired?.fingerprint === seen?.fingerprint && plan.waiting === seen?.waiting) return [];
    const isHandingOver = oldNodesOf(plan).length > 0;
    if (!isHandingOver && !plan.resolutions.every(({ state }) => state.listing)) return [];

    const { versions, fresh } = versionsOf(view, plan, seen);
    this.#seen.set(id, { fingerprint: plan.desired?.fingerprint, waiting: plan.waiting, versions });
    const teller = new Teller(last(), now);
    if (teller.open?.kind !== 'handover') {
      if (isHandingOver) teller.begin({ kind: 'handover', total: 0 }, HANDOVER);
      else if (fresh !== undefined && teller.open?.version !== fresh) {
        teller.begin({ kind: 'version', version: fresh, total: 0 }, `version ${fresh} begins to replace another`);
      }
    }
    return teller.open ? teller.advance(progressOf(teller.open, view, plan)) : [];
  }
}

/** Puts the steps of one upstream's deploys into events. Each method gives all the events so far. */
class Teller {
  open: Deploy | undefined;
  readonly #events: Event[] = [];
  readonly #now: () => string;

  constructor(last: Event | undefined, now: () => string) {
    this.open = last?.deploy && !last.ended ? { ...last.deploy, version: last.version } : undefined;
    this.#now = now;
  }

  begin(deploy: Pick<Deploy, 'kind' | 'version' | 'total'>, message: string): Event[] {
    this.end('gave way to another deploy');
    this.open = { ...deploy, done: 0, began_at: this.#now() };
    return this.#tell(this.open, { message });
  }

  advance({ done, total, isOver }: ReturnType<typeof progressOf>): Event[] {
    const was = this.open;
    if (was === undefined || (!isOver && done === was.done && total === was.total)) return this.#events;
    this.open = { ...was, done, total };
    if (!isOver)
      return this.#tell(this.open, { message: `${titleOf(was)} has reached ${done} of ${count(total, 'node')}` });
    return this.end(was.kind === 'version' && done === 0 ? 'was rolled back' : `finished, with ${count(done, 'node')}`);
  }

  end(how: string): Event[] {
    if (this.open) this.#tell(this.open, { message: `${titleOf(this.open)} ${how}`, ended: true });
    this.open = undefined;
    return this.#events;
  }

  #tell({ version, ...deploy }: Deploy, words: Pick<Event, 'message' | 'ended'>): Event[] {
    this.#events.push({ kind: 'deploy', deploy, version, ...words });
    return this.#events;
  }
}

const HANDOVER = 'a hand-over to other instances begins';

function titleOf({ kind, version }: Deploy): string {
  return kind === 'version' ? `version ${version}` : kind === 'shares' ? 'the change of shares' : 'the hand-over';
}

function editOf(old: Declaration | undefined, next: Declaration | undefined) {
  if (!old || !next || old === next) return undefined;
  const sharesOf = ({ sources }: Declaration): string =>
    sources
      .flatMap(({ name, share }, at) => (share === undefined ? [] : `${name ?? `source ${at}`} ${share}%`))
      .join(', ');
  const keyOf = ({ sources }: Declaration): string =>
    sources.flatMap(({ selectorHash, share }) => (share === undefined ? [] : `${selectorHash} ${share}`)).join();
  const isDropped = old.sources.some((was) => !next.sources.some((is) => is.selectorHash === was.selectorHash));
  if (isDropped) return { kind: 'handover', message: HANDOVER } as const;
  const message = `the shares change from ${sharesOf(old) || 'none'} to ${sharesOf(next) || 'none'}`;
  return keyOf(old) === keyOf(next) ? undefined : ({ kind: 'shares', message } as const);
}

/** A plan remembers old nodes for a while after it has let them go, so only those of its document count. */
function oldNodesOf({ groups, desired }: Plan): Placed[] {
  return desired?.nodes.filter(({ source }) => groups?.[source]?.handover) ?? [];
}

function versionIn({ instance }: Placed, { choice }: View): string | undefined {
  return instance && versionOf(instance, choice.declaration?.versionTag);
}

/** `fresh` is a version that its source did not have before. After a start, that means among the inherited nodes. */
function versionsOf(view: View, plan: Plan, seen: Seen | undefined) {
  const inherited = new Set(seen ? [] : view.inherited?.nodes.map(identityOf));
  const [present, earlier] = [new Map<string, Set<string>>(), new Map<string, Set<string>>()];
  for (const node of plan.desired?.nodes ?? []) {
    const [selector, version] = [plan.resolutions[node.source]?.source.selectorHash, versionIn(node, view)];
    if (selector === undefined || version === undefined || plan.groups?.[node.source]?.handover) continue;
    getOrInsert(present, selector, () => new Set()).add(version);
    if (inherited.has(identityOf(node))) getOrInsert(earlier, selector, () => new Set()).add(version);
  }
  const versions = new Map<string, ReadonlySet<string>>();
  let fresh: string | undefined;
  for (const { source } of plan.resolutions) {
    const [was, is] = [(seen?.versions ?? earlier).get(source.selectorHash), present.get(source.selectorHash)];
    fresh ??= was && [...(is ?? [])].find((version) => !was.has(version));
    const kept = is ?? was;
    if (kept) versions.set(source.selectorHash, kept);
  }
  return { versions, fresh };
}

function progressOf({ kind, version }: Deploy, view: View, plan: Plan) {
  const nodes = plan.desired?.nodes ?? [];
  if (kind !== 'version') {
    const old = oldNodesOf(plan).length;
    const done = nodes.length - old;
    return { done, total: old > 0 ? Math.max(done + plan.waiting, old) : done, isOver: old === 0 };
  }
  const renewed = nodes.filter((node) => versionIn(node, view) === version);
  const sources = new Set(renewed.map(({ source }) => source));
  const total = nodes.filter(({ source }) => sources.size === 0 || sources.has(source)).length + plan.waiting;
  return {
    done: renewed.length,
    total,
    isOver: renewed.length === total || (renewed.length === 0 && nodes.length > 0),
  };
}
