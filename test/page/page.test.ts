import { expect, it } from 'vitest';
import { signIn } from '../support/browser.js';
import { describeWith } from '../support/programs.js';
import { event, node, READ_KEY, source } from '../unit/status/fixtures.js';
import { ago, pool, useBrowser, verdict } from './stage.js';

const WELL = ['healthy', 'healthy', 'healthy'];
const ORDERS = '#upstream=orders';
const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

const stalled = (name) =>
  pool(name, WELL, {
    reason: 'Stalled',
    message: '3 old nodes serve, since none of 2 new instances is ready',
    serving: false,
    waiting: 2,
    handover: { since: ago(420), nodes: 3 },
    held: { kind: 'handover', instances: ['i-01', 'i-02', 'i-03'] },
  });

const mixed = () => [
  pool('accounts', WELL),
  pool('billing', ['unknown', 'unknown']),
  pool('catalog', ['healthy', 'healthy', 'unhealthy'], { message: '3 nodes, 1 unhealthy' }),
  stalled('orders'),
  pool('payments', ['unhealthy', 'unhealthy'], { reason: 'Unhealthy', message: 'all 2 nodes are unhealthy' }),
];

function busy({ state }) {
  const hook = { group: 'orders-blue', hook: 'drain', since: ago(40), error: null };
  Object.assign(state.status, {
    drains: [{ ...hook, instance_id: 'i-01', phase: 'waiting' }],
    launches: [{ ...hook, instance_id: 'i-0b', phase: 'probing', message: 'the probe answered 503' }],
    evacuations: [{ zone: 'use1-az3', since: ago(200), until: null, kept: ['billing'] }],
    queue: { healthy: false, polled_at: ago(100), error: 'access is denied' },
    gateways: [{ id: 'edge-1', pollers: 2, polled_at: ago(1), lag_ms: 4000 }],
  });
}

