/** The built page in a browser, behind the real status server, whose controller's state a test sets by hand. */
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchBrowser, signIn } from '../support/browser.js';
import { ROOT } from '../support/process.js';
import { node, READ_KEY, serve, source, upstream } from '../unit/status/fixtures.js';

export const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();

/** An upstream with a node of each of these healths, spread over three zones. */
export function pool(name, healths, fields = {}) {
  const nodes = healths.map((health, index) =>
    node(index + 1, {
      health,
      availability_zone: `us-east-1${'abc'[index % 3]}`,
      health_since: health === 'unknown' ? null : ago(300),
      last_answer: { healthy: 'answered 200', unhealthy: 'answered 503', unknown: null }[health],
    }),
  );
  const have = (health) => healths.filter((each) => each === health).length;
  const counts = {
    desired: nodes.length,
    stored: nodes.length,
    healthy: have('healthy'),
    unhealthy: have('unhealthy'),
  };
  const times = { listed_at: ago(5), read_at: ago(5) };
  const sources = [source({ selector: `app=${name}` })];
  const message = `${nodes.length} nodes`;
  return upstream(name, { nodes, desired_nodes: nodes, counts, message, sources, ...times, ...fields });
}

export function verdict(instance_id, fields = {}) {
  const admitted = { included: true, reason: 'Admitted', message: 'matches and is running' };
  return { instance_id, ...admitted, address: null, source: 0, since: ago(600), ...fields };
}

/** For use in a suite. Gives `open`, which fails its test on a script error, a breach of the policy or a foreign request. */
export function useBrowser() {
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  async function visit(url, options = {}) {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: 'en-GB', ...options });
    const page = await context.newPage();
    const [requests, faults] = [[], []];
    page.on('request', (request) => requests.push(request));
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
      const { origin } = new URL(url);
      const strays = requests.filter((each) => !each.url().startsWith(`${origin}/`) || each.method() !== 'GET');
      expect(strays.map((each) => each.url())).toEqual([]);
    });
    await page.goto(url);
    return {
      page,
      requests,
      shows: (text) => expect.poll(() => page.locator('body').innerText()).toContain(text),
      /** The cells of a table, each with its lines joined. */
      async rows() {
        const rows = await page.locator('table:not(.u-legend) tbody tr').allInnerTexts();
        return rows.map((row) => row.split('\t').map((cell) => cell.replace(/\s+/g, ' ').trim()));
      },
      /** How many elements are drawn in green, but for the chart's key. */
      greens: () =>
        page.evaluate(() => {
          const isGreen = (colour) => {
            const [red, green, blue] = colour.match(/[\d.]+/g).map(Number);
            return green > 1.2 * Math.max(red, blue);
          };
          const drawn = [...document.querySelectorAll('body *:not(.u-marker)')].filter((element) =>
            element.checkVisibility(),
          );
          const styles = drawn.map((element) => getComputedStyle(element));
          return styles.filter(({ color, backgroundColor }) => isGreen(color) || isGreen(backgroundColor)).length;
        }),
      /** With PAGE_SHOTS set to a folder, keeps a picture to look at. */
      async shoot(name) {
        const folder = process.env.PAGE_SHOTS;
        if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
      },
    };
  }

  async function open(upstreams, { hash = '', key = READ_KEY, prepare = (_server) => {}, ...options } = {}) {
    const server = await serve({ upstreams, pageDirectory: join(ROOT, 'dist/plugin/ui/public') });
    server.state.status.scanned_at = ago(1);
    server.state.verdicts = [];
    prepare(server);
    const tab = await visit(`${server.url}/ui/${hash}`, options);
    if (key !== null) await signIn(tab.page, key);
    return { ...server, ...tab };
  }

  return { visit, open };
}
