import { expect, it, onTestFinished } from 'vitest';
import { startProgram } from '../support/process.js';
import { describeWith } from '../support/programs.js';
import { useBrowser } from './tab.js';

describeWith('chromium', 'the page of the sandbox', () => {
  const visit = useBrowser();

  it('is where `npm start -- --stay` says, and shows hooks, sickness, a deploy and traffic by itself', async () => {
    // npm is not used, since it would not pass the signal on.
    const sandbox = startProgram(process.execPath, ['--import', 'tsx', 'examples/sandbox/main.ts', '--stay']);
    onTestFinished(async () => void (await sandbox.stop()));
    const patience = { timeout: 100_000, interval: 250 };
    await expect.poll(() => sandbox.output, patience).toContain('Key:');
    const [, url, key] = /Page: (\S+)\s+Key: +(\S+)/.exec(sandbox.stdout);
    const { page, text } = await visit(url, { key });

    await expect.poll(() => text('Lifecycle hooks'), patience).toMatch(/(Launch|Drain) i-/);
    await expect.poll(text, patience).toMatch(/payments Unhealthy/);
    await page.getByRole('link', { name: 'orders' }).click();
    await expect.poll(text, patience).toMatch(/Deploy (under way|ended).*source canary/);
    await expect.poll(() => text('Over time'), patience).toMatch(/Requests All [\d.]+\/s .* Suspect/);
    expect(await sandbox.stop('SIGINT')).toMatchObject({ code: 130, stderr: '' });
  }, 300_000);
});
