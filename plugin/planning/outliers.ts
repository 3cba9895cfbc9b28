/**
 * Applies the findings from the gateways' traffic to an upstream: which nodes are outliers, and which versions are bad.
 */
import { groupBy } from '../lib/collections.js';
import { type Instance, versionOf } from '../model/cloud.js';
import { OUTLIER_SECONDS, type Outlier } from '../model/traffic.js';
import type { Placed } from './document.js';
import { type Context, type Demotion, identityOf } from './model.js';

/** A stored demotion that ends later than this from now was written by a wrong clock, and is ignored. */
const FURTHEST_END_MS = 2 * OUTLIER_SECONDS.longest * 1000;

export interface OutlierNodes {
  readonly nodes: readonly Placed[];
  readonly demotion: Demotion & { readonly until: number };
}

/**
 * These include the demotions that were stored before a restart, which last until their stored end even though the
 * counts are lost.
 */
export function outliersAmong(nodes: readonly Placed[], context: Context): OutlierNodes[] {
  const { declaration, traffic, demoted, wall } = context;
  if (!declaration.outliers || !traffic) return [];
  const known = traffic.outliers.map((outlier): OutlierNodes => {
    const { message, until } = outlier;
    return {
      nodes: nodes.filter((node) => isOf(outlier, node, context)),
      demotion: { cause: 'outlier', message, until },
    };
  });
  const uncleared = demoted.size > 0 ? nodes.filter((node) => !traffic.acquitted.has(identityOf(node))) : [];
  const byEnd = groupBy(uncleared, (node) => demoted.get(identityOf(node))?.until);
  const stored = [...byEnd].flatMap(([until, own]) => {
    const demotion = own[0] && demoted.get(identityOf(own[0]));
    return demotion && until !== undefined ? { nodes: own, demotion: { ...demotion, until } } : [];
  });
  return [...known, ...stored].filter(({ demotion: { until } }) => wall < until && until < wall + FURTHEST_END_MS);
}

function isOf({ kind, id, nodes }: Outlier, node: Placed, { declaration }: Context): boolean {
  if (kind === 'zone') return node.zone === id;
  const version = kind === 'version' && node.instance && versionOf(node.instance, declaration.versionTag);
  return version === id || nodes.has(identityOf(node));
}

/**
 * A version is `failing` if every node that runs it is an outlier, even if they are too many to demote. It is
 * `on-trial` if some of those nodes are being tried again.
 */
export function healthOfVersion(
  instance: Instance,
  nodes: readonly Placed[],
  context: Context,
): 'failing' | 'on-trial' | undefined {
  const { declaration, traffic } = context;
  const version = versionOf(instance, declaration.versionTag);
  if (!declaration.outliers || !traffic || version === undefined) return undefined;
  const own = nodes.filter((node) => node.instance && versionOf(node.instance, declaration.versionTag) === version);
  // A zone's fault says nothing about a version that happens to run only there.
  const zones = new Set(traffic.outliers.flatMap(({ kind, id }) => (kind === 'zone' ? id : [])));
  const outliers = new Set(
    outliersAmong(own, context).flatMap((each) => each.nodes.filter(({ zone = '' }) => !zones.has(zone))),
  );
  if (own.length === 0 || !own.every((node) => outliers.has(node) || traffic.onTrial.has(identityOf(node))))
    return undefined;
  return outliers.size === own.length ? 'failing' : 'on-trial';
}
