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

  /** `last` is the upstream's latest deploy event, and `now` is a timestamp. */
  eventsOf(before: View | undefined, view: View, last: () => Event | undefined, now: () => string): Event[] {
    const { plan, choice, claims, isSettled } = view;
    const edit = editOf(before?.choice.declaration, choice.declaration);
    const seen = this.#seen.get(view.id);
    const hasMoved = plan?.desired?.fingerprint !== seen?.fingerprint || plan?.waiting !== seen?.waiting;
    const isListed = plan?.resolutions.every(({ state }) => state.listing);
    const isJudged = plan?.built && isSettled && (isListed || oldNodesOf(plan).length > 0) && hasMoved;
    const isDeleted = claims.length === 0 && plan !== undefined;
    if (!edit && !isJudged && !isDeleted) return [];

    const events: Event[] = [];
    const { deploy: progress, version, ended } = last() ?? {};
    let open: Deploy | undefined = progress && !ended ? { ...progress, version } : undefined;
    const tell = ({ version, ...deploy }: Deploy, message: string, isOver = false): void => {
      events.push({ kind: 'deploy', message, deploy, version, ended: isOver || undefined });
      open = isOver ? undefined : { ...deploy, version };
    };
    const begin = (deploy: Omit<Deploy, 'began_at'>, message: string): void => {
      if (open) tell(open, `${titleOf(open)} gave way to another deploy`, true);
      tell({ ...deploy, began_at: now() }, message);
    };
    if (isDeleted) {
      this.#seen.delete(view.id);
      if (open) tell(open, `${titleOf(open)} was given up, since nothing declares the upstream`, true);
    } else if (edit) {
      if (seen) this.#seen.set(view.id, { ...seen, fingerprint: undefined });
      begin({ kind: edit.kind, done: 0, total: view.stored?.nodes.length ?? 0 }, edit.message);
    } else if (plan) {
      const { versions, fresh } = versionsOf(view, plan, seen);
      this.#seen.set(view.id, { fingerprint: plan.desired?.fingerprint, waiting: plan.waiting, versions });
      const isHandingOver = oldNodesOf(plan).length > 0;
      if (isHandingOver && open?.kind !== 'handover') begin({ kind: 'handover', done: 0, total: 0 }, HANDOVER);
      else if (fresh !== undefined && open?.kind !== 'handover' && open?.version !== fresh) {
        begin({ kind: 'version', version: fresh, done: 0, total: 0 }, `version ${fresh} begins to replace another`);
      }
      if (open) {
        const { done, total, isOver } = progressOf(open, view, plan);
        const nodes = `${done} of ${count(total, 'node')}`;
        const end = open.kind === 'version' && done === 0 ? 'was rolled back' : `finished, with ${count(done, 'node')}`;
        if (isOver || done !== open.done || total !== open.total) {
          tell({ ...open, done, total }, `${titleOf(open)} ${isOver ? end : `has reached ${nodes}`}`, isOver);
        }
      }
    }
    return events;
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

function oldNodesOf({ groups = [] }: Plan) {
  return groups.flatMap(({ handover, nodes }) => (handover ? nodes : []));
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
