/** What slow_start and zone_affinity cost the gateway for each request. See docs/performance.md. */
import { compareCosts } from './support/cost.js';
import { benchmark, until } from './support/run.js';
import { setStage } from './support/stage.js';

const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
const ROUTES = {
  plain: 'A static upstream, without the plugin',
  named: 'Both, by `upstream_id`, without the plugin',
  declared: 'A declaration',
  both: 'A declaration with both',
};

const options = { 'per-zone': 10, rounds: 40, requests: 1000 };

await benchmark({ options, limitMinutes: 20 }, async ({ 'per-zone': perZone, rounds, requests }) => {
  const stage = await setStage();
  const { gateway, aws, port } = stage;
  const node = await gateway.addNode(ZONES[0]);
  const launch = async (count, zones) =>
    (await Promise.all(zones.map((zone) => stage.launch(count, { group: 'orders', zone })))).flat();
  const declare = (name, fields) => stage.declare({ name, auto_scaling_group: 'orders', ...fields });

  // The node's own zone is short of weight, and ramps throughout, so both features are at work.
  const ids = await launch(perZone - 1, ZONES);
  await declare('both');
  await stage.serves('both', ids, [node]);
  await declare('both', { slow_start: '1h', zone_affinity: true });
  ids.push(...(await launch(1, ZONES.slice(1))), ...(await launch(1, ZONES.slice(0, 2))));
  await declare('declared');
  const nodes = ids.map((id) => ({ host: aws.instance(id).privateIp, port, weight: 100 }));
  await gateway.putRoute('plain', { upstream: { nodes, retries: 0 } });
  await gateway.putRoute('named', { upstream_id: (await gateway.stored('both')).id });
  for (const name of ['declared', 'both']) await stage.serves(name, ids, [node]);
  for (const name of ['plain', 'named']) await until(name, async () => (await node.request(name)).instance);

  await compareCosts(node, ROUTES, { rounds, requests });
});
