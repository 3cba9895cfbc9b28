/** The page in front of the real controller. */
import { expect, it, onTestFinished } from 'vitest';
import { startAws } from '../../examples/sandbox/aws.js';
import { signIn } from '../support/browser.js';
import { startBinary, startProgram } from '../support/process.js';
import { describeWith } from '../support/programs.js';
import { configFile } from '../unit/config/files.js';
import { useBrowser } from './stage.js';

describeWith('chromium', 'the page of a running controller', () => {
  const { visit } = useBrowser();

  it('is where `npm start -- --stay` says, and shows health, a deploy and a drain by itself', async () => {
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

  it('works in discovery mode with the read key, keeps a real tag as text, and causes no call to AWS', async () => {
    const aws = await startAws();
    onTestFinished(() => aws.close());
    const tags = { app: '<img src=x onerror=alert(1)>' };
    aws.launch({ id: 'i-0a', tags });
    const upstreams = [
      { name: 'orders', tags },
      { name: 'nothing', tags: { app: 'none' } },
    ];
    const settings = { gateway: { mode: 'discovery' }, state_dir: 'state', read_key: 'only-reads', listen: 0 };
    const file = configFile(JSON.stringify({ ...settings, refresh_interval: '1h', upstreams }));
    const controller = startBinary(['run', '--config', file], { env: aws.env });
    onTestFinished(async () => void (await controller.stop()));
    await expect.poll(() => controller.output).toContain('status API listening');
    const { page, shows } = await visit(`${/"url":"([^"]+)"/.exec(controller.stdout)[1]}/ui/`);
    await signIn(page, 'only-reads');
    await shows('No nodes');
    await page.getByRole('link', { name: 'orders' }).click();
    await shows('Admitted');
    await shows(tags.app);
    expect(await page.locator('main img').count()).toBe(0);

    const calls = aws.calls.length;
    await page.waitForResponse(/explain/);
    expect(aws.calls.length).toBe(calls);
  });
});
