import { it, onTestFinished } from 'vitest';
import { AdminClient } from '../../admin-client/index.js';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { expectDigestsToFollow, startListener } from '../support/digests.js';

it("the stand-in gateway's digests equal those of the Admin API's lists, and a change is reported early", async () => {
  const [gateway, listener] = await Promise.all([startGateway({ stream: true }), startListener()]);
  const admin = new AdminClient({ urls: [gateway.adminUrl], key: gateway.key });
  onTestFinished(() => admin.close().then(gateway.close));
  gateway.reportTo(listener.url, 'test-gateway-key');
  await expectDigestsToFollow(listener, admin, { port: new URL(listener.url).port });
});
