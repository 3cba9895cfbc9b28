/** Why an upstream is as it is, and why an instance is in or out. To clients both are open sets. */

export type CloudReason = 'CredentialError' | 'AuthorizationError' | 'Throttled' | 'DiscoveryError';

/** An upstream's most pressing state. All but `Discovered` are conditions too, and conditions.ts explains them. */
export type Reason =
  | 'Discovered'
  | 'NoMatchingInstances'
  | 'NotReady'
  | 'HandingOver'
  | 'Stalled'
  | 'Unhealthy'
  | 'Degraded'
  | 'Pending'
  | CloudReason
  | 'GatewayError'
  | 'InternalError'
  | 'Invalid'
  | 'Conflict'
  | 'NotOwned'
  | 'Undeclared'
  | 'InUse'
  | 'WriteRefused'
  | 'RemovalHeld'
  | 'Frozen';

/** A load balancer's own words. An `initial` instance is on its way in, or serves and has not been probed yet. */
export type TargetState = 'initial' | 'healthy' | 'unhealthy' | 'draining' | 'unused';

/**
 * `probe`: the node's answer failed the health check. `timeout`: it gave no answer. `unreachable`: the gateways' tries
 * fail too. `outlier`: it fails far more requests than its peers, or its zone, source or version does.
 */
export type DemotionCause = 'probe' | 'timeout' | 'unreachable' | 'outlier';

export type VerdictReason =
  | 'Admitted'
  | 'Kept'
  | 'Held'
  | 'NotRunning'
  | 'NotListed'
  | 'NotInService'
  | 'NotReady'
  | 'NoAddress'
  | 'BadPortTag'
  | 'BadWeightTag'
  | 'ZeroWeight'
  | 'ZeroShare'
  | 'Excluded'
  | 'Retagged'
  | 'Outdated'
  | 'Overlap'
  | 'Duplicate'
  | 'Ejected'
  | 'Retired'
  | 'Evacuated'
  | 'NearMiss'
  | 'NotSelected'
  | 'NotFound'
  | 'Unknown';

export interface Summary {
  readonly reason: Reason;
  readonly message: string;
}
