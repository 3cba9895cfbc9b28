/**
 * Checks the fleets in one scope: that their groups exist, that no member would serve while out of service, and that
 * probes can reach them.
 */

import { candidateOf, disproofOf } from '../../../declarations/candidate.js';
import type { Declaration } from '../../../declarations/declaration.js';
import { deriveQueries, TagIndex } from '../../../discovery/queries.js';
import { groupBy } from '../../../lib/collections.js';
import { didYouMean } from '../../../lib/problems.js';
import { count } from '../../../lib/words.js';
import { type Cloud, CloudError, type Instance, type Scope } from '../../../model/cloud.js';
import type { Probe } from '../../../model/probe.js';
import { GROUP_TAG, matchesPattern, type Pattern, type Source } from '../../../model/selector.js';
import { derive } from '../../../planning/admission.js';
import { targetOf } from '../../../planning/health.js';
import { type Check, failed, ok, warning } from './check.js';

export interface Declared extends Source {
  readonly declaration: Declaration;
}

/** The running instances of each source that could be listed. */
export type Fleet = ReadonlyMap<Declared, readonly Instance[]>;

const MAX_SAMPLES = 3;
const PROBED_AT_ONCE = 50;

/**
 * Lists each source. The only failure that it reports is a refused selector, since the check of ec2:DescribeInstances
 * reports the others.
 */
export async function listFleet(
  cloud: Cloud,
  scope: Scope,
  sources: readonly Declared[],
): Promise<{ fleet: Fleet; refusals: Check[] }> {
  const fleet = new Map<Declared, Instance[]>();
  const refusals: Check[] = [];
  const list = deriveQueries(sources).map(async ({ filters, covers }) => {
    try {
      const index = new TagIndex(await cloud.describeInstances(scope, filters));
      for (const source of covers) {
        fleet.set(
          source,
          index.select(source.tags).filter((each) => !disproofOf(each, source)),
        );
      }
    } catch (error) {
      if (!(error instanceof CloudError && error.invalid)) return;
      const names = [...new Set(covers.map(({ declaration }) => declaration.name))].join(', ');
      refusals.push(
        failed('aws-selector', `${names}: ${error.message}`, 'Correct the filters or tags of the declaration.'),
      );
    }
  });
  await Promise.all(list);
  return { fleet, refusals };
}

export function groupsNamedBy({ tags }: Source): Pattern[] {
  return tags.flatMap(({ key, patterns }) => (key === GROUP_TAG ? patterns : []));
}

/** `named` gives each pattern and the declaration that uses it. `groups` are all the groups in the scope. */
export function checkGroups(
  named: readonly (readonly [string, Pattern])[],
  groups: readonly string[],
  { region }: Scope,
): Check[] {
  const missing = named.filter(([, pattern]) => !groups.some((group) => matchesPattern(pattern, group)));
  if (missing.length === 0)
    return named.length > 0 ? [ok('aws-groups', `each group that is named exists in ${region}`)] : [];
  return missing.map(([who, pattern]) => {
    const name = pattern.join('*');
    const longer = groups.find((group) => group.startsWith(name));
    const hint = longer === undefined ? didYouMean(name, groups) : `; ${name}* would match "${longer}"`;
    const mend = 'Correct auto_scaling_group, or its region or credentials, unless the group is yet to be made.';
    return warning('aws-groups', `${who}: there is no Auto Scaling group ${name} in ${region}${hint}`, mend);
  });
}

/** Probes one instance in each of a few zones. One pass is enough to show that the network lets probes through. */
export async function checkProbes(fleet: Fleet, probe: Probe, { region }: Scope): Promise<Check[]> {
  const trials = [...fleet].flatMap(([source, instances]) => {
    const { declaration } = source;
    const nodes = instances.flatMap((instance) => derive(candidateOf(instance, source, declaration)).node ?? []);
    const samples = [...groupBy(nodes, ({ zone }) => zone).values()]
      .flatMap(([node]) => node ?? [])
      .slice(0, MAX_SAMPLES);
    const checks = samples.length > 0 ? [...new Set([source.probe, source.health])] : [];
    return checks.flatMap((check) =>
      check ? { name: declaration.name, targets: samples.map((node) => targetOf(node, check)) } : [],
    );
  });
  const warnings: Check[] = [];
  for (let first = 0; first < trials.length; first += PROBED_AT_ONCE) {
    const batch = trials.slice(first, first + PROBED_AT_ONCE).map(async ({ name, targets }) => {
      const problems = await Promise.all(targets.map(probe));
      const [sample] = targets;
      if (sample === undefined || problems.includes(undefined)) return [];
      const message = `${name}: no probe passed, of ${count(targets.length, 'instance')} tried; ${sample.instanceId}: ${problems[0]?.problem}`;
      const mend = `Let this host reach port ${sample.port} of the instances (security groups, routes), or correct ready or health.`;
      return [warning('probes', message, mend)];
    });
    warnings.push(...(await Promise.all(batch)).flat());
  }
  return warnings.length > 0 || trials.length === 0
    ? warnings
    : [ok('probes', `this host reaches the instances in ${region}`)];
}
