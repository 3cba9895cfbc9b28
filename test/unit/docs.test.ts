/** Links into the docs, from other pages and from messages, alerts and comments, lead to a file and a heading that exist. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from '../support/process.js';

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
