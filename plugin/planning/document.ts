/** An upstream document, as we send it and as anyone may have stored it. */
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { type Declaration, defaultPort } from '../declarations/declaration.js';
import { fieldsFor } from '../declarations/gateway-checks.js';
import { compareText } from '../lib/collections.js';
import { isFixedId } from '../model/selector.js';
import type { TrafficEvidence } from '../model/traffic.js';
import { fingerprintOf } from './compare.js';
import { countGroups, type Labels, labelsOf, readGroup, readPeak, readStamp, readZoneId } from './labels.js';
import { addressOf, type Demotion, type Group, identityOf, type Node } from './model.js';

/** A demotion lowers a node's priority by this much, which is below any priority that can be declared. */
const DEMOTION_STEP = 10_000;

/** The nodes that divide one share: those of a source that has one, or those of all the sources that have none. */
export interface Pool {
  /** `chash` assigns users to pools by name, so the name does not change with shares, nodes or other sources. */
  readonly name: string;
  readonly share: number;
}

/** A node as it stands in a document. */
export interface Placed extends Node {
  /** The index of its source. */
  readonly source: number;
  /** The priority before any demotion. */
  readonly priority: number;
  readonly demotion?: Demotion | undefined;
  /** The weight that the gateway balances by. */
  readonly scaledWeight: number;
  /** Set where shares divide its priority. Weights only come close to a share, and `chash` needs it exactly. */
  readonly pool?: Pool | undefined;
  /** When its ramp began, by the wall clock. Only a node that was read from a document has this. */
  readonly joinedAt?: number;
  /** The part of the requests that the gateways of its zone take. Only a node that was read has this. */
  readonly zonePart?: number;
}

export interface Document {
  /** The body of a PUT, which has no id and no timestamps. */
  readonly body: JsonObject;
  readonly labels: Labels;
  readonly nodes: readonly Placed[];
  /** Equal for two documents exactly when replacing one with the other would be a needless write. */
  readonly fingerprint: string;
  /**
   * For a document that was read, the wall-clock time at which it was written. It comes from our `written-at` label, or
   * else from the store's own timestamp.
   */
  readonly writtenAt?: number;
}

interface Surroundings {
  readonly wall: number;
  readonly stored: Document | undefined;
  /** If the last document has the same body, its fingerprint is reused. */
  readonly last: Document | undefined;
  readonly traffic?: TrafficEvidence;
}

export function buildDocument(
  declaration: Declaration,
  ourLabels: Labels,
  placed: readonly Placed[],
  { wall, stored, last, traffic }: Surroundings,
): Document {
  const { slowStartMs, zoneAffinity, sticky } = declaration;
  const fields = fieldsFor(declaration, placed.length);
  const labels = { ...labelsOf(fields), ...ourLabels };
  const nodes = placed.toSorted((a, b) => compareText(a.host, b.host) || a.port - b.port);
  // A node ramps from the write that adds it, or that ends its demotion. The first nodes of an upstream do not ramp.
  const before = new Map(slowStartMs > 0 ? stored?.nodes.map((node) => [identityOf(node), node]) : []);
  const storedParts =
    zoneAffinity && traffic ? stored?.nodes.map((node) => [node.zoneId ?? node.zone, node.zonePart] as const) : [];
  const parts: ReadonlyMap<unknown, number | undefined> = traffic?.zoneParts ?? new Map(storedParts);
  const extrasOf = (node: Placed): JsonObject | undefined => {
    const was = before.get(identityOf(node));
    const joins = was ? was.demotion && !node.demotion : before.size > 0;
    const at = joins ? Math.round(wall) : was?.joinedAt;
    const ramp = at !== undefined &&
      wall < at + slowStartMs && { joined_at: at / 1000, slow_start: slowStartMs / 1000 };
    const part = parts.get(node.zoneId ?? node.zone);
    const zone = zoneAffinity && {
      zone_affinity: true,
      ...(node.zoneId && { availability_zone_id: node.zoneId }),
      ...(part !== undefined && { zone_part: part }),
    };
    return ramp || zone || sticky ? { ...ramp, ...zone, ...(sticky && { sticky }) } : undefined;
  };
  const body = { ...fields, labels, nodes: nodes.map((node) => wireNode(node, extrasOf(node))) };
  if (last && JSON.stringify(last.body) === JSON.stringify(body)) return { ...last, nodes };
  return { body, labels, nodes, fingerprint: fingerprintOf(body) };
}

export function readDocument({ id: _id, create_time: _c, update_time: seconds, ...body }: JsonObject): Document {
  const labels = labelsOf(body);
  const nodes = wireNodes(body).map((node) => readNode(node, defaultPort(body), labels));
  const writtenAt = readStamp(labels) ?? (integer(seconds) ?? 0) * 1000;
  return { body, labels, nodes, fingerprint: fingerprintOf(body), writtenAt };
}

