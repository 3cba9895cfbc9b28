/** What can stand between us and AWS, each on loopback: a proxy, a front that speaks TLS, and an SSO portal. */
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

/** Gives its `host:port`. It stops with the test. */
export async function serve(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

function relay(url, request, response) {
  const { method, headers } = request;
  const onward = forward(url, { method, headers }, (reply) =>
    reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
  );
  request.pipe(onward.on('error', () => response.destroy()));
}

/** Gives an https URL for the stand-in. */
export async function startFront(aws, certificate) {
  return `https://${await serve(createSecureServer(certificate, (request, response) => relay(aws.url, request, response)))}`;
}

/** It notes each target, and goes on only to loopback: for any other it answers 403. `answer` replaces its reply to CONNECT. */
export async function startProxy({ login, answer, certificate } = {}) {
  const proxy = { login, targets: [], host: '' };
  const refusal = (request, target) => {
    proxy.targets.push(target);
    if (proxy.login && request.headers['proxy-authorization'] !== `Basic ${btoa(proxy.login)}`) return 407;
    return target.startsWith('127.0.0.1:') ? undefined : 403;
  };
  const server = certificate ? createSecureServer(certificate) : createServer();
  server.on('request', (request, response) => {
    const status = refusal(request, new URL(request.url).host);
    if (status) response.writeHead(status).end();
    else relay(request.url, request, response);
  });
  server.on('connect', (request, socket) => {
    const status = refusal(request, request.url);
    if (answer) return answer(socket);
    if (status) return socket.end(`HTTP/1.1 ${status} No\r\n\r\n`);
    const onward = connect(Number(request.url.split(':')[1]), '127.0.0.1', () =>
      socket.write('HTTP/1.1 200 OK\r\n\r\n'),
    );
    socket.pipe(onward.on('error', () => socket.destroy())).pipe(socket);
  });
  proxy.host = await serve(server);
  return proxy;
}

/** Answers GetRoleCredentials for this token. Gives its URL. */
export async function startPortal(token, accessKeyId) {
  const server = createServer((request, response) => {
    const given = request.headers['x-amz-sso_bearer_token'];
    const roleCredentials = {
      accessKeyId,
      secretAccessKey: 'a-secret',
      sessionToken: 'a-token',
      expiration: Date.now() + 3_600_000,
    };
    if (given === token && request.url.includes('role_name=Reader'))
      return response.end(JSON.stringify({ roleCredentials }));
    response.writeHead(401, { 'x-amzn-errortype': 'UnauthorizedException' });
    response.end(JSON.stringify({ message: `Session token ${given} not found or invalid` }));
  });
  return `http://${await serve(server)}`;
}
