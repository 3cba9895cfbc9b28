/** What a view says of its instances, for the history and for searches. */
import { endpointOf } from '../declarations/candidate.js';
import { type Instance, versionOf } from '../model/cloud.js';
import type { InstanceFacts, Sighting } from '../model/history.js';
import type { Source } from '../model/selector.js';
import { timestampOf } from '../model/status.js';
import { addressOf, identityOf, type Node } from '../planning/model.js';
import type { View } from '../sync/view.js';
import { verdictsOf } from './explain.js';

interface Known {
  instance?: Instance;
  source?: Source;
  node?: Node;
}

export function isTerminated({ state }: Instance): boolean {
  return state === 'terminated' || state === 'shutting-down';
}

export function sightingsOf(view: View): Sighting[] {
  const known = knownIn(view);
  return verdictsOf(view).map(({ instance_id: id, state, message, included }) => {
    const { instance, node } = known.get(id) ?? {};
    const isGone = !included && (instance ? isTerminated(instance) : node === undefined);
    const place = { name: view.name, state: isGone ? 'gone' : state, message };
    return { instance_id: id, ...factsOf(view, known.get(id)), zoneId: (instance ?? node)?.zoneId, ...place };
  });
}

/** The listed instances and the stored nodes, by id. With `only`, just those. */
export function knownIn({ plan, stored }: View, only?: ReadonlySet<string>): Map<string, Known> {
  const known = new Map<string, Known>();
  for (const { source, state } of plan?.resolutions ?? []) {
    for (const instance of state.listing?.instances ?? []) {
      if (only?.has(instance.id) ?? true) known.set(instance.id, { instance, source });
    }
  }
  for (const node of stored?.nodes ?? []) {
    const id = identityOf(node);
    if (only?.has(id) ?? true) known.set(id, { ...known.get(id), node });
  }
  return known;
}

/** An instance that is not a node has the address that it would have as one. What is unknown is left out. */
export function factsOf({ choice: { declaration } }: View, { instance, source, node }: Known = {}): InstanceFacts {
  const endpoint = node ?? (instance && source && declaration && endpointOf(instance, source, declaration));
  const zone = node?.zone ?? instance?.zone;
  const version = instance && versionOf(instance, declaration?.versionTag);
  return {
    ...(endpoint && 'host' in endpoint && { address: addressOf(endpoint) }),
    ...(zone && { zone }),
    ...(version && { version }),
    ...(instance?.launchedAt !== undefined && { launched_at: timestampOf(instance.launchedAt) }),
  };
}
