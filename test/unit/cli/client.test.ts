import { describe, expect, it } from 'vitest';
import { ControllerClient, ControllerError } from '../../../plugin/client/index.js';
import { routes } from '../../../plugin/status/routes.js';
import { AT, event, KEY, READ_KEY, serve, upstream } from '../status/fixtures.js';
import { invoke } from './invoke.js';

async function connected(options, key = KEY) {
  const server = await serve(options);
  return { ...server, client: new ControllerClient({ url: server.url, key }) };
}

describe('the client', () => {
  it('gives the replies of the status API', async () => {
    const { client, history } = await connected();
    history.record(event({ message: 'joined' }));
    expect(await client.status()).toMatchObject({ owner: 'default' });
    expect(await client.overview()).toMatchObject({ upstreams: [{ name: 'orders' }] });
    expect((await client.explain('orders', { instance: 'i-03', cached: true })).instances).toHaveLength(1);
    const since = '2020-01-01T00:00:00+01:00';
    expect(await client.history({ name: 'orders', since })).toMatchObject({ events: [{ message: 'joined' }] });
    expect(await client.eject('orders', 'i-01', { reason: 'leaks' })).toMatchObject({ upstream: { name: 'orders' } });
    expect(await client.wait('orders', { strict: true })).toMatchObject({ serving: true });
  });

  it("has a method for every call that is not the gateways'", () => {
    const renamed = {
      getSeries: 'series',
      getInstance: 'instance',
      getStatus: 'status',
      getOverview: 'overview',
      listUpstreams: 'upstreams',
      getUpstream: 'upstream',
    };
    const methods = routes.map(({ id }) => renamed[id] ?? id.replace(/^get.*History$/, 'history'));
    expect(methods.filter((name) => !(name in ControllerClient.prototype))).toEqual(['report', 'declare', 'recover']);
  });

  it('rejects with the kind of failure, in words that name no option of the command line', async () => {
    const { client, close } = await connected({}, READ_KEY);
    await expect(client.upstream('billing')).rejects.toMatchObject({ kind: 'not-found' });
    await expect(client.freeze('orders')).rejects.toMatchObject({ kind: 'forbidden' });
    await close();
    const error = await client.status().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ControllerError);
    expect(error).toMatchObject({ kind: 'unreachable', message: expect.not.stringContaining('--') });
  });

  it('names a bad option before it sends anything', async () => {
    const url = 'http://127.0.0.1:1';
    expect(() => new ControllerClient({ url: 'controller:9280', key: KEY })).toThrow('url: expected');
    expect(() => new ControllerClient({ url, key: undefined })).toThrow('key: expected');
    await expect(new ControllerClient({ url, key: KEY }).wait('orders', { maxErrors: 5 })).rejects.toThrow('maxErrors');
  });
});

describe('wait --traffic', () => {
  /** At each look, both sources have had 100 more requests, of which the canary has failed so many. */
  async function waitWithCanary(errorsPerLook, flags, { enabled = true, triesPerLook = 100 } = {}) {
    const { url, state, operations } = await serve();
    state.status.traffic.enabled = enabled;
    let looks = 0;
    const traffic = { requests_per_second: 0, error_ratio: null, p50_ms: null, p99_ms: null };
    operations.upstream = () => {
      const common = { kind: 'source', nodes: 1, active_nodes: 1, traffic, counted_since: AT };
      const tries = triesPerLook * ++looks;
      const cohorts = [0, errorsPerLook].map((each, id) => ({ ...common, id: `${id}`, tries, errors: each * looks }));
      return upstream('orders', { cohorts });
    };
    return invoke(['wait', 'orders', ...flags.split(' ')], { env: { APISIX_EC2_URL: url, APISIX_ADMIN_KEY: KEY } });
  }

  it('exits with 0 for a good canary, and with 1 for a bad one unless --max-errors allows it', async () => {
    expect(await waitWithCanary(0, '--strict --traffic')).toMatchObject({ code: 0 });
    expect(await waitWithCanary(33, '--strict --traffic')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('source 1 failed 33 of 100 requests, and the other nodes 0%'),
    });
    expect(await waitWithCanary(5, '--max-errors 20%')).toMatchObject({ code: 0 });
  });

  it('says "inconclusive" and exits with 5 when time runs out', async () => {
    const { code, stdout, stderr } = await waitWithCanary(0, '--traffic --timeout 1s --json', { triesPerLook: 1 });
    expect([code, JSON.parse(stdout).error]).toEqual([5, 'inconclusive']);
    expect(stderr).toContain('is inconclusive after 1s');
  });

  it('exits with 2 at once where no traffic is measured', async () => {
    expect(await waitWithCanary(0, '--traffic', { enabled: false })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no gateway_key'),
    });
  });

  it.each(['0.01', '0%', '51%', '-1%', 'one%'])('refuses --max-errors %s', async (margin) => {
    expect(await invoke(['wait', 'orders', `--max-errors=${margin}`])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('a percentage such as 1%'),
    });
  });
});
