/**
 * Measures discovery mode, on gateways that it starts with APISIX_COMMAND. It has three parts:
 *
 * - `events` times 50 launches and 50 Spot warnings, each until a request shows the change.
 * - `requests` compares the gateway's CPU per request with a static upstream's, in alternating rounds.
 * - `pollers` measures the controller's CPU at rest for a minute with 300 pollers of the feed, and then without them.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'undici';
import { discovered, READ_KEY, startFollower } from '../gateway/follower.js';
import { ORDERS, openSite } from '../support/site.js';
import { compareCosts, cpuMicroseconds } from './support/cost.js';
import { atEnd, benchmark, percentile, printTable, until } from './support/run.js';

const STEADY = 3;
/** Keeps the lookups that events prompt within the controller's default rate limit of five calls a second. */
const GAP_MS = 200;

/** Each worker has its own poll, so a connection is made for each request, and may reach either. */
async function events(rounds) {
  const site = await openSite(atEnd);
  // No listing comes to the events' aid.
  site.configure({ refresh_interval: '1h', upstreams: [{ ...ORDERS, require_in_service: false }] });
  for (let at = 0; at < STEADY; at++) await site.launch();
  const controller = await site.run();
  const gateway = await startFollower({ controller: site.url, upstreams: { orders: discovered('orders') } });
  atEnd(gateway.stop);
  await until('traffic', async () => Object.keys(await gateway.tally('orders', 20)).length === STEADY);

  const samples = { 'State change to `running`': [], 'Spot warning': [] };
  async function time(times, event, id, shown) {
    await sleep(GAP_MS);
    const startedAt = performance.now();
    site.announce(event, id);
    await until(`the effect of ${event}`, async () => shown(await gateway.answer('orders')), { everyMs: 0 });
    times.push(performance.now() - startedAt);
  }
  for (let round = 0; round < rounds; round++) {
    const [joins, leaves] = Object.values(samples);
    const id = await site.launch();
    await time(joins, 'state', id, (answer) => answer === id);
    // Only a whole turn of both workers' round robins without it shows that it has left.
    let without = 0;
    await time(leaves, 'spot', id, (answer) => {
      without = answer === id ? 0 : without + 1;
      return without > 2 * (STEADY + 1);
    });
    await site.terminate(id);
  }
  await Promise.all([gateway.halt(), controller.stop()]);
  const rows = Object.entries(samples).map(([title, times]) => [
    title,
    times.length,
    ...[50, 99].map((percent) => `${percentile(times, percent).toFixed(1)} ms`),
  ]);
  printTable([['From a message to traffic', 'Samples', 'Median', 'p99'], ...rows]);
}

async function requests(rounds) {
  const site = await openSite(atEnd);
  site.configure({ refresh_interval: '1h' });
  const ids = await Promise.all(Array.from({ length: 30 }, () => site.launch()));
  const controller = await site.run();
  const nodes = ids.map((id) => ({ host: '127.0.0.1', port: Number(site.aws.instance(id).tags.port), weight: 100 }));
  const upstreams = { plain: { nodes, retries: 0 }, orders: discovered('orders') };
  const gateway = await startFollower({ controller: site.url, upstreams });
  atEnd(gateway.stop);
  await until('traffic', async () => (await gateway.tally('orders', 20))[503] === undefined);
  const request = async (name) => {
    const answer = await gateway.answer(name, { fresh: false });
    return { failure: ids.includes(answer) ? undefined : answer };
  };
  const routes = { plain: 'A static upstream', orders: '`discovery_type: ec2`' };
  await compareCosts({ pid: gateway.pid, request }, routes, { rounds, requests: 3000 });
  await Promise.all([gateway.halt(), controller.stop()]);
}

/** Polls as the Lua does, over a connection of its own. */
function startPoller(url, index) {
  const client = new Client(url);
  const poller = { isCaughtUp: false, stop: () => client.destroy() };
  void (async () => {
    for (let cursor = 'none'; !client.destroyed; ) {
      const query = { gateway: `gateway-${Math.floor(index / 5)}`, worker: `http.${index % 5}`, cursor, kept: 0 };
      const { body } = await client.request({
        method: 'GET',
        path: '/v1/feed',
        query,
        headers: { 'x-api-key': READ_KEY },
      });
      const heading = (await body.text()).slice(0, 200);
      [, cursor] = /"cursor":"([^"]+)"/.exec(heading);
      poller.isCaughtUp ||= heading.includes('"complete":true');
    }
  })().catch((error) => {
    if (!client.destroyed) throw error;
  });
  atEnd(poller.stop);
  return poller;
}

async function pollers({ pollers: amount, upstreams: size, 'per-upstream': perUpstream, seconds }) {
  const site = await openSite(atEnd);
  const upstreams = Array.from({ length: size }, (_, at) => ({
    name: `app-${at}`,
    tags: { app: `app-${at}` },
    port: 8080,
  }));
  for (const { tags } of upstreams) for (let at = 0; at < perUpstream; at++) site.aws.launch({ tags });
  site.configure({ refresh_interval: '30s', events: undefined, upstreams });
  const { pid } = await site.run();
  const isSynced = async () =>
    (await site.read('/v1/overview')).upstreams.filter(({ serving }) => serving).length === size;
  await until('every upstream', isSynced, { everyMs: 1000, limitMs: 300_000 });

  const startedAt = performance.now();
  const all = Array.from({ length: amount }, (_, index) => startPoller(site.url, index));
  await until('every poller', () => all.every(({ isCaughtUp }) => isCaughtUp));
  const caughtUpMs = performance.now() - startedAt;
  async function cost() {
    const before = cpuMicroseconds([pid]);
    await sleep(seconds * 1000);
    return `${((cpuMicroseconds([pid]) - before) / seconds / 10_000).toFixed(1)}% of a core`;
  }
  // Past the first listings, and the compiling that comes with them.
  await sleep(seconds * 500);
  const withPollers = await cost();
  const counted = (await site.read('/v1/status')).gateways.reduce((sum, { pollers }) => sum + pollers, 0);
  await Promise.all(all.map(({ stop }) => stop()));
  printTable([
    [
      'Pollers',
      'Upstreams',
      'Nodes',
      'All catch up from nothing',
      'The whole controller at rest',
      'Without the pollers',
    ],
    [counted, size, size * perUpstream, `${(caughtUpMs / 1000).toFixed(1)} s`, withPollers, await cost()],
  ]);
}

const options = {
  only: '',
  rounds: 50,
  'cost-rounds': 15,
  pollers: 300,
  upstreams: 1000,
  'per-upstream': 10,
  seconds: 60,
};

await benchmark({ options, limitMinutes: 20 }, async (given) => {
  const parts = {
    events: () => events(given.rounds),
    requests: () => requests(given['cost-rounds']),
    pollers: () => pollers(given),
  };
  if (given.only && !Object.hasOwn(parts, given.only)) throw new Error('--only: expected events, requests or pollers');
  for (const [name, part] of Object.entries(parts)) if (!given.only || given.only === name) await part();
});
