/** Two replicas of the built binary on a real etcd. Takeover times are shown by `--reporter=verbose`, never asserted. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createCertificates } from '../support/certificates.js';
import { startEtcd } from '../support/etcd.js';
import { runBinary } from '../support/process.js';
import { describeWith } from '../support/programs.js';
import { configFile } from '../unit/config/files.js';
import { declaring, setStage } from './service-stage.js';

/** Each replica signs with a key of its own, so that AWS can tell them apart. */
async function twoReplicas(leaderEnv = {}) {
  const etcd = await startEtcd();
  const stage = await setStage(`etcd: { endpoints: "${etcd.url}" }\n`);
  await etcd.put('/apisix/routes/', 'init_dir');
  const leader = await stage.run({ AWS_ACCESS_KEY_ID: 'AKIDFIRST', ...leaderEnv });
  await stage.serves(8080);
  const standby = await stage.run({ AWS_ACCESS_KEY_ID: 'AKIDSECOND' });
  await standby.says('standing by');
  const callsBy = (key) => stage.aws.calls.filter(({ accessKeyId }) => accessKeyId === key).length;
  return { ...stage, etcd, leader, standby, callsBy };
}

async function takesOver(standby, annotate, harm) {
  const harmedAt = Date.now();
  await harm();
  await expect.poll(standby.orders).toMatchObject({ synced: true, fresh: true });
  const syncedMs = Date.now() - harmedAt;
  const leadingMs = Date.parse(standby.said('leading')[0].time) - harmedAt;
  await annotate(`leading after ${leadingMs} ms, synced after ${syncedMs} ms`);
}

describeWith('etcd', 'of two replicas', () => {
  it('only the leader works, and commands to the standby reach it', async () => {
    const { leader, standby, gateway, launch, serves, nodes, first, callsBy } = await twoReplicas();
    launch();
    await serves(8080, 8080);
    expect(await standby.get('/v1/upstreams')).toMatchObject({ status: 503, body: { leader_url: leader.url } });
    expect((await standby.get('/readyz')).status).toBe(200);
    expect((await standby.get('/metrics')).body).toContain('apisix_ec2_leader 0');

    const env = { APISIX_ADMIN_KEY: gateway.key };
    const { code, stderr } = await runBinary(['eject', 'orders', first.id, '--url', standby.url], { env });
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining(`the leader at ${leader.url}`) });
    expect(nodes()).toHaveLength(1);
    expect(callsBy('AKIDSECOND')).toBe(0);

    await leader.stop();
    await expect.poll(standby.orders).toMatchObject({ synced: true, fresh: true, ejected: [first.id] });
    expect(gateway.writes).toHaveLength(3);
  });

  it.for(['SIGTERM', 'SIGKILL'])('the standby takes over after %s, with no write', async (signal, { annotate }) => {
    const { leader, standby, gateway, refreshes, launch, serves } = await twoReplicas();
    await takesOver(standby, annotate, () => leader.signal(signal));
    await refreshes(2);
    expect(gateway.writes).toHaveLength(1);
    launch();
    await serves(8080, 8080);
  });

  it.for([
    ['an exception', "throw new TypeError('a bug');"],
    ['a rejection', "Promise.reject(new TypeError('a bug'));"],
    ['two errors', "Promise.reject(new TypeError('a bug')); throw new TypeError('a bug');"],
  ])('a leader with %s that nothing catches logs it, gives up its lease and fails', async ([, code]) => {
    const bug = configFile(`process.on('SIGUSR2', () => { ${code} });`);
    const { leader, standby, etcd, launch, serves } = await twoReplicas({ NODE_OPTIONS: `--require ${bug}` });
    const [{ lease }] = await etcd.list('/apisix-ec2/leader');
    leader.signal('SIGUSR2');

    expect((await leader.exited).code).toBe(1);
    expect(leader.said('uncaught error')[0].err.stack).toContain('TypeError: a bug');
    expect((await etcd.list('/apisix-ec2/leader')).map((key) => key.lease)).not.toContain(lease);
    await standby.says('leading');
    launch();
    await serves(8080, 8080);
  });

  it('a leader that wakes from a pause sends nothing, and stands by', async ({ annotate }) => {
    const { leader, standby, gateway, launch, serves, refreshes, callsBy } = await twoReplicas();
    await takesOver(standby, annotate, () => leader.signal('SIGSTOP'));
    launch();
    await serves(8080, 8080);
    const calls = callsBy('AKIDFIRST');
    leader.signal('SIGCONT');
    await leader.says('standing by');
    await refreshes(2);
    expect(await leader.get('/v1/upstreams')).toMatchObject({ status: 503, body: { leader_url: standby.url } });
    expect(gateway.writes).toHaveLength(2);
    expect(callsBy('AKIDFIRST')).toBe(calls);

    await standby.stop();
    launch();
    await serves(8080, 8080, 8080);
  });

  it('the standby does not start while the stopping leader has a write in flight', async () => {
    const { leader, standby, etcd, launch, holdNextWrite, gateway } = await twoReplicas();
    const held = holdNextWrite();
    launch();
    await expect.poll(() => held.arrived).toBe(true);
    const [{ lease }] = await etcd.list('/apisix-ec2/leader');
    leader.signal('SIGTERM');
    await leader.says('stopping');
    // Longer than the lease, which must therefore have been renewed.
    const until = Date.now() + 8000;
    await expect.poll(Date.now).toBeGreaterThan(until);
    expect(await etcd.list('/apisix-ec2/leader')).toMatchObject([{ lease }]);
    expect(standby.said('leading')).toEqual([]);
    held.release();
    expect((await leader.exited).code).toBe(0);
    await expect.poll(standby.orders).toMatchObject({ synced: true, fresh: true });
    expect(gateway.writes).toHaveLength(2);
  });

  it("the new leader repairs a dead one's write that lands late", async () => {
    const { leader, launch, holdNextWrite, serves, gateway } = await twoReplicas();
    const held = holdNextWrite();
    launch();
    await expect.poll(() => held.arrived).toBe(true);
    await leader.stop('SIGKILL');
    launch();
    await serves(8080, 8080, 8080);
    held.release();
    await expect.poll(() => gateway.writes.length).toBe(4);
    await serves(8080, 8080, 8080);
  });

  it('none leads while etcd is down, and one leads after its restart, with the file as it then is', async () => {
    const { leader, standby, etcd, gateway, head, write, serves } = await twoReplicas();
    await etcd.kill();
    await leader.says('no longer leading');
    write(head + declaring(8081));
    for (const replica of [leader, standby]) {
      await replica.says('configuration reloaded');
      expect((await replica.get('/readyz')).status).toBe(503);
      expect((await replica.get('/healthz')).status).toBe(200);
    }
    expect(gateway.writes).toHaveLength(1);
    await etcd.start();
    await serves(8081);
    const roles = () => Promise.all([leader, standby].map(async (replica) => (await replica.get('/readyz')).body));
    await expect.poll(async () => (await roles()).sort()).toEqual(['ok: leader\n', 'ok: standby\n']);
    expect(gateway.writes).toHaveLength(2);
  });
});

