/**
 * The package as users get it: installed outside the checkout, with its dependencies from the registry. It is built
 * from a copy, so that dist/ does not change under other tests.
 */
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { startAws } from '../../examples/sandbox/aws.js';
import { listen, shut, startGateway } from '../../examples/sandbox/gateway.js';
import { ROOT, runProgram, startProgram } from '../support/process.js';
import { describeWith } from '../support/programs.js';

const INSTALL_LIMIT_MS = 300_000;
/** How this machine reaches its registry. npm's other variables describe the checkout, and must not leak in. */
const REGISTRY_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) =>
    /^(npm_config_(registry|cache|userconfig|globalconfig)|(https?|no)_proxy|node_extra_ca_certs)$/i.test(name),
  ),
);

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'apisix-ec2-package-')));
afterAll(() => rmSync(folder, { recursive: true, force: true }), INSTALL_LIMIT_MS);

async function run(cwd, program, ...args) {
  const result = await runProgram(program, args, { cwd, env: REGISTRY_ENV, timeoutMs: INSTALL_LIMIT_MS });
  if (result.code !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${result.output}`);
  return result.stdout;
}

function copyOfSources(name) {
  const filter = (path) => !['node_modules', 'dist', '.git'].includes(relative(ROOT, path));
  cpSync(ROOT, join(folder, name), { recursive: true, filter });
  return join(folder, name);
}

async function packed() {
  const source = copyOfSources('to-pack');
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  await run(source, 'npm', 'pack');
  return join(
    source,
    readdirSync(source).find((name) => name.endsWith('.tgz')),
  );
}

async function committed() {
  const source = copyOfSources('repository');
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'];
  await run(source, 'git', 'init');
  await run(source, 'git', 'add', '.');
  await run(source, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '-m', 'The sources');
  return `git+${pathToFileURL(source)}`;
}

const ofSdk = (entries) => Object.fromEntries(entries.filter(([name]) => /(^|\/)@(aws|aws-sdk|smithy)\//.test(name)));

function sdkVersions(project) {
  const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'));
  return ofSdk(Object.entries(packages).map(([path, { version }]) => [path.replace('node_modules/', ''), version]));
}

it('package.json pins every package of the AWS SDK, as `npm run pin` leaves it', () => {
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

  expect(ofSdk(Object.entries({ ...dependencies, ...optionalDependencies }))).toEqual(sdkVersions(ROOT));
});

const CONSUMER = `
import { type DeclarationInput, plan, type Service, startService, validate } from 'apisix-ec2';
import { ControllerClient, ControllerError } from 'apisix-ec2/client';
import { AdminClient, AdminError, type Entry } from 'apisix-ec2/admin-client';

export const declaration: DeclarationInput = { name: 'orders', tags: { app: 'orders' } };
// @ts-expect-error: the types are real ones, and not any.
export const wrong: DeclarationInput = { name: 7 };
const start: () => Promise<Service> = startService;
const client = new AdminClient({ urls: [process.env.URL ?? ''], key: process.env.KEY ?? '' });
const routes: readonly Entry[] = await client.list('routes');
await client.close();
console.log(typeof start, typeof AdminError, routes.map(({ id }) => id).join());

const planning: () => Promise<{ readonly ok: boolean }> = plan;
const controller = new ControllerClient({ url: process.env.URL ?? '', key: 'key' });
const serving: Promise<boolean> = controller.upstream('orders').then((status) => status.serving);
const kind = await serving.catch((error) => error instanceof ControllerError && error.kind);
console.log(typeof planning, (await validate('missing.json')).valid, kind);
`;

describe.each([
  ['npm pack', packed],
  ['a git URL', committed],
])('installed from %s', (_name, prepare) => {
  const project = join(folder, prepare.name);
  const binary = join(project, 'node_modules', '.bin', 'apisix-ec2');
  const installed = join(project, 'node_modules', 'apisix-ec2');

  beforeAll(async () => {
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
    await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await prepare());
  }, INSTALL_LIMIT_MS);

  async function mainJob(program, ...args) {
    const [aws, gateway] = [await startAws(), await startGateway()];
    const backend = createServer((_request, response) => response.end('from the instance'));
    const client = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key });
    onTestFinished(() => Promise.all([aws.close(), gateway.close(), shut(backend), client.close()]));
    const declaration = { name: 'orders', tags: { app: 'orders' }, port: await listen(backend) };
    aws.launch({ privateIp: '127.0.0.1', tags: { app: 'orders' } });
    const env = { APISIX_ADMIN_URL: gateway.adminUrl, APISIX_ADMIN_KEY: gateway.key, APISIX_EC2_LISTEN: '127.0.0.1:0' };
    const controller = startProgram(program, [...args, 'run'], { cwd: project, env: { ...aws.env, ...env } });
    onTestFinished(() => controller.stop());
    const proxied = async () => (await fetch(`${gateway.proxyUrl}/orders`)).text();

    await client.put('routes', 'orders', { uri: '/orders', plugins: { 'ec2-upstream': declaration } });
    await expect.poll(proxied).toBe('from the instance');
    expect(await controller.stop()).toMatchObject({ code: 0, stderr: '' });
    expect(await proxied()).toBe('from the instance');
  }

  it('sends a declared route its traffic, and leaves the nodes in place on SIGTERM', () => mainJob(binary));

  describeWith('node-newest', 'on the newest Node', () => {
    it('does the same', () => mainJob('node-newest', binary));
  });

  it('has the versions of the AWS SDK that the lock has', () => {
    expect(sdkVersions(project)).toEqual(sdkVersions(ROOT));
  });

  it('has the target of every link in its docs', () => {
    const docs = readdirSync(join(installed, 'docs'), { recursive: true });
    const pages = ['README.md', ...docs.map((name) => join('docs', name))];
    const broken = pages
      .filter((page) => page.endsWith('.md'))
      .flatMap((page) =>
        [...readFileSync(join(installed, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)]
          .filter(([, target]) => !existsSync(join(installed, dirname(page), target)))
          .map(([, target]) => `${page}: ${target}`),
      );

    expect(broken).toEqual([]);
  });

  it('carries the Lua files, the schemas and the page, and no tests', async () => {
    const lua = (await run(project, binary, 'lua-path')).trim();
    const filesIn = (path) => readdirSync(path, { recursive: true }).sort();

    expect(lua).toBe(join(installed, 'plugin', 'lua'));
    expect(filesIn(lua)).toEqual(filesIn(join(ROOT, 'plugin', 'lua')));
    expect(filesIn(join(installed, 'schemas'))).toEqual(filesIn(join(ROOT, 'schemas')));
    expect(createRequire(join(project, 'index.js'))('apisix-ec2/schemas/declaration.schema.json')).toHaveProperty(
      'properties.name',
    );
    expect(filesIn(join(installed, 'dist/plugin/ui/public'))).toEqual(expect.arrayContaining(['index.html', 'app.js']));
    expect(existsSync(join(installed, 'test'))).toBe(false);
  });

  it('has three entry points that type-check and run', async () => {
    const gateway = await startGateway();
    onTestFinished(() => gateway.close());
    gateway.state.set('routes', 'orders', { uri: '/orders' });
    writeFileSync(join(project, 'consumer.ts'), CONSUMER);
    const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules', '@types')];
    const options = ['--strict', '--module', 'nodenext', '--target', 'es2023', ...types];
    await run(project, join(ROOT, 'node_modules', '.bin', 'tsc'), ...options, 'consumer.ts');

    const env = { URL: gateway.adminUrl, KEY: gateway.key };
    const { output } = await runProgram(process.execPath, ['consumer.js'], { cwd: project, env });
    expect(output).toContain('function function orders\nfunction false not-a-controller\n');
  });
});
