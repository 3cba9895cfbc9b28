/**
 * Reads chosen elements from a stream of XML bytes, and passes over the rest without making a string or an object.
 * That is nine tenths of a listing, and why a general parser costs several times as much.
 *
 * It takes the XML that AWS sends and refuses all else: another root, tags that do not pair up, a body that ends
 * early, comments, CDATA and DOCTYPE. Its strings are copies, so they do not keep the body in memory.
 */
import { setImmediate } from 'node:timers/promises';
import { BadReply } from './errors.js';

/** An element to keep. One without children is kept for its text. */
export interface Shape {
  readonly name: string;
  readonly hash: number;
  readonly children: readonly Shape[];
  /** Receives each such element as it closes, in place of its parent. */
  readonly take: ((element: Element) => void) | undefined;
}

export function keep(name: string, children: readonly Shape[] = [], take?: Shape['take']): Shape {
  return { name, hash: Buffer.from(name).reduce(mix, 0), children, take };
}

/** Its children are a linked list, since arrays for them would be most of a listing's garbage. */
export class Element {
  readonly shape: Shape;
  text = '';
  private first: Element | undefined;
  private last: Element | undefined;
  private next: Element | undefined;

  constructor(shape: Shape) {
    this.shape = shape;
  }

  append(child: Element): void {
    if (this.last) this.last.next = child;
    else this.first = child;
    this.last = child;
  }

  child(name: string): Element | undefined {
    let child = this.first;
    while (child && child.shape.name !== name) child = child.next;
    return child;
  }

  /** A child's text; `undefined` if it is absent or empty. */
  value(name: string): string | undefined {
    return this.child(name)?.text || undefined;
  }

  /** The entries of a child that is a list. */
  items(name: string): Element[] {
    const items = [];
    for (let item = this.child(name)?.first; item; item = item.next) items.push(item);
    return items;
  }
}

/** About 1 ms of work. Left alone, Node reads 2 MB from a fast socket before anything else gets a turn. */
const TURN_BYTES = 2 ** 17;

/** Gives the root, once the body has ended where the root did. */
export async function readXml(body: AsyncIterable<Buffer>, root: Shape): Promise<Element> {
  const scanner = new Scanner(root);
  let turnBytes = 0;
  for await (const chunk of body) {
    scanner.write(chunk);
    turnBytes += chunk.length;
    if (turnBytes < TURN_BYTES) continue;
    turnBytes = 0;
    await setImmediate();
  }
  return scanner.end();
}

const OPEN = 0x3c;
const CLOSE = 0x3e;
const SLASH = 0x2f;
const SPACE = 0x20;
const QUESTION = 0x3f;
const BANG = 0x21;
const QUOTE = 0x22;
const APOSTROPHE = 0x27;

const DEEPEST = 64;
const LONGEST_TEXT_BYTES = 2 ** 20;
const ENTITIES = new Map(Object.entries({ amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }));

const malformed = (): BadReply => new BadReply('is not well-formed XML');

