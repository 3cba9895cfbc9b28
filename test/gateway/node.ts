/**
 * An APISIX node with a config.yaml of its own, for tests and benchmarks. APISIX_COMMAND names a command that, given a
 * folder and an action such as `start`, runs `apisix start` with that folder as its home.
 */
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'yaml';
import { freePorts } from '../support/ports.js';
import { ROOT, runProgram } from '../support/process.js';

const { APISIX_COMMAND, APISIX_ETCD_URL, APISIX_ETCD_PREFIX = '/apisix' } = process.env;
const HOST = '127.0.0.1';

export const CAN_START_NODES = Boolean(APISIX_COMMAND && APISIX_ETCD_URL);

export async function apisix(home, action) {
  const [program, ...args] = APISIX_COMMAND.split(' ');
  return (await runProgram(program, [...args, home, action])).output;
}

/** A process can end, and take its file along, at any moment. */
function readIfThere(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return '';
    throw error;
  }
}

const isRunning = (pid) => readIfThere(`/proc/${pid}/cmdline`) !== '';

async function eventually(look, limitMs = 30_000) {
  for (let tries = 0; tries < limitMs / 50; tries++) {
    if (await look()) return true;
    await sleep(50);
  }
  return false;
}

/**
 * The suite's own config.yaml on free ports, with `attr` as plugin_attr.ec2-upstream. The node shares the etcd of
 * APISIX_ETCD_URL, or with `rules` is standalone and reads them from its file. `adjust` may edit the
 * configuration last. Always end with `await stop()`.
 */
export async function startNode({ attr, rules, trustedCertificate, workers = 1, adjust = () => {} } = {}) {
  if (!APISIX_COMMAND) throw new Error('set APISIX_COMMAND and APISIX_ETCD_URL: see docs/architecture.md');
  const [proxy, admin, stream] = await freePorts(3);

  const home = mkdtempSync(join(tmpdir(), 'apisix-'));
  chmodSync(home, 0o755);
  mkdirSync(join(home, 'conf'));
  const write = (name, text) => {
    writeFileSync(join(home, 'draft'), text);
    renameSync(join(home, 'draft'), join(home, 'conf', name));
    return join(home, 'conf', name);
  };
  const read = (name) => readIfThere(join(home, 'logs', name));
  const setRules = (next) => write('apisix.yaml', `${stringify(next, { aliasDuplicateObjects: false })}#END\n`);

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
    setRules(rules);
  }
  adjust(config);
  write('config.yaml', stringify(config));

  const [proxyUrl, adminUrl, streamUrl] = [proxy, admin, stream].map((port) => `http://${HOST}:${port}`);
  const log = () => read('error.log');
  const master = () => Number(read('nginx.pid'));
  const children = () => readIfThere(`/proc/${master()}/task/${master()}/children`).match(/\d+/g)?.map(Number) ?? [];
  const signalWorkers = (signal) => {
    for (const pid of children()) process.kill(pid, signal);
  };

  async function start() {
    const output = await apisix(home, 'start');
    // `apisix start` can exit with 0 when nginx has failed.
    const answers = () =>
      fetch(config.apisix.proxy_mode === 'stream' ? streamUrl : proxyUrl).then(
        Boolean,
        ({ cause }) => cause?.code !== 'ECONNREFUSED',
      );
    if (await eventually(async () => master() > 0 && (await answers()))) return;
    const failure = new Error(`APISIX did not start: ${output}${log()}`);
    await stop();
    throw failure;
  }

  /** Leaves its folder, for `start`. */
  async function halt() {
    signalWorkers('SIGCONT');
    if (master() > 0) process.kill(master(), 'SIGTERM');
    await eventually(() => master() === 0);
  }

  async function stop() {
    await halt();
    rmSync(home, { recursive: true, force: true });
  }

  /** Tells whether the old workers ended in time. */
  async function reload(limitMs) {
    const old = children();
    await apisix(home, 'reload');
    return eventually(() => !old.some(isRunning), limitMs);
  }

  await start();
  const [pause, resume] = ['SIGSTOP', 'SIGCONT'].map((signal) => () => signalWorkers(signal));
  return {
    pid: master(),
    home,
    proxyUrl,
    adminUrl,
    streamUrl,
    log,
    children,
    setRules,
    start,
    halt,
    stop,
    reload,
    pause,
    resume,
  };
}
