/**
 * Says why each instance is in or out of an upstream, from the target table and by asking AWS about other instances.
 */

import { describeMismatch, findNearMisses, isNearMiss } from '../discovery/near-misses.js';
import { suggestionsFor } from '../discovery/suggestions.js';
import { compareText } from '../lib/collections.js';
import { type Cloud, failureOf, type Instance, versionOf } from '../model/cloud.js';
import type { Source } from '../model/selector.js';
import { type Explanation, type InstanceVerdict, timestampOf } from '../model/status.js';
import type { Placed } from '../planning/document.js';
import { type Health, stateOf } from '../planning/health.js';
import { addressOf, identityOf } from '../planning/model.js';
import type { View } from '../sync/view.js';
import { servingNodes } from './conditions/nodes.js';
import { shownDemotion } from './report.js';

const UNUSED = { state: 'unused', address: null, source: 0 } as const;

/** Without `cloud`, AWS is not asked, and only the instances that the plan knows are explained. */
export async function explain(view: View, cloud: Cloud | undefined, instanceId?: string): Promise<Explanation> {
  const known = verdictsOf(view, instanceId === undefined ? undefined : new Set([instanceId]));
  const knownIds = new Set(known.map((verdict) => verdict.instance_id));
  const sources =
    !cloud || (instanceId !== undefined && known.length > 0) ? [] : (view.choice.declaration?.sources ?? []);
  const notes: string[] = [];
  let isAnswered = true;
  const replies = await Promise.all(
    sources.map(async (source, index) => {
      if (cloud === undefined || source.nodes) return [];
      const search = instanceId === undefined ? findNearMisses(cloud, source) : findById(cloud, source, instanceId);
      const found = await search.catch((error: unknown) => {
        isAnswered = false;
        notes.push(`AWS could not be asked about unlisted instances in ${source.region}: ${failureOf(error).message}`);
        return [];
      });
      const isEmpty = instanceId === undefined && view.plan?.resolutions[index]?.state.listing?.instances.length === 0;
      if (isEmpty) notes.push(...(await suggestionsFor(cloud, source).catch(() => [])));
      return found.filter(({ id }) => !knownIds.has(id)).map((instance) => mismatch(instance, source, index));
    }),
  );
  const instances = [...known, ...replies.flat()];
  if (instanceId !== undefined && instances.length === 0) {
    const [reason, message] =
      isAnswered && sources.length > 0
        ? (['NotFound', 'AWS knows no such instance in the regions and accounts of this declaration'] as const)
        : (['Unknown', 'is not a node, and nothing more is known of it'] as const);
    instances.push({ instance_id: instanceId, included: false, reason, message, ...UNUSED });
  }
  instances.sort((a, b) => Number(b.included) - Number(a.included) || compareText(a.instance_id, b.instance_id));
  return { name: view.name, ...view.summary, instances, notes };
}

/**
 * While the stored document is left as it is, as under a freeze, that document decides who is in, and not the table.
 * With `only`, just those instances get a row.
 */
export function verdictsOf(view: View, only?: ReadonlySet<string>): InstanceVerdict[] {
  const { plan, flags, since, choice } = view;
  if (plan === undefined) return [];
  const { targets, desired, built, reason, health, resolutions } = plan;
  const byId = <Item>(items: readonly Item[], idOf: (item: Item) => string): Map<string, Item> =>
    new Map((only ? items.filter((item) => only.has(idOf(item))) : items).map((item) => [idOf(item), item]));
  const listed = resolutions.flatMap(({ state }) => state.listing?.instances ?? []);
  const instances = byId(listed, ({ id }) => id);
  const nodes = byId(desired?.nodes ?? [], identityOf);
  const results = targets.flatMap((target): InstanceVerdict[] => {
    const { node, instanceId = node && identityOf(node) } = target;
    if (instanceId === undefined || only?.has(instanceId) === false) return [];
    const included = built ? node !== undefined : nodes.has(instanceId);
    const overruled = included !== (node !== undefined);
    const placed = included ? nodes.get(instanceId) : node;
    const state = !overruled
      ? target.state
      : placed && included
        ? stateOf(placed, health, nodes.get(instanceId)?.demotion)
        : 'unused';
    // The old nodes of a hand-over may be stored under the index of the source that replaces them.
    const isOld = node !== undefined && plan.groups?.[target.source]?.handover !== undefined;
    return [
      {
        instance_id: instanceId,
        included,
        reason: overruled ? reason : target.reason,
        message: overruled ? `${target.message}, but the upstream is left as it is` : target.message,
        state,
        deadline: timestampOf(target.deadline),
        address: placed ? addressOf(placed) : null,
        source: isOld ? Math.max(target.source, resolutions.length) : target.source,
      },
    ];
  });
  const judged = new Set(results.map((result) => result.instance_id));
  for (const [id, node] of nodes) {
    const kept = { included: true, reason: 'Kept', message: 'is stored, and the upstream is left as it is' } as const;
    if (!judged.has(id))
      results.push({
        instance_id: id,
        ...kept,
        state: stateOf(node, health, node.demotion),
        address: addressOf(node),
        source: node.source,
      });
  }
  for (const id of flags.ejected) {
    const out = { included: false, reason: 'Ejected', message: 'an operator ejected it' } as const;
    if (!judged.has(id) && only?.has(id) !== false) results.push({ instance_id: id, ...out, ...UNUSED });
  }
  const serving = byId(servingNodes(view), identityOf);
  return results.map((result) => {
    const id = result.instance_id;
    const [instance, node] = [instances.get(id), serving.get(id)];
    const demotion = result.included ? nodes.get(id)?.demotion : undefined;
    const demoted = demotion && shownDemotion(demotion);
    // The row is changed in place, since copying 10,000 rows with a spread takes several times as long.
    if (demoted) result.message = `is demoted, since it ${demoted.message}`;
    if (node && !result.included) Object.assign(result, stillHeld(result, node, health));
    if (health.has(id)) result.health = health.get(id)?.health ?? 'unknown';
    return Object.assign(result, {
      demoted,
      availability_zone: node?.zone ?? instance?.zone ?? null,
      version: instance && versionOf(instance, choice.declaration?.versionTag),
      since: timestampOf(since.get(id)?.at),
    });
  });
}

/** An instance that is out still gets requests for as long as the upstream cannot be written. */
function stillHeld({ message }: InstanceVerdict, node: Placed, health: Health): Partial<InstanceVerdict> {
  const state = stateOf(node, health, node.demotion);
  return { state, address: addressOf(node), message: `${message}, but the gateway still has it` };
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
    ...UNUSED,
    source: index,
  };
}
