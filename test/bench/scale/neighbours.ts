/** From an event about one of our nodes to traffic, beside upstreams with raw filters and other people's events. */
import { setTimeout as sleep } from 'node:timers/promises';
import { atEnd, percentile, until } from '../support/run.js';
import { openEstate, repeat, specOf, spread } from './estate.js';

const UPSTREAMS = 100;
/** A run then spans two refreshes, which queue the hundred listings at our rate limit. */
const GAP_MS = 600;
const FOREIGN_MS = 1000;

export async function measureNeighbours(options) {
  const estate = await openEstate(options);
  const { gateway, fleet, services } = estate;
  const { aws, port } = fleet;
  await estate.grow(options.instances);
  // By instance type, which only AWS can judge: a filter on a tag would share its calls.
  const names = await repeat(UPSTREAMS, async (serial) => {
    const name = `raw-${serial}`;
    const launch = (index) => fleet.launch({ ...specOf(name, index), type: name });
    services.set(name, await repeat(options.runs + 1, launch));
    await gateway.declare({
      name,
      port,
      filters: [{ name: 'instance-type', values: [name] }],
      upstream: { retries: 0 },
    });
    return name;
  });
  const queue = aws.createQueue();
  const { controller } = await estate.coldStart({ events: { queue_url: queue } });
  await until('a poll of the queue', () => aws.count('ReceiveMessage') > 0);
  const foreign = setInterval(() => aws.announce(queue, 'state', aws.launch(specOf('theirs', 0)).id), FOREIGN_MS);
  atEnd(() => clearInterval(foreign));

  /** Sends requests back to back, until a whole turn of the round robin goes without the instance. */
  async function departure(name) {
    const next = sleep(GAP_MS);
    const id = services.get(name).pop();
    aws.update(id, { state: 'shutting-down' });
    const startedAt = performance.now();
    aws.announce(queue, 'state', id);
    let without = 0;
    const gone = async () => {
      const { instance, failure } = await gateway.request(name);
      if (failure) throw new Error(`a request failed with ${failure}`);
      without = instance === id ? 0 : without + 1;
      return without > services.get(name).length;
    };
    await until(`the removal of ${id}`, gone, { everyMs: 0, limitMs: 120_000 });
    const ms = performance.now() - startedAt;
    await next;
    return ms;
  }

  console.log(`Timing ${UPSTREAMS} events in each of ${options.runs} runs.`);
  const runs = await repeat(options.runs, () => repeat(UPSTREAMS, (serial) => departure(names[serial])));
  const at = (percent) =>
    spread(
      runs.map((samples) => percentile(samples, percent)),
      'ms',
      0,
    );
  return [
    [`Beside ${UPSTREAMS} raw-filter upstreams and a foreign event each second`, 'apisix-ec2'],
    ['An event about one of our nodes to traffic, median', at(50)],
    ['The same, p99', at(99)],
    ['Listings that failed', controller.said('cannot list instances; nodes stay as they are').length],
  ];
}
