/** Every link into the docs leads somewhere, and the files that the guide writes are valid. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { validate } from '../../plugin/app/validate.js';
import { ROOT } from '../support/process.js';
import { recipes } from '../support/recipes.js';
import { temporaryFile } from './cli/invoke.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const filesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => /\.(md|tsx?|mjs|lua|yaml|json|txt|tpl|service)$/.test(name))
    .map((name) => join(folder, name));
const proseOf = (page) => read(page).replace(/^ *```.*?^ *```/gms, '');
const PAGES = ['README.md', 'CHANGELOG.md', ...filesIn('docs')];

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function linksIn(page) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    from: page,
    path: path === '' ? page : join(dirname(page), path),
    anchor,
  }));
}

function mentionsIn(file) {
  return [...read(file).matchAll(/\b(docs\/[\w/-]+\.md)(?:#([\w-]+))?/g)].map(([, path, anchor]) => ({
    from: file,
    path,
    anchor,
  }));
}

const isBroken = ({ path, anchor }) =>
  !existsSync(join(ROOT, path)) || (anchor !== undefined && !anchorsOf(path).includes(anchor));

it('every link in the docs leads to a file and a heading that exist', () => {
  const links = PAGES.flatMap(linksIn);

  expect(links).toContainEqual({ from: 'README.md', path: 'docs/guarantees.md', anchor: 'late-writes' });
  expect(links.filter(isBroken)).toEqual([]);
});

it('every page and heading that the source, the examples and the tests name exists', () => {
  const files = ['biome.json', ...['plugin', 'admin-client', 'examples', 'scripts', 'test'].flatMap(filesIn)];
  // The alerts' own test makes up a condition, to show that the rules cover those of a later release.
  const mentions = files.filter((file) => !file.endsWith('alerts.test.yaml')).flatMap(mentionsIn);

  expect(mentions).toContainEqual({ from: 'biome.json', path: 'docs/architecture.md', anchor: undefined });
  expect(mentions.filter(isBroken)).toEqual([]);
});

it('the README links to every page', () => {
  const linked = new Set(linksIn('README.md').map(({ path }) => path));

  expect(PAGES.filter((page) => page !== 'README.md' && !linked.has(page))).toEqual([]);
});

it("the guide's files are valid, and use only the variables and hooks that its earlier steps create", async () => {
  const step = (heading) => recipes('guide.md', heading, 'sh')[0];
  const fileOf = (heading) => /END'?\n(.*?)^END$/ms.exec(step(heading))[1];
  const variables = fileOf('3. Create the keys')
    .replace('YOUR_QUEUE_URL', 'https://sqs.us-east-1.amazonaws.com/123456789012/events')
    .replace(/^(\w+)=\$\(openssl.*/gm, '$1=a-secret-for-$1');
  const env = Object.fromEntries([...variables.matchAll(/^(\w+)=(.*)/gm)].map(([, name, value]) => [name, value]));
  const controller = fileOf('5. Start the controller');
  const paths = [
    temporaryFile('controller.yaml', controller),
    temporaryFile('route.json', fileOf('6. Declare a route')),
  ];

  const { files } = await validate(paths, { env });

  expect(files).toMatchObject(paths.map(() => ({ problems: [], warnings: [] })));
  const { drain, launch } = parse(controller);
  const { Parameters } = parse(read('examples/aws/cloudformation.yaml'), { logLevel: 'error' });
  expect(drain.hooks).toEqual([{ name: Parameters.HookName.Default }]);
  expect(step('1. Prepare AWS')).toContain(`LaunchHookName=${launch.hooks[0].name} `);
});
