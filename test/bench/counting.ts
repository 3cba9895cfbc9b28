/**
 * Measures what counting costs a gateway for each request, and what the reports cost the controller. The first part
 * compares the gateway's CPU time on a counted upstream and on two that are not counted, whose difference shows the
 * noise. In the second, 300 simulated workers report on 10,000 nodes in 1,000 upstreams, at each of `--rates`. It needs
 * a real gateway and an idle machine.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'undici';
import { discovered, startFollower } from '../gateway/follower.js';
import { Random } from '../simulation/world/random.js';
import { openSite } from '../support/site.js';
import { compareCosts, cpuMicroseconds } from './support/cost.js';
import { atEnd, benchmark, printTable, until } from './support/run.js';

const KEY = 'bench-gateway-key';

/** Two upstreams with the same nodes, of which the gateway takes one for ours. */
async function gateway({ rounds }) {
  const site = await openSite(atEnd);
  const ids = await Promise.all(Array.from({ length: 12 }, () => site.launch()));
  site.configure({ gateway_key: KEY, refresh_interval: '30s' });
  const controller = await site.run();
  const nodes = ids.map((id) => ({ host: '127.0.0.1', port: Number(site.aws.instance(id).tags.port), weight: 100 }));
  const counted = { nodes, id: 'ec2-orders', labels: { 'managed-by': 'apisix-ec2' } };
  const upstreams = { orders: discovered('orders'), plain: { nodes }, counted, control: { nodes } };
  const node = await startFollower({ controller: site.url, key: KEY, upstreams });
  atEnd(node.stop);
  const isCounted = async () => (await site.read('/v1/upstreams/orders')).cohorts?.[0]?.tries > 0;
  await until('a report', () => node.answer('counted').then(isCounted));
  const request = async (name) => {
    const answer = await node.answer(name, { fresh: false });
    return { failure: ids.includes(answer) ? undefined : answer };
  };
  await compareCosts(
    { pid: node.pid, request },
    { plain: 'Not counted', counted: 'Counted', control: 'Not counted, to show the noise' },
    { rounds, requests: 1000 },
  );
  await Promise.all([node.halt(), controller.stop()]);
}

/** A report of so many requests, each to any node, with 1% errors and times over eight buckets. */
function trafficOf(upstreams, requests, random) {
  const rows = upstreams.map(() => new Map());
  for (let left = requests; left > 0; left--) {
    const at = random.int(0, upstreams.length - 1);
    const { host, port } = random.pick(upstreams[at].nodes);
    const row = rows[at].get(host) ?? { address: `${host}:${port}`, errors: 0, times: new Map() };
    const bucket = random.int(14, 21);
    row.times.set(bucket, (row.times.get(bucket) ?? 0) + 1);
    row.errors += Number(random.chance(0.01));
    rows[at].set(host, row);
  }
  const rowOf = ({ address, errors, times }) => [address, errors, 0, 20, ...[...times].flat()];
  const all = upstreams.map(({ name }, at) => ({ name, nodes: [...rows[at].values()].map(rowOf) }));
  return JSON.stringify(all.filter(({ nodes }) => nodes.length > 0));
}

/** Reports as the Lua does, over a connection of its own. */
function startWorker(url, index, trafficOver, waits) {
  const client = new Client(url);
  void (async () => {
    for (let waitMs = 1000; !client.destroyed; await sleep(waitMs)) {
      const body = `{"gateway":"gateway-${index % 50}","worker":"http.${index}","traffic":${trafficOver(waitMs)}}`;
      const reply = await client.request({ method: 'POST', path: '/v1/reports', headers: { 'x-api-key': KEY }, body });
      waitMs = (await reply.body.json()).next_ms;
      waits.push(waitMs);
    }
  })().catch((error) => {
    if (!client.destroyed) throw error;
  });
  atEnd(() => client.destroy());
  return client;
}

async function controller({ workers, upstreams: size, seconds, rates, profile }) {
  const site = await openSite(atEnd);
  const declared = Array.from({ length: size }, (_, at) => ({ name: `app-${at}`, tags: { app: `app-${at}` } }));
  for (const { tags } of declared) for (let at = 0; at < 10_000 / size; at++) site.aws.launch({ tags });
  site.configure({ gateway_key: KEY, refresh_interval: '1h', events: undefined, upstreams: declared });
  const { pid } = await site.run(profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`] : []);
  const isSynced = async () =>
    (await site.read('/v1/overview')).upstreams.filter(({ serving }) => serving).length === size;
  await until('every upstream', isSynced, { everyMs: 1000, limitMs: 300_000 });
  const { upstreams } = await site.read('/v1/upstreams');
  async function cores(waits = []) {
    await sleep(seconds * 500);
    const before = cpuMicroseconds([pid]);
    waits.length = 0;
    await sleep(seconds * 1000);
    return ((cpuMicroseconds([pid]) - before) / seconds / 1e6).toFixed(3);
  }
  const rows = [['No reports', '', await cores()]];
  for (const perSecond of rates.split(',').map(Number)) {
    const [random, bodies, waits] = [new Random(perSecond), new Map(), []];
    function trafficOver(ms) {
      const key = [Math.max(1, Math.round(ms / 1000)), random.int(0, 49)];
      if (!bodies.has(`${key}`)) bodies.set(`${key}`, trafficOf(upstreams, key[0] * perSecond, random));
      return bodies.get(`${key}`);
    }
    const clients = Array.from({ length: workers }, (_, index) => startWorker(site.url, index, trafficOver, waits));
    const cost = await cores(waits);
    rows.push([workers * perSecond, `${((seconds * workers) / waits.length).toFixed(1)} s`, cost]);
    await Promise.all(clients.map((client) => client.destroy()));
  }
  printTable([['Requests a second', 'Between reports', 'Cores, of the whole controller'], ...rows]);
}

/** `rates` are the requests that each worker has in a second. */
const options = { only: '', rounds: 60, workers: 300, upstreams: 1000, seconds: 40, rates: '10,100,300', profile: '' };

await benchmark({ options, limitMinutes: 20 }, async (given) => {
  const parts = { gateway, controller };
  if (given.only && !Object.hasOwn(parts, given.only)) throw new Error('--only: expected gateway or controller');
  for (const [name, part] of Object.entries(parts)) if (!given.only || given.only === name) await part(given);
});
