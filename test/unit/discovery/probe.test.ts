import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, it, onTestFinished } from 'vitest';
import { probe } from '../../../plugin/adapters/probe/probe.js';

async function backend(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(`${request.headers.host} ${request.url}`);
    answer(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, requests, target: { host: '127.0.0.1', port: server.address().port, tls: false, path: '/up' } };
}

describe('a probe', () => {
  it('passes on a 2xx, without waiting for the body', async () => {
    const { target, requests } = await backend((response) => response.writeHead(200).write('never ends'));
    expect(await probe({ ...target, hostHeader: 'orders.internal' })).toBeUndefined();
    expect(requests).toEqual(['orders.internal /up']);
  });

  it('follows no redirect, and takes no host from its path', async () => {
    const other = await backend((response) => response.end());
    const elsewhere = `//127.0.0.1:${other.target.port}/`;
    const { target } = await backend((response) => response.writeHead(302, { location: `http:${elsewhere}` }).end());
    expect(await probe({ ...target, path: elsewhere })).toBe(`GET ${elsewhere} answered 302`);
    expect(other.requests).toEqual([]);
  });

  it('gives up on a node that says nothing', async () => {
    const { target } = await backend(() => {});
    expect(await probe(target)).toBe('no answer within 2 s');
  });

  it('over TCP passes while the port is open, and not after', async () => {
    const { target, server } = await backend(() => {});
    expect(await probe({ ...target, path: undefined })).toBeUndefined();
    await once(server.close(), 'close');
    expect(await probe({ ...target, path: undefined })).toContain('ECONNREFUSED');
  });

  it('resolves no name', async () => {
    const { target, requests } = await backend((response) => response.end());
    expect(await probe({ ...target, host: 'localhost' })).toBe('its address is not an IP address');
    expect(requests).toEqual([]);
  });
});
