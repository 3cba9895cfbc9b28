/** The commands of docs/install.md against a real kube-apiserver, and the controller as the chart would start it. */
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { startAws } from '../../examples/sandbox/aws.js';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { startCluster, startPod } from '../support/kubernetes.js';
import { ROOT } from '../support/process.js';
import { describeWith } from '../support/programs.js';
import { startS3 } from '../support/s3.js';

const read = (path) => readFileSync(ROOT + path, 'utf8');
const UPGRADE = 'helm upgrade --install apisix-ec2 examples/helm/apisix-ec2';

/** The commands under a heading, but for those that need APISIX's own chart or its custom resources. */
function documented(heading) {
  const [, block] = read('docs/install.md')
    .split(`### ${heading}\n`)[1]
    .split(/```(?:sh)?\n/);
  return block.replaceAll('\\\n', '').replace(/^.*(apisix\/apisix|apisix-upstream\.yaml|kubectl exec).*\n/gm, '');
}

/** Calls the controller with the address and the key that apisix-values.yaml gives a gateway. */
async function callAsGateway(namespace, pod, path, body = undefined) {
  const { apisix, extraEnvVars } = parse(read('examples/helm/apisix-values.yaml'));
  const { controllers, key } = apisix.pluginAttrs['ec2-upstream'];
  const { hostname, port } = new URL(controllers[0]);
  const { ports } = (await namespace.get('services', hostname)).spec;
  const { valueFrom } = extraEnvVars.find(({ name }) => key === `\${{${name}}}`);
  const { data } = await namespace.get('secrets', valueFrom.secretKeyRef.name);
  const headers = { 'x-api-key': atob(data[valueFrom.secretKeyRef.key]) };
  const url = pod.urlOf(ports.find((each) => each.port === Number(port)).targetPort) + path;
  return fetch(url, { method: body ? 'POST' : 'GET', headers, body: body && JSON.stringify(body) });
}

describeWith('kube-apiserver', 'on a real kube-apiserver', () => {
  const closers = [];
  let cluster = null;
  beforeAll(async () => {
    cluster = await startCluster((close) => closers.push(close));
  }, 120_000);
  afterAll(async () => {
    for (const close of closers.reverse()) await close();
  });

  it.for(['Admin mode', 'Discovery mode'])(
    '%s installs as the docs say, and its two replicas elect a leader that takes the key of the gateways',
    { timeout: 120_000 },
    async (mode) => {
      const namespace = await cluster.openNamespace();
      const [aws, s3, gateway] = await Promise.all([startAws(), startS3(), startGateway()]);
      onTestFinished(() => Promise.all([aws.close(), gateway.close()]));
      await namespace.run(documented(mode).replace('admin-key=$(key)', `admin-key=${gateway.key}`));
      const { replicas, template } = (await namespace.get('deployments')).spec;
      await namespace.admit(template);
      expect(replicas).toBe(2);

      if (mode === 'Admin mode') {
        const { credentials } = parse(read('examples/helm/apisix-admin-values.yaml')).apisix.admin;
        const { data } = await namespace.get('secrets', credentials.secretName);
        expect(data).toMatchObject({
          [credentials.secretAdminKey]: btoa(gateway.key),
          [credentials.secretViewerKey]: expect.any(String),
        });
      }

      const services = { 'http://apisix-admin:9180': gateway.adminUrl, 'http://apisix-etcd:2379': cluster.etcd.url };
      const surroundings = { env: { ...aws.env, AWS_ENDPOINT_URL_S3: s3.url }, services };
      const leader = await startPod(namespace, surroundings);
      const standby = await startPod(namespace, surroundings);

      const report = { gateway: 'gateway', worker: '0', traffic: [] };
      expect(await callAsGateway(namespace, leader, '/v1/reports', report)).toMatchObject({ ok: true });
      const { stdout, code } = await standby.exec('status', '--json');
      expect(code).toBe(0);
      expect(JSON.parse(stdout)).toMatchObject({ url: leader.urlOf('status'), controller: { gateway_error: null } });
    },
  );

  it('takes kubernetes.yaml with the commands at its top', async () => {
    const namespace = await cluster.openNamespace();
    const commands = read('examples/kubernetes.yaml').match(/(?<=^# {3}).*/gm);
    await namespace.run(['cd examples', ...commands].join('\n'));

    await namespace.admit((await namespace.get('deployments')).spec.template);
    const files = (await namespace.get('configmaps')).data['controller.yaml'].match(/(?<=\/secret\/).*/g);
    expect(Object.keys((await namespace.get('secrets')).data)).toEqual(expect.arrayContaining(files));
  });

  it('says which StorageClass to set where none is the default, and moves from the volume to S3 only by way of one replica', async () => {
    await cluster.call('POST', '/apis/storage.k8s.io/v1/storageclasses', {
      metadata: { name: 'gp2' },
      provisioner: 'ebs',
    });
    const namespace = await cluster.openNamespace();
    const upgrade = (...values) => namespace.run(`${UPGRADE} --set ${['mode=discovery', ...values]}`);
    const [volume, s3] = ['discovery.persistence.storageClass=gp2', 'config.state_url=s3://my-bucket'];
    const spec = async () => (await namespace.get('deployments')).spec;
    const onVolume = { replicas: 1, strategy: { type: 'Recreate' } };

    await expect(upgrade()).rejects.toThrow(/no default StorageClass.*\[gp2\]/);
    expect(await upgrade(volume)).toMatch(/No IAM role is set.*hop limit/s);
    await expect(upgrade(volume, s3)).rejects.toThrow('discovery.replicas=1');
    await upgrade(volume, s3, 'discovery.replicas=1');
    expect(await spec()).toMatchObject(onVolume);
    expect(await namespace.get('persistentvolumeclaims')).toMatchObject({ spec: { storageClassName: 'gp2' } });
    await upgrade(volume, s3);
    expect(await spec()).toMatchObject({ replicas: 2, strategy: { type: 'RollingUpdate' } });
    await upgrade(volume);
    expect(await spec()).toMatchObject(onVolume);
  });
});
