/** Many drains at once: how long a hook goes without a word from us, and what they cost. */
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/run.js';
import { metered, openEstate, REFRESH_MS, repeat, spread } from './estate.js';

const DRAIN_TIME = '60s';
const HOOK_CALLS = ['RecordLifecycleActionHeartbeat', 'CompleteLifecycleAction'];

export async function measureDrains(options) {
  const { drains, runs } = options;
  const estate = await openEstate(options);
  const { aws } = estate.fleet;
  await estate.grow(options.instances);
  const fleets = [...estate.services.values()];
  if (runs * Math.ceil(drains / fleets.length) >= fleets[0].length) {
    throw new Error(`${runs} runs of ${drains} drains would empty an upstream: raise --instances`);
  }
  const queue = aws.createQueue();
  const settings = { events: { queue_url: queue }, drain: { hooks: [{ name: 'drain', drain_time: DRAIN_TIME }] } };
  const { controller } = await estate.coldStart(settings);
  await until('a poll of the queue', () => aws.count('ReceiveMessage') > 0);

  /** From the events until every hook is completed. A wait runs from the event, or from the last call about it. */
  async function scaleIn() {
    const startedAt = performance.now();
    const ids = Array.from({ length: drains }, (_, serial) => fleets[serial % fleets.length].pop());
    const heardAt = new Map(ids.map((id) => [id, startedAt]));
    let waiting = drains;
    for (const id of ids) {
      void aws.scaleIn(id).then(() => waiting--);
      aws.announce(queue, 'terminate-action', id);
    }
    let [read, longestMs, calls] = [aws.calls.length, 0, 0];
    const done = () => {
      for (const { action, params } of aws.calls.slice(read)) {
        if (!HOOK_CALLS.includes(action) || !heardAt.has(params.InstanceId)) continue;
        longestMs = Math.max(longestMs, performance.now() - heardAt.get(params.InstanceId));
        heardAt.set(params.InstanceId, performance.now());
        calls += 1;
      }
      read = aws.calls.length;
      return waiting === 0;
    };
    await until('the end of every drain', done, { everyMs: 100, limitMs: 1_200_000 });
    for (const id of ids) aws.terminate(id);
    return { longestMs, calls, durationMs: performance.now() - startedAt };
  }

  console.log(`Draining ${drains} at once, ${runs} times.`);
  const results = await repeat(runs, () => metered(controller, scaleIn));
  const restMs = 3 * REFRESH_MS;
  const rest = await metered(controller, () => sleep(restMs));
  const ownCpu = ({ cpuSeconds, result }) => cpuSeconds - (rest.cpuSeconds * result.durationMs) / restMs;
  const row = (title, figure, unit) => [title, spread(results.map(figure), unit)];
  return [
    [`${drains} drains at once, of ${DRAIN_TIME} each`, 'apisix-ec2'],
    row('Longest wait for a heartbeat', ({ result }) => result.longestMs / 1000, 's'),
    row("CPU, with the fleet's refreshes meanwhile", ({ cpuSeconds }) => cpuSeconds, 's'),
    row('The same, less that of as long at rest', ownCpu, 's'),
    row('Until all are completed', ({ result }) => result.durationMs / 1000, 's'),
    row('Heartbeats and completions', ({ result }) => result.calls, 'calls'),
  ];
}
