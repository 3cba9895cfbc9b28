/**
 * Measures the time from a message on the queue until the gateway's traffic changes. Each round launches an instance
 * and takes it out again, for each of four kinds of message. Requests are sent back to back until their answers show
 * the change. The refresh interval is an hour, so only the event can cause it.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { startController } from './support/controller.js';
import { startFleet } from './support/fleet.js';
import { openGateway } from './support/gateway.js';
import { benchmark, percentile, printTable, until } from './support/run.js';

const NAME = 'orders';
/** Launched a minute ago: an event's time is in whole seconds, and a Spot warning from before a launch is void. */
const SPEC = { tags: { app: NAME }, group: NAME, launchedAt: Date.now() - 60_000 };
/** Instances that stay, beside the one that comes and goes. */
const STEADY = 3;
/** Keeps the look-ups that events prompt within the controller's default rate limit of five calls a second. */
const GAP_MS = 200;

/** What happens to the instance, and the event that tells of it. */
const DEPARTURES = [
  { title: 'Spot warning', event: 'spot', changes: {} },
  { title: 'Terminate action', event: 'terminate-action', changes: { lifecycle: 'Terminating:Wait' } },
  { title: 'State change to `shutting-down`', event: 'state', changes: { state: 'shutting-down' } },
  { title: 'Tag change that deselects', event: 'tags', changes: { tags: { app: 'other' } } },
];

await benchmark({ options: { rounds: 100 }, limitMinutes: 30 }, async ({ rounds }) => {
  const gateway = await openGateway();
  const fleet = await startFleet();
  const { aws, port } = fleet;
  const queue = aws.createQueue();
  const steady = await Promise.all(Array.from({ length: STEADY }, () => fleet.launch(SPEC)));
  await gateway.declare({ name: NAME, tags: SPEC.tags, port, upstream: { retries: 0 } });
  // No listing comes to the events' aid.
  startController(gateway, aws, { refresh_interval: '1h', events: { queue_url: queue } });
  await until('the first nodes', () => gateway.holds(NAME, steady));
  await until('a poll of the queue', () => aws.count('ReceiveMessage') > 0);

  const samples = new Map();
  /** Sends requests back to back, until `shown` sees the change in who answers. */
  async function time(title, event, id, shown) {
    const startedAt = performance.now();
    aws.announce(queue, event, id);
    const look = async () => {
      const { instance, failure } = await gateway.request(NAME);
      if (failure) throw new Error(`a request failed with ${failure}`);
      return shown(instance);
    };
    await until(`the effect of: ${title}`, look, { everyMs: 0 });
    samples.set(title, [...(samples.get(title) ?? []), performance.now() - startedAt]);
  }

  for (let round = 0; round < rounds; round++) {
    for (const { title, event, changes } of DEPARTURES) {
      const id = await fleet.launch(SPEC);
      await sleep(GAP_MS);
      await time('State change to `running`', 'state', id, (instance) => instance === id);
      await sleep(GAP_MS);
      aws.update(id, changes);
      // Only a whole turn of the round robin without it shows that it has left.
      let without = 0;
      await time(title, event, id, (instance) => {
        without = instance === id ? 0 : without + 1;
        return without > STEADY;
      });
      await fleet.terminate(id);
    }
  }

  const rows = [...samples, ['All', [...samples.values()].flat()]].map(([title, times]) => [
    title,
    times.length,
    ...[50, 99, 100].map((percent) => `${percentile(times, percent).toFixed(1)} ms`),
  ]);
  printTable([['Message', 'Samples', 'Median', 'p99', 'Longest'], ...rows]);
});
