/** A gateway, a fleet whose applications can fall sick, and a controller that takes commands. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { shut } from '../../../examples/sandbox/gateway.js';
import { startController } from './controller.js';
import { startFleet } from './fleet.js';
import { openGateway } from './gateway.js';
import { atEnd, until } from './run.js';

/** `settingsFor` is given the event queue's URL. */
export async function setStage(settingsFor = () => ({})) {
  const gateway = await openGateway();
  if (gateway.standIn) throw new Error('this benchmark needs a real gateway: see docs/performance.md');
  const { aws, port } = await startFleet();
  const queue = aws.createQueue();
  const start = () => startController(gateway, aws, { refresh_interval: '1s', ...settingsFor(queue) });
  let controller = start();

  /** These answer every request, and every probe, with 500. */
  const sick = new Set();
  const servers = new Map();
  atEnd(() => Promise.all([...servers.values()].map(shut)));

  async function post(path, body = {}) {
    const { url } = await until('the status API', () => controller.said('status API listening')[0]);
    const headers = { 'x-api-key': gateway.key, 'content-type': 'application/json' };
    const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`POST ${path} gave ${response.status}: ${text}`);
  }

  async function launchOne(spec, isSick) {
    const { id, privateIp } = aws.launch(spec);
    if (isSick) sick.add(id);
    const answer = (_request, response) => response.writeHead(sick.has(id) ? 500 : 200).end(id);
    servers.set(id, createServer({ keepAliveTimeout: 0 }, answer));
    await once(servers.get(id).listen(port, privateIp), 'listening');
    return id;
  }

  return {
    gateway,
    aws,
    port,
    queue,
    sick,
    post,

    /** Gives their ids. */
    launch: (count, spec, { isSick = false } = {}) =>
      Promise.all(Array.from({ length: count }, () => launchOne(spec, isSick))),

    /** Cuts off the requests in flight, too. */
    async terminate(id) {
      const server = servers.get(id);
      servers.delete(id);
      await shut(server);
      aws.terminate(id);
    },

    /** With retries off, so that every wrong node shows. Resolves once the controller has read it. */
    async declare(declaration) {
      await gateway.declare({ port, ...declaration, upstream: { retries: 0, ...declaration.upstream } });
      await post('/v1/scan');
    },

    /** Waits until the upstream holds just these instances, and every worker has had time to load it. */
    async serves(name, instanceIds, nodes = [gateway]) {
      await until(`${name} to hold ${instanceIds.length} nodes`, () => gateway.holds(name, instanceIds));
      const send = () => Promise.all(nodes.flatMap((node) => Array.from({ length: 20 }, () => node.request(name))));
      await until(`${name} to serve`, async () =>
        (await send()).every(({ instance }) => instanceIds.includes(instance)),
      );
    },

    async crashAndRestart() {
      await controller.stop('SIGKILL');
      controller = start();
      await post('/v1/scan');
    },
  };
}
