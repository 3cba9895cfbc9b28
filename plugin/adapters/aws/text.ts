/** The text of an XML element, as a string. It is a copy, so it does not keep a reply in memory. */
import { BadReply } from './errors.js';

const ENTITIES = new Map(Object.entries({ amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }));
const MAX_SHARED_BYTES = 64;

/**
 * A cache of short texts by their hash. Each takes two slots: its raw bytes as a Latin-1 string, and then the decoded
 * text.
 */
const recent = new Array<string>(2 ** 15).fill('');

/** Two views of the same memory. */
export interface Bytes {
  readonly buffer: Buffer;
  readonly words: DataView;
}

export function bytesOf(buffer: Buffer): Bytes {
  return { buffer, words: new DataView(buffer.buffer, buffer.byteOffset, buffer.length) };
}

export const malformed = (): BadReply => new BadReply('is not well-formed XML');

/** A fleet repeats its zones, tag keys and most tag values, so equal texts share one string. */
export function textOf({ buffer }: Bytes, from: number, length: number, hash: number): string {
  const slot = (hash >>> 18) * 2;
  if (spells(buffer, from, length, recent[slot] ?? '')) return recent[slot + 1] ?? '';
  const text = decode(buffer.toString('utf8', from, from + length));
  if (length > MAX_SHARED_BYTES) return text;
  recent[slot] = spells(buffer, from, length, text) ? text : buffer.toString('latin1', from, from + length);
  recent[slot + 1] = text;
  return text;
}

export function spells(buffer: Buffer, from: number, length: number, text: string): boolean {
  let same = length === text.length;
  for (let at = 0; same && at < length; at++) same = buffer[from + at] === text.charCodeAt(at);
  return same;
}

function decode(text: string): string {
  if (!/[&\r\n]/.test(text)) return text;
  const decoded = text
    .replace(/\r\n?/g, '\n')
    .replace(/&(?:#x([\da-fA-F]+);|#(\d+);|(\w+);)?/g, (_, hex, ten, name) => {
      const point = hex ? Number.parseInt(hex, 16) : Number(ten);
      const character = point <= 0x10ffff ? String.fromCodePoint(point) : ENTITIES.get(name);
      if (character === undefined) throw malformed();
      return character;
    });
  // An indented empty element is empty.
  return decoded.includes('\n') && decoded.trim() === '' ? '' : decoded;
}
