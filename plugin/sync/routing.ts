/**
 * Which upstreams send traffic to each instance, or may, or are about to. A node that has left the store still counts
 * until every gateway that follows the feed has said so.
 */
import type { Cancel } from '../lib/clock.js';
import { getOrInsert } from '../lib/collections.js';
import type { Followers } from '../model/ports.js';
import { type Document, nodesOf } from '../planning/document.js';
import { isPartial as isLabelledPartial } from '../planning/labels.js';
import { InstanceIndex, NONE } from './instance-index.js';
import type { View } from './view.js';

/** The plan is complete before the store is, and the label causes no write of its own. */
function isPartial({ flags, stored, plan }: View): boolean {
  return (
    flags.partial || (stored?.fingerprint !== plan?.desired?.fingerprint && isLabelledPartial(stored?.labels ?? {}))
  );
}

/** It is declared and not stored, and a write can still change that. */
function isUnwritten({ choice, plan, stored, trouble }: View): boolean {
  return !stored && plan !== undefined && choice.declaration !== undefined && trouble?.reason !== 'WriteRefused';
}

export class Routing {
  readonly #followers: Followers | undefined;
  readonly #byUpstream = new Map<string, { documents: readonly Document[]; instances: ReadonlySet<string> }>();
  readonly #byInstance = new InstanceIndex();
  /** Upstreams whose gateways may have nodes that an earlier process removed. `undefined` before the first audit. */
  #inherited: Set<string> | undefined;
  /** The same, for those that were not stored at the start and have not been written since. */
  readonly #unwritten = new Set<string>();
  readonly #watchers = new Map<string, Set<() => void>>();

  constructor(followers: Followers | undefined) {
    this.#followers = followers;
    followers?.onChange((id) => this.#index(id, this.#byUpstream.get(id)?.documents ?? [], true));
  }

  upstreamsOf(instanceId: string): ReadonlySet<string> {
    return this.#byInstance.get(instanceId);
  }

  mayRouteTo(instanceId: string): boolean {
    const isUnknown = this.#isStarting || this.#inherited?.size !== 0 || this.#unwritten.size > 0;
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

  /** Every stored upstream of ours has been taken in. */
  open(): void {
    if (this.#inherited) return;
    this.#followers?.open();
    this.#inherited = new Set([...this.#byUpstream.keys()].filter((id) => !this.#isProven(id)));
    this.#tell(this.#watchers.keys());
  }

  take(before: View, view: View): void {
    const { id, name, stored, isOurs, deletion } = view;
    const orphan = view.claims.length === 0;
    const isNews =
      stored !== before.stored || orphan !== (before.claims.length === 0) || isPartial(view) !== isPartial(before);
    if (stored && isOurs && isNews) {
      // After a lost store it was not there at the first audit, though gateways may have nodes for it.
      if (isPartial(view) || this.#isStarting || this.#unwritten.has(id)) this.#inherited?.add(id);
      this.#followers?.publish(id, { name, nodes: nodesOf(stored), partial: isPartial(view), orphan });
    }
    // That a read finds none is no deletion: the store may have been lost.
    if (!isOurs && before.isOurs && (before.deletion ?? deletion)?.kind === 'due')
      this.#followers?.publish(id, undefined);
    this.#index(id, view.routed, false);
    if (isUnwritten(view)) {
      if (this.#isStarting) this.#unwritten.add(id);
    } else if (this.#unwritten.delete(id) && this.#unwritten.size === 0) this.#tell(this.#watchers.keys());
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
