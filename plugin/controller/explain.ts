/** Why each instance is in an upstream or out of it: the plan's verdicts, and what AWS says of those that it lacks. */

import { describeMismatch, findNearMisses, isNearMiss } from '../discovery/near-misses.js';
import { compareText } from '../lib/collections.js';
import { type Cloud, failureOf, type Instance } from '../model/cloud.js';
import type { Source } from '../model/selector.js';
import type { Explanation, InstanceVerdict } from '../model/status.js';
import { addressOf, identityOf } from '../planning/model.js';
import type { Plan } from '../planning/plan.js';
import type { Upstream } from '../sync/upstream.js';
import { summaryOf } from './report.js';

export async function explain(upstream: Upstream, cloud: Cloud, instanceId?: string): Promise<Explanation> {
  const summary = summaryOf(upstream);
  const planned = upstream.plan ? verdictsOf(upstream.plan, upstream.flags.ejected) : [];
  const known = planned.filter((verdict) => (instanceId ?? verdict.instance_id) === verdict.instance_id);
  const knownIds = new Set(known.map((verdict) => verdict.instance_id));
  const sources = instanceId !== undefined && known.length > 0 ? [] : (upstream.choice.declaration?.sources ?? []);
  const notes: string[] = [];
  const replies = await Promise.all(
    sources.map(async (source, index) => {
      const search = instanceId === undefined ? findNearMisses(cloud, source) : findById(cloud, source, instanceId);
      const found = await search.catch((error: unknown) => {
        notes.push(`AWS could not be asked about unlisted instances in ${source.region}: ${failureOf(error).message}`);
        return [];
      });
      return found.filter(({ id }) => !knownIds.has(id)).map((instance) => mismatch(instance, source, index));
    }),
  );
  const instances = [...known, ...replies.flat()];
  if (instanceId !== undefined && instances.length === 0) {
    const [reason, message] =
      notes.length === 0 && sources.length > 0
        ? ['NotFound', 'AWS knows no such instance in the regions and accounts of this declaration']
        : ['Unknown', 'is not a node, and nothing more is known of it'];
    instances.push({ instance_id: instanceId, included: false, reason, message, address: null, source: 0 });
  }
  instances.sort((a, b) => Number(b.included) - Number(a.included) || compareText(a.instance_id, b.instance_id));
  return { name: upstream.name, ...summary, instances, notes };
}

/** Where the stored document is left as it is, that document says who is in, whatever the verdicts would have. */
function verdictsOf({ verdicts, desired, built, reason }: Plan, ejected: ReadonlySet<string>): InstanceVerdict[] {
  const nodes = new Map(desired?.nodes.map((node) => [identityOf(node), node]));
  const results = verdicts.flatMap(({ source, verdict }): InstanceVerdict[] => {
    const { node, instanceId = node && identityOf(node) } = verdict;
    if (instanceId === undefined) return [];
    const included = built ? node !== undefined : nodes.has(instanceId);
    const overruled = included !== (node !== undefined);
    const placed = included ? nodes.get(instanceId) : node;
    const message = overruled ? `${verdict.message}, but the upstream is left as it is` : verdict.message;
    const address = placed ? addressOf(placed) : null;
    return [
      { instance_id: instanceId, included, reason: overruled ? reason : verdict.reason, message, address, source },
    ];
  });
  const judged = new Set(results.map((result) => result.instance_id));
  for (const [id, node] of nodes) {
    const kept = { included: true, reason: 'Kept', message: 'is stored, and the upstream is left as it is' };
    if (!judged.has(id)) results.push({ instance_id: id, ...kept, address: addressOf(node), source: node.source });
  }
  for (const id of ejected) {
    const out = { included: false, reason: 'Ejected', message: 'an operator ejected it' };
    if (!judged.has(id)) results.push({ instance_id: id, ...out, address: null, source: 0 });
  }
  return results;
}

function findById(cloud: Cloud, { region, credentials }: Source, instanceId: string): Promise<Instance[]> {
  return cloud.describeInstances({ region, credentials }, [{ name: 'instance-id', values: [instanceId] }]);
}

function mismatch(instance: Instance, source: Source, index: number): InstanceVerdict {
  return {
    instance_id: instance.id,
    included: false,
    reason: isNearMiss(instance, source) ? 'NearMiss' : 'NotSelected',
    message: describeMismatch(instance, source),
    address: null,
    source: index,
  };
}
