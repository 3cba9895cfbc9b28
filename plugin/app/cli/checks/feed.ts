/** The checks of discovery mode, where there is no Admin API to ask: the state_dir, and who polls the feed. */
import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { FileReader, SET_ASIDE_SUFFIX } from '../../../adapters/files/reader.js';
import { countUpstreams } from '../../../controller/gateway-record.js';
import { messageOf } from '../../../lib/log.js';
import { count } from '../../../lib/words.js';
import type { ControllerStatus } from '../../../model/status.js';
import { type Check, failed, ok, skipped, warning } from './check.js';

export const FOLLOWER_MEND =
  "In each gateway's config.yaml, load the files under `apisix-ec2 lua-path` (extra_lua_path: DIR/?.lua and " +
  'lua_module_hook: aws-discovery-hook), and set discovery: {ec2: {}} and plugin_attr.ec2-upstream: ' +
  '{controllers: [URL], key: GATEWAY_KEY}. Put the plugin on each route, or give it upstream: {discovery_type: ec2, service_name: NAME}.';
const DAMAGE_MEND =
  "The controller sets a damaged file aside, and makes it anew from a gateway's copy or from EC2. Delete the .damaged file.";
const MAX_LAG_MS = 5000;

export async function checkStateDir(stateDir: string): Promise<Check[]> {
  const reader = new FileReader(stateDir);
  try {
    let existing = reader.folder;
    while (!existsSync(existing)) existing = dirname(existing);
    accessSync(existing, constants.W_OK);
    const { items, gaps } = await reader.list();
    const setAside = (await reader.fileNames())
      .filter((name) => name.endsWith(SET_ASIDE_SUFFIX))
      .map((name) => join(reader.folder, name))
      .filter((path) => !gaps.some((gap) => gap.includes(path)));
    return [
      ok('state-dir', `${stateDir} can be written, and holds ${countUpstreams(items)}`),
      ...gaps.map((gap) => failed('state-dir', gap, DAMAGE_MEND)),
      ...setAside.map((path) => warning('state-dir', `${path} was set aside, and has been replaced`, DAMAGE_MEND)),
    ];
  } catch (error) {
    return [failed('state-dir', messageOf(error), "Set state_dir to a folder that the controller's user can write.")];
  }
}

/** `status` is the running controller's status, or the error from asking for it. */
export function checkFeed(status: ControllerStatus | Error, hasOwnKey: boolean): Check[] {
  const keyMend =
    'Set gateway_key_file (or read_key_file, if traffic is not to be measured), and give the gateways that key.';
  const key = hasOwnKey
    ? []
    : [warning('feed-key', 'there is no gateway_key or read_key, so gateways need one that can eject', keyMend)];
  if (status instanceof Error) return [...key, skipped('feed', `which gateways poll is not known: ${status.message}`)];
  if (status.gateways.length === 0) return [...key, warning('feed', 'no gateway polls the feed', FOLLOWER_MEND)];
  const lagging = status.gateways.filter(({ lag_ms: lagMs }) => lagMs > MAX_LAG_MS);
  const lagMend = "See that gateway's error log for discovery.ec2.";
  return [
    ...key,
    ok('feed', `polled by ${count(status.gateways.length, 'gateway')}`),
    ...lagging.map(({ id, lag_ms: lagMs }) =>
      warning('feed', `${id} is ${Math.round(lagMs / 1000)} s behind`, lagMend),
    ),
  ];
}
