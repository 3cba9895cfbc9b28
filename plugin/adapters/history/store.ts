/** A place that keeps the history's lines, and the time when a controller last ran. One term as the leader uses it. */
export interface HistoryStore {
  /** Where it is, for messages. */
  readonly place: string;
  /** Writing is free here, so the whole history is written again after each start, and whenever events expire. */
  readonly isLocal: boolean;
  /** The least time between two writes. */
  readonly restMs: number;
  /** The time between two heartbeats. */
  readonly beatMs: number;
  /** How many bytes of measured traffic it may be given in a day. */
  readonly trafficBytesPerDay: number;
  /** It must be called before any of the methods below. */
  load(): Promise<{ readonly lines: AsyncIterable<string> | Iterable<string>; readonly beat: string | undefined }>;
  /** Gives `false` if the whole history must be written in its place. */
  append(text: string): Promise<boolean>;
  /** If it fails, nothing that was stored is lost. */
  replace(text: string): Promise<void>;
  beat(text: string): Promise<void>;
}

/** The store holds a write that we have not seen, so it must be loaded again. */
export class StoreChanged extends Error {
  override readonly name = 'StoreChanged';
}
