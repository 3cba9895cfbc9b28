/** Turns a forward action, to one target group or to several by weight, into one declaration. */
import { isDeepStrictEqual } from 'node:util';
import { checkDeclaration } from '../declarations/check.js';
import type { DeclarationInput, SourceInput } from '../declarations/schema.js';
import { formatProblem } from '../lib/problems.js';
import { type Action, type Group, type LoadBalancer, partsOfArn } from '../model/load-balancer.js';
import { type Backend, backendOf, Untranslatable } from './target-group.js';

export interface ForwardOptions {
  /** The entry of the controller's file that the declarations are to use. */
  readonly credentials?: string;
  /** The part of the traffic that still goes through the load balancer, and its `HOST:PORT`. */
  readonly kept?: { readonly percent: number; readonly address: string };
}

export interface Forward {
  /** `undefined` if the target groups have no targets and no Auto Scaling group. */
  readonly declaration: DeclarationInput | undefined;
  readonly groups: readonly Group[];
  readonly notes: readonly string[];
}

interface Weighted extends Backend {
  readonly weight: number;
}

/** This name cannot clash with a target group's, which never has an underscore. */
const OLD_BALANCER = 'old_balancer';

const sum = (amounts: readonly number[]): number => amounts.reduce((total, amount) => total + amount, 0);

/** A declaration has its target group's name, or `ownName` if it does more than lead to that one group. */
export function forwardOf(action: Action, balancer: LoadBalancer, ownName: string, options: ForwardOptions): Forward {
  const all = backendsOf(action, balancer);
  const backends = all.filter(({ parts }) => parts.length > 0);
  const empty = all.filter(({ parts }) => parts.length === 0);
  const notes = [
    ...all.flatMap((backend) => backend.notes),
    ...empty.map(
      ({ name }) => `the target group ${name} is empty; targets that are registered later will not be found`,
    ),
  ];
  const [heaviest] = backends.toSorted((a, b) => b.weight - a.weight);
  if (heaviest === undefined) return { declaration: undefined, groups: [], notes };
  requireApart(backends);
  for (const { name, settings } of backends) {
    if (isDeepStrictEqual(settings, heaviest.settings)) continue;
    notes.push(`${ownName} has the settings of the target group ${heaviest.name}, and those of ${name} differ`);
  }

  const isPlain = all.length === 1 && heaviest.weight > 0;
  const stickiness = isPlain ? undefined : action.ForwardConfig?.TargetGroupStickinessConfig;
  const sticky =
    backends.find(({ settings }) => settings.sticky)?.settings.sticky ??
    (stickiness?.Enabled && heaviest.scheme !== 'tcp'
      ? { duration: `${stickiness.DurationSeconds ?? 3600}s` }
      : undefined);
  const sources = sourcesOf(backends, partsOfArn(balancer.arn).region, options);
  const [{ name: _name, ...only } = {}] = sources;
  const declaration = {
    name: isPlain ? heaviest.name : ownName,
    ...(sources.length === 1 && !only.nodes && only.share === undefined ? only : { sources }),
    ...heaviest.settings,
    sticky,
  };
  const checked = checkDeclaration(JSON.parse(JSON.stringify(declaration)), 'route');
  if (checked.ok) return { declaration: checked.value, groups: backends.flatMap(({ groups }) => groups), notes };
  throw new Untranslatable(`its declaration would be invalid (${checked.problems.map(formatProblem).join('; ')})`);
}

function backendsOf({ ForwardConfig, TargetGroupArn }: Action, balancer: LoadBalancer): Weighted[] {
  const entries = ForwardConfig?.TargetGroups?.length ? ForwardConfig.TargetGroups : [{ TargetGroupArn, Weight: 1 }];
  return entries.map(({ TargetGroupArn: arn, Weight: weight = 1 }) => {
    const group = balancer.targetGroups.find((candidate) => candidate.TargetGroupArn === arn);
    if (group === undefined) throw new Untranslatable(`the output of describe-target-groups lacks ${arn}`);
    return { ...backendOf(group, balancer), weight };
  });
}

/** Refuses target groups that cannot share an upstream, which has one protocol and one node for each instance. */
function requireApart(backends: readonly Weighted[]): void {
  const serving = backends.filter(({ weight }) => weight > 0);
  for (const [index, one] of serving.entries()) {
    for (const other of serving.slice(index + 1)) {
      const both = `the target groups ${one.name} and ${other.name}`;
      if (one.scheme !== other.scheme) throw new Untranslatable(`${both} speak different protocols`);
      const overlap =
        one.groups.some((group) => other.groups.includes(group)) ||
        one.instanceIds.some((id) => other.instanceIds.includes(id));
      if (overlap) throw new Untranslatable(`${both} share instances`);
    }
  }
}

function sourcesOf(backends: readonly Weighted[], region: string | undefined, options: ForwardOptions): SourceInput[] {
  const { credentials, kept } = options;
  const totalWeight = sum(backends.map(({ weight }) => weight));
  const own = backends.flatMap(({ name, parts, health, weight }) =>
    parts.map(({ source, size }, index) => ({
      source: {
        // A name of digits alone would be taken for a source's position.
        name: index > 0 || /^\d+$/.test(name) ? `${name}.${index + 1}` : name,
        ...(!source.nodes && { region, credentials }),
        ...source,
        health,
      },
      // A target group's weight is divided among its sources by their targets.
      percent:
        weight &&
        ((100 - (kept?.percent ?? 0)) * weight * (size || 1)) / totalWeight / sum(parts.map((part) => part.size || 1)),
    })),
  );
  const old = kept ? [{ source: { name: OLD_BALANCER, nodes: [kept.address] }, percent: kept.percent }] : [];
  const everything = [...old, ...own];
  const shares = wholeShares(everything.map(({ percent }) => percent));
  // The sources of a single target group have no share, so that each gets traffic by its size, as that changes.
  const bySize = backends.length === 1 && own.every(({ percent }) => percent > 0);
  return everything.map(({ source }, index) =>
    bySize ? { ...source, share: index < old.length ? kept?.percent : undefined } : { ...source, share: shares[index] },
  );
}

/**
 * Gives whole shares of up to 100 in these proportions, or as close to them as possible. A source that had any traffic
 * keeps some.
 */
function wholeShares(percents: readonly number[]): number[] {
  const most = Math.max(...percents);
  const scaled = (top: number): number[] =>
    percents.map((part) => part && Math.max(1, Math.round((part / most) * top)));
  const error = (shares: readonly number[]): number =>
    sum(shares.map((share, index) => Math.abs((100 * share) / (sum(shares) || 1) - (percents[index] ?? 0))));
  const candidates = [most, ...Array.from({ length: 100 }, (_, index) => index + 1)].map(scaled);
  return candidates.reduce((best, shares) => (error(shares) < error(best) - 1e-9 ? shares : best));
}
