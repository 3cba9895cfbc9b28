/** A tab of Chromium on the built page, and the checks that every view must pass. */
import { join } from 'node:path';
import axe from 'axe-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchBrowser, signIn } from '../support/browser.js';

export const DESKTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true };
const THUMB_PX = 44;

/** For use in a suite. Gives `visit`, whose tab fails its test on a script error, a write or a foreign request. */
export function useBrowser() {
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  return async function visit(url, { key = undefined, ...options } = {}) {
    const context = await browser.newContext({ ...DESKTOP, locale: 'en-GB', timezoneId: 'UTC', ...options });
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
    if (key) await signIn(page, key);
    return { page, requests, ...readersOf(page) };
  };
}

function readersOf(page) {
  const card = (name) => page.getByRole('region', { name, exact: true });
  const oneLine = (text) => text.replace(/\s+/g, ' ').trim();
  /** The text of a card, or of the whole page, on one line. */
  const text = async (name) => oneLine((await (name ? card(name) : page.locator('body')).allInnerTexts()).join(' '));
  return {
    card,
    text,
    shows: (words, name) => expect.poll(() => text(name), { interval: 200, timeout: 60_000 }).toMatch(words),
    /** The rows of a card's table, or the items of its list, each on one line. */
    rows: async (name) => (await card(name).locator('tbody tr, .items > li').allInnerTexts()).map(oneLine),
    /** The commands that the page suggests. */
    commands: () => page.locator('.command code').allInnerTexts(),
    focused: () => page.evaluate(() => document.activeElement.id || document.activeElement.textContent),
    greens: () => page.evaluate(countGreens),
    /** With PAGE_SHOTS set to a folder, it saves a picture to look at. */
    async shoot(name) {
      const folder = process.env.PAGE_SHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
    },
    /** What axe finds, what is cut off, and on a phone each target that is too small for a thumb. */
    async flaws() {
      if (await page.evaluate(() => !('axe' in window))) await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ['violations'] }));
      const { width } = page.viewportSize();
      const found = [
        ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
        ...(await page.evaluate(findMisfits, [width, width === PHONE.viewport.width ? THUMB_PX : 0])),
      ];
      return found.slice(0, 8);
    },
  };
}

/** It runs in the browser. The charts are left out, since they show the past. */
function countGreens() {
  const isGreen = (colour) => {
    const [red, green, blue] = colour.match(/[\d.]+/g).map(Number);
    return green > 1.2 * Math.max(red, blue);
  };
  const drawn = [...document.querySelectorAll('body *:not(.plot *)')].filter((element) => element.checkVisibility());
  const styles = drawn.map((element) => getComputedStyle(element));
  return styles.filter(({ color, backgroundColor }) => isGreen(color) || isGreen(backgroundColor)).length;
}

/** It runs in the browser. */
function findMisfits([width, leastPx]) {
  const drawn = [...document.querySelectorAll('body *')].filter((element) => element.checkVisibility());
  return drawn.flatMap((element) => {
    const box = element.getBoundingClientRect();
    const edge = element.parentElement.closest('.card')?.getBoundingClientRect().right ?? width;
    const overflows = element.scrollWidth > element.clientWidth + 1 && !element.matches('input, .overlay');
    const isCut = box.left < 0 || box.right > edge + 1 || (element.clientWidth > 0 && overflows);
    const isSmall = element.matches('a, button, input') && Math.min(box.width, box.height) < leastPx - 0.5;
    return isCut || isSmall ? `${isCut ? 'cut off' : 'too small'}: ${element.outerHTML.slice(0, 120)}` : [];
  });
}
