/** What to keep of an XML reply, and what is kept. */

/** An element to keep. One without children is kept for its text. */
export interface Shape {
  readonly name: string;
  readonly children: readonly Shape[];
  /** Receives each such element as it closes, in place of its parent. */
  readonly take: ((element: Element) => void) | undefined;
}

export function keep(name: string, children: readonly Shape[] = [], take?: Shape['take']): Shape {
  return { name, children, take };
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
