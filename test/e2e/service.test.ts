import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { runBinary } from '../support/process.js';
import { declaring, setStage } from './service-stage.js';

async function serving(extra = '') {
  const stage = await setStage(extra);
  const service = await stage.run();
  await stage.serves(8080);
  return { ...stage, service };
}

describe('the service reloads', () => {
  it('on SIGHUP, and writes nothing when nothing changed', async () => {
    const { service, gateway, refreshes } = await serving();
    service.signal('SIGHUP');
    await service.says('configuration reloaded');
    await refreshes(2);
    expect(service.said('configuration reloaded')).toMatchObject([{ changed: false }]);
    expect(gateway.writes).toHaveLength(1);
  });

  it('after an edit, and after a rename', async () => {
    const { file, head, write, serves, gateway } = await serving();
    write(head + declaring(8081));
    await serves(8081);
    writeFileSync(`${file}.new`, head + declaring(8082));
    renameSync(`${file}.new`, file);
    await serves(8082);
    expect(gateway.writes).toHaveLength(3);
  });

  it("each time that Kubernetes swaps a volume's symlink", async () => {
    const { file, folder, head, run, serves } = await setStage();
    const publish = (port) => {
      mkdirSync(join(folder, `..${port}`));
      writeFileSync(join(folder, `..${port}`, 'controller.yaml'), head + declaring(port));
      symlinkSync(`..${port}`, join(folder, '..data_tmp'));
      renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
      rmSync(join(folder, `..${port - 1}`), { recursive: true, force: true });
    };
    publish(8080);
    rmSync(file);
    symlinkSync('..data/controller.yaml', file);
    await run();
    await serves(8080);
    for (const port of [8081, 8082]) {
      publish(port);
      await serves(port);
    }
  });

  it('a key file, for the gateway and the status API alike, and logs neither key', async () => {
    const { folder, gateway, run, serves } = await setStage();
    writeFileSync(join(folder, 'key'), 'revoked-key');
    const service = await run();
    await service.says('cannot read declarations');
    expect((await service.get('/v1/status', 'revoked-key')).status).toBe(200);
    writeFileSync(join(folder, 'key'), gateway.key);
    await serves(8080);
    expect((await service.get('/v1/status', 'revoked-key')).status).toBe(401);
    expect((await service.get('/v1/status')).status).toBe(200);
    expect(service.output).not.toMatch(new RegExp(`revoked-key|${gateway.key}`));
  });

  it('AWS keys', async () => {
    const keys = (id) => `credentials:\n  own: { access_key_id: ${id}, secret_access_key: x }\n`;
    const { aws, head, write, run, serves } = await setStage();
    const using = (id) => `${head}${keys(id)}${declaring()}    credentials: own\n`;
    aws.expireKey('AKIDOLD');
    write(using('AKIDOLD'));
    const service = await run();
    await expect.poll(service.orders).toMatchObject({ reason: 'CredentialError' });
    write(using('AKIDNEW'));
    await serves(8080);
  });

  it('the log level, and names what needs a restart', async () => {
    const { service, head, write, serves } = await serving();
    write(`${head}log_level: warn\nowner: blue\n${declaring(8081)}`);
    await serves(8081);
    expect(service.said('need a restart')).toMatchObject([{ keys: ['owner'] }]);
    await service.stop();
    expect(service.said('stopping')).toEqual([]);
  });

  it('but keeps the last good configuration while the file is empty, half-written or gone', async () => {
    const { service, file, head, write, launch, serves, gateway } = await serving();
    const harms = [() => write(''), () => write((head + declaring()).slice(0, -3)), () => rmSync(file)];
    for (const harm of harms) {
      const refusals = service.said('configuration refused').length;
      harm();
      service.signal('SIGHUP');
      await service.says('configuration refused', refusals + 1);
    }
    expect((await service.get('/metrics')).body).toContain('apisix_ec2_last_reload_successful 0');
    launch();
    await serves(8080, 8080);
    expect(gateway.writes.map(({ method }) => method)).toEqual(['PUT', 'PUT']);

    write(head + declaring(8081));
    await serves(8081, 8081);
    expect((await service.get('/metrics')).body).toContain('apisix_ec2_last_reload_successful 1');
  });

  it.runIf(existsSync('/proc/self/fd'))(
    '100 times, with new clients each time, and holds no more files open',
    async () => {
      const { service, file, head, serves } = await serving();
      const openFiles = () => readdirSync(`/proc/${service.pid}/fd`).length;
      const before = openFiles();
      for (let port = 9001; port <= 9100; port++) {
        const gateway = head.replace('key_file', `read_timeout: ${port}ms\n  key_file`);
        const keys = `credentials:\n  own: { access_key_id: AKID${port}, secret_access_key: x }\n`;
        writeFileSync(`${file}.new`, `${gateway}${keys}${declaring(port)}    credentials: own\n`);
        renameSync(`${file}.new`, file);
        service.signal('SIGHUP');
        await serves(port);
      }
      // A pool may have grown by a few connections. A leak would be one for each reload.
      expect(openFiles()).toBeLessThan(before + 15);
      expect(service.stderr).toBe('');
    },
    180_000,
  );
});

