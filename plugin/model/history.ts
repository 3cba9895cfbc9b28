/** The history, as its readers see it. It is a record only: no decision depends on it. */
import type { HistoryEvent } from './status.js';

export interface HistoryQuery {
  /** Of the events without a name, it lets through evacuations, and the hooks of the instance that is asked for. */
  readonly name?: string;
  readonly instanceId?: string;
  /** Wall time, inclusive. */
  readonly since?: number;
  readonly limit: number;
}

export interface HistoryReader {
  /** Why the history on disk is incomplete. */
  readonly error: string | undefined;
  has(name: string): boolean;
  /** The latest events that match, oldest first. */
  read(query: HistoryQuery): HistoryEvent[];
}
