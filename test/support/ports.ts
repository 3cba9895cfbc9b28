/**
 * Ports for a program that must be told its port in advance, or keep it over a restart. They lie below the range that
 * the kernel hands out, where any outgoing connection could take one first.
 */
import { once } from 'node:events';
import { createServer } from 'node:net';

const [FIRST, AMOUNT] = [25_000, 7000];
let next = Math.floor(Math.random() * AMOUNT);

export async function freePorts(amount) {
  const ports = [];
  for (let tried = 0; ports.length < amount; tried++) {
    if (tried === AMOUNT) throw new Error('no port is free');
    const port = FIRST + (next++ % AMOUNT);
    const server = createServer().listen(port, '127.0.0.1');
    if (!(await once(server, 'listening').catch(() => false))) continue;
    await once(server.close(), 'close');
    ports.push(port);
  }
  return ports;
}

/** Where nothing listens. */
export async function freeUrl() {
  return `http://127.0.0.1:${(await freePorts(1))[0]}`;
}
