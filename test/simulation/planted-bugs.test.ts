/** Shows that the simulation can fail. Each bug is planted in a temporary copy, so the shipped code has no switch. */
import { spawn } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { PLANTED_BUGS } from './planted-bugs.js';
import { simulate } from './simulate.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const MAX_SEEDS = '2000';
let copy = '';

beforeAll(() => {
  copy = mkdtempSync(join(tmpdir(), 'planted-bugs-'));
  for (const path of ['package.json', 'admin-client', 'plugin', 'examples/sandbox', 'test/simulation']) {
    cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
});

afterAll(() => rmSync(copy, { recursive: true }));

function plant(path: string, anchor: string, replacement: string): void {
  const parts = readFileSync(join(copy, path), 'utf8').split(anchor);
  if (parts.length !== 2) throw new Error(`${path} no longer has this exactly once; update the bug: ${anchor}`);
  writeFileSync(join(copy, path), parts.join(replacement));
  onTestFinished(() => cpSync(join(ROOT, path), join(copy, path)));
}

async function firstBreachOf(guarantees: readonly string[]) {
  const args = ['--import', 'tsx', 'test/simulation/main.ts', '--seeds', MAX_SEEDS, '--failures', MAX_SEEDS];
  const child = spawn(process.execPath, args, { cwd: copy, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill());
  for await (const line of createInterface(child.stdout)) {
    const [, seed, guarantee] = /^seed (\d+): (\w+): /.exec(line) ?? [];
    if (guarantees.includes(guarantee)) return { seed: Number(seed), line };
  }
  throw new Error(`none of ${MAX_SEEDS} seeds broke ${guarantees.join(' or ')}`);
}

for (const { name, breaks, edits } of PLANTED_BUGS) {
  test(`${name}, and the simulation catches it`, { timeout: 300_000 }, async ({ annotate }) => {
    for (const edit of edits) plant(...edit);
    const { seed, line } = await firstBreachOf(breaks);
    await annotate(line);
    expect((await simulate(seed)).failure, 'the same seed without the bug').toBeUndefined();
  });
}
