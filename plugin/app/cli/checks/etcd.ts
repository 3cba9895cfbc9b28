/** Checks that each endpoint answers, that it is the gateway's etcd, and that the election could write. */

import { EtcdClient } from '../../../adapters/etcd/client.js';
import { kindOf } from '../../../adapters/etcd/errors.js';
import { below, encode, type KeyRange, rangeReply, txnReply } from '../../../adapters/etcd/wire.js';
import { systemClock } from '../../../lib/clock.js';
import { messageOf } from '../../../lib/log.js';
import type { EtcdSettings } from '../../../model/settings.js';
import { type Check, failed, ok } from './check.js';

const PREFIX_MEND = "Set etcd.endpoints and etcd.prefix to the gateway's deployment.etcd.host and prefix.";

/** `sample` is a resource that the Admin API shows, such as `routes/orders`. */
export async function checkEtcd(settings: EtcdSettings, owner: string, sample: string | undefined): Promise<Check[]> {
  const checkOne = async (endpoint: string): Promise<Check[]> => {
    const etcd = new EtcdClient({ ...settings, endpoints: [endpoint] }, systemClock);
    try {
      const watch = await watchCheck(etcd, endpoint, settings.prefix, sample);
      if (watch.check !== 'etcd-prefix') return [watch];
      return [watch, await electionCheck(etcd, endpoint, settings.electionPrefix, owner)];
    } finally {
      await etcd.close();
    }
  };
  return (await Promise.all(settings.endpoints.map(checkOne))).flat();
}

async function watchCheck(etcd: EtcdClient, endpoint: string, prefix: string, sample?: string): Promise<Check> {
  const countOf = async (keys: KeyRange): Promise<number> =>
    (await etcd.call('kv/range', { ...keys, count_only: true }, rangeReply)).count;
  try {
    if ((await countOf(below(prefix))) === 0) {
      return failed('etcd-prefix', `${endpoint} has no key under ${prefix}`, PREFIX_MEND);
    }
    if (sample !== undefined && (await countOf({ key: encode(`${prefix}/${sample}`) })) === 0) {
      return failed('etcd-prefix', `${endpoint} lacks ${prefix}/${sample}, which the gateway has`, PREFIX_MEND);
    }
    return ok('etcd-prefix', `${endpoint} has the gateway's keys under ${prefix}`);
  } catch (error) {
    const message = messageOf(error);
    if (kindOf(error) === 'forbidden') {
      return failed('etcd-prefix', message, `Grant etcd.user read access to the prefix ${prefix}/.`);
    }
    if (kindOf(error) === 'bad-login') {
      return failed('etcd-user', message, 'Set etcd.user, and etcd.password or etcd.password_file.');
    }
    return failed('etcd-url', message, "Check etcd.endpoints and etcd.tls, and that etcd's JSON gateway is on.");
  }
}

/** etcd checks the rights for a transaction's writes even when its condition is false, as this one always is. */
async function electionCheck(etcd: EtcdClient, endpoint: string, prefix: string, owner: string): Promise<Check> {
  const key = encode(`${prefix}/leader/${owner}/`);
  const never = { key, target: 'VERSION', result: 'LESS', version: '0' };
  try {
    await etcd.call('kv/txn', { compare: [never], success: [{ request_put: { key } }] }, txnReply);
    return ok('etcd-election', `${endpoint} allows writes under ${prefix}`);
  } catch (error) {
    const message = messageOf(error);
    const mend =
      kindOf(error) === 'forbidden'
        ? `Grant etcd.user readwrite access to the prefix ${prefix}/.`
        : 'Check that etcd has a quorum and free space.';
    return failed('etcd-election', message, mend);
  }
}
