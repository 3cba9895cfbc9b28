/** What we know of one upstream in the store, and how sure we are of it. Only reads change what it holds (G7). */
import type { StoredUpstream } from '../model/ports.js';
import { type Document, readDocument } from '../planning/document.js';
import { LateWrites } from './late-writes.js';

export function fingerprintOrAbsent(document: Document | undefined): string {
  return document?.fingerprint ?? 'absent';
}

/** A write without a document is a deletion. */
export interface Write {
  readonly document: Document | undefined;
}

export interface Known {
  /** The document as we last read it. It is `undefined` if the upstream is absent, or was never read. */
  readonly stored?: Document;
  /**
   * This is the same as `stored`, unless we know of a newer document. That may be one that a late write or a backup has
   * replaced, or a gateway's copy.
   */
  readonly trusted?: Document;
  readonly readAt?: number;
  /** The error of the latest attempt to read the upstream, alone or in a list. */
  readonly readError?: string;
  /** What has changed the upstream since it was last as desired: a late write of ours, or someone else. */
  readonly drift?: 'late-write' | 'rival';
  /** The write in flight. */
  readonly sending?: Write;
  /** Until the next read, the store may hold our last write (`unread`) or what an audit showed (`listed`) instead. */
  readonly unread?: Document;
  readonly listed?: Document;
}

export class Mirror {
  readonly #lateWrites = new LateWrites();
  readonly #owns: (document: Document | undefined) => boolean;
  readonly #isStamped: boolean;
  #known: Known = {};
  #version: string | undefined;
  #revision: number | undefined;
  /** The version of the document in `listed`. */
  #listedVersion: string | undefined;
  /** This rises whenever the upstream may have changed. A read clears only the doubts that arose before it began. */
  #generation = 1;
  #observedGeneration = 0;
  #hintedRevision: number | undefined;
  /** This describes the last write, until it is read back. */
  #unconfirmed: { readonly fingerprint: string; readonly accepted: boolean } | undefined;

  constructor(owns: (document: Document | undefined) => boolean, isStamped: boolean) {
    this.#owns = owns;
    this.#isStamped = isStamped;
  }

  get known(): Known {
    return this.#known;
  }

  get isStale(): boolean {
    return this.#generation > this.#observedGeneration;
  }

  /** The store lacks the newest document, so it must be written even if it says the same as the plan. */
  get isBehind(): boolean {
    return this.#isStamped && this.#known.trusted !== this.#known.stored;
  }

  /** Take this before a read, and pass it to `observe` afterwards. */
  get generation(): number {
    return this.#generation;
  }

  /** Whether a write may still land late. If so, the upstream is read every second. */
  inRecheck(now: number): boolean {
    return this.#lateWrites.inRecheck(now);
  }

  /** The etcd watch has reported a write. */
  hint(revision: number): void {
    if (revision === this.#revision) return;
    this.#generation += 1;
    this.#hintedRevision = revision;
  }

  /** A list is read outside the mutex and may be older than what we know, so it can only ask for a read. */
  compare(entry: StoredUpstream | undefined, listedAt: number): void {
    const { readAt, listed } = this.#known;
    const isSame = readAt !== undefined && entry?.version === this.#version;
    if (!isSame) this.#generation += 1;
    // While the read waits for its turn, each audit shows the same version again, and it need not be parsed again.
    const parsed = entry?.version === this.#listedVersion ? listed : undefined;
    if (!isSame) this.#listedVersion = entry?.version;
    const news = isSame
      ? { readAt: Math.max(readAt, listedAt) }
      : { listed: entry && (parsed ?? readDocument(entry.value)) };
    this.#update({ readError: undefined, ...news });
  }

  recover(copy: Document): void {
    this.#update({ trusted: copy });
  }

  unreadable(readError: string): void {
    this.#update({ readError });
  }

  settled(): void {
    this.#update({ drift: undefined });
  }

  sending(write: Write): void {
    this.#update({ sending: write });
  }

  sent(outcome: 'accepted' | 'refused' | 'failed', durationMs: number): void {
    const document = this.#known.sending?.document;
    const fingerprint = fingerprintOrAbsent(document);
    this.#update({ sending: undefined });
    if (outcome === 'refused') return;
    this.#update({ unread: document });
    this.#lateWrites.sent(fingerprint, outcome === 'failed', durationMs);
    this.#unconfirmed = { fingerprint, accepted: outcome === 'accepted' };
    this.#generation += 1;
  }

  /** Tells whether this read confirms the last write. */
  observe(entry: StoredUpstream | undefined, generation: number, now: number): boolean {
    let { stored, trusted, drift, readAt } = this.#known;
    const before = readAt === undefined ? undefined : fingerprintOrAbsent(stored);
    const read = entry && readDocument(entry.value);
    const fingerprint = fingerprintOrAbsent(read);
    // An unchanged document keeps its object, so that a pass can tell that it found nothing new.
    if (entry?.version !== this.#version || fingerprint !== before) stored = read;
    this.#version = entry?.version;
    this.#revision = entry?.revision;
    // The watch tells of our own writes too, and one more read would only show the same.
    const isEcho = this.#generation === generation + 1 && entry && entry.revision === (this.#hintedRevision ?? -1);
    this.#observedGeneration = isEcho ? this.#generation : generation;
    this.#hintedRevision = undefined;
    this.#lateWrites.read(now);

    const confirms = fingerprint === this.#unconfirmed?.fingerprint;
    if (confirms) {
      this.#lateWrites.confirmed();
      drift = undefined;
    } else if (before !== undefined && fingerprint !== before) {
      drift = this.#lateWrites.isOurs(fingerprint) ? 'late-write' : 'rival';
    } else if (this.#unconfirmed?.accepted) {
      drift = 'rival';
    }
    if (confirms || this.#unconfirmed?.accepted) this.#unconfirmed = undefined;
    const isOlder = stored ? this.#owns(stored) && (stored.writtenAt ?? 0) < (trusted?.writtenAt ?? 0) : !confirms;
    const isOutdated = this.#isStamped ? isOlder : this.#lateWrites.isOvertaken(fingerprint);
    if (!isOutdated || !this.#owns(trusted)) trusted = stored;
    this.#known = { stored, trusted, drift, readAt: now };
    return confirms;
  }

  #update(change: Known): void {
    // With a spread, V8 would make a hidden class for each copy that gains a key.
    this.#known = Object.assign({}, this.#known, change);
  }
}
