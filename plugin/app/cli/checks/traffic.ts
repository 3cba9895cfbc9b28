/** Checks that gateways report their traffic, without which nothing finds a node that fails real requests. */
import type { Settings } from '../../../config/settings.js';
import type { Declaration } from '../../../declarations/declaration.js';
import { count } from '../../../lib/words.js';
import type { ControllerStatus } from '../../../model/status.js';
import { type Check, ok, skipped, warning } from './check.js';

const MEND =
  "On each gateway, install this release's Lua, list the controllers in plugin_attr.ec2-upstream, and set its key " +
  'to the gateway_key.';

/** `status` is the running controller's status, or the error from asking for it. */
export function checkTraffic({ gatewayKey }: Settings, status: ControllerStatus | Error): Check {
  if (gatewayKey === undefined) return skipped('traffic', 'traffic is not measured, since there is no gateway_key');
  if (status instanceof Error) return skipped('traffic', `which gateways report is not known: ${status.message}`);
  const { gateways } = status.traffic;
  const silent = gateways.filter(({ workers }) => workers === 0).map(({ id }) => id);
  if (silent.length === gateways.length) {
    return warning('traffic', 'traffic is not measured, since no gateway reports', MEND);
  }
  if (silent.length === 0) return ok('traffic', `reported by ${count(gateways.length, 'gateway')}`);
  const mend = "Unless it was shut down, see that gateway's error log for ec2-upstream.";
  return warning('traffic', `${silent.join(', ')} stopped reporting`, mend);
}

/** Without `gateway_key` no requests are counted, so a scaling policy on requests would never get a figure. */
export function checkCloudWatch({ gatewayKey }: Settings, declarations: readonly Declaration[]): Check[] {
  const declarer = declarations.find(({ cloudwatch }) => cloudwatch);
  if (declarer === undefined || gatewayKey !== undefined) return [];
  const message = `${declarer.name} declares cloudwatch, but without a gateway_key only host counts are sent`;
  return [warning('cloudwatch', message, `Set gateway_key in the controller's file. ${MEND}`)];
}
