/** What to keep of an XML reply, and what is kept. */
import { randomInt } from 'node:crypto';
import { type Bytes, textOf } from './text.js';

/** An element to keep. One without children is kept for its text. */
export interface Shape {
  readonly name: string;
  readonly children: readonly Shape[];
  /**
   * If set, this is given each such element as it closes, and the element is not added to its parent. It must not keep
   * the element, which is used again.
   */
  readonly take: ((element: Element) => void) | undefined;
  /** The seeds of its digests. They are random, so that no one can choose a tag that hides a change. */
  readonly low: number;
  readonly high: number;
}

export function keep(name: string, children: readonly Shape[] = [], take?: Shape['take']): Shape {
  return { name, children, take, low: randomInt(2 ** 30), high: randomInt(2 ** 30) };
}

export function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

function stir(hash: number, word: number): number {
  const product = Math.imul(hash + word, 0x85ebca6b);
  return product ^ (product >>> 13);
}

/** Elements are used again, and their children are a linked list, or they would be most of a listing's garbage. */
export class Element {
  shape: Shape;
  private low = 0;
  private high = 0;
  private bytes: Bytes | undefined;
  private from = 0;
  private length = 0;
  private first: Element | undefined;
  private last: Element | undefined;
  private next: Element | undefined;

  constructor(shape: Shape) {
    this.shape = shape;
  }

  /** Empties it, so that it can be used for another element. */
  become(shape: Shape): Element {
    this.shape = shape;
    this.low = this.high = this.length = 0;
    this.bytes = this.first = this.last = this.next = undefined;
    return this;
  }

  /** Adds it and all its descendants to the elements that can be used again. */
  release(spare: Element[]): void {
    for (let child = this.first; child; child = child.next) child.release(spare);
    spare.push(this);
  }

  /** A 53-bit hash of all that is kept of it. The order of its children makes no difference. */
  get digest(): number {
    return (this.high >>> 11) * 2 ** 32 + (this.low >>> 0);
  }

  /** Copies its text from `source` to `store`, a word at a time. It becomes a string only if it is asked for. */
  setText(source: DataView, from: number, length: number, store: Bytes, to: number): void {
    let { low, high } = this.shape;
    for (let at = 0; at < length; at += 4) {
      const word = source.getInt32(from + at, true) & (length - at < 4 ? ~(-1 << (8 * (length - at))) : -1);
      store.words.setInt32(to + at, word, true);
      low = mix(low, word);
      high = stir(high, word);
    }
    this.low = low;
    this.high = high;
    this.bytes = store;
    this.from = to;
    this.length = length;
  }

  append(child: Element): void {
    if (this.last) this.last.next = child;
    else this.first = child;
    this.last = child;
    this.low = (this.low + mix(mix(child.shape.low, child.low), child.length)) | 0;
    this.high = (this.high + stir(stir(child.shape.high, child.high), child.length)) | 0;
  }

  child(name: string): Element | undefined {
    let child = this.first;
    while (child && child.shape.name !== name) child = child.next;
    return child;
  }

  get text(): string {
    return this.bytes ? textOf(this.bytes, this.from, this.length, this.low) : '';
  }

  get children(): Element[] {
    const children = [];
    for (let child = this.first; child; child = child.next) children.push(child);
    return children;
  }

  /** A child's text; `undefined` if it is absent or empty. */
  value(name: string): string | undefined {
    return this.child(name)?.text || undefined;
  }

  /** The entries of a child that is a list. */
  items(name: string): Element[] {
    return this.child(name)?.children ?? [];
  }
}
