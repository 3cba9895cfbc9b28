/** What a view says of its instances, for the history and for searches. */
import { endpointOf } from '../declarations/candidate.js';
import { getOrInsert } from '../lib/collections.js';
import { type Instance, versionOf } from '../model/cloud.js';
import type { InstanceFacts, Roster } from '../model/history.js';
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

export function rosterOf(view: View): Roster {
  const known = knownIn(view);
  const isGone = ({ instance, node }: Known = {}): boolean => !node && (!instance || isTerminated(instance));
  return {
    name: view.name,
    upstreamId: view.id,
    sightings: Array.from(known, ([id, each]) => {
      const { zone, zoneId } = each.instance ?? each.node ?? {};
      return { instance_id: id, address: addressIn(view, each), zone, zoneId, gone: isGone(each) };
    }),
    describe(ids) {
      const wanted = [...ids].filter((id) => known.has(id));
      const verdicts = new Map(wanted.length > 0 ? verdictsOf(view, ids).map((each) => [each.instance_id, each]) : []);
      const detailsOf = (id: string) => {
        const { state = 'unused', message = 'has not been judged yet' } = verdicts.get(id) ?? {};
        return { ...factsOf(view, known.get(id)), state: isGone(known.get(id)) ? 'gone' : state, message };
      };
      return new Map(wanted.map((id) => [id, detailsOf(id)]));
    },
  };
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
    if (only?.has(id) ?? true) getOrInsert(known, id, () => ({})).node = node;
  }
  return known;
}

/** An instance that is not a node has the address that it would have as one. */
function addressIn({ choice: { declaration } }: View, { instance, source, node }: Known): string | undefined {
  const endpoint = node ?? (instance && source && declaration && endpointOf(instance, source, declaration));
  return endpoint && 'host' in endpoint ? addressOf(endpoint) : undefined;
}

/** What is unknown is left out. */
export function factsOf(view: View, known: Known = {}): InstanceFacts {
  const { instance, node } = known;
  const address = addressIn(view, known);
  const zone = node?.zone ?? instance?.zone;
  const version = instance && versionOf(instance, view.choice.declaration?.versionTag);
  return {
    ...(address && { address }),
    ...(zone && { zone }),
    ...(version && { version }),
    ...(instance?.launchedAt !== undefined && { launched_at: timestampOf(instance.launchedAt) }),
  };
}
