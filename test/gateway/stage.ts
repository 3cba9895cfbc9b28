/** The built binary between the stand-in AWS and a real gateway. It has an owner of its own, and lasts for the test. */
import { expect, onTestFinished } from 'vitest';
import { startAws } from '../../examples/sandbox/aws.js';
import { runBinary, startBinary } from '../support/process.js';
import { configFile } from '../unit/config/files.js';
import { admin, startBackend, useGateway } from './gateway.js';

const { APISIX_ADMIN_URL, APISIX_ADMIN_KEY } = process.env;

export async function setStage() {
  const gateway = useGateway();
  const { id } = gateway;
  const aws = await startAws();
  onTestFinished(() => aws.close());

  /** Selects the instances of the app "orders", unless `fields` say otherwise. */
  function declaration(fields = {}) {
    gateway.deleteAfterwards(`upstreams/ec2-${fields.name ?? id}`);
    return { name: id, owner: id, tags: { app: 'orders' }, port_tag: 'port', ...fields };
  }

  const env = { ...aws.env, APISIX_ADMIN_URL, APISIX_ADMIN_KEY };
  const fileOf = (settings) =>
    configFile(JSON.stringify({ owner: id, listen: '0', refresh_interval: '1s', ...settings }));
  const command = (args, settings) => runBinary([...args, '--config', fileOf(settings)], { env });

  async function run(settings = {}) {
    const child = startBinary(['run', '--config', fileOf(settings)], { env });
    onTestFinished(async () => {
      await child.stop();
    });
    const listening = /^.*status API listening.*\n/m;
    await expect.poll(() => child.output).toMatch(listening);
    const { url } = JSON.parse(child.output.match(listening)[0]);
    const get = (path) => fetch(url + path, { headers: { 'X-API-KEY': APISIX_ADMIN_KEY } });
    await expect.poll(async () => (await get('/readyz')).status).toBe(200);

    return {
      url,
      stop: child.stop,
      command: (...args) => command(args, { listen: new URL(url).host }),
      /** Waits until the upstream's status has these fields. */
      reports: (fields, name = id) =>
        expect.poll(async () => (await get(`/v1/upstreams/${name}`)).json()).toMatchObject(fields),
    };
  }

  return {
    ...gateway,
    aws,
    declaration,
    run,
    command,
    declaring: (fields) => ({ plugins: { 'ec2-upstream': declaration(fields) } }),

    /** An instance that answers every request with `name`. */
    async launch(name, tags = {}) {
      const { port } = await startBackend(name);
      return aws.launch({ privateIp: '127.0.0.1', tags: { app: 'orders', port: String(port), ...tags } });
    },

    /** Waits until requests get all of these answers, and no other. */
    serves: (...answers) =>
      expect.poll(async () => Object.keys(await gateway.tally(12)).sort()).toEqual(answers.map(String)),

    /** Its `modifiedIndex` rises with every write, even one that changes nothing. */
    stored: async (path = `upstreams/ec2-${id}`) => (await admin('GET', path)).body,

    /** Waits for that many more listings. */
    async refreshes(times) {
      const goal = aws.count('DescribeInstances') + times;
      await expect.poll(() => aws.count('DescribeInstances')).toBeGreaterThanOrEqual(goal);
    },
  };
}
