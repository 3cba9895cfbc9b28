import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { History } from '../../../plugin/adapters/history/history.js';
import { silentLog } from '../../../plugin/lib/log.js';
import { TestClock } from '../../support/clock.js';
import { temporaryFile } from '../cli/invoke.js';
import { AT, event } from './fixtures.js';

const MIB = 1024 * 1024;
const DAY_MS = 86_400_000;
const newFolder = () => join(dirname(temporaryFile('other', '')), 'state');

async function open(folder, clock = new TestClock()) {
  const logged = [];
  const note = (_fields, message) => logged.push(message);
  const history = new History(folder, clock, { ...silentLog, warn: note, error: note });
  const finish = (work) => {
    clock.advance(0);
    return work;
  };
  /** Lets what is due reach the disk. */
  const settle = () => {
    const ticking = setInterval(() => clock.advance(0), 1);
    return history.open().finally(() => clearInterval(ticking));
  };
  const close = () => settle().then(() => finish(history.close()));
  await settle();
  onTestFinished(() => finish(history.close()));
  return {
    history,
    clock,
    logged,
    settle,
    close,
    file: folder && join(folder, 'history.jsonl'),
    say: (message, fields) => history.record(event({ at: AT, message, ...fields })),
    messages: (query) => history.read({ limit: Infinity, ...query }).map(({ message }) => message),
  };
}

describe('the history on disk', () => {
  it('outlasts a restart, in a file that states its version', async () => {
    const folder = newFolder();
    const first = await open(folder);
    first.say('één\u2028\n');
    await first.close();
    const second = await open(folder);
    second.say('two');
    expect(second.messages()).toEqual(['één\u2028\n', 'two']);
    expect(second.history.error).toBeUndefined();
    expect(fs.readFileSync(second.file, 'utf8')).toMatch(/^\{"version":1\}\n/);
  });

  it('loses only a torn line, and says so', async () => {
    const folder = newFolder();
    const first = await open(folder);
    first.say('whole');
    await first.close();
    fs.appendFileSync(first.file, '{"at":"2026-');
    const second = await open(folder);
    expect(second.history.error).toContain('1 damaged line');
    expect(second.logged).toHaveLength(1);
    second.say('next');
    await second.close();
    const third = await open(folder);
    expect(third.messages()).toEqual(['whole', 'next']);
    expect(third.history.error).toBeUndefined();
  });

  it('reports a full disk once, and writes what it missed when there is room', async () => {
    const { history, file, say, settle, logged, messages } = await open(newFolder());
    fs.rmSync(file);
    fs.symlinkSync('/dev/full', file);
    say('missed');
    await settle();
    expect(history.error).toMatch(/cannot write .*history.jsonl: ENOSPC/);
    expect(messages()).toEqual(['missed']);
    fs.rmSync(file);
    await settle();
    expect(history.error).toBeUndefined();
    expect(fs.readFileSync(file, 'utf8')).toContain('missed');
    expect(logged).toHaveLength(1);
  });

  it('goes on in memory while its folder cannot be made, and tries again by itself', async () => {
    const folder = temporaryFile('state', '');
    const { history, clock, file, say, messages } = await open(folder);
    say('kept');
    expect([history.isFailing, messages()]).toEqual([true, ['kept']]);
    fs.rmSync(folder);
    clock.advance(30_000);
    await expect.poll(() => history.isFailing).toBe(false);
    expect(fs.readFileSync(file, 'utf8')).toContain('kept');
  });

  it('leaves the file of a later release alone', async () => {
    const file = temporaryFile('history.jsonl', '{"version":2}\n');
    const { history, say, close } = await open(dirname(file));
    say('new');
    await close();
    expect(history.error).toContain('it has version 2');
    expect(fs.readFileSync(file, 'utf8')).toBe('{"version":2}\n');
  });

  it('stays within its size', async () => {
    const { file, say, settle, messages } = await open(newFolder());
    for (let round = 0; round < 20; round++) {
      for (let n = 0; n < 10; n++) say(`${round}`.padEnd(MIB / 10));
      await settle();
      expect(fs.statSync(file).size).toBeLessThan(16 * MIB + 100);
    }
    expect(messages().join('').length).toBeLessThan(8 * MIB);
    expect(messages().at(-1).trim()).toBe('19');
  });

  it('forgets what is over 30 days old', async () => {
    const { clock, file, say, settle, messages } = await open(newFolder());
    say('old');
    say('young', { at: new Date(Date.parse(AT) + 2 * DAY_MS).toISOString() });
    await settle();
    clock.jump(31 * DAY_MS);
    expect(messages()).toEqual(['young']);
    await settle();
    expect(fs.readFileSync(file, 'utf8')).not.toContain('old');
  });
});

describe('the shared store of a new leader', () => {
  const storeWith = (load) => ({
    place: 'shared',
    beatMs: 10_000,
    load,
    replace: async () => {},
    beat: async () => {},
  });

  it('is read in slices, so that timers such as that of the lease still run', async () => {
    const clock = new TestClock();
    let read = 0;
    function* lines() {
      for (; read < 1000; read++) {
        clock.jump(1);
        yield JSON.stringify(event({ at: AT }));
      }
    }
    const history = new History(undefined, clock, silentLog);
    void history.open(storeWith(async () => ({ lines: lines() })));
    const renewal = new Promise((resolve) => clock.after(100, () => resolve(read)));
    await clock.run(2000);
    expect(await renewal).toBeLessThan(150);
    expect(history.read({ limit: Infinity })).toHaveLength(1000);
  });

  it('that cannot be read does not make the time as a standby count as downtime', async () => {
    const folder = newFolder();
    const { clock, close } = await open(folder);
    await close();
    clock.jump(DAY_MS);
    const history = new History(folder, clock, silentLog);
    const ticking = setInterval(() => clock.advance(1000), 1);
    onTestFinished(() => history.close().finally(() => clearInterval(ticking)));
    expect(await history.open(storeWith(() => Promise.reject(new Error('denied'))))).toBeUndefined();
  });
});

