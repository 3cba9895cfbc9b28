/** Finding one's way around the page, in front of the real controller. */
import { createServer, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { listen, shut } from '../../examples/sandbox/gateway.js';
import { during } from '../gateway/launched.js';
import { signIn } from '../support/browser.js';
import { describeWith } from '../support/programs.js';
import { GATEWAY_KEY, install, installOrders, KEY } from './installation.js';
import { DESKTOP, PHONE, useBrowser } from './tab.js';

vi.setConfig({ testTimeout: 180_000 });

const GROUPS = 'Sources, versions and zones';
const SICK = 'i-0f3c9a41b27d8e605';

/** Runs `work` while the canary of `orders` fails its requests, a node is sick, and another upstream is frozen. */
async function withBadCanary(work) {
  const site = await install(() => ({ gateway_key: GATEWAY_KEY }));
  await site.launch('orders', ['i-07d1e52c6a90b34f8', 'i-0b84f07e3d215c9a6', SICK, 'i-02a6c8d4e1f5b7093']);
  await site.launch('next', ['i-0e59b3a7f2c1d8046'], { image: 'ami-0c4d2e8f6a1b39075' });
  await site.launch('billing', ['i-0c17e9d5b3a26f480']);
  site.fleet.broken.add('i-0e59b3a7f2c1d8046');
  await site.declare('orders');
  await site.declare('billing');
  await site.start();
  site.gateway.reportTo(site.url, GATEWAY_KEY);
  await site.reaches('orders', { counts: { healthy: 4 } });
  const send = async () => sleep(10, await (await fetch(`${site.gateway.proxyUrl}/orders/`)).text());
  await during(async () => {
    const sources = [
      { name: 'stable', auto_scaling_group: 'orders' },
      { name: 'canary', auto_scaling_group: 'next', share: 20 },
    ];
    await site.declare('orders', { sources });
    site.fleet.sick.add(SICK);
    await site.run('apisix-ec2 freeze billing --reason audit');
    await site.reaches('orders', { suspects: [{}], counts: { demoted: 1 } });
    await work(site);
  }, send);
}

describeWith('chromium', 'the views of the page', () => {
  const visit = useBrowser();
  const open = (site, hash = '', options = {}) => visit(`${site.url}/ui/${hash}`, { key: KEY, ...options });

  it('show measured traffic by source, version and zone, and mark the suspect', () =>
    withBadCanary(async (site) => {
      const { page, rows, shows } = await open(site, '#upstream=orders');
      await shows(
        /source stable .* source canary .*\/s 100% .* version ami-0c4d\w+ .* 100% .* zone us-east-1a /,
        GROUPS,
      );
      await shows(/Requests All [\d.]+\/s Errors All [\d.]+% Response time p50 [\d.]+ ms p99 /, 'Over time');
      await shows(/source canary Suspect/, GROUPS);
      await shows(/Serving Suspect i-0e59/, 'Instances');
      await page.getByRole('button', { name: 'By source' }).click();
      await shows(/Errors canary( \(suspect\))? 100% stable [\d.]+%/, 'Over time');
      await page.getByRole('button', { name: 'canary' }).click();
      await expect.poll(() => rows('Instances')).toEqual([expect.stringMatching(/ canary healthy .* 100% /)]);
    }));

  it.each([
    ['desktop', DESKTOP],
    ['phone', PHONE],
  ])('are accessible in light and dark, and have nothing cut off, on a %s', { timeout: 300_000 }, (device, options) =>
    withBadCanary(async (site) => {
      const { page, shows, flaws, shoot } = await visit(`${site.url}/ui/`, options);
      async function check(name) {
        for (const colorScheme of ['light', 'dark']) {
          await page.emulateMedia({ colorScheme });
          expect.soft(await flaws(), `${name} in ${colorScheme}`).toEqual([]);
          await shoot(`${device}-${name}-${colorScheme}`);
        }
      }
      await shows('read_key');
      await check('sign-in');
      await signIn(page, KEY);
      for (const [name, hash, words] of [
        ['upstreams', '#view=upstreams', /2 upstreams need attention/],
        ['upstream', '#upstream=orders&by=source', /Errors canary.* 100%.*Demoted i-0f3c/],
        ['instance', `#instance=${SICK}`, /apisix-ec2 eject/],
        ['history', '#view=history', /audit/],
        ['search', '#q=i', /results/],
      ]) {
        await page.goto(`${site.url}/ui/${hash}`);
        await shows(words);
        await check(name);
      }
      await page.route('**/v1/**', (route) => route.abort());
      await shows('Lost the controller');
      await check('lost');
    }),
  );

  it('find a name, an id, an address and a zone, and tell the story of an instance that has gone', async () => {
    const site = await installOrders();
    const address = `127.0.0.1:${site.aws.instance('i-0b').tags.port}`;
    site.fleet.sick.add('i-0b');
    await site.reaches('orders', { counts: { demoted: 1 } });
    await site.ask('upstreams/orders/eject', { instance_id: 'i-0b', reason: 'its disk is full' });
    await site.fleet.terminate('i-0b');
    site.aws.forget('i-0b');
    const { page, rows, shows, shoot } = await open(site);
    const search = (text) => page.getByRole('searchbox').fill(text);

    await search('ORD');
    await expect.poll(() => rows('Upstreams')).toEqual([expect.stringContaining('orders')]);
    await search('us-east-1c');
    await shows('us-east-1c 1 instance in orders', 'Zones');
    await search('nothing-like-it');
    await shows('Nothing matches.');
    for (const text of ['i-0b', address]) {
      await search(text);
      await shows(/1 result/);
      await expect.poll(() => rows('Instances')).toEqual([expect.stringMatching(`^i-0b ${address} .*Last seen`)]);
    }
    await page.getByRole('link', { name: 'i-0b' }).click();
    await shows(
      / launch .* join .*passed its probe.* health .*nhealthy.* demote .* order .*“its disk is full”.* leave /,
      'Its story, from the start',
    );
    await shoot('instance-gone');
  });

  it("show a deploy's progress, and then its end", async () => {
    const site = await installOrders({ min_ready: { count: 2 } });
    site.fleet.sick.add('i-1b');
    await site.launch('next', ['i-1a', 'i-1b']);
    await site.declare('orders', { auto_scaling_group: 'next', min_ready: { count: 2 } });
    const { page, shows, shoot } = await open(site, '#upstream=orders');
    await shows('Deploy under way', 'Latest changes');
    await expect.poll(() => page.getByRole('progressbar').evaluate(({ position }) => position)).toBeGreaterThan(0);
    await shoot('deploy');
    await sleep(1000);
    site.fleet.sick.clear();
    await shows(/Deploy ended .* and took \d+ s/, 'Latest changes');
  });

  it('work by keyboard, and keep the focus and the filters over new data, a reload and Back', async () => {
    const site = await installOrders();
    const { page, card, rows, shows, focused } = await open(site);
    await expect.poll(focused).toBe('Every upstream is healthy');
    await page.keyboard.press('/');
    await page.keyboard.type('orders');
    await shows('1 result');
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shows('i-0c', 'Instances');
    await expect.poll(() => page.evaluate(() => document.activeElement.tagName)).toBe('H1');

    await card('Instances').getByRole('link', { name: 'i-0c' }).focus();
    site.fleet.sick.add('i-0c');
    await expect.poll(async () => (await rows('Instances'))[0]).toContain('i-0c');
    expect(await focused()).toBe('i-0c');

    await page.getByRole('button', { name: '6 h' }).click();
    await page.getByRole('button', { name: 'us-east-1b' }).click();
    await card('Instances').getByRole('link', { name: 'i-0b' }).press('Enter');
    await shows('Its story');
    for (const step of ['goBack', 'reload']) {
      await page[step]();
      await expect.poll(() => rows('Instances')).toEqual([expect.stringContaining('i-0b')]);
      await expect.poll(focused).toBe('i-0b');
      expect(await page.getByRole('button', { name: '6 h' }).getAttribute('aria-pressed')).toBe('true');
    }
    await page.goBack();
    await expect.poll(focused).toBe('orders');
    expect(await page.getByRole('searchbox').inputValue()).toBe('orders');
  });

  it('let a finger read a chart', async () => {
    const { page, shows } = await open(await installOrders(), '#upstream=orders&range=24h', PHONE);
    await shows('Healthy 3', 'Over time');
    await page.locator('.overlay').tap();
    await shows(/Healthy – .* \d+ \w+, \d\d:\d\d:\d\d What happened before/, 'Over time');
    await page.getByRole('link', { name: 'What happened before' }).tap();
    await shows('No event matches.');
    await page.getByRole('button', { name: 'Show later events' }).tap();
    await shows('join', 'Events');
  });

  it("are reached from the root, also behind a proxy's prefix, and sort names naturally", async () => {
    const site = await install();
    await site.launch('web', ['i-0a']);
    for (const name of ['web-10', 'web-2', 'Web-3']) await site.declare(name, { auto_scaling_group: 'web' });
    await site.start();
    const proxy = createServer(({ url, headers }, response) => {
      if (!url.startsWith('/ops/ec2/')) return void response.writeHead(404).end();
      const forward = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
      request(site.url + url.slice('/ops/ec2'.length), { headers }, forward)
        .on('error', () => response.destroy())
        .end();
    });
    const base = `http://127.0.0.1:${await listen(proxy)}/ops/ec2/`;
    onTestFinished(() => shut(proxy));
    const { page, card, shows } = await visit(base, { key: KEY });
    await shows('Every upstream is healthy');
    expect(page.url()).toBe(`${base}ui/`);
    expect(await card('Upstreams').getByRole('link').allInnerTexts()).toEqual(['web-2', 'Web-3', 'web-10']);
  });

  it('keep tags, reasons and links as text, on a phone too, and ask only for what the controller knows without AWS', async () => {
    const text = `<img src=x onerror=alert(1)></pre><script>alert(2)</script>"'&amp;${'w'.repeat(100)}`;
    const site = await install();
    const { id } = site.aws.launch({ tags: { app: text, release: text } });
    site.aws.launch({ tags: { app: text } });
    const fields = { tags: { app: text }, version_tag: 'release', port: 8080 };
    await site.declare('-orders', { ...fields, auto_scaling_group: undefined, port_tag: undefined, health: undefined });
    await site.start();
    await site.reaches('-orders', { serving: true });
    await site.ask('upstreams/-orders/eject', { instance_id: id, reason: text });
    const { page, requests, shows, commands, flaws } = await open(site, '', PHONE);
    await shows('-orders');
    const given = encodeURIComponent(text);
    for (const hash of [`q=${given}`, `upstream=${given}`, `instance=${id}`, 'view=history', 'upstream=-orders']) {
      await page.goto(`${site.url}/ui/#${hash}`);
      await shows(text);
      expect(await page.locator('main img, main script').count()).toBe(0);
      expect.soft(await flaws(), hash).toEqual([]);
    }
    const explained = requests
      .map((each) => new URL(each.url()))
      .filter(({ pathname }) => pathname.endsWith('/explain'));
    expect(new Set(explained.map(({ searchParams }) => searchParams.get('cached')))).toEqual(new Set(['true']));
    expect(await site.run((await commands())[0])).toMatchObject({ code: 0 });
  });
});
