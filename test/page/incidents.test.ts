/** What the page says during an incident, in front of the real controller. */
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { describeWith } from '../support/programs.js';
import { GATEWAY_KEY, install, installOrders, KEY } from './installation.js';
import { useBrowser } from './tab.js';

vi.setConfig({ testTimeout: 180_000 });

const CONTROLLER = "The controller's conditions";

/** Points at a time in the chart of nodes, and gives its words, and whether an area is painted there. */
async function readChartAt({ page, text }, ms) {
  const plot = page.getByRole('figure', { name: 'Nodes' });
  await plot.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await plot.locator('.overlay').boundingBox();
  const wanted = new Date(ms).toISOString().slice(0, 19);
  let [low, high] = [0, width];
  while (high - low > 1) {
    const middle = (low + high) / 2;
    await page.mouse.move(x + middle, y + 20);
    if ((await page.locator('.readout time').getAttribute('datetime')).slice(0, 19) < wanted) low = middle;
    else high = middle;
  }
  const isPainted = await plot.locator('canvas').evaluate(
    (canvas, [left, top]) => {
      const box = canvas.getBoundingClientRect();
      return canvas
        .getContext('2d')
        .getImageData(left - box.x, top - box.y, 4, 1)
        .data.filter((_value, at) => at % 4 === 3)
        .every(Boolean);
    },
    [x + low, y + height - 8],
  );
  return { words: await text('Over time'), isPainted };
}

