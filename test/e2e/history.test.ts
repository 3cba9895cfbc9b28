/** The history in the stores of both elections: through takeovers of the built binary, and against a deposed leader. */
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { EtcdClient } from '../../plugin/adapters/etcd/client.js';
import { below } from '../../plugin/adapters/etcd/wire.js';
import { EtcdHistory } from '../../plugin/adapters/history/etcd.js';
import { History } from '../../plugin/adapters/history/history.js';
import { S3History } from '../../plugin/adapters/history/s3.js';
import { ControllerClient } from '../../plugin/client/index.js';
import { systemClock } from '../../plugin/lib/clock.js';
import { silentLog } from '../../plugin/lib/log.js';
import { startEtcd } from '../support/etcd.js';
import { describeWith } from '../support/programs.js';
import { openReplicas } from '../support/replicas.js';
import { describeEachS3, leaseThatHolds } from '../support/s3.js';
import { openSite } from '../support/site.js';
import { temporaryFile } from '../unit/cli/invoke.js';
import { event } from '../unit/status/fixtures.js';
import { setStage } from './service-stage.js';

/** `run` starts a replica that has no disk, and gives it with a client of its own. */
async function survivesTakeovers(run, instanceId) {
  const leader = await run('leader');
  await leader.client.wait('orders');
  const standby = await run('standby');
  await leader.client.eject('orders', instanceId, { reason: 'leaks' });
  const { events } = await leader.client.history();
  const [{ since }] = (await leader.client.explain('orders', { instance: instanceId })).instances;
  const killedAt = Date.now();
  await leader.stop('SIGKILL');

  const historyOf = ({ client }) => client.history().then((page) => page.events, String);
  await expect.poll(() => historyOf(standby)).toContainEqual(expect.objectContaining({ kind: 'downtime' }));
  const after = await historyOf(standby);
  expect(after.slice(0, events.length)).toEqual(events);
  expect(events).toContainEqual(expect.objectContaining({ command: 'eject', by: 'Zoë', reason: 'leaks' }));
  const downSince = Date.parse(after.find(({ kind }) => kind === 'downtime').down_since);
  expect(killedAt - downSince).toSatisfy((ms) => ms > -1000 && ms < 12_000);
  const explained = () => standby.client.explain('orders', { instance: instanceId, cached: true });
  await expect.poll(explained).toMatchObject({ instances: [{ reason: 'Ejected', since }] });

  await standby.stop('SIGTERM');
  const successor = await run('leader');
  expect((await historyOf(successor)).slice(0, after.length)).toEqual(after);
}

/** `lead` gives the store of a new term. The lease of an earlier one still seems to hold, as it can after a pause. */
function storeTests(openPlace) {
  async function term(store, folder = undefined) {
    const history = new History(folder, systemClock, silentLog);
    onTestFinished(() => history.release(true));
    await history.open(store);
    const messages = () => history.read({ limit: Infinity }).map(({ message }) => message.trim());
    async function say(...lines) {
      for (const message of lines) history.record(event({ message }));
      await history.open();
    }
    return { history, messages, say };
  }

  it('a deposed leader takes nothing from the history of the next', async () => {
    const lead = await openPlace();
    const old = await term(await lead());
    await old.say('first');
    const next = await term(await lead());
    await next.say('second');
    await old.say('late', ...Array(15).fill('late'.padEnd(100_000)));
    await next.say('third');
    await expect.poll(() => next.history.error).toBeUndefined();
    const { messages } = await term(await lead());
    expect(messages().filter((message) => message !== 'late')).toEqual(['first', 'second', 'third']);
  });

  it('a history of megabytes is kept whole while the store is written anew', async () => {
    const lead = await openPlace();
    const { say, history } = await term(await lead());
    const lines = Array.from({ length: 4000 }, (_, n) => `${n}`);
    for (let at = 0; at < lines.length; at += 400) await say(...lines.slice(at, at + 400).map((it) => it.padEnd(500)));
    expect(history.error).toBeUndefined();
    expect((await term(await lead())).messages()).toEqual(lines);
  });

  it("what a replica's own file has from release 0.1.0 reaches the other replicas", async () => {
    const lead = await openPlace();
    const pinned = readFileSync(new URL('../cases/history-v1.jsonl', import.meta.url), 'utf8');
    const text = pinned.replaceAll(/"at":"[^"]+"/g, `"at":"${new Date().toISOString()}"`);
    const upgraded = await term(await lead(), dirname(temporaryFile('history.jsonl', text)));
    await upgraded.history.release();
    expect(upgraded.messages()).toHaveLength(11);
    expect((await term(await lead())).messages()).toEqual(upgraded.messages());
  });
}