/** The same document with other labels and fewer nodes. Whatever else someone wrote in it stays. */
export function amend(document: Document, labels: Labels, keep: (node: Placed) => boolean = () => true): Document {
  const kept = document.nodes.map(keep);
  const nodes = kept.includes(false) ? { nodes: wireNodes(document.body).filter((_node, index) => kept[index]) } : {};
  return readDocument({ ...document.body, labels, ...nodes });
}

export function groupsOf({ labels, nodes }: Document): Group[] {
  const count = Math.max(1, countGroups(labels));
  const top = nodes.reduce((highest, { priority }) => Math.max(highest, priority), -Infinity);
  return Array.from({ length: count }, (_, index) => {
    const { handover, ...group } = readGroup(labels, index);
    const own = nodes.filter(({ source }) => Math.min(source, count - 1) === index);
    const priority = own[0]?.priority === top ? undefined : own[0]?.priority;
    return {
      ...group,
      nodes: own,
      listedAt: -Infinity,
      missing: new Map(),
      peak: readPeak(labels, index) ?? own.length,
      handover: handover && { ...handover, priority },
    };
  });
}

/** The key is the node's identity. */
export function demotedOf(nodes: readonly Placed[]): Map<string, Demotion> {
  return new Map(nodes.flatMap((node) => (node.demotion ? [[identityOf(node), node.demotion]] : [])));
}

export function describeNode(node: Placed): string {
  const priority = priorityOf(node);
  return `${addressOf(node)} weight ${node.scaledWeight}${priority === 0 ? '' : ` priority ${priority}`}`;
}

/** The priority that the gateway sees. */
export function priorityOf({ priority, demotion }: Placed): number {
  return demotion ? priority - DEMOTION_STEP : priority;
}

export function nodesOf({ body }: Document): JsonObject[] {
  return wireNodes(body);
}

function wireNode(placed: Placed, extras: JsonObject | undefined): JsonObject {
  const { host, port, weight, scaledWeight, source, pool, demotion, instanceId, zone } = placed;
  const priority = priorityOf(placed);
  const metadata: Record<string, unknown> = {};
  if (instanceId !== undefined)
    Object.assign(metadata, isFixedId(instanceId) ? { fixed: true } : { instance_id: instanceId });
  if (zone !== undefined) metadata.availability_zone = zone;
  if (source !== 0) metadata.source = source;
  if (scaledWeight !== weight) metadata.weight = weight;
  if (pool) Object.assign(metadata, { pool: pool.name, share: pool.share });
  if (demotion) metadata.demoted = demotion.cause;
  if (demotion?.until !== undefined) metadata.demoted_until = demotion.until / 1000;
  Object.assign(metadata, extras);
  const node: Record<string, unknown> = { host, port, weight: scaledWeight };
  if (priority !== 0) node.priority = priority;
  if (Object.keys(metadata).length > 0) node.metadata = metadata;
  return node;
}

/** The gateway also takes nodes as a map from `host:port` to weight, and can give an empty list as `{}`. */
function wireNodes({ nodes }: JsonObject): JsonObject[] {
  if (Array.isArray(nodes)) return nodes.filter(isJsonObject);
  return Object.entries(isJsonObject(nodes) ? nodes : {}).map(([address, weight]) => {
    const [, host, port] = /^(.*):(\d+)$/.exec(address) ?? [];
    return port === undefined ? { host: address, weight } : { host, port: Number(port), weight };
  });
}

function readNode(node: JsonObject, port: number, labels: Labels): Placed {
  const metadata = isJsonObject(node.metadata) ? node.metadata : {};
  const scaledWeight = integer(node.weight) ?? 0;
  const source = Math.max(0, integer(metadata.source) ?? 0);
  const zone = typeof metadata.availability_zone === 'string' ? metadata.availability_zone : undefined;
  const demotion = readDemotion(metadata);
  const fixedId = metadata.fixed === true ? `${node.host}:${node.port}` : undefined;
  return {
    host: String(node.host),
    port: integer(node.port) ?? port,
    weight: integer(metadata.weight) ?? scaledWeight,
    scaledWeight,
    priority: (integer(node.priority) ?? 0) + (demotion ? DEMOTION_STEP : 0),
    demotion,
    source,
    instanceId: typeof metadata.instance_id === 'string' ? metadata.instance_id : fixedId,
    zone,
    zoneId: zone && readZoneId(labels, source, zone),
    joinedAt: typeof metadata.joined_at === 'number' ? Math.round(metadata.joined_at * 1000) : undefined,
    zonePart: typeof metadata.zone_part === 'number' ? metadata.zone_part : undefined,
  };
}

function readDemotion({ demoted: cause, demoted_until: until }: JsonObject): Demotion | undefined {
  if (cause === 'outlier') {
    const message = 'failed far more requests than the other nodes';
    return { cause, message, until: typeof until === 'number' ? Math.round(until * 1000) : 0 };
  }
  return cause === 'probe' || cause === 'timeout' || cause === 'unreachable'
    ? { cause, message: 'failed its health check' }
    : undefined;
}

function integer(value: unknown): number | undefined {
  return typeof value === 'number' && Number.isInteger(value) ? value : undefined;
}
