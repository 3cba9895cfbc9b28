import { expect, it, onTestFinished, vi } from 'vitest';
import { ConfigError, startService } from '../../plugin/index.js';
import { silentLog } from '../../plugin/lib/log.js';
import { setStage } from './service-stage.js';

it('the library runs from an object, and gives status and events until it stops', async () => {
  const { aws, gateway, first } = await setStage();
  for (const [name, value] of Object.entries(aws.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { Response } = globalThis;
  const upstreams = [{ name: 'orders', tags: { app: 'orders' } }];
  const config = { gateway: { url: gateway.adminUrl, key: gateway.key }, listen: '127.0.0.1:0', upstreams };
  const service = await startService({ config, log: silentLog });
  onTestFinished(service.stop);
  await expect.poll(service.status).toMatchObject({ controller: { owner: 'default' }, upstreams: [{ serving: true }] });
  expect(await service.reload()).toBe(true);

  const events = [];
  for await (const event of service.events()) {
    events.push(event);
    void service.stop();
  }
  expect(events).toContainEqual(expect.objectContaining({ kind: 'join', name: 'orders', instance_id: first.id }));
  expect(service.status()).toBeUndefined();
  expect(globalThis.Response).toBe(Response);
});

it('the library names a mistake in the object, and takes no file beside it', async () => {
  await expect(startService({ config: { upstream: [] } })).rejects.toThrow('upstream: unknown field; did you mean');
  await expect(startService({ config: {}, file: 'controller.yaml' })).rejects.toThrow(ConfigError);
});
