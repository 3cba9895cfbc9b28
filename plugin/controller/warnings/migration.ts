/** What `plan` warns of when traffic would move to one of our upstreams from another. */
import type { JsonObject } from '../../../admin-client/wire.js';
import type { Declaration } from '../../declarations/declaration.js';
import { fieldsFor } from '../../declarations/gateway-checks.js';
import { sortedJson } from '../../declarations/hash.js';
import { serviceNameOf } from '../../declarations/resources.js';
import type { FileDeclaration } from '../../declarations/settings.js';
import { groupBy } from '../../lib/collections.js';
import { differenceOf } from '../../planning/difference.js';
import { type Document, type Placed, readDocument } from '../../planning/document.js';
import { addressOf } from '../../planning/model.js';
import type { Subject } from '../preview.js';
import type { Traffic } from './traffic.js';

/** These fields have no effect on requests. */
const DESCRIPTIVE = /^(labels|name|desc|service_name|discovery_\w+)$/;
/** Shares become whole weights, which are this close to the exact proportion. */
const PART_TOLERANCE = 0.01;

export function migrationWarnings(
  { view }: Subject,
  declaration: Declaration,
  traffic: Traffic,
  proposed: readonly FileDeclaration[],
): string[] {
  const { plan, stored, isOurs } = view;
  const { served } = view.flags;
  const files = new Map(proposed.map((file) => [file.place, file]));
  const warnings: string[] = [];
  const replaced: { readonly what: string; readonly old: JsonObject | undefined }[] = [];
  if (declaration.adopt && !isOurs)
    replaced.push({ what: `the upstream ${declaration.upstreamId}`, old: stored?.body });
  for (const written of view.choice.places) {
    const file = files.get(written);
    const place = file ? traffic.placeOf(file) : written;
    const before = traffic.declaredAt(place);
    const kept = file?.resource && traffic.staticOf(file.resource);
    const drops = before ? before !== declaration.upstreamId : traffic.staticAt(place) !== undefined;
    if (!served && drops && file?.resource && !kept) {
      const cure = before ? 'declare the new name elsewhere first' : 'keep its old upstream beside the plugin';
      warnings.push(`requests to ${place} would fail until ${declaration.upstreamId} has nodes; ${cure}`);
    }
    // A route that already has the plugin moved to our upstream when that first had nodes.
    if (before && (served || before !== declaration.upstreamId)) continue;
    replaced.push({ what: `the upstream of ${place}`, old: traffic.staticAt(place) ?? (served ? undefined : kept) });
    for (const heir of traffic.heirsOf(place))
      replaced.push({ what: `the upstream of ${heir}`, old: traffic.staticAt(heir) });
  }
  const next = plan?.desired ?? readDocument(declaration.upstream);
  for (const [{ what = '', old } = {}, ...alike] of groupBy(replaced, ({ old }) => sortedJson(old)).values()) {
    if (old === undefined || serviceNameOf(old) === declaration.name || (isOurs && old.id === declaration.upstreamId))
      continue;
    const who = alike.length > 0 ? `${what} (and ${alike.length} more)` : what;
    const previous = readDocument(old);
    const differences = [
      ...fieldDifferences(previous, readDocument(fieldsFor(declaration, next.nodes.length))),
      ...nodeDifferences(previous, next),
    ];
    for (const difference of differences) warnings.push(`${who} ${difference}`);
  }
  return warnings;
}

function fieldDifferences(old: Document, next: Document): string[] {
  const { fields } = differenceOf(old, next, new Map());
  return [...groupBy(fields, ({ path }) => path.split('.')[0] ?? path)].flatMap(([field, changes]) => {
    // Adding health checks to an upstream that had none loses nothing.
    if (DESCRIPTIVE.test(field) || (field === 'checks' && old.body.checks === undefined)) return [];
    const shown = (value: unknown): string => (value === null ? 'the default' : abridged(JSON.stringify(value)));
    const details = changes.map(({ path, from, to }) => `${path}: ${shown(from)} -> ${shown(to)}`).join(', ');
    return next.body[field] === undefined
      ? `sets ${field}, which would be lost (${details}); declare it as upstream.${field}`
      : `differs in ${field} from what is declared (${details})`;
  });
}

function abridged(text: string): string {
  return text.length > 60 ? `${text.slice(0, 57)}...` : text;
}

function* nodeDifferences(old: Document, next: Document): Iterable<string> {
  // Without nodes nothing moves yet, and the sources have their own warning.
  if (next.nodes.length === 0) return;
  if (old.body.discovery_type) return yield 'has its nodes from another discovery, so they cannot be compared';
  const byAddress = ({ nodes }: Document): Map<string, Placed> => new Map(nodes.map((node) => [addressOf(node), node]));
  const [before, after] = [byAddress(old), byAddress(next)];
  const joining = new Map(next.nodes.filter((node) => !before.has(addressOf(node))).map((node) => [node.host, node]));
  const staying = [...before].flatMap(([address, was]) => {
    const is = after.get(address);
    return is ? { was, is } : [];
  });
  for (const node of old.nodes.filter((node) => !after.has(addressOf(node)))) {
    const moved = joining.get(node.host);
    joining.delete(node.host);
    yield `has the node ${addressOf(node)}, which would ${moved ? `move to port ${moved.port}` : 'leave'}`;
  }
  for (const node of joining.values()) yield `lacks the node ${addressOf(node)} (${node.instanceId}), which would join`;
  // Only the ratios between the weights matter.
  const [oldTotal, newTotal] = [sum(staying.map(({ was }) => was)), sum(staying.map(({ is }) => is))];
  for (const { was, is } of staying) {
    const [from, to] = [was.scaledWeight / oldTotal, is.scaledWeight / newTotal];
    if (was.priority !== is.priority) {
      yield `gives the node ${addressOf(was)} priority ${was.priority}, which would become ${is.priority}`;
    } else if (Math.abs(from - to) > to * PART_TOLERANCE) {
      yield `gives the node ${addressOf(was)} ${percent(from)} of the weight, which would become ${percent(to)}`;
    }
  }
}

function sum(nodes: readonly Placed[]): number {
  return nodes.reduce((total, { scaledWeight }) => total + scaledWeight, 0);
}

function percent(part: number): string {
  return `${Number((part * 100).toPrecision(3))}%`;
}