it("a busy upstream pushes out neither its neighbours' events nor its operators' commands", async () => {
  const { say, messages } = await open(undefined);
  say('quiet', { name: 'web' });
  say('ejected', { kind: 'command' });
  for (let n = 0; n < 100_000; n++) say(`${n}`.padEnd(100));
  expect(messages({ name: 'web' })).toEqual(['quiet']);
  const kept = messages({ name: 'orders' }).map((message) => message.trim());
  expect([kept[0], kept.at(-1)]).toEqual(['ejected', '99999']);
  expect(kept.length).toBeLessThan(50_000);
});

it("an upstream's history has evacuations, and an instance's has its hooks", async () => {
  const { say, messages } = await open(undefined);
  say('joined');
  say('evacuated', { name: null, instance_id: null, kind: 'command' });
  say('drained', { name: null, kind: 'hook' });
  expect(messages({ name: 'orders' })).toEqual(['joined', 'evacuated']);
  expect(messages({ name: 'orders', instanceIds: new Set(['i-01']) })).toEqual(['joined', 'drained']);
});

it('a follower gets each event of this process once, and ends with it', async () => {
  const folder = newFolder();
  const earlier = await open(folder);
  earlier.say('earlier');
  await earlier.close();
  const { history, say, settle, close } = await open(folder);
  say('before');
  const seen = [];
  const following = (async () => {
    for await (const { message } of history.follow()) seen.push(message);
  })();
  await settle();
  say('after');
  await close();
  await following;
  expect(seen).toEqual(['before', 'after']);
});

/** history-v1.jsonl was written by release 0.1.0. Every later release must read it whole, so it never changes. */
it('the history of release 0.1.0 is read whole, and its events keep the ids that they get', async () => {
  const text = fs.readFileSync(new URL('../../cases/history-v1.jsonl', import.meta.url), 'utf8');
  const written = text
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => JSON.parse(line));
  const folder = dirname(temporaryFile('history.jsonl', text));
  const clock = new TestClock();
  clock.stepWall(Date.parse(written.at(-1).at) - clock.wall());
  const first = await open(folder, clock);
  const events = first.history.read({ limit: 100 });
  expect(events).toMatchObject(written);
  expect(first.history.error).toBeUndefined();
  expect(new Set(events.map(({ id }) => id)).size).toBe(written.length);
  expect(first.history.latest('orders', 'i-00000000000000001')).toMatchObject({
    address: '127.0.0.1:38533',
    reason: 'Ejected',
  });
  await first.close();
  expect((await open(folder, clock)).history.read({ limit: 100 })).toEqual(events);
});

it('a history that release 0.1.0 had filled loses no event', async () => {
  const lines = fs.readFileSync(new URL('../../cases/history-v1.jsonl', import.meta.url), 'utf8').split('\n');
  const leave = `${lines.find((line) => line.includes('ejected it')).replace(/"at":"[^"]+"/, `"at":"${AT}"`)}\n`;
  const amount = Math.floor((8 * MIB) / leave.length);
  const { messages } = await open(dirname(temporaryFile('history.jsonl', `${lines[0]}\n${leave.repeat(amount)}`)));
  expect(messages()).toHaveLength(amount);
});

describe('measured traffic', () => {
  /** Ten seconds in which each upstream has 100 tries, in each of five zones too. */
  function sample(from, upstreams) {
    const parts = (name) => [`upstream ${name}`, ...[1, 2, 3, 4, 5].map((zone) => `zone z${zone}`)];
    const keys = Array.from({ length: upstreams }, (_, n) => parts(`u${n}`).map((part) => `u${n} ${part}`)).flat();
    const values = Float32Array.from(keys.flatMap(() => [100, 1, 20, 40]));
    return { from, to: from + 10_000, measuredMs: 10_000, keys, values };
  }

  it.each([
    [1, 3000],
    [1000, 60],
  ])('of %i upstreams keeps its rates and its gaps when it is merged and stored', async (upstreams, amount) => {
    const folder = newFolder();
    const first = await open(folder);
    const start = first.clock.wall();
    for (let n = 0; n < amount; n++)
      if (n < 20 || n >= 30) first.history.addSample(sample(start + n * 10_000, upstreams));
    await first.close();
    expect(fs.statSync(first.file).size).toBeLessThan(3 * MIB);
    for (const { history } of [first, await open(folder)]) {
      const [whole] = history.traffic('u0', start, 100_000, amount / 10);
      expect(whole.requests_per_second).toEqual(
        Array(amount / 10)
          .fill(10)
          .with(2, null),
      );
      expect([whole.error_ratio[0], whole.p50_ms[0], whole.p99_ms[0]]).toEqual([0.01, 20, 40]);
    }
  });
});

it('a file from an earlier release is read without the secrets that it stored', async () => {
  const folder = newFolder();
  const first = await open(folder);
  first.say('unhealthy: GET /up?token=hunter2 answered 503');
  first.say('edited', { kind: 'declaration', old: null, new: { upstream: { tls: { client_cert: 'hunter2' } } } });
  await first.close();

  const { history, messages } = await open(folder);
  expect(messages()).toEqual(['unhealthy: GET /up?(hidden) answered 503', 'edited']);
  expect(JSON.stringify(history.read({ limit: 10 }))).not.toContain('hunter2');
});