function mix(hash: number, byte: number): number {
  return (Math.imul(hash, 31) + byte) | 0;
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

/** The position of the `>` that ends a tag, past any attributes; or `end`. */
function endOfTag(bytes: Buffer, from: number, end: number): number {
  let quote = 0;
  for (let at = from; at < end; at++) {
    const byte = bytes[at];
    if (quote !== 0) quote = byte === quote ? 0 : quote;
    else if (byte === QUOTE || byte === APOSTROPHE) quote = byte;
    else if (byte === CLOSE) return at;
  }
  return end;
}

function spells(bytes: Buffer, from: number, to: number, name: string): boolean {
  let same = to - from === name.length;
  for (let at = from; same && at < to; at++) same = bytes[at] === name.charCodeAt(at - from);
  return same;
}

/** Short ASCII texts by their hash, the latest in each slot. */
const recent = new Array<string>(2 ** 16).fill('');

/** A fleet repeats its zones, tag keys and most tag values, and one listing repeats the last: those share a string. */
function textOf(bytes: Buffer, from: number, to: number): string {
  let hash = 0;
  for (let at = from; at < to; at++) hash = mix(hash, bytes[at] ?? 0);
  const slot = Math.imul(hash, 0x9e3779b1) >>> 16;
  const known = recent[slot] ?? '';
  if (spells(bytes, from, to, known)) return known;
  const text = decode(bytes.toString('utf8', from, to));
  if (text.length <= 64 && spells(bytes, from, to, text)) recent[slot] = text;
  return text;
}

class Scanner {
  readonly #root: Shape;
  /** Begins with the unfinished text and tag of the last chunk, `#carried` bytes of them. */
  #bytes = Buffer.allocUnsafe(0);
  #carried = 0;
  /** The hashed names of all open elements, to pair each with its end tag. */
  readonly #hashes = new Int32Array(DEEPEST);
  #depth = 0;
  /** The open elements that we keep. While it is shorter than `#depth`, we are passing over one. */
  readonly #kept: Element[] = [];
  #finished: Element | undefined;

  constructor(root: Shape) {
    this.#root = root;
  }

  write(chunk: Buffer): void {
    const end = this.#carried + chunk.length;
    if (end > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], 2 * end);
    chunk.copy(this.#bytes, this.#carried);
    const done = this.#scan(this.#bytes, end);
    this.#bytes.copyWithin(0, done, end);
    this.#carried = end - done;
    if (this.#carried > LONGEST_TEXT_BYTES) throw this.#foreign();
  }

  end(): Element {
    if (this.#depth > 0) throw new BadReply('was cut short');
    this.#expectBlank(0, this.#carried);
    if (this.#finished === undefined) throw new BadReply('is empty');
    return this.#finished;
  }

  /** Each turn takes some text and the tag after it. Gives the position of the first turn that is incomplete. */
  #scan(bytes: Buffer, end: number): number {
    for (let text = 0; ; ) {
      let tag = text;
      while (tag < end && bytes[tag] !== OPEN) tag++;
      if (tag + 1 >= end) return text;
      const first = bytes[tag + 1];
      const name = first === SLASH ? tag + 2 : tag + 1;
      let nameEnd = name;
      let hash = 0;
      for (; nameEnd < end; nameEnd++) {
        const byte = bytes[nameEnd] ?? 0;
        if (byte <= CLOSE && (byte === CLOSE || byte === SLASH || byte <= SPACE)) break;
        hash = mix(hash, byte);
      }
      const last = nameEnd < end && bytes[nameEnd] === CLOSE ? nameEnd : endOfTag(bytes, nameEnd, end);
      if (last === end) return text;

      if (tag > text && !this.#takesText()) this.#expectBlank(text, tag);
      if (first === SLASH) {
        this.#close(hash, text, tag);
      } else if (first === BANG || first === QUESTION || name === nameEnd) {
        if (first !== QUESTION || this.#depth > 0) throw this.#foreign();
      } else {
        this.#open(hash, name, nameEnd);
        if (bytes[last - 1] === SLASH) this.#close(hash, last, last);
      }
      text = last + 1;
    }
  }

  #open(hash: number, from: number, to: number): void {
    if (this.#depth === DEEPEST) throw this.#foreign();
    if (this.#depth === this.#kept.length) this.#keepIfWanted(hash, from, to);
    this.#hashes[this.#depth++] = hash;
  }

  #keepIfWanted(hash: number, from: number, to: number): void {
    const wanted = this.#kept.at(-1)?.shape.children ?? (this.#finished ? [] : [this.#root]);
    for (const shape of wanted) {
      if (shape.hash !== hash || !spells(this.#bytes, from, to, shape.name)) continue;
      this.#kept.push(new Element(shape));
      return;
    }
    // Neither another root nor an element in place of text is anything that we could pass over.
    if (this.#depth === 0 || wanted.length === 0) throw this.#foreign();
  }

  #close(hash: number, textFrom: number, textTo: number): void {
    if (this.#depth === 0 || this.#hashes[this.#depth - 1] !== hash) throw malformed();
    const element = this.#depth-- === this.#kept.length ? this.#kept.pop() : undefined;
    if (element === undefined) return;
    const { children, take } = element.shape;
    if (children.length === 0) element.text = textOf(this.#bytes, textFrom, textTo);
    if (take !== undefined) take(element);
    else if (this.#depth === 0) this.#finished = element;
    else this.#kept.at(-1)?.append(element);
  }

  /** Text in place of a list's entries must not pass for an empty list. */
  #takesText(): boolean {
    return this.#depth > this.#kept.length || this.#kept.at(-1)?.shape.children.length === 0;
  }

  #expectBlank(from: number, to: number): void {
    for (let at = from; at < to; at++) if ((this.#bytes[at] ?? 0) > SPACE) throw this.#foreign();
  }

  #foreign(): BadReply {
    return new BadReply(`is not a ${this.#root.name}`);
  }
}
