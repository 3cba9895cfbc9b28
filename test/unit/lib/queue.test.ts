import { describe, expect, it } from 'vitest';
import { guarded } from '../../../plugin/lib/guard.js';
import { SLOTS, WorkQueue } from '../../../plugin/lib/queue.js';
import { loop } from '../../../plugin/lib/schedule.js';
import { TestClock } from '../../support/clock.js';

function setUp() {
  const clock = new TestClock();
  const started = [];
  const ends = new Map();
  const queue = new WorkQueue(clock, (name) => {
    started.push(name);
    return new Promise((resolve) => ends.set(name, resolve));
  });
  const finish = (name) => {
    ends.get(name)();
    return clock.run(0);
  };
  const fill = () => {
    for (let n = 0; n < SLOTS; n++) queue.add(`busy${n}`);
    started.length = 0;
  };
  return { clock, queue, started, finish, fill };
}

describe('the work queue', () => {
  it('runs a name again that is added while it runs, once, and only afterwards', async () => {
    const { queue, started, finish } = setUp();
    for (let n = 0; n < 3; n++) queue.add('a');
    expect(started).toEqual(['a']);
    await finish('a');
    await finish('a');
    expect(started).toEqual(['a', 'a']);
  });

  it('lets another name pass one that waits for its own run', () => {
    const { queue, started } = setUp();
    for (const name of ['a', 'a', 'b']) queue.add(name);
    expect(started).toEqual(['a', 'b']);
  });

  it('runs a name once that is added twice while it waits for a slot', async () => {
    const { queue, started, finish, fill } = setUp();
    fill();
    for (const name of ['a', 'b', 'a']) queue.add(name);
    expect(started).toEqual([]);
    for (const name of ['busy0', 'a', 'b']) await finish(name);
    expect(started).toEqual(['a', 'b']);
  });

  it('gives the next slot to an urgent name, even one that was waiting already', async () => {
    const { queue, started, finish, fill } = setUp();
    fill();
    for (const name of ['a', 'b']) queue.add(name);
    queue.add('b', 'urgent');
    await finish('busy0');
    expect(started).toEqual(['b']);
  });

  it('runs background work last, and does not count it as a backlog', async () => {
    const { queue, started, finish, fill } = setUp();
    fill();
    for (let n = 0; n < 2 * SLOTS; n++) queue.add(`later${n}`, 'background');
    expect(queue.hasBacklog).toBe(false);
    queue.add('a');
    for (const name of ['busy0', 'a']) await finish(name);
    expect(started).toEqual(['a', 'later0']);
  });

  it('takes the slot from a slow run, but not its name', async () => {
    const { clock, queue, started, finish, fill } = setUp();
    fill();
    for (const name of ['busy0', 'a']) queue.add(name);
    await clock.run(1000);
    expect(started).toEqual(['a']);
    await finish('busy0');
    expect(started).toEqual(['a', 'busy0']);
  });

  it('frees no second slot when a slow run ends', async () => {
    const { clock, queue, started, finish } = setUp();
    queue.add('slow');
    await clock.run(1000);
    for (let n = 0; n < SLOTS + 1; n++) queue.add(`next${n}`);
    await finish('slow');
    expect(started).toHaveLength(SLOTS + 1);
  });

  it('forgets what waits when it is cleared, and lets runs end', async () => {
    const { clock, queue, started, finish } = setUp();
    for (const name of ['a', 'a']) queue.add(name);
    queue.clear();
    await finish('a');
    expect([started, clock.pending]).toEqual([['a'], 0]);
  });
});

it('a loop whose task throws tells the guard, and runs again after a pause', async () => {
  const clock = new TestClock();
  const [bugs, runs] = [[], []];
  const task = async () => {
    if (runs.push(clock.now()) < 4) throw new Error('a bug');
    return Infinity;
  };
  loop(
    guarded(clock, (bug) => bugs.push(bug.message)),
    task,
  ).request();
  await clock.run(60_000);
  expect([runs, bugs]).toEqual([[0, 5000, 10_000, 15_000], Array(3).fill('a bug')]);
});
