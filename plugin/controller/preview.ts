/**
 * Works out what `run` would write if it started now. It runs the real controller on one read of the gateway, and
 * refuses its writes.
 */

import type { Collection } from '../../admin-client/wire.js';
import { CatalogBuilder, type Claim, type Scan } from '../declarations/catalog.js';
import type { ControllerSettings, FileDeclaration } from '../declarations/settings.js';
import { sleep } from '../lib/clock.js';
import { compareText } from '../lib/collections.js';
import { silentLog } from '../lib/log.js';
import { CHECK_MS, PREVIEW_MS } from '../model/delays.js';
import type { GatewayResource, StoredUpstream } from '../model/ports.js';
import type { InstanceVerdict, Preview, UpstreamStatus } from '../model/status.js';
import { differenceOf } from '../planning/difference.js';
import { remainsOf } from '../planning/stored.js';
import { fingerprintOrAbsent } from '../sync/mirror.js';
import type { View } from '../sync/view.js';
import { Controller, type ControllerPorts } from './controller.js';
import { verdictsOf } from './explain.js';
import { placeWithoutGateway } from './gateway-record.js';

const COLLECTIONS: readonly Collection[] = ['routes', 'services', 'plugin_configs', 'stream_routes'];

/** A declared upstream at the end of the preview. */
export interface Subject {
  /** The upstream's view, with the proposed declarations applied. */
  readonly view: View;
  readonly status: UpstreamStatus;
  readonly verdicts: readonly InstanceVerdict[];
  /** The declarations that the gateway has now. */
  readonly live: readonly Claim[];
  /** The gateway's resources by place, and below, its upstreams by id. */
  readonly resources: ReadonlyMap<string, GatewayResource>;
  readonly upstreams: ReadonlyMap<string, StoredUpstream>;
  readonly evacuatedZones: readonly string[];
}

export interface PreviewOptions {
  /** Declarations not yet applied. Only the upstreams that they change are previewed. */
  readonly proposed?: readonly FileDeclaration[];
  /**
   * The places that the proposal defines, even if it declares nothing there. The default is the places of `proposed`.
   */
  readonly places?: readonly string[];
  /** The proposal is a standalone gateway's whole configuration, so it also removes the places that it lacks. */
  readonly isWhole?: boolean;
  readonly name?: string;
  readonly onProgress?: (instances: number) => void;
  /** Gives further warnings. */
  readonly review?: (subject: Subject) => Promise<readonly string[]>;
}

type Ports = Pick<ControllerPorts, 'clock' | 'declarations' | 'store' | 'cloud' | 'probe'>;

