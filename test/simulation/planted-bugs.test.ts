/** Shows that the simulation can fail. Each bug is planted in a bundle of its own, so the shipped code has no switch. */
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { afterAll, expect, test } from 'vitest';
import { PLANTED_BUGS, type PlantedBug } from './planted-bugs.js';
import { simulate } from './simulate.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const MAX_SEEDS = 300;
// Under node_modules, so that the bundles find their packages.
const CACHE = join(ROOT, 'node_modules/.cache');
mkdirSync(CACHE, { recursive: true });
const folder = mkdtempSync(join(CACHE, 'planted-bugs-'));

afterAll(() => rmSync(folder, { recursive: true }));

async function simulationWith(edits: PlantedBug['edits'], outfile: string): Promise<typeof simulate> {
  const planted = new Map<string, string>();
  for (const [file, anchor, replacement] of edits) {
    const path = join(ROOT, file);
    const parts = (planted.get(path) ?? readFileSync(path, 'utf8')).split(anchor);
    if (parts.length !== 2) throw new Error(`${file} no longer has this exactly once; update the bug: ${anchor}`);
    planted.set(path, parts.join(replacement));
  }
  const load = ({ path }) => (planted.has(path) ? { contents: planted.get(path), loader: 'ts' } : undefined);
  await build({
    entryPoints: [join(ROOT, 'test/simulation/simulate.ts')],
    outfile,
    ...{ bundle: true, platform: 'node', packages: 'external', logLevel: 'silent' },
    plugins: [{ name: 'plant', setup: ({ onLoad }) => onLoad({ filter: /\.ts$/ }, load) }],
  });
  return createRequire(import.meta.url)(outfile).simulate;
}

for (const [index, { name, breaks, trial: only, edits }] of PLANTED_BUGS.entries()) {
  test(`${name}, and the simulation catches it`, { timeout: 300_000 }, async ({ annotate }) => {
    const simulateBug = await simulationWith(edits, join(folder, `${index}.cjs`));
    for (let seed = 1; seed <= MAX_SEEDS; seed++) {
      const { failure = '' } = await simulateBug(seed, { only });
      if (!breaks.includes(failure.split(':')[0])) continue;
      await annotate(`seed ${seed}: ${failure}`);
      expect((await simulate(seed, { only })).failure, 'the same seed without the bug').toBeUndefined();
      return;
    }
    throw new Error(`none of ${MAX_SEEDS} seeds broke ${breaks.join(' or ')}`);
  });
}