describeWith('chromium', 'the page', () => {
  const { open } = useBrowser();

  it('holds no data before a key, refuses a wrong one, and keeps the right one out of URLs and off the disk', async () => {
    const { page, requests, shows, shoot } = await open([pool('orders', WELL)], { key: null });
    await shows('read_key');
    expect(requests.filter((each) => each.url().includes('/v1/'))).toEqual([]);
    await signIn(page, 'wrong');
    await shows('The controller refused that key.');
    await shoot('sign-in');

    await signIn(page, ` ${READ_KEY} `);
    await shows('Every upstream is healthy');
    await page.reload();
    await shows('Every upstream is healthy');
    expect([page.url(), ...requests.map((each) => each.url())].join()).not.toContain(READ_KEY);
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });

    await page.getByRole('button', { name: 'Forget key' }).click();
    await shows('read_key');
    expect(await page.content()).not.toContain('orders');
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  });

  it('lists problems first, with the reason and the counts, and searches', async () => {
    const { page, rows, shows, shoot } = await open(mixed());
    await shows('3 upstreams need attention');
    expect(await rows()).toEqual([
      ['Down', 'payments All 2 nodes are unhealthy.', '2', '2', '0'],
      ['Degraded', 'catalog 3 nodes, 1 unhealthy.', '3', '3', '2'],
      ['Stalled', 'orders 3 old nodes serve, since none of 2 new instances is ready.', '3', '3', '3'],
      ['Healthy', 'accounts 3 nodes. Every node passes its health probe.', '3', '3', '3'],
      ['In sync', 'billing 2 nodes.', '2', '2', 'unknown'],
    ]);
    await shoot('all');
    await page.getByLabel('Search upstreams').fill('APP=bill');
    await expect.poll(rows).toEqual([expect.arrayContaining(['billing 2 nodes.'])]);
    await page.reload();
    await expect.poll(rows).toHaveLength(1);
  });

  it('shows drains, launch hooks, evacuations, the queue and the gateways', async () => {
    const { shows, shoot } = await open(mixed(), { prepare: busy, colorScheme: 'dark' });
    await shows('orders-blue, waiting. It serves until a successor is ready.');
    await shows('orders-blue, probing. The probe answered 503.');
    await shows('Until it is cancelled. Nodes stay there for billing.');
    await shows('The event queue cannot be read: access is denied');
    await shows('edge-1: 2 pollers, 4 s behind');
    await shoot('busy-dark');
  });

  it('says what to do when nothing is declared', async () => {
    const { shows, greens, shoot } = await open([]);
    await shows('Nothing is declared yet');
    expect(await greens()).toBe(0);
    await shoot('empty');
  });

  it('follows the controller by itself, and leaves no green over dead nodes', async () => {
    const { state, shows, greens, shoot } = await open([pool('orders', WELL)], { hash: ORDERS });
    await shows('Answered 200');
    expect(await greens()).toBeGreaterThan(0);
    state.upstreams = [pool('orders', ['unhealthy', 'unhealthy', 'unhealthy'])];
    await shows('Every node fails its health probe');
    await expect.poll(greens).toBe(0);
    await shoot('unhealthy');
  });

  it.each(['', ORDERS])('shows no green for nodes whose listing is old, at "%s"', async (hash) => {
    const denied = { fresh: false, reason: 'AuthorizationError', message: 'IAM denies ec2:DescribeInstances' };
    const { page, shows, greens } = await open([pool('orders', WELL, denied)], { hash });
    await shows('IAM denies ec2:DescribeInstances');
    await page.locator('.bar > .good').first().waitFor();
    await expect.poll(greens).toBe(0);
  });

  it('turns grey and says so when the controller hangs or is gone, and recovers', async () => {
    const { page, close, shows, greens, shoot } = await open([pool('orders', WELL)]);
    await shows('Every upstream is healthy');
    await page.route('**/v1/**', () => {});
    await shows('It does not answer.');
    expect(await greens()).toBe(0);
    await page.unrouteAll();
    await expect.poll(greens).toBeGreaterThan(0);

    await close();
    await shows('Lost the controller');
    await shows('Last seen: Every upstream is healthy');
    expect(await greens()).toBe(0);
    expect(await page.title()).toContain('Not live');
    await shoot('lost');
  });

  it("links to the same view on the leader's page, and never to a script", async () => {
    const { page, replica, shows } = await open([pool('orders', WELL)], { hash: ORDERS });
    await shows('Answered 200');
    replica.view = { role: 'standby', ready: true, leaderUrl: 'http://127.0.0.2:9280' };
    expect(await page.getByRole('link', { name: /leader/ }).getAttribute('href')).toBe(
      `http://127.0.0.2:9280/ui/${ORDERS}`,
    );
    replica.view = { role: 'standby', ready: true, leaderUrl: 'javascript:alert(1)' };
    await shows('It knows of no leader.');
  });

  it('asks again with its ETag, and asks nothing while it is hidden', async () => {
    const { page, requests, shows, greens } = await open([pool('orders', WELL)]);
    await page.waitForResponse((reply) => reply.status() === 304);
    const setHidden = (hidden) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, hidden);
    await setHidden(true);
    const before = requests.length;
    await expect.poll(greens).toBe(0);
    expect(requests.length).toBe(before);
    await setHidden(false);
    await shows('Live');
  });

  it('shows why each instance is in or out, since when, its traffic, the history and what would help', async () => {
    const prepare = (server) => {
      busy(server);
      const kept = { reason: 'Kept', message: 'serves until its successors can' };
      const out = { included: false, reason: 'NotReady', message: 'the probe answered 503', since: ago(420) };
      server.state.verdicts = [
        ...['i-01', 'i-02', 'i-03'].map((id) => verdict(id, kept)),
        ...['i-0b', 'i-0c'].map((id) => verdict(id, { ...out, availability_zone: 'us-east-1b' })),
      ];
      const counts = (stored) => ({ desired: stored, stored, healthy: stored, unhealthy: 0 });
      const edit = { old: { tags: { colour: 'blue' }, port: 80 }, new: { tags: { colour: 'green' }, port: 80 } };
      const command = { command: 'freeze', reason: 'looking into it', from: '127.0.0.9' };
      for (const fields of [
        { at: ago(1500), counts: counts(2) },
        { at: ago(900), instance_id: 'i-03', counts: counts(3) },
        { at: ago(420), kind: 'declaration', instance_id: null, message: 'edited', ...edit },
        { at: ago(100), kind: 'command', instance_id: null, message: 'frozen', ...command },
      ]) {
        server.history.record(event(fields));
      }
    };
    const { page, rows, requests, shows, shoot } = await open([stalled('orders')], { hash: ORDERS, prepare });
    await expect.poll(rows).toHaveLength(5);
    const [first, , third] = await rows();
    expect(first).toEqual([
      'Out',
      'i-0b',
      'us-east-1b app=orders',
      'unknown',
      'NotReady for 7 min The probe answered 503.',
      '–',
    ]);
    expect(third.slice(3)).toEqual([
      'healthy for 5 min Answered 200.',
      'Kept, in for 10 min Serves until its successors can.',
      '33.3%',
    ]);
    await shows('apisix-ec2 approve orders');
    await shows('- tags: {"colour":"blue"}\n+ tags: {"colour":"green"}');
    await shows('“looking into it” from 127.0.0.9');
    await shows('"app": "orders"');
    await shoot('stalled');

    const chart = await page.locator('.chart .u-over').boundingBox();
    await page.mouse.move(chart.x + chart.width * 0.1, chart.y + 50);
    await expect.poll(() => page.locator('.u-legend').innerText()).toMatch(/Stored\s*2\s*Healthy\s*2/);

    await page.getByRole('button', { name: /Zone.*us-east-1c/ }).click();
    await expect.poll(rows).toHaveLength(1);
    expect(page.url()).toContain('#upstream=orders&zone=us-east-1c');
    const explains = requests.map((each) => each.url()).filter((url) => url.includes('/explain'));
    expect(new Set(explains.map((url) => new URL(url).search))).toEqual(new Set(['?cached=true']));
  });

  it('says so of a link to an upstream that is not there', async () => {
    const { shows } = await open([pool('orders', WELL)], { hash: '#upstream=%E0%A4%A&range=constructor' });
    await shows('The controller has no upstream of this name.');
  });

  it('draws only the first of thousands of nodes, the sick one among them, and finds any other', async () => {
    const healths = Array.from({ length: 3000 }, (_, index) => (index === 2500 ? 'unhealthy' : 'healthy'));
    const { page, rows, shows } = await open([pool('orders', healths)], { hash: ORDERS });
    await shows('50 of 3,000 shown');
    expect((await rows())[0][1]).toContain('i-02501');
    await page.getByLabel('Search instances').fill('i-02999');
    await expect.poll(rows).toHaveLength(1);
  });

  it('works by keyboard', async () => {
    const { page, rows, shows } = await open(mixed());
    await shows('3 upstreams need attention');
    await expect.poll(() => page.evaluate(() => document.activeElement.tagName)).toBe('H1');
    await page.keyboard.press('/');
    await page.keyboard.type('catalog');
    await expect.poll(rows).toHaveLength(1);
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shows('apisix-ec2 eject catalog i-03');
    await expect.poll(() => page.evaluate(() => document.activeElement.textContent)).toBe('catalog');
    await page.goBack();
    await expect.poll(() => page.getByLabel('Search upstreams').inputValue()).toBe('catalog');
  });

  it.each(['light', 'dark'])('fits a phone, in %s', async (colorScheme) => {
    const { page, shows, shoot } = await open(mixed(), { ...PHONE, colorScheme, prepare: busy });
    const width = () => page.evaluate(() => document.documentElement.scrollWidth);
    await shows('3 upstreams need attention');
    expect(await width()).toBe(360);
    await shoot(`phone-all-${colorScheme}`);
    await page.getByRole('link', { name: 'catalog' }).tap();
    await shows('Answered 503');
    expect(await width()).toBe(360);
    const background = await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    expect(Number(/\d+/.exec(background)) < 128).toBe(colorScheme === 'dark');
    await shoot(`phone-one-${colorScheme}`);
  });

  it('keeps hostile tags and names as text', async () => {
    const text = `<img src=x onerror=alert(1)></pre><script>alert(2)</script>"'&amp;${'w'.repeat(200)}`;
    const name = '<b>a&q=#/../$(x)';
    const nodes = [node(1, { availability_zone: text, health: 'unhealthy', last_answer: text })];
    const sources = [source({ selector: text, error: { reason: 'Throttled', message: text } })];
    const fields = {
      message: text,
      nodes,
      sources,
      warnings: [text],
      declared_by: [text],
      declaration: { [text]: text },
    };
    const prepare = ({ state, history }) => {
      state.status.problems = [text];
      state.verdicts = [verdict('i-01', { message: text })];
      history.record(event({ name, kind: 'command', message: text, reason: text, from: text }));
    };
    const { page, shows } = await open([pool(name, WELL, fields)], { ...PHONE, prepare });
    const planted = () => page.locator('main img, main script').count();
    await shows(text);
    expect(await planted()).toBe(0);
    await page.getByRole('link', { name }).click();
    await shows(`apisix-ec2 eject '${name}' i-01`);
    await shows(`“${text}”`);
    expect(await page.locator('h1').innerText()).toBe(name);
    expect(await planted()).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  });

  it('comes with the licences of its libraries', async () => {
    const { ask } = await open([], { key: null });
    const { body } = await ask('GET', '/ui/licenses.txt', { key: null });
    expect(body.match(/^\w+(?=\n\nThe MIT License)/gm).sort()).toEqual(['preact', 'uplot']);
  });
});
