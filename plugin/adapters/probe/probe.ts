/**
 * Asks an instance whether it can serve. A probe opens one connection, to the instance's own address and through no
 * proxy. It follows no redirect, reads no body, and has a deadline. Only a fixed node can have a name to resolve.
 */
import { lookup } from 'node:dns/promises';
import { BlockList, connect, isIP, isIPv4, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls, createSecureContext } from 'node:tls';
import type { Check, Probe, ProbeTarget } from '../../model/probe.js';
import type { TlsSettings } from '../../model/settings.js';
import type { Exchange } from './attempt.js';
import { askGrpc } from './grpc.js';
import { askHttp } from './http.js';
import { failureOf } from './problems.js';

const EXCHANGES: Record<Check['kind'], Exchange> = { http: askHttp, grpc: askGrpc, tcp: async () => undefined };

/** AWS serves credentials at these addresses, and the controller's may be stronger than those of a route's author. */
const FORBIDDEN = new BlockList();
FORBIDDEN.addSubnet('169.254.0.0', 16);
FORBIDDEN.addSubnet('fe80::', 10, 'ipv6');
FORBIDDEN.addSubnet('fd00:ec2::', 32, 'ipv6');

export function isForbidden(address: string): boolean {
  // The list is slow to ask, and an IPv4 address has only one spelling. An IPv6 address can also stand for one.
  return isIPv4(address) ? address.startsWith('169.254.') : FORBIDDEN.check(address, 'ipv6');
}

/** `settings` is asked for each TLS probe, so a renewed certificate is used at once. */
export function createProbe(settings: () => TlsSettings | undefined = () => undefined): Probe {
  let last: { readonly settings: TlsSettings | undefined; readonly security: ConnectionOptions } | undefined;

  function security(): ConnectionOptions {
    const current = settings();
    if (last === undefined || last.settings !== current) {
      // Like the gateway, we reach a node by address, which its certificate does not name.
      const verify = { rejectUnauthorized: current?.ca !== undefined, checkServerIdentity: () => undefined };
      last = { settings: current, security: { secureContext: createSecureContext(current), ...verify } };
    }
    return last.security;
  }

  function open(host: string, { host: given, port, check }: ProbeTarget): Socket {
    if (!check.tls || check.kind === 'tcp') return connect({ host, port });
    // SNI takes neither a port nor an address.
    const name = (check.hostHeader ?? given).replace(/:\d+$/, '').replace(/^\[|\]$/g, '');
    const servername = name && isIP(name) === 0 ? name : undefined;
    return connectTls({
      host,
      port,
      servername,
      ...(check.kind === 'grpc' && { ALPNProtocols: ['h2'] }),
      ...security(),
    });
  }

  return async (target) => {
    const host = target.host.replace(/^\[|\]$/g, '');
    try {
      const { address } = isIP(host) ? { address: host } : await lookup(host);
      if (isForbidden(address)) return { problem: 'its address is link-local, and is never probed', evidence: 'weak' };
      const problem = await ask(open(address, target), target);
      return problem === undefined ? undefined : { problem, evidence: 'strong' };
    } catch (error) {
      return failureOf(error, target);
    }
  };
}

/** Runs the exchange within the check's time limit, and closes the socket however it ends. */
async function ask(socket: Socket, target: ProbeTarget): Promise<string | undefined> {
  const { kind, timeoutMs } = target.check;
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      // After our own process stalls, timers run before sockets are read. An answer that has arrived gets one more
      // turn.
      timer = setTimeout(() => setImmediate(reject, { code: 'ETIMEDOUT' }), timeoutMs);
      // Nothing is written before the handshake ends, because a pending write would hide why it failed.
      const connected = 'encrypted' in socket ? 'secureConnect' : 'connect';
      socket.on('error', reject).once(connected, () => EXCHANGES[kind](socket, target).then(resolve, reject));
    });
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}
