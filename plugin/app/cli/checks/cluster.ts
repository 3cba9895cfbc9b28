/**
 * Checks that all Admin API addresses lead to one etcd, by comparing what they list. With two clusters, each write
 * would reach only one.
 */
import { AdminClient } from '../../../../admin-client/index.js';
import { gatewayPorts } from '../../../adapters/gateway/ports.js';
import { DECLARING_COLLECTIONS } from '../../../declarations/resources.js';
import { messageOf } from '../../../lib/log.js';
import type { GatewaySettings } from '../../../model/settings.js';
import { type Check, failed, ok, warning } from './check.js';

const MEND = 'List the addresses of one cluster in gateway.url, and run a controller for each cluster.';

export async function checkCluster(settings: GatewaySettings): Promise<Check[]> {
  const [first, ...others] = settings.urls;
  if (first === undefined) return [];
  const checks: Check[] = [];
  let before: Map<string, string> | undefined;
  for (const url of others) {
    try {
      before ??= await versionsAt(settings, first);
      const theirs = await versionsAt(settings, url);
      const after = await versionsAt(settings, first);
      checks.push(compare(`${first} and ${url}`, before, theirs, after));
      before = after;
    } catch (error) {
      checks.push(failed('gateway-cluster', messageOf(error), MEND));
    }
  }
  return checks;
}

type Versions = ReadonlyMap<string, string>;

/**
 * etcd's reads are linearizable. So if a resource is the same in `before` and `after`, a read between them must show it
 * too.
 */
function compare(both: string, before: Versions, theirs: Versions, after: Versions): Check {
  const steady = [...before.keys(), ...theirs.keys()].filter((place) => before.get(place) === after.get(place));
  const differing = steady.find((place) => before.get(place) !== theirs.get(place));
  if (differing)
    return failed('gateway-cluster', `${both} are different clusters: they disagree on ${differing}`, MEND);
  if (steady.length > 0) return ok('gateway-cluster', `${both} are of one cluster`);
  const mend = 'Run doctor again once there is a route.';
  return warning('gateway-cluster', `${both} hold nothing yet that shows whether they are of one cluster`, mend);
}

/** Gives the version of each resource, by place. */
async function versionsAt(settings: GatewaySettings, url: string): Promise<Map<string, string>> {
  const client = new AdminClient({ ...settings, urls: [url] });
  try {
    const { declarations, store } = gatewayPorts(client);
    const versions = new Map((await store.list()).items.map(({ id, version }) => [`upstreams/${id}`, version]));
    for (const collection of DECLARING_COLLECTIONS) {
      for (const { id, createdIndex, value } of (await declarations.list(collection)).items) {
        versions.set(`${collection}/${id}`, `${createdIndex}/${value.create_time}`);
      }
    }
    return versions;
  } finally {
    await client.close();
  }
}
