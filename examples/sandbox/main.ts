/**
 * `npm start`: the real controller, between stand-ins for AWS and APISIX, all on loopback. It reads none of the
 * caller's AWS or APISIX settings, leaves nothing behind, and ends by itself.
 */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startService } from '../../plugin/app/service.js';
import { messageOf, silentLog } from '../../plugin/lib/log.js';
import { startAws } from './aws.js';
import { Fleet } from './fleet.js';
import { startGateway } from './gateway.js';
import { tour } from './tour.js';

const aws = await startAws();
const gateway = await startGateway();
const fleet = new Fleet(aws);

// The AWS SDK reads the process's own environment, so it is not enough to hand the controller another one.
for (const name of Object.keys(process.env)) {
  if (/^(AWS|APISIX)_/.test(name) && !name.endsWith('_WARNING_DISABLED')) delete process.env[name];
}
Object.assign(process.env, aws.env, { APISIX_ADMIN_URL: gateway.adminUrl, APISIX_ADMIN_KEY: gateway.key });

const folder = mkdtempSync(join(tmpdir(), 'apisix-ec2-sandbox-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
const file = join(folder, 'controller.yaml');
writeFileSync(file, 'refresh_interval: 1s\nlisten: 127.0.0.1:0\n');

console.log(`apisix-ec2 sandbox

This is a sandbox. The controller is the real one; EC2 and APISIX are stand-ins on 127.0.0.1 that speak the real
protocols. Your own AWS account and gateway are not used. EC2 is listed every second here, and every 30 s by default.`);

const service = await startService({ file, env: process.env, log: silentLog });
try {
  await tour({ aws, gateway, fleet, statusUrl: service.statusUrl });
  console.log(`
The sandbox is done. To run against your own gateway and AWS account (docs/install.md):

  npm run build
  APISIX_ADMIN_URL=http://127.0.0.1:9180 APISIX_ADMIN_KEY=... node dist/plugin/cli/main.js run`);
} catch (error) {
  console.error(`\nThe sandbox failed: ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  await service.stop();
  await Promise.all([aws.close(), gateway.close(), fleet.close()]);
}
