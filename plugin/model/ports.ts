/** Where declarations come from, where upstreams are kept, and who follows them. */
import type { Collection, JsonObject } from '../../admin-client/wire.js';
import type { ControllerStatus } from './status.js';

/** A route, service, plugin config or stream route. */
export interface GatewayResource {
  readonly collection: Collection;
  readonly id: string;
  readonly value: JsonObject;
  /** Sorting by this puts the oldest resource first. */
  readonly createdIndex: number;
  /** etcd's revision of its last write, if it is from etcd. */
  readonly revision?: number;
  /** The upstreams that it takes from the feed. This is set if `value` is only an excerpt that does not show them. */
  readonly names?: readonly string[];
}

export interface Listed<Item> {
  readonly items: readonly Item[];
  /**
   * A sentence for each key or collection that could not be read. While there are any, a missing item may still exist,
   * so nothing is deleted.
   */
  readonly gaps: readonly string[];
}

/** Where declarations come from. We never write to it. */
export interface DeclarationSource {
  /** It may give the very same object as last time if nothing has changed, which saves the scanner its work. */
  list(collection: Collection): Promise<Listed<GatewayResource>>;
  get(collection: Collection, id: string): Promise<GatewayResource | undefined>;
}

export interface StoredUpstream {
  readonly id: string;
  readonly value: JsonObject;
  /** An opaque value that changes with every write. */
  readonly version: string;
  /** The revision under which etcd's watch reports this write, if the store has revisions. */
  readonly revision?: number;
}

/** A write that throws anything but `WriteRefused` may still land. */
export interface UpstreamStore {
  list(): Promise<Listed<StoredUpstream>>;
  /** Gives `undefined` only if the upstream is known to be absent, and throws if it cannot be read. */
  get(id: string): Promise<StoredUpstream | undefined>;
  put(id: string, document: JsonObject): Promise<void>;
  /** This also succeeds if the upstream was already gone. */
  delete(id: string): Promise<void>;
}

/** The store did not write, and would refuse the same write again. */
export class WriteRefused extends Error {
  override readonly name = 'WriteRefused';
  /** A deletion was refused because a route still uses the upstream. */
  readonly inUse: boolean;

  constructor(message: string, options: { readonly inUse?: boolean; readonly cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.inUse = options.inUse ?? false;
  }
}

/** The newest document of one upstream of ours, as gateways get it. */
export interface Publication {
  readonly name: string;
  /** Names that it had before, and that routes may still use. */
  readonly formerNames?: readonly string[];
  /** The nodes, as they are in the document. */
  readonly nodes: readonly JsonObject[];
  /**
   * In discovery mode, the rest of the document, from which a later controller can rebuild a lost store. It contains no
   * secret.
   */
  readonly copy?: JsonObject | undefined;
  /** Nothing declares this upstream, so another one with the same name takes precedence. */
  readonly orphan: boolean;
}

/** A document that a gateway has given back. */
export interface Copy {
  readonly id: string;
  /** The name under which the gateway has it. */
  readonly name: string;
  readonly value: JsonObject;
}

/** The gateways that fetch their nodes from us. */
export interface Followers {
  /** Pass `undefined` when the upstream has been deleted. Publishing the same nodes again changes nothing. */
  publish(upstreamId: string, publication: Publication | undefined): void;
  /** Call this once every upstream in the store has been published, or is known to be unreadable. */
  open(): void;
  /** Whether every gateway that has polled lately has applied what was last published. */
  haveApplied(upstreamId: string): boolean;
  /** Whether the controller has run long enough for every gateway to have polled again. */
  haveReturned(): boolean;
  /** Sets the function to call when `haveApplied` or `haveReturned` may have changed. */
  onChange(listener: (upstreamId: string) => void): void;
  gateways(): ControllerStatus['gateways'];
  /** Gives a message if polls have lately been refused because of a wrong key. */
  refusal(): string | undefined;
  /** The problems that gateways report. */
  complaints(): string[];
  /** The refusal, a message for each gateway that lags too long, and the complaints. */
  problems(): string[];
}
