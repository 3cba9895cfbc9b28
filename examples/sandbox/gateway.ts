/** A stand-in APISIX on loopback: an Admin API and a proxy port, with a record of writes and a place for faults. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { Reply } from '../../admin-client/replies.js';
import { GatewayProxy } from './gateway-proxy.js';
import { GatewayReports } from './gateway-reports.js';
import { ADMIN_KEY, type AdminRequest, GatewayState, type StateOptions, VIEWER_KEY } from './gateway-state.js';

/**
 * Stands between a request and the gateway. `apply` carries the request out, so a fault may call it late, twice or
 * never, and answer as it likes. `'reset'` breaks the connection; a promise that never settles is a hang.
 */
export type Fault = (request: AdminRequest, apply: () => Reply) => Reply | 'reset' | Promise<Reply | 'reset'>;

export interface Write {
  readonly method: string;
  /** Such as `upstreams/ec2-orders`. */
  readonly resource: string;
}

export interface Gateway {
  readonly adminUrl: string;
  readonly proxyUrl: string;
  readonly key: string;
  readonly viewerKey: string;
  /** What is stored, and the gateway's `condition`. */
  readonly state: GatewayState;
  /** Every request that changed the store, oldest first. */
  readonly writes: readonly Write[];
  /** Replaces the fault. With no argument, removes it. */
  inject(fault?: Fault): void;
  /** From now on, it reports its traffic and its digests to the controller whose status API that is. */
  reportTo(statusUrl: string, gatewayKey: string): void;
  close(): Promise<void>;
}

export interface GatewayOptions extends StateOptions {
  /** Serves the Admin API over HTTPS. */
  readonly tls?: ServerOptions;
}

export async function startGateway(options: GatewayOptions = {}): Promise<Gateway> {
  const state = new GatewayState(options);
  const writes: Write[] = [];
  let fault: Fault | undefined;

  function apply(request: AdminRequest): Reply {
    const before = state.revision;
    const reply = state.handle(request);
    const resource = request.path.replace(/^\/apisix\/admin\/|\?.*/g, '');
    if (state.revision !== before) writes.push({ method: request.method, resource });
    return reply;
  }

  async function answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url: path = '/', headers } = incoming;
    const request = { method, path, key: headers['x-api-key']?.toString(), body: await text(incoming) };
    const reply = fault === undefined ? apply(request) : await fault(request, () => apply(request));
    if (reply === 'reset') {
      response.destroy();
      return;
    }
    for (const [name, value] of Object.entries(reply.headers)) {
      if (value !== undefined) response.setHeader(name, value);
    }
    response.writeHead(reply.status).end(reply.body);
  }

  const admin = options.tls === undefined ? createServer() : createTlsServer(options.tls);
  admin.on('request', (incoming, response) => answer(incoming, response).catch(() => response.destroy()));
  const reports = new GatewayReports(state);
  const proxy = new GatewayProxy(state, (ended) => reports.count(ended));
  const front = createServer((incoming, response) => proxy.serve(incoming, response));

  return {
    adminUrl: `${options.tls === undefined ? 'http' : 'https'}://127.0.0.1:${await listen(admin)}`,
    proxyUrl: `http://127.0.0.1:${await listen(front)}`,
    key: ADMIN_KEY,
    viewerKey: VIEWER_KEY,
    state,
    writes,
    inject(next) {
      fault = next;
    },
    reportTo: (statusUrl, gatewayKey) => void reports.sendTo(statusUrl, gatewayKey),
    async close() {
      reports.stop();
      await Promise.all([shut(admin), shut(front)]);
    },
  };
}

/** Listens on a free port of 127.0.0.1, and gives the port. */
export async function listen(server: Server): Promise<number> {
  // As long as nginx's, so that a busy client does not meet a connection that is being closed.
  server.keepAliveTimeout = 60_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  if (address === null || typeof address === 'string') throw new Error('the server has no TCP port');
  return address.port;
}

export function shut(server: Server): Promise<void> {
  return new Promise((resolve) => {
    server.close(() => resolve());
    server.closeAllConnections();
  });
}
