/** For suites that start gateways which follow the feed. */
import { describe, expect, it } from 'vitest';
import { temporaryFolder } from '../support/folder.js';
import { apisix } from './node.js';

export function describeLaunched(name, suite) {
  return describe(name, process.env.APISIX_COMMAND ? suite : () => it.skip('needs APISIX_COMMAND'));
}

/** Such as 18, for 3.18.0. */
export async function minorVersion() {
  return Number(/^3\.(\d+)/m.exec(await apisix(temporaryFolder(), 'version'))[1]);
}

/** Waits until requests for `orders` get all of these answers and no other, over HTTP and the stream proxy. */
export async function serves(gateway, answers, subsystems = ['http', 'stream']) {
  for (const through of subsystems) {
    const seen = async () => Object.keys(await gateway.tally('orders', 8 * answers.length + 8, { through })).sort();
    await expect.poll(seen).toEqual(answers.toSorted());
  }
}
