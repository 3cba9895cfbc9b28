/** What `plan` warns of: changes that are valid, and may harm traffic. One that harms nothing has no warning. */
import type { Declaration } from '../../declarations/declaration.js';
import { idleFieldHints } from '../../declarations/hints.js';
import { bypassesIn, serviceNameOf } from '../../declarations/resources.js';
import type { FileDeclaration } from '../../declarations/settings.js';
import { suggestionsFor } from '../../discovery/suggestions.js';
import { getOrInsert, groupBy } from '../../lib/collections.js';
import { formatProblem } from '../../lib/problems.js';
import { count } from '../../lib/words.js';
import { type Cloud, failureOf, type Instance } from '../../model/cloud.js';
import type { Probe } from '../../model/probe.js';
import type { Reason } from '../../model/reasons.js';
import { describeSource, meets, type Source } from '../../model/selector.js';
import type { Preview } from '../../model/status.js';
import type { Subject } from '../preview.js';
import { biasOf } from './bias.js';
import { migrationWarnings } from './migration.js';
import { Traffic } from './traffic.js';

const MAX_SAMPLE = 5;

const BY_REASON: Partial<Record<Reason, string>> = {
  HandingOver: 'the edit would not be complete yet: old nodes would go on serving',
  Stalled: 'its hand-over has stalled',
  Unhealthy: 'sick nodes take it under its floor',
  RemovalHeld: 'a removal would be held',
  InUse: 'it would stay in use, with nodes that no longer follow the fleet',
  Frozen: 'it is frozen, so no change takes effect',
};

/** Unlike the rest of the review, this also applies to an upstream that nothing declares. */
export function reasonWarnings({ reason }: Preview): string[] {
  return [BY_REASON[reason] ?? []].flat();
}

interface ReviewOptions {
  readonly cloud: Pick<Cloud, 'describeInstances'>;
  readonly probe: Probe;
  readonly proposed: readonly FileDeclaration[];
  readonly isDiscoveryMode: boolean;
  /** Whether the gateway has our Lua. It is asked only if that matters. */
  readonly hasLua: () => Promise<boolean>;
}

/** One review serves a whole preview, so that its upstreams share what is learnt from the gateway and from AWS. */
export function reviewer({
  cloud,
  probe,
  proposed,
  isDiscoveryMode,
  hasLua,
}: ReviewOptions): (subject: Subject) => Promise<string[]> {
  const listings = new Map<string, Promise<Instance[]>>();
  const once: ReviewOptions['cloud'] = {
    describeInstances: (...query) =>
      getOrInsert(listings, JSON.stringify(query), () => cloud.describeInstances(...query)),
  };
  const filesByName = groupBy(proposed, ({ input }) => input.name);
  let traffic: Traffic | undefined;
  return async (subject) => {
    const { declaration, places } = subject.view.choice;
    if (declaration === undefined) return [];
    traffic ??= new Traffic(subject);
    const files = filesByName.get(declaration.name) ?? [];
    const isEdited =
      !subject.live.some((claim) => claim.declaration?.hash === declaration.hash) ||
      subject.view.stored?.fingerprint !== subject.view.plan?.desired?.fingerprint;
    const tried = isEdited ? declaration.sources : [];
    // A standalone gateway takes a route's `upstream` fields from the declaration, unless the route names the feed
    // itself.
    const hasOwnUpstream =
      files.some(({ resource }) => serviceNameOf(resource?.upstream)) ||
      places.every((place) => place.startsWith('file:'));
    const bypasses = [
      ...files.flatMap(({ resource = {} }) => bypassesIn(resource, declaration.upstreamId)),
      ...traffic.bypassesOf(places, declaration.upstreamId),
    ];
    const bias = biasOf(declaration, subject.status.desired_nodes);
    return [
      ...removalWarnings(subject),
      ...(await sourceWarnings(subject, once)),
      ...(await Promise.all(tried.map((source, index) => probeWarnings(subject, source, index, probe)))).flat(),
      ...floorWarnings(subject),
      ...rivalWarnings(subject, declaration),
      ...migrationWarnings(subject, declaration, traffic, files),
      ...new Set(bypasses),
      ...(bias && !(await hasLua()) ? [`the gateway lacks our Lua, so ${bias}`] : []),
      ...(isDiscoveryMode && hasOwnUpstream ? idleFieldHints(declaration.input).map(formatProblem) : []),
    ];
  };
}

