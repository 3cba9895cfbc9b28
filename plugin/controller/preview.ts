/** What `run` would write if it started now. It uses the same discovery and planner, and only reads. */
import type { AdminApi, Collection, Entry } from '../../admin-client/wire.js';
import { type Catalog, CatalogBuilder, type Claim } from '../declarations/catalog.js';
import type { ControllerSettings, FileDeclaration } from '../declarations/settings.js';
import { Discovery } from '../discovery/discovery.js';
import { type Clock, sleep } from '../lib/clock.js';
import { compareText, getOrInsert } from '../lib/collections.js';
import { silentLog } from '../lib/log.js';
import type { Cloud } from '../model/cloud.js';
import type { Probe } from '../model/probe.js';
import type { Preview } from '../model/status.js';
import { readRetirements } from '../planning/labels.js';
import { fingerprintOrAbsent } from '../sync/mirror.js';
import { Upstream } from '../sync/upstream.js';
import { summaryOf } from './report.js';
import { readResources } from './scanner.js';
import { checkWarnings, migrationWarnings, removalWarnings, rivalWarnings } from './warnings.js';

/** How long it waits for probes and look-ups, once the listings are in. */
const PATIENCE_MS = 6000;
const POLL_MS = 50;

interface Ports {
  readonly clock: Clock;
  readonly gateway: AdminApi;
  readonly cloud: Cloud;
  readonly probe: Probe;
}

export interface PreviewOptions {
  /** Declarations not yet applied. Only their upstreams are previewed. */
  readonly proposed?: readonly FileDeclaration[];
  readonly name?: string;
  readonly onProgress?: (instances: number) => void;
}

export async function preview(
  settings: ControllerSettings,
  ports: Ports,
  options: PreviewOptions = {},
): Promise<Preview[]> {
  const { clock, gateway } = ports;
  const { proposed, name, onProgress } = options;
  // A list stalls the gateway, so each collection is read once.
  const lists = new Map<Collection, Promise<readonly Entry[]>>();
  const list: AdminApi['list'] = (collection) => getOrInsert(lists, collection, () => gateway.list(collection));
  const [resources, stored, routes, services] = await Promise.all([
    readResources({ list }, true),
    list('upstreams'),
    list('routes'),
    list('services'),
  ]);
  const catalog = new CatalogBuilder(settings).build(resources.values());
  const { claims } = proposed ? new CatalogBuilder({ ...settings, upstreams: proposed }).build([]) : catalog;
  const entries = new Map(stored.map((entry) => [entry.id, entry]));
  const upstreams = [...new Set([...claims.keys(), ...(proposed ? [] : entries.keys())])].flatMap((id) => {
    const upstream = new Upstream(id, settings.owner, clock);
    upstream.declare(proposed ? applied(claims.get(id) ?? [], catalog.claims.get(id) ?? []) : (claims.get(id) ?? []));
    upstream.observe(entries.get(id), upstream.mirror.generation);
    const asked = name === undefined || name === upstream.name || name === id;
    return asked && (!upstream.orphan || upstream.isOurs) ? upstream : [];
  });

  const ignore = (): void => {};
  const quiet = { log: silentLog, observe: ignore, onChange: ignore, onMembers: ignore };
  const discovery = new Discovery(settings, { ...ports, ...quiet, onProgress });
  try {
    await settle(upstreams, discovery, clock);
  } finally {
    discovery.stop();
  }
  const places = new Map<string, Entry>([
    ...routes.map((entry) => [`routes/${entry.id}`, entry] as const),
    ...services.map((entry) => [`services/${entry.id}`, entry] as const),
  ]);
  return upstreams
    .map((upstream) => previewOf(upstream, catalog, migrationWarnings(upstream, places, entries)))
    .sort((a, b) => compareText(a.name, b.name));
}

/** A proposal replaces the declaration at its place, or all of them if its file does not say where it will stand. */
function applied(proposed: readonly Claim[], live: readonly Claim[]): Claim[] {
  const replaces = (claim: Claim): boolean =>
    proposed.some(({ place }) => place === claim.place || place.startsWith('file:'));
  return [...live.filter((claim) => !replaces(claim)), ...proposed];
}

async function settle(upstreams: readonly Upstream[], discovery: Discovery, clock: Clock): Promise<void> {
  for (const { id, choice, mirror } of upstreams) {
    discovery.subscribe(id, choice.declaration?.sources ?? []);
    discovery.retirements.recall(readRetirements(mirror.stored?.labels ?? {}));
  }
  await discovery.refresh();
  const deadline = clock.now() + PATIENCE_MS;
  let unsettled = upstreams;
  while (unsettled.length > 0 && clock.now() < deadline) {
    unsettled = unsettled.filter((upstream) => {
      const { needs, resolutions, reason } = upstream.replan(discovery.evidence(upstream.id));
      discovery.fulfil(upstream.id, needs);
      const undecided = reason !== 'Frozen' && resolutions.some((resolution) => resolution.undecided);
      return undecided || discovery.isLooking(upstream.id);
    });
    if (unsettled.length > 0) await sleep(clock, POLL_MS);
  }
}

function previewOf(upstream: Upstream, { references, claims }: Catalog, warnings: readonly string[]): Preview {
  const { id, name, mirror, plan } = upstream;
  const place = references.get(id);
  if (upstream.orphan) upstream.deletion = place === undefined ? { kind: 'due' } : { kind: 'in-use', place };
  const leaving = plan?.reason === 'Undeclared' && place === undefined;
  const document = leaving ? upstream.remains() : plan?.desired;
  const difference = upstream.describe({ document });
  const same = fingerprintOrAbsent(document) === fingerprintOrAbsent(mirror.stored);
  const [ending, writing] = [document ? 'release' : 'delete', mirror.stored ? 'update' : 'create'] as const;
  return {
    name,
    upstream_id: id,
    action: same ? 'none' : leaving ? ending : writing,
    ...summaryOf(upstream),
    ...difference,
    removed: document
      ? difference.removed
      : difference.removed.map((node) => ({ ...node, why: 'goes with the upstream' })),
    warnings: leaving
      ? []
      : [
          ...removalWarnings(mirror.stored, document),
          ...rivalWarnings(upstream, claims.get(id) ?? []),
          ...warnings,
          ...checkWarnings(upstream),
        ],
  };
}
