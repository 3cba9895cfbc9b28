import { onTestFinished } from 'vitest';
import { EtcdClient } from '../../../plugin/adapters/etcd/client.js';
import { systemClock } from '../../../plugin/lib/clock.js';

export const LOGIN = { user: 'discovery', password: 'first-password' };

/** A client of these members, which lasts for the test. */
export function connect(members, { tls = {}, auth = undefined } = {}) {
  const client = new EtcdClient({ endpoints: members.map(({ url }) => url), tls, auth }, systemClock);
  onTestFinished(() => client.close());
  return client;
}
