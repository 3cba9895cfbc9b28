/** A list call stalls the gateway's worker, so our list calls together take at most 2% of its time. */
import { LONGEST_SCAN_GAP_MS } from '../model/delays.js';

const SHARE = 0.02;

/**
 * The cost is the least of the last three durations, since one slow reply is more likely to be caused by the network
 * than by the gateway.
 */
class Cost {
  #samplesMs = [0];

  add(durationMs: number): void {
    this.#samplesMs = [...this.#samplesMs.slice(-2), durationMs];
  }

  get ms(): number {
    return Math.min(...this.#samplesMs);
  }
}

/** Audits of the upstreams may use half. Scans of the declarations get all that the audits leave. */
export class ScanBudget {
  readonly scanCost = new Cost();
  readonly auditCost = new Cost();
  #auditShare = 0;

  /** Edits by others must be repaired within `longestMs` (G7), even if that costs the gateway more. */
  auditGapMs(wantedMs: number, longestMs: number): number {
    const gapMs = Math.min(longestMs, Math.max(wantedMs, this.auditCost.ms / (SHARE / 2)));
    this.#auditShare = Math.min(SHARE / 2, this.auditCost.ms / gapMs);
    return gapMs;
  }

  scanGapMs(wantedMs: number): number {
    return Math.max(wantedMs, Math.min(LONGEST_SCAN_GAP_MS, this.scanCost.ms / (SHARE - this.#auditShare)));
  }
}
