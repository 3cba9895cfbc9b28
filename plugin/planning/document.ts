/** An upstream document, as we send it and as anyone may have stored it. */
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { defaultPort } from '../declarations/declaration.js';
import { compareText } from '../lib/collections.js';
import { fingerprintOf } from './compare.js';
import { countGroups, type Labels, readGroup } from './labels.js';
import { addressOf, type Group, type Node } from './model.js';

/** A node as it stands in a document. */
export interface Placed extends Node {
  /** The index of its source. */
  readonly source: number;
  readonly priority: number;
  /** What the gateway balances by. */
  readonly scaledWeight: number;
}

export interface Document {
  /** What a PUT takes: no id and no timestamps. */
  readonly body: JsonObject;
  readonly labels: Labels;
  readonly nodes: readonly Placed[];
  /** Equal for two documents exactly when replacing one with the other would be a needless write. */
  readonly fingerprint: string;
}

/** Where `last` has the same body, as on every refresh at rest, it saves the work of a fingerprint. */
export function buildDocument(
  fields: JsonObject,
  ourLabels: Labels,
  placed: readonly Placed[],
  last?: Document,
): Document {
  const labels = { ...(isJsonObject(fields.labels) ? fields.labels : {}), ...ourLabels };
  const nodes = placed.toSorted((a, b) => compareText(a.host, b.host) || a.port - b.port);
  const body = { ...fields, labels, nodes: nodes.map(wireNode) };
  if (last && JSON.stringify(last.body) === JSON.stringify(body)) return { ...last, nodes };
  return { body, labels, nodes, fingerprint: fingerprintOf(body) };
}

export function readDocument({ id: _id, create_time: _c, update_time: _u, ...body }: JsonObject): Document {
  const labels = isJsonObject(body.labels) ? body.labels : {};
  const nodes = wireNodes(body).map((node) => readNode(node, defaultPort(body)));
  return { body, labels, nodes, fingerprint: fingerprintOf(body) };
}

/** The same document with other labels and fewer nodes. Whatever else someone wrote in it stays. */
export function amend(document: Document, labels: Labels, keep: (node: Placed) => boolean = () => true): Document {
  const kept = document.nodes.map(keep);
  const nodes = kept.includes(false) ? { nodes: wireNodes(document.body).filter((_node, index) => kept[index]) } : {};
  return readDocument({ ...document.body, labels, ...nodes });
}

export function groupsOf({ labels, nodes }: Document): Group[] {
  const count = Math.max(1, countGroups(labels));
  return Array.from({ length: count }, (_, index) => ({
    ...readGroup(labels, index),
    nodes: nodes.filter(({ source }) => Math.min(source, count - 1) === index),
    listedAt: -Infinity,
    holds: new Map(),
  }));
}

export function describeNode(node: Placed): string {
  return `${addressOf(node)} weight ${node.scaledWeight}${node.priority === 0 ? '' : ` priority ${node.priority}`}`;
}

function wireNode({ host, port, weight, scaledWeight, priority, source, instanceId, zone }: Placed): JsonObject {
  const metadata: Record<string, unknown> = {};
  if (instanceId !== undefined) metadata.instance_id = instanceId;
  if (zone !== undefined) metadata.availability_zone = zone;
  if (source !== 0) metadata.source = source;
  if (scaledWeight !== weight) metadata.weight = weight;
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

function readNode(node: JsonObject, port: number): Placed {
  const metadata = isJsonObject(node.metadata) ? node.metadata : {};
  const scaledWeight = integer(node.weight) ?? 0;
  return {
    host: String(node.host),
    port: integer(node.port) ?? port,
    weight: integer(metadata.weight) ?? scaledWeight,
    scaledWeight,
    priority: integer(node.priority) ?? 0,
    source: Math.max(0, integer(metadata.source) ?? 0),
    instanceId: typeof metadata.instance_id === 'string' ? metadata.instance_id : undefined,
    zone: typeof metadata.availability_zone === 'string' ? metadata.availability_zone : undefined,
  };
}

function integer(value: unknown): number | undefined {
  return typeof value === 'number' && Number.isInteger(value) ? value : undefined;
}
