/** The page, while a real gateway of two workers carries a bounded load and one source fails its requests. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { Fleet } from '../../examples/sandbox/fleet.js';
import { useBrowser } from '../page/tab.js';
import { describeWith } from '../support/programs.js';
import { openSite } from '../support/site.js';
import { discovered, GATEWAY_KEY, READ_KEY, startFollower } from './follower.js';
import { describeLaunched, during, serves } from './launched.js';

describeLaunched('the page in front of a real gateway', () => {
  describeWith('chromium', 'under load', () => {
    const visit = useBrowser();

    it('shows the requests and errors that clients see, names the bad canary, and shows its demotion', async () => {
      const site = await openSite(onTestFinished);
      const fleet = new Fleet(site.aws);
      onTestFinished(() => fleet.close());
      const groups = { 'i-0a': 'stable', 'i-0b': 'stable', 'i-0c': 'stable', 'i-1a': 'canary', 'i-1b': 'canary' };
      for (const [id, group] of Object.entries(groups)) await fleet.launch(id, { group });
      const sources = [
        { name: 'stable', auto_scaling_group: 'stable' },
        { name: 'canary', auto_scaling_group: 'canary', share: 20 },
      ];
      const orders = { name: 'orders', sources, port_tag: 'port', health: { http_path: '/healthz' } };
      site.configure({ upstreams: [orders] });
      await site.run();
      const upstreams = { orders: discovered('orders') };
      const gateway = await startFollower({ controller: site.url, key: GATEWAY_KEY, upstreams });
      onTestFinished(gateway.stop);
      await serves(gateway, Object.keys(groups), ['http']);
      const { page, shows, shoot } = await visit(`${site.url}/ui/#upstream=orders&by=source`, { key: READ_KEY });

      const answers = [];
      const send = async () => void answers.push(await sleep(20).then(() => gateway.answer('orders')));
      await during(
        async () => {
          await shows(/Errors canary 0% stable 0%/, 'Over time');
          fleet.broken.add('i-1a').add('i-1b');
          await shows(/Degraded warning.*ource canary/, 'Conditions');
          await shows(/source canary Suspect/, 'Sources, versions and zones');
          await shows(/Errors canary \(suspect\) 100% stable 0%/, 'Over time');
          expect(answers).toContain('500');
          await shoot('real-gateway-bad-canary');

          site.configure({ upstreams: [{ ...orders, outliers: true }] });
          await shows(/Demoted .*i-1a .* Demoted .*i-1b /, 'Instances');
          await expect.poll(() => answers.slice(-50)).not.toContain('500');
          await page.getByRole('button', { name: 'Troubles' }).click();
          await shows(/condition Degraded\. Source canary/, 'History');
          await shoot('real-gateway-demoted');
        },
        send,
        send,
      );
    }, 240_000);
  });
});
