/**
 * Measures what a declaration, shares, zones, sticky sessions and counting cost the gateway for each request. It reads
 * the CPU time of four workers over 200 alternating rounds of 100 requests, and compares each row with a static
 * upstream. The ratios rise when other work shares the cores.
 *
 * Ours is the routes' only plugin, so shortcut.lua runs it directly. Beside another plugin or a global rule, APISIX
 * runs it like any plugin, and the row with a plugin that does nothing shows what that adds.
 *
 * docs/performance.md has the results.
 */
import { Pool } from 'undici';
import { startNode } from '../gateway/node.js';
import { freeUrl } from '../support/ports.js';
import { compareCosts } from './support/cost.js';
import { atEnd, benchmark, until } from './support/run.js';
import { setStage } from './support/stage.js';

const GATEWAY_KEY = 'bench-gateway-key';
const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
const USERS = 1000;
/** The gateway counts and reports the requests of every row but the first two. */
const ROWS = {
  plain: 'A static upstream, without the plugin',
  idle: 'A static upstream by `upstream_id`, with a plugin that does nothing',
  declared: 'A declaration',
  steered: 'With a canary, and slow_start and zone_affinity where the balancer allows them',
  returning: 'The same with `sticky`, where every request has its cookie',
  arriving: 'The same, where no request has a cookie and every response sets one',
  named: '`sticky` with cookies, by `upstream_id`, without the plugin',
};
const ROUTES = { returning: 'sticky', arriving: 'sticky' };

/** A gateway node that reports. The rows `returning` and `named` send the cookies of `users`, in turn. */
async function startReportingNode(owner, controller) {
  const node = await startNode({ attr: { zone: ZONES[0], controllers: [controller], key: GATEWAY_KEY }, workers: 4 });
  atEnd(node.stop);
  const pool = new Pool(node.proxyUrl);
  atEnd(() => pool.destroy());
  const users = [];
  let turn = 0;
  async function request(row) {
    const cookie = ['returning', 'named'].includes(row) ? users[turn++ % users.length] : undefined;
    const path = `/${owner}-${ROUTES[row] ?? row}`;
    const { statusCode, headers, body } = await pool.request({ method: 'GET', path, headers: { cookie } });
    const [instance, newCookie] = [await body.text(), headers['set-cookie']?.split(';')[0]];
    if (statusCode !== 200) return { failure: statusCode };
    if (cookie && newCookie) return { failure: 'a cookie that was not honoured' };
    return row === 'arriving' && !newCookie ? { failure: 'no cookie' } : { instance, newCookie };
  }
  return { pid: node.pid, request, users };
}

const options = { 'per-zone': 10, rounds: 200, requests: 100, type: 'roundrobin', rows: Object.keys(ROWS).join() };

await benchmark({ options, limitMinutes: 20 }, async ({ 'per-zone': perZone, rounds, requests, type, rows }) => {
  const titles = Object.fromEntries(['plain', ...rows.split(',')].map((row) => [row, ROWS[row]]));
  if (Object.values(titles).includes(undefined)) throw new Error(`--rows: expected some of ${options.rows}`);
  const url = await freeUrl();
  const stage = await setStage(() => ({ listen: new URL(url).host, gateway_key: GATEWAY_KEY }));
  const { gateway, aws, port } = stage;
  const node = await startReportingNode(gateway.owner, url);
  const launch = async (count, zones, group = 'orders') =>
    (await Promise.all(zones.map((zone) => stage.launch(count, { group, zone })))).flat();
  // Under chash, every request is from another user.
  const upstream = { type, hash_on: 'vars_combinations', key: '$request_id' };
  const sources = [{ auto_scaling_group: 'orders' }, { auto_scaling_group: 'orders-canary', share: 5 }];
  const steering = ['roundrobin', 'least_conn'].includes(type) && { slow_start: '1h', zone_affinity: true };
  async function declareBoth(fields) {
    await stage.declare({ name: 'steered', sources, upstream, ...fields });
    await stage.declare({ name: 'sticky', sources, upstream, sticky: true, ...fields });
  }

  // The node's own zone is short of weight, and ramps throughout, so both features are at work.
  const ids = [...(await launch(perZone - 1, ZONES)), ...(await launch(1, ZONES.slice(2), 'orders-canary'))];
  await declareBoth({});
  for (const name of ['steered', 'sticky']) await stage.serves(name, ids, [node]);
  await declareBoth(steering);
  ids.push(...(await launch(1, ZONES.slice(1))), ...(await launch(1, ZONES.slice(0, 2))));
  await stage.declare({ name: 'declared', auto_scaling_group: 'orders*', upstream });
  const nodes = ids.map((id) => ({ host: aws.instance(id).privateIp, port, weight: 100 }));
  await gateway.putRoute('plain', { upstream: { ...upstream, nodes, retries: 0 } });
  const plain = await gateway.putUpstream('idle', { ...upstream, nodes, retries: 0 });
  await gateway.putRoute('idle', { upstream_id: plain, plugins: { 'client-control': {} } });
  await gateway.putRoute('named', { upstream_id: (await gateway.stored('sticky')).id });
  for (const name of ['declared', 'steered', 'sticky']) await stage.serves(name, ids, [node]);
  for (const name of ['plain', 'idle', 'named']) await until(name, async () => (await node.request(name)).instance);
  while (node.users.length < USERS) node.users.push((await node.request('arriving')).newCookie);
  await until('the requests to be counted', async () => {
    const reply = await fetch(`${url}/v1/upstreams/${gateway.owner}-sticky`, { headers: { 'x-api-key': GATEWAY_KEY } });
    return (await reply.json()).traffic?.requests_per_second > 0;
  });

  await compareCosts(node, titles, { rounds, requests });
});
