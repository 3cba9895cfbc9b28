import { expect, it, onTestFinished } from 'vitest';
import { startGateway } from '../../../examples/sandbox/gateway.js';
import { below, rangeReply, revokeReply } from '../../../plugin/adapters/etcd/wire.js';
import { createCertificates } from '../../support/certificates.js';
import { startEtcd } from '../../support/etcd.js';
import { describeWith } from '../../support/programs.js';
import { connect, LOGIN } from './connect.js';

const count = async (client, prefix = '/apisix') => (await client.call('kv/range', below(prefix), rangeReply)).count;

const failure = (kind, words) => ({ kind, message: expect.stringContaining(words) });

async function populated(options = {}) {
  const etcd = await startEtcd(options);
  await etcd.put('/apisix/routes/a');
  return etcd;
}

describeWith('etcd', 'a call to etcd', () => {
  it('moves on from an endpoint that is dead or silent, and names each when all fail', async () => {
    const members = [await startEtcd(), await startEtcd(), await populated()];
    const [dead, silent, healthy] = members;
    await dead.kill();
    silent.pause();
    const client = connect(members);
    expect(await count(client)).toBe(1);

    await healthy.kill();
    const { kind, message } = await count(client).catch((error) => error);
    expect(kind).toBe('unreachable');
    expect(message).toContain(`etcd at ${dead.url}: connect ECONNREFUSED`);
    expect(message).toContain(`etcd at ${silent.url}: no answer in 1.5 s`);
    expect(message).toContain(`etcd at ${healthy.url}: `);
  });

  it('says so when the endpoint is the Admin API by mistake', async () => {
    const gateway = await startGateway();
    onTestFinished(gateway.close);
    await expect(count(connect([{ url: gateway.adminUrl }]))).rejects.toMatchObject(
      failure('foreign', "not from etcd's v3 JSON gateway"),
    );
  });

  it('logs in once authentication is switched on, and again when a restart has lost the token', async () => {
    const etcd = await populated();
    const client = connect([etcd], { auth: LOGIN });
    expect(await count(client)).toBe(1);
    await etcd.requirePassword(LOGIN);
    expect(await count(client)).toBe(1);
    await etcd.kill();
    await etcd.start();
    expect(await count(client)).toBe(1);
  });

  it('tells a missing password, a wrong one and a missing right apart, and takes a new password', async () => {
    const etcd = await populated();
    await etcd.requirePassword(LOGIN);
    await expect(count(connect([etcd]))).rejects.toMatchObject(failure('bad-login', 'set etcd.user and etcd.password'));

    const client = connect([etcd], { auth: { ...LOGIN, password: 'wrong-password' } });
    const { kind, message } = await count(client).catch((error) => error);
    expect(kind).toBe('bad-login');
    expect(message).toContain('invalid user ID or password');
    expect(message).not.toContain('wrong-password');

    client.configure({ endpoints: [etcd.url], auth: LOGIN, tls: {} });
    expect(await count(client)).toBe(1);
    await expect(count(client, '/other')).rejects.toMatchObject(failure('forbidden', 'permission denied'));
  });

  it('fails with the answer of the member that gave one, although another is down', async () => {
    const client = connect([{ url: 'http://127.0.0.1:1' }, await startEtcd()]);
    await expect(client.call('lease/revoke', { ID: '7' }, revokeReply)).rejects.toMatchObject({ kind: 'no-lease' });
  });

  describeWith('openssl', 'over mutual TLS', () => {
    it('needs both the authority and a client certificate', async () => {
      const certificates = createCertificates();
      const { ca, client } = certificates;
      const etcd = await populated({ certificates });
      expect(await count(connect([etcd], { tls: { ca, ...client } }))).toBe(1);
      await expect(count(connect([etcd], { tls: client }))).rejects.toThrow(/certificate/);
      await expect(count(connect([etcd], { tls: { ca } }))).rejects.toThrow(/certificate|closed|ECONNRESET|EPIPE/);
    });

    it('passes on why etcd refuses a password beside a certificate that has a common name', async () => {
      const certificates = createCertificates();
      const etcd = await populated({ certificates });
      await etcd.requirePassword(LOGIN);
      const client = connect([etcd], { auth: LOGIN, tls: { ca: certificates.ca, ...certificates.client } });
      await expect(count(client)).rejects.toThrow('CommonName');
    });
  });
});