describeWith('etcd', 'one replica with etcd', () => {
  it('learns of a declaration and of drift from the watch, while no list call is answered', async () => {
    const etcd = await startEtcd();
    const { gateway, head, write, run, nodes } = await setStage();
    const patient = head.replace('interval: 1s', 'interval: 1h').replace('key_file', 'read_timeout: 1h\n  key_file');
    write(`${patient}scan_interval: 1h\netcd: { endpoints: "${etcd.url}" }\n`);
    // The stand-in has no etcd, so its writes are told to this one, at a revision no lower than its own.
    const tell = async (resource) => {
      while ((await etcd.put(`/apisix/${resource}`)) < gateway.state.revision);
    };
    await tell('routes/');
    const service = await run();
    await expect.poll(async () => (await service.get('/v1/status')).body.watching).toBe(true);
    const refresh = await runBinary(['refresh', '--url', service.url], { env: { APISIX_ADMIN_KEY: gateway.key } });
    expect(refresh.code).toBe(0);
    gateway.inject(({ path }, apply) => (/admin\/\w+$/.test(path) ? new Promise(() => {}) : apply()));

    const declaration = { name: 'orders', tags: { app: 'orders' } };
    gateway.state.set('routes', 'orders', { uri: '/*', plugins: { 'ec2-upstream': declaration } });
    await tell('routes/orders');
    await expect.poll(service.orders).toMatchObject({ synced: true, serving: true });
    await tell('upstreams/ec2-orders');
    gateway.state.remove('upstreams', 'ec2-orders');
    await tell('upstreams/ec2-orders');
    await expect.poll(() => nodes()?.length).toBe(1);
  });

  it('waits on a wrong password, and leads once its file is mended', async () => {
    const etcd = await startEtcd();
    await etcd.requirePassword({ user: 'discovery', password: 'right-password' });
    const { folder, gateway, run, serves } = await setStage(
      `etcd: { endpoints: "${etcd.url}", user: discovery, password_file: password }\n`,
    );
    writeFileSync(join(folder, 'password'), 'wrong-password\n');
    const service = await run();
    await service.says('cannot take part in the election');
    expect(gateway.writes).toEqual([]);
    writeFileSync(join(folder, 'password'), 'right-password\n');
    await serves(8080);
    expect(service.output).not.toMatch(/(right|wrong)-password/);
  });

  describeWith('openssl', 'over mutual TLS', () => {
    it('leads', async () => {
      const certificates = createCertificates();
      const etcd = await startEtcd({ certificates });
      const { folder, run, serves } = await setStage(
        `etcd: { endpoints: "${etcd.url}", tls: { ca_file: ca.pem, cert_file: cert.pem, key_file: key.pem } }\n`,
      );
      const files = Object.entries({ ca: certificates.ca, ...certificates.client });
      for (const [name, pem] of files) writeFileSync(join(folder, `${name}.pem`), pem);
      await run();
      await serves(8080);
    });
  });
});
