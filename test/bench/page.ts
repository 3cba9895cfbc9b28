/**
 * Measures how soon the status page is usable with a large fleet, and what it costs the controller. Chromium loads it
 * five times from an empty cache and searches it, for 10,000 instances in 1,000 upstreams and in one. The controller's
 * CPU is measured over the first 60 s that the page is open, loading included.
 *
 * docs/performance.md has the results.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { startAws } from '../../examples/sandbox/aws.js';
import { RECHECK_WINDOW_MS } from '../../plugin/model/delays.js';
import { launchBrowser, signIn } from '../support/browser.js';
import { startController } from './support/controller.js';
import { openGateway } from './support/gateway.js';
import { atEnd, benchmark, percentile, printTable, until } from './support/run.js';

const METER = new URL('./support/meter.mjs', import.meta.url).href;

/** No answer of the status API is cached, so a controller with nothing else to do shows the page's whole cost. */
const QUIET = { refresh_interval: '24h', scan_interval: '24h' };

/** `upstreams` share the instances evenly. */
async function setUp(upstreams, instances) {
  const [aws, gateway] = [await startAws(), await openGateway()];
  atEnd(() => aws.close());
  let last = null;
  for (let serial = 0; serial < instances; serial++) last = aws.launch({ tags: { service: `s${serial % upstreams}` } });
  for (let serial = 0; serial < upstreams; serial++) {
    await gateway.declare({ name: `s${serial}`, tags: { service: `s${serial}` } });
  }
  const controller = startController(gateway, aws, QUIET, { nodeFlags: ['--import', METER] });
  const { url } = await until('the status API', () => controller.said('status API listening')[0]);
  const serving = async () => {
    const reply = await (await fetch(`${url}/v1/overview`, { headers: { 'x-api-key': gateway.key } })).json();
    return reply.upstreams?.filter((each) => each.serving).length === upstreams && reply.upstreams;
  };
  const [{ name }] = await until('every upstream to serve', serving, { everyMs: 1000, limitMs: 300_000 });
  const view =
    upstreams > 1
      ? { url: `${url}/ui/`, full: 'tbody tr a' }
      : { url: `${url}/ui/#upstream=${name}`, full: 'td.why p' };
  return { title: `${instances} nodes in ${upstreams}`, aws, controller, key: gateway.key, wanted: last.id, ...view };
}

/** With an empty cache, from the address to a full table, and on until a search has found the last of the fleet. */
async function open(browser, { url, key, wanted, full }) {
  const page = await browser.newPage();
  const startedAt = performance.now();
  await page.goto(url);
  await signIn(page, key);
  await page.waitForFunction((selector) => document.querySelector(selector), full);
  const shownMs = performance.now() - startedAt;
  await page.getByRole('searchbox').fill(wanted);
  await page.waitForFunction(() => document.querySelector('[role=status]')?.textContent === '1 result');
  return { page, shownMs, searchedMs: performance.now() - startedAt };
}

async function percentOfCore({ controller }, seconds) {
  const before = await controller.meter();
  await sleep(seconds * 1000);
  return (100 * ((await controller.meter()).cpuSeconds - before.cpuSeconds)) / seconds;
}

/** With `--no-cost`, only the times are measured. The controller's cost needs a wait until it is at rest. */
const options = { upstreams: 1000, instances: 10_000, loads: 5, seconds: 60, cost: true };
await benchmark({ options, limitMinutes: 20 }, async ({ upstreams, instances, loads, seconds, cost }) => {
  const browser = await launchBrowser();
  atEnd(() => browser.close());
  const fleets = [await setUp(upstreams, instances), await setUp(1, instances)];
  const quietAt = performance.now() + RECHECK_WINDOW_MS;
  const timings = fleets.map(() => []);
  for (let load = 0; load < loads; load++) {
    for (const [index, fleet] of fleets.entries()) {
      const { page, ...timing } = await open(browser, fleet);
      timings[index].push(timing);
      await page.close();
    }
  }

  const spread = (field) =>
    timings.map((each) =>
      [50, 100]
        .map((rank) =>
          percentile(
            each.map((timing) => timing[field]),
            rank,
          ).toFixed(0),
        )
        .join(', '),
    );
  const titles = ['', ...fleets.map(({ title }) => title)];
  printTable([
    titles,
    [`Shown, ms: median, worst of ${loads}`, ...spread('shownMs')],
    ['Shown and searched, ms', ...spread('searchedMs')],
  ]);
  if (!cost) return;

  await sleep(Math.max(0, quietAt - performance.now()));
  const without = await Promise.all(fleets.map((fleet) => percentOfCore(fleet, seconds / 4)));
  for (const { aws } of fleets) aws.calls.length = 0;
  // The window opens with the page, so the first reads count too.
  const [percents] = await Promise.all([
    Promise.all(fleets.map((fleet) => percentOfCore(fleet, seconds))),
    ...fleets.map(async (fleet) => (await open(browser, fleet)).page.goBack()),
  ]);

  printTable([
    titles,
    [`Controller with the page open for ${seconds} s, % of a core`, ...percents.map((value) => value.toFixed(2))],
    ['The same before the page was opened', ...without.map((value) => value.toFixed(2))],
    ['Calls to AWS with the page open', ...fleets.map(({ aws }) => aws.calls.length)],
  ]);
});
