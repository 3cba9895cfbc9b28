/** The writes to one upstream that may yet land, or land again, after a newer one (G2). */
import { RECHECK_WINDOW_MS, SLOW_WRITE_MS } from '../model/delays.js';

const MAX_REMEMBERED = 32;

export class LateWrites {
  /** For the fingerprint of each write that failed or was slow, the number of the last write that sent it. */
  readonly #doubtful = new Map<string, number>();
  #sent = 0;
  #confirmed = 0;
  /** After a write that failed or was slow, this is `Infinity` until a read succeeds. */
  #recheckUntil = -Infinity;

  sent(fingerprint: string, failed: boolean, durationMs: number): void {
    this.#sent += 1;
    const doubtful = failed || durationMs > SLOW_WRITE_MS;
    if (this.#doubtful.delete(fingerprint) || doubtful) this.#doubtful.set(fingerprint, this.#sent);
    if (doubtful) this.#recheckUntil = Infinity;
    const [oldest = ''] = this.#doubtful.keys();
    if (this.#doubtful.size > MAX_REMEMBERED) this.#doubtful.delete(oldest);
  }

  /** The last write was read back. */
  confirmed(): void {
    this.#confirmed = this.#sent;
  }

  read(now: number): void {
    if (this.#recheckUntil === Infinity) this.#recheckUntil = now + RECHECK_WINDOW_MS;
  }

  /** Whether the upstream is to be read again every second. */
  inRecheck(now: number): boolean {
    return now < this.#recheckUntil;
  }

  isOurs(fingerprint: string): boolean {
    return this.#doubtful.has(fingerprint);
  }

  /** Whether a newer write of ours had already replaced this document. */
  isOvertaken(fingerprint: string): boolean {
    return (this.#doubtful.get(fingerprint) ?? Infinity) < this.#confirmed;
  }
}
