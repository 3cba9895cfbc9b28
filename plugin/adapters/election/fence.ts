/**
 * Wraps the gateway and AWS so that only a leader can change them. There is no await between the check of the lease and
 * the call, so a replica that wakes from a pause changes nothing, even before it notices that its term is over.
 */
import { AdminError } from '../../../admin-client/errors.js';
import type { AdminApi } from '../../../admin-client/wire.js';
import { type Cloud, CloudError } from '../../model/cloud.js';
import type { Lease } from './lease.js';

const DEPOSED = 'not sent: this replica is no longer the leader';

export function fenceGateway(gateway: AdminApi, lease: Pick<Lease, 'holds'>): AdminApi {
  const refuse = (): Promise<never> => Promise.reject(new AdminError('unreachable', DEPOSED));
  return {
    list: (...args) => gateway.list(...args),
    get: (...args) => gateway.get(...args),
    put: (...args) => (lease.holds() ? gateway.put(...args) : refuse()),
    delete: (...args) => (lease.holds() ? gateway.delete(...args) : refuse()),
  };
}

/** Each call is named, so that one added to the port does not compile until it is fenced. */
export function fenceCloud(cloud: Cloud, lease: Pick<Lease, 'holds'>): Required<Cloud> {
  const refuse = (): Promise<never> => Promise.reject(new CloudError('DiscoveryError', DEPOSED));
  return {
    describeInstances: (...args) => (lease.holds() ? cloud.describeInstances(...args) : refuse()),
    describeMembers: (...args) => (lease.holds() ? cloud.describeMembers(...args) : refuse()),
    isRefreshing: (...args) => (lease.holds() ? cloud.isRefreshing(...args) : refuse()),
    heartbeat: (...args) => (lease.holds() ? cloud.heartbeat(...args) : refuse()),
    completeHook: (...args) => (lease.holds() ? cloud.completeHook(...args) : refuse()),
    receive: (...args) => (lease.holds() ? cloud.receive(...args) : refuse()),
    acknowledge: (...args) => (lease.holds() ? cloud.acknowledge(...args) : refuse()),
    putMetrics: (...args) => (lease.holds() ? cloud.putMetrics(...args) : refuse()),
  };
}
