import { expect, it, onTestFinished } from 'vitest';
import { watchGateway } from '../../../plugin/adapters/etcd/watch.js';
import { systemClock } from '../../../plugin/lib/clock.js';
import { createCertificates } from '../../support/certificates.js';
import { startEtcd } from '../../support/etcd.js';
import { describeWith } from '../../support/programs.js';
import { recordingLog } from '../config/files.js';
import { connect, LOGIN } from './connect.js';

async function gatewayEtcd(options = {}) {
  const etcd = await startEtcd(options);
  await etcd.put('/apisix/routes/', 'init_dir');
  return etcd;
}

function watch(client, { prefix = '/apisix', quietMs = 300 } = {}) {
  const seen = { notices: [], states: [], log: recordingLog() };
  const hints = { notice: (hint) => seen.notices.push(hint), setWatching: (live) => seen.states.push(live) };
  const stop = new AbortController();
  const running = watchGateway(
    { etcd: client, prefix, hints, clock: systemClock, log: seen.log, quietMs },
    stop.signal,
  );
  onTestFinished(() => {
    stop.abort();
    return running;
  });
  return {
    ...seen,
    ids: () => seen.notices.map(({ id }) => id),
    complaints: () => seen.log.said('is down').map(({ error }) => error),
    becomes: (live) => expect.poll(() => seen.states.at(-1)).toBe(live),
  };
}

/** The client, with `meanwhile` run before each stream is opened. It is given the stream's number, from 1. */
function betweenStreams(client, meanwhile) {
  let streams = 0;
  return {
    call: (...args) => client.call(...args),
    async *watch(...args) {
      await meanwhile(++streams);
      yield* client.watch(...args);
    },
  };
}

describeWith('etcd', "the watch on the gateway's prefix", () => {
  it('reports writes and deletions of the five collections, in order, and nothing else', async () => {
    const etcd = await gatewayEtcd();
    const watching = watch(connect([etcd]));
    await watching.becomes(true);
    for (const key of ['/apisix/consumers/a', '/apisix/routes/', '/apisix/routes/a/b', '/apisix-2/routes/a']) {
      await etcd.put(key);
    }
    const expected = [];
    for (const collection of ['routes', 'services', 'plugin_configs', 'stream_routes', 'upstreams']) {
      // Large enough to span chunks.
      expected.push({ collection, id: 'a', revision: await etcd.put(`/apisix/${collection}/a`, 'x'.repeat(300_000)) });
    }
    expected.push({ collection: 'routes', id: 'a', revision: await etcd.remove('/apisix/routes/a') });
    await expect.poll(() => watching.notices).toEqual(expected);
  });

  it('loses and repeats nothing when a quiet stream is replaced', async () => {
    const etcd = await gatewayEtcd();
    const meanwhile = (stream) => stream <= 3 && etcd.put(`/apisix/routes/${stream}`);
    const watching = watch(betweenStreams(connect([etcd]), meanwhile), { quietMs: 1000 });
    await expect.poll(watching.ids).toEqual(['1', '2', '3']);
    expect(watching.states).toEqual([true]);
  });

  it('says that it was down when a compaction took changes that it had not seen', async () => {
    const etcd = await gatewayEtcd();
    const meanwhile = async (stream) => {
      if (stream !== 2) return;
      await etcd.put('/apisix/routes/lost');
      await etcd.put('/apisix/routes/lost');
      await etcd.compact();
    };
    const watching = watch(betweenStreams(connect([etcd]), meanwhile));
    await expect.poll(() => watching.states).toEqual([true, false, true]);
    expect(watching.complaints()).toEqual([expect.stringContaining('compacted')]);
    await etcd.put('/apisix/routes/after');
    await expect.poll(watching.ids).toEqual(['after']);
  });

  it.each([
    ['killed and restarted', 'kill', 'start'],
    ['paused', 'pause', 'resume'],
  ])('is down while etcd is %s, and then comes back', async (_fault, harm, heal) => {
    const etcd = await gatewayEtcd();
    const watching = watch(connect([etcd]));
    await watching.becomes(true);
    await etcd[harm]();
    await watching.becomes(false);
    await etcd[heal]();
    await watching.becomes(true);
    await etcd.put('/apisix/routes/after');
    await expect.poll(watching.ids).toEqual(['after']);
  });

  it('starts again when the revision went back unseen, as after a restore', async () => {
    const [etcd, restored] = [await gatewayEtcd(), await gatewayEtcd()];
    for (let count = 0; count < 5; count++) await etcd.put('/apisix/routes/old');
    const client = connect([etcd]);
    const watching = watch(client);
    await watching.becomes(true);
    client.configure({ endpoints: [restored.url], tls: {} });
    await expect.poll(() => watching.states).toEqual([true, false, true]);
    expect(watching.complaints()).toEqual([expect.stringContaining('revision went back')]);
    await restored.put('/apisix/routes/after');
    await expect.poll(watching.ids).toEqual(['after']);
  });

  it('is not trusted on a prefix that has no key', async () => {
    const etcd = await gatewayEtcd();
    const watching = watch(connect([etcd]), { prefix: '/apisx' });
    await expect.poll(watching.complaints).toEqual([expect.stringContaining('no key lies under etcd.prefix')]);
    expect(watching.states).toEqual([]);
  });

  it('needs only the right to read, and logs in again after a restart', async () => {
    const etcd = await gatewayEtcd();
    await etcd.requirePassword(LOGIN);
    const watching = watch(connect([etcd], { auth: LOGIN }));
    await watching.becomes(true);
    await etcd.kill();
    await watching.becomes(false);
    await etcd.start();
    await watching.becomes(true);
    await etcd.put('/apisix/routes/a');
    await expect.poll(watching.ids).toEqual(['a']);
  });

  describeWith('openssl', 'over mutual TLS', () => {
    it('reports changes', async () => {
      const certificates = createCertificates();
      const etcd = await gatewayEtcd({ certificates });
      const watching = watch(connect([etcd], { tls: { ca: certificates.ca, ...certificates.client } }));
      await watching.becomes(true);
      await etcd.put('/apisix/routes/a');
      await expect.poll(watching.ids).toEqual(['a']);
    });
  });
});
