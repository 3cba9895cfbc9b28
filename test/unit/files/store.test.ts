/** What only the store on files has: damage, drafts, and the lock. The rest is in test/contract. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openFileStore, readFileStore, StateDirError } from '../../../plugin/adapters/files/store.js';
import { silentLog } from '../../../plugin/lib/log.js';
import { WriteRefused } from '../../../plugin/model/ports.js';
import { TestClock } from '../../support/clock.js';
import { temporaryFolder } from '../../support/folder.js';

const documentOf = (amount) => ({
  nodes: Array.from({ length: amount }, (_, at) => ({ host: '127.0.0.1', port: at + 1, weight: 1 })),
});

async function setUp() {
  const [folder, clock, errors] = [join(temporaryFolder(), 'state'), new TestClock(), []];
  const open = async (itsClock = clock) => {
    const store = await openFileStore(folder, {
      clock: itsClock,
      log: { ...silentLog, error: (fields) => errors.push(fields) },
    });
    onTestFinished(store.close);
    return store;
  };
  const store = await open();
  await store.put('ec2-orders', documentOf(2));
  return { folder, clock, errors, open, store, path: join(folder, 'upstreams/ec2-orders.json') };
}

describe('a file', () => {
  it.for([
    ['is empty', () => ''],
    ['is cut short', (text) => text.slice(0, 40)],
    ['is zeroed', (text) => '\0'.repeat(text.length)],
    ['is null', () => 'null'],
    ['has lost its nodes', () => '{"id":"ec2-orders"}'],
    ['is a copy of another', (text) => text.replace('ec2-orders', 'ec2-web')],
  ])('that %s is named and kept, and stops its upstream for one read only', async ([, damage]) => {
    const { store, path, errors } = await setUp();
    const damaged = damage(readFileSync(path, 'utf8'));
    writeFileSync(path, damaged);
    const unknown = { items: [], gaps: [expect.stringContaining(path)] };

    expect(await store.list()).toEqual(unknown);
    await expect(store.get('ec2-orders')).rejects.toThrow(`${path} is damaged`);
    expect(errors).toMatchObject([{ set_aside: `${path}.damaged` }]);
    expect(await store.get('ec2-orders')).toBeUndefined();
    expect(await store.list()).toEqual(unknown);

    await store.put('ec2-orders', documentOf(1));
    expect(await store.list()).toMatchObject({ items: [{ value: documentOf(1) }], gaps: [] });
    expect(readFileSync(`${path}.damaged`, 'utf8')).toBe(damaged);
  });

  it('saved by an editor, with a byte order mark and CRLF, reads the same', async () => {
    const { store, path } = await setUp();
    const { value } = await store.get('ec2-orders');
    writeFileSync(path, `\uFEFF${JSON.stringify(value, null, 2).replaceAll('\n', '\r\n')}`);

    expect((await store.get('ec2-orders')).value).toEqual(value);
  });

  it('is never seen half written, and is private', async () => {
    const { store, folder, path } = await setUp();
    const seen = new Set();
    let isWriting = true;
    const writes = (async () => {
      for (let round = 0; round < 10; round++) await store.put('ec2-orders', documentOf(round % 2 ? 2 : 3000));
      isWriting = false;
    })();
    while (isWriting) seen.add((await readFileStore(folder).get('ec2-orders')).value.nodes.length);
    await writes;

    expect([...seen].filter((amount) => amount !== 2 && amount !== 3000)).toEqual([]);
    expect(readdirSync(join(folder, 'upstreams'))).toEqual(['ec2-orders.json']);
    expect(statSync(path).mode & 0o777).toBe(0o600);
  });

  it("left by a crash before its rename is ignored, and removed at the next start; others' files stay", async () => {
    const { store, folder, path, open } = await setUp();
    writeFileSync(`${path}.1234.tmp`, '{"nodes":[');
    writeFileSync(join(folder, 'upstreams/notes.txt'), 'mine');
    expect(await store.list()).toMatchObject({ items: [{ value: documentOf(2) }], gaps: [] });
    await store.close();
    await open();

    expect(readdirSync(join(folder, 'upstreams')).sort()).toEqual(['ec2-orders.json', 'notes.txt']);
  });
});

describe('a state_dir', () => {
  it('is refused to a second controller, and the first goes on', async () => {
    const { store, clock, open } = await setUp();
    const second = open().catch((error) => error);
    await clock.run(3000);

    expect(await second).toBeInstanceOf(StateDirError);
    expect((await second).message).toContain(`another controller uses it (process ${process.pid}`);
    await store.put('ec2-orders', documentOf(1));
  });

  it('is taken from a controller that is paused, which then writes nothing', async () => {
    const { store: paused, open } = await setUp();
    const clock = new TestClock();
    const [second] = await Promise.all([open(clock), clock.run(3000)]);

    await expect(paused.put('ec2-orders', documentOf(0))).rejects.toBeInstanceOf(WriteRefused);
    await expect(paused.delete('ec2-orders')).rejects.toThrow('another controller');
    await paused.close();
    await expect(paused.list()).rejects.toThrow('another controller');
    expect(await second.list()).toMatchObject({ items: [{ value: documentOf(2) }], gaps: [] });
  });

  it.for([
    ['has ended', () => `process ${spawnSync('true').pid} on ${hostname()}\ntoken\n`],
    ['left a damaged lock', () => '\0\0'],
  ])('is taken at once from a controller that %s', async ([, lock]) => {
    const { store, folder, open } = await setUp();
    await store.close();
    writeFileSync(join(folder, 'controller.lock'), lock());

    await (await open()).put('ec2-orders', documentOf(1));
    expect((await readFileStore(folder).get('ec2-orders')).value).toMatchObject(documentOf(1));
  });

  it('is not written at rest, and is made anew if it is removed', async () => {
    const { store, folder, clock } = await setUp();
    const changed = () => statSync(join(folder, 'controller.lock')).mtimeMs;
    const before = changed();
    await clock.run(60_000);
    expect(changed()).toBe(before);

    rmSync(folder, { recursive: true });
    await store.put('ec2-web', documentOf(1));
    expect((await store.list()).items).toMatchObject([{ id: 'ec2-web' }]);
  });

  it('that cannot be written is named, at the start and later', async () => {
    const { store, folder, path } = await setUp();
    await expect(openFileStore(path, { clock: new TestClock(), log: silentLog })).rejects.toThrow(
      `state_dir ${path}: ENOTDIR`,
    );

    rmSync(join(folder, 'upstreams'), { recursive: true });
    writeFileSync(join(folder, 'upstreams'), '');
    await expect(store.put('ec2-orders', documentOf(1))).rejects.toBeInstanceOf(WriteRefused);
    await expect(store.list()).rejects.toThrow('ENOTDIR');
  });

  it('can be read beside its controller, with nothing created, repaired or written', async () => {
    const { folder, path } = await setUp();
    mkdirSync(join(folder, 'upstreams/ec2-web.json'));
    const reader = readFileStore(folder);

    expect(await reader.list()).toMatchObject({
      items: [{ id: 'ec2-orders' }],
      gaps: [expect.stringContaining('ec2-web.json is damaged')],
    });
    await expect(reader.get('ec2-web')).rejects.toThrow('is damaged');
    await expect(reader.delete('ec2-orders')).rejects.toBeInstanceOf(WriteRefused);
    expect(await readFileStore(join(folder, 'none')).list()).toEqual({ items: [], gaps: [] });
    expect([path, join(folder, 'upstreams/ec2-web.json'), join(folder, 'none')].map(existsSync)).toEqual([
      true,
      true,
      false,
    ]);
  });
});