describe('SIGTERM', () => {
  async function stoppingMidWrite() {
    const stage = await serving();
    const held = stage.holdNextWrite();
    stage.launch();
    await expect.poll(() => held.arrived).toBe(true);
    stage.service.signal('SIGTERM');
    await stage.service.says('stopping');
    return { ...stage, held };
  }

  it('lets a write in flight finish, and leaves the nodes', async () => {
    const { service, held, nodes } = await stoppingMidWrite();
    expect((await service.get('/healthz')).status).toBe(200);
    expect(service.said('stopped')).toEqual([]);
    held.release();
    expect(await service.exited).toMatchObject({ code: 0, stderr: '' });
    expect(nodes()).toHaveLength(2);
  });

  it('does not wait when it comes twice', async () => {
    const { service, nodes } = await stoppingMidWrite();
    expect(await service.stop()).toMatchObject({ code: 5, stdout: expect.stringContaining('may still land') });
    expect(nodes()).toHaveLength(1);
  });

  it('ends the process while AWS and reads of the gateway hang', async () => {
    const { service, aws, gateway, head, write, nodes } = await serving('aws: { timeout: 1h }\n');
    write(head.replace('key_file', 'read_timeout: 1h\n  key_file') + declaring());
    await service.says('configuration reloaded');
    aws.fail('hang');
    const hanging = new Set();
    gateway.inject(({ path }) => new Promise(() => hanging.add(path)));
    await expect.poll(() => aws.unanswered > 0 && hanging.size > 0).toBe(true);
    expect(await service.stop()).toMatchObject({ code: 0, stderr: '' });
    expect(nodes()).toHaveLength(1);
  });

  it('is followed by a start that writes nothing', async () => {
    const { service, run, gateway, refreshes } = await serving();
    await service.stop();
    const next = await run();
    await expect.poll(next.orders).toMatchObject({ synced: true, fresh: true });
    await refreshes(2);
    expect(gateway.writes).toHaveLength(1);
  });
});

describe('at the start', () => {
  it('an unreachable gateway is reported and waited for', async () => {
    const { gateway, run, serves } = await setStage();
    gateway.inject(() => 'reset');
    const service = await run();
    await service.says('cannot read declarations');
    expect((await service.get('/v1/status')).body.gateway_error).toContain(gateway.adminUrl);
    expect((await service.get('/healthz')).status).toBe(200);
    expect((await service.get('/readyz')).status).toBe(503);
    gateway.inject();
    await serves(8080);
    expect((await service.get('/readyz')).status).toBe(200);
    expect(service.stderr).toBe('');
  });

  it('a gateway URL where nothing listens is reported, and a reload mends it', async () => {
    const { gateway, head, write, run, serves } = await setStage();
    const gone = await startGateway();
    await gone.close();
    write(head.replace(gateway.adminUrl, gone.adminUrl) + declaring());
    const service = await run();
    await service.says('cannot read declarations');
    expect(service.said('cannot read declarations')[0].error).toContain(gone.adminUrl);
    write(head + declaring());
    await serves(8080);
  });

  it('an unreachable AWS is reported and waited for', async () => {
    const { aws, run, serves } = await setStage();
    aws.fail('reset');
    const service = await run();
    await expect.poll(service.orders).toMatchObject({ reason: 'DiscoveryError', fresh: false });
    expect(service.stdout).toContain('DiscoveryError');
    expect((await service.get('/healthz')).status).toBe(200);
    aws.heal();
    await serves(8080);
    expect(service.stderr).toBe('');
  });

  it('a bad file ends the process with its line and field, before any call', async () => {
    const { aws, gateway, file, head, write } = await setStage();
    write(head + declaring().replace('tags', 'tag'));
    const { code, stderr } = await runBinary(['run', '--config', file], { env: aws.env });
    expect(stderr).toBe(`error: ${file}:8: upstreams[0].tag: unknown field; did you mean "tags"?\n`);
    expect(code).toBe(2);
    expect([aws.calls, gateway.writes]).toEqual([[], []]);
  });

  it('a port that is taken ends the process with one line', async () => {
    const { aws, file, write } = await setStage();
    const other = await startGateway();
    onTestFinished(other.close);
    write(readFileSync(file, 'utf8').replace('listen: 0', `listen: ${new URL(other.adminUrl).port}`));
    const { code, stderr } = await runBinary(['run', '--config', file], { env: aws.env });
    expect(code).toBe(1);
    expect(stderr).toMatch(/^error: listen: cannot serve the status API on .*EADDRINUSE.*\n$/);
  });
});