export async function preview(
  settings: ControllerSettings,
  ports: Ports,
  options: PreviewOptions = {},
): Promise<Preview[]> {
  const { clock, cloud, store } = ports;
  const { proposed, name, onProgress, review } = options;
  // Listing a collection blocks one of the gateway's workers, so each is read only once.
  const [stored, ...lists] = await Promise.all([
    store.list(),
    ...COLLECTIONS.map((each) => ports.declarations.list(each)),
  ]);
  const listOf = (collection: Collection) => lists[COLLECTIONS.indexOf(collection)];
  const claims = proposed && new CatalogBuilder({ ...settings, upstreams: proposed }).build([]).claims;
  const places = new Set(options.places ?? proposed?.map(({ place }) => place));
  const isDefined = (place: string): boolean => places.has(placeWithoutGateway(place));
  const isReplaced = (place: string): boolean =>
    isDefined(place) || (options.isWhole === true && !place.startsWith('file:'));
  const affected = new Set(claims?.keys());
  let live: Scan['claims'] = new Map();
  const bugs: unknown[] = [];

  const amend = (scan: Scan): Scan => {
    live = scan.claims;
    if (!claims) return scan;
    const references = new Map([...scan.references].filter(([, place]) => isDefined(place) || !isReplaced(place)));
    return { ...scan, references, claims: applied(claims, isReplaced, live, affected) };
  };
  const includes = (view: View): boolean =>
    (!proposed || affected.has(view.id)) && (name === undefined || name === view.name || name === view.id);
  const refuse = (): Promise<never> => Promise.reject(new Error('a preview only reads'));
  const controller = new Controller(
    { ...settings, queue: undefined, launchHooks: [] },
    {
      ...{ ...ports, onProgress, dryRun: { amend, includes }, observe: () => {} },
      log: { ...silentLog, error: (fields) => void bugs.push('err' in fields ? fields.err : fields) },
      declarations: { list: async (collection) => listOf(collection) ?? refuse(), get: refuse },
      store: { list: async () => stored, get: refuse, put: refuse, delete: refuse },
      cloud: {
        describeInstances: (...args) => cloud.describeInstances(...args),
        describeMembers: (...args) => cloud.describeMembers(...args),
        ...{
          isRefreshing: refuse,
          heartbeat: async () => true,
          completeHook: refuse,
          receive: refuse,
          acknowledge: refuse,
          putMetrics: refuse,
        },
      },
    },
  );
  controller.start();
  let views: View[] = [];
  try {
    for (let deadline = Infinity; clock.now() < deadline; ) {
      await sleep(clock, CHECK_MS);
      if (bugs.length > 0) throw bugs[0];
      const now = controller.views()?.filter(includes);
      views = now ?? [];
      if (!now?.every(isListed)) continue;
      if (now.every((view) => isDecided(view) && !view.isLooking)) break;
      deadline = Math.min(deadline, clock.now() + PREVIEW_MS);
    }
    const around = {
      resources: new Map(lists.flatMap(({ items }) => items).map((each) => [`${each.collection}/${each.id}`, each])),
      upstreams: new Map(stored.items.map((each) => [each.id, each])),
      evacuatedZones: controller.status().evacuations.map(({ zone }) => zone),
    };
    const statuses = new Map(controller.upstreams().map((status) => [status.upstream_id, status]));
    await controller.stop();
    const previews = views.map(async (view) => {
      const status = statuses.get(view.id);
      const subject = status && { ...around, view, status, verdicts: verdictsOf(view), live: live.get(view.id) ?? [] };
      return previewOf(view, (subject && view.choice.declaration && (await review?.(subject))) || []);
    });
    return (await Promise.all(previews)).sort((a, b) => compareText(a.name, b.name));
  } finally {
    await controller.stop();
  }
}

/**
 * Replaces what the proposal's places declare now. If a file does not say which route or service a declaration belongs
 * to, it replaces every declaration of that upstream. Each upstream that loses a declaration is added to `affected`.
 */
function applied(
  proposed: Scan['claims'],
  isReplaced: (place: string) => boolean,
  live: Scan['claims'],
  affected: Set<string>,
): Scan['claims'] {
  const claims = new Map<string, Claim[]>();
  for (const id of new Set([...live.keys(), ...proposed.keys()])) {
    const [current, next] = [live.get(id) ?? [], proposed.get(id) ?? []];
    const isPlaceless = next.some(({ place }) => place.startsWith('file:'));
    const kept = current.filter(({ place }) => !isPlaceless && !isReplaced(place));
    if (kept.length < current.length) affected.add(id);
    if (kept.length + next.length > 0) claims.set(id, [...kept, ...next]);
  }
  return claims;
}

function isListed({ plan, readAt }: View): boolean {
  return readAt === undefined || (plan?.resolutions.every(({ state }) => state.listing || state.failure) ?? false);
}

function isDecided({ plan, isDirty }: View): boolean {
  const isProbing = [...(plan?.health.values() ?? [])].some((state) => (state?.health ?? 'unknown') === 'unknown');
  return !plan || !(isDirty || isProbing || plan.resolutions.some(({ undecided }) => undecided));
}

function previewOf(
  { id, name, stored, plan, deletion, flags, why, summary }: View,
  warnings: readonly string[],
): Preview {
  const leaving = plan?.reason === 'Undeclared' && (deletion?.kind === 'waiting' || deletion?.kind === 'due');
  const leaves = leaving && !(deletion.kind === 'waiting' && deletion.scanAt === Infinity);
  const document = leaves ? remainsOf(stored, flags) : plan?.desired;
  const difference = differenceOf(stored, document, why);
  const same = fingerprintOrAbsent(document) === fingerprintOrAbsent(stored);
  const [ending, writing] = [document ? 'release' : 'delete', stored ? 'update' : 'create'] as const;
  return {
    name,
    upstream_id: id,
    action: same ? 'none' : leaves ? ending : writing,
    ...summary,
    ...difference,
    removed: difference.removed.map((node) => (document ? node : { ...node, why: 'goes with the upstream' })),
    warnings: [...(plan?.warnings ?? []), ...warnings],
  };
}