describeWith('chromium', 'the page during an incident', () => {
  const visit = useBrowser();
  const open = (site, hash = '') => visit(`${site.url}/ui/${hash}`, { key: KEY });
  const ORDERS = '#upstream=orders';

  describe('warns, and does not say that all is healthy,', () => {
    it('when five of six instances fail their first probe', async () => {
      const site = await install();
      const ids = ['i-01', 'i-02', 'i-03', 'i-04', 'i-05', 'i-06'];
      for (const id of ids.slice(1)) site.fleet.sick.add(id);
      await site.launch('orders', ids);
      await site.declare('orders');
      await site.start();
      const { page, shows, shoot } = await open(site);
      await shows('1 upstream needs attention');
      await page.getByRole('link', { name: 'orders' }).click();
      await shows(/Probes failing warning, for .* 5 .*503/, 'Conditions');
      await shows(/Out i-02/, 'Instances');
      await shoot('first-probes-fail');
    });

    it("when a canary's source is empty", async () => {
      const sources = [{ auto_scaling_group: 'orders' }, { name: 'canary', auto_scaling_group: 'next', share: 10 }];
      const { shows } = await open(await installOrders({ sources }), ORDERS);
      await shows(/Empty source warning.*canary/, 'Conditions');
      await shows(/source group orders .* 100% source canary us-east-1, share 10% 0 /, 'Sources, versions and zones');
    });

    it("when a hook's calls fail", async () => {
      const drain = { hooks: [{ name: 'drain', drain_time: '1s' }] };
      const site = await installOrders({}, (queue_url) => ({ events: { queue_url }, drain }));
      const { page, shows } = await open(site);
      await shows('Every upstream is healthy');
      for (const action of ['CompleteLifecycleAction', 'RecordLifecycleActionHeartbeat']) {
        site.aws.fail('denied', { action });
      }
      void site.aws.scaleIn('i-0a');
      site.aws.announce(site.queueUrl, 'terminate-action', 'i-0a');
      await shows(/Hook failing warning/, CONTROLLER);
      await shows('The controller needs attention');
      await page.getByRole('link', { name: 'orders' }).click();
      await shows(/The controller needs attention Hook failing/, CONTROLLER);
    });

    it('when a gateway falls silent', async () => {
      const site = await installOrders({}, () => ({ gateway_key: GATEWAY_KEY }));
      const { text, shows } = await open(site);
      const report = (gateway) => site.ask('reports', { gateway, worker: 'http.0', traffic: [] });
      site.gateway.reportTo(site.url, GATEWAY_KEY);
      await report('edge-2');
      await expect.poll(() => text(CONTROLLER), { timeout: 90_000, interval: 500 }).toMatch(/Gateway silent.*edge-2/);
      await shows('The controller needs attention');
    });

    it("when the controller's file is refused", async () => {
      const site = await installOrders();
      const { shows, shoot } = await open(site);
      await shows('Every upstream is healthy');
      site.edit({ refresh_interval: 'often' });
      await shows(/Config refused warning.*refresh_interval/, CONTROLLER);
      await shows('The controller needs attention');
      await shoot('file-refused');
    });
  });

  it.each([
    ['is frozen', 'Frozen', (site) => site.ask('upstreams/orders/freeze', {})],
    ['is in conflict', 'Conflict', (site) => site.declare('orders', { min_ready: { count: 1 } }, 'rival')],
    ['cannot be written', 'Write refused', (site) => Object.assign(site.gateway.state, { condition: 'etcd-full' })],
  ])('shows sick nodes first, and also that the upstream %s', async (_what, label, cause) => {
    const site = await installOrders({ min_ready: { count: 3 } });
    const { page, rows, shows, shoot } = await open(site);
    await cause(site);
    site.fleet.sick.add('i-0b');
    await shows(new RegExp(`orders Unhealthy Unhealthy for .* ${label} for `), 'Upstreams');
    await page.getByRole('link', { name: 'orders' }).click();
    await expect
      .poll(() => rows('Conditions'))
      .toEqual([expect.stringMatching(/^Unhealthy critical/), expect.stringMatching(`^${label} `)]);
    await shows(/i-0b .* unhealthy for/, 'Instances');
    await shoot(`sick-and-${label.toLowerCase().replace(' ', '-')}`);
  });

  it('shows that a sick node still serves when it is ejected while the gateway is down', async () => {
    const site = await installOrders();
    const { rows, shows, greens, shoot } = await open(site, ORDERS);
    site.gateway.inject(() => 'reset');
    site.fleet.sick.add('i-0b');
    await site.reaches('orders', { counts: { unhealthy: 1 } });
    site.ask('upstreams/orders/eject', { instance_id: 'i-0b' }).catch(() => {});
    await expect.poll(async () => (await rows('Instances'))[0]).toMatch(/^Still serving i-0b .* unhealthy .* Ejected/);
    await shows(/critical/, 'Conditions');
    await shows('1 unhealthy');
    expect(await greens()).toBe(0);
    await shoot('ejected-while-gateway-down');
  });

  it('shows a gap where the controller was down, and keeps its times and its one deploy', async () => {
    const site = await installOrders();
    await site.ask('upstreams/orders/eject', { instance_id: 'i-0c', reason: 'disk full' });
    site.fleet.sick.add('i-1a');
    await site.launch('next', ['i-1a']);
    await site.declare('orders', { sources: [{ auto_scaling_group: 'next' }] });
    const tab = await open(site, ORDERS);
    const { page, card, shows, shoot } = tab;
    await shows('Deploy under way', 'Latest changes');
    const ejection = card('Conditions').getByRole('listitem').filter({ hasText: 'restore orders i-0c' });
    const ejectedAt = () => ejection.locator('time').first().getAttribute('datetime');
    const before = await ejectedAt();

    await sleep(6000);
    await site.controller.stop();
    const stoppedAt = Date.now();
    await shows('Lost the controller');
    await sleep(6000);
    site.gateway.inject(() => new Promise(() => {}));
    await site.start();
    const overview = await open(site);
    await overview.shows('Scanning', CONTROLLER);
    expect(await overview.text()).not.toMatch(/0 nodes|0 upstreams|Nothing is declared/);
    await overview.shoot('starting');
    await overview.page.close();
    site.gateway.inject();

    await shows('Controller down', 'Over time');
    await shows('Handing over', 'Conditions');
    expect(Math.abs(Date.parse(await ejectedAt()) - Date.parse(before))).toBeLessThan(1000);
    expect(await page.getByRole('figure', { name: 'Nodes' }).locator('.deploy').count()).toBe(1);
    const gap = { words: expect.stringMatching(/Healthy – .* Unhealthy – .* Controller down: /), isPainted: false };
    expect(await readChartAt(tab, stoppedAt + 3000)).toEqual(gap);
    expect(await readChartAt(tab, stoppedAt - 4000)).toEqual({
      words: expect.stringMatching('Healthy 2'),
      isPainted: true,
    });
    await shows(/Serving i-0a \S+ us-east-1a an earlier source/, 'Instances');
    await shows('Out i-0c unknown Ejected', 'Instances');
    expect((await tab.text('History')).match(/Handing over\./g)).toHaveLength(1);
    await shoot('after-downtime');
  });

  it('finds an old order in a busy history, and pages through the rest', async () => {
    const site = await install();
    await site.declare('orders', { health: undefined, port_tag: undefined, port: 8080 });
    site.aws.launch({ group: 'orders' });
    await site.start();
    await site.reaches('orders', { synced: true, counts: { stored: 1 } });
    await site.run('apisix-ec2 freeze orders --reason looking');
    await site.run('apisix-ec2 unfreeze orders');
    for (let launched = 0; launched < 1200; launched++) site.aws.launch({ group: 'orders' });
    await site.reaches('orders', { counts: { stored: 1201 } });

    const { page, rows, shows } = await open(site, '#view=history&name=orders');
    await expect.poll(() => rows('Events')).toHaveLength(50);
    const newest = await rows('Events');
    await page.getByRole('button', { name: 'Older' }).click();
    await expect.poll(async () => (await rows('Events')).filter((row) => !newest.includes(row))).toHaveLength(50);
    await page.getByRole('button', { name: 'Edits, deploys and orders' }).click();
    await shows(/order Freeze\. By \S+ \(claimed\) from 127\.0\.0\.1: “looking”/, 'Events');
    await page.getByLabel('Text in the event').fill('unfreeze');
    await expect.poll(() => rows('Events')).toEqual([expect.stringContaining('Unfreeze.')]);
    await page.reload();
    await expect.poll(() => rows('Events')).toEqual([expect.stringContaining('Unfreeze.')]);
  });

  it('gives the state at the time that is pointed at, though the next event is nearer', async () => {
    const site = await installOrders();
    const tab = await open(site, ORDERS);
    await sleep(8000);
    site.fleet.sick.add('i-0a');
    await tab.shows(/Healthy 2 Not probed 0 Unhealthy 1/, 'Over time');
    const { events } = await site.ask('history?kind=health&instance_id=i-0a');
    const sickAt = Date.parse(events.at(-1).at);
    expect((await readChartAt(tab, sickAt - 2000)).words).toMatch(/Healthy 3 Not probed 0 Unhealthy 0/);

    const slider = tab.page.getByRole('slider');
    await slider.press('Home');
    await expect.poll(() => slider.getAttribute('aria-valuetext')).toMatch(/\d\d:\d\d:\d\d, Nodes, Healthy –/);
    await slider.press('End');
    await expect.poll(() => slider.getAttribute('aria-valuetext')).toMatch(/^Now, Nodes, Healthy 2/);
  });

  it('suggests only commands that work for an ejected instance that has been terminated', async () => {
    const site = await installOrders();
    site.fleet.sick.add('i-0a');
    const { page, shows, commands } = await open(site, '#instance=i-0a');
    await expect.poll(commands).toEqual(['apisix-ec2 eject orders i-0a']);
    expect(await site.run((await commands())[0])).toMatchObject({ code: 0 });
    await site.fleet.terminate('i-0a');
    await page.getByRole('link', { name: 'orders' }).first().click();
    await shows('Ejected gone', 'Conditions');
    expect(await commands()).toEqual(['apisix-ec2 restore orders i-0a']);
    expect(await site.run((await commands())[0])).toMatchObject({ code: 0 });
    await expect.poll(commands).toEqual([]);
  });

  it('shows an evacuation only on the upstreams that it concerns, with a command that cancels it', async () => {
    const site = await installOrders();
    await site.launch('billing', ['i-1a']);
    await site.declare('billing');
    await site.reaches('billing', { serving: true });
    await site.run('apisix-ec2 evacuate us-east-1c');
    const { page, text, shows, commands } = await open(site, '#upstream=billing');
    await shows('i-1a', 'Instances');
    expect(await page.locator('h1 + .badge').innerText()).toBe('Healthy');
    expect(await text()).not.toMatch(/evacuat/i);

    await page.goto(`${site.url}/ui/${ORDERS}`);
    await shows(/Evacuated info.*us-east-1c/, 'Conditions');
    expect(await site.run((await commands())[0])).toMatchObject({ code: 0 });
    await expect.poll(commands).toEqual([]);
    await site.reaches('orders', { counts: { stored: 3 } });
  });
});
