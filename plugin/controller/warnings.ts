/** What `plan` warns of: changes that are valid, and may harm traffic. One that harms nothing has no warning. */
import type { Declaration } from '../declarations/declaration.js';
import { idleFieldHints } from '../declarations/hints.js';
import { bypassesIn } from '../declarations/resources.js';
import type { FileDeclaration } from '../declarations/settings.js';
import { suggestionsFor } from '../discovery/suggestions.js';
import { getOrInsert, groupBy } from '../lib/collections.js';
import { formatProblem } from '../lib/problems.js';
import { count } from '../lib/words.js';
import { type Cloud, failureOf, type Instance } from '../model/cloud.js';
import type { Reason } from '../model/reasons.js';
import { describeSelector } from '../model/selector.js';
import type { Preview } from '../model/status.js';
import type { Subject } from './preview.js';
import { migrationWarnings } from './warnings-migration.js';
import { Routing } from './warnings-routing.js';

const BY_REASON: Partial<Record<Reason, string>> = {
  HandingOver: 'the edit would not be complete yet: old nodes would go on serving',
  Stalled: 'its hand-over has stalled',
  Unhealthy: 'sick nodes take it under its floor',
  RemovalHeld: 'a removal would be held',
  InUse: 'it would stay in use, with nodes that no longer follow the fleet',
  Frozen: 'it is frozen, so no change takes effect',
};

/** It needs no declaration, unlike the review. */
export function reasonWarnings({ reason }: Preview): string[] {
  return [BY_REASON[reason] ?? []].flat();
}

interface ReviewOptions {
  readonly cloud: Pick<Cloud, 'describeInstances'>;
  readonly proposed: readonly FileDeclaration[];
  readonly isDiscoveryMode: boolean;
}

/** For one preview: its upstreams share what is worked out of the gateway, and what is asked of AWS. */
export function reviewer({ cloud, proposed, isDiscoveryMode }: ReviewOptions) {
  const listings = new Map<string, Promise<Instance[]>>();
  const once: ReviewOptions['cloud'] = {
    describeInstances: (...query) =>
      getOrInsert(listings, JSON.stringify(query), () => cloud.describeInstances(...query)),
  };
  const filesByName = groupBy(proposed, ({ input }) => input.name);
  let routing: Routing | undefined;
  return async (subject: Subject): Promise<string[]> => {
    const { declaration, places } = subject.view.choice;
    if (declaration === undefined) return [];
    routing ??= new Routing(subject);
    const files = filesByName.get(declaration.name) ?? [];
    const bypasses = [
      ...files.flatMap(({ resource = {} }) => bypassesIn(resource, declaration.upstreamId)),
      ...routing.bypassesOf(places, declaration.upstreamId),
    ];
    return [
      ...removalWarnings(subject),
      ...(await sourceWarnings(subject, declaration, once)),
      ...floorWarnings(subject),
      ...rivalWarnings(subject, declaration),
      ...migrationWarnings(subject, declaration, routing, files),
      ...new Set(bypasses),
      ...(isDiscoveryMode ? idleFieldHints(declaration.input).map(formatProblem) : []),
    ];
  };
}

/** Nodes that others replace are no loss. */
function removalWarnings({ status: { nodes, desired_nodes: desired } }: Subject): string[] {
  if (desired.length * 2 >= nodes.length) return [];
  const outcome = desired.length === 0 ? 'requests would get 503' : `${desired.length} would take all the traffic`;
  const staying = new Set(desired.map(({ instance_id: id, host }) => id ?? host));
  const leaving = nodes.filter(({ instance_id: id, host }) => !staying.has(id ?? host));
  return [`${leaving.length} of ${nodes.length} nodes would leave, and ${outcome}`];
}

async function sourceWarnings(
  { view, status, verdicts }: Subject,
  { sources }: Declaration,
  cloud: ReviewOptions['cloud'],
): Promise<string[]> {
  const warnings = sources.map(async (source, index) => {
    const { instances = null, error } = status.sources[index] ?? {};
    const own = verdicts.filter((verdict) => verdict.source === index);
    const isOut = ({ reason }: (typeof own)[number]): boolean => reason !== 'Admitted' && reason !== 'Overlap';
    if (source.share === 0 || instances === null || error || view.flags.frozen || !own.every(isOut)) return [];
    const what = `${describeSelector(source)} in ${source.region}`;
    if (instances > 0) {
      const { instance_id: id, message } = own.find(({ included }) => !included) ?? {};
      return `of ${count(instances, 'instance')} under ${what}, none could serve yet${id ? ` (${id}: ${message})` : ''}`;
    }
    const hints = await suggestionsFor(cloud, source).catch((cause: unknown) => [
      `the search for a similar value failed: ${failureOf(cause).message}`,
    ]);
    return [`nothing matches ${what}`, ...hints].join('; ');
  });
  return (await Promise.all(warnings)).flat();
}

function floorWarnings({ status: { desired_nodes: nodes, floor } }: Subject): string[] {
  const sick = nodes.filter(({ health }) => health === 'unhealthy');
  const [{ instance_id: id, last_answer: answer } = {}] = sick;
  return [
    ...(sick.length > 0
      ? [`${sick.length} of ${count(nodes.length, 'node')} fail the health check (${id}: ${answer})`]
      : []),
    ...(nodes.length > 0 && nodes.length < floor
      ? [`it would have ${count(nodes.length, 'node')}, where min_ready asks for ${floor}`]
      : []),
  ];
}

/** The preview takes some of the live claims as replaced, though the file does not say where it will stand. */
function rivalWarnings({ view, live }: Subject, { hash }: Declaration): string[] {
  const kept = new Set(view.claims.map(({ place }) => place));
  const assumed = live.filter(
    (claim) => !claim.disabled && !kept.has(claim.place) && (claim.declaration?.hash ?? hash) !== hash,
  );
  if (assumed.length < 2) return [];
  const places = assumed.slice(0, 5).map(({ place }) => place);
  return [`this takes effect only when all ${assumed.length} places that declare it are changed: ${places.join(', ')}`];
}
