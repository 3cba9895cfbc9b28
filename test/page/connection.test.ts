/** The page's key, and its link to the controller. */
import { expect, it } from 'vitest';
import { signIn } from '../support/browser.js';
import { describeWith } from '../support/programs.js';
import { install, installOrders, KEY } from './installation.js';
import { useBrowser } from './tab.js';

describeWith('chromium', 'the page', () => {
  const visit = useBrowser();
  const open = (site, hash = '') => visit(`${site.url}/ui/${hash}`, { key: KEY });

  it('holds no data before a key, refuses a wrong one, and keeps the right one out of URLs and off the disk', async () => {
    const { page, requests, shows } = await visit((await installOrders()).url);
    await shows('read_key');
    expect(requests.filter((each) => each.url().includes('/v1/'))).toEqual([]);
    await signIn(page, 'wrong');
    await shows('The controller refused that key.');

    await signIn(page, ` ${KEY} `);
    await shows('Every upstream is healthy');
    await page.reload();
    await shows('Every upstream is healthy');
    expect([page.url(), ...requests.map((each) => each.url())].join()).not.toContain(KEY);
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });

    await page.getByRole('button', { name: 'Forget key' }).click();
    await shows('read_key');
    expect(await page.content()).not.toContain('orders');
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  });

  it('says what to do when nothing is declared, what a stray link lacks, and which licences it comes with', async () => {
    const site = await install();
    await site.start();
    const { page, shows } = await open(site);
    await shows('Nothing is declared yet');
    await page.goto(`${site.url}/ui/#upstream=%E0%A4%A&range=constructor`);
    await shows(/The controller has no upstream of this name\..*Nothing is recorded\./);
    await page.goto(`${site.url}/ui/#instance=i-0dead`);
    await shows(/no .*i-0dead|i-0dead is not/i);
    const licences = await (await fetch(`${site.url}/ui/licenses.txt`)).text();
    expect(licences.match(/^\w+(?=\n\nThe MIT License)/gm).sort()).toEqual(['preact', 'uplot']);
  });

  it('shows no green while the listing is old', async () => {
    const site = await installOrders();
    const { page, shows, greens } = await open(site);
    await expect.poll(greens).toBeGreaterThan(0);
    site.aws.fail('denied');
    await shows('Authorization error');
    expect(await greens()).toBe(0);
    await page.getByRole('link', { name: 'orders' }).click();
    await shows('i-0a', 'Instances');
    expect(await greens()).toBe(0);
  });

  it('turns grey and says so when the controller hangs or is gone, and recovers', async () => {
    const site = await installOrders();
    const { page, shows, greens } = await open(site);
    await shows('Every upstream is healthy');
    await page.route('**/v1/**', () => {});
    await shows('It does not answer.');
    expect(await greens()).toBe(0);
    await page.unrouteAll();
    await expect.poll(greens).toBeGreaterThan(0);

    await site.controller.stop('SIGKILL');
    await shows(/Lost the controller.*Last seen: Every upstream is healthy/);
    expect(await greens()).toBe(0);
    await expect.poll(() => page.title()).toContain('Not live');
  });

  it("links from a standby to the same view on the leader's page, and never to a script", async () => {
    const { page, shows } = await open(await installOrders(), '#upstream=orders');
    const standBy = (leader_url) =>
      page.route('**/v1/**', (route) => route.fulfill({ status: 503, json: { error: 'standby', leader_url } }));
    await standBy('http://127.0.0.2:9280');
    const link = page.getByRole('link', { name: /leader/ });
    expect(await link.getAttribute('href')).toBe('http://127.0.0.2:9280/ui/#upstream=orders');
    await standBy('javascript:alert(1)');
    await shows('It knows of no leader.');
  });

  it('asks again with its ETag, and asks nothing while it is hidden', async () => {
    const { page, requests, greens } = await open(await installOrders(), '#upstream=orders');
    await page.waitForResponse((reply) => reply.status() === 304);
    const setHidden = (hidden) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, hidden);
    await setHidden(true);
    await expect.poll(greens).toBe(0);
    const before = requests.length;
    await page.waitForTimeout(3000);
    expect(requests.length).toBe(before);
    await setHidden(false);
    await expect.poll(greens).toBeGreaterThan(0);
  });

  it('does not call unprobed nodes healthy, draws only the first of many, and keeps a longer list over a reload', async () => {
    const site = await install();
    for (let launched = 0; launched < 100; launched++) site.aws.launch({ group: 'orders' });
    await site.declare('orders', { health: undefined, port_tag: undefined, port: 8080 });
    await site.start();
    const { page, rows, shows, greens } = await open(site, '#upstream=orders');
    await shows('orders No known problem');
    expect(await greens()).toBe(0);
    await page.getByRole('button', { name: '25 of 100 shown' }).click();
    await page.reload();
    await expect.poll(() => rows('Instances')).toHaveLength(75);
  });
});
