/** What we know of one upstream in the gateway, and how sure we are of it. Only reads change what it holds (G7). */
import type { Entry } from '../../admin-client/wire.js';
import { type Document, readDocument } from '../planning/document.js';
import { LateWrites } from './late-writes.js';

export function fingerprintOrAbsent(document: Document | undefined): string {
  return document?.fingerprint ?? 'absent';
}

export class Mirror {
  /** As last read; `undefined` if it is absent, or was never read. */
  stored: Document | undefined;
  /** The same, but for a late write of ours: then the newer document that it replaced. */
  trusted: Document | undefined;
  readAt: number | undefined;
  /** Of the latest attempt to read it, alone or in a list. */
  readError: string | undefined;
  /** Who changed it since it last was as desired. */
  drift: 'late-write' | 'rival' | undefined;
  /** The write in flight; a deletion has no document. */
  sending: { readonly document: Document | undefined } | undefined;
  /** What the gateway may hold in place of `stored`: the last write, until a read follows it. */
  unread: Document | undefined;
  readonly lateWrites = new LateWrites();
  #version = '';
  #revision: number | undefined;
  /** Reasons to think that it has changed are counted, so that a read answers only those from before it began. */
  #generation = 1;
  #observedGeneration = 0;
  #hintedRevision: number | undefined;
  /** Of the last write, until it is read back. */
  #unconfirmed: { readonly fingerprint: string; readonly accepted: boolean } | undefined;

  get isStale(): boolean {
    return this.#generation > this.#observedGeneration;
  }

  /** To be taken before a read, and given to `observe` after it. */
  get generation(): number {
    return this.#generation;
  }

  /** etcd's watch has told of a write. */
  hint(revision: number): void {
    if (revision === this.#revision) return;
    this.#generation += 1;
    this.#hintedRevision = revision;
  }

  /** A list is read outside the mutex and may be older than what we know, so it can only raise a doubt. */
  compare(entry: Entry | undefined, listedAt: number): void {
    this.readError = undefined;
    if (this.readAt === undefined || versionOf(entry) !== this.#version) this.#generation += 1;
    else this.readAt = Math.max(this.readAt, listedAt);
  }

  sent(document: Document | undefined, outcome: 'accepted' | 'refused' | 'failed', durationMs: number): void {
    const fingerprint = fingerprintOrAbsent(document);
    this.sending = undefined;
    if (outcome === 'refused') return;
    this.unread = document;
    this.lateWrites.sent(fingerprint, outcome === 'failed', durationMs);
    this.#unconfirmed = { fingerprint, accepted: outcome === 'accepted' };
    this.#generation += 1;
  }

  /** Tells whether this read confirms the last write. */
  observe(entry: Entry | undefined, generation: number, now: number): boolean {
    const before = this.readAt === undefined ? undefined : fingerprintOrAbsent(this.stored);
    const read = entry && readDocument(entry.value);
    // The same object for the same document, so that a pass can tell that it found nothing new.
    if (versionOf(entry) !== this.#version || fingerprintOrAbsent(read) !== before) this.stored = read;
    this.unread = undefined;
    this.#version = versionOf(entry);
    this.#revision = entry?.modifiedIndex;
    this.#observedGeneration = generation;
    // The watch tells of our own writes too, and one more read would only show the same.
    if (this.#generation === generation + 1 && entry && entry.modifiedIndex === this.#hintedRevision)
      this.#observedGeneration += 1;
    this.#hintedRevision = undefined;
    this.readAt = now;
    this.readError = undefined;
    this.lateWrites.read(now);

    const fingerprint = fingerprintOrAbsent(this.stored);
    const confirms = fingerprint === this.#unconfirmed?.fingerprint;
    if (confirms) {
      this.lateWrites.confirmed();
      this.drift = undefined;
    } else if (before !== undefined && fingerprint !== before) {
      this.drift = this.lateWrites.isOurs(fingerprint) ? 'late-write' : 'rival';
    } else if (this.#unconfirmed?.accepted) {
      this.drift = 'rival';
    }
    if (confirms || this.#unconfirmed?.accepted) this.#unconfirmed = undefined;
    if (!this.lateWrites.isOvertaken(fingerprint) || this.trusted === undefined) this.trusted = this.stored;
    return confirms;
  }
}

/** With the time, since a restore of etcd makes revisions repeat. */
function versionOf(entry: Entry | undefined): string {
  return entry ? `${entry.modifiedIndex}/${entry.value.update_time}` : '';
}
