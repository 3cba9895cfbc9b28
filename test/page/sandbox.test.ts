/** The page in front of the real controller, as a new user first meets it. */
import { expect, it, onTestFinished } from 'vitest';
import { signIn } from '../support/browser.js';
import { startProgram } from '../support/process.js';
import { describeWith } from '../support/programs.js';
import { useBrowser } from './stage.js';

describeWith('chromium', 'npm start -- --stay', () => {
  const { visit } = useBrowser();

  it('prints an address and a key, at which health, a deploy and a drain show by themselves', async () => {
    // Not through npm, which would not pass the signal on.
    const sandbox = startProgram(process.execPath, ['--import', 'tsx', 'examples/sandbox/main.ts', '--stay']);
    onTestFinished(async () => void (await sandbox.stop()));
    const patience = { timeout: 60_000 };
    await expect.poll(() => sandbox.output, patience).toContain('Key:');
    const [, url, key] = /Page: (\S+)\s+Key: +(\S+)/.exec(sandbox.stdout);
    const { page, rows, shows } = await visit(url);
    const text = () => page.locator('main').innerText();
    await signIn(page, key);

    await expect.poll(text, patience).toMatch(/Launch\s+i-/);
    await expect.poll(text, patience).toMatch(/(Degraded|Unhealthy)\s+payments/);
    await expect.poll(text, patience).toMatch(/Drain\s+i-/);
    await page.getByRole('link', { name: 'orders' }).click();
    await expect
      .poll(async () => (await rows()).map((cells) => cells.at(-1)).sort(), patience)
      .toEqual(['10%', ...Array(6).fill('15%')]);
    await shows('+ sources:');
    expect(await sandbox.stop('SIGINT')).toMatchObject({ code: 130, stderr: '' });
  }, 180_000);
});
