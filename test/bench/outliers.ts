/**
 * Compares `outliers` with other protections (its peers) under six faults that only traffic shows. Each pair of a peer
 * and a fault is a lane with its own nodes and its own requests, and several peers' lanes run side by side.
 *
 * A lane has 12 nodes in three zones, 200 requests a second, no retries, 1% errors on every node, and a health check
 * that always passes. The result is the number of failures beyond those, in the two minutes after the fault begins. A
 * run counts only if `fewest requests` is close to 27,000, so it needs a real gateway and an idle machine.
 *
 * - `node`, `zone`: One node, or the four of one zone, fail 30% of their requests.
 * - `canary`: A further node with a share of 5% fails half.
 * - `slow`: One node takes 100 ms in place of 10, and each of its requests counts as a failure.
 * - `shared`: All nodes fail half for 10 s.
 * - `refresh`: Batches of three nodes that fail half replace the old ones, with a warm-up of 20 s.
 *
 * outliers/peers.ts has each peer's settings.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { startNode as startGateway } from '../gateway/node.js';
import { Random } from '../simulation/world/random.js';
import { freeUrl } from '../support/ports.js';
import { PEERS } from './outliers/peers.js';
import { startClient, startNode } from './outliers/wire.js';
import { startController } from './support/controller.js';
import { startFleet } from './support/fleet.js';
import { openGateway } from './support/gateway.js';
import { atEnd, benchmark, printTable } from './support/run.js';

const NODES = 12;
const USUAL = { errorRatio: 0.01, delayMs: 10 };
const QUIET_MS = 15_000;
const FAULT_MS = 120_000;
const REFRESH = { batch: 3, warmUpMs: 20_000 };

/** Each tells how a node differs from the usual, so many milliseconds after the fault began. */
const FAULTS = {
  node: ({ index }) => index === 0 && { errorRatio: 0.3 },
  zone: ({ index }) => index % 3 === 0 && { errorRatio: 0.3 },
  canary: ({ index }) => index === NODES && { errorRatio: 0.5 },
  slow: ({ index }) => index === 0 && { delayMs: 10 * USUAL.delayMs },
  shared: (_, ms) => ms < 10_000 && { errorRatio: 0.5 },
  refresh: ({ index }) => index > NODES && { errorRatio: 0.5 },
};

let lanes = 0;

async function openLane(stage, peer, fault, seed) {
  const number = ++lanes;
  const [name, random] = [`lane-${number}`, new Random(1000 * seed + number)];
  const lane = { beganAt: Infinity, usualErrors: 0, slow: 0, batches: 0 };
  async function nodeAt(index, fields) {
    const place = { privateIp: `127.77.${number}.${index + 1}`, zone: `us-east-1${'abc'[index % 3]}` };
    const node = { index, spec: { id: `i-${number}0${100 + index}`, group: name, ...place, ...fields } };
    await startNode(place.privateIp, stage.port, () => {
      const ms = performance.now() - lane.beganAt;
      const { errorRatio, delayMs } = { ...USUAL, ...(ms >= 0 && FAULTS[fault](node, ms)) };
      // The errors that would have come anyway are counted here, so that their noise is not in the result.
      const luck = random.next();
      lane.usualErrors += Number(luck < USUAL.errorRatio);
      lane.slow += Number(delayMs > USUAL.delayMs);
      return { status: luck < errorRatio ? 500 : 200, delayMs };
    });
    return node;
  }
  const some = (amount, first, fields) =>
    Promise.all(Array.from({ length: amount }, (_, n) => nodeAt(first + n, fields)));
  const nodes = await some(NODES, 0);
  const canary = await some(Number(fault === 'canary'), NODES, { group: `${name}-canary`, image: 'ami-next' });
  const successors = await some(fault === 'refresh' ? NODES : 0, NODES + 1, { image: 'ami-next' });
  const { url, add, remove } = await PEERS[peer](stage, { name, nodes, canary, successors });

  /** Plays Auto Scaling: launch a batch, let it warm up, terminate as many old instances, and stop at an abandoned launch. */
  async function refresh() {
    stage.aws.setGroup(name, { desired: NODES, refresh: 'InProgress' });
    for (let at = 0; at < successors.length; at += REFRESH.batch) {
      const entered = await Promise.all(successors.slice(at, at + REFRESH.batch).map(add));
      lane.batches += Number(entered.includes(true));
      if (entered.includes(false)) return;
      await sleep(REFRESH.warmUpMs);
      for (const node of nodes.slice(at, at + REFRESH.batch)) void remove(node);
    }
  }

  return async () => {
    const client = startClient(url);
    await sleep(QUIET_MS);
    const harm = () => client.failed - lane.usualErrors + lane.slow;
    const before = harm();
    lane.beganAt = performance.now();
    void refresh();
    await sleep(FAULT_MS);
    const result = { extra: Math.max(0, harm() - before), batches: lane.batches, sent: client.sent };
    client.stop();
    return result;
  };
}

const options = { peers: 'outliers,unprotected,passive,haproxy', 'at-once': 4, seed: 1 };

await benchmark({ options, limitMinutes: 45 }, async ({ peers, 'at-once': atOnce, seed }) => {
  const names = peers === 'all' ? Object.keys(PEERS) : peers.split(',');
  if (names.some((name) => !PEERS[name])) throw new Error(`--peers: expected all, or some of ${Object.keys(PEERS)}`);
  const [gateway, { aws, port }, controllerUrl] = [await openGateway(), await startFleet(), await freeUrl()];
  const [key, queue] = ['bench-gateway-key', aws.createQueue()];
  const node = await startGateway({ attr: { controllers: [controllerUrl], key }, workers: 2 });
  atEnd(node.stop);
  startController(gateway, aws, {
    ...{ listen: new URL(controllerUrl).host, gateway_key: key, events: { queue_url: queue } },
    launch: { hooks: [{ name: 'launch' }] },
    drain: { hooks: [{ name: 'drain', drain_time: '1s' }] },
  });
  const stage = { gateway, aws, port, queue, proxyUrl: node.proxyUrl };

  const rows = [];
  for (let at = 0; at < names.length; at += atOnce) {
    const some = names.slice(at, at + atOnce);
    const open = (peer) => Promise.all(Object.keys(FAULTS).map((fault) => openLane(stage, peer, fault, seed)));
    const opened = await Promise.all(some.map(open));
    const results = await Promise.all(opened.map((runs) => Promise.all(runs.map((run) => run()))));
    for (const [index, ofPeer] of results.entries()) {
      const extras = ofPeer.map(({ extra }) => extra);
      rows.push([
        some[index],
        ...extras,
        extras.reduce((sum, each) => sum + each),
        ofPeer.at(-1).batches,
        Math.min(...ofPeer.map(({ sent }) => sent)),
      ]);
    }
  }
  printTable([['Extra failures', ...Object.keys(FAULTS), 'in all', 'batches in service', 'fewest requests'], ...rows]);
});
