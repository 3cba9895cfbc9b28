/** What the controller relies on in a store of upstreams, on the Admin API and on files alike. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { openFileStore } from '../../plugin/adapters/files/store.js';
import { gatewayPorts } from '../../plugin/adapters/gateway/ports.js';
import { systemClock } from '../../plugin/lib/clock.js';
import { silentLog } from '../../plugin/lib/log.js';
import { WriteRefused } from '../../plugin/model/ports.js';
import { temporaryFolder } from '../support/folder.js';
import { describeEachGateway, tamper } from './targets.js';

const NODE = { host: '127.0.0.1', port: 1, weight: 1, metadata: { instance_id: 'i-1' } };
const DOCUMENT = { nodes: [NODE], labels: { 'apisix-ec2/name': 'é"/' }, retries: 2 };

/** `open` gives the store, and a function that stores any value past its checks. */
function contract(open) {
  async function setUp(context) {
    const { store, overwrite } = await open(context);
    const [id, neighbour] = ['a', 'b'].map((letter) => `Contract.${letter}_${randomUUID()}`);
    onTestFinished(() => Promise.all([store.delete(id), store.delete(neighbour)]));
    return { store, overwrite, id, neighbour };
  }

  it('gives back what was put, with its id and times, alone and in the list', async () => {
    const { store, id } = await setUp();
    expect(await store.get(id)).toBeUndefined();
    await store.put(id, DOCUMENT);
    const stored = await store.get(id);

    const stamps = { id, create_time: expect.any(Number), update_time: expect.any(Number) };
    expect(stored).toMatchObject({ id, value: { ...DOCUMENT, ...stamps } });
    expect(await store.list()).toEqual({ items: expect.arrayContaining([stored]), gaps: [] });
  });

  it('replaces the whole document', async () => {
    const { store, id } = await setUp();
    await store.put(id, DOCUMENT);
    await store.put(id, { nodes: [] });
    const { value } = await store.get(id);

    expect([value.nodes, value.retries, value.labels]).toEqual([[], undefined, undefined]);
  });

  it('changes the version with every write, even of the same, and never with a read', async () => {
    const { store, id } = await setUp();
    const versions = [];
    for (const document of [DOCUMENT, DOCUMENT, { nodes: [] }]) {
      await store.put(id, document);
      versions.push((await store.get(id)).version, (await store.get(id)).version);
    }

    expect(new Set(versions).size).toBe(3);
  });

  it('deletes one upstream, also twice', async () => {
    const { store, id, neighbour } = await setUp();
    await Promise.all([store.put(id, DOCUMENT), store.put(neighbour, DOCUMENT)]);
    await store.delete(id);
    await store.delete(id);
    const ids = (await store.list()).items.map((item) => item.id);

    expect([await store.get(id), ids.includes(id), ids.includes(neighbour)]).toEqual([undefined, false, true]);
  });

  it.for([
    ['a bad node', { nodes: [{ ...NODE, weight: -1 }] }],
    ['no nodes', {}],
    ['17 MiB', { nodes: [{ ...NODE, metadata: { padding: 'x'.repeat(17 * 1024 * 1024) } }] }],
  ])('refuses a document with %s, and keeps the old one', async ([, document]) => {
    const { store, id } = await setUp();
    await store.put(id, DOCUMENT);
    const before = await store.get(id);

    await expect(store.put(id, document)).rejects.toBeInstanceOf(WriteRefused);
    expect(await store.get(id)).toEqual(before);
  });

  it('refuses an id that is a path', async () => {
    const { store } = await setUp();
    await expect(store.put('../routes/x', DOCUMENT)).rejects.toBeInstanceOf(WriteRefused);
  });

  it.for([
    ['text', () => 'text'],
    ['a list', () => [1]],
    ['an object for a host', (id) => ({ id, nodes: [{ ...NODE, host: { toString: 1 } }] })],
    ['an object for a label', (id) => ({ id, nodes: [], labels: { 'managed-by': {} } })],
    ['an object for a time', (id) => ({ id, nodes: [], update_time: { toString: 1 } })],
  ])('names %s as a gap, lists the others, and does not call it absent', async ([, oddity], context) => {
    const { store, overwrite, id, neighbour } = await setUp(context);
    await store.put(neighbour, DOCUMENT);
    await overwrite(id, oddity(id));
    const { items, gaps } = await store.list();

    expect(gaps).toEqual([expect.stringContaining(id)]);
    expect(items.map((item) => item.id).filter((listed) => [id, neighbour].includes(listed))).toEqual([neighbour]);
    await expect(store.get(id)).rejects.toThrow(id);
  });
}

describeEachGateway('the store', (start) =>
  contract(async (context) => {
    const gateway = await start();
    const client = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key });
    onTestFinished(() => client.close().then(gateway.close));
    return {
      store: gatewayPorts(client).store,
      overwrite: (id, value) => tamper(gateway, context).put('upstreams', id, value),
    };
  }),
);

describe('the store: files', () =>
  contract(async () => {
    const folder = temporaryFolder();
    const store = await openFileStore(folder, { clock: systemClock, log: silentLog });
    onTestFinished(store.close);
    const overwrite = (id, value) => writeFileSync(join(folder, 'upstreams', `${id}.json`), JSON.stringify(value));
    return { store, overwrite };
  }));
