/**
 * Counts failed requests and times stale nodes while etcd, the controller and EC2 fail. Each fault happens three times
 * under steady load with retries off, and one instance is replaced while it lasts. "Stale" is the longest time for
 * which the wrong nodes are stored, once the Admin API answers.
 *
 * With a real gateway, it stops and kills the process in APISIX_ETCD_PID, so give it an etcd that was started for this
 * purpose. `--etcd-start` must start that etcd again on the same data, and print its process id last.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { startController } from './support/controller.js';
import { controlEtcd } from './support/etcd.js';
import { startFleet } from './support/fleet.js';
import { openGateway } from './support/gateway.js';
import { startLoad } from './support/load.js';
import { startRelay } from './support/relay.js';
import { benchmark, percentile, printTable, until } from './support/run.js';

const NAME = 'orders';
const SPEC = { tags: { app: NAME }, group: NAME };
const INSTANCES = 6;
const DRAIN_TIME = '5s';
/** A stored node set counts as settled when it has been right for this long. */
const SETTLED_MS = 5000;
const LOOK_EVERY_MS = 20;

/** The fleet as Auto Scaling runs it: an instance stops only when its hook has been completed. */
class Group {
  /** The instances that ought to be nodes. */
  serving = [];
  #stopping = [];

  constructor(fleet) {
    this.fleet = fleet;
    this.queue = fleet.aws.createQueue();
  }

  async scaleOut() {
    const id = await this.fleet.launch(SPEC);
    this.serving.push(id);
    this.fleet.aws.announce(this.queue, 'state', id);
  }

  scaleIn() {
    const id = this.serving.shift();
    this.#stopping.push(this.fleet.aws.scaleIn(id).then(() => this.fleet.terminate(id)));
    this.fleet.aws.announce(this.queue, 'terminate-action', id);
  }

  drained() {
    return Promise.all(this.#stopping.splice(0));
  }
}

/** Each replaces one instance while its fault lasts, and resolves when the fault is over. */
function faultsOf({ group, relay, etcd, controller }) {
  /** Gives the function that lets the write go on. It will be stale as soon as the group has scaled in. */
  async function beginWrite() {
    const held = relay.holdNextWrite();
    await group.scaleOut();
    return held;
  }

  const etcdFault = (begin, lastsMs) => async () => {
    const release = await beginWrite();
    begin();
    release();
    group.scaleIn();
    await sleep(lastsMs);
    await etcd.heal();
  };

  return {
    'etcd stalls for 3 s, mid-write': etcdFault(etcd.stall, 3000),
    'etcd stalls for 15 s, mid-write': etcdFault(etcd.stall, 15_000),
    'etcd is killed mid-write, and started after 5 s': etcdFault(etcd.kill, 5000),

    async 'The controller is killed mid-write, and started at once'() {
      const release = await beginWrite();
      release();
      await controller.kill();
      group.scaleIn();
      controller.start();
    },

    async "The same, and its write lands after its successor's"() {
      const release = await beginWrite();
      await controller.kill();
      group.scaleIn();
      controller.start();
      await controller.caughtUp();
      await sleep(1000 * Math.random());
      release();
    },

    async 'EC2 answers 503 for 35 s'() {
      const heal = group.fleet.aws.fail('unavailable', { service: 'ec2' });
      await group.scaleOut();
      group.scaleIn();
      await sleep(35_000);
      heal();
    },
  };
}

/** The longest time for which the stored nodes are wrong, from the Admin API's first answer until they have settled. */
async function longestStaleMs(isRight) {
  let staleSince = null;
  let lastRightAt = null;
  let rightSince = null;
  let longestMs = 0;
  const look = async () => {
    const right = await isRight().catch(() => undefined);
    const now = performance.now();
    if (right === undefined) return false;
    // A stretch is counted from the look before it to the look after it, so it is never understated.
    if (staleSince !== null) longestMs = Math.max(longestMs, now - staleSince);
    staleSince = right ? null : (staleSince ?? lastRightAt ?? now);
    rightSince = right ? (rightSince ?? now) : null;
    if (right) lastRightAt = now;
    return right && now - rightSince >= SETTLED_MS;
  };
  await until('the stored nodes to settle', look, { everyMs: LOOK_EVERY_MS, limitMs: 180_000 });
  return longestMs;
}

const options = { rounds: 3, watch: false, 'etcd-start': '' };

await benchmark({ options, limitMinutes: 45 }, async ({ rounds, watch, 'etcd-start': startCommand }) => {
  const gateway = await openGateway();
  if (watch && !gateway.etcd) throw new Error('--watch needs a real gateway and APISIX_ETCD_URL');
  const etcd = controlEtcd(gateway, startCommand);
  const relay = await startRelay(gateway);
  const group = new Group(await startFleet({ workMs: 20 }));
  const { aws, port } = group.fleet;
  for (let count = 0; count < INSTANCES; count++) await group.scaleOut();
  await gateway.declare({ name: NAME, auto_scaling_group: NAME, port, upstream: { retries: 0 } });

  const settings = {
    gateway: { url: relay.url },
    etcd: watch ? gateway.etcd : undefined,
    events: { queue_url: group.queue },
    drain: { hooks: [{ name: 'drain', drain_time: DRAIN_TIME }] },
  };
  const isRight = () => gateway.holds(NAME, group.serving);
  let running = null;
  const controller = {
    start() {
      running = startController(gateway, aws, settings);
    },
    kill: () => running.stop('SIGKILL'),
    caughtUp: () => until('the right nodes', isRight),
  };
  controller.start();
  await controller.caughtUp();
  await until('the first answer', async () => (await gateway.request(NAME)).instance);

  const rows = [];
  for (const [title, cause] of Object.entries(faultsOf({ group, relay, etcd, controller }))) {
    console.log(title);
    const load = startLoad(gateway, NAME);
    const stale = [];
    for (let round = 0; round < rounds; round++) {
      await cause();
      stale.push(await longestStaleMs(isRight));
      await group.drained();
    }
    // Time for a request to find out, if the gateway still routes to the instance that stopped last.
    await sleep(1000);
    const { sent, failed } = await load.stop();
    rows.push([
      title,
      sent,
      failed,
      ...[50, 100].map((percent) => `${(percentile(stale, percent) / 1000).toFixed(2)} s`),
    ]);
  }
  printTable([[`Fault, ${rounds} times each`, 'Requests', 'Failed', 'Stale, median', 'Stale, longest'], ...rows]);
});