/** Nodes that are replaced by others do not count as lost. */
function removalWarnings({ status }: Subject): string[] {
  const [stored, desired] = [status.nodes.length, status.desired_nodes.length];
  if (desired * 2 >= stored) return [];
  const outcome = desired === 0 ? 'requests would get 503' : `${desired} would take all the traffic`;
  return [`${countLeaving(status)} of ${stored} nodes would leave, and ${outcome}`];
}

function countLeaving({ nodes, desired_nodes: desired }: Subject['status']): number {
  const staying = new Set(desired.map(({ instance_id: id, host }) => id ?? host));
  return nodes.filter(({ instance_id: id, host }) => !staying.has(id ?? host)).length;
}

async function sourceWarnings({ view, status, verdicts }: Subject, cloud: ReviewOptions['cloud']): Promise<string[]> {
  async function unmatched(source: Source): Promise<string> {
    const hints = await suggestionsFor(cloud, source).catch((cause: unknown) => [
      `the search for a similar value failed: ${failureOf(cause).message}`,
    ]);
    return [`nothing matches ${describeSource(source)}`, ...hints].join('; ');
  }
  const warnings = (view.plan?.resolutions ?? []).flatMap(({ source, state: { listing, failure } }, index) => {
    if (source.share === 0 || listing === undefined || failure || view.flags.frozen) return [];
    const running = listing.instances.filter(({ state }) => state === 'running' || state === 'pending');
    if (running.length === 0) return [unmatched(source)];
    const own = verdicts.filter((verdict) => verdict.source === index);
    if (!own.some(({ reason }) => reason === 'Admitted' || reason === 'Overlap')) {
      const { instance_id: id, message } =
        own.find((verdict) => running.some(({ id }) => id === verdict.instance_id)) ?? {};
      const example = id ? ` (${id}: ${message})` : '';
      return [
        Promise.resolve(
          `of ${count(running.length, 'instance')} under ${describeSource(source)}, none could serve yet${example}`,
        ),
      ];
    }
    // A list may name a group that does not exist yet. But if nodes would leave, the name is more likely misspelt.
    return countLeaving(status) > 0 ? idleAlternatives(source, running).map(unmatched) : [];
  });
  return Promise.all(warnings);
}

/** The source, narrowed to each value of a list that matches none of its instances. */
function idleAlternatives(source: Source, instances: readonly Instance[]): Source[] {
  return source.tags.flatMap(({ key, patterns }, index) =>
    patterns
      .map((pattern) => ({ key, patterns: [pattern] }))
      .filter((narrowed) => !instances.some(({ tags }) => meets(tags, narrowed)))
      .map((narrowed) => ({ ...source, tags: source.tags.with(index, narrowed) })),
  );
}

/** A node that serves is not probed for admission again, so an edit of `ready` would go untried. */
async function probeWarnings({ status }: Subject, source: Source, index: number, probe: Probe): Promise<string[]> {
  const { probe: check, health } = source;
  if (check === undefined || check === health) return [];
  const serving = new Set(status.nodes.map(({ instance_id: id }) => id));
  const own = status.desired_nodes.filter(
    (node) => node.source === index && node.instance_id && serving.has(node.instance_id),
  );
  const sample = own.slice(0, MAX_SAMPLE);
  const answers = await Promise.all(
    sample.map(({ instance_id: id, host, port }) =>
      probe({ instanceId: id ?? host, host, port: check.port ?? port, check }),
    ),
  );
  const failed = answers.length > 0 && answers.every((answer) => answer !== undefined);
  return failed
    ? [`the nodes that serve would fail the probe of ready (${sample[0]?.instance_id}: ${answers[0]?.problem})`]
    : [];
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

/** The previewed file does not say which routes it replaces, so the preview assumes that, and says so here. */
function rivalWarnings({ view, live }: Subject, { hash }: Declaration): string[] {
  const kept = new Set(view.claims.map(({ place }) => place));
  const assumed = live.filter(
    (claim) => !claim.disabled && !kept.has(claim.place) && (claim.declaration?.hash ?? hash) !== hash,
  );
  if (assumed.length < 2) return [];
  const places = assumed.slice(0, 5).map(({ place }) => place);
  return [`this takes effect only when all ${assumed.length} places that declare it are changed: ${places.join(', ')}`];
}
