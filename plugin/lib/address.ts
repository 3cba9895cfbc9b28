/** Reads a node's address as people and error logs write it. */
import { isIP } from 'node:net';

export interface Address {
  /** The host in canonical form: lower case, with an IPv6 address compressed and in brackets. */
  readonly host: string;
  readonly port: number | undefined;
}

/**
 * nginx's error log prints `upstream: "http://10.0.0.7:8080/orders"`, so quotes, a scheme and a path may surround it.
 */
const PATTERN = /^"?(?:[a-z]+:\/\/)?(\[[0-9a-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?(?:\/.*|"?,?)$/i;
const HOST_NAME = /^([\w-]+\.)*[a-z][\w-]*$/i;

/** A host name needs a dot or a port, so that a mistyped instance id is not taken for one. */
export function parseAddress(text: string): Address | undefined {
  const [, host = '', digits] = PATTERN.exec(isIP(text) === 6 ? `[${text}]` : text) ?? [];
  const port = digits === undefined ? undefined : Number(digits);
  const isName = HOST_NAME.test(host) && (host.includes('.') || port !== undefined);
  const url = isName || isIP(host) === 4 || host.startsWith('[') ? URL.parse(`http://${host}`) : null;
  return url && port !== 0 && (port ?? 0) <= 65535 ? { host: url.hostname, port } : undefined;
}

/** Whether a node's `HOST:PORT` is at this address. An address without a port stands for every port. */
export function isAt(hostAndPort: string, { host, port }: Address): boolean {
  const node = parseAddress(hostAndPort);
  return node?.host === host && (port === undefined || port === node.port);
}
