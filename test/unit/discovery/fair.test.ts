import { describe, expect, it } from 'vitest';
import { FairQueue } from '../../../plugin/lib/fair.js';

/** An item's owner is its first letter, and a capital makes it urgent. */
function queueOf(...items) {
  const queue = new FairQueue();
  for (const item of items) queue.add(item, { owner: item[0].toLowerCase(), urgent: /^[A-Z]/.test(item) });
  return queue;
}

const drain = (queue) => Array.from({ length: queue.size }, () => queue.take());

describe('a fair queue', () => {
  it('gives urgent items first, and within each kind one of each owner in turn', () => {
    expect(drain(queueOf('a1', 'a2', 'a3', 'b1', 'C1', 'C2', 'A1'))).toEqual([
      'C1',
      'A1',
      'C2',
      'a1',
      'b1',
      'a2',
      'a3',
    ]);
  });

  it('holds an item once, and moves it only when it becomes urgent', () => {
    const queue = queueOf('a1', 'b1', 'c1', 'a1');
    queue.add('c1', { owner: 'c', urgent: true });
    queue.add('c1', { owner: 'c', urgent: false });
    expect(drain(queue)).toEqual(['c1', 'a1', 'b1']);
  });

  it('keeps the place of an owner that may not go yet', () => {
    const queue = queueOf('a1', 'b1', 'b2', 'c1');
    expect(queue.take(({ owner }) => owner !== 'a')).toBe('b1');
    queue.delete('c1');
    expect(drain(queue)).toEqual(['a1', 'b2']);
    expect(queue.take()).toBeUndefined();
  });
});
