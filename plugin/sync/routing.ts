/**
 * Tracks which upstreams send requests to each instance, might do so, or are about to. A node that has left the store
 * still counts until every gateway that follows the feed has confirmed that it has dropped the node.
 */
import type { Cancel } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import type { Followers, Publication, StoredUpstream } from '../model/ports.js';
import { type Document, nodesOf, readDocument } from '../planning/document.js';
import { isOurs, ownership, readHeading, withStamp } from '../planning/labels.js';
import { InstanceIndex, NONE } from './instance-index.js';
import { isBlank } from './stamps.js';
import type { View } from './view.js';

/** Gives what a standby can publish from the stored upstreams alone, since it has no declarations. */
export function publicationsOf(items: readonly StoredUpstream[], owner: string): Publication[] {
  return items.flatMap(({ id, value }) => {
    const document = readDocument(value);
    if (ownership(document.labels, owner) !== 'ours' || isBlank(document)) return [];
    return { name: readHeading(document.labels).name ?? id, nodes: nodesOf(document), orphan: false };
  });
}

/** A copy leaves out the document's other fields, since they come from the declaration and may contain secrets. */
function copyOf(id: string, { body, labels, writtenAt = 0 }: Document): Publication['copy'] {
  const ours = Object.fromEntries(Object.entries(labels).filter(([key]) => isOurs(key)));
  return { id, scheme: body.scheme, labels: withStamp(ours, writtenAt) };
}

export class Routing {
  readonly #followers: Followers | undefined;
  readonly #givesCopies: boolean;
  readonly #published = new Map<string, Publication>();
  readonly #byUpstream = new Map<string, { documents: readonly Document[]; instances: ReadonlySet<string> }>();
  readonly #byInstance = new InstanceIndex();
  /** Upstreams whose gateways may have nodes that an earlier process removed. `undefined` before the first audit. */
  #inherited: Set<string> | undefined;
  readonly #watchers = new Map<string, Set<() => void>>();

  constructor(followers: Followers | undefined, givesCopies: boolean) {
    this.#followers = followers;
    this.#givesCopies = givesCopies;
    followers?.onChange((id) => this.#index(id, this.#byUpstream.get(id)?.documents ?? [], true));
  }

  upstreamsOf(instanceId: string): ReadonlySet<string> {
    return this.#byInstance.get(instanceId);
  }

  mayRouteTo(instanceId: string): boolean {
    const isUnknown = this.#isStarting || this.#inherited?.size !== 0;
    return isUnknown || this.upstreamsOf(instanceId).size > 0;
  }

  /** Calls `listener` whenever `mayRouteTo` may have changed. */
  watch(instanceId: string, listener: () => void): Cancel {
    const listeners = getOrInsert(this.#watchers, instanceId, () => new Set()).add(listener);
    return () => void (listeners.delete(listener) && listeners.size === 0 && this.#watchers.delete(instanceId));
  }

  isApplied(upstreamId: string): boolean {
    return this.#followers?.haveApplied(upstreamId) ?? true;
  }

  /** Call this once every stored upstream of ours has been passed to `take`. */
  open(): void {
    if (this.#inherited) return;
    this.#followers?.open();
    this.#inherited = new Set([...this.#byUpstream.keys()].filter((id) => !this.#isProven(id)));
    this.#tell(this.#watchers.keys());
  }

  take(before: View, view: View): void {
    const { id, name, newest, plan, deletion } = view;
    const last = this.#published.get(id);
    const orphan = view.claims.length === 0;
    // After the store is lost, an upstream may have no nodes only because AWS has not answered yet. Publishing that
    // would empty the gateways, so it waits until AWS says that nothing matches. An upstream that is about to be
    // deleted is published too, since the gateways are told only of the deletion of a published one.
    const isSettled = plan?.reason === 'NoMatchingInstances' || deletion?.kind === 'due';
    const isKnown = newest && (last || !isBlank(newest) || isSettled);
    if (isKnown && (newest !== before.newest || orphan !== last?.orphan || name !== last.name)) {
      if (this.#isStarting || view.inherited !== before.inherited) this.#inherited?.add(id);
      const formerNames = last ? [...(last.formerNames ?? []), last.name].filter((other) => other !== name) : [];
      const copy = this.#givesCopies ? copyOf(id, newest) : undefined;
      this.#publish(id, { name, formerNames, nodes: nodesOf(newest), copy, orphan });
    }
    // Only our own deletion is published. If a read merely finds no upstream, the store may have been lost.
    if (!newest && before.newest && (before.deletion ?? deletion)?.kind === 'due') this.#publish(id, undefined);
    this.#index(id, view.routed, false);
  }

  /** A gateway holds the upstream under this name, which it may have had before this process began. */
  addName(id: string, name: string): void {
    const last = this.#published.get(id);
    const { formerNames = [] } = last ?? {};
    if (last && last.name !== name && !formerNames.includes(name))
      this.#publish(id, { ...last, formerNames: [...formerNames, name] });
  }

  /** A renamed upstream is served under its former names too, while routes use them. */
  keepNames(isUsed: (name: string) => boolean): void {
    for (const [id, last] of this.#published) {
      if (last.formerNames?.every(isUsed) === false)
        this.#publish(id, { ...last, formerNames: last.formerNames.filter(isUsed) });
    }
  }

  #publish(id: string, publication: Publication | undefined): void {
    if (publication) this.#published.set(id, publication);
    else this.#published.delete(id);
    this.#followers?.publish(id, publication);
  }

  get #isStarting(): boolean {
    return this.#followers?.haveReturned() === false;
  }

  #isProven(upstreamId: string): boolean {
    return this.isApplied(upstreamId) && !this.#isStarting;
  }

  #index(id: string, documents: readonly Document[], force: boolean): void {
    if (this.#inherited?.has(id) && this.#isProven(id)) {
      this.#inherited.delete(id);
      if (this.#inherited.size === 0) this.#tell(this.#watchers.keys());
    }
    const { documents: were = [], instances: before = NONE } = this.#byUpstream.get(id) ?? {};
    if (!force && documents.length === were.length && documents.every((each, index) => each === were[index])) return;
    const instances = new Set(this.isApplied(id) ? [] : before);
    for (const { nodes } of documents) for (const { instanceId } of nodes) if (instanceId) instances.add(instanceId);
    if (documents.length > 0 || instances.size > 0) this.#byUpstream.set(id, { documents, instances });
    else this.#byUpstream.delete(id);
    this.#tell(this.#byInstance.replace(id, before, instances));
  }

  #tell(instanceIds: Iterable<string>): void {
    for (const instanceId of [...instanceIds]) for (const listener of this.#watchers.get(instanceId) ?? []) listener();
  }
}
