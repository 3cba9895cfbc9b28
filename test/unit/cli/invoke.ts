import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { runCli } from '../../../plugin/app/cli/program.js';

/** The command line, in this process. */
export async function invoke(args, { env = {}, isTTY = false } = {}) {
  const text = { stdout: '', stderr: '' };
  const stream = (name) => ({
    isTTY,
    write(chunk) {
      text[name] += chunk;
    },
  });
  const code = await runCli(args, { env, stdout: stream('stdout'), stderr: stream('stderr') });
  return { code, ...text };
}

/** A file that lasts as long as the test. An object is written as JSON. */
export function temporaryFile(name, content) {
  const folder = mkdtempSync(join(tmpdir(), 'apisix-ec2-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  return join(folder, name);
}
