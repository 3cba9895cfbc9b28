/**
 * An APISIX node with a config.yaml of its own, for tests and benchmarks. APISIX_COMMAND names a command that, given a
 * folder and `start`, runs `apisix start` with that folder as its home.
 */
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'yaml';
import { listen, shut } from '../../examples/sandbox/gateway.js';
import { ROOT, runProgram } from '../support/process.js';

const { APISIX_COMMAND, APISIX_ETCD_URL, APISIX_ETCD_PREFIX = '/apisix' } = process.env;
const HOST = '127.0.0.1';

export const CAN_START_NODES = Boolean(APISIX_COMMAND && APISIX_ETCD_URL);

async function eventually(look) {
  for (let tries = 0; tries < 600; tries++) {
    if (await look()) return true;
    await sleep(50);
  }
  return false;
}

/**
 * The suite's own config.yaml on free ports, with `attr` as plugin_attr.ec2-upstream. The node shares the etcd of
 * APISIX_ETCD_URL, or with `rules` is standalone and reads them from its file. Always end with `await stop()`.
 */
export async function startNode({ attr, rules, trustedCertificate, workers = 1 } = {}) {
  if (!CAN_START_NODES) throw new Error('set APISIX_COMMAND and APISIX_ETCD_URL: see docs/gateway.md');
  const servers = [createServer(), createServer(), createServer()];
  const [proxy, admin, stream] = await Promise.all(servers.map(listen));
  await Promise.all(servers.map(shut));

  const home = mkdtempSync(join(tmpdir(), 'apisix-'));
  chmodSync(home, 0o755);
  mkdirSync(join(home, 'conf'));
  const write = (name, text) => {
    writeFileSync(join(home, 'conf', name), text);
    return join(home, 'conf', name);
  };
  const read = (name) => (existsSync(join(home, 'logs', name)) ? readFileSync(join(home, 'logs', name), 'utf8') : '');

  const config = parse(readFileSync(new URL('apisix.yaml', import.meta.url), 'utf8'));
  Object.assign(config.apisix, {
    extra_lua_path: join(ROOT, 'plugin/lua/?.lua'),
    node_listen: [{ ip: HOST, port: proxy }],
    stream_proxy: { tcp: [{ addr: `${HOST}:${stream}` }] },
    dns_resolver: [HOST],
  });
  config.apisix.ssl.ssl_trusted_certificate = trustedCertificate && write('authority.pem', trustedCertificate);
  config.nginx_config = { worker_processes: workers, worker_rlimit_nofile: 16_384, http: { enable_access_log: false } };
  config.plugin_attr['ec2-upstream'] = attr;
  config.deployment.etcd = { host: [APISIX_ETCD_URL], prefix: APISIX_ETCD_PREFIX };
  config.deployment.admin.admin_listen.port = admin;
  if (rules) {
    config.deployment = { role: 'data_plane', role_data_plane: { config_provider: 'yaml' } };
    write('apisix.yaml', `${stringify(rules, { aliasDuplicateObjects: false })}#END\n`);
  }
  write('config.yaml', stringify(config));

  const [program, ...args] = APISIX_COMMAND.split(' ');
  const { output } = await runProgram(program, [...args, home, 'start']);
  const proxyUrl = `http://${HOST}:${proxy}`;
  // `apisix start` can exit with 0 when nginx has failed.
  const answers = await eventually(() => fetch(proxyUrl).catch(() => false));
  const pid = Number(read('nginx.pid'));
  const log = () => read('error.log');

  async function stop() {
    if (pid > 0) process.kill(pid, 'SIGTERM');
    await eventually(() => read('nginx.pid') === '');
    rmSync(home, { recursive: true, force: true });
  }

  if (!answers) {
    const failure = new Error(`APISIX did not start: ${output}${log()}`);
    await stop();
    throw failure;
  }
  return { pid, proxyUrl, adminUrl: `http://${HOST}:${admin}`, streamUrl: `http://${HOST}:${stream}`, log, stop };
}
