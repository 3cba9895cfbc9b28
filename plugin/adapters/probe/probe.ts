/** A readiness probe. It goes only to the node's own address and port, follows no redirect, and has a deadline. */
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect, isIP } from 'node:net';
import { messageOf } from '../../lib/log.js';
import type { Probe, ProbeTarget } from '../../model/probe.js';

export const probe: Probe = async (target) => {
  const signal = AbortSignal.timeout(target.check.timeoutMs);
  try {
    return await attempt(target, signal);
  } catch (error) {
    return signal.aborted ? `no answer within ${target.check.timeoutMs / 1000} s` : messageOf(error);
  }
};

function attempt(
  { port, check: { kind, tls, path, hostHeader }, ...target }: ProbeTarget,
  signal: AbortSignal,
): ReturnType<Probe> {
  const host = target.host.replace(/^\[|\]$/g, '');
  return new Promise((resolve, reject) => {
    if (isIP(host) === 0) return resolve('its address is not an IP address');
    if (kind === 'tcp') {
      const socket = connect({ host, port, signal }, () => {
        socket.destroy();
        resolve(undefined);
      });
      return void socket.on('error', reject);
    }
    const headers = { 'user-agent': 'apisix-ec2', ...(hostHeader === undefined ? {} : { host: hostHeader }) };
    // Like the gateway, we reach the node by address, which its certificate does not name. Nothing secret is sent.
    const options = { host, port, path, headers, signal, agent: false, rejectUnauthorized: false };
    const request = (tls ? httpsRequest : httpRequest)(options, ({ statusCode = 0 }) => {
      request.destroy();
      resolve(statusCode >= 200 && statusCode < 300 ? undefined : `GET ${path} answered ${statusCode}`);
    });
    request.on('error', reject).end();
  });
}