describeEachS3('the history under state_url', (open) =>
  storeTests(async () => {
    const bucket = await open();
    return () => new S3History(bucket, leaseThatHolds());
  }),
);

it('with state_url, the history survives a killed leader and the replacement of every replica', {
  timeout: 120_000,
}, async () => {
  const site = await openSite(onTestFinished);
  const [id] = [await site.launch(), await site.launch()];
  const { replicas } = await openReplicas(site, onTestFinished);
  await survivesTakeovers(async (role) => {
    const { url, run } = replicas[Number(role === 'standby')];
    return Object.assign(await run(role), { client: new ControllerClient({ url, key: 'test-api-key', by: 'Zoë' }) });
  }, id);
});

describeWith('etcd', 'the history in etcd', () => {
  storeTests(async () => {
    const etcd = await startEtcd();
    const client = new EtcdClient({ endpoints: [etcd.url] }, systemClock);
    onTestFinished(() => client.close());
    return async () => {
      await etcd.remove('/leader');
      await etcd.put('/leader');
      return new EtcdHistory(client, '/log', { key: '/leader', ledAt: 0 }, leaseThatHolds());
    };
  });

  it('takes few keys, whatever fails and whoever leads, since APISIX reads them all when it starts', async () => {
    const etcd = await startEtcd();
    const client = new EtcdClient({ endpoints: [etcd.url] }, systemClock);
    onTestFinished(() => client.close());
    await etcd.put('/leader');
    let deletions = 0;
    async function call(path, body, ...rest) {
      const reply = await client.call(path, body, ...rest);
      if (body.success?.[0].request_delete_range && ++deletions === 2) throw new Error('the reply was lost');
      return reply;
    }
    async function lead() {
      const store = new EtcdHistory({ call }, '/log', { key: '/leader', ledAt: 0 }, leaseThatHolds());
      const stored = new Set();
      for await (const line of (await store.load()).lines) stored.add(line);
      return { store, stored: [...stored].filter(Boolean) };
    }
    const lines = Array.from({ length: 70 }, (_, n) => `${n}`.padEnd(4000));
    for (let at = 0; at < lines.length; at += 10) {
      const { store } = await lead();
      for (const line of lines.slice(at, at + 10))
        await store.append(`${line}\n`).catch(() => store.append(`${line}\n`));
    }
    expect((await lead()).stored).toEqual(lines);
    const { count } = await client.call('kv/range', below('/log'), z.object({ count: z.coerce.number() }));
    expect(count).toBeLessThan(10);
  });

  it('survives a killed leader and the replacement of every replica', { timeout: 120_000 }, async () => {
    const etcd = await startEtcd();
    const { run, launch, first, gateway, refreshes } = await setStage(`etcd: { endpoints: "${etcd.url}" }\n`);
    launch();
    await survivesTakeovers(async (role) => {
      const child = await run();
      await child.says(role === 'leader' ? 'leading' : 'standing by');
      return Object.assign(child, { client: new ControllerClient({ url: child.url, key: gateway.key, by: 'Zoë' }) });
    }, first.id);
    await refreshes(4);
    const revision = await etcd.put('/mark');
    await refreshes(4);
    expect(await etcd.put('/mark')).toBe(revision + 1);
  });
});
