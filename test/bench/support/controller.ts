/** The built binary, as a process of its own. Settings that are not given keep their defaults. */
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { BINARY, ROOT, startProgram } from '../../support/process.js';
import { atEnd, until } from './run.js';

export function temporaryFile(name, content) {
  const folder = mkdtempSync(join(tmpdir(), 'apisix-ec2-bench-'));
  atEnd(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), JSON.stringify(content));
  return join(folder, name);
}

export function startController(gateway, aws, settings = {}, { nodeFlags = [], env = {}, checkout = ROOT } = {}) {
  const binary = join(checkout, relative(ROOT, BINARY));
  if (!existsSync(binary)) throw new Error(`the controller is not built: run \`npm run build\` in ${checkout}`);
  const { adminUrl, key, owner } = gateway;
  const file = temporaryFile('controller.json', { owner, listen: '0', ...settings });
  const child = startProgram(process.execPath, [...nodeFlags, binary, 'run', '--config', file], {
    env: { ...aws.env, APISIX_ADMIN_URL: adminUrl, APISIX_ADMIN_KEY: key, ...env },
  });
  let stopping = false;
  const stop = (signal = 'SIGTERM') => {
    stopping = true;
    return child.stop(signal);
  };
  atEnd(stop);
  void child.exited.then(({ code, signal, output }) => {
    if (!stopping) throw new Error(`the controller ended with ${code ?? signal}: ${output.slice(-2000)}`);
  });

  let read = 0;
  const log = [];
  /** The lines of its log so far with this message. */
  function said(message) {
    const end = child.stdout.lastIndexOf('\n') + 1;
    for (const line of child.stdout.slice(read, end).split('\n').slice(0, -1)) log.push(JSON.parse(line));
    read = end;
    return log.filter(({ msg }) => msg === message);
  }

  async function get(path) {
    const { url } = await until('the status API', () => said('status API listening')[0]);
    const response = await fetch(url + path, { headers: { 'x-api-key': key } });
    if (!response.ok) throw new Error(`GET ${path} answered ${response.status}`);
    return response.text();
  }

  return {
    stop,
    said,
    get,
    status: async () => JSON.parse(await get('/v1/status')),

    /** Starts or stops the meter's sampling of stalls. */
    toggleStalls: () => child.signal('SIGWINCH'),

    /** Needs meter.mjs among the `nodeFlags`. */
    async meter() {
      const readings = () => child.stderr.match(/^\{"reading".*\n/gm) ?? [];
      const before = readings().length;
      child.signal('SIGUSR2');
      return JSON.parse(await until('a reading of the meter', () => readings()[before])).reading;
    },
  };
}
