/**
 * The JSON of the feed. Gateways keep its entries, and give them back to a controller that has lost its store. So each
 * is signed: whoever can read the feed can give back what a controller once wrote, and nothing else.
 */
import { createHash, createHmac, scryptSync, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { isJsonObject, type JsonObject } from '../../admin-client/wire.js';
import { compareText } from '../lib/collections.js';
import type { Copy, Publication } from '../model/ports.js';

/** The largest body is a page of 1 MiB that ends with one upstream of 16 MiB. */
export const MAX_COPIES_BYTES = 20 * 1024 * 1024;

export const heldEntrySchema = z.object({
  name: z.string(),
  nodes: z.array(z.unknown()),
  copy: z.looseObject({ id: z.string(), signature: z.string() }),
});
export type HeldEntry = z.infer<typeof heldEntrySchema>;

/**
 * Gives the secret that copies are signed with. It is derived from a key, since keys outlast the store. The read_key is
 * not used, since it must never steer traffic. Deriving is slow, so that a signature is little help in guessing the
 * key.
 */
export function secretOf(settings: { mode: string; apiKey?: string; gatewayKey?: string }): Buffer | undefined {
  const key = settings.mode === 'discovery' ? (settings.apiKey ?? settings.gatewayKey) : undefined;
  return key === undefined ? undefined : scryptSync(key, 'apisix-ec2 copies', 32, { N: 4096 });
}

export function pageOf(heading: JsonObject, entries: readonly string[]): Buffer {
  const fields = JSON.stringify({ feed: 'apisix-ec2/v1', ...heading }).slice(0, -1);
  return Buffer.from(`${fields},"upstreams":[${entries.join()}]}`);
}

/** All that a standby knows, in one page, for a gateway that holds nothing. */
export function standbyPage(publications: readonly Publication[]): Buffer {
  const entries = publications.map((publication) => entryOf(publication, undefined));
  return pageOf({ cursor: 'standby.0', complete: true, standby: true }, entries);
}

/**
 * The version lets a gateway keep its balancer and health checker when a write leaves the nodes as they are.
 * Gateways of release 0.1.0 refuse an entry without `partial`.
 */
export function entryOf({ name, nodes: given, copy }: Publication, secret: Buffer | undefined): string {
  const nodes = given.filter(isUsable).map(canonical);
  const version = createHash('sha256').update(JSON.stringify(nodes)).digest('hex').slice(0, 16);
  const signed = copy && secret && { ...copy, signature: signatureOf([name, nodes, copy], secret) };
  return JSON.stringify({ name, version, partial: false, nodes, copy: signed });
}

/** Gives `undefined` unless the signature is valid. */
export function copyIn(
  { name, nodes, copy: { signature, ...copy } }: HeldEntry,
  secret: Buffer | undefined,
): Copy | undefined {
  if (secret === undefined) return undefined;
  const [given, expected] = [Buffer.from(signature), Buffer.from(signatureOf([name, nodes, copy], secret))];
  const isGood = given.length === expected.length && timingSafeEqual(given, expected);
  return isGood ? { id: copy.id, name, value: { ...copy, nodes } } : undefined;
}

/** A gateway gives keys back in any order, and numbers with 14 digits. */
function signatureOf(content: unknown, secret: Buffer): string {
  const text = JSON.stringify(content, (_key, value: unknown) =>
    typeof value === 'number' ? Number(value.toPrecision(14)) : isJsonObject(value) ? sorted(value) : value,
  );
  return createHmac('sha256', secret).update(text).digest('base64url');
}

/** Someone else may have written a node that no gateway could use. Only that node is left out. */
function isUsable({ host, port, weight, priority = 0 }: JsonObject): boolean {
  const isWithin = (value: unknown, min: number, max: number): boolean =>
    typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max;
  const isAddress = typeof host === 'string' && /^[\w.:[\]-]+$/.test(host) && isWithin(port, 1, 65_535);
  return isAddress && isWithin(weight, 0, Infinity) && Number.isInteger(priority);
}

/** The Admin API gives keys in any order, and only some releases give the default priority. */
function canonical({ host, port, weight, priority = 0, metadata }: JsonObject): object {
  return { host, port, weight, priority, metadata: isJsonObject(metadata) ? sorted(metadata) : undefined };
}

function sorted(fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(fields).sort(([a], [b]) => compareText(a, b)));
}
