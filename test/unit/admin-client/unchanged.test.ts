import { describe, expect, it, onTestFinished } from 'vitest';
import { AdminClient } from '../../../admin-client/index.js';
import { versionOfList } from '../../../admin-client/replies.js';
import { startGateway } from '../../../examples/sandbox/gateway.js';
import { gatewayPorts } from '../../../plugin/adapters/gateway/ports.js';

async function setUp() {
  const { adminUrl, key, state, close } = await startGateway();
  const client = new AdminClient({ urls: [adminUrl], key });
  onTestFinished(() => client.close().then(close));
  state.set('routes', 'orders', { uri: '/blue' });
  const { declarations } = gatewayPorts(client);
  return { state, list: () => declarations.list('routes') };
}

describe('a list of declarations', () => {
  it('is the very same object until the collection changes', async () => {
    const { state, list } = await setUp();
    const first = await list();
    state.set('services', 'other', {});
    expect(await list()).toBe(first);
    state.set('routes', 'orders', { uri: '/gray' });
    expect(await list()).toMatchObject({ items: [{ value: { uri: '/gray' } }] });
  });

  it('fails when the gateway does, though an earlier one is known', async () => {
    const { state, list } = await setUp();
    await list();
    state.condition = 'etcd-down';
    await expect(list()).rejects.toMatchObject({ kind: 'etcd-unavailable' });
  });

  it('names what cannot be read every time', async () => {
    const { state, list } = await setUp();
    state.setRaw('routes', 'broken', 'text');
    for (const _ of [1, 2]) expect((await list()).gaps).toEqual([expect.stringContaining('routes/broken')]);
  });
});

describe('the version of a list', () => {
  const versionOf = (value, modifiedIndex = 7, status = 200) =>
    versionOfList({ status, headers: {}, body: JSON.stringify({ total: 1, list: [{ value, modifiedIndex }] }) });
  const stored = { uri: '/blue', port: 8080, update_time: 12 };

  it('does not depend on the order of keys', () => {
    expect(versionOf({ update_time: 12, port: 8080, uri: '/blue' })).toBe(versionOf(stored));
  });

  it('changes with a write that only moves characters, and with one that repeats a revision after a restore', () => {
    const versions = [
      versionOf(stored, 78),
      versionOf({ ...stored, port: 8008 }, 87),
      versionOf({ ...stored, port: 8008, update_time: 21 }, 78),
      versionOf({ ...stored, uri: '/gray' }, 78),
      versionOf(stored, 78, 503),
    ];
    expect(new Set(versions).size).toBe(versions.length);
  });
});
