/** The port through which instances are probed. */

export interface ProbeTarget {
  /** An address; an IPv6 one in brackets. */
  readonly host: string;
  readonly port: number;
  readonly tls: boolean;
  /** Without a path, a connection is enough. */
  readonly path: string | undefined;
  readonly hostHeader: string | undefined;
}

/** Gives `undefined` for a pass, or why not. It never rejects. */
export type Probe = (target: ProbeTarget) => Promise<string | undefined>;
