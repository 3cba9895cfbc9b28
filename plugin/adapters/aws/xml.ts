/**
 * Reads chosen elements from a stream of XML bytes, and passes over the rest without making a string or an object.
 * That is nine tenths of a listing, and why a general parser costs several times as much.
 *
 * It takes the XML that AWS sends and refuses all else: another root, tags that do not pair up, a body that ends
 * early, comments, CDATA and DOCTYPE.
 */
import { setImmediate } from 'node:timers/promises';
import { Element, keep, mix, type Shape } from './element.js';
import { BadReply } from './errors.js';
import { bytesOf, malformed, spells } from './text.js';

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

const MAX_DEPTH = 64;
const MAX_TEXT_BYTES = 2 ** 20;
const STORE_BYTES = 2 ** 14;
/**
 * This is put after the bytes. It stops both searches below without a check of the position, and fills the last word
 * that they read.
 */
const SENTINEL = Buffer.from('<>>>>>>>');

/** The position of the next `<`, found four bytes at a time. */
function nextTag(words: DataView, from: number): number {
  for (let at = from; ; at += 4) {
    const word = words.getInt32(at, true) ^ 0x3c3c3c3c;
    // The lowest bit that this leaves is in the first byte that is zero.
    const zeros = (word - 0x01010101) & ~word & 0x80808080;
    if (zeros !== 0) return at + ((31 - Math.clz32(zeros & -zeros)) >> 3);
  }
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

class Scanner {
  /**
   * Nothing reads these. V8 discards the optimised code of a class when its last object is collected, so without them
   * the reader would be compiled again after each full collection.
   */
  static readonly specimens = [new Scanner(keep('')), new Element(keep(''))];

  readonly #root: Shape;
  /** Begins with the unfinished text and tag of the last chunk, `#carried` bytes of them. */
  #bytes = bytesOf(Buffer.alloc(0));
  #carried = 0;
  /** The texts that we keep are copied here, since the next chunk overwrites `#bytes`. */
  #store = this.#bytes;
  #stored = 0;
  /** The hashed names of all open elements, to pair each with its end tag. */
  readonly #hashes = new Int32Array(MAX_DEPTH);
  #depth = 0;
  /** The open elements that we keep. While it is shorter than `#depth`, we are passing over one. */
  readonly #kept: Element[] = [];
  readonly #spare: Element[] = [];
  #finished: Element | undefined;

  constructor(root: Shape) {
    this.#root = root;
  }

  write(chunk: Buffer): void {
    const end = this.#carried + chunk.length;
    if (end + SENTINEL.length > this.#bytes.buffer.length) {
      this.#bytes = bytesOf(Buffer.concat([this.#bytes.buffer], 2 * end + SENTINEL.length));
    }
    const { buffer, words } = this.#bytes;
    buffer.set(chunk, this.#carried);
    buffer.set(SENTINEL, end);
    const done = this.#scan(buffer, words, end);
    buffer.copyWithin(0, done, end);
    this.#carried = end - done;
    if (this.#carried > MAX_TEXT_BYTES) throw this.#foreign();
  }

  end(): Element {
    if (this.#depth > 0) throw new BadReply('was cut short');
    this.#checkText(0, this.#carried);
    if (this.#finished === undefined) throw new BadReply('is empty');
    return this.#finished;
  }

  /** Each turn takes some text and the tag after it. Gives the position of the first turn that is incomplete. */
  #scan(bytes: Buffer, words: DataView, end: number): number {
    const hashes = this.#hashes;
    let depth = this.#depth;
    let keptDepth = this.#kept.length;
    let text = 0;
    for (;;) {
      const tag = bytes[text] === OPEN ? text : nextTag(words, text);
      if (tag + 1 >= end) break;
      const first = bytes[tag + 1];
      const name = first === SLASH ? tag + 2 : tag + 1;
      let nameEnd = name;
      let hash = 0;
      let stop = 0;
      // Letters have the bit 0x40, and nothing that ends a name does. Digits and the like begin another round.
      for (;;) {
        const word = words.getInt32(nameEnd, true);
        const others = ~word & 0x40404040;
        if (others === 0) {
          hash = mix(hash, word);
          nameEnd += 4;
          continue;
        }
        const bits = 25 - Math.clz32(others & -others);
        hash = mix(hash, word & ~(-1 << bits));
        nameEnd += bits >> 3;
        stop = (word >> bits) & 0xff;
        if (stop === CLOSE || stop === SLASH || stop <= SPACE) break;
        hash = mix(hash, stop);
        nameEnd++;
      }
      const last = stop === CLOSE ? nameEnd : endOfTag(bytes, nameEnd, end);
      if (last >= end) break;

      if (tag > text && depth === keptDepth) this.#checkText(text, tag);
      if (first === SLASH) {
        if (depth === 0 || hashes[--depth] !== hash) throw malformed();
        if (depth < keptDepth) keptDepth = this.#close(text, tag);
      } else if (first === BANG || first === QUESTION || name === nameEnd) {
        if (first !== QUESTION || depth > 0) throw this.#foreign();
      } else {
        if (depth === MAX_DEPTH) throw this.#foreign();
        if (depth === keptDepth) keptDepth = this.#open(name, nameEnd);
        if (stop === CLOSE || bytes[last - 1] !== SLASH) hashes[depth++] = hash;
        else if (depth < keptDepth) keptDepth = this.#close(last, last);
      }
      text = last + 1;
    }
    this.#depth = depth;
    return text;
  }

  /**
   * Keeps the element with this name, if its parent wants it. Like `#close`, it gives the number of open elements that
   * we keep.
   */
  #open(from: number, to: number): number {
    const kept = this.#kept;
    const wanted = kept.at(-1)?.shape.children ?? (this.#finished ? [] : [this.#root]);
    for (const shape of wanted)
      if (spells(this.#bytes.buffer, from, to - from, shape.name))
        return kept.push(this.#spare.pop()?.become(shape) ?? new Element(shape));
    // A second root, or an element where text should be, means that this is not the reply that we expect.
    if (kept.length === 0 || wanted.length === 0) throw this.#foreign();
    return kept.length;
  }

  #close(textFrom: number, textTo: number): number {
    const kept = this.#kept;
    const element = kept.pop();
    if (element === undefined) return 0;
    const { children, take } = element.shape;
    if (children.length === 0) this.#keepText(element, textFrom, textTo - textFrom);
    if (take !== undefined) {
      take(element);
      element.release(this.#spare);
    } else if (kept.length === 0) this.#finished = element;
    else kept.at(-1)?.append(element);
    return kept.length;
  }

  #keepText(element: Element, from: number, length: number): void {
    if (this.#stored + length + 4 > this.#store.buffer.length) {
      this.#store = bytesOf(Buffer.allocUnsafe(length + STORE_BYTES));
      this.#stored = 0;
    }
    element.setText(this.#bytes.words, from, length, this.#store, this.#stored);
    this.#stored += length;
  }

  /** Text in place of a list's entries must not pass for an empty list. */
  #checkText(from: number, to: number): void {
    if (this.#kept.at(-1)?.shape.children.length === 0) return;
    for (let at = from; at < to; at++) if ((this.#bytes.buffer[at] ?? 0) > SPACE) throw this.#foreign();
  }

  #foreign(): BadReply {
    return new BadReply(`is not a ${this.#root.name}`);
  }
}
