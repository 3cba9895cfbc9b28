/** Finds the instances at an address, for operators who have only a line of the gateway's error log. */
import { endpointOf } from '../declarations/candidate.js';
import { type Address, isAt } from '../lib/address.js';
import { addressOf, identityOf } from '../planning/model.js';
import type { View } from '../sync/view.js';

/**
 * Gives the ids of the nodes at this address, and of running instances that would have it as nodes, such as ejected
 * ones.
 */
export function instancesAt({ stored, plan, choice: { declaration } }: View, address: Address): string[] {
  const nodes = (stored?.nodes ?? []).filter((node) => isAt(addressOf(node), address));
  const listed = plan?.resolutions.flatMap(({ source, state }) =>
    (state.listing?.instances ?? []).filter((instance) => {
      const endpoint =
        declaration && instance.state === 'running' ? endpointOf(instance, source, declaration) : undefined;
      return endpoint && 'host' in endpoint && isAt(addressOf(endpoint), address);
    }),
  );
  return [...nodes.map(identityOf), ...(listed ?? []).map(({ id }) => id)];
}
