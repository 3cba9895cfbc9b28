/** The keys, TLS, history and log of the built binary, and discovery mode, between the stand-ins. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createCertificates } from '../support/certificates.js';
import { childEnvironment } from '../support/environment.js';
import { BINARY, runBinary } from '../support/process.js';
import { describeWith } from '../support/programs.js';
import { declaring, setStage } from './service-stage.js';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Commands find the controller by its file alone. */
async function stageWith(extra, edit = (head) => head) {
  const stage = await setStage(extra);
  const port = await freePort();
  const head = edit(stage.head).replace('listen: 0', `listen: ${port}`);
  stage.write(head + declaring());
  const cli = (line, env = {}) =>
    runBinary([...line.split(' '), '-c', stage.file], { env: { ...stage.aws.env, ...env } });
  const history = async (line = 'history') => JSON.parse((await cli(`${line} --json`)).stdout).events;
  return { ...stage, head, port, cli, history };
}

describe('the history', () => {
  it('tells after a crash who ejected an instance and why, and what an edit changed', async () => {
    const { run, serves, cli, history, first, launch, write, head, folder } = await stageWith('state_dir: state\n');
    launch();
    const service = await run();
    await serves(8080, 8080);
    expect((await cli(`eject orders ${first.id} --reason=leaks`)).code).toBe(0);
    write(head + declaring(8081));
    await cli('wait orders');
    await service.stop('SIGKILL');
    appendFileSync(join(folder, 'state', 'history.jsonl'), '{"at":"20');

    await run();
    expect(await history(`history orders ${first.id}`)).toMatchObject([
      { kind: 'join' },
      { kind: 'command', command: 'eject', reason: 'leaks', from: '127.0.0.1' },
      { kind: 'leave' },
    ]);
    expect((await cli('history orders')).stdout).toContain('port: 8080 -> 8081');
    expect((await cli('status')).stdout).toMatch(/^info +HistoryFailing .* passed over 1 damaged line/m);
  });

  it('that cannot be written is reported, and stops no sync', async () => {
    const { run, serves, cli, history } = await stageWith('state_dir: key/state\n');
    const service = await run();
    await serves(8080);
    expect((await cli('status')).stdout).toMatch(/^warning +HistoryFailing .* cannot /m);
    expect((await service.get('/metrics')).body).toContain('apisix_ec2_history_failing 1');
    expect(await history()).toContainEqual(expect.objectContaining({ kind: 'join' }));
  });
});

it('a scan waits for an edit of the file, so that wait never judges the declaration before it', async () => {
  const { run, serves, write, head, gateway } = await setStage();
  const service = await run();
  await serves(8080);
  write(head + declaring(8081));
  await fetch(`${service.url}/v1/scan`, { method: 'POST', headers: { 'x-api-key': gateway.key } });
  expect((await service.orders()).declaration.port).toBe(8081);
});

describeWith('openssl', 'over TLS', () => {
  it('the commands verify the controller, and follow a rotated certificate', async () => {
    const tls = 'listen_tls: { cert_file: cert.pem, key_file: key.pem, ca_file: ca.pem }\n';
    const { run, folder, cli, gateway } = await stageWith(tls);
    const install = ({ ca, server }) => {
      for (const [name, pem] of Object.entries({ ca, ...server })) writeFileSync(join(folder, `${name}.pem`), pem);
    };
    install(createCertificates());
    const service = await run();
    expect(service.url).toMatch(/^https:/);
    expect((await cli('wait orders')).code).toBe(0);
    const bare = (url) =>
      runBinary(['wait', 'orders', '--timeout=3s', '--url', url], { env: { APISIX_ADMIN_KEY: gateway.key } });
    expect(await bare(service.url)).toMatchObject({ code: 3, stderr: expect.stringContaining('is refused') });
    expect((await bare(service.url.replace('https', 'http'))).stderr).toContain('it needs https');

    install(createCertificates());
    await service.says('configuration reloaded');
    expect((await cli('status')).code).toBe(0);
  });
});

describe('in discovery mode', () => {
  const withoutGateway = (head) => head.replace(/^gateway:\n.*\n.*\n/, 'gateway: { mode: discovery }\n');

  it('the commands work, the feed follows them, and their orders outlast a restart', async () => {
    const extra = 'state_dir: state\nread_key: reader\napi_key_file: key\n';
    const { run, cli, first, launch, gateway } = await stageWith(extra, withoutGateway);
    launch();
    const service = await run();
    const reader = { APISIX_EC2_API_KEY: 'reader' };
    expect((await cli('wait orders --strict', reader)).stdout).toBe('orders is serving with 2 nodes.\n');
    expect((await cli('freeze orders', reader)).code).toBe(3);
    for (const line of [`eject orders ${first.id}`, 'refresh', 'freeze orders', 'explain orders']) {
      expect(await cli(line), line).toMatchObject({ code: 0 });
    }
    expect((await service.get('/v1/feed', 'reader')).body.upstreams).toMatchObject([{ name: 'orders', nodes: [{}] }]);
    expect((await service.stop()).code).toBe(0);

    await expect.poll((await run()).orders).toMatchObject({ frozen: true, ejected: [first.id] });
    expect(gateway.writes).toEqual([]);
  });

  it('a state_dir that cannot be written ends the start with the cause', async () => {
    const { cli } = await stageWith('state_dir: key/state\nread_key: reader\n', withoutGateway);
    expect(await cli('run')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^error: state_dir .*ENOTDIR.*\n$/),
    });
  });
});

describe('the controller goes on, and stops when told,', () => {
  async function runInto(stdout) {
    const stage = await stageWith('log_level: debug\n');
    const env = childEnvironment(stage.aws.env);
    const child = spawn(process.execPath, [BINARY, 'run', '-c', stage.file], {
      env,
      stdio: ['ignore', stdout, 'ignore'],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    await stage.serves(8080);
    // Each is logged, and together they are more than a pipe holds.
    for (let n = 0; n < 50; n++) await (await fetch(`http://127.0.0.1:${stage.port}/${'x'.repeat(10_000)}`)).text();
    stage.launch();
    await stage.serves(8080, 8080);
    child.kill('SIGTERM');
    return (await once(child, 'exit'))[0];
  }

  it('when its log is on a full disk', async () => {
    const full = openSync('/dev/full', 'w');
    onTestFinished(() => closeSync(full));
    expect(await runInto(full)).toBe(0);
  });

  it('when no one reads its log', async () => {
    expect(await runInto('pipe')).toBe(0);
  });
});
